//! Search (M7).

use anyhow::Result;
use driftline_tests::world::World;
use serde_json::{Value, json};

use crate::STORAGE;

async fn search(world: &World, request: Value) -> Result<Vec<Value>> {
    Ok(world.api.post("/v1/memories/search", request).await?["results"].as_array().cloned().unwrap_or_default())
}

async fn texts(world: &World, request: Value) -> Result<Vec<String>> {
    Ok(search(world, request).await?.iter().filter_map(|hit| hit["text"].as_str().map(String::from)).collect())
}

#[tokio::test]
async fn search_stems_folds_accents_reads_chinese_and_japanese_and_has_no_syntax() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let notes = [
        "Was refunded twice.",
        "Señor Ibáñez prefers the café.",
        "客户需要增值税发票。",
        "請求書をメールで送る。",
        "The invoice was late.",
    ];
    for text in notes {
        world.remember(json!({ "text": text })).await?;
    }
    for (query, expected) in
        [("refunds", 0), ("IBANEZ cafe", 1), ("发票", 2), ("請求書", 3), ("\"invoices\" AND NOT (*) -- \0", 4)]
    {
        assert_eq!(texts(&world, json!({ "query": query })).await?, [notes[expected]], "{query}");
    }
    assert_eq!(texts(&world, json!({ "query": "?!" })).await?, [""; 0]);
    // On both stores: (ln 2.4 + ln 4) × 2.2 / 1.58125 for 3 terms of an average 9.6, then 0.9 for rank and for `unsourced`.
    let hits = search(&world, json!({ "query": "was twice" })).await?;
    assert_eq!([&hits[0]["text"], &hits[1]["text"]], [notes[0], notes[4]]);
    assert!((hits[0]["score"].as_f64().unwrap() - 2.5489).abs() < 0.001, "{}", hits[0]);
    Ok(())
}

#[tokio::test]
async fn search_is_scoped_before_it_is_ranked_and_finds_only_what_is_active() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let noise: String =
        (0..30).map(|n| json!({ "text": format!("email email {n}"), "user_id": "u2" }).to_string() + "\n").collect();
    world.api.post("/v1/import", noise).await?;
    let old = world.remember(json!({ "text": "Prefers fax to email.", "user_id": "u1" })).await?;
    world.remember(json!({ "text": "Prefers a phone call to email.", "supersedes": old })).await?;
    world
        .remember(json!({ "text": "Email from the web.", "user_id": "u1", "provenance": { "origin": "web" } }))
        .await?;

    assert_eq!(
        texts(&world, json!({ "query": "email fax", "user_id": "u1", "top_k": 1 })).await?,
        ["Prefers a phone call to email."]
    );
    assert_eq!(
        texts(&world, json!({ "query": "email", "user_id": "u1", "state": "quarantined" })).await?,
        ["Email from the web."]
    );
    assert_eq!(texts(&world, json!({ "query": "email" })).await?, [""; 0]);
    world.api.post("/v1/erase", json!({ "user_id": "u1" })).await?;
    assert_eq!(texts(&world, json!({ "query": "email", "user_id": "u1" })).await?, [""; 0]);

    let bound = world.api.with_key(&world.service.cli(&["keys", "create", "--user-id", "u1"]).await?);
    assert_eq!(bound.try_post("/v1/memories/search", json!({ "query": "email", "user_id": "u2" })).await?.status, 403);
    Ok(())
}

#[tokio::test]
async fn m7_every_hit_has_a_live_verdict_and_doubt_lowers_its_place() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let on = |text: &str, field: &str, confidence| json!({ "text": text, "confidence": confidence, "depends_on": [{ "entity": "customer:42", "field": field }] });
    for memory in [on("SSO one", "plan", 0.9), on("SSO two", "city", 0.8), on("SSO three", "city", 0.5)] {
        world.remember(memory).await?;
    }
    assert_eq!(texts(&world, json!({ "query": "sso" })).await?, ["SSO one", "SSO two", "SSO three"]);
    world.change("customers", 42, "plan = 'Enterprise'").await?;
    let last = search(&world, json!({ "query": "sso" })).await?.remove(2);
    assert_eq!([&last["text"], &last["freshness"], &last["changes"][0]["now"]], ["SSO one", "stale", "Enterprise"]);
    assert_eq!(texts(&world, json!({ "query": "sso", "on_stale": "refuse" })).await?, ["SSO two", "SSO three"]);
    Ok(())
}

#[tokio::test]
async fn metadata_and_dependencies_filter_before_the_limit_is_taken() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let slot = |tier: i64| json!({ "text": "Note one", "user_id": "u1", "subject": "slot", "metadata": { "tier": tier, "tags": ["a", "b"] } });
    let first = world.remember(slot(1)).await?;
    assert_eq!(world.remember(slot(1)).await?, first);
    assert_ne!(world.remember(slot(2)).await?, first);
    world.remember(json!({ "text": "Note two", "depends_on": [{ "entity": "customer:42", "field": "plan" }] })).await?;
    world.remember(json!({ "text": "Note note", "about": "customer:42", "metadata": { "tier": "2" } })).await?;

    for (metadata, expected) in [
        (json!({ "tier": 2.0, "tags": "b" }), &["Note one"][..]),
        (json!({ "tier": "2" }), &["Note note"]),
        (json!({ "tier": 1 }), &[]),
    ] {
        assert_eq!(
            texts(&world, json!({ "query": "note", "user_id": "u1", "metadata": metadata, "top_k": 1 })).await?,
            expected
        );
        let page = world.api.get(&format!("/v1/memories?limit=1&metadata={metadata}")).await?;
        assert_eq!(page["results"][0]["text"].as_str(), expected.first().copied());
    }
    assert_eq!(texts(&world, json!({ "query": "note", "user_id": "u1", "shared": false })).await?, ["Note one"]);
    let page = world.api.get("/v1/memories?limit=1&depends_on=customer:42").await?;
    assert_eq!((&page["results"][0]["text"], &page["next_cursor"]), (&json!("Note two"), &Value::Null));
    let ranged = json!({ "query": "note", "metadata": { "tier": { "$gt": 1 } } });
    assert_eq!(world.api.try_post("/v1/memories/search", ranged).await?.status, 400);
    Ok(())
}
