//! The other names that an entity is held under. Once its row has gone, the source can no longer say how it is spelled.

use std::collections::BTreeSet;
use std::sync::Arc;

use driftline_core::{EntityId, EntityType, ValuesFrom};
use driftline_fields::{Policy, Target, Want};
use driftline_memory::Caller;
use driftline_store::now;

use crate::{Knowledge, KnowledgeError};

const PAGE: usize = 10_000;

fn loosely(id: &str) -> String {
    id.trim().to_lowercase()
}

impl Knowledge {
    /// Those that differ only in case or padding, unless the source is known to tell such ids apart.
    pub(super) async fn other_spellings(&self, target: &Target) -> Result<Vec<Target>, KnowledgeError> {
        let ty = &target.ty;
        let asked = target.key.id.as_str();
        let max_age = (ty.values == ValuesFrom::Reader).then_some(std::time::Duration::ZERO);
        let exists = |target: &Target| Want::existence(target.clone(), Policy { max_age, ..Policy::refreshing(now()) });
        let is_exact = match self.fields.reader(&ty.source.name).and_then(|reader| reader.described(ty)) {
            Some(shape) => shape.exact_keys,
            None if ty.values == ValuesFrom::Reader => false,
            // What the feed has spelled so is meant as it is.
            None => self.fields.gather(vec![exists(target)]).await?[0].evidence().mark.seen.is_some(),
        };
        if is_exact || asked.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Vec::new());
        }
        let loose = loosely(asked);
        let ids = self.held_ids(ty, |id| id != asked && loosely(id) == loose).await?;
        let alike: Vec<_> = ids.into_iter().map(|id| Target::entity(ty, id)).collect();
        let known = self.fields.resolve_as_named(alike.iter().map(exists).collect()).await?;
        // One that lives under its own spelling is another entity.
        let is_same =
            known.iter().map(|known| known.existence().value != Some(true) || known.want.target.key == target.key);
        Ok(alike.into_iter().zip(is_same).filter_map(|(target, is_same)| is_same.then_some(target)).collect())
    }

    /// The users whose ids name one of these entities in another spelling, such as `042`.
    pub(super) async fn users_among(&self, caller: &Caller, targets: &[Target]) -> Result<Vec<String>, KnowledgeError> {
        let of_users: Vec<_> = targets.iter().filter(|target| self.memories.is_user(&target.ty)).collect();
        let Some(Target { ty, .. }) = of_users.first() else { return Ok(Vec::new()) };
        let shape = self.fields.reader(&ty.source.name).and_then(|reader| reader.described(ty));
        let is_loose = shape.is_some_and(|shape| !shape.exact_keys && !shape.columns.is_empty());
        let compared = |id: &EntityId| if is_loose { loosely(id.as_str()) } else { id.to_string() };
        let ids: BTreeSet<_> = of_users.iter().map(|target| compared(&target.key.id)).collect();
        let is_named = |user: &String| {
            self.fields.target(&caller.tenant, &ty.name, user).is_ok_and(|named| ids.contains(&compared(&named.key.id)))
        };
        let mut users = Vec::new();
        let mut after = String::new();
        loop {
            let page = self.store.users(&caller.tenant, &after, PAGE as i64).await?;
            let Some(last) = page.last() else { return Ok(users) };
            after = last.clone();
            users.extend(page.into_iter().filter(is_named));
        }
    }

    /// The wanted ones among all the ids of a type that have marks, reads or memories.
    pub(super) async fn held_ids(
        &self,
        ty: &Arc<EntityType>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<EntityId>, KnowledgeError> {
        let mut ids = BTreeSet::new();
        for place in [Place::Marks, Place::Reads, Place::Memories, Place::Mentions] {
            let mut page = self.page_of_ids(ty, place, None).await?;
            while let Some(last) = page.last().cloned() {
                ids.extend(page.into_iter().filter(|id| is_wanted(id.as_str())));
                page = self.page_of_ids(ty, place, Some(&last)).await?;
            }
        }
        Ok(ids.into_iter().collect())
    }

    async fn page_of_ids(
        &self,
        ty: &EntityType,
        place: Place,
        after: Option<&EntityId>,
    ) -> Result<Vec<EntityId>, KnowledgeError> {
        let (tenant, kind) = (&*ty.source.tenant, &*ty.name);
        Ok(match place {
            Place::Marks => self.store.marked_ids(tenant, kind, after, PAGE).await?,
            Place::Reads => self.store.read_ids(tenant, kind, after, PAGE).await?,
            Place::Memories | Place::Mentions => {
                let after = after.map(|id| format!("{kind}:{id}"));
                let mentioned = place == Place::Mentions;
                let names =
                    self.store.remembered_entities(tenant, kind, mentioned, after.as_deref(), PAGE as i64).await?;
                names.iter().map(|name| EntityId::stored(&name[kind.len() + 1..])).collect()
            }
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Marks,
    Reads,
    Memories,
    Mentions,
}
