//! What a reader is asked for, and what it returns.

use std::sync::Arc;

use driftline_core::{ColumnType, EntityId, Name, Value, Visibility};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableShape {
    /// Every column in the table's order, served or not, with the type that its values are spelled as. Empty
    /// for an HTTP source, whose records have no fixed members.
    pub columns: Vec<(Name, Option<ColumnType>)>,
    /// For [`EntityId::parse`].
    pub key_types: Vec<Option<ColumnType>>,
    /// False if two different canonical ids can match one row, as they do under a case-blind collation.
    pub exact_keys: bool,
    /// The columns in which two different values can be equal. Only those of relations are sure to be listed.
    pub loose: Vec<Name>,
}

/// The rows to read. Values are spelled like id parts.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    Ids(&'a [EntityId]),
    /// The first rows, up to this many and in key order, in which each column has its value.
    Where(&'a [(Name, String)], usize),
    /// The same, but the type's caseless columns are compared in lower case.
    Like(&'a [(Name, String)], usize),
    /// Only the ids of the rows, up to this many, whose columns hold one of these parents.
    Under(&'a [Name], &'a [EntityId], usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// Only those of living entities.
    pub rows: Vec<SourceRow>,
    /// The index of each id whose entity has been merged, and the survivor.
    pub merged: Vec<(usize, EntityId)>,
    /// Every column that the table had during the read, served or not. Empty for an HTTP source.
    pub columns: Arc<[Name]>,
    pub visibility: Visibility,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceRow {
    /// From the key that the source returned, which may be spelled differently from the id asked for.
    pub id: EntityId,
    /// The index of the id that matched. A row that several ids match is returned once for each.
    pub asked: Option<usize>,
    /// The columns that the type serves, sorted by name. A file asked for by another spelling has none, and may not
    /// exist: read it again by `id`.
    pub values: Vec<(Name, Value)>,
}
