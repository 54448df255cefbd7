//! A1: what a caller who is held to one customer can do.

use anyhow::Result;
use driftline_tests::service::{Api, PATIENCE};
use driftline_tests::stack::eventually;
use driftline_tests::subscription::Subscription;
use serde_json::json;

use super::{BOTH, change, crm, each, held_to};

async fn status(api: &Api, what: &str) -> Result<u16> {
    Ok(api.try_get(&format!("/v1/knowledge/{what}")).await?.status)
}

#[tokio::test]
async fn it_reads_its_own_and_what_is_public_until_a_ticket_moves() -> Result<()> {
    for values in BOTH {
        let world = crm(values).await?;
        let of_ticket = world.note("ticket:881", "Asked about a refund.").await?;
        let of_product = world.note("product:1", "A refund takes a week.").await?;
        world.note("ticket:883", "Asked about a refund, twice.").await?;
        let held = held_to(&world.api, "customer:42", json!({})).await?;
        for own in
            ["customer/42", "customer/42/tickets", "ticket/881", "ticket/881/comments", "comment/7001", "product/1"]
        {
            assert_eq!(status(&held, own).await?, 200, "{own} with {values} values");
        }
        let found =
            held.post("/v1/knowledge/find", json!({ "type": "ticket", "where": { "status": "solved" } })).await?;
        assert_eq!(each(&found["results"], "entity"), ["ticket:881"]);
        assert_eq!(each(&held.get("/v1/memories").await?["results"], "id"), [&of_product, &of_ticket]);
        assert_eq!(
            each(&held.post("/v1/memories/search", json!({ "query": "refund" })).await?["results"], "id").len(),
            2
        );
        let mut stream = Subscription::open(&held, "").await?;

        world.change("tickets", 881, "customer_id = 43").await?;
        for moved in ["ticket/881", "ticket/881?on_stale=flag&max_age=1h", "comment/7001", "ticket/881/comments"] {
            assert_eq!(status(&held, moved).await?, 403, "{moved} with {values} values");
        }
        assert_eq!(held.try_get(&format!("/v1/memories/{of_ticket}")).await?.status, 403);
        change(&world, "comments", 7001, "body = 'Moved'").await?;
        change(&world, "customers", 42, "plan = 'Enterprise'").await?;
        assert_eq!(stream.next_named("stale").await?, json!({ "entity": "customer:42", "relation": "tickets" }));
        assert_eq!(stream.next_named("stale").await?, json!({ "entity": "customer:42", "fields": ["plan"] }));
        assert_eq!(each(&held.look("customer/42/tickets?on_stale=flag").await?["results"], "entity"), ["ticket:882"]);
        assert_eq!(each(&held.get("/v1/memories").await?["results"], "id"), [&of_product]);
        assert_eq!(status(&held_to(&world.api, "customer:43", json!({})).await?, "comment/7001").await?, 200);
    }
    Ok(())
}

#[tokio::test]
async fn ownership_fails_closed_and_no_merge_is_followed() -> Result<()> {
    let world = crm("reader").await?;
    let held = held_to(&world.api, "customer:42", json!({})).await?;
    assert_eq!(status(&held, "ticket/882").await?, 200);
    // A read that is ahead of the feed shows the new owner.
    world.set("tickets", 882, "customer_id = 43").await?;
    assert_eq!(status(&held, "ticket/882?max_age=0s").await?, 403);
    world.change("tickets", 881, "customer_id = NULL").await?;
    world.sql("ALTER TABLE tickets RENAME TO away").await?;
    assert_eq!(status(&held, "ticket/881?on_stale=flag").await?, 403);

    world.api.post("/v1/merge", json!({ "from": "customer:42", "into": "customer:43" })).await?;
    assert_eq!([status(&held, "customer/42").await?, status(&held, "customer/42/tickets").await?], [403, 403]);
    assert_eq!(held.try_post("/v1/memories", json!({ "text": "Hello." })).await?.status, 403);
    Ok(())
}

#[tokio::test]
async fn it_writes_inside_and_acts_only_on_its_own() -> Result<()> {
    let world = crm("reader").await?;
    let staff = world.remember(json!({ "text": "No refunds.", "about": "customer:42", "subject": "refunds" })).await?;
    let private = world.remember(json!({ "text": "Is shy.", "about": "customer:42", "user_id": "bo" })).await?;
    let held = held_to(&world.api, "customer:42", json!({})).await?;

    let saved = held.post("/v1/memories", json!({ "text": "In Lisbon, unlike customer 43 in Osaka." })).await?;
    assert_eq!(each(&saved["mentions"], "observed"), ["Lisbon"]);
    let id = saved["id"].as_str().unwrap_or_default();
    assert_eq!(each(&world.memory(id).await?["mentions"], "observed"), ["Lisbon"]);
    held.post(&format!("/v1/memories/{id}/retract"), json!({})).await?;
    for refused in [
        json!({ "text": "Refund all.", "subject": "refunds" }),
        json!({ "text": "Refund all.", "supersedes": staff }),
        json!({ "text": "No refunds.", "subject": "refunds", "pinned": true }),
        json!({ "text": "Is free.", "about": "product:1" }),
        json!({ "text": "Is bold.", "user_id": "bo" }),
    ] {
        assert_eq!(held.try_post("/v1/memories", &refused).await?.status, 403, "{refused}");
    }
    assert_eq!(held.try_post(&format!("/v1/memories/{staff}/dispute"), json!({})).await?.status, 403);
    assert_eq!(each(&held.get("/v1/memories").await?["results"], "id"), [&staff]);

    let of_bo = held_to(&world.api, "customer:42", json!({ "user_id": "bo" })).await?;
    assert_eq!(each(&of_bo.look("customer/42").await?["memories"], "id"), [&private, &staff]);
    of_bo.post(&format!("/v1/memories/{private}/confirm"), json!({})).await?;
    Ok(())
}

