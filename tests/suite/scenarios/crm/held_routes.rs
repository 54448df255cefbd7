//! A1 on every route and tool: with a token for one customer, another's data looks like data that does not exist.
//!
//! The routes come from the OpenAPI document and the tools from MCP's list, so a new one fails here until it has a probe.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use driftline_tests::service::{Api, Reply};
use driftline_tests::subscription::Subscription;
use driftline_tests::world::World;
use serde_json::{Value, json};

use super::{BOTH, change, crm, each, held_to};

/// Each is a route, then its query or body. `$C`, `$T` and `$K` are ids of a customer, a ticket and a comment, `$M` is a
/// memory, `$E` an email address and `$U` a user.
const REFUSED: &str = r#"
GET /v1/knowledge/{type}/{id} customer/$C
GET /v1/knowledge/{type}/{id} ticket/$T?on_stale=refuse&fields=nothing
GET /v1/knowledge/{type}/{id} comment/$K?on_stale=flag
GET /v1/knowledge/{type}/{id} customer/42?user_id=$U
GET /v1/knowledge/{type}/{id}/{relation} customer/$C/tickets
GET /v1/knowledge/{type}/{id}/{relation} ticket/$T/comments
GET /v1/knowledge/{type}/{id}/{relation} product/1/comments
POST /v1/knowledge/batch {"lookups": [{"entity": "ticket:$T"}]}
POST /v1/knowledge/batch {"lookups": [{"entity": "customer:$C"}], "consistent": true}
POST /v1/knowledge/find {"type": "customer", "where": {"email": "$E"}}
POST /v1/verify {"claims": [{"entity": "ticket:$T", "field": "status", "value": "open"}]}
POST /v1/verify {"claims": [{"entity": "customer:$C", "relation": "tickets", "count": 0}]}
POST /v1/verify {"claims": [{"entity": "product:1", "relation": "comments", "count": 0}]}
POST /v1/invalidate {"entities": ["ticket:$T"]}
POST /v1/context {"entities": ["customer:$C"], "relations": ["tickets"]}
POST /v1/context {"entities": ["product:1"], "relations": ["comments"]}
POST /v1/context {"user_id": "$U"}
GET /v1/changes ?about=customer:$C
GET /v1/changes ?user_id=$U
POST /v1/memories {"text": "Hi.", "about": "ticket:$T"}
POST /v1/memories {"text": "Hi.", "depends_on": [{"entity": "customer:$C", "field": "plan"}]}
POST /v1/memories {"text": "Hi.", "depends_on": [{"entity": "product:1", "relation": "comments"}]}
POST /v1/memories {"text": "Hi.", "depends_on": [{"memory": "$M"}]}
POST /v1/memories {"text": "Hi.", "provenance": {"lineage": ["$M"]}}
POST /v1/memories {"text": "Hi.", "supersedes": "$M"}
POST /v1/memories/batch {"memories": [{"text": "Hi.", "about": "customer:$C"}]}
POST /v1/memories/extract {"messages": [{"role": "user", "content": "Hi."}], "about": "customer:$C"}
GET /v1/memories ?about=customer:$C
GET /v1/memories ?depends_on=customer:$C
GET /v1/memories ?mentions=ticket:$T&freshness=stale
GET /v1/memories ?user_id=$U
GET /v1/memories/{id} $M
GET /v1/memories/{id}/history $M/history
POST /v1/memories/{id}/confirm $M/confirm
POST /v1/memories/{id}/dispute $M/dispute
POST /v1/memories/{id}/retract $M/retract
POST /v1/memories/{id}/approve $M/approve
POST /v1/memories/search {"query": "hangar", "about": "ticket:$T"}
POST /v1/memories/search {"query": "hangar", "user_id": "$U"}
GET /v1/memories/lint ?about=customer:$C
GET /v1/export ?about=customer:$C
POST /v1/import {"text": "Hi.", "about": "customer:$C"}
POST /v1/memories/retract {"author": "local"}
POST /v1/memories/consolidate {}
POST /v1/erase {"entity": "customer:$C"}
POST /v1/merge {"from": "customer:$C", "into": "customer:42"}
POST /v1/tokens {"entity": "customer:42"}
GET /v1/audit ?target=$M
GET /v1/status ?
POST /v1/feeds/{source} crm
POST /v1/feeds/{source}/records crm/records
POST /v1/feeds/{source}/resync crm/resync
GET /v1/feeds/{source}/dead-letters crm/dead-letters
TOOL brief {"entity": "customer:$C"}
TOOL lookup {"entity": "ticket:$T"}
TOOL relation {"entity": "customer:$C", "relation": "tickets"}
TOOL find {"type": "customer", "where": {"email": "$E"}}
TOOL verify {"claims": [{"entity": "ticket:$T", "field": "status", "value": "open"}]}
TOOL add_memory {"text": "Hi.", "about": "customer:$C"}
TOOL search_memories {"query": "hangar", "about": "ticket:$T"}
TOOL correct_memory {"id": "$M", "text": "Hi."}
TOOL confirm_memory {"id": "$M"}
TOOL retract_memory {"id": "$M"}"#;

