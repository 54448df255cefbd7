//! `[entities.*]`: which tables are served, and how.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftline_core::{ByVolatility, EntityType, Expose, FieldSpec, Name, Source, Table, ValuesFrom, Volatility};
use driftline_core::{Relation, split_path};

use super::cursor::{Node, Section};
use super::values::column_name;
use super::{SourceSettings, endings, relations};

/// An entity type before its relations are read, since those may name a type that comes later.
pub(super) struct Draft<'a> {
    pub name: Name,
    pub table: Section<'a>,
    /// Absent if its source is unknown.
    pub ty: Option<EntityType>,
}

pub(super) fn read(
    table: Section,
    sources: &[Arc<Source>],
    settings: &BTreeMap<Name, SourceSettings>,
    budgets: ByVolatility,
) -> Vec<Arc<EntityType>> {
    let mut drafts = Vec::new();
    let mut taken = BTreeMap::new();
    for node in table.entries() {
        let table = node.section();
        let name = table.optional("name", Node::name).unwrap_or_else(|| node.key_as_name());
        let source = table.required("source", "name one of the [sources]", |node| source(node, sources));
        let reader = source.as_ref().and_then(|it| settings.get(&it.name)?.reader.as_ref());
        let ty = entity_type(&table, &name, source, reader, budgets);
        if let Some(ty) = &ty
            && let Some(other) = taken.insert((ty.source.tenant.clone(), name.clone()), node.path().to_owned())
        {
            let at = table.get("name").unwrap_or(node);
            at.report(format!("{other} has the same name in the same tenant; rename one of them"));
        }
        drafts.push(Draft { name, table, ty });
    }
    for Draft { table, ty, .. } in &drafts {
        let Some(ty) = ty else { continue };
        if let Some(old) =
            ty.renamed_from.iter().find(|&old| taken.contains_key(&(ty.source.tenant.clone(), old.clone())))
        {
            table.forbid("renamed_from", &format!("{old:?} is still a type; remove that one, or this setting"));
        }
    }
    let relations = relations::read(&drafts);
    let types = drafts.into_iter().zip(relations);
    let finish = |(draft, mut belongs_to): (Draft, Vec<Relation>)| {
        let ty = draft.ty?;
        if ty.values == ValuesFrom::Feed {
            belongs_to.extend(ty.find_by.iter().map(|columns| Relation::finder(&ty, columns)));
        }
        Some(Arc::new(EntityType { belongs_to, ..ty }))
    };
    types.filter_map(finish).collect()
}

fn source(node: &Node, sources: &[Arc<Source>]) -> Option<Arc<Source>> {
    node.parsed(|name| {
        sources.iter().find(|source| &*source.name == name).cloned().ok_or_else(|| {
            let suggestion = driftline_core::did_you_mean(name, sources.iter().map(|source| &*source.name));
            format!("there is no source {name:?}{suggestion}; name one of the [sources]")
        })
    })
}

fn entity_type(
    table: &Section,
    name: &Name,
    source: Option<Arc<Source>>,
    reader: Option<&driftline_readers::Settings>,
    budgets: ByVolatility,
) -> Option<EntityType> {
    let (has_reader, endpoint) = (reader.is_some(), super::reader::endpoint(table, reader));
    let fields: BTreeMap<_, _> = table.section("fields").entries().iter().filter_map(field).collect();
    let advice = r#"add expose = "all", or "listed" to serve only the columns under fields"#;
    let expose = table.required("expose", advice, |it| it.choice(&[("all", Expose::All), ("listed", Expose::Listed)]));
    let kept = |column: &str| not_excluded(&fields, column);
    let served = |column: &str| match expose {
        Some(Expose::Listed) if !fields.contains_key(column) => Err("is not served; list it under fields"),
        _ => kept(column),
    };

    let reads_files = reader.is_some_and(super::reader::reads_files);
    let table_name = match endpoint.is_some() || reads_files {
        true => Some(table.optional("table", Node::table_name).unwrap_or_else(|| Table(name.to_string()))),
        false => table.required("table", "name the table that holds these rows", Node::table_name),
    };
    let advice = r#"name the primary key's columns, as in key = ["id"]"#;
    let key = match reads_files {
        true => table.optional("key", |it| it.columns(kept)).or_else(|| Some(vec!["path".into()])),
        false => table.required("key", advice, |it| it.columns(kept)),
    };
    let values = table.optional("values", |node| values(node, source.as_deref(), has_reader));
    let volatility = table.optional("volatility", Node::volatility).unwrap_or(Volatility::Fast);
    let values = values.unwrap_or(if has_reader { ValuesFrom::Reader } else { ValuesFrom::Feed });
    let ways = table.optional("find_by", |node| find_by(node, |name| served(lowered(name).unwrap_or(name))));
    let ways = ways.unwrap_or_default();
    let caseless = ways.iter().flatten().filter_map(|name| lowered(name)).map(Name::from).collect();
    let plain = |name: &Name| lowered(name).map_or_else(|| name.clone(), Name::from);
    let find_by = ways.iter().map(|names| names.iter().map(plain).collect()).collect();
    let key = key.unwrap_or_default();
    let endings = endings::endings(table, &key, source.as_deref(), has_reader);
    let changes_with = table.optional("changes_with", |node| endings::inputs(node, &key, values == ValuesFrom::Reader));
    let public = table.optional("public", Node::flag).unwrap_or(false);
    let renamed_from = table.optional("renamed_from", |node| node.list(Node::name)).unwrap_or_default();
    let version_field = table.optional("version_field", |node| node.column().and_then(|_| node.columns(kept)?.pop()));
    Some(EntityType {
        name: name.clone(),
        source: source?,
        table: table_name.unwrap_or(Table(String::new())),
        key,
        expose: expose.unwrap_or(Expose::Listed),
        values,
        volatility,
        fields,
        belongs_to: Vec::new(),
        find_by,
        caseless,
        endings,
        changes_with: changes_with.unwrap_or_default(),
        public,
        renamed_from,
        version_field,
        mentioned_as: table.optional("mentioned_as", |node| node.parsed(id_pattern)),
        endpoint,
        budgets,
        described: BTreeMap::new(),
        read_from: reader.map(super::reader::place).unwrap_or_default(),
    })
}

