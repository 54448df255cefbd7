//! Works out what an erasure covers, before anything is removed (M6).

mod children;
mod spellings;

use std::collections::BTreeSet;

use driftline_fields::Target;
use driftline_memory::{Caller, Erased};
use driftline_store::Receipt;
use serde::Deserialize;

use crate::{Knowledge, KnowledgeError};

/// The most entities that one erasure covers.
const MOST_ERASED: usize = 1_000_000;

/// One of `entity`, `user_id` and `memory`.
#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Erasure {
    pub entity: Option<String>,
    pub user_id: Option<String>,
    /// The id of one memory. Its history goes too, and so do the memories that were derived from it.
    pub memory: Option<String>,
    /// Also erase the entity's children, and theirs.
    #[serde(default)]
    pub cascade: bool,
    /// Count, and change nothing.
    #[serde(default)]
    pub dry_run: bool,
}

impl Knowledge {
    pub async fn erase(&self, caller: &Caller, erasure: &Erasure) -> Result<(Erased, Option<Receipt>), KnowledgeError> {
        let erased = match (&erasure.entity, &erasure.user_id, &erasure.memory) {
            (Some(entity), None, None) => match self.known_entity(caller, entity).await? {
                Some(target) => self.erase_entity(caller, target, erasure.cascade, erasure.dry_run).await?,
                // Memories may be about something that no source has.
                None => self.memories.erase(caller, &[], (&[entity.clone()].into(), &[]), erasure.dry_run).await?,
            },
            (None, Some(user), None) => {
                self.memories.erase(caller, &[user], (&BTreeSet::new(), &[]), erasure.dry_run).await?
            }
            (None, None, Some(id)) => self.memories.erase_one(caller, id, erasure.dry_run).await?,
            _ => return Err(KnowledgeError::Invalid("give one of entity, user_id and memory".into())),
        };
        self.reflect().await;
        Ok(erased)
    }

    /// With its other spellings, and with those that were merged into it.
    pub(crate) async fn erase_entity(
        &self,
        caller: &Caller,
        target: Target,
        cascade: bool,
        dry_run: bool,
    ) -> Result<(Erased, Option<Receipt>), KnowledgeError> {
        let mut level = self.other_spellings(&target).await?;
        level.push(target);
        let mut names = BTreeSet::new();
        let mut targets = Vec::new();
        while !level.is_empty() {
            level.retain(|target| names.insert(target.key.to_string()));
            if names.len() > MOST_ERASED {
                let advice = "erase some of its children first";
                return Err(KnowledgeError::Invalid(format!("it covers over {MOST_ERASED} entities; {advice}")));
            }
            level.sort_by(|a, b| a.key.cmp(&b.key));
            let mut next = Vec::new();
            for of_type in level.chunk_by(|a, b| a.key.kind == b.key.kind) {
                next.extend(self.fields.losers_to(of_type).await?);
                if cascade {
                    next.extend(self.all_children(of_type).await?);
                }
            }
            targets.append(&mut level);
            level = next;
        }
        targets.sort_by(|a, b| (&a.ty.source.name, &a.key).cmp(&(&b.ty.source.name, &b.key)));
        let users = self.users_among(caller, &targets).await?;
        let users: Vec<_> = users.iter().map(String::as_str).collect();
        Ok(self.memories.erase(caller, &users, (&names, &targets), dry_run).await?)
    }
}
