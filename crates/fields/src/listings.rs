//! With feed values, the members of a relation are the children that the feed has linked to its parent.

use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::sync::{Arc, Weak};
use std::time::Duration;

use driftline_core::{EntityId, EntityKey, FieldMark, Form, Mark, Name, Read, TypeState, Value, Visibility};
use driftline_store::{StoreError, now};
use foldhash::fast::RandomState;
use tokio::sync::{Mutex, MutexGuard};

use crate::members::{Child, summarise};
use crate::records::{Bounded, bounded_for_large_values};
use crate::relations::too_many;
use crate::{Cache, Fields, MAX_CHILDREN, Resolved, View, Weight};

/// Relations share these by their hashes.
const LINES: usize = 1024;
/// While the store is away, those in line must not wait for one timeout after another.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// Those that were made lately.
pub(crate) struct Listings {
    kept: Bounded<EntityKey, Listing>,
    lines: Box<[Mutex<()>]>,
    hasher: RandomState,
}

impl Listings {
    pub fn new(max_bytes: u64) -> Self {
        let lines = (0..LINES).map(|_| Mutex::default()).collect();
        Self { kept: bounded_for_large_values(max_bytes), lines, hasher: RandomState::default() }
    }

    pub fn clear(&self) {
        self.kept.clear();
    }

    fn get(&self, resolved: &Resolved) -> Option<Listing> {
        self.kept.get(&resolved.want.target.key).filter(|listing| listing.holds_for(resolved))
    }

    /// One request at a time lists a relation, so that the others find its work done.
    async fn turn(&self, relation: &EntityKey) -> Option<MutexGuard<'_, ()>> {
        let line = &self.lines[self.hasher.hash_one(relation) as usize % LINES];
        tokio::time::timeout(LONGEST_WAIT, line.lock()).await.ok()
    }
}

#[derive(Clone)]
struct Listing {
    /// The relation's, from the same state of the store as its children.
    mark: Arc<Mark>,
    /// `None` if there are too many children.
    read: Option<Arc<Read>>,
    /// By which the living children were told from the rest.
    state: Arc<TypeState>,
    /// The history of the store that its counters belong to.
    history: Weak<Cache>,
}

impl Weight for Listing {
    fn bytes(&self) -> usize {
        let values = self.read.iter().flat_map(|read| &read.values);
        800 + values.map(|(_, value)| 96 + value.as_json().len()).sum::<usize>()
    }
}

impl Listing {
    /// Every event of a child advances its relation's mark or its type's sweep. Only the frontier may have moved.
    fn holds_for(&self, resolved: &Resolved) -> bool {
        let (then, state) = (&*self.state, &*resolved.state);
        let is_same_state = || TypeState { frontier: state.frontier, ..then.clone() } == *state;
        self.history.ptr_eq(&Arc::downgrade(&resolved.cache))
            && self.mark.version >= resolved.mark.version
            && then.counted_since() == state.counted_since()
            && is_same_state()
    }
}

impl Fields {
    pub(crate) async fn list_children(&self, view: &View, resolved: &mut Resolved) -> Result<(), StoreError> {
        let listing = match self.listings.get(resolved) {
            Some(listing) => listing,
            None => self.list_in_turn(view, resolved).await?,
        };
        if listing.read.is_none() {
            resolved.refresh_error = Some(too_many());
        }
        resolved.mark = listing.mark;
        resolved.read = listing.read;
        Ok(())
    }

    async fn list_in_turn(&self, view: &View, resolved: &Resolved) -> Result<Listing, StoreError> {
        let target = &resolved.want.target;
        // A finder's key is a value, so the log does not name it, and nothing would tell that it had changed.
        if target.relation.as_ref().is_none_or(|relation| relation.is_finder()) {
            return self.list(view, resolved).await;
        }
        let _turn = self.listings.turn(&target.key).await;
        if let Some(listing) = self.listings.get(resolved) {
            return Ok(listing);
        }
        let began = now();
        let listing = self.list(view, resolved).await?;
        if !view.cache.has_erased_since(began) {
            self.listings.kept.insert(target.key.clone(), listing.clone());
        }
        Ok(listing)
    }

    async fn list(&self, view: &View, resolved: &Resolved) -> Result<Listing, StoreError> {
        let (target, state) = (&resolved.want.target, &resolved.state);
        let found = self.store.children(view.cursor, &target.key, &target.ty.name, MAX_CHILDREN as i64 + 1).await?;
        let history = Arc::downgrade(&view.cache);
        let listing = Listing { mark: Arc::new(found.relation), read: None, state: state.clone(), history };
        if found.marks.len() > MAX_CHILDREN {
            return Ok(listing);
        }
        let mut living = found.marks;
        living.retain(|(_, mark)| {
            let survives = state.against_truncate(mark) == Ordering::Greater && !state.uncounted(mark);
            mark.mapping == state.mapping && mark.exists == Some(true) && survives
        });
        // A child whose last change is unknown may have left, or hold other values.
        let existence_proven = living.iter().all(|(_, mark)| mark.seen.is_none_or(|seen| !seen.outdated));
        let children = living.iter().map(|(id, mark)| child_in_mark(id, mark)).collect();
        let values = summarise(self.store.digester(), children).await;
        let mut stamp = resolved.stamp();
        stamp.mark = listing.mark.clone();
        let read = Read { existence_proven, ..stamp.relation_read(&target.ty, values, &Visibility::default()) };
        Ok(Listing { read: Some(Arc::new(read)), ..listing })
    }
}

fn child_in_mark<'a>(id: &'a EntityId, mark: &'a Mark) -> Child<'a> {
    Child { id, values: mark.fields.iter().filter_map(held_value).collect(), is_erased: mark.erased_at.is_some() }
}

fn held_value(field: &FieldMark) -> Option<(&Name, &Value, bool)> {
    let held = field.held.as_ref()?;
    Some((&field.name, &held.value, matches!(held.form, Form::Typed | Form::Raw)))
}
