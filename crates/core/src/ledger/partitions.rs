//! Offsets, fences, and the gaps that offsets reveal.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Batch, Delivery, Progress};
use crate::{DoubtCause, Name, Phase, Timestamp};

/// Compaction leaves the active segment alone, so a consumer this close to the end has missed nothing to it.
const COMPACTION_HORIZON: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionId {
    pub topic: Name,
    pub number: i32,
}

/// Names one consumer's tenure of a partition (F2).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence(pub u64);

/// The last record applied. If its offset comes to hold another record, the topic has been re-created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub offset: i64,
    pub fingerprint: u64,
    /// The latest time on any record so far.
    pub newest: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub next_offset: i64,
    pub last: Option<Anchor>,
    pub fence: Fence,
    pub attested: Progress,
    /// Its log had lost its start before it was first read, and its first dated record has yet to come.
    headless: bool,
}

impl Batch<'_> {
    /// Takes a partition over. Writes under any earlier fence fail from here on.
    pub fn claim(&mut self, id: &PartitionId, fence: Fence) {
        self.partition(id).fence = fence;
    }

    /// Takes in every partition that the subscription has now. `known` are those the ledger had before the listing.
    pub fn list(&mut self, listed: &BTreeSet<PartitionId>, known: &BTreeSet<PartitionId>) {
        for id in known.difference(listed) {
            // Whatever it held beyond the last applied record went with it.
            if self.ledger.partitions.remove(id).is_some() {
                self.doubt_topic(&id.topic, DoubtCause::TopicRecreated);
            }
        }
        for id in listed {
            self.partition(id);
        }
    }

    /// The partition's log now starts at `low`. If that is past the stored offset, reading goes on from there.
    pub fn log_starts_at(&mut self, id: &PartitionId, low: i64, is_empty: bool) {
        let first_install = self.ledger.frontiers.is_empty();
        let partition = self.partition(id);
        if low <= partition.next_offset {
            return;
        }
        let unread = partition.next_offset == 0 || partition.headless;
        partition.next_offset = low;
        match (unread && first_install, is_empty) {
            (true, false) => partition.headless = true,
            (true, true) => self.doubt_topic(&id.topic, DoubtCause::LogStart),
            (false, _) => self.doubt_topic(&id.topic, DoubtCause::SkippedOffsets),
        }
    }

    /// The topic is a new one with the old name. Reading starts over, so that nothing is skipped.
    pub fn recreated(&mut self, id: &PartitionId) {
        let partition = self.partition(id);
        *partition = Partition { fence: partition.fence, ..Partition::default() };
        self.doubt_topic(&id.topic, DoubtCause::TopicRecreated);
    }

    /// The offsets below `position` hold nothing more to apply: commit markers, or aborted records.
    pub fn skip_to(&mut self, id: &PartitionId, position: i64) {
        let partition = self.partition(id);
        partition.next_offset = partition.next_offset.max(position);
    }

    /// The partition has been read to its end, so a dated first record will not come.
    pub fn caught_up(&mut self, id: &PartitionId) {
        if std::mem::take(&mut self.partition(id).headless) {
            self.doubt_topic(&id.topic, DoubtCause::LogStart);
        }
    }

    /// F11: call it before a record of a compacted topic is consumed. A delete that lay in a gap before the record may have
    /// gone with its tombstone, if the gap has been there for as long as the topic keeps those.
    pub fn mind_compaction(&mut self, delivery: &Delivery, tombstone_lifetime: Duration) {
        let ledger = &*self.ledger;
        let is_gap = |partition: &Partition| partition.last.is_some() && delivery.offset > partition.next_offset;
        let frontier = ledger.frontiers.get(&delivery.event.connector).or(ledger.frontiers.values().min());
        let caught_up = frontier.copied().or(ledger.later.began_at);
        let is_old = caught_up.is_some_and(|at| at + tombstone_lifetime < self.now);
        if is_old && ledger.partitions.get(&delivery.partition).is_some_and(is_gap) {
            self.doubt_topic(&delivery.partition.topic, DoubtCause::Compacted);
        }
    }

    pub(super) fn consumed_offset(&mut self, delivery: &Delivery) {
        self.ledger.later.began_at.get_or_insert(self.now);
        let (id, event) = (&delivery.partition, &delivery.event);
        let lagging = self.ledger.frontiers.values().min().is_none_or(|&at| at + COMPACTION_HORIZON < self.now);
        let dated = event.committed_at.is_some() && event.phase != Phase::Aside;
        let at = if dated {
            self.committed_by(event, self.time_of(event))
        } else {
            delivery.timestamp.unwrap_or(self.now).min(self.now)
        };
        let partition = self.partition(id);
        let compacted = lagging && delivery.offset > partition.next_offset;
        let headless = std::mem::take(&mut partition.headless);
        partition.record(delivery, delivery.timestamp);
        if !(headless || compacted) {
            return;
        }
        for ty in self.reach_of(&id.topic) {
            let state = self.state(ty);
            if compacted {
                state.digests_from = state.digests_from.max(at);
            }
            if headless {
                state.torn_at = state.torn_at.max(at);
                self.raise(ty, DoubtCause::LogStart, at);
            }
        }
    }

    /// Says whether a pushed record is new. A request may be retried, and a file replayed.
    pub(super) fn pushed_offset(&mut self, delivery: &Delivery) -> bool {
        let (id, event) = (&delivery.partition, &delivery.event);
        let time = event.emitted_at.max(event.committed_at).map(|time| time.min(self.horizon()));
        let Partition { next_offset, last, .. } = *self.partition(id);
        match last {
            Some(last) if delivery.offset < next_offset => {
                let replaced = delivery.offset == last.offset && delivery.fingerprint != last.fingerprint;
                if !(replaced || time > last.newest) {
                    return false;
                }
                self.recreated(id);
            }
            Some(_) if delivery.offset > next_offset => {
                // Requests carry all topics at once. A gap among the heartbeats means that whole requests were lost,
                // and a quiet table's topic may not show its own gap for a long time.
                let beats = self.source.heartbeat_table.as_ref().is_some_and(|table| table.names_topic(&id.topic));
                for ty in if beats { self.types.iter().collect() } else { self.reach_of(&id.topic) } {
                    self.doubt(ty, DoubtCause::SkippedOffsets);
                }
            }
            None if delivery.offset > 0 && matches!(event.phase, Phase::Snapshot { first: false, .. }) => {
                self.tear_snapshot(&id.topic, event);
            }
            _ => {}
        }
        self.partition(id).record(delivery, time);
        true
    }

    fn partition(&mut self, id: &PartitionId) -> &mut Partition {
        self.ledger.partitions.entry(id.clone()).or_default()
    }
}

impl Partition {
    fn record(&mut self, delivery: &Delivery, time: Option<Timestamp>) {
        let newest = self.last.and_then(|last| last.newest).max(time);
        self.last = Some(Anchor { offset: delivery.offset, fingerprint: delivery.fingerprint, newest });
        self.next_offset = delivery.offset.saturating_add(1);
    }
}