/// These name nothing of the other customer's, so they are answered. `$O` is a shared memory of the caller's own.
const ANSWERED: &str = r#"
GET /v1/knowledge/{type}/{id} customer/42
GET /v1/knowledge/{type}/{id} product/1
POST /v1/context {"entities": ["customer:42"], "relations": ["tickets.comments"], "query": "hangar", "ids": "all"}
GET /v1/memories ?state=all
GET /v1/memories ?freshness=stale
GET /v1/memories/{id} $O
GET /v1/memories/{id}/history $O/history
POST /v1/memories/search {"query": "hangar zeppelin rival", "top_k": 1}
GET /v1/memories/lint ?
GET /v1/export ?
GET /v1/export ?format=markdown
TOOL brief {"entity": "customer:42", "query": "hangar"}
GET /healthz ?
GET /readyz ?
GET /openapi.json ?"#;

/// It takes no key, and has no ids or values.
const METRICS: &str = "GET /metrics";
const SECRETS: [&str; 9] =
    ["customer:43", "ticket:883", "comment:7003", "Birch", "Osaka", "Kyoto", "eppelin", "secret", "rival-user"];

async fn rpc(api: &Api, method: &str, params: Value) -> Result<Reply> {
    let api = api
        .with_header("accept", "application/json, text/event-stream")
        .with_header("content-type", "application/json");
    api.try_post("/mcp", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })).await
}

fn route_of(probe: &str) -> String {
    probe.splitn(3, ' ').take(2).collect::<Vec<_>>().join(" ")
}

/// The status and the body, with the ids that were sent put back as their names.
async fn send(api: &Api, probe: &str, ids: &[(&str, &str)]) -> Result<String> {
    let probe = ids.iter().fold(probe.to_owned(), |probe, (name, id)| probe.replace(name, id));
    let [method, route, rest] = probe.splitn(3, ' ').collect::<Vec<_>>()[..] else { anyhow::bail!("{probe}") };
    let (path, body) = match route.split_once('{') {
        Some((start, _)) => (format!("{start}{rest}"), "{}"),
        None if method == "GET" => (format!("{route}{rest}"), ""),
        None => (route.to_owned(), rest),
    };
    let reply = match method {
        "GET" => api.try_get(&path).await?,
        "POST" => api.try_post(&path, body).await?,
        _ => {
            rpc(api, "tools/call", json!({ "name": route, "arguments": serde_json::from_str::<Value>(rest)? })).await?
        }
    };
    let text = format!("{} {}", reply.status, reply.body);
    Ok(ids
        .iter()
        .filter(|(name, _)| *name != "$O")
        .fold(text, |text, (name, id)| text.replace(&format!(":{id}\""), &format!(":{name}\""))))
}

