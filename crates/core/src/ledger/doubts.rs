//! F4: raising epochs, no further than the cause reaches.

use std::cmp::Ordering;
use std::sync::Arc;

use super::Batch;
use crate::{Advance, Cause, Caveats, Doubt, DoubtCause, EntityType, Event, Streamed, Timestamp, TypeState};

impl<'a> Batch<'a> {
    /// From now, plus skew, the type's feed is taken to be complete again.
    pub fn doubt(&mut self, ty: &EntityType, cause: DoubtCause) {
        self.raise(ty, cause, self.horizon());
    }

    /// Notes when the source was asked for a snapshot, so that other replicas do not ask too.
    pub fn asked_for_snapshot(&mut self, at: Option<Timestamp>) {
        self.ledger.snapshot_asked_at = at;
    }

    pub(super) fn doubt_topic(&mut self, topic: &str, cause: DoubtCause) {
        for ty in self.reach_of(topic) {
            self.doubt(ty, cause);
        }
    }

    pub(super) fn raise(&mut self, ty: &EntityType, cause: DoubtCause, epoch: Timestamp) {
        let latest = self.ledger.latest;
        let state = self.state(ty);
        if state.doubt.is_some_and(|doubt| doubt.epoch >= epoch) {
            return;
        }
        state.doubt = Some(Doubt { cause, epoch });
        // The news of a gap can come by a slower partition than the events that follow the gap.
        if let Some(latest) = latest.filter(|&latest| latest > epoch) {
            state.reads_from = state.reads_from.max(latest);
        }
        self.effects.doubts.push((ty.name.clone(), cause));
    }

    /// The types that a topic may carry. One that is not known to be dedicated may carry any.
    pub(super) fn reach_of(&self, topic: &str) -> Vec<&'a Arc<EntityType>> {
        let seen = self.ledger.topics.get(topic);
        let named = |ty: &&Arc<EntityType>| ty.captured_tables().any(|table| table.names_topic(topic));
        let dedicated = seen.is_some_and(|seen| seen.dedicated)
            || self.types.iter().any(|ty| named(&ty))
            || self.source.heartbeat_table.as_ref().is_some_and(|table| table.names_topic(topic));
        let carried = |ty: &&Arc<EntityType>| named(ty) || seen.is_some_and(|seen| seen.types.contains(&ty.name));
        self.types.iter().filter(|ty| !dedicated || carried(ty)).collect()
    }

    pub(super) fn lose(&mut self, ty: &EntityType) -> bool {
        self.doubt(ty, DoubtCause::Undecodable);
        true
    }

    pub(super) fn truncate(&mut self, ty: &EntityType, event: &Event, at: Timestamp) -> bool {
        let done = self.committed_by(event, at);
        let truncate = Streamed { committed_at: at, position: event.position.clone() };
        let state = self.state(ty);
        let order = state.truncate_event.as_ref().map_or(Ordering::Greater, |last| {
            at.cmp(&last.committed_at).then(truncate.position_order(last).unwrap_or(Ordering::Greater))
        });
        // A repeat counts too: a snapshot taken in between did not include the truncate.
        if order.is_ge() {
            state.truncate_emitted = state.truncate_emitted.max(event.emitted_at.unwrap_or(at));
        }
        if order.is_le() {
            return false;
        }
        let cause = Cause { at: done, tx: event.tx, version: None };
        state.truncate = Advance { watermark: state.truncate.watermark.next(), cause: Some(cause) };
        state.truncate_event = Some(truncate);
        state.sweep.include(done);
        self.explain_rebuild(ty, done);
        self.raise(ty, DoubtCause::Truncate, done);
        true
    }

    /// Makes the ledger's types those of this process's configuration.
    ///
    /// Records of a type that was unknown, or mapped otherwise, went unmarked. While replicas with two configurations
    /// run side by side, each undoes the other's claim, and the type stays in doubt.
    pub(super) fn reconcile_types(&mut self) {
        let (types, now) = (self.types, self.now);
        let consumed = self.ledger.partitions.values().any(|partition| partition.last.is_some());
        for (name, state) in &mut self.ledger.types {
            if !types.iter().any(|ty| ty.name == *name) && state.mapping != Default::default() {
                *state = successor(state, TypeState::new(Default::default()));
            }
        }
        for ty in types {
            let known = self.ledger.types.get(&ty.name).is_some_and(|state| state.mapping == ty.mapping());
            let (origin, horizon) = (self.ledger.origin.unwrap_or(Timestamp::NEVER), self.horizon());
            let state = self.state(ty);
            if !known {
                *state = successor(state, TypeState { origin, ..TypeState::new(ty.mapping()) });
            }
            let since = &mut state.caveats.erasing_since;
            *since = ty.endings.erase_after.map(|_| since.unwrap_or(now));
            let relations = ty.belongs_to.iter().map(|relation| (relation.kind.clone(), relation.by.clone()));
            if !state.relations.iter().cloned().eq(relations.clone()) {
                state.relations = relations.collect();
                if consumed {
                    state.relations_from = horizon;
                    state.sweep.include(horizon);
                }
            }
            if !known && consumed {
                self.doubt(ty, DoubtCause::MappingChanged);
            }
        }
    }
}

/// Counters outlive a mapping, since stored reads and memories are compared with them.
fn successor(old: &TypeState, new: TypeState) -> TypeState {
    let counter = |advance: &Advance| Advance { watermark: advance.watermark, cause: None };
    let caveats = Caveats { has_merges: old.caveats.has_merges, ..Caveats::default() };
    TypeState { truncate: counter(&old.truncate), sweep: counter(&old.sweep), caveats, ..new }
}
