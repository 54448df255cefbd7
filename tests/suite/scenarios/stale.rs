//! M10: the index of dirty memories, as the list, the search, the stream and the gauges show it.

use anyhow::{Result, ensure};
use driftline_tests::service::{Api, Driftline, PATIENCE};
use driftline_tests::stack::eventually;
use driftline_tests::subscription::Subscription;
use driftline_tests::world::{World, now};
use serde_json::{Value, json};

use crate::STORAGE;

const STALE: &str = "/v1/memories?freshness=stale";

fn ids(page: &Value) -> Vec<&str> {
    page["results"].as_array().expect("a page").iter().map(|memory| memory["id"].as_str().expect("an id")).collect()
}

async fn until_gauge(api: &Api, name: &str, value: f64) -> Result<()> {
    let probe = async || {
        let seen = api.metric(name, &[]).await?;
        ensure!(seen == value, "it is {seen}");
        Ok(())
    };
    eventually(name, PATIENCE, probe).await
}

#[tokio::test]
async fn a_memory_that_nobody_reads_is_listed_told_and_counted_without_a_read_of_the_source() -> Result<()> {
    for values in ["reader", "feed"] {
        let world = World::start_with(STORAGE, values, |config| config).await?;
        let declare = async |text: &str, on: Value| {
            world.remember(json!({ "text": text, "about": "customer:42", "depends_on": [on], "ground": false })).await
        };
        let plan = declare("Pays well.", json!({ "entity": "customer:42", "field": "plan" })).await?;
        let derived = declare("Worth a call.", json!({ "memory": plan })).await?;
        let tickets = declare("Has no open ticket.", json!({ "entity": "customer:42", "relation": "tickets" })).await?;
        declare("Is near.", json!({ "entity": "customer:42", "field": "city" })).await?;
        world.settle().await?;
        until_gauge(&world.api, "driftline_dirty_memories", 0.0).await?;

        let (reads, mut stream) = (world.api.source_reads().await?, Subscription::open(&world.api, "").await?);
        world.change("customers", 42, "plan = 'Enterprise'").await?;
        let event = stream.next_named("memory").await?;
        assert_eq!([&event["memory"], &event["about"]], [&plan, "customer:42"]);
        assert_eq!(event["cause"], json!({ "entity": "customer:42", "field": "plan" }));
        world.change("tickets", 881, "status = 'open'").await?;
        until_gauge(&world.api, "driftline_dirty_memories", 3.0).await?;
        assert!(world.api.metric("driftline_dirty_memories_oldest_seconds", &[]).await? > 0.0);
        assert_eq!(world.api.source_reads().await?, reads);

        world.settle().await?;
        let first = world.api.get(&format!("{STALE}&limit=2")).await?;
        assert_eq!((ids(&first), &first["total"]), (vec![&*tickets, &derived], &json!(3)));
        let rest = world.api.get(&format!("{STALE}&limit=2&cursor={}", first["next_cursor"].as_str().unwrap())).await?;
        assert_eq!((ids(&rest), &rest["next_cursor"]), (vec![&*plan], &Value::Null));
        let hits = world.api.post("/v1/memories/search", json!({ "query": "pays near", "freshness": "stale" })).await?;
        assert_eq!((ids(&hits), &hits["total"]), (vec![&*plan], &json!(3)));

        world.api.post(&format!("/v1/memories/{tickets}/retract"), "{}").await?;
        world.api.post(&format!("/v1/memories/{plan}/confirm"), "{}").await?;
        until_gauge(&world.api, "driftline_dirty_memories", 0.0).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_hit_that_proves_fresh_leaves_the_index_and_comes_back_with_the_next_change() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let on_plan = json!([{ "entity": "customer:42", "field": "plan" }]);
    let id = world.remember(json!({ "text": "Pays well.", "depends_on": on_plan, "ground": false })).await?;
    world.change("customers", 42, "plan = 'Enterprise'").await?;
    world.change("customers", 42, "plan = 'Growth'").await?;
    until_gauge(&world.api, "driftline_dirty_memories", 1.0).await?;
    world.api.until(STALE, |page| ids(page).is_empty() && page["total"] == 0).await?;
    world.change("customers", 42, "plan = 'Starter'").await?;
    world.api.until(STALE, |page| ids(page) == [&id] && page["total"] == 1).await?;
    world.api.post("/v1/erase", json!({ "entity": "customer:42" })).await?;
    until_gauge(&world.api, "driftline_dirty_memories", 0.0).await
}

#[tokio::test]
async fn the_list_and_the_stream_keep_to_their_filters_and_to_the_keys_user() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let admin =
        world.service.cli(&["keys", "create", "--name", "admin", "--scopes", "read,write,admin,feed:crm"]).await;
    let bound = world.service.cli(&["keys", "create", "--name", "u1", "--scopes", "read", "--user-id", "u1"]).await?;
    let (api, bound) = (world.api.with_key(&admin?), world.api.with_key(&bound));
    bound.until(STALE, |page| page["total"] == 0).await?;
    let mut notes = Vec::new();
    for (about, text, user) in [
        ("customer:43", "In Osaka.", None),
        ("customer:42", "In Lisbon.", Some("u2")),
        ("customer:42", "In Lisbon.", Some("u1")),
    ] {
        let saved = api.post("/v1/memories", json!({ "text": text, "about": about, "user_id": user })).await?;
        notes.push(saved["id"].as_str().unwrap().to_owned());
    }
    let mut streams = [
        Subscription::open(&api, "?about=customer:042&user_id=u1").await?,
        Subscription::open(&api, "?user_id=u1").await?,
        Subscription::open(&bound, "?about=customer:42").await?,
    ];
    for id in [43, 42] {
        let lines = world.feed.lines(&[world.set("customers", id, "city = 'Faro'").await?]);
        api.post("/v1/feeds/crm/records", lines).await?;
    }
    assert_eq!(streams[0].next_named("stale").await?["entity"], "customer:42");
    api.until(STALE, |page| page["total"] == 3).await?;
    for stream in &mut streams {
        assert_eq!(stream.next_named("memory").await?["memory"], notes[2]);
    }
    for (api, query, expected) in [
        (&api, "&about=customer:43", vec![&notes[0]]),
        (&api, "&user_id=u2", vec![&notes[1]]),
        (&bound, "", vec![&notes[2], &notes[0]]),
    ] {
        let page = api.get(&format!("{STALE}{query}")).await?;
        assert_eq!(page["total"], expected.len());
        assert_eq!(ids(&page), expected);
    }
    assert_eq!(bound.try_get("/v1/changes?user_id=u2").await?.status, 403);
    for query in ["freshness=fresh", "freshness=stale&state=expired", "freshness=stale&as_of=2026-01-01T00:00:00Z"] {
        assert_eq!(api.try_get(&format!("/v1/memories?{query}")).await?.status, 400, "{query}");
    }
    Ok(())
}

