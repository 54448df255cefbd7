//! Asking an OpenAI-compatible endpoint for embeddings.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use driftline_store::Embedded;
use parking_lot::Mutex;
use prometheus::{IntCounterVec, register_int_counter_vec};
use serde::Deserialize;

use super::scores::unit;
use crate::Endpoint;
use crate::endpoint::NoAnswer;

const MAX_ANSWER_BYTES: usize = 32 << 20;
/// Only the start of a long text is embedded. Hosted models take about this much.
const MAX_CHARS: usize = 8000;
/// What is tried if a model refuses that.
const FEW_CHARS: usize = 250;
const PROBE: &str = "hello";
/// After a failure, searches do not wait for the endpoint for this long.
const COOL_OFF: Duration = Duration::from_secs(5);

static REQUESTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!(
        "driftline_embedding_requests_total",
        "Requests to the embeddings endpoint.",
        &["outcome"]
    )
    .expect("a valid metric")
});

pub(super) struct Remote {
    endpoint: Endpoint,
    model: String,
    failure: Mutex<Option<(Instant, NoAnswer)>>,
    /// The end of a pause that the endpoint has asked for.
    paused_until: Mutex<Instant>,
}

#[derive(Deserialize)]
struct Answer {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

fn is_refusal(failure: NoAnswer) -> bool {
    matches!(failure, NoAnswer::Status(status) if matches!(status.as_u16(), 400 | 413 | 422))
}

impl Remote {
    pub fn new(endpoint: Endpoint, model: String) -> Self {
        Self { endpoint, model, failure: Mutex::default(), paused_until: Mutex::new(Instant::now()) }
    }

    pub async fn query(&self, text: &str) -> Result<Vec<f32>, NoAnswer> {
        if let Some((_, failure)) = self.failure.lock().filter(|(at, _)| at.elapsed() < COOL_OFF) {
            return Err(failure);
        }
        let asked = self.one(text).await;
        // A status comes quickly, and may be about this query alone.
        if let Err(failure @ (NoAnswer::Unreachable | NoAnswer::Late)) = asked {
            *self.failure.lock() = Some((Instant::now(), failure));
        }
        asked
    }

    /// An outcome for each of the first texts. No text can hold up the others.
    pub async fn memories(&self, texts: &[&str]) -> Result<Vec<Embedded>, NoAnswer> {
        if let Ok(vectors) = self.ask(texts, MAX_CHARS).await {
            return Ok(vectors.into_iter().map(|vector| vector.map_or(Embedded::Refused, Embedded::As)).collect());
        }
        // An endpoint that fails on this too, for a wrong model name say, has nothing against the texts.
        self.one(PROBE).await?;
        let mut outcomes = Vec::new();
        for text in texts {
            match self.one(text).await {
                Ok(vector) => outcomes.push(Embedded::As(vector)),
                Err(failure) if is_refusal(failure) => outcomes.push(Embedded::Refused),
                Err(_) => {
                    outcomes.push(Embedded::Later);
                    break;
                }
            }
        }
        Ok(outcomes)
    }

    async fn one(&self, text: &str) -> Result<Vec<f32>, NoAnswer> {
        let mut vectors = self.ask(&[text], MAX_CHARS).await;
        // Some servers answer 500 to a text that is too long. A passing fault must not cut it for good, so that takes two.
        let is_fault = |asked: &Result<_, _>| matches!(asked, Err(NoAnswer::Status(status)) if status.as_u16() == 500);
        if text.chars().count() > FEW_CHARS {
            if is_fault(&vectors) {
                vectors = self.ask(&[text], MAX_CHARS).await;
            }
            if is_fault(&vectors) || vectors.as_ref().is_err_and(|failure| is_refusal(*failure)) {
                vectors = self.ask(&[text], FEW_CHARS).await;
            }
        }
        vectors?.pop().flatten().ok_or(NoAnswer::Malformed)
    }

    async fn ask(&self, texts: &[&str], max_chars: usize) -> Result<Vec<Option<Vec<f32>>>, NoAnswer> {
        if let Some(left) = self.paused_until.lock().checked_duration_since(Instant::now()) {
            return Err(NoAnswer::Busy(left));
        }
        let input: Vec<String> = texts.iter().map(|text| text.chars().take(max_chars).collect()).collect();
        let question = serde_json::json!({ "model": self.model, "input": input });
        let answer = self.endpoint.post(&question, MAX_ANSWER_BYTES).await;
        if let Err(NoAnswer::Busy(pause)) = answer {
            *self.paused_until.lock() = Instant::now() + pause;
        }
        let vectors = answer.and_then(|Answer { mut data }| {
            data.sort_by_key(|item| item.index);
            (data.len() == texts.len())
                .then(|| data.into_iter().map(|item| unit(item.embedding)).collect())
                .ok_or(NoAnswer::Malformed)
        });
        REQUESTS.with_label_values(&[if vectors.is_ok() { "ok" } else { "error" }]).inc();
        vectors
    }
}
