//! The source of truth for one trace: a SQLite file with a table for each type, whose fields are JSON columns.
//! A foreign key is plain text, as the key that it refers to is.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use driftline_core::Value;
use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection, SqliteJournalMode, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Row as _};
use tokio::sync::Mutex;

use super::trace::{Entity, ForeignKeys, Row, Schema, Story};

/// No field's name starts with `_`.
pub const KEY: &str = "_id";

pub fn table(kind: &str) -> String {
    format!("rows_{kind}")
}

pub struct Source {
    pub file: PathBuf,
    pub schema: Schema,
    foreign_keys: ForeignKeys,
    state: Mutex<State>,
}

struct State {
    db: SqliteConnection,
    /// While the source is down its tables have other names, so that every read fails and writes can go on.
    down: bool,
}

fn table_while(down: bool, kind: &str) -> String {
    if down { format!("away_{kind}") } else { table(kind) }
}

impl Source {
    pub async fn create(folder: &Path, story: &Story) -> Result<Self> {
        let Story { schema, foreign_keys, .. } = story;
        let file = folder.join("source.db");
        let options = SqliteConnectOptions::new().filename(&file).create_if_missing(true);
        let mut db = options.journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Off).connect().await?;
        for (kind, fields) in schema {
            let columns: String = fields.iter().map(|field| format!(r#", "{field}" TEXT"#)).collect();
            let create = format!("CREATE TABLE {} ({KEY} TEXT PRIMARY KEY{columns})", table(kind));
            sqlx::raw_sql(AssertSqlSafe(create)).execute(&mut db).await?;
        }
        Ok(Self {
            file,
            schema: schema.clone(),
            foreign_keys: foreign_keys.clone(),
            state: Mutex::new(State { db, down: false }),
        })
    }

    /// The type that this field leads to, if it is a foreign key.
    pub fn parent(&self, kind: &str, field: &str) -> Option<&String> {
        self.foreign_keys.get(kind)?.get(field)
    }

    /// A value as its column holds it, and as Debezium sends it.
    pub fn stored(&self, kind: &str, field: &str, value: &Value) -> Option<String> {
        match self.parent(kind, field) {
            Some(_) => value.as_text(),
            None => (!value.is_null()).then(|| value.as_json().to_owned()),
        }
    }

    fn loaded(&self, kind: &str, field: &str, stored: Option<&str>) -> Result<Value> {
        Ok(match (stored, self.parent(kind, field)) {
            (None, _) => Value::null(),
            (Some(id), Some(_)) => Value::text(id),
            (Some(json), None) => Value::parse(json)?,
        })
    }

    /// Replaces a row, or with `None` deletes it.
    pub async fn write(&self, entity: &Entity, row: Option<&Row>) -> Result<()> {
        let mut state = self.state.lock().await;
        let table = table_while(state.down, &entity.kind);
        let statement = row.map_or(format!("DELETE FROM {table} WHERE {KEY} = ?"), |row| {
            let columns: String = row.keys().map(|field| format!(r#", "{field}""#)).collect();
            format!("REPLACE INTO {table} ({KEY}{columns}) VALUES (?{})", ", ?".repeat(row.len()))
        });
        let mut query = sqlx::query(AssertSqlSafe(statement)).bind(&entity.id);
        for (field, value) in row.into_iter().flatten() {
            query = query.bind(self.stored(&entity.kind, field, value));
        }
        query.execute(&mut state.db).await?;
        Ok(())
    }

    pub async fn set_down(&self, down: bool) -> Result<()> {
        let mut state = self.state.lock().await;
        let was = std::mem::replace(&mut state.down, down);
        for kind in self.schema.keys().filter(|_| was != down) {
            let rename = format!("ALTER TABLE {} RENAME TO {}", table_while(was, kind), table_while(down, kind));
            sqlx::raw_sql(AssertSqlSafe(rename)).execute(&mut state.db).await?;
        }
        Ok(())
    }
}

/// One subject's way to the source. It counts every read, failed ones too.
#[derive(Clone)]
pub struct Meter {
    pub source: Arc<Source>,
    reads: Arc<AtomicU64>,
}

impl Meter {
    pub fn new(source: &Arc<Source>) -> Self {
        Self { source: source.clone(), reads: Arc::default() }
    }

    pub fn reads(&self) -> u64 {
        self.reads.load(Ordering::Relaxed)
    }

    pub async fn read(&self, entity: &Entity) -> Result<Option<Row>> {
        let (kind, fields) = self.source.schema.get_key_value(&entity.kind).context("there is no such type")?;
        self.reads.fetch_add(1, Ordering::Relaxed);
        let select = format!("SELECT * FROM {} WHERE {KEY} = ?", table(kind));
        let query = sqlx::query(AssertSqlSafe(select)).bind(&entity.id);
        let Some(found) = query.fetch_optional(&mut self.source.state.lock().await.db).await? else { return Ok(None) };
        let value = |field: &String| {
            let text: Option<&str> = found.try_get(field.as_str())?;
            Ok((field.clone(), self.source.loaded(kind, field, text)?))
        };
        fields.iter().map(value).collect::<Result<_>>().map(Some)
    }
}
