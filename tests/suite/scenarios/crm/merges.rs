//! Merges, by the route and by `merged_into`.

use anyhow::Result;
use driftline_tests::world::World;
use serde_json::json;

use super::{BOTH, change, crm, each, freshness, verify};

/// Memories of the loser: a promise, one that mentions its city, and one that depends on its plan.
async fn remember_loser(world: &World) -> Result<[String; 3]> {
    let on_plan = json!([{ "entity": "customer:44", "field": "plan" }]);
    Ok([
        world.note("customer:44", "Promised a $20 credit.").await?,
        world.note("customer:44", "Lives in Quito.").await?,
        world.remember(json!({ "text": "A small account.", "depends_on": on_plan })).await?,
    ])
}

async fn assert_merged(world: &World, [promise, city, plan]: &[String; 3]) -> Result<()> {
    world.api.until("/v1/knowledge/customer/43", |answer| each(&answer["memories"], "id").len() == 3).await?;
    let old = world.api.look("customer/44").await?;
    assert_eq!([&old["entity"], &old["merged_from"], &old["freshness"]], ["customer:43", "customer:44", "fresh"]);
    assert_eq!(each(&old["memories"], "id").len(), 3);
    assert_eq!(each(&world.api.look("customer/44/tickets").await?["results"], "entity"), ["ticket:883"]);
    let checked = verify(&world.api, json!({ "entity": "customer:44", "field": "city", "value": "Osaka" })).await?;
    assert_eq!([&checked["verdict"], &checked["merged_from"]], ["holds", "customer:44"]);

    let changes = json!([{ "entity": "customer:43", "field": "city", "was": "Quito", "now": "Osaka" }]);
    assert_eq!(world.memory(city).await?["changes"], changes);
    assert_eq!(freshness(world, plan).await?, "fresh");
    change(world, "customers", 43, "plan = 'Growth'").await?;
    world.api.until("/v1/memories?freshness=stale", |page| each(&page["results"], "id").contains(&&**plan)).await?;

    world.feed.push(&[world.delete("customers", 44).await?]).await?;
    world.settle().await?;
    world.api.post("/v1/memories/consolidate", json!({})).await?;
    let history = world.memory(&format!("{promise}/history")).await?;
    assert_eq!([&history["results"][0]["state"], &history["results"][0]["about"]], ["active", "customer:43"]);
    assert_eq!(each(&history["acts"], "action"), ["merge"]);
    let again =
        world.api.post("/v1/memories", json!({ "text": "Promised a $20 credit.", "about": "customer:44" })).await?;
    assert_eq!([&again["outcome"], &again["id"]], ["duplicate", promise]);
    Ok(())
}

