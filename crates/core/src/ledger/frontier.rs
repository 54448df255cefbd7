//! F3: the frontier needs a commit.
//!
//! A streamed event with commit time T is a *candidate*. The connector sent all earlier changes before it, but they
//! may still be in its buffers. A later event of the same run, emitted `settle` afterwards, shows that the run lived
//! long enough to flush them, and T is then *settled*. A consumer that reads a settled T, then lists the true ends of
//! its partitions, and applies them to those ends, *attests* T for them. The frontier is the least T attested by all.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Batch, PartitionId};
use crate::{Census, DoubtCause, EntityType, Event, Name, Phase, Timestamp};

/// A time for each connector.
pub type Progress = BTreeMap<Name, Timestamp>;

/// Earlier runs matter only while a lagging partition still delivers their events.
const RUNS_KEPT: usize = 16;
/// Progress that is this far ahead of the clock was made while the clocks were wrong.
const SURELY_FUTURE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Run {
    connector: Name,
    id: Option<Name>,
    first_commit: Timestamp,
    last_emit: Timestamp,
    /// Emit time and frontier, oldest first.
    candidates: VecDeque<(Timestamp, Timestamp)>,
}

fn raise(progress: &mut Progress, connector: &Name, to: Timestamp) {
    match progress.get_mut(connector) {
        Some(time) => *time = to.max(*time),
        None => drop(progress.insert(connector.clone(), to)),
    }
}

