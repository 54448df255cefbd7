//! F11 to F13: where a type's feed is known to say less than it seems to.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{DoubtCause, Name, Spellings, Timestamp};

/// The part of a [`TypeState`](crate::TypeState) that release 0.1.0 does not know.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Caveats {
    /// Only as stored: the cause of the latest doubt, for which the state itself may hold a stand-in.
    pub cause: Option<DoubtCause>,
    pub defects: Defects,
    /// Columns that were garbled, each with the time since which it is not.
    pub garbled_until: BTreeMap<Name, Timestamp>,
    /// Columns about which a proven read has disagreed with an event.
    pub disputed: BTreeSet<Name>,
    /// With feed values, how events have spelled each column of a key or a relation.
    pub spellings: BTreeMap<Name, Spellings>,
    /// For a view, the inputs that have had an event, by their places in `changes_with`.
    pub inputs_seen: BTreeSet<usize>,
    /// Since when deletes lead to erasure.
    pub erasing_since: Option<Timestamp>,
    /// Some entity of the type has been merged into another.
    pub has_merges: bool,
}

/// What the present settings of the source and its connector do to one type's events (F12).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Defects {
    pub loses_changes: bool,
    pub filters_snapshots: bool,
    /// The reader may not see all rows, so it cannot audit feed values.
    pub hides_rows: bool,
    /// Columns whose events do not hold their values, such as masked ones.
    pub garbled: BTreeSet<Name>,
    /// Columns in which two values can arrive as one, though most arrive as they are.
    pub blurred: BTreeSet<Name>,
    /// For text columns of keys and relations, whether the source takes different spellings as equal.
    pub ignores_case: BTreeMap<Name, bool>,
}

impl Defects {
    pub fn include(&mut self, more: &Self) {
        self.loses_changes |= more.loses_changes;
        self.filters_snapshots |= more.filters_snapshots;
        self.hides_rows |= more.hides_rows;
        self.garbled.extend(more.garbled.iter().cloned());
        self.blurred.extend(more.blurred.iter().cloned());
        self.ignores_case.extend(more.ignores_case.clone());
    }
}

impl Caveats {
    /// Whether an event of this time may not have held the column's value.
    pub fn garbles(&self, column: &str, at: Timestamp) -> bool {
        self.defects.garbled.contains(column) || self.garbled_until.get(column) > Some(&at)
    }

    /// Whether nothing that is known of the column keeps equal digests from showing equal values.
    pub fn trusts_digests_of(&self, column: &str) -> bool {
        let doubtful = [&self.defects.garbled, &self.defects.blurred, &self.disputed];
        !doubtful.iter().any(|columns| columns.contains(column))
    }
}
