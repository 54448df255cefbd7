//! A user's own agent: a process that answers each line of JSON with one, and reads the source over HTTP.

use std::net::Ipv4Addr;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use driftline_core::Value;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value as Json, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::feed::Change;
use super::grade::{Answer, Belief};
use super::instance::Instance;
use super::source::Meter;
use super::trace::{Entity, Fact, Note, Row};

const LONGEST_LINE: u64 = 1 << 20;
/// How long an agent gets to exit, once its input or its output is closed.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Launch {
    pub command: String,
    pub timeout: Duration,
}

pub struct Agent {
    pub meter: Meter,
    pub instance: Arc<Instance>,
    process: Child,
    output: BufReader<ChildStdout>,
    timeout: Duration,
    requests: u64,
    unheard: Vec<Json>,
    _source: AbortOnDropHandle<std::io::Result<()>>,
}

impl Agent {
    pub async fn start(launch: &Launch, meter: Meter, instance: Arc<Instance>, budget: Duration) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let source = format!("http://{}", listener.local_addr()?);
        let routes = axum::Router::new().route("/{type}/{id}", axum::routing::get(serve_row)).with_state(meter.clone());
        let server = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()));

        // In a group of its own, so that whatever it starts can be ended with it.
        let mut command = Command::new("sh");
        command.args(["-c", &launch.command]).stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut process = command.spawn().context("cannot start `sh` to run the agent")?;
        let output = BufReader::new(process.stdout.take().context("the agent has no output")?);
        let start = json!({ "source": source, "driftline": instance.url, "budget_ms": budget.as_millis() });
        let (timeout, unheard) = (launch.timeout, Vec::new());
        let mut agent = Self { meter, instance, process, output, timeout, requests: 0, unheard, _source: server };
        agent.call("start", start).await?;
        Ok(agent)
    }

    pub fn hear(&mut self, changes: &[Change]) {
        let change = |change: &Change| json!({ "entity": change.entity.to_string(), "fields": change.fields });
        self.unheard.extend(changes.iter().map(change));
    }

    pub async fn answer(&mut self, op: &str, fact: &Fact) -> Result<Answer> {
        let reply = self.call(op, about(fact)).await?;
        let is = |name: &str| match &reply[name] {
            Json::Null => Ok(false),
            Json::Bool(flag) => Ok(*flag),
            other => Err(anyhow!("the agent's {name:?} must be true or false, not {}", excerpt(&other.to_string()))),
        };
        let belief = match (reply.get("value"), is("gone")?, is("refused")?) {
            (None, false, true) => return Ok(Answer::Refused),
            (None, true, false) => None,
            (Some(value), false, false) => Some(Value::from(value)),
            _ => bail!(
                r#"the agent's reply to `{op}` needs exactly one of "value", "gone": true and "refused": true: {}"#,
                excerpt(&reply.to_string())
            ),
        };
        Ok(if is("flagged")? { Answer::Flagged(belief) } else { Answer::Confident(belief) })
    }

    pub async fn remember(&mut self, fact: &Fact, belief: Belief, note: Option<&Note>) -> Result<()> {
        let mut request = about(fact);
        match belief {
            Some(value) => request["value"] = value.to_json(),
            None => request["gone"] = true.into(),
        }
        if let Some(note) = note {
            request["note"] = note.text.clone().into();
            request["about"] = note.about.to_string().into();
        }
        self.call("remember", request).await.map(drop)
    }

    pub async fn finish(mut self) {
        drop(self.process.stdin.take());
        drop(timeout(GRACE, self.process.wait()).await);
    }

    async fn call(&mut self, op: &str, mut request: Json) -> Result<Json> {
        self.requests += 1;
        (request["id"], request["op"]) = (self.requests.into(), op.into());
        request["changes"] = std::mem::take(&mut self.unheard).into();
        let limit = self.timeout;
        let line = timeout(limit, self.exchange(format!("{request}\n"))).await.map_err(|_| {
            anyhow!("the agent did not reply to `{op}` within {limit:?}; flush each line, or raise --agent-timeout")
        })??;
        if line.is_empty() {
            match timeout(GRACE, self.process.wait()).await {
                Ok(status) => bail!("the agent ended ({}) before it replied to `{op}`; check --agent", status?),
                Err(_) => bail!("the agent closed its standard output before it replied to `{op}`"),
            }
        }
        ensure!((line.len() as u64) < LONGEST_LINE, "the agent's reply to `{op}` is longer than 1 MiB");
        let text = || excerpt(String::from_utf8_lossy(&line).trim_end());
        let reply = serde_json::from_slice(&line).ok().filter(Json::is_object).with_context(|| {
            format!("the agent's reply to `{op}` is not a JSON object on one line: {}; log to standard error", text())
        })?;
        let id = self.requests;
        ensure!(reply["id"] == id, r#"the agent's reply to `{op}` must repeat "id": {id}, but is {}"#, text());
        Ok(reply)
    }

    /// Empty if the agent's output has ended.
    async fn exchange(&mut self, request: String) -> Result<Vec<u8>> {
        if let Some(input) = &mut self.process.stdin {
            // If the agent is no longer listening, what it printed and how it ended say more than the broken pipe.
            drop(input.write_all(request.as_bytes()).await);
        }
        let mut line = Vec::new();
        (&mut self.output).take(LONGEST_LINE).read_until(b'\n', &mut line).await?;
        Ok(line)
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        // There is an id only until the process is reaped, so the group cannot be another's.
        if let Some(id) = self.process.id().and_then(|id| i32::try_from(id).ok()) {
            killpg(Pid::from_raw(id), Signal::SIGKILL).ok();
        }
    }
}

fn about(fact: &Fact) -> Json {
    json!({ "entity": fact.entity.to_string(), "field": fact.field })
}

fn excerpt(text: &str) -> String {
    crate::terminal::printable(&text.chars().take(200).collect::<String>())
}

async fn serve_row(
    State(meter): State<Meter>,
    Path((kind, id)): Path<(String, String)>,
) -> Result<axum::Json<Row>, StatusCode> {
    if !meter.source.schema.contains_key(&kind) {
        return Err(StatusCode::BAD_REQUEST);
    }
    let row = meter.read(&Entity { kind, id }).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    row.map(axum::Json).ok_or(StatusCode::NOT_FOUND)
}