impl Batch<'_> {
    /// These partitions have been applied up to a listing that began after `settled` was read from the ledger.
    ///
    /// Pass the same listing to [`Batch::list`] first, so that a partition it found holds the frontier back.
    pub fn attest(&mut self, partitions: &[PartitionId], settled: &Progress) {
        for id in partitions {
            if let Some(partition) = self.ledger.partitions.get_mut(id) {
                settled.iter().for_each(|(connector, &time)| raise(&mut partition.attested, connector, time));
            }
        }
        for connector in settled.keys() {
            let attested = self.ledger.partitions.values().map(|partition| partition.attested.get(connector));
            if let Some(&least) = attested.min().flatten() {
                raise(&mut self.ledger.frontiers, connector, least);
            }
        }
    }

    pub(super) fn witness(&mut self, event: &Event) {
        let (Some(candidate), Some(commit)) = (self.candidate(event), event.committed_at) else { return };
        let runs = &mut self.ledger.runs;
        let first_emits = &mut self.ledger.later.first_emits;
        let known = runs.iter().position(|run| run.connector == event.connector && run.id == event.run);
        let n = known.unwrap_or_else(|| {
            if runs.len() == RUNS_KEPT {
                runs.remove(0);
                first_emits.retain(|id, _| runs.iter().any(|run| run.id.as_ref() == Some(id)));
            }
            first_emits.extend(event.run.clone().map(|id| (id, event.emitted_at.unwrap_or(Timestamp::NEVER))));
            let (connector, id) = (event.connector.clone(), event.run.clone());
            runs.push(Run { connector, id, first_commit: commit, last_emit: Timestamp::NEVER, candidates: [].into() });
            runs.len() - 1
        });
        if let Some(first) = event.run.as_ref().and_then(|id| first_emits.get_mut(id)) {
            *first = event.emitted_at.unwrap_or(Timestamp::NEVER).min(*first);
        }
        let (settle, horizon) = (self.source.timing.settle, self.now + self.source.timing.max_clock_skew);
        let run = &mut runs[n];
        run.first_commit = run.first_commit.min(commit);
        let Some(emitted) = event.emitted_at.filter(|&emitted| emitted <= horizon) else { return };
        run.last_emit = run.last_emit.max(emitted);
        // A few candidates for each `settle` are enough.
        if run.candidates.back().is_none_or(|&(last, _)| emitted > last + settle / 8) {
            run.candidates.push_back((emitted, candidate));
        }
        let last_emit = run.last_emit;
        while let Some((_, time)) = run.candidates.pop_front_if(|(at, _)| *at < last_emit && *at + settle <= last_emit)
        {
            raise(&mut self.ledger.settled, &event.connector, time);
        }
    }

    /// In an ordered push feed a candidate is enough.
    pub(super) fn reach(&mut self, event: &Event) {
        if let Some(time) = self.candidate(event) {
            raise(&mut self.ledger.frontiers, &event.connector, time);
        }
    }

    /// The type's events come from this connector, which has just sent one of time `at`.
    pub(super) fn assign(&mut self, ty: &EntityType, connector: &Name, at: Timestamp) {
        self.ledger.connectors.insert(ty.name.clone(), connector.clone());
        // F11: the source's origin may be another connector's, from before this one captured anything.
        if self.ledger.runs.iter().any(|run| run.connector != *connector) {
            let own = self.ledger.runs.iter().filter(|run| run.connector == *connector);
            let began = own.map(|run| run.first_commit).fold(at, Timestamp::min);
            let state = self.state(ty);
            state.reads_from = state.reads_from.max(began);
        }
    }

    pub(super) fn publish_frontiers(&mut self) {
        for ty in self.types {
            let frontiers = &self.ledger.frontiers;
            // The inputs of a view may have several connectors.
            let frontier = match self.ledger.connectors.get(&ty.name).filter(|_| !ty.is_view()) {
                Some(connector) => frontiers.get(connector).copied(),
                None => frontiers.values().min().copied(),
            };
            self.settle_rebuild(ty, frontier);
            let limit = self.checked_until(ty);
            self.ledger.state(ty).frontier =
                frontier.map(|frontier| limit.map_or(frontier, |limit| limit.min(frontier)));
        }
    }

    /// F11: a frontier only rises, so one that is in the future would vouch for all that happens until then.
    pub(super) fn drop_future_progress(&mut self) {
        let limit = self.horizon() + SURELY_FUTURE;
        let ledger = &mut *self.ledger;
        if ledger.frontiers.values().chain(ledger.settled.values()).all(|&time| time <= limit) {
            return;
        }
        ledger.frontiers.clear();
        ledger.settled.clear();
        ledger.runs.clear();
        ledger.latest = None;
        ledger.later.furthest.clear();
        ledger.partitions.values_mut().for_each(|partition| partition.attested.clear());
        for ty in self.types {
            self.doubt(ty, DoubtCause::ClockReset);
        }
    }

    /// Whether an earlier run had streamed this event's commit, and had ended, before `emitted`.
    pub(super) fn was_a_repeat(&self, event: &Event, emitted: Timestamp) -> bool {
        let mut others = self.ledger.runs.iter().filter(|run| run.connector == event.connector && run.id != event.run);
        others.any(|run| {
            let spans_it = Some(run.first_commit) <= event.committed_at && Some(run.last_emit) >= event.committed_at;
            spans_it && run.last_emit < emitted
        })
    }

    pub(super) fn is_attested(&self, partition: &PartitionId) -> bool {
        self.ledger.partitions.get(partition).is_some_and(|partition| !partition.attested.is_empty())
    }

    /// Whether this run was streaming before the snapshot. An earlier commit does not show that by itself: what commits while
    /// a first snapshot is being set up is streamed after it.
    pub(super) fn streamed_before(&self, run: &Name, snapshot: Census) -> bool {
        let before = snapshot.started - self.source.timing.max_clock_skew;
        let has_earlier_commit = |known: &Run| known.id.as_ref() == Some(run) && known.first_commit < before;
        let first_emit = self.ledger.later.first_emits.get(run);
        self.ledger.runs.iter().any(has_earlier_commit) && first_emit.is_none_or(|first| *first <= snapshot.emitted)
    }

    fn candidate(&self, event: &Event) -> Option<Timestamp> {
        // A commit time from the future would vouch for changes that have not happened yet.
        let commit = event.committed_at.filter(|&at| event.phase == Phase::Streamed && at <= self.horizon())?;
        // Strictly earlier even with no skew: more events of the same commit may follow.
        Some(commit - self.source.timing.max_clock_skew.max(Duration::from_micros(1)))
    }
}
