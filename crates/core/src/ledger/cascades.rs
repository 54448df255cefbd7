//! F12: where the source does not log what a foreign key does, a parent's delete or key change dirties its children.
//!
//! Where the feed has linked every child to its parent, only those children are dirtied. Otherwise their whole type is
//! put in doubt. No child is called gone, since a session may have turned foreign keys off.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Applied, Batch, Ledger};
use crate::{
    Cause, DoubtCause, EntityId, EntityKey, EntityType, Event, Mark, Name, Op, Phase, Streamed, Timestamp, ValuesFrom,
};

/// More deletes than this between the frontier and the present put the children's types in doubt instead.
const MOST_DELETES_KEPT: usize = 1000;

/// A foreign key with an action, between two types.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cascade {
    pub parent: Name,
    pub child: Name,
    /// The kind of the child's relation that has the same columns, if there is one.
    pub relation: Option<Name>,
    /// The parent's columns that it refers to.
    pub columns: Vec<Name>,
    pub on_delete: bool,
    pub on_update: bool,
}

/// A parent's delete. It is kept until the frontier passes, since a child's earlier event may still be on its way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Deletion {
    cause: Cause,
    streamed: Option<Streamed>,
}

impl Ledger {
    /// Those that the catalog showed or, with no catalog to ask, one for each relation if the source may hide them.
    pub fn cascades_from(&self, parent: &EntityType, types: &[Arc<EntityType>], may_hide: bool) -> Vec<Cascade> {
        if let Some(known) = &self.later.cascades {
            return known.iter().filter(|cascade| cascade.parent == parent.name).cloned().collect();
        }
        let mut guessed = Vec::new();
        for child in types.iter().filter(|_| may_hide) {
            for relation in child.belongs_to.iter().filter(|relation| relation.parent == parent.name) {
                guessed.push(Cascade {
                    parent: parent.name.clone(),
                    child: child.name.clone(),
                    relation: Some(relation.kind.clone()),
                    columns: parent.key.clone(),
                    on_delete: true,
                    on_update: true,
                });
            }
        }
        guessed
    }
}

