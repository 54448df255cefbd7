//! Embeds memories after they are committed, so that no write waits for the model or fails with it.

use std::sync::Arc;
use std::time::Duration;

use driftline_store::{Embedded, Lease};

use super::Embedder;
use crate::body::{self, Body};
use crate::{Memories, Outcome, Written};

const BATCH: i64 = 32;
const TERM: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_secs(2);

impl Memories {
    /// Runs for ever. One replica at a time does the work.
    pub async fn embed_continually(self: Arc<Self>) {
        let Some(embedder) = &self.embedder else { return std::future::pending().await };
        embedder.start().await;
        let (lease, mut failing) = (Lease::new("embeddings"), false);
        loop {
            match self.embed_some(embedder, &lease).await {
                Ok(true) => failing = false,
                Ok(false) => drop(tokio::time::timeout(LOOK_EVERY, embedder.written.notified()).await),
                Err(cause) => {
                    if !std::mem::replace(&mut failing, true) {
                        tracing::warn!(%cause, "memories cannot be embedded for now; they are still found by their words");
                    }
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    /// Whether searches do not yet find this memory by its meaning.
    pub async fn awaits_embedding(&self, tenant: &str, written: &Written) -> bool {
        let Some(embedder) = &self.embedder else { return false };
        written.outcome != Outcome::Duplicate
            || self.store.is_unembedded(tenant, &written.id, &embedder.settings.model).await.unwrap_or(true)
    }

    /// Says whether it got anywhere.
    async fn embed_some(
        &self,
        embedder: &Embedder,
        lease: &Lease,
    ) -> Result<bool, Box<dyn std::error::Error + Send + Sync>> {
        let model = &embedder.settings.model;
        let entries = self.store.unembedded(model, BATCH).await?;
        if entries.is_empty() || !self.store.hold(lease, TERM).await? {
            return Ok(false);
        }
        let bodies: Vec<_> = entries.iter().map(|entry| body::decode::<Body>(&entry.body)).collect();
        let texts: Vec<_> = bodies.iter().map(|body| body.as_ref().map_or("?", |body| &body.text)).collect();
        let vectors = embedder.memories(&texts).await?;
        // A text that has just failed for the first time has made way for others.
        let progress =
            entries.iter().zip(&vectors).any(|(entry, outcome)| !(entry.retry && matches!(outcome, Embedded::Later)));
        self.store.embed(model, &entries.into_iter().zip(vectors).collect::<Vec<_>>()).await?;
        Ok(progress)
    }
}
