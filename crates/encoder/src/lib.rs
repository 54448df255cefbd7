//! Sentence embeddings in the process, with no other service.
//!
//! An [`Encoder`] gets a model's `files`, from a folder or once from the hub, and loads the `model`. Texts then go to one of
//! two `worker` threads: one for searches, and one for the backlog of memories. Both yield the processor to lookups.

mod files;
mod model;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;

pub use files::{DEFAULT_HUB, Origin};
use model::Model;
use worker::{Urgency, Worker};

#[derive(Debug, thiserror::Error)]
pub enum EncoderError {
    #[error("{url} could not be fetched: {cause}")]
    Fetch { url: String, cause: String },
    #[error("{place} has no {wanted}")]
    Missing { place: String, wanted: String },
    #[error("{}: {cause}", .path.display())]
    File { path: PathBuf, cause: String },
    #[error("the model failed: {0}")]
    Run(String),
    #[error("too many searches are waiting for the model")]
    Busy,
}

impl EncoderError {
    fn file(path: &std::path::Path, cause: impl ToString) -> Self {
        Self::File { path: path.into(), cause: cause.to_string() }
    }
}

pub struct Encoder {
    searches: Worker,
    backlog: Worker,
}

impl Encoder {
    pub async fn open(origin: &Origin) -> Result<Self, EncoderError> {
        let folder = origin.folder().await?;
        let loading = tokio::task::spawn_blocking(move || Model::load(&folder));
        let model = Arc::new(loading.await.map_err(|panic| EncoderError::Run(panic.to_string()))??);
        let searches = Worker::start(model.clone(), Urgency::Search).await?;
        let backlog = Worker::start(model, Urgency::Backlog).await?;
        // A model of another kind loads, and then fails on every text.
        searches.embed("hello").await?;
        Ok(Self { searches, backlog })
    }

    pub async fn query(&self, text: &str) -> Result<Vec<f32>, EncoderError> {
        self.searches.embed(text).await
    }

    pub async fn memory(&self, text: &str) -> Result<Vec<f32>, EncoderError> {
        self.backlog.embed(text).await
    }
}
