//! Records shaped as Debezium's Postgres connector sends them with no schemas.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use anyhow::Result;
use driftline_core::Timestamp;
use serde_json::{Value, json};

use crate::service::Api;

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

/// A record with no offset yet. Sending one twice is a redelivery.
#[derive(Clone, Debug)]
pub struct Event {
    pub topic: String,
    pub partition: i32,
    pub key: Value,
    /// A string is sent as it is.
    pub payload: Value,
    pub run: String,
    /// The key that the row had before, if this is the create half of a key change.
    pub old_key: Option<Value>,
}

impl Event {
    /// Sets a member of the payload, by JSON pointer: `/source/lsn`.
    pub fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        *pointer.split('/').skip(1).fold(&mut self.payload, |parent, name| &mut parent[name]) = value.into();
        self
    }

    pub fn committed_at(self, time: Timestamp) -> Self {
        self.with("/source/ts_us", time.micros()).with("/source/ts_ms", time.micros() / 1000)
    }

    pub fn tombstone(&self) -> Self {
        Self { payload: Value::Null, ..self.clone() }
    }

    pub fn key_text(&self) -> Option<String> {
        text(&self.key)
    }

    pub fn payload_text(&self) -> Option<String> {
        text(&self.payload)
    }
}

fn text(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), String::from))
}

pub struct Feed {
    pub api: Api,
    source: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    lsn: u64,
    run: u32,
    offsets: HashMap<(String, i32), i64>,
}

impl Feed {
    pub fn new(api: Api, source: &str) -> Self {
        Self { api, source: source.into(), state: Mutex::default() }
    }

    /// A streamed event that commits now, at the next position. `row` is null for a truncate.
    pub fn event(&self, op: &str, table: &str, row: Value) -> Event {
        let mut state = self.state();
        state.lsn += 100;
        let source = json!({
            "connector": "postgresql", "name": "crm", "db": "crm", "schema": "public", "table": table,
            "snapshot": "false", "lsn": state.lsn,
        });
        let key = if row.is_null() { Value::Null } else { json!({ "id": row["id"] }) };
        let (before, after) = if op == "d" { (row, Value::Null) } else { (Value::Null, row) };
        let payload = json!({ "op": op, "before": before, "after": after, "source": source, "ts_us": now().micros() });
        let (topic, run) = (format!("crm.public.{table}"), format!("run-{}", state.run));
        Event { topic, partition: 0, key, payload, run, old_key: None }.committed_at(now())
    }

    pub fn heartbeat_row(&self) -> Event {
        self.event("u", "cdc_heartbeat", json!({ "id": 1 }))
    }

    /// The rows of a full snapshot, by a new run of the connector.
    pub fn snapshot(&self, rows: Vec<(&str, Value)>) -> Vec<Event> {
        self.state().run += 1;
        let (started, lsn, last) = (now(), self.state().lsn, rows.len().saturating_sub(1));
        let event = |(n, (table, row))| {
            let marker = if n == last {
                "last"
            } else if n == 0 {
                "first"
            } else {
                "true"
            };
            self.event("r", table, row).committed_at(started).with("/source/lsn", lsn).with("/source/snapshot", marker)
        };
        rows.into_iter().enumerate().map(event).collect()
    }

    /// Leaves a gap in a topic's offsets, as if records had been lost.
    pub fn lose(&self, table: &str, records: i64) {
        *self.state().offsets.entry((format!("crm.public.{table}"), 0)).or_default() += records;
    }

    /// The lines for these events, at the next offsets.
    pub fn lines(&self, events: &[Event]) -> String {
        let mut state = self.state();
        let line = |event: &Event| {
            let offset = state.offsets.entry((event.topic.clone(), event.partition)).or_default();
            *offset += 1;
            let mut headers = vec!["__debezium.context.runId".to_owned(), event.run.clone()];
            headers.extend(event.old_key.iter().flat_map(|key| ["__debezium.oldkey".into(), key.to_string()]));
            let record = json!({
                "topic": event.topic, "partition": event.partition, "offset": *offset - 1,
                "headers": headers, "key": event.key_text(), "payload": event.payload_text(),
            });
            format!("{record}\n")
        };
        events.iter().map(line).collect()
    }

    pub async fn push(&self, events: &[Event]) -> Result<Value> {
        self.api.post(&format!("/v1/feeds/{}/records", self.source), self.lines(events)).await
    }

    /// Sends an update of the heartbeat row.
    pub async fn beat(&self) -> Result<Value> {
        self.push(&[self.heartbeat_row()]).await
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
