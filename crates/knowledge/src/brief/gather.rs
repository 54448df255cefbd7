//! Reads all that a brief may hold. Each level of relations takes one batch for its lists, and one for their members.

use driftline_core::{EntityId, Freshness, Name, Timestamp};
use driftline_fields::{OnStale, Policy, Reach, Resolved, Selection, Target, Want};
use driftline_memory::{Caller, Filter, Memory, MemoryError};

use super::BriefRequest;
use super::plan::{Plan, Step};
use super::sources::Sources;
use crate::relation::list_policy;
use crate::{Answer, Knowledge, KnowledgeError, Lookup};

const HITS: usize = 10;
const MAX_PER_LIST: usize = 50;
const MAX_CHILDREN: usize = 500;

#[derive(Default)]
pub struct Material {
    /// The entities that the brief starts from, and then their descendants.
    pub records: Vec<Record>,
    /// How many of the records it starts from.
    pub roots: usize,
    pub found: Recalled,
    pub of_user: Recalled,
    pub degraded: Option<String>,
    pub is_consistent: bool,
}

pub struct Record {
    pub answer: Answer,
    /// The fields that only repeat its own id or its parent's.
    pub implied: Vec<Name>,
    pub lists: Vec<List>,
}

pub struct List {
    pub relation: Name,
    pub freshness: Freshness,
    pub as_of: Option<Timestamp>,
    /// `None` if the members are not known at all.
    pub count: Option<usize>,
    /// The members that were read, as places in [`Material::records`].
    pub children: Vec<usize>,
}

/// Memories that came by another way than a lookup, and why there may be others.
#[derive(Default)]
pub struct Recalled {
    pub memories: Vec<Memory>,
    pub incomplete: bool,
    pub more: bool,
    pub withheld: Option<usize>,
}

/// An entity that is about to be looked up.
struct Visit<'p> {
    target: Target,
    fields: Selection,
    /// The columns that lead to its parent, and that parent's id.
    parent: Option<(Vec<Name>, EntityId)>,
    steps: &'p [Step],
}

impl Knowledge {
    /// A1: what was asked for must be within reach. The user's entity is left out if it is not.
    pub(super) async fn confine(&self, caller: &Caller, plan: &mut Plan) -> Result<(), KnowledgeError> {
        let mut reach = self.memories.reach(caller, &plan.asked.iter().chain(&plan.user).collect::<Vec<_>>()).await?;
        if plan.user.is_some() && reach.pop() == Some(Reach::Outside) {
            plan.user = None;
        }
        if reach.contains(&Reach::Outside) { Err(MemoryError::Outside.into()) } else { Ok(()) }
    }

    pub(super) async fn gather(
        &self,
        caller: &Caller,
        request: &BriefRequest,
        plan: &Plan,
        sources: &mut Sources,
    ) -> Result<Material, KnowledgeError> {
        let policy = request.terms.policy;
        let mut material = Material::default();
        if let Some(query) = &request.query {
            let filter = Filter { user_id: request.terms.user_id.clone(), limit: HITS, ..Filter::default() };
            let hits = self.memories.search(caller, query, &filter, policy).await?;
            material.found.incomplete = hits.degraded.is_some() || hits.embeddings_pending.is_some();
            material.found.withheld = hits.memories_withheld;
            material.found.memories = hits.results;
            material.degraded = hits.degraded;
        }
        if let Some(user_id) = &request.terms.user_id {
            material.of_user = self.recall_user(caller, user_id, policy).await;
        }

        let root = |target: &Target| {
            let fields = plan.root_fields(&target.ty);
            Visit { target: target.clone(), fields, parent: None, steps: &plan.steps }
        };
        let mut level: Vec<_> = plan.asked.iter().chain(&plan.user).map(root).collect();
        material.records = self.visit(caller, &mut level, request, sources).await?;
        let user = material.records.get(plan.asked.len());
        if user.is_some_and(|user| user.answer.freshness == Freshness::Gone) {
            // Not every user has a row. Shared memories about a deleted one are still worth a warning.
            material.records.pop_if(|user| user.answer.memories.is_empty());
            level.truncate(material.records.len());
        }
        material.roots = material.records.len();

        while level.iter().any(|visit| !visit.steps.is_empty()) {
            level = self.follow(caller, &level, &mut material, plan, policy, sources).await?;
            material.records.extend(self.visit(caller, &mut level, request, sources).await?);
        }
        Ok(material)
    }

    /// Like a lookup, a brief is still given while the store is away.
    async fn recall_user(&self, caller: &Caller, user_id: &str, policy: Policy) -> Recalled {
        let Ok((mut memories, more)) = self.memories.of_user(caller, user_id, policy).await else {
            return Recalled { incomplete: true, ..Recalled::default() };
        };
        let withheld = (policy.on_stale == OnStale::Refuse).then(|| Memory::withhold_doubtful(&mut memories));
        Recalled { memories, incomplete: self.follower.is_cut_off(policy.started), more, withheld }
    }

