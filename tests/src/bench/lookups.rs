//! Warm lookups against bare axum, Postgres and Redis, and the same in a store ten times the size.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::baselines::Baseline;
use super::crm::Crm;
use super::load::{BATCH_CONNECTIONS, CONNECTIONS};
use super::redis::Redis;
use super::report::Target::{AtLeast, AtMost};
use super::warm::{WORKING_SET, Warm};
use super::{ROUNDS, Report, ingest, mebibytes, medians, quantile};

const STEADY_RATE: f64 = 5000.0;
const MILLION: usize = 1_000_000;

pub async fn warmed(crm: &Crm) -> Result<Warm> {
    let warm = Warm::start(crm, WORKING_SET, "").await?;
    warm.touch(1..=crm.size)?;
    Ok(warm)
}

pub async fn run(report: &mut Report) -> Result<()> {
    let crm = Crm::create(WORKING_SET).await?;
    let warm = warmed(&crm).await?;
    let answer = warm.answer().await?;
    let (bare, postgres, redis) =
        (Baseline::bare(&answer).await?, Baseline::on_postgres(&answer).await?, Redis::start(&answer).await?);
    let (lookups, batches, gets) = (warm.lookups(WORKING_SET, ""), warm.batches(), Redis::gets());
    let round = async || {
        let [ours, bare, postgres] = [warm.port(), bare.port, postgres.port].map(|port| lookups.rate(port));
        Ok([
            ours?,
            bare?,
            postgres?,
            batches.rate_with(warm.port(), BATCH_CONNECTIONS)? * 100.0,
            gets.rate(redis.server.port)?,
        ])
    };
    let [ours, by_axum, by_postgres, batched, by_redis] = medians(ROUNDS, round).await?;
    let entities = warm.api.metric("driftline_cached_entities", &[]).await?;
    let each = warm.api.metric("driftline_cached_bytes", &[]).await? / entities;
    println!("  an answer is {} bytes, and {entities} entities are cached", answer.len());
    report.compare("A cached entity / 2 KB", [each, 2000.0], "bytes", AtMost(1.0));
    let peak = mebibytes(warm.service.process.pid(), "VmHWM")?;
    report.compare("Peak memory under lookups / 300 MiB", [peak, 300.0], "MiB", AtMost(1.0));
    report.compare("Warm lookups / bare axum", [ours, by_axum], "a second", AtLeast(0.7));
    report.compare("Warm lookups / axum reading Postgres", [ours, by_postgres], "a second", AtLeast(5.0));
    report.compare("Entities in batches / Redis GETs", [batched, by_redis], "a second", AtLeast(2.0));

    let p99 = |port| {
        let (statuses, times): (Vec<_>, Vec<_>) =
            lookups.at(port, STEADY_RATE, Duration::from_secs(3), CONNECTIONS)?.into_iter().unzip();
        ensure!(statuses.iter().all(|status| *status == 200));
        Ok(quantile(&times, 0.99))
    };
    let [ours, by_axum] = medians(ROUNDS, async || Ok([p99(warm.port())?, p99(bare.port)?])).await?;
    println!("  p99 at {STEADY_RATE} lookups a second: {ours:.2} ms, and bare axum {by_axum:.2} ms");
    Ok(())
}

pub async fn at_scale(report: &mut Report) -> Result<()> {
    let (small, large) = (Crm::create(WORKING_SET).await?, Crm::create(MILLION).await?);
    let rates = medians(3, async || Ok([ingest::driftline(&large).await?, ingest::driftline(&small).await?])).await?;
    report.compare("Ingest, 1,000,000 entities / 100,000", rates, "a second", AtLeast(0.7));

    let (small, large) = (warmed(&small).await?, warmed(&large).await?);
    let lookups = [large.lookups(MILLION, ""), small.lookups(WORKING_SET, "")];
    let rates = medians(ROUNDS, async || Ok([lookups[0].rate(large.port())?, lookups[1].rate(small.port())?])).await?;
    report.compare("Lookups, 1,000,000 entities / 100,000", rates, "a second", AtLeast(0.7));
    drop(small);

    let peak = mebibytes(large.service.process.pid(), "VmHWM")?;
    report.compare("Peak memory with the default cache / 300 MiB", [peak, 300.0], "MiB", AtMost(1.0));
    Ok(())
}
