//! mem0's API, on the same rules, keys and limits as the rest. It is not in the OpenAPI document, since it is mem0's to define.
//!
//! `options` refuses what is not supported, `reading` and `writing` are the calls, and `shown` is a memory in mem0's form.

mod options;
mod reading;
mod shown;
mod writing;

use std::sync::Arc;

use axum::Router;
use axum::routing::{MethodRouter, any, get, post};
use serde_json::{Value, json};

use super::Reply;
use crate::App;
use crate::access::Access;
use crate::problem::Problem;

pub fn routes() -> Router<Arc<App>> {
    let calls: [(&str, MethodRouter<Arc<App>>); 8] = [
        ("/v1/ping", get(ping)),
        ("/v3/memories/add", post(writing::add)),
        ("/v3/memories/search", post(reading::search)),
        ("/v3/memories", post(reading::list)),
        ("/v1/memories", axum::routing::delete(writing::delete_all)),
        ("/v1/memories/{id}", get(reading::get).put(writing::update).delete(writing::delete)),
        ("/v1/memories/{id}/history", get(reading::history)),
        ("/v1/event/{id}", get(writing::event)),
    ];
    let mut router = Router::new().route("/mem0/{*call}", any(unsupported));
    for (path, call) in calls {
        router = router.route(&format!("/mem0{path}"), call.clone()).route(&format!("/mem0{path}/"), call);
    }
    router
}

/// The Python client needs both ids, and with an email address would send that to its telemetry.
async fn ping(access: Access) -> Reply<Value> {
    let caller = &access.grant().caller;
    Ok(json!({ "status": "ok", "org_id": "driftline", "project_id": caller.tenant, "user_email": "driftline" }).into())
}

async fn unsupported(_: Access) -> Problem {
    Problem::bad_request(
        "this call of mem0's is not supported; those that are: add, search, get_all, get, update, delete, delete_all and history, \
         as mem0ai 2 for Python and 3 for Node send them",
    )
}
