//! A source's progress: its offsets, witnesses and doubts, and the state of each of its types.
//!
//! The ledger is read, changed and written back in the same store transaction as the marks (F2). Every change to it
//! goes through a [`Batch`].

mod batch;
mod corrections;
mod doubts;
mod frontier;
mod marking;
mod partitions;
mod relations;
mod rows;
mod shapes;
mod snapshots;

use std::collections::{BTreeMap, BTreeSet};

pub use batch::{Applied, Batch, Delivery, Effects, RecordOutcome};
pub use frontier::Progress;
pub use partitions::{Anchor, Fence, Partition, PartitionId};
pub use relations::Link;
use serde::{Deserialize, Serialize};

use crate::{Name, Timestamp, TypeState};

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
    snapshot: Option<snapshots::Snapshot>,
    newest: BTreeMap<Name, shapes::Newest>,
    origin: Option<Timestamp>,
    /// The latest commit time applied.
    latest: Option<Timestamp>,
    /// When positions last started over. Rows last streamed before then still hold old ones.
    restarted_at: Option<Timestamp>,
}

/// What a topic has been seen to carry, which bounds the reach of a doubt about it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Topic {
    types: BTreeSet<Name>,
    /// It is named for one table, or is one of Debezium's own.
    dedicated: bool,
}
