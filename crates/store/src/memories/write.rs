//! Appending to the memory log (M1).
//!
//! A chain belongs to one user or to none, and only a merge, which holds the whole tenant, changes that. So one lock for each user orders all that can conflict:
//! duplicates, revisions, topics, turns and the cap. Locks are taken in the order: tenant, request key, user, head.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use super::appending::HeldBack;
use super::{EVERY, EntryFilter, EntryRow, LAST, select};
use crate::db::{Arg, Tx, args};
use crate::log::{self, Cursor, LogEntry, MemoryChange, Receipt};
use crate::{AuditRow, RecordId, Result, Store, audit, now};

const BULK_STATEMENT_TIMEOUT: Duration = Duration::from_secs(120);
/// A larger erasure empties the caches.
const MOST_ERASED_RECORDS_LISTED: usize = 50_000;

/// Which entries to find inside a transaction.
pub enum Among<'a> {
    /// In any state.
    Id(&'a str),
    Fingerprint(&'a str),
    /// The entry that supersedes this one.
    After(&'a str),
    /// The last entry of a chain, in any state.
    Chain(&'a str),
    /// Active ones.
    Topic(&'a str),
    Turn(&'a str),
    /// Last entries that this author wrote, or that are of this run.
    WrittenBy(&'a str),
    Run(&'a str),
    /// Last entries that rest on any entry of these chains.
    DerivedFrom(Vec<&'a str>),
    /// Last entries, in any state, that are or were about this entity or rest on it, and those of this user.
    Touching(&'a str),
    OfUser(&'a str),
}

/// What an earlier request with the same idempotency key was told.
#[derive(Clone, Debug)]
pub struct Reply {
    /// A digest of that request.
    pub request: String,
    pub entry: String,
    pub outcome: String,
    pub receipt: Receipt,
}

/// What a request with an idempotency key is told, to be kept with the receipt. The key and request are digests.
pub struct NewReply {
    pub key: String,
    pub request: String,
    pub entry: String,
    pub outcome: &'static str,
}

pub struct MemoryTx<'a> {
    pub(super) store: &'a Store,
    pub(super) tenant: &'a str,
    pub(super) tx: Tx,
    pub(super) logged: LogEntry,
    /// It holds the whole tenant, and needs no other lock.
    alone: bool,
    locked_users: HashSet<String>,
    pub(super) held_back: Vec<HeldBack>,
    /// Fingerprints and topics that no entry is known to have.
    pub(super) unused_keys: HashSet<String>,
    /// Whether the tenant has ever erased anything, once that has been asked.
    pub(super) has_erasures: Option<bool>,
    pub(super) erased_records: Vec<RecordId>,
    pub audit: Vec<AuditRow>,
    pub replies: Vec<NewReply>,
    _turn: OwnedSemaphorePermit,
}

async fn replies(store: &Store, tx: &mut Tx, tenant: &str, keys: Vec<&str>) -> Result<HashMap<String, Reply>> {
    let select =
        "SELECT request, entry, outcome, seq, nonce, request_key FROM replies WHERE tenant = $1 AND request_key";
    let mut found = HashMap::new();
    for row in tx.query(&store.db.for_each(select, 2), &args![tenant, keys]).await? {
        let receipt = Receipt { cursor: Cursor::of(&row, 3)?, storage: store.engine() };
        found.insert(row.get(5)?, Reply { request: row.get(0)?, entry: row.get(1)?, outcome: row.get(2)?, receipt });
    }
    Ok(found)
}

impl Store {
    pub async fn write_memories<'a>(&'a self, tenant: &'a str) -> Result<MemoryTx<'a>> {
        let mut writing = self.memory_tx(tenant, false).await?;
        writing.tx.share(&["memories", tenant]).await?;
        Ok(writing)
    }

    /// For work across users, such as an import. The tenant's other writers of memories wait.
    pub async fn write_memories_alone<'a>(&'a self, tenant: &'a str) -> Result<MemoryTx<'a>> {
        let mut writing = self.memory_tx(tenant, true).await?;
        writing.tx.lock(&["memories", tenant]).await?;
        writing.tx.allow(BULK_STATEMENT_TIMEOUT);
        Ok(writing)
    }

    async fn memory_tx<'a>(&'a self, tenant: &'a str, alone: bool) -> Result<MemoryTx<'a>> {
        let turn = self.writers.turn(tenant).await?;
        Ok(MemoryTx {
            store: self,
            tenant,
            tx: self.db.write().await?,
            logged: LogEntry { tenant: tenant.into(), ..LogEntry::default() },
            alone,
            locked_users: HashSet::new(),
            held_back: Vec::new(),
            unused_keys: HashSet::new(),
            has_erasures: None,
            erased_records: Vec::new(),
            audit: Vec::new(),
            replies: Vec::new(),
            _turn: turn,
        })
    }

    pub async fn reply(&self, tenant: &str, key: &str) -> Result<Option<Reply>> {
        let mut tx = self.db.read().await?;
        let found = replies(self, &mut tx, tenant, vec![key]).await?.remove(key);
        tx.finish().await;
        Ok(found)
    }
}

impl MemoryTx<'_> {
    /// Waits for any other requests with these keys, and returns their replies.
    pub async fn lock_requests(&mut self, keys: Vec<&str>) -> Result<HashMap<String, Reply>> {
        if keys.is_empty() {
            return Ok(HashMap::new());
        }
        self.tx.lock_all(keys.iter().map(|key| ["request", self.tenant, key]).collect()).await?;
        replies(self.store, &mut self.tx, self.tenant, keys).await
    }

    /// Waits for any other writer of this user's memories, or of the shared ones.
    pub async fn lock_user(&mut self, user_id: &str) -> Result<()> {
        self.lock_users(vec![user_id]).await
    }

    /// Call it once for all the users that the transaction will write for, so that two cannot deadlock.
    pub async fn lock_users(&mut self, mut users: Vec<&str>) -> Result<()> {
        users.retain(|user| !self.alone && self.locked_users.insert((*user).into()));
        self.tx.lock_all(users.iter().map(|user| ["user", self.tenant, user]).collect()).await
    }

    pub async fn find(&mut self, among: Among<'_>) -> Result<Vec<EntryRow>> {
        if matches!(among, Among::Fingerprint(key) | Among::Topic(key) if self.unused_keys.contains(key)) {
            return Ok(Vec::new());
        }
        self.insert_held_back().await?;
        let derived = format!(
            "c.entry IN (SELECT d.entry FROM entries p JOIN deps d ON d.tenant = $1 AND d.target = p.id \
             WHERE p.tenant = $1 AND p.chain {})",
            self.store.db.among(2)
        );
        let (join, condition, value): (&str, &str, Arg) = match among {
            Among::Id(id) => (EVERY, "e.id = $2", id.into()),
            Among::Fingerprint(fingerprint) => (EVERY, "e.fingerprint = $2", fingerprint.into()),
            Among::After(id) => (EVERY, "e.prev = $2", id.into()),
            Among::Chain(chain) => (LAST, "c.chain = $2", chain.into()),
            Among::Topic(topic) => (LAST, "c.state = 'active' AND c.topic <> '' AND c.topic = $2", topic.into()),
            Among::Turn(turn) => (LAST, "c.state = 'active' AND c.turn <> '' AND c.turn = $2", turn.into()),
            Among::WrittenBy(author) => (LAST, "e.author = $2", author.into()),
            Among::Run(run) => (
                LAST,
                "(c.run_id = $2 OR e.id IN (SELECT entry FROM deps WHERE tenant = $1 AND target = 'run ' || $2))",
                run.into(),
            ),
            Among::Touching(entity) => {
                (LAST, "c.entry IN (SELECT entry FROM deps WHERE tenant = $1 AND target = $2)", entity.into())
            }
            Among::OfUser(user) => (LAST, "c.user_id = $2", user.into()),
            Among::DerivedFrom(chains) => (LAST, &derived, chains.into()),
        };
        let mut found =
            select(&self.store.db, &mut self.tx, &format!("{join} AND {condition}"), &args![self.tenant, value])
                .await?;
        found.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(found)
    }

    pub async fn list(&mut self, filter: &EntryFilter<'_>) -> Result<Vec<EntryRow>> {
        self.insert_held_back().await?;
        let (sql, values) = filter.sql(self.store, self.tenant);
        select(&self.store.db, &mut self.tx, &sql, &values).await
    }

    /// How many chains in this state a user has or, with no user, a subject has; and the lowest-ranked few.
    pub async fn census(&mut self, user_id: &str, home: &str, state: &str, few: i64) -> Result<(i64, Vec<String>)> {
        self.insert_held_back().await?;
        let of_home = if user_id.is_empty() { "subject = $4" } else { "$4 = $4" };
        let scope = format!("FROM chains WHERE tenant = $1 AND user_id = $2 AND state = $3 AND {of_home}");
        let values = args![self.tenant, user_id, state, home];
        let count =
            self.tx.first(&format!("SELECT count(*) {scope}"), &values).await?.map_or(Ok(0), |row| row.get(0))?;
        if few == 0 {
            return Ok((count, Vec::new()));
        }
        let lowest = self.tx.query(&format!("SELECT entry {scope} ORDER BY rank, entry LIMIT {few}"), &values).await?;
        Ok((count, lowest.iter().map(|row| row.get(0)).collect::<Result<_>>()?))
    }

    /// Adds an act to a chain's last entry, which leaves it with this state and rank.
    pub async fn act(&mut self, latest: &EntryRow, act: &[u8], state: &str, rank: i64) -> Result<()> {
        self.insert_held_back().await?;
        // An approval or a revival can give a topic an active entry.
        self.unused_keys.clear();
        let values = args![self.tenant, &*latest.id, latest.acts.len() as i64, act];
        self.tx.execute("INSERT INTO acts VALUES ($1, $2, $3, $4)", &values).await?;
        let sql = "UPDATE chains SET state = $3, rank = $4 WHERE tenant = $1 AND chain = $2";
        self.tx.execute(sql, &args![self.tenant, &*latest.chain, state, rank]).await?;
        self.logged.memories.push(change(latest, state != "active"));
        Ok(())
    }

    pub async fn abandon(self) {
        self.tx.finish().await;
    }

    pub async fn commit(mut self) -> Result<Receipt> {
        self.insert_held_back().await?;
        let tx = &mut self.tx;
        audit::insert(tx, self.tenant, &self.audit).await?;
        let mut seen = HashSet::new();
        self.logged.memories.retain(|change| seen.insert(change.clone()));
        if self.logged.erased && self.erased_records.len() <= MOST_ERASED_RECORDS_LISTED {
            self.logged.erased_records = Some(self.erased_records);
        }
        let silent = self.logged.memories.is_empty() && !self.logged.erased;
        let cursor = if silent { log::head(tx).await? } else { log::append(tx, &self.logged).await? };
        let at = now().micros();
        let mut rows = Vec::new();
        for NewReply { key, request, entry, outcome } in &self.replies {
            rows.push(args![self.tenant, &**key, &**request, &**entry, *outcome, cursor.seq, cursor.nonce, at]);
        }
        tx.insert("replies (tenant, request_key, request, entry, outcome, seq, nonce, at)", &rows, "").await?;
        self.store.commit(self.tx, cursor).await
    }
}

pub(super) fn change(entry: &EntryRow, ended: bool) -> MemoryChange {
    MemoryChange { home: entry.home.clone(), user_id: entry.user_id.clone(), ended: ended.then(|| entry.id.clone()) }
}
