//! Works out what an erasure covers, before anything is removed (M6).

use std::collections::BTreeSet;
use std::time::Duration;

use driftline_core::{Freshness, ValuesFrom};
use driftline_fields::{FieldsError, OnStale, Policy, Selection, Target, Want};
use driftline_memory::{Caller, Erased};
use driftline_store::Receipt;
use serde::Deserialize;

use crate::{Knowledge, KnowledgeError};

/// One of `entity` and `user_id`.
#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Erasure {
    pub entity: Option<String>,
    pub user_id: Option<String>,
    /// Also erase the entity's children, and theirs.
    #[serde(default)]
    pub cascade: bool,
    /// Count, and change nothing.
    #[serde(default)]
    pub dry_run: bool,
}

impl Knowledge {
    pub async fn erase(&self, caller: &Caller, erasure: &Erasure) -> Result<(Erased, Option<Receipt>), KnowledgeError> {
        if erasure.entity.is_some() == erasure.user_id.is_some() {
            return Err(KnowledgeError::Invalid("give either entity or user_id".into()));
        }
        let (mut names, mut targets) = (BTreeSet::new(), Vec::new());
        if let Some(entity) = &erasure.entity {
            match self.fields.exact_entity(&caller.tenant, entity).await {
                Ok(target) => targets.push(target),
                // Memories may be about something that no source has.
                Err(FieldsError::UnknownType { .. }) => drop(names.insert(entity.clone())),
                Err(error) => return Err(error.into()),
            }
        }
        names.extend(targets.iter().map(|target| target.key.to_string()));
        let mut searched = 0;
        while erasure.cascade && searched < targets.len() {
            let children = self.children_now(&targets[searched]).await?;
            targets.extend(children.into_iter().filter(|child| names.insert(child.key.to_string())));
            searched += 1;
        }
        targets.sort_by(|a, b| (&a.ty.source.name, &a.key).cmp(&(&b.ty.source.name, &b.key)));
        let erased =
            self.memories.erase(caller, erasure.user_id.as_deref(), (&names, &targets), erasure.dry_run).await?;
        self.reflect().await;
        Ok(erased)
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
            let former = self.fields.resolve(former.collect()).await?.into_iter();
            children
                .extend(former.filter(|known| known.existence().value == Some(false)).map(|known| known.want.target));
            children.extend(living.into_iter().map(target));
        }
        Ok(children)
    }
}
