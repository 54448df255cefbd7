//! F8, F9 and F11 to F13 with written events: a feed is trusted no further than its evidence reaches.

mod audits;
mod cascades;
mod commits;
mod encodings;
mod origins;
mod snapshots;
mod spellings;

use anyhow::Result;
use driftline_tests::world::{Event, World};
use serde_json::{Value, json};

use crate::STORAGE;

/// Feed values, with no reader for the auditor to use.
async fn feed_only() -> Result<World> {
    World::start_with(STORAGE, "feed", without_reader).await
}

fn without_reader(config: String) -> String {
    config.lines().filter(|line| !line.starts_with("reader =")).collect::<Vec<_>>().join("\n")
}

/// The verdict on what is known already, once the frontier has reached the present.
async fn verdict(world: &World, what: &str) -> Result<Value> {
    world.settle().await?;
    let separator = if what.contains('?') { '&' } else { '?' };
    Ok(world.api.look(&format!("{what}{separator}on_stale=flag")).await?["freshness"].take())
}

async fn last_doubt(world: &World, ty: usize) -> Result<Value> {
    Ok(world.api.get("/v1/status").await?["sources"][0]["types"][ty]["last_doubt"].take())
}

/// As MySQL's connector sends it, from this place in the log.
fn from_mysql(event: Event, pos: u64, row: u64) -> Event {
    let mut event = event.with("/source/connector", "mysql").with("/source/file", "binlog.000001");
    event = event.with("/source/pos", pos).with("/source/row", row).with("/source/server_id", 1);
    event.with("/source/db", "public").with("/source/schema", json!(null))
}
