//! All the children that an erasure must cover. It lists them whole, or fails.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use driftline_core::{EntityId, EntityType, Freshness, Relation, ValuesFrom};
use driftline_fields::{OnStale, Policy, Selection, Target, Want};
use driftline_store::now;

use super::MOST_ERASED;
use crate::{Knowledge, KnowledgeError};

const AT_ONCE: usize = 500;

fn unlisted(relation: &Relation, cause: String) -> KnowledgeError {
    let entity = format!("the list of a {}'s {}", relation.parent, relation.name);
    KnowledgeError::NotFresh {
        entity,
        freshness: Freshness::Unverified,
        reason: None,
        fields: Vec::new(),
        cause: Some(cause),
    }
}

impl Knowledge {
    /// Of parents of one type. Rows are usually deleted at the source first, so deleted children count too.
    pub(super) async fn all_children(&self, parents: &[Target]) -> Result<Vec<Target>, KnowledgeError> {
        let ids: Vec<_> = parents.iter().map(|parent| parent.key.id.clone()).collect();
        let mut children = Vec::new();
        for (child, relation) in self.fields.catalog().relations_of(&parents[0].ty) {
            let mut found = Vec::new();
            for some in ids.chunks(AT_ONCE) {
                found.extend(self.listed_children(child, relation, some).await?);
            }
            let state = self.fields.state(child);
            let is_linked = state.counted_since().is_some_and(|counted| counted >= state.relations_from);
            if child.values == ValuesFrom::Feed && !is_linked {
                found.extend(self.children_by_their_values(child, relation, &ids).await?);
            }
            children.extend(found.into_iter().map(|id| Target::entity(child, id)));
        }
        Ok(children)
    }

    async fn listed_children(
        &self,
        child: &Arc<EntityType>,
        relation: &Relation,
        parents: &[EntityId],
    ) -> Result<BTreeSet<EntityId>, KnowledgeError> {
        let spelled = parents.iter().map(EntityId::as_str).collect();
        let mut former = self.store.last_children(&child.source.tenant, &relation.kind, spelled).await?;
        let mut found = BTreeSet::new();
        let reader = self.fields.reader(&child.source.name).filter(|_| child.values == ValuesFrom::Reader);
        if let Some(reader) = reader {
            let list =
                |id: &EntityId| Want::existence(Target::relation(child, relation, id.clone()), Policy::as_known(now()));
            for cached in self.fields.gather(parents.iter().map(list).collect()).await? {
                former.extend(cached.members().1.into_iter().flat_map(|members| members.ids.clone()));
            }
            let rows = reader.ids_under(child, &relation.by, parents, MOST_ERASED + 1).await;
            found.extend(rows.map_err(|error| unlisted(relation, error.to_string()))?);
        }
        former.retain(|id| !found.contains(id));
        let policy = Policy { max_age: reader.map(|_| Duration::ZERO), on_stale: OnStale::Refresh, started: now() };
        for some in former.chunks(AT_ONCE) {
            let want = |id: &EntityId| Want::existence(Target::entity(child, id.clone()), policy);
            for known in self.fields.resolve_as_named(some.iter().map(want).collect()).await? {
                if let Some(error) = &known.refresh_error {
                    return Err(unlisted(relation, error.to_string()));
                }
                // A former child that the source still has is another parent's now.
                let has_moved = reader.is_some() && known.existence().value != Some(false);
                if !has_moved && known.survivor().is_none() {
                    found.insert(known.want.target.key.id);
                }
            }
        }
        Ok(found)
    }

    /// For feed values that no snapshot has linked to their parents. It goes through all that is held of the type.
    async fn children_by_their_values(
        &self,
        child: &Arc<EntityType>,
        relation: &Relation,
        parents: &[EntityId],
    ) -> Result<Vec<EntityId>, KnowledgeError> {
        let parents: BTreeSet<_> = parents.iter().collect();
        let fields = Selection::Named(relation.by.clone().into());
        let policy = Policy::as_known(now());
        let mut found = Vec::new();
        for some in self.held_ids(child, |_| true).await?.chunks(AT_ONCE) {
            let want =
                |id: &EntityId| Want { target: Target::entity(child, id.clone()), fields: fields.clone(), policy };
            for known in self.fields.gather(some.iter().map(want).collect()).await? {
                let key = &known.want.target.key;
                let is_placed = relation.by.iter().all(|column| known.field(column).value.is_some());
                if !is_placed && !known.is_erased() && known.existence().value != Some(false) {
                    let remedy = "have the connector take a snapshot, or erase that one first";
                    return Err(unlisted(relation, format!("the feed has not shown whose {key} is; {remedy}")));
                }
                found.extend(known.parent_id(relation).filter(|id| parents.contains(id)).map(|_| key.id.clone()));
            }
        }
        Ok(found)
    }
}
