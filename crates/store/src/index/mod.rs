//! The index of dirty memories (M10), and the queue of work for the replica that keeps it.
//!
//! Every write to the index holds one lock, so that `dirty_totals` stays the number of rows in `dirty`.

mod dirty;
mod jobs;
mod update;

pub use dirty::{Backlog, Dirty};
pub use jobs::{Due, Job, Sweep, Task};
pub use update::IndexUpdate;

use std::collections::HashMap;

use crate::db::{Arg, Row, Tx, args};
use crate::{Result, Store};

impl Store {
    /// What the indexer has noted for itself, such as its place in the log.
    pub async fn index_state(&self) -> Result<HashMap<String, String>> {
        let rows = self.db.query("SELECT name, value FROM index_state", &[]).await?;
        rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
    }

    pub async fn set_index_state(&self, name: &str, value: &str) -> Result<()> {
        let mut tx = self.db.write().await?;
        let sql = "INSERT INTO index_state VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        tx.execute(sql, &args![name, value]).await?;
        tx.commit().await
    }

    /// Whether any target of this kind is watched.
    pub async fn is_watched(&self, tenant: &str, kind: &str) -> Result<bool> {
        let sql = "SELECT entry FROM watches WHERE tenant = $1 AND target > $2 || ' ' AND target < $2 || '!' \
                   ORDER BY target LIMIT 1";
        Ok(!self.query_index(sql, &args![tenant, kind]).await?.is_empty())
    }

    /// Each of these targets that is watched, with each entry that watches it.
    pub async fn watchers(&self, tenant: &str, targets: Vec<&str>) -> Result<Vec<(String, String)>> {
        let sql = self.db.for_each("SELECT target, entry FROM watches WHERE tenant = $1 AND target", 2);
        let rows = self.query_index(&sql, &args![tenant, targets]).await?;
        rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
    }

    async fn query_index(&self, sql: &str, values: &[Arg<'_>]) -> Result<Vec<Row>> {
        let mut tx = self.db.read().await?;
        avoid_scans(&mut tx).await?;
        let rows = tx.query(sql, values).await?;
        tx.finish().await;
        Ok(rows)
    }

    async fn write_index(&self) -> Result<Tx> {
        let mut tx = self.db.write().await?;
        avoid_scans(&mut tx).await?;
        tx.lock(&["index"]).await?;
        Ok(tx)
    }
}

/// `dirty` and `jobs` are nearly empty until one event fills them. Postgres keeps the plan that it made before that until
/// the next ANALYZE, and would scan the whole table for each key.
async fn avoid_scans(tx: &mut Tx) -> Result<()> {
    if tx.is_postgres() {
        tx.script("SET LOCAL enable_seqscan = off").await?;
    }
    Ok(())
}

async fn add_to_total(tx: &mut Tx, tenant: &str, count: i64) -> Result<()> {
    if count == 0 {
        return Ok(());
    }
    let sql = "INSERT INTO dirty_totals VALUES ($1, $2) \
               ON CONFLICT (tenant) DO UPDATE SET total = dirty_totals.total + $2";
    tx.execute(sql, &args![tenant, count]).await.map(drop)
}
