//! What ingest reports, counted only once a batch has committed.

use std::sync::{Arc, LazyLock};

use driftline_core::{DoubtCause, Effects, EntityType, Name, Phase, RecordOutcome, Source};
use driftline_feeds::webhook::{Kind, Rejection, Settings};
use driftline_store::now;
use prometheus::{Histogram, HistogramVec, IntCounter, IntCounterVec, IntGaugeVec};
use prometheus::{register_histogram_vec, register_int_counter_vec, register_int_gauge_vec};

use crate::Decoded;

static RECORDS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!(
        "driftline_feed_records_total",
        "Feed records, by what became of them.",
        &["source", "outcome"]
    )
    .expect("a valid metric")
});
static DEAD_LETTERS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!("driftline_dead_letters_total", "Records that could not be decoded.", &["source"])
        .expect("a valid metric")
});
static DOUBTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!(
        "driftline_doubts_total",
        "Times that a type's epoch was raised.",
        &["source", "type", "cause"]
    )
    .expect("a valid metric")
});
static LATE: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!("driftline_late_events_total", "Events that turned up behind the frontier.", &["source"])
        .expect("a valid metric")
});
static AHEAD: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Events whose commit time is further in the future than max_clock_skew allows.";
    register_int_counter_vec!("driftline_future_events_total", help, &["source"]).expect("a valid metric")
});
static COMMIT_TO_MARK: LazyLock<HistogramVec> = LazyLock::new(|| {
    let help = "Time from a change's commit in the source to the commit of its mark.";
    let buckets = vec![0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0];
    register_histogram_vec!("driftline_commit_to_mark_seconds", help, &["source"], buckets).expect("a valid metric")
});
static BATCH: LazyLock<HistogramVec> = LazyLock::new(|| {
    register_histogram_vec!("driftline_ingest_batch_seconds", "Time to apply and commit a batch.", &["source"])
        .expect("a valid metric")
});
pub(crate) static CONSUMER_UP: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let help = "1 while this process's Kafka consumer can reach its brokers and the store.";
    register_int_gauge_vec!("driftline_consumer_up", help, &["source"]).expect("a valid metric")
});
static WEBHOOK_EVENTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Webhook events that concerned an entity type.";
    register_int_counter_vec!("driftline_webhook_events_total", help, &["source", "kind"]).expect("a valid metric")
});
pub(crate) static REJECTED: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Feed requests that were refused for their signature.";
    register_int_counter_vec!("driftline_bad_signatures_total", help, &["source", "reason"]).expect("a valid metric")
});

/// Starts a source's counters at zero.
pub(crate) fn expect_webhooks(source: &str, settings: &Settings) {
    for kind in settings.mapping.iter().flat_map(|_| Kind::ALL) {
        WEBHOOK_EVENTS.with_label_values(&[source, kind.code()]);
    }
    for reason in settings.verifier.iter().flat_map(|_| Rejection::CODES) {
        REJECTED.with_label_values(&[source, reason]);
    }
}

const OUTCOMES: [(RecordOutcome, &str); 5] = [
    (RecordOutcome::Applied, "applied"),
    (RecordOutcome::Redelivered, "redelivered"),
    (RecordOutcome::Skipped, "skipped"),
    (RecordOutcome::Duplicate, "duplicate"),
    (RecordOutcome::DeadLetter, "dead_letter"),
];

pub(crate) struct Metrics {
    source: Name,
    records: [(RecordOutcome, IntCounter); 5],
    dead_letters: IntCounter,
    late: IntCounter,
    ahead: IntCounter,
    commit_to_mark: Histogram,
    pub batch_seconds: Histogram,
}

impl Metrics {
    pub fn new(source: &Source, types: &[Arc<EntityType>]) -> Self {
        let name = &*source.name;
        // A counter that first appears at 1 shows no increase, and no alert would fire on it.
        for (ty, cause) in types.iter().flat_map(|ty| DoubtCause::ALL.map(|cause| (ty, cause))) {
            DOUBTS.with_label_values(&[name, &ty.name, cause.code()]);
        }
        Self {
            source: source.name.clone(),
            records: OUTCOMES.map(|(outcome, label)| (outcome, RECORDS.with_label_values(&[name, label]))),
            dead_letters: DEAD_LETTERS.with_label_values(&[name]),
            late: LATE.with_label_values(&[name]),
            ahead: AHEAD.with_label_values(&[name]),
            commit_to_mark: COMMIT_TO_MARK.with_label_values(&[name]),
            batch_seconds: BATCH.with_label_values(&[name]),
        }
    }

    pub fn record(&self, records: &[Decoded], outcomes: &[RecordOutcome], effects: &Effects) {
        let count = |wanted: RecordOutcome| outcomes.iter().filter(|&&outcome| outcome == wanted).count() as u64;
        self.records.iter().for_each(|(outcome, counter)| counter.inc_by(count(*outcome)));
        self.dead_letters.inc_by(count(RecordOutcome::DeadLetter));
        self.late.inc_by(effects.late);
        self.ahead.inc_by(effects.ahead);
        let (now, delays) = (now(), self.commit_to_mark.local());
        for (record, _) in records.iter().zip(outcomes).filter(|(_, outcome)| **outcome == RecordOutcome::Applied) {
            if let (Phase::Streamed, Some(commit)) = (record.delivery.event.phase, record.delivery.event.committed_at) {
                delays.observe(now.since(commit).as_secs_f64());
            }
        }
        let source = &*self.source;
        for (kind, sent_at) in records.iter().flat_map(|record| &record.sent) {
            WEBHOOK_EVENTS.with_label_values(&[source, kind.code()]).inc();
            if let Some(at) = sent_at {
                delays.observe(now.since(*at).as_secs_f64());
            }
        }
        for (ty, cause) in &effects.doubts {
            DOUBTS.with_label_values(&[source, ty, cause.code()]).inc();
            tracing::info!(source, r#type = &**ty, cause = cause.code(), "the epoch was raised");
        }
        if count(RecordOutcome::DeadLetter) > 0 {
            tracing::warn!(source, count = count(RecordOutcome::DeadLetter), "records became dead letters");
        }
        if effects.late + effects.ahead > 0 {
            tracing::warn!(source, late = effects.late, future = effects.ahead, "events broke a timing assumption");
        }
    }
}
