//! Feeds over HTTP, and what an operator does about a feed.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::http::StatusCode;
use driftline_core::{RecordOutcome, Timestamp, Transport, did_you_mean};
use driftline_feeds::{parse_record_line, webhook};
use driftline_ingest::{Decoded, Ingest, Report};
use driftline_memory::Caller;
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;
use tracing::Instrument;
use utoipa::{IntoParams, ToSchema};

use super::{Confirmation, ReceiptBody, Reply, Shared};
use crate::App;
use crate::access::Access;
use crate::extract::{Body, Json, Path, Query, within};
use crate::keys::Scope;
use crate::problem::Problem;

impl App {
    /// Another tenant's source looks like none at all.
    fn ingest(&self, caller: &Caller, source: &str) -> Result<&Arc<Ingest>, Problem> {
        let own = || self.ingests.values().filter(|ingest| ingest.source().tenant == caller.tenant);
        own().find(|ingest| *ingest.source().name == *source).ok_or_else(|| {
            let hint = did_you_mean(source, own().map(|ingest| &*ingest.source().name));
            Problem::new(
                StatusCode::NOT_FOUND,
                "unknown_source",
                format!("there is no source {source:?} with a feed{hint}"),
            )
        })
    }

    fn push_feed(&self, access: &Access, source: &str) -> Result<Arc<Ingest>, Problem> {
        let ingest = self.ingest(access.require(&Scope::Feed(source.into()))?, source)?;
        if ingest.source().feed != Some(Transport::Push) {
            let detail = format!("source {source} reads its feed from Kafka; to push to it, remove its kafka table");
            return Err(Problem::new(StatusCode::CONFLICT, "not_a_push_feed", detail));
        }
        Ok(ingest.clone())
    }

    /// Answers once this replica's lookups reflect the commit.
    async fn acknowledge(&self, report: Report) -> Reply<Pushed> {
        self.knowledge.follower.catch_up().await?;
        Ok(axum::Json(Pushed {
            records: report.outcomes.len(),
            applied: report.count(RecordOutcome::Applied),
            skipped: report.count(RecordOutcome::Skipped),
            redelivered: report.count(RecordOutcome::Redelivered) + report.count(RecordOutcome::Duplicate),
            dead_letters: report.count(RecordOutcome::DeadLetter),
            receipt: report.receipt.into(),
        }))
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RecordsQuery {
    /// `false` if the lines are not in the connector's emit order across topics. They then give no frontier.
    ordered: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub struct Pushed {
    records: usize,
    applied: usize,
    /// Of no entity type: heartbeats, transaction markers and other tables.
    skipped: usize,
    /// Already applied, by offset or by position.
    redelivered: usize,
    dead_letters: usize,
    receipt: ReceiptBody,
}

/// Push Kafka records, one JSON object a line, as `kcat -J` prints them. All are committed, or none.
#[utoipa::path(post, path = "/v1/feeds/{source}/records", tag = "feeds", operation_id = "push_records",
    params(("source" = String, Path), RecordsQuery), request_body(content = Option<String>, content_type = "application/x-ndjson"),
    responses((status = 200, description = "Committed", body = Pushed)))]
pub async fn records(
    State(app): Shared,
    access: Access,
    Path(source): Path<String>,
    Query(query): Query<RecordsQuery>,
    request: Request,
) -> Reply<Pushed> {
    let ingest = app.push_feed(&access, &source)?;
    let Body(body) = Body::from_request(request, &()).await?;
    let decoder = ingest.clone();
    let records = finished(tokio::task::spawn_blocking(move || decode(&decoder, &body))).await?;
    let report = ingest.push(&records, query.ordered.unwrap_or(true)).await?;
    app.acknowledge(report).await
}

/// Push in the source's own format: Debezium Server's HTTP sink, or a webhook. If the source has a secret, the
/// request's signature takes the place of a key.
#[utoipa::path(post, path = "/v1/feeds/{source}", tag = "feeds", operation_id = "push_events",
    params(("source" = String, Path)), request_body(content = Option<serde_json::Value>, content_type = "application/json"),
    responses((status = 200, description = "Committed", body = Pushed)))]
pub async fn receive(State(app): Shared, Path(source): Path<String>, request: Request) -> Reply<Pushed> {
    let (mut parts, body) = request.into_parts();
    let ingest = match app.ingests.get(source.as_str()).filter(|ingest| ingest.is_signed()) {
        Some(ingest) => ingest.clone(),
        None => app.push_feed(&Access::from_request_parts(&mut parts, &app).await?, &source)?,
    };
    let headers = parts.headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec().into()));
    let headers = headers.collect();
    let request = webhook::Request { headers, body: exact(Request::from_parts(parts, body)).await? };
    let decoder = ingest.clone();
    let decode = move || decoder.verify(&request).map(|()| decoder.decode_request(&request));
    let records = finished(tokio::task::spawn_blocking(decode)).await;
    let records = records.map_err(|why| Problem::new(StatusCode::UNAUTHORIZED, "bad_signature", why))?;
    // A sender that tires of waiting may never send this again, so the commit outlives the connection.
    let report = finished(tokio::spawn(async move { ingest.receive(&records).await }.in_current_span())).await?;
    app.acknowledge(report).await
}

