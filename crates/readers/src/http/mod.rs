//! Reads from a JSON API, with one GET for each entity.

mod record;
mod response;
mod route;
mod settings;
mod token;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use driftline_core::{EntityId, EntityType, Name, Visibility};
use moka::sync::Cache;
use reqwest::header::{ACCEPT, AUTHORIZATION, CACHE_CONTROL, ETAG, HeaderMap, HeaderValue, IF_NONE_MATCH};
use reqwest::{Client, Response, StatusCode};
use secrecy::ExposeSecret;
use tokio::time::Instant;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use url::{Host, Url};

use self::record::Found;
pub use self::response::pause_asked;
use self::response::{Body, body, check_login, check_pause, check_quota, lag, unreachable};
use self::route::Route;
pub use self::token::fetch_token;
use self::token::{Token, Tokens};
use crate::guard::Guard;
use crate::{ReadError, Reading, SourceRow, TableShape};

pub use self::settings::{HttpSettings, OAuth, check_header, check_http_url, is_http};

const TAGGED_BYTES: u64 = 16 << 20;
const TAGGED_IDLE: Duration = Duration::from_secs(3600);

/// Roughly what a cached entry, or one value in it, takes up beyond its text.
const OVERHEAD_BYTES: usize = 96;

pub(crate) struct Http {
    client: Client,
    base: Url,
    headers: HeaderMap,
    tokens: Option<Tokens>,
    max_response_bytes: usize,
    /// By entity type and the id asked for. An entry is used only once the source has confirmed it.
    tagged: Cache<(Name, EntityId), Arc<Tagged>>,
}

struct Tagged {
    etag: HeaderValue,
    row: SourceRow,
}

impl Http {
    pub fn new(url: &str, settings: &HttpSettings) -> Result<Self, String> {
        let base = settings::parse_url(url)?;
        let mut headers = HeaderMap::new();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        for (name, value) in &settings.headers {
            let header = settings::header(name, value.expose_secret());
            let (name, value) = header.map_err(|problem| format!("headers.{name} {problem}"))?;
            headers.insert(name, value);
        }
        let weigh = |(_, id): &(Name, EntityId), tagged: &Arc<Tagged>| {
            let values = tagged.row.values.iter().map(|(name, value)| name.len() + value.as_json().len());
            let sizes = values.chain([id.as_str().len(), tagged.etag.len()]);
            sizes.map(|size| size + OVERHEAD_BYTES).sum::<usize>().try_into().unwrap_or(u32::MAX)
        };
        Ok(Self {
            client: client(&base)?,
            base,
            headers,
            tokens: settings.oauth.as_ref().map(Tokens::new).transpose()?,
            max_response_bytes: settings.max_response_bytes as usize,
            tagged: Cache::builder().max_capacity(TAGGED_BYTES).weigher(weigh).time_to_idle(TAGGED_IDLE).build(),
        })
    }

    pub fn describe(&self, ty: &EntityType) -> Result<TableShape, ReadError> {
        Route::of(ty).map(|_| record::shape(ty))
    }

    /// The caller has been admitted by `guard` for one request.
    pub async fn read(
        &self,
        ty: &EntityType,
        id: &EntityId,
        guard: &Guard,
        deadline: Instant,
    ) -> Result<Reading, ReadError> {
        let (found, visibility) = self.fetch(ty, id, guard, deadline).await?;
        let mut reading = Reading { rows: Vec::new(), merged: Vec::new(), columns: [].into(), visibility };
        match found {
            Found::Row(row) => reading.rows.push(row),
            Found::Nothing => {}
            Found::MergedInto(into) => reading.merged.push((0, into)),
            // That shows a merge only if the other record has that address itself. Otherwise `key` names the wrong member.
            Found::Other(into) => {
                guard.take_turn(deadline).await?;
                if !matches!(self.fetch(ty, &into, guard, deadline).await?.0, Found::Row(_)) {
                    let what =
                        "the source answered with a record whose id is not the one asked for; check `key` and `path`";
                    return Err(ReadError::Mapping(format!("entities.{}.key: {what}", ty.name)));
                }
                reading.merged.push((0, into));
            }
        }
        Ok(reading)
    }

