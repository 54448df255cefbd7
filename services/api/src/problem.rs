//! Every failure as an RFC 9457 problem document. This is the one place that maps errors to statuses.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use driftline_core::{Freshness, Reason, Value};
use driftline_fields::FieldsError;
use driftline_knowledge::KnowledgeError;
use driftline_memory::MemoryError;
use driftline_store::StoreError;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Problem)]
pub struct Document {
    /// `urn:driftline:problem:` and the code.
    #[serde(rename = "type")]
    kind: String,
    title: String,
    status: u16,
    /// The cause and the remedy.
    detail: String,
    /// Stable, for programs to branch on.
    code: &'static str,
    /// With `not_fresh`: the verdict, its reason and the fields that fell short.
    #[serde(skip_serializing_if = "Option::is_none")]
    freshness: Option<Freshness>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_fresh: Option<Vec<String>>,
    /// With `claim_contradicted` or `not_as_shown`: the source's value.
    #[serde(skip_serializing_if = "Option::is_none")]
    current: Option<Value>,
    /// With `superseded`: the latest revision. With `not_as_shown`: the memory that an approval would replace.
    #[serde(skip_serializing_if = "Option::is_none")]
    latest: Option<String>,
    /// With `do_not_store`: the rule that refused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<String>,
    /// With `scope_full`: the lowest-ranked memories of the scope.
    #[serde(skip_serializing_if = "Option::is_none")]
    drop: Option<Vec<String>>,
}

/// Boxed, so that results stay small.
#[derive(Clone, Debug)]
pub struct Problem(pub Box<Document>);

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, detail: impl ToString) -> Self {
        let words = code.replace('_', " ");
        Self(Box::new(Document {
            kind: format!("urn:driftline:problem:{code}"),
            title: words[..1].to_uppercase() + &words[1..],
            status: status.as_u16(),
            detail: detail.to_string(),
            code,
            freshness: None,
            reason: None,
            not_fresh: None,
            current: None,
            latest: None,
            rule: None,
            drop: None,
        }))
    }

    pub fn bad_request(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", detail)
    }

    pub fn forbidden(detail: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", detail)
    }

    /// For a key that may not read the source's values.
    pub fn without_values(self) -> Self {
        self.with(|problem| problem.current = None)
    }

    fn with(mut self, fill: impl FnOnce(&mut Document)) -> Self {
        fill(&mut self.0);
        self
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(detail = self.0.detail, "a request failed");
        }
        let mut response = (status, axum::Json(self.0)).into_response();
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        match status {
            StatusCode::UNAUTHORIZED => headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => {
                headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"))
            }
            _ => None,
        };
        response
    }
}

pub fn of_panic() -> Response {
    let detail = "Driftline failed while handling this request; its log has the cause";
    Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", detail).into_response()
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::OutcomeUnknown(_) => {
                let detail = format!("{error}; it is safe to send the same request again");
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "outcome_unknown", detail)
            }
            StoreError::Unavailable(_) | StoreError::Diverged => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "store_unavailable", error)
            }
            StoreError::Unreadable(_) | StoreError::Setup(_) => {
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", error)
            }
        }
    }
}

impl From<FieldsError> for Problem {
    fn from(error: FieldsError) -> Self {
        let (status, code) = match error {
            FieldsError::NotAnEntity(_) | FieldsError::BadId { .. } => (StatusCode::BAD_REQUEST, "bad_entity"),
            FieldsError::UnknownType { .. } => (StatusCode::NOT_FOUND, "unknown_type"),
            FieldsError::UnknownRelation { .. } => (StatusCode::NOT_FOUND, "unknown_relation"),
            FieldsError::UnknownField { .. } => (StatusCode::BAD_REQUEST, "unknown_field"),
            FieldsError::NotFindable { .. } => (StatusCode::BAD_REQUEST, "not_findable"),
            FieldsError::BadSearch(_) | FieldsError::NotAColumn(_) => (StatusCode::BAD_REQUEST, "bad_request"),
            FieldsError::Unspelled { .. } => (StatusCode::SERVICE_UNAVAILABLE, "source_unavailable"),
            FieldsError::Store(error) => return error.into(),
        };
        Self::new(status, code, error)
    }
}

impl From<MemoryError> for Problem {
    fn from(error: MemoryError) -> Self {
        let detail = error.to_string();
        let conflict = |code| Self::new(StatusCode::CONFLICT, code, &detail);
        match error {
            MemoryError::Invalid(_) | MemoryError::TooManyDescendants(_) => Self::bad_request(detail),
            MemoryError::NotFound(_) => Self::new(StatusCode::NOT_FOUND, "unknown_memory", detail),
            MemoryError::OtherUser | MemoryError::Outside | MemoryError::NeedsAdmin(_) => Self::forbidden(detail),
            MemoryError::Refused { rule, .. } => Self::new(StatusCode::UNPROCESSABLE_ENTITY, "do_not_store", detail)
                .with(|problem| problem.rule = Some(rule)),
            MemoryError::Suppressed { .. } => conflict("suppressed"),
            MemoryError::Outranked { .. } => conflict("outranked"),
            MemoryError::Full { drop, .. } => conflict("scope_full").with(|problem| problem.drop = Some(drop)),
            MemoryError::BadImport(_) => Self::new(StatusCode::BAD_REQUEST, "bad_import", detail),
            MemoryError::Extraction(_) => Self::new(StatusCode::BAD_GATEWAY, "extraction_failed", detail),
            MemoryError::Busy => conflict("busy"),
            MemoryError::Superseded { latest, .. } => {
                conflict("superseded").with(|problem| problem.latest = Some(latest))
            }
            MemoryError::Ended { .. } => conflict("not_active"),
            MemoryError::KeyReused => Self::new(StatusCode::UNPROCESSABLE_ENTITY, "idempotency_key_reused", detail),
            MemoryError::Contradicted { current, .. } => {
                conflict("claim_contradicted").with(|problem| problem.current = current)
            }
            MemoryError::Moved { current, .. } => conflict("not_as_shown").with(|problem| problem.current = current),
            MemoryError::ReplacesAnother(id) => conflict("not_as_shown").with(|problem| problem.latest = id),
            MemoryError::Gone { .. } => conflict("entity_gone"),
            MemoryError::NothingToPin { .. } => conflict("nothing_to_pin"),
            MemoryError::Fields(error) => error.into(),
            MemoryError::Store(error) => error.into(),
        }
    }
}

impl From<KnowledgeError> for Problem {
    fn from(error: KnowledgeError) -> Self {
        let detail = error.to_string();
        match error {
            KnowledgeError::NotFresh { freshness, reason, fields, .. } => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "not_fresh", detail).with(|problem| {
                    (problem.freshness, problem.reason) = (Some(freshness), reason);
                    problem.not_fresh = Some(fields.iter().map(ToString::to_string).collect());
                })
            }
            KnowledgeError::UnknownToken => Self::new(StatusCode::CONFLICT, "unknown_token", detail),
            KnowledgeError::Invalid(_) | KnowledgeError::TooLarge(_) => Self::bad_request(detail),
            KnowledgeError::Fields(error) => error.into(),
            KnowledgeError::Memory(error) => error.into(),
            KnowledgeError::Store(error) => error.into(),
        }
    }
}
