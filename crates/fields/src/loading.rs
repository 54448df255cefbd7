//! The loader: records come from the cache, and those that miss together share one call to the store.

use std::collections::HashSet;
use std::sync::Arc;

use driftline_core::Name;
use driftline_store::{Batches, Cursor, EntryRow, Facts, Loaded, Part, RecordKey, StoreError};

use crate::{Fields, Target, Unpacked, View, Weight};

/// A request for more keys than this is a call of its own, so that it holds no others up.
const MOST_KEYS_SHARED: usize = 16;

/// Requests share a call if they are of one tenant and one history of the store.
type Lane = (Name, usize);

pub(crate) type Loads = Batches<Lane, (Cursor, Vec<RecordKey>), Result<Arc<Loaded>, StoreError>>;

pub(crate) fn loads() -> Arc<Loads> {
    Batches::new(2, 128)
}

fn key(target: &Target, part: Part) -> RecordKey {
    RecordKey { entity: target.key.clone(), part }
}

impl Fields {
    /// One for each target, in order.
    pub(crate) async fn facts(&self, view: &View, targets: &[&Target]) -> Result<Vec<Facts>, StoreError> {
        let cached: Vec<_> = targets.iter().map(|target| view.cache.facts(&target.key)).collect();
        let missing = targets.iter().zip(&cached).filter(|(_, cached)| cached.is_err());
        let missing: Vec<_> = missing.map(|(target, _)| key(target, Part::Facts)).collect();
        if missing.is_empty() {
            return Ok(cached.into_iter().flatten().collect());
        }
        // Boxed, so that a lookup from the cache does not carry its state.
        let loaded = Box::pin(self.load(view, missing)).await?;
        let mut all = Vec::with_capacity(targets.len());
        for (target, cached) in targets.iter().zip(cached) {
            all.push(
                cached.unwrap_or_else(|ticket| view.cache.fill_facts(target, ticket, loaded.facts_of(&target.key))),
            );
        }
        Ok(all)
    }

    /// Lists of memories, in order, as `decode` makes them. Their entities' facts are loaded with them.
    pub async fn memories<T: Clone + Weight>(
        &self,
        wanted: &[(&Target, Part)],
        unpacked: &Unpacked<T>,
        decode: impl Fn(&Name, Vec<EntryRow>) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        let view = self.view();
        let cached: Vec<_> = wanted.iter().map(|(target, part)| view.cache.memories(&target.key, part)).collect();
        let missing = wanted.iter().zip(&cached).filter(|(_, cached)| cached.is_err());
        let missing: Vec<_> = missing.map(|(wanted, _)| wanted).collect();
        let loaded = if missing.is_empty() { None } else { Some(Box::pin(self.load_whole(&view, &missing)).await?) };

        let mut lists = Vec::with_capacity(wanted.len());
        // The same list may be wanted again and again. It is decoded once, even if it is too large for the caches.
        let mut decoded = std::collections::HashMap::<RecordKey, T>::new();
        for ((target, part), cached) in wanted.iter().zip(cached) {
            let cached = cached.or_else(|ticket| view.cache.memories(&target.key, part).map_err(|_| ticket));
            if let Some(list) = cached.as_ref().ok().and_then(|packed| unpacked.get(packed)) {
                lists.push(list);
                tokio::task::coop::consume_budget().await;
                continue;
            }
            let tenant = &target.key.tenant;
            let record = key(target, part.clone());
            let list = match (decoded.get(&record), cached) {
                (Some(list), _) => list.clone(),
                (None, Ok(packed)) => unpacked.keep_if_popular(&packed, decode(tenant, packed.memories())?),
                (None, Err(ticket)) => {
                    let rows = loaded.as_ref().and_then(|loaded| loaded.memories.get(&record));
                    let rows = rows.cloned().unwrap_or_default();
                    let packed = view.cache.fill_memories(ticket, &rows);
                    unpacked.keep_if_popular(&packed, decode(tenant, rows)?)
                }
            };
            decoded.insert(record, list.clone());
            lists.push(list);
            tokio::task::coop::consume_budget().await;
        }
        Ok(lists)
    }

    /// Loads these lists, and caches whatever facts of their entities are missing.
    async fn load_whole(&self, view: &View, lists: &[&(&Target, Part)]) -> Result<Arc<Loaded>, StoreError> {
        let mut keys = Vec::with_capacity(lists.len() * 2);
        let mut tickets = Vec::new();
        for (target, part) in lists {
            keys.push(key(target, part.clone()));
            if let Err(ticket) = view.cache.has_facts(&target.key) {
                keys.push(key(target, Part::Facts));
                tickets.push((target, ticket));
            }
        }
        let loaded = self.load(view, keys).await?;
        for (target, ticket) in tickets {
            view.cache.fill_facts(target, ticket, loaded.facts_of(&target.key));
        }
        Ok(loaded)
    }

    /// The store is asked after this call begins, so its answer holds all that was invalidated before (F7).
    async fn load(&self, view: &View, keys: Vec<RecordKey>) -> Result<Arc<Loaded>, StoreError> {
        let store = self.store.clone();
        let run = move |requests: Vec<(Cursor, Vec<RecordKey>)>| {
            let store = store.clone();
            async move {
                // A history that passes through the latest cursor passes through the others.
                let cursor = requests.iter().map(|(cursor, _)| *cursor).max_by_key(|cursor| cursor.seq);
                let keys: HashSet<_> = requests.iter().flat_map(|(_, keys)| keys).collect();
                let loaded = store.load(cursor.expect("a batch is not empty"), &Vec::from_iter(keys)).await;
                vec![loaded.map(Arc::new); requests.len()]
            }
        };
        if keys.len() > MOST_KEYS_SHARED {
            return run(vec![(view.cursor, keys)]).await.remove(0);
        }
        let lane = (keys[0].entity.tenant.clone(), Arc::as_ptr(&view.cache) as usize);
        self.loads.submit(lane, (view.cursor, keys), run).await?
    }
}