    async fn fetch(
        &self,
        ty: &EntityType,
        id: &EntityId,
        guard: &Guard,
        deadline: Instant,
    ) -> Result<(Found, Visibility), ReadError> {
        let (route, key) = (Route::of(ty)?, (ty.name.clone(), id.clone()));
        let (url, known) = (route.url(&self.base, id)?, self.tagged.get(&key));
        let sent = SystemTime::now().into();
        let response = self.authorized(&url, known.as_deref(), guard, deadline).await?;
        check_pause(&response)?;
        let visibility = Visibility { snapshot: None, lag: lag(response.headers(), sent, ty.timing()) };
        let found = match (response.status(), known) {
            (StatusCode::NOT_MODIFIED, Some(known)) => Found::Row(known.row.clone()),
            (StatusCode::NOT_FOUND | StatusCode::GONE, _) => {
                check_login(response.headers())?;
                self.tagged.invalidate(&key);
                Found::Nothing
            }
            (StatusCode::OK, _) => {
                let etag = response.headers().get(ETAG).cloned();
                let found = self.row(ty, id, &route, response).await?;
                match (etag, &found) {
                    (Some(etag), Found::Row(row)) => {
                        self.tagged.insert(key, Arc::new(Tagged { etag, row: row.clone() }))
                    }
                    _ => self.tagged.invalidate(&key),
                }
                found
            }
            (StatusCode::FORBIDDEN, _) => {
                check_quota(response).await?;
                return Err(refusal(ty, StatusCode::FORBIDDEN));
            }
            (status, _) => return Err(refusal(ty, status)),
        };
        Ok((found, visibility))
    }

    async fn authorized(
        &self,
        url: &Url,
        known: Option<&Tagged>,
        guard: &Guard,
        deadline: Instant,
    ) -> Result<Response, ReadError> {
        let Some(tokens) = &self.tokens else { return self.get(url, known, None).await };
        let token = tokens.get(None).await?;
        let response = self.get(url, known, Some(&token)).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        let renewed = tokens.get(Some(&token)).await?;
        guard.take_turn(deadline).await?;
        self.get(url, known, Some(&renewed)).await
    }

    async fn get(&self, url: &Url, known: Option<&Tagged>, token: Option<&Token>) -> Result<Response, ReadError> {
        let mut headers = self.headers.clone();
        headers.extend(known.map(|known| (IF_NONE_MATCH, known.etag.clone())));
        headers.extend(token.map(|token| (AUTHORIZATION, token.authorization.clone())));
        let (context, mut trace) = (tracing::Span::current().context(), HashMap::new());
        opentelemetry::global::get_text_map_propagator(|propagator| propagator.inject_context(&context, &mut trace));
        trace.retain(|_, value| !value.is_empty());
        headers.extend(HeaderMap::try_from(&trace).unwrap_or_default());
        self.client.get(url.clone()).headers(headers).send().await.map_err(unreachable)
    }

    async fn row(
        &self,
        ty: &EntityType,
        id: &EntityId,
        route: &Route<'_>,
        response: Response,
    ) -> Result<Found, ReadError> {
        let limit = self.max_response_bytes;
        let problem = match body(response, limit).await? {
            Body::Json(json) => return record::row(ty, id, route.record, &json),
            Body::NotJson => "the response is not JSON; check the path and the reader's credentials".into(),
            Body::TooLarge => format!("the response is over {limit} bytes; raise the reader's max_response_bytes"),
        };
        Err(ReadError::Mapping(format!("entities.{}.path: {problem}", ty.name)))
    }
}

/// A redirect would take the credentials to a place that nobody configured.
fn client(url: &Url) -> Result<Client, String> {
    let builder = Client::builder().redirect(reqwest::redirect::Policy::none());
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    let builder = if is_local { builder.no_proxy() } else { builder };
    let client = builder.user_agent(concat!("driftline/", env!("CARGO_PKG_VERSION"))).build();
    client.map_err(|error| format!("cannot set up an HTTP client: {}", error.without_url()))
}

/// Only what concerns the whole source counts towards its breaker. One forbidden record does not.
fn refusal(ty: &EntityType, status: StatusCode) -> ReadError {
    let advice = match status.as_u16() {
        401 => return ReadError::Unavailable(format!("it answered {status}; check the reader's credentials")),
        408 | 500.. => return ReadError::Unavailable(format!("it answered {status}")),
        300..=399 => "redirects are not followed, so give the final address",
        403 => "check what the reader's credentials may read",
        _ => "check the path and the id",
    };
    ReadError::Mapping(format!("entities.{}.path: the source answered {status}; {advice}", ty.name))
}
