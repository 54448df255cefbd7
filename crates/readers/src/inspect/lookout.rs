//! F12: one cheap query that shows whether some tables are still as they were. It takes no lock on them.

use std::collections::BTreeMap;
use std::time::Duration;

use driftline_core::{Lag, TableMarks, Timestamp, Visibility};
use secrecy::{ExposeSecret, SecretString};

use super::{Database, Dialect, Link, Table, describe, within};
use crate::ReadError;
use crate::postgres::{REPLAYED, is_unsupported};

/// Keeps one connection to a Postgres or MySQL source.
pub struct Lookout {
    url: SecretString,
    timeout: Duration,
    link: Option<Link>,
    hides_replay: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Glance {
    /// By qualified name.
    pub tables: BTreeMap<String, TableMarks>,
    /// What changes no row by itself, but may change what the checks find.
    hints: BTreeMap<(String, String), String>,
    pub visibility: Visibility,
}

impl Glance {
    pub fn shows_the_same_as(&self, other: &Self) -> bool {
        self.tables == other.tables && self.hints == other.hints
    }

    /// Whether Postgres has this replication slot.
    pub fn has_slot(&self, name: &str) -> bool {
        self.hints.contains_key(&(String::new(), format!("slot {name}")))
    }

    /// Each row has a table, the name of a part, and its value.
    fn of(tables: &[&Table], rows: Vec<[String; 3]>) -> Self {
        let mut glance = Self::default();
        // A table that has vanished has no rows.
        for table in tables {
            glance.tables.entry(table.qualified()).or_default().parts.insert("table".into(), 0);
        }
        for [table, part, value] in rows {
            let mark = u64::from_le_bytes(*blake3::hash(value.as_bytes()).as_bytes().first_chunk().expect("it has 32"));
            match (part.as_str(), glance.tables.get_mut(&table)) {
                ("replayed", _) => {
                    glance.visibility.lag =
                        Lag::ReplayedTo(value.parse().map_or(Timestamp::NEVER, Timestamp::from_micros));
                }
                ("standby", _) => {}
                ("storage", Some(marks)) => marks.storage = mark,
                ("definitions", Some(marks)) => marks.definitions = mark,
                ("identity", _) | (_, None) => drop(glance.hints.insert((table, part), value)),
                (_, Some(marks)) => match part.strip_prefix("column ") {
                    Some(column) => drop(marks.columns.insert(column.into(), mark)),
                    None => drop(marks.parts.insert(part, mark)),
                },
            }
        }
        glance
    }
}

impl Lookout {
    /// Does not connect.
    pub fn new(url: SecretString, timeout: Duration) -> Self {
        Self { url, timeout, link: None, hides_replay: false }
    }

    pub async fn inspect(&mut self) -> Result<Database, ReadError> {
        let (dialect, mut link) = self.take_link().await?;
        let database = within(self.timeout, describe(dialect, &mut link)).await?;
        self.link = Some(link);
        Ok(database)
    }

    pub async fn glance(&mut self, database: &Database, tables: &[&Table]) -> Result<Glance, ReadError> {
        let (dialect, mut link) = self.take_link().await?;
        let sql = match dialect {
            _ if tables.is_empty() => "SELECT '', '', ''".into(),
            Dialect::Postgres => postgres(database, tables),
            Dialect::MySql | Dialect::Sqlite => mysql(database, tables),
        };
        let mut rows = within(self.timeout, link.rows(&sql)).await?;
        if !self.hides_replay && rows.iter().any(|[_, part, _]| part == "standby") {
            rows = within(self.timeout, self.after_replay_time(&mut link, &sql)).await?;
        }
        self.link = Some(link);
        Ok(Glance::of(tables, rows))
    }

    /// The rows again, with a time that the standby had replayed before it gave them, if it tells.
    async fn after_replay_time(&mut self, link: &mut Link, sql: &str) -> sqlx::Result<Vec<[String; 3]>> {
        let replayed = match link.rows(&format!("SELECT '', 'replayed', ({REPLAYED})::text")).await {
            Err(error) if is_unsupported(&error) => Vec::new(),
            answer => answer?,
        };
        self.hides_replay = replayed.is_empty();
        Ok([replayed, link.rows(sql).await?].concat())
    }

