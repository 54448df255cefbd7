//! Packed records, in a cache whose fills lose to invalidations (F7).
//!
//! Every record has a counter, which it shares with a few others. An invalidation counts on it, a load is valid only if
//! the count has not moved since before the load began, and every write to the cache holds the counter's lock.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use driftline_store::RecordId;
use foldhash::fast::RandomState;
use parking_lot::Mutex;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};

const COUNTERS: usize = 1 << 14;
/// A value must fit in a shard, so their number does not grow with the machine's cores.
const SHARDS: usize = 8;
/// What the cache's tables and the allocator take for each entry, beside its value.
const ENTRY_BYTES: usize = 160;

/// About how much memory a value holds.
pub trait Weight {
    fn bytes(&self) -> usize;
}

#[derive(Clone)]
pub(crate) struct ByWeight;

impl<K, V: Weight> Weighter<K, V> for ByWeight {
    fn weight(&self, _: &K, value: &V) -> u64 {
        (ENTRY_BYTES + value.bytes()) as u64
    }
}

pub(crate) type Bounded<K, V> = Cache<K, V, ByWeight, RandomState>;

pub(crate) fn bounded<K: Eq + Hash, V: Clone + Weight>(max_bytes: u64, usual_bytes: u64) -> Bounded<K, V> {
    in_shards(SHARDS, max_bytes, usual_bytes)
}

/// One value may take nearly all of the room.
pub(crate) fn bounded_for_large_values<K: Eq + Hash, V: Clone + Weight>(max_bytes: u64) -> Bounded<K, V> {
    in_shards(1, max_bytes, 2000)
}

fn in_shards<K: Eq + Hash, V: Clone + Weight>(shards: usize, max_bytes: u64, usual_bytes: u64) -> Bounded<K, V> {
    let mut options = OptionsBuilder::new();
    options.shards(shards).weight_capacity(max_bytes).estimated_items_capacity((max_bytes / usual_bytes) as usize);
    let options = options.build().expect("both capacities are given");
    Cache::with_options(options, ByWeight, RandomState::default(), DefaultLifecycle::default())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    Facts,
    AllMemories,
    /// There are too many, so the index of dirty ones had a say in which.
    SomeMemories,
}

#[derive(Clone)]
pub(crate) struct Packed {
    pub bytes: Arc<[u8]>,
    /// No other bytes in this process have had it.
    pub serial: u64,
    pub content: Content,
    /// One that is not valid is kept only for the next fill to salvage from.
    is_valid: bool,
}

impl Packed {
    pub fn new(content: Content, bytes: &[u8]) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        Self { bytes: bytes.into(), serial: SERIALS.fetch_add(1, Ordering::Relaxed), content, is_valid: true }
    }
}

