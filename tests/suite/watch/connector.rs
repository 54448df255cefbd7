//! The connector's settings, through `connect_url`.

use anyhow::Result;
use driftline_tests::stack::{Connect, Kafka, unique_name};
use driftline_tests::streamed::{Database, Options, Streamed, both_ways};
use reqwest::Method;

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
