//! F8: after a miss, or a loss that a check has found, all that is held of the type is compared with the source.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use driftline_core::{EntityType, Timestamp, ValuesFrom};
use driftline_readers::Reader;
use driftline_store::{Lease, StoreError, now};

use crate::comparing::Occasion;
use crate::{Fields, OnStale, Policy, Selection, Target, Want};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The entities in one query.
const PAGE: usize = 200;
/// Longer than a page may wait for the frontier.
const TERM: Duration = Duration::from_secs(90);

impl Fields {
    /// Runs for ever. It makes one query in each `pace`, on one replica at a time.
    pub(crate) async fn sweep_when_needed(&self, source: &str, reader: &Reader, pace: Duration) {
        let mut done = HashMap::new();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            for ty in self.catalog.types_of_source(source) {
                let Some(epoch) = self.epoch_to_sweep(ty).filter(|epoch| done.get(&ty.name) != Some(epoch)) else {
                    continue;
                };
                match self.sweep(ty, epoch, reader, pace).await {
                    Ok(true) => drop(done.insert(ty.name.clone(), epoch)),
                    Ok(false) => {}
                    Err(error) => tracing::debug!(%error, "a sweep stopped, and will begin again"),
                }
            }
        }
    }

    /// Only reads that are made well after the epoch count, and only while the feed is whole.
    fn epoch_to_sweep(&self, ty: &EntityType) -> Option<Timestamp> {
        let state = self.state(ty);
        let doubt =
            state.doubt.filter(|doubt| doubt.cause.calls_for_sweep() && !state.caveats.defects.loses_changes)?;
        let settled = doubt.epoch + ty.timing().visibility() + ty.timing().max_lag;
        (state.frontier > Some(settled)).then_some(doubt.epoch)
    }

    /// Says whether the type has been swept for this epoch, by any replica.
    async fn sweep(
        &self,
        ty: &Arc<EntityType>,
        epoch: Timestamp,
        reader: &Reader,
        pace: Duration,
    ) -> Result<bool, StoreError> {
        if self.store.ledger(&ty.source).await?.later.swept.get(&ty.name) == Some(&epoch) {
            return Ok(true);
        }
        let lease = Lease::new(format!("sweep of {}", ty.source.name));
        let is_complete = self.compare_all(ty, &lease, reader, pace).await;
        self.store.hold(&lease, Duration::ZERO).await?;
        if !is_complete? {
            return Ok(false);
        }
        let mut tx = self.store.lock_source(&ty.source).await?;
        let ((), effects) = tx.apply(&self.siblings(ty), |batch| batch.swept(ty, epoch));
        tx.commit(&effects).await?;
        tracing::info!(r#type = &*ty.name, "all that was held has been compared with the source");
        Ok(true)
    }

    async fn compare_all(
        &self,
        ty: &Arc<EntityType>,
        lease: &Lease,
        reader: &Reader,
        pace: Duration,
    ) -> Result<bool, StoreError> {
        let mut after = None;
        while self.store.hold(lease, TERM).await? {
            let (tenant, limit) = (&ty.source.tenant, PAGE.min(reader.batch_size()));
            let ids = match ty.values {
                ValuesFrom::Feed => self.store.marked_ids(tenant, &ty.name, after.as_ref(), limit).await?,
                ValuesFrom::Reader => self.store.read_ids(tenant, &ty.name, after.as_ref(), limit).await?,
            };
            let Some(last) = ids.last().cloned() else { return Ok(true) };
            let policy = Policy { max_age: None, on_stale: OnStale::Flag, started: now() };
            let targets = ids.into_iter().map(|id| Target { ty: ty.clone(), relation: None, key: ty.entity(id) });
            let mut page =
                self.gather(targets.map(|target| Want { target, fields: Selection::All, policy }).collect()).await?;
            page.retain(|resolved| !resolved.is_erased());
            let (outcomes, ()) = tokio::join!(self.compare(reader, &page, Occasion::Sweep), tokio::time::sleep(pace));
            // A page that could not be read, or that the frontier did not pass, is tried again.
            if outcomes.is_some() {
                after = Some(last);
            }
        }
        Ok(false)
    }
}
