//! The values that entities have, for work that needs no verdict on them. It reads once, and waits for no proof.

use std::sync::Arc;
use std::time::Duration;

use driftline_core::{EntityKey, ValuesFrom, Watermark};
use driftline_readers::ReadError;
use driftline_store::StoreError;
use tokio::time::{Instant, timeout_at};

use crate::flights::Landed;
use crate::{Fields, OnStale, Resolved, Want};

/// One try may be spent on another spelling of the id, and one on a read that was already under way.
const TRIES: usize = 3;

/// What becomes of the reads that a glance makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reads {
    /// They are cached and shared, like any refresh.
    Kept,
    /// They are dropped, so that a pass over old memories neither fills the cache nor changes an answer.
    Dropped,
}

pub(crate) fn unreadable_relations() -> moka::sync::Cache<EntityKey, Watermark> {
    moka::sync::Cache::builder().max_capacity(10_000).time_to_live(Duration::from_mins(10)).build()
}

impl Resolved {
    /// Whether a read failed that may succeed later.
    pub fn is_unreachable(&self) -> bool {
        self.refresh_error.as_ref().is_some_and(|error| !matches!(error, ReadError::Mapping(_)))
    }

    /// Whether nothing newer can be had for now, though it may lack proof.
    pub fn is_up_to_date(&self) -> bool {
        let own_read = self.read.as_ref().is_some_and(|read| read.started >= self.want.policy.started);
        own_read || self.want.target.ty.values == ValuesFrom::Feed || self.standing().is_ok()
    }
}

impl Fields {
    /// One result for each want, in order. A read that has not ended by the deadline counts as failed.
    pub async fn glance(
        self: &Arc<Self>,
        wants: Vec<Want>,
        reads: Reads,
        deadline: Instant,
    ) -> Result<Vec<Resolved>, StoreError> {
        let mut all = self.gather(wants).await?;
        for _ in 0..TRIES {
            let due: Vec<_> = (0..all.len()).filter(|&n| self.is_worth_reading(&all[n])).collect();
            if due.is_empty() {
                break;
            }
            let wanted: Vec<_> = due.iter().map(|&n| &all[n]).collect();
            let landings = match reads {
                Reads::Kept => timeout_at(deadline, futures::future::join_all(self.refresh(&wanted))).await,
                Reads::Dropped => timeout_at(deadline, self.read_aside(&wanted)).await,
            };
            let landings = landings.unwrap_or_else(|_| vec![Landed::Failed(ReadError::Timeout); due.len()]);
            for (&n, landed) in due.iter().zip(landings) {
                all[n].take(landed);
            }
            self.regather(&mut all, &due).await?;
        }
        Ok(all)
    }

    fn is_worth_reading(&self, resolved: &Resolved) -> bool {
        let Want { target, policy, .. } = &resolved.want;
        let may_read = policy.on_stale != OnStale::Flag && resolved.refresh_error.is_none();
        may_read && !resolved.is_up_to_date() && !self.unreadable.contains_key(&target.key)
    }

    async fn read_aside(&self, wanted: &[&Resolved]) -> Vec<Landed> {
        let share_a_query = |a: &&Resolved, b: &&Resolved| {
            a.want.target.relation.is_none() && a.want.target.key.kind == b.want.target.key.kind
        };
        let mut landings = Vec::new();
        for of_type in wanted.chunk_by(share_a_query) {
            let Some(reader) = self.reader(&of_type[0].want.target.ty.source.name) else {
                landings.extend(vec![Landed::Retry; of_type.len()]);
                continue;
            };
            for query in of_type.chunks(reader.batch_size()) {
                let result = self.read_once(reader, query).await;
                landings.extend(result.unwrap_or_else(|error| vec![Landed::Failed(error); query.len()]));
            }
        }
        landings
    }
}
