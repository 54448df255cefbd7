//! The sample CRM, and a stand-in for Debezium that sends its changes to the in-process broker.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::Context;
use driftline_api::{Demo, DemoView};
use driftline_kafka::sandbox::Sandbox;
use driftline_store::now;
use serde_json::{Value, json};
use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection, SqliteJournalMode};
use sqlx::{AssertSqlSafe, ConnectOptions};
use tokio::sync::Mutex;

const SCHEMA: &str = "
    CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, plan TEXT NOT NULL, city TEXT NOT NULL, seats INTEGER NOT NULL) STRICT;
    CREATE TABLE tickets (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, subject TEXT NOT NULL, status TEXT NOT NULL) STRICT;
    INSERT INTO customers VALUES
        (42, 'Acme Robotics', 'Growth', 'Lisbon', 25),
        (43, 'Birch Books', 'Starter', 'Osaka', 3),
        (44, 'Cobalt Freight', 'Enterprise', 'Nairobi', 140);
    INSERT INTO tickets VALUES
        (881, 42, 'Does our plan include SSO?', 'open'),
        (882, 42, 'Invoice address is wrong', 'solved'),
        (883, 44, 'Export times out', 'pending');";

#[derive(Clone, Copy)]
pub struct Table {
    entity: &'static str,
    name: &'static str,
    columns: &'static [&'static str],
}

pub const CUSTOMERS: Table =
    Table { entity: "customer", name: "customers", columns: &["id", "name", "plan", "city", "seats"] };
pub const TICKETS: Table =
    Table { entity: "ticket", name: "tickets", columns: &["id", "customer_id", "subject", "status"] };
const HEARTBEAT: &str = "cdc_heartbeat";
const RUN: (&str, &str) = ("__debezium.context.runId", "demo");
const MAX_VALUE_BYTES: usize = 1000;
/// These change by themselves until a visitor edits them.
const DRIFTING: [(Table, i64, &str); 4] =
    [(CUSTOMERS, 42, "seats"), (TICKETS, 881, "status"), (TICKETS, 882, "status"), (TICKETS, 883, "status")];

impl Table {
    /// SQL for a row as a JSON object.
    fn row(&self) -> String {
        let members: Vec<_> = self.columns.iter().map(|column| format!("'{column}', {column}")).collect();
        format!("json_object({})", members.join(", "))
    }

    async fn rows(&self, db: &mut SqliteConnection) -> anyhow::Result<Vec<Value>> {
        let select = format!("SELECT {} FROM {}", self.row(), self.name);
        let rows: Vec<String> = sqlx::query_scalar(AssertSqlSafe(select)).fetch_all(db).await?;
        Ok(rows.iter().map(|row| serde_json::from_str(row)).collect::<Result<_, _>>()?)
    }
}

fn topic(table: &str) -> String {
    format!("crm.main.{table}")
}

pub struct Crm {
    broker: Sandbox,
    /// One lock for the database and its feed, so that events are in commit order.
    state: Mutex<State>,
    drifting: Mutex<Vec<(Table, i64, &'static str)>>,
}

struct State {
    db: SqliteConnection,
    position: u64,
    /// Committed, and not yet sent.
    backlog: VecDeque<Value>,
    paused: bool,
}

impl Crm {
    /// Creates the database, and sends a snapshot of it.
    pub async fn create(file: &Path) -> anyhow::Result<Self> {
        let topics = [CUSTOMERS.name, TICKETS.name, HEARTBEAT].map(topic);
        let broker = Sandbox::start(&topics.each_ref().map(String::as_str))?;
        let options =
            SqliteConnectOptions::new().filename(file).create_if_missing(true).journal_mode(SqliteJournalMode::Wal);
        let mut db = options.connect().await?;
        sqlx::raw_sql(SCHEMA).execute(&mut db).await?;

        let mut backlog = VecDeque::new();
        for table in [CUSTOMERS, TICKETS] {
            backlog.extend(table.rows(&mut db).await?.into_iter().map(|row| event(table.name, "r", row, 0)));
        }
        let (last, taken_at) = (backlog.len() - 1, now().micros());
        for (n, event) in backlog.iter_mut().enumerate() {
            event["source"]["snapshot"] = if n == 0 {
                "first"
            } else if n == last {
                "last"
            } else {
                "true"
            }
            .into();
            event["source"]["ts_us"] = taken_at.into();
        }
        let state = Mutex::new(State { db, position: 0, backlog, paused: false });
        let crm = Self { broker, state, drifting: Mutex::new(DRIFTING.into()) };
        crm.beat().await?;
        Ok(crm)
    }

    pub fn brokers(&self) -> &str {
        self.broker.brokers()
    }

