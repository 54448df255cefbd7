//! Connector settings that make a feed lose, delay or garble changes.

use driftline_core::ValuesFrom;
use driftline_readers::inspect::Dialect;

use super::SetUp;
use super::connectors::Connector;
use super::report::{Report, SILENT_LOSS, UNSEEN};

const OVERRIDES: &str = "snapshot.select.statement.overrides";
const COLLECTIONS: &str = "snapshot.include.collection.list";
/// Each with the one value under which the connector stops, rather than go on without a record.
const DROPS_RECORDS: [(&str, &str); 4] = [
    ("errors.tolerance", "none"),
    ("event.processing.failure.handling.mode", "fail"),
    ("event.deserialization.failure.handling.mode", "fail"),
    ("inconsistent.schema.handling.mode", "fail"),
];
const NO_SNAPSHOTS: &str = "F4: after a doubt, feed values stay unverified until someone takes a snapshot";

// These four show in the records as well as in the settings.

pub fn no_run_id(message: &str, report: &mut Report) {
    let fix =
        "use a Debezium release that sends __debezium.context.runId, as 3.6 does, with extended.headers.enabled=true";
    report.warn(
        "connector",
        message,
        fix,
        "F3: a restart of the connector cannot be seen, so `settle` alone stands in",
    );
}

pub fn flattened(message: &str, report: &mut Report) {
    let fix = "remove ExtractNewRecordState from transforms, or give Driftline a connector of its own";
    let weaker = "F3, F8: truncates are dropped, and rows with no commit time move no frontier";
    report.warn("connector", message, fix, weaker);
}

pub fn doubles(message: &str, report: &mut Report) {
    let weaker = "F13: decimals are rounded, so they are read again after every update, and feed values are inexact";
    report.warn("connector", message, "set decimal.handling.mode=precise", weaker);
}

pub fn milliseconds(message: &str, report: &mut Report) {
    let weaker = "F1: times are cut to milliseconds, and with no schemas they need the type timestamp(3) or time(3)";
    report.warn("connector", message, "set time.precision.mode=adaptive_time_microseconds", weaker);
}

pub fn check(set_up: &SetUp, connector: &Connector, report: &mut Report) {
    if let Some(state) = &connector.halted {
        let path = format!("/connectors/{}", connector.name);
        let fix = match state.as_str() {
            "PAUSED" | "STOPPED" => format!("PUT {path}/resume"),
            _ => format!("mend what GET {path}/status shows, then POST {path}/restart?includeTasks=true"),
        };
        report.error("connector", format!("{} is {state}", connector.name), fix, UNSEEN);
    }
    losses(set_up, connector, report);
    snapshots(set_up, connector, report);
    encodings(connector, report);
    signals(set_up, connector, report);
    let poll = connector.get("poll.interval.ms").and_then(|millis| millis.parse::<u64>().ok()).unwrap_or(500);
    if poll > 100 {
        let weaker = "F3: changes are known later, and the frontier trails further";
        report.warn(
            "connector",
            format!("events are held back for up to {poll} ms"),
            "set poll.interval.ms=10",
            weaker,
        );
    }
}

fn losses(set_up: &SetUp, connector: &Connector, report: &mut Report) {
    let types = set_up.captured_by(connector);
    let skipped: Vec<_> = connector.list("skipped.operations").collect();
    // On Postgres a check of the catalog shows a truncate.
    let sees_truncates = set_up.database.is_some_and(|database| database.dialect == Dialect::Postgres);
    let fix = "set skipped.operations=none";
    if skipped.iter().any(|operation| matches!(*operation, "c" | "u" | "d")) {
        report.loss("connector", "inserts, updates or deletes are skipped", fix, &types);
    } else if (skipped.is_empty() || skipped.contains(&"t")) && sees_truncates {
        report.warn("connector", "truncates are skipped", fix, "F12: a truncate is a doubt, and shows no row gone");
    } else if (skipped.is_empty() || skipped.contains(&"t"))
        && !connector.is_for("MongoDb")
        && !connector.is_for("SqlServer")
    {
        report.loss("connector", "truncates are skipped", fix, &types);
    }
    for (setting, safe) in DROPS_RECORDS {
        if let Some(value) = connector.get(setting).filter(|value| !value.eq_ignore_ascii_case(safe)) {
            let message = format!("{setting} is {value}, so a record that fails is dropped");
            report.loss("connector", message, format!("set {setting}={safe}"), &types);
        }
    }
    if ["trust_slot", "trust_greater_lsn"].iter().any(|strategy| connector.is("offset.mismatch.strategy", strategy)) {
        let message = "the connector goes on when its slot has skipped changes";
        report.warn("connector", message, "set offset.mismatch.strategy=trust_offset", SILENT_LOSS);
    }
    for name in connector.list("transforms") {
        if connector.get(&format!("transforms.{name}.type")).is_some_and(|class| class.ends_with(".Filter")) {
            let message = format!("the transform {name} drops records, and there is no telling which");
            report.warn("connector", message, format!("see that {name} lets every served row through"), SILENT_LOSS);
        }
    }
}

