//! Lookups, relations, verification and invalidation.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use driftline_core::{Timestamp, Value};
use driftline_fields::{OnStale, Policy, Selection};
use driftline_knowledge::{
    Answer, Check, Children, Find, FindAnswer, Lookup, MAX_BATCH, RelationAnswer, Terms, Verified,
};
use driftline_memory::Caller;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Confirmation, Reply, Shared};
use crate::App;
use crate::access::Access;
use crate::extract::{FieldList, FieldNames, Json, MaxAge, Path, Query, Token, within};
use crate::keys::Scope;
use crate::problem::{Document, Problem};

/// Room for a usual answer.
const ANSWER_BYTES: usize = 3000;

/// Declares a set of lookup parameters. `flatten` would do this, but cannot keep numbers exact or refuse unknown keys.
macro_rules! with_lookup_terms {
    ($hint:ident, $fields:ty, $(#[$meta:meta])* struct $name:ident { $($own:tt)* }) => {
        $(#[$meta])*
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($own)*
            /// The fields to give. The default is all.
            #[$hint(value_type = Option<$fields>)]
            fields: Option<FieldList>,
            /// Replaces the trust budget. `0s` demands evidence from after the request began.
            #[$hint(value_type = Option<String>, example = "5s")]
            max_age: Option<MaxAge>,
            on_stale: Option<OnStale>,
            /// Also include this user's memories.
            user_id: Option<String>,
            /// A receipt's token. The answer is at least as new as that write.
            #[$hint(value_type = Option<String>)]
            after: Option<Token>,
        }

        impl $name {
            fn terms(&self, caller: &Caller, started: Timestamp) -> Result<Terms, Problem> {
                Ok(Terms {
                    fields: self.fields.clone().map_or(Selection::All, |list| list.0),
                    policy: policy(self.max_age, self.on_stale, started),
                    user_id: caller.user(self.user_id.as_deref())?.map(String::from),
                })
            }
        }
    };
}

with_lookup_terms!(
    param,
    String,
    #[derive(Deserialize, IntoParams)]
    #[into_params(parameter_in = Query)]
    struct LookupQuery {}
);

with_lookup_terms!(
    param,
    String,
    #[derive(Deserialize, IntoParams)]
    #[into_params(parameter_in = Query)]
    struct ChildrenQuery {
        /// Children on a page. The default is 50.
        #[param(minimum = 1, maximum = 1000)]
        limit: Option<usize>,
        cursor: Option<String>,
        /// A JSON object. Only the children that have these values are listed and counted.
        #[serde(rename = "where")]
        #[param(example = "{\"status\":\"open\"}")]
        equal: Option<String>,
    }
);

with_lookup_terms!(
    schema,
    FieldNames,
    #[derive(Deserialize, ToSchema)]
    struct BatchLookup {
        /// As `type:id`.
        entity: String,
    }
);

with_lookup_terms!(
    schema,
    FieldNames,
    #[derive(Deserialize, ToSchema)]
    struct FindRequest {
        #[serde(rename = "type")]
        kind: String,
        /// A value for each column of one of the type's `find_by` lists.
        #[serde(rename = "where")]
        equal: BTreeMap<String, Value>,
        /// The default is 50.
        #[schema(minimum = 1, maximum = 1000)]
        limit: Option<usize>,
    }
);

pub fn policy(max_age: Option<MaxAge>, on_stale: Option<OnStale>, started: Timestamp) -> Policy {
    Policy { max_age: max_age.map(|age| age.0), on_stale: on_stale.unwrap_or_default(), started }
}

/// Look up an entity's fields and the memories about it, each with a verdict.
#[utoipa::path(get, path = "/v1/knowledge/{type}/{id}", tag = "knowledge",
    params(("type" = String, Path), ("id" = String, Path), LookupQuery),
    responses((status = 200, description = "The entity, which may be gone", body = Answer)))]
