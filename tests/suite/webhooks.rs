//! `POST /v1/feeds/{source}`: Debezium Server's sink, and webhooks.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use driftline_tests::service::Api;
use driftline_tests::world::{World, now, time};
use serde_json::{Value, json};

use crate::STORAGE;

const FEED: &str = "/v1/feeds/crm";
const FORMAT: &str = "format = \"debezium\"\nheartbeat_table = \"cdc_heartbeat\"";

/// `feed` takes the place of the source's format.
async fn start(feed: &str) -> Result<World> {
    World::before_feed(STORAGE, "reader", |config| config.replace(FORMAT, feed)).await
}

async fn read(world: &World, entities: &[&str]) -> Result<()> {
    for entity in entities {
        assert_eq!(world.api.look(&format!("{entity}?max_age=0s")).await?["freshness"], "fresh", "{entity}");
    }
    Ok(())
}

/// Each entity's verdict, without touching the source.
async fn cached(world: &World, entities: &[&str]) -> Result<String> {
    let mut verdicts = Vec::new();
    for entity in entities {
        let answer = world.api.look(&format!("{entity}?on_stale=flag")).await?;
        verdicts.push(answer["freshness"].as_str().unwrap_or_default().to_owned());
    }
    Ok(verdicts.join(" "))
}

/// HMAC-SHA256 in base64, by another implementation than the one under test.
fn sign(world: &World, key: &str, message: &str) -> Result<String> {
    world.folder.write("message", message)?;
    let openssl = |args: &[&str]| {
        let output = Command::new("openssl").args(args).current_dir(world.folder.path()).output()?;
        ensure!(output.status.success(), "openssl {args:?} failed");
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    };
    openssl(&["dgst", "-sha256", "-hmac", key, "-binary", "-out", "tag", "message"])?;
    openssl(&["base64", "-in", "tag"])
}

const ALL: [&str; 3] = ["customer/42", "customer/43", "ticket/881"];

#[tokio::test]
async fn the_sink_is_an_ordered_feed_that_takes_batches_retries_and_tombstones() -> Result<()> {
    let world = World::before_feed(STORAGE, "feed", |config| config).await?;
    let rows = vec![("customers", world.row("customers", 42).await?), ("customers", world.row("customers", 43).await?)];
    let snapshot: Value = world.feed.snapshot(rows).into_iter().map(|event| event.payload).collect();
    assert_eq!(world.api.post(FEED, snapshot).await?["applied"], 2);
    let first = world.set("customers", 42, "plan = 'B'").await?.payload;
    let second = world.set("customers", 42, "plan = 'C'").await?.payload;
    let sink = world.api.with_header("x-debezium-__debezium.context.runid", "InJ1bi0xIg==");
    for event in [&first, &second, &world.delete("customers", 43).await?.payload] {
        assert_eq!(sink.post(FEED, event).await?["applied"], 1);
    }
    assert_eq!(sink.post(FEED, "").await?["skipped"], 1);
    assert_eq!(sink.post(FEED, &first).await?["redelivered"], 1);

    let beat_at = now();
    sink.post(FEED, world.feed.heartbeat_row().payload).await?;
    let plan = &world.api.look("customer/42").await?["fields"]["plan"];
    assert_eq!([&plan["value"], &plan["freshness"], &plan["basis"]], ["C", "fresh", "feed"]);
    assert!(time(&plan["as_of"])? >= beat_at - Duration::from_millis(2));
    assert_eq!(cached(&world, &["customer/43", "customer/99"]).await?, "gone gone");
    Ok(())
}

#[tokio::test]
async fn an_unreadable_body_from_the_sink_doubts_every_type_unless_it_names_its_table() -> Result<()> {
    let mut world = World::before_feed(STORAGE, "reader", |config| config).await?;
    let doubts = async |api: &Api, kind: &str, cause: &str| {
        api.metric("driftline_doubts_total", &[&format!("type=\"{kind}\""), &format!("cause=\"{cause}\"")]).await
    };
    // So far the sink has carried customers alone.
    let event = world.set("customers", 42, "plan = 'B'").await?;
    world.api.post(FEED, &event.payload).await?;
    assert_eq!(world.api.post(FEED, event.with("/op", "?").payload).await?["dead_letters"], 1);
    assert_eq!(doubts(&world.api, "ticket", "undecodable").await?, 0.0);
    assert_eq!(world.api.post(FEED, "{\"op\":").await?["dead_letters"], 1);
    for kind in ["customer", "ticket"] {
        assert_eq!(doubts(&world.api, kind, "undecodable").await?, 1.0, "{kind}");
    }
    let letters = world.api.get("/v1/feeds/crm/dead-letters").await?;
    assert_eq!([&letters["results"][0]["topic"], &letters["results"][1]["entity"]], ["(http)", "customer:42"]);

    // With no offsets to go by, a type that is added later is still known to have missed events.
    let added = "[entities.case]\nsource = 'crm'\ntable = 'tickets'\nkey = ['id']\nexpose = 'all'\n";
    world.service.reconfigure(|config| config + added).await?;
    assert!(world.api.get("/v1/status").await?.to_string().contains("mapping_changed"));
    Ok(())
}

