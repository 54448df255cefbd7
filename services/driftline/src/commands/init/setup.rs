//! Everything that `init` found out, and the decisions that all its files must agree on.

use anyhow::{Context, bail};
use driftline_kafka::probe::Probe;
use driftline_readers::Reader;
use driftline_readers::inspect::{Database, Dialect, Table, inspect};
use secrecy::ExposeSecret;
use url::Url;

use super::guesses::safe_name;
use super::plan::{Plan, plan};
use super::samples::{PER_PARTITION, Sample, summarize};
use super::{Args, connections};

pub struct Setup {
    pub source: String,
    pub database: Option<Database>,
    /// The database server's host and port, if its URL gives them.
    pub address: (Option<String>, Option<u16>),
    /// Absent unless it is one that `init` can write a connector for.
    pub dialect: Option<Dialect>,
    pub samples: Vec<Sample>,
    pub plan: Plan,
    /// The one that was found, or else the one to create.
    pub heartbeat: Option<Table>,
    /// The connector's `topic.prefix`.
    pub prefix: String,
    pub topics: Vec<String>,
}

impl Setup {
    pub async fn discover(args: &Args) -> anyhow::Result<Self> {
        let mut settings = connections::resolve(args)?;
        let (mut database, mut reader, mut url) = (None, None, None);
        if let Some(mut settings) = settings.reader {
            let found = inspect(settings.url.expose_secret(), args.timeout).await;
            database = Some(found.context("cannot inspect the database; check --database")?);
            url = Url::parse(settings.url.expose_secret()).ok();
            settings.timeout = args.timeout;
            reader = Some(Reader::open("init", &settings)?);
        }
        let named = database.as_ref().map(|database| database.name.clone()).filter(|name| !name.is_empty());
        let file = url.as_ref().filter(|url| url.scheme() == "sqlite").and_then(|url| {
            std::path::Path::new(url.as_str().split('?').next()?).file_stem()?.to_str().map(str::to_owned)
        });
        let named = args.source.clone().or(named).or(file);
        if let Some(kafka) = settings.kafka.as_mut().filter(|_| args.topics.is_empty()) {
            // Another prefix with tables of the same names may be another database's, so only this one is assumed.
            kafka.topics = vec![all_under(&safe_name(named.as_deref().unwrap_or_default(), "source"))];
        }
        let mut samples = Vec::new();
        if let Some(kafka) = &settings.kafka {
            let probe = Probe::connect(kafka, args.timeout).await;
            let probe =
                probe.context("cannot list the topics; check --brokers, and give security settings with --property")?;
            samples = summarize(&probe.tail(PER_PARTITION).await.context("cannot read the topics")?);
            if samples.is_empty() && database.is_none() {
                let some: Vec<_> = probe.topics.iter().filter(|name| !name.starts_with('_')).take(10).collect();
                bail!("--topics matches no topic that holds Debezium's rows as JSON; the brokers have {some:?}");
            }
        }

        let tables = match &database {
            Some(database) => {
                let own = |table: &&Table| {
                    database.dialect != Dialect::MySql || database.name.is_empty() || table.schema == database.name
                };
                database.tables.iter().filter(own).cloned().collect()
            }
            None => samples.iter().map(|sample| sample.table.clone()).collect(),
        };
        let plan = plan(tables, reader.as_ref()).await?;
        if plan.entities.is_empty() {
            let reasons = plan.left_out.iter().map(|(table, reason)| format!("\n  {table:?}: {reason}"));
            bail!("found no table that can be served{}", reasons.collect::<String>());
        }

        let connector = samples.iter().map(|sample| sample.connector.clone()).find(|name| !name.is_empty());
        let source = safe_name(&named.or(connector.clone()).unwrap_or_default(), "source");
        let dialect = database.as_ref().map(|database| database.dialect).or_else(|| samples.first()?.dialect);
        let dialect = dialect.filter(|dialect| *dialect != Dialect::Sqlite);
        let heartbeat = plan.heartbeat.clone().or_else(|| {
            let schema = if dialect? == Dialect::Postgres { "public" } else { &plan.entities.first()?.table.schema };
            Some(Table { schema: schema.into(), name: "cdc_heartbeat".into(), ..Table::default() })
        });

        let prefix = connector.or_else(|| prefix_of(args.topics.first()?)).unwrap_or_else(|| source.clone());
        let mut topics = args.topics.clone();
        if topics.is_empty() {
            topics.push(all_under(&prefix));
        } else if let (Some(table), Some(kafka)) = (&heartbeat, &settings.kafka) {
            let sampled = samples.iter().any(|sample| sample.table.qualified() == table.qualified());
            let topic = topic_of(&prefix, table);
            topics.extend((!sampled && !kafka.subscribes_to(&topic)).then_some(topic));
        }
        // Its connector reports changes of schema on a topic that has the prefix for a name.
        if dialect == Some(Dialect::MySql) && args.topics.is_empty() {
            topics.push(format!("^{}$", regex::escape(&prefix)));
        }
        let address = url.map(|url| (url.host_str().map(str::to_owned), url.port())).unwrap_or_default();
        Ok(Self { source, database, address, dialect, samples, plan, heartbeat, prefix, topics })
    }

    pub fn sample(&self, table: &Table) -> Option<&Sample> {
        self.samples.iter().find(|sample| sample.table.qualified() == table.qualified())
    }

    /// Whether the heartbeat table has, or will have, the columns that Driftline knows how to write.
    pub fn has_standard_heartbeat(&self) -> bool {
        self.heartbeat.is_some() && self.plan.heartbeat.as_ref().is_none_or(Table::takes_heartbeats)
    }
}

/// Debezium's default topic for a table.
pub fn topic_of(prefix: &str, table: &Table) -> String {
    let legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    format!("{prefix}.{}", table.qualified()).replace(|c| !legal(c), "_")
}

fn all_under(prefix: &str) -> String {
    format!(r"^{}\.", regex::escape(prefix))
}

/// `crm`, from `crm.public.customers` or `^crm\..*`.
fn prefix_of(topic: &str) -> Option<String> {
    let plain = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    Some(topic.trim_start_matches('^').chars().take_while(plain).collect::<String>()).filter(|it| !it.is_empty())
}
