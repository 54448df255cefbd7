//! A memory as callers see it: the stored entry, and a verdict made for this request.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use driftline_core::{Freshness, Name, Reason, Timestamp, Value, Volatility};
use serde::Serialize;
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use crate::body::Dependency;
use crate::verdict::Finding;
use crate::{Claim, Entry, GroundingStatus, Kind, Mention, Provenance, State, redaction};

/// An entry with its verdict. It is served as a [`Shown`].
#[derive(Clone, Debug)]
pub struct Memory {
    entry: Arc<Entry>,
    pub score: Option<f64>,
    pub freshness: Freshness,
    pub reason: Option<Reason>,
    pub as_of: Option<Timestamp>,
    pub changes: Vec<Change>,
    pub mentions: Arc<[Mention]>,
    pub changed_since: Vec<Name>,
    correction: Option<Claim>,
    pub confidence: f64,
    pub rank: f64,
    pub(crate) replaces: Option<String>,
    /// These three say what `redaction` leaves out.
    pub(crate) cleaned_text: Option<String>,
    pub(crate) earlier_dependencies: Vec<usize>,
    pub(crate) inside: Option<Arc<HashSet<String>>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Memory)]
pub struct Shown<'a> {
    pub id: &'a str,
    #[schema(value_type = String)]
    pub text: Cow<'a, str>,
    /// In a search, how well it matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// That of its weakest dependency, or `stale` if a mention has changed. `fresh` vouches for the dependencies, not for the text.
    pub freshness: Freshness,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The oldest evidence among its dependencies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Timestamp>,
    /// What has changed since it was written.
    pub changes: &'a [Change],
    /// The values that its text states. If one changes, the memory is stale.
    #[schema(value_type = Vec<Mention>, required = false)]
    pub mentions: &'a [Mention],
    /// Other fields of its entity that have changed since it was written or confirmed. They leave the verdict as it is.
    #[schema(value_type = Vec<String>, required = false)]
    pub changed_since: &'a [Name],
    /// The source's value, if that has overtaken the claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correction: Option<&'a Claim>,
    /// Never more than that of the memories it rests on.
    pub confidence: f64,
    /// Its confidence, halved for each half-life since it was verified, unless it is pinned.
    pub rank: f64,
    pub state: State,
    pub kind: Kind,
    pub volatility: Volatility,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub about: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<&'a Claim>,
    #[schema(value_type = Vec<Dependency>)]
    pub depends_on: Cow<'a, [Dependency]>,
    /// Absent once its text has been grounded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grounding: Option<GroundingStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Provenance>)]
    pub provenance: Option<Cow<'a, Provenance>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overturned_by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// It must be confirmed before it is used.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub ambiguous: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub pinned: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<&'a Value>,
    /// Why it is in quarantine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quarantine: Option<&'a str>,
    /// When one in quarantine is read by its id: the memory that approving it would end now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<&'a str>,
    /// The name of the key that wrote it.
    pub author: &'a str,
    pub created_at: Timestamp,
    pub verified_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supersedes: Option<&'a str>,
    /// The latest revision, if this is not it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<&'a str>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Change {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub field: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub relation: Option<Name>,
    /// A memory that this one rests on, and that is no longer active.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<Value>,
    /// Absent until the new value is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub now: Option<Value>,
    /// The entity no longer exists.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub gone: bool,
    /// What has changed lies outside the caller's reach.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub outside: bool,
}

impl Memory {
    /// Removes the memories that `on_stale=refuse` holds back, and counts them.
    pub fn withhold_doubtful(memories: &mut Vec<Self>) -> usize {
        memories.extract_if(.., |memory| memory.freshness.is_doubtful()).count()
    }

    pub(crate) fn new(entry: &Arc<Entry>, finding: Finding, rank: f64) -> Self {
        let mut mentions = entry.mentions.clone();
        let earlier_pins = redaction::earlier_personal(entry, &finding.changes);
        let earlier_dependencies = redaction::earlier_dependencies(entry, &finding.changes);
        if !finding.withdrawn.is_empty() || !earlier_pins.is_empty() {
            let kept =
                entry.served_pins().filter(|pin| !finding.withdrawn.contains(pin) && !earlier_pins.contains(pin));
            mentions = kept.filter_map(|pin| pin.mention(&entry.body.text)).collect();
        }
        Self {
            entry: entry.clone(),
            cleaned_text: redaction::cleaned_text(entry, &earlier_pins, &earlier_dependencies),
            earlier_dependencies,
            inside: None,
            replaces: None,
            score: None,
            freshness: finding.freshness,
            reason: finding.reason,
            as_of: finding.as_of,
            changes: finding.changes,
            mentions,
            changed_since: finding.changed_since,
            correction: finding.correction.map(|correction| correction.claim),
            confidence: finding.confidence,
            rank,
        }
    }

    pub(crate) fn entry(&self) -> &Entry {
        &self.entry
    }

    pub(crate) fn shared_entry(&self) -> Arc<Entry> {
        self.entry.clone()
    }

    /// `None` once its text has been grounded.
    pub fn grounding(&self) -> Option<GroundingStatus> {
        self.entry
            .grounding
            .as_ref()
            .map(|grounding| grounding.status)
            .filter(|status| *status != GroundingStatus::Done)
    }

    pub fn id(&self) -> &str {
        &self.entry.id
    }

    /// About how large it is in an answer.
    pub fn bytes(&self) -> usize {
        let value = |value: &Option<Value>| value.as_ref().map_or(0, |value| value.as_json().len());
        let changes: usize = self.changes.iter().map(|change| 64 + value(&change.was) + value(&change.now)).sum();
        self.entry.stored_bytes() + changes
    }

    pub fn state(&self) -> State {
        self.entry.state
    }

    pub fn shown(&self) -> Shown<'_> {
        let entry = &*self.entry;
        let body = &entry.body;
        let mut shown = Shown {
            id: &entry.id,
            text: Cow::from(&body.text),
            score: self.score,
            freshness: self.freshness,
            reason: self.reason,
            as_of: self.as_of,
            changes: &self.changes,
            mentions: &self.mentions,
            changed_since: &self.changed_since,
            correction: self.correction.as_ref(),
            state: entry.state,
            confidence: self.confidence,
            rank: self.rank,
            kind: body.kind,
            volatility: body.volatility,
            about: body.about.as_deref(),
            claim: body.claim.as_ref(),
            depends_on: Cow::from(&body.depends_on),
            grounding: self.grounding(),
            user_id: body.user_id.as_deref(),
            agent_id: body.agent_id.as_deref(),
            run_id: body.run_id.as_deref(),
            provenance: body.provenance.as_ref().map(Cow::Borrowed),
            subject: body.subject.as_deref(),
            overturned_by: body.overturned_by.as_deref(),
            expires_at: body.expires_at,
            ambiguous: entry.needs_confirmation,
            pinned: body.pinned,
            metadata: body.metadata.as_ref(),
            quarantine: body.quarantine.as_deref().filter(|_| entry.state == State::Quarantined),
            replaces: self.replaces.as_deref(),
            author: &entry.row.author,
            created_at: entry.row.at,
            verified_at: entry.verified_at,
            supersedes: entry.row.prev.as_deref(),
            superseded_by: entry.superseded_by.as_deref(),
        };
        self.redact(&mut shown);
        shown
    }
}

impl Serialize for Memory {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.shown().serialize(serializer)
    }
}

impl PartialSchema for Memory {
    fn schema() -> RefOr<Schema> {
        Shown::schema()
    }
}

impl ToSchema for Memory {
    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        Shown::schemas(schemas);
    }
}
