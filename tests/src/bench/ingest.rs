//! Ingest from Kafka, against raw batched upserts and against a consumer with one transaction an event.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sqlx::{Connection, Executor, PgConnection};

use super::consumer::Consumer;
use super::crm::{Crm, row};
use super::load::SPELL;
use super::report::Target::AtLeast;
use super::{ROUNDS, Report, medians};
use crate::service::{Driftline, PATIENCE};
use crate::stack::Postgres;

pub const BATCH: usize = 2000;
pub const UPSERT: &str = "INSERT INTO rows VALUES ($1, $2::jsonb) ON CONFLICT (id) DO UPDATE SET row = excluded.row";
const UPSERTS: &str = "INSERT INTO rows SELECT id, row::jsonb FROM unnest($1::text[], $2::text[]) AS new (id, row) ON CONFLICT (id) DO UPDATE SET row = excluded.row";

/// The URL of a database with an empty table `rows`, and a connection to it.
pub async fn table() -> Result<(String, PgConnection)> {
    let url = Postgres::shared().await.fresh_database().await?;
    let mut db = PgConnection::connect(&url).await?;
    db.execute(r#"CREATE TABLE rows (id text COLLATE "C" PRIMARY KEY, row jsonb NOT NULL)"#).await?;
    db.execute("CHECKPOINT").await?;
    Ok((url, db))
}

/// Events a second into an empty store.
pub async fn driftline(crm: &Crm) -> Result<f64> {
    catch_up(crm, &crm.deployment().await?.1).await
}

/// Events a second for a backlog of one event a row, from the first commit that is seen to the last.
async fn catch_up(crm: &Crm, config: &str) -> Result<f64> {
    Postgres::shared().await.execute("postgres", "CHECKPOINT").await?;
    let mut service = Driftline::start(config).await?;
    let started = Instant::now();
    let mut first = None;
    loop {
        tokio::time::sleep(Duration::from_millis(20)).await;
        ensure!(started.elapsed() < PATIENCE * 4, "ingest did not finish");
        let applied = service.api.metric("driftline_feed_records_total", &["applied"]).await?;
        if applied >= BATCH as f64 {
            let (began, before) = *first.get_or_insert((Instant::now(), applied));
            if applied >= crm.size as f64 {
                let rate = (applied - before) / began.elapsed().as_secs_f64();
                service.process.terminate().await?;
                return Ok(rate);
            }
        }
    }
}

/// The rows are made beforehand, so this is Postgres's work alone.
async fn raw_upserts(db: &mut PgConnection, size: usize, seats: usize) -> Result<f64> {
    let (ids, rows): (Vec<_>, Vec<_>) = (1..=size).map(|id| (id.to_string(), row(id, seats))).unzip();
    db.execute("CHECKPOINT").await?;
    let began = Instant::now();
    for (ids, rows) in ids.chunks(BATCH).zip(rows.chunks(BATCH)) {
        sqlx::query(UPSERTS).bind(ids).bind(rows).execute(&mut *db).await?;
    }
    Ok(size as f64 / began.elapsed().as_secs_f64())
}

async fn one_by_one(crm: &Crm) -> Result<f64> {
    let (_, mut db) = table().await?;
    let apply = async |rows: Vec<(String, Box<serde_json::value::RawValue>)>| {
        for (id, row) in rows {
            sqlx::query(UPSERT).bind(id).bind(row.get()).execute(&mut db).await?;
        }
        Ok(())
    };
    Consumer::rate(crm, 1, SPELL, apply).await
}

pub async fn run(report: &mut Report) -> Result<()> {
    let crm = Crm::create(100_000).await?;
    let round = async || {
        Ok([driftline(&crm).await?, raw_upserts(&mut table().await?.1, crm.size, 0).await?, one_by_one(&crm).await?])
    };
    let [ours, raw, single] = medians(ROUNDS, round).await?;
    report.compare("Ingest / raw batched upserts", [ours, raw], "a second", AtLeast(0.5));
    report.compare("Ingest / one transaction an event", [ours, single], "a second", AtLeast(10.0));

    let (_, config) = crm.deployment().await?;
    let (_, mut db) = table().await?;
    catch_up(&crm, &config).await?;
    raw_upserts(&mut db, crm.size, 0).await?;
    let mut seats = 0;
    let round = async || {
        seats += 1;
        crm.announce_all(seats).await?;
        Ok([catch_up(&crm, &config).await?, raw_upserts(&mut db, crm.size, seats).await?])
    };
    report.compare("Ingest of updates / raw batched upserts", medians(ROUNDS, round).await?, "a second", AtLeast(0.5));
    Ok(())
}
