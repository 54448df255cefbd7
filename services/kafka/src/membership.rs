//! The consumer group, which only decides who reads what, and the questions put to the brokers.
//!
//! Records come through a separate client (see `fetcher`), so a listing never queues behind a fetch, and a rebalance
//! never moves a position.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use driftline_core::{Name, PartitionId};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{Offset, TopicPartitionList};
use regex::Regex;

use crate::Settings;
use crate::context::Context;
use crate::error::ConsumerError;

const TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) type Offsets = BTreeMap<PartitionId, i64>;

pub(crate) struct Membership {
    client: BaseConsumer<Context>,
    names: Vec<String>,
    patterns: Vec<Regex>,
    subscribed: BTreeSet<Name>,
}

pub(crate) fn list_of(
    offsets: impl IntoIterator<Item = (PartitionId, Offset)>,
) -> Result<TopicPartitionList, KafkaError> {
    let mut list = TopicPartitionList::new();
    offsets.into_iter().try_for_each(|(id, offset)| list.add_partition_offset(&id.topic, id.number, offset))?;
    Ok(list)
}

/// Leaves out the partitions that have no offset.
pub(crate) fn offsets_of(list: &TopicPartitionList) -> Result<Offsets, KafkaError> {
    let mut offsets = Offsets::new();
    for element in list.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            offsets.insert(PartitionId { topic: element.topic().into(), number: element.partition() }, offset);
        }
    }
    Ok(offsets)
}

impl Membership {
    pub fn new(settings: &Settings) -> Result<Self, ConsumerError> {
        let (patterns, names): (Vec<_>, _) = settings.topics.iter().cloned().partition(|topic| topic.starts_with('^'));
        let patterns = patterns.iter().map(|pattern| Regex::new(pattern)).collect::<Result<_, _>>()?;
        let client = Context::consumer(settings, &settings.member())?;
        Ok(Self { client, names, patterns, subscribed: BTreeSet::new() })
    }

    /// Serves the group's events, and returns the partitions that are this member's now.
    pub fn assignment(&self) -> Result<BTreeSet<PartitionId>, KafkaError> {
        loop {
            match self.client.poll(Duration::ZERO) {
                Some(Err(fatal @ KafkaError::MessageConsumptionFatal(_))) => return Err(fatal),
                None if !std::mem::take(&mut self.client.context().heard().served) => break,
                _ => {}
            }
        }
        let assigned = self.client.assignment()?;
        let id = |element: &rdkafka::topic_partition_list::TopicPartitionListElem<'_>| PartitionId {
            topic: element.topic().into(),
            number: element.partition(),
        };
        Ok(assigned.elements().iter().map(id).collect())
    }

    /// Why the group keeps this member out, if it does.
    pub fn refusal(&self) -> Option<String> {
        self.client.context().heard().refusal.clone()
    }

    /// Asks the brokers which partitions the source has now, and subscribes to any new topic at once.
    pub fn partitions(&mut self) -> Result<BTreeSet<PartitionId>, ConsumerError> {
        let metadata = self.client.fetch_metadata(None, TIMEOUT).map_err(|error| {
            let _ = self.assignment();
            let complaint = self.client.context().heard().complaint.clone();
            ConsumerError::Listing(complaint.unwrap_or_else(|| error.to_string()))
        })?;
        self.client.context().heard().complaint = None;
        let wanted =
            |name: &str| self.names.iter().any(|own| own == name) || self.patterns.iter().any(|own| own.is_match(name));
        let mut partitions = BTreeSet::new();
        for topic in metadata.topics().iter().filter(|topic| wanted(topic.name())) {
            if topic.error().is_some() || topic.partitions().is_empty() {
                return Err(ConsumerError::Listing(format!("topic {} is not available", topic.name())));
            }
            let name = Name::from(topic.name());
            partitions
                .extend(topic.partitions().iter().map(|each| PartitionId { topic: name.clone(), number: each.id() }));
        }
        let topics: BTreeSet<_> = partitions.iter().map(|id| id.topic.clone()).collect();
        if topics != self.subscribed {
            if topics.is_empty() {
                self.client.unsubscribe();
            } else {
                self.client.subscribe(&topics.iter().map(|topic| &**topic).collect::<Vec<_>>())?;
            }
            self.subscribed = topics;
        }
        Ok(partitions)
    }

    /// Where each partition's log starts and ends.
    pub fn bounds<'a>(
        &self,
        partitions: impl Iterator<Item = &'a PartitionId> + Clone,
    ) -> Result<(Offsets, Offsets), ConsumerError> {
        let all = |offset| self.offsets_at(partitions.clone().map(|id| (id.clone(), offset)));
        let (starts, ends) = (all(Offset::Beginning)?, all(Offset::End)?);
        match partitions.clone().find(|id| !(starts.contains_key(id) && ends.contains_key(id))) {
            Some(id) => Err(ConsumerError::Listing(format!("no offsets were given for topic {}", id.topic))),
            None => Ok((starts, ends)),
        }
    }

    /// A plain offset stands for a time in milliseconds, and gives the first record at or after it.
    pub fn offsets_at(&self, asked: impl IntoIterator<Item = (PartitionId, Offset)>) -> Result<Offsets, KafkaError> {
        let asked = list_of(asked)?;
        if asked.count() == 0 {
            Ok(Offsets::new())
        } else {
            offsets_of(&self.client.offsets_for_times(asked, TIMEOUT)?)
        }
    }

    /// The store holds the offsets that count. These are a copy for lag tools, so a failure does not matter.
    pub fn publish(&self, offsets: impl IntoIterator<Item = (PartitionId, i64)>) {
        let list = list_of(offsets.into_iter().map(|(id, offset)| (id, Offset::Offset(offset))));
        if let Some(list) = list.ok().filter(|list| list.count() > 0) {
            let _ = self.client.commit(&list, CommitMode::Async);
        }
    }
}
