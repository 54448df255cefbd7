//! What a database says about itself.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    MySql,
    Sqlite,
}

#[derive(Clone, Debug)]
pub struct Database {
    pub dialect: Dialect,
    /// Empty for SQLite, and for a MySQL URL that names no database.
    pub name: String,
    /// The role that the URL logs in as.
    pub user: String,
    /// The server settings that change data capture depends on, such as `wal_level`.
    pub settings: BTreeMap<String, String>,
    pub tables: Vec<Table>,
    pub publications: Vec<Publication>,
    /// Absent for a file, which has no clock of its own.
    pub clock: Option<Clock>,
}

impl Database {
    /// The table that a configuration means by this name.
    pub fn find(&self, wanted: &driftline_core::Table) -> Option<&Table> {
        let matches = |table: &&Table| match self.dialect {
            Dialect::Sqlite => {
                let last = wanted.0.rsplit('.').next().unwrap_or_default();
                table.name.eq_ignore_ascii_case(&wanted.0) || table.name.eq_ignore_ascii_case(last)
            }
            _ => wanted.matches(Some(&self.name), Some(&table.schema), &table.name),
        };
        self.tables.iter().filter(matches).min_by_key(|table| table.schema != self.default_schema())
    }

    /// Whether foreign keys act inside the storage engine, where the log does not see them.
    pub fn hides_cascades(&self) -> bool {
        // The setting came with MySQL 9.6, and with the logging.
        self.dialect == Dialect::MySql && self.settings.get("innodb_native_foreign_keys").is_none_or(|it| it != "OFF")
    }

    pub fn default_schema(&self) -> &str {
        if self.dialect == Dialect::Postgres { "public" } else { &self.name }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    /// Negative if the server's clock is behind this machine's.
    pub ahead_micros: i64,
    /// Half the round trip: the measurement is no better than this.
    pub margin: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// MySQL's database. Empty for SQLite.
    pub schema: String,
    pub name: String,
    pub kind: Kind,
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
    /// Unique indexes on whole columns and all rows, other than the primary key.
    pub unique: Vec<Vec<String>>,
    /// Indexes that a find could use, unique or not. A column in lower case is written `lower(email)`.
    pub indexes: Vec<Vec<String>>,
    /// For a view, the schema and name of each table behind it, through other views too.
    pub inputs: Vec<(String, String)>,
    pub foreign_keys: Vec<ForeignKey>,
    /// The columns whose old values are logged with an update or delete. `None` is all of them.
    pub identity: Option<Vec<String>>,
    /// Only Postgres is asked for the two privileges; elsewhere they are assumed.
    pub readable: bool,
    pub writable: bool,
    /// Row-level security applies to this role.
    pub hides_rows: bool,
    /// An unlogged or foreign partition, or a table that inherits from this one. Its rows show here, but its changes do not.
    pub silent_part: Option<String>,
}

impl Table {
    /// `schema.name`, as Debezium spells it in topics and include lists.
    pub fn qualified(&self) -> String {
        if self.schema.is_empty() { self.name.clone() } else { format!("{}.{}", self.schema, self.name) }
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn logs_old_value(&self, column: &str) -> bool {
        self.identity.as_ref().is_none_or(|identity| identity.iter().any(|name| name == column))
    }

    /// Whether a [`Heartbeat`](crate::Heartbeat)'s upsert fits it.
    pub fn takes_heartbeats(&self) -> bool {
        self.primary_key == ["id"] && self.column("beat_at").is_some()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Table,
    Partitioned,
    /// Anything that can be read but has no changes of its own to capture.
    View,
}

#[derive(Clone, Debug, Default)]
pub struct Column {
    pub name: String,
    /// As the database spells it, except that every enumeration is `enum`.
    pub sql_type: String,
    pub nullable: bool,
    /// Computed by Postgres, and so left out of its replication stream.
    pub generated: bool,
    pub has_default: bool,
    /// For text, whether different spellings can be equal.
    pub ignores_case: Option<bool>,
}

#[derive(Clone, Debug, Default)]
pub struct ForeignKey {
    pub parent_schema: String,
    pub parent: String,
    /// Each column, and the parent's column that it refers to.
    pub columns: Vec<(String, String)>,
    /// Whether it changes this table's rows when the parent is deleted, and when the parent's columns change.
    pub on_delete: bool,
    pub on_update: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Publication {
    pub name: String,
    pub all_tables: bool,
    /// Inserts, updates, deletes and truncates.
    pub all_operations: bool,
    /// By qualified name.
    pub tables: BTreeSet<String>,
    /// Those of them that have a row filter, and those that have only a column list.
    pub without_rows: BTreeSet<String>,
    pub without_columns: BTreeSet<String>,
}