#[tokio::test]
async fn a_signature_stands_in_for_a_key_and_a_bad_one_changes_nothing() -> Result<()> {
    let world = start(
        "format = 'zendesk'
        webhook = { secret = ['old', 'new'], aliases = { 'zen:event-type:ticket.*' = 'tickets' } }",
    )
    .await?;
    read(&world, &ALL).await?;
    let body = "\u{feff}{\"type\":\"zen:event-type:ticket.status_changed\",\"detail\":{\"id\":\"881\"}}";
    let signed = |key: &str, at: String| -> Result<Api> {
        let api = world.api.with_header("host", "hooks.example.com");
        let api = api.with_header("x-zendesk-webhook-signature", &sign(&world, key, &format!("{at}{body}"))?);
        Ok(api.with_header("x-zendesk-webhook-signature-timestamp", &at))
    };
    for (api, reason) in [
        (world.api.clone(), "missing"),
        (signed("wrong", now().to_string())?, "mismatch"),
        (signed("new", (now() - Duration::from_secs(600)).to_string())?, "expired"),
    ] {
        let reply = api.try_post(FEED, body).await?;
        assert_eq!((reply.status, &reply.body["code"]), (401, &json!("bad_signature")));
        assert_eq!(world.api.metric("driftline_bad_signatures_total", &[reason]).await?, 1.0);
    }
    assert_eq!(cached(&world, &ALL).await?, "fresh fresh fresh");

    for (key, status) in [("old", "open"), ("new", "pending")] {
        world.set("tickets", 881, &format!("status = '{status}'")).await?;
        assert_eq!(signed(key, now().to_string())?.post(FEED, body).await?["applied"], 1);
        assert_eq!(cached(&world, &ALL).await?, "fresh fresh stale");
        let field = &world.api.look("ticket/881").await?["fields"]["status"];
        assert_eq!([&field["value"], &field["freshness"], &field["basis"]], [status, "fresh", "read"]);
    }
    Ok(())
}

#[tokio::test]
async fn with_no_secret_the_feed_s_scope_is_needed() -> Result<()> {
    let world = start("format = 'jira'").await?;
    let body = json!({ "webhookEvent": "sprint_started" });
    assert_eq!(world.api.with_header("host", "hooks.example.com").try_post(FEED, &body).await?.status, 403);
    let reader = world.service.cli(&["keys", "create", "--scopes", "read"]).await?;
    let feeder = world.service.cli(&["keys", "create", "--scopes", "feed:crm"]).await?;
    let [reader, feeder] = [reader, feeder].map(|key| world.api.with_key(&key));
    feeder.until("/v1/status", Value::is_object).await?;
    assert_eq!(feeder.post(FEED, &body).await?["skipped"], 1);
    assert_eq!(reader.try_post(FEED, &body).await?.status, 403);
    assert_eq!(world.api.try_post(FEED, &body).await?.status, 401);
    Ok(())
}

#[tokio::test]
async fn events_only_say_what_to_read_again_whatever_their_time_and_order() -> Result<()> {
    let world = start("format = 'hubspot'").await?;
    let event =
        |name: &str, id: Value, at: Value| json!({ "subscriptionType": name, "objectId": id, "occurredAt": at });
    for at in [Value::Null, json!(1), json!(now().micros() / 1000 + 3_600_000)] {
        read(&world, &ALL).await?;
        let sent = now();
        // A delete that a restore has overtaken.
        let batch = json!([event("customers.deletion", json!("042"), at), event("deal.creation", json!(43), json!(1))]);
        let pushed = world.api.post(FEED, batch).await?;
        assert_eq!([&pushed["applied"], &pushed["skipped"]], [1, 1]);
        assert_eq!(cached(&world, &ALL).await?, "stale fresh fresh");
        let plan = &world.api.look("customer/42").await?["fields"]["plan"];
        assert_eq!(plan["freshness"], "fresh");
        assert!(time(&plan["as_of"])? >= sent + Duration::from_millis(42), "read before the change was visible");
    }
    assert_eq!(cached(&world, &["ticket/881"]).await?, "fresh");
    assert_eq!(world.api.look("ticket/881?on_stale=flag&max_age=1ms").await?["freshness"], "unverified");

    world.delete("customers", 43).await?;
    let merge = json!([{ "subscriptionType": "customers.merge", "objectId": 42, "mergedObjectIds": [43] }]);
    world.api.post(FEED, merge).await?;
    assert_eq!(cached(&world, &ALL).await?, "stale stale fresh");
    assert_eq!(world.api.look("customer/43").await?["freshness"], "gone");
    assert_eq!(world.api.metric("driftline_webhook_events_total", &["merge"]).await?, 1.0);
    Ok(())
}

