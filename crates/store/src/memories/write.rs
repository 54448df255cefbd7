//! Appending to the memory log (M1).
//!
//! A chain belongs to one user, or to none, for life. So one lock for each user orders all that can conflict:
//! duplicates, revisions, topics, turns and the cap. Locks are taken in the order: tenant, request key, user, head.

use std::time::Duration;

use driftline_core::Timestamp;

use super::{EVERY, EntryFilter, EntryRow, LAST, StoredGrounding, select};
use crate::db::{Arg, Tx, args};
use crate::log::{self, Cursor, LogEntry, MemoryChange, Receipt};
use crate::{AuditRow, Result, Store, audit, now};

const BULK_STATEMENT_TIMEOUT: Duration = Duration::from_secs(120);

pub struct NewEntry<'a> {
    pub id: &'a str,
    /// The last entry of the chain that this one continues.
    pub supersedes: Option<&'a EntryRow>,
    pub author: &'a str,
    pub at: Timestamp,
    pub body: &'a [u8],
    pub grounding: Option<&'a StoredGrounding>,
    /// The entities and entries that it is about, rests on or cites, its `run ID` and `user ID` by provenance,
    /// and a `has DIGEST` for each value of its metadata.
    pub targets: &'a [String],
    pub state: &'a str,
    pub subject: &'a str,
    pub user_id: &'a str,
    pub agent_id: &'a str,
    pub run_id: &'a str,
    pub topic: &'a str,
    pub turn: &'a str,
    pub rank: i64,
    pub fingerprint: &'a str,
}

