//! What a writer sends, and the checks that need no I/O.

use std::collections::BTreeMap;

use driftline_core::{Condition, Name, Timestamp, Value, Volatility, objects, present};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::body::{Body, MAX_ENTITY_BYTES};
use crate::metadata::{MAX_VALUES, filterable};
use crate::{Claim, Kind, MemoryError, Provenance};

const MAX_TEXT_BYTES: usize = 64 * 1024;
const MAX_BODY_BYTES: usize = 1024 * 1024;
const MAX_LABEL_BYTES: usize = 256;
const MAX_DEPENDENCIES: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMemory {
    pub text: String,
    /// The entity that it is about, as `type:id`.
    pub about: Option<String>,
    #[serde(default, deserialize_with = "objects::list")]
    pub depends_on: Vec<NewDependency>,
    #[serde(default, deserialize_with = "objects::optional")]
    pub claim: Option<Claim>,
    /// The memory that this one replaces. It inherits that one's scope and `about`.
    pub supersedes: Option<String>,
    pub user_id: Option<String>,
    pub agent_id: Option<String>,
    pub run_id: Option<String>,
    pub kind: Option<Kind>,
    /// A probability.
    #[schema(minimum = 0, maximum = 1)]
    pub confidence: Option<f64>,
    /// Sets the lifetime of a memory with no dependencies. The default is `slow`.
    pub volatility: Option<Volatility>,
    #[serde(default, deserialize_with = "objects::optional")]
    pub provenance: Option<Provenance>,
    /// What it answers, such as `preferred_name`. It supersedes the memory with the same subject, `about` and user.
    pub subject: Option<String>,
    /// What would overturn it, in words.
    pub overturned_by: Option<String>,
    /// What would overturn it, as a condition on a field of `about`: `status != "open"`.
    pub overturned_when: Option<String>,
    pub expires_at: Option<Timestamp>,
    /// Its wording could be misread, so it is `unverified` until it is confirmed.
    #[serde(default)]
    pub ambiguous: bool,
    /// Its rank does not decay, and it has no lifetime.
    #[serde(default)]
    pub pinned: bool,
    /// The turn of the conversation that it was saved in.
    pub turn_id: Option<String>,
    /// It was extracted by a hook, not saved on purpose. An explicit save in its turn suppresses it.
    #[serde(default)]
    pub automatic: bool,
    /// Kept and returned as it is. Lists and searches can filter by its top-level values.
    pub metadata: Option<Value>,
    /// Whether to watch the values that the text states. The default is the setting `memory.ground`, which is true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ground: Option<bool>,
}

/// `entity` with `field`, `entity` with `relation`, or `memory` alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDependency {
    pub entity: Option<String>,
    #[schema(value_type = Option<String>)]
    pub field: Option<Name>,
    #[schema(value_type = Option<String>)]
    pub relation: Option<Name>,
    pub memory: Option<String>,
    /// The value that the writer saw, or a relation's `version`.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub observed: Option<Value>,
    pub watermark: Option<u64>,
    pub as_of: Option<Timestamp>,
    /// Go stale on any change, even one that is undone. Needs `watermark` and `as_of`.
    #[serde(default)]
    pub any_change: bool,
    /// Stand whatever the field's value is, unless it meets this.
    #[serde(default, deserialize_with = "objects::optional")]
    pub unless: Option<Condition>,
    /// Of a relation, only the children that have these values count: `{"status": "open"}`.
    #[serde(default, rename = "where", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub equal: Option<BTreeMap<Name, Value>>,
    /// Of a relation's children, only these fields count. With `[]`, only which children there are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>)]
    pub fields: Option<Vec<Name>>,
}

/// Evidence for or against a memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Testimony)]
pub struct Statement {
    /// Kept in the memory's history.
    pub reason: Option<String>,
    /// Where it came from. Each `ref` counts once; with none, each key does.
    #[serde(default, deserialize_with = "objects::optional")]
    pub provenance: Option<Provenance>,
    /// For a confirmation or an approval: the values that its author was shown. If any has moved, the act is refused.
    pub observed: Option<Vec<Sighting>>,
    /// For an approval: the memory that it was shown to replace, or null for none. If that is no longer so, it is refused.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub replaces: Option<Option<String>>,
}

fn nullable<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(from).map(Some)
}

/// A field or a relation as someone was shown it. An item of `changes`, `mentions` or `depends_on` can be sent as it is.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Sighting {
    pub entity: String,
    #[schema(value_type = Option<String>)]
    pub field: Option<Name>,
    #[schema(value_type = Option<String>)]
    pub relation: Option<Name>,
    /// The value, or a relation's `version`. It may also be called `now` or `value`.
    #[serde(alias = "now", alias = "value")]
    pub observed: Value,
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), MemoryError> {
    if holds { Ok(()) } else { Err(MemoryError::Invalid(problem())) }
}

