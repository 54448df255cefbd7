//! The sources and entity types that a deployment knows, after validation.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{ColumnType, Endings, EntityId, EntityKey, Input, KeyError, Name, Value, split_path};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Volatility {
    Immutable,
    Categorical,
    Slow,
    Fast,
    Transient,
}

/// One duration for each class but `immutable`, which has a rule of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByVolatility {
    pub categorical: Duration,
    pub slow: Duration,
    pub fast: Duration,
    pub transient: Duration,
}

impl ByVolatility {
    /// How old the evidence for a field may be.
    pub const BUDGETS: Self = Self::seconds(HOUR, 10 * MINUTE, MINUTE, 5);
    /// How long a memory with nothing to check it against is trusted.
    pub const LIFETIMES: Self = Self::seconds(180 * DAY, 30 * DAY, DAY, HOUR);

    const fn seconds(categorical: u64, slow: u64, fast: u64, transient: u64) -> Self {
        Self {
            categorical: Duration::from_secs(categorical),
            slow: Duration::from_secs(slow),
            fast: Duration::from_secs(fast),
            transient: Duration::from_secs(transient),
        }
    }

    pub fn of(&self, class: Volatility) -> Option<Duration> {
        match class {
            Volatility::Immutable => None,
            Volatility::Categorical => Some(self.categorical),
            Volatility::Slow => Some(self.slow),
            Volatility::Fast => Some(self.fast),
            Volatility::Transient => Some(self.transient),
        }
    }
}

/// The assumptions under the promise, for one source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    pub settle: Duration,
    pub max_clock_skew: Duration,
    pub max_commit_wait: Duration,
    pub reverify_after: Duration,
    /// How far behind a reader may be when it cannot be asked.
    pub max_lag: Duration,
}

impl Timing {
    /// How long after a commit time every read is sure to see that commit.
    pub fn visibility(&self) -> Duration {
        self.max_commit_wait + self.max_clock_skew
    }
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            settle: Duration::from_millis(250),
            max_clock_skew: Duration::from_millis(100),
            max_commit_wait: Duration::from_secs(1),
            reverify_after: Duration::from_secs(HOUR),
            max_lag: Duration::ZERO,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Kafka,
    Push,
}

#[derive(Clone, Debug)]
pub struct Source {
    pub name: Name,
    pub tenant: Name,
    /// How its events arrive, if it has a feed.
    pub feed: Option<Transport>,
    pub heartbeat_table: Option<Table>,
    pub timing: Timing,
}

/// A table name, with as many qualifiers as the configuration gives: `customers` or `public.customers`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table(pub String);

impl Table {
    /// Whether an event's table is this one. Qualifiers that the configuration leaves out match anything.
    pub fn matches(&self, database: Option<&str>, schema: Option<&str>, table: &str) -> bool {
        let mut actual = [Some(table), schema, database].into_iter().flatten();
        self.0 == table || self.0.rsplit('.').all(|wanted| actual.next() == Some(wanted))
    }

    /// Whether Debezium's default naming would give this table that topic.
    pub fn names_topic(&self, topic: &str) -> bool {
        topic.strip_suffix(&self.0).is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.'))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValuesFrom {
    Reader,
    Feed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expose {
    All,
    Listed,
}

#[derive(Clone, Debug, Default)]
pub struct FieldSpec {
    pub volatility: Option<Volatility>,
    pub critical: bool,
    pub exclude: bool,
    /// Its earlier values are never shown.
    pub personal: bool,
    pub renamed_from: Vec<Name>,
    pub column_type: Option<ColumnType>,
}

/// The children of a parent: a customer's tickets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relation {
    pub parent: Name,
    pub name: Name,
    /// `parent/name`, which marks and reads of the relation are kept under.
    pub kind: Name,
    /// The child's columns that hold the parent's key.
    pub by: Vec<Name>,
    /// Whether a caller who is held to the parent reaches the children (A1).
    pub owns: bool,
    /// For a finder, those of `by` that are compared in lower case.
    pub caseless: Vec<Name>,
}

impl Relation {
    /// Groups a type's entities by the values of these columns. Its parent is no type, so no route lists it.
    pub fn finder(ty: &EntityType, columns: &[Name]) -> Self {
        let caseless: Vec<_> = columns.iter().filter(|column| ty.caseless.contains(column)).cloned().collect();
        let marker = if caseless.is_empty() { String::new() } else { format!(" lower {}", caseless.join(",")) };
        let name = format!("{}:{}{marker}", ty.name, columns.join(","));
        Self { caseless, ..Self::new("", &name, columns.to_vec()) }
    }

