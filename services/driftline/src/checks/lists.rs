//! The connector's lists of the tables and columns that it captures.

use std::sync::Arc;

use driftline_core::{EntityType, Table, ValuesFrom, split_path};

use super::SetUp;
use super::connectors::Connector;
use super::report::Report;
use crate::commands::init::pattern_of;

/// The change that would let `name` through a pair of lists, if they stop it.
fn filtered(connector: &Connector, kind: &str, name: &str) -> Option<String> {
    let [include, exclude] = ["include", "exclude"].map(|side| format!("{kind}.{side}.list"));
    if connector.get(&include).is_some() {
        return (!connector.lists(&include, name)?).then(|| format!("add {} to {include}", pattern_of(name)));
    }
    connector.lists(&exclude, name)?.then(|| format!("take {name} out of {exclude}"))
}

impl<'a> SetUp<'a> {
    /// The change that would make the connector capture the table, if it is known not to.
    fn left_out_by(&self, connector: &Connector, table: &Table) -> Option<String> {
        // Connect shows a setting that comes from a secret as `${…}`.
        let own = connector.get("database.dbname").filter(|own| connector.is_for("Postgres") && !own.contains("${"));
        if let Some(named) = table.0.rsplit('.').nth(2).filter(|named| own.is_some_and(|own| own != *named)) {
            return Some(format!("set database.dbname={named}"));
        }
        let (schema, name) = self.qualify(table)?;
        let kind = if connector.reads_binlog() { "database" } else { "schema" };
        filtered(connector, kind, &schema).or_else(|| filtered(connector, "table", &name))
    }

    pub(super) fn captured_by(&self, connector: &Connector) -> Vec<&'a Arc<EntityType>> {
        self.types.iter().filter(|ty| self.left_out_by(connector, &ty.table).is_none()).collect()
    }

    /// Those of the catalog or, with none, those that the configuration names.
    pub(super) fn served_columns(&self, ty: &'a EntityType) -> Vec<&'a str> {
        let mut columns: Vec<&str> = match self.table_of(ty) {
            Some(table) => table.columns.iter().map(|column| column.name.as_str()).collect(),
            None => ty.fields.keys().chain(&ty.key).map(|field| split_path(field).0).collect(),
        };
        let sampled = self.sampled.iter().filter(|table| ty.table.0.rsplit('.').next() == Some(&table.name));
        columns.extend(sampled.flat_map(|table| &table.columns).map(|column| column.name.as_str()));
        columns.retain(|column| ty.serves(column));
        columns
    }
}

/// Several connectors may share a source, and it is enough that one of them captures a table.
pub fn check(set_up: &SetUp, report: &mut Report) {
    let by_all = |fix: &dyn Fn(&Connector) -> Option<String>| {
        set_up.connectors.iter().map(|connector| fix(connector)).collect::<Option<Vec<_>>>()?.pop()
    };
    for connector in &set_up.connectors {
        let is_list = |key: &&str| {
            key.ends_with("clude.list") || key.starts_with("column.mask") || key.starts_with("column.truncate")
        };
        for key in connector.keys().filter(is_list).filter(|key| connector.lists(key, "").is_none()) {
            // A hashing mask has its salt in its name.
            let setting = if key.starts_with("column.mask") { "column.mask" } else { key };
            let fix = format!("write {setting} without what only Java's patterns have, such as \\Q or lookarounds");
            report.unchecked("connector", format!("{setting} cannot be read"), fix);
        }
    }
    for table in set_up.tables() {
        let Some((_, name)) = set_up.qualify(table) else { continue };
        if let Some(fix) = by_all(&|connector| set_up.left_out_by(connector, table)) {
            let types: Vec<_> = set_up.types.iter().filter(|ty| ty.table == *table).collect();
            report.loss("connector", format!("{name} is not captured"), fix, &types);
        }
    }
    for ty in set_up.types {
        let Some((_, name)) = set_up.qualify(&ty.table) else { continue };
        for column in set_up.served_columns(ty).into_iter().map(|column| format!("{name}.{column}")) {
            let Some(fix) = by_all(&|connector| filtered(connector, "column", &column)) else { continue };
            let weaker = match ty.values {
                ValuesFrom::Reader => "F6: the feed never extends it, so only a read within its budget makes it fresh",
                ValuesFrom::Feed => "F9: it has no value to serve",
            };
            report.warn("connector", format!("{column} is served, but left out of events"), fix, weaker);
        }
    }
}
