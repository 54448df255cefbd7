//! Expiry of everything that is not a mark or a memory.

use std::time::Duration;

use driftline_core::Timestamp;

use crate::db::args;
use crate::{Result, Store};

/// Rows deleted in one transaction, so that no writer waits long.
const STEP: u64 = 5000;

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub log: Duration,
    pub reads: Duration,
    pub replies: Duration,
    pub dead_letters: Duration,
    pub audit: Duration,
}

impl Store {
    /// Returns the number of rows removed. Replicas may run it at the same time.
    pub async fn expire(&self, retention: &Retention, now: Timestamp) -> Result<u64> {
        let oldest = |table: &str, key: &str| {
            format!("DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE at < $1 LIMIT {STEP})")
        };
        // Only a prefix goes, so the log keeps no gaps. The newest expired entry stays: on a quiet store it is where
        // every follower's cursor stands, even just after the next append.
        let log = format!(
            "DELETE FROM log WHERE seq < (SELECT max(seq) FROM (SELECT seq, at FROM log ORDER BY seq LIMIT {STEP} + 1) \
             AS oldest WHERE at < $1)"
        );
        let mut removed = 0;
        for (sql, keep) in [
            (log, retention.log),
            (oldest("reads", "tenant, kind, id"), retention.reads),
            (oldest("former_values", "tenant, kind, id, at"), crate::FORMER_VALUES_LAST),
            (oldest("replies", "tenant, request_key"), retention.replies),
            (oldest("dead_letters", "tenant, source, at"), retention.dead_letters),
            (oldest("audit", "tenant, id"), retention.audit),
        ] {
            loop {
                let mut tx = self.db.write().await?;
                let count = tx.execute(&sql, &args![(now - keep).micros()]).await?;
                tx.commit().await?;
                removed += count;
                if count < STEP {
                    break;
                }
            }
        }
        Ok(removed)
    }
}
