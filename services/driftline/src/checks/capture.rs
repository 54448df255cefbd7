//! Whether the source database logs and publishes what the feed needs.

use std::sync::Arc;

use driftline_core::{ColumnType, EntityType, ValuesFrom};
use driftline_readers::inspect::{Database, Dialect, Kind, Publication, Table};

use super::SetUp;
use super::report::{Report, UNSEEN};
use crate::commands::init::toml_key;

/// The server's log, and on Postgres the publication that the connector reads it through.
pub fn check(set_up: &SetUp, database: &Database, report: &mut Report) {
    server(set_up, database, report);
    for ty in set_up.types {
        match database.find(&ty.table) {
            Some(table) => logging(ty, table, database.dialect, report),
            None => {
                let fix = format!("correct entities.{}.table, or let the reader's role see it", ty.name);
                report.unchecked("capture", format!("the catalog does not show {}", ty.table.0), fix);
            }
        }
    }
    match database.dialect {
        Dialect::Postgres => publications(set_up, database, report),
        Dialect::MySql => schema_changes(set_up, report),
        Dialect::Sqlite => {}
    }
}

fn server(set_up: &SetUp, database: &Database, report: &mut Report) {
    let other_than =
        |name: &str, wanted: &str| database.settings.get(name).filter(|it| !it.eq_ignore_ascii_case(wanted));
    for (name, wanted, fix) in [
        ("wal_level", "logical", "set wal_level = logical in postgresql.conf, and restart the server"),
        ("log_bin", "ON", "set log_bin in the server's option file, and restart it"),
    ] {
        // Any events that there are come from another server, of which this one's settings say nothing.
        if let Some(value) = other_than(name, wanted) {
            return report.error("capture", format!("{name} is {value}"), fix, UNSEEN);
        }
    }
    let mut types: Vec<_> = set_up.types.iter().collect();
    for (name, wanted) in [("binlog_format", "ROW"), ("binlog_row_image", "FULL")] {
        if let Some(value) = other_than(name, wanted) {
            report.loss(
                "capture",
                format!("{name} is {value}"),
                format!("set {name} = {wanted} on the server"),
                &types,
            );
        }
    }
    // The connector skips an update that is logged as a patch, with all of its columns.
    let has_json = |table: &Table| table.columns.iter().any(|column| column.sql_type.parse() == Ok(ColumnType::Json));
    types.retain(|ty| set_up.table_of(ty).is_some_and(has_json));
    if let Some(value) = other_than("binlog_row_value_options", "").filter(|_| !types.is_empty()) {
        let fix = "set binlog_row_value_options = '' on the server, and have the application connect anew";
        report.loss("capture", format!("binlog_row_value_options is {value}"), fix, &types);
    }
    if let Some(mode) = other_than("gtid_mode", "ON") {
        let fix = "set gtid_mode = ON and enforce_gtid_consistency = ON on the server";
        let weaker = "F3: events are dated to the second and before their commit, so the frontier trails further";
        report.warn("capture", format!("gtid_mode is {mode}"), fix, weaker);
    }
    if other_than("Com_xa_prepare", "0").is_some() {
        let message = "XA transactions are in use, and their rows are sent when they are prepared, whatever follows";
        let weaker = "F8: such a row can be wrong until the auditor or its sweep repairs it";
        report.warn(
            "capture",
            message,
            "keep XA transactions away from the served tables, or raise audit_rate",
            weaker,
        );
    }
}

/// MySQL's catalog does not show a truncated partition, or a swap of tables that were made in the same second.
fn schema_changes(set_up: &SetUp, report: &mut Report) {
    let Some(kafka) = &set_up.settings.kafka else {
        let fix = "have the connector's schema changes pushed with its rows";
        return report.unchecked("capture", "there is no telling whether a pushed feed has the schema changes", fix);
    };
    let named = set_up.connectors.iter().filter_map(|connector| connector.prefix());
    for prefix in named.chain(set_up.prefixes.iter().copied()).filter(|prefix| !kafka.subscribes_to(prefix)) {
        let fix = format!("add {prefix:?} to sources.{}.kafka.topics", set_up.source.name);
        report.unchecked("capture", "the connector's topic of schema changes is not subscribed to", fix);
    }
    if set_up.connectors.iter().any(|connector| connector.is("include.schema.changes", "false")) {
        report.unchecked("capture", "the connector reports no schema changes", "set include.schema.changes=true");
    }
}

