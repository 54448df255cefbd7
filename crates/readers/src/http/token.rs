//! Access tokens by the client credentials grant (RFC 6749, 4.4). All reads share one, and one request for it.

use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Client, RequestBuilder};
use secrecy::ExposeSecret;
use serde_json::Value as Json;
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::{Url, form_urlencoded};

use super::response::{Body, body, check_pause, unreachable};
use super::settings::{OAuth, header, parse_url};
use crate::ReadError;

const MAX_RESPONSE_BYTES: usize = 64 << 10;

/// The only parts of a refusal that are quoted. Free text might repeat the secret.
const ERROR_CODES: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

pub(super) struct Tokens {
    client: Client,
    url: Url,
    oauth: OAuth,
    current: Mutex<Option<Token>>,
}

#[derive(Clone)]
pub(super) struct Token {
    pub authorization: HeaderValue,
    /// Tells it from its successor, since a server may issue the same text again.
    serial: u64,
    renew_at: Option<Instant>,
}

/// A token for another protocol than HTTP, and how long it can be used, if the server says.
pub async fn fetch_token(oauth: &OAuth) -> Result<(String, Option<Duration>), ReadError> {
    let token = Tokens::new(oauth).map_err(ReadError::Settings)?.fetch(0).await?;
    let header = String::from_utf8_lossy(token.authorization.as_bytes());
    Ok((header.trim_start_matches("Bearer ").into(), token.renew_at.map(|at| at.duration_since(Instant::now()))))
}

impl Tokens {
    pub fn new(oauth: &OAuth) -> Result<Self, String> {
        let url = parse_url(oauth.token_url.expose_secret())?;
        Ok(Self { client: super::client(&url)?, url, oauth: oauth.clone(), current: Mutex::default() })
    }

    /// A token that is neither about to expire, nor the one that was just `refused`.
    pub async fn get(&self, refused: Option<&Token>) -> Result<Token, ReadError> {
        let mut current = self.current.lock().await;
        let usable = |token: &&Token| {
            refused.is_none_or(|refused| refused.serial != token.serial)
                && token.renew_at.is_none_or(|time| Instant::now() < time)
        };
        if let Some(token) = current.as_ref().filter(usable) {
            return Ok(token.clone());
        }
        let serial = current.as_ref().map_or(0, |token| token.serial + 1);
        let token = self.fetch(serial).await?;
        Ok(current.insert(token).clone())
    }

    async fn fetch(&self, serial: u64) -> Result<Token, ReadError> {
        let asked = Instant::now();
        let response = self.request().send().await.map_err(unreachable)?;
        check_pause(&response)?;
        let status = response.status();
        let answer = match body(response, MAX_RESPONSE_BYTES).await? {
            Body::Json(answer) => answer,
            Body::NotJson | Body::TooLarge => Json::Null,
        };
        let token = answer["access_token"].as_str().filter(|token| status.is_success() && !token.is_empty());
        let Some(Ok((_, authorization))) = token.map(|token| header("authorization", &format!("Bearer {token}")))
        else {
            let code = ERROR_CODES.iter().find(|&&code| answer["error"] == code).unwrap_or(&"no token");
            return Err(ReadError::Unavailable(format!(
                "its token_url answered {status} with {code}; check the oauth settings"
            )));
        };
        // Some servers send the number as a string.
        let seconds = answer["expires_in"].to_string().trim_matches('"').parse::<u32>().ok();
        let renew_at = seconds.and_then(|seconds| asked.checked_add(Duration::from_secs(seconds.into()) * 9 / 10));
        Ok(Token { authorization, serial, renew_at })
    }

    fn request(&self) -> RequestBuilder {
        let OAuth { client_id, client_secret, scope, audience, credentials_in_body, .. } = &self.oauth;
        let mut request = self.client.post(self.url.clone()).header(ACCEPT, "application/json");
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials");
        form.extend_pairs(scope.iter().map(|scope| ("scope", scope)));
        form.extend_pairs(audience.iter().map(|audience| ("audience", audience)));
        let secret = client_secret.expose_secret().trim();
        if *credentials_in_body {
            form.append_pair("client_id", client_id).append_pair("client_secret", secret);
        } else {
            let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            request = request.basic_auth(encoded(client_id), Some(encoded(secret)));
        }
        request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form.finish())
    }
}