impl Weight for Packed {
    fn bytes(&self) -> usize {
        self.bytes.len()
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Count {
    invalidations: u32,
    removals: u32,
}

/// The right to fill a record with what is loaded from now on.
pub struct Ticket {
    pub(crate) id: RecordId,
    count: Count,
}

pub(crate) struct Records {
    packed: Bounded<RecordId, Packed>,
    counts: Box<[Mutex<Count>]>,
    hasher: RandomState,
}

impl Records {
    pub fn new(max_bytes: u64) -> Self {
        let counts = (0..COUNTERS).map(|_| Mutex::default()).collect();
        Self { packed: bounded(max_bytes, 800), counts, hasher: RandomState::default() }
    }

    pub fn get(&self, id: RecordId) -> Result<Packed, Ticket> {
        match self.packed.get(&id) {
            Some(packed) if packed.is_valid => Ok(packed),
            _ => Err(Ticket { id, count: *self.count(id).lock() }),
        }
    }

    /// What is held, valid or not. This does not count as a use.
    pub fn last(&self, id: RecordId) -> Option<Packed> {
        self.packed.peek(&id)
    }

    /// `pack` gets what was held before.
    pub fn fill(&self, ticket: Ticket, pack: impl FnOnce(Option<&Packed>) -> Packed) {
        let count = self.count(ticket.id).lock();
        let before = self.last(ticket.id);
        let packed = pack(before.as_ref());
        if count.removals == ticket.count.removals && !before.is_some_and(|before| before.is_valid) {
            self.packed.insert(ticket.id, Packed { is_valid: *count == ticket.count, ..packed });
        }
    }

    /// Changes what is held, and leaves it as valid as it was.
    pub fn update(&self, id: RecordId, change: impl FnOnce(&Packed) -> Option<Packed>) {
        let _count = self.count(id).lock();
        let Some(before) = self.last(id) else { return };
        if let Some(after) = change(&before) {
            self.packed.insert(id, Packed { is_valid: before.is_valid, ..after });
        }
    }

    /// Returns the record, if it was valid until now.
    pub fn invalidate(&self, id: RecordId) -> Option<Packed> {
        let mut count = self.count(id).lock();
        count.invalidations = count.invalidations.wrapping_add(1);
        let before = self.last(id).filter(|before| before.is_valid)?;
        let _ = self.packed.replace(id, Packed { is_valid: false, ..before.clone() }, true);
        Some(before)
    }

    /// Leaves nothing to salvage, not even from a load that is under way.
    pub fn remove(&self, id: RecordId) {
        let mut count = self.count(id).lock();
        count.removals = count.removals.wrapping_add(1);
        self.packed.remove(&id);
    }

    pub fn count_facts(&self) -> usize {
        self.packed.iter().filter(|(_, packed)| packed.content == Content::Facts).count()
    }

    pub fn weight(&self) -> u64 {
        self.packed.weight()
    }

    fn count(&self, id: RecordId) -> &Mutex<Count> {
        &self.counts[self.hasher.hash_one(id) as usize % COUNTERS]
    }
}

#[cfg(test)]
mod tests {
    use driftline_core::Digester;
    use driftline_store::RecordKey;

    use super::*;

    fn id() -> RecordId {
        RecordKey::of_memories(&"acme".into(), "customer:1", "").unwrap().id(&Digester::new([1; 32]))
    }

    fn packed(bytes: &[u8]) -> Packed {
        Packed::new(Content::Facts, bytes)
    }

    fn ticket(records: &Records) -> Ticket {
        records.get(id()).err().expect("the record is not valid")
    }

    fn valid(records: &Records) -> Option<Vec<u8>> {
        records.get(id()).ok().map(|packed| packed.bytes.to_vec())
    }

    #[test]
    fn a_fill_that_races_with_an_invalidation_loses() {
        let records = Records::new(100_000);
        let slow = ticket(&records);
        records.invalidate(id());
        records.fill(slow, |_| packed(&[1]));
        records.fill(ticket(&records), |before| packed(&[before.unwrap().bytes[0], 2]));
        assert_eq!(valid(&records), Some(vec![1, 2]));
    }

    #[test]
    fn a_slow_fill_does_not_replace_a_later_one() {
        let records = Records::new(100_000);
        let slow = ticket(&records);
        records.invalidate(id());
        records.fill(ticket(&records), |_| packed(&[2]));
        records.fill(slow, |_| packed(&[1]));
        assert_eq!(valid(&records), Some(vec![2]));
    }

    #[test]
    fn a_fill_that_races_with_a_removal_leaves_nothing() {
        let records = Records::new(100_000);
        let slow = ticket(&records);
        records.remove(id());
        records.fill(slow, |_| packed(&[1]));
        assert!(records.last(id()).is_none());
    }

    #[test]
    fn an_update_leaves_an_invalid_record_invalid_and_counts_against_the_size() {
        let records = Records::new(100_000);
        records.fill(ticket(&records), |_| packed(&[1]));
        records.invalidate(id());
        records.update(id(), |_| Some(packed(&[2])));
        assert_eq!((valid(&records), records.last(id()).unwrap().bytes[0]), (None, 2));
        records.update(id(), |_| Some(packed(&[0; 200_000])));
        assert!(records.last(id()).is_none());
    }
}
