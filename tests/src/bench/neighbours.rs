//! A quiet tenant's lookups, alone and while another tenant imports or floods the replica.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::crm::Crm;
use super::load::{BATCH_CONNECTIONS, Script, http};
use super::report::Target::AtMost;
use super::warm::Warm;
use super::{Report, medians, quantile};
use crate::service::Api;

const ENTITIES: usize = 1000;
const QUIET_RATE: f64 = 200.0;
const LENGTH: Duration = Duration::from_secs(4);
const IMPORTED_AT_ONCE: usize = 3000;

/// The p99 in milliseconds. A refusal fails the benchmark.
fn p99(lookups: &Script, port: u16) -> Result<f64> {
    let (statuses, times): (Vec<_>, Vec<_>) = lookups.at(port, QUIET_RATE, LENGTH, 16)?.into_iter().unzip();
    ensure!(statuses.iter().all(|status| *status == 200), "a quiet tenant's lookup was refused");
    Ok(quantile(&times, 0.99))
}

/// The same, while `noise` runs again and again.
fn p99_beside(lookups: &Script, port: u16, noise: impl Fn() -> Result<()> + Sync) -> Result<f64> {
    let done = AtomicBool::new(false);
    let keep_making_noise = || {
        while !done.load(Ordering::Relaxed) {
            noise()?;
        }
        anyhow::Ok(())
    };
    std::thread::scope(|scope| {
        let noisy = scope.spawn(keep_making_noise);
        let figure = p99(lookups, port);
        done.store(true, Ordering::Relaxed);
        noisy.join().expect("the load does not panic").and(figure)
    })
}

pub async fn run(report: &mut Report) -> Result<()> {
    let crm = Crm::create(ENTITIES).await?;
    let quiet_tenant = format!(
        "sources.quiet = {{ tenant = 'quiet', reader.url = '{}' }}
        entities.client = {{ source = 'quiet', table = 'customers', key = 'id', expose = 'all', volatility = 'slow' }}\n",
        crm.url
    );
    let warm = Warm::start(&crm, ENTITIES, &quiet_tenant).await?;
    warm.touch(1..=ENTITIES)?;
    let port = warm.port();
    let key = warm.service.cli(&["keys", "create", "--tenant", "quiet"]).await?;
    let lookups: Script = (1..=100).map(|id| http("GET", &format!("/v1/knowledge/client/{id}"), &key, "")).collect();
    Api::new(warm.api.url.clone())?
        .with_key(&key)
        .until("/v1/knowledge/client/1", |answer| answer["freshness"] == "fresh")
        .await?;
    lookups.play(port, 4)?;

    let batch: Vec<_> = (1..=100).map(|id| json!({ "entity": format!("customer:{id}") })).collect();
    let batches: Script = [warm.post("/v1/knowledge/batch", &json!({ "lookups": batch }))].into_iter().collect();
    let flood = || batches.rate_with(port, BATCH_CONNECTIONS).map(drop);
    let [flooded, alone] = medians(3, async || Ok([p99_beside(&lookups, port, flood)?, p99(&lookups, port)?])).await?;
    report.compare("A quiet tenant's p99, beside a flood / alone", [flooded, alone], "ms", AtMost(3.0));

    let own_key = &warm.key;
    let import = || {
        let note = |n| json!({ "text": format!("Call c{}: is in Lisbon.", fastrand::u64(..)), "about": format!("customer:{}", 1 + n % ENTITIES) });
        let file: String = (0..IMPORTED_AT_ONCE).map(|n| format!("{}\n", note(n))).collect();
        Script::from_iter([http("POST", "/v1/import", own_key, &file)]).play(port, 1).map(drop)
    };
    let [importing] = medians(3, async || Ok([p99_beside(&lookups, port, import)?])).await?;
    report.compare("A quiet tenant's p99, beside imports / alone", [importing, alone], "ms", AtMost(3.0));
    Ok(())
}
