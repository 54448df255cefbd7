//! Debezium's Postgres, MySQL and MariaDB connectors on a [`Connect`] worker.
//!
//! Connect reports a task as running before it has a slot, let alone a snapshot. So the waits here ask the source
//! database whether a walsender is serving the connector's slot. Only Postgres connectors can be stopped and
//! restarted.

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};
use tokio::sync::OnceCell;

use super::{Connect, Kafka, MySql, Postgres, postgres, unique_name};

impl Connect {
    /// One worker on the shared broker for the whole test process, for tests that only add connectors.
    pub async fn shared() -> Result<&'static Self> {
        static SHARED: OnceCell<Connect> = OnceCell::const_new();
        let kafka = Kafka::shared().await;
        SHARED.get_or_try_init(|| Self::start(kafka)).await
    }

    /// Adds a connector and waits until its snapshot is over and it is streaming.
    ///
    /// Topics are named `<name>.<database>.<table>`, and records are JSON with schemas.
    pub async fn add_mysql_connector(
        &self,
        name: &str,
        mysql: &MySql,
        database: &str,
        kafka: &Kafka,
        overrides: &[(&str, &str)],
    ) -> Result<()> {
        // A user of its own tells this connector's stream from the others.
        let user = unique_name("debezium");
        let grants = "SELECT, RELOAD, SHOW DATABASES, LOCK TABLES, REPLICATION SLAVE, REPLICATION CLIENT";
        mysql
            .execute("", &format!("CREATE USER {user} IDENTIFIED BY '{user}'; GRANT {grants} ON *.* TO {user}"))
            .await?;
        let class = if mysql.is_mariadb() { "mariadb.MariaDbConnector" } else { "mysql.MySqlConnector" };
        let mut config = json!({
            "connector.class": format!("io.debezium.connector.{class}"),
            "database.hostname": "127.0.0.1",
            "database.port": mysql.port().to_string(),
            "database.user": user,
            "database.password": user,
            "database.server.id": fastrand::u32(1 << 16..1 << 31).to_string(),
            "database.include.list": database,
            "topic.prefix": name,
            "poll.interval.ms": "10",
            "skipped.operations": "none",
            // Other tests share the server, and should neither wait for this one nor be followed by it.
            "snapshot.locking.mode": "none",
            "schema.history.internal.store.only.captured.databases.ddl": "true",
            "schema.history.internal.skip.unparseable.ddl": "true",
            "schema.history.internal.kafka.bootstrap.servers": kafka.brokers(),
            "schema.history.internal.kafka.topic": format!("{name}-history"),
            "key.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        });
        for (key, value) in overrides {
            config[*key] = json!(value);
        }
        self.request(Method::PUT, &format!("/connectors/{name}/config"), Some(&config)).await?;
        let streaming = async || {
            let mut connection = sqlx::MySqlConnection::connect(&mysql.url("")).await?;
            let dumps = "SELECT 1 FROM information_schema.processlist WHERE user = ? AND command LIKE 'Binlog Dump%'";
            let dump = sqlx::query(dumps).bind(&user).fetch_optional(&mut connection).await?;
            connection.close().await?;
            ensure!(dump.is_some(), "it is not reading the binary log");
            Ok(())
        };
        self.wait_until_running(name, streaming).await
    }

    /// Adds a connector and waits until its snapshot is over and it is streaming.
    ///
    /// Topics are named `<name>.<schema>.<table>`. Records are JSON with schemas, unless `overrides` turn off
    /// `key.converter.schemas.enable` and `value.converter.schemas.enable`.
    pub async fn add_postgres_connector(
        &self,
        name: &str,
        postgres: &Postgres,
        database: &str,
        overrides: &[(&str, &str)],
    ) -> Result<()> {
        let mut config = json!({
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": "127.0.0.1",
            "database.port": postgres.port().to_string(),
            "database.user": "postgres",
            "database.dbname": database,
            "plugin.name": "pgoutput",
            "slot.name": unique_name("debezium"),
            "topic.prefix": name,
            "poll.interval.ms": "10",
            "skipped.operations": "none",
            // The defaults wait ten seconds after a fault.
            "retriable.restart.connector.wait.ms": "500",
            "slot.retry.delay.ms": "500",
            "slot.max.retries": "120",
            // Connect ignores a connector's converter settings unless it also names the converter.
            "key.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        });
        for (key, value) in overrides {
            config[*key] = json!(value);
        }
        self.request(Method::PUT, &format!("/connectors/{name}/config"), Some(&config)).await?;
        self.wait_until_streaming(name).await
    }

    /// Stops the connector and waits until it has let go of its slot. It keeps its offsets.
    pub async fn stop_connector(&self, name: &str) -> Result<()> {
        self.request(Method::PUT, &format!("/connectors/{name}/stop"), None).await?;
        let stopped = async || {
            let status = self.status(name).await?;
            ensure!(status["connector"]["state"] == "STOPPED" && status["tasks"] == json!([]), "{status}");
            ensure!(self.walsender(name).await?.is_none(), "its slot is still in use");
            Ok(())
        };
        self.wait_until(&format!("connector {name} to stop"), stopped).await
    }

    /// Starts a stopped connector and waits until it is streaming.
    pub async fn resume_connector(&self, name: &str) -> Result<()> {
        self.request(Method::PUT, &format!("/connectors/{name}/resume"), None).await?;
        self.wait_until_streaming(name).await
    }

    /// Restarts the connector and its task, even a failed one, and waits until it is streaming on a new connection.
    pub async fn restart_connector(&self, name: &str) -> Result<()> {
        let before = self.walsender(name).await?;
        self.request(Method::POST, &format!("/connectors/{name}/restart?includeTasks=true"), None).await?;
        self.wait_for_walsender(name, before).await
    }

    /// Fails at once, with Connect's stack trace, if the connector has failed.
    pub async fn wait_until_streaming(&self, name: &str) -> Result<()> {
        self.wait_for_walsender(name, None).await
    }

    /// The pid of the Postgres process that is streaming to the connector.
    pub async fn walsender(&self, name: &str) -> Result<Option<u32>> {
        let config = self.request(Method::GET, &format!("/connectors/{name}/config"), None).await?;
        let setting = |key: &str| config[key].as_str().with_context(|| format!("connector {name} has no {key}"));
        let url = postgres::url(setting("database.port")?.parse()?, setting("database.dbname")?);

        let mut connection = PgConnection::connect(&url).await?;
        let pid: Option<i32> = sqlx::query_scalar(
            "SELECT pid FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
             WHERE slot_name = $1 AND state IN ('catchup', 'streaming')",
        )
        .bind(setting("slot.name")?)
        .fetch_optional(&mut connection)
        .await?;
        connection.close().await?;
        Ok(pid.map(i32::cast_unsigned))
    }

    async fn wait_for_walsender(&self, name: &str, other_than: Option<u32>) -> Result<()> {
        let streaming = async || {
            let walsender = self.walsender(name).await?;
            ensure!(walsender.is_some() && walsender != other_than, "no new walsender serves its slot");
            Ok(())
        };
        self.wait_until_running(name, streaming).await
    }

    async fn wait_until_running<F: Future<Output = Result<()>>>(
        &self,
        name: &str,
        streaming: impl Fn() -> F,
    ) -> Result<()> {
        // The inner result is the verdict. The outer one only says whether there is one yet.
        let settled = async || {
            let status = self.status(name).await?;
            let task = &status["tasks"][0];
            if let Some(failed) = [&status["connector"], task].into_iter().find(|part| part["state"] == "FAILED") {
                return Ok(Err(anyhow!("connector {name} failed: {}", failed["trace"].as_str().unwrap_or_default())));
            }
            ensure!(task["state"] == "RUNNING", "{status}");
            streaming().await.map(Ok)
        };
        self.wait_until(&format!("connector {name} to stream"), settled).await?
    }

    async fn status(&self, name: &str) -> Result<Value> {
        self.request(Method::GET, &format!("/connectors/{name}/status"), None).await
    }
}
