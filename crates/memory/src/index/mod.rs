//! The index of dirty memories (M10), and the replica that keeps it.
//!
//! Each active memory has `watches`: the fields, relations and memories that can make it stale. `mapping` follows the
//! change log to the memories that watch what changed, and `judging` judges those, and every memory that has been
//! written or acted on, by what is known already. Neither reads a source. `stale` lists what they found. The same
//! replica does the grounding that writes left for later (`grounding`), beside that work and never in its way.

mod gauges;
mod grounding;
mod judging;
mod mapping;
mod stale;
mod watches;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use driftline_core::Name;
use driftline_store::{Cursor, IndexUpdate, Job, Lease, StoreError, Task};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use crate::{Memories, MemoryError};

/// A replica that dies holds the index up for no longer.
const TERM: Duration = Duration::from_secs(3);
const RENEW_EVERY: Duration = Duration::from_secs(1);
/// Lets work gather between rounds.
const PAUSE: Duration = Duration::from_millis(50);
/// With nothing in the log, only timed jobs can fall due.
const IDLE: Duration = Duration::from_millis(500);

pub struct Indexer {
    memories: Arc<Memories>,
    lease: Lease,
    queued_grounding: Notify,
}

impl Indexer {
    pub fn new(memories: Arc<Memories>) -> Self {
        Self { memories, lease: Lease::new("index"), queued_grounding: Notify::new() }
    }

    /// Runs for ever, and works while it holds the lease. `catch_up` makes this replica's view of the log current, and
    /// `progress` tells when that has moved.
    pub async fn run<F>(&self, catch_up: impl Fn() -> F, progress: watch::Receiver<Cursor>)
    where
        F: Future<Output = Result<(), StoreError>>,
    {
        loop {
            if self.holds_lease().await {
                let failure = tokio::select! {
                    () = self.keep_lease() => Ok(()),
                    failure = self.keep_index(&catch_up, progress.clone()) => failure,
                    failure = self.ground_continually() => failure,
                    failure = self.memories.renew_terms_continually() => failure,
                };
                if let Err(error) = failure {
                    tracing::warn!(%error, "the index of dirty memories was held up; it goes on from where it was");
                }
            }
            sleep(RENEW_EVERY).await;
        }
    }

    /// Lets another replica take over at once.
    pub async fn resign(&self) {
        let _ = timeout(RENEW_EVERY, self.memories.store.hold(&self.lease, Duration::ZERO)).await;
    }

    async fn holds_lease(&self) -> bool {
        self.memories.store.hold(&self.lease, TERM).await.unwrap_or(false)
    }

    /// Returns once another replica has the lease. A store that is merely slow loses no work here.
    async fn keep_lease(&self) {
        loop {
            sleep(RENEW_EVERY).await;
            if matches!(self.memories.store.hold(&self.lease, TERM).await, Ok(false)) {
                return;
            }
        }
    }

    async fn keep_index<F>(
        &self,
        catch_up: &impl Fn() -> F,
        mut progress: watch::Receiver<Cursor>,
    ) -> Result<(), MemoryError>
    where
        F: Future<Output = Result<(), StoreError>>,
    {
        let mut place = mapping::Place::new(self.memories.store.index_state().await?);
        loop {
            progress.mark_unchanged();
            let jobs = self.next_jobs().await?;
            // After taking the jobs, so that they are judged by all that came before them.
            catch_up().await?;
            self.map_log(&mut place).await?;
            let has_more = jobs.len() as i64 == judging::BATCH || place.has_unmarked();
            self.judge_jobs(jobs).await?;
            if !has_more {
                sleep(PAUSE).await;
                let _ = timeout(IDLE, progress.changed()).await;
            }
        }
    }

    async fn commit(&self, tenant: &str, update: IndexUpdate) -> Result<(), MemoryError> {
        let has_grounding = update.queue.iter().any(|(_, task, _)| *task == Task::Ground);
        let committed = self.memories.store.update_index(tenant, &self.lease, update).await?;
        if has_grounding {
            self.queued_grounding.notify_one();
        }
        if committed { Ok(()) } else { Err(MemoryError::Busy) }
    }
}

fn by_tenant(jobs: Vec<Job>) -> HashMap<Name, Vec<Job>> {
    let mut tenants = HashMap::<_, Vec<_>>::new();
    for job in jobs {
        tenants.entry(job.tenant.as_str().into()).or_default().push(job);
    }
    tenants
}
