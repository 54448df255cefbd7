//! Keyed digests, which let the store tell that a value changed without holding it.

use serde::{Deserialize, Serialize};

use crate::{EntityKey, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest([u8; 8]);

impl Digest {
    pub fn number(self) -> u64 {
        u64::from_le_bytes(self.0)
    }
}

/// Keyed, and bound to the entity and field, so that equal values cannot be spotted across rows.
#[derive(Clone)]
pub struct Digester([u8; 32]);

impl Digester {
    pub fn new(key: [u8; 32]) -> Self {
        Self(key)
    }

    pub fn field(&self, entity: &EntityKey, field: &str, value: &Value) -> Digest {
        let hash = self.hash([&entity.tenant, &entity.kind, entity.id.as_str(), field, value.as_json()]);
        let [a, b, c, d, e, f, g, h, ..] = *hash.as_bytes();
        Digest([a, b, c, d, e, f, g, h])
    }

    /// 128 bits over any sequence of strings.
    pub fn bytes<'a>(&self, parts: impl IntoIterator<Item = &'a str>) -> [u8; 16] {
        *self.hash(parts).as_bytes().first_chunk().expect("a hash has 32 bytes")
    }

    /// The same, in hex.
    pub fn hex<'a>(&self, parts: impl IntoIterator<Item = &'a str>) -> String {
        self.hash(parts).to_hex()[..32].to_owned()
    }

    fn hash<'a>(&self, parts: impl IntoIterator<Item = &'a str>) -> blake3::Hash {
        let mut text = Vec::with_capacity(128);
        for part in parts {
            // No UTF-8 text holds this byte, so parts cannot run together.
            text.extend_from_slice(part.as_bytes());
            text.push(0xff);
        }
        blake3::keyed_hash(&self.0, &text)
    }
}
