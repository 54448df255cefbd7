//! A1: a token is a key's word, for a while, for a caller who is held to one entity. Nothing of it is stored.
//!
//! It is `dlt_<claims>.<seal>`. The seal is keyed by the store and covers the key's hash, so the token dies with its key.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use driftline_core::{Digester, Name, Timestamp};
use driftline_memory::Caller;
use serde::{Deserialize, Serialize};

use crate::keys::{Grant, Scope};

pub const PREFIX: &str = "dlt_";

#[derive(Serialize, Deserialize)]
pub(crate) struct Claims {
    /// The id of the key that made it. Empty if the service had none.
    pub key: String,
    pub entity: Name,
    pub user: Option<Name>,
    pub read: bool,
    pub write: bool,
    /// In microseconds since 1970.
    pub until: i64,
}

/// A token as it was presented. Nothing in it is to be believed yet.
pub(crate) struct Presented<'a> {
    pub claims: Claims,
    encoded: &'a str,
    seal: &'a str,
}

fn seal(digester: &Digester, parent: &Grant, encoded: &str) -> String {
    let hash = parent.hash.map(|hash| hash.to_hex()).unwrap_or_default();
    digester.hex(["token", &hash, encoded])
}

impl Claims {
    pub fn into_token(self, digester: &Digester, parent: &Grant) -> String {
        let encoded = BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&self).expect("claims have only string keys"));
        format!("{PREFIX}{encoded}.{}", seal(digester, parent, &encoded))
    }
}

impl<'a> Presented<'a> {
    pub fn parse(token: &'a [u8]) -> Option<Self> {
        let (encoded, seal) = str::from_utf8(token).ok()?.strip_prefix(PREFIX)?.split_once('.')?;
        let claims = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()?;
        Some(Self { claims, encoded, seal })
    }

    /// What it grants, if this key made it.
    pub fn grant(self, digester: &Digester, parent: &Grant) -> Option<Grant> {
        // Hashes compare in constant time.
        if blake3::hash(self.seal.as_bytes()) != blake3::hash(seal(digester, parent, self.encoded).as_bytes()) {
            return None;
        }
        let Claims { entity, user, read, write, until, .. } = self.claims;
        let scopes = [read.then_some(Scope::Read), write.then_some(Scope::Write)];
        Some(Grant {
            caller: Caller { user_id: user, held_to: Some(entity), ..parent.caller.clone() },
            scopes: scopes.into_iter().flatten().collect(),
            expires_at: Some(Timestamp::from_micros(until)),
            ..parent.clone()
        })
    }
}
