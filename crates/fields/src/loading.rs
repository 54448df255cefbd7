//! Loading marks and reads from the store. Lookups that miss the cache together share a query.

use std::collections::HashMap;
use std::sync::Arc;

use driftline_core::EntityKey;
use driftline_store::{Batches, Cursor, Facts, StoreError};

use crate::Fields;

/// A request for more keys than this is a query of its own, so that it holds no others up.
const MOST_KEYS_SHARED: usize = 16;

type Loaded = Result<Arc<HashMap<EntityKey, Facts>>, StoreError>;

/// Each request's keys. Those of a lane judge by the same place in the log, which the query checks.
pub(crate) type Loads = Batches<Cursor, Vec<EntityKey>, Loaded>;

pub(crate) fn loads() -> Arc<Loads> {
    Batches::new(2, 128)
}

impl Fields {
    /// The query begins after this call, so it holds all that was invalidated before it (F7).
    pub(crate) async fn load(&self, cursor: Cursor, keys: &[&EntityKey]) -> Loaded {
        if keys.len() > MOST_KEYS_SHARED {
            return self.store.facts(cursor, keys).await.map(Arc::new);
        }
        let store = self.store.clone();
        let run = move |requests: Vec<Vec<EntityKey>>| {
            let store = store.clone();
            async move {
                let keys: Vec<_> = requests.iter().flatten().collect();
                vec![store.facts(cursor, &keys).await.map(Arc::new); requests.len()]
            }
        };
        self.loads.submit(cursor, keys.iter().copied().cloned().collect(), run).await?
    }
}
