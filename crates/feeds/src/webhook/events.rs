//! From a sender's JSON to the entities that may have changed.

use std::sync::Arc;

use driftline_core::{ColumnType, EntityId, EntityType, Event, Fault, Name, Op, RowChange, Timestamp, Value};

use super::Mapping;
use super::mapping::{find, fits, reach, segment, spread, texts};
use crate::json::{self, Json, Object, Unreadable};

/// Numeric times from here up are milliseconds. As seconds they would be past the year 5000.
const LEAST_MILLIS: f64 = 1e11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    RowChange,
    Delete,
    Merge,
    Gap,
    Overflow,
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::RowChange, Self::Delete, Self::Merge, Self::Gap, Self::Overflow];

    pub fn code(self) -> &'static str {
        match self {
            Self::RowChange => "change",
            Self::Delete => "delete",
            Self::Merge => "merge",
            Self::Gap => "gap",
            Self::Overflow => "overflow",
        }
    }
}

/// What one or more of a sender's events mean.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mapped {
    /// Has no time, position or phase, so it proves nothing about progress.
    pub event: Event,
    /// The types of which any entity may have changed.
    pub overflows: Vec<Name>,
    /// The kind and the sender's own time of each event that concerned a type, for metrics alone.
    pub sent: Vec<(Kind, Option<Timestamp>)>,
}

/// Messages name settings, never what an event holds.
#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("the event {0}; check what sends to this source")]
    Unreadable(Unreadable),
    #[error("the event has no type at {0}; check the source's `format`, or set `webhook.type`")]
    NoType(String),
    #[error("the event has no id of {0} at {1}; check the entity's `key`, or set `webhook.ids`")]
    NoId(Name, String),
    #[error("an id in the event does not fit the key of {0}; check the entity's `key`, or set `webhook.ids`")]
    BadId(Name),
}

pub struct Mapper {
    mapping: Mapping,
    types: Vec<Target>,
}

/// The mapping, filled in for one entity type.
struct Target {
    ty: Arc<EntityType>,
    patterns: Vec<String>,
    ids: Vec<String>,
    merged_ids: Vec<String>,
}

impl Target {
    fn new(mapping: &Mapping, ty: &Arc<EntityType>) -> Self {
        let table = ty.table.0.as_str();
        let bare = table.rsplit('.').next().unwrap_or(table);
        // A table is often named in the plural, and the vendor's type like the entity.
        let own = ty.name.to_lowercase();
        let names = [table, bare, own.as_str()];
        let aliases = mapping.aliases.iter().filter(|(_, meant)| names.iter().any(|name| fits(meant, name)));
        let mut patterns = fill(&mapping.type_patterns, &names);
        patterns.extend(aliases.map(|(pattern, _)| pattern.clone()));
        let (bare, own) = (segment(bare), segment(&own));
        let [ids, merged_ids] = [&mapping.ids, &mapping.merged_ids].map(|pointers| fill(pointers, &[&bare, &own]));
        Self { ty: ty.clone(), patterns, ids, merged_ids }
    }

    /// The ids at these pointers, each with `None` if it is a wildcard.
    fn ids(&self, event: Json, pointers: &[String], wildcard: Option<&str>) -> Result<Vec<Option<EntityId>>, Problem> {
        let bad = || Problem::BadId(self.ty.name.clone());
        let columns: Vec<_> = self.ty.key.iter().map(|column| self.ty.column_type(column).cloned()).collect();
        let mut ids = Vec::new();
        for pointer in pointers {
            let parts: Vec<_> = match pointer.contains("{key}") {
                true => self.ty.key.iter().map(|key| find(event, &pointer.replace("{key}", &segment(key)))).collect(),
                false => vec![find(event, pointer)],
            };
            let count = parts.iter().map(Vec::len).max().unwrap_or(0);
            if parts.iter().any(|values| values.len() != count) {
                return Err(bad());
            }
            for n in 0..count {
                let spelled: Vec<_> =
                    parts.iter().map(|values| spell(values[n])).collect::<Option<_>>().ok_or_else(bad)?;
                let is_wild = wildcard.is_some_and(|mark| spelled.iter().any(|part| part.ends_with(mark)));
                ids.push(if is_wild { None } else { Some(id_of(&spelled, &columns).ok_or_else(bad)?) });
            }
        }
        Ok(ids)
    }
}

/// Each template with each name, without repeats.
fn fill(templates: &[String], names: &[&str]) -> Vec<String> {
    let mut filled = Vec::new();
    for text in templates.iter().flat_map(|template| names.iter().map(|name| template.replace("{type}", name))) {
        if !filled.contains(&text) {
            filled.push(text);
        }
    }
    filled
}

fn spell(value: Json) -> Option<String> {
    match value.text() {
        Some(text) => (!text.is_empty()).then(|| text.into_owned()),
        None => Value::number(value.spelling()).map(|number| number.as_json().to_owned()),
    }
}

/// From the whole id as a caller would write it, or from one part for each column.
fn id_of(parts: &[String], columns: &[Option<ColumnType>]) -> Option<EntityId> {
    if let [whole] = parts {
        return EntityId::parse(whole, columns).ok();
    }
    let canonical = |(part, column): (&String, &Option<ColumnType>)| {
        Some(Value::text(EntityId::parse(part, std::slice::from_ref(column)).ok()?.as_str()))
    };
    EntityId::from_values(&parts.iter().zip(columns).map(canonical).collect::<Option<Vec<_>>>()?).ok()
}

impl Mapper {
    pub fn new(mapping: Mapping, types: &[Arc<EntityType>]) -> Self {
        Self { types: types.iter().map(|ty| Target::new(&mapping, ty)).collect(), mapping }
    }

