//! On whose behalf a read is made, so that one caller's reads do not keep another's waiting.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// Any number that tells callers apart. The default is Driftline's own background work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Requester(pub u64);

tokio::task_local! {
    static CURRENT: Requester;
}

impl Requester {
    pub fn current() -> Self {
        CURRENT.try_with(|requester| *requester).unwrap_or_default()
    }

    /// The reads that `work` makes count as this requester's.
    pub fn run<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }
}

/// A queue for each requester, in front of the source's own. No requester has more places in that than can run at once.
pub(crate) struct Queues {
    places: usize,
    queues: Mutex<HashMap<Requester, Weak<Semaphore>>>,
}

impl Queues {
    pub fn new(places: usize) -> Self {
        Self { places, queues: Mutex::default() }
    }

    pub fn of(&self, requester: Requester) -> Arc<Semaphore> {
        let mut queues = self.queues.lock();
        if let Some(queue) = queues.get(&requester).and_then(Weak::upgrade) {
            return queue;
        }
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = Arc::new(Semaphore::new(self.places));
        queues.insert(requester, Arc::downgrade(&queue));
        queue
    }
}
