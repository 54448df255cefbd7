//! A limit that one caller may use up, without shutting the others out.
//!
//! Past the limit there is a reserve, a quarter as large. Only a caller who holds little may draw on that.

use std::collections::HashMap;
use std::sync::Arc;

use driftline_fields::Requester;
use parking_lot::Mutex;

pub(crate) struct Shared {
    limit: usize,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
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
        Arc::new(Self { limit: limit as usize, held: Mutex::default() })
    }

    pub fn total(&self) -> usize {
        self.held.lock().total
    }

    /// A share of nothing yet.
    pub fn share(self: &Arc<Self>, caller: Requester) -> Share {
        Share { of: self.clone(), caller, amount: 0 }
    }
}

impl Share {
    /// Says whether there was room.
    pub fn grow(&mut self, amount: usize) -> bool {
        let limit = self.of.limit;
        let mut held = self.of.held.lock();
        let total = held.total + amount;
        let own = held.by_caller.get(&self.caller).unwrap_or(&0) + amount;
        let has_room = total <= limit || own <= limit / 8 && total <= limit + limit / 4;
        if has_room && amount > 0 {
            held.total = total;
            held.by_caller.insert(self.caller, own);
            self.amount += amount;
        }
        has_room
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut held = self.of.held.lock();
        held.total -= self.amount;
        if let Some(own) = held.by_caller.get_mut(&self.caller) {
            *own -= self.amount;
            if *own == 0 {
                held.by_caller.remove(&self.caller);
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
        assert!(shared.held.lock().by_caller.is_empty());
    }
}
