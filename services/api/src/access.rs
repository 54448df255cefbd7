//! Who is calling, and whether they may.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, LazyLock};

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Extensions, HeaderMap, StatusCode, Uri, header};
use driftline_core::Timestamp;
use driftline_memory::{Caller, MemoryError};
use driftline_store::now;

use crate::App;
use crate::keys::{Grant, Scope};
use crate::limits::shed;
use crate::problem::Problem;
use crate::tokens::{self, Presented};

static KEYLESS: LazyLock<Arc<Grant>> = LazyLock::new(|| {
    let caller = Caller { tenant: "default".into(), author: "local".into(), user_id: None, held_to: None };
    Arc::new(Grant {
        id: "".into(),
        hash: None,
        caller,
        scopes: vec![Scope::Admin],
        until: None,
        expires_at: None,
        rate: None,
    })
});

/// An authenticated request.
pub struct Access {
    grant: Arc<Grant>,
    /// When the request began.
    pub started: Timestamp,
}

pub trait HoldsValues {
    fn without_values(self) -> Self;
}

impl Access {
    /// It refuses a caller who is held to an entity, so a route is closed to those until it has been made fit for them.
    pub fn require(&self, scope: &Scope) -> Result<&Caller, Problem> {
        self.caller()?;
        self.require_within_reach(scope)
    }

    /// For a route that shows and changes only what is within its caller's reach (A1).
    pub fn require_within_reach(&self, scope: &Scope) -> Result<&Caller, Problem> {
        if self.grant.scopes.iter().any(|held| held == scope || *held == Scope::Admin) {
            return Ok(&self.grant.caller);
        }
        Err(Problem::forbidden(format!(
            "this needs the scope {scope}; make a key that has it with `driftline keys create`"
        )))
    }

    /// A2: the answer to a write, without the source's values unless the key may read them.
    pub fn screen<T: HoldsValues>(&self, answer: Result<T, impl Into<Problem>>) -> Result<T, Problem> {
        let answer = answer.map_err(Into::into);
        if self.require_within_reach(&Scope::Read).is_ok() {
            return answer;
        }
        answer.map(T::without_values).map_err(Problem::without_values)
    }

    /// For a request that stays open: whether its key has not been revoked since, nor a first key been made.
    pub async fn still_holds(&self, app: &App) -> bool {
        let grants = app.keys.current().await;
        let is_past = |end: Option<Timestamp>| end.is_some_and(|end| end <= now());
        let has_key = match &self.grant.hash {
            Some(_) => grants.with_id(&self.grant.id).is_some_and(|key| !is_past(key.until)),
            None => grants.is_empty(),
        };
        has_key && !is_past(self.grant.expires_at)
    }

    pub(crate) fn grant(&self) -> &Grant {
        &self.grant
    }

    pub fn scopes(&self) -> &[Scope] {
        &self.grant.scopes
    }

    /// For what any key of the tenant may see, unless it is held to an entity.
    pub fn caller(&self) -> Result<&Caller, Problem> {
        match self.grant.caller.held_to {
            Some(_) => Err(MemoryError::Outside.into()),
            None => Ok(&self.grant.caller),
        }
    }
}

