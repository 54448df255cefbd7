//! The view that this replica serves from, and its moves.

use std::sync::Arc;

use driftline_core::{ColumnType, EntityType, TypeState, ValuesFrom};
use driftline_store::{Cursor, Logged, StartingPoint, now};

use crate::{Fields, View};

impl Fields {
    pub fn cursor(&self) -> Cursor {
        self.view.read().cursor
    }

    pub fn state(&self, ty: &EntityType) -> Arc<TypeState> {
        self.state_in(&self.view(), ty)
    }

    pub fn cached_entities(&self) -> usize {
        self.view().cache.entities()
    }

    /// Of the packed records.
    pub fn cached_bytes(&self) -> u64 {
        self.view().cache.packed_bytes()
    }

    /// Takes in the next entries of the log. Calls must not overlap.
    pub fn follow(&self, entries: &[Logged]) {
        let (next, replaced) = self.view().follow(entries, now());
        if entries.iter().any(|logged| logged.entry.erased) {
            self.forget_derived_values();
        }
        for replaced in replaced {
            self.note_replaced_by_event(&next.cache, replaced);
        }
        *self.view.write() = Arc::new(next);
    }

    /// Drops everything cached, and follows the log from this snapshot.
    pub fn restart(&self, start: &StartingPoint) {
        *self.view.write() = Arc::new(View::start(&self.catalog, start, self.cache_size, self.store.digester()));
        self.forget_derived_values();
    }

    /// These are few, and soon made again.
    fn forget_derived_values(&self) {
        self.formers.clear();
        self.listings.clear();
    }

    pub(crate) fn view(&self) -> Arc<View> {
        self.view.read().clone()
    }

    pub(crate) fn state_in(&self, view: &View, ty: &EntityType) -> Arc<TypeState> {
        let state = view.state(ty);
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
        let seen = |n: usize| view.state(ty).key_types.get(n).cloned().flatten();
        ty.key.iter().enumerate().map(|(n, column)| ty.column_type(column).cloned().or_else(|| seen(n))).collect()
    }
}
