//! The arguments that go into a request's path, query or headers, and so must be checked before the route sees them.

use axum::http::HeaderValue;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

use crate::problem::Problem;

pub type Arguments = Map<String, Value>;

/// Well within what either transport takes in a request's line.
const MAX_SEGMENT_BYTES: usize = 4096;
const MAX_QUERY_BYTES: usize = 32 * 1024;

/// URL parsers drop control characters and resolve dot segments, which would move the request to another route.
fn is_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && text.len() <= MAX_SEGMENT_BYTES && !text.contains(char::is_control)
}

fn take_segment(arguments: &mut Arguments, name: &str, problem: &str) -> Result<String, Problem> {
    match arguments.remove(name) {
        Some(Value::String(text)) if is_segment(&text) => Ok(text),
        _ => Err(Problem::bad_request(problem)),
    }
}

pub fn take_id(arguments: &mut Arguments) -> Result<String, Problem> {
    take_segment(arguments, "id", "id must be a memory's id, as brief, add_memory, lookup or search_memories gave it")
}

pub fn take_relation(arguments: &mut Arguments) -> Result<String, Problem> {
    take_segment(arguments, "relation", "relation must be a relation's name, such as orders")
}

/// The type and the id.
pub fn take_entity(arguments: &mut Arguments) -> Result<(String, String), Problem> {
    let problem = "entity must be a record's type, a colon and its id, such as customer:42";
    match take_segment(arguments, "entity", problem)?.split_once(':') {
        Some((kind, id)) if is_segment(kind) && is_segment(id) => Ok((kind.to_owned(), id.to_owned())),
        _ => Err(Problem::bad_request(problem)),
    }
}

pub fn take_idempotency_key(arguments: &mut Arguments) -> Result<Option<HeaderValue>, Problem> {
    let Some(key) = arguments.remove("idempotency_key").filter(|key| !key.is_null()) else { return Ok(None) };
    // HTTP strips the space around a header's value, so both transports must.
    let value = key.as_str().and_then(|key| HeaderValue::from_str(key.trim_ascii()).ok());
    value.map(Some).ok_or_else(|| Problem::bad_request("idempotency_key must be a string of printable ASCII"))
}

/// For a GET. A list goes between commas.
pub fn as_query(arguments: Arguments) -> Result<Option<String>, Problem> {
    let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let mut pairs = Vec::new();
    for (name, value) in arguments {
        let text = match value {
            Value::Null => continue,
            Value::String(text) => Some(text),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            Value::Array(items) => {
                let texts: Option<Vec<_>> = items.iter().map(Value::as_str).collect();
                texts.map(|texts| texts.join(","))
            }
            Value::Object(_) => (name == "where").then(|| value.to_string()),
        };
        let problem = || Problem::bad_request(format!("{name} must be a string, a number or a list of strings"));
        pairs.push(format!("{}={}", encode(&name), encode(&text.ok_or_else(problem)?)));
    }
    let query = pairs.join("&");
    if query.len() > MAX_QUERY_BYTES {
        return Err(Problem::bad_request(format!("the arguments are over {MAX_QUERY_BYTES} bytes as a URL's query")));
    }
    Ok(Some(query).filter(|query| !query.is_empty()))
}
