//! A CRM in Postgres, a connector that streams it, and a Driftline that writes the heartbeat row itself.

use anyhow::{Context, Result};
use driftline_tests::service::{Api, Driftline};
use driftline_tests::stack::{Connect, Kafka, Postgres, unique_name};
use driftline_tests::world::{now, time};
use serde_json::Value;

const SCHEMA: &str = "
    CREATE TABLE cdc_heartbeat (id int PRIMARY KEY, beat_at timestamptz);
    CREATE TABLE customers (id int PRIMARY KEY, plan text, city text);
    CREATE TABLE tickets (id int PRIMARY KEY, status text, refund numeric(12, 2), body text);
    ALTER TABLE tickets ALTER body SET STORAGE EXTERNAL;
    INSERT INTO customers VALUES (42, 'Growth', 'Lisbon');
    INSERT INTO tickets VALUES (881, 'open', 60419.76, 'Short'), (882, 'closed', NULL, NULL);";

const CONFIG: &str = r#"
store = { url = "{store}", max_connections = 4 }

[sources.crm]
format = "debezium"
heartbeat_table = "public.cdc_heartbeat"
heartbeat_interval = "100ms"
max_clock_skew = "10ms"
max_commit_wait = "200ms"
audit_rate = 0
kafka = { brokers = "{brokers}", topics = ['^{name}\.'], group_id = "{name}" }
reader = { url = "{crm}", timeout = "30s" }
signal = { topic = "{name}-signals", connector = "{name}" }

[entities.customer]
source = "crm"
table = "public.customers"
key = ["id"]
expose = "all"
volatility = "slow"

[entities.ticket]
source = "crm"
table = "public.tickets"
key = ["id"]
expose = "all"
values = "feed"
volatility = "slow"
"#;

pub struct Pipeline {
    pub api: Api,
    pub connect: &'static Connect,
    /// Of the database, the connector and the consumer group.
    pub name: String,
    service: Driftline,
}

impl Pipeline {
    /// Returns after the snapshot, at a time from which the feed extends reads.
    pub async fn start() -> Result<Self> {
        Self::start_with(CONFIG).await
    }

    /// Nothing checks the set-up, so that a test can make the feed lose a change unnoticed.
    pub async fn start_unwatched() -> Result<Self> {
        Self::start_with(&CONFIG.replace("audit_rate = 0", "audit_rate = 0\nwatch_interval = \"0s\"")).await
    }

    async fn start_with(config: &str) -> Result<Self> {
        let (postgres, kafka) = tokio::join!(Postgres::shared(), Kafka::shared());
        let connect = Connect::shared().await?;
        let name = unique_name("crm");
        let crm = postgres.create_database(&name).await?;
        postgres.execute(&name, SCHEMA).await?;

        let signals = format!("{name}-signals");
        kafka.create_topic(&signals, 1).await?;
        let settings = [
            ("signal.enabled.channels", "kafka"),
            ("signal.kafka.bootstrap.servers", kafka.brokers()),
            ("signal.kafka.topic", &signals),
            ("signal.kafka.groupId", &signals),
            ("signal.poll.interval.ms", "200"),
            ("topic.creation.default.partitions", "2"),
            ("topic.creation.default.replication.factor", "1"),
        ];
        connect.add_postgres_connector(&name, postgres, &name, &settings).await?;

        let config = config.replace("{store}", &postgres.fresh_database().await?).replace("{crm}", &crm);
        let service = Driftline::start(&config.replace("{brokers}", kafka.brokers()).replace("{name}", &name)).await?;
        let pipeline = Self { api: service.api.clone(), connect, name, service };
        pipeline.catch_up().await?;
        let status = pipeline.api.get("/v1/status").await?;
        let types = status["sources"][0]["types"].as_array().context("no types")?;
        assert!(
            types.iter().all(|ty| ty["last_doubt"] == "snapshot"),
            "a snapshot raises every type's epoch: {status}"
        );
        Ok(pipeline)
    }

    /// Changes the CRM, and waits until Driftline knows.
    pub async fn change(&self, sql: &str) -> Result<()> {
        self.sql(sql).await?;
        self.catch_up().await
    }

    pub async fn sql(&self, sql: &str) -> Result<()> {
        Postgres::shared().await.execute(&self.name, sql).await
    }

    /// Waits until every frontier has passed the present.
    pub async fn catch_up(&self) -> Result<()> {
        let present = now();
        let passed = |ty: &Value| time(&ty["frontier"]).is_ok_and(|frontier| frontier > present);
        let all_passed =
            |status: &Value| status["sources"][0]["types"].as_array().is_some_and(|all| all.iter().all(passed));
        self.until("/v1/status", all_passed).await.map(drop)
    }

    pub async fn until(&self, path: &str, test: impl Fn(&Value) -> bool) -> Result<Value> {
        self.api.until(path, test).await.map_err(|error| self.service.process.explain(error))
    }

    /// Returns the new memory's path.
    pub async fn remember(&self, text: &str, field: &str, observed: &str) -> Result<String> {
        let dependency = serde_json::json!({ "entity": "customer:42", "field": field, "observed": observed });
        let memory = serde_json::json!({ "text": text, "about": "customer:42", "depends_on": [dependency] });
        let reply = self.api.post("/v1/memories", memory).await?;
        Ok(format!("/v1/memories/{}", reply["id"].as_str().context("no id")?))
    }

    /// Frees the worker and the slot for other tests.
    pub async fn finish(self) -> Result<()> {
        self.connect.request(reqwest::Method::DELETE, &format!("/connectors/{}", self.name), None).await.map(drop)
    }
}
