//! F15: entities from a view.

use anyhow::Result;
use driftline_tests::world::World;
use serde_json::{Value, json};

use super::{change, crm_with};

const VIEW: &str = "
    CREATE VIEW summaries AS SELECT c.id AS customer_id, c.plan, (SELECT label FROM products) AS offer,
        (SELECT count(*) FROM tickets WHERE customer_id = c.id) AS tickets FROM customers c;";

const SUMMARY: &str = r#"
[entities.summary]
source = "crm"
table = "summaries"
key = "customer_id"
expose = "all"
volatility = "slow"
changes_with = [{ table = "customers", by = "id" }, { table = "tickets", by = "customer_id" }, { table = "products" }]
"#;

/// Which of the three are stale. It leaves them all fresh.
async fn stale(world: &World) -> Result<Vec<bool>> {
    world.settle().await?;
    let mut all = Vec::new();
    for id in [42, 43, 44] {
        all.push(world.api.look(&format!("summary/{id}?on_stale=flag")).await?["freshness"] == "stale");
        world.api.look(&format!("summary/{id}?on_stale=refuse")).await?;
    }
    Ok(all)
}

async fn field(world: &World, id: i64, name: &str) -> Result<Value> {
    Ok(world.api.look(&format!("summary/{id}")).await?["fields"][name].take())
}

#[tokio::test]
async fn an_event_of_an_input_dirties_the_rows_that_it_feeds() -> Result<()> {
    let world = crm_with("reader", VIEW, |config| config + SUMMARY).await?;
    stale(&world).await?;
    world.settle().await?;
    assert_eq!(field(&world, 42, "tickets").await?["basis"], "feed");

    change(&world, "customers", 43, "plan = 'Growth'").await?;
    assert_eq!(stale(&world).await?, [false, true, false]);
    // These events give no old row.
    change(&world, "tickets", 881, "customer_id = 44").await?;
    assert_eq!(stale(&world).await?, [true, false, true]);
    let delete = world.delete("tickets", 881).await?;
    world.feed.push(&[delete.clone(), delete.tombstone()]).await?;
    assert_eq!(stale(&world).await?, [false, false, true]);
    world.feed.push(&[world.insert("tickets", 900, "43, 'open', NULL, NULL").await?]).await?;
    assert_eq!(stale(&world).await?, [false, true, false]);
    assert_eq!(field(&world, 43, "tickets").await?["value"], 2);

    change(&world, "products", 1, "label = 'Teapot'").await?;
    assert_eq!(stale(&world).await?, [true, true, true]);
    world.sql("DELETE FROM tickets").await?;
    world.feed.push(&[world.feed.event("t", "tickets", json!(null))]).await?;
    assert_eq!(stale(&world).await?, [true, true, true]);
    assert_eq!(field(&world, 43, "tickets").await?["value"], 0);
    Ok(())
}

#[tokio::test]
async fn a_view_is_not_extended_while_an_input_is_silent_or_in_doubt() -> Result<()> {
    let with_silent_input = |config: String| (config + SUMMARY).replace("\"products\"", "\"uncaptured\"");
    let world = crm_with("reader", VIEW, with_silent_input).await?;
    stale(&world).await?;
    world.settle().await?;
    assert_eq!(field(&world, 42, "tickets").await?["basis"], "read");

    let world = crm_with("reader", VIEW, |config| config + SUMMARY).await?;
    stale(&world).await?;
    world.feed.lose("tickets", 3);
    change(&world, "tickets", 883, "title = 'Lid'").await?;
    assert_eq!(field(&world, 42, "tickets").await?["basis"], "read");
    Ok(())
}
