//! Entity lookups. A batch gathers the evidence for all its fields and memories in one go.

use std::collections::HashSet;
use std::sync::Arc;

use driftline_core::{Freshness, Reason};
use driftline_fields::{OnStale, Policy, Reach, Resolved, Selection, Target, Together, Want};
use driftline_memory::{Caller, Entry, Memory, MemoryError};
use driftline_store::Receipt;

use crate::{Answer, Knowledge, KnowledgeError};

/// The most lookups, claims or entities in one request.
pub const MAX_BATCH: usize = 1000;
/// The most that several lookups may give together, in values and memories.
const MAX_ANSWER_BYTES: usize = 64 << 20;
const MAX_DEPENDENCIES: usize = 500_000;
const MAX_CANDIDATE_BYTES: usize = 128 << 20;
/// A batch loads memories for this many lookups at a time, so that one past the limit is refused before all are held.
const LOADED_TOGETHER: usize = 25;

pub type Outcomes = Vec<Result<Answer, KnowledgeError>>;

#[derive(Clone)]
pub struct Lookup {
    pub want: Want,
    /// Whose memories to include besides the shared ones. It has passed [`Caller::user`].
    pub user_id: Option<String>,
}

/// A lookup but for its entity.
#[derive(Clone)]
pub struct Terms {
    pub fields: Selection,
    pub policy: Policy,
    pub user_id: Option<String>,
}

impl Terms {
    pub fn of(self, target: Target) -> Lookup {
        Lookup { want: Want { target, fields: self.fields, policy: self.policy }, user_id: self.user_id }
    }
}

impl Knowledge {
    /// One outcome for each lookup, in order.
    pub async fn lookup(&self, caller: &Caller, lookups: &[Lookup]) -> Result<Outcomes, KnowledgeError> {
        match caller.held_to {
            None => self.answer_all(caller, lookups, None).await,
            Some(_) => Ok(Box::pin(self.admit_and_answer(caller, lookups, false)).await?.0),
        }
    }

    /// The same, with fields from one committed state if that can be had (F14). Says whether it could.
    pub async fn lookup_together(
        &self,
        caller: &Caller,
        lookups: &[Lookup],
    ) -> Result<(Outcomes, bool), KnowledgeError> {
        self.admit_and_answer(caller, lookups, true).await
    }

    async fn admit_and_answer(
        &self,
        caller: &Caller,
        lookups: &[Lookup],
        together: bool,
    ) -> Result<(Outcomes, bool), KnowledgeError> {
        let targets: Vec<_> = lookups.iter().map(|lookup| &lookup.want.target).collect();
        let reach = self.memories.reach(caller, &targets).await?;
        let inside = lookups.iter().zip(&reach).filter(|(_, reach)| **reach != Reach::Outside);
        let inside: Vec<_> = inside.map(|(lookup, _)| lookup.clone()).collect();
        let (evidence, consistent) = if together {
            let wants = inside.iter().map(|lookup| lookup.want.clone()).collect();
            let Together { all, consistent } = self.fields.resolve_together(wants).await?;
            (Some(all), consistent)
        } else {
            (None, false)
        };
        let mut answers = self.answer_all(caller, &inside, evidence.as_deref()).await?.into_iter();
        let outcome = |reach| match reach {
            Reach::Outside => Err(MemoryError::Outside.into()),
            _ => answers.next().expect("each lookup has an outcome"),
        };
        Ok((reach.into_iter().map(outcome).collect(), consistent))
    }

    /// For lookups that are within the caller's reach. `given` is the evidence for each, if that has been gathered.
    pub(crate) async fn answer_all(
        &self,
        caller: &Caller,
        lookups: &[Lookup],
        given: Option<&[Resolved]>,
    ) -> Result<Outcomes, KnowledgeError> {
        // Cached fields can be answered, and flagged, while the store is away.
        let (lists, unlisted) = match self.candidates(lookups).await? {
            Some(lists) => (lists, false),
            None => (vec![Vec::new(); lookups.len()], true),
        };
        let (mut wants, mut sets) = (Vec::with_capacity(lookups.len() * 2), Vec::with_capacity(lookups.len()));
        let premises = self.memories.premises(lists.iter().flatten().collect()).await;
        for (lookup, entries) in lookups.iter().zip(lists) {
            let set = self.memories.set_among(entries, &premises, lookup.want.policy).await;
            let first = wants.len();
            if lookups.len() > 1 && first + set.count_wants() > MAX_DEPENDENCIES {
                return Err(KnowledgeError::TooLarge(format!(
                    "judge over {MAX_DEPENDENCIES} dependencies and mentions"
                )));
            }
            wants.extend(given.is_none().then(|| lookup.want.clone()));
            let of_memories = wants.len();
            wants.extend(set.wants());
            sets.push((set, first, of_memories..wants.len()));
        }
        let resolved = self.fields.resolve(wants).await?;

        let mut answers = Vec::with_capacity(lookups.len());
        let mut bytes = 0;
        for (n, (lookup, (set, first, of_memories))) in lookups.iter().zip(sets).enumerate() {
            let own = given.map_or_else(|| &resolved[first], |given| &given[n]);
            if caller.held_to.is_some()
                && let Err(refusal) = Box::pin(self.memories.require_shown(caller, own)).await
            {
                answers.push(Err(refusal.into()));
                continue;
            }
            let mut memories = if own.want.target.key == lookup.want.target.key {
                self.memories.conclude(&set, &resolved[of_memories])
            } else {
                Box::pin(self.memories_of_alias(lookup, &own.want.target)).await?
            };
            let more = Memory::keep_within_room(&mut memories);
            if caller.held_to.is_some() {
                Box::pin(self.memories.hide_outside(caller, &mut memories)).await?;
            }
            let values = own.fields().iter().filter_map(|field| field.judged.value.as_ref());
            bytes += values.map(|value| value.as_json().len()).chain(memories.iter().map(Memory::bytes)).sum::<usize>();
            if lookups.len() > 1 && bytes > MAX_ANSWER_BYTES {
                return Err(KnowledgeError::TooLarge(format!("give over {} MiB", MAX_ANSWER_BYTES >> 20)));
            }
            answers.push(self.answer(own, memories, more, unlisted));
            tokio::task::coop::consume_budget().await;
        }
        Ok(answers)
    }

