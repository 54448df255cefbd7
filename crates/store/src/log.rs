//! The change log that replicas follow. It names what changed, and holds no values.
//!
//! A transaction takes its number by updating `head`, and holds that row until it commits. Numbers therefore have no
//! gaps and are in commit order. Each entry also has a random nonce, so a cursor names one history: after a restore the
//! same number has another nonce, and the follower knows to start over.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use driftline_core::{Applied, Caveats, Effects, EntityId, Ledger, Name, Reason, Relation, Timestamp, TypeState};
use serde::{Deserialize, Serialize};
use sqlx::postgres::{PgListener, PgPoolOptions};

use crate::db::{Db, Row, Tx, args};
use crate::{RecordId, Result, Store, StoreError, blob, now};

const CHANNEL: &str = "driftline.log";
const LISTEN_AGAIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cursor {
    pub seq: i64,
    pub(crate) nonce: i64,
}

impl Cursor {
    pub(crate) fn of(row: &Row, column: usize) -> Result<Self> {
        Ok(Self { seq: row.get(column)?, nonce: row.get(column + 1)? })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:016x}", self.seq, self.nonce)
    }
}

impl FromStr for Cursor {
    type Err = String;
    fn from_str(token: &str) -> Result<Self, String> {
        let parsed = token.split_once('-').filter(|(_, nonce)| nonce.len() == 16).and_then(|(seq, nonce)| {
            Some(Self { seq: seq.parse().ok()?, nonce: i64::from_str_radix(nonce, 16).ok()? })
        });
        parsed.ok_or_else(|| "it is not a token from a receipt".into())
    }
}

/// Proof of a durable commit (M5). Only the store can make one.
#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    pub(crate) cursor: Cursor,
    pub(crate) storage: &'static str,
}

impl Receipt {
    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    pub fn storage(&self) -> &'static str {
        self.storage
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogEntry {
    pub tenant: Name,
    /// Types that changed in more than their frontier.
    pub types: Vec<(Name, TypeState)>,
    pub frontiers: Vec<(Name, Option<Timestamp>)>,
    /// For each type or relation, the ids whose marks changed.
    pub marks: Vec<(Name, Vec<(EntityId, Applied)>)>,
    pub memories: Vec<MemoryChange>,
    /// An access key was made or revoked.
    pub keys: bool,
    pub erased: bool,
    /// This and the next are stored after the rest, where a release that does not know them skips them.
    #[serde(skip)]
    pub dirtied: Vec<Dirtied>,
    /// The records that an erasure concerns. If an erasure does not list them, nothing that is cached may be kept.
    #[serde(skip)]
    pub erased_records: Option<Vec<RecordId>>,
}

/// A memory that has become dirty. An empty string stands for no subject or user.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dirtied {
    pub memory: String,
    pub home: String,
    pub user_id: String,
    pub reason: Option<Reason>,
    /// What made it so: a field or relation of an entity, or a memory that it rests on.
    pub entity: Option<String>,
    pub field: Option<Name>,
    pub relation: Option<Name>,
    pub premise: Option<String>,
}

impl LogEntry {
    /// What a batch of a source did, given its ledger before and after.
    pub fn of_batch(tenant: &Name, before: &Ledger, after: &Ledger, effects: &Effects) -> Self {
        let mut entry = Self { tenant: tenant.clone(), ..Self::default() };
        // The relations behind `find_by` are never cached, and their ids are values, which the log must not hold.
        let relations = effects.relations.keys().filter(|key| !Relation::is_finder_kind(&key.kind));
        for (key, applied) in effects.changed.iter().chain(relations.map(|key| (key, &Applied::All))) {
            let change = (key.id.clone(), applied.clone());
            match entry.marks.last_mut().filter(|(kind, _)| *kind == key.kind) {
                Some((_, ids)) => ids.push(change),
                None => entry.marks.push((key.kind.clone(), vec![change])),
            }
        }
        for (name, state) in &after.types {
            match before.types.get(name) {
                Some(old) if old == state => {}
                Some(old) if *state == TypeState { frontier: state.frontier, ..old.clone() } => {
                    entry.frontiers.push((name.clone(), state.frontier));
                }
                _ => entry.types.push((name.clone(), state.clone())),
            }
        }
        entry
    }