    /// The parent that a child with these values of `by` has.
    pub fn parent_of<'v>(&self, values: impl IntoIterator<Item = &'v Value>) -> Result<EntityId, KeyError> {
        let compared = |(value, column): (&Value, &Name)| match value.as_text() {
            Some(text) if self.caseless.contains(column) => Value::text(&text.to_lowercase()),
            _ => value.clone(),
        };
        if self.caseless.is_empty() {
            return EntityId::from_values(values);
        }
        EntityId::from_values(&values.into_iter().zip(&self.by).map(compared).collect::<Vec<_>>())
    }

    pub fn is_finder(&self) -> bool {
        self.parent.is_empty()
    }

    /// The same, given only the `kind`, as the store has it.
    pub fn is_finder_kind(kind: &str) -> bool {
        kind.starts_with('/')
    }

    pub fn new(parent: &str, name: &str, by: Vec<Name>) -> Self {
        let kind = format!("{parent}/{name}").into();
        Self { parent: parent.into(), name: name.into(), kind, by, owns: true, caseless: Vec::new() }
    }
}

/// Where an HTTP reader finds an entity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// Such as `/tickets/{id}.json`.
    pub path: String,
    /// A JSON pointer to the record in the response; empty for the whole of it.
    pub record: String,
}

#[derive(Clone, Debug)]
pub struct EntityType {
    pub name: Name,
    pub source: Arc<Source>,
    pub table: Table,
    pub key: Vec<Name>,
    pub expose: Expose,
    pub values: ValuesFrom,
    pub volatility: Volatility,
    pub fields: BTreeMap<Name, FieldSpec>,
    pub belongs_to: Vec<Relation>,
    pub find_by: Vec<Vec<Name>>,
    /// The columns that a find compares in lower case.
    pub caseless: Vec<Name>,
    pub endings: Endings,
    /// Empty unless its table is a view.
    pub changes_with: Vec<Input>,
    /// Callers who are held to another entity may read it (A1).
    pub public: bool,
    pub renamed_from: Vec<Name>,
    pub version_field: Option<Name>,
    /// A regular expression for its ids in a text.
    pub mentioned_as: Option<String>,
    pub endpoint: Option<Endpoint>,
    pub budgets: ByVolatility,
    /// Column types that the reader reported at start-up. They let a feed with no schemas spell ids as it does.
    pub described: BTreeMap<Name, ColumnType>,
    /// A digest of where its source's reader connects to.
    pub read_from: String,
}

impl EntityType {
    /// A type that serves every column, with default settings.
    pub fn new(name: &str, source: Arc<Source>, table: &str, key: &[&str], values: ValuesFrom) -> Self {
        Self {
            name: name.into(),
            source,
            table: Table(table.into()),
            key: key.iter().map(|&column| column.into()).collect(),
            expose: Expose::All,
            values,
            volatility: Volatility::Fast,
            fields: BTreeMap::new(),
            belongs_to: Vec::new(),
            find_by: Vec::new(),
            caseless: Vec::new(),
            endings: Endings::default(),
            changes_with: Vec::new(),
            public: false,
            renamed_from: Vec::new(),
            version_field: None,
            mentioned_as: None,
            endpoint: None,
            budgets: ByVolatility::BUDGETS,
            described: BTreeMap::new(),
            read_from: String::new(),
        }
    }

