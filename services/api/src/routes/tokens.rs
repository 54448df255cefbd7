//! Making a token for one conversation.

use std::time::Duration;

use axum::extract::State;
use driftline_core::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Reply, Shared};
use crate::access::Access;
use crate::extract::{Json, MaxAge};
use crate::keys::Scope;
use crate::problem::Problem;
use crate::tokens::Claims;

const USUAL_TTL: Duration = Duration::from_hours(1);
const LONGEST_TTL: Duration = Duration::from_hours(30 * 24);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    /// The entity that it is held to, as `type:id`.
    entity: String,
    /// Of `read` and `write`. The default is those that the key has.
    scopes: Option<Vec<String>>,
    /// How long it works, up to 30 days. The default is an hour.
    #[schema(value_type = Option<String>, example = "15m")]
    ttl: Option<MaxAge>,
    /// The user whose memories it may read and write.
    user_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct NewToken {
    /// Send it as `Authorization: Bearer <token>`.
    token: String,
    expires_at: Timestamp,
}

/// Make a token that is held to one entity. It has no more rights than the key that made it, and dies with that key.
#[utoipa::path(post, path = "/v1/tokens", tag = "operations", operation_id = "create_token", request_body = TokenRequest,
    responses((status = 200, description = "The token", body = NewToken)))]
pub async fn create(State(app): Shared, access: Access, Json(request): Json<TokenRequest>) -> Reply<NewToken> {
    let scopes = scopes(&access, request.scopes.as_deref())?;
    let caller = access.require(&scopes[0])?;
    scopes.iter().try_for_each(|scope| access.require(scope).map(drop))?;
    let ttl = request.ttl.map_or(USUAL_TTL, |ttl| ttl.0);
    if ttl.is_zero() || ttl > LONGEST_TTL {
        return Err(Problem::bad_request(
            "ttl must be above 0s, and at most 30d; for longer, use `keys create --entity`",
        ));
    }
    let user = caller.user(request.user_id.as_deref())?.map(Into::into);
    let root = app.knowledge.fields.exact_entity(&caller.tenant, &request.entity).await?;

    let key = access.grant();
    let expires_at = key.until.map_or(access.started + ttl, |until| until.min(access.started + ttl));
    let claims = Claims {
        key: key.id.to_string(),
        entity: root.key.to_string().into(),
        user,
        read: scopes.contains(&Scope::Read),
        write: scopes.contains(&Scope::Write),
        until: expires_at.micros(),
    };
    Ok(NewToken { token: claims.into_token(app.knowledge.store.digester(), key), expires_at }.into())
}

/// At least one.
fn scopes(access: &Access, asked: Option<&[String]>) -> Result<Vec<Scope>, Problem> {
    let Some(asked) = asked else {
        let held: Vec<_> =
            [Scope::Read, Scope::Write].into_iter().filter(|scope| access.require(scope).is_ok()).collect();
        return Ok(if held.is_empty() { vec![Scope::Read] } else { held });
    };
    if asked.is_empty() {
        return Err(Problem::bad_request("scopes is empty; give read, write or both"));
    }
    let scope = |text: &String| match text.parse().map_err(Problem::bad_request)? {
        scope @ (Scope::Read | Scope::Write) => Ok(scope),
        scope => Err(Problem::forbidden(format!("a token cannot have the scope {scope}; give read, write or both"))),
    };
    asked.iter().map(scope).collect()
}
