//! One word on a source, with the cause and the remedy of whatever is worst about it.

use std::time::Duration;

use driftline_core::{Finding, Ledger, Severity, Source, Timestamp};
use serde::Serialize;
use utoipa::ToSchema;

use crate::App;

#[derive(Serialize, ToSchema)]
pub struct SourceHealth {
    state: HealthState,
    /// Null if the state is `ok`.
    cause: Option<String>,
    remedy: Option<String>,
}

/// `behind` is a feed with no frontier, or one that is older than the source's shortest budget.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum HealthState {
    Ok,
    Behind,
    Failing,
}

/// What the checks of the source's catalog and its connector's settings last found (F12).
#[derive(Serialize, ToSchema)]
pub struct SetUpStatus {
    /// The feed extends nothing past this. Null if nothing is checked.
    checked_at: Option<Timestamp>,
    /// The worst first.
    findings: Vec<SetUpFinding>,
}

#[derive(Serialize, ToSchema)]
struct SetUpFinding {
    severity: Severity,
    cause: String,
    remedy: String,
}

impl SetUpStatus {
    pub fn of(ledger: &Ledger, unwatched: &[Finding]) -> Self {
        let findings = ledger.later.findings.iter().chain(unwatched).cloned();
        let findings = findings.map(|Finding { severity, cause, remedy }| SetUpFinding { severity, cause, remedy });
        Self { checked_at: ledger.later.checked_at, findings: findings.collect() }
    }
}

impl SourceHealth {
    pub fn of(app: &App, source: &Source, ledger: &Ledger, now: Timestamp) -> Self {
        let fields = &app.knowledge.fields;
        let name = &source.name;
        let is_failure = |finding: &&Finding| finding.severity == Severity::Error || finding.is_outage();
        if let Some(finding) = ledger.later.findings.iter().find(is_failure) {
            return Self::new(HealthState::Failing, finding.cause.clone(), finding.remedy.clone());
        }
        if fields.reader(name).is_some_and(|reader| reader.breaker_open()) {
            let remedy = format!("start the source, or correct sources.{name}.reader; reads resume by themselves");
            return Self::new(HealthState::Failing, "reads of the source keep failing".into(), remedy);
        }
        if let Some((ty, error)) = fields.reader(name).and_then(|reader| reader.failing_type()) {
            let remedy =
                format!("check that what entities.{ty} names exists, and may be read; `driftline doctor` tries it");
            return Self::new(HealthState::Failing, format!("reads of {ty} keep failing: {error}"), remedy);
        }
        let ingest = app.ingests.get(name);
        if let Some(Err(error)) = ingest.and_then(|ingest| ingest.consumer()) {
            let remedy = format!("check the brokers and sources.{name}.kafka; `driftline doctor` tries each part");
            return Self::new(HealthState::Failing, format!("Kafka is not being consumed: {error}"), remedy);
        }
        let remedy = match source.heartbeat_table {
            Some(_) => {
                "check that the connector runs and the heartbeat row is written; `driftline doctor` tries both".into()
            }
            None => format!("set sources.{name}.heartbeat_table, so that the feed moves while the source is quiet"),
        };
        // Webhooks give no frontier, and never will.
        let has_frontier = ingest.is_some_and(|ingest| !ingest.is_webhook());
        for ty in fields.catalog().types_of_source(name).filter(|_| has_frontier) {
            let budgets = ty.fields.keys().map(|field| ty.budget(Some(field)));
            let shortest = budgets.fold(ty.budget(None), Duration::min);
            let cause = match fields.state(ty).frontier.map(|frontier| now.since(frontier)) {
                None => format!("the feed has no frontier for {} yet", ty.name),
                Some(lag) if lag > shortest => format!("the feed is {} s behind for {}", lag.as_secs(), ty.name),
                Some(_) => continue,
            };
            return Self::new(HealthState::Behind, cause, remedy);
        }
        Self { state: HealthState::Ok, cause: None, remedy: None }
    }

    fn new(state: HealthState, cause: String, remedy: String) -> Self {
        Self { state, cause: Some(cause), remedy: Some(remedy) }
    }
}
