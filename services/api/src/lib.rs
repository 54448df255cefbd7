//! HTTP and MCP adapters. A handler parses, calls one function and renders.
//!
//! A request passes `server` (its connection), `middleware` (its span and metrics), `limits` (its caller's `shares` of the
//! replica) and `access` (its key), and then reaches one of the `routes`. A batch also waits for its turn at the processor
//! (`turns`). Every failure becomes a `problem`. The `mcp` tools call the same routes.

mod access;
mod extract;
mod gauges;
pub mod keys;
mod limits;
pub mod mcp;
mod middleware;
mod problem;
mod routes;
mod server;
mod shares;
mod tokens;
mod turns;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use driftline_core::Name;
use driftline_ingest::Ingest;
use driftline_knowledge::Knowledge;
use driftline_store::StoreError;
pub use limits::Limits;
pub use middleware::SPANS_ARE_EXPORTED;
pub use routes::demo::{Demo, DemoView};
use tokio_util::sync::CancellationToken;

/// Everything that handlers work with.
pub struct App {
    knowledge: Arc<Knowledge>,
    /// One for each source that has a feed.
    ingests: BTreeMap<Name, Arc<Ingest>>,
    keys: keys::KeyRing,
    replica: String,
    demo: Option<Arc<dyn Demo>>,
    gate: limits::Gate,
    allowed_origins: Vec<String>,
    /// Cancelled when the process begins to shut down. It is no longer ready, but still serves.
    pub draining: CancellationToken,
    /// Cancelled when it stops taking requests.
    pub closing: CancellationToken,
}

impl App {
    pub async fn new(
        knowledge: Arc<Knowledge>,
        ingests: BTreeMap<Name, Arc<Ingest>>,
        demo: Option<Arc<dyn Demo>>,
        limits: Limits,
        allowed_origins: Vec<String>,
    ) -> Result<Arc<Self>, StoreError> {
        let keys = keys::KeyRing::load(knowledge.clone(), limits.rate_per_key).await?;
        Ok(Arc::new(Self {
            knowledge,
            ingests,
            keys,
            replica: format!("{:016x}", fastrand::u64(..)),
            demo,
            gate: limits::Gate::new(limits),
            allowed_origins,
            draining: CancellationToken::new(),
            closing: CancellationToken::new(),
        }))
    }

    pub async fn has_keys(&self) -> bool {
        !self.keys.current().await.is_empty()
    }

    /// Without `for_agents`, only the routes for feeds and operators.
    fn router(self: &Arc<Self>, for_agents: bool) -> Router {
        let mut routes = routes::router(for_agents);
        if for_agents {
            let tools = routes.clone().with_state(self.clone());
            routes = routes.route("/mcp", mcp::http::route(tools));
        }
        routes.layer(axum::middleware::from_fn_with_state(self.clone(), middleware::around)).with_state(self.clone())
    }
}
