//! How far each of the tenant's sources can be trusted now.

use axum::extract::State;
use driftline_core::{Source, Timestamp, Transport};
use driftline_memory::{Caller, EmbeddingsStatus};
use serde::Serialize;
use utoipa::ToSchema;

use super::source_health::{SetUpStatus, SourceHealth};
use super::type_status::{TypeStatus, type_status};
use super::{Reply, Shared};
use crate::App;
use crate::access::Access;

#[derive(Serialize, ToSchema)]
pub struct Status {
    version: &'static str,
    now: Timestamp,
    /// Tells this process from other replicas, and from itself before a restart.
    replica: String,
    caller: CallerStatus,
    /// This is `driftline demo`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    demo: bool,
    store: StoreStatus,
    /// Present if searches are to match by meaning.
    #[serde(skip_serializing_if = "Option::is_none")]
    embeddings: Option<EmbeddingsStatus>,
    sources: Vec<SourceStatus>,
}

/// The key that asked.
#[derive(Serialize, ToSchema)]
struct CallerStatus {
    name: String,
    tenant: String,
    scopes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct StoreStatus {
    /// `postgres` or `sqlite`.
    storage: &'static str,
    reachable: bool,
    /// Time since this replica last had the whole change log.
    log_lag_seconds: f64,
}

#[derive(Serialize, ToSchema)]
struct SourceStatus {
    name: String,
    /// `kafka`, `push`, or null if it has no feed.
    feed: Option<&'static str>,
    #[schema(required = false)]
    health: SourceHealth,
    /// Present if its feed is Debezium's.
    #[serde(skip_serializing_if = "Option::is_none")]
    setup: Option<SetUpStatus>,
    /// This process's Kafka consumer, if it runs one.
    #[serde(skip_serializing_if = "Option::is_none")]
    consumer: Option<ConsumerStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reader: Option<ReaderStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    audit: Option<AuditStatus>,
    /// Null while the store is unreachable.
    dead_letters: Option<i64>,
    partitions: Vec<PartitionStatus>,
    types: Vec<TypeStatus>,
}

#[derive(Serialize, ToSchema)]
struct ConsumerStatus {
    up: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ReaderStatus {
    breaker_open: bool,
}

/// What this replica's auditor has found since it started.
#[derive(Serialize, ToSchema)]
struct AuditStatus {
    checked: u64,
    misses: u64,
    /// Null until something has been checked.
    false_fresh_rate: Option<f64>,
}

#[derive(Serialize, ToSchema)]
struct PartitionStatus {
    topic: String,
    partition: i32,
    next_offset: i64,
}

/// The state of the store and of each source, as this replica sees it.
#[utoipa::path(get, path = "/v1/status", tag = "operations", responses((status = 200, description = "The status", body = Status)))]
pub async fn status(State(app): Shared, access: Access) -> Reply<Status> {
    let (knowledge, now) = (&app.knowledge, access.started);
    let caller = access.caller()?;
    let reachable = knowledge.follower.catch_up().await.is_ok();
    let mut sources = Vec::new();
    for source in knowledge.fields.catalog().sources.iter().filter(|source| source.tenant == caller.tenant) {
        sources.push(source_status(&app, source, reachable, now).await);
    }
    let log_lag_seconds = knowledge.follower.lag(now).as_secs_f64();
    let store = StoreStatus { storage: knowledge.store.engine(), reachable, log_lag_seconds };
    let Caller { tenant, author, user_id, .. } = caller;
    let caller = CallerStatus {
        name: author.to_string(),
        tenant: tenant.to_string(),
        scopes: access.scopes().iter().map(ToString::to_string).collect(),
        user_id: user_id.as_deref().map(String::from),
    };
    let (replica, demo) = (app.replica.clone(), app.demo.is_some());
    let embeddings = knowledge.memories.embeddings_status();
    Ok(Status { version: env!("CARGO_PKG_VERSION"), now, replica, caller, demo, store, embeddings, sources }.into())
}

async fn source_status(app: &App, source: &Source, reachable: bool, now: Timestamp) -> SourceStatus {
    let (store, fields) = (&app.knowledge.store, &app.knowledge.fields);
    let (ledger, dead_letters) = match reachable {
        true => (store.ledger(source).await.unwrap_or_default(), store.count_dead_letters(source).await.ok()),
        false => Default::default(),
    };
    let consumer = app.ingests.get(&source.name).and_then(|ingest| ingest.consumer());
    let partitions = ledger.partitions.iter().map(|(id, partition)| PartitionStatus {
        topic: id.topic.to_string(),
        partition: id.number,
        next_offset: partition.next_offset,
    });
    let debezium = app.ingests.get(&source.name).filter(|ingest| !ingest.is_webhook());
    SourceStatus {
        name: source.name.to_string(),
        health: SourceHealth::of(app, source, &ledger, now),
        setup: debezium.map(|ingest| SetUpStatus::of(&ledger, ingest.unwatched())),
        feed: source.feed.map(|transport| if transport == Transport::Kafka { "kafka" } else { "push" }),
        consumer: consumer.map(|health| ConsumerStatus { up: health.is_ok(), error: health.err() }),
        reader: fields.reader(&source.name).map(|reader| ReaderStatus { breaker_open: reader.breaker_open() }),
        audit: fields.audit_counts(&source.name).map(|counts| AuditStatus {
            checked: counts.agreed + counts.missed,
            misses: counts.missed,
            false_fresh_rate: counts.false_fresh_rate(),
        }),
        dead_letters,
        partitions: partitions.collect(),
        types: fields.catalog().types_of_source(&source.name).map(|ty| type_status(app, ty, now)).collect(),
    }
}
