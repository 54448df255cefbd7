//! Why a lookup has no answer. A failing source is not among the reasons: that gives a flagged answer.

use driftline_core::KeyError;
use driftline_store::StoreError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum FieldsError {
    #[error("{0:?} is not an entity; write its type, a colon and its id, as in \"customer:42\"")]
    NotAnEntity(String),
    #[error("there is no entity type {name:?}{hint}; the types are: {known}")]
    UnknownType { name: String, hint: String, known: String },
    #[error("{kind} has no relation {name:?}{hint}; a child type declares one with belongs_to")]
    UnknownRelation { kind: String, name: String, hint: String },
    #[error("{kind} serves no field {name:?}{hint}; a lookup that names no fields gives them all")]
    UnknownField { kind: String, name: String, hint: String },
    #[error("{0:?} is a path into JSON, but a relation's where and fields take whole columns")]
    NotAColumn(String),
    #[error("that is not an id of {kind}: {cause}")]
    BadId { kind: String, cause: KeyError },
    #[error("{kind} cannot be found by those columns; its find_by allows {ways}")]
    NotFindable { kind: String, ways: String },
    #[error("in where: {0}")]
    BadSearch(KeyError),
    #[error("only the source can say how it spells {entity}, and {cause}")]
    Unspelled { entity: String, cause: driftline_readers::ReadError },
    #[error(transparent)]
    Store(#[from] StoreError),
}
