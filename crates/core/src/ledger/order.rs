//! F9 and F11: how an event stands to the earlier ones of its row, and of its connector.

use std::cmp::Ordering;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Batch;
use crate::{DoubtCause, EntityType, Event, Mark, Occupancy, Op, Phase, SourcePosition, Streamed, Timestamp};

/// How an event stands to the last streamed one of its row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arrival {
    Next,
    /// The same place in the log: the last event again, or another of the same commit.
    Level,
    Redelivered,
    /// A lower position with a later commit: the source's log has started over.
    Restarted,
}

/// The furthest commit that a connector has streamed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Furthest {
    position: SourcePosition,
    /// It had surely committed by then.
    done: Timestamp,
}

impl Batch<'_> {
    pub(super) fn arrival(&self, mark: &Mark, event: &Event, streamed: Option<&Streamed>) -> Arrival {
        let (Some(last), Some(new)) = (&mark.streamed, streamed) else { return Arrival::Next };
        let commits = last.position.as_ref().zip(event.commit_position.as_ref());
        if event.in_arrival_order && commits.is_some_and(|(last, commit)| last.is_within(commit)) {
            let done = self.committed_by(event, new.committed_at).min(new.committed_at + Duration::from_secs(1));
            let has_passed = self.ledger.frontiers.get(&event.connector) > Some(&done);
            // A repeat that began before the frontier passed must go on, or the row would stay halfway.
            let is_repeating = mark.seen.is_some_and(|seen| self.was_a_repeat(event, seen.emitted));
            return if has_passed && !is_repeating { Arrival::Redelivered } else { Arrival::Level };
        }
        match (new.position_order(last), new.committed_at.cmp(&last.committed_at)) {
            (Some(Ordering::Less), Ordering::Greater) => Arrival::Restarted,
            (Some(Ordering::Less), _) | (None, Ordering::Less) => Arrival::Redelivered,
            (Some(Ordering::Equal) | None, Ordering::Equal) => Arrival::Level,
            _ => Arrival::Next,
        }
    }

    /// Any event can show that the log started over, a heartbeat too.
    pub(super) fn follow_commits(&mut self, event: &Event, at: Timestamp) {
        let Some(position) = event.commit_position.as_ref().filter(|_| event.phase == Phase::Streamed) else { return };
        // A lagging partition may still deliver the old log.
        if event.committed_at.is_none() || Some(at) < self.ledger.restarted_at {
            return;
        }
        if let Some(furthest) = self.ledger.later.furthest.get(&event.connector) {
            // Commits take their times a little before their places in the log.
            let is_later = at > furthest.done + self.source.timing.visibility();
            match position.order(&furthest.position) {
                Some(Ordering::Less) if is_later => self.restart(at),
                Some(Ordering::Less | Ordering::Equal) => return,
                Some(Ordering::Greater) | None => {}
            }
        }
        let done = event.emitted_at.unwrap_or(at).min(self.horizon()).max(at);
        self.ledger.later.furthest.insert(event.connector.clone(), Furthest { position: position.clone(), done });
    }

    pub(super) fn restart(&mut self, at: Timestamp) {
        self.ledger.restarted_at = Some(at);
        self.ledger.later.furthest.clear();
        for ty in self.types {
            self.doubt(ty, DoubtCause::PositionReset);
        }
    }

    /// Who holds the key once this row has been written to it. Call it before the event changes the mark.
    pub(super) fn occupancy(&mut self, ty: &EntityType, op: &Op, mark: &Mark) -> Occupancy {
        let has_moved = matches!(op, Op::Create(row) | Op::Update(row) if row.moved);
        if !has_moved && !matches!(op, Op::Create(_)) {
            return Occupancy::Single;
        }
        let state = &*self.state(ty);
        if state.uncounted(mark) || state.against_truncate(mark) == Ordering::Less {
            return Occupancy::Single;
        }
        let epoch = state.epoch_of(mark, None);
        let is_known = mark.seen.is_some_and(|seen| !seen.outdated && state.unbroken_since(&seen, epoch));
        // A snapshot's row may be this very row, which the stream then brings again.
        let is_streamed =
            mark.streamed.as_ref().zip(mark.seen).is_some_and(|(last, seen)| last.committed_at == seen.at);
        match mark.exists {
            Some(true) if is_known && (has_moved || is_streamed) => Occupancy::Double,
            Some(false) if is_known => Occupancy::Single,
            Some(true) => Occupancy::Unknown,
            _ if has_moved => Occupancy::Unknown,
            _ => Occupancy::Single,
        }
    }
}
