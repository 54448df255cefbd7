//! F1 and F9: what one event does to one entity's mark.

use std::cmp::Ordering;

use super::endings::life_in;
use super::order::Arrival;
use super::rows::RowMarker;
use super::{Applied, Batch};
use crate::{Cause, Cell, ColumnType, DoubtCause, EntityKey, EntityType, Event, Mark, Op, Phase, Row, Seen, Streamed};
use crate::{Life, Occupancy, Spellings, Timestamp, ValuesFrom};

impl Batch<'_> {
    /// Says whether the event was applied, rather than dropped as a redelivery.
    pub(super) fn mark(&mut self, ty: &EntityType, event: &Event, op: &Op, at: Timestamp) -> bool {
        let Some(id) = op.id() else { return false };
        let key = ty.entity(id.clone());
        let mut mark = self.marks.remove(&key).unwrap_or_default();
        mark.adopt(self.state(ty).mapping);
        let life = life_in(ty, event, op);
        let applied = match (&life, op) {
            (Some(Life::Deleted | Life::MergedInto(_)), Op::Create(row) | Op::Update(row)) => {
                self.learn_shape(ty, event, row, at);
                mark.occupancy = Occupancy::Single;
                self.mark_entity(ty, event, &Op::Delete(id.clone()), at, &key, &mut mark)
            }
            (Some(Life::Unknown), _) => self.mark_entity(ty, event, &Op::Touch(id.clone()), at, &key, &mut mark),
            _ => self.mark_entity(ty, event, op, at, &key, &mut mark),
        };
        if let Some(applied) = &applied {
            self.cascade(ty, event, op, applied, &mark);
            self.note_ending(ty, event, op, life.as_ref(), &mut mark);
        }
        self.marks.insert(key.clone(), mark);

        let was_applied = applied.is_some();
        // Even a dropped record is stored, since it settles what a tombstone after it means.
        let entry = self.effects.changed.entry(key).or_insert(Applied::Fields(Vec::new()));
        match (entry, applied) {
            (Applied::Fields(known), Some(Applied::Fields(mut more))) => {
                more.retain(|name| !known.contains(name));
                known.append(&mut more);
            }
            (entry, Some(Applied::All)) => *entry = Applied::All,
            _ => {}
        }
        was_applied || matches!(op, Op::Tombstone(_))
    }

    fn mark_entity(
        &mut self,
        ty: &EntityType,
        event: &Event,
        op: &Op,
        at: Timestamp,
        key: &EntityKey,
        mark: &mut Mark,
    ) -> Option<Applied> {
        let after_delete = std::mem::replace(&mut mark.expects_tombstone, matches!(op, Op::Delete(_)));
        let deleted = mark.exists == Some(false) && mark.seen.is_some_and(|seen| !seen.outdated);
        if matches!(op, Op::Tombstone(_)) && (after_delete || deleted) {
            return None;
        }
        let streamed = (event.phase == Phase::Streamed && event.committed_at.is_some())
            .then(|| Streamed { committed_at: at, position: event.position.clone() });
        let arrival = self.arrival(mark, event, streamed.as_ref());
        let done = self.committed_by(event, at);
        match arrival {
            // A statement that began earlier can commit later, so this may be new. A true repeat mends itself.
            Arrival::Redelivered if event.rough_time && event.position.is_none() => {
                let applied = self.mark_entity(ty, &Event::default(), &Op::Touch(key.id.clone()), done, key, mark);
                mark.expects_tombstone = matches!(op, Op::Delete(_));
                return applied;
            }
            Arrival::Redelivered => return None,
            // A row that was last streamed before the last restart still holds a position of the log before it.
            Arrival::Restarted if mark.streamed.as_ref().map(|last| last.committed_at) >= self.ledger.restarted_at => {
                self.restart(at);
            }
            Arrival::Next if streamed.is_some() => {
                let frontier = self.ledger.frontiers.get(&event.connector);
                self.effects.late += u64::from(frontier.is_some_and(|&frontier| done < frontier));
            }
            _ => {}
        }

        let is_same_commit = streamed.is_some() && mark.streamed.as_ref().is_some_and(|last| last.committed_at == at);
        let is_repeat = streamed.is_some() && mark.streamed == streamed;
        match (op, mark.occupancy) {
            (Op::Delete(_), Occupancy::Double) if is_same_commit => {
                mark.occupancy = Occupancy::Vacated;
                mark.streamed = streamed;
                return Some(Applied::Fields(Vec::new()));
            }
            (Op::Delete(_), Occupancy::Vacated | Occupancy::Unknown) if is_repeat => return None,
            (Op::Delete(id), Occupancy::Unknown) if is_same_commit => {
                let applied = self.mark_entity(ty, event, &Op::Touch(id.clone()), at, key, mark);
                mark.occupancy = Occupancy::Unknown;
                mark.expects_tombstone = true;
                return applied;
            }
            _ if is_repeat => {}
            // An update between the two may be of either row.
            (Op::Update(row), Occupancy::Double | Occupancy::Unknown) if is_same_commit && !row.moved => {
                mark.occupancy = Occupancy::Unknown;
            }
            _ => mark.occupancy = self.occupancy(ty, op, mark),
        }

        // A record with no time of its own is dated by its arrival, which is surely no earlier than its commit.
        let at = if matches!(op, Op::Garbled(_)) { self.now } else { at };
        let seen = self.seen(event, mark, at);
        let row = if let Op::Create(row) | Op::Update(row) = op { Some(row) } else { None };
        let version = ty.version_field.as_ref().and_then(|field| row?.cell(field)?.certain().cloned());
        let cause = Cause { at: at.max(done), tx: event.tx, version };
        if let Some(row) = row {
            self.learn_shape(ty, event, row, at);
        }
        let inserted_anew = matches!(op, Op::Create(_)) && event.phase == Phase::Streamed;
        let skew = self.source.timing.max_clock_skew;
        mark.erased_at = mark.erased_at.filter(|&erased| !(inserted_anew && event.committed_at > Some(erased + skew)));
        self.dirty_parents(ty, event, op, cause.at, mark);

        let (digester, horizon) = (self.digester, self.horizon());
        let state = &*self.ledger.state(ty);
        mark.version = mark.version.next();
        let applied = match op {
            Op::Create(row) | Op::Update(row) => {
                // Nothing carries over from a row that was deleted or truncated away.
                let same_row = mark.exists == Some(true) && state.against_truncate(mark) == Ordering::Greater;
                if !(same_row && matches!(op, Op::Update(_)) && !row.moved) {
                    (mark.fields, mark.seen) = (Vec::new(), None);
                }
                let applied =
                    RowMarker { ty, state, key, digester, cause, written: event.written.as_ref() }.apply(mark, row);
                (mark.exists, mark.seen) = (Some(true), Some(seen));
                applied
            }
            Op::Delete(_) | Op::Tombstone(_) => {
                (mark.exists, mark.seen, mark.fields) = (Some(false), Some(seen), Vec::new());
                mark.advance_all(cause);
                Applied::All
            }
            _ => {
                let true_at = mark.seen.and_then(|last| last.true_at);
                mark.seen = Some(Seen { true_at, ..seen });
                mark.outdate();
                mark.advance_all(cause);
                Applied::All
            }
        };
        if matches!(op, Op::Garbled(_)) {
            mark.epoch = Some(horizon);
        } else if ty.values == ValuesFrom::Feed && arrival == Arrival::Next && event.phase != Phase::Aside {
            // This event replaces whatever an unreadable one held, and what it leaves out is marked outdated.
            mark.epoch = mark.epoch.min(Some(seen.at));
        }
        if mark.erased_at.is_some() {
            mark.forget_values();
        }
        mark.streamed = streamed.or(mark.streamed.take());
        Some(applied)
    }

    fn seen(&self, event: &Event, mark: &Mark, at: Timestamp) -> Seen {
        let skew = self.source.timing.max_clock_skew;
        let emitted = event.emitted_at.unwrap_or(at);
        let true_at = event.committed_at.map(|own| own.min(at) - skew);
        let seen = Seen { at, emitted, true_at, outdated: false };
        match event.phase {
            Phase::Streamed => seen,
            // An old snapshot played again holds old values, and the events since will be dropped as redeliveries.
            Phase::Snapshot { .. } if mark.streamed.as_ref().is_some_and(|last| last.committed_at - skew > at) => {
                let last = mark.seen.unwrap_or(seen);
                Seen { at: last.at, emitted: last.emitted, outdated: true, ..seen }
            }
            Phase::Snapshot { .. } => seen,
            // An incremental row is dated when it is emitted, which can be long after it was read.
            Phase::Incremental | Phase::Aside => Seen { true_at: None, ..seen },
        }
    }

    fn learn_shape(&mut self, ty: &EntityType, event: &Event, row: &Row, at: Timestamp) {
        let reshaped = self.learn_columns(ty, event, row, at);
        let state = self.state(ty);
        let relations = ty.belongs_to.iter().flat_map(|relation| &relation.by);
        for name in ty.key.iter().chain(relations).filter(|_| ty.values == ValuesFrom::Feed) {
            let column = row.columns.iter().find(|column| column.name == *name);
            if let Some(more) = column.and_then(|it| Spellings::of_cell(it, ty.column_type(name), event.ignores_case)) {
                state.caveats.spellings.entry(name.clone()).or_default().include(more);
            }
        }
        let key = || ty.key.iter().map(|name| row.columns.iter().find(|column| column.name == *name));
        let raw_keys = key().flatten().any(|column| matches!(column.cell, Cell::Raw(_)));
        if reshaped {
            let numeric = |cell: &Cell| cell.certain()?.is_number().then_some(ColumnType::Decimal { scale: None });
            state.key_types = key().map(|column| column?.declared.clone().or_else(|| numeric(&column?.cell))).collect();
        }
        let respelled = std::mem::replace(&mut state.raw_keys, raw_keys) && !raw_keys;
        let plain = ty.key.iter().all(|name| ty.column_type(name).is_none_or(ColumnType::is_plain));
        if respelled && !plain {
            self.doubt(ty, DoubtCause::MappingChanged);
        }
    }
}
