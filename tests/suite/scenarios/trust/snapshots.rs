//! F11: what a snapshot shows to be absent.

use anyhow::Result;
use driftline_tests::world::{Event, World};
use serde_json::json;

use super::{feed_only, last_doubt, verdict};

fn of_billing(event: Event) -> Event {
    let topic = event.topic.replacen("crm", "billing", 1);
    Event { topic, run: "billing-run".into(), ..event.with("/source/name", "billing") }
}

async fn retired(world: &World) -> Result<u64> {
    Ok(world.api.post("/v1/memories/consolidate", "").await?["retired"].as_u64().unwrap_or(u64::MAX))
}

#[tokio::test]
async fn a_second_connector_s_snapshot_counts_only_its_own_tables() -> Result<()> {
    let world = feed_only().await?;
    world.note("customer:42", "Likes short answers.").await?;
    let rows = vec![("tickets", world.row("tickets", 881).await?), ("tickets", world.row("tickets", 882).await?)];
    world.feed.push(&world.feed.snapshot(rows).into_iter().map(of_billing).collect::<Vec<_>>()).await?;
    world.settle().await?;
    world.feed.push(&[of_billing(world.feed.heartbeat_row())]).await?;

    assert_eq!(verdict(&world, "customer/42").await?, "fresh");
    assert_eq!(verdict(&world, "customer/7").await?, "gone");
    assert_eq!(verdict(&world, "ticket/883").await?, "gone");
    assert_eq!(retired(&world).await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_snapshot_that_someone_else_requested_shows_no_row_gone() -> Result<()> {
    let world = feed_only().await?;
    world.note("customer:43", "Likes short answers.").await?;
    world.settle().await?;
    let run = world.feed.heartbeat_row().run;
    let filtered = world.feed.snapshot(vec![("customers", world.row("customers", 42).await?)]);
    world.feed.push(&filtered.into_iter().map(|row| Event { run: run.clone(), ..row }).collect::<Vec<_>>()).await?;

    assert_eq!(verdict(&world, "customer/42").await?, "fresh");
    assert_ne!(verdict(&world, "customer/43").await?, "gone");
    assert_eq!(verdict(&world, "customer/7").await?, "unverified");
    assert_eq!(last_doubt(&world, 0).await?, "partial_snapshot");
    assert_eq!(retired(&world).await?, 0);

    world.snapshot(&["customers", "tickets"]).await?;
    assert_eq!(verdict(&world, "customer/7").await?, "gone");
    Ok(())
}

#[tokio::test]
async fn a_value_that_is_too_long_for_an_id_leaves_other_parents_and_finds_alone() -> Result<()> {
    let findable = |config: String| config + "find_by = [[\"status\"]]\n";
    let world = World::start_with(crate::STORAGE, "feed", findable).await?;
    world.change("tickets", 883, &format!("status = '{}'", "x".repeat(1025))).await?;

    assert_eq!(verdict(&world, "customer/42/tickets").await?, "fresh");
    let found =
        world.api.post("/v1/knowledge/find", json!({ "type": "ticket", "where": { "status": "open" } })).await?;
    assert_eq!([&found["freshness"], &found["results"]], [&json!("fresh"), &json!([])]);
    Ok(())
}
