//! MySQL, Debezium, Kafka and Driftline, which writes the heartbeat row itself.

use std::time::Duration;

use anyhow::Result;
use driftline_tests::streamed::{Database, Streamed};
use driftline_tests::world::{pass, time};

const SCHEMA: &str = "
    CREATE TABLE customers (id int PRIMARY KEY, plan varchar(20), city varchar(20));
    INSERT INTO customers VALUES (42, 'Growth', 'Lisbon')";

const ENTITIES: &str =
    r#"entities.customer = { source = "crm", table = "customers", key = "id", expose = "all", volatility = "slow" }"#;

#[tokio::test]
async fn an_update_marks_one_field_heartbeats_extend_the_rest_and_a_delete_is_gone() -> Result<()> {
    const FLAGGED: &str = "/v1/knowledge/customer/42?max_age=3s&on_stale=flag";
    let crm = Streamed::start(Database::MySql, SCHEMA, ENTITIES).await?;
    let api = &crm.service.api;
    let first = api.look("customer/42").await?;
    assert_eq!([&first["freshness"], &first["fields"]["plan"]["value"]], ["fresh", "Growth"]);

    pass(time(&first["as_of"])? + Duration::from_secs(3)).await?;
    let extended = crm.until(FLAGGED, |answer| answer["freshness"] == "fresh").await?;
    assert_eq!(extended["fields"]["plan"]["basis"], "feed");

    crm.change("UPDATE customers SET plan = 'Enterprise'").await?;
    let fields = &api.look("customer/42?on_stale=flag").await?["fields"];
    assert_eq!([&fields["plan"]["freshness"], &fields["plan"]["value"]], ["stale", "Growth"]);
    assert_eq!([&fields["city"]["freshness"], &fields["id"]["freshness"]], ["fresh", "fresh"]);
    assert_eq!(api.source_reads().await?, 1);
    let refreshed = api.look("customer/42").await?;
    assert_eq!([&refreshed["freshness"], &refreshed["fields"]["plan"]["value"]], ["fresh", "Enterprise"]);

    crm.change("DELETE FROM customers").await?;
    assert_eq!(api.look("customer/42?on_stale=flag").await?["freshness"], "stale");
    assert_eq!(api.look("customer/42").await?["freshness"], "gone");
    crm.finish().await
}
