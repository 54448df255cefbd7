//! Connectors' settings, from Kafka Connect or a file. They hold passwords, so only chosen ones are ever printed.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use regex::RegexSet;
use serde_json::Value as Json;
use url::{Host, Url};

pub struct Connector {
    pub name: String,
    settings: BTreeMap<String, String>,
    /// The lists that have been compiled, by their keys.
    patterns: Mutex<BTreeMap<String, Option<RegexSet>>>,
    /// The state of the connector or one of its tasks, if that is not `RUNNING`.
    pub halted: Option<String>,
}

impl Connector {
    fn from_json(name: &str, config: &Json) -> Self {
        let text = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let settings = config.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), text(value)));
        Self { name: name.into(), settings: settings.collect(), patterns: Mutex::default(), halted: None }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Debezium reads its enumerations in any case.
    pub fn is(&self, key: &str, value: &str) -> bool {
        self.get(key).is_some_and(|own| own.eq_ignore_ascii_case(value))
    }

    pub fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        self.get(key).into_iter().flat_map(|list| list.split(',')).map(str::trim)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.settings.keys().map(String::as_str)
    }

    /// Whether a list of patterns has one that matches the whole name. An entry that only Java can read gives no verdict.
    pub fn lists(&self, key: &str, name: &str) -> Option<bool> {
        let Some(list) = self.get(key) else { return Some(false) };
        let compile = || RegexSet::new(list.split(',').map(|entry| format!("(?i)^(?:{})$", entry.trim()))).ok();
        Some(self.patterns.lock().entry(key.into()).or_insert_with(compile).as_ref()?.is_match(name))
    }

    pub fn reads_binlog(&self) -> bool {
        self.is_for("MySql") || self.is_for("MariaDb")
    }

    /// `database` is as the names of Debezium's classes spell it.
    pub fn is_for(&self, database: &str) -> bool {
        self.get("connector.class").is_some_and(|class| class.contains(database))
    }

    /// Before Debezium 2, the prefix had the second name.
    pub fn prefix(&self) -> Option<&str> {
        self.get("topic.prefix").or_else(|| self.get("database.server.name"))
    }
}

/// Kafka Connect's REST API.
pub struct Rest {
    client: reqwest::Client,
    url: Url,
}

impl Rest {
    pub fn new(url: &str, timeout: Duration) -> anyhow::Result<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.context("it is not a URL that starts with http:// or https://")?;
        url.set_path(&format!("{}/connectors", url.path().trim_end_matches('/').trim_end_matches("/connectors")));
        url.set_query(Some("expand=info&expand=status"));
        let loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let client = reqwest::Client::builder().timeout(timeout).redirect(reqwest::redirect::Policy::none());
        let client = if loopback { client.no_proxy() } else { client }.build()?;
        Ok(Self { client, url })
    }

    pub async fn connectors(&self) -> anyhow::Result<Vec<Connector>> {
        let response = self.client.get(self.url.clone()).send().await.map_err(reqwest::Error::without_url)?;
        ensure!(response.status().is_success(), "it answered {}", response.status());
        let all: BTreeMap<String, Json> =
            response.json().await.ok().context("it did not answer as Kafka Connect does")?;
        let connector = |(name, about): (&String, &Json)| {
            let status = &about["status"];
            let parts = [&status["connector"]].into_iter().chain(status["tasks"].as_array().into_iter().flatten());
            let halted = parts.filter_map(|part| part["state"].as_str()).find(|state| *state != "RUNNING");
            Connector { halted: halted.map(str::to_owned), ..Connector::from_json(name, &about["info"]["config"]) }
        };
        Ok(all.iter().map(connector).filter(|connector| connector.prefix().is_some()).collect())
    }
}

/// Takes JSON, with or without the `name` and `config` around it, or Java properties, Debezium Server's too.
pub fn read(path: &Path) -> anyhow::Result<Vec<Connector>> {
    let mut text = String::new();
    crate::encoding::as_utf8(std::fs::File::open(path)?).read_to_string(&mut text)?;
    let json = if text.trim_start().starts_with('{') {
        serde_json::from_str(&text)?
    } else {
        let joined = text.replace("\r\n", "\n").replace("\\\n", "");
        let pairs = joined.lines().map(str::trim).filter(|line| !line.starts_with(['#', '!']));
        let pairs = pairs.filter_map(|line| line.split_once(['=', ':']));
        let key =
            |key: &str| key.trim().trim_start_matches("debezium.source.").trim_start_matches("debezium.").to_owned();
        Json::Object(pairs.map(|(name, value)| (key(name), value.replace(r"\\", r"\").into())).collect())
    };
    let connector =
        Connector::from_json(json["name"].as_str().unwrap_or("in the file"), json.get("config").unwrap_or(&json));
    ensure!(connector.prefix().is_some(), "it has no topic.prefix, so it is not a Debezium connector's settings");
    Ok(vec![connector])
}
