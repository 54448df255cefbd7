//! What a correction keeps of the memory that it replaces.
//!
//! The route hands down only the scope. A model that gives just the new text must not turn a pinned preference into a
//! passing observation, or move a memory out of its record's briefs.

use axum::http::StatusCode;
use serde_json::Value;

use super::tools::Tool;
use super::{Api, Call};

const KEPT: [&str; 4] = ["kind", "pinned", "volatility", "metadata"];

/// Fills in what `write` leaves out. The error is a problem document.
pub async fn inherit(api: &impl Api, write: &mut Call) -> Result<(), Value> {
    let Some(new) = &mut write.body else { return Ok(()) };
    let id = new["supersedes"].as_str().unwrap_or_default();
    // The verdict is not needed, so the source is not asked.
    let read = Call::get(&["v1", "memories", id], Some("on_stale=flag".to_owned()));
    let (status, old) = api.request(read).await.map_err(|cause| Tool::Correct.unanswered(&cause))?;
    match status {
        StatusCode::OK => {}
        // A key may write without reading. Whatever else is wrong with the key or the id, the write says so.
        StatusCode::BAD_REQUEST | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => return Ok(()),
        _ => return Err(Tool::Correct.refusal(status, old)),
    }

    for name in KEPT {
        keep(new, name, &old[name]);
    }
    // A memory with no `about` is listed under its first dependency, and dependencies are not kept.
    let mut dependencies = old["depends_on"].as_array().into_iter().flatten();
    if old["about"].is_null()
        && let Some(home) = dependencies.find_map(|dependency| dependency.get("entity"))
    {
        keep(new, "about", home);
    }
    Ok(())
}

fn keep(new: &mut Value, name: &str, old: &Value) {
    if new[name].is_null() && !old.is_null() {
        new[name] = old.clone();
    }
}