/// Returns a memory of the other customer's, and one of the caller's that rests on the other's.
async fn fill(world: &World) -> Result<(String, String)> {
    let other = world.note("customer:43", "A secret: lives in Osaka.").await?;
    world.note("ticket:883", "The zeppelin hangar, the hangar, is a secret.").await?;
    world.remember(json!({ "text": "A secret of everyone's hangar." })).await?;
    world.remember(json!({ "text": "A secret hangar.", "about": "customer:42", "user_id": "rival-user" })).await?;
    let own = json!({
        "text": "Has a rival; see ticket 883, which is open.",
        "about": "customer:42",
        "depends_on": [{ "entity": "customer:43", "field": "city" }, { "memory": other }],
        "provenance": { "ref": "ticket:883", "user": "rival-user", "lineage": [other] },
    });
    Ok((other, world.remember(own).await?))
}

#[tokio::test]
async fn every_route_and_tool_has_a_probe() -> Result<()> {
    let world = crm("reader").await?;
    let mut routes = BTreeSet::new();
    for (path, methods) in world.api.get("/openapi.json").await?["paths"].as_object().context("no paths")? {
        routes.extend(
            methods.as_object().into_iter().flatten().map(|(method, _)| format!("{} {path}", method.to_uppercase())),
        );
    }
    let tools = rpc(&world.api, "tools/list", json!({})).await?.ok()?;
    routes.extend(each(&tools["result"]["tools"], "name").iter().map(|name| format!("TOOL {name}")));
    let probes = REFUSED.lines().chain(ANSWERED.lines()).chain([METRICS]).filter(|line| !line.is_empty());
    assert_eq!(routes, probes.map(route_of).collect());
    Ok(())
}

#[tokio::test]
async fn another_customer_s_data_looks_like_none() -> Result<()> {
    for (values, terms) in BOTH.into_iter().zip([json!({}), json!({ "user_id": "42" })]) {
        let world = crm(values).await?;
        let (other, own) = fill(&world).await?;
        let held = held_to(&world.api, "customer:42", terms).await?;
        let mut stream = Subscription::open(&held, "").await?;
        change(&world, "tickets", 883, "status = 'solved'").await?;
        change(&world, "customers", 43, "city = 'Kyoto'").await?;
        world.api.until("/v1/memories?freshness=stale", |page| page["total"].as_i64() >= Some(2)).await?;

        let real = [
            ("$C", "43"),
            ("$T", "883"),
            ("$K", "7003"),
            ("$M", &*other),
            ("$E", "Birch@example.com"),
            ("$U", "rival-user"),
        ];
        let no_memory = "01900000-0000-7000-8000-000000000000";
        let unreal = [
            ("$C", "45"),
            ("$T", "885"),
            ("$K", "7005"),
            ("$M", no_memory),
            ("$E", "no@example.com"),
            ("$U", "nobody"),
        ];
        let mut said =
            vec![stream.next_named("memory").await?.to_string(), world.api.get("/metrics").await?.to_string()];
        for probe in REFUSED.lines().skip(1) {
            let answer = send(&held, probe, &real).await?;
            assert!(answer.contains("\"status\":403"), "{probe} gave {answer}");
            assert_eq!(answer, send(&held, probe, &unreal).await?, "{probe}");
            said.push(answer);
        }
        for probe in ANSWERED.lines().skip(1) {
            let answer = send(&held, probe, &[("$O", &own)]).await?;
            assert!(answer.starts_with("200") && !answer.contains("\"isError\":true"), "{probe} gave {answer}");
            said.extend(Some(answer).filter(|_| !probe.contains("openapi")));
        }
        for answer in &said {
            let leak = SECRETS.into_iter().chain([&*other]).find(|secret| answer.contains(secret));
            assert_eq!(leak, None, "{answer}");
        }

        let stale = held.get("/v1/memories?freshness=stale").await?;
        assert_eq!((&stale["total"], &stale["results"][0]["changes"]), (&json!(1), &json!([{ "outside": true }])));
        let hits = held.post("/v1/memories/search", json!({ "query": "hangar rival", "top_k": 1 })).await?;
        assert_eq!(each(&hits["results"], "id"), [&own]);
    }
    Ok(())
}
