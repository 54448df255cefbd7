//! A1: what a caller who is held to one entity may see and do. Every route that serves such a caller asks here.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use driftline_core::Name;
use driftline_fields::{Descendants, Fields, FieldsError, Policy, Reach, Resolved, Target};
use driftline_store::{Homes, StoreError, now};

use crate::redaction::list_name;
use crate::{Caller, Entry, Memories, Memory, MemoryError};

impl Caller {
    /// `parent` is its reach to the relation's parent.
    pub fn require_list(&self, relation: &Target, parent: Reach) -> Result<(), MemoryError> {
        if self.held_to.is_none() || Fields::may_list(relation, parent) { Ok(()) } else { Err(MemoryError::Outside) }
    }

    /// To a held caller, what does not exist is like all else that it cannot see.
    pub(crate) fn cannot_find(&self, id: &str) -> MemoryError {
        match self.held_to {
            Some(_) => MemoryError::Outside,
            None => MemoryError::NotFound(id.chars().take(64).collect()),
        }
    }
}

impl Memories {
    /// The entity that the caller is held to. It fails if the catalog no longer has that.
    pub fn root(&self, caller: &Caller) -> Result<Option<Target>, MemoryError> {
        let root = |entity: &Name| self.fields.entity(&caller.tenant, entity).map_err(|_| MemoryError::Outside);
        caller.held_to.as_ref().map(root).transpose()
    }

    /// One for each entity, in order. All is its own to a caller who is not held.
    pub async fn reach(&self, caller: &Caller, entities: &[&Target]) -> Result<Vec<Reach>, StoreError> {
        match self.root(caller) {
            Ok(Some(root)) => self.fields.reach(&root, entities, now()).await,
            Ok(None) => Ok(vec![Reach::Own; entities.len()]),
            Err(_) => Ok(vec![Reach::Outside; entities.len()]),
        }
    }

    /// Fails unless the caller's reach to it is `widest` or narrower. Gives the survivor in place of a merge's loser.
    pub async fn admit_target(
        &self,
        caller: &Caller,
        target: Target,
        widest: Reach,
        policy: Policy,
    ) -> Result<(Target, Reach), MemoryError> {
        let reach = self.reach(caller, &[&target]).await?[0];
        if reach > widest {
            return Err(MemoryError::Outside);
        }
        let survivor = self.fields.surviving(target.clone(), policy).await?;
        if caller.held_to.is_some() && survivor.key != target.key {
            return Err(MemoryError::Outside);
        }
        Ok((survivor, reach))
    }

    /// The same for `type:id`, as the source spells it.
    pub async fn admit_entity(
        &self,
        caller: &Caller,
        entity: &str,
        widest: Reach,
    ) -> Result<(Target, Reach), MemoryError> {
        let target = self.fields.exact_entity(&caller.tenant, entity).await?;
        self.admit_target(caller, target, widest, Policy::refreshing(now())).await
    }

    /// A memory may be about something that no source has, such as `project:apollo`. That is kept as it is written.
    pub(crate) async fn admit_subject(
        &self,
        caller: &Caller,
        about: &str,
        widest: Reach,
    ) -> Result<String, MemoryError> {
        match self.admit_entity(caller, about, widest).await {
            Ok((target, _)) => Ok(target.key.to_string()),
            Err(MemoryError::Fields(FieldsError::UnknownType { .. })) if caller.held_to.is_none() => {
                Ok(about.to_owned())
            }
            Err(MemoryError::Fields(FieldsError::UnknownType { .. })) => Err(MemoryError::Outside),
            Err(error) => Err(error),
        }
    }

    /// For an entity that was admitted, and has been resolved since. That may have led to a survivor, or to a new owner.
    pub async fn require_shown(&self, caller: &Caller, shown: &Resolved) -> Result<(), MemoryError> {
        let Some(root) = self.root(caller)? else { return Ok(()) };
        let target = &shown.want.target;
        let is_inside = shown.merged_from.is_none()
            && (target.relation.is_some() || target.ty.public || self.fields.is_still_own(&root, shown).await?);
        if is_inside { Ok(()) } else { Err(MemoryError::Outside) }
    }

    /// Those of these entities, each `type:id`, that the caller may read.
    pub async fn inside<'n>(
        &self,
        caller: &Caller,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Result<HashSet<String>, StoreError> {
        let names: BTreeSet<_> = names.into_iter().collect();
        let known = names.into_iter().filter_map(|name| Some((name, self.fields.entity(&caller.tenant, name).ok()?)));
        let (names, targets): (Vec<_>, Vec<_>) = known.unzip();
        let reach = self.reach(caller, &targets.iter().collect::<Vec<_>>()).await?;
        let inside = names.into_iter().zip(reach).filter(|(_, reach)| *reach != Reach::Outside);
        Ok(inside.map(|(name, _)| name.to_owned()).collect())
    }

