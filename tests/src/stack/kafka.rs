//! A single Apache Kafka node in KRaft mode.

use std::time::Duration;

use anyhow::{Result, ensure};
use rdkafka::ClientConfig;
use rdkafka::metadata::Metadata;
use rdkafka::producer::{BaseProducer, FutureProducer, Producer};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use super::wait::PATIENCE;
use super::{Child, Scratch, free_port, java, tls, unique_name};

const SETTINGS: &str = include_str!("../../stack/kafka.properties");
const SETTINGS_FILE: &str = "kafka.properties";
const CLUSTER_ID: &str = "ZHJpZnRsaW5lLXRlc3RzIQ";
const USER: &str = "driftline";

/// A broker with two listeners: plaintext, and SASL over TLS. It creates topics on first use.
pub struct Kafka {
    // First, so that it stops before its files go.
    server: Child,
    node: Node,
}

impl Kafka {
    /// Topics created on first use have one partition.
    pub async fn start() -> Result<Self> {
        Self::start_with(&[]).await
    }

    /// `overrides` are broker settings, such as `("num.partitions", "4")`.
    pub async fn start_with(overrides: &[(&str, &str)]) -> Result<Self> {
        let node = Node::new()?;
        tls::issue(&node.folder).await?;
        node.configure(overrides)?;
        node.format().await?;
        Ok(Self { server: node.serve().await?, node })
    }

    /// One broker for the whole test process, for tests that keep to topics and groups of their own.
    ///
    /// # Panics
    /// If it does not start.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<Kafka> = OnceCell::const_new();
        SHARED.get_or_try_init(Self::start).await.expect("the shared Kafka should start")
    }

    /// The plaintext listener's address.
    pub fn brokers(&self) -> &str {
        &self.node.plaintext
    }

    pub fn sasl_ssl_brokers(&self) -> &str {
        &self.node.sasl_ssl
    }

    /// librdkafka's settings for [`Self::sasl_ssl_brokers`]. The credentials also suit PLAIN and SCRAM-SHA-256.
    pub fn sasl_ssl_properties(&self) -> Vec<(&'static str, String)> {
        vec![
            ("security.protocol", "SASL_SSL".to_owned()),
            ("ssl.ca.location", self.node.folder.join(tls::AUTHORITY).display().to_string()),
            ("sasl.mechanism", "SCRAM-SHA-512".to_owned()),
            ("sasl.username", USER.to_owned()),
            ("sasl.password", self.node.password.clone()),
        ]
    }

    /// The start of any client's settings, for the plaintext listener.
    pub fn client_config(&self) -> ClientConfig {
        self.node.client_config()
    }

    pub fn producer(&self, extra_properties: &[(&str, &str)]) -> Result<FutureProducer> {
        let mut config = self.client_config();
        for (key, value) in extra_properties {
            config.set(*key, *value);
        }
        Ok(config.create()?)
    }

    pub fn pid(&self) -> u32 {
        self.server.pid()
    }

    /// For pausing the broker, stopping it cleanly or reading its log.
    pub fn process(&mut self) -> &mut Child {
        &mut self.server
    }

    pub async fn kill(&mut self) -> Result<()> {
        self.server.kill().await
    }

    /// Starts on the same ports and data, and waits until every partition has its leader back.
    pub async fn start_again(&mut self) -> Result<()> {
        ensure!(self.server.exit_status()?.is_some(), "Kafka is still running");
        self.server = self.node.serve().await?;
        Ok(())
    }

    pub(super) async fn metadata(&self) -> Result<Metadata> {
        self.node.metadata().await
    }
}

/// What outlives a broker process.
struct Node {
    folder: Scratch,
    plaintext: String,
    sasl_ssl: String,
    controller: String,
    password: String,
}

impl Node {
    fn new() -> Result<Self> {
        let address = || free_port().map(|port| format!("127.0.0.1:{port}"));
        Ok(Self {
            folder: Scratch::new("kafka")?,
            plaintext: address()?,
            sasl_ssl: address()?,
            controller: address()?,
            password: unique_name("password"),
        })
    }

    fn configure(&self, overrides: &[(&str, &str)]) -> Result<()> {
        let Self { folder, plaintext, sasl_ssl, controller, password } = self;
        let clients = format!("PLAINTEXT://{plaintext},SASL_SSL://{sasl_ssl}");
        let plain =
            format!(r#"org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{password}";"#);
        let scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;";
        let bearer = r#"org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";"#;
        let own = java::properties(&[
            ("log.dirs", &folder.join("data").display().to_string()),
            ("listeners", &format!("{clients},CONTROLLER://{controller}")),
            ("advertised.listeners", &clients),
            ("controller.quorum.voters", &format!("1@{controller}")),
            ("ssl.keystore.location", tls::IDENTITY),
            ("listener.name.sasl_ssl.plain.sasl.jaas.config", &plain),
            ("listener.name.sasl_ssl.oauthbearer.sasl.jaas.config", bearer),
            ("listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config", scram),
            ("listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config", scram),
        ]);
        folder.write(SETTINGS_FILE, [SETTINGS, &own, &java::properties(overrides)].concat()).map(drop)
    }

    async fn format(&self) -> Result<()> {
        let mut command = java::command("kafka.tools.StorageTool", &self.folder)?;
        command.args(["format", "--config", SETTINGS_FILE, "--cluster-id", CLUSTER_ID]);
        for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
            command.arg("--add-scram").arg(format!("{mechanism}=[name={USER},password={}]", self.password));
        }
        Child::run(&mut command, self.folder.join("format.log")).await
    }

    async fn serve(&self) -> Result<Child> {
        let mut command = java::command("kafka.Kafka", &self.folder)?;
        let mut server = Child::spawn(command.arg(SETTINGS_FILE), self.folder.join("kafka.log"))?;
        let serves = async || {
            // Much quicker to fail than a client, which would sit out its timeout.
            TcpStream::connect(&self.plaintext).await?;
            TcpStream::connect(&self.sasl_ssl).await?;
            let metadata = self.metadata().await?;
            ensure!(!metadata.brokers().is_empty(), "the broker has not registered");
            for topic in metadata.topics() {
                let led = topic.partitions().iter().all(|partition| partition.leader() >= 0);
                ensure!(led, "a partition of {} has no leader", topic.name());
            }
            Ok(())
        };
        server.wait_until("Kafka to serve", PATIENCE, serves).await?;
        Ok(server)
    }

    fn client_config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.plaintext);
        config
    }

    /// Asks for every topic, because asking for one by name would create it.
    async fn metadata(&self) -> Result<Metadata> {
        let config = self.client_config();
        let fetch = move || config.create::<BaseProducer>()?.client().fetch_metadata(None, Duration::from_secs(5));
        Ok(spawn_blocking(fetch).await??)
    }
}
