//! Full snapshots: each is a sign of a gap (F4) and, once applied whole, a count of the rows that exist (F9).
//!
//! It is either only for the tables of its own connector (F11).

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Batch;
use crate::{Census, Doubt, DoubtCause, EntityType, Event, Name, Phase, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Snapshot {
    id: u64,
    run: Option<Name>,
    census: Census,
    /// The types that it has had rows of.
    types: BTreeSet<Name>,
    /// When its last row was emitted.
    ended: Option<Timestamp>,
    counted: bool,
}

/// A connector's latest snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Latest {
    snapshot: Snapshot,
    /// It is the first since Driftline asked for one, so its request had no filter.
    is_ours: bool,
    /// It followed an unfinished one of the same run, and its own first row has not come. It may be only the rest of that one.
    may_be_rest: bool,
}

impl Batch<'_> {
    /// The time that an event is compared with epochs by. All rows of one snapshot have the same.
    pub(super) fn place(&mut self, event: &Event) -> Timestamp {
        let at = self.time_of(event);
        let Phase::Snapshot { id, first, last } = event.phase else { return at };
        // A gap lasts until the snapshot begins, which a time in whole seconds can precede.
        let at = self.committed_by(event, at).min(at + Duration::from_secs(1));
        let emitted = event.emitted_at.unwrap_or(at);
        let follows = |known: &Snapshot| first && known.counted || known.ended.is_some_and(|end| at.min(emitted) > end);
        let newer = |known: &Snapshot| at > known.census.started && (known.id != id || follows(known));
        let latest = self.ledger.later.snapshots.get(&event.connector);
        if latest.is_none_or(|latest| newer(&latest.snapshot)) {
            self.begin_snapshot(event, id, Census { started: at, emitted });
        }
        // A lagging partition may still be delivering an earlier snapshot.
        let latest = self.ledger.later.snapshots.get_mut(&event.connector);
        let latest = latest.filter(|known| known.snapshot.id == id || known.snapshot.census.started == at);
        let Some(Latest { snapshot, may_be_rest, .. }) = latest else { return at };
        *may_be_rest &= !first;
        snapshot.census.emitted = snapshot.census.emitted.min(emitted);
        snapshot.ended = snapshot.ended.max(last.then_some(emitted));
        snapshot.types.extend(event.changes.iter().map(|change| change.entity_type.clone()));
        let started = snapshot.census.started;
        // A table may have come over from another connector.
        for ty in self.types.iter().filter(|ty| event.changes.iter().any(|change| change.entity_type == ty.name)) {
            self.raise(ty, DoubtCause::Snapshot, started);
        }
        started
    }

    /// A push feed began in the middle of this snapshot, so it cannot count the topic's rows.
    pub(super) fn tear_snapshot(&mut self, topic: &str, event: &Event) {
        let seen_from_start = matches!(
            (self.ledger.later.snapshots.get(&event.connector), event.phase),
            (Some(known), Phase::Snapshot { id, .. }) if known.snapshot.id == id
        );
        if !seen_from_start {
            let at = self.time_of(event);
            for ty in self.reach_of(topic) {
                let state = self.state(ty);
                state.torn_at = state.torn_at.max(at);
            }
        }
    }

    /// Once the frontier has passed a complete snapshot's start, all its rows have been applied.
    pub(super) fn take_censuses(&mut self) {
        let snapshots = self.ledger.later.snapshots.iter();
        let due = snapshots.filter(|(_, latest)| latest.snapshot.ended.is_some() && !latest.snapshot.counted);
        let due: Vec<_> = due.map(|(connector, latest)| (connector.clone(), latest.clone())).collect();
        for (connector, mut latest) in due {
            latest.snapshot.counted = self.take_census(&connector, &latest);
            self.ledger.later.snapshots.insert(connector, latest);
        }
        for state in self.ledger.types.values_mut().filter(|state| state.caveats.defects.filters_snapshots) {
            state.torn_at = state.census.map_or(state.torn_at, |census| census.started.max(state.torn_at));
        }
        let snapshots = self.ledger.later.snapshots.values().map(|latest| &latest.snapshot);
        self.ledger.snapshot = snapshots.max_by_key(|snapshot| snapshot.census.started).cloned();
    }

    /// Release 0.1.0 keeps only the newest snapshot of all, and does not say whose it is.
    pub(super) fn adopt_snapshot(&mut self) {
        let Some(snapshot) = self.ledger.snapshot.clone().filter(|_| self.ledger.later.snapshots.is_empty()) else {
            return;
        };
        let connectors = &self.ledger.connectors;
        let connector = snapshot.types.iter().find_map(|name| connectors.get(name)).cloned().unwrap_or_default();
        let is_ours = self.ledger.snapshot_asked_at.is_some();
        self.ledger.later.snapshots.insert(connector, Latest { snapshot, is_ours, may_be_rest: false });
    }

    fn begin_snapshot(&mut self, event: &Event, id: u64, census: Census) {
        let earlier = self.ledger.later.snapshots.get(&event.connector).map(|latest| &latest.snapshot);
        let may_be_rest = earlier.is_some_and(|earlier| earlier.ended.is_none() && earlier.run == event.run);
        let before = earlier.map(|earlier| earlier.census.started);
        let asked = self.ledger.snapshot_asked_at.map(|asked| asked - self.source.timing.max_clock_skew);
        let is_ours = asked.is_some_and(|asked| before < Some(asked) && asked <= census.started);
        let snapshot = Snapshot { id, run: event.run.clone(), census, types: [].into(), ended: None, counted: false };
        self.ledger.later.snapshots.insert(event.connector.clone(), Latest { snapshot, is_ours, may_be_rest });
        for ty in self.types {
            if self.may_be_of(ty, &event.connector) {
                self.raise(ty, DoubtCause::Snapshot, census.started);
            }
        }
    }

    /// Says whether all of the connector's types are done.
    fn take_census(&mut self, connector: &Name, Latest { snapshot, is_ours, may_be_rest }: &Latest) -> bool {
        let started = snapshot.census.started;
        // One taken in the middle of a run was asked for, and covers only what the request named.
        let on_request = snapshot.run.as_ref().is_some_and(|run| self.streamed_before(run, snapshot.census));
        let mut counted = true;
        for ty in self.types {
            if !self.may_be_of(ty, connector) {
                continue;
            }
            let is_own = self.ledger.connectors.get(&ty.name) == Some(connector);
            let state = self.state(ty);
            if state.frontier <= Some(started) {
                counted = false;
                continue;
            }
            if snapshot.types.contains(&ty.name) || is_own && !on_request && !state.columns.is_empty() {
                state.census = Some(snapshot.census);
            }
            if on_request && !is_ours || *may_be_rest {
                state.torn_at = state.torn_at.max(started);
                let own_doubt = state.doubt.as_mut().filter(|doubt| doubt.epoch == started);
                own_doubt.into_iter().for_each(|doubt| *doubt = Doubt { cause: DoubtCause::PartialSnapshot, ..*doubt });
            }
        }
        counted
    }

    /// A record that does not name its connector may be of any.
    fn may_be_of(&self, ty: &EntityType, connector: &Name) -> bool {
        self.ledger
            .connectors
            .get(&ty.name)
            .is_none_or(|own| own == connector || own.is_empty() || connector.is_empty())
    }
}
