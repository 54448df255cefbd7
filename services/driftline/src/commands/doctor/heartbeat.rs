//! The heartbeat: its table exists, and its rows come back through the feed in good time.

use std::time::Duration;

use driftline_core::{Phase, Table, Timestamp};
use driftline_feeds::{Decoder, Record};
use driftline_kafka::probe::Probe;
use driftline_readers::Heartbeat;
use driftline_readers::inspect::{self, Database, Dialect, inspect};
use driftline_store::now;
use secrecy::ExposeSecret;

use super::{Exam, reader, topics};
use crate::checks::report::{NO_FRONTIER, Report};
use crate::commands::init::summarize;

/// How often the row is written during the check, so that one is sure to follow the start of the watch.
const TRIAL_INTERVAL: Duration = Duration::from_millis(250);
/// A row no older than this shows a heartbeat that is slow, and not one that has stopped.
const RECENT: Duration = Duration::from_secs(300);

/// Whether the table is as it should be, as far as can be seen.
pub async fn table(exam: &Exam<'_>, report: &mut Report) -> bool {
    let source = &exam.source.name;
    let Some(name) = &exam.source.heartbeat_table else {
        let fix = format!(
            "create the table as in the heartbeat.sql of `driftline init`, and set sources.{source}.heartbeat_table"
        );
        report.warn(
            "heartbeat",
            "there is no heartbeat table; Debezium's own heartbeats do not count",
            fix,
            NO_FRONTIER,
        );
        return false;
    };
    let own;
    let database = match (&exam.settings.heartbeat_url, &exam.database) {
        (Some(url), _) => match inspect(url.expose_secret(), exam.args.timeout).await {
            Ok(database) => {
                own = database;
                &own
            }
            Err(error) => {
                let message = format!("its database cannot be reached: {}", super::cause(&error));
                report.error("heartbeat", message, format!("correct sources.{source}.heartbeat_url"), NO_FRONTIER);
                return false;
            }
        },
        (None, Some(database)) => database,
        (None, None) => return true,
    };
    let Some((problem, fix)) = defect(exam, database, name) else { return true };
    report.error("heartbeat", format!("{} {problem}", name.0), fix, NO_FRONTIER);
    false
}

fn defect(exam: &Exam, database: &Database, name: &Table) -> Option<(&'static str, String)> {
    let dialect = database.dialect;
    let grant = |table| dialect.grant("SELECT, INSERT, UPDATE", table, &database.user);
    let Some(table) = database.find(name) else {
        let mut parts = name.0.rsplit('.').map(str::to_owned);
        let (name, schema) = (parts.next()?, parts.next().filter(|_| dialect != Dialect::Sqlite));
        let table = inspect::Table { name, schema: schema.unwrap_or_default(), ..Default::default() };
        return Some(("does not exist", dialect.create_heartbeat(&table)));
    };
    exam.settings.write_heartbeat?;
    if !table.takes_heartbeats() {
        let fix = "give it those columns, or remove heartbeat_interval and have the connector update it";
        return Some(("lacks the primary key `id` or the column `beat_at`, which Driftline writes", fix.into()));
    }
    (!table.writable).then(|| ("may not be written by this role", grant(table)))
}

/// Writes the row as `serve` would, if that is Driftline's job and is allowed.
fn writer(exam: &Exam, table: &Table) -> Option<Heartbeat> {
    exam.settings.write_heartbeat.filter(|_| !exam.args.read_only)?;
    let url = exam.settings.heartbeat_url.as_ref().or(exam.settings.reader.as_ref().map(|reader| &reader.url))?;
    Heartbeat::open(&exam.source.name, url, table, TRIAL_INTERVAL).ok()
}

/// The commit time, if the record is a streamed row of this table. Nothing else moves the frontier (F3).
fn beat(decoder: &Decoder, table: &Table, record: &Record) -> Option<Timestamp> {
    let event = decoder.decode(record);
    let of_table = summarize(std::slice::from_ref(record)).iter().any(|sample| super::is_of(sample, table));
    event.committed_at.filter(|_| event.phase == Phase::Streamed && of_table)
}

