//! M12: a confirmation or an approval covers what its author saw.

use anyhow::Result;
use driftline_tests::service::Reply;
use driftline_tests::world::World;
use serde_json::{Value, json};

use crate::STORAGE;

async fn act(world: &World, id: &str, action: &str, body: Value) -> Result<Reply> {
    world.api.try_post(&format!("/v1/memories/{id}/{action}"), body).await
}

#[tokio::test]
async fn a_confirmation_pins_only_what_was_shown() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let on_plan = json!([{ "entity": "customer:42", "field": "plan" }]);
    let id = world.remember(json!({ "text": "A fine account in Lisbon.", "depends_on": on_plan })).await?;
    world.change("customers", 42, "plan = 'Scale'").await?;
    let shown = world.memory(&id).await?["changes"].take();

    // The feed says nothing of these.
    for (assignments, current) in [("plan = 'Enterprise'", "Enterprise"), ("plan = 'Scale', city = 'Porto'", "Porto")] {
        world.set("customers", 42, assignments).await?;
        let refused = act(&world, &id, "confirm", json!({ "observed": shown })).await?.body;
        assert_eq!([&refused["code"], &refused["current"]], ["not_as_shown", current]);
    }
    world.set("customers", 42, "city = 'Lisbon'").await?;
    assert_eq!(act(&world, &id, "confirm", json!({ "observed": [] })).await?.status, 409);
    assert_eq!(act(&world, &id, "dispute", json!({ "observed": shown })).await?.status, 400);
    assert_eq!(act(&world, &id, "confirm", json!({ "observed": shown })).await?.ok()?["freshness"], "fresh");
    let acts = world.memory(&format!("{id}/history")).await?["acts"].take();
    assert_eq!((&acts[0]["changes"], &acts[1]), (&shown, &Value::Null));
    Ok(())
}

#[tokio::test]
async fn an_act_that_leaves_a_memory_doubtful_says_why() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let id = world
        .remember(json!({ "text": "Waiting.", "about": "ticket:881", "overturned_when": "status == \"solved\"" }))
        .await?;
    let done = act(&world, &id, "confirm", json!({})).await?.ok()?;
    assert_eq!([&done["freshness"], &done["reason"], &done["changes"][0]["now"]], ["stale", "overturned", "solved"]);
    Ok(())
}

#[tokio::test]
async fn an_approval_replaces_only_what_was_shown() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let first = world.note("customer:42", "Prefers email.").await?;
    let held = json!({ "text": "Prefers calls.", "supersedes": first, "provenance": { "origin": "web" } });
    let held = world.remember(held).await?;
    let revised = world.remember(json!({ "text": "Prefers chat.", "supersedes": first })).await?;
    for body in [json!({}), json!({ "replaces": first }), json!({ "replaces": null })] {
        let refused = act(&world, &held, "approve", body).await?.body;
        assert_eq!([&refused["code"], &refused["latest"]], ["not_as_shown", &revised]);
    }
    act(&world, &held, "approve", json!({ "replaces": revised })).await?.ok()?;
    assert_eq!(world.memory(&revised).await?["superseded_by"], held);
    Ok(())
}
