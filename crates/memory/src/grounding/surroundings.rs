//! The records around a text: those that it is about or names, their parents, their children and those ones' children.

use std::collections::HashMap;
use std::time::Duration;

use driftline_core::{Catalog, EntityId, EntityKey, Name, Value};
use driftline_fields::{OnStale, Policy, Reach, Resolved, Selection, Target, Want};
use driftline_grounding::Role;
use driftline_store::{StoreError, now};
use regex::Regex;
use tokio::time::Instant;

use super::Pass;
use crate::body::Body;
use crate::{Caller, Memories};

const MAX_RECORDS: usize = 200;
/// Of one relation: those with the highest ids, besides any that the text names.
const MAX_CHILDREN: usize = 50;
/// Each costs a read, and may not exist.
const MAX_CITED: usize = 32;
/// "The blue kettle" is an item of one of the customer's orders. Each such relation costs a read.
const MAX_RELATIONS_OF_CHILDREN: usize = 16;
/// The subject, its children, and theirs.
const STEPS: usize = 3;
/// A write waits no longer for its source.
const PATIENCE: Duration = Duration::from_secs(2);

/// Each type's `mentioned_as`, by tenant and type.
pub(crate) struct IdPatterns(HashMap<(Name, Name), Regex>);

impl IdPatterns {
    pub fn new(catalog: &Catalog) -> Self {
        let mut patterns = HashMap::new();
        for ty in &catalog.types {
            if let Some(Ok(pattern)) = ty.mentioned_as.as_deref().map(Regex::new) {
                patterns.insert((ty.source.tenant.clone(), ty.name.clone()), pattern);
            }
        }
        Self(patterns)
    }

    /// The id is the first group if the pattern has one. It is tried with and without a leading `#`.
    fn find(&self, tenant: &Name, kind: &Name, text: &str) -> Vec<String> {
        let Some(pattern) = self.0.get(&(tenant.clone(), kind.clone())) else { return Vec::new() };
        let mut ids = Vec::new();
        for found in pattern.captures_iter(text).take(MAX_CITED) {
            let id = found.get(1).or(found.get(0)).map_or("", |id| id.as_str());
            ids.push(id.to_owned());
            ids.extend(id.strip_prefix('#').map(String::from));
        }
        ids
    }
}

pub(super) struct Row {
    pub resolved: Resolved,
    pub role: Role,
}

#[derive(Default)]
pub(super) struct Surroundings {
    /// Also those that do not exist, since they may be about to.
    pub rows: Vec<Row>,
    places: HashMap<EntityKey, usize>,
    relations: Vec<Resolved>,
    /// Each child with its parent.
    pub links: Vec<(EntityKey, EntityKey)>,
    pub former: HashMap<EntityKey, Vec<(Name, Value)>>,
    /// The first row is the memory's own entity.
    has_own: bool,
    /// A read failed, and nothing more was asked of the source.
    pub is_partial: bool,
}

impl Memories {
    pub(super) async fn surroundings(
        &self,
        tenant: &Name,
        body: &Body,
        pass: Pass,
    ) -> Result<Surroundings, StoreError> {
        let (started, deadline) = (now(), Instant::now() + PATIENCE);
        let glance = async |targets: Vec<Target>, is_partial: bool| {
            let on_stale = if is_partial { OnStale::Flag } else { OnStale::Refresh };
            let want = |target: Target| {
                // With no feed, nothing would tell of a change that the writer has just seen.
                let max_age = if target.ty.source.feed.is_none() { Some(Duration::ZERO) } else { pass.max_age };
                Want { target, fields: Selection::All, policy: Policy { max_age, on_stale, started } }
            };
            self.fields.glance(targets.into_iter().map(want).collect(), pass.reads, deadline).await
        };

        let writer = Caller { held_to: body.held_to.as_deref().map(Name::from), ..Caller::system(tenant) };
        let own = self.own_entity(tenant, body);
        let own_key = own.as_ref().map(|own| own.key.clone());
        let mut all = Surroundings::default();
        let mut next: Vec<_> = own.into_iter().map(|target| (target, Role::Subject)).collect();
        next.extend(self.subjects(tenant, body).into_iter().map(|target| (target, Role::Subject)));
        next.extend(self.cited(tenant, &body.text).into_iter().map(|target| (target, Role::Named)));
        for step in 1..=STEPS {
            let mut unseen = all.unseen(next, step == STEPS);
            let reach = self.reach(&writer, &unseen.iter().map(|(target, _)| target).collect::<Vec<_>>()).await?;
            let mut reach = reach.into_iter();
            unseen.retain(|_| reach.next() != Some(Reach::Outside));
            if step == 1 {
                all.has_own = unseen.first().is_some_and(|(first, _)| Some(&first.key) == own_key.as_ref());
            }
            let (targets, roles): (Vec<_>, Vec<_>) = unseen.into_iter().unzip();
            let first = all.rows.len();
            for (resolved, role) in glance(targets, all.is_partial).await?.into_iter().zip(roles) {
                all.add(resolved, role);
            }
            next = Vec::new();
            let mut relations = Vec::new();
            let mut of_children = Vec::new();
            for row in all.rows[first..].iter().filter(|row| step < STEPS && row.exists()) {
                let target = &row.resolved.want.target;
                if row.role != Role::Related {
                    relations.extend(self.relations_of(target));
                } else if all.is_child_of_subject(&target.key) {
                    of_children.extend(self.relations_of(target));
                }
                if row.role == Role::Subject {
                    next.extend(self.parents_of(&row.resolved).into_iter().map(|parent| (parent, Role::Related)));
                }
            }
            relations.extend(of_children.into_iter().take(MAX_RELATIONS_OF_CHILDREN));
            for relation in glance(relations, all.is_partial).await? {
                next.extend(all.add_relation(relation, &body.text));
            }
        }

        for row in &all.rows {
            let child = &row.resolved.want.target.key;
            all.links.extend(self.parents_of(&row.resolved).into_iter().map(|parent| (child.clone(), parent.key)));
        }
        let changed: Vec<_> = all
            .rows
            .iter()
            .filter(|row| row.exists() && row.resolved.may_have_former_values())
            .map(|row| &row.resolved.want.target)
            .collect();
        if pass.with_former && !changed.is_empty() {
            all.former = self.fields.former_values(&changed).await?;
        }
        Ok(all)
    }

