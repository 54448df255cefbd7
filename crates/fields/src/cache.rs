//! A cache whose fills lose to invalidations (F7).
//!
//! moka's own loaders insert their result even if the key was invalidated meanwhile. Here every key has a counter, which
//! it shares with a few others. An invalidation counts on it, a load is valid only if the count has not moved since before
//! the load began, and every write to the cache holds the counter's lock.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::fast::RandomState;
use parking_lot::Mutex;

const COUNTERS: usize = 1 << 14;
/// What moka and a key take for each entry.
const ENTRY_BYTES: usize = 480;

/// Roughly how much memory a value holds.
pub trait Weight {
    fn bytes(&self) -> usize;
}

pub struct Coherent<K, V> {
    slots: moka::sync::Cache<K, Arc<Slot<V>>, RandomState>,
    invalidations: Box<[Mutex<u64>]>,
    hasher: RandomState,
}

struct Slot<V> {
    /// Kept after an invalidation, for the next fill to salvage from.
    value: V,
    valid: AtomicBool,
}

/// The right to fill a key with what is loaded from now on.
pub struct Ticket(u64);

impl<K, V> Coherent<K, V>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Weight + Clone + Send + Sync + 'static,
{
    pub fn new(max_bytes: u64) -> Self {
        let weigh = |_: &K, slot: &Arc<Slot<V>>| (ENTRY_BYTES + slot.value.bytes()).try_into().unwrap_or(u32::MAX);
        let slots = moka::sync::Cache::builder().max_capacity(max_bytes).weigher(weigh);
        Self {
            slots: slots.build_with_hasher(RandomState::default()),
            invalidations: (0..COUNTERS).map(|_| Mutex::new(0)).collect(),
            hasher: RandomState::default(),
        }
    }

    pub fn get(&self, key: &K) -> Result<V, Ticket> {
        match self.slots.get(key) {
            Some(slot) if slot.is_valid() => Ok(slot.value.clone()),
            _ => Err(Ticket(*self.counter(key).lock())),
        }
    }

    /// `value` gets what the key held before. Its result serves the caller even if it is too late to be cached.
    pub fn fill(&self, key: &K, ticket: Ticket, value: impl FnOnce(Option<&V>) -> V) -> V {
        let (count, slot) = (self.counter(key).lock(), self.peek(key));
        let value = value(slot.as_ref().map(|slot| &slot.value));
        if !slot.is_some_and(|slot| slot.is_valid()) {
            self.slots.insert(key.clone(), Arc::new(Slot { value: value.clone(), valid: (*count == ticket.0).into() }));
        }
        value
    }

    /// Returns the key's value, if that was valid until now.
    pub fn invalidate(&self, key: &K) -> Option<V> {
        let mut count = self.counter(key).lock();
        *count += 1;
        let slot = self.peek(key)?;
        slot.valid.swap(false, Ordering::AcqRel).then(|| slot.value.clone())
    }

    /// The value that a key holds, valid or not.
    pub fn last(&self, key: &K) -> Option<V> {
        self.peek(key).map(|slot| slot.value.clone())
    }

    /// Changes the value that a key holds, valid or not, and returns it.
    pub fn update(&self, key: &K, change: impl FnOnce(&mut V)) -> Option<V> {
        let (_count, slot) = (self.counter(key).lock(), self.peek(key)?);
        let mut value = slot.value.clone();
        change(&mut value);
        self.slots.insert(key.clone(), Arc::new(Slot { value: value.clone(), valid: slot.is_valid().into() }));
        Some(value)
    }

    pub fn entries(&self) -> u64 {
        self.slots.entry_count()
    }

    /// A miss does not count as a use, so keys that only the feed touches gain no popularity.
    fn peek(&self, key: &K) -> Option<Arc<Slot<V>>> {
        self.slots.contains_key(key).then(|| self.slots.get(key)).flatten()
    }

    fn counter(&self, key: &K) -> &Mutex<u64> {
        &self.invalidations[self.hasher.hash_one(key) as usize % COUNTERS]
    }
}

impl<V> Slot<V> {
    fn is_valid(&self) -> bool {
        self.valid.load(Ordering::Acquire)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Weight for u32 {
        fn bytes(&self) -> usize {
            *self as usize
        }
    }

    #[test]
    fn a_fill_that_races_with_an_invalidation_loses() {
        let cache = Coherent::<&str, u32>::new(10_000);
        let Err(slow) = cache.get(&"key") else { panic!("the cache starts empty") };
        cache.invalidate(&"key");
        assert_eq!(cache.fill(&"key", slow, |_| 1), 1);

        let Err(next) = cache.get(&"key") else { panic!("the outdated fill was kept") };
        cache.fill(&"key", next, |_| 2);
        assert_eq!(cache.get(&"key").ok(), Some(2));
    }

    #[test]
    fn a_slow_fill_does_not_replace_a_later_one() {
        let cache = Coherent::<&str, u32>::new(10_000);
        let Err(slow) = cache.get(&"key") else { panic!("the cache starts empty") };
        cache.invalidate(&"key");
        let Err(quick) = cache.get(&"key") else { panic!("the key is invalid") };
        cache.fill(&"key", quick, |_| 2);
        cache.fill(&"key", slow, |_| 1);
        assert_eq!(cache.get(&"key").ok(), Some(2));
    }

    #[test]
    fn an_update_leaves_an_invalid_value_invalid_and_counts_against_the_size() {
        let cache = Coherent::<&str, u32>::new(10_000);
        let Err(ticket) = cache.get(&"key") else { panic!("the cache starts empty") };
        cache.fill(&"key", ticket, |_| 1);
        cache.invalidate(&"key");
        assert_eq!(cache.update(&"key", |value| *value = 20_000), Some(20_000));
        assert!(cache.get(&"key").is_err());
        cache.slots.run_pending_tasks();
        assert_eq!(cache.last(&"key"), None);
    }
}
