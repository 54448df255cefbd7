//! Remembering from a conversation.

use axum::extract::State as AppState;
use driftline_core::{Timestamp, Value, objects};
use driftline_knowledge::Learned;
use driftline_memory::{Conversation, Message, NewMemory, Provenance, Take};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::memories::Saved;
use super::{Reply, Shared};
use crate::access::{Access, HoldsValues};
use crate::extract::Json;
use crate::keys::Scope;
use crate::problem::{Document, Problem};

pub(super) const NOT_EXTRACTED: &str =
    "no [extraction] endpoint is set, so the user's messages were stored as they are";

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ExtractRequest {
    /// Only what the user said is remembered. The assistant's messages are the model's context.
    #[serde(deserialize_with = "objects::list")]
    #[schema(min_items = 1, max_items = 1000)]
    messages: Vec<Message>,
    /// This and the members below go to each memory, as in a write.
    about: Option<String>,
    user_id: Option<String>,
    agent_id: Option<String>,
    run_id: Option<String>,
    turn_id: Option<String>,
    /// The default `origin` is `conversation`.
    #[serde(default, deserialize_with = "objects::optional")]
    provenance: Option<Provenance>,
    expires_at: Option<Timestamp>,
    metadata: Option<Value>,
    ground: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub struct Extracted {
    results: Vec<ExtractedMemory>,
    /// A model chose the memories. If false, they are the user's messages as they were.
    extracted: bool,
    /// How many of the model's candidates quoted nothing that the user said.
    dropped: usize,
    /// Why each of the others was turned down, as by an admission rule or a full scope.
    refused: Vec<Document>,
    /// Says so if nothing was extracted.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

#[derive(Serialize, ToSchema)]
struct ExtractedMemory {
    text: String,
    /// The user's sentence that it came from. The memory keeps it as `provenance.query`.
    #[serde(skip_serializing_if = "Option::is_none")]
    quote: Option<String>,
    #[serde(flatten)]
    saved: Saved,
}

pub(super) fn documents(refusals: Vec<driftline_memory::MemoryError>) -> Vec<Document> {
    refusals.into_iter().map(|refusal| *Problem::from(refusal).0).collect()
}

impl From<Learned> for Extracted {
    fn from(Learned { saved, refused, extracted, dropped }: Learned) -> Self {
        let results = saved.into_iter().map(|kept| ExtractedMemory {
            text: kept.text,
            quote: kept.quote,
            saved: kept.remembered.into(),
        });
        let note = (!extracted).then_some(NOT_EXTRACTED);
        Self { results: results.collect(), extracted, dropped, refused: documents(refused), note }
    }
}

impl HoldsValues for Extracted {
    fn without_values(self) -> Self {
        let results = self.results.into_iter().map(|one| ExtractedMemory { saved: one.saved.without_values(), ..one });
        Self { results: results.collect(), ..self }
    }
}

/// Remember what the user said in a conversation. A model proposes, and each memory must quote the user.
#[utoipa::path(post, path = "/v1/memories/extract", tag = "memories", operation_id = "extract_memories", request_body = ExtractRequest,
    responses((status = 200, description = "What was saved, and what was not", body = Extracted)))]
pub async fn extract(AppState(app): Shared, access: Access, Json(request): Json<ExtractRequest>) -> Reply<Extracted> {
    let caller = access.require_within_reach(&Scope::Write)?;
    let ExtractRequest { messages, about, user_id, agent_id, run_id, turn_id, expires_at, metadata, ground, .. } =
        request;
    let mut provenance = request.provenance.unwrap_or_default();
    provenance.origin.get_or_insert_with(|| "conversation".into());
    let template = NewMemory {
        about,
        user_id,
        agent_id,
        run_id,
        turn_id,
        provenance: Some(provenance),
        expires_at,
        metadata,
        ground,
        ..NewMemory::default()
    };
    let learned =
        app.knowledge.learn(caller, Conversation { messages, take: Take::Facts, template }, access.started).await;
    Ok(access.screen(learned.map(Extracted::from))?.into())
}
