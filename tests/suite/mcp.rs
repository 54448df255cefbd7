//! The MCP tools, driven with plain JSON-RPC over streamable HTTP and over stdio.

mod briefs;

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use driftline_tests::service::{Api, Driftline, PATIENCE, Reply, command};
use driftline_tests::world::World;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use crate::STORAGE;

const VERSION: &str = "2025-11-25";

enum Mcp {
    Http(Api),
    Stdio(Box<(Child, Lines<BufReader<ChildStdout>>)>),
}

fn message(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

async fn post(api: &Api, message: &Value) -> Result<Reply> {
    let api = api.with_header("accept", "application/json, text/event-stream");
    let api = api.with_header("content-type", "application/json").with_header("mcp-protocol-version", VERSION);
    api.try_post("/mcp", message).await
}

impl Mcp {
    async fn stdio(url: &str, key: &str) -> Result<Self> {
        let mut command = tokio::process::Command::from(command()?);
        command.args(["mcp", "--url", url]).env("DRIFTLINE_KEY", key);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let lines = BufReader::new(child.stdout.take().context("no stdout")?).lines();
        Self::Stdio(Box::new((child, lines))).initialize().await
    }

    async fn initialize(mut self) -> Result<Self> {
        let client = json!({ "name": "test", "version": "1" });
        let hello = json!({ "protocolVersion": VERSION, "capabilities": {}, "clientInfo": client });
        assert_eq!(self.ask("initialize", hello).await?["serverInfo"]["name"], "driftline");
        self.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await?;
        Ok(self)
    }

    /// Over stdio, the next line must be the answer: nothing else may be on stdout.
    async fn send(&mut self, message: &Value) -> Result<Value> {
        match self {
            Self::Http(api) => {
                let reply = post(api, message).await?;
                assert!(!reply.headers.contains_key("mcp-session-id"));
                reply.ok()
            }
            Self::Stdio(process) => {
                let (child, lines) = &mut **process;
                child.stdin.as_mut().context("no stdin")?.write_all(format!("{message}\n").as_bytes()).await?;
                if message["id"].is_null() {
                    return Ok(Value::Null);
                }
                let line = tokio::time::timeout(PATIENCE, lines.next_line()).await??;
                Ok(serde_json::from_str(&line.context("stdout closed")?)?)
            }
        }
    }

    async fn ask(&mut self, method: &str, params: Value) -> Result<Value> {
        let answer = self.send(&message(method, params)).await?;
        answer.get("result").cloned().with_context(|| format!("{method}: {answer}"))
    }

    async fn call(&mut self, tool: &str, arguments: Value, fails: bool) -> Result<Value> {
        let result = self.ask("tools/call", json!({ "name": tool, "arguments": arguments })).await?;
        ensure!(result["isError"] == fails, "{tool}: {result}");
        let text: Value = serde_json::from_str(result["content"][0]["text"].as_str().context("no text")?)?;
        assert_eq!(text, result["structuredContent"]);
        Ok(text)
    }

    async fn ok(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        self.call(tool, arguments, false).await
    }

    async fn problem(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        self.call(tool, arguments, true).await
    }
}

async fn both(api: &Api, key: &str) -> Result<[Mcp; 2]> {
    let http = if key.is_empty() { api.clone() } else { api.with_key(key) };
    Ok([Mcp::Http(http).initialize().await?, Mcp::stdio(&api.url, key).await?])
}

#[tokio::test]
async fn a_memory_is_saved_flagged_confirmed_and_retracted_over_both_transports() -> Result<()> {
    let findable = |config: String| config.replace("[entities.customer]", "[entities.customer]\nfind_by = [['name']]");
    let world = World::start_with(STORAGE, "reader", findable).await?;
    for (n, mut mcp) in both(&world.api, "").await?.into_iter().enumerate() {
        let listed = mcp.ask("tools/list", json!({})).await?;
        let names: Vec<_> = listed["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
        assert_eq!(
            names,
            [
                "brief",
                "lookup",
                "relation",
                "find",
                "verify",
                "add_memory",
                "search_memories",
                "correct_memory",
                "confirm_memory",
                "retract_memory"
            ]
        );

        let found = mcp.ok("find", json!({ "type": "customer", "where": { "name": "Acme" } })).await?;
        assert_eq!(found["results"][0]["entity"], "customer:42");
        let customer = json!({ "entity": "customer:42", "fields": ["plan"], "max_age": "0s" });
        let plan = mcp.ok("lookup", customer.clone()).await?["fields"]["plan"]["value"].clone();
        let memory = json!({
            "text": format!("May want add-on {n}."), "about": "customer:42", "kind": "inference", "confidence": 0.7,
            "depends_on": [{ "entity": "customer:42", "field": "plan", "observed": plan }],
            "idempotency_key": format!("key-{n}"),
        });
        let saved = mcp.ok("add_memory", memory.clone()).await?;
        let again = mcp.ok("add_memory", memory).await?;
        assert_eq!((&again["outcome"], &again["receipt"]), (&json!("created"), &saved["receipt"]));
        let id = saved["id"].as_str().unwrap();

        world.change("customers", 42, &format!("plan = 'Plan {n}'")).await?;
        let flagged = mcp.ok("lookup", customer.clone()).await?["memories"][0].clone();
        assert_eq!([&flagged["id"], &flagged["freshness"]], [id, "stale"]);
        assert_eq!(flagged["confidence"].to_string(), "0.7");
        assert_eq!(mcp.ok("confirm_memory", json!({ "id": id, "reason": "Said so." })).await?["freshness"], "fresh");
        assert_eq!(mcp.ok("retract_memory", json!({ "id": id })).await?["state"], "retracted");
        assert_eq!(mcp.ok("lookup", customer).await?["memories"], json!([]));
    }
    Ok(())
}

#[tokio::test]
async fn a_search_gives_verdicts_over_both_transports() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let id =
        world.remember(json!({ "text": "Wants invoices by post.", "about": "customer:42", "user_id": "u1" })).await?;
    for mut mcp in both(&world.api, "").await? {
        let query = json!({ "query": "invoices", "user_id": "u1", "top_k": 3, "about": "customer:42" });
        let hit = mcp.ok("search_memories", query).await?["results"][0].clone();
        assert_eq!(hit["id"], id);
        assert_eq!(hit["freshness"], world.memory(&id).await?["freshness"]);
    }
    Ok(())
}

#[tokio::test]
async fn numbers_stay_exact_over_both_transports() -> Result<()> {
    let world = World::start(STORAGE).await?;
    world.change("customers", 42, "credit = 60419.76").await?;
    for mut mcp in both(&world.api, "").await? {
        for (number, verdict) in [
            ("60419.76", "holds"),
            ("60419.760000000000000001", "contradicted"),
            ("123456789012345678901234567890", "contradicted"),
        ] {
            let value: Value = serde_json::from_str(number)?;
            let claims = json!({ "claims": [{ "entity": "customer:42", "field": "credit", "value": value }] });
            let checked = mcp.ok("verify", claims).await?["results"][0].clone();
            assert_eq!(checked["verdict"], verdict, "{number}");
            assert_eq!(checked["current"].to_string(), "60419.76");

            let saved = mcp
                .ok("add_memory", json!({ "text": format!("Quoted {number}."), "metadata": { "n": value } }))
                .await?;
            assert_eq!(world.memory(saved["id"].as_str().unwrap()).await?["metadata"]["n"].to_string(), number);
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_problem_is_a_tool_error_and_an_id_stays_in_its_segment() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let id = world.remember(json!({ "text": "Pays late." })).await?;
    let bad = json!({ "text": "x", "confidence": 7 });
    let refusal = world.api.try_post("/v1/memories", &bad).await?.body;
    for mut mcp in both(&world.api, "").await? {
        assert_eq!(mcp.problem("add_memory", bad.clone()).await?, refusal);
        for (tool, arguments, status) in [
            ("lookup", json!({ "entity": "planet:3" }), 404),
            ("lookup", json!({ "entity": "customer:42", "feilds": [] }), 400),
            ("add_memory", json!({ "text": "x", "idempotency_key": "a\nb" }), 400),
            ("confirm_memory", json!({ "id": format!("{id}/retract?") }), 404),
            ("retract_memory", json!({ "id": format!("x/../{id}") }), 404),
            ("retract_memory", json!({ "id": format!("{id}\n") }), 400),
            ("retract_memory", json!({ "id": ".." }), 400),
            ("retract_memory", json!({}), 400),
        ] {
            assert_eq!(mcp.problem(tool, arguments.clone()).await?["status"], status, "{tool} {arguments}");
        }
        assert_eq!(mcp.send(&message("tools/call", json!({ "name": "erase" }))).await?["error"]["code"], -32602);
    }
    assert_eq!(world.memory(&id).await?["state"], "active");
    Ok(())
}

#[tokio::test]
async fn the_server_is_down_during_an_mcp_save() -> Result<()> {
    let mut world = World::start(STORAGE).await?;
    let mut mcp = Mcp::stdio(&world.api.url, "").await?;
    let memory = json!({ "text": "Pays late.", "idempotency_key": "k" });
    world.service.process.terminate().await?;
    let problem = mcp.problem("add_memory", memory.clone()).await?;
    assert_eq!((problem.get("id"), problem.get("receipt"), &problem["code"]), (None, None, &json!("no_answer")));
    assert!(problem["detail"].as_str().unwrap().contains("cannot reach Driftline"), "{problem}");

    world.service.start_again().await?;
    assert_eq!(world.api.get("/v1/memories").await?["results"], json!([]));
    assert_eq!(mcp.ok("add_memory", memory).await?["outcome"], "created");
    Ok(())
}

#[tokio::test]
async fn another_servers_success_is_not_a_save() -> Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(async || r#"{"id":"1"}"#)).into_future());
    let problem = Mcp::stdio(&url, "").await?.problem("add_memory", json!({ "text": "Pays late." })).await?;
    assert_eq!((problem.get("id"), &problem["code"]), (None, &json!("no_answer")));
    Ok(())
}

#[tokio::test]
async fn access_is_that_of_the_other_routes() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let (list, named) = (message("tools/list", json!({})), world.api.with_header("host", "memory.example"));
    assert_eq!(post(&named, &list).await?.status, 403);
    assert_eq!(post(&world.api.with_header("origin", "https://page.example"), &list).await?.status, 403);

    let key = world.service.cli(&["keys", "create", "--scopes", "read"]).await?;
    for mut mcp in both(&named, &key).await? {
        assert_eq!(mcp.ok("lookup", json!({ "entity": "customer:42" })).await?["freshness"], "fresh");
        assert_eq!(mcp.problem("add_memory", json!({ "text": "Pays late." })).await?["status"], 403);
    }
    assert_eq!(post(&world.api, &list).await?.status, 401);
    for (origin, status) in [("https://page.example", 403), ("null", 403), ("http://localhost:6274", 200)] {
        assert_eq!(
            post(&world.api.with_key(&key).with_header("origin", origin), &list).await?.status,
            status,
            "{origin}"
        );
    }
    let mut keyless = Mcp::stdio(&world.api.url, "").await?;
    assert_eq!(keyless.problem("lookup", json!({ "entity": "customer:42" })).await?["status"], 401);
    Ok(())
}

#[tokio::test]
async fn an_api_replica_needs_no_handshake_and_an_ingest_replica_has_no_mcp() -> Result<()> {
    let mut world = World::start(STORAGE).await?;
    world.service.process.terminate().await?;
    let mut ingest = Driftline::start_as("ingest", &world.config).await?;
    assert_eq!(post(&ingest.api, &message("tools/list", json!({}))).await?.status, 404);
    ingest.process.terminate().await?;

    let replica = Driftline::start_as("api", &world.config).await?;
    let answer = Mcp::Http(replica.api.clone()).ok("lookup", json!({ "entity": "customer:42" })).await?;
    assert_eq!(answer["fields"]["plan"]["value"], "Growth");
    Ok(())
}