impl Batch<'_> {
    /// Says that the marks of all the children that are linked under these relations have been loaded.
    pub fn has_children_of(&mut self, relations: BTreeSet<EntityKey>) {
        self.loaded_relations = relations;
    }

    /// Call it for each applied event of a row.
    pub(super) fn cascade(&mut self, ty: &EntityType, event: &Event, op: &Op, applied: &Applied, mark: &Mark) {
        let cascades = self.ledger.cascades_from(ty, self.types, event.may_hide_cascades);
        match (op, applied, &mark.all.cause) {
            _ if cascades.is_empty() => {}
            (Op::Delete(id) | Op::Tombstone(id), _, Some(cause)) => {
                let deletion = Deletion { cause: cause.clone(), streamed: mark.streamed.clone() };
                self.note_deletion(ty, id, &deletion, cascades);
            }
            (Op::Create(row) | Op::Update(row), ..) => {
                // An update that may have changed a column which is referred to, and is not the key.
                let has_advanced = |column: &Name| match applied {
                    _ if ty.key.contains(column) || event.phase != Phase::Streamed || matches!(op, Op::Create(_)) => {
                        false
                    }
                    Applied::All => true,
                    Applied::Fields(names) => names.contains(column),
                };
                for cascade in cascades.iter().filter(|cascade| cascade.on_update) {
                    if row.moved || cascade.columns.iter().any(has_advanced) {
                        self.doubt_descendants(&cascade.child, self.committed_by(event, self.time_of(event)));
                    }
                }
            }
            _ => {}
        }
    }

    /// Dirties the loaded children of deleted parents, and theirs in turn.
    pub(super) fn dirty_orphans(&mut self) {
        let mut dirtied = BTreeSet::new();
        while !self.ledger.later.deletions.is_empty() {
            let mut orphans = BTreeMap::new();
            for (key, mark) in self.marks.iter().filter(|(key, _)| !dirtied.contains(*key)) {
                orphans.extend(self.deletion_above(key, mark).map(|deletion| (key.clone(), deletion.clone())));
            }
            if orphans.is_empty() {
                break;
            }
            for (key, deletion) in orphans {
                self.dirty_orphan(&key, &deletion);
                dirtied.insert(key);
            }
        }
        let passed = self.ledger.frontiers.values().min().copied();
        self.ledger.later.deletions.retain(|_, deletion| Some(deletion.cause.at) >= passed);
    }

    fn note_deletion(&mut self, ty: &EntityType, id: &EntityId, deletion: &Deletion, cascades: Vec<Cascade>) {
        for cascade in cascades {
            let is_linked = self.types.iter().any(|child| child.name == cascade.child && self.is_linked(child));
            let relation = cascade.relation.map(|kind| EntityKey { kind, ..ty.entity(id.clone()) });
            let has_room = self.ledger.later.deletions.len() < MOST_DELETES_KEPT;
            let is_loaded = relation.as_ref().is_some_and(|relation| self.loaded_relations.contains(relation));
            if cascade.on_delete && !(is_linked && has_room && is_loaded) {
                self.doubt_descendants(&cascade.child, deletion.cause.at);
            }
            if let Some(relation) = relation.filter(|_| has_room) {
                self.ledger.later.deletions.insert(relation.clone(), deletion.clone());
                self.deleted_now.insert(relation.clone());
                self.dirty_relation(relation, deletion.cause.at);
            }
        }
    }

    /// Whether every child that matters is linked to its parent, or will be before the frontier moves.
    fn is_linked(&self, child: &EntityType) -> bool {
        let Some(state) = self.ledger.types.get(&child.name) else { return false };
        let epoch = state.epoch();
        let is_snapshot = state.doubt.is_some_and(|doubt| doubt.cause == DoubtCause::Snapshot) && epoch > state.torn_at;
        let is_being_counted = is_snapshot && state.frontier <= Some(epoch);
        // A feed value has come by an event, which linked it. Only its own children could be missed.
        let is_last = child.values == ValuesFrom::Feed && self.ledger.cascades_from(child, self.types, true).is_empty();
        state.relations_from <= epoch && (state.counted_since().is_some() || is_being_counted || is_last)
    }

    /// The delete of a parent of this entity, unless its mark already allows for that.
    fn deletion_above(&self, key: &EntityKey, mark: &Mark) -> Option<&Deletion> {
        let ty = self.types.iter().find(|ty| ty.name == key.kind).filter(|_| mark.exists == Some(true))?;
        let is_outdated = mark.seen.is_some_and(|seen| seen.outdated);
        let last_commit = mark.streamed.as_ref().map(|streamed| streamed.committed_at);
        mark.parents.iter().find_map(|(kind, parent)| {
            let relation = EntityKey { tenant: key.tenant.clone(), kind: kind.clone(), id: parent.clone()? };
            let deletion = self.ledger.later.deletions.get(&relation)?;
            // A later event holds the whole row. A read, though, may have been made in between.
            let is_replaced = ty.values == ValuesFrom::Feed && last_commit > Some(deletion.cause.at);
            (!is_replaced && (!is_outdated || self.deleted_now.contains(&relation))).then_some(deletion)
        })
    }

    fn dirty_orphan(&mut self, key: &EntityKey, deletion: &Deletion) {
        let types = self.types;
        let Some((ty, mark)) = types.iter().find(|ty| ty.name == key.kind).zip(self.marks.get_mut(key)) else { return };
        mark.version = mark.version.next();
        mark.outdate();
        let own_cause = mark.all.cause.clone().filter(|cause| cause.at > deletion.cause.at);
        mark.advance_all(own_cause.unwrap_or_else(|| Cause { version: None, ..deletion.cause.clone() }));
        // Or its last event would bring it back, if that were delivered again.
        if mark.streamed.as_ref().is_none_or(|last| last.committed_at <= deletion.cause.at) {
            mark.streamed = deletion.streamed.clone().or(mark.streamed.take());
        }
        for (kind, parent) in mark.parents.clone() {
            if let Some(id) = parent {
                self.dirty_relation(EntityKey { tenant: key.tenant.clone(), kind, id }, deletion.cause.at);
            }
        }
        self.effects.changed.insert(key.clone(), Applied::All);
        self.note_deletion(ty, &key.id, deletion, self.ledger.cascades_from(ty, types, true));
    }

    fn doubt_descendants(&mut self, child: &Name, committed: Timestamp) {
        let types = self.types;
        let mut reached = vec![child.clone()];
        let mut next = 0;
        while let Some(ty) = reached.get(next).and_then(|name| types.iter().find(|ty| ty.name == *name)) {
            next += 1;
            self.raise(ty, DoubtCause::Cascade, committed + Duration::from_micros(1));
            for cascade in self.ledger.cascades_from(ty, types, true) {
                if !reached.contains(&cascade.child) {
                    reached.push(cascade.child);
                }
            }
        }
    }
}
