//! The members of a relation, from the reader or from the feed's links.
//!
//! They are kept as a read of two values: the children's ids, and a digest of all that the children serve. A memory is
//! pinned to the digest, so it goes stale when a child comes, goes or changes, and not when an event changes nothing.

use std::cmp::Ordering;
use std::sync::{Arc, Weak};

use driftline_core::{EntityId, EntityKey, Mark, Name, Read, Relation, TypeState, Value, Visibility};
use driftline_readers::{ReadError, Reader};
use driftline_store::StoreError;

use crate::records::{Bounded, bounded};
use crate::{Cache, Fields, Resolved, View, Weight};

/// The most children that one relation may have.
pub const MAX_CHILDREN: usize = 10_000;

pub struct Members {
    /// In numeric order where ids are numbers.
    pub ids: Vec<EntityId>,
    /// Changes when the set or any child does.
    pub version: Value,
}

impl Members {
    pub(crate) fn of(read: &Read) -> Option<Self> {
        let ids = read.value("ids")?.to_json();
        let ids = ids.as_array()?.iter().filter_map(|id| id.as_str()).map(EntityId::stored).collect();
        Some(Self { ids, version: read.value("version")?.clone() })
    }

    /// The order of `ids`, for paging.
    pub fn order(a: &str, b: &str) -> Ordering {
        (a.len(), a).cmp(&(b.len(), b))
    }
}

/// With feed values, the members of relations that were listed lately.
pub(crate) type Listings = Bounded<EntityKey, Listing>;

pub(crate) fn listings(max_bytes: u64) -> Listings {
    bounded(max_bytes, 2000)
}

impl Weight for Listing {
    fn bytes(&self) -> usize {
        let text: usize = self.read.values.iter().map(|(_, value)| value.as_json().len()).sum();
        let count = self.members.as_ref().map_or(0, |members| members.ids.len());
        480 + text * 2 + count * 40
    }
}

#[derive(Clone)]
pub(crate) struct Listing {
    read: Arc<Read>,
    members: Option<Arc<Members>>,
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

type Child<'a> = (&'a EntityId, Vec<(&'a Name, &'a Value)>);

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
        let (ty, stamp) = (&resolved.want.target.ty, resolved.stamp());
        let parent: Vec<_> = relation.by.iter().cloned().zip(stamp.key.id.parts(relation.by.len())).collect();
        let mut reading = reader.read_where(ty, &parent, MAX_CHILDREN + 1).await?;
        if reading.rows.len() > MAX_CHILDREN {
            return Err(too_many());
        }
        self.hide_suspects(resolved, &mut reading);
        let children =
            reading.rows.iter().map(|row| (&row.id, row.values.iter().map(|(name, value)| (name, value)).collect()));
        let read = stamp.relation_read(ty, self.summarise(children.collect()), &reading.visibility);
        // A child that spells its parent otherwise would dirty another relation than this (F11).
        let loose_id =
            reader.described(ty).is_none_or(|shape| relation.by.iter().any(|column| shape.loose.contains(column)));
        Ok(Arc::new(Read { loose_id, ..read }))
    }

    /// For feed values. The children and the relation's mark come from one state of the store.
    pub(crate) async fn list_children(&self, view: &View, resolved: &mut Resolved) -> Result<(), StoreError> {
        let (ty, state) = (resolved.want.target.ty.clone(), resolved.state.clone());
        let (key, cursor) = (resolved.want.target.key.clone(), view.cursor);
        let history = Arc::downgrade(&view.cache);
        let listing = self.listings.get(&key).filter(|listing| listing.history.ptr_eq(&history));
        if let Some(listing) = listing.filter(|listing| listing.holds_for(&resolved.mark, &state)) {
            (resolved.read, resolved.members) = (Some(listing.read), listing.members);
            return Ok(());
        }
        let began = driftline_store::now();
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
        let children = living.map(|(id, mark)| {
            (id, mark.fields.iter().filter_map(|field| Some((&field.name, &field.held.as_ref()?.value))).collect())
        });
        let values = self.summarise(children.collect());
        let read =
            Arc::new(Read { existence_proven, ..resolved.stamp().relation_read(&ty, values, &Visibility::default()) });
        let members = Members::of(&read).map(Arc::new);
        // A finder's key is a value, so the log does not name it, and nothing would tell that it had changed.
        let is_logged = resolved.want.target.relation.as_ref().is_some_and(|relation| !relation.is_finder());
        if is_logged && !view.cache.has_erased_since(began) {
            self.listings.insert(key, Listing { read: read.clone(), members: members.clone(), state, history });
        }
        (resolved.read, resolved.members) = (Some(read), members);
        Ok(())
    }

    fn summarise(&self, mut children: Vec<Child<'_>>) -> Vec<(Name, Value)> {
        children.sort_by(|(a, _), (b, _)| Members::order(a.as_str(), b.as_str()));
        let parts = children.iter().flat_map(|(id, values)| {
            [id.as_str()].into_iter().chain(values.iter().flat_map(|(name, value)| [&***name, value.as_json()]))
        });
        let version = Value::text(&self.store.digester().hex(parts));
        let ids: Vec<_> = children.iter().map(|(id, _)| Value::text(id.as_str())).collect();
        vec![("ids".into(), Value::array(&ids)), ("version".into(), version)]
    }
}
