//! A memory in mem0's form, with Driftline's verdict beside it.

use driftline_core::{Freshness, Name, Reason, Timestamp};
use driftline_knowledge::with_warning;
use driftline_memory::mem0::Judged;
use driftline_memory::{Change, GroundingStatus};
use serde::Serialize;
use serde_json::{Map, Value};

#[derive(Serialize)]
pub struct Memory {
    id: String,
    /// A doubtful one has its warning here, since frameworks pass on nothing else.
    memory: String,
    user_id: Option<String>,
    agent_id: Option<String>,
    run_id: Option<String>,
    metadata: Option<Map<String, Value>>,
    categories: Vec<String>,
    created_at: Timestamp,
    updated_at: Timestamp,
    expiration_date: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// As it was written.
    text: String,
    /// Its present id in Driftline's own API.
    revision: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    about: Option<String>,
    freshness: Freshness,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    as_of: Option<Timestamp>,
    changes: Vec<Change>,
    changed_since: Vec<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    grounding: Option<GroundingStatus>,
}

/// mem0's scores run from 0 to 1, and a fair match has about a half.
fn scaled(score: f64) -> f64 {
    ((1.0 - (-3.0 * score).exp()) * 1e4).round() / 1e4
}

impl From<Judged> for Memory {
    fn from(Judged { chain, memory }: Judged) -> Self {
        let shown = memory.shown();
        Self {
            id: chain.id().into(),
            memory: with_warning(&shown),
            user_id: shown.user_id.map(String::from),
            agent_id: shown.agent_id.map(String::from),
            run_id: shown.run_id.map(String::from),
            metadata: Some(chain.metadata()).filter(|metadata| !metadata.is_empty()),
            categories: chain.categories(),
            created_at: chain.created_at(),
            updated_at: chain.updated_at(),
            expiration_date: shown.expires_at.map(|at| at.to_string().chars().take("2030-01-31".len()).collect()),
            score: shown.score.map(scaled),
            text: shown.text.to_string(),
            revision: shown.id.into(),
            about: shown.about.map(String::from),
            freshness: shown.freshness,
            reason: shown.reason,
            as_of: shown.as_of,
            changes: shown.changes.to_vec(),
            changed_since: shown.changed_since.to_vec(),
            grounding: shown.grounding,
        }
    }
}
