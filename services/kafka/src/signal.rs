//! Asks Debezium for a snapshot, through its Kafka signal channel, when feed values are in doubt.

use std::sync::Arc;
use std::time::Duration;

use driftline_core::{DoubtCause, EntityType, Ledger, Table, Timestamp, ValuesFrom};
use driftline_ingest::Ingest;
use driftline_store::now;
use rdkafka::producer::{FutureProducer, FutureRecord};

use crate::Settings;
use crate::context::Context;
use crate::error::ConsumerError;

const CHECK_EVERY: Duration = Duration::from_secs(1);
/// If no snapshot has begun by then, the request is made again.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(300);
/// A run of doubts leads to one snapshot.
const LEAST_APART: Duration = Duration::from_secs(10);
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Signal {
    pub topic: String,
    /// The connector's `topic.prefix`.
    pub connector: String,
}

/// Runs for ever.
pub async fn ask_for_snapshots(settings: Settings, signal: Signal, ingest: Arc<Ingest>) {
    let mut failing = false;
    loop {
        tokio::time::sleep(CHECK_EVERY).await;
        let result = ask_if_needed(&settings, &signal, &ingest).await;
        if let (Err(error), false) = (&result, failing) {
            tracing::warn!(source = &*ingest.source().name, %error, "cannot ask for a snapshot");
        }
        failing = result.is_err();
    }
}

fn is_needed(ledger: &Ledger, types: &[&Arc<EntityType>], now: Timestamp) -> bool {
    let states = types.iter().filter_map(|ty| ledger.types.get(&ty.name));
    // While a setting loses changes, a snapshot would not last.
    let doubts = states.filter(|state| !state.caveats.defects.loses_changes).filter_map(|state| state.doubt);
    // After these two the feed itself says what the table holds.
    let doubts = doubts.filter(|doubt| !matches!(doubt.cause, DoubtCause::Snapshot | DoubtCause::Truncate));
    let Some(epoch) = doubts.map(|doubt| doubt.epoch).max() else { return false };
    let skew = types.first().map_or(Duration::ZERO, |ty| ty.timing().max_clock_skew);
    let wait = |asked| if asked < epoch { LEAST_APART } else { ASK_AGAIN_AFTER };
    // A snapshot that began before the epoch would not count.
    now > epoch + skew && ledger.snapshot_asked_at.is_none_or(|asked| now > asked + wait(asked))
}

/// Postgres's connector knows a table by its schema and name, and others by its database too.
fn pattern_of(table: &Table) -> String {
    match table.0.split_once('.').filter(|(_, rest)| rest.contains('.')) {
        Some((database, rest)) => format!(r"({}\.)?{}", regex::escape(database), regex::escape(rest)),
        None => format!(r"(.*\.)?{}", regex::escape(&table.0)),
    }
}

async fn ask_if_needed(settings: &Settings, signal: &Signal, ingest: &Ingest) -> Result<(), ConsumerError> {
    // A snapshot of one table puts all the source's types in doubt, so it covers every type with feed values.
    let types: Vec<_> = ingest.types().iter().filter(|ty| ty.values == ValuesFrom::Feed).collect();
    if !is_needed(&ingest.ledger().await?, &types, now()) {
        return Ok(());
    }
    let config = settings.client(&[("message.timeout.ms", "5000")]);
    let producer: FutureProducer<Context> = config.create_with_context(Context::new(settings))?;
    let mut ours = None;
    ingest
        .update(|batch| {
            if is_needed(batch.ledger(), &types, now()) {
                ours = Some(batch.ledger().snapshot_asked_at);
                batch.asked_for_snapshot(Some(now()));
            }
        })
        .await?;
    let Some(asked_before) = ours else { return Ok(()) };

    let tables: Vec<_> = types.iter().map(|ty| pattern_of(&ty.table)).collect();
    // An incremental snapshot would not show which rows are gone.
    let payload =
        serde_json::json!({ "type": "execute-snapshot", "data": { "type": "blocking", "data-collections": tables } });
    let payload = payload.to_string();
    let record = FutureRecord::to(&signal.topic).key(&signal.connector).payload(&payload).partition(0);
    if let Err((error, _)) = producer.send(record, SEND_TIMEOUT).await {
        ingest.update(|batch| batch.asked_for_snapshot(asked_before)).await?;
        return Err(error.into());
    }
    tracing::info!(source = &*ingest.source().name, "asked the connector for a snapshot");
    Ok(())
}
