//! Parsing of paths, queries and bodies, with failures as problem documents.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use driftline_core::{Name, Timestamp, parse_duration};
use driftline_fields::Selection;
use driftline_store::Cursor;
use serde::de::{DeserializeOwned, Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::problem::Problem;

/// More than a table can have columns in Postgres, and as many as in SQLite.
const MAX_FIELDS: usize = 2000;

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;
    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| Problem::bad_request(rejection.body_text()))
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;
    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        axum::extract::Query::try_from_uri(&parts.uri).map(|query| Self(query.0)).map_err(|rejection| {
            let text = rejection.body_text();
            Problem::bad_request(format!("in the query: {}", text.split_once(": ").map_or(&*text, |(_, cause)| cause)))
        })
    }
}

/// A body without its byte order mark.
pub struct Body(pub Bytes);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Problem;
    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let bytes = Bytes::from_request(request, state).await.map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Problem::new(status, "body_too_large", "the body is larger than this route takes; send it in parts")
            }
            _ => Problem::bad_request(rejection.body_text()),
        })?;
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err(Problem::bad_request("the body is UTF-16; send UTF-8"));
        }
        Ok(Self(if bytes.starts_with(b"\xef\xbb\xbf") { bytes.slice(3..) } else { bytes }))
    }
}

/// A JSON object, whatever the content type says, since `curl -d` says something else. No body is an empty object.
pub struct Json<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Json<T> {
    type Rejection = Problem;
    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let Body(bytes) = Body::from_request(request, state).await?;
        let text = match bytes.trim_ascii_start() {
            [] => b"{}",
            [b'{', ..] => &bytes[..],
            _ => return Err(Problem::bad_request("the body must be a JSON object")),
        };
        let mut reader = serde_json::Deserializer::from_slice(text);
        let value = serde_path_to_error::deserialize(&mut reader);
        let value = value.map_err(|error| Problem::bad_request(format!("in the body: {error}")))?;
        reader.end().map_err(|error| Problem::bad_request(format!("in the body: {error}")))?;
        Ok(Self(value))
    }
}

#[derive(Clone, Copy)]
pub struct MaxAge(pub Duration);

impl<'de> Deserialize<'de> for MaxAge {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_duration(&String::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}

/// A time in a query, where an unescaped `+` in its offset has become a space.
#[derive(Clone, Copy)]
pub struct Instant(pub Timestamp);

impl<'de> Deserialize<'de> for Instant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().or_else(|error| text.replace(' ', "+").parse().map_err(|_| D::Error::custom(error))).map(Self)
    }
}

#[derive(Clone, Copy)]
pub struct Token(pub Cursor);

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(D::Error::custom)
    }
}

/// `plan,city`, or in a body also `["plan", "city"]`.
#[derive(Clone)]
pub struct FieldList(pub Selection);

/// Field names, in a list or between commas.
#[derive(Deserialize, utoipa::ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes a FieldList")]
pub enum FieldNames {
    List(Vec<String>),
    Joined(String),
}

struct Names;

impl<'de> Visitor<'de> for Names {
    type Value = Vec<Name>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("field names, in a list or between commas")
    }

    fn visit_str<E>(self, text: &str) -> Result<Vec<Name>, E> {
        let mut names = Vec::with_capacity(8);
        names.extend(text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Name::from));
        Ok(names)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<Name>, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect()
    }
}

impl<'de> Deserialize<'de> for FieldList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut names = deserializer.deserialize_any(Names)?;
        if names.len() > MAX_FIELDS {
            return Err(D::Error::custom(format!("fields has {} names, and the most is {MAX_FIELDS}", names.len())));
        }
        if names.len() > 1 {
            let mut seen = std::collections::HashSet::new();
            names.retain(|name| seen.insert(name.clone()));
        }
        Ok(Self(if names.is_empty() { Selection::All } else { Selection::Named(names.into()) }))
    }
}

/// Checks a page size or the length of a batch.
pub fn within(name: &str, count: usize, range: std::ops::RangeInclusive<usize>) -> Result<usize, Problem> {
    let problem =
        || Problem::bad_request(format!("{name} is {count}, but must be from {} to {}", range.start(), range.end()));
    if range.contains(&count) { Ok(count) } else { Err(problem()) }
}
