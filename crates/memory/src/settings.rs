//! What a deployment decides about memories.

use std::time::Duration;

use driftline_core::Name;
use regex::Regex;

use crate::Endpoint;

#[derive(Clone, Debug)]
pub struct Settings {
    pub half_life: Duration,
    /// The most active memories of one user or, among shared ones, about one entity.
    pub scope_cap: u32,
    /// Whether a write that does not say looks for mentions.
    pub ground: bool,
    /// The type whose ids the `user_id`s are.
    pub user_entity: Option<Name>,
    /// Zero retires nothing.
    pub retire_stale_after: Duration,
    pub refuse_secrets: bool,
    /// Refuse claims that the source can answer, since a lookup gives those fresh.
    pub refuse_source_facts: bool,
    /// Each with the name that a refusal gives.
    pub refuse_patterns: Vec<(String, Regex)>,
    pub quarantine_instructions: bool,
    pub quarantine_patterns: Vec<(String, Regex)>,
    pub untrusted_origins: Vec<String>,
    /// A team's own filter.
    pub hook: Option<Endpoint>,
    pub embeddings: Option<Embeddings>,
    pub extraction: Option<Extraction>,
    /// Zero leaves consolidation to operators.
    pub consolidate_every: Duration,
    /// When the lint starts to list a memory that nobody has verified.
    pub unverified_after: Duration,
}

/// A service that speaks OpenAI's chat API.
#[derive(Clone, Debug)]
pub struct Extraction {
    pub endpoint: Endpoint,
    pub model: String,
}

/// What runs the embedding model.
#[derive(Clone, Debug)]
pub enum Runner {
    /// A service that speaks OpenAI's embeddings API.
    Endpoint(Endpoint),
    BuiltIn {
        origin: driftline_encoder::Origin,
        timeout: Duration,
    },
}

#[derive(Clone, Debug)]
pub struct Embeddings {
    pub runner: Runner,
    pub model: String,
    /// A memory that shares no word with a query is a hit only from this cosine similarity up.
    pub min_similarity: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            half_life: Duration::from_hours(30 * 24),
            scope_cap: 10_000,
            ground: true,
            user_entity: None,
            retire_stale_after: Duration::ZERO,
            refuse_secrets: true,
            refuse_source_facts: false,
            refuse_patterns: Vec::new(),
            quarantine_instructions: true,
            quarantine_patterns: Vec::new(),
            untrusted_origins: ["untrusted", "web", "email", "attachment"].map(String::from).into(),
            hook: None,
            embeddings: None,
            extraction: None,
            consolidate_every: Duration::from_hours(1),
            unverified_after: Duration::from_hours(90 * 24),
        }
    }
}
