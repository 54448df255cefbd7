//! The connector's settings, through `connect_url`.

use std::time::Duration;

use anyhow::Result;
use driftline_tests::stack::{Connect, Kafka, unique_name};
use driftline_tests::streamed::{Database, Options, Streamed, both_ways};
use driftline_tests::world::{now, pass};
use reqwest::Method;
use serde_json::json;

use super::{finds, health, read, vouched};

const SCHEMA: &str =
    "CREATE TABLE t (id int PRIMARY KEY, secret text, n int); INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)";

#[tokio::test]
async fn a_mask_and_a_tolerance_of_errors_are_allowed_for() -> Result<()> {
    let connector = vec![
        ("value.converter.schemas.enable", "false"),
        ("column.mask.with.8.chars", "public.t.secret"),
        ("slot.drop.on.stop", "false"),
    ];
    let options = Options { connector, watches_connector: true, ..Options::default() };
    let crm = Streamed::start_with(Database::Postgres, SCHEMA, &both_ways("t", ""), &options).await?;
    let api = &crm.service.api;
    finds(&crm, "public.t.secret is served, but masked").await?;
    read(&crm, "t/1").await?;
    crm.change("UPDATE t SET secret = 'c' WHERE id = 1").await?;
    let fields = api.look("t_reader/1?on_stale=flag").await?["fields"].take();
    assert_eq!([&fields["secret"]["freshness"], &fields["n"]["freshness"]], ["stale", "fresh"]);
    let fields = api.look("t_feed/1").await?["fields"].take();
    assert_eq!([&fields["secret"]["freshness"], &fields["n"]["freshness"]], ["unverified", "fresh"]);

    let (connect, path) = (Connect::shared().await?, format!("/connectors/{}/config", crm.name));
    let mut config = connect.request(Method::GET, &path, None).await?;
    config["errors.tolerance"] = "all".into();
    connect.request(Method::PUT, &path, Some(&config)).await?;
    finds(&crm, "set errors.tolerance=none").await?;
    health(&crm, "failing").await?;
    read(&crm, "t/2").await?;
    assert_eq!(vouched(&crm, "t/2").await?, [false, false]);
    crm.finish().await
}

#[tokio::test]
async fn a_table_that_is_routed_to_an_unread_topic_is_not_extended() -> Result<()> {
    let options =
        Options { connector: vec![("slot.drop.on.stop", "false")], watches_connector: true, ..Options::default() };
    let crm = Streamed::start_with(Database::Postgres, SCHEMA, &both_ways("t", ""), &options).await?;
    let (connect, path) = (Connect::shared().await?, format!("/connectors/{}/config", crm.name));
    let mut config = connect.request(Method::GET, &path, None).await?;
    config["transforms"] = "away".into();
    config["transforms.away.type"] = "org.apache.kafka.connect.transforms.RegexRouter".into();
    config["transforms.away.regex"] = r"(.*)\.public\.t".into();
    config["transforms.away.replacement"] = "other.$1_t".into();
    connect.request(Method::PUT, &path, Some(&config)).await?;
    finds(&crm, &format!("other.{}_t", crm.name)).await?;
    read(&crm, "t/1").await?;
    assert_eq!(vouched(&crm, "t/1").await?, [false, false]);
    crm.finish().await
}

#[tokio::test]
async fn a_slot_that_is_dropped_and_made_again_is_a_doubt() -> Result<()> {
    let connector =
        vec![("slot.drop.on.stop", "false"), ("slot.name", "{name}"), ("offset.mismatch.strategy", "trust_slot")];
    let options = Options { connector, watches_connector: true, ..Options::default() };
    let crm = Streamed::start_with(Database::Postgres, SCHEMA, &both_ways("t", ""), &options).await?;
    finds(&crm, "set offset.mismatch.strategy=trust_offset").await?;
    let connect = Connect::shared().await?;
    connect.stop_connector(&crm.name).await?;
    crm.sql(&format!("SELECT pg_drop_replication_slot('{}')", crm.name)).await?;
    crm.until("/v1/status", |status| status.to_string().contains("table_changed")).await?;

    // This read is later than that doubt, and still inside the gap.
    pass(now() + Duration::from_secs(2)).await?;
    crm.service.api.look("t_reader/1?max_age=0s").await?;
    crm.sql("UPDATE t SET n = 7 WHERE id = 1").await?;
    crm.sql(&format!("SELECT pg_create_logical_replication_slot('{}', 'pgoutput')", crm.name)).await?;
    connect.resume_connector(&crm.name).await?;
    assert_eq!(vouched(&crm, "t/1").await?, [false, false]);
    crm.finish().await
}

