//! How to reach a source's topics, and the client settings that the promise depends on.

use std::collections::BTreeMap;
use std::path::Path;

use driftline_ingest::registry;
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use secrecy::{ExposeSecret, SecretString};

#[derive(Clone, Debug)]
pub struct Settings {
    pub brokers: String,
    /// Names, or regular expressions if they start with `^`.
    pub topics: Vec<String>,
    pub group_id: String,
    pub properties: BTreeMap<String, SecretString>,
    pub registry: registry::Setting,
    pub tokens: Option<crate::TokenSource>,
}

/// Settings that cannot be overridden, each with its reason.
const FIXED: [(&str, &str, &str); 4] = [
    ("auto.offset.reset", "error", "expired records would be skipped in silence"),
    ("enable.auto.commit", "false", "offsets are committed with their effects"),
    ("enable.auto.offset.store", "false", "offsets are committed with their effects"),
    ("allow.auto.create.topics", "false", "an empty topic would hide a misspelled name"),
];

/// Checks one librdkafka setting. The message never quotes its value.
pub fn check_property(name: &str, value: &str) -> Result<(), String> {
    if let Some((_, fixed, reason)) = FIXED.iter().find(|(fixed, ..)| *fixed == name) {
        return if value == *fixed { Ok(()) } else { Err(format!("is always {fixed:?}, because {reason}; remove it")) };
    }
    match ClientConfig::new().set(name, value).create_native_config() {
        Ok(_) => Ok(()),
        Err(KafkaError::ClientConfig(_, cause, ..)) if value.is_empty() || cause.starts_with("No such") => Err(cause),
        Err(KafkaError::ClientConfig(_, cause, ..)) => Err(cause.replace(value, "…")),
        Err(_) => Err("is not a setting that librdkafka accepts".into()),
    }
}

impl Settings {
    /// The connection, and the operator's own settings on top of `defaults`.
    pub(crate) fn client(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers).set("client.id", "driftline");
        config.set("reconnect.backoff.max.ms", "2000").set("socket.keepalive.enable", "true");
        if !self.properties.contains_key("ssl.ca.pem") {
            // A built-in OpenSSL does not know where this system keeps its authorities.
            let named = ["SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter().find_map(|name| std::env::var(name).ok());
            config.set("ssl.ca.location", named.filter(|path| Path::new(path).exists()).as_deref().unwrap_or("probe"));
        }
        for (name, value) in defaults {
            config.set(*name, *value);
        }
        for (name, value) in &self.properties {
            config.set(name, value.expose_secret());
        }
        config
    }

    /// The client that holds the group membership and lists offsets. It reads no records.
    pub(crate) fn member(&self) -> ClientConfig {
        let classic = [
            ("session.timeout.ms", "10000"),
            ("heartbeat.interval.ms", "500"),
            ("partition.assignment.strategy", "roundrobin"),
        ];
        // Under the new protocol these are the broker's to set.
        let is_new =
            self.properties.get("group.protocol").is_some_and(|it| it.expose_secret().eq_ignore_ascii_case("consumer"));
        let mut config = self.consumer(if is_new { &[] } else { &classic });
        // Under read_committed the reported end stops at the first open transaction, which can hide a backlog.
        config.set("isolation.level", "read_uncommitted").set("auto.offset.reset", "latest");
        config
    }

    /// The client that reads the assigned partitions. It joins no group.
    pub(crate) fn fetcher(&self) -> ClientConfig {
        let mut config = self.consumer(&[
            ("fetch.wait.max.ms", "100"),
            ("fetch.queue.backoff.ms", "10"),
            ("queued.max.messages.kbytes", "16384"),
        ]);
        config.remove("group.instance.id").remove("group.protocol").remove("group.remote.assignor");
        config
    }

    fn consumer(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let mut config = self.client(defaults);
        config.set("group.id", &self.group_id).set("enable.partition.eof", "false");
        for (name, value, _) in FIXED {
            config.set(name, value);
        }
        config
    }
}
