//! M11: what is wrong never crowds out what is right.

use std::time::Duration;

use anyhow::Result;
use driftline_tests::world::{World, now, pass};
use serde_json::{Value, json};

use crate::STORAGE;

fn count(answer: &Value, freshness: &str) -> usize {
    answer["memories"].as_array().expect("a lookup").iter().filter(|memory| memory["freshness"] == freshness).count()
}

async fn import(world: &World, count: usize, text: &str) -> Result<()> {
    let line = |n: usize| json!({ "text": format!("{text} (n{n})"), "about": "customer:42" }).to_string() + "\n";
    world.api.post("/v1/import", (0..count).map(line).collect::<String>()).await.map(drop)
}

#[tokio::test]
async fn stale_memories_and_the_others_each_have_room_in_a_lookup() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let rule = world.note("customer:42", "Never phone, always email.").await?;
    let has_rule = |answer: &Value| answer["memories"].as_array().unwrap().iter().any(|memory| memory["id"] == rule);
    import(&world, 25, "Lives in Lisbon.").await?;
    assert!(!has_rule(&world.api.look("customer/42").await?));
    world.change("customers", 42, "city = 'Porto'").await?;
    let answer = world.api.look("customer/42").await?;
    assert_eq!((has_rule(&answer), count(&answer, "stale"), &answer["more_memories"]), (true, 20, &json!(true)));

    // Past the first hundred, the index chooses.
    import(&world, 110, "Pays for Growth.").await?;
    world.api.until("/v1/knowledge/customer/42", |it| [count(it, "stale"), count(it, "unsourced")] == [20, 20]).await?;
    world.change("customers", 42, "plan = 'Starter'").await?;
    world.api.until("/v1/knowledge/customer/42", |it| has_rule(it) && count(it, "stale") == 20).await.map(drop)
}

#[tokio::test]
async fn newer_observations_do_not_push_a_preference_out_of_a_lookup() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let rule = world.remember(json!({ "text": "Never phone.", "about": "customer:42", "kind": "preference" })).await?;
    import(&world, 25, "Called about an invoice.").await?;
    let answer = world.api.look("customer/42").await?;
    assert_eq!((count(&answer, "unsourced"), &answer["memories"][19]["id"]), (20, &json!(rule)));
    Ok(())
}

#[tokio::test]
async fn only_what_stays_stale_by_its_own_dependencies_is_retired_and_only_if_the_operator_asks() -> Result<()> {
    let mut world = World::start(STORAGE).await?;
    let on_plan = json!([{ "entity": "customer:42", "field": "plan" }]);
    let retired = world.remember(json!({ "text": "Pays well.", "depends_on": on_plan })).await?;
    let by_mention = world.note("customer:42", "On Growth; is hard of hearing.").await?;
    for kept in [
        json!({ "text": "a", "depends_on": on_plan, "pinned": true }),
        json!({ "text": "b", "depends_on": on_plan, "kind": "preference" }),
        json!({ "text": "c", "depends_on": on_plan, "kind": "instruction" }),
        json!({ "text": "d", "depends_on": [{ "memory": by_mention }] }),
    ] {
        world.remember(kept).await?;
    }
    world.change("customers", 42, "plan = 'Starter'").await?;
    world.api.until("/v1/memories?freshness=stale", |page| page["total"] == 6).await?;
    let mut retired_after = async |setting: &'static str| {
        let without = |config: &str| config.split("[memory]").next().unwrap().to_owned();
        world.service.reconfigure(|config| format!("{}[memory]\n{setting}", without(&config))).await?;
        anyhow::Ok(world.api.post("/v1/memories/consolidate", "{}").await?["retired"].take())
    };
    assert_eq!(retired_after("").await?, 0);
    assert_eq!(retired_after("retire_stale_after = '1h'").await?, 0);
    assert_eq!(retired_after("retire_stale_after = '1ms'").await?, 1);
    assert_eq!(world.memory(&retired).await?["state"], "expired");

    let revived = world.api.post(&format!("/v1/memories/{retired}/confirm"), "{}").await?;
    assert_eq!([&revived["state"], &revived["freshness"]], ["active", "fresh"]);
    let history = world.memory(&format!("{retired}/history")).await?;
    let acts: Vec<_> = history["acts"].as_array().unwrap().iter().map(|act| &act["action"]).collect();
    assert_eq!(acts, ["expire", "confirm"]);
    Ok(())
}

#[tokio::test]
async fn what_a_user_said_is_flagged_when_old_but_kept_and_a_confirmation_revives_the_rest() -> Result<()> {
    let world = World::start_with(STORAGE, "reader", |config| config + "[lifetimes]\ntransient = '1ms'").await?;
    let brief = async |mut memory: Value| {
        (memory["volatility"], memory["user_id"]) = ("transient".into(), "u1".into());
        world.remember(memory).await
    };
    let kept = [
        brief(json!({ "text": "Prefers email.", "kind": "preference" })).await?,
        brief(json!({ "text": "Never phone.", "kind": "instruction" })).await?,
        brief(json!({ "text": "Is vegetarian.", "provenance": { "origin": "user" } })).await?,
    ];
    let replaced = brief(json!({ "text": "Is at the airport.", "subject": "whereabouts" })).await?;
    let ends = now() + Duration::from_millis(300);
    let timed = world.remember(json!({ "text": "On leave.", "kind": "preference", "expires_at": ends })).await?;
    pass(ends).await?;
    assert_eq!(world.api.post("/v1/memories/consolidate", "{}").await?["expired"], 2);
    for id in kept {
        let memory = world.memory(&id).await?;
        assert_eq!([&memory["state"], &memory["reason"]], ["active", "lifetime_exceeded"]);
    }

    world.api.post(&format!("/v1/memories/{timed}/confirm"), "{}").await?;
    assert_eq!(world.api.post("/v1/memories/consolidate", "{}").await?["expired"], 0);
    let memory = world.memory(&timed).await?;
    assert_eq!((&memory["freshness"], memory.get("expires_at")), (&json!("unsourced"), None));

    let holder = brief(json!({ "text": "Is at home.", "subject": "whereabouts" })).await?;
    let refusal = world.api.try_post(&format!("/v1/memories/{replaced}/confirm"), "{}").await?;
    assert_eq!((refusal.status, &refusal.body["latest"]), (409, &json!(holder)));
    Ok(())
}
