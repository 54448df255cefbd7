//! What a feed's record says, in terms that no dialect colours.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::{Applied, ColumnType, Digest, Digester, EntityId, EntityKey, EntityType, Name, Timestamp, Value};

/// One decoded record. The default says nothing, as a transaction marker or Debezium's own heartbeat does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    pub phase: Phase,
    /// The connector's logical name; empty if the record does not give it.
    pub connector: Name,
    /// Which run of the connector emitted the record.
    pub run: Option<Name>,
    /// When the connector emitted it; failing that, the Kafka record's own time.
    pub emitted_at: Option<Timestamp>,
    /// The commit time on the source's clock; for a snapshot row, when it was read.
    pub committed_at: Option<Timestamp>,
    /// `committed_at` is only a lower bound: it was cut to whole seconds, or is when the statement began.
    pub rough_time: bool,
    /// Its rows are documents, each with fields of its own. A field that one lacks is null.
    pub documents: bool,
    /// What advances even if it looks unchanged, since the row was looked up after the change.
    pub written: Option<Applied>,
    /// Streamed events only.
    pub position: Option<SourcePosition>,
    /// The first parts of `position`, which all events of its commit share, and which rise from commit to commit.
    pub commit_position: Option<SourcePosition>,
    /// Positions may fall within its commit, so that only arrival orders those events (F9).
    pub in_arrival_order: bool,
    /// The source is of a kind that may not log what foreign keys do (F12).
    pub may_hide_cascades: bool,
    /// The source is of a kind that usually compares text without regard to case (F11).
    pub ignores_case: bool,
    /// Its delete is one half of a key change.
    pub changes_key: bool,
    /// Streamed Postgres events only.
    pub tx: Option<TxId>,
    /// The topic is named for this record's table, or is one of Debezium's own, so it carries no other table.
    pub own_topic: bool,
    /// One for each entity type that the record concerns. Empty for a table that no type names.
    pub changes: Vec<RowChange>,
    /// Set if the record is a dead letter.
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// Proves nothing about progress: control records, logical messages, tombstones, unreadable records.
    #[default]
    Aside,
    /// A row change or truncate, in the source's commit order.
    Streamed,
    /// A row of a full snapshot. All rows of one snapshot have the same `id`.
    Snapshot { id: u64, first: bool, last: bool },
    /// A row of an incremental snapshot: in its right place in the stream, but with no commit time of its own.
    Incremental,
}

/// Why a record could not be read. The message never quotes the record, which may hold excluded fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub message: String,
    /// Not even its table is known, so it casts doubt on whatever its topic carries.
    pub anonymous: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RowChange {
    pub entity_type: Name,
    pub op: Op,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Create(Row),
    /// An update, or a snapshot row.
    Update(Row),
    Delete(EntityId),
    /// A key with no value. It follows a delete, or stands for one.
    Tombstone(EntityId),
    /// The entity changed, but the event does not say how, or is of an unordered feed.
    Touch(EntityId),
    /// An undecodable record that names this entity.
    Garbled(EntityId),
    Truncate,
    /// The table's schema was changed.
    Alter(Alteration),
    /// Some entity of the type changed, and the record does not say which.
    Lost,
    /// A change to a table that feeds the type's view.
    Input(InputChange),
}

