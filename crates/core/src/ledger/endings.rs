//! What follows when an entity ends: its id leads to the survivor of a merge, or it is erased after a while.

use std::time::Duration;

use super::{Applied, Batch, Link};
use crate::{Cell, EntityId, EntityKey, EntityType, Event, Life, Mark, Merge, Op, Phase, Timestamp, Value, ValuesFrom};

/// By then every replica knows of a merge, so that no more memories are written about its loser.
const MERGE_KNOWN_AFTER: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Chore {
    /// Move the memories of a merge's loser.
    Merge,
    /// The same, for those that were written meanwhile.
    MergeAgain,
    Erase,
}

impl Chore {
    pub const ALL: [Self; 3] = [Self::Merge, Self::MergeAgain, Self::Erase];

    /// It is stored.
    pub fn code(self) -> &'static str {
        ["merge", "merge again", "erase"][self as usize]
    }
}

/// What the row of an event says about its entity. `None` if the event has no row.
pub(super) fn life_in(ty: &EntityType, event: &Event, op: &Op) -> Option<Life> {
    let (Op::Create(row) | Op::Update(row)) = op else { return None };
    // The table may not have had the column yet. Where there is a read to make, that can tell.
    let lacks_means_null = ty.values == ValuesFrom::Feed || event.documents;
    let lacking = || if lacks_means_null { Cell::Typed(Value::null()) } else { Cell::Placeholder };
    Some(ty.endings.life_of(&row.id, |column| row.cell(column).cloned().unwrap_or_else(lacking)))
}

impl Batch<'_> {
    /// A merge that an operator has asked for, or that a read has shown.
    pub fn merge(&mut self, ty: &EntityType, loser: &EntityId, into: &EntityId, by_hand: bool) {
        let key = ty.entity(loser.clone());
        let mut mark = self.marks.remove(&key).unwrap_or_default();
        mark.adopt(ty.mapping());
        if self.lead_to(ty, &key, &mut mark, into, by_hand) {
            self.effects.changed.entry(key.clone()).or_insert(Applied::Fields(Vec::new()));
        }
        self.marks.insert(key, mark);
    }

    /// Call it for each applied event of a row.
    pub(super) fn note_ending(
        &mut self,
        ty: &EntityType,
        event: &Event,
        op: &Op,
        life: Option<&Life>,
        mark: &mut Mark,
    ) {
        let Some(id) = op.id() else { return };
        let skew = self.source.timing.max_clock_skew;
        let is_inserted = matches!(op, Op::Create(_)) && event.phase == Phase::Streamed;
        let is_undone = |merge: &mut Box<Merge>| match merge.by_hand {
            true => is_inserted && event.committed_at > Some(merge.at + skew),
            false => ty.endings.merged_into.is_some() || is_inserted,
        };
        match life {
            Some(Life::MergedInto(into)) => drop(self.lead_to(ty, &ty.entity(id.clone()), mark, into, false)),
            Some(Life::Living | Life::Deleted) if mark.merged.take_if(is_undone).is_some() => {
                self.effects.links.push(Link { child: ty.merges_into(id.clone()), parent: None, last_parent: None });
            }
            _ => {}
        }
        if let Some(wait) = ty.endings.erase_after {
            self.plan_erasure(ty, event, op, mark, self.now + wait);
        }
    }

    /// Says whether that is news.
    fn lead_to(&mut self, ty: &EntityType, key: &EntityKey, mark: &mut Mark, into: &EntityId, by_hand: bool) -> bool {
        if mark.merged.as_ref().is_some_and(|known| !by_hand && (known.by_hand || known.into == *into)) {
            return false;
        }
        mark.merged = Some(Merge { into: into.clone(), at: self.now, by_hand }.into());
        self.state(ty).caveats.has_merges = true;
        let survivor = Some(into.clone());
        let child = ty.merges_into(key.id.clone());
        self.effects.links.push(Link { child, parent: survivor.clone(), last_parent: survivor });
        self.effects.chores.insert((Chore::Merge, key.clone()), self.now);
        self.effects.chores.insert((Chore::MergeAgain, key.clone()), self.now + MERGE_KNOWN_AFTER);
        true
    }

    fn plan_erasure(&mut self, ty: &EntityType, event: &Event, op: &Op, mark: &Mark, due: Timestamp) {
        let skew = self.source.timing.max_clock_skew;
        let since = self.state(ty).caveats.erasing_since;
        let is_since_set = since.zip(event.committed_at).is_some_and(|(since, committed)| committed > since + skew);
        let is_for_good = mark.exists == Some(false) && mark.merged.is_none() && !event.changes_key;
        match op {
            Op::Delete(id) if event.phase == Phase::Streamed && is_since_set && is_for_good => {
                let key = ty.entity(id.clone());
                self.last_doomed = event.position.clone().map(|position| (key.clone(), position));
                self.effects.chores.insert((Chore::Erase, key), due);
            }
            // The halves of a key change have one position, which shows it even where headers were dropped.
            Op::Create(_) => {
                let is_other_half = |(key, position): &mut (EntityKey, _)| {
                    key.kind == ty.name && event.position.as_ref() == Some(position)
                };
                if let Some((key, _)) = self.last_doomed.take_if(is_other_half) {
                    self.effects.chores.remove(&(Chore::Erase, key));
                }
            }
            _ => {}
        }
    }
}
