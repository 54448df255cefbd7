//! Decode, apply, commit. Kafka and HTTP pushes go through the same batched path.
//!
//! [`Ingest::decode`] does all that needs no lock, digests included. [`Ingest::commit`] then locks the source's ledger,
//! loads the marks that the records name, runs the core's rules, and writes marks, offsets and the log entry together (F2).
//! `requests` checks and splits what is pushed, and `registry` fetches Avro schemas.

mod cascades;
mod metrics;
pub mod registry;
mod requests;
mod traces;

use std::sync::Arc;
use std::time::Duration;

use driftline_core::{
    Batch, Catalog, Delivery, DoubtCause, EntityKey, EntityType, Ledger, Op, PartitionId, RecordOutcome,
};
use driftline_core::{Finding, Name, Source, Timestamp};
use driftline_feeds::webhook::{Kind, Mapped, Mapper, Verifier};
use driftline_feeds::{Decoder, Record};
use driftline_store::{DeadLetter, Receipt, Store, StoreError, now};
use parking_lot::Mutex;
use tracing::Instrument;

pub struct Ingest {
    source: Arc<Source>,
    types: Vec<Arc<EntityType>>,
    decoder: Decoder,
    /// Takes the decoder's place if the format is a webhook's.
    mapper: Option<Mapper>,
    verifier: Option<Verifier>,
    store: Store,
    keep_payloads: bool,
    metrics: metrics::Metrics,
    consumer: Mutex<Option<Result<(), String>>>,
    unwatched: Vec<Finding>,
}

/// A record that is ready to apply. Decoding needs no lock, so it is done before the transaction begins.
pub struct Decoded {
    pub delivery: Delivery,
    /// Only of a dead letter, and only if the source keeps them.
    payload: Option<Vec<u8>>,
    /// These two are as in [`Mapped`].
    overflows: Vec<Name>,
    sent: Vec<(Kind, Option<Timestamp>)>,
    trace: Option<Box<opentelemetry::trace::SpanContext>>,
}

/// What a committed batch did.
pub struct Report {
    /// One for each record.
    pub outcomes: Vec<RecordOutcome>,
    pub receipt: Receipt,
    pub ledger: Ledger,
}

impl Report {
    pub fn count(&self, outcome: RecordOutcome) -> usize {
        self.outcomes.iter().filter(|&&each| each == outcome).count()
    }
}

/// Recognises a record when it is read again. It is stored, so it must never change.
pub fn fingerprint(key: Option<&[u8]>, payload: Option<&[u8]>) -> u64 {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    hasher.update(key.unwrap_or_default());
    hasher.update(payload.unwrap_or_default());
    hasher.digest()
}

impl Ingest {
    pub fn new(catalog: &Catalog, source: Arc<Source>, store: Store, keep_payloads: bool) -> Self {
        let types: Vec<_> = catalog.types_of_source(&source.name).cloned().collect();
        let (decoder, metrics) = (Decoder::new(catalog, &source), metrics::Metrics::new(&source, &types));
        Self {
            source,
            types,
            decoder,
            mapper: None,
            verifier: None,
            store,
            keep_payloads,
            metrics,
            consumer: Mutex::default(),
            unwatched: Vec::new(),
        }
    }

    pub fn with_unwatched(self, unwatched: Vec<Finding>) -> Self {
        Self { unwatched, ..self }
    }

