//! What a reader can tell about the moment that it read.

use std::str::FromStr;

use crate::{Timestamp, Timing, TxId};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Visibility {
    /// Taken in the same statement as the rows.
    pub snapshot: Option<TxSnapshot>,
    pub lag: Lag,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lag {
    /// The reader cannot tell, or is on a primary; the configured `max_lag` applies.
    #[default]
    Unknown,
    /// A replica, whose last replayed commit before the read had this time.
    ReplayedTo(Timestamp),
}

impl Visibility {
    /// F5: the time that a read which began at `started` may claim.
    pub fn read_time(&self, started: Timestamp, timing: &Timing) -> Timestamp {
        match self.lag {
            Lag::Unknown => started - timing.max_lag,
            Lag::ReplayedTo(commit) => started.min(commit - timing.max_clock_skew),
        }
    }
}

/// Postgres's `pg_current_snapshot()`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TxSnapshot {
    /// The first transaction that had not finished, nor any after it.
    pub xmax: u64,
    pub running: Vec<u64>,
}

impl TxSnapshot {
    /// Whether a committed transaction's rows are visible. Its id is taken to be within 2³¹ of `xmax`.
    pub fn sees(&self, tx: TxId) -> bool {
        (tx.0.wrapping_sub(self.xmax as u32) as i32) < 0 && !self.running.iter().any(|&running| running as u32 == tx.0)
    }
}

impl FromStr for TxSnapshot {
    type Err = std::num::ParseIntError;

    /// Reads `xmin:xmax:running,running`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.split(':').skip(1);
        let xmax = parts.next().unwrap_or_default().parse()?;
        let running = parts.flat_map(|list| list.split(',')).filter(|id| !id.is_empty()).map(str::parse);
        Ok(Self { xmax, running: running.collect::<Result<_, _>>()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn visibility_survives_the_wrap_of_32_bit_ids() {
        let snapshot: TxSnapshot = "4294967290:4294967300:4294967290,4294967299".parse().unwrap();
        assert!(snapshot.sees(TxId(u32::MAX)) && snapshot.sees(TxId(2)));
        assert!(!snapshot.sees(TxId(4_294_967_290)) && !snapshot.sees(TxId(3)) && !snapshot.sees(TxId(4)));
    }
}
