//! JSON forms: an entry exactly as it is stored, a request body, or one of mem0's memories.

use driftline_core::{Timestamp, Value};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::{Item, Numbered};
use crate::body::{self, Body, MAX_ENTITY_BYTES};
use crate::entry::Act;
use crate::grounding::{Grounding, Pin};
use crate::request::check_column;
use crate::{Entry, GroundingStatus, MemoryError, NewMemory, Provenance, State};

/// Well above what grounding makes.
const MAX_PINS: usize = 1000;

/// What the server added to a body.
#[derive(Serialize, Deserialize)]
pub(super) struct Envelope {
    pub id: String,
    pub chain: String,
    pub supersedes: Option<String>,
    pub author: String,
    pub created_at: Timestamp,
    /// For people. An import works it out again from the acts.
    pub state: State,
    pub acts: Vec<Act>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grounding: Option<Exported>,
}

/// What holds in any store of a grounding. Its digests are keyed, so they stay behind.
#[derive(Serialize, Deserialize)]
pub(super) struct Exported {
    status: GroundingStatus,
    mentions: Vec<Pin>,
}

impl Exported {
    pub fn restored(&self) -> Grounding {
        Grounding { pins: self.mentions.clone(), ..Grounding::of_status(self.status) }
    }

    pub fn check(&self) -> Result<(), MemoryError> {
        if self.mentions.len() > MAX_PINS {
            return Err(MemoryError::Invalid(format!("its grounding has over {MAX_PINS} mentions")));
        }
        if body::decode::<Grounding>(&self.restored().stored().bytes).is_none() {
            return Err(MemoryError::Invalid("a mention's value is nested too deeply, or has a reserved key".into()));
        }
        self.mentions.iter().try_for_each(|pin| check_column("a mention's entity", Some(&pin.entity), MAX_ENTITY_BYTES))
    }
}

pub(super) struct Stored {
    pub envelope: Envelope,
    pub body: Body,
}

/// One object with the members of both the envelope and the body, as that was first written.
pub(super) fn line(entry: &Entry) -> String {
    let (row, acts) = (&entry.row, entry.acts.clone());
    let (id, chain, supersedes, author) = (row.id.clone(), row.chain.clone(), row.prev.clone(), row.author.clone());
    let mentions = entry.served_pins().cloned().collect();
    let grounding = entry.grounding.as_ref().map(|grounding| Exported { status: grounding.status, mentions });
    let envelope = Envelope { id, chain, supersedes, author, created_at: row.at, state: entry.state, acts, grounding };
    let members = [serde_json::to_string(&envelope), serde_json::to_string(&body::decode::<Body>(&row.body))];
    let [envelope, body] = members.map(Result::unwrap_or_default);
    format!("{},{}\n", envelope.strip_suffix('}').unwrap_or_default(), body.strip_prefix('{').unwrap_or_default())
}

/// JSON values one after another, on one line each or not. A list of them may be wrapped as mem0 wraps it.
pub(super) fn parse(text: &str) -> Vec<Numbered> {
    let (mut items, mut values) = (Vec::new(), serde_json::Deserializer::from_str(text).into_iter::<Json>());
    let (mut line, mut counted) = (1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        (line, counted) = (line + text[counted..start].matches('\n').count(), start);
        let value = match values.next() {
            None => return items,
            Some(Ok(value)) => value,
            Some(Err(error)) => {
                items.push((line, Err(format!("it is not JSON ({error}); for Markdown, pass format=markdown"))));
                return items;
            }
        };
        match value.as_array().or_else(|| ["results", "memories"].iter().find_map(|list| value.get(list)?.as_array())) {
            Some(list) => {
                let numbered = |(n, value)| (line, item(value).map_err(|problem| format!("item {n}: {problem}")));
                items.extend((1..).zip(list).map(numbered));
            }
            None => items.push((line, item(&value))),
        }
    }
}

fn item(value: &Json) -> Result<Item, String> {
    let members = value.as_object().ok_or("a memory must be a JSON object")?;
    // Through text, since exact numbers do not survive `from_value`.
    let (text, problem) = (value.to_string(), |error: serde_json::Error| {
        error.to_string().split(" at line").next().unwrap_or_default().to_owned()
    });
    if members.contains_key("chain") {
        let envelope = serde_json::from_str(&text).map_err(problem)?;
        return Ok(Item::Stored(Stored { envelope, body: serde_json::from_str(&text).map_err(problem)? }));
    }
    match members.get("memory").and_then(Json::as_str) {
        Some(memory) => Ok(Item::New(of_mem0(memory, members))),
        None => serde_json::from_str(&text).map(Item::New).map_err(problem),
    }
}

fn of_mem0(text: &str, members: &Map<String, Json>) -> NewMemory {
    let label = |name: &str| members.get(name)?.as_str().filter(|label| !label.is_empty()).map(String::from);
    let mut metadata = members.get("metadata").and_then(Json::as_object).cloned().unwrap_or_default();
    for name in ["categories", "created_at", "updated_at"] {
        if let Some(value) = members.get(name).filter(|value| !value.is_null()) {
            metadata.entry(name).or_insert_with(|| value.clone());
        }
    }
    NewMemory {
        text: text.into(),
        user_id: label("user_id"),
        agent_id: label("agent_id"),
        run_id: label("run_id"),
        provenance: Some(Provenance { origin: Some("mem0".into()), reference: label("id"), ..Provenance::default() }),
        metadata: (!metadata.is_empty()).then(|| Value::from(&Json::Object(metadata))),
        ..NewMemory::default()
    }
}
