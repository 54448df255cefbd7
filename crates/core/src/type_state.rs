//! What every replica must know about an entity type to judge its entities.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::{Advance, Caveats, ColumnType, Columns, Mapping, Mark, Name, Seen, Streamed, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TypeState {
    pub mapping: Mapping,
    /// Every change committed before this has been applied (F3).
    pub frontier: Option<Timestamp>,
    /// The time of the source's first event.
    pub origin: Timestamp,
    /// The latest doubt (F4).
    pub doubt: Option<Doubt>,
    /// Events up to here were compared with digests that a doubt has since undermined, so reads must be later.
    pub reads_from: Timestamp,
    /// Digests from before this may have missed a change that compaction removed.
    pub digests_from: Timestamp,
    /// Events up to here may be missing from the start of a log, so a snapshot of that time may lack rows.
    pub torn_at: Timestamp,
    /// Parents have been tracked for the present `relations` since this time.
    pub relations_from: Timestamp,
    pub relations: Vec<(Name, Vec<Name>)>,
    pub truncate: Advance,
    pub truncate_event: Option<Streamed>,
    /// When that truncate was last emitted, on the connector's clock.
    pub truncate_emitted: Timestamp,
    /// Dirties the relation of every parent at once (M3).
    pub sweep: Advance,
    /// The last full snapshot that has been applied whole.
    pub census: Option<Census>,
    pub columns: Columns,
    /// The columns that the reader has shown.
    pub read_columns: Columns,
    /// How events spell the key, for parsing ids when there is no reader to ask.
    pub key_types: Vec<Option<ColumnType>>,
    /// Ids come from values that no type decoded, so they may not be the reader's.
    pub raw_keys: bool,
    /// Stored apart: see [`TypeState::stored_caveats`].
    #[serde(skip)]
    pub caveats: Caveats,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    #[serde(serialize_with = "as_released")]
    pub cause: DoubtCause,
    pub epoch: Timestamp,
}

/// Release 0.1.0 cannot read a ledger that holds a cause which it does not know.
fn as_released<S: serde::Serializer>(cause: &DoubtCause, serializer: S) -> Result<S::Ok, S::Error> {
    let is_released = *cause as usize <= DoubtCause::Resync as usize;
    if is_released { *cause } else { DoubtCause::Resync }.serialize(serializer)
}

/// Stored by position: add new causes at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DoubtCause {
    LogStart,
    Snapshot,
    Truncate,
    SkippedOffsets,
    TopicRecreated,
    PositionReset,
    Undecodable,
    LateTopic,
    MappingChanged,
    AuditMiss,
    Resync,
    TableChanged,
    Setting,
    Cascade,
    Compacted,
    PartialSnapshot,
    ClockReset,
}

impl DoubtCause {
    pub const ALL: [Self; 17] = [
        Self::LogStart,
        Self::Snapshot,
        Self::Truncate,
        Self::SkippedOffsets,
        Self::TopicRecreated,
        Self::PositionReset,
        Self::Undecodable,
        Self::LateTopic,
        Self::MappingChanged,
        Self::AuditMiss,
        Self::Resync,
        Self::TableChanged,
        Self::Setting,
        Self::Cascade,
        Self::Compacted,
        Self::PartialSnapshot,
        Self::ClockReset,
    ];

