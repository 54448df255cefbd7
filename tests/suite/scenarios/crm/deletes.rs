//! `deleted_when`, `on_delete`, and erasing one memory.

use anyhow::Result;
use driftline_tests::world::{World, now};
use serde_json::json;

use super::{BOTH, TABLES, change, crm, crm_with, each, freshness, verify};

#[tokio::test]
async fn a_soft_deleted_row_is_gone_everywhere_and_can_come_back() -> Result<()> {
    for values in BOTH {
        let world = crm(values).await?;
        let find = json!({ "type": "ticket", "where": { "status": "solved" } });
        let claim = json!({ "entity": "ticket:881", "field": "status", "value": "solved" });
        let memory = world
            .remember(json!({ "text": "Done.", "depends_on": [{ "entity": "ticket:881", "field": "status" }] }))
            .await?;
        world.api.look("customer/42/tickets").await?;

        change(&world, "tickets", 881, "deleted_at = '2026-03-04T10:15:00Z'").await?;
        assert_eq!(world.api.look("ticket/881").await?["freshness"], "gone", "{values}");
        assert_eq!(each(&world.api.look("customer/42/tickets").await?["results"], "entity"), ["ticket:882"]);
        let found = world.api.post("/v1/knowledge/find", &find).await?;
        assert_eq!((&found["freshness"], &found["results"]), (&json!("fresh"), &json!([])));
        let checked = verify(&world.api, claim.clone()).await?;
        assert_eq!([&checked["verdict"], &checked["reason"]], ["contradicted", "deleted"]);
        assert_eq!(freshness(&world, &memory).await?, "gone");

        change(&world, "tickets", 881, "deleted_at = NULL").await?;
        assert_eq!(verify(&world.api, claim).await?["verdict"], "holds");
        assert_eq!(world.api.look("customer/42/tickets").await?["count"], 2);
        assert_eq!(freshness(&world, &memory).await?, "fresh");
    }
    Ok(())
}

#[tokio::test]
async fn a_flag_that_is_not_served_deletes_too_and_deleted_rows_take_no_room() -> Result<()> {
    let many = "ALTER TABLE tickets ADD removed BOOLEAN DEFAULT 0;
        WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 60)
        INSERT INTO tickets (id, customer_id, status, removed) SELECT id, 43, 'open', 1 FROM n;";
    let settings = "deleted_when = \"removed == true\"\nfields.removed = { exclude = true }\nfind_by = [[\"status";
    for values in BOTH {
        let edit =
            |config: String| config.replace("deleted_when = \"deleted_at != null\"\nfind_by = [[\"status", settings);
        let world = crm_with(values, many, edit).await?;
        let found = world
            .api
            .post("/v1/knowledge/find", json!({ "type": "ticket", "where": { "status": "open" }, "limit": 2 }))
            .await?;
        assert_eq!(
            (each(&found["results"], "entity"), &found["more"]),
            (vec!["ticket:883"], &json!(false)),
            "{values}"
        );
        assert_eq!(world.api.look("ticket/7").await?["freshness"], "gone");
    }
    Ok(())
}

#[tokio::test]
async fn a_find_compares_in_lower_case_where_find_by_says_so() -> Result<()> {
    for values in BOTH {
        let world = crm(values).await?;
        let find = json!({ "type": "customer", "where": { "email": "aCME@Example.com" } });
        assert_eq!(each(&world.api.post("/v1/knowledge/find", find).await?["results"], "entity"), ["customer:42"]);
    }
    Ok(())
}

async fn erasing(values: &str, statements: &str) -> Result<World> {
    let settings = "on_delete = \"erase\"\nerase_after = \"700ms\"\nmerged_into =";
    crm_with(values, statements, |config| config.replace("merged_into =", settings)).await
}

async fn is_kept(world: &World, memory: &str) -> Result<bool> {
    Ok(world.api.try_get(&format!("/v1/memories/{memory}")).await?.status == 200)
}

#[tokio::test]
async fn a_delete_erases_the_entity_and_its_user_after_a_while() -> Result<()> {
    for values in BOTH {
        let world = erasing(values, "").await?;
        world.note("customer:42", "Has a heart condition.").await?;
        world.remember(json!({ "text": "Takes warfarin.", "user_id": "42" })).await?;
        let other = world.note("customer:43", "Prefers email.").await?;
        world.feed.push(&[world.delete("customers", 42).await?]).await?;
        world.api.until("/v1/knowledge/customer/42", |answer| answer["reason"] == "erased").await?;
        let brief =
            world.api.post("/v1/context", json!({ "entities": ["customer:42"], "user_id": "42" })).await?.to_string();
        assert!(!brief.contains("heart") && !brief.contains("warfarin"), "{brief}");
        assert!(is_kept(&world, &other).await?);
    }
    Ok(())
}

