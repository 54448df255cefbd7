//! Writing and reading memories.

use axum::extract::State as AppState;
use axum::http::{HeaderMap, StatusCode};
use driftline_core::objects::Object;
use driftline_core::{Freshness, Reason, Value};
use driftline_fields::OnStale;
use driftline_knowledge::{KnowledgeError, Remembered};
use driftline_memory::{Change, Filter, GroundingStatus, History, Memory, Mention, NewMemory, Outcome, Page, State};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::knowledge::policy;
use super::{ReceiptBody, Reply, Shared};
use crate::App;
use crate::access::{Access, HoldsValues};
use crate::extract::{Instant, Json, MaxAge, Path, Query, Token, within};
use crate::keys::Scope;
use crate::problem::{Document, Problem};

const MAX_PAGE: usize = 1000;
const MAX_WRITES: usize = 100;
const MAX_KEY_BYTES: usize = 256;

#[derive(Serialize, ToSchema)]
pub struct Saved {
    id: String,
    outcome: Outcome,
    freshness: Freshness,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    /// What had already changed when it was written.
    changes: Vec<Change>,
    /// The values that its text states, which are now watched.
    #[schema(required = false)]
    mentions: Vec<Mention>,
    /// `pending` if a source could not be read, so that more mentions may follow. Absent once it is grounded.
    #[serde(skip_serializing_if = "Option::is_none")]
    grounding: Option<GroundingStatus>,
    receipt: ReceiptBody,
}

impl From<Remembered> for Saved {
    fn from(Remembered { written, memory, awaits_embedding }: Remembered) -> Self {
        let mentions = memory.as_ref().map(|memory| memory.mentions.to_vec()).unwrap_or_default();
        let grounding = memory.as_ref().and_then(Memory::grounding);
        let unread = (Freshness::Unverified, Some(Reason::StoreUnreachable), Vec::new());
        let (freshness, reason, changes) =
            memory.map_or(unread, |memory| (memory.freshness, memory.reason, memory.changes));
        let receipt = ReceiptBody { embedding: awaits_embedding.then_some("pending"), ..written.receipt.into() };
        Self { id: written.id, outcome: written.outcome, freshness, reason, changes, mentions, grounding, receipt }
    }
}

/// Write a memory, pinned to what its writer saw.
#[utoipa::path(post, path = "/v1/memories", tag = "memories", operation_id = "add_memory", request_body = NewMemory,
    params(("Idempotency-Key" = Option<String>, Header, description = "A retry with the same key gets the first receipt")),
    responses((status = 201, description = "Created", body = Saved), (status = 200, description = "A duplicate", body = Saved)))]
pub async fn write(
    AppState(app): Shared,
    access: Access,
    headers: HeaderMap,
    Json(new): Json<NewMemory>,
) -> Result<(StatusCode, axum::Json<Saved>), Problem> {
    let saved = save(&app, &access, new, idempotency_key(&headers)?).await?;
    Ok((if saved.outcome == Outcome::Duplicate { StatusCode::OK } else { StatusCode::CREATED }, saved.into()))
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<&str>, Problem> {
    let Some(key) = headers.get("idempotency-key") else { return Ok(None) };
    let key = key.to_str().ok().filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len()));
    key.map(Some).ok_or_else(|| {
        Problem::bad_request(format!("Idempotency-Key must be 1 to {MAX_KEY_BYTES} printable ASCII characters"))
    })
}

async fn save(app: &App, access: &Access, new: NewMemory, key: Option<&str>) -> Result<Saved, Problem> {
    let caller = access.require_within_reach(&Scope::Write)?;
    access.screen(app.knowledge.remember(caller, new, key, access.started).await.map(Saved::from))
}

impl HoldsValues for Saved {
    fn without_values(self) -> Self {
        Self { changes: Vec::new(), mentions: Vec::new(), ..self }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MemoryBatch {
    /// Parsed one by one, so that a malformed item fails alone.
    #[schema(value_type = Vec<NewMemory>, max_items = 100)]
    memories: Vec<Box<serde_json::value::RawValue>>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum ItemOutcome {
    Saved(Saved),
    Failed {
        #[schema(value_type = Document)]
        error: Box<Document>,
    },
}

#[derive(Serialize, ToSchema)]
pub struct SavedBatch {
    /// One for each memory, in order.
    results: Vec<ItemOutcome>,
}

/// Write many memories, as before a context is compacted. Each commits or fails by itself.
#[utoipa::path(post, path = "/v1/memories/batch", tag = "memories", operation_id = "add_memories", request_body = MemoryBatch,
    params(("Idempotency-Key" = Option<String>, Header, description = "A retry of the same batch gets the first receipts")),
    responses((status = 200, description = "An outcome for each memory", body = SavedBatch)))]
pub async fn batch(
    AppState(app): Shared,
    access: Access,
    headers: HeaderMap,
    Json(batch): Json<MemoryBatch>,
) -> Reply<SavedBatch> {
    access.require_within_reach(&Scope::Write)?;
    within("the number of memories", batch.memories.len(), 0..=MAX_WRITES)?;
    let (key, mut results) = (idempotency_key(&headers)?, Vec::new());
    for (n, item) in batch.memories.iter().enumerate() {
        let saved = match serde_json::from_str(item.get()) {
            Ok(Object(new)) => save(&app, &access, new, key.map(|key| format!("{key}\n{n}")).as_deref()).await,
            Err(error) => Err(Problem::bad_request(format!("memories[{n}]: {error}"))),
        };
        results.push(saved.map_or_else(|problem| ItemOutcome::Failed { error: problem.0 }, ItemOutcome::Saved));
    }
    Ok(SavedBatch { results }.into())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReadQuery {
    /// Replaces the trust budget of its dependencies.
    #[param(value_type = Option<String>, example = "5s")]
    max_age: Option<MaxAge>,
    on_stale: Option<OnStale>,
    #[param(value_type = Option<String>)]
    after: Option<Token>,
}

/// Read a memory, with its verdict.
#[utoipa::path(get, path = "/v1/memories/{id}", tag = "memories", operation_id = "get_memory",
    params(("id" = String, Path), ReadQuery), responses((status = 200, description = "The memory", body = Memory)))]
