//! add, update, delete and delete_all. Each has committed when it answers, so an event is never pending.

use axum::extract::State;
use axum::http::StatusCode;
use driftline_core::objects::Object;
use driftline_fields::Policy;
use driftline_knowledge::{Kept, with_warning, without_warning};
use driftline_memory::mem0::{self, Condition, Edit, Edited};
use driftline_memory::{
    Caller, Conversation, MemoryError, Message, NewDependency, NewMemory, Outcome, Provenance, Take,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::options::{OWNERS, Options};
use super::reading::{Parameters, refreshing};
use super::shown::Memory;
use crate::App;
use crate::access::Access;
use crate::extract::{Json, Path, Query};
use crate::keys::Scope;
use crate::problem::Problem;
use crate::routes::extraction::{NOT_EXTRACTED, documents};
use crate::routes::{Reply, Shared};

const SUCCEEDED: &str = "SUCCEEDED";

/// What is kept of a request for those who poll.
#[derive(Serialize, Deserialize)]
struct Event {
    event_type: String,
    created_at: driftline_core::Timestamp,
    /// Each memory's id, and what became of it.
    results: Vec<(String, String)>,
}

impl Event {
    async fn record(&self, app: &App, caller: &Caller) -> Result<String, Problem> {
        Ok(app.knowledge.memories.record_event(caller, json!(self).to_string()).await?)
    }
}

fn dependencies(options: &mut Options) -> Result<Option<Vec<NewDependency>>, Problem> {
    let list = options.take::<Vec<Object<NewDependency>>>("depends_on")?;
    Ok(list.map(|list| list.into_iter().map(|Object(dependency)| dependency).collect()))
}

fn conversation(caller: &Caller, mut options: Options) -> Result<Conversation, Problem> {
    let messages = match options.take::<Value>("messages")? {
        Some(Value::String(text)) => vec![Message::of_user(text)],
        other => {
            let mut list = Options::from_iter(other.map(|messages| ("messages".to_owned(), messages)));
            let messages = list.take::<Vec<Object<Message>>>("messages")?.unwrap_or_default();
            messages.into_iter().map(|Object(message)| message).collect()
        }
    };
    // The Python client's options give the owners as `filters`.
    let mut filters = options.take::<Options>("filters")?.unwrap_or_default();
    let mut owner = |name| match (options.id(name)?, filters.id(name)?) {
        (Some(one), Some(other)) if one != other => Err(Problem::bad_request(format!("{name} is given twice"))),
        (one, other) => Ok(one.or(other)),
    };
    let owners = [owner("user_id")?, owner("agent_id")?, owner("run_id")?, owner("about")?];
    filters.finish()?;
    if owners.iter().all(Option::is_none) && caller.user_id.is_none() && caller.held_to.is_none() {
        return Err(Problem::bad_request("say whose memory it is: give a user_id, agent_id, run_id or about"));
    }
    let [user_id, agent_id, run_id, about] = owners;
    let metadata = options.take::<Map<String, Value>>("metadata")?.filter(|metadata| !metadata.is_empty());
    let template = NewMemory {
        user_id,
        agent_id,
        run_id,
        about,
        depends_on: dependencies(&mut options)?.unwrap_or_default(),
        metadata: metadata.map(|metadata| (&Value::Object(metadata)).into()),
        expires_at: options.expiry()?,
        provenance: Some(Provenance { origin: Some(mem0::ORIGIN.into()), ..Provenance::default() }),
        ..NewMemory::default()
    };
    let take = if options.take("infer")?.unwrap_or(true) { Take::Facts } else { Take::Messages };
    options.finish()?;
    Ok(Conversation { messages, take, template })
}

/// The memory's lasting id, what became of it, and all that the answer says of it.
async fn result_of(app: &App, access: &Access, caller: &Caller, kept: Kept) -> (String, &'static str, Value) {
    let Kept { text, remembered, .. } = kept;
    let judged = app.knowledge.memories.with_chains(caller, Vec::from_iter(remembered.memory)).await;
    let judged = judged.ok().and_then(|mut judged| judged.pop());
    let id = judged.as_ref().map_or(remembered.written.id, |judged| judged.chain.id().into());
    let shown = judged.as_ref().map(|judged| judged.memory.shown());
    let event = match remembered.written.outcome {
        Outcome::Created if shown.as_ref().is_some_and(|shown| shown.supersedes.is_some()) => "UPDATE",
        Outcome::Created => "ADD",
        Outcome::Duplicate => "NONE",
        Outcome::Quarantined => "QUARANTINED",
    };
    let mut result =
        json!({ "id": id, "event": event, "memory": text, "freshness": shown.as_ref().map(|shown| shown.freshness) });
    // A2: a warning has the source's values in it.
    if let Some(shown) = shown.filter(|_| access.require_within_reach(&Scope::Read).is_ok()) {
        result["memory"] = with_warning(&shown).into();
        result["changes"] = json!(shown.changes);
    }
    result["data"] = json!({ "memory": result["memory"] });
    (id, event, result)
}

pub async fn add(
    State(app): Shared,
    access: Access,
    Query(query): Parameters,
    Json(options): Json<Options>,
) -> Reply<Value> {
    let caller = access.require_within_reach(&Scope::Write)?;
    Options::of_query(query)?.finish()?;
    let conversation = conversation(caller, options)?;
    let take = conversation.take;
    let learned = app.knowledge.learn(caller, conversation, access.started).await;
    let mut learned = learned.map_err(|error| Problem::from(error).without_values())?;
    // Few applications read the answer, so one that saved nothing because of a rule must fail.
    if learned.saved.is_empty() && !learned.refused.is_empty() {
        return Err(learned.refused.remove(0).into());
    }

    let mut event = Event { event_type: "ADD".into(), created_at: access.started, results: Vec::new() };
    let mut results = Vec::new();
    for kept in learned.saved {
        let (id, outcome, result) = result_of(&app, &access, caller, kept).await;
        event.results.push((id, outcome.into()));
        results.push(result);
    }
    let mut answer = json!({
        "status": SUCCEEDED,
        "event_id": event.record(&app, caller).await?,
        "results": results,
        "extracted": learned.extracted,
        "dropped": learned.dropped,
        "refused": documents(learned.refused),
    });
    if take == Take::Facts && !learned.extracted {
        answer["message"] = NOT_EXTRACTED.into();
    }
    Ok(answer.into())
}

pub async fn event(State(app): Shared, access: Access, Path(id): Path<String>) -> Reply<Value> {
    let caller = access.require_within_reach(&Scope::Read)?;
    let memories = &app.knowledge.memories;
    let event = memories.event(caller, &id).await?.and_then(|note| serde_json::from_str::<Event>(&note).ok());
    let detail = "there is no such event that this key can see; one is kept for store.idempotency_retention";
    let event = event.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "unknown_event", detail))?;
    let mut results = Vec::new();
    for (id, outcome) in event.results {
        let text = match memories.get_chain(caller, &id, Policy::as_known(access.started)).await {
            Ok(judged) => Some(with_warning(&judged.memory.shown())),
            Err(MemoryError::NotFound(_) | MemoryError::Outside) => None,
            Err(error) => return Err(error.into()),
        };
        results.push(json!({ "id": id, "event": outcome, "data": { "memory": text } }));
    }
    Ok(json!({
        "id": id,
        "event_type": event.event_type,
        "status": SUCCEEDED,
        "results": results,
        "created_at": event.created_at,
    })
    .into())
}

