//! Export, import and seeding (M6).

use anyhow::Result;
use driftline_tests::service::Api;
use driftline_tests::world::{Storage, World};
use reqwest::Method;
use serde_json::{Value, json};

use crate::STORAGE;

async fn export(api: &Api, query: &str) -> Result<String> {
    Ok(api.request(Method::GET, &format!("/v1/export{query}")).send().await?.error_for_status()?.text().await?)
}

async fn import(api: &Api, query: &str, text: &str) -> Result<Value> {
    let mut counts = api.post(&format!("/v1/import{query}"), text).await?["imported"].take();
    counts.as_object_mut().into_iter().for_each(|counts| counts.retain(|_, count| *count != 0));
    Ok(counts)
}

async fn texts(api: &Api, query: &str) -> Result<Vec<String>> {
    let page = api.get(&format!("/v1/memories{query}")).await?;
    let mut texts: Vec<_> = page["results"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|memory| memory["text"].as_str().map(String::from))
        .collect();
    texts.sort();
    Ok(texts)
}

/// On Postgres this is the way from SQLite to Postgres.
#[tokio::test]
async fn an_export_imported_into_an_empty_store_gives_the_same_entries_and_histories() -> Result<()> {
    let (old, new) = (World::start(Storage::Sqlite).await?, World::start(STORAGE).await?);
    let pin = json!([{ "entity": "customer:42", "field": "plan", "observed": "Growth" }]);
    let first = old.remember(json!({ "text": "May want SSO. \0🙂", "depends_on": pin, "confidence": 0.3, "ambiguous": true, "user_id": "u1" })).await?;
    old.api.post(&format!("/v1/memories/{first}/confirm"), json!({ "provenance": { "ref": "call:1" } })).await?;
    let second = old.remember(json!({ "text": "Wants SSO.", "supersedes": first, "depends_on": pin })).await?;
    let derived =
        old.remember(json!({ "text": "Offer it.", "user_id": "u1", "depends_on": [{ "memory": second }] })).await?;
    old.api.post(&format!("/v1/memories/{derived}/retract"), json!({ "reason": "too soon" })).await?;
    old.remember(json!({ "text": "Scraped.", "provenance": { "origin": "web" } })).await?;
    old.api.post("/v1/memories", r#"{"text":"Exact.","metadata":{"n":9007199254740993.000000001}}"#).await?;

    let file = old.folder.join("memories.jsonl");
    old.service.cli(&["export", file.to_str().unwrap()]).await?;
    assert_eq!(new.service.cli(&["import", file.to_str().unwrap()]).await?, "Imported: 4 created, 1 revised.");
    let exported = std::fs::read_to_string(&file)?;
    assert_eq!(export(&new.api, "").await?, exported);
    assert_eq!(
        new.memory(&format!("{first}/history")).await?["acts"],
        old.memory(&format!("{first}/history")).await?["acts"]
    );
    assert_eq!(
        (texts(&new.api, "").await?, &new.memory(&second).await?["freshness"]),
        (vec!["Exact.".into(), "Wants SSO.".into()], &json!("fresh"))
    );
    assert_eq!(import(&new.api, "?mode=replace", &exported).await?, json!({ "unchanged": 5 }));
    Ok(())
}

#[tokio::test]
async fn edits_to_a_markdown_export_become_revisions_and_hedges_survive() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let pin = json!([{ "entity": "customer:42", "field": "plan", "observed": "Growth" }]);
    let hedged = json!({ "text": "May want SSO.", "about": "customer:42", "depends_on": pin, "kind": "inference", "confidence": 0.4, "ambiguous": true });
    let id = world.remember(hedged).await?;
    for text in [
        "Wrong.",
        "- a list\n\n# not a heading\n> inference · id 1\n```\n\\code",
        "--",
        "  1. padded \r\n\tand tabbed ",
    ] {
        world.remember(json!({ "text": text, "user_id": "u · 1" })).await?;
    }
    let markdown = export(&world.api, "?format=markdown").await?;
    assert!(
        markdown.contains(
            "## customer:42\n\n- May want SSO.\n  > inference · confidence 0.4 · ambiguous · conditional · id "
        ),
        "{markdown}"
    );
    assert_eq!(import(&world.api, "?mode=replace", &markdown.replace('\n', "\r\n")).await?, json!({ "unchanged": 5 }));

    let wrong = markdown.lines().position(|line| line == "- Wrong.").unwrap();
    let kept: Vec<_> =
        markdown.lines().enumerate().filter(|(n, _)| ![wrong, wrong + 1].contains(n)).map(|(_, line)| line).collect();
    let edited = kept.join("\n").replace("want SSO", "want SCIM") + "\n- Pays by invoice.\n";
    let counts = json!({ "created": 1, "revised": 1, "unchanged": 3, "retracted": 1 });
    assert_eq!(import(&world.api, "?mode=replace&dry_run=true", &edited).await?, counts);
    assert_eq!(import(&world.api, "?mode=replace", &edited).await?, counts);
    assert_eq!(import(&world.api, "?mode=replace", &edited).await?, json!({ "unchanged": 5 }));
    let revised = world.memory(&format!("{id}/history")).await?["results"][1].take();
    assert_eq!(
        (&revised["text"], &revised["confidence"], &revised["ambiguous"]),
        (&json!("May want SCIM."), &json!(0.4), &json!(true))
    );
    assert_eq!(revised["depends_on"][0]["observed"], "Growth");
    assert_eq!(texts(&world.api, "?about=customer:42").await?, ["May want SCIM.", "Pays by invoice."]);
    Ok(())
}

