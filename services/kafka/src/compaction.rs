//! How long each topic keeps tombstones, which decides whether a gap in it may have hidden a delete (F11).

use std::collections::HashMap;
use std::time::Duration;

use driftline_core::{Name, PartitionId};
use driftline_ingest::Decoded;
use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::client::DefaultClientContext;

use crate::Settings;
use crate::consumer::Consumer;

/// Kafka's default, for a topic whose settings may not be read.
const USUAL_LIFETIME: Duration = Duration::from_hours(24);
const TIMEOUT: Duration = Duration::from_secs(2);

/// By topic, for as long as a tenure lasts. `None` is a topic that is not compacted.
pub(crate) type TombstoneLifetimes = HashMap<Name, Option<Duration>>;

impl Consumer {
    /// Asks the brokers about the topics in which these records leave a gap.
    pub fn learn_tombstone_lifetimes(&mut self, records: &[Decoded]) {
        let held = self.fetcher.iter().flat_map(|fetcher| &fetcher.held);
        let mut expected: HashMap<&PartitionId, i64> = held.map(|(id, held)| (id, held.next_offset)).collect();
        for delivery in records.iter().map(|record| &record.delivery) {
            let topic = &delivery.partition.topic;
            let is_gap = expected.insert(&delivery.partition, delivery.offset + 1) < Some(delivery.offset);
            if is_gap && !self.tombstone_lifetimes.contains_key(topic) {
                let lifetime = self.runtime.block_on(ask(&self.settings, topic)).unwrap_or(Some(USUAL_LIFETIME));
                self.tombstone_lifetimes.insert(topic.clone(), lifetime);
            }
        }
    }
}

/// The outer `None` is a question that was not answered.
async fn ask(settings: &Settings, topic: &str) -> Option<Option<Duration>> {
    // This kind of client is never asked for a token.
    if settings.tokens.is_some() {
        return None;
    }
    let admin: AdminClient<DefaultClientContext> = settings.client(&[]).create().ok()?;
    let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
    let described = admin.describe_configs([&ResourceSpecifier::Topic(topic)], &options).await.ok()?.pop()?.ok()?;
    let setting = |name: &str| described.get(name)?.value.as_deref();
    if !setting("cleanup.policy")?.contains("compact") {
        return Some(None);
    }
    Some(Some(Duration::from_millis(setting("delete.retention.ms")?.parse().ok()?)))
}
