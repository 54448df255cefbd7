//! JSON forms: an entry exactly as it is stored, a request body, or one of mem0's memories.

use driftline_core::Timestamp;
use driftline_fields::Fields;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Item, Numbered, mem0};
use crate::body::{self, Body, MAX_ENTITY_BYTES};
use crate::entry::Act;
use crate::grounding::{Grounding, Pin};
use crate::request::check_column;
use crate::{Entry, GroundingStatus, Memory, MemoryError, State, redaction};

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
    /// Values have been left out of it, so it differs from what is stored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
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
///
/// `judged` is needed if it holds personal values.
pub(super) fn line(fields: &Fields, entry: &Entry, judged: Option<&Memory>) -> String {
    let row = &entry.row;
    let mut body = body::decode::<Body>(&row.body).expect("the entry was made from it");
    let mut acts = entry.acts.clone();
    let mut mentions = entry.served_pins().cloned().collect();
    redaction::withhold_excluded(fields, &entry.tenant, &row.author, &mut body);
    let has_personal = judged.is_some_and(|memory| memory.redact_stored(&mut body, &mut acts, &mut mentions));
    let envelope = Envelope {
        id: row.id.clone(),
        chain: row.chain.clone(),
        supersedes: row.prev.clone(),
        author: row.author.clone(),
        created_at: row.at,
        state: entry.state,
        acts,
        grounding: entry.grounding.as_ref().map(|grounding| Exported { status: grounding.status, mentions }),
        redacted: entry.has_excluded || has_personal,
    };
    let members = [serde_json::to_string(&envelope), serde_json::to_string(&body)];
    let [envelope, body] = members.map(Result::unwrap_or_default);
    format!("{},{}\n", envelope.strip_suffix('}').unwrap_or_default(), body.strip_prefix('{').unwrap_or_default())
}

/// JSON values one after another, on one line each or not. A list of them may be wrapped as mem0 wraps it.
pub(super) fn parse(text: &str) -> Result<Vec<Numbered>, MemoryError> {
    let (mut items, mut values) = (Vec::new(), serde_json::Deserializer::from_str(text).into_iter::<Json>());
    let (mut line, mut counted) = (1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        (line, counted) = (line + text[counted..start].matches('\n').count(), start);
        let value = match values.next() {
            None => return Ok(items),
            Some(Ok(value)) => value,
            Some(Err(error)) => {
                // What follows cannot be read, so this is no item to skip.
                let problem = format!("line {line}: it is not JSON ({error}); for Markdown, pass format=markdown");
                let earlier = items
                    .iter()
                    .filter_map(|(line, item): &Numbered| Some(format!("line {line}: {}", item.as_ref().err()?)));
                return Err(MemoryError::BadImport(
                    earlier.take(super::import::PROBLEMS_SHOWN - 1).chain([problem]).collect(),
                ));
            }
        };
        match value.as_array().or_else(|| ["results", "memories"].iter().find_map(|list| value.get(list)?.as_array())) {
            Some(list) => {
                let numbered = |(n, inner)| {
                    (line, item(&with_owners_of(&value, inner)).map_err(|problem| format!("item {n}: {problem}")))
                };
                items.extend((1..).zip(list).map(numbered));
            }
            None => items.push((line, item(&value))),
        }
    }
}

/// An owner that is named beside a list is that of each item which names none.
fn with_owners_of(wrapper: &Json, item: &Json) -> Json {
    let mut item = item.clone();
    let owners =
        wrapper.as_object().into_iter().flatten().filter(|(name, _)| mem0::OWNERS.contains(&&*mem0::plain(name)));
    for (name, owner) in owners {
        let is_named = |(own, value): (&String, &Json)| mem0::plain(own) == mem0::plain(name) && !value.is_null();
        if let Some(members) = item.as_object_mut().filter(|members| !members.iter().any(is_named)) {
            members.insert(name.clone(), owner.clone());
        }
    }
    item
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
        Some(memory) => mem0::item(memory, members),
        None => serde_json::from_str(&text).map(Item::New).map_err(problem),
    }
}
