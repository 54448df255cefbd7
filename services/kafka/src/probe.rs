//! A look at the brokers and at the newest records of some topics, for setting Driftline up.
//!
//! It assigns partitions to itself and commits nothing, so no consumer group ever learns of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use driftline_core::PartitionId;
use driftline_feeds::Record;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Message, Offset};
use regex::Regex;

use crate::Settings;
use crate::context::Context;
use crate::fetcher::record;
use crate::membership::{Offsets, list_of, offsets_of};

const POLL: Duration = Duration::from_millis(50);

/// No message holds the value of a setting.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ProbeError(String);

impl From<KafkaError> for ProbeError {
    fn from(error: KafkaError) -> Self {
        Self(match error {
            KafkaError::ClientConfig(_, _, name, _) => format!("librdkafka does not accept the value of {name}"),
            other => other.to_string(),
        })
    }
}

/// The offsets that a partition holds: from `start`, up to but not including `end`.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: i64,
    pub end: i64,
}

impl Settings {
    pub fn subscribes_to(&self, topic: &str) -> bool {
        let matches =
            |pattern: &str| pattern.starts_with('^') && Regex::new(pattern).is_ok_and(|it| it.is_match(topic));
        self.topics.iter().any(|wanted| wanted == topic || matches(wanted))
    }
}

pub struct Probe {
    /// Every topic that these credentials can see.
    pub topics: BTreeSet<String>,
    /// The partitions of the subscribed ones.
    pub spans: BTreeMap<PartitionId, Span>,
    client: Arc<BaseConsumer<Context>>,
    timeout: Duration,
}

impl Probe {
    /// `timeout` bounds each request, here and later.
    pub async fn connect(settings: &Settings, timeout: Duration) -> Result<Self, ProbeError> {
        let settings = settings.clone();
        blocking(move || Self::list(&settings, timeout)).await
    }

    fn list(settings: &Settings, timeout: Duration) -> Result<Self, ProbeError> {
        let mut config = settings.fetcher();
        // librdkafka assigns partitions only if it has a group id. This one shares the service's prefix, for ACLs.
        config.set("group.id", format!("{}-probe", settings.group_id)).set("auto.offset.reset", "earliest");
        config.set_log_level(RDKafkaLogLevel::Emerg);
        let client = Context::consumer(settings, &config)?;
        let metadata = client.fetch_metadata(None, timeout).map_err(|error| explain(&client, error))?;

        let topics = metadata.topics().iter().map(|topic| topic.name().to_owned()).collect();
        let subscribed = metadata.topics().iter().filter(|topic| settings.subscribes_to(topic.name()));
        let ids: Vec<_> = subscribed
            .flat_map(|topic| {
                topic
                    .partitions()
                    .iter()
                    .map(|partition| PartitionId { topic: topic.name().into(), number: partition.id() })
            })
            .collect();
        let edge = |offset: Offset| {
            if ids.is_empty() {
                return Ok(Offsets::new());
            }
            let wanted = list_of(ids.iter().map(|id| (id.clone(), offset)))?;
            offsets_of(&client.offsets_for_times(wanted, timeout)?)
        };
        let (starts, ends) = (edge(Offset::Beginning)?, edge(Offset::End)?);
        let spans =
            starts.into_iter().filter_map(|(id, start)| Some((id.clone(), Span { start, end: *ends.get(&id)? })));
        Ok(Self { topics, spans: spans.collect(), client: Arc::new(client), timeout })
    }

    /// Up to `each` of the newest records of every subscribed partition, or as many as come in time.
    pub async fn tail(&self, each: i64) -> Result<Vec<Record>, ProbeError> {
        let held = || self.spans.iter().filter(|(_, span)| span.end > span.start);
        let starts: Offsets = held().map(|(id, span)| (id.clone(), span.start.max(span.end - each))).collect();
        let ends: Offsets = held().map(|(id, span)| (id.clone(), span.end)).collect();
        let (client, timeout) = (self.client.clone(), self.timeout);
        blocking(move || {
            let mut records = Vec::new();
            read(&client, starts, timeout, |record| {
                records.extend(record.filter(|record| {
                    let id = PartitionId { topic: record.topic.clone(), number: record.partition };
                    ends.get(&id).is_some_and(|&end| record.offset < end)
                }));
                // A position, unlike a record's offset, also passes a transaction's closing marker.
                let positions = offsets_of(&client.position()?)?;
                Ok(ends.iter().all(|(id, end)| positions.get(id).is_some_and(|position| position >= end)))
            })?;
            Ok(records)
        })
        .await
    }

    /// Waits for a record of `topic` that is written from now on, and that `pick` makes something of.
    pub async fn watch<T: Send + 'static>(
        &self,
        topic: &str,
        pick: impl Fn(&Record) -> Option<T> + Send + 'static,
    ) -> Result<Option<T>, ProbeError> {
        let ids: Vec<_> = self.spans.keys().filter(|id| *id.topic == *topic).cloned().collect();
        let (client, timeout) = (self.client.clone(), self.timeout);
        blocking(move || {
            let ends = client.offsets_for_times(list_of(ids.into_iter().map(|id| (id, Offset::End)))?, timeout)?;
            let mut picked = None;
            read(&client, offsets_of(&ends)?, timeout, |record| {
                picked = record.as_ref().and_then(&pick);
                Ok(picked.is_some())
            })?;
            Ok(picked)
        })
        .await
    }
}

/// Hands over each record, and `None` whenever there is none, until `take` has had enough or the time is up.
fn read(
    client: &BaseConsumer<Context>,
    starts: Offsets,
    timeout: Duration,
    mut take: impl FnMut(Option<Record>) -> Result<bool, KafkaError>,
) -> Result<(), ProbeError> {
    client.assign(&list_of(starts.into_iter().map(|(id, offset)| (id, Offset::Offset(offset))))?)?;
    let began = Instant::now();
    while began.elapsed() < timeout {
        let next = match client.poll(POLL) {
            Some(Ok(message)) => {
                Some(record(&PartitionId { topic: message.topic().into(), number: message.partition() }, &message))
            }
            Some(Err(error)) if error.rdkafka_error_code() == Some(RDKafkaErrorCode::TopicAuthorizationFailed) => {
                return Err(error.into());
            }
            _ => None,
        };
        if take(next)? {
            break;
        }
    }
    Ok(client.unassign()?)
}

/// A request that fails says only that it timed out. The cause is waiting in the client's queue.
fn explain(client: &BaseConsumer<Context>, error: KafkaError) -> ProbeError {
    for _ in 0..100 {
        drop(client.poll(Duration::ZERO));
    }
    client.context().heard().complaint.take().map_or_else(|| error.into(), ProbeError)
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ProbeError> + Send + 'static,
) -> Result<T, ProbeError> {
    tokio::task::spawn_blocking(work).await.map_err(|_| ProbeError("the Kafka client panicked".into()))?
}