    /// Looks a level up, and leaves its ids as the source spells them.
    async fn visit(
        &self,
        caller: &Caller,
        level: &mut [Visit<'_>],
        request: &BriefRequest,
        sources: &mut Sources,
    ) -> Result<Vec<Record>, KnowledgeError> {
        let lookup = |visit: &Visit| Lookup {
            want: Want { target: visit.target.clone(), fields: visit.fields.clone(), policy: request.terms.policy },
            user_id: request.terms.user_id.clone(),
        };
        let lookups: Vec<_> = level.iter().map(lookup).collect();
        let mut records = Vec::with_capacity(level.len());
        let evidence =
            sources.resolve(&self.fields, lookups.iter().map(|lookup| lookup.want.clone()).collect()).await?;
        for (visit, answer) in level.iter_mut().zip(self.answer_all(caller, &lookups, Some(&evidence)).await?) {
            let answer = answer?;
            if let Some((_, id)) = answer.entity.split_once(':') {
                visit.target.key.id = EntityId::stored(id);
            }
            records.push(Record { implied: implied(visit, &answer), answer, lists: Vec::new() });
        }
        Ok(records)
    }

    /// Gives the latest records, which are those of `level`, their lists. Returns the members to look up next.
    async fn follow<'p>(
        &self,
        caller: &Caller,
        level: &[Visit<'p>],
        material: &mut Material,
        plan: &Plan,
        policy: Policy,
        sources: &mut Sources,
    ) -> Result<Vec<Visit<'p>>, KnowledgeError> {
        let end = material.records.len();
        let mut wants = Vec::new();
        let mut owners = Vec::new();
        let reach = self.memories.reach(caller, &level.iter().map(|visit| &visit.target).collect::<Vec<_>>()).await?;
        for ((record, visit), reach) in (end - level.len()..).zip(level).zip(reach) {
            for step in visit.steps.iter().filter(|step| step.parent == visit.target.ty.name) {
                let target = self.fields.relation(&visit.target, &step.relation)?;
                caller.require_list(&target, reach)?;
                wants.push(Want { target, fields: Selection::All, policy: list_policy(caller, policy) });
                owners.push((record, &visit.target.key.id, step));
            }
        }

        let mut next = Vec::new();
        for ((record, parent_id, step), resolved) in owners.into_iter().zip(sources.resolve(&self.fields, wants).await?)
        {
            let (mut list, ids) = list(step, &resolved)?;
            let Target { ty, relation, .. } = &resolved.want.target;
            let room = MAX_CHILDREN - (end - material.roots + next.len());
            // Where ids count up, the last are the newest.
            let newest = &ids[ids.len().saturating_sub(room.min(MAX_PER_LIST))..];
            let children: Vec<_> = newest.iter().map(|id| Target::entity(ty, id.clone())).collect();
            let reach = self.memories.reach(caller, &children.iter().collect::<Vec<_>>()).await?;
            for (target, _) in children.into_iter().zip(reach).filter(|(_, reach)| *reach != Reach::Outside) {
                list.children.push(end + next.len());
                next.push(Visit {
                    target,
                    fields: plan.child_fields(ty),
                    parent: relation.as_ref().map(|relation| (relation.by.clone(), parent_id.clone())),
                    steps: &step.next,
                });
            }
            material.records[record].lists.push(list);
        }
        Ok(next)
    }
}

/// A list with no children yet, and the ids of all its members.
fn list(step: &Step, resolved: &Resolved) -> Result<(List, Vec<EntityId>), KnowledgeError> {
    let (verdict, members) = resolved.members();
    if resolved.want.policy.on_stale == OnStale::Refuse && !verdict.is_fresh() {
        return Err(KnowledgeError::NotFresh {
            entity: resolved.want.target.key.to_string(),
            freshness: verdict.freshness(),
            reason: verdict.reason(),
            fields: Vec::new(),
            cause: resolved.refresh_error.as_ref().map(ToString::to_string),
        });
    }
    let list = List {
        relation: step.relation.clone(),
        freshness: verdict.freshness(),
        as_of: verdict.dated().map(|dated| dated.as_of),
        count: members.as_ref().map(|members| members.ids.len()),
        children: Vec::new(),
    };
    Ok((list, members.map(|members| members.ids.clone()).unwrap_or_default()))
}

fn implied(visit: &Visit, answer: &Answer) -> Vec<Name> {
    let spell = |columns: &[Name], id: &EntityId| {
        let values: Option<Vec<_>> = columns.iter().map(|column| answer.fields.get(column)?.value.as_ref()).collect();
        values.is_some_and(|values| EntityId::from_values(values).is_ok_and(|spelled| spelled == *id))
    };
    let mut implied = Vec::new();
    // A field that was asked for by name is given.
    if matches!(visit.fields, Selection::Named(_)) {
        return implied;
    }
    // The parts of a longer key need their names.
    let key = &visit.target.ty.key;
    if key.len() == 1 && spell(key, &visit.target.key.id) {
        implied.extend_from_slice(key);
    }
    if let Some((columns, id)) = &visit.parent
        && spell(columns, id)
    {
        implied.extend_from_slice(columns);
    }
    implied
}
