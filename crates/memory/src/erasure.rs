//! Erasure of a user's memories, or of entities with all that is known and remembered about them (M1, M6).

use std::collections::BTreeSet;

use driftline_fields::Target;
use driftline_store::{Among, Receipt, Tag};
use serde::Serialize;

use crate::body;
use crate::grounding::Grounding;
use crate::request::{check_column, check_label};
use crate::transaction::Transaction;
use crate::{Caller, Memories, MemoryError};

const ERASED_AT_ONCE: usize = 2000;

#[derive(Debug, Default, Serialize, utoipa::ToSchema)]
pub struct Erased {
    /// In any state, with those that were derived from them.
    pub memories: usize,
    /// The entries of those memories, their histories included.
    pub revisions: usize,
    /// Those that a source has.
    pub entities: usize,
}

fn all(names: &BTreeSet<String>) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

impl Memories {
    /// Erases one memory with its history, and those that were derived from it.
    pub async fn erase_one(
        &self,
        caller: &Caller,
        id: &str,
        dry_run: bool,
    ) -> Result<(Erased, Option<Receipt>), MemoryError> {
        let chain = self.find(caller, id).await?.row.chain.clone();
        let revisions = self.decode(&caller.tenant, self.store.chains(&caller.tenant, vec![&chain]).await?)?;
        let sayings: BTreeSet<_> = revisions.iter().map(|entry| entry.body.saying()).collect();
        let mut transaction = self.begin(&caller.tenant, &caller.author, true).await?;
        let work = async {
            transaction.store.forbid(&sayings.iter().map(|saying| ["said", saying]).collect::<Vec<_>>()).await?;
            erase_chains(&mut transaction, [chain].into()).await
        };
        let work = work.await;
        self.finish_erasure(transaction, work, dry_run).await
    }

    /// Erases chains that the caller may change, with those of its own that were derived from them. It bars no import.
    pub(crate) async fn delete_chains(&self, caller: &Caller, chains: BTreeSet<String>) -> Result<Erased, MemoryError> {
        let mut transaction = self.begin(&caller.tenant, &caller.author, true).await?;
        let work = async {
            let (erased, revisions) = with_derived(&mut transaction, chains, Some(caller)).await?;
            transaction.store.erase_entries(all(&revisions), "deleted").await?;
            Ok(erased)
        };
        let work = work.await;
        Ok(self.finish_erasure(transaction, work, false).await?.0)
    }

    /// `names` are entities as memories name them, and `targets` those of them that a source has.
    pub async fn erase(
        &self,
        caller: &Caller,
        users: &[&str],
        (names, targets): (&BTreeSet<String>, &[Target]),
        dry_run: bool,
    ) -> Result<(Erased, Option<Receipt>), MemoryError> {
        users.iter().try_for_each(|user| check_label("user_id", Some(user)))?;
        names.iter().try_for_each(|name| check_column("entity", Some(name), usize::from(u16::MAX)))?;
        let are_users = targets.iter().filter(|target| self.is_user(&target.ty));
        let users: Vec<_> = are_users.map(|target| target.key.id.as_str()).chain(users.iter().copied()).collect();
        let mut transaction = self.begin(&caller.tenant, &caller.author, true).await?;
        let work = erase(&mut transaction, &users, names, targets).await;
        self.finish_erasure(transaction, work, dry_run).await
    }

    /// Whether each `user_id` is an id of this type.
    pub fn is_user(&self, ty: &driftline_core::EntityType) -> bool {
        Some(&ty.name) == self.settings.user_entity.as_ref()
    }

    async fn finish_erasure(
        &self,
        mut transaction: Transaction<'_>,
        work: Result<Erased, MemoryError>,
        dry_run: bool,
    ) -> Result<(Erased, Option<Receipt>), MemoryError> {
        if let Ok(erased) = &work {
            transaction.audit("erase", erased);
        }
        let (erased, receipt) = transaction.close(work, dry_run).await?;
        if receipt.is_some() && !self.store.scrub().await.unwrap_or(false) {
            tracing::warn!("SQLite's write-ahead log may still hold erased data; erase again to clear it");
        }
        Ok((erased, receipt))
    }
}

async fn erase(
    transaction: &mut Transaction<'_>,
    users: &[&str],
    names: &BTreeSet<String>,
    targets: &[Target],
) -> Result<Erased, MemoryError> {
    let tx = &mut transaction.store;
    let mut wave = tx.chains_touching(all(names)).await?;
    for &user_id in users {
        wave.append(&mut tx.chains_of_user(user_id).await?);
        wave.append(&mut tx.chains_touching(vec![&Tag::User(user_id).stored()]).await?);
        tx.forbid(&[["user", user_id]]).await?;
    }
    let erased = erase_chains(transaction, wave).await?;
    let tx = &mut transaction.store;
    for row in tx.mentioning(all(names)).await? {
        let mut grounding: Grounding = row.grounding.as_deref().and_then(body::decode).unwrap_or_default();
        grounding.pins.retain(|pin| !names.contains(&pin.entity));
        tx.reground(&row, &grounding.stored()).await?;
    }
    tx.forbid(&names.iter().map(|name| ["entity", name]).collect::<Vec<_>>()).await?;
    for of_type in targets.chunk_by(|a, b| a.key.kind == b.key.kind) {
        for some in of_type.chunks(ERASED_AT_ONCE) {
            tx.erase_entities(&some[0].ty, &some.iter().map(|target| &target.key).collect::<Vec<_>>()).await?;
        }
        tx.erase_leftovers(&of_type[0].ty).await?;
    }
    Ok(Erased { entities: targets.len(), ..erased })
}

async fn erase_chains(transaction: &mut Transaction<'_>, chains: BTreeSet<String>) -> Result<Erased, MemoryError> {
    let (erased, revisions) = with_derived(transaction, chains, None).await?;
    transaction.store.erase_entries(all(&revisions), "entry").await?;
    Ok(erased)
}

/// The revisions of these chains and of those derived from them, which may repeat them. Of the latter, only what `owner` may change.
async fn with_derived(
    transaction: &mut Transaction<'_>,
    mut wave: BTreeSet<String>,
    owner: Option<&Caller>,
) -> Result<(Erased, BTreeSet<String>), MemoryError> {
    let (mut chains, mut revisions) = (BTreeSet::new(), BTreeSet::new());
    while !wave.is_empty() {
        let mut ids = transaction.store.revisions(all(&wave)).await?;
        chains.append(&mut wave);
        for chain in &transaction.store.chains_touching(all(&ids)).await? - &chains {
            let is_covered = match owner {
                Some(owner) => transaction.find(Among::Chain(&chain)).await?.iter().all(|last| owner.may_change(last)),
                None => true,
            };
            wave.extend(is_covered.then_some(chain));
        }
        revisions.append(&mut ids);
    }
    Ok((Erased { memories: chains.len(), revisions: revisions.len(), entities: 0 }, revisions))
}