    pub fn entity(&self, id: EntityId) -> EntityKey {
        EntityKey { tenant: self.source.tenant.clone(), kind: self.name.clone(), id }
    }

    /// The key of `relation`, one of this child type's, for the parent with this id.
    pub fn relation(&self, relation: &Relation, parent: EntityId) -> EntityKey {
        EntityKey { tenant: self.source.tenant.clone(), kind: relation.kind.clone(), id: parent }
    }

    pub fn timing(&self) -> &Timing {
        &self.source.timing
    }

    /// The columns that are excluded, whole or in part.
    pub fn excluded(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().filter(|(_, field)| field.exclude).map(|(name, _)| split_path(name).0)
    }

    /// A column is critical if a path inside it is, and a path if its column is.
    pub fn is_critical(&self, field: &str) -> bool {
        self.overlapping(field).any(|(_, field)| field.critical)
    }

    pub fn is_personal(&self, field: &str) -> bool {
        self.overlapping(field).any(|(_, field)| field.personal)
    }

    /// What a field or path is called now, if its column has been renamed.
    pub fn new_name_of(&self, field: &str) -> Option<Name> {
        let (column, pointer) = split_path(field);
        let (name, _) = self.fields.iter().find(|(_, spec)| spec.renamed_from.iter().any(|old| **old == *column))?;
        Some(format!("{name}{pointer}").into())
    }

    /// What the losers of merges are linked to their survivor under.
    pub fn merges_into(&self, survivor: EntityId) -> EntityKey {
        EntityKey { tenant: self.source.tenant.clone(), kind: format!("{} merged", self.name).into(), id: survivor }
    }

    /// The configured type of a column, else the one that the reader reported.
    pub fn column_type(&self, column: &str) -> Option<&ColumnType> {
        self.fields.get(column).and_then(|field| field.column_type.as_ref()).or_else(|| self.described.get(column))
    }

    /// The trust budget of a field or, with `None`, of the entity's existence.
    pub fn budget(&self, field: Option<&str>) -> Duration {
        let of = |class| self.budgets.of(class).unwrap_or(self.timing().reverify_after);
        let Some(field) = field else { return of(self.volatility) };
        let classes = self.overlapping(field).filter_map(|(name, spec)| {
            Some((name.len() > field.len(), if spec.critical { Volatility::Transient } else { spec.volatility? }))
        });
        // A column is held to the budget of any path inside it, as well as to its own.
        let (mut own, mut inner) = (None, Duration::MAX);
        for (is_inner, class) in classes {
            if is_inner {
                inner = inner.min(of(class))
            } else {
                own = Some(of(class).min(own.unwrap_or(Duration::MAX)))
            }
        }
        own.unwrap_or_else(|| of(self.volatility)).min(inner)
    }

    /// F11: changes when a read of this kind, the type's own or a relation's, would ask another place or another question.
    pub fn origin_of(&self, kind: &str) -> u32 {
        let mut parts = vec![self.read_from.as_str()];
        parts.extend(self.endpoint.iter().flat_map(|endpoint| [endpoint.path.as_str(), &endpoint.record]));
        let relation = self.belongs_to.iter().find(|relation| *relation.kind == *kind);
        parts.extend(relation.iter().flat_map(|relation| &relation.by).map(|column| &**column));
        let [a, b, c, d, ..] = *blake3::hash(parts.join("\0").as_bytes()).as_bytes();
        u32::from_le_bytes([a, b, c, d])
    }