impl FromRequestParts<Arc<App>> for Access {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let started = now();
        let unauthorized = |detail| Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail);
        let key = presented_key(&parts.headers);
        let grant = match key {
            // One that is not valid must not pass for no key at all.
            Some(token) if token.starts_with(tokens::PREFIX.as_bytes()) => {
                let grant = grant_of_token(app, token, parts).await?;
                Some(grant.ok_or_else(|| unauthorized("this token is not valid; POST /v1/tokens makes one"))?.into())
            }
            Some(key) => app.keys.find(key).await,
            None => None,
        };
        match grant {
            Some(grant) if grant.until.is_some_and(|until| until <= started) => {
                Err(unauthorized("this key has been revoked"))
            }
            Some(grant) if grant.expires_at.is_some_and(|at| at <= started) => {
                Err(unauthorized("this token has expired; POST /v1/tokens makes another"))
            }
            Some(grant) if grant.rate.as_ref().is_some_and(|rate| rate.check().is_err()) => Err(shed("rate_per_key")),
            Some(grant) => Ok(Self { grant, started }),
            None if !app.has_keys().await => {
                require_local(&parts.headers, &parts.extensions)?;
                Ok(Self { grant: KEYLESS.clone(), started })
            }
            None if key.is_some() => {
                Err(unauthorized("this key is not known; `driftline keys list` shows those that are"))
            }
            None => Err(unauthorized("send a key as `Authorization: Bearer <key>`; `driftline keys create` makes one")),
        }
    }
}

/// mem0's clients say `Token` where others say `Bearer`.
pub(crate) fn presented_key(headers: &HeaderMap) -> Option<&[u8]> {
    let value = headers.get(header::AUTHORIZATION)?.as_bytes();
    let (scheme, key) = value.split_at(value.iter().position(|byte| *byte == b' ')?);
    (scheme.eq_ignore_ascii_case(b"bearer") || scheme.eq_ignore_ascii_case(b"token")).then(|| key.trim_ascii())
}

async fn grant_of_token(app: &App, token: &[u8], parts: &Parts) -> Result<Option<Grant>, Problem> {
    let Some(token) = Presented::parse(token) else { return Ok(None) };
    let key = if token.claims.key.is_empty() && !app.has_keys().await {
        require_local(&parts.headers, &parts.extensions)?;
        Some(KEYLESS.clone())
    } else {
        app.keys.find_id(&token.claims.key).await
    };
    Ok(key.and_then(|key| token.grant(app.knowledge.store.digester(), &key)))
}

/// For the routes that take no key. With none configured they too serve loopback only.
pub struct Anyone;

impl FromRequestParts<Arc<App>> for Anyone {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        if !app.has_keys().await {
            require_local(&parts.headers, &parts.extensions)?;
        }
        Ok(Self)
    }
}

/// A web page can make a browser call loopback, directly or by rebinding its own name. Host and Origin give it away.
fn require_local(headers: &HeaderMap, extensions: &Extensions) -> Result<(), Problem> {
    let peer = extensions.get::<ConnectInfo<SocketAddr>>().is_some_and(|peer| peer.ip().to_canonical().is_loopback());
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host =
        text(header::HOST).is_none_or(|host| host.parse::<Authority>().is_ok_and(|host| is_loopback(host.host())));
    let origin = text(header::ORIGIN).is_none_or(|origin| {
        origin.parse::<Uri>().is_ok_and(|uri| uri.scheme().is_some() && uri.host().is_some_and(is_loopback))
    });
    match [(peer, "address"), (host, "Host"), (origin, "Origin")].into_iter().find(|(local, _)| !local) {
        Some((_, what)) => Err(Problem::forbidden(format!(
            "this request's {what} is not loopback, which is all that Driftline serves until it has a key; \
             make one with `driftline keys create`"
        ))),
        None => Ok(()),
    }
}

/// MCP asks a server to refuse a page of another site, whatever key that has.
pub(crate) fn require_known_origin(headers: &HeaderMap, allowed: &[String]) -> Result<(), Problem> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let Some(origin) = text(header::ORIGIN) else { return Ok(()) };
    let authority =
        origin.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some()).and_then(|uri| uri.into_parts().authority);
    let is_own =
        authority.is_some_and(|own| is_loopback(own.host()) || text(header::HOST).is_some_and(|host| own == host));
    if is_own || allowed.iter().any(|allowed| allowed.trim_end_matches('/').eq_ignore_ascii_case(origin)) {
        return Ok(());
    }
    Err(Problem::forbidden(
        "this request's Origin is another site's; if that is yours, add it to server.allowed_origins",
    ))
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}
