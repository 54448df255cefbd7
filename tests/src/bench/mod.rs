//! Benchmarks. Each runs its contenders in turn, several times, and reports medians and their ratio.

mod baselines;
mod chart;
mod consumer;
mod copies;
mod crm;
mod embedding;
mod hazelcast;
mod ingest;
mod load;
mod lookups;
mod marking;
mod neighbours;
mod overload;
mod peers;
mod reads;
mod redis;
mod report;
mod retail;
mod search;
mod serving;
mod stale;
mod tokens;
mod warm;

use anyhow::{Result, ensure};
use report::Report;

const NAMES: [&str; 15] = [
    "lookups",
    "tokens",
    "misses",
    "writes",
    "ingest",
    "marking",
    "stale",
    "reads",
    "scale",
    "peers",
    "search",
    "overload",
    "neighbours",
    "embedding",
    "retail",
];
/// It needs data from outside the repository.
const ONLY_IF_NAMED: &str = "retail";
const ROUNDS: usize = 5;

/// Runs these, or the default set if none is named. A run of that set draws the chart.
pub async fn run(names: &[String]) -> Result<()> {
    if let [command, port, what] = names
        && command == baselines::COMMAND
    {
        return baselines::serve(port.parse()?, what).await;
    }
    ensure!(names.iter().all(|name| NAMES.contains(&&**name)), "the benchmarks are: {}", NAMES.join(", "));
    let (mut report, mut failed) = (Report::default(), Vec::new());
    let is_wanted =
        |name: &&str| names.iter().any(|wanted| wanted == name) || names.is_empty() && *name != ONLY_IF_NAMED;
    for name in NAMES.into_iter().filter(is_wanted) {
        println!("\n{name}");
        let outcome = match name {
            "lookups" => lookups::run(&mut report).await,
            "tokens" => tokens::run(&mut report).await,
            "misses" => serving::misses(&mut report).await,
            "writes" => serving::writes(&mut report).await,
            "ingest" => ingest::run(&mut report).await,
            "marking" => marking::run(&mut report).await,
            "stale" => stale::run(&mut report).await,
            "retail" => retail::run().await,
            "reads" => reads::run(&mut report).await,
            "scale" => lookups::at_scale(&mut report).await,
            "peers" => peers::run().await,
            "search" => search::run(&mut report).await,
            "neighbours" => neighbours::run(&mut report).await,
            "embedding" => embedding::run(&mut report).await,
            _ => overload::run(&mut report).await,
        };
        if let Err(error) = outcome {
            println!("  FAILED: {error:#}");
            failed.push(name);
        }
    }
    if names.is_empty() {
        std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/performance.svg"), chart::draw(&report))?;
    }
    ensure!(failed.is_empty(), "these did not finish: {}", failed.join(", "));
    Ok(())
}

fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get((sorted.len() as f64 * share) as usize).copied().unwrap_or(f64::NAN)
}

fn median(samples: &[f64]) -> f64 {
    quantile(samples, 0.5)
}

/// The median of each figure that a round gives.
async fn medians<const N: usize>(rounds: usize, mut round: impl AsyncFnMut() -> Result<[f64; N]>) -> Result<[f64; N]> {
    let mut all = Vec::new();
    for _ in 0..rounds {
        all.push(round().await?);
    }
    Ok(std::array::from_fn(|n| median(&all.iter().map(|figures| figures[n]).collect::<Vec<_>>())))
}

/// A process's `VmRSS` or `VmHWM`, which is its peak.
fn mebibytes(pid: u32, measure: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find(|line| line.starts_with(measure)).unwrap_or_default();
    Ok(line.split_whitespace().nth(1).unwrap_or_default().parse::<f64>()? / 1024.0)
}
