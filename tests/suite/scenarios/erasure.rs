//! M1: erasure reaches everything, and neither a replay nor an import undoes it.

use anyhow::Result;
use driftline_tests::service::Driftline;
use driftline_tests::world::{Event, World};
use reqwest::Method;
use serde_json::json;

use crate::STORAGE;

const PLANTED: &str = "Zanzibar-Quux";

async fn export(world: &World) -> Result<String> {
    Ok(world.api.request(Method::GET, "/v1/export").send().await?.text().await?)
}

#[tokio::test]
async fn an_erased_entity_is_nowhere_and_neither_the_feed_nor_an_import_brings_it_back() -> Result<()> {
    for values in ["reader", "feed"] {
        let keeps_more = |config: String| {
            config.replace("format =", "dead_letter_payloads = true\nformat =").replacen(
                "expose =",
                "find_by = [['name']]\nexpose =",
                1,
            )
        };
        let world = World::start_with(STORAGE, values, keeps_more).await?;
        let other = Driftline::start(&world.config).await?;
        let events = [
            world.set("customers", 42, &format!("name = '{PLANTED}'")).await?,
            world.set("tickets", 881, &format!("status = '{PLANTED}'")).await?,
        ];
        let garbled = Event { payload: format!("{{{PLANTED}").into(), ..world.feed.heartbeat_row() };
        world.feed.push(&[&events[..], &[garbled]].concat()).await?;
        world.settle().await?;
        let pinned = world
            .remember(json!({ "text": "Has a name.", "depends_on": [{ "entity": "customer:42", "field": "name" }] }))
            .await?;
        let first = world
            .api
            .with_header("idempotency-key", "k")
            .post("/v1/memories", json!({ "text": PLANTED, "about": "customer:42" }))
            .await?;
        world.remember(json!({ "text": "Moved.", "about": "project:x", "supersedes": first["id"] })).await?;
        world.remember(json!({ "text": format!("So {PLANTED}."), "provenance": { "lineage": [pinned] } })).await?;
        world.remember(json!({ "text": format!("{PLANTED} wrote."), "about": "ticket:881" })).await?;
        let kept = world.remember(json!({ "text": "Someone else.", "about": "customer:43" })).await?;
        other.api.until("/v1/knowledge/customer/42", |answer| answer["fields"]["name"]["value"] == PLANTED).await?;
        let backup = export(&world).await?;

        let counts = json!({ "memories": 4, "revisions": 5, "entities": 3 });
        assert_eq!(
            world.api.post("/v1/erase", json!({ "entity": "customer:42", "cascade": true, "dry_run": true })).await?["erased"],
            counts
        );
        assert!(world.has_stored(PLANTED).await? && export(&world).await? == backup);
        let erased = world.api.post("/v1/erase", json!({ "entity": "customer:042", "cascade": true })).await?;
        assert_eq!(erased["erased"], counts);
        assert!(!world.has_stored(PLANTED).await?, "{values}");

        world.feed.push(&events).await?;
        world.snapshot(&["customers", "tickets"]).await?;
        world.settle().await?;
        assert_eq!(world.api.post("/v1/import", &backup).await?["imported"]["erased"], 5);
        let retried = world
            .api
            .with_header("idempotency-key", "k")
            .try_post("/v1/memories", json!({ "text": PLANTED, "about": "customer:42" }))
            .await?;
        assert_eq!(retried.status, 404);
        for (api, entity) in [(&world.api, "ticket/881"), (&other.api, "customer/42")] {
            let answer = api.look(&format!("{entity}?after={}", erased["receipt"]["token"].as_str().unwrap())).await?;
            assert!(answer["reason"] == "erased" && !answer.to_string().contains(PLANTED), "{answer}");
        }
        assert!(!world.has_stored(PLANTED).await?, "{values}");
        assert_eq!(world.api.look("customer/43").await?["memories"][0]["id"], kept);

        let reused = [
            world.delete("customers", 42).await?,
            world.insert("customers", 42, "'New', 'Starter', 'Oslo', 0, NULL").await?,
        ];
        world.feed.push(&reused).await?;
        assert_eq!(world.api.look("customer/42").await?["fields"]["name"]["value"], "New");
    }
    Ok(())
}

