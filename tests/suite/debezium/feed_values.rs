//! Values come from the events, and the source is never queried.

use anyhow::Result;
use serde_json::json;

use super::pipeline::Pipeline;

#[tokio::test]
async fn feed_values_follow_every_kind_of_change() -> Result<()> {
    let crm = Pipeline::start().await?;
    let ticket = async |id: u32| crm.api.look(&format!("ticket/{id}")).await;
    let first = ticket(881).await?;
    assert_eq!([&first["freshness"], &first["fields"]["status"]["value"]], ["fresh", "open"]);
    assert_eq!(first["fields"]["refund"]["value"].to_string(), "60419.76");
    assert_eq!(ticket(883).await?["freshness"], "gone");

    let long = "long ".repeat(4000);
    crm.change(&format!("INSERT INTO tickets VALUES (883, 'new', 1, '{long}'); DELETE FROM tickets WHERE id = 882"))
        .await?;
    let inserted = ticket(883).await?;
    assert_eq!([&inserted["freshness"], &inserted["fields"]["body"]["value"]], ["fresh", &long]);
    assert_eq!(ticket(882).await?["freshness"], "gone");

    // The body is stored out of line, so this event has a placeholder for it.
    crm.change("UPDATE tickets SET status = 'solved' WHERE id = 883").await?;
    let updated = ticket(883).await?;
    assert_eq!([&updated["freshness"], &updated["fields"]["status"]["value"]], ["fresh", "solved"]);
    assert_eq!(updated["fields"]["body"]["value"], long);
    assert_eq!(updated["fields"]["body"]["watermark"], inserted["fields"]["body"]["watermark"]);

    crm.change("UPDATE tickets SET id = 900 WHERE id = 883").await?;
    assert_eq!(ticket(883).await?["freshness"], "gone");
    let moved = &ticket(900).await?["fields"];
    assert_eq!([&moved["status"]["freshness"], &moved["status"]["value"]], ["fresh", "solved"]);
    assert_eq!([&moved["body"]["freshness"], &moved["body"]["reason"]], ["unverified", "placeholder"]);
    assert_eq!(moved["body"].get("value"), None);

    crm.change("TRUNCATE tickets; INSERT INTO tickets VALUES (901, 'open', 2, 'Again')").await?;
    assert_eq!([&ticket(881).await?["freshness"], &ticket(900).await?["freshness"]], ["gone", "gone"]);
    assert_eq!(ticket(901).await?["freshness"], "fresh");
    assert_eq!(crm.api.source_reads().await?, 0);
    crm.finish().await
}

#[tokio::test]
async fn a_resync_asks_for_a_snapshot_which_shows_a_row_deleted_unseen() -> Result<()> {
    let crm = Pipeline::start_unwatched().await?;
    crm.sql("ALTER PUBLICATION dbz_publication SET (publish = 'insert, update, truncate')").await?;
    crm.change("DELETE FROM tickets WHERE id = 882").await?;
    assert_eq!(crm.api.look("ticket/882").await?["freshness"], "fresh", "the feed should have missed the delete");

    crm.api.post("/v1/feeds/crm/resync", json!({})).await?;
    crm.until("/v1/knowledge/ticket/882", |answer| answer["freshness"] == "gone").await?;
    crm.catch_up().await?;
    let kept = crm.api.look("ticket/881").await?;
    assert_eq!([&kept["freshness"], &kept["fields"]["status"]["value"]], ["fresh", "open"]);
    let snapshots = crm.api.metric("driftline_doubts_total", &[r#"type="ticket""#, r#"cause="snapshot""#]).await?;
    assert_eq!(snapshots, 2.0, "the connector's first, and the one asked for");

    crm.change("UPDATE tickets SET status = 'solved'").await?;
    let streamed = crm.api.look("ticket/881").await?;
    assert_eq!([&streamed["freshness"], &streamed["fields"]["status"]["value"]], ["fresh", "solved"]);
    crm.api.look("customer/42").await?;
    crm.until("/v1/knowledge/customer/42?on_stale=flag", |answer| answer["fields"]["plan"]["basis"] == "feed").await?;
    crm.finish().await
}