    fn subjects(&self, tenant: &Name, body: &Body) -> Vec<Target> {
        let user = body.user_id.as_deref().and_then(|user| self.user_entity(tenant, user));
        body.entities().filter_map(|entity| self.fields.entity(tenant, entity).ok()).chain(user).collect()
    }

    fn cited(&self, tenant: &Name, text: &str) -> Vec<Target> {
        let mut targets = Vec::<Target>::new();
        for ty in self.fields.catalog().types_of_tenant(tenant) {
            let mut ids = self.id_patterns.find(tenant, &ty.name, text);
            ids.extend(driftline_grounding::cited_ids(text, &ty.name));
            for target in ids.iter().filter_map(|id| self.fields.target(tenant, &ty.name, id).ok()) {
                if targets.len() < MAX_CITED && !targets.iter().any(|known| known.key == target.key) {
                    targets.push(target);
                }
            }
        }
        targets
    }

    fn relations_of(&self, parent: &Target) -> Vec<Target> {
        let relations = self.fields.catalog().relations_of(&parent.ty);
        relations.filter_map(|(_, relation)| self.fields.relation(parent, &relation.name).ok()).collect()
    }

    fn parents_of(&self, child: &Resolved) -> Vec<Target> {
        child.want.target.ty.belongs_to.iter().filter_map(|relation| self.fields.parent_in(child, relation)).collect()
    }
}

impl Row {
    pub fn exists(&self) -> bool {
        self.resolved.existence().value == Some(true)
    }
}

impl Surroundings {
    /// Each new target once, while there is room. Those that the text names come first, and each step leaves room for the next.
    fn unseen(&self, mut wanted: Vec<(Target, Role)>, is_last: bool) -> Vec<(Target, Role)> {
        wanted.sort_by_key(|(_, role)| *role == Role::Related);
        let room = (MAX_RECORDS - self.rows.len()).saturating_sub(if is_last { 0 } else { MAX_CHILDREN });
        let mut seen = std::collections::HashSet::new();
        wanted.retain(|(target, _)| !self.places.contains_key(&target.key) && seen.insert(target.key.clone()));
        wanted.truncate(room);
        wanted
    }

    fn add(&mut self, resolved: Resolved, role: Role) {
        // The subject's own table may be missing only for the moment, as during a migration.
        self.is_partial |= resolved.is_unreachable() || role == Role::Subject && resolved.refresh_error.is_some();
        // The source may spell two of the ids that were asked for alike.
        if !self.places.contains_key(&resolved.want.target.key) {
            self.places.insert(resolved.want.target.key.clone(), self.rows.len());
            self.rows.push(Row { resolved, role });
        }
    }

    /// Returns the children to look at.
    fn add_relation(&mut self, relation: Resolved, text: &str) -> Vec<(Target, Role)> {
        self.is_partial |= relation.is_unreachable();
        let Target { ty, key, relation: Some(to_parent) } = &relation.want.target else { return Vec::new() };
        let parent = EntityKey { kind: to_parent.parent.clone(), ..key.clone() };
        let members = relation.members().1;
        let ids = members.as_ref().map_or(&[][..], |members| &members.ids);
        let spelled: Vec<_> = ids.iter().map(EntityId::as_str).collect();
        let named = driftline_grounding::named(text, &ty.name, &spelled).into_iter().map(|n| (&ids[n], Role::Named));
        let newest = ids.iter().rev().take(MAX_CHILDREN).map(|id| (id, Role::Related));
        let mut children = Vec::new();
        for (id, role) in named.take(MAX_CHILDREN).chain(newest) {
            let child = Target { ty: ty.clone(), relation: None, key: ty.entity(id.clone()) };
            self.links.push((child.key.clone(), parent.clone()));
            children.push((child, role));
        }
        self.relations.push(relation);
        children
    }

    fn is_child_of_subject(&self, key: &EntityKey) -> bool {
        let is_subject = |key: &EntityKey| self.places.get(key).is_some_and(|&n| self.rows[n].role == Role::Subject);
        self.links.iter().any(|(child, parent)| child == key && is_subject(parent))
    }

    pub fn own_entity(&self) -> Option<&Resolved> {
        self.rows.first().filter(|_| self.has_own).map(|row| &row.resolved)
    }

    /// A child's change advances its relation, so the children themselves are left out.
    pub fn versions(&self) -> Vec<(String, u64)> {
        let is_child = |row: &Row| {
            let key = &row.resolved.want.target.key;
            row.role == Role::Related && self.relations.iter().any(|relation| relation.want.target.ty.name == key.kind)
        };
        let rows = self.rows.iter().filter(|row| !is_child(row)).map(|row| &row.resolved);
        let version = |resolved: &Resolved| (resolved.want.target.key.to_string(), resolved.evidence().mark.version.0);
        rows.chain(&self.relations).map(version).collect()
    }
}