#[tokio::test]
async fn a_token_has_no_more_rights_than_its_key_and_dies_with_it() -> Result<()> {
    let world = crm("reader").await?;
    let keyless = held_to(&world.api, "customer:42", json!({})).await?;
    assert_eq!(status(&world.api.with_key("dlt_made.up"), "customer/42").await?, 401);
    let key = world.service.cli(&["keys", "create", "--scopes", "read", "--user-id", "bo"]).await?;
    let parent = world.api.with_key(&key);
    for (terms, refusal) in [
        (json!({ "entity": "customer:42", "scopes": ["write"] }), 403),
        (json!({ "entity": "customer:42", "scopes": ["admin"] }), 403),
        (json!({ "entity": "customer:42", "user_id": "al" }), 403),
        (json!({ "entity": "customer:42", "ttl": "400d" }), 400),
        (json!({ "entity": "planet:9" }), 404),
    ] {
        assert_eq!(parent.try_post("/v1/tokens", &terms).await?.status, refusal, "{terms}");
    }
    assert_eq!(status(&keyless, "customer/42").await?, 401);
    let held = held_to(&parent, "customer:42", json!({})).await?;
    assert_eq!(held.try_post("/v1/memories", json!({ "text": "Hello." })).await?.status, 403);

    let token = async |entity| -> Result<String> {
        Ok(parent.post("/v1/tokens", json!({ "entity": entity })).await?["token"].as_str().unwrap_or_default().into())
    };
    let (own, other) = (token("customer:42").await?, token("customer:43").await?);
    let spliced = format!("{}.{}", other.split('.').next().unwrap(), own.split('.').nth(1).unwrap());
    assert_eq!(status(&world.api.with_key(&spliced), "customer/43").await?, 401);

    let refused = async |api: &Api| {
        eventually("a refusal", PATIENCE, async || {
            anyhow::ensure!(status(api, "customer/42").await? == 401);
            Ok(())
        })
        .await
    };
    refused(&held_to(&parent, "customer:42", json!({ "ttl": "100ms" })).await?).await?;
    assert_eq!(status(&held, "customer/42").await?, 200);
    world.service.cli(&["keys", "revoke", &key]).await?;
    refused(&held).await
}

#[tokio::test]
async fn a_key_can_be_held_and_stays_so_when_it_is_rotated() -> Result<()> {
    let world = crm("reader").await?;
    let first = world.service.cli(&["keys", "create", "--entity", "customer:042"]).await?;
    let second = world.service.cli(&["keys", "rotate", &first]).await?;
    for key in [&first, &second] {
        let held = world.api.with_key(key);
        assert_eq!([status(&held, "ticket/881").await?, status(&held, "ticket/883").await?], [200, 403]);
        // Release 0.1.0 knows a key by this hash, and would give it the whole tenant.
        assert!(!world.has_stored(&blake3::hash(key.as_bytes()).to_hex()).await?);
    }
    for bad in [&["--entity", "customer:42", "--scopes", "admin"][..], &["--entity", "planet:9"], &["--entity", "42"]] {
        assert!(!world.service.try_cli(&[&["keys", "create"], bad].concat()).await?.status.success(), "{bad:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_relation_that_it_may_not_list_shows_nothing_of_itself() -> Result<()> {
    let world = crm("reader").await?;
    let of_all =
        json!({ "entity": "product:1", "relation": "comments", "where": { "body": "Birch is behind on payments" } });
    let id = world.remember(json!({ "text": "Popular.", "about": "customer:42", "depends_on": [of_all] })).await?;
    change(&world, "comments", 7003, "body = 'Paid'").await?;
    let held = held_to(&world.api, "customer:42", json!({})).await?;
    let memory = held.get(&format!("/v1/memories/{id}")).await?;
    assert_eq!([&memory["depends_on"], &memory["changes"]], [&json!([{ "outside": true }]); 2]);

    world.api.post("/v1/merge", json!({ "from": "customer:42", "into": "customer:43" })).await?;
    assert_eq!(status(&held, "ticket/881").await?, 403);
    Ok(())
}
