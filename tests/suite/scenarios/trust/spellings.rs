//! F11: two spellings of one id.

use anyhow::Result;
use driftline_tests::world::{Event, World, now, time};
use serde_json::{Value, json};

use super::{from_mysql, verdict, without_reader};
use crate::STORAGE;

const GUID: &str = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11";

async fn with_customer(id: Value, dialect: fn(Event) -> Event) -> Result<World> {
    let world = World::before_feed(STORAGE, "feed", without_reader).await?;
    let rows = world.feed.snapshot(vec![("customers", json!({ "id": id, "plan": "Growth" }))]);
    world.feed.push(&rows.into_iter().map(dialect).collect::<Vec<_>>()).await?;
    Ok(world)
}

#[tokio::test]
async fn a_feed_value_is_never_gone_under_another_spelling_of_its_id() -> Result<()> {
    let postgres: fn(Event) -> Event = |event| event;
    let mysql: fn(Event) -> Event = |event| from_mysql(event, 4, 0);
    let small_guid = GUID.to_lowercase();
    for (stored, dialect, other_spelling, absent) in [
        (GUID, postgres, small_guid.as_str(), Some("B0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11")),
        ("oO68mZwLTvi7bWu5vTgKEQ==", postgres, small_guid.as_str(), None),
        ("Kg==", postgres, "42", Some("Kw==")),
        ("00042", postgres, "42", None),
        ("AB  ", postgres, "AB", None),
        ("ANN", mysql, "ann", Some("BOB")),
    ] {
        let world = with_customer(stored.into(), dialect).await?;
        assert_eq!(verdict(&world, &format!("customer/{other_spelling}")).await?, "unverified", "{stored}");
        if let Some(absent) = absent {
            assert_eq!(verdict(&world, &format!("customer/{absent}")).await?, "gone", "{stored}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_find_by_a_date_that_arrives_as_a_number_is_not_a_fresh_nothing() -> Result<()> {
    let findable = |config: String| without_reader(config) + "\nfind_by = [[\"due\"]]\n";
    let world = World::before_feed(STORAGE, "feed", findable).await?;
    world
        .feed
        .push(&world.feed.snapshot(vec![("tickets", json!({ "id": 1, "customer_id": 42, "due": 19000 }))]))
        .await?;
    world.settle().await?;
    let find = async |due: Value| {
        world.api.post("/v1/knowledge/find", json!({ "type": "ticket", "where": { "due": due } })).await
    };
    assert_eq!(find(json!("2022-01-08")).await?["freshness"], "unverified");
    assert_eq!(find(json!(19001)).await?["freshness"], "fresh");
    Ok(())
}

#[tokio::test]
async fn the_feed_does_not_extend_a_relation_whose_column_ignores_case() -> Result<()> {
    let world = World::start(STORAGE).await?;
    world.api.look("customer/42/tickets").await?;
    world.settle().await?;
    assert_eq!(world.api.look("customer/42/tickets").await?["basis"], "feed");

    let caseless = "CREATE TABLE tickets (id INTEGER PRIMARY KEY, customer_id TEXT COLLATE NOCASE, status TEXT)";
    world.sql(&format!("DROP TABLE tickets; {caseless}")).await?;
    world.api.look("customer/42/tickets?max_age=0s").await?;
    let read = now();
    world.settle().await?;
    assert!(time(&world.api.look("customer/42/tickets").await?["as_of"])? < read);
    Ok(())
}
