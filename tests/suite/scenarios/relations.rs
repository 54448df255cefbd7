//! M3 for relations, and the stream of what went stale.

use anyhow::{Context, Result};
use driftline_tests::subscription::Subscription;
use driftline_tests::world::World;
use serde_json::{Value, json};

use crate::STORAGE;

async fn tickets(world: &World, customer: i64) -> Result<Vec<String>> {
    let answer = world.api.look(&format!("customer/{customer}/tickets?on_stale=refuse")).await?;
    Ok(answer["results"]
        .as_array()
        .context("no results")?
        .iter()
        .map(|child| child["entity"].to_string().replace('"', ""))
        .collect())
}

async fn flagged(world: &World, customer: i64) -> Result<Value> {
    Ok(world.api.look(&format!("customer/{customer}/tickets?on_stale=flag")).await?["freshness"].take())
}

#[tokio::test]
async fn m3_a_ticket_that_moves_with_no_before_dirties_both_customers() -> Result<()> {
    for values in ["reader", "feed"] {
        let world = World::start_with(STORAGE, values, |config| config).await?;
        assert_eq!(tickets(&world, 42).await?, ["ticket:881", "ticket:882"]);
        assert_eq!((tickets(&world, 43).await?.len(), tickets(&world, 44).await?.len()), (1, 0));

        world.change("tickets", 881, "customer_id = 43").await?;
        assert_eq!(
            [flagged(&world, 42).await?, flagged(&world, 43).await?, flagged(&world, 44).await?],
            ["stale", "stale", "fresh"]
        );
        world.settle().await?;
        assert_eq!(tickets(&world, 42).await?, ["ticket:882"]);
        assert_eq!(tickets(&world, 43).await?, ["ticket:881", "ticket:883"]);

        let first = world.api.look("customer/43/tickets?limit=1&fields=status").await?;
        let rest =
            world.api.look(&format!("customer/43/tickets?cursor={}", first["next_cursor"].as_str().unwrap())).await?;
        assert_eq!(
            (&first["count"], &rest["results"][0]["entity"], &rest["next_cursor"]),
            (&json!(2), &json!("ticket:883"), &Value::Null)
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_relation_that_is_too_large_is_read_again_only_after_a_change() -> Result<()> {
    let many = "WITH RECURSIVE n (id) AS (SELECT 1000 UNION ALL SELECT id + 1 FROM n WHERE id < 11000)
                INSERT INTO tickets SELECT id, 44, 'open' FROM n;";
    let world = World::with_schema(STORAGE, "reader", many, |config| config).await?;
    let list = async || world.api.look("customer/44/tickets?limit=1").await;
    assert!(list().await?["refresh_error"].to_string().contains("more than 10000 children"));
    let reads = world.api.source_reads().await?;
    assert!(list().await?["refresh_error"].to_string().contains("more than 10000 children"));
    assert_eq!(world.api.source_reads().await?, reads);

    world.feed.push(&[world.delete("tickets", 1000).await?]).await?;
    assert_eq!(list().await?["count"], 10_000);
    Ok(())
}

#[tokio::test]
async fn m3_a_child_whose_old_parent_is_unknown_dirties_every_parent() -> Result<()> {
    let world = World::before_feed(STORAGE, "reader", |config| config).await?;
    world.change("tickets", 883, "status = 'solved'").await?;
    world.settle().await?;
    assert_eq!(tickets(&world, 42).await?.len(), 2);
    world.change("tickets", 881, "customer_id = 43").await?;
    assert_eq!(flagged(&world, 42).await?, "stale");
    assert_eq!(tickets(&world, 42).await?, ["ticket:882"]);
    Ok(())
}

#[tokio::test]
async fn m3_a_reopened_ticket_makes_has_no_open_tickets_stale() -> Result<()> {
    for values in ["reader", "feed"] {
        let world = World::start_with(STORAGE, values, |config| config).await?;
        let seen = world.api.look("customer/42/tickets").await?;
        let dependency = json!({ "entity": "customer:42", "relation": "tickets", "observed": seen["version"] });
        let id = world.remember(json!({ "text": "Has no open tickets.", "depends_on": [dependency] })).await?;
        world.change("tickets", 883, "status = 'solved'").await?;
        assert_eq!(world.memory(&format!("{id}?on_stale=flag")).await?["freshness"], "fresh");

        world.change("tickets", 881, "status = 'open'").await?;
        assert_eq!(world.memory(&format!("{id}?on_stale=flag")).await?["freshness"], "stale");
        world.settle().await?;
        let memory = world.api.look("customer/42").await?["memories"][0].take();
        assert_eq!(
            (&memory["freshness"], &memory["changes"]),
            (&json!("stale"), &json!([{ "entity": "customer:42", "relation": "tickets" }]))
        );
    }
    Ok(())
}

#[tokio::test]
async fn the_changes_stream_says_what_went_stale_and_resumes_where_it_left_off() -> Result<()> {
    let mut world = World::start(STORAGE).await?;
    let mut live = Subscription::open(&world.api, "").await?;
    assert_eq!(live.next().await?.0, "ready");
    world.change("customers", 42, "plan = 'Enterprise'").await?;
    let (_, notice, id) = live.next().await?;
    assert_eq!(notice, json!({ "entity": "customer:42", "fields": ["plan"] }));

    // An open stream does not hold up a drain.
    assert!(world.service.process.terminate().await?.success());
    assert!(!world.service.process.log().contains("did not finish"));
    world.service.start_again().await?;
    world.change("tickets", 881, "status = 'open'").await?;
    let mut resumed = Subscription::open(&world.api.with_header("last-event-id", &id.unwrap()), "").await?;
    resumed.next().await?;
    assert_eq!(resumed.next().await?.1, json!({ "entity": "ticket:881", "fields": ["status"] }));
    assert_eq!(resumed.next().await?.1, json!({ "entity": "customer:42", "relation": "tickets" }));

    let mut lost = Subscription::open(&world.api.with_header("last-event-id", "1-0000000000000001"), "").await?;
    assert_eq!([lost.next().await?.0, lost.next().await?.0], ["ready", "reset"]);
    Ok(())
}

#[tokio::test]
async fn invalidating_a_new_child_dirties_the_relation_before_its_event_arrives() -> Result<()> {
    let world = World::start(STORAGE).await?;
    assert_eq!(tickets(&world, 42).await?.len(), 2);
    world.insert("tickets", 900, "42, 'open'").await?;
    world.api.post("/v1/invalidate", json!({ "entities": ["ticket:900"] })).await?;
    assert_eq!(flagged(&world, 42).await?, "stale");
    assert_eq!(tickets(&world, 42).await?.len(), 3);
    Ok(())
}
