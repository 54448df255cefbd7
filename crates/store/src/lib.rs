//! Postgres and SQLite behind one interface.
//!
//! Queries are written once, in SQL that both engines take. `db` holds the connections and transactions of each.
//!
//! Three calls are hot. [`Store::load`] gives a replica the `records` that its cache lacks. A [`SourceTx`] commits a batch
//! of events, and a [`MemoryTx`] a group of memories. Both end by appending to the change `log`, which every replica
//! follows. [`Batches`] lets the callers of a load or a commit share one.
//!
//! The store does not look into a memory's body. The column `subject` holds a memory's `home`, the entity whose lookups
//! include it, and there an empty string stands for no home or no user.

mod audit;
mod batches;
mod blob;
mod chores;
mod db;
mod dead_letters;
mod error;
mod facts;
mod former;
mod index;
mod keys;
mod leases;
mod log;
mod memories;
mod migrate;
mod records;
mod retention;
mod sources;
mod writers;

use std::sync::Arc;
use std::time::SystemTime;

pub use audit::AuditRow;
pub use batches::Batches;
pub use chores::DueChore;
pub use dead_letters::DeadLetter;
use driftline_core::{Digester, Timestamp};
pub use error::StoreError;
pub use facts::{Children, Facts};
pub use former::{FORMER_VALUES_LAST, Former};
pub use index::{Backlog, Dirty, Due, IndexUpdate, Job, Sweep, Task};
pub use keys::KeyRow;
pub use leases::Lease;
pub use log::{Cursor, Dirtied, LogEntry, Logged, MemoryChange, Receipt, StartingPoint};
pub use memories::{
    Among, Embedded, EntryFilter, EntryRow, Homes, MemoryTx, Nearest, NewEntry, NewReply, Postings, Rehomed, Reply,
    StateFilter, StoredGrounding, Tag, Unembedded,
};
pub use records::{Loaded, Part, RANKED_IN_A_RECORD, RecordId, RecordKey};
pub use retention::Retention;
pub use sources::SourceTx;
use tokio::sync::Notify;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// The wall clock, which the rules take as an argument.
pub fn now() -> Timestamp {
    SystemTime::now().into()
}

#[derive(Clone)]
pub struct Store {
    db: db::Db,
    digester: Digester,
    committed: Arc<Notify>,
    writers: Arc<writers::Writers>,
}

impl Store {
    /// Connects. With `migrate` the schema is brought up to date; without, it must be already.
    pub async fn open(url: &str, max_connections: u32, migrate: bool) -> Result<Self> {
        let db = db::Db::connect(url, max_connections).await?;
        let key = migrate::prepare(&db, migrate).await?;
        let writers = Arc::new(writers::Writers::new(max_connections));
        Ok(Self { db, digester: Digester::new(key), committed: Arc::default(), writers })
    }

    /// `postgres` or `sqlite`.
    pub fn engine(&self) -> &'static str {
        self.db.engine()
    }

    pub fn digester(&self) -> &Digester {
        &self.digester
    }

    /// Resolves after this process next appends to the log, or at once if it has since the last call.
    pub async fn appended(&self) {
        self.committed.notified().await;
    }

    pub async fn close(&self) {
        self.db.close().await;
    }
}
