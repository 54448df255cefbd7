//! Requests in the source's own format, which have no offsets.

use std::time::Duration;

use driftline_core::{Batch, RecordOutcome};
use driftline_feeds::Record;
use driftline_feeds::webhook::{self, HTTP_TOPIC, Mapper, Rejection, Request, Settings};
use driftline_store::{StoreError, now};

use crate::{Decoded, Ingest, Report, metrics};

impl Ingest {
    pub fn with_webhook(mut self, settings: &Settings) -> Self {
        self.mapper = settings.mapping.clone().map(|mapping| Mapper::new(mapping, &self.types));
        self.verifier = settings.verifier.clone();
        metrics::expect_webhooks(&self.source.name, settings);
        self
    }

    pub fn is_webhook(&self) -> bool {
        self.mapper.is_some()
    }

    /// Whether requests are authenticated by their signatures, rather than by a key.
    pub fn is_signed(&self) -> bool {
        self.verifier.is_some()
    }

    /// Passes anything if the source has no secret.
    pub fn verify(&self, request: &Request) -> Result<(), Rejection> {
        let verdict = self.verifier.as_ref().map_or(Ok(()), |verifier| verifier.verify(request, now()));
        verdict.inspect_err(|why| metrics::REJECTED.with_label_values(&[&*self.source.name, why.code()]).inc())
    }

    /// One record for each event. Its offset is its place in the request.
    pub fn decode_request(&self, request: &Request) -> Vec<Decoded> {
        let Some(mapper) = &self.mapper else {
            let decode = |record: &Record| {
                let mut decoded = self.decode(record);
                webhook::widen_doubt(record, &mut decoded.delivery.event);
                decoded
            };
            return webhook::sink_records(request).iter().map(decode).collect();
        };
        let decode = |(offset, event): (i64, &[u8])| {
            let payload = Some(request.body.slice_ref(event));
            let record = Record { topic: HTTP_TOPIC.into(), offset, payload, ..Record::default() };
            self.decoded(&record, mapper.map(&[event]))
        };
        (0..).zip(mapper.split(&request.body)).map(decode).collect()
    }

    /// Applies records without regard to offsets. Only Debezium's streamed events move the frontier.
    pub async fn receive(&self, records: &[Decoded]) -> Result<Report, StoreError> {
        self.commit(records, |batch| records.iter().map(|record| batch.receive(&record.delivery)).collect()).await
    }

    /// An overflow leaves no mark for a read to prove itself against (F6). So it is held back until every read that
    /// starts after it is sure to see the changes.
    pub(crate) fn overflow_delay(&self, records: &[Decoded]) -> Option<Duration> {
        let timing = &self.source.timing;
        records.iter().any(|record| !record.overflows.is_empty()).then(|| timing.visibility() + timing.max_lag)
    }

    /// `outcomes` may be fewer than `records`, if a consumer has lost its partitions.
    pub(crate) fn apply_overflows(&self, batch: &mut Batch<'_>, records: &[Decoded], outcomes: &mut [RecordOutcome]) {
        let fresh = records.iter().zip(outcomes).filter(|(_, outcome)| **outcome != RecordOutcome::Duplicate);
        for (record, outcome) in fresh.filter(|(record, _)| !record.overflows.is_empty()) {
            self.types.iter().filter(|ty| record.overflows.contains(&ty.name)).for_each(|ty| batch.overflow(ty));
            if *outcome == RecordOutcome::Skipped {
                *outcome = RecordOutcome::Applied;
            }
        }
    }
}
