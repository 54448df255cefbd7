//! The store's conformance suite: what both engines must do alike, asked of `driftline_store` directly.

mod chains;
mod listings;
mod log;
mod marks;
mod migrations;
mod records;
mod transactions;

use std::sync::Arc;

use anyhow::{Context, Result};
use driftline_core::{
    Delivery, Effects, EntityId, EntityKey, EntityType, Event, PartitionId, Read, Source, Timestamp, Timing, Transport,
    ValuesFrom, Watermark,
};
use driftline_store::{Among, Cursor, DeadLetter, EntryRow, Facts, MemoryTx, NewEntry, NewReply, SourceTx, Store, now};
use driftline_store::{Loaded, Part, RecordKey, StoreError};
use driftline_tests::stack::Scratch;

/// Text that would break a query, an array literal or a JSON list if it were spliced in, and near twins.
const AWKWARD: [&str; 16] = [
    "a",
    "A",
    "a ",
    "1",
    "01",
    "1.0",
    "NULL",
    "O'Neil",
    "\"quoted\"",
    "{a,b}",
    "back\\slash",
    "100%_$1?",
    "two\nlines",
    "\u{e9}",
    "e\u{301}",
    "顧客🙂",
];

/// An empty store.
struct Rig {
    store: Store,
    url: String,
    _folder: Scratch,
}

impl Rig {
    async fn new() -> Result<Self> {
        Self::with_pool(4).await
    }

    async fn with_pool(connections: u32) -> Result<Self> {
        let folder = Scratch::new("store")?;
        let url = crate::STORAGE.create(&folder).await?;
        Ok(Self { store: Store::open(&url, connections, true).await?, url, _folder: folder })
    }

    /// The same store through connections of its own, which see only what has been committed.
    async fn replica(&self) -> Result<Store> {
        Ok(Store::open(&self.url, 4, false).await?)
    }
}

/// A source with one type, `customer`, and one partition.
struct Crm {
    source: Arc<Source>,
    ty: Arc<EntityType>,
}

impl Crm {
    fn new(tenant: &str, name: &str) -> Self {
        let (feed, timing) = (Some(Transport::Push), Timing::default());
        let source = Arc::new(Source { name: name.into(), tenant: tenant.into(), feed, heartbeat_table: None, timing });
        let ty = Arc::new(EntityType::new("customer", source.clone(), "customers", &["id"], ValuesFrom::Reader));
        Self { source, ty }
    }

    fn key(&self, id: &str) -> EntityKey {
        self.ty.entity(EntityId::stored(id))
    }

    /// Advances each mark by one and the offset by one, without committing.
    async fn stage<'a>(&'a self, store: &'a Store, ids: &[&str]) -> Result<(SourceTx<'a>, Effects)> {
        let keys: Vec<_> = ids.iter().map(|id| self.key(id)).collect();
        let mut tx = store.lock_source(&self.source).await?;
        tx.load(&keys).await?;
        let partition = PartitionId { topic: "crm.customers".into(), number: 0 };
        let offset = tx.ledger().partitions.get(&partition).map_or(0, |stored| stored.next_offset);
        let record = Delivery { partition, offset, timestamp: None, fingerprint: 0, event: Event::default() };
        let ((), effects) = tx.apply(std::slice::from_ref(&self.ty), |batch| {
            batch.push(&record, false);
            keys.iter().for_each(|key| batch.invalidate(&self.ty, &key.id, None));
        });
        Ok((tx, effects))
    }

    async fn touch(&self, store: &Store, ids: &[&str]) -> Result<Cursor> {
        let (tx, effects) = self.stage(store, ids).await?;
        Ok(tx.commit(&effects).await?.0.cursor())
    }

    async fn offset(&self, store: &Store) -> Result<i64> {
        Ok(store.ledger(&self.source).await?.partitions.values().map(|partition| partition.next_offset).sum())
    }

    async fn facts(&self, store: &Store, id: &str) -> Result<Facts> {
        let key = self.key(id);
        Ok(load_facts(store, store.head().await?, &[&key]).await?.facts_of(&key))
    }

    /// How many commits have touched this entity.
    async fn version(&self, store: &Store, id: &str) -> Result<u64> {
        Ok(self.facts(store, id).await?.mark.version.0)
    }

    fn read(&self, id: &str, version: u64, started: Timestamp) -> (EntityKey, Arc<Read>) {
        let read = Read {
            mapping: self.ty.mapping(),
            version: Watermark(version),
            type_version: Watermark(0),
            started,
            at: started,
            exists: true,
            values: vec![("id".into(), driftline_core::Value::text(id))],
            existence_proven: true,
            unproven: Vec::new(),
            loose_id: false,
            provable_at: None,
            ended: None,
            merged_into: None,
            origin: None,
        };
        (self.key(id), Arc::new(read))
    }

    fn letter(&self, offset: i64, at: Timestamp) -> DeadLetter {
        let (source, topic, error) = (self.source.name.clone(), "crm.customers".into(), "it is not JSON".into());
        DeadLetter { source, at, topic, partition: 0, offset, entity: None, error, payload: None }
    }

    async fn bury(&self, store: &Store, letters: &[DeadLetter]) -> Result<()> {
        let mut tx = store.lock_source(&self.source).await?;
        tx.dead_letters = letters.to_vec();
        tx.commit(&Effects::default()).await?;
        Ok(())
    }
}

/// A shared memory about `customer:42`.
fn reply(entry: &str) -> NewReply {
    NewReply { key: "key".into(), request: "digest".into(), entry: entry.into(), outcome: "created" }
}

fn entry(id: &str) -> NewEntry<'_> {
    NewEntry {
        grounding: None,
        terms: &[],
        id,
        supersedes: None,
        author: "support",
        at: now(),
        body: id.as_bytes(),
        targets: &[],
        home: "customer:42",
        user_id: "",
        agent_id: "",
        run_id: "",
        state: "active",
        topic: "",
        turn: "",
        rank: 0,
        fingerprint: id,
    }
}

async fn append(store: &Store, tenant: &str, entry: NewEntry<'_>) -> Result<Cursor> {
    let mut tx = store.write_memories(tenant).await?;
    tx.append(&entry).await?;
    Ok(tx.commit().await?.cursor())
}

async fn last_of(tx: &mut MemoryTx<'_>, chain: &str) -> Result<EntryRow> {
    tx.lock_user("").await?;
    tx.find(Among::Chain(chain)).await?.pop().context("there is no such chain")
}

async fn load_facts(store: &Store, cursor: Cursor, keys: &[&EntityKey]) -> Result<Loaded, StoreError> {
    let keys: Vec<_> = keys.iter().map(|&key| RecordKey { entity: key.clone(), part: Part::Facts }).collect();
    store.load(cursor, &keys.iter().collect::<Vec<_>>()).await
}

/// The memories in these entities' records, in the order of their ids.
async fn load_memories(store: &Store, tenant: &str, homes: &[&str], user_id: &str) -> Result<Vec<EntryRow>> {
    let keys: Vec<_> = homes.iter().filter_map(|home| RecordKey::of_memories(&tenant.into(), home, user_id)).collect();
    let loaded = store.load(store.head().await?, &keys.iter().collect::<Vec<_>>()).await?;
    let mut rows: Vec<_> = loaded.memories.into_values().flatten().collect();
    rows.sort_by(|a, b| a.id.cmp(&b.id));
    rows.dedup();
    Ok(rows)
}

fn ids(rows: &[EntryRow]) -> Vec<&str> {
    rows.iter().map(|row| &*row.id).collect()
}
