//! What a brief is to read: its entities, the relations to follow, and the fields of each type. Needs no I/O.

use std::collections::HashSet;
use std::sync::Arc;

use driftline_core::{Catalog, EntityType, Name, did_you_mean};
use driftline_fields::{Selection, Target};
use driftline_memory::Caller;

use super::BriefRequest;
use crate::{Knowledge, KnowledgeError};

const MAX_PATHS: usize = 10;
const MAX_DEPTH: usize = 3;

pub struct Plan {
    /// The entities that were asked for, each once.
    pub asked: Vec<Target>,
    /// The user's own entity, unless it is among those.
    pub user: Option<Target>,
    /// The relations to follow from them.
    pub steps: Vec<Step>,
    /// The names that have no type, which are for the entities that were asked for.
    plain: Vec<Name>,
    /// Each a type and a field.
    qualified: Vec<(Name, Name)>,
}

/// One relation of one type, and the relations to follow from its children.
pub struct Step {
    pub parent: Name,
    pub relation: Name,
    pub next: Vec<Step>,
}

impl Plan {
    pub fn new(knowledge: &Knowledge, caller: &Caller, request: &BriefRequest) -> Result<Self, KnowledgeError> {
        check_paths(request)?;
        let mut asked: Vec<Target> = Vec::new();
        for entity in &request.entities {
            let target = knowledge.fields.entity(&caller.tenant, entity)?;
            if asked.iter().all(|other| other.key != target.key) {
                asked.push(target);
            }
        }
        let user_id = request.terms.user_id.as_deref();
        let user = user_id.and_then(|user_id| knowledge.memories.user_entity(&caller.tenant, user_id));
        let user = user.filter(|user| asked.iter().all(|other| other.key != user.key));

        let roots: Vec<_> = asked.iter().chain(&user).map(|target| &target.ty).collect();
        let mut types = roots.iter().map(|ty| ty.name.clone()).collect();
        let mut steps = Vec::new();
        // A user may have no entity, which is no error.
        if !roots.is_empty() {
            for path in &request.relations {
                add_path(knowledge.fields.catalog(), &roots, path, &mut steps, &mut types)?;
            }
        }

        let mut plan = Self { asked, user, steps, plain: Vec::new(), qualified: Vec::new() };
        if let Selection::Named(names) = &request.terms.fields {
            for name in names.iter() {
                // A column's own name may have a dot too.
                match name.split_once('.').filter(|(kind, _)| types.contains(*kind)) {
                    Some((kind, field)) => plan.qualified.push((kind.into(), field.into())),
                    None => plan.plain.push(name.clone()),
                }
            }
        }
        Ok(plan)
    }

    /// The fields of an entity that the brief starts from.
    pub fn root_fields(&self, ty: &EntityType) -> Selection {
        let was_asked = self.asked.is_empty() || self.asked.iter().any(|target| target.ty.name == ty.name);
        self.select(ty, if was_asked { &self.plain } else { &[] })
    }

    /// The fields of an entity that a relation led to.
    pub fn child_fields(&self, ty: &EntityType) -> Selection {
        self.select(ty, &[])
    }

    fn select(&self, ty: &EntityType, plain: &[Name]) -> Selection {
        let own = self.qualified.iter().filter(|(kind, _)| *kind == ty.name).map(|(_, field)| field);
        let names: Arc<[Name]> = plain.iter().chain(own).cloned().collect();
        if names.is_empty() { Selection::All } else { Selection::Named(names) }
    }
}

fn check_paths(request: &BriefRequest) -> Result<(), KnowledgeError> {
    let count = request.relations.len();
    let problem = if count > MAX_PATHS {
        format!("relations has {count} paths, but can have at most {MAX_PATHS}")
    } else if let Some(n) = request.relations.iter().position(|path| path.split('.').count() > MAX_DEPTH) {
        format!("relations[{n}] goes more than {MAX_DEPTH} relations deep")
    } else if count > 0 && request.entities.is_empty() && request.terms.user_id.is_none() {
        "relations needs an entity to start from; give entities".to_owned()
    } else {
        return Ok(());
    };
    Err(KnowledgeError::Invalid(problem))
}

/// Adds `path` for each of the `parents` that has its first relation, and notes the types that it leads to.
fn add_path(
    catalog: &Catalog,
    parents: &[&Arc<EntityType>],
    path: &str,
    steps: &mut Vec<Step>,
    types: &mut HashSet<Name>,
) -> Result<(), KnowledgeError> {
    let (first, rest) = match path.split_once('.') {
        Some((first, rest)) => (first, Some(rest)),
        None => (path, None),
    };
    let relations = parents.iter().flat_map(|parent| catalog.relations_of(parent));
    let matching: Vec<_> = relations.filter(|(_, relation)| *relation.name == *first).collect();
    if matching.is_empty() {
        return Err(unknown_relation(catalog, parents, first));
    }
    for (child, relation) in matching {
        types.insert(child.name.clone());
        let known = steps.iter().position(|step| step.parent == relation.parent && step.relation == relation.name);
        let n = known.unwrap_or_else(|| {
            steps.push(Step { parent: relation.parent.clone(), relation: relation.name.clone(), next: Vec::new() });
            steps.len() - 1
        });
        if let Some(rest) = rest {
            add_path(catalog, &[child], rest, &mut steps[n].next, types)?;
        }
    }
    Ok(())
}

fn unknown_relation(catalog: &Catalog, parents: &[&Arc<EntityType>], name: &str) -> KnowledgeError {
    let mut kinds: Vec<_> = parents.iter().map(|parent| &*parent.name).collect();
    kinds.sort_unstable();
    kinds.dedup();
    let relations = parents.iter().flat_map(|parent| catalog.relations_of(parent));
    let mut known: Vec<_> = relations.map(|(_, relation)| &*relation.name).collect();
    known.sort_unstable();
    known.dedup();

    let name: String = name.chars().take(64).collect();
    let hint = did_you_mean(&name, known.iter().copied());
    let kinds = kinds.join(" or ");
    let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
    KnowledgeError::Invalid(format!("in relations: {kinds} has no relation {name:?}{hint}; it has: {known}"))
}
