//! The request that each tool makes, and which answers count as its success.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::arguments::{Arguments, as_query, take_entity, take_id, take_idempotency_key, take_relation};
use super::{Call, document};
use crate::problem::Problem;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Brief,
    Lookup,
    Relation,
    Find,
    Verify,
    Add,
    Search,
    Correct,
    Confirm,
    Retract,
}

impl Tool {
    pub const ALL: [Self; 10] = [
        Self::Brief,
        Self::Lookup,
        Self::Relation,
        Self::Find,
        Self::Verify,
        Self::Add,
        Self::Search,
        Self::Correct,
        Self::Confirm,
        Self::Retract,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Brief => "brief",
            Self::Lookup => "lookup",
            Self::Relation => "relation",
            Self::Find => "find",
            Self::Verify => "verify",
            Self::Add => "add_memory",
            Self::Search => "search_memories",
            Self::Correct => "correct_memory",
            Self::Confirm => "confirm_memory",
            Self::Retract => "retract_memory",
        }
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Add | Self::Correct | Self::Confirm | Self::Retract)
    }

    /// Arguments that belong in the path or a header are taken out. The rest is passed on, for the route to judge.
    pub fn call(self, mut arguments: Arguments) -> Result<Call, Problem> {
        let call = match self {
            Self::Brief => Call::post(&["v1", "context"], brief_request(arguments)?),
            Self::Lookup => Call::post(&["v1", "knowledge", "batch"], json!({ "lookups": [arguments] })),
            Self::Relation => {
                let (kind, id) = take_entity(&mut arguments)?;
                let relation = take_relation(&mut arguments)?;
                Call::get(&["v1", "knowledge", &kind, &id, &relation], as_query(arguments)?)
            }
            Self::Find => Call::post(&["v1", "knowledge", "find"], arguments),
            Self::Verify => Call::post(&["v1", "verify"], arguments),
            Self::Add => write(arguments)?,
            Self::Search => Call::post(&["v1", "memories", "search"], arguments),
            Self::Correct => {
                let id = take_id(&mut arguments)?;
                if arguments.insert("supersedes".into(), id.into()).is_some() {
                    return Err(Problem::bad_request("id names the memory to replace, so leave out supersedes"));
                }
                write(arguments)?
            }
            Self::Confirm => Call::post(&["v1", "memories", &take_id(&mut arguments)?, "confirm"], arguments),
            Self::Retract => Call::post(&["v1", "memories", &take_id(&mut arguments)?, "retract"], arguments),
        };
        Ok(call)
    }

    /// A 2xx alone proves nothing, since another server may be at the address: a write needs its receipt.
    pub fn outcome(self, status: StatusCode, answer: Value) -> Result<Value, Value> {
        if !status.is_success() {
            return Err(self.refusal(status, answer));
        }
        match self {
            Self::Lookup => match &answer["results"][0] {
                item if item["error"].is_object() => Err(item["error"].clone()),
                item if item["freshness"].is_string() => Ok(item.clone()),
                _ => Err(self.foreign(status)),
            },
            Self::Brief if answer["text"].is_string() && answer["recheck"].is_array() => Ok(answer),
            _ if self.writes() && answer["receipt"]["state"] == "confirmed" => Ok(answer),
            Self::Relation | Self::Find | Self::Verify | Self::Search if answer["results"].is_array() => Ok(answer),
            _ => Err(self.foreign(status)),
        }
    }

    /// The problem document for an answer that is no success.
    pub fn refusal(self, status: StatusCode, answer: Value) -> Value {
        let ours = answer["type"].as_str().is_some_and(|kind| kind.starts_with("urn:driftline:problem:"));
        if ours { answer } else { self.foreign(status) }
    }

    fn foreign(self, status: StatusCode) -> Value {
        self.unanswered(&format!("the answer, {status}, is not Driftline's. Check the address"))
    }

    /// A write whose answer was lost may have been committed, so this claims neither outcome.
    pub fn unanswered(self, cause: &str) -> Value {
        let advice = match self {
            Self::Add | Self::Correct => {
                "Do not report the memory as saved; retry, with the same idempotency_key if you gave one"
            }
            Self::Confirm | Self::Retract => "Do not report the change as made; retry",
            Self::Brief | Self::Lookup | Self::Relation | Self::Find | Self::Verify | Self::Search => {
                "Treat what you asked about as unknown"
            }
        };
        document(Problem::new(StatusCode::BAD_GATEWAY, "no_answer", format!("{cause}. {advice}")))
    }
}

fn write(mut arguments: Arguments) -> Result<Call, Problem> {
    let key = take_idempotency_key(&mut arguments)?;
    let mut call = Call::post(&["v1", "memories"], arguments);
    if let Some(key) = key {
        call.headers.insert("idempotency-key", key);
    }
    Ok(call)
}

/// Every other tool takes `entity`, so this one does too. A model needs a doubtful memory's id to put it right.
fn brief_request(mut arguments: Arguments) -> Result<Arguments, Problem> {
    arguments.retain(|_, value| !value.is_null());
    if let Some(entity) = arguments.remove("entity")
        && arguments.insert("entities".into(), json!([entity])).is_some()
    {
        return Err(Problem::bad_request("give entity or entities, not both"));
    }
    arguments.entry("ids").or_insert(json!("doubtful"));
    Ok(arguments)
}
