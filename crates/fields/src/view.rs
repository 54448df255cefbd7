//! A replica's place in the change log, and the type states and cache that go with it. Nothing here does I/O.
//!
//! Two orders keep a frontier from vouching for a mark that is older than it (F7). The follower invalidates records and
//! then publishes the next view. A lookup takes the view and then the records.

use std::sync::Arc;

use driftline_core::{Applied, Catalog, Digester, EntityKey, EntityType, Mark, Name, Timestamp, TypeState, ValuesFrom};
use driftline_store::{Cursor, LogEntry, Logged, RecordKey, StartingPoint};
use foldhash::HashMap;

use crate::Target;
use crate::cache::{Cache, CacheSize};

#[derive(Clone)]
pub struct View {
    pub cursor: Cursor,
    /// One for each history of the store that this replica has followed.
    pub cache: Arc<Cache>,
    catalog: Arc<Catalog>,
    /// By tenant and type. Every type of the catalog has one.
    states: HashMap<Name, HashMap<Name, Arc<TypeState>>>,
}

/// An entity with feed values that an event has changed while it was cached.
pub struct Replaced {
    pub target: Target,
    /// The mark that lookups had before.
    pub served: Arc<Mark>,
    pub applied: Applied,
    pub at: Timestamp,
}

impl View {
    pub fn start(catalog: &Arc<Catalog>, start: &StartingPoint, size: CacheSize, digester: &Digester) -> Self {
        let cache = Arc::new(Cache::new(size, digester.clone()));
        let mut view = Self { cursor: start.cursor, cache, catalog: catalog.clone(), states: HashMap::default() };
        for ty in &catalog.types {
            let is_own = |tenant: &Name, source: &Name| *tenant == ty.source.tenant && *source == ty.source.name;
            let ledger = start.ledgers.iter().find(|(tenant, source, _)| is_own(tenant, source));
            view.set(ty, ledger.and_then(|(.., ledger)| ledger.types.get(&ty.name)));
        }
        view
    }

    pub fn state(&self, ty: &EntityType) -> &Arc<TypeState> {
        &self.states[&ty.source.tenant][&ty.name]
    }

    /// The view after the next entries of the log. The cache has dropped what they outdate by the time it is returned.
    pub fn follow(&self, entries: &[Logged], now: Timestamp) -> (Self, Vec<Replaced>) {
        let mut next = self.clone();
        let mut replaced = Vec::new();
        for Logged { cursor, entry, at } in entries {
            self.invalidate_facts(entry, *at, &mut replaced);
            self.invalidate_memories(entry);
            if let Some(erased) = &entry.erased_records {
                self.cache.erase(erased, now);
                replaced.clear();
            }
            next.take_states(entry);
            next.cursor = *cursor;
        }
        (next, replaced)
    }

    fn invalidate_facts(&self, entry: &LogEntry, at: Timestamp, replaced: &mut Vec<Replaced>) {
        for (kind, ids) in &entry.marks {
            let of_feed = self.catalog.entity_type(&entry.tenant, kind).filter(|ty| ty.values == ValuesFrom::Feed);
            for (id, applied) in ids {
                let key = EntityKey { tenant: entry.tenant.clone(), kind: kind.clone(), id: id.clone() };
                if let (Some(served), Some(ty)) = (self.cache.invalidate_facts(&key), of_feed) {
                    let target = Target { ty: ty.clone(), relation: None, key };
                    replaced.push(Replaced { target, served: served.facts().mark, applied: applied.clone(), at });
                }
            }
        }
    }

    fn invalidate_memories(&self, entry: &LogEntry) {
        for change in &entry.memories {
            RecordKey::changed_by(&entry.tenant, change).inspect(|key| self.cache.remove(key));
        }
        for dirtied in &entry.dirtied {
            let key = RecordKey::of_memories(&entry.tenant, &dirtied.home, &dirtied.user_id);
            key.inspect(|key| self.cache.remove_unless_whole(key));
        }
    }

    fn take_states(&mut self, entry: &LogEntry) {
        let catalog = self.catalog.clone();
        for (name, state) in &entry.types {
            if let Some(ty) = catalog.entity_type(&entry.tenant, name) {
                self.set(ty, Some(state));
            }
        }
        for (name, frontier) in &entry.frontiers {
            if let Some(ty) = catalog.entity_type(&entry.tenant, name) {
                let moved = TypeState { frontier: *frontier, ..TypeState::clone(self.state(ty)) };
                self.set(ty, Some(&moved));
            }
        }
    }

    fn set(&mut self, ty: &EntityType, state: Option<&TypeState>) {
        // What ingest says of a type that it maps otherwise is about other entities.
        let state = state.filter(|state| state.mapping == ty.mapping()).cloned();
        let state = state.unwrap_or_else(|| TypeState::new(Default::default()));
        self.states.entry(ty.source.tenant.clone()).or_default().insert(ty.name.clone(), Arc::new(state));
    }
}