/// The column in `lower(email)`.
fn lowered(name: &str) -> Option<&str> {
    name.strip_prefix("lower(")?.strip_suffix(')')
}

fn id_pattern(text: &str) -> Result<String, String> {
    if super::memory::pattern(text)?.is_match("") {
        return Err(r"matches an empty text; describe a whole id, as in '#W\d+'".into());
    }
    Ok(text.into())
}

pub(super) fn not_excluded(fields: &BTreeMap<Name, FieldSpec>, column: &str) -> Result<(), &'static str> {
    match fields.get(column) {
        Some(field) if field.exclude => Err("is excluded, so it is never stored; use another, or remove `exclude`"),
        _ => Ok(()),
    }
}

fn values(node: &Node, source: Option<&Source>, has_reader: bool) -> Option<ValuesFrom> {
    match (node.choice(&[("reader", ValuesFrom::Reader), ("feed", ValuesFrom::Feed)])?, source?) {
        (ValuesFrom::Reader, Source { name, .. }) if !has_reader => {
            node.refuse(format!(r#"source {name:?} has no reader; add [sources.{name}.reader], or use "feed""#))
        }
        (ValuesFrom::Feed, Source { name, feed: None, .. }) => {
            node.refuse(format!(r#"source {name:?} has no feed; give it format = "debezium", or use "reader""#))
        }
        (values, _) => Some(values),
    }
}

/// A flat `["a", "b"]` is refused, since it could mean one way to find or two.
fn find_by(node: &Node, served: impl Fn(&str) -> Result<(), &'static str>) -> Option<Vec<Vec<Name>>> {
    if !node.value.as_array().is_some_and(|lists| lists.iter().all(|list| list.get_ref().is_array())) {
        return node.refuse(r#"must be an array of arrays of columns, such as [["email"], ["name", "city"]]"#);
    }
    Some(node.items().iter().filter_map(|list| list.columns(&served)).collect())
}

fn field(node: &Node) -> Option<(Name, FieldSpec)> {
    let table = node.section();
    let spec = FieldSpec {
        volatility: table.optional("volatility", Node::volatility),
        critical: table.optional("critical", Node::flag).unwrap_or(false),
        exclude: table.optional("exclude", Node::flag).unwrap_or(false),
        personal: table.optional("personal", Node::flag).unwrap_or(false),
        renamed_from: table.optional("renamed_from", |node| node.columns(|_| Ok(()))).unwrap_or_default(),
        column_type: table.optional("type", |node| node.parsed(str::parse)),
    };
    if spec.exclude && spec.critical {
        node.report("is both excluded and critical, but an excluded field is never served; remove one of the two");
    }
    let (column, pointer) = split_path(node.key);
    if !pointer.is_empty() && spec.column_type.is_some() {
        node.report(format!(r#"a value inside JSON has no type of its own; give {column} type = "json" instead"#));
    }
    column_name(column).map_err(|error| node.report(error)).ok()?;
    Some((node.key.into(), spec))
}
