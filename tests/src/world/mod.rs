//! A small CRM in SQLite, a feed of it that a test pushes by hand, and a Driftline that follows both.
//!
//! `set`, `insert` and `delete` change the CRM and return the event without sending it, so a test decides what the
//! feed says, and when.

mod feed;

use anyhow::{Context, Result};
use driftline_core::Timestamp;
pub use feed::{Event, Feed, now};
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool};

use crate::service::{Api, Driftline, PATIENCE};
use crate::stack::{Postgres, Scratch, eventually};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Sqlite,
    Postgres,
}

impl Storage {
    /// The URL of an empty store.
    pub async fn create(self, folder: &Scratch) -> Result<String> {
        match self {
            Self::Sqlite => Ok(format!("sqlite://{}", folder.join("store.db").display())),
            Self::Postgres => Postgres::shared().await.fresh_database().await,
        }
    }
}

const SCHEMA: &str = "
    CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, plan TEXT, city TEXT, credit INTEGER, tax_id TEXT);
    CREATE TABLE tickets (id INTEGER PRIMARY KEY, customer_id INTEGER, status TEXT);
    INSERT INTO customers VALUES (42, 'Acme', 'Growth', 'Lisbon', 500, 'PT-SECRET'), (43, 'Birch', 'Starter', 'Osaka', 0, NULL);
    INSERT INTO tickets VALUES (881, 42, 'solved'), (882, 42, 'closed'), (883, 43, 'open');";

/// `{values}`, `{store}` and `{crm}` are filled in. The timings are short, so that tests need not wait for them.
const CONFIG: &str = r#"
[store]
url = "{store}"
max_connections = 4

[sources.crm]
format = "debezium"
heartbeat_table = "cdc_heartbeat"
max_clock_skew = "2ms"
max_commit_wait = "40ms"
reader = { url = "{crm}", timeout = "5s" }

[entities.customer]
source = "crm"
table = "public.customers"
key = ["id"]
expose = "all"
values = "{values}"
volatility = "slow"

[entities.customer.fields]
tax_id = { exclude = true }

[entities.ticket]
source = "crm"
table = "public.tickets"
key = ["id"]
expose = "all"
values = "{values}"
volatility = "slow"
belongs_to = { customer = { by = "customer_id", as = "tickets" } }
"#;

pub struct World {
    pub service: Driftline,
    pub api: Api,
    pub feed: Feed,
    pub crm: SqlitePool,
    /// For starting more replicas.
    pub config: String,
    pub store_url: String,
    pub folder: Scratch,
}

impl World {
    /// With values from the reader, after a snapshot, at a time from which the feed extends reads.
    pub async fn start(storage: Storage) -> Result<Self> {
        Self::start_with(storage, "reader", |config| config).await
    }

    pub async fn start_with(storage: Storage, values: &str, edit: impl FnOnce(String) -> String) -> Result<Self> {
        let world = Self::before_feed(storage, values, edit).await?;
        world.snapshot(&["customers", "tickets"]).await?;
        world.settle().await?;
        Ok(world)
    }

    /// The feed has said nothing yet.
    pub async fn before_feed(storage: Storage, values: &str, edit: impl FnOnce(String) -> String) -> Result<Self> {
        Self::with_schema(storage, values, "", edit).await
    }

    /// The same, after these statements have changed the usual CRM.
    pub async fn with_schema(
        storage: Storage,
        values: &str,
        statements: &str,
        edit: impl FnOnce(String) -> String,
    ) -> Result<Self> {
        let folder = Scratch::new("world")?;
        let file = folder.join("crm.db");
        let options =
            SqliteConnectOptions::new().filename(&file).create_if_missing(true).journal_mode(SqliteJournalMode::Wal);
        let crm = SqlitePool::connect_with(options).await?;
        sqlx::raw_sql(AssertSqlSafe([SCHEMA, statements].concat())).execute(&crm).await?;
        let store_url = storage.create(&folder).await?;
        let config = CONFIG.replace("{values}", values).replace("{store}", &store_url);
        let config = edit(config.replace("{crm}", &format!("sqlite://{}", file.display())));
        let service = Driftline::start(&config).await?;
        let api = service.api.clone();
        Ok(Self { feed: Feed::new(api.clone(), "crm"), service, api, crm, config, store_url, folder })
    }

