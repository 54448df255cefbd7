//! Work that queues while the store is busy, and is then done in one call. A lone request waits for nothing.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

use crate::{Result, StoreError};

/// Items of one lane are done together, and lanes do not wait for each other.
pub struct Batches<L, I, O> {
    lanes: Mutex<HashMap<L, Lane<I, O>>>,
    /// How many batches of a lane may run at once.
    at_once: usize,
    most_items: usize,
}

struct Lane<I, O> {
    waiting: VecDeque<(I, oneshot::Sender<O>)>,
    running: usize,
}

impl<L, I, O> Batches<L, I, O>
where
    L: Clone + Eq + Hash + Send + Sync + 'static,
    I: Send + 'static,
    O: Send + 'static,
{
    pub fn new(at_once: usize, most_items: usize) -> Arc<Self> {
        Arc::new(Self { lanes: Mutex::default(), at_once, most_items })
    }

    /// The item's batch begins after this call does. `run` gives one outcome for each item, in order. An item whose
    /// caller has left by then is dropped; one that has begun is finished.
    pub async fn submit<F>(self: &Arc<Self>, lane: L, item: I, run: impl Fn(Vec<I>) -> F + Send + 'static) -> Result<O>
    where
        F: Future<Output = Vec<O>> + Send + 'static,
    {
        let (sender, outcome) = oneshot::channel();
        if self.enqueue(&lane, item, sender) {
            let batches = self.clone();
            tokio::spawn(async move {
                while let Some((items, senders)) = batches.take(&lane) {
                    // A task of its own, so that a panic fails one batch and not the lane.
                    let outcomes = tokio::spawn(run(items)).await.unwrap_or_default();
                    for (sender, outcome) in senders.into_iter().zip(outcomes) {
                        let _ = sender.send(outcome);
                    }
                }
            });
        }
        outcome.await.map_err(|_| StoreError::OutcomeUnknown("the work was interrupted".into()))
    }

    /// Says whether the caller must start a runner.
    fn enqueue(&self, lane: &L, item: I, sender: oneshot::Sender<O>) -> bool {
        let mut lanes = self.lanes();
        let lane = lanes.entry(lane.clone()).or_insert_with(|| Lane { waiting: VecDeque::new(), running: 0 });
        lane.waiting.push_back((item, sender));
        let has_room = lane.running < self.at_once;
        lane.running += usize::from(has_room);
        has_room
    }

    /// The next batch. With none, the runner ends.
    fn take(&self, name: &L) -> Option<(Vec<I>, Vec<oneshot::Sender<O>>)> {
        let mut lanes = self.lanes();
        let lane = lanes.get_mut(name)?;
        lane.waiting.retain(|(_, sender)| !sender.is_closed());
        let count = lane.waiting.len().min(self.most_items);
        if count > 0 {
            return Some(lane.waiting.drain(..count).unzip());
        }
        lane.running -= 1;
        if lane.running == 0 {
            lanes.remove(name);
        }
        None
    }

    fn lanes(&self) -> MutexGuard<'_, HashMap<L, Lane<I, O>>> {
        self.lanes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Answers each item with the batch that it was in.
    async fn echo(items: Vec<u8>) -> Vec<Vec<u8>> {
        assert!(!items.contains(&0), "a batch that fails");
        vec![items.clone(); items.len()]
    }

    #[tokio::test]
    async fn what_queues_meanwhile_is_one_batch_within_its_lane_and_size() {
        let batches = Batches::new(1, 2);
        let submit = async |lane: &'static str, item| batches.submit(lane, item, echo).await.unwrap();
        let outcomes = tokio::join!(submit("a", 1), submit("b", 2), submit("a", 3), submit("a", 4));
        assert_eq!(outcomes, (vec![1, 3], vec![2], vec![1, 3], vec![4]));
    }

    #[tokio::test]
    async fn neither_a_panic_nor_a_caller_who_left_touches_the_next_batch() {
        let batches = Batches::new(1, 2);
        assert!(matches!(batches.submit((), 0, echo).await, Err(StoreError::OutcomeUnknown(_))));
        tokio::select! {
            biased;
            _ = batches.submit((), 0, echo) => unreachable!("nothing has run yet"),
            () = std::future::ready(()) => {}
        }
        assert_eq!(batches.submit((), 1, echo).await.unwrap(), [1]);
    }
}
