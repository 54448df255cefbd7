//! The metrics that are read off at each scrape.

use std::sync::LazyLock;

use driftline_store::now;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::unistd::{SysconfVar, sysconf};
use parking_lot::Mutex;
use prometheus::{Counter, Gauge, GaugeVec, register_counter, register_gauge, register_gauge_vec};

use crate::App;

fn gauge(name: &str, help: &str) -> Gauge {
    register_gauge!(name, help).expect("a valid metric")
}

static FRONTIER_LAG: LazyLock<GaugeVec> = LazyLock::new(|| {
    let help = "How far this replica's frontier for a type is behind the present; +Inf if it has none.";
    register_gauge_vec!("driftline_frontier_lag_seconds", help, &["source", "type"]).expect("a valid metric")
});
static LOSES_CHANGES: LazyLock<GaugeVec> = LazyLock::new(|| {
    let help = "1 while a setting is known to lose a type's changes, so that the feed extends none of its values.";
    register_gauge_vec!("driftline_feed_loses_changes", help, &["source", "type"]).expect("a valid metric")
});
static FALSE_FRESH: LazyLock<GaugeVec> = LazyLock::new(|| {
    let help = "The share of this replica's conclusive audits that were misses, since it started.";
    register_gauge_vec!("driftline_false_fresh_ratio", help, &["source"]).expect("a valid metric")
});
static LOG_LAG: LazyLock<Gauge> =
    LazyLock::new(|| gauge("driftline_log_lag_seconds", "Time since this replica last had the whole change log."));
static CACHED: LazyLock<Gauge> =
    LazyLock::new(|| gauge("driftline_cached_entities", "Entities in this replica's cache."));
static CACHED_BYTES: LazyLock<Gauge> =
    LazyLock::new(|| gauge("driftline_cached_bytes", "The size of the packed records in this replica's cache."));
static FRONTIER_EXPECTED: LazyLock<GaugeVec> = LazyLock::new(|| {
    let help = "1 if the source has a heartbeat table, so that its frontier moves even while it is quiet.";
    register_gauge_vec!("driftline_frontier_expected", help, &["source"]).expect("a valid metric")
});
static IN_FLIGHT: LazyLock<Gauge> =
    LazyLock::new(|| gauge("driftline_requests_in_flight", "Requests that are being answered."));
static RESIDENT: LazyLock<Gauge> =
    LazyLock::new(|| gauge("driftline_resident_memory_bytes", "The process's resident memory."));
static CPU: LazyLock<Mutex<Counter>> = LazyLock::new(|| {
    register_counter!("driftline_cpu_seconds_total", "Processor time that the process has used.")
        .expect("a valid metric")
        .into()
});

/// Lags are taken when they are asked for, so that they go on rising while everything else is stuck.
pub(crate) fn measure(app: &App) {
    let (fields, now) = (&app.knowledge.fields, now());
    for ty in fields.catalog().types.iter().filter(|ty| ty.source.feed.is_some()) {
        let state = fields.state(ty);
        LOSES_CHANGES
            .with_label_values(&[&*ty.source.name, &ty.name])
            .set(u8::from(state.caveats.defects.loses_changes).into());
        let lag = state.frontier.map_or(f64::INFINITY, |frontier| now.since(frontier).as_secs_f64());
        FRONTIER_LAG.with_label_values(&[&*ty.source.name, &ty.name]).set(lag);
    }
    for source in &fields.catalog().sources {
        let beats = source.feed.is_some() && source.heartbeat_table.is_some();
        FRONTIER_EXPECTED.with_label_values(&[&*source.name]).set(u8::from(beats).into());
        if let Some(rate) = fields.audit_counts(&source.name).and_then(|counts| counts.false_fresh_rate()) {
            FALSE_FRESH.with_label_values(&[&*source.name]).set(rate);
        }
    }
    LOG_LAG.set(app.knowledge.follower.lag(now).as_secs_f64());
    CACHED.set(fields.cached_entities() as f64);
    CACHED_BYTES.set(fields.cached_bytes() as f64);
    IN_FLIGHT.set(app.gate.in_flight() as f64);
    if let Some(bytes) = resident_bytes() {
        RESIDENT.set(bytes);
    }
    if let Ok(usage) = getrusage(UsageWho::RUSAGE_SELF) {
        let (cpu, used) = (CPU.lock(), (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6);
        cpu.inc_by((used - cpu.get()).max(0.0));
    }
}

/// Only Linux says.
fn resident_bytes() -> Option<f64> {
    let pages: f64 = std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse().ok()?;
    Some(pages * sysconf(SysconfVar::PAGE_SIZE).ok()?? as f64)
}
