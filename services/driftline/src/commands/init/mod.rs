//! `driftline init`: a configuration from what a database or its topics show. It changes neither.

mod capture;
mod connections;
mod guesses;
mod plan;
mod render;
mod samples;
mod setup;
mod views;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use driftline_core::parse_duration;
use driftline_readers::inspect::Dialect;

use crate::config::DEFAULT_LISTEN;
use crate::terminal::{print, printable};
pub(crate) use capture::pattern_of;
use connections::Variables;
pub(super) use guesses::encoded_type;
pub(crate) use render::{key as toml_key, quote};
pub(super) use samples::{PER_PARTITION, Sample, summarize};
use setup::Setup;
pub(super) use setup::topic_of;

const CONFIG: &str = "driftline.toml";
const CONNECTOR: &str = "connector.json";
const SQL: &str = "heartbeat.sql";

#[derive(clap::Args)]
pub struct Args {
    /// The database to inspect and read from: postgres://, mysql://, sqlite://, or a variable such as '${CRM_URL}'
    #[arg(long, value_name = "URL", required_unless_present = "topics")]
    database: Option<String>,
    /// The Kafka brokers that carry Debezium's topics
    #[arg(long, value_name = "HOST:PORT")]
    brokers: Option<String>,
    /// Topics to sample and follow: names, or patterns that start with ^. With no database, values come from them
    /// [default: those that start with the source's name and a dot]
    #[arg(long, value_name = "TOPIC", num_args = 1.., requires = "brokers")]
    topics: Vec<String>,
    /// A librdkafka setting, such as security.protocol=SASL_SSL
    #[arg(long, short = 'X', value_name = "NAME=VALUE", requires = "brokers")]
    property: Vec<String>,
    /// The source's name [default: the database's, or the connector's]
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Driftline's own database
    #[arg(long, value_name = "URL", default_value = "sqlite://driftline.db")]
    store: String,
    /// The address to serve on
    #[arg(long, value_name = "ADDRESS", default_value_t = DEFAULT_LISTEN.to_string())]
    listen: String,
    /// The folder to write to
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    out: PathBuf,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
    /// How long to wait for the database or the brokers
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    timeout: Duration,
}

impl Args {
    /// Split here, because clap's own error would quote a password.
    fn properties(&self) -> anyhow::Result<Vec<(&str, &str)>> {
        self.property.iter().map(|text| text.split_once('=').context("--property takes NAME=VALUE")).collect()
    }
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    refuse_to_replace(&args, &[CONFIG])?;
    let setup = Setup::discover(&args).await?;
    let mut variables = Variables::default();
    let config = render::config(&setup, &args, &mut variables)?;
    variables.load(&config).context("nothing was written, because the configuration would not load")?;

    let mut files = vec![(CONFIG, config)];
    if let Some(dialect) = setup.dialect {
        files.push((CONNECTOR, capture::connector(&setup, dialect, args.brokers.as_deref())));
        files.extend(capture::sql(&setup, dialect).map(|sql| (SQL, sql)));
    }
    let names: Vec<_> = files.iter().map(|(name, _)| *name).collect();
    refuse_to_replace(&args, &names)?;
    for (name, text) in &files {
        let path = args.out.join(name);
        write(&path, text, args.force).with_context(|| format!("cannot write {}", path.display()))?;
    }

