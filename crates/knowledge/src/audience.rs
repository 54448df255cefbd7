//! A1 for the stream: which notices a subscriber who is held to one entity may hear.

use std::collections::{BTreeSet, HashSet};

use driftline_core::Name;
use driftline_fields::{Fields, Reach};
use driftline_memory::{Caller, Change, MemoryError};

use crate::{Knowledge, MemoryNotice, Notice};

pub(crate) struct Audience {
    /// The one entity that it listens to, if it has named one.
    about: Option<String>,
    /// The types that can have entities within its reach.
    kinds: BTreeSet<Name>,
    /// Most events are of other entities. With its own listed, telling that takes no read.
    own: HashSet<String>,
    is_outdated: bool,
}

impl Audience {
    /// `None` for a caller who is not held.
    pub async fn of(knowledge: &Knowledge, caller: &Caller, about: Option<&str>) -> Result<Option<Self>, MemoryError> {
        let Some(root) = knowledge.memories.root(caller)? else { return Ok(None) };
        let catalog = knowledge.fields.catalog();
        let types = catalog.types_of_tenant(&caller.tenant);
        let types = types.filter(|ty| ty.name == root.ty.name || catalog.can_descend(ty, &root.ty.name));
        let kinds = types.map(|ty| ty.name.clone()).collect();
        let mut audience = Self { about: about.map(String::from), kinds, own: HashSet::new(), is_outdated: true };
        audience.list_own(knowledge, caller).await?;
        Ok(Some(audience))
    }

    /// Call it for every commit, before the notices are narrowed in any other way.
    pub async fn screen(
        &mut self,
        knowledge: &Knowledge,
        caller: &Caller,
        notices: &mut Vec<Notice>,
        dirtied: &mut Vec<MemoryNotice>,
    ) -> Result<(), MemoryError> {
        let may_move_children = |notice: &Notice| match &notice.entity {
            Some(entity) => (notice.relation.is_some() || self.about.is_some()) && self.own.contains(entity),
            None => notice.kind.as_deref().is_some_and(|kind| self.kinds.contains(kind)),
        };
        // An entity that it listens to alone can change hands through any of its ancestors.
        let is_named = |entity: Option<&str>| entity.is_some() && entity == self.about.as_deref();
        self.is_outdated |=
            notices.iter().any(|notice| may_move_children(notice) || is_named(notice.entity.as_deref()))
                || dirtied.iter().any(|notice| is_named(notice.about.as_deref()));
        if self.is_outdated {
            self.list_own(knowledge, caller).await?;
        }
        let fields = &knowledge.fields;
        notices.retain(|notice| self.hears(fields, caller, notice));
        let is_inside = |entity: &String| self.reach(fields, caller, entity) != Reach::Outside;
        dirtied.retain(|notice| notice.user_id.is_some() || notice.about.as_ref().is_some_and(is_inside));
        for notice in dirtied {
            notice.about.take_if(|about| !is_inside(about));
            let Change { entity, relation, memory, .. } = &notice.cause;
            let is_shown = |entity: &String| self.may_see(fields, caller, entity, relation.as_deref());
            if memory.is_some() || !entity.as_ref().is_none_or(is_shown) {
                notice.cause = Change { outside: true, ..Change::default() };
            }
        }
        Ok(())
    }

    pub fn reach(&self, fields: &Fields, caller: &Caller, entity: &str) -> Reach {
        match fields.entity(&caller.tenant, entity) {
            _ if self.own.contains(entity) => Reach::Own,
            Ok(target) if target.ty.public => Reach::Public,
            _ => Reach::Outside,
        }
    }

    fn hears(&self, fields: &Fields, caller: &Caller, notice: &Notice) -> bool {
        let relation = notice.relation.as_deref();
        if let Some(entity) = &notice.entity {
            return self.may_see(fields, caller, entity, relation);
        }
        let Some(ty) = notice.kind.as_deref().and_then(|kind| fields.entity_type(&caller.tenant, kind).ok()) else {
            return false;
        };
        let may_be_own = self.kinds.contains(&ty.name);
        let mut named = fields.catalog().relations_of(ty).filter(|(_, own)| Some(&*own.name) == relation);
        let is_listable = relation.is_none() || named.any(|(child, own)| child.public || may_be_own && own.owns);
        (may_be_own || ty.public) && is_listable
    }

    /// The entity or, with a name, that relation of it.
    fn may_see(&self, fields: &Fields, caller: &Caller, entity: &str, relation: Option<&str>) -> bool {
        let reach = self.reach(fields, caller, entity);
        let Some(name) = relation else { return reach != Reach::Outside };
        let relation = fields.entity(&caller.tenant, entity).and_then(|parent| fields.relation(&parent, name));
        relation.is_ok_and(|relation| Fields::may_list(&relation, reach))
    }

    async fn list_own(&mut self, knowledge: &Knowledge, caller: &Caller) -> Result<(), MemoryError> {
        let memories = &knowledge.memories;
        let Some(about) = &self.about else {
            let found = memories.descendants(caller, &self.kinds).await?;
            self.own = found.keys.iter().map(ToString::to_string).collect();
            self.is_outdated = found.is_partial;
            return Ok(());
        };
        let target = knowledge.fields.entity(&caller.tenant, about)?;
        let is_own = memories.reach(caller, &[&target]).await? == [Reach::Own];
        self.own = is_own.then(|| about.clone()).into_iter().collect();
        self.is_outdated = false;
        Ok(())
    }
}
