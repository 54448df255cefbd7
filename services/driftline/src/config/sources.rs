//! `[sources.*]`: feeds, readers and the timing that the promise assumes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use driftline_core::{Name, Source, Timing, Transport};
use driftline_feeds::webhook::Preset;

use super::cursor::{Node, Section};
use super::kafka::{self, Groups};
use super::{Signal, SourceSettings, webhook};

const WATCH_INTERVAL: Duration = Duration::from_millis(500);

/// Debezium's is the one format that is not a webhook's.
const FORMATS: [(&str, Option<Preset>); 7] = [
    ("debezium", None),
    ("zendesk", Some(Preset::Zendesk)),
    ("hubspot", Some(Preset::HubSpot)),
    ("jira", Some(Preset::Jira)),
    ("salesforce", Some(Preset::Salesforce)),
    ("standard-webhooks", Some(Preset::StandardWebhooks)),
    ("webhook", Some(Preset::Own)),
];

pub(super) fn read(table: Section) -> (Vec<Arc<Source>>, BTreeMap<Name, SourceSettings>) {
    let (mut sources, mut all_settings, mut groups) = (Vec::new(), BTreeMap::new(), Groups::new());
    for node in table.entries() {
        let (name, table) = (node.key_as_name(), node.section());
        let (kafka, reader) = (table.section("kafka"), table.section("reader"));
        let (feed, preset) = feed(&table, &kafka);
        let source = Source {
            name: name.clone(),
            tenant: table.optional("tenant", Node::name).unwrap_or_else(|| "default".into()),
            feed,
            heartbeat_table: table.optional("heartbeat_table", Node::table_name),
            timing: timing(&table, &reader),
        };
        let settings = SourceSettings {
            kafka: kafka.exists().then(|| kafka::read(&kafka, &name, &mut groups)),
            reader: reader.exists().then(|| super::reader::settings(&reader)),
            webhook: webhook::read(&webhook_table(&table, feed, preset), &name, preset),
            dead_letter_payloads: table.optional("dead_letter_payloads", Node::flag).unwrap_or(false),
            audit_rate: table.optional("audit_rate", Node::rate).unwrap_or(1.0),
            write_heartbeat: table.optional("heartbeat_interval", Node::period),
            heartbeat_url: table.optional("heartbeat_url", super::reader::url),
            signal: signal(table.section("signal")),
            connect_url: table.optional("connect_url", super::reader::http_url),
            watch_interval: table.optional("watch_interval", Node::duration).unwrap_or(WATCH_INTERVAL),
        };
        check_parts_fit(&table, &source, &settings);
        sources.push(Arc::new(source));
        all_settings.insert(name, settings);
    }
    (sources, all_settings)
}

/// A feed with a bad or missing format still counts as one, so that the mistake is reported only once.
fn feed(table: &Section, kafka: &Section) -> (Option<Transport>, Option<Preset>) {
    let format = |node: &Node| node.choice(&FORMATS);
    if kafka.exists() {
        let advice = r#"a source with a kafka table needs one, such as format = "debezium""#;
        return (Some(Transport::Kafka), table.required("format", advice, format).flatten());
    }
    (table.get("format").map(|_| Transport::Push), table.optional("format", format).flatten())
}

fn webhook_table<'a>(source: &Section<'a>, feed: Option<Transport>, preset: Option<Preset>) -> Section<'a> {
    let table = source.section("webhook");
    match feed {
        Some(Transport::Kafka) => table.forbid("secret", "records from Kafka are not signed; remove it"),
        Some(Transport::Push) => {}
        None => source.forbid("webhook", "describes a feed, and this source has none; add a format"),
    }
    if preset == Some(Preset::Own) && !table.exists() {
        source.report(r#"has format = "webhook" but no mapping; add a webhook table with `type` and `ids`"#);
    }
    table
}

fn timing(table: &Section, reader: &Section) -> Timing {
    let default = Timing::default();
    Timing {
        settle: table.optional("settle", Node::duration).unwrap_or(default.settle),
        max_clock_skew: table.optional("max_clock_skew", Node::duration).unwrap_or(default.max_clock_skew),
        max_commit_wait: table.optional("max_commit_wait", Node::duration).unwrap_or(default.max_commit_wait),
        reverify_after: table.optional("reverify_after", Node::period).unwrap_or(default.reverify_after),
        max_lag: reader.optional("max_lag", Node::duration).unwrap_or(default.max_lag),
    }
}

fn signal(table: Section) -> Option<Signal> {
    let topic = table.required("topic", "give the connector's signal.kafka.topic", Node::text);
    let connector = table.required("connector", "give the connector's topic.prefix", Node::text);
    Some(Signal { topic: topic?, connector: connector? })
}

fn check_parts_fit(table: &Section, source: &Source, settings: &SourceSettings) {
    if source.feed.is_none() {
        if table.exists() && settings.reader.is_none() {
            table.report(r#"has neither a feed nor a reader; add format = "debezium", a reader table, or both"#);
        }
        table.forbid("heartbeat_table", r#"needs a feed to carry the heartbeat; add format = "debezium""#);
    }
    if settings.webhook.mapping.is_some() {
        if settings.reader.is_none() {
            table.report("has no reader, and webhooks only say what to read again; add a reader table");
        }
        table.forbid("heartbeat_table", "webhooks arrive in any order, so a heartbeat proves nothing; remove it");
    }
    if source.feed.is_none() || settings.webhook.mapping.is_some() {
        table.forbid("connect_url", r#"is for watching a Debezium connector; add format = "debezium", or remove it"#);
    }
    if settings.kafka.is_none() {
        table.forbid("signal", "signals are sent through Kafka; add a kafka table to this source");
    }
    if table.get("heartbeat_table").is_none() {
        table.forbid("heartbeat_interval", "needs a table to write to; add heartbeat_table");
    }
    if table.get("heartbeat_interval").is_none() {
        table.forbid("heartbeat_url", "is used only to write the heartbeat row; add heartbeat_interval, or remove it");
    }
    if table.get("heartbeat_url").is_none() && settings.reader.is_none() {
        table.forbid("heartbeat_interval", "needs a connection to write with; add a SQL reader or heartbeat_url");
    }
}
