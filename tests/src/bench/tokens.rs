//! Warm lookups by callers who are each held to a customer, against the same lookups with a key.

use anyhow::{Context, Result};
use serde_json::json;

use super::crm::Crm;
use super::load::{Script, http};
use super::report::Target::AtLeast;
use super::warm::{Warm, ids};
use super::{ROUNDS, Report, medians};

const CONVERSATIONS: usize = 5000;
const REQUESTS: usize = 200_000;

pub async fn run(report: &mut Report) -> Result<()> {
    let crm = Crm::create(CONVERSATIONS).await?;
    let warm = Warm::start(&crm, CONVERSATIONS, "").await?;
    warm.touch(1..=CONVERSATIONS)?;
    let mut tokens = Vec::new();
    for id in 1..=CONVERSATIONS {
        let made = warm.api.post("/v1/tokens", json!({ "entity": format!("customer:{id}") })).await?;
        tokens.push(made["token"].as_str().context("no token")?.to_owned());
    }
    let lookup = |id: usize, key: &str| http("GET", &format!("/v1/knowledge/customer/{id}"), key, "");
    let held: Script = ids(CONVERSATIONS).take(REQUESTS).map(|id| lookup(id, &tokens[id - 1])).collect();
    let keyed: Script = ids(CONVERSATIONS).take(REQUESTS).map(|id| lookup(id, &warm.key)).collect();
    let rates = medians(ROUNDS, async || Ok([held.rate(warm.port())?, keyed.rate(warm.port())?])).await?;
    report.compare("Warm lookups with tokens / with a key", rates, "a second", AtLeast(0.8));
    Ok(())
}