    fn encode(&self) -> Vec<u8> {
        let caveats: Vec<_> = self.types.iter().map(|(_, state)| state.stored_caveats()).collect();
        let has_more = !self.dirtied.is_empty() || self.erased_records.is_some() || !caveats.is_empty();
        blob::encode_both(self, has_more.then_some(&(&self.dirtied, &self.erased_records, caveats)))
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let (mut entry, added): (Self, _) = blob::decode_both(bytes, "a log entry")?;
        let (dirtied, erased_records, caveats): (_, _, Vec<Caveats>) = added.unwrap_or_default();
        entry.types.iter_mut().zip(caveats).for_each(|((_, state), caveats)| state.restore_caveats(caveats));
        Ok(Self { dirtied, erased_records, ..entry })
    }
}

/// Says which cached list of memories is out of date. An empty string stands for none.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MemoryChange {
    pub home: String,
    pub user_id: String,
    /// The entry that stopped being active, if one did.
    pub ended: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Logged {
    pub cursor: Cursor,
    pub at: Timestamp,
    pub entry: LogEntry,
}

/// Where a follower starts from.
pub struct StartingPoint {
    pub cursor: Cursor,
    /// Tenant, source and ledger.
    pub ledgers: Vec<(Name, Name, Ledger)>,
}

/// Call last: it blocks every other writer until this transaction ends.
pub(crate) async fn append(tx: &mut Tx, entry: &LogEntry) -> Result<Cursor> {
    let (nonce, entry) = (fastrand::i64(0..), entry.encode());
    let (advance, missing) =
        ("UPDATE head SET seq = seq + 1, nonce = $1 RETURNING seq, nonce", StoreError::Unreadable("a head row"));
    if tx.is_postgres() {
        let sql = format!(
            "WITH new AS ({advance}) INSERT INTO log SELECT seq, nonce, $2, $3 FROM new RETURNING seq, nonce, pg_notify('{CHANNEL}', '')"
        );
        return Cursor::of(&tx.first(&sql, &args![nonce, now().micros(), &entry[..]]).await?.ok_or(missing)?, 0);
    }
    let cursor = Cursor::of(&tx.first(advance, &args![nonce]).await?.ok_or(missing)?, 0)?;
    tx.execute("INSERT INTO log VALUES ($1, $2, $3, $4)", &args![cursor.seq, nonce, now().micros(), &entry[..]])
        .await?;
    Ok(cursor)
}

pub(crate) async fn head(tx: &mut Tx) -> Result<Cursor> {
    Cursor::of(&tx.first("SELECT seq, nonce FROM head", &[]).await?.ok_or(StoreError::Unreadable("a head row"))?, 0)
}

/// Whether the store's history passes through `cursor`, as far as the retained log shows.
pub(crate) async fn holds(tx: &mut Tx, cursor: Cursor) -> Result<bool> {
    let found = tx.first("SELECT seq FROM log WHERE seq = $1 AND nonce = $2", &args![cursor.seq, cursor.nonce]).await?;
    Ok(found.is_some())
}

impl Store {
    /// The latest commit. It doubles as a round trip to the store.
    pub async fn head(&self) -> Result<Cursor> {
        let mut tx = self.db.read().await?;
        let cursor = head(&mut tx).await?;
        tx.finish().await;
        Ok(cursor)
    }

    pub async fn starting_point(&self) -> Result<StartingPoint> {
        let mut tx = self.db.read().await?;
        let cursor = head(&mut tx).await?;
        let rows = tx.query("SELECT tenant, source, ledger FROM ledgers", &[]).await?;
        tx.finish().await;
        let ledger =
            |row: &Row| Ok((row.get::<&str>(0)?.into(), row.get::<&str>(1)?.into(), blob::decode_ledger(row.get(2)?)?));
        Ok(StartingPoint { cursor, ledgers: rows.iter().map(ledger).collect::<Result<_>>()? })
    }