fn logging(ty: &Arc<EntityType>, table: &Table, dialect: Dialect, report: &mut Report) {
    let name = table.qualified();
    if table.kind == Kind::View {
        let fix = format!("name the tables behind it in entities.{}.changes_with", ty.name);
        return report.warn("capture", format!("{name} is a view, so it has no events"), fix, UNSEEN);
    }
    if let Some(part) = &table.silent_part {
        let fix = format!("make {part} a logged partition of {name}, or take it out of {name}");
        report.loss(
            "capture",
            format!("rows of {name} are kept in {part}, whose changes are not sent as its own"),
            fix,
            &[ty],
        );
    }
    if ty.endings.erase_after.is_some() && table.hides_rows {
        report.defects_of(ty).hides_rows = true;
    }
    for column in ty.endings.columns().filter(|column| table.column(column).is_none()) {
        let fix = format!("correct deleted_when or merged_into in [entities.{}]", ty.name);
        report.loss("capture", format!("{name} has no column {column:?}"), fix, &[ty]);
    }
    if ty.values == ValuesFrom::Feed && (table.hides_rows || !table.readable) {
        report.defects_of(ty).hides_rows = true;
        let message = format!("the reader's role does not see all of {name}, so its feed values are not audited");
        report.unchecked("capture", message, "let that role select every row");
    }
    let unlogged = |column: &&driftline_core::Name| table.column(column).is_some() && !table.logs_old_value(column);
    if let Some(column) = ty.key.iter().find(unlogged) {
        let message =
            format!("a delete from {name} does not give the old {column:?}, which is in the key of {}", ty.name);
        report.loss("capture", message, dialect.log_whole_rows(table), &[ty]);
    } else if let Some(column) = ty.belongs_to.iter().flat_map(|relation| &relation.by).find(unlogged) {
        let message = format!("events of {name} do not give the old {column:?}");
        let weaker = "M3: a change to a row that has had no event yet makes the relation stale for every parent";
        report.warn("capture", message, dialect.log_whole_rows(table), weaker);
    }
    for column in table.columns.iter().filter(|column| column.generated && ty.serves(&column.name)) {
        let message = format!("{name}.{} is generated, so streamed events leave it out", column.name);
        let fix = format!(
            "if it is not needed, set {} = {{ exclude = true }} in [entities.{}.fields]",
            toml_key(&column.name),
            ty.name
        );
        report.warn(
            "capture",
            message,
            fix,
            "F6: the feed never extends it, so only a read within its budget makes it fresh",
        );
    }
}

fn publications(set_up: &SetUp, database: &Database, report: &mut Report) {
    if set_up.connectors.iter().any(|connector| connector.get("plugin.name").is_some_and(|it| it != "pgoutput")) {
        return;
    }
    let tables: Vec<_> =
        set_up.tables().filter_map(|name| database.find(name)).filter(|it| it.kind != Kind::View).collect();
    let count_held =
        |publication: &Publication| tables.iter().filter(|it| publication.tables.contains(&it.qualified())).count();
    let used = used_publications(set_up, database);
    let Some(likeliest) = used.iter().copied().max_by_key(|publication| count_held(publication)) else {
        let fix = "check publication.name; the connector creates it as it starts, unless publication.autocreate.mode is disabled";
        return report.unchecked("capture", "the database has no publication for the connector", fix);
    };
    let dialect = database.dialect;
    for table in &tables {
        let (name, types) = (table.qualified(), set_up.types_in(table));
        let Some(publication) = used.iter().find(|publication| publication.tables.contains(&name)) else {
            let mut fix = Vec::from_iter((!likeliest.all_tables).then(|| dialect.publish(&likeliest.name, table)));
            if table.kind == Kind::Partitioned {
                let by_root = dialect.set_publication(&likeliest.name, "publish_via_partition_root = true");
                fix.insert(0, by_root);
            } else if fix.is_empty() {
                fix.push(format!("make {name} a logged table"));
            }
            report.loss(
                "capture",
                format!("{name} is not in the publication {}", likeliest.name),
                fix.join(" Then, unless it is a member already: "),
                &types,
            );
            continue;
        };
        let unfiltered = dialect.publish_unfiltered(&publication.name, table);
        if publication.without_rows.contains(&name) {
            report.loss(
                "capture",
                format!("the publication {} has only some rows of {name}", publication.name),
                unfiltered,
                &types,
            );
        } else if publication.without_columns.contains(&name) {
            let message = format!("the publication {} has only some columns of {name}", publication.name);
            report.warn("capture", message, unfiltered, "F6: the feed never extends a field that events do not carry");
        }
        if !publication.all_operations {
            let fix = dialect.set_publication(&publication.name, "publish = 'insert, update, delete, truncate'");
            report.loss("capture", format!("the publication {} leaves out operations", publication.name), fix, &types);
        }
    }
}

/// Those that the connectors name. With none to ask, those that carry the heartbeat or, failing that, any served table.
fn used_publications<'a>(set_up: &SetUp, database: &'a Database) -> Vec<&'a Publication> {
    let all = || database.publications.iter();
    let named: Vec<_> =
        set_up.connectors.iter().map(|it| it.get("publication.name").unwrap_or("dbz_publication")).collect();
    if !named.is_empty() {
        return all().filter(|publication| named.contains(&&*publication.name)).collect();
    }
    let holds = |publication: &Publication, name| {
        database.find(name).is_some_and(|it| publication.tables.contains(&it.qualified()))
    };
    let beating: Vec<_> =
        all().filter(|it| set_up.source.heartbeat_table.as_ref().is_some_and(|name| holds(it, name))).collect();
    // With more connectors than that, some have no heartbeat.
    if beating.len() >= set_up.prefixes.len().max(1) {
        return beating;
    }
    all().filter(|publication| set_up.tables().any(|name| holds(publication, name))).collect()
}
