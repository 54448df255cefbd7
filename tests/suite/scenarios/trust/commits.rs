//! F9: the order of events inside one commit.

use anyhow::Result;
use driftline_tests::world::{Event, World, now};
use serde_json::{Value, json};

use super::{feed_only, from_mysql, verdict, without_reader};

fn plan(world: &World, plan: &str) -> Event {
    world.feed.event("u", "customers", json!({ "id": 42, "plan": plan }))
}

async fn served_plan(world: &World, id: i64) -> Result<Value> {
    world.settle().await?;
    Ok(world.api.look(&format!("customer/{id}?fields=plan")).await?["fields"]["plan"]["value"].take())
}

fn from_sql_server(event: Event, change: u32) -> Event {
    let event = event.with("/source/connector", "sqlserver").with("/source/db", json!(null));
    let event = event.with("/source/commit_lsn", "00000027:00000758:0009").with("/source/event_serial_no", 2);
    event.with("/source/change_lsn", format!("00000027:00000758:{change:04x}"))
}

#[tokio::test]
async fn where_positions_fall_within_a_commit_arrival_decides_until_the_frontier_passes() -> Result<()> {
    let dialects: [fn(Event, u32) -> Event; 2] = [|event, row| from_mysql(event, 900, row.into()), from_sql_server];
    for placed in dialects {
        let (world, at) = (feed_only().await?, now());
        let [first, second] =
            [("A", 3), ("B", 0)].map(|(name, place)| placed(plan(&world, name).committed_at(at), place));
        world.feed.push(&[first.clone(), second]).await?;
        assert_eq!(served_plan(&world, 42).await?, "B");
        world.feed.push(&[first]).await?;
        assert_eq!(served_plan(&world, 42).await?, "B");
    }
    Ok(())
}

#[tokio::test]
async fn total_order_decides_at_once() -> Result<()> {
    let (world, at) = (feed_only().await?, now());
    let event = |name, row, order| {
        from_mysql(plan(&world, name).committed_at(at), 900, row).with("/transaction/total_order", order)
    };
    world.feed.push(&[event("A", 3, 4), event("B", 0, 5), event("A", 3, 4)]).await?;
    assert_eq!(served_plan(&world, 42).await?, "B");
    Ok(())
}

/// `SET id = id + 1`, as Debezium sends it for rows 42 and 43.
fn shift(world: &World) -> Vec<Event> {
    let at = now();
    let mut events = Vec::new();
    for (id, plan) in [(42, "Growth"), (43, "Starter")] {
        let delete = world.feed.event("d", "customers", json!({ "id": id })).committed_at(at);
        let create = world.feed.event("c", "customers", json!({ "id": id + 1, "plan": plan })).committed_at(at);
        events.extend([delete.clone(), delete.tombstone(), Event { old_key: Some(json!({ "id": id })), ..create }]);
    }
    events
}

#[tokio::test]
async fn a_row_that_leaves_a_key_does_not_delete_the_row_that_took_it() -> Result<()> {
    let world = feed_only().await?;
    let events = shift(&world);
    // One at a time, and then all again.
    for event in events.iter().chain(&events) {
        world.feed.push(std::slice::from_ref(event)).await?;
    }
    assert_eq!(verdict(&world, "customer/42").await?, "gone");
    assert_eq!([served_plan(&world, 43).await?, served_plan(&world, 44).await?], ["Growth", "Starter"]);
    world.feed.push(&[world.feed.event("d", "customers", json!({ "id": 43 }))]).await?;
    assert_eq!(verdict(&world, "customer/43").await?, "gone");
    Ok(())
}

#[tokio::test]
async fn with_no_snapshot_to_tell_whose_delete_it_is_the_key_is_neither_fresh_nor_gone() -> Result<()> {
    let world = World::before_feed(crate::STORAGE, "feed", without_reader).await?;
    world.feed.push(&shift(&world)).await?;
    assert_eq!(verdict(&world, "customer/43").await?, "stale");
    Ok(())
}

#[tokio::test]
async fn a_row_that_is_inserted_and_deleted_in_one_commit_is_gone() -> Result<()> {
    let (world, at) = (feed_only().await?, now());
    let events = ["c", "d"].map(|op| world.feed.event(op, "customers", json!({ "id": 7 })).committed_at(at));
    world.feed.push(&events).await?;
    assert_eq!(verdict(&world, "customer/7").await?, "gone");
    Ok(())
}
