//! The memory log. The store knows its shape: chains of entries, each with an opaque body and opaque acts.

mod appending;
mod erase;
mod foresight;
mod groundings;
mod moving;
mod read;
mod tag;
mod terms;
mod vectors;
mod write;

pub use appending::NewEntry;
use driftline_core::Timestamp;
pub(crate) use groundings::MENTION;
pub use groundings::StoredGrounding;
pub use moving::Rehomed;
pub(crate) use read::Best;
pub use read::{EntryFilter, Homes, StateFilter};
use serde::{Deserialize, Serialize};
pub use tag::Tag;
pub use terms::Postings;
pub use vectors::{Embedded, Nearest, Unembedded};
pub use write::{Among, MemoryTx, NewReply, Reply};

use crate::Result;
use crate::db::{Arg, Db, Tx, args};

/// An entry, with what has been done to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EntryRow {
    pub id: String,
    pub chain: String,
    pub prev: Option<String>,
    pub author: String,
    pub at: Timestamp,
    #[serde(with = "serde_bytes")]
    pub body: Vec<u8>,
    /// Absent if nothing has grounded it yet.
    #[serde(with = "serde_bytes")]
    pub grounding: Option<Vec<u8>>,
    /// The oldest first.
    pub acts: Vec<Vec<u8>>,
    /// The chain's last entry. `home` and `user_id` are that one's.
    pub latest: String,
    pub home: String,
    pub user_id: String,
}

/// The two joins of a chain `c` with entries `e`: its last one, or all. Given both, Postgres expects a single row, and
/// reads whole tables for each page of a list.
const LAST: &str = "e.id = c.entry";
const EVERY: &str = "e.chain = c.chain";

const SELECT: &str = "SELECT e.id, e.chain, e.prev, e.author, e.at, \
    (SELECT body FROM bodies b WHERE b.tenant = $1 AND b.entry = e.id), c.entry, c.subject, c.user_id, \
    (SELECT grounding FROM groundings g WHERE g.tenant = $1 AND g.entry = e.id) \
    FROM chains c, entries e WHERE c.tenant = $1 AND e.tenant = $1";

/// The entries that meet `conditions`, which is SQL that starts with [`LAST`] or [`EVERY`]. The first argument is the tenant.
async fn select(db: &Db, tx: &mut Tx, conditions: &str, values: &[Arg<'_>]) -> Result<Vec<EntryRow>> {
    let mut entries = Vec::new();
    for row in tx.query(&format!("{SELECT} AND {conditions}"), values).await? {
        entries.push(EntryRow {
            id: row.get(0)?,
            chain: row.get(1)?,
            prev: row.get(2)?,
            author: row.get(3)?,
            at: Timestamp::from_micros(row.get(4)?),
            body: row.get(5)?,
            grounding: row.get(9)?,
            acts: Vec::new(),
            latest: row.get(6)?,
            home: row.get(7)?,
            user_id: row.get(8)?,
        });
    }
    if entries.is_empty() {
        return Ok(entries);
    }
    let sql = format!("SELECT entry, act FROM acts WHERE tenant = $1 AND entry {} ORDER BY n", db.among(2));
    let ids: Vec<_> = entries.iter().map(|entry| &*entry.id).collect();
    let mut acts = std::collections::HashMap::<String, Vec<_>>::new();
    for row in tx.query(&sql, &args![values[0].clone(), ids]).await? {
        acts.entry(row.get(0)?).or_default().push(row.get(1)?);
    }
    entries.iter_mut().for_each(|entry| entry.acts = acts.remove(&entry.id).unwrap_or_default());
    Ok(entries)
}
