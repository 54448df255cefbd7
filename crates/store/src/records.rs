//! Records, which replicas load and cache: an entity's mark and read, or the memories about it.
//!
//! A replica judges what it loads by the frontier at its cursor. A restored store would hand it older marks than that
//! frontier vouches for, so every load also checks that the store's history passes through the cursor.

use std::collections::{BTreeMap, HashMap};

use driftline_core::{Digester, EntityId, EntityKey, Name, Timestamp};
use serde::{Deserialize, Serialize};

use crate::db::{Db, Row, Tx};
use crate::{Cursor, EntryRow, Facts, MemoryChange, Result, Store, StoreError, facts, memories};

/// A record has this many of the highest-ranked memories. If there are that many, the index chooses some more.
pub const RANKED_IN_A_RECORD: usize = 100;
/// It chooses this many among the dirty and as many among the others: one more than a lookup has room for.
const CHOSEN_BY_INDEX: i64 = 21;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RecordKey {
    pub entity: EntityKey,
    pub part: Part,
}

/// The parts of an entity change apart, so each is a record of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Facts,
    SharedMemories,
    MemoriesOf(Name),
}

/// A keyed digest of a record's key. The log can hold it after an erasure, since it names nobody.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RecordId([u8; 16]);

#[derive(Debug, Default)]
pub struct Loaded {
    pub facts: HashMap<EntityKey, Facts>,
    /// The active ones, in no order. One may come twice.
    pub memories: HashMap<RecordKey, Vec<EntryRow>>,
}

impl Loaded {
    pub fn facts_of(&self, key: &EntityKey) -> Facts {
        self.facts.get(key).cloned().unwrap_or_default()
    }
}

impl Part {
    /// As the column `user_id` has it.
    fn user_id(&self) -> Option<&str> {
        match self {
            Self::Facts => None,
            Self::SharedMemories => Some(""),
            Self::MemoriesOf(user) => Some(user),
        }
    }
}

impl RecordId {
    pub fn new(digester: &Digester, entity: &EntityKey, part: &Part) -> Self {
        let names = [&entity.tenant, &entity.kind, entity.id.as_str()];
        Self(digester.bytes(names.into_iter().chain(part.user_id())))
    }
}

impl RecordKey {
    /// The record that holds the memories with these columns. Those that are about no entity are in none.
    pub fn of_memories(tenant: &Name, home: &str, user_id: &str) -> Option<Self> {
        let (kind, id) = home.split_once(':')?;
        let entity = EntityKey { tenant: tenant.clone(), kind: kind.into(), id: EntityId::stored(id) };
        let part = if user_id.is_empty() { Part::SharedMemories } else { Part::MemoriesOf(user_id.into()) };
        Some(Self { entity, part })
    }

    pub fn changed_by(tenant: &Name, change: &MemoryChange) -> Option<Self> {
        Self::of_memories(tenant, &change.home, &change.user_id)
    }

    pub fn id(&self, digester: &Digester) -> RecordId {
        RecordId::new(digester, &self.entity, &self.part)
    }
}

impl Store {
    /// On Postgres this takes one round trip, unless a record is full. No key may come twice.
    pub async fn load(&self, cursor: Cursor, keys: &[&RecordKey]) -> Result<Loaded> {
        let mut loaded = match &self.db {
            Db::Postgres(_) => self.load_by_function(cursor, keys).await?,
            Db::Sqlite { .. } => self.load_by_statements(cursor, keys).await?,
        };
        let full = loaded.memories.iter().filter(|(_, rows)| rows.len() >= RANKED_IN_A_RECORD);
        let full: Vec<_> = full.map(|(key, _)| key.clone()).collect();
        if !full.is_empty() {
            let mut tx = self.db.read().await?;
            for dirty in [true, false] {
                self.add_memories(&mut tx, full.iter(), CHOSEN_BY_INDEX, Some(dirty), &mut loaded).await?;
            }
            tx.finish().await;
        }
        Ok(loaded)
    }

