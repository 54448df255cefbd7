//! A1: whose an entity is. Only fresh evidence shows that, so whatever cannot be shown to be inside is outside.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use driftline_core::{EntityId, EntityKey, EntityType, Name, Relation, Timestamp};
use driftline_store::StoreError;

use crate::{Fields, Policy, Resolved, Selection, Target, Want};

/// How many parents up the entity that a caller is held to may be.
const MOST_STEPS: usize = 8;
const MOST_DESCENDANTS: usize = 20_000;
const MOST_LISTS: usize = 2_000;

/// The narrowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// The caller's entity, or a descendant of it.
    Own,
    Public,
    Outside,
}

#[derive(Default)]
pub struct Descendants {
    /// With the entity itself.
    pub keys: HashSet<EntityKey>,
    /// A list was not fresh, so its children are left out.
    pub is_partial: bool,
}

impl Resolved {
    /// The parent that this evidence gives a child, whatever its verdict.
    pub fn parent_id(&self, relation: &Relation) -> Option<EntityId> {
        let values: Vec<_> = relation.by.iter().map(|column| self.field(column).value).collect::<Option<_>>()?;
        relation.parent_of(&values).ok()
    }
}

impl Fields {
    /// One for each entity, in order.
    pub async fn reach(
        self: &Arc<Self>,
        root: &Target,
        entities: &[&Target],
        started: Timestamp,
    ) -> Result<Vec<Reach>, StoreError> {
        let unowned = |target: &&Target| if target.ty.public { Reach::Public } else { Reach::Outside };
        let mut all: Vec<_> = entities.iter().map(unowned).collect();
        // Each with the place of the entity that it is, or is an ancestor of.
        let mut climbing: Vec<_> = entities.iter().map(|&target| target.clone()).enumerate().collect();
        let mut seen = HashSet::new();
        for _ in 0..=MOST_STEPS {
            climbing.iter().filter(|(_, target)| target.key == root.key).for_each(|(n, _)| all[*n] = Reach::Own);
            climbing.retain(|(n, target)| {
                all[*n] != Reach::Own
                    && self.catalog.can_descend(&target.ty, &root.ty.name)
                    && seen.insert((*n, target.key.clone()))
            });
            if climbing.is_empty() {
                break;
            }
            climbing = Box::pin(self.climb(root, climbing, started)).await?;
        }
        // The children that a merge's loser still has are no longer its own.
        if !seen.is_empty()
            && Box::pin(self.surviving(root.clone(), Policy::refreshing(started))).await?.key != root.key
        {
            return Ok(entities.iter().map(unowned).collect());
        }
        Ok(all)
    }

    /// Whether the values that are about to be shown are the root's, too. They may be newer than those that let it in.
    pub async fn is_still_own(self: &Arc<Self>, root: &Target, shown: &Resolved) -> Result<bool, StoreError> {
        let target = &shown.want.target;
        let unserved = |relation: &Relation| !serves_parent(&target.ty, relation);
        if target.key == root.key || self.leading_to(root, &target.ty).any(unserved) {
            return Ok(true);
        }
        let parents: Vec<_> =
            self.leading_to(root, &target.ty).filter_map(|relation| self.parent_in(shown, relation)).collect();
        let reach = self.reach(root, &parents.iter().collect::<Vec<_>>(), shown.want.policy.started).await?;
        Ok(reach.contains(&Reach::Own))
    }

    /// Whether all that this relation lists may be shown to a caller who has this reach to its parent.
    pub fn may_list(relation: &Target, parent: Reach) -> bool {
        let owns = relation.relation.as_ref().is_some_and(|relation| relation.owns);
        parent == Reach::Own && owns || parent != Reach::Outside && relation.ty.public
    }

