//! The OpenAPI document, with what is common to all routes added once.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::IntoResponse;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Ref, RefOr, ResponseBuilder};

use crate::access::Anyone;

#[derive(OpenApi)]
#[openapi(
    info(title = "Driftline", description = "Keeps an agent's memory honest about a source that keeps changing."),
    components(schemas(
        crate::problem::Document,
        super::transfer::ExportFormat,
        driftline_fields::OnStale,
        driftline_memory::Format,
        driftline_memory::Mode,
        driftline_knowledge::Notice,
        driftline_knowledge::MemoryNotice
    ))
)]
struct Base;

static DOCUMENT: LazyLock<String> = LazyLock::new(|| {
    let mut base = Base::openapi();
    base.info.license = None;
    let mut api =
        super::Routes::with_openapi(base).merge(super::agent_routes()).merge(super::operator_routes()).into_openapi();
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme("key", scheme);
    let problem = ResponseBuilder::new()
        .description("A problem document that names the cause and the remedy.")
        .content("application/problem+json", Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    for (path, item) in &mut api.paths.paths {
        for operation in [&mut item.get, &mut item.post].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), problem.clone().into());
            // An empty file is a valid import, and the route's macro cannot say so of a body with two types.
            if let Some(RefOr::T(body)) = operation.request_body.as_mut().filter(|_| path == "/v1/import") {
                body.required = None;
            }
            if path.starts_with("/v1/") {
                operation.security = Some(vec![SecurityRequirement::new("key", [""; 0])]);
            }
        }
    }
    api.to_pretty_json().expect("the document has only string keys")
});

/// This document.
#[utoipa::path(get, path = "/openapi.json", tag = "operations", operation_id = "openapi", responses((status = 200, description = "OpenAPI 3.1", body = Object)))]
pub async fn document(_: Anyone) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], DOCUMENT.as_str())
}
