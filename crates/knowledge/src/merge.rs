//! An operator's word that two entities, or two users, are one.

use driftline_fields::{FieldsError, Policy, Target, Want};
use driftline_memory::{Caller, Merged, Move};
use driftline_store::{Receipt, now};
use serde::Deserialize;

use crate::{Knowledge, KnowledgeError};

/// `from` and `into`, or `from_user` and `into_user`.
#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    /// The loser, as `type:id`. Its id will lead to the survivor.
    pub from: Option<String>,
    pub into: Option<String>,
    pub from_user: Option<String>,
    pub into_user: Option<String>,
    /// Count, and change nothing.
    #[serde(default)]
    pub dry_run: bool,
}

fn invalid<T>(problem: impl Into<String>) -> Result<T, KnowledgeError> {
    Err(KnowledgeError::Invalid(problem.into()))
}

impl Knowledge {
    pub async fn merge(&self, caller: &Caller, merge: &Merge) -> Result<(Merged, Option<Receipt>), KnowledgeError> {
        let moves = match (&merge.from, &merge.into, &merge.from_user, &merge.into_user) {
            (Some(from), Some(into), None, None) | (None, None, Some(from), Some(into)) if from == into => {
                return invalid("both sides are the same; name the loser and the survivor");
            }
            (Some(from), Some(into), None, None) => self.merge_entities(caller, from, into, merge.dry_run).await?,
            (None, None, Some(from), Some(into)) => vec![Move::User { from: from.clone(), into: into.clone() }],
            _ => return invalid("give from and into, or from_user and into_user"),
        };
        let merged = self.memories.move_all(caller, &moves, merge.dry_run).await?;
        self.reflect().await;
        Ok(merged)
    }

    /// Makes the loser's id lead to the survivor. That leaves a chore, so the memories are moved even if this request fails.
    async fn merge_entities(
        &self,
        caller: &Caller,
        from: &str,
        into: &str,
        dry_run: bool,
    ) -> Result<Vec<Move>, KnowledgeError> {
        self.follower.catch_up().await?;
        let (loser, survivor) = match (self.known_entity(caller, from).await?, self.known_entity(caller, into).await?) {
            (Some(loser), Some(survivor)) if loser.ty.name == survivor.ty.name => (loser, survivor),
            // Memories may be about something that no source has.
            (None, None) => {
                let named = self.memories.named(caller, "into", Some(into)).await?;
                let from = self.memories.named(caller, "from", Some(from)).await?;
                return Ok(self.memories.moves_for(from.unwrap_or_default(), named.unwrap_or_default()));
            }
            _ => return invalid("from and into must be of one type"),
        };
        let want = |target: &Target| Want::existence(target.clone(), Policy::refreshing(now()));
        let mut both = self.fields.resolve(vec![want(&loser), want(&survivor)]).await?;
        let (survivor, leads_to) = (both.remove(1), both.remove(0).want.target.key);
        let key = &survivor.want.target.key;
        let existence = survivor.existence();
        if *key == loser.key {
            return invalid(format!("{into} is {key} already; a merge cannot be turned round"));
        } else if leads_to != loser.key && leads_to != *key {
            return invalid(format!("{from} has been merged into {leads_to} already; merge that one instead"));
        } else if survivor.is_erased() || existence.value == Some(false) && existence.verdict.is_fresh() {
            return invalid(format!("{key} does not exist, so nothing can be merged into it"));
        }
        if !dry_run {
            self.fields.merge(&loser, &survivor.want.target).await?;
        }
        Ok(self.memories.moves_for(loser.key.to_string(), key.to_string()))
    }

    /// `None` if no source has its type.
    pub(crate) async fn known_entity(&self, caller: &Caller, entity: &str) -> Result<Option<Target>, KnowledgeError> {
        match self.fields.exact_entity(&caller.tenant, entity).await {
            Ok(target) => Ok(Some(target)),
            Err(FieldsError::UnknownType { .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}
