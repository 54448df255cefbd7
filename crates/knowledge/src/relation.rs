//! The children of an entity, with a verdict on the set and one on each child.

use std::collections::BTreeMap;

use driftline_core::{Basis, Freshness, Name, Reason, Timestamp, Value};
use driftline_fields::{Members, Narrowing, OnStale, Policy, Reach, Selection, Target, Want};
use driftline_memory::Caller;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Answer, Knowledge, KnowledgeError, Lookup};

/// A page of a relation. The lookup's target is the parent; its fields and user apply to each child.
pub struct Children {
    pub lookup: Lookup,
    pub relation: String,
    /// Only the children that have these values.
    pub equal: Option<BTreeMap<Name, Value>>,
    pub cursor: Option<String>,
    pub limit: usize,
}

#[derive(Serialize, ToSchema)]
pub struct RelationAnswer {
    pub entity: String,
    /// The entity that was asked for, if it has been merged into this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_from: Option<String>,
    pub relation: String,
    /// As it was given. A memory that depends on these children gives it too.
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub equal: Option<BTreeMap<Name, Value>>,
    /// On which children there are. Each child has a verdict of its own.
    pub freshness: Freshness,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Timestamp>,
    pub watermark: u64,
    /// What a memory that depends on this relation gives as `observed`. If it differs between pages, start again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Value>,
    /// The number of children on all pages. Absent if the set is not known at all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    pub results: Vec<Answer>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_error: Option<String>,
}

impl Knowledge {
    /// The parent, or its survivor, and its relation of this name.
    pub(crate) async fn admit_list(
        &self,
        caller: &Caller,
        parent: Target,
        name: &str,
        policy: Policy,
    ) -> Result<(Target, Want), KnowledgeError> {
        let (parent, reach) = self.memories.admit_target(caller, parent, Reach::Public, policy).await?;
        let target = self.fields.relation(&parent, name)?;
        caller.require_list(&target, reach)?;
        Ok((parent, Want { target, fields: Selection::All, policy: list_policy(caller, policy) }))
    }

    pub async fn children(&self, caller: &Caller, asked: Children) -> Result<RelationAnswer, KnowledgeError> {
        let Want { target: named, fields, policy } = &asked.lookup.want;
        let (parent, want) = self.admit_list(caller, named.clone(), &asked.relation, *policy).await?;
        let resolved = self.fields.resolve(vec![want]).await?.remove(0);
        let target = &resolved.want.target;
        let (verdict, members) = match &asked.equal {
            None => resolved.members(),
            Some(equal) => {
                let narrowing = Narrowing { equal: Some(equal), fields: None };
                resolved.check_narrowing(narrowing)?;
                resolved.narrowed(narrowing)
            }
        };
        let refresh_error = resolved.refresh_error.as_ref().map(ToString::to_string);
        if resolved.want.policy.on_stale == OnStale::Refuse && !verdict.is_fresh() {
            let (entity, freshness, reason) = (target.key.to_string(), verdict.freshness(), verdict.reason());
            return Err(KnowledgeError::NotFresh {
                entity,
                freshness,
                reason,
                fields: Vec::new(),
                cause: refresh_error,
            });
        }

        let ids = members.as_ref().map_or(&[][..], |members| &members.ids);
        let start = asked.cursor.map_or(0, |last| ids.partition_point(|id| Members::order(id.as_str(), &last).is_le()));
        let page = &ids[start..ids.len().min(start + asked.limit)];
        let lookups = page.iter().map(|id| {
            let child = Target::entity(&target.ty, id.clone());
            Lookup {
                want: Want { target: child, fields: fields.clone(), policy: *policy },
                user_id: asked.lookup.user_id.clone(),
            }
        });
        let results = self.lookup_inside(caller, &lookups.collect::<Vec<_>>()).await?;
        Ok(RelationAnswer {
            entity: parent.key.to_string(),
            merged_from: (parent.key != named.key).then(|| named.key.to_string()),
            relation: asked.relation,
            equal: asked.equal,
            freshness: verdict.freshness(),
            reason: verdict.reason(),
            basis: verdict.dated().map(|dated| dated.basis),
            as_of: verdict.dated().map(|dated| dated.as_of),
            watermark: resolved.evidence().relation_watermark().0,
            count: members.as_ref().map(|members| members.ids.len()),
            next_cursor: page.last().filter(|_| start + page.len() < ids.len()).map(ToString::to_string),
            version: members.as_ref().map(|members| members.version.clone()),
            results,
            refresh_error,
        })
    }
}

/// A list that is not fresh may have children that are another's by now, so a held caller gets none such (A1).
pub(crate) fn list_policy(caller: &Caller, policy: Policy) -> Policy {
    if caller.held_to.is_some() { Policy { on_stale: OnStale::Refuse, ..policy } } else { policy }
}