    /// Those of these types, and those that lead to them. `None` if they are too many to list.
    pub async fn descendants(
        self: &Arc<Self>,
        root: &Target,
        kinds: &BTreeSet<Name>,
        started: Timestamp,
    ) -> Result<Option<Descendants>, StoreError> {
        let wanted: Vec<_> = kinds.iter().filter_map(|kind| self.catalog.entity_type(&root.key.tenant, kind)).collect();
        let is_on_the_way = |ty: &EntityType| {
            kinds.contains(&ty.name) || wanted.iter().any(|wanted| self.catalog.can_descend(wanted, &ty.name))
        };
        let mut found = Descendants { keys: [root.key.clone()].into(), is_partial: false };
        let mut level = vec![root.clone()];
        let mut lists = 0;
        for _ in 0..MOST_STEPS {
            let mut wants = Vec::new();
            for parent in &level {
                let relations = self.catalog.relations_of(&parent.ty);
                for (child, relation) in relations.filter(|(child, relation)| relation.owns && is_on_the_way(child)) {
                    let target = Target::relation(child, relation, parent.key.id.clone());
                    wants.push(Want::existence(target, Policy::refreshing(started)));
                }
            }
            lists += wants.len();
            if lists > MOST_LISTS || found.keys.len() > MOST_DESCENDANTS {
                return Ok(None);
            }
            level.clear();
            // A few at a time, since the source admits only so many reads at once.
            for some in wants.chunks(8) {
                for list in self.resolve_as_named(some.to_vec()).await? {
                    let (verdict, members) = list.members();
                    found.is_partial |= !verdict.is_fresh();
                    let ids = members.iter().filter(|_| verdict.is_fresh()).flat_map(|members| &members.ids);
                    let children = ids.map(|id| Target::entity(&list.want.target.ty, id.clone()));
                    level.extend(children.filter(|child| found.keys.insert(child.key.clone())));
                }
            }
        }
        Ok(Some(found))
    }

    /// The parents that fresh evidence gives these.
    async fn climb(
        self: &Arc<Self>,
        root: &Target,
        children: Vec<(usize, Target)>,
        started: Timestamp,
    ) -> Result<Vec<(usize, Target)>, StoreError> {
        let policy = Policy::refreshing(started);
        let want = |(_, child): &(usize, Target)| {
            let columns = self.leading_to(root, &child.ty).flat_map(|relation| &relation.by).cloned();
            Want { target: child.clone(), fields: Selection::Named(columns.collect()), policy }
        };
        let resolved = self.resolve_as_named(children.iter().map(want).collect()).await?;
        let mut parents = Vec::new();
        for ((n, _), child) in children.iter().zip(&resolved).filter(|(_, child)| child.survivor().is_none()) {
            let Target { ty, key, .. } = &child.want.target;
            for relation in self.leading_to(root, ty) {
                if relation.by.iter().all(|column| child.field(column).verdict.is_fresh()) {
                    parents.extend(self.parent_in(child, relation).map(|parent| (*n, parent)));
                } else if relation.parent == root.ty.name && !serves_parent(ty, relation) {
                    // The child does not say whose it is, but the root's list does.
                    let list = Want::existence(Target::relation(ty, relation, root.key.id.clone()), policy);
                    let (verdict, members) = self.resolve_as_named(vec![list]).await?[0].members();
                    let is_listed = verdict.is_fresh() && members.is_some_and(|members| members.ids.contains(&key.id));
                    parents.extend(is_listed.then(|| (*n, root.clone())));
                }
            }
        }
        Ok(parents)
    }

    /// The relations by which one of this type can be the root's.
    fn leading_to<'a>(&'a self, root: &'a Target, ty: &'a EntityType) -> impl Iterator<Item = &'a Relation> {
        ty.belongs_to.iter().filter(|relation| {
            let parent = self.catalog.entity_type(&root.key.tenant, &relation.parent);
            let leads = |parent: &Arc<EntityType>| {
                parent.name == root.ty.name || self.catalog.can_descend(parent, &root.ty.name)
            };
            relation.owns && parent.is_some_and(leads)
        })
    }

    pub fn parent_in(&self, child: &Resolved, relation: &Relation) -> Option<Target> {
        self.target(&child.want.target.key.tenant, &relation.parent, child.parent_id(relation)?.as_str()).ok()
    }
}

fn serves_parent(ty: &EntityType, relation: &Relation) -> bool {
    relation.by.iter().all(|column| ty.serves(column))
}
