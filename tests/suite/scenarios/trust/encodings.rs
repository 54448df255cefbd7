//! F13: equal encodings are not equal values.

use anyhow::Result;
use driftline_tests::world::{Event, World};
use serde_json::{Value, json};

use super::{feed_only, verdict};
use crate::STORAGE;

/// An update of customer 42, with a schema in which `plan` is this field.
fn with_plan(world: &World, mut field: Value, plan: Value) -> Event {
    field["field"] = "plan".into();
    let columns = json!([{ "field": "id", "type": "int32" }, { "field": "city", "type": "string" }, field]);
    let schema = json!({ "type": "struct", "fields": [{ "field": "after", "type": "struct", "fields": columns }] });
    let event = world.feed.event("u", "customers", json!({ "id": 42, "city": "Lisbon", "plan": plan }));
    Event { payload: json!({ "schema": schema, "payload": event.payload }), ..event }
}

/// Each with whether it is known not to be the value.
fn lossy_cells() -> Vec<(Value, Value, bool)> {
    let array_of = |items: &str| json!({ "type": "array", "items": { "type": items } });
    let text_with = |name: &str, value: &str| json!({ "type": "string", "parameters": { name: value } });
    vec![
        (text_with("masked", "true"), json!("********"), true),
        (text_with("truncateLength", "3"), json!("Gro"), true),
        (array_of("int32"), json!([null, null]), true),
        (array_of("string"), json!(["[Ljava.lang.String;@1b6d3586"]), true),
        (array_of("double"), json!([1.5, null]), false),
        (json!({ "type": "struct", "name": "io.debezium.data.VariableScaleDecimal" }), json!(null), false),
        (json!({ "type": "struct", "name": "io.debezium.data.geometry.Point" }), json!({ "x": 1 }), false),
    ]
}

#[tokio::test]
async fn a_lossy_column_advances_with_each_update_and_the_others_do_not() -> Result<()> {
    let world = World::start(STORAGE).await?;
    for (field, cell, _) in lossy_cells() {
        world.feed.push(&[with_plan(&world, field.clone(), cell.clone())]).await?;
        world.settle().await?;
        world.api.look("customer/42?max_age=0s").await?;
        world.feed.push(&[with_plan(&world, field.clone(), cell)]).await?;
        assert_eq!(verdict(&world, "customer/42?fields=plan").await?, "stale", "{field}");
        assert_eq!(verdict(&world, "customer/42?fields=city").await?, "fresh", "{field}");
    }
    Ok(())
}

#[tokio::test]
async fn a_feed_value_that_is_known_to_be_lossy_is_unverified() -> Result<()> {
    let world = feed_only().await?;
    let short = (json!({ "type": "string", "parameters": { "truncateLength": "3" } }), json!("Go"), false);
    for (field, cell, is_garbled) in lossy_cells().into_iter().chain([short]) {
        world.feed.push(&[with_plan(&world, field.clone(), cell)]).await?;
        let expected = if is_garbled { "unverified" } else { "fresh" };
        assert_eq!(verdict(&world, "customer/42?fields=plan").await?, expected, "{field}");
    }
    Ok(())
}

#[tokio::test]
async fn an_array_that_arrives_as_null_in_an_update_may_be_unchanged() -> Result<()> {
    let world = feed_only().await?;
    for items in ["double", "float", "int16", "boolean"] {
        let field = json!({ "type": "array", "items": { "type": items } });
        let value = if items == "boolean" { json!([true]) } else { json!([1]) };
        world.feed.push(&[with_plan(&world, field.clone(), value), with_plan(&world, field, json!(null))]).await?;
        assert_eq!(verdict(&world, "customer/42?fields=plan").await?, "unverified", "{items}");
    }
    Ok(())
}

#[tokio::test]
async fn a_payload_with_no_schema_beside_it_is_read_like_any_envelope() -> Result<()> {
    let world = feed_only().await?;
    let event = world.set("customers", 42, "plan = 'Enterprise'").await?;
    let wrapped = Event { key: json!({ "payload": event.key }), payload: json!({ "payload": event.payload }), ..event };
    assert_eq!(world.feed.push(&[wrapped]).await?["dead_letters"], 0);
    assert_eq!(world.api.look("customer/42").await?["fields"]["plan"]["value"], "Enterprise");
    Ok(())
}