#[tokio::test]
async fn a_merge_by_hand_moves_the_memories_and_the_old_id_leads_on() -> Result<()> {
    for values in BOTH {
        let world = crm(values).await?;
        let memories = remember_loser(&world).await?;
        let mut merge = json!({ "from": "customer:44", "into": "customer:43", "dry_run": true });
        assert_eq!(world.api.post("/v1/merge", &merge).await?["merged"]["memories"], 3);
        assert_eq!(world.api.look("customer/44").await?["entity"], "customer:44");
        merge["dry_run"] = false.into();
        assert_eq!(world.api.post("/v1/merge", &merge).await?["receipt"]["state"], "confirmed");
        assert_merged(&world, &memories).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_row_that_names_its_survivor_is_merged_though_it_is_soft_deleted_too() -> Result<()> {
    for values in BOTH {
        let world = crm(values).await?;
        let memories = remember_loser(&world).await?;
        change(&world, "customers", 44, "merged_into_id = 43, deleted_at = '2026-03-04'").await?;
        assert_merged(&world, &memories).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_merge_that_only_a_read_shows_counts_and_one_can_be_undone_in_the_source() -> Result<()> {
    let world = crm("reader").await?;
    let promise = world.note("customer:44", "Promised a $20 credit.").await?;
    world.set("customers", 44, "merged_into_id = 43").await?;
    assert_eq!(each(&world.api.look("customer/44?max_age=0s").await?["memories"], "id"), [&promise]);
    world.api.until("/v1/knowledge/customer/43", |answer| each(&answer["memories"], "id") == [&promise]).await?;

    change(&world, "customers", 43, "merged_into_id = 42").await?;
    assert_eq!(world.api.look("customer/44").await?["entity"], "customer:42");
    change(&world, "customers", 44, "merged_into_id = NULL").await?;
    assert_eq!(world.api.look("customer/44").await?["entity"], "customer:44");
    Ok(())
}

#[tokio::test]
async fn of_two_with_one_subject_the_newer_wins_and_users_merge_too() -> Result<()> {
    let world = crm("reader").await?;
    let name = |text: &str, user: &str| json!({ "text": text, "subject": "name", "user_id": user });
    let older = world.remember(name("Call her Bea.", "43")).await?;
    let newer = world.remember(name("Call her Beatriz.", "44")).await?;
    let answer = world.api.post("/v1/merge", json!({ "from": "customer:44", "into": "customer:43" })).await?;
    assert_eq!(answer["merged"], json!({ "memories": 1, "superseded": 1 }));
    assert_eq!(world.memory(&older).await?["superseded_by"], newer);

    world.api.post("/v1/merge", json!({ "from_user": "43", "into_user": "bea" })).await?;
    let hits = world.api.post("/v1/memories/search", json!({ "query": "Beatriz", "user_id": "bea" })).await?;
    assert_eq!(each(&hits["results"], "id"), [&newer]);

    let copy = crm("reader").await?;
    let export = world.api.get("/v1/export").await?;
    copy.api.post("/v1/import", export.as_str().unwrap_or_default()).await?;
    assert_eq!(each(&copy.api.get("/v1/memories?user_id=bea").await?["results"], "id"), [&newer]);
    Ok(())
}

#[tokio::test]
async fn a_merge_that_makes_no_sense_is_refused_and_an_erasure_covers_the_losers() -> Result<()> {
    let world = crm("reader").await?;
    world.api.post("/v1/merge", json!({ "from": "customer:44", "into": "customer:43" })).await?;
    for (from, into, cause) in [
        ("customer:42", "customer:042", "cannot be turned round"),
        ("customer:43", "customer:44", "cannot be turned round"),
        ("customer:44", "customer:42", "already"),
        ("customer:42", "customer:99", "does not exist"),
        ("customer:42", "ticket:881", "one type"),
    ] {
        let reply = world.api.try_post("/v1/merge", json!({ "from": from, "into": into })).await?;
        assert!(reply.status == 400 && reply.body.to_string().contains(cause), "{from} {into}: {reply:?}");
    }
    assert_eq!(world.api.post("/v1/erase", json!({ "entity": "customer:43" })).await?["erased"]["entities"], 2);
    Ok(())
}

#[tokio::test]
async fn a_cascade_covers_the_children_that_a_loser_still_has() -> Result<()> {
    let world = crm("reader").await?;
    world.note("comment:7003", "Is rude.").await?;
    world.api.post("/v1/merge", json!({ "from": "customer:43", "into": "customer:44" })).await?;
    let erased = world.api.post("/v1/erase", json!({ "entity": "customer:44", "cascade": true })).await?;
    assert_eq!(erased["erased"], json!({ "memories": 1, "revisions": 1, "entities": 4 }));
    Ok(())
}

#[tokio::test]
async fn a_survivor_that_does_not_exist_takes_no_memories() -> Result<()> {
    let world = crm("reader").await?;
    let stays = world.note("customer:44", "Promised a $20 credit.").await?;
    let moves = world.note("customer:43", "Promised a call.").await?;
    change(&world, "customers", 44, "merged_into_id = 999").await?;
    change(&world, "customers", 43, "merged_into_id = 42").await?;
    world.api.until(&format!("/v1/memories/{moves}"), |memory| memory["about"] == "customer:42").await?;
    assert_eq!(world.memory(&stays).await?["about"], "customer:44");
    Ok(())
}
