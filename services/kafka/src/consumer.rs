//! The loop: keep up with the group, list the partitions' ends now and then, and apply what has arrived.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use driftline_core::{Batch, Fence, Ledger, PartitionId};
use driftline_ingest::registry::Registry;
use driftline_ingest::{Decoded, Ingest};
use rdkafka::error::KafkaError;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::Settings;
use crate::compaction::TombstoneLifetimes;
use crate::error::ConsumerError;
use crate::fetcher::{BATCH_RECORDS, Fetched, Fetcher};
use crate::membership::Membership;
use crate::rounds::{Listing, Rounds};

const IDLE_PAUSE: Duration = Duration::from_millis(20);
const ERROR_PAUSE: Duration = Duration::from_millis(250);
/// A fetch that finds nothing looks like one that is about to be refused, so only time shows that a failure is over.
const PROBATION: Duration = Duration::from_secs(5);

pub(crate) struct Consumer {
    pub settings: Settings,
    pub ingest: Arc<Ingest>,
    pub runtime: Handle,
    /// Dropped before the membership, so that reading stops before the partitions are given up.
    pub fetcher: Option<Fetcher>,
    pub membership: Membership,
    pub rounds: Rounds,
    /// Listings whose ends have not all been reached, the oldest first.
    pub listings: VecDeque<Listing>,
    /// Why the last tenure could not read, until a later one has. Listings may succeed all the while.
    pub fetch_failure: Option<String>,
    pub tombstone_lifetimes: TombstoneLifetimes,
    registry: Registry,
}

/// Logs a change of health once, and shows it in the status and metrics.
pub(crate) fn report(ingest: &Ingest, health: Result<(), String>) {
    let source = &*ingest.source().name;
    match (ingest.report_consumer(health.clone()), health) {
        (Some(Ok(())), Ok(())) => {}
        (_, Ok(())) => tracing::info!(source, "consuming"),
        // librdkafka's messages hold timings, so only their start is compared.
        (Some(Err(before)), Err(error)) if before.chars().take(32).eq(error.chars().take(32)) => {}
        (_, Err(error)) => tracing::warn!(source, error, "not consuming; answers will age until this clears"),
    }
}

impl Consumer {
    pub fn join(settings: Settings, ingest: Arc<Ingest>, runtime: Handle) -> Result<Self, ConsumerError> {
        let membership = Membership::new(&settings)?;
        Ok(Self {
            registry: Registry::new(&settings.registry, runtime.clone())?,
            fetch_failure: None,
            tombstone_lifetimes: TombstoneLifetimes::new(),
            settings,
            ingest,
            runtime,
            fetcher: None,
            membership,
            rounds: Rounds::new(),
            listings: VecDeque::new(),
        })
    }

    pub fn run(mut self, stop: &CancellationToken) -> Result<(), ConsumerError> {
        while !stop.is_cancelled() {
            match self.turn() {
                Ok(()) => {}
                Err(
                    fatal
                    @ ConsumerError::Kafka(KafkaError::MessageConsumptionFatal(_) | KafkaError::ClientCreation(_)),
                ) => {
                    return Err(fatal);
                }
                Err(error) => {
                    report(&self.ingest, Err(error.to_string()));
                    self.let_go();
                    std::thread::sleep(ERROR_PAUSE);
                }
            }
        }
        self.publish_offsets();
        Ok(())
    }

    /// Ends the tenure. The next turn begins another from what the store holds.
    pub fn let_go(&mut self) {
        self.fetcher = None;
        self.listings.clear();
        self.tombstone_lifetimes.clear();
    }

    pub fn publish_offsets(&self) {
        let held = self.fetcher.iter().flat_map(|fetcher| &fetcher.held);
        self.membership.publish(held.map(|(id, held)| (id.clone(), held.next_offset)));
    }

