//! The answer to a lookup.

use std::collections::BTreeMap;

use driftline_core::{Basis, Freshness, Name, Reason, Timestamp, Value};
use driftline_fields::{JudgedField, Resolved, Selection};
use driftline_memory::Memory;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Answer {
    pub entity: String,
    /// The entity that was asked for, if it has been merged into this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_from: Option<String>,
    /// The worst among the fields, or `gone`.
    pub freshness: Freshness,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The oldest among the fields; for `gone`, a time at or after which the entity did not exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Timestamp>,
    /// How a `gone` is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    /// The last known state, where the answer is not fresh.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exists: Option<bool>,
    /// The worst among the memories.
    pub memories_freshness: Freshness,
    #[schema(value_type = BTreeMap<String, FieldAnswer>)]
    pub fields: BTreeMap<Name, FieldAnswer>,
    /// The highest-ranked first.
    pub memories: Vec<Memory>,
    /// There are more; `GET /v1/memories?about=` lists them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub more_memories: bool,
    /// How many doubtful memories `on_stale=refuse` left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memories_withheld: Option<usize>,
    /// The store could not be asked, so memories may be missing or out of date.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub memories_incomplete: bool,
    /// Why a refresh gave nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_error: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct FieldAnswer {
    /// Absent if there is none to give. Null is a value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    pub freshness: Freshness,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    /// The value was true at some instant at or after this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Timestamp>,
    pub watermark: u64,
    /// The value is spelled as the feed sent it, since its type is not known.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub raw: bool,
}

impl Answer {
    /// The fields' part of the answer.
    pub(crate) fn of(resolved: &Resolved) -> Self {
        let (key, existence) = (&resolved.want.target.key, resolved.existence());
        let dated = existence.verdict.dated();
        let mut answer = Self {
            entity: [&key.kind, ":", key.id.as_str()].concat(),
            merged_from: resolved.merged_from.as_ref().map(ToString::to_string),
            freshness: existence.verdict.freshness(),
            reason: existence.verdict.reason(),
            as_of: dated.map(|dated| dated.as_of),
            basis: None,
            exists: existence.value,
            memories_freshness: Freshness::Fresh,
            fields: BTreeMap::new(),
            memories: Vec::new(),
            more_memories: false,
            memories_withheld: None,
            memories_incomplete: false,
            refresh_error: resolved.refresh_error.as_ref().map(ToString::to_string),
        };
        if existence.value == Some(false) && existence.verdict.is_fresh() {
            let basis = dated.map(|dated| dated.basis);
            return Self { freshness: Freshness::Gone, reason: Some(Reason::Deleted), basis, ..answer };
        }

        let unnamed = matches!(resolved.want.fields, Selection::All);
        for field in resolved.fields() {
            if !(unnamed && existence.value == Some(false) && field.judged.value.is_none()) {
                answer.fields.insert(field.name.clone(), FieldAnswer::of(field));
            }
        }
        if let Some(worst) = answer.fields.values().max_by_key(|field| field.freshness) {
            (answer.freshness, answer.reason) = (worst.freshness, worst.reason);
            answer.as_of = answer.fields.values().map(|field| field.as_of).min().flatten();
        }
        answer.exists = answer.exists.filter(|_| answer.freshness != Freshness::Fresh);
        answer
    }
}

impl FieldAnswer {
    fn of(JudgedField { judged, watermark, .. }: &JudgedField) -> Self {
        let dated = judged.verdict.dated();
        Self {
            raw: judged.raw && judged.value.is_some(),
            value: judged.value.clone(),
            freshness: judged.verdict.freshness(),
            reason: judged.verdict.reason(),
            basis: dated.map(|dated| dated.basis),
            as_of: dated.map(|dated| dated.as_of),
            watermark: watermark.0,
        }
    }
}
