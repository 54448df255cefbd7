//! Erasure is complete or refused, and what is excluded is in no answer.

use anyhow::Result;
use driftline_tests::service::Api;
use driftline_tests::world::World;
use serde_json::json;

use crate::STORAGE;

/// What every route that shows memories says, about this entity where it takes one.
pub async fn all_answers(api: &Api, entity: &str) -> Result<String> {
    let mut answers = vec![api.post("/v1/context", json!({ "entities": [entity] })).await?];
    answers.push(api.post("/v1/memories/search", json!({ "query": "note city address secret" })).await?);
    for path in ["memories?state=all&limit=1000", "memories/lint", "export", "export?format=markdown"] {
        answers.push(api.get(&format!("/v1/{path}")).await?);
    }
    answers.push(api.look(&entity.replacen(':', "/", 1)).await?);
    for memory in answers[2]["results"].as_array().cloned().into_iter().flatten().take(20) {
        answers.push(api.get(&format!("/v1/memories/{}/history", memory["id"].as_str().unwrap_or_default())).await?);
    }
    Ok(json!(answers).to_string())
}

#[tokio::test]
async fn a_column_or_path_that_is_excluded_after_it_was_pinned_is_in_no_answer() -> Result<()> {
    let address =
        r#"ALTER TABLE customers ADD address JSON; UPDATE customers SET address = '{"door":"SECRET-1","town":"A"}'"#;
    let mut world = World::with_schema(STORAGE, "reader", address, |config| config).await?;
    let on = |field| json!({ "text": format!("Note of {field}."), "depends_on": [{ "entity": "customer:42", "field": field }] });
    world.set("customers", 42, "city = 'SECRET-2'").await?;
    let pinned = [world.remember(on("address")).await?, world.remember(on("city")).await?];
    for (field, value) in [("city", json!("SECRET-2")), ("address", json!({ "door": "SECRET-1", "town": "A" }))] {
        world
            .remember(json!({ "text": "A note.", "about": "customer:42", "claim": { "field": field, "value": value } }))
            .await?;
    }
    world.change("customers", 42, r#"city = 'SECRET-3', address = '{"door":"SECRET-4","town":"B"}'"#).await?;
    let is_corrected = |answer: &serde_json::Value| answer.to_string().matches(r#""author":"driftline""#).count() == 2;
    world.api.until("/v1/knowledge/customer/42", is_corrected).await?;
    for id in &pinned {
        world.api.post(&format!("/v1/memories/{id}/confirm"), json!({})).await?;
    }

    let excluded = "city.exclude = true\n\"address/door\".exclude = true\ntax_id =";
    world.service.reconfigure(|config| config.replace("tax_id =", excluded)).await?;
    assert_eq!(world.memory(&pinned[0]).await?["freshness"], "fresh");
    world.sql(r#"UPDATE customers SET address = '{"door":"SECRET-5","town":"C"}'"#).await?;
    world.api.look("customer/42?max_age=0s").await?;
    let said = all_answers(&world.api, "customer:42").await?;
    assert!(!said.contains("SECRET") && said.contains("town"), "{said}");
    for format in ["jsonl", "markdown"] {
        let export = world.api.get(&format!("/v1/export?format={format}")).await?;
        let counts = world.api.post("/v1/import", export.as_str().unwrap_or_default()).await?["imported"].take();
        assert_eq!(counts["created"], 0, "{counts}");
    }
    Ok(())
}

#[tokio::test]
async fn a_key_that_may_only_write_is_told_no_value() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let claim = json!({ "text": "Has credit.", "about": "customer:42", "claim": { "field": "credit", "value": 500 } });
    let claim = world.remember(claim).await?;
    let overturned =
        world.remember(json!({ "text": "Small.", "about": "customer:42", "overturned_when": "credit > 900" })).await?;
    world.change("customers", 42, "credit = 98765").await?;
    let writer = world.api.with_key(&world.service.cli(&["keys", "create", "--scopes", "write"]).await?);
    driftline_tests::stack::eventually("the key", driftline_tests::service::PATIENCE, async || {
        anyhow::ensure!(world.api.try_get("/v1/status").await?.status == 401);
        Ok(())
    })
    .await?;
    let guess = json!({ "observed": [{ "entity": "customer:42", "field": "credit", "observed": 1 }] });
    for (id, action, body) in
        [(&claim, "confirm", json!({})), (&overturned, "confirm", guess), (&overturned, "dispute", json!({}))]
    {
        let reply = writer.try_post(&format!("/v1/memories/{id}/{action}"), body).await?;
        assert!([200, 409].contains(&reply.status), "{reply:?}");
        assert!(reply.body.get("current").is_none() && reply.body.get("changes").is_none(), "{reply:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_cascade_with_no_snapshot_goes_by_the_values_or_is_refused() -> Result<()> {
    const RELATION: &str = r#"belongs_to = { customer = { by = "customer_id", as = "tickets" } }"#;
    let mut world = World::before_feed(STORAGE, "feed", |config| config.replace(RELATION, "# later")).await?;
    let events = [world.insert("tickets", 1, "42, 'private'").await?, world.insert("tickets", 2, "43, 'open'").await?];
    world.feed.push(&events).await?;
    world.service.reconfigure(|config| config.replace("# later", RELATION)).await?;
    world.note("ticket:881", "The feed has never shown this one.").await?;

    let cascade = json!({ "entity": "customer:42", "cascade": true });
    let refused = world.api.try_post("/v1/erase", &cascade).await?;
    assert!(refused.status == 503 && refused.body.to_string().contains("ticket:881"), "{refused:?}");
    world.api.post("/v1/erase", json!({ "entity": "ticket:881" })).await?;
    assert_eq!(world.api.post("/v1/erase", &cascade).await?["erased"]["entities"], 2);
    assert_eq!(world.api.look("ticket/1").await?["reason"], "erased");
    assert_eq!(world.api.look("ticket/2").await?["fields"]["status"]["value"], "open");
    Ok(())
}

#[tokio::test]
async fn a_cascade_takes_more_children_than_a_relation_may_have_and_the_soft_deleted() -> Result<()> {
    let many = "WITH RECURSIVE n (id) AS (SELECT 1000 UNION ALL SELECT id + 1 FROM n WHERE id < 11999)
                INSERT INTO tickets SELECT id, 43, 'removed' FROM n;";
    let world =
        World::with_schema(STORAGE, "reader", many, |config| config + "deleted_when = 'status == \"removed\"'").await?;
    world.note("ticket:11999", "The last of them.").await?;
    let erased = world.api.post("/v1/erase", json!({ "entity": "customer:43", "cascade": true })).await?;
    assert_eq!(erased["erased"], json!({ "memories": 1, "revisions": 1, "entities": 11_002 }));
    Ok(())
}

#[tokio::test]
async fn an_erased_child_matches_no_where_though_the_source_still_has_it() -> Result<()> {
    for (values, has_feed) in [("reader", true), ("reader", false), ("feed", true)] {
        let mut world = match has_feed {
            true => World::start_with(STORAGE, values, |config| config).await?,
            false => World::before_feed(STORAGE, values, |config| config).await?,
        };
        let status = world.row("tickets", 881).await?["status"].clone();
        let list = format!(r#"customer/42/tickets?where={{"id":881,"status":{status}}}"#);
        assert_eq!(world.api.look(&list).await?["count"], 1);
        // A restart stores the read.
        world.service.reconfigure(|config| config).await?;
        assert_eq!(world.api.look(&format!("{list}&on_stale=flag")).await?["count"], 1);

        world.api.post("/v1/erase", json!({ "entity": "ticket:881" })).await?;
        assert_ne!(world.api.look(&format!("{list}&on_stale=flag")).await?["count"], 1);
        let after = world.api.look(&list).await?;
        assert_eq!((&after["freshness"], &after["count"]), (&json!("fresh"), &json!(0)), "{values}: {after}");
        let sibling = world.api.look(r#"customer/42/tickets?where={"id":882}"#).await?;
        assert_eq!((&sibling["freshness"], &sibling["count"]), (&json!("fresh"), &json!(1)), "{values}: {sibling}");
    }
    Ok(())
}

#[tokio::test]
async fn what_was_erased_comes_back_through_no_import_or_find() -> Result<()> {
    let findable = |config: String| {
        config.replace("[entities.customer.fields]", "find_by = [['name']]\n[entities.customer.fields]")
    };
    let world = World::start_with(STORAGE, "reader", findable).await?;
    let file = json!([
        { "text": "Is pregnant.", "provenance": { "user": "alice" } },
        { "text": "Is in debt.", "provenance": { "ref": "customer:42" } },
        { "text": "Has gout." },
    ]);
    world.api.post("/v1/import", &file).await?;
    let last = world.api.get("/v1/memories").await?["results"][0]["id"].take();
    for erasure in [json!({ "user_id": "alice" }), json!({ "entity": "customer:42" }), json!({ "memory": last })] {
        assert_eq!(world.api.post("/v1/erase", erasure).await?["erased"]["memories"], 1);
    }
    assert_eq!(world.api.post("/v1/import", &file).await?["imported"]["erased"], 3);
    let found =
        world.api.post("/v1/knowledge/find", json!({ "type": "customer", "where": { "name": "Acme" } })).await?;
    assert_eq!(found["results"], json!([]));
    Ok(())
}

#[tokio::test]
async fn another_spelling_erases_once_the_row_has_gone_unless_the_source_tells_them_apart() -> Result<()> {
    let tables = "CREATE TABLE loose (id TEXT COLLATE NOCASE PRIMARY KEY); INSERT INTO loose VALUES ('Ana');
                  CREATE TABLE exact (id TEXT PRIMARY KEY); INSERT INTO exact VALUES ('Ana');";
    let types = ["loose", "exact"]
        .map(|name| format!("[entities.{name}]\nsource = 'crm'\ntable = '{name}'\nkey = 'id'\nexpose = 'all'\n"));
    let world = World::with_schema(STORAGE, "reader", tables, |config| {
        config + &types.concat() + "[memory]\nuser_entity = 'customer'"
    })
    .await?;
    for (name, count) in [("loose", 1), ("exact", 0)] {
        world.note(&format!("{name}:Ana"), "Has gout.").await?;
        world.sql(&format!("DELETE FROM {name}")).await?;
        let erased = world.api.post("/v1/erase", json!({ "entity": format!("{name}:ANA") })).await?;
        assert_eq!(erased["erased"]["memories"], count, "{name}");
    }
    world.remember(json!({ "text": "Has gout.", "user_id": "042" })).await?;
    assert_eq!(world.api.post("/v1/erase", json!({ "entity": "customer:42" })).await?["erased"]["memories"], 1);
    Ok(())
}

#[tokio::test]
async fn an_erasure_covers_other_spellings_in_a_citation_and_in_a_later_import() -> Result<()> {
    let world = World::start_with(STORAGE, "reader", |config| config + "[memory]\nuser_entity = 'customer'\n").await?;
    world.remember(json!({ "text": "Keeps zebras.", "provenance": { "ref": "customer:042" } })).await?;
    world.api.post("/v1/erase", json!({ "entity": "customer:42" })).await?;
    assert_eq!(
        world.api.post("/v1/import", json!({ "text": "Keeps okapis.", "user_id": "0042" })).await?["imported"]["erased"],
        1
    );
    assert!(!world.has_stored("zebras").await? && !world.has_stored("okapis").await?);
    Ok(())
}
