//! F12 with no catalog to ask: what MySQL's own events show.

use anyhow::Result;
use driftline_tests::world::{Event, World, now};
use serde_json::json;

use super::{from_mysql, last_doubt, verdict};
use crate::STORAGE;

#[tokio::test]
async fn a_parent_s_delete_dirties_its_children_and_their_memories_and_no_others() -> Result<()> {
    for values in ["reader", "feed"] {
        let world = World::start_with(STORAGE, values, |config| config).await?;
        let depends_on = [json!({ "entity": "ticket:881", "field": "status" })];
        let memory = world.remember(json!({ "text": "It is solved.", "depends_on": depends_on })).await?;
        world.api.look("ticket/883").await?;

        world.feed.push(&[from_mysql(world.delete("customers", 42).await?, 900, 0)]).await?;
        assert_eq!(verdict(&world, "ticket/881").await?, "stale");
        assert_eq!(world.memory(&format!("{memory}?on_stale=flag")).await?["freshness"], "stale");
        assert_ne!(verdict(&world, "customer/42/tickets").await?, "fresh");
        assert_eq!(verdict(&world, "ticket/883").await?, "fresh");
        assert_eq!(last_doubt(&world, 1).await?, "snapshot");
    }
    Ok(())
}

#[tokio::test]
async fn a_child_s_earlier_event_does_not_undo_it_however_late_or_often_it_comes() -> Result<()> {
    let world = World::start_with(STORAGE, "feed", |config| config).await?;
    let child = from_mysql(world.insert("tickets", 884, "42, 'open'").await?, 800, 0);
    world.feed.push(&[from_mysql(world.delete("customers", 42).await?, 900, 0)]).await?;
    for _ in 0..2 {
        world.feed.push(std::slice::from_ref(&child)).await?;
        assert_eq!(verdict(&world, "ticket/884").await?, "stale");
    }
    Ok(())
}

#[tokio::test]
async fn postgres_logs_its_cascades_so_a_delete_there_dirties_no_child() -> Result<()> {
    let world = World::start_with(STORAGE, "feed", |config| config).await?;
    world.feed.push(&[world.delete("customers", 42).await?]).await?;
    assert_eq!(verdict(&world, "ticket/881").await?, "fresh");
    Ok(())
}

#[tokio::test]
async fn a_schema_change_that_may_touch_rows_is_a_doubt_for_its_table() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let announce = async |ddl: &str| {
        let row = from_mysql(world.feed.event("u", "tickets", json!({ "id": 0 })), 900, 0);
        let payload =
            json!({ "source": row.payload["source"], "ts_us": now().micros(), "databaseName": "public", "ddl": ddl });
        let event = Event { topic: "crm".into(), key: json!({ "databaseName": "public" }), payload, ..row };
        assert_eq!(world.feed.push(&[event]).await?["dead_letters"], 0);
        anyhow::Ok([last_doubt(&world, 0).await?, last_doubt(&world, 1).await?])
    };
    assert_eq!(announce("ALTER TABLE tickets ADD INDEX (status)").await?, ["snapshot", "snapshot"]);
    assert_eq!(announce("ALTER TABLE tickets TRUNCATE PARTITION p0").await?, ["snapshot", "table_changed"]);
    Ok(())
}