/// For text that the store indexes or holds in a column of its own.
pub(crate) fn check_column(name: &str, text: Option<&str>, max: usize) -> Result<(), MemoryError> {
    let fits = text.is_none_or(|text| !text.is_empty() && text.len() <= max && !text.contains('\0'));
    require(fits, || format!("{name} must be 1 to {max} bytes with no NUL character, or be left out"))
}

pub(crate) fn check_label(name: &str, text: Option<&str>) -> Result<(), MemoryError> {
    check_column(name, text, MAX_LABEL_BYTES)
}

impl NewMemory {
    /// What must hold before the source is asked anything. [`Body::check`] does the rest.
    pub(crate) fn check(&self) -> Result<(), MemoryError> {
        check_column("about", self.about.as_deref(), MAX_ENTITY_BYTES)?;
        check_counts(self.depends_on.len(), self.provenance.as_ref())?;
        self.depends_on.iter().enumerate().try_for_each(|(n, dependency)| dependency.check(n))
    }
}

fn check_counts(dependencies: usize, provenance: Option<&Provenance>) -> Result<(), MemoryError> {
    let most = dependencies.max(provenance.map_or(0, |provenance| provenance.lineage.len()));
    require(most <= MAX_DEPENDENCIES, || {
        format!("depends_on and lineage can each have {MAX_DEPENDENCIES} entries; split it")
    })
}

impl Body {
    pub(crate) fn check(&self) -> Result<(), MemoryError> {
        require(!self.text.trim().is_empty(), || "text is empty; a memory must say something".into())?;
        require(self.text.len() <= MAX_TEXT_BYTES, || format!("text is over {MAX_TEXT_BYTES} bytes; split it"))?;
        let size = crate::body::encode(self).len();
        require(size <= MAX_BODY_BYTES, || {
            format!("the memory is over {MAX_BODY_BYTES} bytes with its values and metadata")
        })?;
        self.entities()
            .chain(self.premises())
            .try_for_each(|name| check_column("an entity or id", Some(name), MAX_ENTITY_BYTES))?;
        let Self { user_id, agent_id, run_id, subject, turn_id, .. } = self;
        [("user_id", user_id), ("agent_id", agent_id), ("run_id", run_id), ("subject", subject), ("turn_id", turn_id)]
            .into_iter()
            .try_for_each(|(name, label)| check_label(name, label.as_deref()))?;
        check_label("provenance.run", self.provenance.as_ref().and_then(|from| from.run.as_deref()))?;
        check_label("provenance.user", self.provenance.as_ref().and_then(|from| from.user.as_deref()))?;
        require((0.0..=1.0).contains(&self.confidence), || "confidence is a probability, from 0 to 1".into())?;
        require(filterable(self.metadata.as_ref()).len() <= MAX_VALUES, || {
            format!("metadata has over {MAX_VALUES} values at its top level; nest those that need no filtering")
        })?;
        check_counts(self.depends_on.len().saturating_sub(2), self.provenance.as_ref())?;
        require(self.expires_at.is_none_or(|at| at.micros() >= 0), || "expires_at is before 1970".into())?;
        require(self.survives_storage(), || "a value is nested too deeply, or has a reserved key".into())
    }
}

impl NewDependency {
    fn check(&self, n: usize) -> Result<(), MemoryError> {
        let pinned = self.observed.is_some() || self.watermark.is_some() || self.as_of.is_some() || self.any_change;
        let shaped = match (&self.entity, &self.field, &self.relation, &self.memory) {
            (Some(_), Some(_), None, None) => !(pinned && self.unless.is_some()),
            (Some(_), None, Some(_), None) => self.unless.is_none(),
            (None, None, None, Some(_)) => !pinned && self.unless.is_none(),
            _ => false,
        };
        require(shaped, || {
            format!("depends_on[{n}] must have entity and field, entity and relation, or memory alone")
        })?;
        let is_narrowed = self.equal.is_some() || self.fields.is_some();
        require(!is_narrowed || self.relation.is_some() && !self.any_change, || {
            format!("depends_on[{n}]: where and fields go with a relation, and not with any_change")
        })?;
        require(!self.any_change || self.watermark.is_some() && self.as_of.is_some(), || {
            format!("depends_on[{n}]: any_change needs the watermark and as_of that the lookup gave (M3)")
        })
    }
}
