//! The members of a relation, from the reader or from the feed's links.

use std::cmp::Ordering;
use std::sync::{Arc, Weak};

use driftline_core::{EntityKey, FieldMark, Form, Mark, Name, Read, Relation, Stamp, TypeState, Value, Visibility};
use driftline_readers::{ReadError, Reader, Reading, SourceRow};
use driftline_store::{StoreError, now};

use crate::members::{Child, summarise};
use crate::records::Bounded;
use crate::{Cache, Fields, Resolved, View, Weight};

/// The most children that one relation may have.
pub const MAX_CHILDREN: usize = 10_000;

/// With feed values, the members of relations that were listed lately.
pub(crate) type Listings = Bounded<EntityKey, Listing>;

impl Weight for Listing {
    fn bytes(&self) -> usize {
        let text: usize = self.read.values.iter().map(|(_, value)| value.as_json().len()).sum();
        480 + text + self.read.values.len() * 96
    }
}

#[derive(Clone)]
pub(crate) struct Listing {
    read: Arc<Read>,
    /// By which the living children were told from the rest.
    state: Arc<TypeState>,
    /// The history of the store that its counters belong to.
    history: Weak<Cache>,
}

impl Listing {
    /// Every event of a child advances its relation's mark or its type's sweep. Only the frontier may have moved.
    fn holds_for(&self, relation: &Mark, state: &TypeState) -> bool {
        let then = &*self.state;
        let is_same_state = || TypeState { frontier: state.frontier, ..then.clone() } == *state;
        self.read.version == relation.version && then.counted_since() == state.counted_since() && is_same_state()
    }
}

pub(crate) fn too_many() -> ReadError {
    ReadError::Mapping(format!(
        "the relation has more than {MAX_CHILDREN} children, which is the most that one can have"
    ))
}

impl Fields {
    pub(crate) async fn read_children(
        &self,
        reader: &Reader,
        resolved: &Resolved,
        relation: &Relation,
    ) -> Result<Arc<Read>, ReadError> {
        let stamp = resolved.stamp();
        let reading = reader.read_where(&resolved.want.target.ty, &resolved.parent(relation), MAX_CHILDREN + 1).await?;
        self.land_children(reader, resolved, &stamp, reading)
    }

    pub(crate) fn land_children(
        &self,
        reader: &Reader,
        resolved: &Resolved,
        stamp: &Stamp,
        mut reading: Reading,
    ) -> Result<Arc<Read>, ReadError> {
        let target = &resolved.want.target;
        if reading.rows.len() > MAX_CHILDREN {
            return Err(too_many());
        }
        self.hide_suspects(resolved, &mut reading);
        let values = summarise(self.store.digester(), reading.rows.iter().map(child_in_row).collect());
        let read = stamp.relation_read(&target.ty, values, &reading.visibility);
        // A child that spells its parent otherwise would dirty another relation than this (F11).
        let mut by = target.relation.iter().flat_map(|relation| &relation.by);
        let loose_id = reader.described(&target.ty).is_none_or(|shape| by.any(|column| shape.loose.contains(column)));
        Ok(Arc::new(Read { loose_id, ended: Some(now()), ..read }))
    }

    /// For feed values. The children and the relation's mark come from one state of the store.
    pub(crate) async fn list_children(&self, view: &View, resolved: &mut Resolved) -> Result<(), StoreError> {
        let (ty, state) = (resolved.want.target.ty.clone(), resolved.state.clone());
        let (key, cursor) = (resolved.want.target.key.clone(), view.cursor);
        let history = Arc::downgrade(&view.cache);
        let listing = self.listings.get(&key).filter(|listing| listing.history.ptr_eq(&history));
        if let Some(listing) = listing.filter(|listing| listing.holds_for(&resolved.mark, &state)) {
            resolved.read = Some(listing.read);
            return Ok(());
        }
        let began = now();
        let found = self.store.children(cursor, &resolved.want.target.key, &ty.name, MAX_CHILDREN as i64 + 1).await?;
        resolved.mark = Arc::new(found.relation);
        if found.marks.len() > MAX_CHILDREN {
            (resolved.read, resolved.refresh_error) = (None, Some(too_many()));
            return Ok(());
        }
        let living = found.marks.iter().filter(|(_, mark)| {
            let survives = state.against_truncate(mark) == Ordering::Greater && !state.uncounted(mark);
            mark.mapping == state.mapping && mark.exists == Some(true) && survives
        });
        // A child whose last change is unknown may have left, or hold other values.
        let existence_proven = living.clone().all(|(_, mark)| mark.seen.is_none_or(|seen| !seen.outdated));
        let children =
            living.map(|(id, mark)| Child { id, values: mark.fields.iter().filter_map(held_value).collect() });
        let values = summarise(self.store.digester(), children.collect());
        let read =
            Arc::new(Read { existence_proven, ..resolved.stamp().relation_read(&ty, values, &Visibility::default()) });
        // A finder's key is a value, so the log does not name it, and nothing would tell that it had changed.
        let is_logged = resolved.want.target.relation.as_ref().is_some_and(|relation| !relation.is_finder());
        if is_logged && !view.cache.has_erased_since(began) {
            self.listings.insert(key, Listing { read: read.clone(), state, history });
        }
        resolved.read = Some(read);
        Ok(())
    }
}

impl Resolved {
    /// The value that each of a child's columns must have to be in this relation.
    pub(crate) fn parent(&self, relation: &Relation) -> Vec<(Name, String)> {
        relation.by.iter().cloned().zip(self.want.target.key.id.parts(relation.by.len())).collect()
    }
}

fn child_in_row(row: &SourceRow) -> Child<'_> {
    Child { id: &row.id, values: row.values.iter().map(|(name, value)| (name, value, true)).collect() }
}

fn held_value(field: &FieldMark) -> Option<(&Name, &Value, bool)> {
    let held = field.held.as_ref()?;
    Some((&field.name, &held.value, matches!(held.form, Form::Typed | Form::Raw)))
}
