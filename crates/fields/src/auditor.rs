//! F8: re-reads a sample of what was served on the feed's word, and counts how often that word was wrong.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use driftline_core::{Audit, ValuesFrom};
use driftline_readers::Reader;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use prometheus::{IntCounter, IntCounterVec, register_int_counter_vec};

use crate::comparing::Occasion;
use crate::{Fields, Resolved};

/// Served entities waiting for the auditor. Those served often are the likeliest to find a place.
const SAMPLE_SIZE: usize = 32;
/// A read this young is not worth a second one, so a small, busy set of entities costs the source little.
const MIN_AGE: Duration = Duration::from_secs(10);

static AUDITS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Audits of answers served with basis feed. A miss was a false fresh.";
    register_int_counter_vec!("driftline_audits_total", help, &["source", "outcome"]).expect("a valid metric")
});

/// What this replica's auditor has found since it started.
#[derive(Clone, Copy, Debug)]
pub struct AuditCounts {
    pub agreed: u64,
    pub missed: u64,
}

impl AuditCounts {
    pub fn false_fresh_rate(self) -> Option<f64> {
        let checked = self.agreed + self.missed;
        (checked > 0).then(|| self.missed as f64 / checked as f64)
    }
}

pub(crate) struct Sample {
    interval: Option<Duration>,
    served: Mutex<VecDeque<Resolved>>,
    /// Spares lookups the lock.
    full: AtomicBool,
    agreed: IntCounter,
    missed: IntCounter,
    void: IntCounter,
}

impl Sample {
    pub fn new(source: &str, rate: f64) -> Self {
        let interval = Duration::try_from_secs_f64(rate.recip()).ok();
        let [agreed, missed, void] =
            ["agreed", "missed", "void"].map(|outcome| AUDITS.with_label_values(&[source, outcome]));
        Self { interval, served: Mutex::default(), full: interval.is_none().into(), agreed, missed, void }
    }

    fn take(&self) -> Option<Resolved> {
        let next = self.served.lock().pop_front();
        self.full.store(false, Ordering::Relaxed);
        next
    }
}

impl Fields {
    pub fn audit_counts(&self, source: &str) -> Option<AuditCounts> {
        let (_, sample) = self.origins.get(source).filter(|(_, sample)| sample.interval.is_some())?;
        Some(AuditCounts { agreed: sample.agreed.get(), missed: sample.missed.get() })
    }

    /// Offers an answer that was served with basis `feed`, or a feed value that a read may repair.
    pub(crate) fn sample(&self, served: &Resolved) {
        let target = &served.want.target;
        let Some((_, sample)) = self.origins.get(&target.ty.source.name) else { return };
        let min_age = MIN_AGE.min(target.ty.timing().reverify_after / 4);
        let last_known = match (target.ty.values, &target.relation) {
            (ValuesFrom::Reader, _) => served.read.as_ref().map(|read| read.at),
            // A finder's key is a value, which must not wait here for an erasure to miss it.
            (ValuesFrom::Feed, Some(relation)) if relation.is_finder() => None,
            (ValuesFrom::Feed, _) => Some(served.mark.seen.map_or(served.state.epoch(), |seen| seen.at)),
        };
        let is_due = last_known.is_some_and(|at| at + min_age < served.want.policy.started);
        if sample.full.load(Ordering::Relaxed) || !is_due {
            return;
        }
        let mut waiting = sample.served.lock();
        if !waiting.iter().any(|other| other.want.target.key == target.key) {
            waiting.push_back(served.clone());
        }
        sample.full.store(waiting.len() >= SAMPLE_SIZE, Ordering::Relaxed);
    }

    pub(crate) async fn audit(&self, source: &str) {
        let Some((reader, sample @ Sample { interval: Some(interval), .. })) = self.origins.get(source) else { return };
        let interval = (*interval).max(Duration::from_millis(1));
        tokio::join!(self.audit_sample(reader, sample, interval), self.sweep_when_needed(source, reader, interval));
    }

    async fn audit_sample(&self, reader: &Reader, sample: &Sample, interval: Duration) {
        let mut ticks = tokio::time::interval(interval);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let (mut running, mut audited) = (FuturesUnordered::new(), Vec::new());
        loop {
            tokio::select! {
                _ = ticks.tick() => {
                    let Some(served) = sample.take().filter(|served| !audited.contains(&served.want.target.key)) else { continue };
                    audited.push(served.want.target.key.clone());
                    running.push(async move {
                        match self.audit_one(reader, &served).await {
                            Some(Audit::Agrees) => sample.agreed.inc(),
                            Some(Audit::Miss(_)) => sample.missed.inc(),
                            _ => sample.void.inc(),
                        }
                        served.want.target.key
                    });
                }
                Some(done) = running.next() => audited.retain(|key| *key != done),
            }
        }
    }

    async fn audit_one(&self, reader: &Reader, served: &Resolved) -> Option<Audit> {
        let before = self.gather(vec![served.want.clone()]).await.ok()?;
        // It has been read again since, and is no longer what is served.
        let started = |resolved: &Resolved| resolved.read.as_ref().map(|read| read.started);
        if served.want.target.ty.values == ValuesFrom::Reader && started(before.first()?) != started(served) {
            return None;
        }
        self.compare(reader, &before, Occasion::Sample).await?.pop()
    }
}
