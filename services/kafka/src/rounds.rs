//! Listing rounds: F3's third step, and the checks for topics that are new, gone, expired or re-created.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use driftline_core::{Batch, Ledger, PartitionId, Progress};
use rdkafka::Offset;

use crate::consumer::{Consumer, report};
use crate::error::ConsumerError;
use crate::membership::Offsets;

/// Between rounds when a new time has settled, and when none has.
const SOONEST: Duration = Duration::from_millis(100);
const LATEST: Duration = Duration::from_millis(400);
/// A broker that has just started may not know every topic yet.
const MISSING_FOR: Duration = Duration::from_secs(3);
const LISTINGS_KEPT: usize = 8;

/// The ends of this consumer's partitions, listed after `settled` was read.
pub(crate) struct Listing {
    settled: Progress,
    listed: BTreeSet<PartitionId>,
    ends: Offsets,
}

impl Listing {
    pub fn is_reached(&self, positions: &Offsets) -> bool {
        self.ends.iter().all(|(id, end)| positions.get(id).is_some_and(|position| position >= end))
    }

    pub fn attest(&self, batch: &mut Batch<'_>) {
        let own: Vec<_> = self.ends.keys().cloned().collect();
        batch.list(&self.listed, &BTreeSet::new());
        own.iter().for_each(|id| batch.caught_up(id));
        batch.attest(&own, &self.settled);
    }
}

pub(crate) struct Rounds {
    pub listed: BTreeSet<PartitionId>,
    missing_since: BTreeMap<PartitionId, Instant>,
    settled: Progress,
    earliest: Instant,
    due: Instant,
}

impl Rounds {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            listed: BTreeSet::new(),
            missing_since: BTreeMap::new(),
            settled: Progress::new(),
            earliest: now,
            due: now,
        }
    }

    pub fn is_due(&self, now: Instant) -> bool {
        now >= self.due
    }

    pub fn hurry(&mut self) {
        self.due = self.earliest;
    }

    pub fn heard(&mut self, ledger: &Ledger) {
        if ledger.settled != self.settled {
            self.hurry();
        }
    }

    /// The ledger's partitions that have been missing for long enough to be gone.
    fn vanished(&mut self, ledger: &Ledger, now: Instant) -> BTreeSet<PartitionId> {
        let missing = ledger.partitions.keys().filter(|id| !self.listed.contains(id));
        self.missing_since =
            missing.map(|id| (id.clone(), self.missing_since.get(id).copied().unwrap_or(now))).collect();
        self.missing_since.iter().filter(|(_, since)| now >= **since + MISSING_FOR).map(|(id, _)| id.clone()).collect()
    }
}

impl Consumer {
    pub fn round(&mut self) -> Result<(), ConsumerError> {
        let began = Instant::now();
        // Read before anything is listed: all that was emitted before a settled time is then within the listing.
        let ledger = self.runtime.block_on(self.ingest.ledger())?;
        self.rounds.listed = self.membership.partitions()?;
        let (vanished, listed) = (self.rounds.vanished(&ledger, began), &self.rounds.listed);
        if !vanished.is_empty() || listed.iter().any(|id| !ledger.partitions.contains_key(id)) {
            self.runtime.block_on(self.ingest.update(|batch| batch.list(listed, &vanished)))?;
        }
        if self.fetcher.as_ref().is_some_and(|fetcher| !fetcher.held.keys().all(|id| listed.contains(id))) {
            self.let_go();
        }
        self.list_ends(&ledger)?;
        self.publish_offsets();

        // On a cluster that is slow to list, most of the time still goes to records.
        let (now, rest) = (Instant::now(), began.elapsed().min(LATEST) * 4);
        (self.rounds.earliest, self.rounds.due) = (now + SOONEST.max(rest), now + LATEST.max(rest));
        self.rounds.settled = ledger.settled;
        report(&self.ingest, self.health());
        Ok(())
    }

    /// What can still be wrong when the brokers and the store answer.
    fn health(&self) -> Result<(), String> {
        if self.rounds.listed.is_empty() {
            return Err(format!("no topic matches {:?} yet", self.settings.topics));
        }
        if let Some(cause) = self.fetch_failure.clone().or_else(|| self.fetcher.as_ref()?.pause()) {
            return Err(cause);
        }
        self.membership.refusal().map_or(Ok(()), |cause| {
            Err(format!(
                "cannot join the consumer group: {cause}; check kafka.group_id, its access rights and kafka.properties"
            ))
        })
    }

    fn list_ends(&mut self, ledger: &Ledger) -> Result<(), ConsumerError> {
        let Some(fetcher) = &mut self.fetcher else { return Ok(()) };
        if !fetcher.tenure().holds(ledger) {
            return Err(ConsumerError::Fenced);
        }
        let (starts, ends) = self.membership.bounds(fetcher.held.keys())?;
        // A topic can be re-created and grow past the old offset between two rounds. Its very first record is then
        // newer than any that had been read.
        let anchors = || fetcher.held.iter().filter_map(|(id, held)| Some((id, held.anchor?)));
        let after = anchors()
            .filter_map(|(id, anchor)| Some((id.clone(), Offset::Offset(anchor.newest?.micros().max(0) / 1000 + 1))));
        let first_newer = self.membership.offsets_at(after)?;
        let recreated = fetcher.held.iter().filter(|(id, held)| {
            let all_newer =
                |offset: &i64| *offset == starts[id] && held.anchor.is_some_and(|anchor| *offset <= anchor.offset);
            ends[id] < held.next_offset || first_newer.get(id).is_some_and(all_newer)
        });
        let recreated: Vec<_> = recreated.map(|(id, _)| id.clone()).collect();
        if !recreated.is_empty() {
            return self.start_over(&recreated);
        }
        // Records that expired after they were fetched are not lost.
        let positions = fetcher.positions()?;
        if positions.iter().any(|(id, position)| starts[id] > *position) {
            return Err(ConsumerError::Displaced);
        }
        for (id, held) in &mut fetcher.held {
            held.anchor = ledger.partitions.get(id).and_then(|stored| stored.last);
        }

        let news = |id| ledger.partitions.get(id).is_some_and(|stored| stored.attested != ledger.settled);
        if ends.keys().any(news) && self.listings.back().is_none_or(|last| last.settled != ledger.settled) {
            // A consumer that lags keeps its oldest listings, which it will reach first.
            self.listings.truncate(LISTINGS_KEPT - 1);
            self.listings.push_back(Listing {
                settled: ledger.settled.clone(),
                listed: self.rounds.listed.clone(),
                ends,
            });
        }
        Ok(())
    }
}