#[tokio::test]
async fn what_only_looks_like_a_delete_erases_nothing() -> Result<()> {
    let rows = "WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 12)
                INSERT INTO customers (id, name) SELECT id, 'Someone' FROM n;";
    let before_it_was_set = now();
    let world = erasing("reader", rows).await?;
    let mut memories = Vec::new();
    for id in 1..=11 {
        memories.push(world.note(&format!("customer:{id}"), &format!("Likes tea, blend {id}.")).await?);
    }
    let event = |op, id: i64| {
        world.feed.event(op, "customers", json!({ "id": id, "merged_into_id": null, "deleted_at": null }))
    };

    // A key change: as one update, and as a delete and a create with no headers.
    world.sql("UPDATE customers SET id = id + 100 WHERE id IN (1, 2)").await?;
    world.feed.push(&[event("u", 101).with("/before", json!({ "id": 1 }))]).await?;
    let left = event("d", 2);
    let came = event("c", 102).with("/source/lsn", left.payload["source"]["lsn"].clone());
    world.feed.push(&[left, came]).await?;
    // A move between partitions, and a delete that is played again though the row is there.
    world.feed.push(&[event("d", 3)]).await?;
    world.feed.push(&[event("c", 3), event("d", 4)]).await?;
    // A merge by the source and one by hand, each followed by a delete.
    world.change("customers", 5, "merged_into_id = 43").await?;
    world.feed.push(&[world.delete("customers", 5).await?]).await?;
    world.feed.push(&[world.delete("customers", 6).await?]).await?;
    world.api.post("/v1/merge", json!({ "from": "customer:6", "into": "customer:43" })).await?;
    world.change("customers", 7, "deleted_at = '2026-03-04'").await?;
    // Deleted and then restored unseen, as a soft-deleted row.
    world.sql("UPDATE customers SET deleted_at = '2026-03-04' WHERE id = 8").await?;
    world.feed.push(&[event("d", 8)]).await?;
    world.feed.push(&[world.delete("customers", 9).await?.committed_at(before_it_was_set)]).await?;
    // Rows that go with a snapshot, a doubt and a truncate.
    world.sql("DELETE FROM customers WHERE id = 10").await?;
    world.snapshot(&TABLES).await?;
    world.api.post("/v1/feeds/crm/resync", json!({})).await?;
    world.sql("DELETE FROM customers WHERE id = 11").await?;
    world.feed.push(&[world.feed.event("t", "customers", json!(null))]).await?;

    // Chores are done in order, so by this one's turn the others have had theirs.
    world.feed.push(&[world.delete("customers", 12).await?]).await?;
    world.api.until("/v1/knowledge/customer/12", |answer| answer["reason"] == "erased").await?;
    for (memory, id) in memories.iter().zip(1..) {
        assert!(is_kept(&world, memory).await?, "customer {id}");
    }
    Ok(())
}

#[tokio::test]
async fn one_memory_is_erased_with_its_history_and_what_rests_on_it() -> Result<()> {
    let world = crm("reader").await?;
    let first = world.note("customer:42", "Has gout.").await?;
    let second = world.remember(json!({ "text": "Has gout, still.", "supersedes": first })).await?;
    let derived = world.remember(json!({ "text": "Offer a seat.", "depends_on": [{ "memory": second }] })).await?;
    let other = world.note("customer:42", "Prefers email.").await?;
    world.api.post("/v1/erase", json!({ "memory": first, "dry_run": true })).await?;
    assert!(is_kept(&world, &first).await?);

    let answer = world.api.post("/v1/erase", json!({ "memory": first })).await?;
    assert_eq!(answer["erased"], json!({ "memories": 2, "revisions": 3, "entities": 0 }));
    assert!(!is_kept(&world, &second).await? && !is_kept(&world, &derived).await?);
    assert_eq!(each(&world.api.look("customer/42").await?["memories"], "id"), [other]);
    assert!(!world.has_stored("gout").await?);
    assert_eq!(world.api.try_post("/v1/erase", json!({ "memory": first })).await?.status, 404);
    Ok(())
}

#[tokio::test]
async fn a_snapshot_whose_rows_share_no_position_or_time_proves_no_absence() -> Result<()> {
    let world = World::before_feed(crate::STORAGE, "feed", |config| config).await?;
    let rows = vec![("customers", world.row("customers", 42).await?), ("customers", world.row("customers", 43).await?)];
    for event in world.feed.snapshot(rows) {
        world.feed.push(&[event.with("/source/lsn", json!(null)).committed_at(now())]).await?;
    }
    world.settle().await?;
    assert_ne!(world.api.look("customer/42").await?["freshness"], "gone");
    Ok(())
}
