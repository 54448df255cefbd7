//! What the status says of one entity type: how it is set up, and how far its feed can be trusted.

use std::collections::BTreeMap;

use driftline_core::{EntityType, Freshness, Name, Timestamp, ValuesFrom};
use serde::Serialize;
use utoipa::ToSchema;

use crate::App;

/// The lookups that this replica has answered since it started, by verdict.
#[derive(Serialize, ToSchema)]
struct AnswerCounts {
    fresh: u64,
    unverified: u64,
    stale: u64,
    gone: u64,
}

#[derive(Serialize, ToSchema)]
pub struct TypeStatus {
    name: String,
    table: String,
    /// `reader` or `feed`.
    values: &'static str,
    /// Every change committed before this has been applied on this replica.
    frontier: Option<Timestamp>,
    frontier_lag_seconds: Option<f64>,
    /// The feed is known to be complete since this.
    epoch: Option<Timestamp>,
    /// What last raised the epoch.
    last_doubt: Option<&'static str>,
    /// Until its table has had an event, the feed extends none of its reads.
    seen_in_feed: bool,
    /// A setting is known to lose its changes, so the feed extends none of its values.
    #[schema(required = false)]
    loses_changes: bool,
    relations: Vec<String>,
    #[schema(required = false)]
    key: Vec<String>,
    /// Each list of columns that a find takes.
    #[schema(required = false)]
    find_by: Vec<Vec<String>>,
    #[schema(required = false)]
    belongs_to: Vec<ParentStatus>,
    /// The trust budget of a field that has none of its own.
    #[schema(required = false)]
    budget_seconds: f64,
    #[schema(required = false)]
    field_budget_seconds: BTreeMap<String, f64>,
    answers: AnswerCounts,
}

#[derive(Serialize, ToSchema)]
struct ParentStatus {
    #[serde(rename = "type")]
    parent: String,
    /// The columns that hold the parent's key.
    by: Vec<String>,
    /// What the parent calls these children.
    relation: String,
}

fn texts(names: &[Name]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

fn field_budgets(ty: &EntityType) -> BTreeMap<String, f64> {
    let served = ty.fields.keys().filter(|field| !ty.excluded().any(|excluded| excluded == &***field));
    let with_columns = served.flat_map(|field| [&**field, field.split('/').next().unwrap_or_default()]);
    with_columns.map(|field| (field.to_owned(), ty.budget(Some(field)).as_secs_f64())).collect()
}

pub fn type_status(app: &App, ty: &EntityType, now: Timestamp) -> TypeStatus {
    let (state, catalog) = (app.knowledge.fields.state(ty), app.knowledge.fields.catalog());
    let [fresh, unverified, stale, gone] = [Freshness::Fresh, Freshness::Unverified, Freshness::Stale, Freshness::Gone]
        .map(|freshness| app.knowledge.answers(&ty.name, freshness));
    let parents =
        ty.belongs_to.iter().filter(|relation| catalog.entity_type(&ty.source.tenant, &relation.parent).is_some());
    let parents = parents.filter(|relation| !relation.is_finder()).map(|relation| ParentStatus {
        parent: relation.parent.to_string(),
        by: texts(&relation.by),
        relation: relation.name.to_string(),
    });
    TypeStatus {
        key: texts(&ty.key),
        find_by: ty.find_by.iter().map(|columns| texts(columns)).collect(),
        belongs_to: parents.collect(),
        budget_seconds: ty.budget(None).as_secs_f64(),
        field_budget_seconds: field_budgets(ty),
        answers: AnswerCounts { fresh, unverified, stale, gone },
        name: ty.name.to_string(),
        table: ty.table.0.clone(),
        values: if ty.values == ValuesFrom::Feed { "feed" } else { "reader" },
        frontier: state.frontier,
        frontier_lag_seconds: state.frontier.map(|frontier| now.since(frontier).as_secs_f64()),
        epoch: Some(state.epoch()).filter(|&epoch| epoch != Timestamp::NEVER),
        last_doubt: state.doubt.map(|doubt| doubt.cause.code()),
        seen_in_feed: !state.columns.is_empty(),
        loses_changes: state.caveats.defects.loses_changes,
        relations: catalog.relations_of(ty).map(|(_, relation)| relation.name.to_string()).collect(),
    }
}