/// Which entries to find inside a transaction.
pub enum Among<'a> {
    /// In any state.
    Id(&'a str),
    Fingerprint(&'a str),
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

pub struct MemoryTx<'a> {
    pub(super) store: &'a Store,
    pub(super) tenant: &'a str,
    pub(super) tx: Tx,
    pub(super) logged: LogEntry,
    /// It holds the whole tenant, and needs no other lock.
    alone: bool,
    pub audit: Vec<AuditRow>,
}

async fn reply(store: &Store, tx: &mut Tx, tenant: &str, key: &str) -> Result<Option<Reply>> {
    let sql = "SELECT request, entry, outcome, seq, nonce FROM replies WHERE tenant = $1 AND request_key = $2";
    let Some(row) = tx.first(sql, &args![tenant, key]).await? else { return Ok(None) };
    let receipt = Receipt { cursor: Cursor::of(&row, 3)?, storage: store.engine() };
    Ok(Some(Reply { request: row.get(0)?, entry: row.get(1)?, outcome: row.get(2)?, receipt }))
}

impl Store {
    pub async fn write_memories<'a>(&'a self, tenant: &'a str) -> Result<MemoryTx<'a>> {
        let mut tx = self.db.write().await?;
        tx.share(&["memories", tenant]).await?;
        Ok(self.memory_tx(tenant, tx, false))
    }

    /// For work across users, such as an import. The tenant's other writers of memories wait.
    pub async fn write_memories_alone<'a>(&'a self, tenant: &'a str) -> Result<MemoryTx<'a>> {
        let mut tx = self.db.write().await?;
        tx.lock(&["memories", tenant]).await?;
        tx.allow(BULK_STATEMENT_TIMEOUT);
        Ok(self.memory_tx(tenant, tx, true))
    }

    fn memory_tx<'a>(&'a self, tenant: &'a str, tx: Tx, alone: bool) -> MemoryTx<'a> {
        let logged = LogEntry { tenant: tenant.into(), ..LogEntry::default() };
        MemoryTx { store: self, tenant, tx, logged, alone, audit: Vec::new() }
    }

    pub async fn reply(&self, tenant: &str, key: &str) -> Result<Option<Reply>> {
        let mut tx = self.db.read().await?;
        let found = reply(self, &mut tx, tenant, key).await?;
        tx.finish().await;
        Ok(found)
    }
}

impl MemoryTx<'_> {
    /// Waits for any other request with this key, and returns its reply.
    pub async fn lock_request(&mut self, key: &str) -> Result<Option<Reply>> {
        self.tx.lock(&["request", self.tenant, key]).await?;
        reply(self.store, &mut self.tx, self.tenant, key).await
    }

    /// Waits for any other writer of this user's memories, or of the shared ones.
    pub async fn lock_user(&mut self, user_id: &str) -> Result<()> {
        if self.alone { Ok(()) } else { self.tx.lock(&["user", self.tenant, user_id]).await }
    }

    pub async fn find(&mut self, among: Among<'_>) -> Result<Vec<EntryRow>> {
        let derived = format!(
            "c.entry IN (SELECT d.entry FROM entries p JOIN deps d ON d.tenant = $1 AND d.target = p.id \
             WHERE p.tenant = $1 AND p.chain {})",
            self.store.db.among(2)
        );
        let (join, condition, value): (&str, &str, Arg) = match among {
            Among::Id(id) => (EVERY, "e.id = $2", id.into()),
            Among::Fingerprint(fingerprint) => (EVERY, "e.fingerprint = $2", fingerprint.into()),
            Among::Chain(chain) => (LAST, "c.chain = $2", chain.into()),
            Among::Topic(topic) => (LAST, "c.state = 'active' AND c.topic <> '' AND c.topic = $2", topic.into()),
            Among::Turn(turn) => (LAST, "c.state = 'active' AND c.turn <> '' AND c.turn = $2", turn.into()),
            Among::WrittenBy(author) => (LAST, "e.author = $2", author.into()),
            Among::Run(run) => (
                LAST,
                "(c.run_id = $2 OR e.id IN (SELECT entry FROM deps WHERE tenant = $1 AND target = 'run ' || $2))",
                run.into(),
            ),
            Among::DerivedFrom(chains) => (LAST, &derived, chains.into()),
        };
        let mut found =
            select(&self.store.db, &mut self.tx, &format!("{join} AND {condition}"), &args![self.tenant, value])
                .await?;
        found.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(found)
    }

    pub async fn list(&mut self, filter: &EntryFilter<'_>) -> Result<Vec<EntryRow>> {
        let (sql, values) = filter.sql(self.store, self.tenant);
        select(&self.store.db, &mut self.tx, &sql, &values).await
    }

    /// How many chains in this state a user has or, with no user, a subject has; and the lowest-ranked few.
    pub async fn census(&mut self, user_id: &str, subject: &str, state: &str, few: i64) -> Result<(i64, Vec<String>)> {
        let of_subject = if user_id.is_empty() { "subject = $4" } else { "$4 = $4" };
        let scope = format!("FROM chains WHERE tenant = $1 AND user_id = $2 AND state = $3 AND {of_subject}");
        let values = args![self.tenant, user_id, state, subject];
        let count =
            self.tx.first(&format!("SELECT count(*) {scope}"), &values).await?.map_or(Ok(0), |row| row.get(0))?;
        if few == 0 {
            return Ok((count, Vec::new()));
        }
        let lowest = self.tx.query(&format!("SELECT entry {scope} ORDER BY rank, entry LIMIT {few}"), &values).await?;
        Ok((count, lowest.iter().map(|row| row.get(0)).collect::<Result<_>>()?))
    }

    pub async fn append(&mut self, new: &NewEntry<'_>) -> Result<()> {
        let NewEntry { id, supersedes, state, subject, user_id, agent_id, run_id, topic, turn, rank, .. } = *new;
        let tenant = self.tenant;
        let (chain, prev) = supersedes.map_or((id, None), |prev| (&prev.chain, Some(&*prev.id)));
        let entry = args![tenant, id, chain, prev, new.author, new.at.micros(), new.fingerprint];
        self.tx.execute("INSERT INTO entries VALUES ($1, $2, $3, $4, $5, $6, $7)", &entry).await?;
        self.tx.execute("INSERT INTO bodies VALUES ($1, $2, $3)", &args![tenant, id, new.body]).await?;
        let mut mentioned = Vec::new();
        if let Some(grounding) = new.grounding {
            self.put_grounding(id, grounding).await?;
            mentioned = grounding.targets();
        }
        let deps: Vec<_> = new.targets.iter().chain(&mentioned).map(|target| args![tenant, id, &**target]).collect();
        self.tx.insert("deps (tenant, entry, target)", &deps, "ON CONFLICT DO NOTHING").await?;
        let sql = "INSERT INTO chains VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) \
            ON CONFLICT (tenant, chain) DO UPDATE SET entry = $3, state = $4, subject = $5, user_id = $6, \
            agent_id = $7, run_id = $8, topic = $9, turn = $10, rank = $11";
        self.tx
            .execute(sql, &args![tenant, chain, id, state, subject, user_id, agent_id, run_id, topic, turn, rank])
            .await?;
        // Only a chain's last entry is searched.
        for index in if prev.is_some() { &["terms", "vectors"][..] } else { &[] } {
            self.tx
                .execute(&format!("DELETE FROM {index} WHERE tenant = $1 AND entry = $2"), &args![tenant, prev])
                .await?;
        }
        self.await_embedding(id).await?;
        self.logged.memories.extend(supersedes.map(|prev| change(prev, true)));
        self.logged.memories.push(MemoryChange { subject: subject.into(), user_id: user_id.into(), ended: None });
        Ok(())
    }

    /// Adds an act to a chain's last entry, which leaves it with this state and rank.
    pub async fn act(&mut self, latest: &EntryRow, act: &[u8], state: &str, rank: i64) -> Result<()> {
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

    /// `reply` is an idempotency key, the request's digest, the entry and the outcome, to be kept with the receipt.
    pub async fn commit(mut self, reply: Option<[&str; 4]>) -> Result<Receipt> {
        let tx = &mut self.tx;
        audit::insert(tx, self.tenant, &self.audit).await?;
        self.logged.memories.dedup();
        let silent = self.logged.memories.is_empty() && !self.logged.erased;
        let cursor = if silent { log::head(tx).await? } else { log::append(tx, &self.logged).await? };
        if let Some([key, request, entry, outcome]) = reply {
            let values = args![self.tenant, key, request, entry, outcome, cursor.seq, cursor.nonce, now().micros()];
            tx.execute("INSERT INTO replies VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", &values).await?;
        }
        self.store.commit(self.tx, cursor).await
    }
}

pub(super) fn change(entry: &EntryRow, ended: bool) -> MemoryChange {
    MemoryChange {
        subject: entry.subject.clone(),
        user_id: entry.user_id.clone(),
        ended: ended.then(|| entry.id.clone()),
    }
}
