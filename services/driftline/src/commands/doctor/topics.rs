//! The brokers, and whether each table's topic exists, is subscribed to and still has its start.

use std::collections::BTreeSet;

use driftline_core::{Ledger, Table, ValuesFrom};
use driftline_kafka::Settings;
use driftline_kafka::probe::{Probe, ProbeError};

use super::Exam;
use crate::checks::report::{NO_FRONTIER, Report, UNSEEN};
use crate::commands::init::{quote, topic_of};

pub fn unreachable(exam: &Exam, error: &ProbeError, report: &mut Report) {
    let (cause, kafka) = (error.to_string(), format!("sources.{}.kafka", exam.source.name));
    let says = |words: &[&str]| words.iter().any(|word| cause.to_lowercase().contains(word));
    let fix = match () {
        () if says(&["authorization"]) => "allow this principal to describe and read the topics".into(),
        () if says(&["certificate", "ssl.ca"]) => {
            format!("set \"ssl.ca.location\" in {kafka}.properties to the certificate that signed the brokers'")
        }
        () if says(&["authentication error", "authentication failed", "sasl.username", "mechanism"]) => {
            format!("correct \"sasl.mechanism\", \"sasl.username\" and \"sasl.password\" in {kafka}.properties")
        }
        () if says(&["refused", "resolve"]) => format!("start the brokers, or correct {kafka}.brokers"),
        () => format!("check {kafka}.brokers, and that \"security.protocol\" in {kafka}.properties is the listener's"),
    };
    report.error("brokers", format!("cannot be read: {cause}"), fix, UNSEEN);
}

/// The topic that this table's rows were seen on, else one that is named for it, a subscribed one first.
pub fn topic(exam: &Exam, kafka: &Settings, probe: &Probe, table: &Table) -> Option<String> {
    if let Some(sample) = exam.sample(table) {
        return Some(sample.topic.clone());
    }
    let prefixes = exam.prefixes();
    let known = exam.database.as_ref().and_then(|database| database.find(table));
    // Another connector's topic for a table of the same name is not this one's.
    let ours = |topic: &str| prefixes.is_empty() || prefixes.iter().any(|it| topic.starts_with(&format!("{it}.")));
    let default = |topic: &str| known.is_some_and(|table| prefixes.iter().any(|it| topic_of(it, table) == topic));
    let named = probe.topics.iter().filter(|it| table.names_topic(it) || default(it));
    named.filter(|it| kafka.subscribes_to(it) || ours(it)).min_by_key(|it| !kafka.subscribes_to(it)).cloned()
}

pub fn check(exam: &Exam, kafka: &Settings, probe: &Probe, ledger: Option<&Ledger>, report: &mut Report) {
    let setting = format!("sources.{}.kafka.topics", exam.source.name);
    if probe.spans.is_empty() {
        let fix = format!("start the connector, or set {setting} to ['^PREFIX\\.'] with its topic.prefix");
        report.error(
            "topics",
            format!("none of the {} topics on the brokers is subscribed to", probe.topics.len()),
            fix,
            UNSEEN,
        );
    }
    for table in exam.tables() {
        let weaker = if exam.source.heartbeat_table.as_ref() == Some(table) { NO_FRONTIER } else { UNSEEN };
        let (prefixes, known) = (exam.prefixes(), exam.database.as_ref().and_then(|database| database.find(table)));
        let expected = prefixes.first().zip(known).map(|(prefix, table)| topic_of(prefix, table));
        match topic(exam, kafka, probe, table).map(|topic| (topic, true)).or(expected.map(|topic| (topic, false))) {
            Some((topic, _)) if !kafka.subscribes_to(&topic) => {
                let message = format!("the topic of {} is not subscribed to", table.0);
                report.error("topics", message, format!("add {} to {setting}", quote(&topic)), weaker);
            }
            Some((_, true)) => {}
            _ if probe.spans.is_empty() => {}
            _ => {
                let fix =
                    format!("have the connector capture {}; if it does, the first row creates the topic", table.0);
                report.warn("topics", format!("{} has no topic", table.0), fix, weaker);
            }
        }
    }
    expiry(exam, kafka, probe, ledger, report);
    if let Some(signal) = &exam.settings.signal {
        let weaker = "F4: requests for a snapshot do not work";
        if !probe.topics.contains(&signal.topic) {
            let fix = format!("create the topic {}, with one partition", signal.topic);
            report.error("topics", "the signal topic does not exist", fix, weaker);
        } else if kafka.subscribes_to(&signal.topic) {
            let fix = format!("narrow {setting} so that it does not match {}", signal.topic);
            report.error(
                "topics",
                "the signal topic is subscribed to",
                fix,
                "F4: each signal is a dead letter and a doubt",
            );
        }
    }
    report.pass("topics", "every table's topic exists and is subscribed to");
}

fn expiry(exam: &Exam, kafka: &Settings, probe: &Probe, ledger: Option<&Ledger>, report: &mut Report) {
    let from_feed = exam.types.iter().filter(|ty| ty.values == ValuesFrom::Feed);
    let needs_start: BTreeSet<_> = from_feed.filter_map(|ty| topic(exam, kafka, probe, &ty.table)).collect();
    for (id, span) in &probe.spans {
        match ledger.and_then(|ledger| ledger.partitions.get(id)) {
            Some(stored) if stored.next_offset < span.start => {
                let message = format!("records of {} expired before Driftline read them", id.topic);
                let fix =
                    "keep `driftline serve` running or raise retention.ms, and take a snapshot for any feed values";
                report.warn("topics", message, fix, "F4: the feed vouches for nothing from before the gap");
            }
            None if span.start > 0 && needs_start.contains(&*id.topic) => {
                let fix = "have the connector take a new snapshot, and set cleanup.policy=compact on the topic";
                let weaker = "F4: a row whose last event has expired has no value to serve";
                report.warn("topics", format!("{} has lost its oldest records", id.topic), fix, weaker);
            }
            _ => {}
        }
    }
}
