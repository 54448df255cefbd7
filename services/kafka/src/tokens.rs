//! Where SASL OAUTHBEARER's tokens come from. librdkafka asks again when four fifths of a token's life have passed.

use std::path::PathBuf;
use std::time::Duration;

use driftline_readers::{OAuth, fetch_token};
use rdkafka::client::OAuthToken;
use tokio::runtime::Handle;

/// A file's token is opaque, so the file is read again this often.
const OF_A_FILE: Duration = Duration::from_secs(10);
const IF_UNTOLD: Duration = Duration::from_secs(60);
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub enum TokenSource {
    ClientCredentials(OAuth),
    /// Something else keeps a valid token in it.
    File(PathBuf),
}

impl TokenSource {
    /// It blocks. No message holds a token or a secret.
    pub(crate) fn token(&self, runtime: &Handle) -> Result<OAuthToken, String> {
        let (token, life) = match self {
            Self::ClientCredentials(oauth) => {
                let answer = runtime.block_on(async { tokio::time::timeout(TIMEOUT, fetch_token(oauth)).await });
                let answer = answer.map_err(|_| "the token endpoint did not answer in time")?;
                let (token, life) = answer.map_err(|error| format!("the token endpoint gave no token: {error}"))?;
                (token, life.unwrap_or(IF_UNTOLD))
            }
            Self::File(path) => {
                let text = std::fs::read_to_string(path);
                let text = text.map_err(|error| format!("cannot read kafka.token_file {}: {error}", path.display()))?;
                (text.trim_start_matches('\u{feff}').trim().to_owned(), OF_A_FILE)
            }
        };
        if token.is_empty() {
            return Err("kafka.token_file is empty".into());
        }
        let lifetime_ms = (driftline_store::now() + life).micros() / 1000;
        Ok(OAuthToken { token, principal_name: "driftline".into(), lifetime_ms })
    }
}
