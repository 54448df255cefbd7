//! Indexes again the memories whose terms an earlier release made. They are found by those meanwhile.

use std::time::Duration;

use crate::body::{self, Body};
use crate::{Memories, MemoryError};

const BATCH: i64 = 200;
/// During a rollout, the earlier release goes on writing.
const LOOK_EVERY: Duration = Duration::from_secs(10);
/// Leaves the store to requests.
const REST: Duration = Duration::from_millis(50);

impl Memories {
    pub(crate) async fn renew_terms_continually(&self) -> Result<(), MemoryError> {
        loop {
            let outdated = self.store.outdated_terms(BATCH).await?;
            for of_tenant in outdated.chunk_by(|a, b| a.0 == b.0) {
                self.renew_terms(&of_tenant[0].0, of_tenant.iter().map(|(_, entry)| entry.as_str()).collect()).await?;
            }
            tokio::time::sleep(if outdated.is_empty() { LOOK_EVERY } else { REST }).await;
        }
    }

    async fn renew_terms(&self, tenant: &str, ids: Vec<&str>) -> Result<(), MemoryError> {
        let rows = self.store.entries(tenant, ids).await?;
        let text = |row: &driftline_store::EntryRow| body::decode::<Body>(&row.body).map(|body| body.text);
        let terms: Vec<_> = rows.iter().map(|row| self.terms(tenant, &text(row).unwrap_or_default())).collect();
        let mut tx = self.store.write_memories(tenant).await?;
        let users: std::collections::BTreeSet<_> = rows.iter().map(|row| row.user_id.as_str()).collect();
        tx.lock_users(users.into_iter().collect()).await?;
        for (row, terms) in rows.iter().zip(&terms) {
            tx.replace_terms(&row.id, terms).await?;
        }
        tx.commit().await?;
        Ok(())
    }
}
