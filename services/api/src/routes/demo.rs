//! The controls of `driftline demo`, for its console. They are not part of the API.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Reply, Shared};
use crate::App;
use crate::access::Access;
use crate::extract::Json;
use crate::keys::Scope;
use crate::problem::Problem;

/// A sample source that a visitor may play with. An error is a message for that visitor.
#[async_trait::async_trait]
pub trait Demo: Send + Sync {
    async fn view(&self) -> Result<DemoView, String>;
    async fn edit(&self, entity: &str, field: &str, value: &Value) -> Result<(), String>;
    async fn pause(&self, paused: bool);
}

#[derive(Serialize)]
pub struct DemoView {
    pub paused: bool,
    /// Changes that the paused feed holds back.
    pub waiting: usize,
    /// Each has `entity` and `values`.
    pub rows: Vec<Value>,
    /// The fields that still change by themselves, each with `entity` and `field`.
    pub changing: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    entity: String,
    field: String,
    value: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pause {
    paused: bool,
}

pub fn routes() -> Router<Arc<App>> {
    Router::new().route("/demo", get(view)).route("/demo/crm", post(edit)).route("/demo/feed", post(pause))
}

fn demo<'a>(app: &'a App, access: &Access) -> Result<&'a dyn Demo, Problem> {
    access.require(&Scope::Admin)?;
    app.demo
        .as_deref()
        .ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "unknown_route", "only `driftline demo` has this route"))
}

async fn view(State(app): Shared, access: Access) -> Reply<DemoView> {
    let failed = |cause| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", cause);
    Ok(demo(&app, &access)?.view().await.map_err(failed)?.into())
}

async fn edit(app: Shared, access: Access, Json(edit): Json<Edit>) -> Reply<DemoView> {
    demo(&app, &access)?.edit(&edit.entity, &edit.field, &edit.value).await.map_err(Problem::bad_request)?;
    view(app, access).await
}

async fn pause(app: Shared, access: Access, Json(pause): Json<Pause>) -> Reply<DemoView> {
    demo(&app, &access)?.pause(pause.paused).await;
    view(app, access).await
}
