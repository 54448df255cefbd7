//! F13: connector settings under which two values of a column arrive as one.

use driftline_core::{ColumnType, EntityType, Name, ValuesFrom};
use driftline_readers::inspect::{Column, Database};

use super::SetUp;
use super::connectors::Connector;
use super::report::Report;

const JSON_CONVERTER: &str = "org.apache.kafka.connect.json.JsonConverter";
const GARBLED: &str = "F13: it is read again after every update of its row, and as a feed value it is unverified";
const BLURRED: &str = "F13: such columns are read again after every update of their row, and feed values may be wrong";

pub fn check(set_up: &SetUp, connector: &Connector, report: &mut Report) {
    for ty in set_up.captured_by(connector) {
        masks(set_up, connector, ty, report);
    }
    null_defaults(set_up, connector, report);
    let column_type = |column: &Column| column.sql_type.parse::<ColumnType>().ok();
    if connector.is("decimal.handling.mode", "double") {
        blur(set_up, connector, |it| matches!(column_type(it), Some(ColumnType::Decimal { .. })), report);
    }
    if connector.is("time.precision.mode", "connect") {
        let is_time =
            |it: &Column| matches!(column_type(it), Some(ColumnType::Time { .. } | ColumnType::Timestamp { .. }));
        blur(set_up, connector, is_time, report);
    }
    let has_year = |it: &Column| matches!(column_type(it), Some(ColumnType::Date | ColumnType::Timestamp { .. }));
    let adjusts = connector.reads_binlog() && !connector.is("enable.time.adjuster", "false");
    if adjusts && (blur(set_up, connector, has_year, report) || set_up.database.is_none()) {
        let message = "a year below 100 arrives as one between 1970 and 2069";
        report.warn("connector", message, "set enable.time.adjuster=false", BLURRED);
    }
}

/// F11: with feed values, nothing else tells how the source compares the text in a key.
pub fn note_collations(set_up: &SetUp, database: &Database, report: &mut Report) {
    for ty in set_up.types.iter().filter(|ty| ty.values == ValuesFrom::Feed) {
        let Some(table) = database.find(&ty.table) else { continue };
        for name in ty.key.iter().chain(ty.belongs_to.iter().flat_map(|relation| &relation.by)) {
            if let Some(ignores_case) = table.column(name).and_then(|column| column.ignores_case) {
                report.defects_of(ty).ignores_case.insert(name.clone(), ignores_case);
            }
        }
    }
}

fn masks(set_up: &SetUp, connector: &Connector, ty: &EntityType, report: &mut Report) {
    let Some((_, table)) = set_up.qualify(&ty.table) else { return };
    // A hashing mask has its salt in its name, so only the start of that is printed.
    for kind in ["column.mask", "column.truncate"] {
        for column in set_up.served_columns(ty) {
            let name = format!("{table}.{column}");
            if connector.keys().any(|key| key.starts_with(kind) && connector.lists(key, &name) == Some(true)) {
                let fix =
                    format!("take {name} out of the {kind} setting, or exclude it in [entities.{}.fields]", ty.name);
                report.warn("connector", format!("{name} is served, but masked or cut in events"), fix, GARBLED);
                report.defects_of(ty).garbled.insert(column.into());
            }
        }
    }
}

fn null_defaults(set_up: &SetUp, connector: &Connector, report: &mut Report) {
    let converter = connector.get("value.converter");
    let setting = "value.converter.replace.null.with.default";
    if converter.is_none_or(|class| class == JSON_CONVERTER) && !connector.is(setting, "false") {
        // Connect ignores a converter's settings unless the connector also names the converter.
        let also = if converter.is_none() { format!(" and value.converter={JSON_CONVERTER}") } else { String::new() };
        report.warn(
            "connector",
            "a NULL arrives as its column's default",
            format!("set {setting}=false{also}"),
            BLURRED,
        );
        blur(set_up, connector, |column| column.nullable && column.has_default, report);
    }
}

/// Says whether any served column is of this kind.
fn blur(set_up: &SetUp, connector: &Connector, is_affected: impl Fn(&Column) -> bool, report: &mut Report) -> bool {
    let mut any = false;
    for ty in set_up.captured_by(connector) {
        let columns = set_up.table_of(ty).into_iter().flat_map(|table| &table.columns);
        for column in columns.filter(|column| ty.serves(&column.name) && is_affected(column)) {
            report.defects_of(ty).blurred.insert(Name::from(&*column.name));
            any = true;
        }
    }
    any
}
