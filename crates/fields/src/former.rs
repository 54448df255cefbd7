//! Values that were served and then replaced, which an agent may still be about to write down (M8).

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use driftline_core::{Applied, EntityKey, Name, Read, Timestamp, Value};
use driftline_store::{Batches, FORMER_VALUES_LAST, Former, StoreError, now};

use crate::view::Replaced;
use crate::writer::Note;
use crate::{Cache, Fields, Resolved, Target};

/// Of one entity's changes, only this many of the latest count.
const MOST_CHANGES: usize = 16;
/// No text states a longer value.
const MAX_VALUE_BYTES: usize = 16 * 1024;
const RECENT_BYTES: u64 = 8 << 20;
const RECENT_FOR: Duration = Duration::from_secs(10);

/// By tenant. Writes that ask at the same time share a query.
pub(crate) type Loads = Batches<Name, Vec<EntityKey>, Result<Arc<HashMap<EntityKey, Vec<Former>>>, StoreError>>;

pub(crate) fn loads() -> Arc<Loads> {
    Batches::new(1, 64)
}

/// This replica's latest ones, which may not have reached the store yet.
pub(crate) struct Recent(moka::sync::Cache<EntityKey, Arc<[Former]>>);

impl Recent {
    pub fn new() -> Self {
        let weigh = |_: &EntityKey, formers: &Arc<[Former]>| {
            let values = formers.iter().flat_map(|former| &former.values);
            values.map(|(_, value)| value.as_json().len() as u32 + 128).sum()
        };
        Self(moka::sync::Cache::builder().max_capacity(RECENT_BYTES).weigher(weigh).time_to_live(RECENT_FOR).build())
    }

    pub fn clear(&self) {
        self.0.invalidate_all();
    }

    fn add(&self, key: &EntityKey, former: &Former) {
        let earlier = self.0.get(key).unwrap_or_default();
        let all = [former].into_iter().chain(earlier.iter()).take(MOST_CHANGES);
        self.0.insert(key.clone(), all.cloned().collect());
    }
}

impl Resolved {
    /// False if the feed shows that no value of the entity has been replaced lately.
    pub fn may_have_former_values(&self) -> bool {
        let since = now() - FORMER_VALUES_LAST;
        let mut advances = self.mark.fields.iter().filter_map(|field| field.advance.as_deref()).chain([&self.mark.all]);
        let has_late_event = advances.any(|advance| advance.cause.as_ref().is_some_and(|cause| cause.at >= since));
        // A read that finds a change before any event does takes the field's digest away.
        let lacks_digests = self.mark.fields.is_empty() || self.mark.fields.iter().any(|field| field.digest.is_none());
        has_late_event || lacks_digests || self.mark.not_before >= Some(since) || self.want.policy.max_age.is_some()
    }
}

impl Fields {
    /// For each entity, what its columns held within the last hour, the latest first. Nothing excluded is among it.
    pub async fn former_values(
        &self,
        targets: &[&Target],
    ) -> Result<HashMap<EntityKey, Vec<(Name, Value)>>, StoreError> {
        let Some(first) = targets.first() else { return Ok(HashMap::new()) };
        let keys = targets.iter().map(|target| target.key.clone()).collect();
        let store = self.store.clone();
        let run = move |requests: Vec<Vec<EntityKey>>| {
            let store = store.clone();
            async move {
                let keys: Vec<_> = requests.iter().flatten().collect();
                let stored = store.former_values(&keys, now() - FORMER_VALUES_LAST, MOST_CHANGES).await;
                vec![stored.map(Arc::new); requests.len()]
            }
        };
        let stored = self.former_loads.submit(first.key.tenant.clone(), keys, run).await??;
        let mut found = HashMap::new();
        for Target { ty, key, .. } in targets {
            let mut formers = self.formers.0.get(key).unwrap_or_default().to_vec();
            formers.extend(stored.get(key).cloned().unwrap_or_default());
            formers.retain(|former| former.mapping == ty.mapping());
            let values = formers.into_iter().flat_map(|former| former.values);
            found.insert(key.clone(), values.filter(|(name, _)| ty.serves(name)).collect());
        }
        Ok(found)
    }

    pub(crate) fn note_replaced_by_read(&self, resolved: &Resolved, read: &Read) {
        let (target, view) = (&resolved.want.target, self.view());
        let Some(old) = resolved.read.as_deref().filter(|_| target.relation.is_none()) else { return };
        if !Arc::ptr_eq(&view.cache, &resolved.cache) || view.cache.has_erased_since(resolved.want.policy.started) {
            return;
        }
        // The old read was served as fresh until an event dirtied it, or until it was too old to be.
        let mut replaced_at = Timestamp::NEVER;
        let mut values = Vec::new();
        for (name, value) in old.values.iter().filter(|(name, value)| read.value(name).is_some_and(|new| new != value))
        {
            let advance = resolved.mark.advance(Some(name));
            let event = advance.cause.as_ref().filter(|_| advance.watermark > old.version);
            replaced_at = replaced_at.max(event.map_or(read.started, |cause| cause.at));
            values.push((name.clone(), value.clone()));
        }
        let replaced_at = replaced_at.min(old.at + target.ty.timing().reverify_after);
        self.note_former(&view.cache, target.clone(), Former { mapping: old.mapping, replaced_at, values });
    }

    pub(crate) fn note_replaced_by_event(
        &self,
        cache: &Arc<Cache>,
        Replaced { target, served, applied, at }: Replaced,
    ) {
        let mut values = Vec::new();
        for field in &served.fields {
            let advanced = match &applied {
                Applied::All => true,
                Applied::Fields(names) => names.contains(&field.name),
            };
            if let Some(held) = field.held.as_ref().filter(|_| advanced) {
                values.push((field.name.clone(), held.value.clone()));
            }
        }
        self.note_former(cache, target, Former { mapping: served.mapping, replaced_at: at, values });
    }

    fn note_former(&self, cache: &Arc<Cache>, target: Target, mut former: Former) {
        let is_worth_keeping = |name: &str, value: &Value| {
            target.ty.serves(name) && !value.is_null() && value.as_json().len() <= MAX_VALUE_BYTES
        };
        former.values.retain(|(name, value)| is_worth_keeping(name, value));
        if former.values.is_empty() || former.replaced_at < now() - FORMER_VALUES_LAST {
            return;
        }
        self.formers.add(&target.key, &former);
        self.outbox.send_about(target, cache.clone(), Note::Former(former));
    }
}