    let mut lines = summary(&setup);
    if args.brokers.is_some() && setup.samples.is_empty() {
        let topics = setup.topics.join(", ");
        lines.push(format!("Found no rows in {topics}. If a connector is running, name its topics with --topics."));
    }
    lines.extend([format!("Wrote {}.", names.join(", ")), String::new(), "Next:".into()]);
    lines.extend(next_steps(&setup, &args, &variables, names.contains(&SQL)).iter().map(|step| format!("  {step}")));
    Ok(print(&lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"))?)
}

fn refuse_to_replace(args: &Args, names: &[&str]) -> anyhow::Result<()> {
    for path in names.iter().map(|name| args.out.join(name)) {
        let free = args.force || path.symlink_metadata().is_err();
        ensure!(free, "{} exists, so nothing was written; pass --force, or another folder as --out", path.display());
    }
    Ok(())
}

fn write(path: &Path, text: &str, force: bool) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut file = if force { std::fs::File::create(path)? } else { std::fs::File::create_new(path)? };
    file.write_all(text.as_bytes())
}

fn summary(setup: &Setup) -> Vec<String> {
    let mut excluded = Vec::new();
    let mut personal = Vec::new();
    let mut untyped = Vec::new();
    for entity in &setup.plan.entities {
        for column in &entity.table.columns {
            let name = || format!("{}.{}", entity.name, column.name);
            personal.extend((guesses::is_personal(&column.name) && !guesses::is_secret(&column.name)).then(name));
            excluded.extend(guesses::is_secret(&column.name).then(name));
            untyped.extend(render::missing_type(setup, entity, column).map(|_| name()));
        }
    }
    let lists = [
        ("Entity types", setup.plan.entities.iter().map(|entity| entity.name.clone()).collect()),
        ("Excluded as likely secrets", excluded),
        ("Marked as personal", personal),
        (
            "Soft deletes",
            setup.plan.entities.iter().filter(|it| it.deleted_when().is_some()).map(|it| it.name.clone()).collect(),
        ),
        (
            "Views, whose inputs you should check",
            setup.plan.entities.iter().filter(|it| !it.inputs.is_empty()).map(|it| it.name.clone()).collect(),
        ),
        ("Need a `type`, since the records have no schemas", untyped),
        ("Heartbeat table", setup.plan.heartbeat.iter().map(|table| table.qualified()).collect()),
    ];
    let lists =
        lists.iter().filter(|(_, list)| !list.is_empty()).map(|(title, list)| format!("{title}: {}", list.join(", ")));
    lists.chain(setup.plan.left_out.iter().map(|(table, why)| format!("Left out {table}: {why}"))).collect()
}

fn next_steps(setup: &Setup, args: &Args, variables: &Variables, has_sql: bool) -> Vec<String> {
    let mut steps = Vec::new();
    if args.out != Path::new(".") {
        steps.push(format!("cd '{}'", args.out.display().to_string().replace('\'', r"'\''")));
    }
    steps.extend(variables.exports());
    let follows = args.brokers.is_some();
    if follows && has_sql {
        let client = if setup.dialect == Some(Dialect::MySql) { "mysql DATABASE <" } else { "psql DATABASE -f" };
        steps.push(format!("{client} {SQL}  # as the tables' owner"));
    }
    if follows && setup.dialect.is_some() && setup.samples.is_empty() {
        steps.push("export DEBEZIUM_USER=... DEBEZIUM_PASSWORD=...  # a role that may replicate".into());
        steps.push(format!(
            "envsubst < {CONNECTOR} | curl CONNECT_URL/connectors --json @-  # if there is no connector yet"
        ));
    } else if setup.database.is_some() && setup.dialect.is_some_and(|dialect| dialect != Dialect::Sqlite) {
        steps.push(format!("# Before you use {CONNECTOR}, fill in each ${{NAME}} in it, such as ${{DEBEZIUM_USER}}."));
    }
    if setup.dialect.is_some() && setup.database.is_none() {
        steps.push(format!("# Merge the settings in {CONNECTOR} into the connector's."));
    }
    steps.push(if follows { "driftline doctor --connect CONNECT_URL" } else { "driftline doctor" }.into());
    steps.push("driftline serve".into());
    steps.extend(setup.plan.entities.first().map(|entity| format!("driftline get {}:ID", entity.name)));
    if !follows && setup.dialect.is_some() {
        steps.push("# To follow changes as they happen, run init again with --brokers and --force.".into());
    }
    steps
}