pub async fn lookup(
    State(app): Shared,
    access: Access,
    Path((kind, id)): Path<(String, String)>,
    Query(query): Query<LookupQuery>,
) -> Result<Response, Problem> {
    let caller = access.require_within_reach(&Scope::Read)?;
    app.reach(query.after).await?;
    let lookup = query.terms(caller, access.started)?.of(app.knowledge.fields.target(&caller.tenant, &kind, &id)?);
    let answer = app.knowledge.lookup(caller, &[lookup]).await?.remove(0)?;
    Ok(respond(&answer, 1))
}

/// With room for this many answers from the start.
fn respond(body: &impl Serialize, answers: usize) -> Response {
    let mut bytes = Vec::with_capacity(ANSWER_BYTES * answers);
    serde_json::to_writer(&mut bytes, body).expect("answers have only string keys");
    let mut response = Response::new(bytes.into());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// List an entity's children, with a verdict on the set.
#[utoipa::path(get, path = "/v1/knowledge/{type}/{id}/{relation}", tag = "knowledge",
    params(("type" = String, Path), ("id" = String, Path), ("relation" = String, Path), ChildrenQuery),
    responses((status = 200, description = "A page of children", body = RelationAnswer)))]
pub async fn children(
    State(app): Shared,
    access: Access,
    Path((kind, id, relation)): Path<(String, String, String)>,
    Query(query): Query<ChildrenQuery>,
) -> Reply<RelationAnswer> {
    let caller = access.require_within_reach(&Scope::Read)?;
    app.reach(query.after).await?;
    let limit = within("limit", query.limit.unwrap_or(50), 1..=MAX_BATCH)?;
    let lookup = query.terms(caller, access.started)?.of(app.knowledge.fields.target(&caller.tenant, &kind, &id)?);
    let equal = query.equal.as_deref().map(serde_json::from_str).transpose();
    let equal = equal.map_err(|error| Problem::bad_request(format!("where must be a JSON object: {error}")))?;
    Ok(app.knowledge.children(caller, Children { lookup, relation, equal, cursor: query.cursor, limit }).await?.into())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BatchRequest {
    #[schema(max_items = 1000)]
    #[serde(deserialize_with = "driftline_core::objects::list")]
    lookups: Vec<BatchLookup>,
    /// Take all fields from one committed state of the source, if that can be had.
    consistent: Option<bool>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum BatchOutcome {
    Answer(Answer),
    Failed {
        entity: String,
        #[schema(value_type = Document)]
        error: Box<Document>,
    },
}

#[derive(Serialize, ToSchema)]
pub struct BatchResults {
    /// One for each lookup, in order.
    results: Vec<BatchOutcome>,
    /// If it was asked for: whether the fields show one committed state of one source.
    #[serde(skip_serializing_if = "Option::is_none")]
    consistent: Option<bool>,
}

/// Look up many entities. Those of one type that need the source share one query.
#[utoipa::path(post, path = "/v1/knowledge/batch", tag = "knowledge", request_body = BatchRequest,
    responses((status = 200, description = "An outcome for each lookup", body = BatchResults)))]
pub async fn batch(State(app): Shared, access: Access, Json(request): Json<BatchRequest>) -> Result<Response, Problem> {
    let caller = access.require_within_reach(&Scope::Read)?;
    within("the number of lookups", request.lookups.len(), 0..=MAX_BATCH)?;
    let mut lookups = Vec::with_capacity(request.lookups.len());
    let mut refusals = Vec::with_capacity(request.lookups.len());
    for asked in &request.lookups {
        match asked.resolve(&app, caller, access.started).await {
            Ok(lookup) => {
                lookups.push(lookup);
                refusals.push(None);
            }
            Err(problem) => refusals.push(Some(problem)),
        }
    }
    let answer_all = async {
        let (answers, consistent) = match request.consistent {
            Some(true) => app.knowledge.lookup_together(caller, &lookups).await.map(|(all, is)| (all, Some(is)))?,
            _ => (app.knowledge.lookup(caller, &lookups).await?, None),
        };
        let mut answers = answers.into_iter();
        let mut results = Vec::with_capacity(refusals.len());
        for (asked, refusal) in request.lookups.into_iter().zip(refusals) {
            let outcome = match refusal {
                Some(problem) => Err(problem),
                None => answers.next().expect("each lookup has an outcome").map_err(Problem::from),
            };
            results.push(match outcome {
                Ok(answer) => BatchOutcome::Answer(answer),
                Err(problem) => BatchOutcome::Failed { entity: asked.entity, error: problem.0 },
            });
        }
        Ok(respond(&BatchResults { results, consistent }, lookups.len()))
    };
    app.gate.in_turn(answer_all).await?
}

