//! The same keys, with the same reach.

use anyhow::Result;
use driftline_tests::service::Api;
use driftline_tests::world::World;
use serde_json::json;

use super::{ADD, LIST, SEARCH, add, delete, path, texts, update, world};

async fn key(world: &World, flags: &str) -> Result<Api> {
    let args: Vec<_> = ["keys", "create"].into_iter().chain(flags.split_whitespace()).collect();
    let api = world.api.with_header("authorization", &format!("Token {}", world.service.cli(&args).await?));
    api.until("/mem0/v1/ping/", |answer| answer["status"] == "ok").await?;
    Ok(api)
}

#[tokio::test]
async fn a_bound_or_held_key_reaches_nothing_of_another_s() -> Result<()> {
    let world = world().await?;
    let all = key(&world, "--scopes read,write").await?;
    let theirs = add(&all, "A private note.", json!({ "user_id": "43", "agent_id": "bot" })).await?;
    all.post("/v1/import", json!({ "id": "old", "memory": "An imported private note.", "user_id": "43" })).await?;
    let shared = add(&all, "A shared note.", json!({ "about": "customer:42", "agent_id": "bot" })).await?;
    let event = all.post(ADD, json!({ "messages": "Another private note.", "user_id": "43" })).await?;

    for flags in ["--user-id 42", "--user-id 42 --entity customer:42", "--entity customer:42"] {
        let api = key(&world, &format!("--name other --scopes read,write {flags}")).await?;
        for id in [&*theirs, "old"] {
            let edit = update(&api, id, json!({ "text": "Mine." })).await?;
            let history = api.try_get(&(path(id) + "history/")).await?;
            for reply in [api.try_get(&path(id)).await?, history, edit, delete(&api, &path(id)).await?] {
                assert!([403, 404].contains(&reply.status), "{flags}: {}", reply.body);
            }
        }
        assert_eq!(delete(&api, &path(&shared)).await?.status, 403);
        assert_eq!(delete(&api, "/mem0/v1/memories/?user_id=43").await?.status, 403);
        assert_eq!(api.try_get(&format!("/mem0/v1/event/{}/", event["event_id"].as_str().unwrap())).await?.status, 404);
        assert_eq!(api.try_post(LIST, json!({ "filters": { "user_id": { "in": ["43"] } } })).await?.status, 403);
        let wide = json!({ "OR": [{ "user_id": "*" }, { "agent_id": "bot" }] });
        assert_eq!(texts(&api.post(LIST, json!({ "filters": wide })).await?), ["A shared note."]);
        assert_eq!(texts(&api.post(SEARCH, json!({ "query": "note", "filters": wide })).await?), ["A shared note."]);
        delete(&api, "/mem0/v1/memories/?agent_id=bot").await?.ok()?;
    }
    assert_eq!(all.post(LIST, json!({ "filters": { "agent_id": "bot" } })).await?["count"], 2);
    Ok(())
}

#[tokio::test]
async fn scopes_hold_and_a_key_without_read_is_told_no_value() -> Result<()> {
    let world = world().await?;
    let (reader, writer) = (key(&world, "--scopes read").await?, key(&world, "--scopes write").await?);
    let depends_on = json!([{ "entity": "customer:42", "field": "plan", "observed": "Free" }]);
    let note = json!({ "messages": "Pays nothing.", "user_id": "42", "depends_on": depends_on });
    assert_eq!(reader.try_post(ADD, &note).await?.status, 403);
    let added = writer.post(ADD, &note).await?;
    assert!(added["results"][0]["freshness"] == "stale" && !added.to_string().contains("Growth"), "{added}");

    let id = added["results"][0]["id"].as_str().unwrap();
    assert!(reader.get(&path(id)).await?["memory"].as_str().unwrap().contains("now \"Growth\""));
    assert_eq!(update(&writer, id, json!({ "text": "Pays." })).await?.status, 403);
    assert_eq!(delete(&reader, &path(id)).await?.status, 403);
    assert_eq!(world.api.with_header("authorization", "Token wrong").try_get("/mem0/v1/ping/").await?.status, 401);
    delete(&writer, &path(id)).await?.ok().map(drop)
}
