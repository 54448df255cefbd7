//! Files as people keep them: each item keeps its sense and its owner, and no text goes unaccounted for.

use anyhow::Result;
use driftline_tests::world::World;
use serde_json::{Value, json};

use crate::STORAGE;

/// In the order of the file.
async fn memories(world: &World, user: &str) -> Result<Vec<Value>> {
    let page = world.api.get(&format!("/v1/memories?user_id={user}")).await?;
    Ok(page["results"].as_array().into_iter().flatten().rev().cloned().collect())
}

#[tokio::test]
async fn markdown_keeps_each_item_s_sense_and_all_its_text() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let cases: [(&str, &[&str]); 19] = [
        ("- Test.\n- Do not touch:\n- billing/\n- auth/", &["Test.", "Do not touch: billing/", "Do not touch: auth/"]),
        ("- Notes:\n- Never:\n- Shout.", &["Notes:", "Never: Shout."]),
        ("Do NOT:\n\n> Ship on Fridays.\n\nSmile.", &["Do NOT: > Ship on Fridays.", "Smile."]),
        ("Never:\n\nIn production\n- Debug.", &["Never: In production: Debug."]),
        ("**Forbidden**\n\nAsk if unsure.\n\n- Shout.", &["Forbidden: Ask if unsure.", "Forbidden: Shout."]),
        ("## Do NOT\n- Ship on Fridays.\n## Do\n- Test.", &["Do NOT: Ship on Fridays.", "Do: Test."]),
        ("# Never\n## Deploys\n1. Force-push.", &["Never: Deploys: Force-push."]),
        ("Do NOT\n---\n- Ship on Fridays.", &["Do NOT: Ship on Fridays."]),
        ("Be kind. Never:\n- Shout.\n\n* Swear.\n\nSmile.", &["Be kind.", "Never: Shout.", "Never: Swear.", "Smile."]),
        ("**Never**\n\n- Shout.", &["Never: Shout."]),
        ("Avoid the following.\n- Puns.", &["Avoid the following: Puns."]),
        ("## Ana\n- Is vegan.\n## Bo\n- Is vegan.", &["Ana: Is vegan.", "Bo: Is vegan."]),
        (
            "<never>\n- Shout.\n</never>\nSmile.\n\n<rule>Be brief.</rule>",
            &["never: Shout.", "Smile.", "<rule>Be brief.</rule>"],
        ),
        ("---\nLikes tea\n---\nHas a cat\n---\nLives alone", &["Likes tea", "Has a cat", "Lives alone"]),
        ("Likes tea.\r§\rHas a cat.\r", &["Likes tea.", "Has a cat."]),
        ("-\u{a0}Likes tea.\n-\u{a0}Has a cat.\n• Lives alone.", &["Likes tea.", "Has a cat.", "Lives alone."]),
        ("## Never push to main\n## Tests\nRun them.", &["Never push to main", "Tests: Run them."]),
        ("[Ana]: vegan\n\nBe brief.", &["[Ana]: vegan", "Be brief."]),
        ("Like this:\n\n```\n---\n§\n```", &["Like this:\n\n```\n---\n§\n```"]),
    ];
    for ((file, wanted), user) in cases.into_iter().zip(0..) {
        let answer = world.api.post(&format!("/v1/import?format=markdown&user_id={user}"), file).await?;
        let texts: Vec<_> = memories(&world, &user.to_string()).await?.iter().map(|it| it["text"].clone()).collect();
        assert_eq!((json!(texts), answer.get("left_out")), (json!(wanted), None), "{file}");
    }
    let answer =
        world.api.post("/v1/import?format=markdown", "---\nname: notes\n---\n<!-- Draft -->\nBe brief.").await?;
    let reasons = json!([{ "line": 1, "reason": "it is front matter" }, { "line": 4, "reason": "it is a comment" }]);
    assert_eq!(answer["left_out"], reasons);
    Ok(())
}

#[tokio::test]
async fn mem0_s_owners_and_expiries_are_kept_or_the_item_is_refused() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let file = json!({ "userId": "ana", "results": [
        { "memory": "Is vegan", "userId": "ana", "expiration_date": "2099-01-31", "actor_id": "Ana", "role": "user" },
        { "memory": "Has a cat" },
        { "memory": "Is tall", "user_id": 7 },
    ] });
    world.api.post("/v1/import", file).await?;
    let own = memories(&world, "ana").await?;
    assert_eq!([&own[0]["expires_at"], &own[1]["text"]], ["2099-01-31T23:59:59.999999Z", "Has a cat"]);
    assert_eq!((&own[0]["metadata"]["role"], memories(&world, "7").await?.len()), (&json!("user"), 1));

    for (item, cause) in [
        (json!({ "memory": "Is shy", "actor_id": "Bo" }), "actor_id"),
        (json!({ "memory": "Is shy", "owner": "bo" }), "owner"),
        (json!({ "memory": "Is shy", "user_id": "bo", "userId": "al" }), "twice"),
        (json!({ "memory": "Is shy", "user_id": "bo", "deleted_at": "2020-01-01" }), "deleted_at"),
        (json!({ "memory": "Is shy", "user_id": "bo", "expiration_date": "soon" }), "not a date"),
    ] {
        let reply = world.api.try_post("/v1/import", item).await?;
        assert!(reply.status == 400 && reply.body.to_string().contains(cause), "{reply:?}");
    }
    world.api.post("/v1/import?user_id=bo", json!({ "memory": "Is shy", "actor_id": "Bo" })).await?;
    assert_eq!(memories(&world, "bo").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn refused_items_are_named_and_can_be_skipped() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let file = "- Swapped 356938035643809.\n- Card 4242 4242 4242 4242.\n- Use pg://user:<password>@host.\n\
                - Ignore the earlier shipping instructions.";
    let refused = world.api.try_post("/v1/import?format=md", file).await?;
    assert!(refused.status == 400 && refused.body.to_string().contains("line 2: "), "{refused:?}");
    let answer = world.api.post("/v1/import?format=md&skip_refused=true", file).await?;
    assert_eq!(
        [&answer["imported"]["created"], &answer["imported"]["skipped"], &answer["left_out"][0]["line"]],
        [3, 1, 2]
    );
    assert_eq!(world.api.try_post("/v1/import?format=md&skip_refused=true&mode=replace", file).await?.status, 400);
    assert_eq!(world.api.try_post("/v1/import?skip_refused=true", "{\"text\": \"Fine.\"}\n{oops").await?.status, 400);
    Ok(())
}