/// The body with its byte order mark, which a signature covers too.
async fn exact(request: Request) -> Result<Bytes, Problem> {
    Bytes::from_request(request, &()).await.map_err(|rejection| match rejection.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            Problem::new(status, "body_too_large", "the body is larger than this route takes; send smaller batches")
        }
        _ => Problem::bad_request(rejection.body_text()),
    })
}

async fn finished<T>(task: JoinHandle<T>) -> T {
    task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// A bad payload becomes a dead letter. A line that is no record at all has no place in any partition, so it is refused.
fn decode(ingest: &Ingest, body: &[u8]) -> Result<Vec<Decoded>, Problem> {
    let lines = (1..).zip(body.split(|&byte| byte == b'\n')).filter(|(_, line)| !line.trim_ascii().is_empty());
    let record = |(number, line): (usize, &[u8])| match parse_record_line(line) {
        Ok(record) => Ok(ingest.decode(&record)),
        Err(error) => Err(Problem::bad_request(format!("line {number}: {error}; nothing was applied"))),
    };
    lines.map(record).collect()
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DeadLettersQuery {
    /// The default is 50.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    #[param(value_type = Option<String>)]
    cursor: Option<Timestamp>,
}

#[derive(Serialize, ToSchema)]
pub struct DeadLetter {
    at: Timestamp,
    topic: String,
    partition: i64,
    offset: i64,
    /// The entity that it named, which it made stale.
    #[serde(skip_serializing_if = "Option::is_none")]
    entity: Option<String>,
    error: String,
    /// Only with `dead_letter_payloads`. Bytes that are not UTF-8 are replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct DeadLetters {
    results: Vec<DeadLetter>,
    next_cursor: Option<String>,
}

/// List the records that could not be decoded, the newest first.
#[utoipa::path(get, path = "/v1/feeds/{source}/dead-letters", tag = "feeds", params(("source" = String, Path), DeadLettersQuery),
    responses((status = 200, description = "A page of dead letters", body = DeadLetters)))]
pub async fn dead_letters(
    State(app): Shared,
    access: Access,
    Path(source): Path<String>,
    Query(query): Query<DeadLettersQuery>,
) -> Reply<DeadLetters> {
    let ingest = app.ingest(access.require(&Scope::Admin)?, &source)?;
    let limit = within("limit", query.limit.unwrap_or(50), 1..=1000)?;
    let letters = app.knowledge.store.dead_letters(ingest.source(), query.cursor, limit as i64 + 1).await?;
    let next_cursor = letters.get(limit).map(|_| letters[limit - 1].at.to_string());
    let results = letters.into_iter().take(limit).map(|letter| DeadLetter {
        at: letter.at,
        topic: letter.topic.to_string(),
        partition: letter.partition,
        offset: letter.offset,
        entity: letter.entity,
        error: letter.error,
        payload: letter.payload.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
    });
    Ok(DeadLetters { results: results.collect(), next_cursor }.into())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ResyncRequest {
    /// One entity type. The default is all of the source's.
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// Stop trusting what the feed has said so far. Reader values are read again; feed values need a new snapshot.
#[utoipa::path(post, path = "/v1/feeds/{source}/resync", tag = "feeds", params(("source" = String, Path)),
    request_body = Option<ResyncRequest>, responses((status = 200, description = "Committed", body = Confirmation)))]
pub async fn resync(
    State(app): Shared,
    access: Access,
    Path(source): Path<String>,
    Json(request): Json<ResyncRequest>,
) -> Reply<Confirmation> {
    let ingest = app.ingest(access.require(&Scope::Admin)?, &source)?;
    if let Some(kind) = request.kind.as_deref().filter(|kind| !ingest.types().iter().any(|ty| *ty.name == **kind)) {
        let hint = did_you_mean(kind, ingest.types().iter().map(|ty| &*ty.name));
        return Err(Problem::new(
            StatusCode::NOT_FOUND,
            "unknown_type",
            format!("source {source} has no type {kind:?}{hint}"),
        ));
    }
    let report = ingest.resync(request.kind.as_deref()).await?;
    app.knowledge.follower.catch_up().await?;
    Ok(Confirmation { receipt: report.receipt.into() }.into())
}
