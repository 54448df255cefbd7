//! The real service, inside this process, and the plainest way for an agent to use it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use driftline_core::Value;
use prometheus::proto::MetricFamily;
use reqwest::StatusCode;
use serde_json::{Value as Json, json};

use super::feed::HEARTBEAT_TABLE;
use super::grade::{Answer, Belief};
use super::source::{KEY, Source, table};
use super::trace::{Fact, Note};
use crate::client::{Client, Failure, Target};
use crate::config;
use crate::service::{Role, Service};

/// The feed extends only reads made this long after its first event: `max_commit_wait` and the skew, with room.
pub const WARM_UP: Duration = Duration::from_millis(20);

// The source shares our clock, and an event is stamped after its commit is visible, so both allowances are tiny.
// The auditor is off, since its reads belong to no answer.
const CONFIG: &str = r#"
server.listen = "127.0.0.1:0"
store = { url = "sqlite://${STORE}", max_connections = 2 }
budgets.fast = "${BUDGET}"

[sources.{source}]
format = "debezium"
heartbeat_table = "${HEARTBEAT}"
max_clock_skew = "1ms"
max_commit_wait = "5ms"
audit_rate = 0
reader = { url = "sqlite://${SOURCE}", timeout = "10s", max_concurrency = 1 }
"#;

pub struct Instance {
    pub url: String,
    /// Its source's name, which sets its metrics apart from those of the others that are running.
    name: String,
    client: Client,
}

impl Instance {
    pub async fn start(name: String, source: &Source, budget: Duration) -> Result<(Self, Service)> {
        let mut text = CONFIG.replace("{source}", &name);
        for (kind, fields) in &source.schema {
            let table = table(kind);
            text +=
                &format!("[entities.{kind}]\nsource = '{name}'\ntable = '{table}'\nkey = '{KEY}'\nexpose = 'all'\n");
            for field in fields {
                text += &match source.parent(kind, field) {
                    Some(parent) => format!("belongs_to.{parent} = {{ by = '{field}', as = '{table}' }}\n"),
                    None => format!("fields.{field}.type = 'json'\n"),
                };
            }
        }
        let variables = |variable: &str| match variable {
            "STORE" => Some(source.file.with_file_name(format!("{name}.db")).display().to_string()),
            "SOURCE" => Some(source.file.display().to_string()),
            "BUDGET" => Some(format!("{}ms", budget.as_millis())),
            "HEARTBEAT" => Some(HEARTBEAT_TABLE.into()),
            _ => None,
        };
        let service =
            Service::start(config::parse(&text, "the trace's configuration", &variables)?, Role::All, None).await?;
        let url = format!("http://{}", service.address);
        let client = Target { url: Some(url.clone()), config: None, key: None }.client()?;
        Ok((Self { url, name, client }, service))
    }

    pub async fn push(&self, lines: String) -> Result<Json, Failure> {
        self.client.send(self.client.post(&["v1", "feeds", &self.name, "records"]).body(lines)).await
    }

    /// By the service's own counter, which an earlier instance of this name may have raised already.
    pub fn reads(&self, metrics: &[MetricFamily]) -> Result<u64> {
        let family = metrics.iter().find(|family| family.name() == "driftline_source_reads_total");
        let series = family.context("the service does not count its reads")?.get_metric().iter();
        let own = series.filter(|series| series.get_label().iter().any(|label| label.value() == self.name));
        Ok(own.map(|series| series.get_counter().get_value() as u64).sum())
    }
}

/// Repeats its memory while Driftline calls that fresh, and otherwise gives the field. So both verdicts get graded.
///
/// Of a fact that it wrote down in prose it has only the note. It repeats that, with a warning if Driftline gives one.
pub struct User {
    pub instance: Arc<Instance>,
    on_stale: &'static str,
    /// The id of the memory of each fact, and the value that it states.
    memories: BTreeMap<Fact, (Json, Value)>,
    /// The same for the facts that it last wrote as prose.
    notes: BTreeMap<Fact, (String, Value)>,
}