    /// Changes when stored marks and reads would stop meaning what they meant.
    pub fn mapping(&self) -> Mapping {
        let values = if self.values == ValuesFrom::Feed { "feed" } else { "reader" };
        let mut parts = [&*self.source.name, &self.table.0, values, &self.key.join("\0")].join("\0");
        // These paths decide how much of a JSON column is kept.
        for (path, spec) in self.fields.iter().filter(|(name, _)| name.contains('/')) {
            if spec.exclude || self.expose == Expose::Listed {
                parts += &format!("\0{path}\0{}", spec.exclude);
            }
        }
        if let Some((column, condition)) = &self.endings.deleted_when {
            parts += &format!("\0deleted\0{column}\0{}", serde_json::json!(condition));
        }
        if let Some(column) = &self.endings.merged_into {
            parts += &format!("\0merged\0{column}");
        }
        for input in &self.changes_with {
            parts += &format!("\0input\0{}\0{}", input.table.0, input.by.join("\0"));
        }
        let [a, b, c, d, ..] = *blake3::hash(parts.as_bytes()).as_bytes();
        Mapping(u32::from_le_bytes([a, b, c, d]))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mapping(u32);

#[derive(Clone, Debug)]
pub struct Catalog {
    pub sources: Vec<Arc<Source>>,
    /// No two have the same name and tenant. A relation's parent is of the child's tenant.
    pub types: Vec<Arc<EntityType>>,
    pub lifetimes: ByVolatility,
}

impl Catalog {
    pub fn source(&self, name: &str) -> Option<&Arc<Source>> {
        self.sources.iter().find(|source| &*source.name == name)
    }

    pub fn types_of_source<'a>(&'a self, source: &'a str) -> impl Iterator<Item = &'a Arc<EntityType>> {
        self.types.iter().filter(move |ty| &*ty.source.name == source)
    }

    pub fn types_of_tenant<'a>(&'a self, tenant: &'a str) -> impl Iterator<Item = &'a Arc<EntityType>> {
        self.types.iter().filter(move |ty| &*ty.source.tenant == tenant)
    }

    pub fn entity_type(&self, tenant: &str, name: &str) -> Option<&Arc<EntityType>> {
        self.types.iter().find(|ty| &*ty.name == name && &*ty.source.tenant == tenant)
    }

    /// A1: whether entities of this type can be descendants of one of the other.
    pub fn can_descend(&self, ty: &EntityType, ancestor: &str) -> bool {
        let mut reached = vec![ty];
        let mut next = 0;
        while let Some(child) = reached.get(next) {
            next += 1;
            for relation in child.belongs_to.iter().filter(|relation| relation.owns) {
                if *relation.parent == *ancestor {
                    return true;
                }
                let parent = self.entity_type(&ty.source.tenant, &relation.parent);
                if let Some(parent) = parent.filter(|parent| reached.iter().all(|known| known.name != parent.name)) {
                    reached.push(parent);
                }
            }
        }
        false
    }

    /// The relations of a parent type, each with its child type.
    pub fn relations_of<'a>(
        &'a self,
        parent: &'a EntityType,
    ) -> impl Iterator<Item = (&'a Arc<EntityType>, &'a Relation)> {
        self.types_of_tenant(&parent.source.tenant)
            .flat_map(|child| child.belongs_to.iter().map(move |relation| (child, relation)))
            .filter(|(_, relation)| relation.parent == parent.name)
    }
}

/// ` (did you mean "plan"?)`, or nothing if no known name is close.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&given.to_lowercase(), &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(String::new, |(_, name)| format!(" (did you mean {name:?}?)"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_matches_on_the_qualifiers_it_has() {
        let matches = |name: &str, schema| Table(name.into()).matches(Some("crm"), schema, "customers");
        assert!(matches("customers", Some("public")) && matches("public.customers", Some("public")));
        assert!(matches("crm.public.customers", Some("public")) && matches("crm.customers", None));
        assert!(!matches("archive.customers", Some("public")));
        assert!(Table("customers".into()).names_topic("crm.public.customers"));
        assert!(!Table("customers".into()).names_topic("crm.public.old_customers"));
    }
}
