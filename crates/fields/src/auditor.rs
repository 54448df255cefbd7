//! F8: re-reads a sample of what was served on the feed's word, and counts how often that word was wrong.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use driftline_core::{Audit, Evidence, Read, Timestamp, ValuesFrom};
use driftline_readers::Reader;
use driftline_store::now;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use prometheus::{IntCounter, IntCounterVec, register_int_counter_vec};

use crate::flights::Landed;
use crate::writer::Note;
use crate::{Fields, Resolved};

/// Served entities waiting for the auditor. Those served often are the likeliest to find a place.
const SAMPLE_SIZE: usize = 32;
/// A read this young is not worth a second one, so a small, busy set of entities costs the source little.
const MIN_AGE: Duration = Duration::from_secs(10);
const FRONTIER_WAIT: Duration = Duration::from_secs(60);
const FRONTIER_POLL: Duration = Duration::from_millis(100);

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

    /// Offers an answer that was served with basis `feed`.
    pub(crate) fn sample(&self, served: &Resolved) {
        let target = &served.want.target;
        let Some((_, sample)) = self.origins.get(&target.ty.source.name) else { return };
        let min_age = MIN_AGE.min(target.ty.timing().reverify_after / 4);
        let due = |read: &Arc<Read>| read.at + min_age < served.want.policy.started;
        let auditable = target.relation.is_none() && target.ty.values == ValuesFrom::Reader;
        if sample.full.load(Ordering::Relaxed) || !auditable || !served.read.as_ref().is_some_and(due) {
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
        let mut ticks = tokio::time::interval((*interval).max(Duration::from_millis(1)));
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
        let current = async || self.gather(vec![served.want.clone()]).await.ok()?.pop();
        let before = current().await?;
        // It has been read again since, and is no longer what is served.
        if before.read.as_ref()?.started != served.read.as_ref()?.started {
            return None;
        }
        let Landed::Read(check) = self.read_entities(reader, &[&before]).await.ok()?.pop()? else { return None };
        let ended: Timestamp = now();
        while self.state(&served.want.target.ty).frontier < Some(ended) && now() < ended + FRONTIER_WAIT {
            tokio::time::sleep(FRONTIER_POLL).await;
        }
        let after = current().await.filter(|after| Arc::ptr_eq(&after.cache, &served.cache))?;
        let outcome = Evidence { read: served.read.as_deref(), ..after.evidence() }.audit(&check, ended);
        match &outcome {
            Audit::Miss(difference) => {
                let key = &served.want.target.key;
                tracing::warn!(r#type = &*key.kind, "the auditor found a change that the feed never reported");
                after.cache.keep_read(key, &check);
                self.outbox
                    .send(&after, Note::Discovery { read: check, difference: difference.clone(), audited: true });
            }
            Audit::Agrees => self.keep(&after, &check),
            Audit::Pending | Audit::Void => {}
        }
        Some(outcome)
    }
}
