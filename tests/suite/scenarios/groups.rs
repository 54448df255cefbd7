//! Writes that share a transaction, and lookups that share a query, get what each would have got alone.

use std::collections::HashSet;

use anyhow::Result;
use driftline_tests::service::Driftline;
use driftline_tests::world::World;
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::STORAGE;

#[tokio::test]
async fn among_many_writes_at_once_each_sees_the_others_and_a_refusal_fails_only_its_own() -> Result<()> {
    let world = World::start_with(STORAGE, "feed", |config| config + "[memory]\nscope_cap = 5").await?;
    let other = Driftline::start(&world.config).await?;
    let replicas = [&world.api, &other.api];
    let write = async |n: usize| {
        let (api, round) = (&replicas[n / 5 % 2], n / 5);
        match n % 5 {
            0 => api.try_post("/v1/memories", json!({ "text": "The same.", "user_id": "twins" })).await,
            1 => api.try_post("/v1/memories", json!({ "text": format!("No. {round}"), "user_id": "full" })).await,
            2 => api.try_post("/v1/memories", json!({ "text": format!("No. {round}"), "subject": "one" })).await,
            3 => api.try_post("/v1/memories", json!({ "text": "Its own.", "user_id": format!("u{round}") })).await,
            _ => {
                let retried = json!({ "text": "Retried.", "user_id": "retries" });
                api.with_header("idempotency-key", "k").try_post("/v1/memories", retried).await
            }
        }
    };
    let replies = try_join_all((0..100).map(write)).await?;
    let of = |kind: usize| replies.iter().skip(kind).step_by(5);
    let count = |kind, status| of(kind).filter(|reply| reply.status == status).count();
    let distinct =
        |kind, member: &str| of(kind).map(|reply| reply.body[member].to_string()).collect::<HashSet<_>>().len();

    assert_eq!((count(0, 201), count(0, 200), distinct(0, "id")), (1, 19, 1));
    assert_eq!((count(1, 201), count(1, 409)), (5, 15));
    assert_eq!((count(2, 201), count(3, 201), distinct(3, "id")), (20, 20, 20));
    assert_eq!((count(4, 201), distinct(4, "id"), distinct(4, "receipt")), (20, 1, 1));
    let any = of(2).next().unwrap().body["id"].as_str().unwrap();
    assert_eq!(world.memory(&format!("{any}/history")).await?["results"].as_array().unwrap().len(), 20);
    let active = world.api.get("/v1/memories?limit=1000").await?;
    assert_eq!(active["results"].as_array().unwrap().len(), 1 + 5 + 1 + 20 + 1);
    Ok(())
}

#[tokio::test]
async fn an_import_sees_its_own_earlier_items_however_far_back() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let line = |n: usize| json!({ "text": format!("Note {}", n % 600), "user_id": "u" }).to_string() + "\n";
    let turn = |n: usize| json!({ "text": format!("Mood {}", n % 2), "subject": "mood" }).to_string() + "\n";
    let file: String = (0..620).map(line).chain((0..5).map(turn)).collect();
    let counts = world.api.post("/v1/import?mode=replace", file).await?["imported"].take();
    assert_eq!([&counts["created"], &counts["unchanged"]], [605, 20]);
    let hits = world.api.post("/v1/memories/search", json!({ "query": "mood" })).await?;
    assert_eq!((hits["results"].as_array().unwrap().len(), &hits["results"][0]["text"]), (1, &json!("Mood 0")));
    Ok(())
}

#[tokio::test]
async fn lookups_that_miss_together_each_get_their_own_entity_and_memories() -> Result<()> {
    let world = World::start_with(STORAGE, "feed", |config| config).await?;
    let mut events = Vec::new();
    let mut notes = String::new();
    for id in 100..160 {
        events.push(world.insert("customers", id, &format!("'Name {id}', 'Growth', 'Faro', 0, NULL")).await?);
        notes += &format!("{}\n", json!({ "text": format!("About {id}."), "about": format!("customer:{id}") }));
    }
    world.feed.push(&events).await?;
    world.api.post("/v1/import", notes).await?;
    let cold = Driftline::start(&world.config).await?;
    let paths: Vec<_> = (0..120).map(|n| format!("customer/{}", 100 + n / 2)).collect();
    for (n, answer) in try_join_all(paths.iter().map(|path| cold.api.look(path))).await?.iter().enumerate() {
        let texts: Vec<&Value> = answer["memories"].as_array().unwrap().iter().map(|memory| &memory["text"]).collect();
        assert_eq!(answer["fields"]["name"]["value"], format!("Name {}", 100 + n / 2));
        assert_eq!(texts, [&json!(format!("About {}.", 100 + n / 2))]);
    }
    Ok(())
}

#[tokio::test]
async fn a_change_that_reaches_a_memory_by_many_ways_is_given_once() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let on_plan = json!([{ "entity": "customer:42", "field": "plan" }]);
    let leaf = world.remember(json!({ "text": "Leaf.", "depends_on": on_plan })).await?;
    let mut middles = Vec::new();
    for text in ["Left.", "Right."] {
        let id = world.remember(json!({ "text": text, "depends_on": [{ "memory": leaf }] })).await?;
        middles.push(json!({ "memory": id }));
    }
    let top = world.remember(json!({ "text": "Top.", "depends_on": middles })).await?;
    world.change("customers", 42, "plan = 'Starter'").await?;
    let change = json!([{ "entity": "customer:42", "field": "plan", "was": "Growth", "now": "Starter" }]);
    assert_eq!(world.memory(&top).await?["changes"], change);
    Ok(())
}
