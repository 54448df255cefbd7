//! The grounding that is done in the background: for stored memories that have none, after a source was down, and for
//! values that arrive in a memory's first minute.

use std::collections::BTreeSet;
use std::time::Duration;

use driftline_core::Name;
use driftline_store::{Due, IndexUpdate, Job, Task, now};
use tokio::time::{sleep, timeout};

use super::{IDLE, Indexer, by_tenant};
use crate::{Entry, MemoryError, State};

const BATCH: i64 = 25;
/// After each memory that never had a grounding, so that a large store leaves its source's limits to lookups.
const REST: Duration = Duration::from_millis(10);
const RETRY_FIRST: Duration = Duration::from_secs(1);
const RETRY_AT_LEAST: Duration = Duration::from_secs(30);

impl Indexer {
    pub(super) async fn ground_continually(&self) -> Result<(), MemoryError> {
        loop {
            let jobs = self.memories.store.jobs(Task::Ground, now(), BATCH).await?;
            if jobs.is_empty() {
                let _ = timeout(IDLE, self.queued_grounding.notified()).await;
            }
            for (tenant, jobs) in by_tenant(jobs) {
                self.ground_jobs(&tenant, &jobs).await?;
            }
        }
    }

    async fn ground_jobs(&self, tenant: &Name, jobs: &[Job]) -> Result<(), MemoryError> {
        let memories = &self.memories;
        let ids: BTreeSet<_> = jobs.iter().map(|job| job.entry.as_str()).collect();
        let mut update = IndexUpdate { done: jobs.iter().map(|job| job.id).collect(), ..IndexUpdate::default() };
        for row in memories.store.entries(tenant, ids.into_iter().collect()).await? {
            let Ok(entry) = Entry::load(&memories.fields, tenant, row) else { continue };
            if entry.state != State::Active || !memories.awaits_grounding(&entry).await? {
                continue;
            }
            let is_done = memories.ground_later(&entry).await?;
            if !is_done {
                let wait = (now().since(entry.row.at) / 4).clamp(RETRY_FIRST, RETRY_AT_LEAST);
                update.queue.push((entry.id.clone(), Task::Ground, Due::At(now() + wait)));
            }
            if !is_done || entry.grounding.is_none() {
                sleep(REST).await;
            }
        }
        self.commit(tenant, update).await
    }
}