#[tokio::test]
async fn seeding_from_agents_md_and_from_mem0_is_idempotent() -> Result<()> {
    let world = World::start(STORAGE).await?;
    let seed = "\u{feff}---\nname: notes\n---\n# Support\r\n\r\nBe brief.\n\n## Tests\n* Run them first\n  * all of them\n1. Then lint\n\nBuild with:\n```\n# comment\n- make\n```\n";
    let file = world.folder.write("AGENTS.md", seed)?;
    let seed = async || world.service.cli(&["import", file.to_str().unwrap()]).await;
    assert_eq!(seed().await?, "Imported: 4 created.");
    assert_eq!(
        texts(&world.api, "").await?,
        [
            "Support: Be brief.",
            "Support: Tests: Build with:\n```\n# comment\n- make\n```",
            "Support: Tests: Run them first\n* all of them",
            "Support: Tests: Then lint"
        ]
    );
    let last = world.api.get("/v1/memories").await?["results"][0].take();
    assert_eq!(last["provenance"]["ref"], "AGENTS.md#Tests");
    world.api.post(&format!("/v1/memories/{}/retract", last["id"].as_str().unwrap()), "").await?;
    assert_eq!(seed().await?, "Imported: 4 unchanged.");

    let mem0 = json!({ "results": [{ "id": "m1", "memory": "Is vegetarian", "hash": "x", "user_id": "ana", "metadata": null, "categories": ["food"] }] });
    assert_eq!(import(&world.api, "", &format!("{mem0:#}")).await?, json!({ "created": 1 }));
    assert_eq!(import(&world.api, "?format=mem0", &mem0["results"].to_string()).await?, json!({ "unchanged": 1 }));
    assert_eq!(
        world.api.get("/v1/memories?user_id=ana").await?["results"][0]["metadata"],
        json!({ "categories": ["food"] })
    );
    Ok(())
}

