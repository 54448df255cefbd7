//! Why a question has no answer.

use driftline_core::{Freshness, Name, Reason};
use driftline_fields::FieldsError;
use driftline_memory::MemoryError;
use driftline_store::StoreError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum KnowledgeError {
    /// The answer to `on_stale=refuse`, and for an erasure or a held caller's list.
    #[error("{entity} is {}{}, and this request needs it fresh; in place of on_stale=refuse, flag gives it with its verdict", .freshness.code(), because(.cause))]
    NotFresh { entity: String, freshness: Freshness, reason: Option<Reason>, fields: Vec<Name>, cause: Option<String> },
    #[error("the store has no such commit: the token is of another store, or this one was restored to before it")]
    UnknownToken,
    #[error("these lookups would {0}; ask for fewer entities at a time")]
    TooLarge(String),
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Fields(#[from] FieldsError),
    #[error(transparent)]
    Memory(#[from] MemoryError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

fn because(cause: &Option<String>) -> String {
    cause.as_ref().map_or_else(String::new, |cause| format!(" ({cause})"))
}
