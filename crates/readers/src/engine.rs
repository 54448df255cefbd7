//! What each kind of source must provide.

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::{EntityType, Name, Value, Visibility, did_you_mean};
use tokio::time::Instant;

use crate::{ReadError, TableShape};

/// The caller drops a call at its deadline. An engine is told the deadline so that the source stops working too.
#[async_trait]
pub(crate) trait Engine: Send + Sync {
    async fn describe(self: Arc<Self>, ty: &EntityType, deadline: Instant) -> Result<Box<dyn Table>, ReadError>;

    /// `tables` are as [`Table::name`] gives them.
    async fn begin_shared(&self, tables: &[&str], deadline: Instant) -> Result<Transaction<'_>, ReadError>;
}

/// One in which several queries see one committed state (F14).
pub(crate) enum Transaction<'a> {
    Postgres(crate::postgres::Session<'a>),
    MySql(crate::mysql::Session<'a>),
    Sqlite(sqlx::SqliteConnection),
}

impl Transaction<'_> {
    pub async fn end(self) {
        match self {
            Self::Postgres(session) => session.end().await,
            Self::MySql(session) => session.end().await,
            Self::Sqlite(_) => {}
        }
    }
}

/// A table as it was when it was described.
#[async_trait]
pub(crate) trait Table: Send + Sync {
    fn shape(&self) -> TableShape;

    /// Quoted.
    fn name(&self) -> &str;

    /// With no `shared` transaction, it has one of its own.
    async fn select(
        &self,
        query: &Query,
        shared: Option<&mut Transaction<'_>>,
        deadline: Instant,
    ) -> Result<Selected, Failure>;
}

/// Columns are named by their place in [`TableShape::columns`].
pub(crate) struct Query {
    pub columns: Vec<usize>,
    pub filter: Filter,
    /// The columns of the filter that are compared in lower case.
    pub caseless: Vec<usize>,
    /// Rows in which this column is set are of no use. Saying so lets a partial index serve.
    pub unset: Option<usize>,
    pub limit: i64,
}

/// Values are spelled like id parts. One that its column could not hold matches nothing.
pub(crate) enum Filter {
    /// For each key column, that part of every id. `None` matches nothing.
    Keys(Vec<(usize, Vec<Option<String>>)>),
    /// Rows come in key order.
    Equal(Vec<(usize, String)>),
}

pub(crate) struct Selected {
    /// The index of the id that matched, and a value for each of [`Query::columns`].
    pub rows: Vec<(Option<usize>, Vec<Value>)>,
    pub visibility: Visibility,
}

pub(crate) enum Failure {
    /// The table is no longer as described. The text says how that showed.
    Outdated(String),
    Other(ReadError),
}

impl Failure {
    /// For when the table has been described anew, and that did not help.
    pub fn into_error(self, ty: &EntityType) -> ReadError {
        match self {
            Self::Outdated(how) => ReadError::Mapping(format!("table {} could not be read: {how}", ty.table.0)),
            Self::Other(error) => error,
        }
    }

    pub fn columns_changed() -> Self {
        Self::Outdated("its columns changed during the read".into())
    }
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        Self::Other(error)
    }
}

/// An identifier, as Postgres and SQLite both read it.
pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(crate) fn no_such_table(ty: &EntityType, known: &[String]) -> ReadError {
    let hint = did_you_mean(&ty.table.0, known.iter().map(String::as_str));
    ReadError::Mapping(format!("entities.{}.table: the source has no table {:?}{hint}", ty.name, ty.table.0))
}

pub(crate) fn not_searchable(column: &str) -> ReadError {
    ReadError::Mapping(format!(
        "rows cannot be looked up by column {column:?}, whose type stores one value in several ways; use another column"
    ))
}

pub(crate) fn key_places(ty: &EntityType, columns: &[Name]) -> Result<Vec<usize>, ReadError> {
    if ty.key.is_empty() {
        return Err(ReadError::Mapping(format!("entities.{}.key: name at least one column", ty.name)));
    }
    ty.key.iter().map(|name| place_of(ty, ".key", name, columns)).collect()
}

/// `setting` continues the entity's path in the configuration, for the error.
pub(crate) fn place_of(ty: &EntityType, setting: &str, name: &str, columns: &[Name]) -> Result<usize, ReadError> {
    columns.iter().position(|column| &**column == name).ok_or_else(|| {
        let hint = did_you_mean(name, columns.iter().map(|column| &**column));
        ReadError::Mapping(format!("entities.{}{setting}: table {} has no column {name:?}{hint}", ty.name, ty.table.0))
    })
}