#[tokio::test]
async fn erasing_a_user_takes_all_their_memories_in_every_state_and_no_one_else_s() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let lines: String = (0..248).map(|n| json!({ "text": format!("{PLANTED} {n}") }).to_string() + "\n").collect();
    world.api.post("/v1/import?user_id=u1", &lines).await?;
    world.remember(json!({ "text": PLANTED, "user_id": "u1", "provenance": { "origin": "web" } })).await?;
    let retracted = world.remember(json!({ "text": "Harmless.", "user_id": "u1" })).await?;
    world.api.post(&format!("/v1/memories/{retracted}/retract"), json!({ "reason": PLANTED })).await?;
    world.remember(json!({ "text": "Stays.", "user_id": "u2" })).await?;

    assert_eq!(world.service.cli(&["erase", "--user-id", "u1"]).await?, "Erased: 250 memories, 250 revisions.");
    assert_eq!(world.api.post("/v1/import?user_id=u1", &lines).await?["imported"]["erased"], 248);
    assert!(!world.has_stored(PLANTED).await?);
    assert_eq!(export(&world).await?.lines().count(), 1);
    assert_eq!(world.api.try_post("/v1/erase", "{}").await?.status, 400);
    world.remember(json!({ "text": "A new start.", "user_id": "u1" })).await.map(drop)
}

#[tokio::test]
async fn a_cascade_reaches_children_that_the_source_has_already_deleted_but_not_those_that_moved() -> Result<()> {
    for values in ["reader", "feed"] {
        let world = World::start_with(STORAGE, values, |config| config).await?;
        world.remember(json!({ "text": PLANTED, "about": "ticket:881" })).await?;
        world.remember(json!({ "text": PLANTED, "provenance": { "ref": "customer:42" } })).await?;
        let moved = world.remember(json!({ "text": "Moved.", "about": "ticket:882" })).await?;
        world.change("tickets", 882, "customer_id = 43").await?;
        world.feed.push(&[world.delete("tickets", 881).await?, world.delete("customers", 42).await?]).await?;
        let erased = world.api.post("/v1/erase", json!({ "entity": "customer:42", "cascade": true })).await?;
        assert_eq!(erased["erased"], json!({ "memories": 2, "revisions": 2, "entities": 2 }), "{values}");
        assert!(!world.has_stored(PLANTED).await?);
        assert_eq!(world.memory(&moved).await?["state"], "active");
    }
    Ok(())
}

#[tokio::test]
async fn an_erasure_takes_from_every_cache_what_it_concerns_and_no_more() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let other = Driftline::start(&world.config).await?;
    for (id, user) in [(42, "ann"), (43, "ann"), (43, "bob")] {
        world.remember(json!({ "text": "Prefers email.", "about": format!("customer:{id}"), "user_id": user })).await?;
    }
    let last = world.api.post("/v1/memories", json!({ "text": "Called.", "about": "customer:42" })).await?;
    let look = async |path: &str, write: &serde_json::Value| {
        other.api.look(&format!("customer/{path}&after={}", write["receipt"]["token"].as_str().unwrap())).await
    };
    for (path, count) in [("42?user_id=ann", 2), ("43?user_id=ann", 1), ("43?user_id=bob", 1)] {
        assert_eq!(look(path, &last).await?["memories"].as_array().unwrap().len(), count);
    }

    world.api.post("/v1/erase", json!({ "user_id": "ann" })).await?;
    let erased = world.api.post("/v1/erase", json!({ "entity": "customer:42" })).await?;
    let gone = look("42?user_id=ann&on_stale=flag", &erased).await?;
    assert_eq!((&gone["reason"], &gone["memories"]), (&json!("erased"), &json!([])));
    assert_eq!(look("43?user_id=ann", &erased).await?["memories"], json!([]));
    assert_eq!(look("43?user_id=bob", &erased).await?["memories"][0]["user_id"], "bob");
    assert_eq!(other.api.metric("driftline_cache_flushes_total", &[]).await?, 0.0);
    Ok(())
}

#[tokio::test]
async fn a_write_that_races_with_an_erasure_is_refused_or_erased() -> Result<()> {
    let world = World::start(STORAGE).await?;
    for id in 100..106 {
        world.feed.push(&[world.insert("customers", id, "'Cedar', 'Hidden', 'Oslo', 0, NULL").await?]).await?;
        let entity = format!("customer:{id}");
        let premise = world.note(&entity, "Has asked for a call.").await?;
        let grounds = [json!({ "entity": entity, "field": "plan" }), json!({ "memory": premise })];
        let write = json!({ "text": format!("Derived from {id}."), "depends_on": [grounds[id as usize % 2]] });
        let (written, _) = tokio::try_join!(
            world.api.try_post("/v1/memories", write),
            world.api.post("/v1/erase", json!({ "entity": entity }))
        )?;
        assert!(matches!(written.status, 201 | 404 | 409), "{written:?}");
    }
    assert_eq!(world.api.get("/v1/memories").await?["results"], json!([]));
    Ok(())
}
