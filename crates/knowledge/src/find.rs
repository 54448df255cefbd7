//! Entities by the value of a column, with a verdict on the set, also when it is empty.

use std::sync::Arc;

use driftline_core::{Basis, EntityType, Freshness, Name, Reason, Timestamp, Value};
use driftline_fields::{Found, OnStale, Policy, Reach, Target};
use driftline_memory::{Caller, MemoryError};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Answer, Knowledge, KnowledgeError, Lookup, MAX_BATCH, Terms};

pub struct Find {
    pub kind: String,
    pub equal: Vec<(Name, Value)>,
    pub limit: usize,
    /// They apply to the set, and to each match.
    pub terms: Terms,
}

#[derive(Serialize, ToSchema)]
pub struct FindAnswer {
    /// On which entities match. With no results, `fresh` means that none did.
    pub freshness: Freshness,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Timestamp>,
    pub results: Vec<Answer>,
    /// More match than `limit`.
    pub more: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_error: Option<String>,
}

impl Knowledge {
    pub async fn find(&self, caller: &Caller, find: Find) -> Result<FindAnswer, KnowledgeError> {
        let (policy, Find { kind, equal, limit, terms }) = (find.terms.policy, find);
        let ty = self.fields.entity_type(&caller.tenant, &kind)?;
        let Found { verdict, targets, more, refresh_error } = match self.memories.root(caller)? {
            Some(root) if !ty.public => self.find_own(caller, &root, ty, &equal, limit, policy).await?,
            _ => self.fields.find(ty, &equal, limit, policy).await?,
        };
        let (freshness, reason, dated) = (verdict.freshness(), verdict.reason(), verdict.dated());
        let refresh_error = refresh_error.map(|error| error.to_string());
        if policy.on_stale == OnStale::Refuse && !verdict.is_fresh() {
            let entity = format!("the search of {kind}");
            return Err(KnowledgeError::NotFresh {
                entity,
                freshness,
                reason,
                fields: Vec::new(),
                cause: refresh_error,
            });
        }
        let lookups: Vec<_> = targets.into_iter().map(|target| terms.clone().of(target)).collect();
        let results = self.lookup_inside(caller, &lookups).await?;
        let (basis, as_of) = (dated.map(|dated| dated.basis), dated.map(|dated| dated.as_of));
        Ok(FindAnswer { freshness, reason, basis, as_of, results, more, refresh_error })
    }

    /// A match that is another's must look like no match at all, so both are refused (A1).
    async fn find_own(
        &self,
        caller: &Caller,
        root: &Target,
        ty: &Arc<EntityType>,
        equal: &[(Name, Value)],
        limit: usize,
        policy: Policy,
    ) -> Result<Found, KnowledgeError> {
        if ty.name != root.ty.name && !self.fields.catalog().can_descend(ty, &root.ty.name) {
            return Err(MemoryError::Outside.into());
        }
        let mut found = self.fields.find(ty, equal, MAX_BATCH, policy).await?;
        let mut reach = self.memories.reach(caller, &found.targets.iter().collect::<Vec<_>>()).await?.into_iter();
        found.targets.retain(|_| reach.next() == Some(Reach::Own));
        if found.targets.is_empty() {
            return Err(MemoryError::Outside.into());
        }
        found.more |= found.targets.len() > limit;
        found.targets.truncate(limit);
        Ok(found)
    }

    /// For entities that a list or a search gave. One that has left the caller's reach since is left out.
    pub(crate) async fn lookup_inside(
        &self,
        caller: &Caller,
        lookups: &[Lookup],
    ) -> Result<Vec<Answer>, KnowledgeError> {
        let outcomes = self.lookup(caller, lookups).await?.into_iter();
        outcomes.filter(|outcome| !matches!(outcome, Err(KnowledgeError::Memory(MemoryError::Outside)))).collect()
    }
}