    /// It is put back only after a success.
    async fn take_link(&mut self) -> Result<(Dialect, Link), ReadError> {
        let url = self.url.expose_secret();
        let dialect = Dialect::of(url).ok_or_else(|| ReadError::Settings("the URL is not a database's".into()))?;
        match self.link.take() {
            Some(link) => Ok((dialect, link)),
            None => Ok((dialect, within(self.timeout, Link::open(dialect, url)).await?)),
        }
    }
}

/// A name goes in as hex digits, so that no name can be read as SQL, and the statement needs no preparing.
fn hex(name: &str) -> String {
    name.bytes().map(|byte| format!("{byte:02x}")).collect()
}

/// A catalog row's `xmin` changes whenever the row is written, so a change that has been undone still shows.
/// A table's row type is written when the table is renamed or moved, and not when it gains a column or a grant.
fn postgres(database: &Database, tables: &[&Table]) -> String {
    let name = |name: &str| format!("convert_from(decode('{}', 'hex'), 'UTF8')::name", hex(name));
    let asked: Vec<_> =
        tables.iter().map(|table| format!("({}, {})", name(&table.schema), name(&table.name))).collect();
    let version = database.settings.get("server_version_num").and_then(|number| number.parse::<u32>().ok());
    let by_schema = match version >= Some(150_000) {
        true => "(SELECT s.oid FROM pg_publication_namespace s WHERE s.pnpubid = p.oid AND s.pnnspid = t.relnamespace)",
        false => "NULL::oid",
    };
    format!(
        "WITH RECURSIVE t AS (
             SELECT DISTINCT n.nspname || '.' || c.relname AS name, c.oid, c.relnamespace, c.relfilenode, c.relreplident, c.reltype
             FROM (VALUES {asked}) asked (schema, name)
             JOIN pg_namespace n ON n.nspname = asked.schema
             JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = asked.name
         ), tree AS (
             SELECT t.name, i.inhrelid, i.xmin::text AS since FROM t JOIN pg_inherits i ON i.inhparent = t.oid
             UNION ALL
             SELECT tree.name, i.inhrelid, i.xmin::text FROM tree JOIN pg_inherits i ON i.inhparent = tree.inhrelid
         ), a AS (
             SELECT t.name, attname, attnum, atttypid, pg_attribute.xmin::text AS since
             FROM t JOIN pg_attribute ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
         ), types AS (
             SELECT name, atttypid AS oid FROM a
             UNION
             SELECT name, CASE y.typtype WHEN 'd' THEN y.typbasetype ELSE y.typelem END FROM types JOIN pg_type y USING (oid)
         )
         SELECT name, 'table'::text, oid::text FROM t
         UNION ALL SELECT name, 'name', y.xmin::text FROM t JOIN pg_type y ON y.oid = t.reltype
         UNION ALL SELECT name, 'key', k.oid::text FROM t JOIN pg_constraint k ON k.conrelid = t.oid AND k.contype = 'p'
         UNION ALL SELECT name, 'storage', relfilenode::text FROM t
         UNION ALL SELECT name, 'definitions', string_agg(since, ' ' ORDER BY attnum) FROM a GROUP BY name
         UNION ALL SELECT name, 'column ' || attname, concat_ws(' ', attnum, atttypid) FROM a
         UNION ALL SELECT name, 'label ' || e.oid, e.enumlabel::text FROM types JOIN pg_enum e ON e.enumtypid = types.oid
         UNION ALL SELECT name, 'view', r.xmin::text FROM t JOIN pg_rewrite r ON r.ev_class = t.oid AND r.ev_type = '1'
         UNION ALL SELECT name, 'partitions',
                          (SELECT string_agg(concat_ws(':', c.oid, c.relfilenode, since), ' ' ORDER BY c.oid)
                           FROM tree JOIN pg_class c ON c.oid = inhrelid WHERE tree.name = t.name)
                   FROM t
         UNION ALL SELECT name, 'publication ' || p.pubname, CASE WHEN p.puballtables OR way <> '' THEN p.xmin::text || way END
                   FROM t, pg_publication p, LATERAL (SELECT concat(
                       (SELECT r.oid FROM pg_publication_rel r WHERE r.prpubid = p.oid AND r.prrelid = t.oid), {by_schema}
                   ) AS way) membership
         UNION ALL SELECT name, 'identity', concat(relreplident,
                          (SELECT sum(indexrelid::int8) FROM pg_index WHERE indrelid = t.oid AND (indisprimary OR indisreplident)))
                   FROM t
         UNION ALL SELECT '', 'slot ' || slot_name, '' FROM pg_replication_slots WHERE database = current_database()
         UNION ALL SELECT '', 'standby', '' WHERE pg_is_in_recovery()",
        asked = asked.join(", "),
    )
}

/// Everything is cast to bytes, since the catalog's columns have collations that a union cannot mix.
fn mysql(database: &Database, tables: &[&Table]) -> String {
    let list = |name: fn(&Table) -> &str| {
        tables.iter().map(|table| format!("_utf8mb4 x'{}'", hex(name(table)))).collect::<Vec<_>>().join(", ")
    };
    let (schemas, names) = (list(|table| &table.schema), list(|table| &table.name));
    let select = |part: &str, value: &str, from: &str, rest: &str| {
        format!(
            "SELECT CAST(CONCAT(table_schema, '.', table_name) AS BINARY), CAST({part} AS BINARY), CAST({value} AS BINARY)
             FROM information_schema.{from} WHERE table_schema IN ({schemas}) AND table_name IN ({names}) {rest}"
        )
    };
    let partitions = "CONCAT_WS(' ', COUNT(*), BIT_XOR(CRC32(CONCAT_WS(' ', partition_name, subpartition_name))))";
    let mut selects = vec![
        select("'table'", "table_type", "tables", ""),
        select("'storage'", "UNIX_TIMESTAMP(create_time)", "tables", ""),
        select("CONCAT('column ', column_name)", "column_type", "columns", ""),
        select("'partitions'", partitions, "partitions", "GROUP BY table_schema, table_name"),
    ];
    if tables.iter().any(|table| table.kind == super::Kind::View) {
        selects.push(select("'view'", "MD5(view_definition)", "views", ""));
    }
    for setting in ["binlog_format", "binlog_row_image", "binlog_row_value_options"] {
        if database.settings.contains_key(setting) {
            selects.push(format!(
                "SELECT CAST('' AS BINARY), CAST('{setting}' AS BINARY), CAST(@@global.{setting} AS BINARY)"
            ));
        }
    }
    selects.join(" UNION ALL ")
}
