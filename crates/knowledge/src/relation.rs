//! The children of an entity, with a verdict on the set and one on each child.

use driftline_core::{Basis, Freshness, Reason, Timestamp, Value};
use driftline_fields::{Members, OnStale, Selection, Target, Want};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Answer, Knowledge, KnowledgeError, Lookup};

/// A page of a relation. The lookup's target is the parent; its fields and user apply to each child.
pub struct Children {
    pub lookup: Lookup,
    pub relation: String,
    pub cursor: Option<String>,
    pub limit: usize,
}

#[derive(Serialize, ToSchema)]
pub struct RelationAnswer {
    pub entity: String,
    pub relation: String,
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
    pub async fn children(&self, asked: Children) -> Result<RelationAnswer, KnowledgeError> {
        let Want { target: parent, fields, policy } = &asked.lookup.want;
        let target = self.fields.relation(parent, &asked.relation)?;
        let want = Want { target: target.clone(), fields: Selection::All, policy: *policy };
        let resolved = self.fields.resolve(vec![want]).await?.remove(0);
        let (verdict, members) = resolved.members();
        let refresh_error = resolved.refresh_error.as_ref().map(ToString::to_string);
        if policy.on_stale == OnStale::Refuse && !verdict.is_fresh() {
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
            let child = Target { key: target.ty.entity(id.clone()), ty: target.ty.clone(), relation: None };
            Lookup {
                want: Want { target: child, fields: fields.clone(), policy: *policy },
                user_id: asked.lookup.user_id.clone(),
            }
        });
        let results = self.lookup(&lookups.collect::<Vec<_>>()).await?.into_iter().collect::<Result<_, _>>()?;
        Ok(RelationAnswer {
            entity: parent.key.to_string(),
            relation: asked.relation,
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