    pub fn code(self) -> &'static str {
        match self {
            Self::LogStart => "log_start",
            Self::Snapshot => "snapshot",
            Self::Truncate => "truncate",
            Self::SkippedOffsets => "skipped_offsets",
            Self::TopicRecreated => "topic_recreated",
            Self::PositionReset => "position_reset",
            Self::Undecodable => "undecodable",
            Self::LateTopic => "late_topic",
            Self::MappingChanged => "mapping_changed",
            Self::AuditMiss => "audit_miss",
            Self::Resync => "resync",
            Self::TableChanged => "table_changed",
            Self::Setting => "setting",
            Self::Cascade => "cascade",
            Self::Compacted => "compacted",
            Self::PartialSnapshot => "partial_snapshot",
            Self::ClockReset => "clock_reset",
        }
    }

    /// Whether rows are likely to have changed with no event, so that comparing them all with the source is worth it.
    pub fn calls_for_sweep(self) -> bool {
        matches!(self, Self::AuditMiss | Self::TableChanged | Self::Setting | Self::Cascade | Self::Compacted)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Census {
    pub started: Timestamp,
    /// When its first row was emitted, on the connector's clock.
    pub emitted: Timestamp,
}

impl Census {
    /// A change that commits as the snapshot begins can have an earlier time and still follow it in the stream.
    fn precedes(&self, seen: &Seen) -> bool {
        seen.at >= self.started || seen.emitted > self.emitted
    }
}

impl TypeState {
    pub fn new(mapping: Mapping) -> Self {
        Self {
            mapping,
            frontier: None,
            origin: Timestamp::NEVER,
            doubt: None,
            reads_from: Timestamp::NEVER,
            digests_from: Timestamp::NEVER,
            torn_at: Timestamp::NEVER,
            relations_from: Timestamp::NEVER,
            relations: Vec::new(),
            truncate: Advance::default(),
            truncate_event: None,
            truncate_emitted: Timestamp::NEVER,
            sweep: Advance::default(),
            census: None,
            columns: Columns::default(),
            read_columns: Columns::default(),
            key_types: Vec::new(),
            raw_keys: false,
            caveats: Caveats::default(),
        }
    }

    /// What serialising the state leaves out. It is stored after all that release 0.1.0 reads.
    pub fn stored_caveats(&self) -> Caveats {
        Caveats { cause: self.doubt.map(|doubt| doubt.cause), ..self.caveats.clone() }
    }

    pub fn restore_caveats(&mut self, mut caveats: Caveats) {
        if let Some((doubt, cause)) = self.doubt.as_mut().zip(caveats.cause.take()) {
            doubt.cause = cause;
        }
        self.caveats = caveats;
    }

    /// The time since which the feed is known to be complete.
    pub fn epoch(&self) -> Timestamp {
        self.doubt.map_or(self.origin, |doubt| doubt.epoch.max(self.origin))
    }

    /// The epoch of one field of one entity or, with `None`, of its existence.
    pub fn epoch_of(&self, mark: &Mark, field: Option<&str>) -> Timestamp {
        let own = mark.epoch.max(field.and_then(|name| self.columns.epoch(name)));
        own.map_or(self.epoch(), |own| own.max(self.epoch()))
    }

    /// Whether the feed has been complete ever since it showed this.
    pub(crate) fn unbroken_since(&self, seen: &Seen, epoch: Timestamp) -> bool {
        seen.at >= epoch || self.census.is_some_and(|census| census.started == epoch && census.precedes(seen))
    }

    /// How the entity's last event stands to the last truncate. `Equal` means that there is no telling.
    pub fn against_truncate(&self, mark: &Mark) -> Ordering {
        let Some(truncate) = &self.truncate_event else { return Ordering::Greater };
        let Some(seen) = &mark.seen else { return Ordering::Less };
        if let Some(streamed) = &mark.streamed {
            let by_position = streamed.position_order(truncate).unwrap_or(Ordering::Equal);
            let order = streamed.committed_at.cmp(&truncate.committed_at).then(by_position);
            if order == Ordering::Greater || streamed.committed_at == seen.at {
                return order;
            }
        }
        // A snapshot row can be dated after a truncate that it did not see. The stream then has the truncate later.
        if seen.emitted <= self.truncate_emitted { Ordering::Less } else { seen.at.cmp(&truncate.committed_at) }
    }

    /// The time since which every existing row has had an event, if the frontier has passed it with no later doubt.
    pub fn counted_since(&self) -> Option<Timestamp> {
        let epoch = self.epoch();
        let truncated = self.truncate_event.as_ref().is_some_and(|truncate| truncate.committed_at == epoch);
        let counted = truncated || self.census.is_some_and(|census| census.started == epoch);
        let is_whole = epoch > self.torn_at && !self.caveats.defects.loses_changes;
        (counted && is_whole && self.frontier > Some(epoch)).then_some(epoch)
    }

    /// F9: whether the entity is gone because the last count of the table did not include it.
    pub fn uncounted(&self, mark: &Mark) -> bool {
        let Some(since) = self.counted_since().filter(|&since| mark.epoch <= Some(since)) else { return false };
        let census = self.census.filter(|census| census.started == since);
        let left_out = census.is_some_and(|census| !mark.seen.is_some_and(|seen| census.precedes(&seen)));
        left_out || self.against_truncate(mark) == Ordering::Less
    }
}