    /// The memories that each lookup chooses from, or `None` if the store cannot be asked.
    async fn candidates(&self, lookups: &[Lookup]) -> Result<Option<Vec<Vec<Arc<Entry>>>>, KnowledgeError> {
        let mut lists = Vec::with_capacity(lookups.len());
        let mut bytes = 0;
        for some in lookups.chunks(LOADED_TOGETHER) {
            let asked: Vec<_> = some.iter().map(|lookup| (&lookup.want.target, lookup.user_id.as_deref())).collect();
            let Ok(loaded) = self.memories.about(&asked).await else { return Ok(None) };
            bytes += loaded.iter().flatten().map(|entry| entry.stored_bytes()).sum::<usize>();
            if lookups.len() > 1 && bytes > MAX_CANDIDATE_BYTES {
                return Err(KnowledgeError::TooLarge(format!(
                    "choose from over {} MiB of memories",
                    MAX_CANDIDATE_BYTES >> 20
                )));
            }
            lists.extend(loaded);
        }
        Ok(Some(lists))
    }

    /// For an agent that has just written to the source. This replica's next lookup reflects it.
    pub async fn invalidate(&self, caller: &Caller, entities: &[String]) -> Result<Receipt, KnowledgeError> {
        let mut targets = Vec::with_capacity(entities.len());
        for entity in entities {
            targets.push(self.fields.exact_entity(&caller.tenant, entity).await?);
        }
        let reach = self.memories.reach(caller, &targets.iter().collect::<Vec<_>>()).await?;
        if reach.iter().any(|reach| *reach != Reach::Own) {
            return Err(MemoryError::Outside.into());
        }
        let mut receipt = None;
        for source in &self.fields.catalog().sources {
            let own: Vec<_> = targets.iter().filter(|target| target.ty.source.name == source.name).collect();
            receipt = self.fields.invalidate(&own).await?.or(receipt);
        }
        let receipt = receipt.ok_or_else(|| KnowledgeError::Invalid("entities is empty; name at least one".into()))?;
        self.follower.catch_up().await?;
        Ok(receipt)
    }

    /// Memories are kept under the id that the source spells. Those of a merge's loser may not have been moved yet.
    async fn memories_of_alias(&self, lookup: &Lookup, target: &Target) -> Result<Vec<Memory>, KnowledgeError> {
        let user = lookup.user_id.as_deref();
        let mut entries = self.memories.about(&[(target, user), (&lookup.want.target, user)]).await?.concat();
        let mut seen = HashSet::new();
        entries.retain(|entry| seen.insert(entry.id.clone()));
        let set = self.memories.set_of(entries, lookup.want.policy).await;
        let resolved = self.fields.resolve(set.wants().collect()).await?;
        Ok(self.memories.conclude(&set, &resolved))
    }

    fn answer(
        &self,
        resolved: &Resolved,
        memories: Vec<Memory>,
        more: bool,
        unlisted: bool,
    ) -> Result<Answer, KnowledgeError> {
        resolved.check_fields()?;
        let policy = resolved.want.policy;
        let memories_incomplete = unlisted || self.follower.is_cut_off(policy.started);
        let mut answer = Answer { memories, more_memories: more, memories_incomplete, ..Answer::of(resolved) };
        if memories_incomplete {
            // Any of them may have been superseded or retracted meanwhile.
            for memory in answer.memories.iter_mut().filter(|memory| !memory.freshness.is_doubtful()) {
                (memory.freshness, memory.reason) = (Freshness::Unverified, Some(Reason::StoreUnreachable));
            }
        }
        self.served.count(&resolved.want.target.ty.name, &answer, policy.started);
        if policy.on_stale == OnStale::Refuse {
            answer = refuse_doubts(answer)?;
        }
        let floor = if memories_incomplete { Freshness::Unverified } else { Freshness::Fresh };
        answer.memories_freshness = answer.memories.iter().map(|memory| memory.freshness).fold(floor, Freshness::max);
        Ok(answer)
    }
}

fn refuse_doubts(mut answer: Answer) -> Result<Answer, KnowledgeError> {
    if !matches!(answer.freshness, Freshness::Fresh | Freshness::Gone) {
        let Answer { entity, freshness, reason, fields, refresh_error: cause, .. } = answer;
        let fields = fields.into_iter().filter(|(_, field)| field.freshness != Freshness::Fresh).map(|(name, _)| name);
        return Err(KnowledgeError::NotFresh { entity, freshness, reason, fields: fields.collect(), cause });
    }
    answer.memories_withheld = Some(Memory::withhold_doubtful(&mut answer.memories));
    Ok(answer)
}
