//! The source's whole history, and whether a claim about it was ever true. Nothing here knows Driftline's rules.
//!
//! Between a commit and its becoming visible the source has two faces: its log has the change, and its queries do not.
//! A claim must hold on one of them.

use driftline_core::Timestamp;

use crate::source::{A, CHILD, KEYS, PARENT, Tables};

/// Each state holds from its time until the next one's.
type Timeline = Vec<(Timestamp, Tables)>;

/// For each child of a parent, its column `a`.
pub type Members = [Option<u16>; KEYS];

pub fn members(tables: &Tables, parent: usize) -> Members {
    tables[CHILD].map(|row| row.filter(|row| row.0[PARENT] == Some(parent as u16))?.0[A])
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claim {
    Exists { table: usize, key: usize, exists: bool },
    Field { table: usize, key: usize, column: usize, value: u16 },
    Children { parent: usize, members: Members },
}

impl Claim {
    fn holds(self, tables: &Tables) -> bool {
        match self {
            Self::Exists { table, key, exists } => tables[table][key].is_some() == exists,
            Self::Field { table, key, column, value } => {
                tables[table][key].and_then(|row| row.0[column]) == Some(value)
            }
            Self::Children { parent, members: claimed } => members(tables, parent) == claimed,
        }
    }
}

#[derive(Default)]
pub struct History {
    pub committed: Timeline,
    pub visible: Timeline,
}

impl History {
    pub fn latest(timeline: &Timeline) -> Tables {
        timeline.last().map(|(_, tables)| *tables).unwrap_or_default()
    }

    /// Whether the claim held at some instant from `from` to `to`.
    pub fn held(&self, claim: Claim, from: Timestamp, to: Timestamp) -> bool {
        self.held_until(claim, from, to, Timestamp::NEVER)
    }

    /// Whether one commit left all of these true.
    pub fn held_together(&self, claims: &[Claim]) -> bool {
        self.committed.iter().rev().any(|(_, tables)| claims.iter().all(|claim| claim.holds(tables)))
    }

    /// Whether it held at such an instant, and from then on without a break until `until`.
    pub fn held_until(&self, claim: Claim, from: Timestamp, to: Timestamp, until: Timestamp) -> bool {
        let on = |timeline: &Timeline| {
            let at = |time| timeline.partition_point(|(since, _)| *since <= time).saturating_sub(1);
            (at(from)..=at(to)).any(|n| timeline[n..=at(until).max(n)].iter().all(|(_, tables)| claim.holds(tables)))
        };
        from <= to && (on(&self.committed) || on(&self.visible))
    }
}