    fn turn(&mut self) -> Result<(), ConsumerError> {
        let assigned = self.membership.assignment()?;
        if self.rounds.is_due(Instant::now()) {
            self.round()?;
        }
        let own: BTreeSet<_> = assigned.intersection(&self.rounds.listed).cloned().collect();
        if self.fetcher.as_ref().is_some_and(|fetcher| !fetcher.held.keys().eq(&own)) {
            self.let_go();
        }
        if self.fetcher.is_none() && !own.is_empty() {
            self.take_over(&own)?;
        }
        let Some(fetcher) = &mut self.fetcher else {
            self.fetch_failure = None;
            std::thread::sleep(IDLE_PAUSE);
            return Ok(());
        };
        let fetched = fetcher.fetch(&self.ingest, &self.registry);
        match &fetched {
            Err(error) => self.fetch_failure = Some(error.to_string()),
            Ok(_) if fetcher.began.elapsed() > PROBATION => self.fetch_failure = None,
            Ok(_) => {}
        }
        match fetched? {
            Fetched::Records(records) => self.apply(&records),
            Fetched::Recreated(id) => self.start_over(&[id]),
        }
    }

    /// Claims the partitions, notes what their logs have lost, and starts reading them.
    fn take_over(&mut self, own: &BTreeSet<PartitionId>) -> Result<(), ConsumerError> {
        let (starts, ends) = self.membership.bounds(own.iter())?;
        let fence = Fence(fastrand::u64(1..));
        let claim = |batch: &mut Batch<'_>| {
            for id in own {
                batch.claim(id, fence);
                batch.log_starts_at(id, starts[id], starts[id] == ends[id]);
            }
        };
        let ledger = self.runtime.block_on(self.ingest.update(claim))?.ledger;
        let fetcher = self.fetcher.insert(Fetcher::start(&self.settings, fence, &ledger, &starts)?);
        // The ends are listed again, since the previous owner may have gone past them before it was fenced.
        let (_, ends) = self.membership.bounds(own.iter())?;
        let shrunk = fetcher.held.iter().filter(|(id, held)| ends[id] < held.next_offset).map(|(id, _)| id.clone());
        let shrunk: Vec<_> = shrunk.collect();
        self.rounds.hurry();
        if shrunk.is_empty() { Ok(()) } else { self.start_over(&shrunk) }
    }

    /// These partitions are of a new topic with the old name.
    pub fn start_over(&mut self, partitions: &[PartitionId]) -> Result<(), ConsumerError> {
        self.fenced(&[], |batch| partitions.iter().for_each(|id| batch.recreated(id)))?;
        self.let_go();
        Ok(())
    }

    fn apply(&mut self, records: &[Decoded]) -> Result<(), ConsumerError> {
        let Some(fetcher) = self.fetcher.as_ref().filter(|_| !(records.is_empty() && self.listings.is_empty())) else {
            return Ok(());
        };
        // Everything fetched is in `records`, so once they commit, all below these positions has been applied.
        let positions = fetcher.positions()?;
        let reached = self.listings.iter().rposition(|listing| listing.is_reached(&positions));
        let reached = reached.and_then(|n| self.listings.drain(..=n).next_back());
        if records.is_empty() && reached.is_none() {
            return Ok(());
        }
        let ledger = self.fenced(records, |batch| {
            positions.iter().for_each(|(id, &position)| batch.skip_to(id, position));
            if let Some(listing) = &reached {
                listing.attest(batch);
            }
        })?;
        self.rounds.heard(&ledger);
        Ok(())
    }

    /// Applies the records and then `rest`, unless the tenure has ended.
    fn fenced(&mut self, records: &[Decoded], rest: impl FnOnce(&mut Batch<'_>)) -> Result<Ledger, ConsumerError> {
        self.learn_tombstone_lifetimes(records);
        let fetcher = self.fetcher.as_mut().ok_or(ConsumerError::Fenced)?;
        let (tenure, mut owned) = (fetcher.tenure(), false);
        let commit = self.ingest.commit(records, |batch| {
            owned = tenure.holds(batch.ledger());
            if !owned {
                return Vec::new();
            }
            let mut outcomes = Vec::with_capacity(records.len());
            for delivery in records.iter().map(|record| &record.delivery) {
                if let Some(&Some(lifetime)) = self.tombstone_lifetimes.get(&delivery.partition.topic) {
                    batch.mind_compaction(delivery, lifetime);
                }
                outcomes.push(batch.consume(delivery));
            }
            rest(batch);
            outcomes
        });
        // A full batch is the sign of a backlog.
        let report = match records.len() >= BATCH_RECORDS {
            true => fetcher.fetch_during(&self.ingest, &self.registry, || self.runtime.block_on(commit)),
            false => self.runtime.block_on(commit),
        }?;
        if !owned {
            return Err(ConsumerError::Fenced);
        }
        fetcher.committed(&report.ledger);
        Ok(report.ledger)
    }
}
