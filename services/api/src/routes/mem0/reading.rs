//! search, get_all, get and history.

use axum::extract::State;
use driftline_fields::Policy;
use serde_json::{Value, json};

use super::options::Options;
use super::shown::Memory;
use crate::access::Access;
use crate::extract::{Json, Path, Query, within};
use crate::keys::Scope;
use crate::problem::Problem;
use crate::routes::knowledge::policy;
use crate::routes::{Reply, Shared};

pub type Parameters = Query<Vec<(String, String)>>;

/// Stale evidence is read again, so that a warning can say what is true now.
pub fn refreshing(access: &Access) -> Policy {
    policy(None, None, access.started)
}

pub async fn search(
    State(app): Shared,
    access: Access,
    Query(query): Parameters,
    Json(mut options): Json<Options>,
) -> Reply<Value> {
    let caller = access.require_within_reach(&Scope::Read)?;
    Options::of_query(query)?.finish()?;
    let query = options.take::<String>("query")?.filter(|query| !query.trim().is_empty());
    let query = query.ok_or_else(|| Problem::bad_request("query is missing or empty"))?;
    let condition = options.condition()?;
    let asked = options.take("top_k")?.or(options.take("limit")?);
    let limit = within("top_k", asked.unwrap_or(10), 1..=1000)?;
    let threshold = options.take("threshold")?.unwrap_or(0.0);
    if !(0.0..=1.0).contains(&threshold) {
        return Err(Problem::bad_request("threshold must be from 0 to 1"));
    }
    options.finish()?;

    let found = app.knowledge.memories.search_chains(caller, &query, &condition, limit, refreshing(&access)).await?;
    let mut results: Vec<_> = found.results.into_iter().map(Memory::from).collect();
    results.retain(|hit| hit.score >= Some(threshold));
    let mut answer = json!({ "results": results });
    if let Some(cause) = found.degraded {
        answer["degraded"] = cause.into();
    }
    Ok(answer.into())
}

fn page_number(name: &str, query: &mut Options, body: &mut Options) -> Result<Option<usize>, Problem> {
    let text = query.id(name)?.or(body.id(name)?);
    text.map(|text| text.parse().map_err(|_| Problem::bad_request(format!("{name} must be a whole number"))))
        .transpose()
}

pub async fn list(
    State(app): Shared,
    access: Access,
    Query(query): Parameters,
    Json(mut options): Json<Options>,
) -> Reply<Value> {
    let caller = access.require_within_reach(&Scope::Read)?;
    let mut query = Options::of_query(query)?;
    let page = within("page", page_number("page", &mut query, &mut options)?.unwrap_or(1), 1..=1_000_000)?;
    let size = within("page_size", page_number("page_size", &mut query, &mut options)?.unwrap_or(100), 1..=1000)?;
    let condition = options.condition()?;
    query.finish()?;
    options.finish()?;

    let wanted = (page - 1) * size..page * size;
    let listing = app.knowledge.memories.list_chains(caller, &condition, wanted, refreshing(&access));
    let (results, count) = app.gate.in_turn(listing).await??;
    let link = |page: usize| format!("/mem0/v3/memories/?page={page}&page_size={size}");
    Ok(json!({
        "count": count,
        "next": (page * size < count).then(|| link(page + 1)),
        "previous": (page > 1).then(|| link(page - 1)),
        "results": Vec::from_iter(results.into_iter().map(Memory::from)),
    })
    .into())
}

pub async fn get(
    State(app): Shared,
    access: Access,
    Path(id): Path<String>,
    Query(query): Parameters,
) -> Reply<Memory> {
    let caller = access.require_within_reach(&Scope::Read)?;
    Options::of_query(query)?.finish()?;
    let judged = app.knowledge.memories.get_chain(caller, &id, refreshing(&access)).await?;
    Ok(Memory::from(judged).into())
}

/// The oldest first. It is a record of the past, so its texts have no warnings.
pub async fn history(
    State(app): Shared,
    access: Access,
    Path(id): Path<String>,
    Query(query): Parameters,
) -> Reply<Vec<Value>> {
    let caller = access.require_within_reach(&Scope::Read)?;
    Options::of_query(query)?.finish()?;
    let mut events = Vec::new();
    let mut old_text = None;
    for revision in app.knowledge.memories.revisions(caller, &id, refreshing(&access)).await? {
        let shown = revision.memory.shown();
        events.push(json!({
            "id": shown.id,
            "memory_id": revision.chain.id(),
            "event": if old_text.is_none() { "ADD" } else { "UPDATE" },
            "old_memory": old_text.replace(shown.text.to_string()),
            "new_memory": shown.text,
            "user_id": shown.user_id,
            "metadata": revision.chain.metadata(),
            "created_at": shown.created_at,
            "updated_at": shown.created_at,
        }));
    }
    Ok(events.into())
}