/// It answers with the memory, and so needs `read` too.
pub async fn update(
    State(app): Shared,
    access: Access,
    Path(id): Path<String>,
    Query(query): Parameters,
    Json(mut options): Json<Options>,
) -> Reply<Memory> {
    access.require_within_reach(&Scope::Read)?;
    let caller = access.require_within_reach(&Scope::Write)?;
    Options::of_query(query)?.finish()?;
    let names = ["text", "metadata", "expiration_date", "about", "depends_on"];
    let is_empty = !names.iter().any(|name| options.has(name));
    let edit = Edit {
        text: options.take::<String>("text")?.as_deref().map(without_warning),
        metadata: options.take("metadata")?,
        expires_at: if options.has("expiration_date") { Some(options.expiry()?) } else { None },
        about: options.take("about")?,
        depends_on: dependencies(&mut options)?,
    };
    options.finish()?;
    if is_empty {
        return Err(Problem::bad_request(format!("there is nothing to update; give one of {}", names.join(", "))));
    }

    let memories = &app.knowledge.memories;
    if let Edited::Held(held) = memories.edit_chain(caller, &id, &edit, access.started).await? {
        let detail = format!("the memory is unchanged: the update waits in quarantine, as {held}, for a reviewer");
        return Err(Problem::new(StatusCode::CONFLICT, "quarantined", detail));
    }
    app.knowledge.reflect().await;
    Ok(Memory::from(memories.get_chain(caller, &id, refreshing(&access)).await?).into())
}

pub async fn delete(
    State(app): Shared,
    access: Access,
    Path(id): Path<String>,
    Query(query): Parameters,
) -> Reply<Value> {
    let caller = access.require_within_reach(&Scope::Write)?;
    Options::of_query(query)?.finish()?;
    app.knowledge.memories.delete_chain(caller, &id).await?;
    app.knowledge.reflect().await;
    Ok(json!({ "message": "The memory has been erased." }).into())
}

pub async fn delete_all(
    State(app): Shared,
    access: Access,
    Query(query): Parameters,
    Json(body): Json<Options>,
) -> Reply<Value> {
    let caller = access.require_within_reach(&Scope::Write)?;
    body.finish()?;
    let mut options = Options::of_query(query)?;
    let mut filters = Vec::new();
    for name in OWNERS {
        match options.id(name)? {
            Some(id) if id == "*" => return Err(Problem::bad_request(format!("{name}=* is not supported; name one"))),
            id => filters.extend(id.map(|id| json!({ name: id }))),
        }
    }
    options.finish()?;
    if filters.is_empty() {
        return Err(Problem::bad_request("say whose memories: give a user_id, agent_id, run_id or about"));
    }

    let count = app.knowledge.memories.delete_matching(caller, &Condition::parse(&filters)?).await?;
    app.knowledge.reflect().await;
    let event = Event { event_type: "DELETE_ALL".into(), created_at: access.started, results: Vec::new() };
    let event_id = event.record(&app, caller).await?;
    Ok(json!({ "message": format!("Memories erased: {count}."), "event_id": event_id }).into())
}
