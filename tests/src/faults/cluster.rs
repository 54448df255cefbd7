//! Everything that the run starts, and how Driftline is set up on it.

use std::time::Duration;

use anyhow::{Result, bail};

use super::history::Kind;
use super::source::{BUSY, DATABASE, QUIET, Source};
use crate::service::{Api, Driftline};
use crate::stack::{Connect, Kafka, PgBouncer, Postgres, Proxy};

pub(super) const CONNECTOR: &str = "crm";
pub(super) const PARTITIONS: i32 = 3;
/// Short enough for the run to see it expire.
pub const REVERIFY_AFTER: Duration = Duration::from_secs(30);
const SIGNALS: &str = "signals";
/// If this is set, the replicas reach the store through PgBouncer.
const POOLER: &str = "DRIFTLINE_FAULTS_PGBOUNCER";

/// In the order in which they stop.
pub(super) struct Cluster {
    pub api: [Driftline; 2],
    pub ingest: [Driftline; 2],
    pub connect: Connect,
    pub kafka: Kafka,
    pub store_link: Proxy,
    _pooler: Option<PgBouncer>,
    pub store: Postgres,
    pub source: Source,
    pub source_server: Postgres,
}

impl Cluster {
    pub async fn start() -> Result<Self> {
        let partitions = PARTITIONS.to_string();
        let broker = [("num.partitions", &*partitions)];
        let ((source_server, source), store, kafka) =
            tokio::try_join!(Source::start(), Postgres::start(), Kafka::start_with(&broker))?;
        source.stir(BUSY.start..QUIET.end).await?;
        kafka.create_topic(SIGNALS, 1).await?;
        for topic in Kind::ALL.map(Kind::topic).iter().map(String::as_str).chain(["crm.public.cdc_heartbeat"]) {
            kafka.create_topic(topic, PARTITIONS.try_into()?).await?;
        }
        let connect = Connect::start(&kafka).await?;
        let connector = [
            ("publication.name", "crm"),
            ("publication.autocreate.mode", "disabled"),
            ("table.include.list", "public.customers,public.tickets,public.cdc_heartbeat"),
            ("key.converter.schemas.enable", "false"),
            ("value.converter.schemas.enable", "false"),
            ("signal.enabled.channels", "kafka"),
            ("signal.kafka.topic", SIGNALS),
            ("signal.kafka.bootstrap.servers", kafka.brokers()),
            ("signal.poll.interval.ms", "500"),
            // With small buffers, a COPY takes long enough for a restart to land inside it.
            ("max.batch.size", "64"),
            ("max.queue.size", "128"),
        ];
        connect.add_postgres_connector(CONNECTOR, &source_server, DATABASE, &connector).await?;

        let pooler = if std::env::var_os(POOLER).is_some() { Some(PgBouncer::start(&store).await?) } else { None };
        let store_link = Proxy::to(pooler.as_ref().map_or(store.port(), |pooler| pooler.port)).await?;
        let config = config(store_link.port(), kafka.brokers(), &source_server.url(DATABASE));
        let start = |role| Driftline::start_as(role, &config);
        let (a, b, c, d) = tokio::try_join!(start("api"), start("api"), start("ingest"), start("ingest"))?;
        Ok(Self {
            api: [a, b],
            ingest: [c, d],
            connect,
            kafka,
            store_link,
            _pooler: pooler,
            store,
            source,
            source_server,
        })
    }

    pub fn apis(&self) -> [Api; 2] {
        self.api.each_ref().map(|replica| replica.api.clone())
    }

    /// The sum of a metric over the replicas.
    pub async fn metric(&self, name: &str, labels: &[&str]) -> Result<u64> {
        let mut sum = 0.0;
        for replica in self.api.iter().chain(&self.ingest) {
            sum += replica.api.metric(name, labels).await?;
        }
        Ok(sum as u64)
    }

    /// Fails if a replica has ended by itself.
    fn check(&mut self) -> Result<()> {
        for replica in self.api.iter_mut().chain(&mut self.ingest) {
            if let Some(status) = replica.process.exit_status()? {
                bail!("the replica at {} ended ({status})", replica.api.url);
            }
        }
        Ok(())
    }

    /// Adds the end of every Driftline log, and of the connector's.
    pub fn explain(&mut self, error: anyhow::Error) -> anyhow::Error {
        let error = if let Err(ended) = self.check() { error.context(ended) } else { error };
        let error = self.connect.process().explain(error);
        self.ingest.iter().chain(&self.api).fold(error, |error, replica| replica.process.explain(error))
    }
}

fn config(store_port: u16, brokers: &str, source_url: &str) -> String {
    let reverify_after = REVERIFY_AFTER.as_secs();
    format!(
        r#"
        store.url = "postgres://postgres@127.0.0.1:{store_port}/postgres"

        [sources.crm]
        format = "debezium"
        heartbeat_table = "public.cdc_heartbeat"
        heartbeat_interval = "250ms"
        settle = "1s"
        reverify_after = "{reverify_after}s"
        reader.url = "{source_url}"
        signal = {{ topic = "{SIGNALS}", connector = "{CONNECTOR}" }}

        [sources.crm.kafka]
        brokers = "{brokers}"
        topics = ['^crm\..*']
        properties = {{ "session.timeout.ms" = 6000 }}

        [entities.customer]
        source = "crm"
        table = "public.customers"
        key = "id"
        expose = "all"
        values = "reader"

        [entities.ticket]
        source = "crm"
        table = "public.tickets"
        key = "id"
        expose = "all"
        values = "feed"
        fields = {{ id.type = "integer", balance.type = "bigint", tier.type = "bigint" }}
        "#
    )
}
