//! What a memory says, as it is stored: JSON behind a version byte, so that a later version can add fields.

use std::collections::BTreeMap;
use std::time::Duration;

use driftline_core::{ByVolatility, Condition, Name, Timestamp, Value, Volatility, present};
use driftline_fields::Narrowing;
use driftline_store::Tag;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) const MAX_ENTITY_BYTES: usize = 1200;
const VERSION: u8 = 1;

pub(crate) fn encode(stored: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![VERSION];
    serde_json::to_writer(&mut bytes, stored).expect("stored structures have only string keys");
    bytes
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    serde_json::from_slice(bytes.strip_prefix(&[VERSION])?).ok()
}

/// Whether a memory is in use. This is apart from how fresh it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Active,
    Superseded,
    Retracted,
    Expired,
    Quarantined,
}

impl State {
    pub const ALL: [Self; 5] = [Self::Active, Self::Superseded, Self::Retracted, Self::Expired, Self::Quarantined];

    pub fn code(self) -> &'static str {
        ["active", "superseded", "retracted", "expired", "quarantined"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Observation,
    Inference,
    Preference,
    Instruction,
    Narrative,
}

/// A structured statement about the entity that the memory is `about`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    #[schema(value_type = String)]
    pub field: Name,
    pub value: Value,
}

/// Where a memory came from, in its writer's words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Provenance {
    /// Such as `conversation` or `source`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// Such as `ticket:881`.
    #[serde(default, rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// The memories that it was derived from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub lineage: Vec<String>,
    /// Who said it, if not the user whose memory it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The run that it came from, if the memory is not scoped to one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The question or query that brought it up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
}

/// What a memory rests on, pinned to what its writer saw (M2): a field, a relation or another memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Dependency {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entity: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub field: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub relation: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<String>,
    /// The pinned value, or a relation's `version`. Absent if it had changed before the write, and was not given.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub observed: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watermark: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Timestamp>,
    /// The writer did not say what it saw, so the value at the time of writing was pinned.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub assumed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub any_change: bool,
    /// If present, the memory stands whatever the value is, unless it meets this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unless: Option<Condition>,
    /// Of a relation, only the children that have these values count.
    #[serde(default, rename = "where", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub equal: Option<BTreeMap<Name, Value>>,
    /// Of a relation's children, only these fields count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>)]
    pub fields: Option<Vec<Name>>,
    /// It lies outside the caller's reach, so nothing else of it is shown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub outside: bool,
    /// It is stored, and not shown. Absent if the relation had changed before the write, or release 0.1.0 pinned it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub covers: Option<Covers>,
}

/// What a relation dependency is judged by. A column that is added later is no part of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Covers {
    #[schema(value_type = Vec<String>)]
    pub fields: Vec<Name>,
    pub version: Value,
}

