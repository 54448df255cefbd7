//! One store transaction's worth of changes to a ledger and its marks.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Anchor, Chore, Ledger, Link, PartitionId};
use crate::{Digester, DoubtCause, EntityKey, EntityType, Event, Mark, Name, Op, Phase, Source};
use crate::{SourcePosition, Timestamp, TypeState};

/// A decoded record and where it came from.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub partition: PartitionId,
    pub offset: i64,
    /// The Kafka record's own time.
    pub timestamp: Option<Timestamp>,
    /// A hash of the record, to recognise it when it is read again.
    pub fingerprint: u64,
    pub event: Event,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordOutcome {
    Applied,
    /// Older than what its row already has (F9).
    Redelivered,
    /// It concerns no entity type, though it may be evidence of progress.
    Skipped,
    /// Its offset had been applied before.
    Duplicate,
    DeadLetter,
}

/// How an entity's mark was changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Applied {
    All,
    /// These fields advanced; there may be none.
    Fields(Vec<Name>),
}

/// What a batch did besides changing the ledger.
#[derive(Debug, Default)]
pub struct Effects {
    pub changed: BTreeMap<EntityKey, Applied>,
    /// Relations to dirty, each with the latest commit time among its children's events.
    pub relations: BTreeMap<EntityKey, Timestamp>,
    pub links: Vec<Link>,
    /// The marks of rows of views' inputs. No replica caches them.
    pub inputs: BTreeSet<EntityKey>,
    /// Work that is left to the background, each with the time at which it is due.
    pub chores: BTreeMap<(Chore, EntityKey), Timestamp>,
    pub doubts: Vec<(Name, DoubtCause)>,
    /// Events that turned up behind the frontier.
    pub late: u64,
    /// Events whose commit time is further in the future than clock skew allows.
    pub ahead: u64,
}

pub struct Batch<'a> {
    pub(super) source: &'a Source,
    pub(super) types: &'a [Arc<EntityType>],
    pub(super) ledger: &'a mut Ledger,
    /// Holds the mark of every entity that the batch's events name, if it has one.
    pub(super) marks: &'a mut HashMap<EntityKey, Mark>,
    pub(super) digester: &'a Digester,
    pub(super) now: Timestamp,
    pub(super) effects: Effects,
    /// Relations whose linked children are all among `marks`, and those whose parents this batch has deleted.
    pub(super) loaded_relations: BTreeSet<EntityKey>,
    pub(super) deleted_now: BTreeSet<EntityKey>,
    /// The latest delete that is to lead to an erasure, and its place in the log.
    pub(super) last_doomed: Option<(EntityKey, SourcePosition)>,
}

impl<'a> Batch<'a> {
    pub fn new(
        source: &'a Source,
        types: &'a [Arc<EntityType>],
        ledger: &'a mut Ledger,
        marks: &'a mut HashMap<EntityKey, Mark>,
        digester: &'a Digester,
        now: Timestamp,
    ) -> Self {
        let mut batch = Self {
            source,
            types,
            ledger,
            marks,
            digester,
            now,
            effects: Effects::default(),
            loaded_relations: BTreeSet::new(),
            deleted_now: BTreeSet::new(),
            last_doomed: None,
        };
        batch.reconcile_types();
        batch.adopt_snapshot();
        batch.drop_future_progress();
        batch
    }

    pub fn ledger(&self) -> &Ledger {
        self.ledger
    }

    /// Applies a record that Kafka delivered, in its partition's order.
    pub fn consume(&mut self, delivery: &Delivery) -> RecordOutcome {
        self.learn_topic(delivery);
        self.consumed_offset(delivery);
        let late = self.effects.late;
        let outcome = self.apply(delivery);
        self.witness(&delivery.event);
        // The frontier moved without this partition, as when the subscription has grown to include it.
        if self.effects.late > late && !self.is_attested(&delivery.partition) {
            self.doubt_topic(&delivery.partition.topic, DoubtCause::LateTopic);
        }
        outcome
    }

    /// Applies a pushed record. If `ordered`, everything emitted before it has been pushed too.
    pub fn push(&mut self, delivery: &Delivery, ordered: bool) -> RecordOutcome {
        self.learn_topic(delivery);
        if !self.pushed_offset(delivery) {
            return RecordOutcome::Duplicate;
        }
        let outcome = self.apply(delivery);
        self.witness(&delivery.event);
        if ordered {
            self.reach(&delivery.event);
        }
        outcome
    }

