//! F12 against real databases and real Debezium: ordinary set-ups under which changes have no event.

mod connector;
mod mysql;
mod postgres;

use anyhow::Result;
use driftline_tests::streamed::Streamed;
use driftline_tests::world::{now, time};
use serde_json::Value;

/// Whether the feed vouches for the entity as of now, with reader values and with feed values. `entity` is `table/id`.
async fn vouched(crm: &Streamed<'_>, entity: &str) -> Result<[bool; 2]> {
    let present = now();
    crm.catch_up().await?;
    let mut both = [false; 2];
    for (way, is_vouched) in ["_reader/", "_feed/"].into_iter().zip(&mut both) {
        let answer = crm.service.api.look(&format!("{}?on_stale=flag", entity.replacen('/', way, 1))).await?;
        let is_trusted = answer["freshness"] == "fresh" || answer["freshness"] == "gone";
        *is_vouched = is_trusted && time(&answer["as_of"])? >= present;
    }
    Ok(both)
}

/// Has the reader read it anew, late enough for the feed to extend that read.
async fn read(crm: &Streamed<'_>, entity: &str) -> Result<Value> {
    crm.settle().await?;
    crm.service.api.look(&format!("{}?max_age=0s", entity.replacen('/', "_reader/", 1))).await
}

/// Waits for this state of the source's health, and gives its cause and remedy.
async fn health(crm: &Streamed<'_>, state: &str) -> Result<String> {
    let status = crm.until("/v1/status", |status| status["sources"][0]["health"]["state"] == state).await?;
    Ok(status["sources"][0]["health"].to_string())
}

async fn finds(crm: &Streamed<'_>, words: &str) -> Result<()> {
    crm.until("/v1/status", |status| status["sources"][0]["setup"]["findings"].to_string().contains(words))
        .await
        .map(drop)
}
