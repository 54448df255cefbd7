//! The time from a record in Kafka to a stale answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use rdkafka::Offset;
use serde_json::Value;
use sqlx::postgres::PgListener;
use sqlx::{AssertSqlSafe, PgPool};

use super::consumer::Consumer;
use super::copies::{About, KEEP_COPIES, copy_memories};
use super::crm::{Crm, caught_up};
use super::report::Target::AtMost;
use super::warm::on_field;
use super::{ROUNDS, Report, ingest, median, medians, quantile};
use crate::service::{Driftline, PATIENCE};

const EVENTS: usize = 5000;
const GAP: Duration = Duration::from_millis(1);
pub const DEPENDENTS: usize = 100_000;

/// The ids of entities as they go stale, in groups.
type Notices = BoxStream<'static, Result<Vec<usize>>>;

/// A replica sends a notice only once its lookups say stale.
async fn notices(service: &Driftline) -> Result<Notices> {
    // The limit is on the whole stream, which outlasts any one wait.
    let request = service.api.request(reqwest::Method::GET, "/v1/changes").timeout(PATIENCE * 10);
    let stream = request.send().await?.bytes_stream();
    let mut text = String::new();
    let ids = stream.map(move |chunk| {
        text += str::from_utf8(&chunk?)?;
        let whole: String = text.drain(..text.rfind("\n\n").unwrap_or_default()).collect();
        // The indexer's `memory` events name entities too.
        let notices = whole.split("event: ").filter(|event| event.starts_with("stale"));
        let ids = notices.filter_map(|notice| notice.split_once("customer:")?.1.split('"').next());
        ids.map(|id| Ok(id.parse()?)).collect()
    });
    Ok(ids.boxed())
}

/// Sends an event for each id at a fixed rate, and gives the milliseconds from when each was due until its notice.
async fn delays(crm: &Crm, ids: Vec<usize>, notices: &mut Notices) -> Result<Vec<f64>> {
    let (feed, began, seats) = (crm.feed.clone(), Instant::now() + GAP, fastrand::usize(1..1 << 30));
    let schedule: Vec<_> = ids.into_iter().zip((0..).map(|n| began + GAP * n)).collect();
    let mut due: HashMap<_, _> = schedule.iter().copied().collect();
    let sender = tokio::task::spawn_blocking(move || {
        schedule.into_iter().try_for_each(|(id, due)| {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            feed.announce(id, seats)
        })
    });
    let mut delays = Vec::new();
    while !due.is_empty() {
        let ids = tokio::time::timeout(PATIENCE, notices.try_next()).await??.context("the notices ended")?;
        delays.extend(ids.iter().filter_map(|id| due.remove(id)).map(|due| due.elapsed().as_secs_f64() * 1e3));
    }
    sender.await?.map(|()| delays)
}

async fn steady(crm: &Crm, notices: &mut Notices) -> Result<[f64; 2]> {
    delays(crm, (EVENTS + 1..=EVENTS + 500).collect(), notices).await?;
    let delays = delays(crm, (1..=EVENTS).collect(), notices).await?;
    Ok([median(&delays), quantile(&delays, 0.99)])
}

async fn by_driftline(crm: &Crm, config: &str) -> Result<[f64; 2]> {
    let (mut ingest, api) = (Driftline::start_as("ingest", config).await?, Driftline::start_as("api", config).await?);
    caught_up(&api).await?;
    let figures = steady(crm, &mut notices(&api).await?).await?;
    ingest.process.terminate().await?;
    Ok(figures)
}

/// One statement an event, which commits its row and notifies.
async fn by_bare_consumer(crm: &Crm) -> Result<[f64; 2]> {
    let ((url, mut db), consumer) = (ingest::table().await?, Consumer::of(crm, Offset::End).await?);
    let mut listener = PgListener::connect(&url).await?;
    listener.listen("stale").await?;
    // It finds the topic's end before anything is sent.
    for _ in 0..50 {
        consumer.next(1)?;
    }
    let (done, runtime) = (Arc::new(AtomicBool::new(false)), tokio::runtime::Handle::current());
    let (stop, sql) = (done.clone(), format!("WITH saved AS ({}) SELECT pg_notify('stale', $1)", ingest::UPSERT));
    let consuming = tokio::task::spawn_blocking(move || {
        while !stop.load(Ordering::Relaxed) {
            for (id, row) in consumer.next(1)? {
                runtime.block_on(sqlx::query(AssertSqlSafe(&*sql)).bind(id).bind(row.get()).execute(&mut db))?;
            }
        }
        anyhow::Ok(())
    });
    let figures =
        steady(crm, &mut listener.into_stream().map(|notice| Ok(vec![notice?.payload().parse()?])).boxed()).await;
    done.store(true, Ordering::Relaxed);
    consuming.await?.and(figures)
}

pub async fn run(report: &mut Report) -> Result<()> {
    let crm = Crm::create(EVENTS * 2).await?;
    let (_, config) = crm.deployment().await?;
    let round = async || {
        let ([ours, our_p99], [bare, bare_p99]) = (by_driftline(&crm, &config).await?, by_bare_consumer(&crm).await?);
        Ok([ours, bare, our_p99, bare_p99])
    };
    let [ours, bare, our_p99, bare_p99] = medians(ROUNDS, round).await?;
    report.compare("Kafka to stale, median / a bare consumer", [ours, bare], "ms", AtMost(3.0));
    report.compare("Kafka to stale, p99 / a bare consumer", [our_p99, bare_p99], "ms", AtMost(3.0));

    among_dependents(report, &crm).await
}

/// A service, and its store, in which customer 1's `seats` has many dependents and customer 2's has one.
pub async fn with_dependents(crm: &Crm) -> Result<(Driftline, PgPool)> {
    let (store, config) = crm.deployment().await?;
    let service = Driftline::start(&(config + KEEP_COPIES)).await?;
    caught_up(&service).await?;
    service.api.post("/v1/memories", on_field("Has few seats.", 1, "seats")).await?;
    copy_memories(&store, DEPENDENTS - 1, About::Same).await?;
    service.api.post("/v1/memories", on_field("Has few seats.", 2, "seats")).await?;
    Ok((service, PgPool::connect(&store).await?))
}

async fn among_dependents(report: &mut Report, crm: &Crm) -> Result<()> {
    let (service, store) = with_dependents(crm).await?;
    let mut notices = notices(&service).await?;
    let [at_rest] = medians(200, async || Ok([delays(crm, vec![2], &mut notices).await?[0]])).await?;
    let pair =
        async || Ok([delays(crm, vec![1], &mut notices).await?[0], delays(crm, vec![2], &mut notices).await?[0]]);
    let times = medians(1000, pair).await?;
    drop(notices);

    // The events so far left the table as it was, so a read of it would clear the memories.
    crm.change(1, 50).await?;
    crm.change(2, 50).await?;
    let has_all = |page: &Value| page["total"] == DEPENDENTS + 1;
    service.api.until("/v1/memories?freshness=stale&on_stale=flag&limit=1", has_all).await?;
    let jobs: i64 = sqlx::query_scalar("SELECT count(*) FROM jobs").fetch_one(&store).await?;
    report.compare("Marking, 100,000 dependents / one", times, "ms", AtMost(1.2));
    println!("  with one, before the indexer has the 100,000 to follow: {at_rest:.2} ms; it is left with {jobs} jobs");
    Ok(())
}
