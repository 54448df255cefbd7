//! One tenure of a set of partitions: their fences, their offsets, and a client that reads from there.
//!
//! Each tenure has a new client, so nothing fetched or learned under an earlier one can leak into it.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use bytes::Bytes;
use driftline_core::{Anchor, Fence, Ledger, PartitionId, Timestamp};
use driftline_feeds::Record;
use driftline_ingest::registry::{Registry, Wait};
use driftline_ingest::{Decoded, Ingest, fingerprint};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message, Offset};

use crate::Settings;
use crate::context::Context;
use crate::error::ConsumerError;
use crate::membership::{Offsets, list_of, offsets_of};

pub(crate) const BATCH_RECORDS: usize = 2000;
const BATCH_BYTES: usize = 16 << 20;
const IDLE_WAIT: Duration = Duration::from_millis(20);

pub(crate) struct OwnedPartition {
    pub next_offset: i64,
    /// The last applied record as of the previous round, which the next round checks the topic against.
    pub anchor: Option<Anchor>,
    start: i64,
    /// The record to read again before any other.
    unconfirmed: Option<Anchor>,
}

/// A partition whose next record cannot be decoded yet.
struct Paused {
    /// That record, and any that the client gave after it. The client resumes after the last.
    records: VecDeque<Record>,
    wait: Wait,
}

pub(crate) struct Fetcher {
    client: BaseConsumer<Context>,
    fence: Fence,
    pub held: BTreeMap<PartitionId, OwnedPartition>,
    paused: BTreeMap<PartitionId, Paused>,
    /// The next batch, if it was fetched while the last one committed.
    ahead: Option<Result<Fetched, ConsumerError>>,
    pub began: Instant,
}

/// A tenure's fence, and the offsets that it has committed.
pub(crate) struct Tenure(Fence, Offsets);

impl Tenure {
    /// Whether the ledger is where the tenure left it. If not, nothing may be written under it (F2).
    pub fn holds(&self, ledger: &Ledger) -> bool {
        self.1.iter().all(|(id, &next_offset)| {
            ledger.partitions.get(id).is_some_and(|stored| (stored.fence, stored.next_offset) == (self.0, next_offset))
        })
    }
}

pub(crate) enum Fetched {
    Records(Vec<Decoded>),
    /// The last applied record's offset now holds another record.
    Recreated(PartitionId),
}

impl Fetcher {
    /// `ledger` is as it was committed with the claim of the partitions in `starts`.
    pub fn start(settings: &Settings, fence: Fence, ledger: &Ledger, starts: &Offsets) -> Result<Self, KafkaError> {
        let held = starts.iter().filter_map(|(id, &low)| {
            let stored = ledger.partitions.get(id)?;
            let unconfirmed = stored.last.filter(|last| last.offset >= low);
            let start = unconfirmed.map_or(stored.next_offset, |last| last.offset);
            Some((
                id.clone(),
                OwnedPartition { next_offset: stored.next_offset, anchor: stored.last, start, unconfirmed },
            ))
        });
        let held: BTreeMap<_, _> = held.collect();
        let client = Context::consumer(settings, &settings.fetcher())?;
        client.assign(&list_of(held.iter().map(|(id, held)| (id.clone(), Offset::Offset(held.start))))?)?;
        Ok(Self { client, fence, held, paused: BTreeMap::new(), ahead: None, began: Instant::now() })
    }

    pub fn tenure(&self) -> Tenure {
        Tenure(self.fence, self.held.iter().map(|(id, held)| (id.clone(), held.next_offset)).collect())
    }

    pub fn committed(&mut self, ledger: &Ledger) {
        for (id, held) in &mut self.held {
            let Some(stored) = ledger.partitions.get(id) else { continue };
            held.next_offset = stored.next_offset;
            // A partition that was empty at the previous round is checked against its first batch.
            held.anchor = held.anchor.or(stored.last);
        }
    }

    /// For each partition, the offset after all that has been fetched, commit markers included.
    pub fn positions(&self) -> Result<Offsets, KafkaError> {
        let mut positions = offsets_of(&self.client.position()?)?;
        for (id, held) in &self.held {
            positions.entry(id.clone()).or_insert(held.start);
        }
        // No listing past a waiting record can be reached, which is what holds the frontier back.
        for (id, paused) in &self.paused {
            positions.extend(paused.records.front().map(|record| (id.clone(), record.offset)));
        }
        Ok(positions)
    }

