//! Looking after a tenant's memories as a whole.

use axum::extract::State;
use driftline_core::{Timestamp, Value};
use driftline_knowledge::{Erasure, Merge};
use driftline_memory::{Consolidated, Culprit, Erased, Filter, Lint, Merged, Retracted};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{ReceiptBody, Reply, Shared};
use crate::access::Access;
use crate::extract::{Json, Query, within};
use crate::keys::Scope;
use crate::problem::Problem;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RetractAllRequest {
    /// The name of a key. Give this or `run_id`.
    author: Option<String>,
    run_id: Option<String>,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
pub struct RetractAllResult {
    retracted: Retracted,
    dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<ReceiptBody>,
}

/// Retract all that a key or a run wrote, with what was derived from it.
#[utoipa::path(post, path = "/v1/memories/retract", tag = "curation", operation_id = "retract_all", request_body = RetractAllRequest,
    responses((status = 200, description = "The counts", body = RetractAllResult)))]
pub async fn retract_all(
    State(app): Shared,
    access: Access,
    Json(request): Json<RetractAllRequest>,
) -> Reply<RetractAllResult> {
    let (caller, dry_run) = (access.require(&Scope::Admin)?, request.dry_run);
    let culprit = match (request.author, request.run_id) {
        (Some(author), None) => Culprit::Author(author),
        (None, Some(run)) => Culprit::Run(run),
        _ => return Err(Problem::bad_request("give either author or run_id")),
    };
    let (retracted, receipt) = app.knowledge.memories.retract_all(caller, &culprit, dry_run).await?;
    app.knowledge.reflect().await;
    Ok(RetractAllResult { retracted, dry_run, receipt: receipt.map(Into::into) }.into())
}

#[derive(Serialize, ToSchema)]
pub struct EraseResult {
    erased: Erased,
    dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<ReceiptBody>,
}

/// Remove a memory, a user's memories, or an entity with its memories, for good.
#[utoipa::path(post, path = "/v1/erase", tag = "curation", request_body = Erasure,
    responses((status = 200, description = "The counts", body = EraseResult)))]
pub async fn erase(State(app): Shared, access: Access, Json(erasure): Json<Erasure>) -> Reply<EraseResult> {
    let (erased, receipt) = app.knowledge.erase(access.require(&Scope::Admin)?, &erasure).await?;
    Ok(EraseResult { erased, dry_run: erasure.dry_run, receipt: receipt.map(Into::into) }.into())
}

#[derive(Serialize, ToSchema)]
pub struct MergeResult {
    merged: Merged,
    dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<ReceiptBody>,
}

/// Make two entities, or two users, one. Memories move to the survivor with their histories.
#[utoipa::path(post, path = "/v1/merge", tag = "curation", request_body = Merge,
    responses((status = 200, description = "The counts", body = MergeResult)))]
pub async fn merge(State(app): Shared, access: Access, Json(merge): Json<Merge>) -> Reply<MergeResult> {
    let (merged, receipt) = app.knowledge.merge(access.require(&Scope::Admin)?, &merge).await?;
    Ok(MergeResult { merged, dry_run: merge.dry_run, receipt: receipt.map(Into::into) }.into())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct LintQuery {
    about: Option<String>,
    user_id: Option<String>,
}

/// List the memories that have no provenance, are long unverified, or disagree.
#[utoipa::path(get, path = "/v1/memories/lint", tag = "curation", params(LintQuery),
    responses((status = 200, description = "The remarks", body = Lint)))]
pub async fn lint(
    State(app): Shared,
    access: Access,
    Query(LintQuery { about, user_id }): Query<LintQuery>,
) -> Reply<Lint> {
    let scope = Filter { about, user_id, ..Filter::default() };
    Ok(app.knowledge.memories.lint(access.require_within_reach(&Scope::Read)?, scope).await?.into())
}

/// Merge duplicates, expire the dead and retire memories of deleted entities now, rather than in the background.
#[utoipa::path(post, path = "/v1/memories/consolidate", tag = "curation",
    responses((status = 200, description = "What it did", body = Consolidated)))]
pub async fn consolidate(State(app): Shared, access: Access) -> Reply<Consolidated> {
    let done = app.knowledge.memories.consolidate(access.require(&Scope::Admin)?).await?;
    app.knowledge.reflect().await;
    Ok(done.into())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AuditQuery {
    author: Option<String>,
    action: Option<String>,
    /// The id of a memory or a key.
    target: Option<String>,
    /// The default is 50.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct AuditRecord {
    at: Timestamp,
    author: String,
    action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    counts: Option<Value>,
}

#[derive(Serialize, ToSchema)]
pub struct AuditPage {
    results: Vec<AuditRecord>,
    next_cursor: Option<String>,
}

/// List who did what, the newest first. Only the server writes this record.
#[utoipa::path(get, path = "/v1/audit", tag = "curation", params(AuditQuery),
    responses((status = 200, description = "A page of the record", body = AuditPage)))]
pub async fn audit(State(app): Shared, access: Access, Query(query): Query<AuditQuery>) -> Reply<AuditPage> {
    let (caller, limit) = (access.require(&Scope::Admin)?, within("limit", query.limit.unwrap_or(50), 1..=1000)?);
    let given =
        [&query.author, &query.action, &query.target, &query.cursor].map(|text| text.as_deref().unwrap_or_default());
    if given.iter().any(|text| text.contains('\0')) {
        return Err(Problem::bad_request("a filter cannot hold a NUL character"));
    }
    let [author, action, target, cursor] = given;
    let rows = app.knowledge.store.audit(&caller.tenant, [author, action, target], cursor, limit as i64 + 1).await?;
    let next_cursor = rows.get(limit).map(|_| rows[limit - 1].id.clone());
    let results = rows.into_iter().take(limit).map(|row| {
        let counts = row.counts.and_then(|counts| Value::parse(&counts).ok());
        AuditRecord { at: row.at, author: row.author, action: row.action, target: row.target, counts }
    });
    Ok(AuditPage { results: results.collect(), next_cursor }.into())
}