/// The next row's commit time, and when it arrived.
async fn next_beat(exam: &Exam<'_>, probe: &Probe, table: &Table, topic: &str) -> Option<(Timestamp, Timestamp)> {
    let (decoder, own_table) = (exam.decoder(), table.clone());
    let watch = probe.watch(topic, move |record| Some((beat(&decoder, &own_table, record)?, now())));
    let write = async {
        if let Some(writer) = writer(exam, table) {
            writer.run().await;
        }
        std::future::pending().await
    };
    tokio::select! {
        seen = watch => seen.ok().flatten(),
        never = write => never,
    }
}

pub async fn arrivals(exam: &Exam<'_>, probe: &Probe, report: &mut Report) {
    let (Some(table), Some(kafka)) = (&exam.source.heartbeat_table, &exam.settings.kafka) else { return };
    let topic = topics::topic(exam, kafka, probe, table);
    let seen = match &topic {
        Some(topic) if kafka.subscribes_to(topic) => next_beat(exam, probe, table, topic).await,
        // The check of the topics has said so.
        Some(_) => return,
        None => None,
    };
    match seen {
        Some((committed, arrived)) => lateness(exam, committed, arrived, report),
        None => silence(exam, table, topic.is_some(), report),
    }
}

fn lateness(exam: &Exam, committed: Timestamp, arrived: Timestamp, report: &mut Report) {
    let (late, early) = (arrived.since(committed), committed.since(arrived));
    if exam.database.is_none() && early > exam.source.timing.max_clock_skew {
        let message = format!("a heartbeat arrived {} ms before its commit time", early.as_millis());
        reader::skewed(exam, message, early.as_millis(), report);
    }
    let message = format!("a row arrived {} ms after its commit", late.as_millis());
    let fields = exam.types.iter().flat_map(|ty| ty.fields.keys().map(|field| ty.budget(Some(field))));
    let shortest = fields.chain(exam.types.iter().map(|ty| ty.budget(None))).min().unwrap_or(Duration::MAX);
    // Each beat settles the one before it.
    let trail = late + 2 * exam.settings.write_heartbeat.unwrap_or_default();
    if trail > shortest {
        let message = format!("{message}, so the frontier trails by more than the shortest budget, {shortest:?}");
        let fix = "lower heartbeat_interval and the connector's poll.interval.ms, and let it work off any backlog";
        report.warn("heartbeat", message, fix, "F3: the feed alone cannot keep the fields with that budget fresh");
    } else {
        report.pass("heartbeat", message);
    }
}

fn silence(exam: &Exam, table: &Table, has_topic: bool, report: &mut Report) {
    let decoder = exam.decoder();
    let age = exam.records.iter().filter_map(|record| beat(&decoder, table, record)).max().map(|at| now().since(at));
    let mut message = match has_topic {
        true => format!("no row of {} arrived within {:?}", table.0, exam.args.timeout),
        false => format!("no row of {} has ever arrived", table.0),
    };
    message.extend(age.map(|age| format!("; the last was committed {} s ago", age.as_secs())));
    if exam.settings.write_heartbeat.is_some() {
        if exam.args.read_only || !has_topic {
            let fix = "start `driftline serve`, which writes the row, and run this again";
            return report.warn("heartbeat", message, fix, NO_FRONTIER);
        }
        let fix =
            format!("make sure that the connector is running and captures {}, and that it can be written", table.0);
        return report.error("heartbeat", format!("{message}, though doctor tried to write it"), fix, NO_FRONTIER);
    }
    let fix = match exam.settings.reader {
        Some(_) => format!("set sources.{}.heartbeat_interval = \"1s\"", exam.source.name),
        None => format!(
            "on the connector, set heartbeat.interval.ms=1000 and a heartbeat.action.query that updates {}",
            table.0
        ),
    };
    if age.is_some_and(|age| age < RECENT) {
        report.warn("heartbeat", message, fix, NO_FRONTIER);
    } else {
        report.error("heartbeat", format!("{message}; Debezium's own heartbeats do not count"), fix, NO_FRONTIER);
    }
}
