//! F14: answers that show one committed state.

use anyhow::Result;
use driftline_tests::world::World;
use serde_json::{Value, json};

use super::{BOTH, crm, crm_with};

async fn credits(world: &World, on_stale: &str) -> Result<(Value, Vec<Value>)> {
    let lookup = |entity| json!({ "entity": entity, "fields": ["credit"], "on_stale": on_stale });
    let batch = json!({ "lookups": [lookup("customer:42"), lookup("customer:43")], "consistent": true });
    let mut answer = world.api.post("/v1/knowledge/batch", batch).await?;
    let credits = [0, 1].map(|n| answer["results"][n]["fields"]["credit"]["value"].take());
    Ok((answer["consistent"].take(), credits.into()))
}

#[tokio::test]
async fn half_a_transaction_is_never_called_consistent() -> Result<()> {
    for values in BOTH {
        let world = crm(values).await?;
        assert_eq!(credits(&world, "refresh").await?, (json!(true), vec![json!(500), json!(0)]));
        let debit = world.set("customers", 42, "credit = 400").await?;
        let credit = world.set("customers", 43, "credit = 100").await?;
        world.feed.push(&[debit]).await?;
        world.api.look("customer/42").await?;

        assert_eq!(credits(&world, "flag").await?, (json!(false), vec![json!(400), json!(0)]), "{values}");
        assert_eq!(credits(&world, "refresh").await?, (json!(true), vec![json!(400), json!(100)]), "{values}");
        let brief = json!({ "entities": ["customer:42", "customer:43"], "relations": ["tickets.comments"], "consistent": true });
        let brief = world.api.post("/v1/context", brief).await?;
        let text = brief["text"].as_str().unwrap_or_default();
        assert!(brief["consistent"] == true && text.contains("credit=400") && text.contains("credit=100"), "{brief}");

        world.feed.push(&[credit]).await?;
        credits(&world, "refresh").await?;
        world.settle().await?;
        let reads = world.api.source_reads().await?;
        assert_eq!(credits(&world, "refresh").await?, (json!(true), vec![json!(400), json!(100)]));
        assert_eq!(world.api.source_reads().await?, reads, "a warm batch reads nothing");
    }
    Ok(())
}

#[tokio::test]
async fn with_no_reader_it_takes_the_frontier() -> Result<()> {
    let without_reader = |config: String| config.replace("reader = {", "# reader = {");
    let world = crm_with("feed", "", without_reader).await?;
    world.change("customers", 42, "credit = 400").await?;
    assert_eq!(credits(&world, "refresh").await?.0, false);
    world.settle().await?;
    assert_eq!(credits(&world, "refresh").await?.0, true);
    Ok(())
}

#[tokio::test]
async fn verify_always_tries_and_a_plain_batch_says_nothing() -> Result<()> {
    let world = crm("reader").await?;
    let claims = json!([
        { "entity": "customer:42", "field": "credit", "value": 500 },
        { "entity": "customer:42", "relation": "tickets", "count": 2 },
    ]);
    let reads = world.api.source_reads().await?;
    assert_eq!(world.api.post("/v1/verify", json!({ "claims": claims })).await?["consistent"], true);
    assert!(world.api.source_reads().await? - reads <= 2, "one transaction, and one look for a merge");
    let plain = world.api.post("/v1/knowledge/batch", json!({ "lookups": [{ "entity": "customer:42" }] })).await?;
    assert!(plain.get("consistent").is_none(), "{plain}");
    Ok(())
}