#[tokio::test]
async fn a_truncate_and_an_expiry_dirty_memories_though_they_name_no_entity() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let soon = now() + std::time::Duration::from_secs(2);
    let expiring = world.remember(json!({ "text": "On leave.", "expires_at": soon })).await?;
    world.api.until(STALE, |page| ids(page) == [&expiring]).await?;
    let id = world.note("ticket:881", "It is solved.").await?;
    until_gauge(&world.api, "driftline_queued_memories", 0.0).await?;
    world.sql("DELETE FROM tickets").await?;
    world.feed.push(&[world.feed.event("t", "tickets", Value::Null)]).await?;
    world.api.until(STALE, |page| ids(page) == [&id, &expiring]).await.map(drop)
}

#[tokio::test]
async fn another_replica_takes_the_index_over_and_builds_it_again_after_a_gap_in_the_log() -> Result<()> {
    let forgetful = |config: String| config.replace("max_connections", "log_retention = '1s'\nmax_connections");
    let mut world = World::start_with(STORAGE, "reader", forgetful).await?;
    let id = world.note("customer:42", "Lives in Lisbon.").await?;
    let mut stream = Subscription::open(&world.api, "").await?;
    let (_, _, place) = stream.next().await?;
    world.service.process.kill().await?;

    let ingest = Driftline::start_as("ingest", &world.config).await?;
    world.feed.api = ingest.api.clone();
    world.change("customers", 42, "city = 'Porto'").await?;
    let store = driftline_store::Store::open(&world.store_url, 1, false).await?;
    let (place, changed) = (place.unwrap().parse().unwrap(), store.head().await?);
    let is_pruned = async || {
        world.feed.beat().await?;
        ensure!(store.tail(place, 1).await.is_err() && store.tail(changed, 1).await.is_err());
        Ok(())
    };
    eventually("the log to lose the change", PATIENCE, is_pruned).await?;
    let next = Driftline::start_as("api", &world.config).await?;
    next.api.until(STALE, |page| ids(page) == [&id]).await.map(drop)
}

#[tokio::test]
async fn a_change_with_very_many_dependents_lists_and_tells_them_all() -> Result<()> {
    const COUNT: usize = 1100;
    let world = World::start_with(STORAGE, "feed", |config| config).await?;
    let line =
        |n: usize| json!({ "text": format!("Depot n{n} is in Lisbon."), "about": "customer:42" }).to_string() + "\n";
    world.api.post("/v1/import", (0..COUNT).map(line).collect::<String>()).await?;
    let is_grounded = |page: &Value| page["results"].as_array().unwrap().iter().all(|it| it["mentions"][0].is_object());
    world.api.until("/v1/memories?limit=700&on_stale=flag", is_grounded).await?;
    until_gauge(&world.api, "driftline_queued_memories", 0.0).await?;

    let mut stream = Subscription::open(&world.api, "").await?;
    world.change("customers", 42, "city = 'Porto'").await?;
    let mut told = std::collections::HashSet::new();
    while told.len() < COUNT {
        told.insert(stream.next_named("memory").await?["memory"].to_string());
    }
    assert_eq!(world.api.get(STALE).await?["total"], COUNT);
    Ok(())
}
