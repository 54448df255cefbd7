//! Why a record is a dead letter. Messages name members and configured columns, never what a record holds.

use driftline_core::{KeyError, Name};

use crate::json::Unreadable;

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("the payload {0}; the connector's value.converter must be JsonConverter")]
    Payload(Unreadable),
    #[error("the tombstone's key {0}; the connector's key.converter must be JsonConverter")]
    Key(Unreadable),
    #[error(
        "the payload has no \"op\", and this table's other records were not flattened; check what else writes to \
         this topic, or restart Driftline if the connector's transforms have changed"
    )]
    NoOp,
    #[error(
        "the record names no table, and nor does its topic; if it is flattened, add `table` to the transform's \
         add.fields, or give `driftline replay` the --topic"
    )]
    NoTable,
    #[error(
        "a tombstone stands for a delete here, and its key does not identify an entity of {0}; set the transform's \
         delete.tombstone.handling.mode to rewrite"
    )]
    Tombstone(Name),
    #[error(
        "the row is flattened and has no __deleted, so the sink drops deletes; set the transform's \
         delete.tombstone.handling.mode to rewrite, or remove the transform"
    )]
    LosesDeletes,
    #[error("the envelope's \"op\" is none of c, u, d, r, t and m; check what else writes to this topic")]
    UnknownOp,
    #[error("the envelope's \"{0}\" is missing or malformed; check the connector's transforms")]
    Malformed(&'static str),
    #[error("the event has no value for key column {column:?} of {entity}; check `key` in the configuration")]
    NoKey { entity: Name, column: Name },
    #[error("key column {column:?} of {entity} does not decode as its type; check its `type` in the configuration")]
    KeyType { entity: Name, column: Name },
    #[error("the key of {entity} gives no id: {cause}")]
    Id { entity: Name, cause: KeyError },
    #[error(
        "the event's old value of key column {column:?} of {entity} may be invented, and the record's key lacks it; \
         set the table to REPLICA IDENTITY FULL, or make `key` its primary key"
    )]
    Invented { entity: Name, column: Name },
}
