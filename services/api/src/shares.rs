//! A limit that one caller may use up, without shutting the others out.
//!
//! Past the limit there is a reserve, a quarter as large. Only a caller who holds little may draw on that.

use std::collections::HashMap;
use std::sync::Arc;

use driftline_fields::Requester;
use parking_lot::Mutex;

pub(crate) struct Shared {
    limit: usize,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    total: usize,
    by_caller: HashMap<Requester, usize>,
}

/// What one request holds, until it is dropped.
pub(crate) struct Share {
    of: Arc<Shared>,
    caller: Requester,
    pub amount: usize,
}

impl Shared {
    pub fn new(limit: u32) -> Arc<Self> {
        Arc::new(Self { limit: limit as usize, usage: Mutex::default() })
    }

    fn fits_the_reserve(&self, own: usize, total: usize) -> bool {
        own <= self.limit / 8 && total <= self.limit + self.limit / 4
    }

    pub fn total(&self) -> usize {
        self.usage.lock().total
    }

    /// A share of nothing yet.
    pub fn share(self: &Arc<Self>, caller: Requester) -> Share {
        Share { of: self.clone(), caller, amount: 0 }
    }

    /// A share of one, for something that is there already, whether or not there is room.
    pub fn one_regardless(self: &Arc<Self>, caller: Requester) -> Share {
        let mut usage = self.usage.lock();
        usage.total += 1;
        *usage.by_caller.entry(caller).or_default() += 1;
        Share { of: self.clone(), caller, amount: 1 }
    }
}

impl Share {
    /// Whether its caller holds little, and the reserve is not used up.
    pub fn is_modest(&self) -> bool {
        let usage = self.of.usage.lock();
        self.of.fits_the_reserve(usage.by_caller.get(&self.caller).copied().unwrap_or_default(), usage.total)
    }

    /// Says whether there was room.
    pub fn grow(&mut self, amount: usize) -> bool {
        let limit = self.of.limit;
        let mut usage = self.of.usage.lock();
        let total = usage.total + amount;
        let own = usage.by_caller.get(&self.caller).unwrap_or(&0) + amount;
        let has_room = total <= limit || self.of.fits_the_reserve(own, total);
        if has_room && amount > 0 {
            usage.total = total;
            usage.by_caller.insert(self.caller, own);
            self.amount += amount;
        }
        has_room
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut usage = self.of.usage.lock();
        usage.total -= self.amount;
        if let Some(own) = usage.by_caller.get_mut(&self.caller) {
            *own -= self.amount;
            if *own == 0 {
                usage.by_caller.remove(&self.caller);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_may_take_the_whole_limit_and_then_only_modest_ones_get_the_reserve() {
        let shared = Shared::new(80);
        let mut shares = [1, 2, 3, 4].map(|caller| shared.share(Requester(caller)));
        let grown = [(0, 80), (0, 1), (1, 11), (1, 10), (2, 10), (3, 1)].map(|(n, amount)| shares[n].grow(amount));
        assert_eq!(grown, [true, false, false, true, true, false]);
        drop(shares);
        assert_eq!(shared.total(), 0);
        assert!(shared.usage.lock().by_caller.is_empty());
    }
}
