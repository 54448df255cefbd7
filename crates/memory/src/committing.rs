//! Writes that queue while a tenant's last ones commit share the next transaction.
//!
//! They are placed one after another, so each sees those before it. A refusal fails only its own write, and a failure
//! of the store fails them all.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use driftline_core::{Name, Timestamp};
use driftline_store::{Batches, NewReply, Receipt, Reply};

use crate::transaction::{Placed, Prepared, Transaction};
use crate::{Memories, MemoryError, Outcome, Written};

const MOST_IN_A_GROUP: usize = 64;
/// A replica may serve from its cache for this long after another has erased something.
const LONGEST_LAG: Duration = Duration::from_secs(5);

pub(crate) type Commits = Batches<Name, Write, Result<Written, MemoryError>>;

pub(crate) fn commits() -> Arc<Commits> {
    Batches::new(1, MOST_IN_A_GROUP)
}

pub(crate) struct Write {
    pub author: Name,
    pub prepared: Prepared,
    pub attempt: Option<Attempt>,
    /// When its request began.
    pub started: Timestamp,
}

impl Write {
    /// The memories that it derives from, and the entities whose values were pinned for it, as erasures name them.
    fn grounds(&self) -> impl Iterator<Item = [&str; 2]> {
        let body = &self.prepared.body;
        let pinned = body.depends_on.iter().filter(|dependency| dependency.observed.is_some());
        let entities = pinned.filter_map(|dependency| Some(["entity", dependency.entity.as_deref()?]));
        body.premises().flat_map(|id| [["entry", id], ["deleted", id]]).chain(entities)
    }

    /// It was prepared outside the lock, so an erasure that would have taken it may have come first.
    async fn lost_ground(&self, transaction: &mut Transaction<'_>) -> Result<Option<MemoryError>, MemoryError> {
        for [kind, name] in self.grounds().collect::<Vec<_>>() {
            if transaction.store.erased_at(&[[kind, name]]).await? > Some(self.started - LONGEST_LAG) {
                return Ok(Some(match kind {
                    "entry" | "deleted" => MemoryError::NotFound(name.into()),
                    _ => MemoryError::NothingToPin { target: name.into(), cause: "it has just been erased".into() },
                }));
            }
        }
        Ok(None)
    }
}

/// An idempotency key and the request that it came with, both as digests.
pub(crate) struct Attempt {
    pub key: String,
    pub request: String,
}

impl Attempt {
    pub fn replay(&self, reply: Reply) -> Result<Written, MemoryError> {
        if reply.request != self.request {
            return Err(MemoryError::KeyReused);
        }
        let outcome = Outcome::of(&reply.outcome);
        Ok(Written { id: reply.entry, outcome, receipt: reply.receipt, row: None })
    }
}

/// What became of one write, short of its receipt.
enum Fate {
    Placed(Placed),
    /// It repeats a request that was committed earlier.
    Replayed(Result<Written, MemoryError>),
    Refused(MemoryError),
}

impl Memories {
    pub(crate) async fn commit(self: &Arc<Self>, tenant: &Name, write: Write) -> Result<Written, MemoryError> {
        write.prepared.body.check()?;
        // Settling a turn may retract memories before the write is refused, and only a rollback undoes that.
        if write.prepared.body.turn_id.is_some() {
            return self.commit_group(tenant, &[write]).await?.remove(0);
        }
        let (memories, lane) = (self.clone(), tenant.clone());
        let run = move |writes: Vec<Write>| {
            let (memories, tenant) = (memories.clone(), lane.clone());
            async move {
                let outcomes = memories.commit_group(&tenant, &writes).await;
                outcomes.unwrap_or_else(|error| writes.iter().map(|_| Err(error.clone())).collect())
            }
        };
        self.commits.submit(tenant.clone(), write, run).await?
    }

    async fn commit_group(
        &self,
        tenant: &Name,
        writes: &[Write],
    ) -> Result<Vec<Result<Written, MemoryError>>, MemoryError> {
        let mut transaction = self.begin(tenant, crate::SYSTEM, false).await?;
        let fates = place_all(&mut transaction, writes).await;
        let has_placed = fates.iter().flatten().any(|fate| matches!(fate, Fate::Placed(_)));
        let (fates, receipt) = transaction.close(fates, !has_placed).await?;
        Ok(fates.into_iter().map(|fate| fate.with(receipt)).collect())
    }
}

impl Fate {
    fn with(self, receipt: Option<Receipt>) -> Result<Written, MemoryError> {
        match self {
            Self::Placed(Placed { id, outcome, row }) => {
                let receipt = receipt.expect("a group in which a write was placed is committed");
                Ok(Written { id, outcome, receipt, row })
            }
            Self::Replayed(written) => written,
            Self::Refused(error) => Err(error),
        }
    }
}

async fn place_all<'a>(transaction: &mut Transaction<'a>, writes: &'a [Write]) -> Result<Vec<Fate>, MemoryError> {
    let keys = writes.iter().filter_map(|write| Some(write.attempt.as_ref()?.key.as_str())).collect();
    let replies = transaction.store.lock_requests(keys).await?;
    transaction.expect(writes.iter().map(|write| &write.prepared.body).collect()).await?;

    let grounds: Vec<_> = writes.iter().flat_map(Write::grounds).collect();
    let last_erasure = if grounds.is_empty() { None } else { transaction.store.erased_at(&grounds).await? };

    let mut fates = Vec::new();
    // A retry may be in the same group as its first try.
    let mut tried = HashMap::<&str, (&str, Placed)>::new();
    for write @ Write { author, prepared, attempt, started } in writes {
        if let Some(attempt) = attempt {
            if let Some(reply) = replies.get(&attempt.key) {
                fates.push(Fate::Replayed(attempt.replay(reply.clone())));
                continue;
            }
            if let Some((request, placed)) = tried.get(attempt.key.as_str()) {
                let is_same = *request == attempt.request;
                fates.push(if is_same { Fate::Placed(placed.clone()) } else { Fate::Refused(MemoryError::KeyReused) });
                continue;
            }
        }
        if last_erasure > Some(*started - LONGEST_LAG)
            && let Some(refusal) = write.lost_ground(transaction).await?
        {
            fates.push(Fate::Refused(refusal));
            continue;
        }
        transaction.author = author;
        let placed = match transaction.place(prepared, false).await {
            Ok(placed) => placed,
            Err(error @ MemoryError::Store(_)) => return Err(error),
            Err(refusal) => {
                fates.push(Fate::Refused(refusal));
                continue;
            }
        };
        if let Some(Attempt { key, request }) = attempt {
            let outcome = placed.outcome.code();
            transaction.store.replies.push(NewReply {
                key: key.clone(),
                request: request.clone(),
                entry: placed.id.clone(),
                outcome,
            });
            tried.insert(key, (request, placed.clone()));
        }
        fates.push(Fate::Placed(placed));
    }
    Ok(fates)
}
