//! A source's progress: its offsets, witnesses and doubts, and the state of each of its types.
//!
//! The ledger is read, changed and written back in the same store transaction as the marks (F2). Every change to it
//! goes through a [`Batch`].

mod batch;
mod cascades;
mod checks;
mod corrections;
mod doubts;
mod endings;
mod frontier;
mod inputs;
mod marking;
mod order;
mod partitions;
mod relations;
mod repairs;
mod rows;
mod shapes;
mod snapshots;

use std::collections::{BTreeMap, BTreeSet};

pub use batch::{Applied, Batch, Delivery, Effects, RecordOutcome};
pub use cascades::Cascade;
pub use endings::Chore;
pub use frontier::Progress;
pub use partitions::{Anchor, Fence, Partition, PartitionId};
pub use relations::Link;
use serde::{Deserialize, Serialize};

use crate::{EntityKey, Finding, Name, Timestamp, TypeState};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub types: BTreeMap<Name, TypeState>,
    pub partitions: BTreeMap<PartitionId, Partition>,
    /// For each connector, the frontier that all partitions have reached.
    pub frontiers: Progress,
    /// For each connector, the frontier that a listing begun from now on could establish.
    pub settled: Progress,
    /// When the source was last asked for a snapshot.
    pub snapshot_asked_at: Option<Timestamp>,
    /// The connector that emits each type, since one's heartbeat says nothing about another's tables.
    connectors: BTreeMap<Name, Name>,
    runs: Vec<frontier::Run>,
    topics: BTreeMap<Name, Topic>,
    /// The newest of `later.snapshots`, for release 0.1.0.
    snapshot: Option<snapshots::Snapshot>,
    newest: BTreeMap<Name, shapes::Newest>,
    origin: Option<Timestamp>,
    /// The latest commit time applied.
    latest: Option<Timestamp>,
    /// When positions last started over. Rows last streamed before then still hold old ones.
    restarted_at: Option<Timestamp>,
    #[serde(skip)]
    pub later: Later,
}

/// What release 0.1.0 does not know. It is stored after the rest, and is lost whenever that release writes the ledger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Later {
    /// The time of the last check of the set-up (F12), and what it found.
    pub checked_at: Option<Timestamp>,
    pub findings: Vec<Finding>,
    /// For each type, the epoch since which it has been compared with the source (F8).
    pub swept: BTreeMap<Name, Timestamp>,
    watched: BTreeMap<Name, checks::Watched>,
    /// `None` until a catalog has been asked.
    cascades: Option<Vec<Cascade>>,
    /// By the relation that lists the deleted parent's children.
    deletions: BTreeMap<EntityKey, cascades::Deletion>,
    /// These two are by connector.
    furthest: BTreeMap<Name, order::Furthest>,
    snapshots: BTreeMap<Name, snapshots::Latest>,
    /// When Kafka was first read.
    began_at: Option<Timestamp>,
    /// By run, when it emitted its first streamed event.
    first_emits: BTreeMap<Name, Timestamp>,
}

/// What a topic has been seen to carry, which bounds the reach of a doubt about it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Topic {
    types: BTreeSet<Name>,
    /// It is named for one table, or is one of Debezium's own.
    dedicated: bool,
}
