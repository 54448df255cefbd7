//! Export and import.

use axum::extract::{FromRequest, Request, State};
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use driftline_memory::{Export, Filter, Format, Import, Imported, LeftOut, MemoryError, Mode};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{ReceiptBody, Reply, Shared};
use crate::access::Access;
use crate::extract::{Body, Query};
use crate::keys::Scope;
use crate::problem::Problem;

/// `jsonl` has every revision and act. `markdown` has the active memories.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExportFormat {
    Jsonl,
    Markdown,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ExportQuery {
    /// The default is `jsonl`.
    format: Option<ExportFormat>,
    about: Option<String>,
    user_id: Option<String>,
    agent_id: Option<String>,
    run_id: Option<String>,
}

/// Export memories. A failure part-way breaks the connection, so a complete response is a complete export.
#[utoipa::path(get, path = "/v1/export", tag = "curation", params(ExportQuery),
    responses((status = 200, description = "The memories", content((String = "application/x-ndjson"), (String = "text/markdown")))))]
pub async fn export(
    State(app): Shared,
    access: Access,
    Query(query): Query<ExportQuery>,
) -> Result<impl IntoResponse, Problem> {
    let (caller, ExportQuery { format, about, user_id, agent_id, run_id }) =
        (access.require_within_reach(&Scope::Read)?, query);
    // A key that is bound to a user exports only what it could import again.
    let own = caller.user(user_id.as_deref())?.map(String::from);
    let user_id = if caller.held_to.is_some() { user_id } else { own };
    let scope = Filter { about, user_id, agent_id, run_id, ..Filter::default() };
    let (format, kind) = match format {
        None | Some(ExportFormat::Jsonl) => (Format::Jsonl, "application/x-ndjson"),
        Some(ExportFormat::Markdown) => (Format::Markdown, "text/markdown; charset=utf-8"),
    };
    let mut export = Export::new(app.knowledge.memories.clone(), caller.clone(), format, scope);
    let first = export.next().await?;
    let rest = stream::try_unfold(export, async |mut export| {
        Ok::<_, MemoryError>(export.next().await?.map(|page| (page, export)))
    });
    Ok(([(header::CONTENT_TYPE, kind)], axum::body::Body::from_stream(stream::iter(first.map(Ok)).chain(rest))))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ImportQuery {
    /// The default is `markdown` if the content type says so or the body starts with a heading, and otherwise `jsonl`.
    format: Option<Format>,
    mode: Option<Mode>,
    dry_run: Option<bool>,
    /// Import the rest of a file that has items which are refused. `left_out` names them.
    skip_refused: Option<bool>,
    /// A Markdown file's name, for provenance.
    name: Option<String>,
    about: Option<String>,
    user_id: Option<String>,
    agent_id: Option<String>,
    run_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct ImportResult {
    imported: Imported,
    /// The first 1,000 parts of the file that are no memory: front matter, comments and skipped items.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    left_out: Vec<LeftOut>,
    dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<ReceiptBody>,
}

/// Import memories: all of them, or none.
#[utoipa::path(post, path = "/v1/import", tag = "curation", params(ImportQuery),
    request_body(content((String = "application/x-ndjson"), (String = "text/markdown"))),
    responses((status = 200, description = "The counts", body = ImportResult)))]
pub async fn import(
    State(app): Shared,
    access: Access,
    headers: HeaderMap,
    Query(query): Query<ImportQuery>,
    request: Request,
) -> Reply<ImportResult> {
    let (caller, dry_run) = (access.require(&Scope::Write)?, query.dry_run.unwrap_or(false));
    let Body(body) = Body::from_request(request, &()).await?;
    let text =
        std::str::from_utf8(&body).map_err(|error| Problem::bad_request(format!("the body is not UTF-8: {error}")))?;
    let declared = headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/markdown"));
    let evident = if declared || text.trim_start().starts_with('#') { Format::Markdown } else { Format::Jsonl };
    let import = Import {
        format: query.format.unwrap_or(evident),
        mode: query.mode.unwrap_or_default(),
        dry_run,
        skip_refused: query.skip_refused.unwrap_or(false),
        name: query.name.unwrap_or_else(|| "Markdown".into()),
        about: query.about,
        user_id: query.user_id,
        agent_id: query.agent_id,
        run_id: query.run_id,
        is_admin: access.require(&Scope::Admin).is_ok(),
        started: access.started,
    };
    let (mut imported, receipt) = app.knowledge.memories.import(caller, text, import).await?;
    app.knowledge.reflect().await;
    let left_out = std::mem::take(&mut imported.left_out);
    Ok(ImportResult { imported, left_out, dry_run, receipt: receipt.map(Into::into) }.into())
}
