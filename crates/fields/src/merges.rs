//! The id of a merge's loser leads to the survivor.

use std::sync::Arc;

use driftline_core::EntityId;
use driftline_store::{Receipt, StoreError};

use crate::{Fields, Policy, Resolved, Target, Want};

/// A survivor may have been merged in its turn. A longer chain is taken for a circle, and leads nowhere.
const MOST_HOPS: usize = 16;

impl Resolved {
    /// The entity that this one has been merged into.
    pub fn survivor(&self) -> Option<Target> {
        let known = self.mark.merged.as_deref();
        let read = self.read.as_ref().and_then(|read| read.merged_into.as_ref());
        let id: &EntityId = match known {
            Some(merge) if merge.by_hand => &merge.into,
            _ => read.or(known.map(|merge| &merge.into)).filter(|_| self.existence().value == Some(false))?,
        };
        Some(Target::entity(&self.want.target.ty, id.clone()))
    }
}

impl Fields {
    /// One result for each want, in order. Wants that need the source share reads, and those of a type share a query.
    pub async fn resolve(self: &Arc<Self>, wants: Vec<Want>) -> Result<Vec<Resolved>, StoreError> {
        let mut all = self.resolve_as_named(wants).await?;
        if all.iter().any(|resolved| resolved.survivor().is_some()) {
            Box::pin(self.follow_merges(&mut all)).await?;
        }
        Ok(all)
    }

    async fn follow_merges(self: &Arc<Self>, all: &mut [Resolved]) -> Result<(), StoreError> {
        let mut open: Vec<_> = all.iter().enumerate().filter_map(|(n, loser)| Some((n, loser.survivor()?))).collect();
        for _ in 0..MOST_HOPS {
            let wants = open.iter().map(|(n, target)| Want { target: target.clone(), ..all[*n].want.clone() });
            let found = self.resolve_as_named(wants.collect()).await?;
            for ((n, _), resolved) in std::mem::take(&mut open).into_iter().zip(found) {
                match resolved.survivor() {
                    Some(next) => open.push((n, next)),
                    None => all[n] = Resolved { merged_from: Some(all[n].want.target.key.clone()), ..resolved },
                }
            }
        }
        Ok(())
    }

    /// The entity itself, or the survivor if it has been merged.
    pub async fn surviving(self: &Arc<Self>, target: Target, policy: Policy) -> Result<Target, StoreError> {
        let want = Want::existence(target.clone(), policy);
        let may_be_merged = target.ty.endings.merged_into.is_some()
            || self.state(&target.ty).caveats.has_merges
                && self.gather(vec![want.clone()]).await?[0].survivor().is_some();
        if !may_be_merged {
            return Ok(target);
        }
        Ok(self.resolve(vec![want]).await?.remove(0).want.target)
    }

    /// An operator's word that one entity is the other. Both are of one type.
    pub async fn merge(&self, loser: &Target, survivor: &Target) -> Result<Receipt, StoreError> {
        let mut tx = self.store.lock_source(&loser.ty.source).await?;
        tx.load(std::slice::from_ref(&loser.key)).await?;
        let ((), effects) =
            tx.apply(&self.siblings(&loser.ty), |batch| batch.merge(&loser.ty, &loser.key.id, &survivor.key.id, true));
        Ok(tx.commit(&effects).await?.0)
    }

    /// Those that have been merged directly into any of these, which are of one type.
    pub async fn losers_to(&self, survivors: &[Target]) -> Result<Vec<Target>, StoreError> {
        let Some(Target { ty, key, .. }) = survivors.first() else { return Ok(Vec::new()) };
        let ids = survivors.iter().map(|survivor| survivor.key.id.as_str()).collect();
        let losers = self.store.linked_children(&key.tenant, &ty.merges_into(key.id.clone()).kind, ids).await?;
        Ok(losers.into_iter().map(|id| Target::entity(ty, id)).collect())
    }

    /// Whether a read from now shows that its row is not in the table at all, not even marked as deleted or merged.
    pub async fn has_no_row(&self, target: &Target) -> Result<bool, driftline_readers::ReadError> {
        let Some(reader) = self.reader(&target.ty.source.name) else { return Ok(false) };
        let plain = driftline_core::EntityType { endings: Default::default(), ..(*target.ty).clone() };
        let reading = reader.read(&plain, std::slice::from_ref(&target.key.id)).await?;
        Ok(reading.rows.is_empty() && reading.merged.is_empty())
    }
}
