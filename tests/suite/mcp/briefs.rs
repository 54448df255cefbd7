//! `brief`, `relation` and `correct_memory`.

use anyhow::{Context, Result, ensure};
use driftline_tests::world::World;
use serde_json::{Value, json};

use super::{Mcp, both};
use crate::STORAGE;

/// The structured result, whose `text` is the result's text.
async fn brief(mcp: &mut Mcp, arguments: Value) -> Result<Value> {
    let mut result = mcp.ask("tools/call", json!({ "name": "brief", "arguments": arguments })).await?;
    ensure!(result["isError"] == false, "{result}");
    assert_eq!(result["content"], json!([{ "type": "text", "text": result["structuredContent"]["text"] }]));
    Ok(result["structuredContent"].take())
}

#[tokio::test]
async fn a_stale_memory_is_corrected_by_the_id_in_a_brief() -> Result<()> {
    let world = World::start(STORAGE).await?;
    for (n, mut mcp) in both(&world.api, "").await?.into_iter().enumerate() {
        let memory = json!({
            "text": format!("Wants add-on {n}."), "kind": "preference", "pinned": true, "user_id": "u1",
            "depends_on": [{ "entity": "customer:42", "field": "plan" }],
        });
        let old = mcp.ok("add_memory", memory).await?["id"].take();
        world.change("customers", 42, &format!("plan = 'Tier {n}'")).await?;

        let asked = json!({ "entity": "customer:42", "user_id": "u1", "relations": ["tickets"] });
        let before = brief(&mut mcp, asked.clone()).await?;
        let text = before["text"].as_str().unwrap();
        assert!(text.contains("\n ticket:882 status=\"closed\""), "{text}");
        let id = &text.split_once("; id ").context("no id")?.1[..36];
        assert_eq!(before["recheck"], json!([old]));

        let new_text = format!("Has bought the {} add-on.", ["first", "second"][n]);
        let correction = json!({ "id": id, "text": new_text, "idempotency_key": format!("key-{n}") });
        let saved = mcp.ok("correct_memory", correction.clone()).await?;
        assert_eq!(mcp.ok("correct_memory", correction).await?["receipt"], saved["receipt"]);
        let new = world.memory(saved["id"].as_str().unwrap()).await?;
        assert_eq!(
            json!([new["supersedes"], new["about"], new["user_id"], new["kind"], new["pinned"]]),
            json!([old, "customer:42", "u1", "preference", true])
        );
        let after = brief(&mut mcp, asked).await?;
        let text = after["text"].as_str().unwrap();
        assert!(text.contains(&new_text) && !text.contains("CHECK") && !text.contains("[id "), "{text}");

        assert_eq!(mcp.problem("correct_memory", json!({ "id": id, "text": "Again." })).await?["status"], 409);
        let unpin = json!({ "id": new["id"], "text": format!("Unpinned, {new_text}"), "pinned": false });
        let unpinned = mcp.ok("correct_memory", unpin).await?;
        assert_eq!(world.memory(unpinned["id"].as_str().unwrap()).await?.get("pinned"), None);
    }
    Ok(())
}

#[tokio::test]
async fn a_relation_is_paged_and_its_version_can_be_depended_on() -> Result<()> {
    let world = World::start(STORAGE).await?;
    for (n, mut mcp) in both(&world.api, "").await?.into_iter().enumerate() {
        let mut asked = json!({
            "entity": "customer:42", "relation": "tickets", "fields": ["status", "id"], "limit": 1, "cursor": null,
            "user_id": "a&b=c d",
        });
        let first = mcp.ok("relation", asked.clone()).await?;
        asked["cursor"] = first["next_cursor"].clone();
        let second = mcp.ok("relation", asked).await?;
        assert_eq!([&first["results"][0]["entity"], &second["results"][0]["entity"]], ["ticket:881", "ticket:882"]);
        assert_eq!(second["results"][0]["fields"].as_object().unwrap().len(), 2);

        let dependency = json!({ "entity": "customer:42", "relation": "tickets", "observed": first["version"] });
        let saved = mcp.ok("add_memory", json!({ "text": "Has few tickets.", "depends_on": [dependency] })).await?;
        assert_eq!(saved["freshness"], "fresh");
        world.change("tickets", 881, &format!("status = 'step {n}'")).await?;
        assert_eq!(world.memory(saved["id"].as_str().unwrap()).await?["freshness"], "stale");
    }
    Ok(())
}

