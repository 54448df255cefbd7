//! The bytes of a cached record, and the unpacked copies of those in most use.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use driftline_core::{FieldMark, Read, Value};
use driftline_store::{EntryRow, Facts, RANKED_IN_A_RECORD};

use crate::records::{Bounded, Content, Packed, Weight, bounded};

/// What most stored memories hold, so that a record need not. Any text here gives right results.
const USUAL_WORDS: &[u8] = br#"{"text":"","about":null,"claim":null,"depends_on":[{"entity":"","field":"","observed":"",
"watermark":1,"as_of":"20Z","assumed":true}],"depends_on":[],"depth":0,"user_id":null,"agent_id":null,"run_id":null,"kind":"observation","confidence":0.8,"volatility":"slow","provenance":null,"subject":null,"overturned_by":null,"expires_at":null,"ambiguous":false,"pinned":false,"turn_id":null,"automatic":false,"metadata":null,"ceiling":null,"quarantine":null,"replaces":null}
{"status":"done","pins":[{"entity":"","words":{"start":1,"end":1},"watermark":1,"as_of":null}],"baseline":{"entity":"","at":"20Z","version":1,"digests":{"":[]}},"open_until":null,"around":[]}"#;

const PASSED_OVER: usize = 2048;
const OWN_BYTES: &str = "this process packed it";

impl Packed {
    pub(crate) fn of_facts(facts: &Facts) -> Self {
        // Serialising a mark or a read leaves out what release 0.1.0 does not know.
        let of_read = facts.read.as_ref().map(|read| (read.ended, &read.merged_into));
        Self::new(
            Content::Facts,
            &postcard::to_stdvec(&(facts, &facts.mark.merged, of_read)).expect("facts have only sized parts"),
        )
    }

    pub(crate) fn of_memories(rows: &[EntryRow]) -> Self {
        if rows.is_empty() {
            return Self::new(Content::AllMemories, &[]);
        }
        let plain = postcard::to_stdvec(rows).expect("rows have only sized parts");
        let content = if rows.len() < RANKED_IN_A_RECORD { Content::AllMemories } else { Content::SomeMemories };
        Self::new(content, &lz4_flex::block::compress_prepend_size_with_dict(&plain, USUAL_WORDS))
    }

    pub(crate) fn facts(&self) -> Facts {
        let (mut facts, merged, of_read): (Facts, _, Option<_>) = postcard::from_bytes(&self.bytes).expect(OWN_BYTES);
        Arc::make_mut(&mut facts.mark).merged = merged;
        if let Some((read, (ended, merged_into))) = facts.read.as_mut().map(Arc::make_mut).zip(of_read) {
            read.ended = ended;
            read.merged_into = merged_into;
        }
        facts
    }

    pub(crate) fn memories(&self) -> Vec<EntryRow> {
        if self.bytes.is_empty() {
            return Vec::new();
        }
        let plain = lz4_flex::block::decompress_size_prepended_with_dict(&self.bytes, USUAL_WORDS).expect(OWN_BYTES);
        postcard::from_bytes(&plain).expect(OWN_BYTES)
    }
}

/// What packed records have been unpacked to. A record that changes gets a new serial, so nothing here is ever outdated.
pub struct Unpacked<T> {
    kept: Bounded<u64, T>,
    /// The serials of some that were unpacked lately, and not kept.
    passed_over: Box<[AtomicU64]>,
}

impl<T: Clone + Weight> Unpacked<T> {
    pub fn new(max_bytes: u64) -> Self {
        let passed_over = (0..PASSED_OVER).map(|_| AtomicU64::new(u64::MAX)).collect();
        Self { kept: bounded(max_bytes, 4000), passed_over }
    }

    pub(crate) fn get(&self, packed: &Packed) -> Option<T> {
        self.kept.get(&packed.serial)
    }

    pub(crate) fn keep(&self, packed: &Packed, value: T) -> T {
        self.kept.insert(packed.serial, value.clone());
        value
    }

    /// Keeps it only if it was unpacked a short while ago too. Most records that are unpacked are not wanted again
    /// soon, and their memory is quickest to free and use again while the processor still has it cached.
    pub(crate) fn keep_if_popular(&self, packed: &Packed, value: T) -> T {
        let place = &self.passed_over[packed.serial as usize % PASSED_OVER];
        let is_popular = place.swap(packed.serial, Ordering::Relaxed) == packed.serial;
        if is_popular { self.keep(packed, value) } else { value }
    }

    /// Gives its room back at once.
    pub(crate) fn forget(&self, packed: &Packed) {
        self.kept.remove(&packed.serial);
    }
}

impl Weight for Facts {
    fn bytes(&self) -> usize {
        let text = |text: &str| (size_of::<Arc<str>>() + text.len()).next_multiple_of(16);
        let value = |value: &Value| text(value.as_json());
        let field = |field: &FieldMark| {
            let advance = field.advance.as_deref().map_or(0, size_of_val);
            let held = field.held.as_deref().map_or(0, |held| size_of_val(held) + value(&held.value));
            size_of_val(field) + text(&field.name) + advance + held
        };
        let read = |read: &Read| {
            let values = read.values.iter().map(|pair| size_of_val(pair) + text(&pair.0) + value(&pair.1));
            size_of_val(read) + values.sum::<usize>()
        };
        let fields: usize = self.mark.fields.iter().map(field).sum();
        size_of_val(&*self.mark) + 128 + fields + self.read.as_deref().map_or(0, read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unpacked_record_is_kept_the_second_time() {
        let unpacked = Unpacked::new(1 << 20);
        let facts = Facts { mark: Arc::default(), read: None };
        let packed = Packed::of_facts(&facts);
        unpacked.keep_if_popular(&packed, facts.clone());
        assert!(unpacked.get(&packed).is_none());
        unpacked.keep_if_popular(&packed, facts);
        assert!(unpacked.get(&packed).is_some());
    }
}