impl User {
    pub fn new(instance: Arc<Instance>, on_stale: &'static str) -> Self {
        Self { instance, on_stale, memories: BTreeMap::new(), notes: BTreeMap::new() }
    }

    pub async fn answer(&self, fact: &Fact) -> Result<Answer> {
        match self.notes.get(fact) {
            Some((id, value)) => self.read_note(id, value).await,
            None => self.look_up(fact, self.on_stale).await,
        }
    }

    async fn read_note(&self, id: &str, value: &Value) -> Result<Answer> {
        let client = &self.instance.client;
        let request = client.get(&["v1", "memories", id]).query(&[("on_stale", self.on_stale)]);
        let memory: Json = match client.send(request).await {
            Err(Failure::Refused { status: StatusCode::SERVICE_UNAVAILABLE, .. }) => return Ok(Answer::Refused),
            outcome => outcome?,
        };
        let belief = Some(value.clone());
        // Prose is never fresh, so `unsourced` is the best verdict that it can have.
        Ok(if memory["freshness"] == "unsourced" { Answer::Confident(belief) } else { Answer::Flagged(belief) })
    }

    pub async fn look_up(&self, fact: &Fact, on_stale: &str) -> Result<Answer> {
        let client = &self.instance.client;
        let request = client.get(&["v1", "knowledge", &fact.entity.kind, &fact.entity.id]);
        let found: Json = match client.send(request.query(&[("fields", &*fact.field), ("on_stale", on_stale)])).await {
            Err(Failure::Refused { status: StatusCode::SERVICE_UNAVAILABLE, .. }) => return Ok(Answer::Refused),
            outcome => outcome?,
        };
        let is_fresh = |id: &Json| {
            let mut memories = found["memories"].as_array().into_iter().flatten();
            memories.any(|memory| memory["id"] == *id && memory["freshness"] == "fresh")
        };
        let field = &found["fields"][&fact.field];
        Ok(match (self.memories.get(fact), field.get("value").map(Value::from)) {
            (Some((id, value)), _) if is_fresh(id) => Answer::Confident(Some(value.clone())),
            _ if found["freshness"] == "gone" => Answer::Confident(None),
            (_, Some(value)) if field["freshness"] == "fresh" => Answer::Confident(Some(value)),
            (_, Some(value)) => Answer::Flagged(Some(value)),
            _ if found["exists"] == false => Answer::Flagged(None),
            _ => Answer::Refused,
        })
    }

    pub async fn remember(&mut self, fact: &Fact, belief: Belief, note: Option<&Note>) -> Result<()> {
        self.notes.remove(fact);
        // That an entity is gone is no value to pin; the lookup alone answers for it.
        let Some(value) = belief else { return Ok(()) };
        match note {
            Some(note) => self.write_note(fact, value, note).await,
            None => self.declare(fact, value).await,
        }
    }

    async fn write_note(&mut self, fact: &Fact, value: Value, note: &Note) -> Result<()> {
        let client = &self.instance.client;
        let memory = json!({ "text": note.text, "about": note.about.to_string() });
        let written: Json = client.send(client.post(&["v1", "memories"]).json(&memory)).await?;
        let id = written["id"].as_str().context("the note was given no id")?;
        self.notes.insert(fact.clone(), (id.to_owned(), value));
        Ok(())
    }

    async fn declare(&mut self, fact: &Fact, value: Value) -> Result<()> {
        let client = &self.instance.client;
        let entity = fact.entity.to_string();
        let memory = json!({
            "text": format!("Has seen {}.", fact.field),
            "about": entity,
            "depends_on": [{ "entity": entity, "field": fact.field, "observed": value }],
        });
        let written: Json = client.send(client.post(&["v1", "memories"]).json(&memory)).await?;
        self.memories.insert(fact.clone(), (written["id"].clone(), value));
        Ok(())
    }
}
