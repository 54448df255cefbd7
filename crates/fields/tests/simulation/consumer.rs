//! Ingest. Each partition is read at its own pace, as if it had a consumer to itself.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use driftline_core::{Batch, Occupancy, PartitionId, Phase, Progress, Timestamp, Transport, ValuesFrom};

use crate::broker::{Broker, Log};
use crate::plan::{Sabotage, Target, World};
use crate::source::KEYS;
use crate::store::Store;

struct Listing {
    settled: Progress,
    listed: BTreeSet<PartitionId>,
    end: usize,
}

#[derive(Default)]
pub struct Tenure {
    pub stalled_until: Option<Timestamp>,
    generation: u32,
    position: usize,
    listing: Option<Listing>,
}

pub struct Consumer {
    pub tenures: Vec<Tenure>,
    /// The latest commit time read from any partition.
    latest: Progress,
}

impl Consumer {
    pub fn new(broker: &Broker) -> Self {
        Self { tenures: broker.logs.iter().map(|_| Tenure::default()).collect(), latest: Progress::new() }
    }

    /// Whether the log is the one that it has been reading. Only then could it tell a new one from it.
    pub fn knows(&self, store: &Store, broker: &Broker, partition: usize) -> bool {
        let log = &broker.logs[partition];
        let anchored = store.ledger.partitions.get(&log.id).is_some_and(|stored| stored.last.is_some());
        anchored && self.tenures[partition].generation == log.generation
    }

    pub fn step(&mut self, w: &mut World, broker: &Broker, store: &mut Store) {
        let mut turns = Vec::new();
        for (n, log) in broker.logs.iter().enumerate() {
            if log.exists && self.tenures[n].stalled_until < Some(w.now) && w.acts() {
                turns.push((n, if w.calm { usize::MAX } else { w.rng.usize(1..6) }));
            }
        }
        w.rng.shuffle(&mut turns);
        let retries = if w.one_in(8) { w.rng.usize(..4) } else { 0 };
        // These rules are defeated between transactions, so they get a transaction for each record.
        if matches!(w.sabotage, Some(Sabotage::RedateDigests | Sabotage::ForgetPositions | Sabotage::ForgetOccupancy)) {
            tamper(w, store);
            turns.iter_mut().for_each(|(_, most)| *most = 1);
        }
        let traced = w.trace.is_some();
        let notes = store.transact(w, |batch, w| {
            let mut notes = Vec::new();
            for (n, most) in turns {
                let (log, kafka) = (&broker.logs[n], w.plan.transport == Transport::Kafka);
                if kafka {
                    self.check_log(batch, broker, n);
                }
                let tenure = &mut self.tenures[n];
                if !kafka && std::mem::replace(&mut tenure.generation, log.generation) != log.generation {
                    tenure.position = 0;
                }
                let from = tenure.position.saturating_sub(if kafka { 0 } else { retries }).max(log.start);
                for record in log.records.iter().skip(from).take(most) {
                    let (delivery, event) = (&record.delivery, &record.delivery.event);
                    let outcome = if kafka { batch.consume(delivery) } else { batch.push(delivery, true) };
                    tenure.position = tenure.position.max(delivery.offset as usize + 1);
                    if let (Phase::Streamed, Some(at)) = (event.phase, event.committed_at) {
                        let latest = self.latest.entry(event.connector.clone()).or_insert(at);
                        *latest = at.max(*latest);
                    }
                    if traced {
                        let PartitionId { topic, number } = &log.id;
                        notes.push(format!("{topic}/{number}@{} {outcome:?}: {}", delivery.offset, record.label));
                    }
                }
                if kafka {
                    self.round(batch, w, broker, n);
                }
            }
            notes
        });
        notes.iter().for_each(|note| w.note(format_args!("{note}")));
    }

    /// Notices a re-created topic or an expired start before it counts any offset beyond them.
    fn check_log(&mut self, batch: &mut Batch<'_>, broker: &Broker, n: usize) {
        let own = &broker.logs[n];
        for (log, tenure) in broker.logs.iter().zip(&mut self.tenures) {
            if log.id.topic == own.id.topic && tenure.generation != log.generation {
                if tenure.position > 0 {
                    batch.recreated(&log.id);
                }
                *tenure =
                    Tenure { generation: log.generation, stalled_until: tenure.stalled_until, ..Tenure::default() };
            }
        }
        let tenure = &mut self.tenures[n];
        if own.start > tenure.position {
            batch.log_starts_at(&own.id, own.start as i64, own.start == own.records.len());
            (tenure.position, tenure.listing) = (own.start, None);
        }
    }

    /// Attests a listing that has been reached, and begins the next.
    fn round(&mut self, batch: &mut Batch<'_>, w: &World, broker: &Broker, n: usize) {
        let (Log { id, records, .. }, tenure) = (&broker.logs[n], &mut self.tenures[n]);
        if let Some(listing) = tenure.listing.take_if(|listing| listing.end <= tenure.position) {
            batch.list(&listing.listed, &BTreeSet::new());
            batch.caught_up(id);
            batch.attest(std::slice::from_ref(id), &listing.settled);
        }
        if w.sabotage == Some(Sabotage::AttestAtOnce) {
            let skew = w.plan.timing.max_clock_skew;
            let unsettled = self.latest.iter().map(|(connector, &at)| (connector.clone(), at - skew)).collect();
            batch.attest(std::slice::from_ref(id), &unsettled);
        }
        let ledger = batch.ledger();
        let news = ledger.partitions.get(id).is_none_or(|stored| stored.attested != ledger.settled);
        if tenure.listing.is_none() && news {
            let listed = broker.logs.iter().filter(|log| log.exists).map(|log| log.id.clone()).collect();
            tenure.listing = Some(Listing { settled: ledger.settled.clone(), listed, end: records.len() });
        }
    }
}

fn tamper(w: &World, store: &mut Store) {
    for (table, key) in (0..2).flat_map(|table| (0..KEYS).map(move |key| (table, key))) {
        let Some(mark) = store.marks.get_mut(&w.key(Target::Row(table, key))) else { continue };
        let state = store.ledger.state(&w.types[table]);
        if w.sabotage == Some(Sabotage::ForgetPositions) {
            mark.streamed = None;
            continue;
        }
        if w.sabotage == Some(Sabotage::ForgetOccupancy) {
            mark.occupancy = Occupancy::Single;
            continue;
        }
        // Elsewhere this date also decides what a feed value, a relation or a truncate means.
        let digests_only = w.plan.values == ValuesFrom::Reader && w.types[table].belongs_to.is_empty();
        if digests_only && state.against_truncate(mark) == Ordering::Greater {
            mark.seen.iter_mut().for_each(|seen| seen.at = seen.at.max(state.epoch()));
        }
    }
}
