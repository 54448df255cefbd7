//! `driftline doctor`: checks a set-up from end to end, and says what to change.
//!
//! Each source is first asked for its facts, every request with a time limit. The checks then judge whatever was
//! gathered, so one part that is down hides nothing about the others.

mod heartbeat;
mod memories;
mod reader;
mod records;
mod store;
mod topics;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use driftline_core::{Catalog, EntityType, Source, Table, parse_duration};
use driftline_feeds::{Decoder, Record};
use driftline_kafka::probe::Probe;
use driftline_readers::ReadError;
use driftline_readers::inspect::{Database, Dialect, inspect};
use driftline_store::Store;
use secrecy::ExposeSecret;

use super::ConfigFile;
use super::init::{PER_PARTITION, Sample, summarize};
use crate::checks::SetUp;
use crate::checks::connectors::{self, Connector, Rest};
use crate::checks::report::{self, Level, Report, UNCHECKED};
use crate::config::{Config, SourceSettings};
use crate::terminal::print;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigFile,
    /// Kafka Connect's REST API, to check the connector's settings and state
    #[arg(long, value_name = "URL")]
    connect: Option<String>,
    /// The connector's settings, as JSON or Java properties
    #[arg(long, value_name = "FILE", conflicts_with = "connect")]
    connector: Option<PathBuf>,
    /// Do not write the heartbeat row to time its trip, even if heartbeat_interval is set
    #[arg(long)]
    read_only: bool,
    /// How long to wait for each answer, and for a heartbeat
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    timeout: Duration,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

/// One source, and what has been found out about it.
struct Exam<'a> {
    args: &'a Args,
    catalog: &'a Catalog,
    source: &'a Source,
    settings: &'a SourceSettings,
    types: Vec<&'a Arc<EntityType>>,
    database: Option<Database>,
    records: Vec<Record>,
    samples: Vec<Sample>,
    connectors: Vec<&'a Connector>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let mut report = Report::default();
    match args.config.load() {
        Ok(config) => check(&args, &config, &mut report).await,
        Err(problems) => problems.to_string().lines().for_each(|problem| {
            report.error("config", problem, "correct the file or the environment", "the service refuses to start");
        }),
    }
    print(&if args.json { report.json() } else { report.text() })?;
    ensure!(report.count(Level::Error) == 0, "the set-up has errors");
    Ok(())
}

async fn check(args: &Args, config: &Config, report: &mut Report) {
    if config.catalog.types.is_empty() {
        let weaker = "M3: memories have nothing to be checked against";
        report.warn("config", "there is no entity type", "run `driftline init`, or pass --config", weaker);
    }
    let connectors = async {
        match (&args.connect, &args.connector) {
            (Some(url), _) => Some(("--connect", ask_connect(url, args.timeout).await)),
            (None, Some(path)) => Some(("--connector", connectors::read(path))),
            (None, None) => None,
        }
    };
    let (store, connectors) = tokio::join!(store::check(&config.store, args.timeout, report), connectors);
    let connectors = connectors.and_then(|(option, found)| {
        let fix = format!("correct {option}");
        found
            .map_err(|error| {
                report.error("connector", format!("its settings cannot be read: {error:#}"), fix, UNCHECKED)
            })
            .ok()
    });
    let sources = config.catalog.sources.iter().map(|source| {
        let exam = Exam {
            args,
            catalog: &config.catalog,
            source,
            settings: &config.sources[&source.name],
            types: config.catalog.types_of_source(&source.name).collect(),
            database: None,
            records: Vec::new(),
            samples: Vec::new(),
            connectors: Vec::new(),
        };
        let (store, given) = (store.as_ref(), connectors.as_deref());
        async move {
            let mut report = Report::of(&source.name);
            let own = if given.is_none() { exam.own_connectors(&mut report).await } else { None };
            report.absorb(exam.run(store, given.or(own.as_deref())).await);
            report
        }
    });
    futures::future::join_all(sources).await.into_iter().for_each(|found| report.absorb(found));
    if let Some(store) = store {
        if let Err(error) = memories::check(&store, &config.catalog, report).await {
            report.unchecked("memories", format!("they cannot be read: {error}"), "check store.url");
        }
        drop(tokio::time::timeout(args.timeout, store.close()).await);
    }
}

async fn ask_connect(url: &str, timeout: Duration) -> anyhow::Result<Vec<Connector>> {
    Rest::new(url, timeout)?.connectors().await
}

impl<'a> Exam<'a> {
    async fn own_connectors(&self, report: &mut Report) -> Option<Vec<Connector>> {
        let found = ask_connect(self.settings.connect_url.as_ref()?.expose_secret(), self.args.timeout).await;
        let fix = format!("correct sources.{}.connect_url", self.source.name);
        found
            .map_err(|error| {
                report.error("connector", format!("its settings cannot be read: {error:#}"), fix, UNCHECKED)
            })
            .ok()
    }

