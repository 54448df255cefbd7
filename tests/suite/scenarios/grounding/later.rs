//! M8 in time: values that came just before or after the write, confirmations, and a source that was down.

use anyhow::Result;
use driftline_tests::service::Driftline;
use driftline_tests::world::World;
use serde_json::json;

use super::{MODES, mentions, start};
use crate::STORAGE;

/// Stops the service, and starts another whose clock is ahead.
async fn restart_ahead(world: &mut World, seconds: &str) -> Result<Driftline> {
    world.service.process.terminate().await?;
    Driftline::start_ahead(seconds, &world.config).await
}

#[tokio::test]
async fn a_value_that_was_served_and_has_been_replaced_is_stale_from_the_start_on_any_replica() -> Result<()> {
    for values in MODES {
        let world = start(values).await?;
        world.api.look("customer/42").await?;
        world.change("customers", 42, "city = 'Porto'").await?;
        let saved =
            world.api.post("/v1/memories", json!({ "text": "Lives in Lisbon.", "about": "customer:42" })).await?;
        assert_eq!([&saved["freshness"], &saved["changes"][0]["now"]], ["stale", "Porto"], "{values}");
        let moved = world.memory(&world.note("customer:42", "Moved from Lisbon to Porto.").await?).await?;
        assert_eq!(
            (mentions(&moved), &moved["freshness"]),
            (vec!["customer:42.city=Porto".into()], &json!("unsourced"))
        );

        // Stopping shares what this replica has not shared yet.
        let mut world = world;
        world.service.process.terminate().await?;
        let other = Driftline::start(&world.config).await?;
        let saved = other.api.post("/v1/memories", json!({ "text": "Likes Lisbon.", "about": "customer:42" })).await?;
        assert_eq!(saved["freshness"], "stale", "{values}");
    }
    Ok(())
}

#[tokio::test]
async fn a_stated_value_that_arrives_just_after_the_write_becomes_the_mention() -> Result<()> {
    for values in MODES {
        let world = start(values).await?;
        let moved = world.note("customer:42", "Moved from Lisbon to Porto.").await?;
        world.change("customers", 42, "city = 'Porto'").await?;
        let memory = world.memory(&moved).await?;
        assert_eq!(
            (mentions(&memory), &memory["freshness"]),
            (vec!["customer:42.city=Porto".into()], &json!("unsourced"))
        );
        world.change("customers", 42, "city = 'Faro'").await?;
        assert_eq!(world.memory(&moved).await?["changes"][0]["was"], "Porto");

        // A read with `flag` moves nothing, so with feed values it is the indexer that does.
        let opened = world.note("customer:42", "Opened a ticket, which is escalated.").await?;
        world.feed.push(&[world.insert("tickets", 890, "42, 'escalated'").await?]).await?;
        let path = format!("/v1/memories/{opened}?on_stale={}", if values == "feed" { "flag" } else { "refresh" });
        world.api.until(&path, |memory| mentions(memory) == ["ticket:890.status=escalated"]).await?;
    }
    Ok(())
}

#[tokio::test]
async fn words_that_one_record_has_claimed_are_not_handed_to_another() -> Result<()> {
    let world = start("reader").await?;
    let id = world.note("customer:42", "Ticket 881 is solved and ticket 882 is closed.").await?;
    world.change("tickets", 881, "status = 'closed'").await?;
    let change = json!([{ "entity": "ticket:881", "field": "status", "was": "solved", "now": "closed" }]);
    assert_eq!(world.memory(&id).await?["changes"], change);
    Ok(())
}

#[tokio::test]
async fn a_value_that_the_text_denies_makes_it_stale_however_soon_it_arrives() -> Result<()> {
    let world = start("reader").await?;
    let id = world.note("customer:42", "Ticket 881 is solved and is not escalated.").await?;
    world.change("tickets", 881, "status = 'escalated'").await?;
    assert_eq!(world.memory(&id).await?["freshness"], "stale");
    Ok(())
}