impl Dependency {
    pub(crate) fn narrowing(&self) -> Narrowing<'_> {
        Narrowing { equal: self.equal.as_ref(), fields: self.fields.as_deref() }
    }

    fn is_narrowed(&self) -> bool {
        self.equal.is_some() || self.fields.is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Body {
    pub text: String,
    pub about: Option<String>,
    pub claim: Option<Claim>,
    /// A claim's own field is among them.
    pub depends_on: Vec<Dependency>,
    /// How many memories deep its dependencies go.
    pub depth: u8,
    pub user_id: Option<String>,
    pub agent_id: Option<String>,
    pub run_id: Option<String>,
    pub kind: Kind,
    pub confidence: f64,
    pub volatility: Volatility,
    pub provenance: Option<Provenance>,
    pub subject: Option<String>,
    pub overturned_by: Option<String>,
    pub expires_at: Option<Timestamp>,
    pub ambiguous: bool,
    pub pinned: bool,
    pub turn_id: Option<String>,
    pub automatic: bool,
    pub metadata: Option<Value>,
    /// The least confidence in its lineage when it was written, which nothing lifts it above.
    pub ceiling: Option<f64>,
    /// Why it was quarantined when it was written.
    pub quarantine: Option<String>,
    /// What a quarantined memory will replace if it is approved.
    pub replaces: Option<String>,
    /// The entity that its writer was held to. It is grounded only within that one's reach.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_to: Option<String>,
}

impl Body {
    /// Some JSON can be written but not read back, such as a value that is nested too deeply.
    pub fn survives_storage(&self) -> bool {
        decode::<Self>(&encode(self))
            .is_some_and(|read| read == Self { confidence: read.confidence, ceiling: read.ceiling, ..self.clone() })
    }

    pub fn origin(&self) -> Option<&str> {
        self.provenance.as_ref()?.origin.as_deref()
    }

    /// It was imported from mem0, or written through that API. Its application may hold its id.
    pub fn is_from_mem0(&self) -> bool {
        self.origin() == Some(crate::mem0::ORIGIN)
    }

    /// The id that mem0 gave it. One of the kind that Driftline makes could pass for another memory's, and is none.
    pub fn mem0_id(&self) -> Option<&str> {
        let id = self.provenance.as_ref().filter(|_| self.is_from_mem0())?.reference.as_deref()?;
        uuid::Uuid::try_parse(id).ok().is_none_or(|id| id.get_version_num() != 7).then_some(id)
    }

    /// The memories that it rests on or was derived from.
    pub fn premises(&self) -> impl Iterator<Item = &str> {
        let lineage = self.provenance.iter().flat_map(|provenance| &provenance.lineage).map(String::as_str);
        self.depends_on.iter().filter_map(|dependency| dependency.memory.as_deref()).chain(lineage)
    }

    /// The entities that it is about or rests on.
    pub fn entities(&self) -> impl Iterator<Item = &str> {
        self.about
            .as_deref()
            .into_iter()
            .chain(self.depends_on.iter().filter_map(|dependency| dependency.entity.as_deref()))
    }

    /// All that an erasure or a retraction may find it by.
    pub fn targets(&self) -> Vec<String> {
        let from = self.provenance.clone().unwrap_or_default();
        let cited = from.reference.filter(|reference| reference.len() <= MAX_ENTITY_BYTES && !reference.contains('\0'));
        let people =
            [from.run.map(|run| Tag::Run(&run).stored()), from.user.map(|user| Tag::User(&user).stored()), cited];
        self.entities().chain(self.premises()).map(String::from).chain(people.into_iter().flatten()).collect()
    }

    /// Its text, scope and dependencies, in a form that is equal for duplicates.
    pub fn identity(&self, text: &str) -> String {
        let pin = |dependency: &Dependency| {
            let Dependency { entity, field, relation, memory, observed, watermark, any_change, unless, .. } =
                dependency;
            if let Some(covers) = dependency.covers.as_ref().filter(|_| dependency.is_narrowed()) {
                let narrowed = (entity, relation, &dependency.equal, &dependency.fields, &covers.version);
                return serde_json::to_string(&narrowed).unwrap_or_default();
            }
            let pinned =
                (observed.as_ref().filter(|_| unless.is_none()).map(Value::as_json), watermark.filter(|_| *any_change));
            serde_json::to_string(&(entity, field, relation, memory, pinned, unless)).unwrap_or_default()
        };
        let pins: std::collections::BTreeSet<_> = self.depends_on.iter().map(pin).collect();
        let scope = [&self.about, &self.user_id, &self.agent_id, &self.run_id, &self.subject];
        serde_json::to_string(&(text, self.claim.as_ref().map(|claim| &claim.field), scope, pins)).unwrap_or_default()
    }

    /// Its text and whose it is, by which an import knows one that was erased.
    pub fn saying(&self) -> String {
        serde_json::json!([self.text.trim(), self.about, self.user_id]).to_string()
    }

    /// Whether it has a dependency on this field, or on what holds it.
    pub fn declares(&self, entity: &str, field: &str) -> bool {
        let holds =
            |declared: &str| field.strip_prefix(declared).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        self.depends_on.iter().any(|on| on.entity.as_deref() == Some(entity) && on.field.as_deref().is_some_and(holds))
    }

    /// Whether it is a preference or an instruction, or something that a user said about themselves.
    pub fn is_users_own_word(&self) -> bool {
        match self.origin() {
            _ if matches!(self.kind, Kind::Preference | Kind::Instruction) => true,
            Some("user" | crate::mem0::ORIGIN) => true,
            Some("conversation") => self.user_id.is_some() && self.kind != Kind::Inference,
            _ => false,
        }
    }

    /// Whether an explicit save in its turn would retract it.
    pub fn is_suppressible(&self) -> bool {
        self.automatic && self.turn_id.is_some()
    }

    /// How long it is kept after it was last verified. `None` is for good.
    pub fn lifetime(&self, lifetimes: &ByVolatility) -> Option<Duration> {
        let ages = !self.pinned && self.depends_on.is_empty() && !self.is_users_own_word();
        lifetimes.of(self.volatility).filter(|_| ages)
    }

    /// The entity whose lookups include this memory.
    pub fn home(&self) -> Option<&str> {
        self.entities().next()
    }
}
