//! A write that repeats a memory lasts as long as it would have by itself.

use std::time::Duration;

use anyhow::Result;
use driftline_tests::world::{World, now, pass};
use serde_json::{Value, json};

use crate::STORAGE;

async fn write(world: &World, user: &str, text: &str, mut terms: Value) -> Result<Value> {
    terms["text"] = text.into();
    terms["user_id"] = user.into();
    world.api.post("/v1/memories", terms).await
}

async fn texts(world: &World, user: &str) -> Result<Vec<Value>> {
    let page = world.api.get(&format!("/v1/memories?user_id={user}")).await?;
    Ok(page["results"].as_array().into_iter().flatten().map(|memory| memory["text"].clone()).collect())
}

#[tokio::test]
async fn it_outlives_a_twin_that_is_about_to_end() -> Result<()> {
    let world = World::start_with(STORAGE, "reader", |config| config + "[lifetimes]\ntransient = '1ms'").await?;
    let (brief, in_turn) = (json!({ "volatility": "transient" }), |turn| json!({ "turn_id": turn, "automatic": true }));
    let pairs = [
        (json!({ "expires_at": now() }), json!({})),
        (brief.clone(), json!({ "volatility": "immutable" })),
        (brief.clone(), json!({ "volatility": "transient", "kind": "preference" })),
        (in_turn("t"), json!({ "turn_id": "t" })),
        (in_turn("t"), json!({})),
        (in_turn("t"), in_turn("later")),
        (json!({}), brief),
    ];
    // The second wording is left for consolidation to find.
    let cases =
        || pairs.iter().flat_map(|pair| ["Do not call.", "do not call"].map(|wording| (pair, wording))).zip(0..);
    for (((first, second), wording), n) in cases() {
        write(&world, &n.to_string(), "Do not call.", first.clone()).await?;
        write(&world, &n.to_string(), wording, second.clone()).await?;
    }
    pass(now() + Duration::from_millis(2)).await?;
    world.api.post("/v1/memories/consolidate", json!({})).await?;
    for (case, n) in cases() {
        write(&world, &n.to_string(), "Has a cat.", json!({ "turn_id": "t" })).await?;
        assert_eq!(texts(&world, &n.to_string()).await?.len(), 2, "{case:?}");
    }
    Ok(())
}

#[tokio::test]
async fn an_explicit_repeat_still_suppresses_its_turn() -> Result<()> {
    let world = World::start(STORAGE).await?;
    write(&world, "u", "Do not call.", json!({})).await?;
    write(&world, "u", "Dislikes calls.", json!({ "turn_id": "t", "automatic": true })).await?;
    assert_eq!(write(&world, "u", "Do not call.", json!({ "turn_id": "t" })).await?["outcome"], "duplicate");
    assert_eq!(texts(&world, "u").await?, ["Do not call."]);
    Ok(())
}

#[tokio::test]
async fn an_outdated_sighting_is_not_the_twin_that_was_confirmed_since() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let on_plan = json!({ "depends_on": [{ "entity": "customer:42", "field": "plan", "observed": "Growth" }] });
    let first = write(&world, "u", "May want SSO.", on_plan.clone()).await?["id"].take();
    world.change("customers", 42, "plan = 'Enterprise'").await?;
    world.api.post(&format!("/v1/memories/{}/confirm", first.as_str().unwrap_or_default()), json!({})).await?;
    let again = write(&world, "u", "May want SSO.", on_plan).await?;
    assert_eq!([&again["outcome"], &again["freshness"]], ["created", "stale"]);
    Ok(())
}