/// F11: a snapshot that leaves rows out does not show that they are gone.
fn snapshots(set_up: &SetUp, connector: &Connector, report: &mut Report) {
    for ty in set_up.captured_by(connector) {
        let name = set_up.qualify(&ty.table).map(|(_, name)| name);
        let mut overridden = connector.list(OVERRIDES).map(|entry| entry.replace(['"', '`'], ""));
        let is_overridden = overridden.any(|entry| entry.rsplit('.').next() == ty.table.0.rsplit('.').next());
        let is_listed = |name: String| connector.lists(COLLECTIONS, &name) == Some(true);
        let is_left_out = connector.get(COLLECTIONS).is_some() && !name.is_some_and(is_listed);
        if is_overridden || is_left_out {
            report.defects_of(ty).filters_snapshots = true;
            let fix = match is_overridden {
                true => format!("take {} out of {OVERRIDES}", ty.table.0),
                false => format!("add {} to {COLLECTIONS}", ty.table.0),
            };
            if ty.values == ValuesFrom::Feed {
                let weaker = "F11: a row with no event is unverified, and so are all relations";
                report.warn("connector", format!("snapshots may leave out rows of {}", ty.table.0), fix, weaker);
            }
        }
    }
    let (mode, fix) = (connector.get("snapshot.mode").unwrap_or("initial").to_lowercase(), "set snapshot.mode=initial");
    let message = format!("snapshot.mode is {mode}");
    match mode.as_str() {
        "initial_only" => report.error("connector", message, fix, UNSEEN),
        "always" => report.warn("connector", message, fix, "F4: each restart raises the epoch, so all is read again"),
        "never" | "no_data" | "schema_only" if set_up.has_feed_values() => {
            report.warn("connector", message, fix, "F9: a row has no feed values until it next changes");
        }
        _ => {}
    }
}

fn encodings(connector: &Connector, report: &mut Report) {
    let flattens =
        |name: &str| connector.get(&format!("transforms.{name}.type")).is_some_and(|it| it.contains("ExtractNew"));
    if connector.list("transforms").any(flattens) {
        flattened("a transform flattens the events", report);
    }
    if connector.is("extended.headers.enabled", "false") {
        no_run_id("extended.headers.enabled is false", report);
    }
    if connector.is("decimal.handling.mode", "double") {
        doubles("decimal.handling.mode is double", report);
    }
    if connector.is("time.precision.mode", "connect") {
        milliseconds("time.precision.mode is connect", report);
    }
}

fn signals(set_up: &SetUp, connector: &Connector, report: &mut Report) {
    let source = &set_up.source.name;
    let (Some(signal), Some(prefix)) = (&set_up.settings.signal, connector.prefix()) else { return };
    let mut fixes = Vec::new();
    if !connector.list("signal.enabled.channels").any(|channel| channel == "kafka") {
        let channels = connector.get("signal.enabled.channels").unwrap_or("source");
        fixes.push(format!("signal.enabled.channels={channels},kafka"));
    }
    if connector.get("signal.kafka.topic").map_or_else(|| format!("{prefix}-signal"), str::to_owned) != signal.topic {
        fixes.push(format!("signal.kafka.topic={}", signal.topic));
    }
    if connector.get("signal.kafka.bootstrap.servers").is_none() {
        fixes.push("signal.kafka.bootstrap.servers to the brokers".into());
    }
    if signal.connector != prefix {
        fixes.push(format!("sources.{source}.signal.connector = {prefix:?}"));
    }
    if !fixes.is_empty() {
        report.error(
            "connector",
            "it does not hear Driftline's signals",
            format!("set {}", fixes.join(", ")),
            NO_SNAPSHOTS,
        );
    }
}

pub fn signal_needed(set_up: &SetUp, report: &mut Report) {
    if set_up.has_feed_values() && set_up.settings.kafka.is_some() && set_up.settings.signal.is_none() {
        let fix = format!(
            "add [sources.{}.signal] with topic and connector, and set the connector's signal.enabled.channels=kafka, \
             signal.kafka.topic and signal.kafka.bootstrap.servers",
            set_up.source.name
        );
        report.warn("connector", "Driftline has no way to ask for a snapshot", fix, NO_SNAPSHOTS);
    }
}
