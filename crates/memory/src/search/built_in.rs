//! The model in this process. The service runs without it until it can be had.

use std::sync::Arc;
use std::time::{Duration, Instant};

use driftline_encoder::{Encoder, EncoderError, Origin};
use driftline_store::Embedded;
use parking_lot::Mutex;

use super::scores::unit;

const FIRST_RETRY: Duration = Duration::from_secs(2);
const SLOWEST_RETRY: Duration = Duration::from_secs(300);
/// A busy replica stores what it has by then, well before its lease ends.
const LONGEST_BATCH: Duration = Duration::from_secs(2);

pub(super) struct BuiltIn {
    origin: Origin,
    /// How long a search waits for its vector.
    timeout: Duration,
    encoder: Mutex<Result<Arc<Encoder>, String>>,
}

impl BuiltIn {
    pub fn new(origin: Origin, timeout: Duration) -> Self {
        Self { origin, timeout, encoder: Mutex::new(Err("the embedding model is still being loaded".into())) }
    }

    pub fn encoder(&self) -> Result<Arc<Encoder>, String> {
        self.encoder.lock().clone()
    }

    /// Tries until it succeeds.
    pub async fn load(&self) {
        let mut pause = FIRST_RETRY;
        loop {
            match Encoder::open(&self.origin).await {
                Ok(encoder) => {
                    *self.encoder.lock() = Ok(encoder.into());
                    return tracing::info!("the embedding model is loaded; searches match by meaning too");
                }
                Err(cause) => {
                    tracing::warn!(%cause, retry_in = ?pause, "the embedding model cannot be had; searches match by words alone");
                    *self.encoder.lock() = Err(format!("the embedding model cannot be had: {cause}"));
                }
            }
            tokio::time::sleep(pause).await;
            pause = SLOWEST_RETRY.min(pause * 4);
        }
    }

    pub async fn query(&self, text: &str) -> Result<Vec<f32>, String> {
        let encoder = self.encoder()?;
        let answer = tokio::time::timeout(self.timeout, encoder.query(text)).await;
        let vector = answer.map_err(|_| "the embedding model did not answer in time")?;
        unit(vector.map_err(|error| error.to_string())?).ok_or_else(|| "the embedding model gave no vector".into())
    }

    pub async fn memories(&self, texts: &[&str]) -> Result<Vec<Embedded>, String> {
        let encoder = self.encoder()?;
        let began = Instant::now();
        let mut outcomes = Vec::new();
        for text in texts {
            outcomes.push(match encoder.memory(text).await {
                Ok(vector) => unit(vector).map_or(Embedded::Refused, Embedded::As),
                Err(error @ EncoderError::Busy) => return Err(error.to_string()),
                Err(_) => Embedded::Refused,
            });
            if began.elapsed() > LONGEST_BATCH {
                break;
            }
        }
        Ok(outcomes)
    }
}
