//! This replica's place in the change log, and the type states and cache that go with it.
//!
//! Two orders keep a frontier from vouching for a mark that is older than it (F7). The follower invalidates marks and
//! then publishes the view. A lookup takes the view and then the marks.

use std::sync::Arc;

use driftline_core::{Catalog, ColumnType, EntityKey, EntityType, FieldMark, Name, Read, TypeState, Value, ValuesFrom};
use driftline_store::{Cursor, Facts, Logged, Snapshot};
use foldhash::HashMap;

use crate::{Coherent, Fields, Target, Weight};

pub(crate) type Cache = Coherent<EntityKey, Facts>;

impl Weight for Facts {
    fn bytes(&self) -> usize {
        let value = |value: &Value| value.as_json().len() + 32;
        let field = |field: &FieldMark| {
            size_of::<FieldMark>()
                + field.advance.as_deref().map_or(0, size_of_val)
                + field.held.as_deref().map_or(0, |held| size_of_val(held) + value(&held.value))
        };
        let read = |read: &Read| {
            size_of_val(read) + read.values.iter().map(|pair| size_of_val(pair) + value(&pair.1)).sum::<usize>()
        };
        size_of_val(&*self.mark)
            + 128
            + self.mark.fields.iter().map(field).sum::<usize>()
            + self.read.as_deref().map_or(0, read)
    }
}

#[derive(Clone)]
pub(crate) struct View {
    pub cursor: Cursor,
    /// One for each history of the store that this replica has followed.
    pub cache: Arc<Cache>,
    pub formers: crate::former::Recent,
    pub listings: crate::relations::Listings,
    /// By tenant and type. Every type of the catalog has one.
    states: HashMap<Name, HashMap<Name, Arc<TypeState>>>,
}

impl View {
    pub fn start(catalog: &Catalog, snapshot: Snapshot, cache_size: u64) -> Self {
        let mut view = Self {
            cursor: snapshot.cursor,
            cache: Arc::new(Cache::new(cache_size)),
            formers: crate::former::Recent::new(),
            listings: crate::relations::listings(cache_size / 8),
            states: HashMap::default(),
        };
        for ty in &catalog.types {
            let ledger = snapshot
                .ledgers
                .iter()
                .find(|(tenant, source, _)| (tenant, source) == (&ty.source.tenant, &ty.source.name));
            view.set(ty, ledger.and_then(|(.., ledger)| ledger.types.get(&ty.name)));
        }
        view
    }

    fn set(&mut self, ty: &EntityType, state: Option<&TypeState>) {
        // What ingest says of a type that it maps otherwise is about other entities.
        let state = state.filter(|state| state.mapping == ty.mapping()).cloned();
        let state = state.unwrap_or_else(|| TypeState::new(Default::default()));
        self.states.entry(ty.source.tenant.clone()).or_default().insert(ty.name.clone(), Arc::new(state));
    }

    fn get(&self, ty: &EntityType) -> &Arc<TypeState> {
        &self.states[&ty.source.tenant][&ty.name]
    }
}

impl Fields {
    pub fn cursor(&self) -> Cursor {
        self.view.read().cursor
    }

    pub fn state(&self, ty: &EntityType) -> Arc<TypeState> {
        self.state_in(&self.view(), ty)
    }

    pub fn cached_entities(&self) -> u64 {
        self.view().cache.entries()
    }

    /// Takes in the next entries of the log. Calls must not overlap.
    pub fn follow(&self, entries: &[Logged]) {
        let mut view = View::clone(&self.view());
        for Logged { cursor, entry, at } in entries {
            for (kind, ids) in &entry.marks {
                let of_feed = self.catalog.entity_type(&entry.tenant, kind).filter(|ty| ty.values == ValuesFrom::Feed);
                for (id, applied) in ids {
                    let key = EntityKey { tenant: entry.tenant.clone(), kind: kind.clone(), id: id.clone() };
                    if let (Some(served), Some(ty)) = (view.cache.invalidate(&key), of_feed) {
                        let target = Target { ty: ty.clone(), relation: None, key };
                        self.note_replaced_by_event(&view, target, &served.mark, applied, *at);
                    }
                }
            }
            let known = |name: &Name| self.catalog.entity_type(&entry.tenant, name);
            for (ty, state) in entry.types.iter().filter_map(|(name, state)| Some((known(name)?, state))) {
                view.set(ty, Some(state));
            }
            for (ty, frontier) in entry.frontiers.iter().filter_map(|(name, frontier)| Some((known(name)?, *frontier)))
            {
                let moved = TypeState { frontier, ..TypeState::clone(view.get(ty)) };
                view.set(ty, Some(&moved));
            }
            view.cursor = *cursor;
        }
        *self.view.write() = Arc::new(view);
    }

    /// Drops everything cached, and follows the log from this snapshot.
    pub fn restart(&self, snapshot: Snapshot) {
        *self.view.write() = Arc::new(View::start(&self.catalog, snapshot, self.cache_size));
    }

    pub(crate) fn view(&self) -> Arc<View> {
        self.view.read().clone()
    }

    pub(crate) fn state_in(&self, view: &View, ty: &EntityType) -> Arc<TypeState> {
        let state = view.get(ty);
        // If events spell ids otherwise than the reader does, they mark entities that nobody reads.
        if state.raw_keys
            && ty.values == ValuesFrom::Reader
            && !self.key_types(ty).iter().flatten().all(ColumnType::is_plain)
        {
            return Arc::new(TypeState { frontier: None, ..TypeState::clone(state) });
        }
        state.clone()
    }

    /// The best that is known of the key's types without asking the source.
    pub(crate) fn key_types(&self, ty: &EntityType) -> Vec<Option<ColumnType>> {
        let reader = self.reader(&ty.source.name).filter(|_| ty.values == ValuesFrom::Reader);
        if let Some(shape) = reader.and_then(|reader| reader.described(ty)) {
            return shape.key_types.clone();
        }
        let view = self.view();
        let seen = |n: usize| view.get(ty).key_types.get(n).cloned().flatten();
        ty.key.iter().enumerate().map(|(n, column)| ty.column_type(column).cloned().or_else(|| seen(n))).collect()
    }
}
