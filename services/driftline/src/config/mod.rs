//! The configuration file, read in one pass that collects every problem.
//!
//! A setting is a field of one of these structs and a line in the function that fills it. Whatever key no such line
//! asks for is reported as unknown. A bad value is reported and stands in as its default, so the pass can go on.

mod cursor;
mod endings;
mod entities;
mod kafka;
mod memory;
mod problems;
mod reader;
mod relations;
mod service;
mod sources;
#[cfg(test)]
mod tests;
mod values;
mod variables;
mod webhook;

use std::collections::BTreeMap;
use std::io::Read;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use driftline_core::{ByVolatility, Catalog, Name};
pub use driftline_kafka::Signal;
use secrecy::SecretString;
use toml::de::DeTable;

use cursor::Section;
use problems::Report;
pub use problems::{ConfigErrors, Problem};
pub use service::DEFAULT_LISTEN;

pub const DEFAULT_FILE: &str = "driftline.toml";

#[derive(Clone, Debug)]
pub struct Config {
    pub server: Server,
    pub limits: driftline_api::Limits,
    pub store: StoreSettings,
    pub cache: CacheSettings,
    pub memory: driftline_memory::Settings,
    pub catalog: Catalog,
    /// One for each of the catalog's sources.
    pub sources: BTreeMap<Name, SourceSettings>,
}

#[derive(Clone, Debug)]
pub struct Server {
    pub listen: SocketAddr,
    /// How long it goes on serving after SIGTERM, while load balancers take it out.
    pub drain_delay: Duration,
    /// The web origins that may call `/mcp`, besides loopback and its own.
    pub allowed_origins: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct StoreSettings {
    pub url: SecretString,
    pub max_connections: u32,
    pub migrate: bool,
    pub log_retention: Duration,
    pub read_retention: Duration,
    pub idempotency_retention: Duration,
    pub dead_letter_retention: Duration,
    pub audit_retention: Duration,
}

#[derive(Clone, Debug)]
pub struct CacheSettings {
    pub max_bytes: u64,
    pub poll_interval: Duration,
    pub listen: bool,
}

/// How to reach a source. What the rules need to know of it is in the catalog.
#[derive(Clone, Debug)]
pub struct SourceSettings {
    pub kafka: Option<driftline_kafka::Settings>,
    pub reader: Option<driftline_readers::Settings>,
    pub webhook: driftline_feeds::webhook::Settings,
    pub dead_letter_payloads: bool,
    /// The auditor's reads a second; 0 turns it off.
    pub audit_rate: f64,
    /// How often Driftline writes the heartbeat row, if it does.
    pub write_heartbeat: Option<Duration>,
    /// Where to write it, if not through the reader's connection.
    pub heartbeat_url: Option<SecretString>,
    pub signal: Option<Signal>,
    /// Kafka Connect's REST API, through which the connector's settings are watched.
    pub connect_url: Option<SecretString>,
    /// How often the set-up is checked; zero is never.
    pub watch_interval: Duration,
}

/// Reads the file at `path`. With none, reads `./driftline.toml` if it exists, and otherwise gives the defaults.
pub fn load(path: Option<&Path>) -> Result<Config, ConfigErrors> {
    let default = Path::new(DEFAULT_FILE);
    // A dangling link counts as present: falling back would start the service on an empty store.
    match path.or_else(|| default.symlink_metadata().is_ok().then_some(default)) {
        Some(path) => parse(&read(path)?, &path.display().to_string(), &process_env),
        None => parse("", DEFAULT_FILE, &process_env),
    }
}

/// Reads a configuration, taking `${NAME}` from `env`. `file_name` is only for messages.
pub fn parse(text: &str, file_name: &str, env: &dyn Fn(&str) -> Option<String>) -> Result<Config, ConfigErrors> {
    walk(text, file_name, env, |root| {
        let (sources, settings) = sources::read(root.section("sources"));
        let budgets = service::by_volatility(root.section("budgets"), ByVolatility::BUDGETS);
        let types = entities::read(root.section("entities"), &sources, &settings, budgets);
        webhook::check_entities(root, &settings);
        let lifetimes = service::by_volatility(root.section("lifetimes"), ByVolatility::LIFETIMES);
        Config {
            server: service::server(root.section("server")),
            limits: service::limits(root.section("limits")),
            store: service::store(root.section("store")),
            cache: service::cache(root.section("cache")),
            memory: memory::read(root, &types),
            catalog: Catalog { sources, types, lifetimes },
            sources: settings,
        }
    })
}

/// Reads `[server]` alone, so that a client needs none of the variables that hold the service's secrets.
pub fn load_server(path: &Path) -> Result<Server, ConfigErrors> {
    walk(&read(path)?, &path.display().to_string(), &process_env, |root| {
        root.entries();
        service::server(root.section("server"))
    })
}

fn walk<T>(
    text: &str,
    file_name: &str,
    env: &dyn Fn(&str) -> Option<String>,
    read: impl FnOnce(&Section) -> T,
) -> Result<T, ConfigErrors> {
    let text = text.trim_start_matches('\u{feff}');
    if text.contains('\0') {
        let message = "holds NUL bytes, as UTF-16 with no byte order mark does; save it as UTF-8";
        return Err(ConfigErrors::of_file(file_name, None, message));
    }
    let (document, syntax_errors) = DeTable::parse_recoverable(text);
    let report = Report::new(text, env, &syntax_errors);
    let value = read(&Section::root(&report, document.get_ref()));
    report.finish(file_name).map(|()| value)
}

fn read(path: &Path) -> Result<String, ConfigErrors> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| crate::encoding::as_utf8(file).read_to_end(&mut bytes))
        .map_err(|error| ConfigErrors::of_file(&name, None, &format!("cannot be read: {error}; check the path")))?;
    String::from_utf8(bytes).map_err(|error| {
        let line = problems::line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        ConfigErrors::of_file(&name, Some(line), "is not UTF-8; save the file as UTF-8")
    })
}

fn process_env(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
