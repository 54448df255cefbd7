//! Works out what an erasure covers, before anything is removed (M6).

use std::collections::BTreeSet;
use std::time::Duration;

use driftline_core::{Freshness, ValuesFrom};
use driftline_fields::{OnStale, Policy, Selection, Target, Want};
use driftline_memory::{Caller, Erased};
use driftline_store::Receipt;
use serde::Deserialize;

use crate::{Knowledge, KnowledgeError};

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
            (Some(entity), None, None) => {
                let (names, targets) = self.covered(caller, entity, erasure.cascade).await?;
                self.erase_entities(caller, names, targets, erasure.dry_run).await?
            }
            (None, Some(user), None) => {
                self.memories.erase(caller, Some(user), (&BTreeSet::new(), &[]), erasure.dry_run).await?
            }
            (None, None, Some(id)) => self.memories.erase_one(caller, id, erasure.dry_run).await?,
            _ => return Err(KnowledgeError::Invalid("give one of entity, user_id and memory".into())),
        };
        self.reflect().await;
        Ok(erased)
    }

    /// With those that were merged into them. `names` are of things that no source has.
    pub(crate) async fn erase_entities(
        &self,
        caller: &Caller,
        mut names: BTreeSet<String>,
        mut targets: Vec<Target>,
        dry_run: bool,
    ) -> Result<(Erased, Option<Receipt>), KnowledgeError> {
        names.extend(targets.iter().map(|target| target.key.to_string()));
        let mut searched = 0;
        while let Some(target) = targets.get(searched) {
            let losers = self.fields.losers_to(target).await?;
            targets.extend(losers.into_iter().filter(|loser| names.insert(loser.key.to_string())));
            searched += 1;
        }
        targets.sort_by(|a, b| (&a.ty.source.name, &a.key).cmp(&(&b.ty.source.name, &b.key)));
        Ok(self.memories.erase(caller, None, (&names, &targets), dry_run).await?)
    }

    async fn covered(
        &self,
        caller: &Caller,
        entity: &str,
        cascade: bool,
    ) -> Result<(BTreeSet<String>, Vec<Target>), KnowledgeError> {
        // Memories may be about something that no source has.
        let Some(target) = self.known_entity(caller, entity).await? else {
            return Ok(([entity.into()].into(), Vec::new()));
        };
        let mut names = BTreeSet::from([target.key.to_string()]);
        let mut targets = vec![target];
        let mut searched = 0;
        while cascade && searched < targets.len() {
            let children = self.children_now(&targets[searched]).await?;
            targets.extend(children.into_iter().filter(|child| names.insert(child.key.to_string())));
            searched += 1;
        }
        Ok((names, targets))
    }

    /// A cached set could leave a child out, so a reader is asked again, and must answer.
    async fn children_now(&self, parent: &Target) -> Result<Vec<Target>, KnowledgeError> {
        let mut children = Vec::new();
        for (child, relation) in self.fields.catalog().relations_of(&parent.ty) {
            let max_age = (child.values == ValuesFrom::Reader).then_some(Duration::ZERO);
            let policy = Policy { max_age, on_stale: OnStale::Refresh, started: driftline_store::now() };
            let want = Want { target: self.fields.relation(parent, &relation.name)?, fields: Selection::All, policy };
            let mut former = self.store.last_children(&want.target.key).await?;
            let cached = Want { policy: Policy { on_stale: OnStale::Flag, ..policy }, ..want.clone() };
            former.extend(
                self.fields
                    .resolve(vec![cached])
                    .await?
                    .remove(0)
                    .members()
                    .1
                    .into_iter()
                    .flat_map(|set| set.ids.clone()),
            );
            let resolved = self.fields.resolve(vec![want]).await?.remove(0);
            let Some(members) = resolved.members().1.filter(|_| resolved.refresh_error.is_none()) else {
                let (entity, cause) =
                    (resolved.want.target.key.to_string(), resolved.refresh_error.map(|error| error.to_string()));
                return Err(KnowledgeError::NotFresh {
                    entity,
                    freshness: Freshness::Unverified,
                    reason: None,
                    fields: Vec::new(),
                    cause,
                });
            };
            let living: BTreeSet<_> = members.ids.iter().cloned().collect();
            let target = |id| Target { key: child.entity(id), ty: child.clone(), relation: None };
            // Rows are usually deleted at the source first. A former child that still exists is another parent's now.
            let former = former.into_iter().filter(|id| !living.contains(id));
            let former = former.map(|id| Want { target: target(id), fields: Selection::Named([].into()), policy });
            let former = self.fields.resolve_as_named(former.collect()).await?.into_iter();
            let former = former.filter(|known| known.survivor().is_none());
            children
                .extend(former.filter(|known| known.existence().value == Some(false)).map(|known| known.want.target));
            children.extend(living.into_iter().map(target));
        }
        Ok(children)
    }
}