    /// Up to `limit` entries after `cursor`. Fails with `Diverged` if that is pruned, or of another history.
    pub async fn tail(&self, cursor: Cursor, limit: i64) -> Result<Vec<Logged>> {
        let (seq, limit) = (cursor.seq, limit + 1);
        let sql = format!(
            "SELECT seq, nonce, at, CASE WHEN seq > {seq} THEN entry END FROM log WHERE seq >= {seq} ORDER BY seq LIMIT {limit}"
        );
        self.entries_after(cursor, &sql).await
    }

    /// The same, but it stops after the entry that passes `bytes`.
    pub async fn short_tail(&self, cursor: Cursor, limit: i64, bytes: usize) -> Result<Vec<Logged>> {
        let (seq, limit) = (cursor.seq, limit + 1);
        let size = format!("CASE WHEN seq > {seq} THEN length(entry) ELSE 0 END");
        let sizes = format!("SELECT seq, {size} AS size FROM log WHERE seq >= {seq} ORDER BY seq LIMIT {limit}");
        let starts = format!("SELECT seq, sum(size) OVER (ORDER BY seq) - size AS start FROM ({sizes}) AS sizes");
        let last = format!("SELECT max(seq) FROM ({starts}) AS starts WHERE start < {bytes}");
        let sql = format!(
            "SELECT seq, nonce, at, CASE WHEN seq > {seq} THEN entry END FROM log WHERE seq BETWEEN {seq} AND ({last}) ORDER BY seq"
        );
        self.entries_after(cursor, &sql).await
    }

    async fn entries_after(&self, cursor: Cursor, sql: &str) -> Result<Vec<Logged>> {
        let rows = self.db.query_plain(sql).await?;
        match rows.split_first() {
            Some((first, rest)) if Cursor::of(first, 0)? == cursor => rest.iter().map(logged).collect(),
            _ => Err(StoreError::Diverged),
        }
    }

    /// Whether a receipt's commit is part of this store's history. One older than the retained log is taken to be.
    pub async fn remembers(&self, cursor: Cursor) -> Result<bool> {
        let sql = "SELECT seq, nonce FROM log WHERE seq >= $1 ORDER BY seq LIMIT 1";
        let next = self.db.query(sql, &args![cursor.seq]).await?.first().map(|row| Cursor::of(row, 0)).transpose()?;
        Ok(next.is_some_and(|next| next == cursor || next.seq > cursor.seq))
    }

    /// Runs for ever, and makes [`Store::appended`] resolve when another process appends. It is only a hint: through a
    /// pooler nothing is heard.
    pub async fn listen(&self) {
        let Db::Postgres(pool) = &self.db else { return std::future::pending().await };
        let own = PgPoolOptions::new()
            .max_connections(1)
            .max_lifetime(None)
            .connect_lazy_with((*pool.connect_options()).clone());
        let listen = async || -> sqlx::Result<()> {
            let mut listener = PgListener::connect_with(&own).await?;
            listener.listen(CHANNEL).await?;
            loop {
                self.committed.notify_one();
                listener.recv().await?;
            }
        };
        while listen().await.is_err() {
            tokio::time::sleep(LISTEN_AGAIN).await;
        }
    }

    pub(crate) async fn commit(&self, tx: Tx, cursor: Cursor) -> Result<Receipt> {
        tx.commit().await?;
        self.committed.notify_one();
        Ok(Receipt { cursor, storage: self.engine() })
    }
}

fn logged(row: &Row) -> Result<Logged> {
    let entry = LogEntry::decode(&row.get::<Vec<u8>>(3)?)?;
    Ok(Logged { cursor: Cursor::of(row, 0)?, at: Timestamp::from_micros(row.get(2)?), entry })
}