pub async fn read(
    AppState(app): Shared,
    access: Access,
    Path(id): Path<String>,
    Query(query): Query<ReadQuery>,
) -> Reply<Memory> {
    let caller = access.require_within_reach(&Scope::Read)?;
    app.reach(query.after).await?;
    let memory = app.knowledge.memories.get(caller, &id, policy(query.max_age, query.on_stale, access.started)).await?;
    if query.on_stale == Some(OnStale::Refuse) && memory.freshness.is_doubtful() {
        let (id, freshness, reason) = (memory.id(), memory.freshness, memory.reason);
        let entity = format!("memory {id}");
        return Err(KnowledgeError::NotFresh { entity, freshness, reason, fields: Vec::new(), cause: None }.into());
    }
    Ok(memory.into())
}

/// List the revisions of a memory, the oldest first.
#[utoipa::path(get, path = "/v1/memories/{id}/history", tag = "memories", operation_id = "memory_history",
    params(("id" = String, Path), ReadQuery), responses((status = 200, description = "The chain", body = History)))]
pub async fn history(
    AppState(app): Shared,
    access: Access,
    Path(id): Path<String>,
    Query(query): Query<ReadQuery>,
) -> Reply<History> {
    let caller = access.require_within_reach(&Scope::Read)?;
    app.reach(query.after).await?;
    Ok(app.knowledge.memories.history(caller, &id, policy(query.max_age, query.on_stale, access.started)).await?.into())
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum StateChoice {
    #[default]
    Active,
    Superseded,
    Retracted,
    Expired,
    Quarantined,
    All,
}

/// The one verdict that has an index.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum OnlyStale {
    Stale,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListQuery {
    /// An entity, as `type:id`.
    about: Option<String>,
    user_id: Option<String>,
    agent_id: Option<String>,
    run_id: Option<String>,
    /// Only memories with a dependency on this entity.
    depends_on: Option<String>,
    /// Only memories that mention a value of this entity.
    mentions: Option<String>,
    /// A JSON object. Each of its values must be the memory's own for that key, or be in its array.
    #[param(example = "{\"topic\":\"billing\"}")]
    metadata: Option<String>,
    /// The default is `active`.
    #[param(inline)]
    state: Option<StateChoice>,
    /// Only the memories that are stale or gone, also those that nobody has read since. The answer then has `total`.
    #[param(inline)]
    freshness: Option<OnlyStale>,
    /// What was believed at this time. The verdicts are still today's.
    #[param(value_type = Option<String>, format = DateTime)]
    as_of: Option<Instant>,
    /// The default is 50.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    cursor: Option<String>,
    #[param(value_type = Option<String>, example = "5s")]
    max_age: Option<MaxAge>,
    on_stale: Option<OnStale>,
    #[param(value_type = Option<String>)]
    after: Option<Token>,
}

/// List memories, the newest first.
#[utoipa::path(get, path = "/v1/memories", tag = "memories", operation_id = "list_memories", params(ListQuery),
    responses((status = 200, description = "A page of memories", body = Page)))]
pub async fn list(AppState(app): Shared, access: Access, Query(query): Query<ListQuery>) -> Reply<Page> {
    let caller = access.require_within_reach(&Scope::Read)?;
    app.reach(query.after).await?;
    let ListQuery { about, user_id, agent_id, run_id, depends_on, cursor, .. } = query;
    let metadata = query.metadata.as_deref().map(Value::parse).transpose();
    let metadata = metadata.map_err(|error| Problem::bad_request(format!("metadata is not JSON: {error}")))?;
    let limit = within("limit", query.limit.unwrap_or(50), 1..=MAX_PAGE)?;
    let state = State::ALL.get(query.state.unwrap_or_default() as usize).copied();
    let filter = Filter {
        about,
        user_id,
        agent_id,
        run_id,
        depends_on,
        mentions: query.mentions,
        metadata,
        own_only: false,
        state,
        stale: query.freshness.is_some(),
        as_of: query.as_of.map(|time| time.0),
        cursor,
        limit,
        among: None,
    };
    Ok(app
        .knowledge
        .memories
        .list(caller, &filter, policy(query.max_age, query.on_stale, access.started))
        .await?
        .into())
}
