//! All that a replica keeps from one history of the store.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use driftline_core::{Digester, EntityKey, Read, Timestamp};
use driftline_store::{EntryRow, Facts, Part, RecordId, RecordKey};

use crate::packing::Unpacked;
use crate::records::{Bounded, Content, Packed, Records, Ticket, bounded_for_large_values};
use crate::{Members, Target};

/// How `cache.max_bytes` is divided.
#[derive(Clone, Copy, Debug)]
pub struct CacheSize(pub u64);

impl CacheSize {
    fn for_packed_records(self) -> u64 {
        self.0 / 4 * 3
    }

    fn for_unpacked_facts(self) -> u64 {
        self.0 / 12
    }

    pub fn for_unpacked_memories(self) -> u64 {
        self.0 / 6
    }

    /// This and the next come on top, and only relations fill them.
    pub(crate) fn for_listings(self) -> u64 {
        self.0 / 12
    }

    fn for_members(self) -> u64 {
        self.0 / 32
    }
}

pub struct Cache {
    records: Records,
    facts: Unpacked<Facts>,
    /// What has been worked out from the reads of relations, under a digest of the read and the question.
    pub(crate) members: Bounded<[u8; 16], Arc<Members>>,
    pub(crate) digester: Digester,
    /// When this replica last learned of an erasure.
    erased_at: AtomicI64,
}

impl Cache {
    pub(crate) fn new(size: CacheSize, digester: Digester) -> Self {
        Self {
            records: Records::new(size.for_packed_records()),
            facts: Unpacked::new(size.for_unpacked_facts()),
            members: bounded_for_large_values(size.for_members()),
            digester,
            erased_at: AtomicI64::new(Timestamp::NEVER.micros()),
        }
    }

    pub fn facts(&self, key: &EntityKey) -> Result<Facts, Ticket> {
        self.records.get(self.id_of_facts(key)).map(|packed| self.unpack(&packed))
    }

    /// The result serves the caller even if it is too late to be cached.
    pub fn fill_facts(&self, target: &Target, ticket: Ticket, loaded: Facts) -> Facts {
        let mut facts = under_present_mapping(loaded, target);
        self.records.fill(ticket, |before| {
            // This replica's own read may not have reached the store yet.
            let own = before.filter(|_| facts.mark.erased_at.is_none()).and_then(|before| self.unpack(before).read);
            facts.read = Read::newer(facts.read.take(), own);
            self.pack(&facts, before)
        });
        facts
    }

    /// Adds a read to what is held of its entity, valid or not, and returns that.
    pub fn keep_read(&self, key: &EntityKey, read: &Arc<Read>) -> Option<Facts> {
        let mut kept = None;
        self.records.update(self.id_of_facts(key), |before| {
            let facts = kept.insert(self.unpack(before));
            if facts.mark.erased_at.is_some() || self.has_erased_since(read.started) {
                return None;
            }
            facts.read = Read::newer(Some(read.clone()), facts.read.take());
            Some(self.pack(facts, Some(before)))
        });
        kept
    }

    pub(crate) fn drop_read(&self, key: &EntityKey) {
        self.records.update(self.id_of_facts(key), |before| {
            Some(self.pack(&Facts { read: None, ..self.unpack(before) }, Some(before)))
        });
    }

    pub(crate) fn last_read(&self, key: &EntityKey) -> Option<Arc<Read>> {
        self.unpack(&self.records.last(self.id_of_facts(key))?).read
    }

    /// What began to be read before an erasure may hold its values, and is not kept.
    pub(crate) fn has_erased_since(&self, time: Timestamp) -> bool {
        time.micros() < self.erased_at.load(Ordering::SeqCst)
    }

    pub(crate) fn has_facts(&self, key: &EntityKey) -> Result<(), Ticket> {
        self.records.get(self.id_of_facts(key)).map(drop)
    }

    pub(crate) fn memories(&self, entity: &EntityKey, part: &Part) -> Result<Packed, Ticket> {
        self.records.get(RecordId::new(&self.digester, entity, part))
    }

    pub(crate) fn fill_memories(&self, ticket: Ticket, rows: &[EntryRow]) -> Packed {
        let packed = Packed::of_memories(rows);
        self.records.fill(ticket, |_| packed.clone());
        packed
    }

    /// Returns what lookups were given until now.
    pub(crate) fn invalidate_facts(&self, key: &EntityKey) -> Option<Packed> {
        self.records.invalidate(self.id_of_facts(key))
    }

    pub fn remove(&self, key: &RecordKey) {
        self.records.remove(key.id(&self.digester));
    }

    /// A memory has become dirty. That matters only to a list which is not whole, or which is being loaded.
    pub(crate) fn remove_unless_whole(&self, key: &RecordKey) {
        let id = key.id(&self.digester);
        if self.records.last(id).is_none_or(|list| list.content == Content::SomeMemories) {
            self.records.remove(id);
        }
    }

    pub(crate) fn erase(&self, ids: &[RecordId], now: Timestamp) {
        self.erased_at.fetch_max(now.micros(), Ordering::SeqCst);
        self.members.clear();
        for &id in ids {
            self.records.last(id).inspect(|packed| self.facts.forget(packed));
            self.records.remove(id);
        }
    }

    pub(crate) fn entities(&self) -> usize {
        self.records.count_facts()
    }

    pub(crate) fn packed_bytes(&self) -> u64 {
        self.records.weight()
    }

    fn id_of_facts(&self, key: &EntityKey) -> RecordId {
        RecordId::new(&self.digester, key, &Part::Facts)
    }

    fn pack(&self, facts: &Facts, before: Option<&Packed>) -> Packed {
        before.inspect(|before| self.facts.forget(before));
        let packed = Packed::of_facts(facts);
        self.facts.keep(&packed, facts.clone());
        packed
    }

    fn unpack(&self, packed: &Packed) -> Facts {
        self.facts.get(packed).unwrap_or_else(|| self.facts.keep_if_popular(packed, packed.facts()))
    }
}

/// Drops what was learned under another mapping, or from another place (F11).
fn under_present_mapping(Facts { mut mark, read }: Facts, target: &Target) -> Facts {
    let mapping = target.ty.mapping();
    if target.relation.is_none() && mark.mapping != mapping {
        Arc::make_mut(&mut mark).adopt(mapping);
    }
    let is_of_this_origin =
        |read: &Read| read.origin.is_none_or(|origin| origin == target.ty.origin_of(&target.key.kind));
    Facts { mark, read: read.filter(|read| read.mapping == mapping && is_of_this_origin(read)) }
}
