//! A thread that runs the model, on processor time that lookups do not want.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use rten::ThreadPool;
use tokio::sync::{mpsc, oneshot};

use crate::EncoderError;
use crate::model::Model;

const MOST_WAITING: usize = 256;
/// Well past what a model reads, and it bounds the tokenizer's work.
const MAX_CHARS: usize = 4000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    Search,
    Backlog,
}

struct Job {
    text: String,
    answer: oneshot::Sender<Result<Vec<f32>, EncoderError>>,
}

pub(crate) struct Worker {
    jobs: mpsc::Sender<Job>,
}

fn stopped(_: impl Sized) -> EncoderError {
    EncoderError::Run("its thread has stopped".into())
}

impl Worker {
    /// The thread ends when the worker is dropped.
    pub async fn start(model: Arc<Model>, urgency: Urgency) -> Result<Self, EncoderError> {
        let (jobs, queue) = mpsc::channel(MOST_WAITING);
        let (started, outcome) = oneshot::channel();
        let thread = std::thread::Builder::new().name("embeddings".into());
        thread.spawn(move || work(&model, urgency, queue, started)).map_err(stopped)?;
        outcome.await.map_err(stopped)??;
        Ok(Self { jobs })
    }

    pub async fn embed(&self, text: &str) -> Result<Vec<f32>, EncoderError> {
        let (answer, answered) = oneshot::channel();
        let job = Job { text: text.chars().take(MAX_CHARS).collect(), answer };
        self.jobs.try_send(job).map_err(|_| EncoderError::Busy)?;
        answered.await.map_err(stopped)?
    }
}

fn work(
    model: &Model,
    urgency: Urgency,
    mut queue: mpsc::Receiver<Job>,
    started: oneshot::Sender<Result<(), EncoderError>>,
) {
    let tokenizer = match model.tokenizer() {
        Ok(tokenizer) => tokenizer,
        Err(error) => return drop(started.send(Err(error))),
    };
    let _ = started.send(Ok(()));
    give_way(urgency);
    // Its thread inherits this one's priority.
    let threads = Arc::new(ThreadPool::with_num_threads(1));
    while let Some(Job { text, answer }) = queue.blocking_recv() {
        if answer.is_closed() {
            continue;
        }
        let began = Instant::now();
        let vector = catch_unwind(AssertUnwindSafe(|| model.embed(&tokenizer, &text, &threads)));
        let _ = answer.send(vector.unwrap_or_else(|_| Err(EncoderError::Run("it panicked".into()))));
        // A priority does not help against a container's quota, so the backlog also keeps to half a core.
        if urgency == Urgency::Backlog {
            std::thread::sleep(began.elapsed().min(std::time::Duration::from_millis(50)));
        }
    }
}

/// An idle thread is set aside the moment that another wakes, where one that is only nice may finish its slice first.
#[cfg(target_os = "linux")]
fn give_way(urgency: Urgency) {
    use thread_priority::{NormalThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy};

    /// On a scale to 99, where 50 is usual.
    const A_LITTLE_LOWER: u8 = 35;
    let (policy, priority) = match urgency {
        Urgency::Search => {
            (NormalThreadSchedulePolicy::Other, A_LITTLE_LOWER.try_into().unwrap_or(ThreadPriority::Min))
        }
        Urgency::Backlog => (NormalThreadSchedulePolicy::Idle, ThreadPriority::Min),
    };
    let thread = thread_priority::thread_native_id();
    if let Err(error) =
        thread_priority::set_thread_priority_and_policy(thread, priority, ThreadSchedulePolicy::Normal(policy))
    {
        tracing::debug!(%error, "the embedding model runs at the usual priority");
    }
}

#[cfg(not(target_os = "linux"))]
fn give_way(_: Urgency) {}