    /// Why a partition is paused, unless it only awaits the registry's first answer.
    pub fn pause(&self) -> Option<String> {
        self.paused.iter().find_map(|(id, paused)| {
            Some(format!("{}; partition {} of {} is paused", paused.wait.cause.as_ref()?, id.number, id.topic))
        })
    }

    /// The waiting records that can now be decoded. A partition with none left is read again.
    fn resume(&mut self, ingest: &Ingest, registry: &Registry) -> Result<Vec<Decoded>, KafkaError> {
        let mut records = Vec::new();
        for (id, paused) in &mut self.paused {
            while let Some(record) = paused.records.front() {
                match registry.decode(ingest, record) {
                    Ok(decoded) => records.push(decoded),
                    Err(wait) => {
                        paused.wait = wait;
                        break;
                    }
                }
                paused.records.pop_front();
            }
            if paused.records.is_empty() {
                self.client.resume(&list_of([(id.clone(), Offset::Invalid)])?)?;
            }
        }
        self.paused.retain(|_, paused| !paused.records.is_empty());
        Ok(records)
    }

    /// Runs `commit`, and meanwhile fetches and decodes what the next [`Fetcher::fetch`] returns.
    pub fn fetch_during<T>(&mut self, ingest: &Ingest, registry: &Registry, commit: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            scope.spawn(|| self.ahead = Some(self.fetch(ingest, registry)));
            commit()
        })
    }

    /// Whatever has arrived, up to a batch. It waits only if there is nothing at all.
    pub fn fetch(&mut self, ingest: &Ingest, registry: &Registry) -> Result<Fetched, ConsumerError> {
        if let Some(fetched) = self.ahead.take() {
            return fetched;
        }
        let (mut records, mut bytes) = (self.resume(ingest, registry)?, 0);
        let mut id = PartitionId { topic: "".into(), number: 0 };
        while records.len() < BATCH_RECORDS && bytes < BATCH_BYTES {
            let message = match self.client.poll(if records.is_empty() { IDLE_WAIT } else { Duration::ZERO }) {
                None => break,
                Some(Ok(message)) => message,
                // The client reconnects by itself and keeps its place.
                Some(Err(KafkaError::MessageConsumption(
                    RDKafkaErrorCode::BrokerTransportFailure
                    | RDKafkaErrorCode::AllBrokersDown
                    | RDKafkaErrorCode::Resolve,
                ))) => break,
                // Any other error may mean that records were passed over.
                Some(Err(error)) => return Err(error.into()),
            };
            if *id.topic != *message.topic() {
                id.topic = message.topic().into();
            }
            id.number = message.partition();
            let Some(held) = self.held.get_mut(&id) else { continue };
            let anchor = held.unconfirmed.take().filter(|anchor| anchor.offset == message.offset());
            if anchor.is_some_and(|anchor| anchor.fingerprint != fingerprint(message.key(), message.payload())) {
                return Ok(Fetched::Recreated(id));
            }
            if message.offset() < held.next_offset {
                continue;
            }
            bytes += message.payload_len();
            let record = record(&id, &message);
            if let Some(paused) = self.paused.get_mut(&id) {
                paused.records.push_back(record);
                continue;
            }
            match registry.decode(ingest, &record) {
                Ok(decoded) => records.push(decoded),
                Err(wait) => {
                    self.client.pause(&list_of([(id.clone(), Offset::Invalid)])?)?;
                    self.paused.insert(id.clone(), Paused { records: [record].into(), wait });
                }
            }
        }
        Ok(Fetched::Records(records))
    }
}

pub(crate) fn record(id: &PartitionId, message: &BorrowedMessage<'_>) -> Record {
    let headers = message.headers().into_iter().flat_map(|headers| headers.iter());
    Record {
        topic: id.topic.clone(),
        partition: id.number,
        offset: message.offset(),
        timestamp: message.timestamp().to_millis().map(Timestamp::from_millis),
        headers: headers.map(|header| (header.key.to_owned(), header.value.map(Bytes::copy_from_slice))).collect(),
        key: message.key().map(Bytes::copy_from_slice),
        payload: message.payload().map(Bytes::copy_from_slice),
    }
}
