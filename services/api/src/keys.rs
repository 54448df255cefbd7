//! Access keys: making them, and knowing one when it is presented.
//!
//! A key is `dl_<id>_<secret>`. The secret has 192 random bits, so a plain hash is enough to keep it from the store.

use std::collections::HashMap;
use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::sync::Arc;

use driftline_core::{Name, Timestamp};
use driftline_knowledge::Knowledge;
use driftline_memory::Caller;
use driftline_store::{KeyRow, StoreError, now};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::RwLock;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Read,
    Write,
    Feed(Name),
    /// Includes all the others, within the key's tenant.
    Admin,
}

impl FromStr for Scope {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match (text, text.strip_prefix("feed:")) {
            ("read", _) => Ok(Self::Read),
            ("write", _) => Ok(Self::Write),
            ("admin", _) => Ok(Self::Admin),
            (_, Some(source)) if !source.is_empty() && !source.contains(char::is_whitespace) => {
                Ok(Self::Feed(source.into()))
            }
            _ => Err(format!("{text:?} is not a scope; use read, write, feed:<source> or admin")),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read => f.write_str("read"),
            Self::Write => f.write_str("write"),
            Self::Feed(source) => write!(f, "feed:{source}"),
            Self::Admin => f.write_str("admin"),
        }
    }
}

/// A new key, and the row that stands for it in the store.
pub fn mint(
    tenant: &str,
    name: Option<&str>,
    scopes: &[Scope],
    user_id: Option<&str>,
    entity: Option<&str>,
) -> std::io::Result<(String, KeyRow)> {
    let mut random = [0u8; 30];
    getrandom::fill(&mut random).map_err(|error| std::io::Error::other(error.to_string()))?;
    let hex: String = random.iter().map(|byte| format!("{byte:02x}")).collect();
    let (id, secret) = hex.split_at(12);
    let key = format!("dl_{id}_{secret}");
    let row = KeyRow {
        tenant: tenant.into(),
        id: id.into(),
        name: name.unwrap_or(id).into(),
        hash: hash_of(key.as_bytes(), entity.is_some()).to_hex().to_string(),
        scopes: scopes.iter().map(Scope::to_string).collect(),
        user_id: user_id.map(String::from),
        entity: entity.map(String::from),
        created_at: now(),
        revoked_at: None,
    };
    Ok((key, row))
}

/// Release 0.1.0 would give a held key the whole tenant, so that kind has a hash which it does not look for.
fn hash_of(key: &[u8], is_held: bool) -> blake3::Hash {
    if is_held { blake3::derive_key("driftline held key", key).into() } else { blake3::hash(key) }
}

#[derive(Clone)]
pub(crate) struct Grant {
    pub id: Name,
    /// Absent for the grant of a service that has no keys.
    pub hash: Option<blake3::Hash>,
    pub caller: Caller,
    pub scopes: Vec<Scope>,
    /// When the key is revoked.
    pub until: Option<Timestamp>,
    /// Only a token has it.
    pub expires_at: Option<Timestamp>,
    /// A key shares it with its tokens.
    pub rate: Option<Arc<DefaultDirectRateLimiter>>,
}

/// Revoked keys stay in it, so that revoking the last one does not open the service.
#[derive(Default)]
pub(crate) struct Grants {
    by_hash: HashMap<blake3::Hash, Arc<Grant>>,
    by_id: HashMap<Name, Arc<Grant>>,
}

impl Grants {
    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn with_id(&self, id: &str) -> Option<Arc<Grant>> {
        self.by_id.get(id).cloned()
    }

    fn of_key(&self, key: &[u8]) -> Option<Arc<Grant>> {
        [false, true].into_iter().find_map(|is_held| self.by_hash.get(&hash_of(key, is_held))).cloned()
    }
}

pub(crate) struct KeyRing {
    knowledge: Arc<Knowledge>,
    /// With the follower's version of the keys that it was loaded at.
    grants: RwLock<(u64, Arc<Grants>)>,
    loading: tokio::sync::Mutex<()>,
    rate: NonZeroU32,
}

impl KeyRing {
    pub async fn load(knowledge: Arc<Knowledge>, rate: NonZeroU32) -> Result<Self, StoreError> {
        let grants = RwLock::new(read_grants(&knowledge, rate).await?);
        Ok(Self { knowledge, grants, loading: Default::default(), rate })
    }

    /// If the keys have changed and the store cannot be asked, the last known ones stand.
    pub async fn current(&self) -> Arc<Grants> {
        let outdated = || self.grants.read().0 != self.knowledge.follower.keys_version();
        if outdated() {
            let asked = std::time::Instant::now();
            let _turn = self.loading.lock().await;
            // After a long wait the store is evidently away, and the queue must not retry it one by one.
            if outdated()
                && asked.elapsed().as_secs() < 1
                && let Ok(loaded) = Box::pin(read_grants(&self.knowledge, self.rate)).await
            {
                *self.grants.write() = loaded;
            }
        }
        self.grants.read().1.clone()
    }

    pub async fn find(&self, key: &[u8]) -> Option<Arc<Grant>> {
        self.look_up(key.starts_with(b"dl_"), |grants| grants.of_key(key)).await
    }

    pub async fn find_id(&self, id: &str) -> Option<Arc<Grant>> {
        self.look_up(true, |grants| grants.with_id(id)).await
    }

    /// A key that is not known may have been made a moment ago, so the log is read before it is turned away.
    async fn look_up(&self, may_be_new: bool, pick: impl Fn(&Grants) -> Option<Arc<Grant>>) -> Option<Arc<Grant>> {
        if let Some(grant) = pick(&*self.current().await) {
            return Some(grant);
        }
        if may_be_new {
            Box::pin(self.knowledge.follower.catch_up()).await.ok()?;
        }
        pick(&*self.current().await)
    }
}

async fn read_grants(knowledge: &Knowledge, rate: NonZeroU32) -> Result<(u64, Arc<Grants>), StoreError> {
    let version = knowledge.follower.keys_version();
    let mut grants = Grants::default();
    for row in knowledge.store.keys().await? {
        let hash = blake3::Hash::from_hex(&row.hash).map_err(|_| StoreError::Unreadable("an access key"))?;
        // The command that made the key could not tell how the source spells the id.
        let spelled = |entity: &String| knowledge.fields.entity(&row.tenant, entity).map(|root| root.key.to_string());
        let held_to = row.entity.as_ref().map(|entity| spelled(entity).unwrap_or_else(|_| entity.clone()).into());
        let user_id = row.user_id.map(Name::from);
        let grant = Arc::new(Grant {
            id: row.id.into(),
            hash: Some(hash),
            caller: Caller { tenant: row.tenant.into(), author: row.name.into(), user_id, held_to },
            scopes: row.scopes.iter().filter_map(|scope| scope.parse().ok()).collect(),
            until: row.revoked_at,
            expires_at: None,
            rate: Some(RateLimiter::direct(Quota::per_second(rate)).into()),
        });
        grants.by_id.insert(grant.id.clone(), grant.clone());
        grants.by_hash.insert(hash, grant);
    }
    Ok((version, Arc::new(grants)))
}