    async fn run(mut self, store: Option<&Store>, connectors: Option<&'a [Connector]>) -> Report {
        let mut report = Report::of(&self.source.name);
        self.ask_reader(&mut report).await;
        if self.source.feed.is_none() {
            let fix = "run `driftline init` with --brokers, or give the source a format and push its events";
            report.warn("feed", "the source has no feed", fix, report::UNSEEN);
            return report;
        }
        let probe = self.ask_brokers(&mut report).await;
        // The remaining checks are about Debezium.
        if self.settings.webhook.mapping.is_some() {
            report.pass("feed", "webhooks give no frontier, so an entity is read again once its budget runs out");
            return report;
        }
        self.connectors = self.check_set_up(connectors, &mut report);
        if self.database.as_ref().is_some_and(|database| database.dialect != Dialect::Sqlite) {
            report.pass("capture", "no known cause of loss is in the server's settings or the tables' definitions");
        }
        if let (Some(kafka), Some(probe)) = (&self.settings.kafka, &probe) {
            let ledger = async { store?.ledger(self.source).await.ok() };
            let ledger = tokio::time::timeout(self.args.timeout, ledger).await.ok().flatten();
            topics::check(&self, kafka, probe, ledger.as_ref(), &mut report);
        }
        if heartbeat::table(&self, &mut report).await {
            match probe.as_ref().filter(|_| !records::are_avro(&self)) {
                Some(probe) => heartbeat::arrivals(&self, probe, &mut report).await,
                None if self.database.is_some() => {
                    report.pass("heartbeat", "the table exists; its rows were not watched for")
                }
                None => {}
            }
        }
        records::check(&self, &mut report);
        if !self.connectors.is_empty() {
            report.pass("connector", "no known cause of loss is in its settings");
        }
        report
    }

    async fn ask_reader(&mut self, report: &mut Report) {
        let Some(settings) = &self.settings.reader else { return };
        let url = settings.url.expose_secret();
        if Dialect::of(url).is_some() {
            match inspect(url, self.args.timeout).await {
                Ok(database) => self.database = Some(database),
                Err(error) => return reader::unreachable(self, &error, report),
            }
        }
        reader::fit(self, settings, report).await;
        reader::listens(self, settings, report).await;
        if let Some(database) = &self.database {
            reader::tables(self, database, report);
            reader::clock(self, database, report);
        }
    }

    async fn ask_brokers(&mut self, report: &mut Report) -> Option<Probe> {
        let probe = Probe::connect(self.settings.kafka.as_ref()?, self.args.timeout).await;
        let probe = probe.map_err(|error| topics::unreachable(self, &error, report)).ok()?;
        match probe.tail(PER_PARTITION).await {
            Ok(records) => (self.samples, self.records) = (summarize(&records), records),
            Err(error) => topics::unreachable(self, &error, report),
        }
        report.pass("brokers", "they answer, and accept the security settings");
        Some(probe)
    }

    /// The checks that `serve` makes too. Returns the connectors that feed this source.
    fn check_set_up(&self, all: Option<&'a [Connector]>, report: &mut Report) -> Vec<&'a Connector> {
        let types: Vec<_> = self.types.iter().flat_map(|ty| ty.captured_types()).collect();
        let mut set_up = SetUp {
            source: self.source,
            settings: self.settings,
            types: &types,
            database: self.database.as_ref(),
            connectors: Vec::new(),
            sampled: self.samples.iter().map(|sample| &sample.table).collect(),
            prefixes: self.samples.iter().map(|sample| sample.connector.as_str()).filter(|it| !it.is_empty()).collect(),
        };
        match all {
            Some(all) => set_up.choose_connectors(all, self.catalog.sources.len() == 1, report),
            None if self.args.connect.is_none()
                && self.args.connector.is_none()
                && self.settings.connect_url.is_none() =>
            {
                let fix = format!(
                    "set sources.{}.connect_url, or pass --connect with Kafka Connect's URL or --connector with a file",
                    self.source.name
                );
                report.unchecked("connector", "its settings were not checked", fix);
            }
            None => {}
        }
        set_up.check(report);
        let is_chosen =
            |connector: &&Connector| set_up.connectors.iter().any(|chosen| std::ptr::eq(*chosen, *connector));
        all.into_iter().flatten().filter(is_chosen).collect()
    }

    /// Those of the entity types, then the heartbeat's.
    fn tables(&self) -> impl Iterator<Item = &Table> {
        self.types.iter().flat_map(|ty| ty.captured_tables()).chain(&self.source.heartbeat_table)
    }

    fn sample(&self, table: &Table) -> Option<&Sample> {
        self.samples.iter().find(|sample| is_of(sample, table))
    }

    fn prefixes(&self) -> BTreeSet<&str> {
        let sampled = self.samples.iter().map(|sample| sample.connector.as_str());
        sampled.chain(self.connectors.iter().filter_map(|it| it.prefix())).filter(|it| !it.is_empty()).collect()
    }

    fn decoder(&self) -> Decoder {
        Decoder::new(self.catalog, self.source)
    }
}

/// A sample does not keep its database's name, so a third qualifier is not compared.
fn is_of(sample: &Sample, table: &Table) -> bool {
    let database = table.0.rsplit('.').nth(2);
    table.matches(database, Some(&sample.table.schema), &sample.table.name)
}

/// The error without the words that call its database "the source", which the store is not.
fn cause(error: &ReadError) -> String {
    match error {
        ReadError::Unavailable(cause) => cause.clone(),
        other => other.to_string(),
    }
}
