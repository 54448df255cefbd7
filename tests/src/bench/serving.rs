//! The work that reaches the store, against what Postgres can do by itself: lookups that miss, writes and imports.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sqlx::{Connection, Executor, PgConnection};

use super::baselines::{Baseline, answers_in_postgres};
use super::crm::Crm;
use super::load::{CONNECTIONS, SPELL, Script};
use super::report::Target::AtLeast;
use super::warm::{WORKING_SET, Warm, on_field};
use super::{ROUNDS, Report, medians};
use crate::stack::{Postgres, Scratch, eventually};

const WRITERS: usize = 32;
/// Few enough for the default cache.
const WRITTEN_ABOUT: usize = 2000;
const WRITES_A_ROUND: usize = 3000;

/// Transactions a second, with prepared statements.
async fn pgbench(url: &str, clients: usize, script: &str) -> Result<f64> {
    let folder = Scratch::new("pgbench")?;
    folder.write("script.sql", script)?;
    let mut command = tokio::process::Command::new(Postgres::shared().await.bin_dir().join("pgbench"));
    command.args(["-n", "-M", "prepared", "-c", &clients.to_string(), "-T", &SPELL.as_secs().to_string(), "-f"]);
    let output = command.arg(folder.join("script.sql")).arg(url).output().await?;
    ensure!(output.status.success(), "pgbench failed: {}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout)?;
    let rate = text.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
    Ok(rate.context("pgbench gave no rate")?.parse()?)
}

pub async fn misses(report: &mut Report) -> Result<()> {
    let crm = Crm::create(WORKING_SET).await?;
    let mut warm = Warm::start(&crm, WORKING_SET, "").await?;
    warm.touch(1..=crm.size)?;
    let answers = answers_in_postgres(&warm.answer().await?).await?;
    let axum = Baseline::bare(&answers).await?;
    let read = format!("\\set id random(1, {WORKING_SET})\nSELECT answer FROM answers WHERE id = :id;\n");
    let lookups = warm.each_once(WORKING_SET);
    let round = async || {
        // A restart empties the cache, and a round is too short to come to an entity twice.
        warm.service.reconfigure(|config| config).await?;
        let ours = lookups.rate(warm.port())?;
        Ok([ours, lookups.rate(axum.port)?, pgbench(&answers, CONNECTIONS / 4, &read).await?])
    };
    let [ours, by_axum, by_pgbench] = medians(ROUNDS, round).await?;
    report.compare("Lookups that miss / axum reading Postgres", [ours, by_axum], "a second", AtLeast(0.6));
    report.compare("Lookups that miss / pgbench's read", [ours, by_pgbench], "a second", AtLeast(0.25));
    Ok(())
}

/// The rate of a round's writes: until they are answered, and until the indexer has caught up with them.
async fn until_indexed(warm: &Warm, work: impl AsyncFnOnce() -> Result<()>) -> Result<[f64; 2]> {
    let began = Instant::now();
    work().await?;
    let answered = began.elapsed();
    let is_idle = async || {
        ensure!(warm.store.backlog().await.is_ok_and(|backlog| backlog.to_judge + backlog.to_ground == 0));
        Ok(())
    };
    eventually("the indexer", crate::service::PATIENCE, is_idle).await?;
    Ok([answered, began.elapsed()].map(|time| WRITES_A_ROUND as f64 / time.as_secs_f64()))
}

pub async fn writes(report: &mut Report) -> Result<()> {
    let crm = Crm::create(WRITTEN_ABOUT).await?;
    let warm = Warm::start(&crm, WRITTEN_ABOUT, "").await?;
    warm.touch(1..=crm.size)?;
    let rows = Postgres::shared().await.fresh_database().await?;
    PgConnection::connect(&rows).await?.execute("CREATE TABLE notes (id bigserial PRIMARY KEY, text text)").await?;
    let insert = "INSERT INTO notes (text) VALUES ('On Growth, so may want the SSO add-on.');\n";

    let mut written = 0;
    let mut notes = |make: fn(&str, usize) -> Value| -> Vec<Value> {
        let first = written;
        written += WRITES_A_ROUND;
        (first..written).map(|n| make(&format!("Call c{n}:"), 1 + n % WRITTEN_ABOUT)).collect()
    };
    let declared = |start: &str, id| on_field(&format!("{start} may want the SSO add-on."), id, "plan");
    let prose =
        |start: &str, id| json!({ "text": format!("{start} is in Lisbon."), "about": format!("customer:{id}") });
    let one_by_one = async |notes: Vec<Value>| {
        let script: Script = notes.iter().map(|note| warm.post("/v1/memories", note)).collect();
        until_indexed(&warm, async || script.play(warm.port(), WRITERS).map(drop)).await
    };
    let round = async || {
        let [declared, declared_and_indexed] = one_by_one(notes(declared)).await?;
        let [single, single_and_indexed] = one_by_one(notes(prose)).await?;
        let file: String = notes(prose).iter().map(|note| format!("{note}\n")).collect();
        let [imported, imported_and_indexed] =
            until_indexed(&warm, async || warm.api.post("/v1/import", file).await.map(drop)).await?;
        let inserts = pgbench(&rows, WRITERS, insert).await?;
        Ok([declared, single, imported, inserts, declared_and_indexed, single_and_indexed, imported_and_indexed])
    };
    let [declared, prose, imported, inserts, indexed @ ..] = medians(ROUNDS, round).await?;
    report.compare("Writes with a dependency / pgbench's insert", [declared, inserts], "a second", AtLeast(0.15));
    report.compare("Prose writes / writes with a dependency", [prose, declared], "a second", AtLeast(0.7));
    report.compare("Imported prose / prose writes", [imported, prose], "a second", AtLeast(2.0));
    println!("  until all are grounded and indexed, the three rates are {indexed:.0?} a second");
    Ok(())
}