    pub async fn sql(&self, statements: &str) -> Result<()> {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&self.crm).await?;
        Ok(())
    }

    /// `assignments` is SQL, such as `plan = 'Enterprise'`.
    pub async fn set(&self, table: &str, id: i64, assignments: &str) -> Result<Event> {
        self.sql(&format!("UPDATE {table} SET {assignments} WHERE id = {id}")).await?;
        Ok(self.feed.event("u", table, self.row(table, id).await?))
    }

    /// `rest` is SQL for the values after the id.
    pub async fn insert(&self, table: &str, id: i64, rest: &str) -> Result<Event> {
        self.sql(&format!("INSERT INTO {table} VALUES ({id}, {rest})")).await?;
        Ok(self.feed.event("c", table, self.row(table, id).await?))
    }

    pub async fn delete(&self, table: &str, id: i64) -> Result<Event> {
        self.sql(&format!("DELETE FROM {table} WHERE id = {id}")).await?;
        Ok(self.feed.event("d", table, json!({ "id": id })))
    }

    /// Changes a row, and sends its event.
    pub async fn change(&self, table: &str, id: i64, assignments: &str) -> Result<()> {
        self.feed.push(&[self.set(table, id, assignments).await?]).await.map(drop)
    }

    /// Sends a full snapshot of these tables, as a new run of the connector.
    pub async fn snapshot(&self, tables: &[&str]) -> Result<()> {
        let mut rows = Vec::new();
        for &table in tables {
            rows.extend(self.rows(table, "true").await?.into_iter().map(|row| (table, row)));
        }
        self.feed.push(&self.feed.snapshot(rows)).await.map(drop)
    }

    /// Waits until every commit so far is visible by time alone, and then moves the frontier to the present.
    pub async fn settle(&self) -> Result<()> {
        pass(now() + std::time::Duration::from_millis(50)).await?;
        self.feed.beat().await.map(drop)
    }

    /// Writes a memory, and returns its id.
    pub async fn remember(&self, memory: Value) -> Result<String> {
        Ok(self.api.post("/v1/memories", memory).await?["id"].as_str().context("no id")?.to_owned())
    }

    /// `id` may be followed by a query.
    pub async fn memory(&self, id: &str) -> Result<Value> {
        self.api.get(&format!("/v1/memories/{id}")).await
    }

    /// Whether the string is in any table of the store, in SQLite's files or in the service's log.
    pub async fn has_stored(&self, wanted: &str) -> Result<bool> {
        let mut bytes = self.service.process.log().into_bytes();
        if self.store_url.starts_with("postgres") {
            let program = Postgres::shared().await.bin_dir().join("pg_dump");
            let dump = std::process::Command::new(program).arg(&self.store_url).output()?;
            anyhow::ensure!(dump.status.success());
            bytes.extend(dump.stdout);
        }
        for file in ["store.db", "store.db-wal"] {
            bytes.extend(std::fs::read(self.folder.join(file)).unwrap_or_default());
        }
        let text = String::from_utf8_lossy(&bytes);
        let hex: String = wanted.bytes().map(|byte| format!("{byte:02x}")).collect();
        Ok(text.contains(wanted) || text.contains(&hex))
    }

    /// Saves plain prose about an entity, and returns its id.
    pub async fn note(&self, about: &str, text: &str) -> Result<String> {
        self.remember(json!({ "text": text, "about": about })).await
    }

    pub async fn row(&self, table: &str, id: i64) -> Result<Value> {
        self.rows(table, &format!("id = {id}")).await?.pop().context("no such row")
    }

    async fn rows(&self, table: &str, condition: &str) -> Result<Vec<Value>> {
        let columns = "SELECT group_concat(quote(name) || ', ' || name, ', ') FROM pragma_table_info($1)";
        let members: String = sqlx::query_scalar(columns).bind(table).fetch_one(&self.crm).await?;
        let select = format!("SELECT json_object({members}) FROM {table} WHERE {condition}");
        let rows: Vec<String> = sqlx::query_scalar(AssertSqlSafe(select)).fetch_all(&self.crm).await?;
        Ok(rows.iter().map(|row| serde_json::from_str(row)).collect::<Result<_, _>>()?)
    }
}

/// Waits until the clock has passed `time`.
pub async fn pass(time: Timestamp) -> Result<()> {
    eventually("the clock", PATIENCE, async || (now() > time).then_some(()).context("not yet")).await
}

/// A time in an answer.
pub fn time(value: &Value) -> Result<Timestamp> {
    value.as_str().with_context(|| format!("{value} is not a time"))?.parse().map_err(anyhow::Error::msg)
}
