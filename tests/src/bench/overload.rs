//! Five times the load that a replica can take, for each kind of work that can fill it.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::crm::Crm;
use super::load::{BATCH_CONNECTIONS, CONNECTIONS, SPELL, Script};
use super::report::Target::AtMost;
use super::warm::Warm;
use super::{Report, mebibytes, quantile};

const LENGTH: Duration = Duration::from_secs(15);
const CLIENTS: usize = 3000;

fn times(answers: &[(u16, f64)], wanted: impl Fn(u16) -> bool) -> Vec<f64> {
    answers.iter().filter(|(status, _)| wanted(*status)).map(|(_, time)| *time).collect()
}

pub async fn run(report: &mut Report) -> Result<()> {
    nix::sys::resource::getrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE)
        .and_then(|(_, most)| nix::sys::resource::setrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE, most, most))?;
    let crm = Crm::create(1000).await?;
    let warm = Warm::start(&crm, crm.size, "").await?;
    warm.touch(1..=crm.size)?;
    let writes = |spell: usize| -> Script {
        (0..300_000)
            .map(|n| warm.post("/v1/memories", &json!({ "text": "Prefers email.", "user_id": format!("{spell}-{n}") })))
            .collect()
    };
    let batch =
        json!({ "lookups": (1..=100).map(|id| json!({ "entity": format!("customer:{id}") })).collect::<Vec<_>>() });
    let batches = |_| [warm.post("/v1/knowledge/batch", &batch)].into_iter().collect();
    for (name, script) in [("memory writes", &writes as &dyn Fn(usize) -> Script), ("batches of 100 lookups", &batches)]
    {
        let connections = if name == "memory writes" { CONNECTIONS } else { BATCH_CONNECTIONS };
        let capacity = script(0).rate_with(warm.port(), connections)?;
        let answers = script(1).at(warm.port(), capacity * 5.0, LENGTH, CLIENTS)?;
        let after = script(2).at(warm.port(), capacity / 2.0, SPELL, CONNECTIONS)?;
        let (served, shed) = (times(&answers, |status| status < 300), times(&answers, |status| status == 503));
        ensure!(served.len() + shed.len() == answers.len(), "some answers were neither a success nor 503");
        println!(
            "  {name}: capacity {capacity:.0} a second. At five times that for {LENGTH:?}, of {:.0} due, {} served with p99 {:.0} ms, \
             {} shed with p99 {:.0} ms; peak memory {:.0} MiB. Straight after, at half of it: {} failed, p99 {:.1} ms",
            capacity * 5.0 * LENGTH.as_secs_f64(),
            served.len(),
            quantile(&served, 0.99),
            shed.len(),
            quantile(&shed, 0.99),
            mebibytes(warm.service.process.pid(), "VmHWM")?,
            times(&after, |status| status >= 300).len(),
            quantile(&times(&after, |_| true), 0.99),
        );
        report.compare(&format!("A 503's p99 under {name} / 0.5 s"), [quantile(&shed, 0.99), 500.0], "ms", AtMost(1.0));
    }
    Ok(())
}