    /// Those that the caller may read.
    pub(crate) async fn readable(
        &self,
        caller: &Caller,
        mut entries: Vec<Arc<Entry>>,
    ) -> Result<Vec<Arc<Entry>>, StoreError> {
        entries.retain(|entry| caller.may_see_user(&entry.row.user_id));
        if caller.held_to.is_some() {
            let is_shared = |entry: &Entry| entry.row.user_id.is_empty();
            let homes = entries.iter().filter(|entry| is_shared(entry)).filter_map(|entry| entry.body.home());
            let inside = self.inside(caller, homes.collect::<Vec<_>>()).await?;
            entries.retain(|entry| !is_shared(entry) || entry.body.home().is_some_and(|home| inside.contains(home)));
        }
        Ok(entries)
    }

    /// Judges those that the caller may read, and leaves out of them what it may not.
    pub(crate) async fn judge_for(
        self: &Arc<Self>,
        caller: &Caller,
        entries: Vec<Arc<Entry>>,
        policy: Policy,
    ) -> Result<Vec<Memory>, MemoryError> {
        let mut memories = self.judge(self.readable(caller, entries).await?, policy).await?;
        self.hide_outside(caller, &mut memories).await?;
        Ok(memories)
    }

    pub async fn hide_outside(&self, caller: &Caller, memories: &mut [Memory]) -> Result<(), StoreError> {
        if caller.held_to.is_none() || memories.is_empty() {
            return Ok(());
        }
        let entities: Vec<_> = memories.iter().flat_map(Memory::named_entities).collect();
        let mut inside = self.inside(caller, entities).await?;
        let premises: Vec<_> = memories.iter().flat_map(Memory::named_memories).collect();
        if !premises.is_empty() {
            let premises = self.readable(caller, self.load(&caller.tenant, premises).await?).await?;
            inside.extend(premises.iter().map(|premise| premise.id.clone()));
        }
        let lists: BTreeSet<_> = memories.iter().flat_map(Memory::named_relations).collect();
        for (entity, relation) in lists {
            if self.may_list(caller, entity, relation).await? {
                inside.insert(list_name(entity, relation));
            }
        }
        let inside = Arc::new(inside);
        memories.iter_mut().for_each(|memory| memory.confine(inside.clone()));
        Ok(())
    }

    async fn may_list(&self, caller: &Caller, entity: &str, relation: &str) -> Result<bool, StoreError> {
        let Ok(parent) = self.fields.entity(&caller.tenant, entity) else { return Ok(false) };
        let Ok(list) = self.fields.relation(&parent, relation) else { return Ok(false) };
        Ok(Fields::may_list(&list, self.reach(caller, &[&parent]).await?[0]))
    }

    /// The caller's descendants of these types. It must be held.
    pub async fn descendants(&self, caller: &Caller, kinds: &BTreeSet<Name>) -> Result<Descendants, MemoryError> {
        let root = self.root(caller)?.ok_or(MemoryError::Outside)?;
        let found = self.fields.descendants(&root, kinds, now()).await?;
        found.ok_or_else(|| MemoryError::TooManyDescendants(root.key.to_string()))
    }

    /// For a list or a search that names no entity, so that what lies outside neither counts nor takes up room.
    /// Also says whether some of what lies inside may be missing.
    pub(crate) async fn homes(
        &self,
        caller: &Caller,
        about: Option<&str>,
    ) -> Result<(Option<Homes>, bool), MemoryError> {
        let Some(root) = self.root(caller)?.filter(|_| about.is_none()) else { return Ok((None, false)) };
        let catalog = self.fields.catalog();
        let mut homes = Homes::default();
        let mut kinds = BTreeSet::new();
        for ty in catalog.types_of_tenant(&caller.tenant) {
            if ty.public {
                homes.prefixes.push(format!("{}:", ty.name));
            } else if catalog.can_descend(ty, &root.ty.name)
                && !self.store.remembered_entities(&caller.tenant, &ty.name, false, None, 1).await?.is_empty()
            {
                kinds.insert(ty.name.clone());
            }
        }
        let found = self.descendants(caller, &kinds).await?;
        homes.entities = found.keys.iter().map(ToString::to_string).collect();
        Ok((Some(homes), found.is_partial))
    }
}
