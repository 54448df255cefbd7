//! Streamable HTTP. Nothing outlives a request, so any replica can answer any message.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use axum::routing::{MethodRouter, any};
use driftline_fields::Requester;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
use tower_service::Service;
use tracing::{Instrument, Span};

use super::{Api, Call, Server};
use crate::App;
use crate::access::{Access, require_known_origin};
use crate::problem::Problem;

/// What decides a caller's access.
const FORWARDED: [&str; 3] = ["authorization", "host", "origin"];

/// `api` is the router that tool calls go to.
pub fn route(api: Router) -> MethodRouter<Arc<App>> {
    any(async move |State(app): State<Arc<App>>, _: Access, request: Request| {
        require_known_origin(request.headers(), &app.allowed_origins)?;
        Ok::<_, Problem>(answer(api.clone(), request).await)
    })
}

async fn answer(router: Router, request: Request) -> Response {
    let headers = request.headers().iter().filter(|(name, _)| FORWARDED.contains(&name.as_str()));
    let headers = headers.map(|(name, value)| (name.clone(), value.clone())).collect();
    let api = InProcess {
        router,
        headers,
        peer: request.extensions().get().copied(),
        span: Span::current(),
        requester: Requester::current(),
    };
    // `Access` has refused a foreign Host if there is no key. With keys, any host name is served.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let service =
        StreamableHttpService::new(move || Ok(Server(api.clone())), Arc::new(NeverSessionManager::default()), config);
    service.handle(request).await.map(Body::new)
}

/// The API, as the sender of one MCP message would reach it.
#[derive(Clone)]
struct InProcess {
    router: Router,
    headers: HeaderMap,
    peer: Option<ConnectInfo<SocketAddr>>,
    span: Span,
    requester: Requester,
}

impl InProcess {
    fn build(&self, call: Call) -> Result<Request, axum::http::Error> {
        let segments =
            call.path.iter().flat_map(|part| ["/"].into_iter().chain(utf8_percent_encode(part, NON_ALPHANUMERIC)));
        let mut uri: String = segments.collect();
        if let Some(query) = &call.query {
            uri = format!("{uri}?{query}");
        }
        let mut request = match call.body {
            Some(body) => Request::post(uri).body(Body::from(body.to_string()))?,
            None => Request::get(uri).body(Body::empty())?,
        };
        request.headers_mut().extend(self.headers.clone());
        request.headers_mut().extend(call.headers);
        if let Some(peer) = self.peer {
            request.extensions_mut().insert(peer);
        }
        Ok(request)
    }
}

impl Api for InProcess {
    async fn request(&self, call: Call) -> Result<(StatusCode, Value), String> {
        let request = self.build(call).map_err(|error| format!("the request cannot be made: {error}"))?;
        // A router is always ready.
        let Ok(response) = self.requester.run(self.router.clone().call(request)).instrument(self.span.clone()).await;
        let status = response.status();
        let body = to_bytes(response.into_body(), usize::MAX).await.map_err(|error| error.to_string())?;
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    }
}
