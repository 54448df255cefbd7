//! F8: relations and feed values are audited too, and a miss starts a sweep.

use anyhow::{Result, ensure};
use driftline_tests::service::PATIENCE;
use driftline_tests::stack::eventually;
use driftline_tests::world::World;
use serde_json::{Value, json};

use super::{last_doubt, verdict};
use crate::STORAGE;

async fn audited(values: &str) -> Result<World> {
    let edit = |config: String| config.replace("format =", "audit_rate = 50\nreverify_after = \"12s\"\nformat =");
    World::start_with(STORAGE, values, edit).await
}

/// Keeps the feed moving, and asks until the answer passes.
async fn until(world: &World, path: &str, test: impl Fn(&Value) -> bool) -> Result<()> {
    let probe = async || {
        world.feed.beat().await?;
        let answer = world.api.get(path).await?;
        ensure!(test(&answer), "{answer}");
        Ok(())
    };
    eventually(path, PATIENCE, probe).await
}

#[tokio::test]
async fn a_wrong_feed_value_is_repaired_and_the_sweep_repairs_those_that_nobody_asks_for() -> Result<()> {
    let world = audited("feed").await?;
    world.feed.push(&[world.insert("customers", 44, "'Cedar', 'Growth', 'Oslo', 0, NULL").await?]).await?;
    let memory = world.note("customer:43", "They are in Osaka.").await?;
    world.sql("UPDATE customers SET plan = 'Enterprise', city = 'Kyoto'; DELETE FROM customers WHERE id = 44").await?;

    until(&world, "/v1/knowledge/customer/42", |answer| answer["fields"]["plan"]["value"] == "Enterprise").await?;
    assert_eq!(last_doubt(&world, 0).await?, "audit_miss");
    until(&world, "/v1/memories?freshness=stale", |list| list.to_string().contains(&memory)).await?;
    assert_eq!(world.api.look("customer/43").await?["fields"]["city"]["value"], "Kyoto");
    assert_eq!(verdict(&world, "customer/44").await?, "gone");
    assert!(!world.has_stored("PT-SECRET").await?);

    world.change("customers", 43, "city = 'Nara'").await?;
    assert_eq!(world.api.look("customer/43").await?["fields"]["city"]["value"], "Nara");
    Ok(())
}

#[tokio::test]
async fn a_row_that_is_wrongly_gone_is_brought_in() -> Result<()> {
    let world = audited("feed").await?;
    world.insert("customers", 44, "'Cedar', 'Growth', 'Oslo', 0, NULL").await?;
    until(&world, "/v1/knowledge/customer/44", |answer| answer["fields"]["city"]["value"] == "Oslo").await
}

#[tokio::test]
async fn a_relation_that_lacks_a_child_is_a_miss() -> Result<()> {
    for values in ["reader", "feed"] {
        let world = audited(values).await?;
        world.api.look("customer/42/tickets").await?;
        world.insert("tickets", 884, "42, 'open'").await?;
        let is_mended = |answer: &Value| answer["count"] == 3 || answer["freshness"] != "fresh";
        until(&world, "/v1/knowledge/customer/42/tickets?on_stale=flag", is_mended).await?;
        until(&world, "/v1/status", |status| status["sources"][0]["types"][1]["last_doubt"] == "audit_miss").await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_column_whose_events_disagree_with_a_read_advances_with_every_update() -> Result<()> {
    let world = audited("reader").await?;
    let masked = async || {
        world
            .feed
            .push(&[world.feed.event("u", "customers", json!({ "id": 42, "plan": "***", "city": "Lisbon" }))])
            .await
    };
    masked().await?;
    world.settle().await?;
    let audited = async || {
        world.feed.beat().await?;
        world.api.look("customer/42?fields=plan,city").await?;
        ensure!(world.api.metric("driftline_audits_total", &[r#"outcome="agreed""#]).await? >= 2.0, "not yet");
        Ok(())
    };
    eventually("two audits", PATIENCE, audited).await?;
    masked().await?;
    assert_eq!(verdict(&world, "customer/42?fields=plan").await?, "stale");
    assert_eq!(verdict(&world, "customer/42?fields=city").await?, "fresh");
    Ok(())
}
