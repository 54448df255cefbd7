//! The list of stale memories: how soon a memory that nobody reads is in it, and what it costs in a large store.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::copies::{About, KEEP_COPIES, copy_memories};
use super::crm::{Crm, caught_up};
use super::marking::{DEPENDENTS, with_dependents};
use super::report::Target::AtMost;
use super::warm::on_field;
use super::{Report, median, medians};
use crate::service::{Api, Driftline, PATIENCE};

const LIST: &str = "/v1/memories?freshness=stale";
/// Each of these has one memory that the service wrote.
const CUSTOMERS: usize = 1000;
/// One customer in this many changes.
const DIRTY_EVERY: usize = 20;
const LISTINGS: usize = 300;
const LONE_MEMORIES: usize = 50;
const POLL_EVERY: Duration = Duration::from_millis(10);

/// A service whose store has this many memories, with its CRM.
struct Filled {
    size: usize,
    service: Driftline,
    crm: Crm,
}

async fn remember(api: &Api, id: usize) -> Result<()> {
    api.post("/v1/memories", on_field("On Growth, with few seats.", id, "seats")).await.map(drop)
}

impl Filled {
    async fn start(size: usize) -> Result<Self> {
        let crm = Crm::create(CUSTOMERS + LONE_MEMORIES).await?;
        let (store, config) = crm.deployment().await?;
        let service = Driftline::start(&(config + KEEP_COPIES)).await?;
        caught_up(&service).await?;
        for id in 1..=CUSTOMERS {
            remember(&service.api, id).await?;
        }
        for id in (1..=CUSTOMERS).step_by(DIRTY_EVERY) {
            crm.change(id, 50).await?;
        }
        // Listing them reads their rows, after which the indexer has no more to check.
        let has_all = |page: &Value| page["results"][CUSTOMERS / DIRTY_EVERY - 1].is_object();
        service.api.until(&format!("{LIST}&limit={CUSTOMERS}"), has_all).await?;
        copy_memories(&store, size / CUSTOMERS - 1, About::Same).await?;
        Ok(Self { size, service, crm })
    }

    /// The milliseconds for a page that starts among the copies, and the total.
    async fn page_time(&self, limit: usize, depth: f64) -> Result<f64> {
        let copies = (self.size / CUSTOMERS) as f64;
        let cursor = format!("{:08x}-0000-0000-0000-000000000000", 3 + (depth * (copies - 3.0)) as usize);
        let began = Instant::now();
        let page = self.service.api.get(&format!("{LIST}&limit={limit}&cursor={cursor}")).await?;
        let time = began.elapsed().as_secs_f64() * 1e3;
        ensure!(page["total"] == self.size / DIRTY_EVERY, "the total is {}", page["total"]);
        ensure!(page["results"][limit - 1]["freshness"] == "stale", "the page is not full of stale memories");
        Ok(time)
    }
}

/// The seconds from `began` until the list, with these terms, has a result and this total.
async fn until_listed(api: &Api, terms: &str, total: usize, began: Instant) -> Result<f64> {
    loop {
        let page = api.get(&format!("{LIST}&limit=1{terms}")).await?;
        if page["results"][0].is_object() && page["total"].as_u64().context("no total")? >= total as u64 {
            return Ok(began.elapsed().as_secs_f64());
        }
        ensure!(began.elapsed() < PATIENCE * 4, "the total is {}, and not {total}", page["total"]);
        // The longer the wait, the less the polling takes from the indexer.
        tokio::time::sleep(POLL_EVERY.max(began.elapsed() / 50)).await;
    }
}

/// Changes a customer, and gives the seconds until a memory about it is listed.
async fn delay(api: &Api, crm: &Crm, id: usize) -> Result<f64> {
    let began = Instant::now();
    crm.change(id, 50).await?;
    until_listed(api, &format!("&about=customer:{id}"), 1, began).await
}

async fn listing(report: &mut Report, large: &Filled, small: &Filled) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut times_for = async |limit| {
        let pair = async || {
            let depth = rng.f64();
            Ok([large.page_time(limit, depth).await?, small.page_time(limit, depth).await?])
        };
        medians(LISTINGS, pair).await
    };
    report.compare("Stale list, 1,000,000 memories / 100,000", times_for(50).await?, "ms", AtMost(1.5));
    let [in_large, in_small] = times_for(1).await?;
    println!("  a page of one, and the total: {in_large:.2} against {in_small:.2} ms");
    Ok(())
}

async fn lone_memories(report: &mut Report, store: &Filled) -> Result<()> {
    let ids = CUSTOMERS + 1..=CUSTOMERS + LONE_MEMORIES;
    for id in ids.clone() {
        remember(&store.service.api, id).await?;
    }
    let mut rng = fastrand::Rng::with_seed(6);
    let mut delays = Vec::new();
    for id in ids {
        // So that events do not fall in step with the indexer's rounds.
        tokio::time::sleep(Duration::from_millis(rng.u64(..500))).await;
        delays.push(delay(&store.service.api, &store.crm, id).await?);
    }
    println!("  from an event to the stale list, median: {:.2} s", median(&delays));
    let longest = delays.into_iter().fold(0.0, f64::max);
    report.compare("Event to stale list, the longest / 2 s", [longest, 2.0], "s", AtMost(1.0));
    Ok(())
}

async fn many_dependents() -> Result<()> {
    let crm = Crm::create(CUSTOMERS).await?;
    let (service, _) = with_dependents(&crm).await?;
    let began = Instant::now();
    crm.change(1, 50).await?;
    let first = until_listed(&service.api, "", 1, began).await?;
    let (all, other) = tokio::join!(until_listed(&service.api, "", DEPENDENTS, began), delay(&service.api, &crm, 2));
    println!("  of {DEPENDENTS} dependents, the first is listed after {first:.2} s, and all after {:.1} s", all?);
    println!("  another entity's memory, whose event comes meanwhile, is listed after {:.2} s", other?);
    Ok(())
}

pub async fn run(report: &mut Report) -> Result<()> {
    let (large, small) = tokio::try_join!(Filled::start(1_000_000), Filled::start(100_000))?;
    listing(report, &large, &small).await?;
    drop(small);
    lone_memories(report, &large).await?;
    drop(large);
    many_dependents().await
}