#[tokio::test]
async fn a_brief_is_a_fraction_of_a_lookup() -> Result<()> {
    let world = World::start(STORAGE).await?;
    for n in 0..12 {
        let text = format!("Asked on call {n} whether the invoices could go to the finance team instead.");
        let field = if n < 3 { "plan" } else { "city" };
        world.remember(json!({ "text": text, "depends_on": [{ "entity": "customer:42", "field": field }] })).await?;
    }
    world.change("customers", 42, "plan = 'Enterprise'").await?;
    for mut mcp in both(&world.api, "").await? {
        let brief = brief(&mut mcp, json!({ "entity": "customer:42" })).await?;
        let lookup = mcp.ok("lookup", json!({ "entity": "customer:42" })).await?.to_string();
        let text = brief["text"].as_str().unwrap();
        println!("brief: {} as text, {} as JSON; lookup: {}", text.len(), brief.to_string().len(), lookup.len());
        assert_eq!(text.matches("Asked on call").count(), 12);
        assert!(brief.to_string().len() * 4 < lookup.len(), "{brief}");
    }
    Ok(())
}

#[tokio::test]
async fn mistakes_name_their_cause() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let id = world.remember(json!({ "text": "Pays late." })).await?;
    for mut mcp in both(&world.api, "").await? {
        for (tool, arguments, cause) in [
            ("brief", json!({ "entity": "customer:42", "relations": ["orders"] }), "it has: tickets"),
            ("brief", json!({ "entity": "customer:42", "entities": [] }), "not both"),
            ("brief", json!({ "entity": "customer:42", "ids": "some" }), "doubtful"),
            ("relation", json!({ "entity": "customer:42", "relation": "orders" }), "no relation"),
            ("relation", json!({ "entity": "customer:42", "relation": "tickets?limit=1" }), "no relation"),
            ("relation", json!({ "entity": "customer:42", "relation": ".." }), "relation must be"),
            ("relation", json!({ "entity": "customer:..", "relation": "tickets" }), "entity must be"),
            ("relation", json!({ "entity": "42", "relation": "tickets" }), "entity must be"),
            ("relation", json!({ "entity": "customer:42", "relation": "tickets", "limt": 1 }), "limt"),
            ("relation", json!({ "entity": "customer:42", "relation": "tickets", "fields": {} }), "fields must be"),
            ("correct_memory", json!({ "text": "x" }), "id must be"),
            ("correct_memory", json!({ "id": "lint", "text": "x" }), "lint"),
            ("correct_memory", json!({ "id": id }), "text"),
            ("correct_memory", json!({ "id": id, "text": "x", "supersedes": id }), "leave out supersedes"),
        ] {
            let problem = mcp.problem(tool, arguments.clone()).await?;
            assert!(problem["detail"].as_str().unwrap().contains(cause), "{tool} {arguments}: {problem}");
        }
    }
    assert_eq!(world.memory(&id).await?["state"], "active");
    Ok(())
}

#[tokio::test]
async fn a_correction_needs_the_write_scope_and_no_other() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let mut id = json!(world.remember(json!({ "text": "Pays late." })).await?);
    let reader = world.service.cli(&["keys", "create", "--name", "reader", "--scopes", "read"]).await?;
    let writer = world.service.cli(&["keys", "create", "--name", "writer", "--scopes", "write"]).await?;
    for mut mcp in both(&world.api, &reader).await? {
        assert_eq!(mcp.problem("correct_memory", json!({ "id": id, "text": "Pays early." })).await?["status"], 403);
    }
    for (n, mut mcp) in both(&world.api, &writer).await?.into_iter().enumerate() {
        let mut saved = mcp.ok("correct_memory", json!({ "id": id, "text": format!("Pays on day {n}.") })).await?;
        assert_eq!(saved["outcome"], "created");
        id = saved["id"].take();
    }
    Ok(())
}
