//! Rows that are still in their table, though their entity has ended: soft deletes, and the losers of merges.
//!
//! Readers and the ledger both take such a row for an absent one, so nothing after them needs to know.

use std::time::Duration;

use crate::{Cell, Condition, EntityId, Judged, Name, Reason, Value, Verdict};

#[derive(Clone, Debug, Default)]
pub struct Endings {
    pub deleted_when: Option<(Name, Condition)>,
    /// The column that holds the survivor's id.
    pub merged_into: Option<Name>,
    /// How long after its row is deleted an entity is erased, if it ever is.
    pub erase_after: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Life {
    Living,
    Deleted,
    MergedInto(EntityId),
    /// A column that would tell has no usable value.
    Unknown,
}

impl Endings {
    /// The columns that [`Endings::life_of`] asks for. They need not be served.
    pub fn columns(&self) -> impl Iterator<Item = &Name> {
        self.deleted_when.iter().map(|(column, _)| column).chain(&self.merged_into)
    }

    pub fn life_of(&self, id: &EntityId, cell: impl Fn(&str) -> Cell) -> Life {
        if let Some(column) = &self.merged_into {
            let cell = cell(column);
            let Some(value) = cell.certain() else { return Life::Unknown };
            // Some tables give a row that was never merged its own id, a zero or an empty text.
            let is_survivor = |into: &EntityId| into != id && !matches!(into.as_str(), "" | "0");
            if let Some(into) = EntityId::from_values([value]).ok().filter(is_survivor) {
                return Life::MergedInto(into);
            }
        }
        let Some((column, condition)) = &self.deleted_when else { return Life::Living };
        match meets(condition, &cell(column)) {
            Some(true) => Life::Deleted,
            Some(false) => Life::Living,
            None => Life::Unknown,
        }
    }
}

fn meets(condition: &Condition, cell: &Cell) -> Option<bool> {
    let value = as_number(cell.certain()?);
    let is_null = value.is_null();
    let condition = Condition { op: condition.op, value: as_number(&condition.value) };
    let verdict = Verdict::Unverified(Reason::NoEvidence, None);
    let judged = Judged { value: Some(value), raw: matches!(cell, Cell::Raw(_)), verdict };
    // A null is neither below nor above anything.
    condition.is_met(&judged).or(is_null.then_some(false))
}

/// MySQL and SQLite keep a boolean as 0 or 1.
fn as_number(value: &Value) -> Value {
    match value.as_json() {
        "true" => Value::from(1),
        "false" => Value::from(0),
        _ => value.clone(),
    }
}
