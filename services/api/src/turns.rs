//! Turns at the processor, for batches.
//!
//! Only a few batches compute at once, so single lookups and probes never queue behind many. The rest wait in line, and
//! that wait measures the overload: one that waits too long is turned away. A batch keeps its turn for as long as it
//! computes, so a large one costs more, and gives it up while it waits for the store or the source.

use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use driftline_fields::Requester;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::{coop, yield_now};

const LONGEST_WAIT: Duration = Duration::from_millis(350);
/// Callers share these by their hashes.
const LINES: usize = 1024;

pub(crate) struct Turns {
    /// A caller waits in its own line first, so that it has few places in the common one.
    own: Vec<Semaphore>,
    common: Semaphore,
}

impl Turns {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { own: (0..LINES).map(|_| Semaphore::new(cores)).collect(), common: Semaphore::new(cores) }
    }

    /// `None` if the work was never begun.
    pub async fn run<T>(&self, caller: Requester, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        let mut turn = tokio::time::timeout(LONGEST_WAIT, self.turn(caller)).await.ok()?;
        loop {
            // The runtime reads its sockets before it comes back here.
            yield_now().await;
            if let Poll::Ready(outcome) = futures::poll!(&mut work) {
                return Some(outcome);
            }
            let is_computing = !coop::has_budget_remaining();
            if !is_computing {
                drop(turn);
                futures::pending!();
                turn = self.turn(caller).await;
            }
        }
    }

    async fn turn(&self, caller: Requester) -> [SemaphorePermit<'_>; 2] {
        let own = self.own[caller.0 as usize % LINES].acquire().await.expect("it is never closed");
        [own, self.common.acquire().await.expect("it is never closed")]
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use futures::future::join_all;

    use super::*;

    fn one_core() -> Turns {
        Turns { own: (0..LINES).map(|_| Semaphore::new(1)).collect(), common: Semaphore::new(1) }
    }

    #[tokio::test]
    async fn work_that_waits_holds_no_turn() {
        let turns = one_core();
        let all_began = tokio::sync::Barrier::new(20);
        let outcomes = join_all((0..20).map(|_| turns.run(Requester(1), all_began.wait()))).await;
        assert!(outcomes.iter().all(Option::is_some));
    }

    #[tokio::test]
    async fn work_that_computes_keeps_its_turn_and_the_next_is_turned_away_unbegun() {
        let turns = std::sync::Arc::new(one_core());
        let (began, has_begun) = tokio::sync::oneshot::channel();
        let busy = turns.clone();
        let endless = async {
            began.send(()).unwrap();
            loop {
                coop::consume_budget().await;
            }
        };
        let endless = tokio::spawn(async move { busy.run::<()>(Requester(1), endless).await });
        has_begun.await.unwrap();

        let ran = AtomicBool::new(false);
        assert_eq!(turns.run(Requester(2), async { ran.store(true, Ordering::Relaxed) }).await, None);
        assert!(!ran.load(Ordering::Relaxed));
        endless.abort();
        assert_eq!(turns.run(Requester(2), async { 7 }).await, Some(7));
    }

    #[tokio::test]
    async fn a_caller_with_many_batches_lets_another_go_second() {
        let turns = one_core();
        let order = parking_lot::Mutex::new(Vec::new());
        let note = async |caller| order.lock().push(caller);
        join_all([1, 1, 1, 1, 2].map(|caller| turns.run(Requester(caller), note(caller)))).await;
        assert_eq!(*order.lock(), [1, 2, 1, 1, 1]);
    }
}
