//! F11: evidence belongs to one history of one database, and to a clock that was right.

use anyhow::Result;
use driftline_tests::service::Driftline;
use driftline_tests::world::{Event, World, time};
use serde_json::json;

use super::{last_doubt, verdict};
use crate::STORAGE;

fn after_commit(event: Event, commit: u64, own: u64) -> Event {
    event.with("/source/sequence", json!([commit.to_string(), own.to_string()]).to_string())
}

#[tokio::test]
async fn a_heartbeat_from_an_earlier_place_in_the_log_shows_a_restore() -> Result<()> {
    for values in ["reader", "feed"] {
        let world = World::start_with(STORAGE, values, |config| config).await?;
        world.api.look("customer/42").await?;
        world.feed.push(&[after_commit(world.feed.heartbeat_row(), 9000, 9100)]).await?;
        world.settle().await?;
        // A long transaction's row has a low LSN, and that is no restore.
        world.feed.push(&[after_commit(world.feed.heartbeat_row(), 9200, 50)]).await?;
        assert_eq!(last_doubt(&world, 0).await?, "snapshot");

        world.settle().await?;
        let restored = driftline_tests::world::now();
        world.feed.push(&[after_commit(world.feed.heartbeat_row(), 4000, 4100)]).await?;
        assert_eq!(last_doubt(&world, 0).await?, "position_reset");
        world.settle().await?;
        assert!(time(&world.api.look("customer/42?on_stale=flag").await?["as_of"])? < restored);
    }
    Ok(())
}

#[tokio::test]
async fn a_read_ends_with_the_reader_s_url_or_the_relation_s_column() -> Result<()> {
    let mut world = World::start(STORAGE).await?;
    world.sql("ALTER TABLE tickets ADD agent_id INTEGER DEFAULT 43").await?;
    assert_eq!(world.api.look("customer/42/tickets").await?["count"], 2);
    world.service.reconfigure(|config| config.replace(r#"by = "customer_id""#, r#"by = "agent_id""#)).await?;
    assert_eq!(world.api.look("customer/42/tickets").await?["count"], 0);

    assert_eq!(world.api.look("customer/42").await?["fields"]["plan"]["value"], "Growth");
    world.service.reconfigure(|config| config).await?;
    assert_eq!(verdict(&world, "customer/42").await?, "fresh");

    let other = world.folder.join("other.db");
    world.sql(&format!("UPDATE customers SET plan = 'Enterprise'; VACUUM INTO '{}'", other.display())).await?;
    world.service.reconfigure(|config| config.replace("crm.db", "other.db")).await?;
    assert_eq!(world.api.look("customer/42").await?["fields"]["plan"]["value"], "Enterprise");
    Ok(())
}

#[tokio::test]
async fn a_read_that_is_dated_in_the_future_vouches_for_nothing() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let mut ahead = Driftline::start_ahead("+1d", &world.config).await?;
    ahead.api.look("customer/42").await?;
    ahead.process.terminate().await?;

    world.set("customers", 42, "plan = 'Cancelled'").await?;
    assert_eq!(verdict(&world, "customer/42").await?, "unverified");
    assert_eq!(world.api.look("customer/42").await?["fields"]["plan"]["value"], "Cancelled");
    assert_eq!(verdict(&world, "customer/42").await?, "fresh");
    Ok(())
}