    /// The bytes of each event in a message. What is not JSON counts as one event, which will be unreadable.
    pub fn split<'a>(&self, message: &'a [u8]) -> Vec<&'a [u8]> {
        let message = json::trimmed(message);
        if matches!(message, b"" | b"null") {
            return Vec::new();
        }
        let Some(root) = str::from_utf8(message).ok().and_then(Json::parse) else { return vec![message] };
        let open = |item: Json<'a>| {
            let inner = self.mapping.events.iter().map(|pointer| reach(item, pointer)).find(|found| !found.is_empty());
            inner.map_or_else(|| vec![item], |found| found.into_iter().flat_map(spread).collect())
        };
        spread(root).into_iter().flat_map(open).map(|event| event.spelling().as_bytes()).collect()
    }

    /// Never fails: what cannot be read gives a `fault`, and overflows every type that it may have been about.
    pub fn map(&self, events: &[&[u8]]) -> Mapped {
        let mut mapped = Mapped::default();
        for bytes in events {
            if let Err(problem) = self.event(bytes, &mut mapped) {
                self.types.iter().for_each(|target| mapped.lose(&target.ty, &problem));
                mapped.fail(&problem);
            }
        }
        mapped
    }

    fn event(&self, bytes: &[u8], mapped: &mut Mapped) -> Result<(), Problem> {
        let mapping = &self.mapping;
        Object::parse(bytes).map_err(Problem::Unreadable)?;
        let event =
            str::from_utf8(bytes).ok().and_then(Json::parse).ok_or(Problem::Unreadable(Unreadable::NotObject))?;
        let labels = texts(event, &mapping.types);
        if labels.is_empty() && !mapping.types.is_empty() {
            return Err(Problem::NoType(mapping.types.join(" or ")));
        }
        let concerned = |target: &&Target| labels.is_empty() || any_fits(&target.patterns, &labels);
        let targets: Vec<_> = self.types.iter().filter(concerned).collect();
        let kind = self.kind(event, &labels);
        if !targets.is_empty() {
            mapped.sent.push((kind, texts(event, &mapping.time).first().and_then(|text| time(text))));
        }
        for target in targets {
            match self.named(event, kind, target) {
                Ok(Some(ids)) => ids.into_iter().for_each(|id| mapped.change(&target.ty, Op::Touch(id))),
                Ok(None) => mapped.overflow(&target.ty),
                Err(problem) => mapped.lose(&target.ty, &problem),
            }
        }
        Ok(())
    }

    fn kind(&self, event: Json, labels: &[String]) -> Kind {
        let Mapping { action, overflows, gaps, merges, deletes, .. } = &self.mapping;
        let actions = if action.is_empty() { labels.to_vec() } else { texts(event, action) };
        let kinds = [(overflows, Kind::Overflow), (gaps, Kind::Gap), (merges, Kind::Merge), (deletes, Kind::Delete)];
        kinds.iter().find(|(patterns, _)| any_fits(patterns, &actions)).map_or(Kind::RowChange, |(_, kind)| *kind)
    }

    /// Every entity of the type that the event changed, or `None` if it does not name them all.
    fn named(&self, event: Json, kind: Kind, target: &Target) -> Result<Option<Vec<EntityId>>, Problem> {
        if kind == Kind::Overflow {
            return Ok(None);
        }
        let (ty, wildcard) = (&target.ty, self.mapping.wildcard.as_deref());
        let mut ids = target.ids(event, &target.ids, wildcard)?;
        if ids.is_empty() {
            return if kind == Kind::Gap {
                Ok(None)
            } else {
                Err(Problem::NoId(ty.name.clone(), target.ids.join(" or ")))
            };
        }
        if kind == Kind::Merge || self.mapping.merges.is_empty() {
            ids.extend(target.ids(event, &target.merged_ids, wildcard)?);
        }
        ids.sort();
        ids.dedup();
        // A merge has two parties at least, and an entity whose key changed is cached under an id that is not given.
        let half_merge = kind == Kind::Merge && ids.len() < 2;
        let is_key = |field: &String| ty.key.iter().any(|column| column.eq_ignore_ascii_case(field));
        let rekeyed = texts(event, &self.mapping.fields).iter().any(is_key);
        Ok(if half_merge || rekeyed { None } else { ids.into_iter().collect() })
    }
}

impl Mapped {
    fn change(&mut self, ty: &EntityType, op: Op) {
        self.event.changes.push(RowChange { entity_type: ty.name.clone(), op });
    }

    fn overflow(&mut self, ty: &EntityType) {
        if !self.overflows.contains(&ty.name) {
            self.overflows.push(ty.name.clone());
        }
    }

    /// With no frontier a raised epoch alone would change no verdict, so the type overflows too.
    fn lose(&mut self, ty: &EntityType, problem: &Problem) {
        self.change(ty, Op::Lost);
        self.overflow(ty);
        self.fail(problem);
    }

    fn fail(&mut self, problem: &Problem) {
        self.event.fault.get_or_insert_with(|| Fault { message: problem.to_string(), anonymous: false });
    }
}

fn any_fits(patterns: &[String], texts: &[String]) -> bool {
    patterns.iter().any(|pattern| texts.iter().any(|text| fits(pattern, text)))
}

fn time(text: &str) -> Option<Timestamp> {
    let Ok(number) = text.parse::<f64>() else { return text.parse().ok() };
    Some(Timestamp::from_millis(if number < LEAST_MILLIS { number * 1000.0 } else { number } as i64))
}
