//! A replica that is already serving, and a new one that migrates their store and serves beside it.
//!
//! The first is the program at `DRIFTLINE_RELEASED_BIN`, which `tests/run rollout` builds. Without that, it is this one.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use driftline_tests::service::{Api, Driftline};
use driftline_tests::world::{Feed, Storage, World};
use futures::future::try_join_all;
use serde_json::{Value, json};

const ROUNDS: i64 = 40;
const RACERS: usize = 6;

async fn world_of_the_earlier_program(values: &str) -> Result<World> {
    let mut world = World::before_feed(Storage::Postgres, values, |config| config).await?;
    let unmigrated = Storage::Postgres.create(&world.folder).await?;
    world.config = world.config.replace(&world.store_url, &unmigrated);
    world.store_url = unmigrated;
    let program = std::env::var_os("DRIFTLINE_RELEASED_BIN").map(PathBuf::from);
    world.service = Driftline::start_program(program, &[], "all", &world.config).await?;
    world.api = world.service.api.clone();
    world.feed = Feed::new(world.api.clone(), "crm");
    world.snapshot(&["customers", "tickets"]).await?;
    world.settle().await?;
    Ok(world)
}

fn token(write: &Value) -> Result<&str> {
    write["receipt"]["token"].as_str().context("no receipt")
}

/// Changes the credit, and requires both replicas to flag a memory of the last one and to vouch only for the new.
async fn change_and_look(world: &World, replicas: [&Api; 2], credit: i64) -> Result<()> {
    let on_credit = json!([{ "entity": "customer:42", "field": "credit" }]);
    let note = json!({ "text": "Has credit.", "user_id": format!("u{credit}"), "depends_on": on_credit });
    replicas[1].post("/v1/memories", note).await?;
    world.change("customers", 42, &format!("credit = {credit}")).await?;
    world.settle().await?;
    let later = replicas[0].post("/v1/memories", json!({ "text": format!("Round {credit}.") })).await?;
    for api in replicas {
        let answer = api.look(&format!("customer/42?user_id=u{credit}&after={}", token(&later)?)).await?;
        let field = &answer["fields"]["credit"];
        ensure!(field["freshness"] == "fresh" && field["value"] == credit, "{answer}");
        ensure!(answer["memories"][0]["freshness"] == "stale", "{answer}");
    }
    Ok(())
}

/// Several writers on both replicas revise one entry at once. Returns the one revision that was made.
async fn race_to_revise(replicas: [&Api; 2], latest: &Value) -> Result<Value> {
    let revise = |n: usize| {
        let revision = json!({ "text": format!("Revision {n} of {latest}."), "supersedes": latest });
        replicas[n % 2].try_post("/v1/memories", revision)
    };
    let mut replies = try_join_all((0..RACERS).map(revise)).await?;
    replies.retain(|reply| reply.status != 409);
    ensure!(replies.len() == 1 && replies[0].status == 201, "{replies:?}");
    Ok(replies[0].body["id"].clone())
}

#[tokio::test]
async fn two_releases_share_a_store_with_no_failure_no_false_answer_and_no_fork() -> Result<()> {
    for values in ["reader", "feed"] {
        let mut world = world_of_the_earlier_program(values).await?;
        let old = world.api.clone();
        let mut latest =
            old.post("/v1/memories", json!({ "text": "In Osaka.", "about": "customer:43" })).await?["id"].clone();
        let during_the_migration = async {
            for credit in 1..10 {
                change_and_look(&world, [&old, &old], credit).await?;
            }
            anyhow::Ok(())
        };
        let (new, ()) = tokio::try_join!(Driftline::start(&world.config), during_the_migration)?;

        for round in 0..ROUNDS {
            let replicas = if round % 2 == 0 { [&old, &new.api] } else { [&new.api, &old] };
            world.feed.api = replicas[round as usize / 2 % 2].clone();
            let race = race_to_revise(replicas, &latest);
            (latest, ()) = tokio::try_join!(race, change_and_look(&world, replicas, 10 + round))?;
        }

        for (eraser, witness, id) in [(&old, &new.api, 42), (&new.api, &old, 43)] {
            witness.look(&format!("customer/{id}")).await?;
            let erased = eraser.post("/v1/erase", json!({ "entity": format!("customer:{id}") })).await?;
            let answer = witness.look(&format!("customer/{id}?user_id=u10&after={}", token(&erased)?)).await?;
            assert_eq!((&answer["reason"], &answer["memories"]), (&json!("erased"), &json!([])));
        }
        assert!(!world.has_stored("Osaka").await?);
    }
    Ok(())
}
