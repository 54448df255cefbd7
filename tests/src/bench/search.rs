//! One user's search, and a page of the tenant's list, in a store of 100,000 memories and in one of 1,000,000.
//!
//! 100 users' memories are imported. The rest are copies of those rows under other users and ids, made in SQL.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use sqlx::{AssertSqlSafe, PgPool, SqlitePool};

use super::report::Target::AtMost;
use super::{ROUNDS, Report, median, medians};
use crate::service::{Driftline, PATIENCE};
use crate::stack::{Scratch, eventually};
use crate::world::Storage;

const USERS: usize = 100;
const EACH: usize = 100;
const SEARCHES: usize = 2000;

/// Words of a 5,000-word vocabulary, the n-th about n times rarer than the first.
fn words(rng: &mut fastrand::Rng, count: usize) -> String {
    (0..count).map(|_| format!("w{}", super::load::zipf(rng, 5000))).collect::<Vec<_>>().join(" ")
}

fn copies(count: usize) -> String {
    let copy = |table: &str, columns: &str, order: &str| {
        format!(
            "WITH RECURSIVE copies (k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM copies WHERE k < {count}) \
             INSERT INTO {table} SELECT tenant, {columns} FROM {table} CROSS JOIN copies ORDER BY {order};"
        )
    };
    [
        copy("entries", "id || k, chain || k, NULL, author, at, fingerprint || k", "2"),
        copy("bodies", "entry || k, body", "2"),
        copy("groundings", "entry || k, grounding", "2"),
        copy("vectors", "entry || k, model, vector", "2"),
        copy(
            "chains",
            "chain || k, entry || k, state, subject, user_id || '-' || k, agent_id, run_id, topic, turn, rank",
            "2",
        ),
        copy("terms", "user_id || '-' || k, term, entry || k, count, length", "4"),
        // A trigger has queued each copy, though its original left the indexer nothing to do.
        "DELETE FROM jobs;".into(),
    ]
    .concat()
}

/// Waits until the imports are grounded and judged. The gauge is taken once a second, so it must stay at zero for longer.
async fn indexed(service: &Driftline) -> Result<()> {
    let stays_empty = async || {
        for _ in 0..3 {
            let queued = service.api.metric("driftline_queued_memories", &[]).await?;
            ensure!(queued == 0.0, "{queued} memories are queued");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    };
    eventually("the indexer to rest", PATIENCE * 4, stays_empty).await
}

async fn filled(storage: Storage, size: usize) -> Result<(Driftline, Scratch)> {
    let (folder, mut rng) = (Scratch::new("bench")?, fastrand::Rng::with_seed(1));
    let url = storage.create(&folder).await?;
    let mut service = Driftline::start(&format!("store.url = '{url}'\nmemory.consolidate_every = '0s'")).await?;
    for user in 0..USERS {
        let lines: String = (0..EACH).map(|_| json!({ "text": words(&mut rng, 10) }).to_string() + "\n").collect();
        service.api.post(&format!("/v1/import?user_id=u{user}"), lines).await?;
    }
    indexed(&service).await?;
    service.process.terminate().await?;
    let sql = copies(size / (USERS * EACH) - 1);
    match storage {
        Storage::Sqlite => {
            let (pool, sql) = (SqlitePool::connect(&url).await?, format!("PRAGMA cache_size = -2000000; {sql}"));
            sqlx::raw_sql(AssertSqlSafe(sql)).execute(&pool).await?;
            pool.close().await;
        }
        Storage::Postgres => {
            let pool = PgPool::connect(&url).await?;
            for sql in [&sql, "VACUUM ANALYZE", "CHECKPOINT"] {
                sqlx::raw_sql(AssertSqlSafe(sql)).execute(&pool).await?;
            }
        }
    }
    service.start_again().await?;
    Ok((service, folder))
}

async fn page_time(service: &Driftline) -> Result<f64> {
    let began = Instant::now();
    let page = service.api.get("/v1/memories?limit=100").await?;
    ensure!(page["results"][99].is_object(), "too few memories: {page}");
    Ok(began.elapsed().as_secs_f64() * 1e3)
}

pub async fn run(report: &mut Report) -> Result<()> {
    for storage in [Storage::Sqlite, Storage::Postgres] {
        let stores = [filled(storage, 100_000).await?, filled(storage, 1_000_000).await?];
        let (mut rng, mut times) = (fastrand::Rng::with_seed(2), [Vec::new(), Vec::new()]);
        for _ in 0..SEARCHES {
            let request =
                json!({ "query": format!("w1 {}", words(&mut rng, 3)), "user_id": format!("u{}", rng.usize(..USERS)) });
            for ((service, _), times) in stores.iter().zip(&mut times) {
                let began = Instant::now();
                let hits = service.api.post("/v1/memories/search", &request).await?;
                times.push(began.elapsed().as_secs_f64() * 1e3);
                ensure!(hits["results"][9].is_object(), "too few hits: {hits}");
            }
        }
        let name = format!("Search on {storage:?}, 1,000,000 memories / 100,000");
        report.compare(&name, [median(&times[1]), median(&times[0])], "ms", AtMost(1.5));
        let pages = async || Ok([page_time(&stores[1].0).await?, page_time(&stores[0].0).await?]);
        let [large, small] = medians(ROUNDS, pages).await?;
        println!("  a page of 100 from the list of all: {large:.1} against {small:.1} ms");
    }
    Ok(())
}
