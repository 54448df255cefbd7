//! A JSON service that the deployment names: its memory filter, its embeddings or its extraction model.

use std::sync::LazyLock;
use std::time::Duration;

use reqwest::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;

static HTTP: LazyLock<Option<reqwest::Client>> =
    LazyLock::new(|| reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).no_proxy().build().ok());

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub url: SecretString,
    pub token: Option<SecretString>,
    pub timeout: Duration,
}

/// It never quotes the URL or the answer, which may hold secrets or a memory's text.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum NoAnswer {
    #[error("it cannot be reached")]
    Unreachable,
    #[error("it did not answer in time")]
    Late,
    #[error("it answered {0}")]
    Status(StatusCode),
    #[error("it asked for a pause")]
    Busy(Duration),
    #[error("its answer is not in the expected form")]
    Malformed,
}

impl From<reqwest::Error> for NoAnswer {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() { Self::Late } else { Self::Unreachable }
    }
}

impl Endpoint {
    pub(crate) async fn post<T: DeserializeOwned>(
        &self,
        question: &serde_json::Value,
        max_bytes: usize,
    ) -> Result<T, NoAnswer> {
        let http = HTTP.as_ref().ok_or(NoAnswer::Unreachable)?;
        let mut request = http.post(self.url.expose_secret()).timeout(self.timeout).json(question);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose_secret());
        }
        let mut response = request.send().await?;
        if let Some(pause) = driftline_readers::pause_asked(response.status(), response.headers()) {
            return Err(NoAnswer::Busy(pause));
        }
        if !response.status().is_success() {
            return Err(NoAnswer::Status(response.status()));
        }
        let mut answer = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            answer.extend_from_slice(&chunk);
            if answer.len() > max_bytes {
                return Err(NoAnswer::Malformed);
            }
        }
        serde_json::from_slice(&answer).map_err(|_| NoAnswer::Malformed)
    }
}