#[tokio::test]
async fn an_overflow_or_an_unreadable_event_makes_its_type_stale_and_nothing_gone() -> Result<()> {
    let world = start("format = 'salesforce'").await?;
    let header = |change: &str| json!({ "ChangeEventHeader": { "entityName": "Tickets", "changeType": change, "recordIds": ["000000000000000AAA"] } });
    let watched = ["customer/42", "ticket/881", "ticket/900", "customer/42/tickets"];
    for (body, outcome, verdicts) in [
        (header("GAP_OVERFLOW"), "applied", "fresh stale stale stale"),
        (header("UPDATE"), "dead_letters", "fresh stale stale stale"),
        (json!("junk"), "dead_letters", "stale stale stale stale"),
    ] {
        for what in watched {
            world.api.look(what).await?;
        }
        assert_eq!(cached(&world, &watched).await?, "fresh fresh gone fresh");
        let sent = now();
        assert_eq!(world.api.post(FEED, body).await?[outcome], 1);
        assert_eq!(cached(&world, &watched).await?, verdicts);
        assert_ne!(world.api.look("ticket/881?on_stale=flag").await?["exists"], false);
        let status = &world.api.look("ticket/881").await?["fields"]["status"];
        assert_eq!([&status["value"], &status["freshness"]], ["solved", "fresh"]);
        assert!(time(&status["as_of"])? >= sent + Duration::from_millis(42), "read before the change was visible");
    }
    Ok(())
}

#[tokio::test]
async fn a_mapping_of_one_s_own_reads_kafka_records_and_gives_no_frontier() -> Result<()> {
    let world =
        start("format = 'webhook'\nwebhook = { events = '/all', type = '/kind', ids = '/ids', time = '/at' }").await?;
    let events = json!([{ "kind": "customers", "ids": [43], "at": now() }, { "kind": "tickets", "ids": "881" }]);
    let line = json!({ "topic": "events", "partition": 0, "offset": 5, "payload": { "all": events } });
    for _ in 0..2 {
        read(&world, &ALL).await?;
        assert_eq!(world.api.post("/v1/feeds/crm/records", &line).await?["applied"], 1);
        assert_eq!(cached(&world, &ALL).await?, "fresh stale stale");
    }
    assert_eq!(world.api.metric("driftline_frontier_lag_seconds", &[]).await?, f64::INFINITY);
    Ok(())
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let reader = "reader.url = 'sqlite://crm.db'\n";
    let entity = "[entities.a]\nsource = 's'\ntable = 'a'\nkey = ['id']\nexpose = 'all'\n";
    for (source, problem) in [
        ("format = 'jira'".into(), "sources.s: has no reader"),
        (format!("{reader}format = 'jira'\n{entity}values = 'feed'"), "entities.a.values: webhooks"),
        (format!("{reader}format = 'jira'\nheartbeat_table = 'b'"), "heartbeat_table: webhooks"),
        (format!("{reader}format = 'webhook'"), "no mapping"),
        (format!("{reader}format = 'webhook'\nwebhook.ids = 'id'"), "not a JSON pointer"),
        (format!("{reader}format = 'hubspot'\nwebhook.secret = 'hunter2!'"), "public_url: is missing"),
        (format!("{reader}format = 'jira'\nwebhook.secret = ''"), "secret: is empty"),
        (format!("{reader}format = 'jira'\nwebhook.signature = 'zendesk'"), "add secret"),
        ("format = 'debezium'\nwebhook.secret = 'hunter2!'".into(), "secret: is not base64"),
        ("format = 'debezium'\nwebhook.ids = '/id'".into(), "ids: unknown key"),
        (
            format!("{reader}format = 'jira'\nwebhook.secret = 's'\nkafka = {{ brokers = 'b:1', topics = 't' }}"),
            "not signed",
        ),
    ] {
        let text = format!("[sources.s]\n{source}");
        let report = driftline::config::parse(&text, "d.toml", &|_| None).unwrap_err().to_string();
        assert!(report.contains(problem) && report.lines().count() == 1 && !report.contains("hunter2"), "{report}");
    }
}

#[tokio::test]
async fn flattened_rows_from_the_sink_are_taken_only_if_deletes_come_as_rows_too() -> Result<()> {
    let world = start(FORMAT).await?;
    let mut row = json!({ "id": 42, "plan": "Scale", "__op": "u", "__table": "customers", "__schema": "public" });
    assert_eq!(world.api.post(FEED, &row).await?["dead_letters"], 1);
    assert!(world.api.get("/v1/feeds/crm/dead-letters").await?.to_string().contains("drops deletes"));
    row["__deleted"] = "false".into();
    assert_eq!(world.api.post(FEED, &row).await?["applied"], 1);
    Ok(())
}
