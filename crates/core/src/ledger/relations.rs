//! M3: any event of a child dirties the relation of its old and its new parent, or of all if either is unknown.

use std::cmp::Ordering;

use super::Batch;
use crate::{
    Cell, Column, EntityId, EntityKey, EntityType, Event, Mark, Name, Op, Parent, Phase, Relation, Timestamp,
    ValuesFrom,
};

/// Which parent a child has now. It lists the children for feed values, and the former ones for an erasure.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// The relation's kind, with the child's id.
    pub child: EntityKey,
    pub parent: Option<EntityId>,
    /// The parent, or else the one that it had.
    pub last_parent: Option<EntityId>,
}

fn parent_in(columns: &[Column], relation: &Relation) -> Parent {
    let cell = |name: &Name| columns.iter().find(|column| column.name == *name).map(|column| &column.cell);
    match relation.by.iter().map(|name| cell(name).and_then(Cell::certain)).collect::<Option<Vec<_>>>() {
        Some(values) if values.iter().any(|value| value.is_null()) => Parent::Is(None),
        // What cannot be an id cannot be asked for either.
        Some(values) => Parent::Is(relation.parent_of(values).ok()),
        None => Parent::Unknown,
    }
}

impl Batch<'_> {
    pub(super) fn dirty_relation(&mut self, relation: EntityKey, at: Timestamp) {
        let latest = self.effects.relations.entry(relation).or_insert(at);
        *latest = at.max(*latest);
    }

    /// Call before the event changes the mark.
    pub(super) fn dirty_parents(&mut self, ty: &EntityType, event: &Event, op: &Op, at: Timestamp, mark: &mut Mark) {
        let Some(id) = op.id().filter(|_| !ty.belongs_to.is_empty()) else { return };
        let (state, horizon) = (&*self.ledger.state(ty), self.now + self.source.timing.max_clock_skew);
        let epoch = state.epoch_of(mark, None).max(state.relations_from).max(state.digests_from);
        let reliable = mark.seen.is_some_and(|seen| !seen.outdated && state.unbroken_since(&seen, epoch));
        // A full snapshot has just put every relation in doubt, which covers its rows' earlier parents.
        let is_new = matches!(op, Op::Create(_))
            || matches!(event.phase, Phase::Snapshot { .. })
            || state.against_truncate(mark) == Ordering::Less;

        for (relation, stored) in ty.belongs_to.iter().zip(stored_parents(ty, mark)) {
            // An erased entity cannot be found by its values.
            if mark.erased_at.is_some() && relation.is_finder() {
                continue;
            }
            let before = if let Op::Update(row) = op { parent_in(&row.before, relation) } else { Parent::Unknown };
            let old = match (&stored, before) {
                (Parent::Is(_), _) if reliable || is_new => stored.clone(),
                (_, Parent::Unknown) if is_new => Parent::Is(None),
                (_, before) => before,
            };
            let new = match op {
                Op::Create(row) | Op::Update(row) => parent_in(&row.columns, relation),
                Op::Delete(_) | Op::Tombstone(_) => Parent::Is(None),
                _ => Parent::Unknown,
            };
            for parent in [&old, &stored, &new] {
                if let Parent::Is(Some(parent)) = parent {
                    self.dirty_relation(ty.relation(relation, parent.clone()), at);
                }
            }
            let state = self.ledger.state(ty);
            if old == Parent::Unknown || new == Parent::Unknown {
                state.sweep.include(at);
            }
            match new {
                Parent::Is(parent) => {
                    if stored != Parent::Is(parent.clone()) {
                        let child = ty.relation(relation, id.clone());
                        let former = if let Parent::Is(former) = stored { former } else { None };
                        self.effects.links.push(Link {
                            child,
                            parent: parent.clone(),
                            last_parent: parent.clone().or(former),
                        });
                    }
                    mark.parents.push((relation.kind.clone(), parent));
                }
                // With no reader, a child whose parent is unknown could be missing from any set.
                Parent::Unknown if ty.values == ValuesFrom::Feed => state.relations_from = horizon,
                Parent::Unknown => {}
            }
        }
    }
}

/// Takes the parents out of the mark, in the order of the type's relations.
fn stored_parents(ty: &EntityType, mark: &mut Mark) -> Vec<Parent> {
    let stored = std::mem::take(&mut mark.parents);
    let of = |relation: &Relation| stored.iter().find(|(kind, _)| *kind == relation.kind);
    ty.belongs_to
        .iter()
        .map(|relation| of(relation).map_or(Parent::Unknown, |(_, id)| Parent::Is(id.clone())))
        .collect()
}
