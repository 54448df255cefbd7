//! F15: an event of an input dirties the view's row that it was part of, and the one that it is part of now.

use super::Batch;
use crate::{EntityId, EntityKey, EntityType, Event, InputChange, Parent, Phase, Seen, Timestamp};

impl Batch<'_> {
    /// `row` is the key of the mark that remembers the input row's parent.
    pub(super) fn change_input(
        &mut self,
        view: &EntityType,
        event: &Event,
        change: &InputChange,
        row: Option<EntityKey>,
        at: Timestamp,
    ) -> bool {
        self.state(view).caveats.inputs_seen.insert(change.input);
        let stored = row.map_or(Parent::Unknown, |row| self.replace_parent(view, event, row, &change.after, at));
        // A full snapshot has just put the whole view in doubt.
        if matches!(event.phase, Phase::Snapshot { .. }) {
            return true;
        }
        let done = self.committed_by(event, at);
        for parent in [&change.before, &stored, &change.after] {
            if let Parent::Is(Some(id)) = parent {
                self.dirty_view_row(view, id, done);
            }
        }
        let is_old_unknown = change.before == Parent::Unknown && stored == Parent::Unknown;
        if is_old_unknown || change.after == Parent::Unknown {
            let state = self.state(view);
            state.truncate.include(done);
            state.sweep.include(done);
        }
        true
    }

    /// Returns the parent that the row's last event gave, if the feed has been whole since.
    fn replace_parent(
        &mut self,
        view: &EntityType,
        event: &Event,
        row: EntityKey,
        new: &Parent,
        at: Timestamp,
    ) -> Parent {
        let state = &*self.ledger.state(view);
        let mark = self.marks.entry(row.clone()).or_default();
        mark.adopt(state.mapping);
        let epoch = state.epoch().max(state.digests_from);
        let is_reliable = mark.seen.is_some_and(|seen| state.unbroken_since(&seen, epoch));
        // F9: a row may have taken the key before the one that had it left, so this may be the delete of either.
        let is_ambiguous = *new == Parent::Is(None) && mark.seen.is_some_and(|seen| seen.at == at);
        let old = mark.parents.pop().filter(|_| is_reliable && !is_ambiguous);
        let old = old.map_or(Parent::Unknown, |(_, id)| Parent::Is(id));
        if let (Parent::Is(id), false) = (new, is_ambiguous) {
            mark.parents.push((view.name.clone(), id.clone()));
        }
        mark.seen = Some(Seen { at, emitted: event.emitted_at.unwrap_or(at), true_at: None, outdated: false });
        self.effects.inputs.insert(row);
        old
    }

    fn dirty_view_row(&mut self, view: &EntityType, id: &EntityId, at: Timestamp) {
        self.dirty_relation(view.entity(id.clone()), at);
        for relation in &view.belongs_to {
            if relation.by == view.key {
                self.dirty_relation(view.relation(relation, id.clone()), at);
            } else {
                self.state(view).sweep.include(at);
            }
        }
    }
}
