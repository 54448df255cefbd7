//! A ten-column table in Postgres, and its events in Kafka as Debezium writes them without schemas.
//!
//! The benchmark writes the events itself, since Debezium would be the slowest part and take half the processor.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{DeliveryFuture, FutureProducer, FutureRecord};
use sqlx::{AssertSqlSafe, PgPool};
use tokio::task::JoinSet;

use crate::service::{Driftline, PATIENCE};
use crate::stack::{Kafka, Postgres, unique_name};
use crate::world::now;

pub const PARTITIONS: i32 = 4;
const BEAT_EVERY: Duration = Duration::from_millis(250);
const TABLE: &str = "CREATE TABLE customers (id int PRIMARY KEY, name text, email text, plan text, city text, country text, \
    seats int, credit int, owner text, active boolean);
    INSERT INTO customers SELECT n, 'Customer ' || n, 'c' || n || '@example.com', 'Growth', 'Lisbon', 'PT', 0, n % 5000, \
    'team-' || n % 40, true FROM generate_series(1, SIZE) n; ANALYZE customers";

pub fn row(id: usize, seats: usize) -> String {
    format!(
        r#"{{"id":{id},"name":"Customer {id}","email":"c{id}@example.com","plan":"Growth","city":"Lisbon","country":"PT","seats":{seats},"credit":{},"owner":"team-{}","active":true}}"#,
        id % 5000,
        id % 40
    )
}

#[derive(Clone)]
pub struct Feed {
    name: String,
    producer: FutureProducer,
    position: Arc<AtomicU64>,
}

impl Feed {
    fn send(&self, table: &str, op: &str, id: usize, row: &str) -> Result<DeliveryFuture> {
        let (lsn, us, name) = (self.position.fetch_add(8, Ordering::Relaxed), now().micros(), &self.name);
        let times = format!(r#""ts_ms":{},"ts_us":{us},"ts_ns":{us}000"#, us / 1000);
        let source = format!(
            r#"{{"version":"3.7.1.Final","connector":"postgresql","name":"{name}",{times},"snapshot":"false","db":"crm","sequence":"[\"{}\",\"{lsn}\"]","schema":"public","table":"{table}","txId":null,"lsn":{lsn},"xmin":null}}"#,
            lsn - 8
        );
        let payload =
            format!(r#"{{"before":null,"after":{row},"source":{source},"transaction":null,"op":"{op}",{times}}}"#);
        let (topic, key) = (format!("{name}.public.{table}"), format!(r#"{{"id":{id}}}"#));
        let run = OwnedHeaders::new().insert(Header { key: "__debezium.context.runId", value: Some(name) });
        Ok(self
            .producer
            .send_result(FutureRecord::to(&topic).key(&key).payload(&payload).headers(run))
            .map_err(|(error, _)| error)?)
    }

    async fn send_all(&self, op: &str, count: usize, seats: usize) -> Result<()> {
        for first in (1..=count).step_by(20_000) {
            let sent = (first..=count).take(20_000).map(|id| self.send("customers", op, id, &row(id, seats)));
            for delivery in sent.collect::<Result<Vec<_>>>()? {
                delivery.await?.map_err(|(error, _)| error)?;
            }
        }
        Ok(())
    }

    /// Sends an update's event, and leaves the table as it is.
    pub fn announce(&self, id: usize, seats: usize) -> Result<()> {
        self.send("customers", "u", id, &row(id, seats)).map(drop)
    }
}

pub struct Crm {
    pub size: usize,
    pub feed: Feed,
    pub db: PgPool,
    pub url: String,
    heartbeat: JoinSet<Result<()>>,
}

impl Crm {
    /// The topic has an insert for each row.
    pub async fn create(size: usize) -> Result<Self> {
        let (kafka, name) = (Kafka::shared().await, unique_name("crm"));
        let url = Postgres::shared().await.fresh_database().await?;
        let db = PgPool::connect(&url).await?;
        sqlx::raw_sql(AssertSqlSafe(TABLE.replace("SIZE", &size.to_string()))).execute(&db).await?;
        kafka.create_topic(&format!("{name}.public.customers"), PARTITIONS as usize).await?;
        kafka.create_topic(&format!("{name}.public.cdc_heartbeat"), 1).await?;
        let producer =
            kafka.producer(&[("linger.ms", "0"), ("enable.idempotence", "true"), ("socket.nagle.disable", "true")])?;
        let feed = Feed { name, producer, position: Arc::new(1000.into()) };
        feed.send_all("c", size, 0).await?;
        let (mut heartbeat, beating) = (JoinSet::new(), feed.clone());
        heartbeat.spawn(async move {
            loop {
                drop(beating.send("cdc_heartbeat", "u", 1, r#"{"id":1}"#)?);
                tokio::time::sleep(BEAT_EVERY).await;
            }
        });
        Ok(Self { size, feed, db, url, heartbeat })
    }

    /// Sends an update of every row.
    pub async fn announce_all(&self, seats: usize) -> Result<()> {
        self.feed.send_all("u", self.size, seats).await
    }

    pub fn topic(&self) -> String {
        format!("{}.public.customers", self.feed.name)
    }

    pub fn stop_heartbeat(&mut self) {
        self.heartbeat.abort_all();
    }

    /// Updates a row, and sends its event.
    pub async fn change(&self, id: usize, seats: usize) -> Result<()> {
        sqlx::query("UPDATE customers SET seats = $2 WHERE id = $1")
            .bind(id as i32)
            .bind(seats as i32)
            .execute(&self.db)
            .await?;
        self.feed.announce(id, seats)
    }

    /// A new store's URL, and a configuration with it that has the defaults but for the reader's rate.
    pub async fn deployment(&self) -> Result<(String, String)> {
        let (store, brokers) = (Postgres::shared().await.fresh_database().await?, Kafka::shared().await.brokers());
        let config = format!(
            "store.url = '{store}'
            sources.crm.format = 'debezium'
            sources.crm.heartbeat_table = 'cdc_heartbeat'
            sources.crm.kafka = {{ brokers = '{brokers}', topics = '^{}\\..*', group_id = '{}' }}
            sources.crm.reader = {{ url = '{}', max_rate = 100000, timeout = '30s' }}
            entities.customer = {{ source = 'crm', table = 'customers', key = 'id', expose = 'all', volatility = 'slow' }}\n",
            self.feed.name,
            unique_name("group"),
            self.url
        );
        Ok((store, config))
    }
}

/// Waits until the feed would extend a read that is made now.
pub async fn caught_up(service: &Driftline) -> Result<()> {
    let goal = now() + Duration::from_secs(2);
    let passed = async || {
        let status = service.api.get("/v1/status").await?;
        anyhow::ensure!(crate::world::time(&status["sources"][0]["types"][0]["frontier"])? > goal, "{status}");
        Ok(())
    };
    crate::stack::eventually("the frontier", PATIENCE * 4, passed).await
}
