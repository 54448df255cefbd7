//! The source's change feed. While it runs, a change reaches every subject before the trace goes on.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use driftline_store::now;
use futures::future::try_join_all;
use serde_json::{Map, Value as Json, json};
use tokio::sync::Mutex;

use super::instance::Instance;
use super::source::{KEY, Source, table};
use super::trace::{Entity, Row};

pub const HEARTBEAT_TABLE: &str = "heartbeat";

/// An event, for the subjects that do not take Debezium's records.
#[derive(Clone)]
pub struct Change {
    pub entity: Entity,
    /// Those that differ. On an insert or a delete, all.
    pub fields: Vec<String>,
}

pub struct Feed {
    source: Arc<Source>,
    instances: Vec<Arc<Instance>>,
    /// Held from a write until its event is queued, so that no heartbeat overtakes a change.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    position: u64,
    offsets: HashMap<String, u64>,
    stalled: bool,
    queued_lines: String,
    queued_changes: Vec<Change>,
    delivered: Vec<Change>,
}

impl State {
    fn queue(&mut self, table: &str, op: &str, row: Json) {
        self.position += 1;
        let source = json!({
            "connector": "postgresql", "name": "eval", "db": "eval", "schema": "main", "table": table,
            "snapshot": "false", "ts_us": now().micros(), "lsn": self.position,
        });
        let key = json!({ KEY: row[KEY] });
        let (before, after) = if op == "d" { (row, Json::Null) } else { (Json::Null, row) };
        let payload = json!({ "op": op, "before": before, "after": after, "source": source });
        let offset = self.offsets.entry(table.into()).or_default();
        let record = json!({
            "topic": format!("eval.main.{table}"), "partition": 0, "offset": *offset,
            "key": key.to_string(), "payload": payload.to_string(),
        });
        *offset += 1;
        self.queued_lines += &format!("{record}\n");
    }
}

impl Feed {
    pub fn new(source: &Arc<Source>, instances: Vec<Arc<Instance>>) -> Self {
        Self { source: source.clone(), instances, state: Mutex::default() }
    }

    /// Writes to the source, queues the event, and gives the commit's time. `None` is a row that does not exist.
    pub async fn commit(&self, entity: &Entity, before: Option<&Row>, after: Option<&Row>) -> Result<Instant> {
        let mut state = self.state.lock().await;
        self.source.write(entity, after).await?;
        let committed = Instant::now();
        let stored = |field, value| json!(self.source.stored(&entity.kind, field, value));
        let columns = after.into_iter().flatten().map(|(field, value)| (field.clone(), stored(field, value)));
        let row: Map<_, _> = columns.chain([(KEY.into(), json!(entity.id))]).collect();
        let op = match (before, after) {
            (_, None) => "d",
            (None, _) => "c",
            _ => "u",
        };
        state.queue(&table(&entity.kind), op, row.into());
        let differs = |field: &&String| before.map(|row| row.get(*field)) != after.map(|row| row.get(*field));
        let fields = after.or(before).into_iter().flat_map(Row::keys).filter(differs).cloned().collect();
        state.queued_changes.push(Change { entity: entity.clone(), fields });
        Ok(committed)
    }

    /// Sends what is queued, unless the feed is stalled.
    pub async fn deliver(&self) -> Result<()> {
        let state = &mut *self.state.lock().await;
        if !state.stalled && !state.queued_lines.is_empty() {
            let lines = std::mem::take(&mut state.queued_lines);
            let pushes = self.instances.iter().map(|instance| instance.push(lines.clone()));
            try_join_all(pushes).await.context("Driftline did not take the feed")?;
            state.delivered.append(&mut state.queued_changes);
        }
        Ok(())
    }

    pub async fn set_stalled(&self, stalled: bool) -> Result<()> {
        self.state.lock().await.stalled = stalled;
        self.deliver().await
    }

    /// The changes delivered since the last call.
    pub async fn take_delivered(&self) -> Vec<Change> {
        std::mem::take(&mut self.state.lock().await.delivered)
    }

    pub async fn beat(&self) -> Result<()> {
        self.state.lock().await.queue(HEARTBEAT_TABLE, "u", json!({ KEY: "1" }));
        self.deliver().await
    }

    /// Ends only on a failure.
    pub async fn keep_beating(&self, every: Duration) -> anyhow::Error {
        loop {
            tokio::time::sleep(every).await;
            if let Err(error) = self.beat().await {
                return error;
            }
        }
    }
}