#[tokio::test]
async fn a_replace_for_one_user_touches_nobody_else_and_a_malformed_one_changes_nothing() -> Result<()> {
    let world = World::start(STORAGE).await?;
    for (text, user) in [("Old", json!("u1")), ("Other", json!("u2")), ("Shared", Value::Null)] {
        world.remember(json!({ "text": text, "user_id": user })).await?;
    }
    let (before, own) = (export(&world.api, "").await?, export(&world.api, "?user_id=u1").await?);
    let good = [r#"{"text":"A","subject":"s","kind":"preference"}"#, r#"{"text":"B"}"#, r#"{"text":"C"}"#];
    let faults = [
        r#"{"text":"cut"#,
        r#"{"text":""}"#,
        r#"{"text":"x","user_id":"u2"}"#,
        "[1]",
        r#"{"text":"x","subject":"s","kind":"inference"}"#,
    ];
    // The last fault shows only inside the transaction, after earlier lines have been applied.
    for (fault, place) in
        faults.into_iter().flat_map(|fault| (1..=3).map(move |place| (fault, place))).chain([(faults[0], 0)])
    {
        let mut lines = good.to_vec();
        lines.insert(place, fault);
        let reply = world.api.try_post("/v1/import?mode=replace&user_id=u1", lines.join("\n")).await?;
        assert!(
            reply.status == 400 && reply.body["detail"].to_string().contains(&format!("line {}:", place + 1)),
            "{}",
            reply.body
        );
        assert_eq!(export(&world.api, "").await?, before);
    }
    assert_eq!(world.api.try_post("/v1/import?mode=replace&user_id=u1", "\n").await?.status, 400);

    assert_eq!(
        import(&world.api, "?mode=replace&user_id=u1", &good.join("\n")).await?,
        json!({ "created": 3, "retracted": 1 })
    );
    assert_eq!(texts(&world.api, "").await?, ["A", "B", "C", "Other", "Shared"]);
    import(&world.api, "?mode=replace&user_id=u1", &own).await?;
    assert_eq!(texts(&world.api, "").await?, ["Old", "Other", "Shared"]);
    Ok(())
}

#[tokio::test]
async fn a_replace_that_is_interrupted_at_any_point_is_all_or_nothing() -> Result<()> {
    let mut world = World::start(STORAGE).await?;
    let lines =
        |round: u32| (0..40).map(|n| json!({ "text": format!("{round}-{n}") }).to_string() + "\n").collect::<String>();
    let began = std::time::Instant::now();
    import(&world.api, "?mode=replace", &lines(0)).await?;
    let (whole, mut interrupted) = (began.elapsed(), 0);
    for round in 1..=12 {
        let (api, body) = (world.api.clone(), lines(round));
        let attempt = tokio::spawn(async move { api.post("/v1/import?mode=replace", body).await });
        // The pause places the fault. Whatever it hits, the result must be whole.
        tokio::time::sleep(whole * (round - 1) / 8).await;
        if round % 2 == 0 {
            attempt.abort();
        } else {
            world.service.process.kill().await?;
            world.service.start_again().await?;
        }
        let confirmed = attempt.await.is_ok_and(|reply| reply.is_ok());
        let now = texts(&world.api, "").await?;
        let kept = now[0].split('-').next().unwrap();
        assert!(now.len() == 40 && now.iter().all(|text| text.split('-').next() == Some(kept)), "{now:?}");
        assert!(!confirmed || kept == round.to_string());
        interrupted += u32::from(kept != round.to_string());
    }
    assert!(interrupted > 0);
    Ok(())
}

#[tokio::test]
async fn a_replace_keeps_to_the_scope_of_its_export_and_is_no_way_out_of_quarantine() -> Result<()> {
    let world = World::start(STORAGE).await?;
    world.remember(json!({ "text": "Of 42.", "about": "customer:42" })).await?;
    world.remember(json!({ "text": "Of 43.", "about": "customer:43" })).await?;
    let scoped = export(&world.api, "?format=markdown&about=customer:43").await?;
    assert_eq!(import(&world.api, "?mode=replace", &scoped).await?, json!({ "unchanged": 1 }));

    let held =
        world.remember(json!({ "text": "Scraped.", "user_id": "u1", "provenance": { "origin": "web" } })).await?;
    world.api.post(&format!("/v1/memories/{held}/retract"), "").await?;
    let forged = format!("# x\n- Scraped.\n  > observation · id {held}\n");
    assert_eq!(world.api.try_post("/v1/import?mode=replace&user_id=u1", forged).await?.status, 400);
    let derived = world
        .api
        .post("/v1/memories", json!({ "text": "So.", "user_id": "u1", "provenance": { "lineage": [held] } }))
        .await?;
    assert_eq!(derived["outcome"], "quarantined");
    assert_eq!(world.api.try_post("/v1/import?mode=replace", "# x\n{\"text\":\"cut").await?.status, 400);
    assert_eq!(texts(&world.api, "").await?, ["Of 42.", "Of 43."]);
    Ok(())
}

#[tokio::test]
async fn an_imported_line_revises_the_last_entry_of_a_chain_that_has_several() -> Result<()> {
    let world = World::start(STORAGE).await?;
    for year in [2130, 2131, 2132] {
        let line = json!({ "text": "Call back.", "user_id": "ana", "expires_at": format!("{year}-01-01T00:00:00Z") });
        world.api.post("/v1/import?format=jsonl", line).await?;
    }
    assert_eq!(
        world.api.get("/v1/memories?user_id=ana").await?["results"][0]["expires_at"],
        "2132-01-01T00:00:00.000000Z"
    );
    Ok(())
}
