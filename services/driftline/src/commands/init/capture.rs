//! The connector's settings, and the SQL that prepares the source for it.

use std::collections::HashSet;

use driftline_readers::inspect::{Dialect, Kind, Table};
use serde_json::json;

use super::setup::Setup;
use crate::terminal::printable;

const JSON_CONVERTER: &str = "org.apache.kafka.connect.json.JsonConverter";

/// A table as an entry of an include list, which is regular expressions separated by commas.
pub fn pattern_of(name: &str) -> String {
    regex::escape(name).replace(',', r"\x2c")
}

/// A body for Kafka Connect's `POST /connectors`. With no database to go by, it has only the settings to merge into
/// the connector that exists.
pub fn connector(setup: &Setup, dialect: Dialect, brokers: Option<&str>) -> String {
    let mut config = json!({
        "topic.prefix": setup.prefix,
        "skipped.operations": "none",
        "poll.interval.ms": "10",
        "key.converter": JSON_CONVERTER,
        "key.converter.schemas.enable": "true",
        "value.converter": JSON_CONVERTER,
        "value.converter.schemas.enable": "true",
        "value.converter.replace.null.with.default": "false",
    });
    let mut set = |key: &str, value: &str| config[key] = value.into();
    if let Some(database) = &setup.database {
        let mut tables: Vec<&Table> =
            setup.plan.entities.iter().flat_map(|it| it.captured()).chain(&setup.heartbeat).collect();
        let mut seen = HashSet::new();
        tables.retain(|table| seen.insert(table.qualified()));
        let patterns: Vec<_> = tables.iter().map(|table| pattern_of(&table.qualified())).collect();
        let default_port = if dialect == Dialect::Postgres { 5432 } else { 3306 };
        set("database.hostname", setup.address.0.as_deref().unwrap_or("localhost"));
        set("database.port", &setup.address.1.unwrap_or(default_port).to_string());
        set("database.user", "${DEBEZIUM_USER}");
        set("database.password", "${DEBEZIUM_PASSWORD}");
        set("table.include.list", &patterns.join(","));
        set("snapshot.mode", "initial");
        if dialect == Dialect::Postgres {
            // Postgres cuts names off at 63 bytes.
            let name: String = format!("driftline_{}", setup.source).chars().take(63).collect();
            set("connector.class", "io.debezium.connector.postgresql.PostgresConnector");
            set("database.dbname", &database.name);
            set("plugin.name", "pgoutput");
            set("slot.name", &name);
            set("publication.name", &name);
            set("publication.autocreate.mode", "filtered");
            if tables.iter().any(|table| table.kind == Kind::Partitioned) {
                set("publish.via.partition.root", "true");
            }
        } else {
            set("connector.class", "io.debezium.connector.mysql.MySqlConnector");
            set("enable.time.adjuster", "false");
            // Any number will do that no other replica of the server has.
            set("database.server.id", &fastrand::u32(100_000..1_000_000_000).to_string());
            set("schema.history.internal.kafka.bootstrap.servers", brokers.unwrap_or("${KAFKA_BROKERS}"));
            set("schema.history.internal.kafka.topic", &format!("{}-schema-history", setup.prefix));
        }
    } else if let Some(table) = setup.heartbeat.as_ref().filter(|_| setup.has_standard_heartbeat()) {
        set("heartbeat.interval.ms", "1000");
        set("heartbeat.action.query", &dialect.beat(table));
    }
    format!("{:#}\n", json!({ "name": setup.prefix, "config": config }))
}

/// `None` if the source is ready as it is.
pub fn sql(setup: &Setup, dialect: Dialect) -> Option<String> {
    let mut lines = Vec::new();
    if let Some(table) = setup.heartbeat.as_ref().filter(|_| setup.plan.heartbeat.is_none()) {
        lines.push(
            "-- Each update of this table's one row comes back through the feed, and shows how far it has got.".into(),
        );
        lines.push(dialect.create_heartbeat(table));
        let served = |name: &String| setup.plan.entities.iter().any(|entity| entity.table.qualified() == *name);
        let publications = setup.database.iter().flat_map(|database| &database.publications);
        for publication in publications.filter(|it| !it.all_tables && it.tables.iter().any(served)) {
            // One that feeds a logical replica would stop it, since the replica has no such table.
            let statement = dialect.publish(&publication.name, table);
            lines.push(format!("-- If this is the connector's publication: {}", printable(&statement)));
        }
        lines.push(dialect.beat(table) + ";");
        let privileges = if setup.database.is_some() { "SELECT" } else { "SELECT, INSERT, UPDATE" };
        lines
            .push(format!("-- For the connector's role: {}", printable(&dialect.grant(privileges, table, "debezium"))));
    }
    let unwritable = setup.heartbeat.as_ref().filter(|table| setup.has_standard_heartbeat() && !table.writable);
    if let (Some(table), Some(database)) = (unwritable, &setup.database) {
        lines.push("-- Driftline writes the heartbeat row as the reader's role.".into());
        lines.push(dialect.grant("SELECT, INSERT, UPDATE", table, &database.user));
    }
    let of_tables = setup.plan.entities.iter().filter(|it| it.inputs.is_empty());
    let keyless = of_tables.filter(|it| !it.key.iter().all(|column| it.table.logs_old_value(column)));
    for entity in keyless.clone() {
        lines.push("-- Without this, a published table with no primary key refuses updates and deletes.".into());
        lines.push(dialect.log_whole_rows(&entity.table));
    }
    let mut done: HashSet<_> = keyless.map(|entity| entity.table.qualified()).collect();
    for (table, column) in setup.plan.entities.iter().flat_map(|entity| entity.links()) {
        if !table.logs_old_value(column) && done.insert(table.qualified()) {
            lines.push("-- Tells which parent a row has left. It makes the log larger, and can be left out.".into());
            lines.push(dialect.log_whole_rows(table));
        }
    }
    (!lines.is_empty()).then(|| lines.join("\n") + "\n")
}