    /// Applies a record that has no offset. If it is a streamed one, everything emitted before it has come too.
    ///
    /// Nothing can show a gap here, and only its position can show a repeat (F9).
    pub fn receive(&mut self, delivery: &Delivery) -> RecordOutcome {
        let (id, event) = (&delivery.partition, &delivery.event);
        // The anchor says only that records have been applied, which a type that is added later has missed.
        let anchor = Anchor { offset: 0, fingerprint: 0, newest: None };
        let is_first = self.ledger.partitions.entry(id.clone()).or_default().last.replace(anchor).is_none();
        if is_first && matches!(event.phase, Phase::Snapshot { first: false, .. }) {
            self.tear_snapshot(&id.topic, event);
        }
        let outcome = self.apply(delivery);
        self.witness(event);
        self.reach(event);
        outcome
    }

    /// Any entity of a type whose values are read may have changed. The changes must be visible to the reader by now.
    ///
    /// This dirties every read of the type as a truncate does, but does not say that any row is gone.
    pub fn overflow(&mut self, ty: &EntityType) {
        let committed = self.now - self.source.timing.visibility() - self.source.timing.max_lag;
        let state = self.state(ty);
        state.truncate.include(committed);
        state.sweep.include(committed);
    }

    pub fn finish(mut self) -> Effects {
        self.dirty_orphans();
        self.publish_frontiers();
        self.take_censuses();
        self.effects
    }

    fn apply(&mut self, delivery: &Delivery) -> RecordOutcome {
        let event = &delivery.event;
        self.note_time(event);
        let at = self.place(event);
        self.follow_commits(event, at);
        let mut outcome = RecordOutcome::Skipped;
        for change in &event.changes {
            let Some(ty) = self.types.iter().find(|ty| ty.name == change.entity_type) else { continue };
            if event.phase != Phase::Aside && self.ledger.connectors.get(&ty.name) != Some(&event.connector) {
                self.assign(ty, &event.connector, at);
            }
            let applied = match &change.op {
                Op::Lost => self.lose(ty),
                Op::Truncate => self.truncate(ty, event, at),
                Op::Alter(alteration) => self.alter(ty, event, alteration),
                Op::Input(input) => self.change_input(ty, event, input, change.key(&self.source.tenant), at),
                op => self.mark(ty, event, op, at),
            };
            outcome = if applied || outcome == RecordOutcome::Applied {
                RecordOutcome::Applied
            } else {
                RecordOutcome::Redelivered
            };
        }
        match &event.fault {
            Some(fault) => {
                if fault.anonymous {
                    self.doubt_topic(&delivery.partition.topic, DoubtCause::Undecodable);
                }
                RecordOutcome::DeadLetter
            }
            None => outcome,
        }
    }

    /// The time that an event counts as having. What has arrived cannot have committed later than now, plus skew.
    pub(super) fn time_of(&self, event: &Event) -> Timestamp {
        event.committed_at.or(event.emitted_at).unwrap_or(self.now).min(self.horizon())
    }

    /// A time that is surely no earlier than the commit of an event that counts as having time `at`.
    pub(super) fn committed_by(&self, event: &Event, at: Timestamp) -> Timestamp {
        if event.rough_time { event.emitted_at.unwrap_or(self.now).min(self.horizon()).max(at) } else { at }
    }

    /// The latest that any clock can read at this moment.
    pub(super) fn horizon(&self) -> Timestamp {
        self.now + self.source.timing.max_clock_skew
    }

    pub(super) fn state(&mut self, ty: &EntityType) -> &mut TypeState {
        self.ledger.state(ty)
    }

    fn note_time(&mut self, event: &Event) {
        if event.phase == Phase::Aside {
            return;
        }
        self.effects.ahead += u64::from(event.committed_at > Some(self.horizon()));
        let at = self.time_of(event);
        let at = if event.phase == Phase::Streamed { self.committed_by(event, at) } else { at };
        // Partitions are read in any order, so the first event is known only once there is a frontier.
        if self.ledger.frontiers.is_empty() && self.ledger.origin.is_none_or(|origin| at < origin) {
            self.ledger.origin = Some(at);
            self.ledger.types.values_mut().for_each(|state| state.origin = at);
        }
        if event.phase == Phase::Streamed {
            self.ledger.latest = self.ledger.latest.max(Some(at));
        }
    }

    fn learn_topic(&mut self, delivery: &Delivery) {
        let topic = self.ledger.topics.entry(delivery.partition.topic.clone()).or_default();
        topic.dedicated |= delivery.event.own_topic;
        for change in &delivery.event.changes {
            if !topic.types.contains(&change.entity_type) {
                topic.types.insert(change.entity_type.clone());
            }
        }
    }
}

impl Ledger {
    /// The state of a type, which starts blank.
    pub fn state(&mut self, ty: &EntityType) -> &mut TypeState {
        self.types.entry(ty.name.clone()).or_insert_with(|| TypeState::new(ty.mapping()))
    }
}