    async fn load_by_function(&self, cursor: Cursor, keys: &[&RecordKey]) -> Result<Loaded> {
        let mut loaded = Loaded::default();
        let mut is_anchored = false;
        for row in self.db.query_text(&load_call(cursor, keys)).await? {
            let Some(place) = row.get::<Option<i64>>(0)? else {
                is_anchored = true;
                continue;
            };
            let key = *keys.get(place as usize - 1).ok_or(StoreError::Unreadable("a record"))?;
            match key.part.user_id() {
                Some(user_id) => loaded.memories.entry(key.clone()).or_default().push(entry(&row, key, user_id)?),
                None => {
                    let facts = Facts::decode(bytes(&row, 1)?.as_deref(), bytes(&row, 2)?.as_deref())?;
                    loaded.facts.insert(key.entity.clone(), facts);
                }
            }
        }
        if is_anchored { Ok(loaded) } else { Err(StoreError::Diverged) }
    }

    async fn load_by_statements(&self, cursor: Cursor, keys: &[&RecordKey]) -> Result<Loaded> {
        let mut tx = self.anchored(cursor).await?;
        let entities = keys.iter().filter(|key| key.part == Part::Facts).map(|key| &key.entity);
        let mut loaded = Loaded { facts: facts::select(&self.db, &mut tx, entities).await?, ..Loaded::default() };
        self.add_memories(&mut tx, keys.iter().copied(), RANKED_IN_A_RECORD as i64, None, &mut loaded).await?;
        tx.finish().await;
        Ok(loaded)
    }

    async fn add_memories(
        &self,
        tx: &mut Tx,
        keys: impl Iterator<Item = &RecordKey>,
        limit: i64,
        dirty: Option<bool>,
        loaded: &mut Loaded,
    ) -> Result<()> {
        let mut scopes = BTreeMap::<_, Vec<String>>::new();
        for RecordKey { entity, part } in keys {
            if let Some(user_id) = part.user_id() {
                scopes.entry((&entity.tenant, user_id)).or_default().push(entity.to_string());
            }
        }
        for ((tenant, user_id), homes) in scopes {
            let best = memories::Best { tenant, homes: &homes, user_id, limit, dirty };
            for row in best.select(&self.db, tx).await? {
                if let Some(key) = RecordKey::of_memories(tenant, &row.home, user_id) {
                    loaded.memories.entry(key).or_default().push(row);
                }
            }
        }
        Ok(())
    }
}

/// A statement with parameters takes two round trips. So the keys are in the text, as nothing but hex digits.
fn load_call(cursor: Cursor, keys: &[&RecordKey]) -> String {
    let mut rows = Vec::with_capacity(keys.len());
    for RecordKey { entity, part } in keys {
        rows.push((&*entity.tenant, &*entity.kind, entity.id.as_str(), part.user_id()));
    }
    let keys = const_hex::encode(serde_json::to_vec(&rows).expect("strings are JSON"));
    format!("SELECT * FROM load_records({}, {}, '{keys}', {RANKED_IN_A_RECORD})", cursor.seq, cursor.nonce)
}

fn from_hex(text: &str) -> Result<Vec<u8>> {
    const_hex::decode(text).map_err(|_| StoreError::Unreadable("a record"))
}

fn bytes(row: &Row, column: usize) -> Result<Option<Vec<u8>>> {
    row.get::<Option<&str>>(column)?.map(from_hex).transpose()
}

fn entry(row: &Row, key: &RecordKey, user_id: &str) -> Result<EntryRow> {
    let acts = row.get::<Option<&str>>(10)?.into_iter().flat_map(|acts| acts.split(','));
    Ok(EntryRow {
        id: row.get(3)?,
        chain: row.get(4)?,
        prev: row.get(5)?,
        author: row.get(6)?,
        at: Timestamp::from_micros(row.get(7)?),
        body: from_hex(row.get(8)?)?,
        grounding: bytes(row, 9)?,
        acts: acts.map(from_hex).collect::<Result<_>>()?,
        latest: row.get(3)?,
        home: key.entity.to_string(),
        user_id: user_id.to_owned(),
    })
}