#[tokio::test]
async fn the_source_is_asked_for_arrivals_that_nobody_has_read_before_the_minute_ends() -> Result<()> {
    for has_feed in [true, false] {
        let feed = "format = \"debezium\"\nheartbeat_table = \"cdc_heartbeat\"";
        let edit = |config: String| if has_feed { config } else { config.replace(feed, "") };
        let mut world = World::before_feed(STORAGE, "reader", edit).await?;
        let id = world.note("customer:42", "Now lives in Porto.").await?;
        let event = world.set("customers", 42, "city = 'Porto'").await?;
        if has_feed {
            world.feed.push(&[event]).await?;
        }
        let later = restart_ahead(&mut world, "+45").await?;
        let path = format!("/v1/memories/{id}?on_stale=flag");
        later.api.until(&path, |memory| mentions(memory) == ["customer:42.city=Porto"]).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_note_that_is_written_while_its_table_is_missing_is_grounded_when_that_is_back() -> Result<()> {
    let world = start("reader").await?;
    world.sql("ALTER TABLE customers RENAME TO elsewhere").await?;
    let id = world.note("customer:42", "Lives in Lisbon.").await?;
    assert_eq!(world.memory(&id).await?["grounding"], "pending");
    world.sql("ALTER TABLE elsewhere RENAME TO customers").await?;
    world.api.until(&format!("/v1/memories/{id}"), |memory| mentions(memory) == ["customer:42.city=Lisbon"]).await?;
    let page = world.api.get("/v1/memories?mentions=customer:42").await?;
    assert_eq!(page["results"][0]["id"], id);
    assert_eq!(world.api.get("/v1/memories?mentions=customer:43").await?["results"], json!([]));
    Ok(())
}

#[tokio::test]
async fn after_its_first_minute_a_mention_moves_only_by_confirmation() -> Result<()> {
    let mut world = start("reader").await?;
    let id = world.note("customer:42", "Will move from Lisbon to Porto.").await?;
    let later = restart_ahead(&mut world, "+61").await?;

    world.sql("UPDATE customers SET city = 'Porto', plan = 'Enterprise' WHERE id = 42").await?;
    let path = format!("/v1/memories/{id}?max_age=0s");
    let memory = later.api.get(&path).await?;
    assert_eq!((&memory["freshness"], &memory["changed_since"]), (&json!("stale"), &json!(["plan"])));
    assert_eq!(later.api.post(&format!("/v1/memories/{id}/confirm"), "{}").await?["freshness"], "unsourced");
    let memory = later.api.get(&path).await?;
    assert_eq!((mentions(&memory), &memory["changed_since"]), (vec!["customer:42.city=Porto".into()], &json!([])));
    Ok(())
}

#[tokio::test]
async fn a_confirmation_pins_a_mention_to_the_present_value_and_a_repeat_of_the_text_does_not() -> Result<()> {
    for values in MODES {
        let world = start(values).await?;
        let id = world.note("customer:42", "Lives near Lisbon.").await?;
        world.change("customers", 42, "city = 'Sintra'").await?;
        let again =
            world.api.post("/v1/memories", json!({ "text": "Lives near Lisbon.", "about": "customer:42" })).await?;
        assert_eq!([&again["outcome"], &again["id"], &again["freshness"]], ["duplicate", &id, "stale"]);
        assert_eq!(world.api.post(&format!("/v1/memories/{id}/confirm"), "{}").await?["freshness"], "unsourced");
        world.change("customers", 42, "city = 'Osaka'").await?;
        assert_eq!(world.memory(&id).await?["changes"][0]["was"], "Sintra");
    }
    Ok(())
}

#[tokio::test]
async fn a_source_that_is_down_fails_no_write_and_grounding_follows() -> Result<()> {
    let impatient = |config: String| config.replace(r#"timeout = "5s""#, r#"timeout = "200ms""#);
    let world = World::start_with(STORAGE, "reader", impatient).await?;
    world.api.look("customer/43").await?;
    let slow_view = "
        ALTER TABLE customers RENAME TO customers_kept;
        CREATE TABLE delay AS SELECT 20000000 AS steps;
        CREATE VIEW customers AS SELECT * FROM customers_kept WHERE 0 < (
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n, delay WHERE i < steps) SELECT max(i) FROM n
        )";
    world.sql(slow_view).await?;

    let saved = world.api.post("/v1/memories", json!({ "text": "Lives in Lisbon.", "about": "customer:42" })).await?;
    assert_eq!([&saved["outcome"], &saved["grounding"]], ["created", "pending"]);
    world.sql("UPDATE delay SET steps = 0").await?;
    let path = format!("/v1/memories/{}?on_stale=flag", saved["id"].as_str().unwrap());
    let memory = world.api.until(&path, |memory| memory.get("grounding").is_none()).await?;
    assert_eq!(mentions(&memory), ["customer:42.city=Lisbon"]);
    Ok(())
}
