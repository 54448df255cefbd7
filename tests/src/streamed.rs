//! A real database, a Debezium connector that streams it, and a Driftline that follows.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use crate::service::Driftline;
use crate::stack::{Connect, Kafka, MySql, Postgres, unique_name};
use crate::world::{now, pass, time};

/// The timings are short, so that tests need not wait for them.
const SOURCE: &str = r#"
store.url = "sqlite://driftline.db"

[sources.crm]
format = "debezium"
heartbeat_table = "cdc_heartbeat"
heartbeat_interval = "100ms"
watch_interval = "150ms"
max_clock_skew = "10ms"
max_commit_wait = "200ms"
audit_rate = 0
kafka = { brokers = "{brokers}", topics = ['^{name}(\.|$)'], group_id = "{name}" }
reader = { url = "{url}", timeout = "30s" }
"#;
/// By then a read is late enough after any doubt that has been raised.
const SETTLED: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Database {
    Postgres,
    MySql,
    MariaDb,
}

#[derive(Clone, Copy)]
enum Server<'a> {
    Postgres(&'a Postgres),
    MySql(&'a MySql),
}

impl Server<'_> {
    async fn execute(self, name: &str, sql: &str) -> Result<()> {
        match self {
            Self::Postgres(server) => server.execute(name, sql).await,
            Self::MySql(server) => server.execute(name, sql).await,
        }
    }

    async fn create(self, name: &str, schema: &str) -> Result<String> {
        let (url, instant) = match self {
            Self::Postgres(server) => (server.create_database(name).await?, "timestamptz"),
            Self::MySql(server) => (server.create_database(name).await?, "timestamp(6) NULL"),
        };
        self.execute(name, &format!("CREATE TABLE cdc_heartbeat (id int PRIMARY KEY, beat_at {instant}); {schema}"))
            .await?;
        Ok(url)
    }
}

/// What may differ from the usual set-up. `{name}` in any text stands for the name of the database.
#[derive(Clone, Default)]
pub struct Options<'a> {
    pub connector: Vec<(&'a str, &'a str)>,
    /// Each replaces the line of `[sources.crm]` that has its key, or is added.
    pub source: Vec<&'a str>,
    pub watches_connector: bool,
    /// For a test that changes what all databases of a server share.
    pub own_server: Option<&'a MySql>,
}

pub struct Streamed<'a> {
    pub service: Driftline,
    /// Of the database, the connector and the consumer group.
    pub name: String,
    pub url: String,
    server: Server<'a>,
}

impl<'a> Streamed<'a> {
    /// Returns after the snapshot, at a time from which the feed extends reads.
    pub async fn start(database: Database, schema: &str, entities: &str) -> Result<Self> {
        Self::start_with(database, schema, entities, &Options::default()).await
    }

    pub async fn start_with(database: Database, schema: &str, entities: &str, options: &Options<'a>) -> Result<Self> {
        let name = unique_name("crm");
        let server = match (options.own_server, database) {
            (Some(own), _) => Server::MySql(own),
            (None, Database::Postgres) => Server::Postgres(Postgres::shared().await),
            (None, Database::MySql) => Server::MySql(MySql::shared().await),
            (None, Database::MariaDb) => Server::MySql(MySql::shared_mariadb().await),
        };
        let (url, connect) = tokio::try_join!(server.create(&name, schema), Connect::shared())?;
        let kafka = Kafka::shared().await;
        let values: Vec<_> = options.connector.iter().map(|(_, value)| value.replace("{name}", &name)).collect();
        let mut settings = vec![("slot.drop.on.stop", "true")];
        settings.extend(options.connector.iter().zip(&values).map(|((key, _), value)| (*key, value.as_str())));
        match server {
            Server::Postgres(server) => connect.add_postgres_connector(&name, server, &name, &settings).await?,
            Server::MySql(server) => connect.add_mysql_connector(&name, server, &name, kafka, &settings).await?,
        }

        let key_of = |line: &str| line.split(' ').next().map(str::to_owned);
        let usual = SOURCE.lines().filter(|line| !options.source.iter().any(|own| key_of(own) == key_of(line)));
        let mut config: Vec<_> = [entities].into_iter().chain(usual).chain(options.source.clone()).collect();
        let connect_url = format!("connect_url = {:?}", connect.url());
        config.extend(options.watches_connector.then_some(connect_url.as_str()));
        let config =
            config.join("\n").replace("{brokers}", kafka.brokers()).replace("{name}", &name).replace("{url}", &url);
        let streamed = Self { service: Driftline::start(&config).await?, name, url, server };
        streamed.catch_up().await?;
        streamed.settle().await?;
        Ok(streamed)
    }

    pub async fn sql(&self, sql: &str) -> Result<()> {
        self.server.execute(&self.name, sql).await
    }

    /// Changes the database, and waits until Driftline knows.
    pub async fn change(&self, sql: &str) -> Result<()> {
        self.sql(sql).await?;
        self.catch_up().await
    }

    /// Waits until every frontier has passed the present.
    pub async fn catch_up(&self) -> Result<()> {
        let present = now();
        let passed = |ty: &Value| time(&ty["frontier"]).is_ok_and(|frontier| frontier > present);
        let all_passed =
            |status: &Value| status["sources"][0]["types"].as_array().is_some_and(|all| all.iter().all(passed));
        self.until("/v1/status", all_passed).await.map(drop)
    }

    /// Waits for a time from which the feed extends reads, whatever has happened so far.
    pub async fn settle(&self) -> Result<()> {
        pass(now() + SETTLED).await
    }

    pub async fn until(&self, path: &str, test: impl Fn(&Value) -> bool) -> Result<Value> {
        self.service.api.until(path, test).await.map_err(|error| self.service.process.explain(error))
    }

    /// Frees the worker and the broker for other tests.
    pub async fn finish(self) -> Result<()> {
        let status = self.service.api.get("/v1/status").await?;
        drop(self.service);
        let path = format!("/connectors/{}", self.name);
        Connect::shared().await?.request(reqwest::Method::DELETE, &path, None).await?;
        let partitions = status["sources"][0]["partitions"].as_array().into_iter().flatten();
        let topics: std::collections::BTreeSet<_> = partitions.filter_map(|it| it["topic"].as_str()).collect();
        for topic in topics {
            Kafka::shared().await.delete_topic(topic).await?;
        }
        Ok(())
    }
}

/// Two entity types for one table: `NAME_reader` and `NAME_feed`. `{way}` in `more` stands for either ending.
pub fn both_ways(table: &str, more: &str) -> String {
    let mut lines = String::new();
    for way in ["reader", "feed"] {
        let common = format!(r#"source = "crm", table = "{table}", key = "id", expose = "all", volatility = "slow""#);
        lines +=
            &format!("entities.{table}_{way} = {{ {common}, values = \"{way}\"{} }}\n", more.replace("{way}", way));
    }
    lines
}
