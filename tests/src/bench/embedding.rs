//! Lookups while the built-in model works through a backlog, and what that model costs.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use sqlx::PgPool;

use super::crm::Crm;
use super::load::{CONNECTIONS, Script};
use super::report::Target::AtMost;
use super::warm::Warm;
use super::{ROUNDS, Report, mebibytes, median, medians, quantile};
use crate::service::PATIENCE;
use crate::stack::eventually;

const ENTITIES: usize = 1000;
const BACKLOG: usize = 1500;
const STEADY_RATE: f64 = 2000.0;
const LENGTH: Duration = Duration::from_secs(3);
const MODEL: &str = "embeddings.model = 'sentence-transformers/all-MiniLM-L6-v2'\n";

fn p99(lookups: &Script, port: u16) -> Result<f64> {
    let (statuses, times): (Vec<_>, Vec<_>) = lookups.at(port, STEADY_RATE, LENGTH, CONNECTIONS)?.into_iter().unzip();
    ensure!(statuses.iter().all(|status| *status == 200), "a lookup failed");
    Ok(quantile(&times, 0.99))
}

async fn waiting(store: &PgPool) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT count(*) FROM vectors WHERE model = ''").fetch_one(store).await?)
}

async fn drained(store: &PgPool) -> Result<()> {
    let is_empty = async || {
        ensure!(waiting(store).await? == 0, "some wait");
        Ok(())
    };
    eventually("the backlog to be embedded", PATIENCE * 2, is_empty).await
}

pub async fn run(report: &mut Report) -> Result<()> {
    let crm = Crm::create(ENTITIES).await?;
    let mut warm = Warm::start(&crm, ENTITIES, "").await?;
    let note = |n| {
        let text = format!(
            "Call {n}: asked why the March invoice was higher than usual, and wants an answer by email this week."
        );
        format!("{}\n", json!({ "text": text, "user_id": format!("u{}", n % 15), "ground": false }))
    };
    warm.api.post("/v1/import", (0..BACKLOG).map(note).collect::<String>()).await?;
    let store = PgPool::connect(&warm.store_url).await?;
    let lookups = warm.lookups(ENTITIES, "");

    let mut resident = Vec::new();
    for settings in ["", MODEL] {
        warm.service.reconfigure(|config| config + settings).await?;
        if settings == MODEL {
            drained(&store).await?;
        }
        warm.touch(1..=ENTITIES)?;
        p99(&lookups, warm.port())?;
        resident.push(mebibytes(warm.service.process.pid(), "VmRSS")?);
    }
    println!("  resident memory: {:.0} MiB without the model, and {:.0} with it", resident[0], resident[1]);

    let round = async || {
        let at_rest = p99(&lookups, warm.port())?;
        sqlx::query("UPDATE vectors SET model = '', vector = NULL").execute(&store).await?;
        let queued = waiting(&store).await?;
        let has_begun = async || {
            ensure!(waiting(&store).await? < queued, "none is embedded yet");
            Ok(())
        };
        eventually("embedding to begin", PATIENCE, has_begun).await?;
        let (began, before) = (Instant::now(), waiting(&store).await?);
        let busy = p99(&lookups, warm.port())?;
        let after = waiting(&store).await?;
        let rate = (before - after) as f64 / began.elapsed().as_secs_f64();
        ensure!(0 < after && after < before, "the backlog did not last through the lookups, or did not move");
        drained(&store).await?;
        Ok([busy, at_rest, rate])
    };
    let [busy, at_rest, rate] = medians(ROUNDS, round).await?;
    report.compare("Lookups' p99, while a backlog is embedded / at rest", [busy, at_rest], "ms", AtMost(1.5));
    println!("  {rate:.0} memories a second are embedded meanwhile");

    let mut times = Vec::new();
    for _ in 0..200 {
        let began = Instant::now();
        let hits =
            warm.api.post("/v1/memories/search", json!({ "query": "a surprising bill", "user_id": "u1" })).await?;
        ensure!(hits["mode"] == "hybrid", "{hits}");
        times.push(began.elapsed().as_secs_f64() * 1e3);
    }
    println!("  a search by meaning among 100 memories takes {:.1} ms", median(&times));
    Ok(())
}
