//! The routes. The router and the OpenAPI document come from the same definitions.

mod changes;
mod console;
mod curation;
pub(crate) mod demo;
mod extraction;
mod feeds;
mod health;
mod knowledge;
mod mem0;
mod memories;
mod openapi;
mod recall;
mod review;
mod source_health;
mod status;
mod tokens;
mod transfer;
mod type_status;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{Method, StatusCode};
use driftline_store::Receipt;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::problem::Problem;

/// An import is bounded by `limits.buffered_bytes` alone. Other routes have axum's limit, which is 2 MiB.
const MAX_FEED_BODY: usize = 32 << 20;

type Routes = OpenApiRouter<Arc<App>>;
type Shared = axum::extract::State<Arc<App>>;
type Reply<T> = Result<axum::Json<T>, Problem>;

fn agent_routes() -> Routes {
    Routes::new()
        .routes(routes!(transfer::import))
        .layer(DefaultBodyLimit::disable())
        .routes(routes!(transfer::export))
        .routes(routes!(knowledge::lookup))
        .routes(routes!(knowledge::children))
        .routes(routes!(knowledge::batch))
        .routes(routes!(knowledge::find))
        .routes(routes!(knowledge::verify))
        .routes(routes!(knowledge::invalidate))
        .routes(routes!(changes::changes))
        .routes(routes!(memories::write, memories::list))
        .routes(routes!(memories::read))
        .routes(routes!(memories::history))
        .routes(routes!(memories::batch))
        .routes(routes!(extraction::extract))
        .routes(routes!(recall::search))
        .routes(routes!(recall::context))
        .routes(routes!(review::confirm))
        .routes(routes!(review::dispute))
        .routes(routes!(review::retract))
        .routes(routes!(review::approve))
        .routes(routes!(curation::retract_all))
        .routes(routes!(curation::lint))
        .routes(routes!(curation::consolidate))
        .routes(routes!(curation::audit))
        .routes(routes!(curation::erase))
        .routes(routes!(curation::merge))
        .routes(routes!(tokens::create))
}

fn operator_routes() -> Routes {
    Routes::new()
        .routes(routes!(feeds::receive))
        .routes(routes!(feeds::records))
        .layer(DefaultBodyLimit::max(MAX_FEED_BODY))
        .routes(routes!(feeds::dead_letters))
        .routes(routes!(feeds::resync))
        .routes(routes!(status::status))
        .routes(routes!(health::healthz))
        .routes(routes!(health::readyz))
        .routes(routes!(health::metrics))
        .routes(routes!(openapi::document))
}

pub fn router(for_agents: bool) -> Router<Arc<App>> {
    let routes = if for_agents { operator_routes().merge(agent_routes()) } else { operator_routes() };
    let hint = if for_agents {
        "/openapi.json lists those there are"
    } else {
        "this replica's role is ingest; ask an API replica"
    };
    let pages = if for_agents { console::routes().merge(demo::routes()).merge(mem0::routes()) } else { Router::new() };
    Router::from(routes)
        .merge(pages)
        .fallback(async move || {
            Problem::new(StatusCode::NOT_FOUND, "unknown_route", format!("there is no such route; {hint}"))
        })
        .method_not_allowed_fallback(async |method: Method| {
            let detail = format!("this route does not take {method}; the Allow header says what it does take");
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
        })
}

/// Proof of a durable commit.
#[derive(Serialize, ToSchema)]
#[schema(as = Receipt)]
struct ReceiptBody {
    /// Always `confirmed`: committed durably, and readable from any replica.
    state: &'static str,
    /// `postgres` or `sqlite`.
    storage: &'static str,
    /// Pass it as `after` to read this write on any replica.
    token: String,
    /// `pending` while searches find the memory by its words alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    embedding: Option<&'static str>,
}

impl From<Receipt> for ReceiptBody {
    fn from(receipt: Receipt) -> Self {
        Self { state: "confirmed", storage: receipt.storage(), token: receipt.cursor().to_string(), embedding: None }
    }
}

#[derive(Serialize, ToSchema)]
struct Confirmation {
    receipt: ReceiptBody,
}

impl App {
    async fn reach(&self, token: Option<crate::extract::Token>) -> Result<(), Problem> {
        match token {
            Some(token) => Ok(Box::pin(self.knowledge.follower.reach(token.0)).await?),
            None => Ok(()),
        }
    }
}
