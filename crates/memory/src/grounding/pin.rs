//! One value that a text states, and what the evidence says about it. It can make a memory stale, and nothing else.

use std::ops::Range;

use driftline_core::{Freshness, Name, Reason, Timestamp, Value};
use driftline_fields::Resolved;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Change;
use crate::verdict::Finding;

/// A value of a record that the memory's text states.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Mention {
    pub entity: String,
    /// A column, or a path into one.
    #[schema(value_type = String)]
    pub field: Name,
    pub observed: Value,
    /// The part of the text that states it.
    pub words: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub entity: String,
    pub field: Name,
    pub observed: Value,
    /// The bytes of the text. Absent for the foreign key that led to another pin's record, which is watched but not shown.
    pub words: Option<Range<usize>>,
    /// The field's watermark then, or 0 if the value had been replaced already.
    pub watermark: u64,
    /// Evidence from before this may be older than the value.
    pub as_of: Option<Timestamp>,
    /// A confirmation has moved it to a value that the words do not state.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outgrown: bool,
}

impl Pin {
    /// Pins a value as this evidence has it.
    pub fn new(resolved: &Resolved, field: Name, observed: Value, words: Option<Range<usize>>) -> Self {
        let verdict = resolved.field(&field).verdict;
        let is_current = resolved.is_up_to_date() || verdict.freshness() != Freshness::Stale;
        Self {
            entity: resolved.want.target.key.to_string(),
            watermark: if is_current { resolved.watermark(&field).0 } else { 0 },
            as_of: resolved.evidence().read.map(|read| read.at),
            field,
            observed,
            words,
            outgrown: false,
        }
    }

    pub fn mention(&self, text: &str) -> Option<Mention> {
        let words = text.get(self.words.clone()?)?.to_owned();
        Some(Mention { entity: self.entity.clone(), field: self.field.clone(), observed: self.observed.clone(), words })
    }

    pub fn is_on_field_of(&self, other: &Self) -> bool {
        self.entity == other.entity && self.field == other.field
    }

    pub fn shares_words_with(&self, other: &Self) -> bool {
        match (&self.words, &other.words) {
            (Some(own), Some(other)) => own.start < other.end && other.start < own.end,
            _ => false,
        }
    }

    /// Whether its entity has been erased, or its field excluded.
    pub fn is_withdrawn(&self, resolved: &Resolved) -> bool {
        matches!(resolved.field(&self.field).verdict.reason(), Some(Reason::NotServed | Reason::Erased))
    }

    /// A stale finding, or none.
    pub fn judge(&self, resolved: &Resolved) -> Option<Finding> {
        let change = || Change {
            entity: Some(self.entity.clone()),
            field: Some(self.field.clone()),
            was: Some(self.observed.clone()).filter(|_| !resolved.want.target.ty.is_personal(&self.field)),
            ..Change::default()
        };
        let stale = |reason| Finding { by_mention: true, ..Finding::new(Freshness::Stale, reason) };
        let moved = resolved.watermark(&self.field).0 > self.watermark;
        // Another replica's read may be newer than this one's.
        let is_older = resolved.evidence().read.is_some_and(|read| Some(read.at) < self.as_of);
        if is_older && !moved {
            return None;
        }
        if crate::pinning::is_gone(resolved) {
            return Some(stale(Reason::Deleted).with(Change { gone: true, ..change() }));
        }
        let judged = resolved.field(&self.field);
        let agrees = judged.agrees_with(&self.observed).filter(|_| judged.verdict.freshness() != Freshness::Stale);
        match agrees {
            Some(true) => None,
            Some(false) if self.has_only_shifted(resolved) => None,
            Some(false) => Some(stale(Reason::ValueDiffers).with(Change { now: judged.value, ..change() })),
            None => moved.then(|| stale(Reason::Changed).with(change())),
        }
    }

    /// Whether it is an item of a list that still has it, in another place.
    fn has_only_shifted(&self, resolved: &Resolved) -> bool {
        let Some((list, _)) = self.field.rsplit_once('/') else { return false };
        let list = resolved.field(list).value.map(|list| list.document()).unwrap_or_default();
        list.as_array().is_some_and(|items| items.iter().any(|item| Value::from(item) == self.observed))
    }
}
