//! How commands talk to a running service.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::{Host, Url};

use crate::config;
use crate::terminal::printable;

// Which service to call, and with what key. Not a doc comment, which clap would show as the command's own summary.
#[derive(Clone, Debug, clap::Args)]
pub struct Target {
    /// The service's URL [default: the `listen` address of --config or ./driftline.toml, else http://127.0.0.1:7410]
    #[arg(long, env = "DRIFTLINE_URL", hide_env_values = true)]
    pub url: Option<String>,
    /// The service's configuration file, to take the address from
    #[arg(long, env = "DRIFTLINE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// An API key, if the service has any
    #[arg(long, env = "DRIFTLINE_KEY", hide_env_values = true)]
    pub key: Option<SecretString>,
}

impl Target {
    pub fn client(&self) -> anyhow::Result<Client> {
        let base = self.base_url()?;
        let mut headers = HeaderMap::new();
        if let Some(key) = self.key.as_ref().map(|key| key.expose_secret().trim()).filter(|key| !key.is_empty()) {
            let mut value = HeaderValue::try_from(format!("Bearer {key}"))
                .context("the key holds characters that no key has; check --key and DRIFTLINE_KEY")?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let builder = reqwest::Client::builder()
            .default_headers(headers)
            .user_agent(concat!("driftline/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(5))
            .timeout(Duration::from_secs(120));
        // A proxy's loopback is not ours.
        let http = if is_loopback(&base) { builder.no_proxy() } else { builder }.build()?;
        Ok(Client { http, base })
    }

    fn base_url(&self) -> anyhow::Result<Url> {
        let beside = || Some(PathBuf::from(config::DEFAULT_FILE)).filter(|file| file.exists());
        let text = match (self.url.as_deref().filter(|url| !url.is_empty()), &self.config.clone().or_else(beside)) {
            (Some(url), _) if url.contains("://") => url.to_owned(),
            (Some(address), _) => format!("http://{address}"),
            (None, Some(path)) => {
                let mut listen = config::load_server(path)?.listen;
                ensure!(listen.port() != 0, "{} lets the service choose its port; pass --url", path.display());
                if listen.ip().is_unspecified() {
                    let v4 = listen.is_ipv4();
                    listen.set_ip(if v4 { IpAddr::V4(Ipv4Addr::LOCALHOST) } else { IpAddr::V6(Ipv6Addr::LOCALHOST) });
                }
                format!("http://{listen}")
            }
            (None, None) => format!("http://{}", config::DEFAULT_LISTEN),
        };
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| anyhow!("--url or DRIFTLINE_URL is not an HTTP URL; write one like http://127.0.0.1:7410"))
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    }
}

pub struct Client {
    http: reqwest::Client,
    base: Url,
}

impl Client {
    /// Each part of `path` becomes one percent-encoded segment.
    pub fn get(&self, path: &[&str]) -> RequestBuilder {
        self.http.get(self.url(path))
    }

    pub fn post(&self, path: &[&str]) -> RequestBuilder {
        self.http.post(self.url(path))
    }

    /// Sends a request and reads its JSON answer.
    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        let response = self.open(request).await?;
        self.read(response).await
    }

    /// Sends a request, and returns its answer unread if it is a success.
    pub async fn open(&self, request: RequestBuilder) -> Result<reqwest::Response, Failure> {
        let response = request.send().await.map_err(|error| self.broken(error))?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(Failure::Refused { status, problem: self.read(response).await? }),
        }
    }

    async fn read<T: DeserializeOwned>(&self, response: reqwest::Response) -> Result<T, Failure> {
        let status = response.status();
        let body = response.bytes().await.map_err(|error| self.broken(error))?;
        serde_json::from_slice(&body)
            .map_err(|_| Failure::Foreign { origin: self.base.origin().ascii_serialization(), status })
    }

    fn broken(&self, error: reqwest::Error) -> Failure {
        let (origin, connected) = (self.base.origin().ascii_serialization(), !error.is_connect());
        let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
        if connected { Failure::NoAnswer { origin, cause } } else { Failure::Unreachable { origin, cause } }
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot reach Driftline at {origin}: {cause}. Start it with `driftline serve`, or pass its --url")]
    Unreachable { origin: String, cause: String },
    #[error("{origin} gave no answer: {cause}. Check that the service is still running")]
    NoAnswer { origin: String, cause: String },
    #[error("{origin} answered {status}, but not as Driftline does. Check --url, and any proxy in between")]
    Foreign { origin: String, status: StatusCode },
    #[error("{problem}{}", if *status == StatusCode::UNAUTHORIZED { " (pass --key, or set DRIFTLINE_KEY)" } else { "" })]
    Refused { status: StatusCode, problem: Problem },
}

impl Failure {
    /// Whether the same request may succeed in a moment.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable { .. } | Self::NoAnswer { .. } => true,
            Self::Foreign { status, .. } | Self::Refused { status, .. } => matches!(status.as_u16(), 429 | 502..=504),
        }
    }
}

/// A refused import has a line for each fault.
fn printable_lines(text: &str) -> String {
    text.split('\n').map(|line| printable(line).to_string()).collect::<Vec<_>>().join("\n  ")
}

/// An RFC 9457 problem document.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{}{}", printable(title), detail.as_ref().map(|detail| format!(": {}", printable_lines(detail))).unwrap_or_default())]
pub struct Problem {
    pub title: String,
    pub detail: Option<String>,
}
