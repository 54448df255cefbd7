//! Embeddings, from an endpoint or from a model in the process.

use driftline_store::Embedded;
use serde::Serialize;
use tokio::sync::Notify;
use utoipa::ToSchema;

use super::built_in::BuiltIn;
use super::remote::Remote;
use crate::{Embeddings, Memories, Runner};

pub(crate) struct Embedder {
    pub(super) settings: Embeddings,
    pub(super) written: Notify,
    backend: Backend,
}

enum Backend {
    Remote(Remote),
    BuiltIn(BuiltIn),
}

#[derive(Serialize, ToSchema)]
pub struct EmbeddingsStatus {
    pub model: String,
    /// It runs in this process, and not behind an endpoint.
    pub built_in: bool,
    /// Why the built-in model is not running. Meanwhile this replica searches by words alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unavailable: Option<String>,
}

impl Memories {
    pub fn embeddings_status(&self) -> Option<EmbeddingsStatus> {
        let Embedder { settings, backend, .. } = self.embedder.as_ref()?;
        let (built_in, unavailable) = match backend {
            Backend::Remote(_) => (false, None),
            Backend::BuiltIn(model) => (true, model.encoder().err()),
        };
        Some(EmbeddingsStatus { model: settings.model.clone(), built_in, unavailable })
    }
}

impl Embedder {
    pub fn new(settings: Embeddings) -> Self {
        let backend = match settings.runner.clone() {
            Runner::Endpoint(endpoint) => Backend::Remote(Remote::new(endpoint, settings.model.clone())),
            Runner::BuiltIn { origin, timeout } => Backend::BuiltIn(BuiltIn::new(origin, timeout)),
        };
        Self { settings, written: Notify::new(), backend }
    }

    pub fn wake(&self) {
        self.written.notify_one();
    }

    /// Returns once there is a model to ask.
    pub(super) async fn start(&self) {
        if let Backend::BuiltIn(model) = &self.backend {
            model.load().await;
        }
    }

    /// An error says why in words that follow "since".
    pub(super) async fn query(&self, text: &str) -> Result<Vec<f32>, String> {
        match &self.backend {
            Backend::Remote(remote) => remote.query(text).await.map_err(of_endpoint),
            Backend::BuiltIn(model) => model.query(text).await,
        }
    }

    /// An outcome for each of the first texts.
    pub(super) async fn memories(&self, texts: &[&str]) -> Result<Vec<Embedded>, String> {
        match &self.backend {
            Backend::Remote(remote) => remote.memories(texts).await.map_err(of_endpoint),
            Backend::BuiltIn(model) => model.memories(texts).await,
        }
    }
}

fn of_endpoint(cause: crate::endpoint::NoAnswer) -> String {
    format!("the embeddings endpoint failed: {cause}")
}