    pub async fn set(&self, table: Table, id: i64, column: &str, value: &str) -> anyhow::Result<()> {
        let column = table.columns[1..].iter().find(|known| **known == column).context("there is no such column")?;
        let update = format!("UPDATE {} SET {column} = $1 WHERE id = $2 RETURNING {}", table.name, table.row());
        let mut state = self.state.lock().await;
        let rows: Vec<String> =
            sqlx::query_scalar(AssertSqlSafe(update)).bind(value).bind(id).fetch_all(&mut state.db).await?;
        let row = serde_json::from_str(rows.first().context("there is no such row")?)?;
        self.commit(&mut state, table.name, row).await
    }

    /// Changes the seats, and the status of one ticket.
    pub async fn drift(&self) -> anyhow::Result<()> {
        let ticket = fastrand::i64(881..=883);
        let status = fastrand::choice(["open", "pending", "solved"]).unwrap_or_default();
        for &(table, id, column) in self.drifting.lock().await.iter() {
            if column == "seats" {
                self.set(table, id, column, &fastrand::u8(20..60).to_string()).await?;
            } else if id == ticket {
                self.set(table, id, column, status).await?;
            }
        }
        Ok(())
    }

    /// Updates the heartbeat row.
    pub async fn beat(&self) -> anyhow::Result<()> {
        let mut state = self.state.lock().await;
        if state.paused {
            return Ok(());
        }
        self.commit(&mut state, HEARTBEAT, json!({ "id": 1, "beat_at": now() })).await
    }

    /// Sends a record of a ticket that no longer exists, in a form that cannot be decoded.
    pub async fn garble(&self) -> anyhow::Result<()> {
        Ok(self.broker.send(&topic(TICKETS.name), r#"{"id":790}"#, r#"{"op":"u","after":{"id":790,"sta"#, RUN).await?)
    }

    async fn commit(&self, state: &mut State, table: &str, row: Value) -> anyhow::Result<()> {
        state.position += 1;
        state.backlog.push_back(event(table, "u", row, state.position));
        while let Some(mut event) = state.backlog.pop_front_if(|_| !state.paused) {
            event["ts_us"] = now().micros().into();
            let (table, key) =
                (event["source"]["table"].as_str().unwrap_or_default(), json!({ "id": event["after"]["id"] }));
            self.broker.send(&topic(table), &key.to_string(), &event.to_string(), RUN).await?;
        }
        Ok(())
    }
}

#[async_trait::async_trait]
impl Demo for Crm {
    async fn view(&self) -> Result<DemoView, String> {
        let named = |(table, id, field): &(Table, i64, &str)| json!({ "entity": format!("{}:{id}", table.entity), "field": field });
        let changing = self.drifting.lock().await.iter().map(named).collect();
        let (mut state, mut rows) = (self.state.lock().await, Vec::new());
        for table in [CUSTOMERS, TICKETS] {
            let found = table.rows(&mut state.db).await.map_err(|error| error.to_string())?;
            rows.extend(
                found
                    .into_iter()
                    .map(|row| json!({ "entity": format!("{}:{}", table.entity, row["id"]), "values": row })),
            );
        }
        Ok(DemoView { paused: state.paused, waiting: state.backlog.len(), rows, changing })
    }

    async fn edit(&self, entity: &str, field: &str, value: &Value) -> Result<(), String> {
        let row = entity.split_once(':').and_then(|(kind, id)| {
            Some(([CUSTOMERS, TICKETS].into_iter().find(|table| table.entity == kind)?, id.parse().ok()?))
        });
        let (table, id) = row.ok_or("the sample CRM has no such row")?;
        let value = match value {
            Value::String(text) if text.len() <= MAX_VALUE_BYTES => text.clone(),
            Value::Number(number) if number.is_i64() => number.to_string(),
            _ => return Err(format!("value must be a whole number, or text of up to {MAX_VALUE_BYTES} bytes")),
        };
        let mut drifting = self.drifting.lock().await;
        let edited = self.set(table, id, field, &value).await;
        edited.map_err(|error| format!("the sample CRM refused it: {}", error.root_cause()))?;
        drifting.retain(|(other, row, column)| (other.name, *row, *column) != (table.name, id, field));
        Ok(())
    }

    /// While the feed is paused the CRM goes on changing, and its events wait.
    async fn pause(&self, paused: bool) {
        self.state.lock().await.paused = paused;
    }
}

fn event(table: &str, op: &str, row: Value, position: u64) -> Value {
    let source = json!({
        "connector": "postgresql", "name": "crm", "db": "crm", "schema": "main", "table": table,
        "snapshot": "false", "ts_us": now().micros(), "lsn": position,
    });
    json!({ "op": op, "before": null, "after": row, "source": source })
}
