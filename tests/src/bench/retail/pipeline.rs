//! The shop's tables in Postgres, a Debezium connector that streams them, and a Driftline with default settings.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::Value;
use sqlx::{AssertSqlSafe, PgPool};

use super::data::{Row, Task, list};
use crate::service::{Api, Driftline};
use crate::stack::{Connect, Kafka, Postgres, unique_name};
use crate::world::{now, time};

const SCHEMA: &str = "
    CREATE TABLE cdc_heartbeat (id int PRIMARY KEY, beat_at timestamptz);
    CREATE TABLE users (id text PRIMARY KEY, first_name text, last_name text, email text);
    CREATE TABLE addresses (id text PRIMARY KEY, user_id text, address1 text, address2 text, city text, state text,
        zip text, country text);
    CREATE TABLE payment_methods (id text PRIMARY KEY, user_id text, source text, brand text, last_four text,
        balance numeric(10, 2));
    CREATE TABLE orders (id text PRIMARY KEY, user_id text, status text, address1 text, address2 text, city text,
        state text, zip text, country text, tracking_id text, cancel_reason text, payment_history jsonb,
        return_items jsonb, exchange_items jsonb);
    CREATE TABLE items (id text PRIMARY KEY, order_id text, name text, product_id text, item_id text,
        price numeric(10, 2), options jsonb);
    CREATE INDEX ON addresses (user_id);
    CREATE INDEX ON payment_methods (user_id);
    CREATE INDEX ON orders (user_id);
    CREATE INDEX ON items (order_id);";

/// Each type, with its table and its parent.
const TYPES: [(&str, &str, Option<&str>); 5] = [
    ("user", "users", None),
    ("address", "addresses", Some("user")),
    ("payment_method", "payment_methods", Some("user")),
    ("order", "orders", Some("user")),
    ("item", "items", Some("order")),
];

pub struct Pipeline {
    service: Driftline,
    db: PgPool,
    /// Of the database, the connector and the consumer group.
    name: String,
}

fn config(store: &str, shop: &str, brokers: &str, name: &str) -> String {
    let mut config = format!(
        "store.url = '{store}'
        [sources.shop]
        format = 'debezium'
        heartbeat_table = 'public.cdc_heartbeat'
        heartbeat_interval = '1s'
        kafka = {{ brokers = '{brokers}', topics = '^{name}\\.', group_id = '{name}' }}
        reader.url = '{shop}'\n"
    );
    for (ty, table, parent) in TYPES {
        config += &format!("[entities.{ty}]\nsource = 'shop'\ntable = 'public.{table}'\nkey = 'id'\nexpose = 'all'\n");
        if let Some(parent) = parent {
            config += &format!("belongs_to.{parent} = {{ by = '{parent}_id', as = '{table}' }}\n");
        }
    }
    config
}

async fn insert(db: &PgPool, rows: &[Row]) -> Result<()> {
    let mut tables = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        tables.entry(row.table).or_default().push(&row.columns);
    }
    for (table, rows) in tables {
        let sql = format!("INSERT INTO {table} SELECT * FROM jsonb_populate_recordset(NULL::{table}, $1::jsonb)");
        sqlx::query(AssertSqlSafe(sql)).bind(serde_json::to_string(&rows)?).execute(db).await?;
    }
    Ok(())
}

fn update_statement(row: &Row) -> Result<String> {
    let table = row.table;
    let columns = row.columns.as_object().context("a row is not an object")?;
    let settings: Vec<_> = columns.keys().map(|column| format!("{column} = new.{column}")).collect();
    let new = format!("jsonb_populate_record(NULL::{table}, $1::jsonb) new");
    Ok(format!("UPDATE {table} SET {} FROM {new} WHERE {table}.id = new.id", settings.join(", ")))
}

impl Pipeline {
    /// Returns after the snapshot of these rows.
    pub async fn start(rows: &[Row]) -> Result<Self> {
        let (postgres, kafka) = tokio::join!(Postgres::shared(), Kafka::shared());
        let name = unique_name("shop");
        let shop = postgres.create_database(&name).await?;
        postgres.execute(&name, SCHEMA).await?;
        let db = PgPool::connect(&shop).await?;
        insert(&db, rows).await?;

        for table in TYPES.iter().map(|(_, table, _)| *table).chain(["cdc_heartbeat"]) {
            kafka.create_topic(&format!("{name}.public.{table}"), 2).await?;
        }
        Connect::shared().await?.add_postgres_connector(&name, postgres, &name, &[]).await?;
        let store = postgres.fresh_database().await?;
        let service = Driftline::start(&config(&store, &shop, kafka.brokers(), &name)).await?;
        let pipeline = Self { service, db, name };
        pipeline.catch_up().await?;
        Ok(pipeline)
    }

    pub fn api(&self) -> &Api {
        &self.service.api
    }

    /// Makes each of the task's changes in a transaction of its own.
    pub async fn apply(&self, task: &Task) -> Result<()> {
        for states in task.states.windows(2) {
            let mut tx = self.db.begin().await?;
            for (old, new) in states[0].rows().iter().zip(&states[1].rows()) {
                if old.columns != new.columns {
                    let update = sqlx::query(AssertSqlSafe(update_statement(new)?));
                    update.bind(new.columns.to_string()).execute(&mut *tx).await?;
                }
            }
            tx.commit().await?;
        }
        Ok(())
    }

    /// Waits until every frontier has passed the present.
    pub async fn catch_up(&self) -> Result<()> {
        let present = now();
        let has_passed = |ty: &Value| time(&ty["frontier"]).is_ok_and(|frontier| frontier > present);
        let all_passed = |status: &Value| {
            list(&status["sources"][0]["types"]).iter().filter(|ty| has_passed(ty)).count() == TYPES.len()
        };
        let status = self.api().until("/v1/status", all_passed).await;
        status.map(drop).map_err(|error| self.service.process.explain(error))
    }

    pub async fn finish(self) -> Result<()> {
        let path = format!("/connectors/{}", self.name);
        Connect::shared().await?.request(reqwest::Method::DELETE, &path, None).await.map(drop)
    }
}