/// The parent of a child, or the row of a view that a row of its input is part of.
#[derive(Clone, Debug, PartialEq)]
pub enum Parent {
    Is(Option<EntityId>),
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InputChange {
    /// Its place in `changes_with`.
    pub input: usize,
    /// The input's own row, if remembering its parent could tell a later event's `before`.
    pub row: Option<EntityId>,
    pub before: Parent,
    pub after: Parent,
}

impl RowChange {
    /// The mark that applying it needs.
    pub fn key(&self, tenant: &Name) -> Option<EntityKey> {
        let (kind, id) = match &self.op {
            Op::Input(change) => (format!("{} input {}", self.entity_type, change.input).into(), change.row.as_ref()?),
            op => (self.entity_type.clone(), op.id()?),
        };
        Some(EntityKey { tenant: tenant.clone(), kind, id: id.clone() })
    }
}

/// What a change of schema may have done to rows, with no event for them.
#[derive(Clone, Debug, PartialEq)]
pub enum Alteration {
    /// It may have changed the values of columns with these names. There may be none.
    Columns(Vec<Name>),
    Table,
}

impl Op {
    pub fn id(&self) -> Option<&EntityId> {
        match self {
            Self::Create(row) | Self::Update(row) => Some(&row.id),
            Self::Delete(id) | Self::Tombstone(id) | Self::Touch(id) | Self::Garbled(id) => Some(id),
            Self::Truncate | Self::Alter(_) | Self::Lost | Self::Input(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub id: EntityId,
    /// Every column that the event carries, served or not.
    pub columns: Vec<Column>,
    /// The row's cells before an update, if the event has real ones. Only the columns of relations are needed.
    pub before: Vec<Column>,
    /// For each column, if [`Row::digest_ahead`] has made them.
    pub digests: Vec<Option<Digest>>,
    /// It had another key before this event.
    pub moved: bool,
}

impl Row {
    pub fn new(id: EntityId, columns: Vec<Column>) -> Self {
        Self { id, columns, before: Vec::new(), digests: Vec::new(), moved: false }
    }

    /// Does the hashing that applying the row would do, for a caller who does not hold the ledger's lock yet.
    pub fn digest_ahead(&mut self, ty: &EntityType, digester: &Digester) {
        let key = ty.entity(self.id.clone());
        let digest = |Column { name, cell, .. }: &Column| {
            let value = cell.certain().filter(|_| ty.serves(name))?;
            Some(digester.field(&key, name, &ty.redact(name, value)))
        };
        self.digests = self.columns.iter().map(digest).collect();
    }

    pub fn cell(&self, name: &str) -> Option<&Cell> {
        self.columns.iter().find(|column| &*column.name == name).map(|column| &column.cell)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: Name,
    /// The type that the event's own schema gives it.
    pub declared: Option<ColumnType>,
    pub cell: Cell,
    /// No other value of the column would have arrived as this cell (F13).
    pub one_to_one: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// Spelled as a reader would spell it.
    Typed(Value),
    /// As it came, since neither a schema nor the configuration gives its type.
    Raw(Value),
    /// As it came, since it does not decode as its type, or is known not to be the column's value.
    Invalid(Value),
    /// Unchanged, and left out of the event.
    Placeholder,
    /// Either this value or a placeholder.
    Ambiguous(Value),
}

impl Cell {
    /// The value, if it is certainly the column's.
    pub fn certain(&self) -> Option<&Value> {
        match self {
            Self::Typed(value) | Self::Raw(value) => Some(value),
            Self::Invalid(_) | Self::Placeholder | Self::Ambiguous(_) => None,
        }
    }
}

/// A place in the source's log. It orders the events of one row, and nothing else.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourcePosition {
    /// Positions of different logs, such as two MySQL servers', cannot be compared.
    pub log: u64,
    /// Most significant first. A part that either side lacks is passed over.
    pub parts: Vec<Option<u128>>,
}

impl SourcePosition {
    /// Whether this is a place inside the commit that has the other position.
    pub(crate) fn is_within(&self, commit: &Self) -> bool {
        self.log == commit.log && self.parts.starts_with(&commit.parts)
    }

    pub fn order(&self, other: &Self) -> Option<Ordering> {
        if self.log != other.log || self.parts.len() != other.parts.len() {
            return None;
        }
        self.parts.iter().zip(&other.parts).filter_map(|(a, b)| Some((*a)?.cmp(&(*b)?))).reduce(Ordering::then)
    }
}

/// The low 32 bits of a Postgres transaction id, which is all that a streamed event has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TxId(pub u32);