#[tokio::test]
async fn a_connector_of_another_database_on_the_same_topics_is_found() -> Result<()> {
    let options = Options { watches_connector: true, ..Options::default() };
    let crm = Streamed::start_with(Database::Postgres, SCHEMA, &both_ways("t", ""), &options).await?;
    let connect = Connect::shared().await?;
    let mut config = connect.request(Method::GET, &format!("/connectors/{}/config", crm.name), None).await?;
    let staging = unique_name("staging");
    config["name"] = staging.as_str().into();
    config["database.dbname"] = "postgres".into();
    config["topic.prefix"] = format!("{}.staging", crm.name).into();
    config["slot.name"] = staging.as_str().into();
    let stopped = json!({ "name": staging, "config": config, "initial_state": "STOPPED" });
    connect.request(Method::POST, "/connectors", Some(&stopped)).await?;
    finds(&crm, "come from several databases").await?;
    read(&crm, "t/1").await?;
    assert_eq!(vouched(&crm, "t/1").await?, [false, false]);
    connect.request(Method::DELETE, &format!("/connectors/{staging}"), None).await?;
    crm.finish().await
}

#[tokio::test]
async fn a_filtered_snapshot_does_not_show_the_other_rows_gone() -> Result<()> {
    let connector = vec![
        ("snapshot.select.statement.overrides", "public.t"),
        ("snapshot.select.statement.overrides.public.t", "SELECT * FROM t WHERE id = 1"),
    ];
    let options = Options { connector, watches_connector: true, ..Options::default() };
    let crm = Streamed::start_with(Database::Postgres, SCHEMA, &both_ways("t", ""), &options).await?;
    assert!(vouched(&crm, "t/1").await?[1]);
    assert_eq!(crm.service.api.look("t_feed/2").await?["freshness"], "unverified");
    crm.finish().await
}

#[tokio::test]
async fn a_table_that_is_named_with_its_database_gets_the_snapshot_that_is_asked_for() -> Result<()> {
    let (kafka, signals) = (Kafka::shared().await, unique_name("signals"));
    kafka.create_topic(&signals, 1).await?;
    let connector = vec![
        ("signal.enabled.channels", "kafka"),
        ("signal.kafka.bootstrap.servers", kafka.brokers()),
        ("signal.kafka.topic", &signals),
        ("signal.kafka.groupId", &signals),
        ("signal.poll.interval.ms", "200"),
    ];
    let signal = format!(r#"signal = {{ topic = "{signals}", connector = "{{name}}" }}"#);
    let options = Options { connector, source: vec![&signal], ..Options::default() };
    let entities = both_ways("t", "").replace(r#"table = "t""#, r#"table = "{name}.public.t""#);
    let crm = Streamed::start_with(Database::Postgres, SCHEMA, &entities, &options).await?;
    crm.change("ALTER TABLE t ALTER n TYPE int USING n + 10").await?;
    crm.until("/v1/knowledge/t_feed/2", |answer| answer["fields"]["n"]["value"] == 12).await?;
    crm.until("/v1/knowledge/t_feed/3", |answer| answer["freshness"] == "gone").await?;
    crm.finish().await
}

#[tokio::test]
async fn a_connect_that_cannot_be_reached_leaves_the_feed_as_it_is_and_the_status_says_so() -> Result<()> {
    let nobody = format!(r#"connect_url = "http://127.0.0.1:{}""#, driftline_tests::stack::free_port()?);
    let options = Options { source: vec![&nobody], ..Options::default() };
    let crm = Streamed::start_with(Database::Postgres, SCHEMA, &both_ways("t", ""), &options).await?;
    finds(&crm, "its settings cannot be read").await?;
    read(&crm, "t/1").await?;
    assert_eq!(vouched(&crm, "t/1").await?, [true, true]);
    crm.finish().await
}
