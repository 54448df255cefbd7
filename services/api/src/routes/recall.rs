//! Searching memories, and briefs for prompts.

use axum::extract::State as AppState;
use driftline_fields::{OnStale, Selection};
use driftline_knowledge::{Brief, BriefRequest, ShownIds, Terms};
use driftline_memory::{Filter, Hits, State};
use serde::Deserialize;
use utoipa::ToSchema;

use super::knowledge::policy;
use super::memories::OnlyStale;
use super::{Reply, Shared};
use crate::access::Access;
use crate::extract::{FieldList, FieldNames, Json, MaxAge, Token, within};
use crate::keys::Scope;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchRequest {
    /// Plain words. Any of them may match.
    query: String,
    /// Search this user's memories as well as the shared ones.
    user_id: Option<String>,
    /// `false` leaves out the shared memories, if there is a `user_id`.
    shared: Option<bool>,
    agent_id: Option<String>,
    run_id: Option<String>,
    about: Option<String>,
    /// Each of its values must be the memory's own for that key, or be in its array.
    #[schema(value_type = Option<Object>)]
    metadata: Option<driftline_core::Value>,
    /// The default is `active`. Only the last revision of each memory is searched.
    state: Option<State>,
    /// Only the memories that are stale or gone.
    #[schema(inline)]
    freshness: Option<OnlyStale>,
    /// The default is 10.
    #[serde(alias = "limit")]
    #[schema(minimum = 1, maximum = 100)]
    top_k: Option<usize>,
    #[schema(value_type = Option<String>, example = "5s")]
    max_age: Option<MaxAge>,
    on_stale: Option<OnStale>,
    #[schema(value_type = Option<String>)]
    after: Option<Token>,
}

/// Search memories by their words and, with embeddings, their meaning. Every hit has a live verdict.
#[utoipa::path(post, path = "/v1/memories/search", tag = "memories", operation_id = "search_memories", request_body = SearchRequest,
    responses((status = 200, description = "The hits", body = Hits)))]
pub async fn search(AppState(app): Shared, access: Access, Json(request): Json<SearchRequest>) -> Reply<Hits> {
    let caller = access.require_within_reach(&Scope::Read)?;
    app.reach(request.after).await?;
    let SearchRequest {
        query,
        user_id,
        agent_id,
        run_id,
        about,
        metadata,
        shared,
        state,
        top_k,
        max_age,
        on_stale,
        ..
    } = request;
    let limit = within("top_k", top_k.unwrap_or(10), 1..=100)?;
    let filter = Filter {
        about,
        user_id,
        agent_id,
        run_id,
        metadata,
        own_only: shared == Some(false),
        state,
        stale: request.freshness.is_some(),
        limit,
        ..Filter::default()
    };
    Ok(app.knowledge.memories.search(caller, &query, &filter, policy(max_age, on_stale, access.started)).await?.into())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ContextRequest {
    #[serde(default)]
    #[schema(max_items = 100)]
    entities: Vec<String>,
    /// The relations to follow, each a path of up to three: `orders`, `orders.items`.
    #[schema(max_items = 10)]
    relations: Option<Vec<String>>,
    /// Also include the memories that a search for this finds.
    query: Option<String>,
    /// Also include this user's memories and, if `memory.user_entity` is set, their entity.
    user_id: Option<String>,
    /// The default is 4000, or 8000 with `relations`, and more if warnings would take over a quarter of that.
    #[schema(minimum = 150, maximum = 1000000)]
    max_chars: Option<usize>,
    /// The default is `none`.
    ids: Option<ShownIds>,
    /// Take the values and lists from one committed state of the source, if that can be had.
    consistent: Option<bool>,
    /// `plan` is a field of the `entities`, and `order.status` one of every order. A type with none named has all.
    #[schema(value_type = Option<FieldNames>)]
    fields: Option<FieldList>,
    #[schema(value_type = Option<String>, example = "5s")]
    max_age: Option<MaxAge>,
    on_stale: Option<OnStale>,
    #[schema(value_type = Option<String>)]
    after: Option<Token>,
}

/// Build a brief for a prompt: what to re-check, values with their age, and memories with their dates and hedges.
#[utoipa::path(post, path = "/v1/context", tag = "knowledge", request_body = Option<ContextRequest>,
    responses((status = 200, description = "The brief", body = Brief)))]
pub async fn context(AppState(app): Shared, access: Access, Json(request): Json<ContextRequest>) -> Reply<Brief> {
    let caller = access.require_within_reach(&Scope::Read)?;
    app.reach(request.after).await?;
    within("the number of entities", request.entities.len(), 0..=100)?;
    let max_chars = request.max_chars.map(|chars| within("max_chars", chars, 150..=1_000_000)).transpose()?;
    let terms = Terms {
        fields: request.fields.map_or(Selection::All, |list| list.0),
        policy: policy(request.max_age, request.on_stale, access.started),
        user_id: caller.user(request.user_id.as_deref())?.map(String::from),
    };
    let request = BriefRequest {
        entities: request.entities,
        relations: request.relations.unwrap_or_default(),
        query: request.query,
        terms,
        max_chars,
        ids: request.ids.unwrap_or_default(),
        consistent: request.consistent.unwrap_or_default(),
    };
    Ok(app.knowledge.brief(caller, &request).await?.into())
}
