//! F12: what one look at the source's catalog and the connector's settings found.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Cascade, Defects, Name, Timestamp};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Check {
    /// All of it held at or after this. `None` if nothing could be looked at, which sets the feed no limit.
    pub at: Option<Timestamp>,
    /// By type, for the tables that the catalog has. `None` if it could not be asked.
    pub tables: Option<BTreeMap<Name, TableMarks>>,
    /// By type. `None` leaves them as they are.
    pub defects: Option<BTreeMap<Name, Defects>>,
    /// The cascades that the source does not log. `None` if the catalog could not be asked.
    pub cascades: Option<Vec<Cascade>>,
    pub findings: Vec<Finding>,
}

/// Digests of a table's entries in the catalog. They change when its rows may have, with no event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableMarks {
    /// Its identity, partitions and publications, by name. A new part changes no row, but a changed one may.
    pub parts: BTreeMap<String, u64>,
    /// The same for its columns.
    pub columns: BTreeMap<Name, u64>,
    /// Changes when the table is rebuilt, which a truncate does too.
    pub storage: u64,
    /// Changes when a column is altered in any way. That matters only together with a rebuild.
    pub definitions: u64,
}

impl TableMarks {
    /// Takes in those of a table that feeds this view. Any change to one of its columns may change any of the view's.
    pub fn include_input(&mut self, table: &str, input: &Self) {
        self.parts.extend(input.parts.iter().map(|(name, mark)| (format!("{table} part {name}"), *mark)));
        self.parts.extend(input.columns.iter().map(|(name, mark)| (format!("{table} column {name}"), *mark)));
        self.storage = self.storage.wrapping_add(input.storage);
        self.definitions = self.definitions.wrapping_add(input.definitions);
    }
}

/// For people: something that a check found, or could not look at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub cause: String,
    pub remedy: String,
}

impl Finding {
    /// The check whose finding says that the source did not answer.
    pub const REACH: &str = "source";

    pub fn is_outage(&self) -> bool {
        self.severity == Severity::Unchecked && self.cause.split(':').next() == Some(Self::REACH)
    }
}

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Unchecked,
}

impl Severity {
    pub const ALL: [Self; 3] = [Self::Error, Self::Warning, Self::Unchecked];

    pub fn code(self) -> &'static str {
        ["error", "warning", "unchecked"][self as usize]
    }
}
