//! Background work that the source calls for: moving memories after a merge or a rename, and erasing after a delete.

use std::time::Duration;

use driftline_core::{Chore, EntityType};
use driftline_fields::{Policy, Target, Want};
use driftline_memory::{Caller, Move};
use driftline_store::{DueChore, Lease, now};

use crate::{Knowledge, KnowledgeError};

const POLL: Duration = Duration::from_millis(200);
const TERM: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(15);
const AT_ONCE: i64 = 200;

impl Knowledge {
    /// Runs for ever. Doing a chore twice does no harm, so the lease only saves work.
    pub async fn do_chores(&self) {
        while let Err(error) = self.move_renamed().await {
            tracing::warn!(%error, "memories were not moved to their type's new name, and that will be tried again");
            tokio::time::sleep(RETRY_AFTER).await;
        }
        let lease = Lease::new("chores");
        let may_have_any =
            |ty: &EntityType| ty.endings.erase_after.is_some() || self.fields.state(ty).caveats.has_merges;
        loop {
            let is_expected = self.fields.catalog().types.iter().any(|ty| may_have_any(ty));
            let done = if is_expected { self.do_due_chores(&lease).await } else { Ok(0) };
            if done.inspect_err(|error| tracing::debug!(%error, "no chores were done this time")).unwrap_or(0) == 0 {
                tokio::time::sleep(POLL).await;
            }
        }
    }

    async fn do_due_chores(&self, lease: &Lease) -> Result<usize, KnowledgeError> {
        let due = self.store.due_chores(now(), AT_ONCE).await?;
        if due.is_empty() || !self.store.hold(lease, TERM).await? {
            return Ok(0);
        }
        self.follower.catch_up().await?;
        let (mut done, mut undone) = (Vec::new(), Vec::new());
        for chore in due {
            match self.do_chore(&chore).await {
                Ok(true) => done.push(chore),
                Ok(false) => undone.push(chore),
                Err(error) => {
                    tracing::warn!(%error, chore = chore.chore.code(), "a chore failed, and will be tried again");
                    undone.push(chore);
                }
            }
        }
        self.store.settle_chores(&done, None).await?;
        self.store.settle_chores(&undone, Some(now() + RETRY_AFTER)).await?;
        self.store.hold(lease, Duration::ZERO).await?;
        Ok(done.len())
    }

    /// Says whether nothing is left of it.
    async fn do_chore(&self, chore: &DueChore) -> Result<bool, KnowledgeError> {
        let caller = Caller::system(&chore.tenant);
        let Ok(target) = self.fields.entity(&chore.tenant, &chore.entity) else { return Ok(true) };
        match chore.chore {
            Chore::Merge | Chore::MergeAgain => self.move_loser(&caller, target).await,
            Chore::Erase => self.erase_deleted(&caller, target).await,
        }
    }

    async fn move_loser(&self, caller: &Caller, loser: Target) -> Result<bool, KnowledgeError> {
        let want = Want::existence(loser.clone(), Policy::refreshing(now()));
        let named = self.fields.resolve_as_named(vec![want.clone()]).await?.remove(0);
        let is_by_hand = named.evidence().mark.merged.as_ref().is_some_and(|merge| merge.by_hand);
        if !is_by_hand && !named.existence().verdict.is_fresh() {
            return Ok(false);
        }
        let survivor = self.fields.resolve(vec![want]).await?.remove(0);
        if survivor.merged_from.is_some() {
            // A mistyped survivor must not take them.
            if !is_by_hand && survivor.existence().value != Some(true) {
                return Ok(false);
            }
            let moves = self.memories.moves_for(loser.key.to_string(), survivor.want.target.key.to_string());
            self.memories.move_all(caller, &moves, false).await?;
        }
        Ok(true)
    }

    /// It cannot be undone, so the feed's last word must still be that delete, and the source must agree.
    async fn erase_deleted(&self, caller: &Caller, target: Target) -> Result<bool, KnowledgeError> {
        let known = self.fields.gather(vec![Want::existence(target.clone(), Policy::as_known(now()))]).await?.remove(0);
        let evidence = known.evidence();
        let is_deleted = evidence.mark.exists == Some(false) && evidence.mark.merged.is_none();
        if !is_deleted || known.is_erased() || target.ty.endings.erase_after.is_none() {
            return Ok(true);
        }
        // A row that the reader cannot see would look deleted.
        if evidence.state.caveats.defects.hides_rows {
            return Ok(false);
        }
        match self.fields.has_no_row(&target).await {
            Ok(true) => self.erase_entity(caller, target, false, false).await.map(|_| true),
            Ok(false) => Ok(true),
            Err(error) => {
                tracing::warn!(%error, "a deleted entity is not erased until its source can be read");
                Ok(false)
            }
        }
    }

    async fn move_renamed(&self) -> Result<(), KnowledgeError> {
        for ty in &self.fields.catalog().types {
            for old in &ty.renamed_from {
                self.move_from_old_name(ty, old, false).await?;
                self.move_from_old_name(ty, old, true).await?;
            }
        }
        Ok(())
    }

    async fn move_from_old_name(&self, ty: &EntityType, old: &str, mentioned: bool) -> Result<(), KnowledgeError> {
        let caller = Caller::system(&ty.source.tenant);
        let mut after = None;
        loop {
            let page =
                self.store.remembered_entities(&caller.tenant, old, mentioned, after.as_deref(), AT_ONCE).await?;
            let renamed =
                |from: &String| Move::Entity { from: from.clone(), into: format!("{}{}", ty.name, &from[old.len()..]) };
            let moves: Vec<_> = page.iter().map(renamed).collect();
            if moves.is_empty() {
                return Ok(());
            }
            self.memories.move_all(&caller, &moves, false).await?;
            after = page.last().cloned();
        }
    }
}