impl BatchLookup {
    async fn resolve(&self, app: &App, caller: &Caller, started: Timestamp) -> Result<Lookup, Problem> {
        app.reach(self.after).await?;
        let terms = self.terms(caller, started)?;
        Ok(terms.of(app.knowledge.fields.entity(&caller.tenant, &self.entity)?))
    }
}

/// Find entities by the value of a column, with a verdict on the set, also when it is empty.
#[utoipa::path(post, path = "/v1/knowledge/find", tag = "knowledge", request_body = FindRequest,
    responses((status = 200, description = "The matches", body = FindAnswer)))]
pub async fn find(State(app): Shared, access: Access, Json(request): Json<FindRequest>) -> Reply<FindAnswer> {
    let caller = access.require_within_reach(&Scope::Read)?;
    app.reach(request.after).await?;
    let limit = within("limit", request.limit.unwrap_or(50), 1..=MAX_BATCH)?;
    let terms = request.terms(caller, access.started)?;
    let equal = request.equal.into_iter().map(|(name, value)| (name.into(), value)).collect();
    Ok(app.knowledge.find(caller, Find { kind: request.kind, equal, limit, terms }).await?.into())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct VerifyRequest {
    #[schema(max_items = 1000)]
    #[serde(deserialize_with = "driftline_core::objects::list")]
    claims: Vec<Check>,
    /// The default is `0s`.
    #[schema(value_type = Option<String>, example = "0s")]
    max_age: Option<MaxAge>,
    on_stale: Option<OnStale>,
    #[schema(value_type = Option<String>)]
    after: Option<Token>,
}

/// Check claims against the source, before speaking or acting.
#[utoipa::path(post, path = "/v1/verify", tag = "knowledge", request_body = VerifyRequest,
    responses((status = 200, description = "A verdict for each claim", body = Verified)))]
pub async fn verify(State(app): Shared, access: Access, Json(request): Json<VerifyRequest>) -> Reply<Verified> {
    let caller = access.require_within_reach(&Scope::Read)?;
    within("the number of claims", request.claims.len(), 0..=MAX_BATCH)?;
    app.reach(request.after).await?;
    let policy = policy(request.max_age.or(Some(MaxAge(Duration::ZERO))), request.on_stale, access.started);
    let verified = app.gate.in_turn(app.knowledge.verify(caller, &request.claims, policy)).await??;
    Ok(verified.into())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct InvalidateRequest {
    #[schema(min_items = 1, max_items = 1000)]
    entities: Vec<String>,
}

/// Mark entities as changed, after writing to the source.
#[utoipa::path(post, path = "/v1/invalidate", tag = "knowledge", request_body = InvalidateRequest,
    responses((status = 200, description = "Committed", body = Confirmation)))]
pub async fn invalidate(
    State(app): Shared,
    access: Access,
    Json(request): Json<InvalidateRequest>,
) -> Reply<Confirmation> {
    let caller = access.require_within_reach(&Scope::Write)?;
    within("the number of entities", request.entities.len(), 1..=MAX_BATCH)?;
    Ok(Confirmation { receipt: app.knowledge.invalidate(caller, &request.entities).await?.into() }.into())
}
