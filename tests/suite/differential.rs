//! The differential run, and proof that it can fail.

use anyhow::{Context, Result, ensure};
use driftline_tests::differential::{self, Tally};
use futures::StreamExt;

/// One for each database.
const SHORT: &str = "0..3";
const SEEDS_AT_ONCE: usize = 4;

/// `tests/run differential` sets `DRIFTLINE_DIFFERENTIAL_SEEDS`.
#[tokio::test(flavor = "multi_thread")]
async fn no_vouched_answer_is_false() -> Result<()> {
    let seeds = std::env::var("DRIFTLINE_DIFFERENTIAL_SEEDS").unwrap_or(SHORT.into());
    let (from, to) = seeds.split_once("..").context("give seeds as FROM..TO, such as 7..8 for seed 7")?;
    let seeds = from.parse::<u64>()?..to.parse()?;
    let runs = futures::stream::iter(seeds.clone()).map(async |seed| (seed, differential::run(seed, &[]).await));
    let mut runs = std::pin::pin!(runs.buffer_unordered(SEEDS_AT_ONCE));
    let mut total = Tally::default();
    let mut failed = Vec::new();
    while let Some((seed, outcome)) = runs.next().await {
        outcome.iter().for_each(|outcome| total.add(outcome.tally));
        match outcome.map_or_else(|error| Some(format!("{error:#}")), |outcome| outcome.failure) {
            Some(failure) => {
                println!("seed {seed} failed:\n{failure}\nreplay with: tests/run differential {seed}..{}\n", seed + 1);
                failed.push(seed);
            }
            None => println!("seed {seed} passed; {} answers checked so far", total.checked()),
        }
    }
    println!("{} seeds, {} answers checked: {total:?}", seeds.count(), total.checked());
    ensure!(failed.is_empty(), "these seeds failed: {failed:?}");
    ensure!(total.plain_vouched * 100 >= total.plain_asked * 99, "the plain table is not vouched for");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn without_f12_a_change_that_is_not_logged_gives_a_false_answer() -> Result<()> {
    // Every third seed is on Postgres.
    for seed in (0..30).step_by(3) {
        if differential::run(seed, &[r#"watch_interval = "0s""#]).await?.failure.is_some() {
            return Ok(());
        }
    }
    anyhow::bail!("ten seeds found nothing false")
}