    /// The parts of the set-up that the configuration gives no way to check (F12).
    pub fn unwatched(&self) -> &[Finding] {
        &self.unwatched
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub fn types(&self) -> &[Arc<EntityType>] {
        &self.types
    }

    /// How this process's Kafka consumer for the source is doing, if it has one.
    pub fn consumer(&self) -> Option<Result<(), String>> {
        self.consumer.lock().clone()
    }

    /// Returns what was reported before.
    pub fn report_consumer(&self, health: Result<(), String>) -> Option<Result<(), String>> {
        metrics::CONSUMER_UP.with_label_values(&[&*self.source.name]).set(health.is_ok().into());
        self.consumer.lock().replace(health)
    }

    pub async fn ledger(&self) -> Result<Ledger, StoreError> {
        self.store.ledger(&self.source).await
    }

    pub fn decode(&self, record: &Record) -> Decoded {
        let mapped = match &self.mapper {
            Some(mapper) => mapper.map(&mapper.split(record.payload.as_deref().unwrap_or_default())),
            None => Mapped { event: self.decoder.decode(record), ..Mapped::default() },
        };
        self.decoded(record, mapped)
    }

    fn decoded(&self, record: &Record, Mapped { mut event, overflows, sent }: Mapped) -> Decoded {
        for change in &mut event.changes {
            let ty = self.types.iter().find(|ty| ty.name == change.entity_type);
            if let (Some(ty), Op::Create(row) | Op::Update(row)) = (ty, &mut change.op) {
                row.digest_ahead(ty, self.store.digester());
            }
        }
        let keep = self.keep_payloads && event.fault.is_some();
        let delivery = Delivery {
            partition: PartitionId { topic: record.topic.clone(), number: record.partition },
            offset: record.offset,
            timestamp: record.timestamp,
            fingerprint: fingerprint(record.key.as_deref(), record.payload.as_deref()),
            event,
        };
        let payload = record.payload.as_ref().filter(|_| keep).map(|payload| payload.to_vec());
        Decoded { delivery, payload, overflows, sent, trace: traces::parent(record) }
    }

    /// Applies pushed records. If `ordered`, they are in the connector's emit order, and move the frontier.
    pub async fn push(&self, records: &[Decoded], ordered: bool) -> Result<Report, StoreError> {
        // Webhook events have no time to tell a re-created topic from a retry by. Repeating one is harmless.
        if self.mapper.is_some() {
            return self.receive(records).await;
        }
        let apply =
            |batch: &mut Batch<'_>| records.iter().map(|record| batch.push(&record.delivery, ordered)).collect();
        self.commit(records, apply).await
    }

    /// An operator's word that the feed cannot be trusted up to now, for one type or for all.
    pub async fn resync(&self, only: Option<&str>) -> Result<Report, StoreError> {
        self.update(|batch| {
            for ty in self.types.iter().filter(|ty| only.is_none_or(|name| name == &*ty.name)) {
                batch.doubt(ty, DoubtCause::Resync);
            }
        })
        .await
    }

    /// Changes the ledger without applying records.
    pub async fn update(&self, change: impl FnOnce(&mut Batch<'_>)) -> Result<Report, StoreError> {
        self.commit(&[], |batch| {
            change(batch);
            Vec::new()
        })
        .await
    }

    /// Runs `apply` in one store transaction, with the marks of `records` loaded. It gives an outcome for each record.
    pub async fn commit(
        &self,
        records: &[Decoded],
        apply: impl FnOnce(&mut Batch<'_>) -> Vec<RecordOutcome>,
    ) -> Result<Report, StoreError> {
        if let Some(delay) = self.overflow_delay(records) {
            tokio::time::sleep(delay).await;
        }
        let span = tracing::debug_span!("apply_batch", source = &*self.source.name, records = records.len());
        let work = async {
            let spans = traces::open(&self.source.name, records);
            let mut tx = self.store.lock_source(&self.source).await?;
            tx.load(&self.named_entities(records)).await?;
            let relations = self.load_children(&mut tx, records).await?;
            let (outcomes, effects) = tx.apply(&self.types, |batch| {
                batch.has_children_of(relations);
                let mut outcomes = apply(batch);
                self.apply_overflows(batch, records, &mut outcomes);
                outcomes
            });
            let dead = records.iter().zip(&outcomes).filter(|(_, outcome)| **outcome == RecordOutcome::DeadLetter);
            // Each gets a microsecond of its own, which is what lists of them are paged by.
            let first = now();
            let times = (0..).map(|n| first + Duration::from_micros(n));
            tx.dead_letters = dead.zip(times).map(|((record, _), at)| self.dead_letter(record, at)).collect();
            let (receipt, ledger) = tx.commit(&effects).await?;
            traces::committed(spans);
            self.metrics.record(records, &outcomes, &effects);
            Ok(Report { outcomes, receipt, ledger })
        };
        let _timer = self.metrics.batch_seconds.start_timer();
        work.instrument(span).await
    }

    fn named_entities(&self, records: &[Decoded]) -> Vec<EntityKey> {
        let changes = records.iter().flat_map(|record| &record.delivery.event.changes);
        changes.filter_map(|change| change.key(&self.source.tenant)).collect()
    }

    fn dead_letter(&self, record: &Decoded, at: Timestamp) -> DeadLetter {
        let Delivery { partition, offset, event, .. } = &record.delivery;
        let entity = event.changes.iter().find_map(|change| match &change.op {
            Op::Garbled(id) => Some(format!("{}:{id}", change.entity_type)),
            _ => None,
        });
        DeadLetter {
            source: self.source.name.clone(),
            at,
            topic: partition.topic.clone(),
            partition: partition.number.into(),
            offset: *offset,
            entity,
            error: event.fault.as_ref().map(|fault| fault.message.replace('\0', "")).unwrap_or_default(),
            payload: record.payload.clone(),
        }
    }
}
