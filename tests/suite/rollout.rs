//! Changing replicas and keys while clients keep asking.

mod beside;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use anyhow::{Result, ensure};
use driftline_tests::service::{Api, Driftline, PATIENCE};
use driftline_tests::stack::eventually;
use driftline_tests::world::{Storage, World};
use futures::future::try_join_all;
use serde_json::{Value, json};

/// Asks one replica and, if that fails in any way, the other.
async fn retrying_once(replicas: &[Api; 2], first: usize, ask: impl AsyncFn(&Api) -> Result<Value>) -> Result<Value> {
    match ask(&replicas[first % 2]).await {
        Ok(answer) => Ok(answer),
        Err(_) => ask(&replicas[(first + 1) % 2]).await,
    }
}

#[tokio::test]
async fn a_rolling_restart_fails_no_request_that_is_retried_once_and_loses_no_write() -> Result<()> {
    let mut world = World::start(Storage::Postgres).await?;
    let mut other = Driftline::start(&world.config).await?;
    let (replicas, sent, done) = ([world.api.clone(), other.api.clone()], AtomicUsize::new(0), AtomicBool::new(false));
    let client = async || {
        let mut saved = Vec::new();
        while !done.load(SeqCst) {
            let n = sent.fetch_add(1, SeqCst);
            let answer = retrying_once(&replicas, n, async |api| api.look("customer/42?max_age=0s").await).await?;
            ensure!(answer["freshness"] == "fresh", "{answer}");
            let write = async |api: &Api| {
                api.with_header("idempotency-key", &n.to_string())
                    .post("/v1/memories", json!({ "text": n.to_string() }))
                    .await
            };
            saved.push(retrying_once(&replicas, n, write).await?["id"].to_string());
        }
        Ok(saved)
    };
    let more_traffic = async || {
        let goal = sent.load(SeqCst) + 40;
        let reached = async || {
            ensure!(sent.load(SeqCst) >= goal, "too few requests");
            Ok(())
        };
        eventually("traffic", PATIENCE, reached).await
    };
    let roll = async {
        for _ in 0..2 {
            for replica in [&mut world.service, &mut other] {
                more_traffic().await?;
                ensure!(replica.process.terminate().await?.success());
                replica.start_again().await?;
            }
        }
        more_traffic().await.map(|()| done.store(true, SeqCst))
    };
    let (saved, ()) = tokio::try_join!(try_join_all((0..8).map(|_| client())), roll)?;

    let export = other.api.get("/v1/export").await?;
    let stored = export
        .as_str()
        .unwrap()
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok()?.get("id").map(Value::to_string));
    assert_eq!(stored.collect::<BTreeSet<_>>(), saved.concat().into_iter().collect());
    Ok(())
}

#[tokio::test]
async fn a_draining_replica_is_not_ready_but_still_answers() -> Result<()> {
    let world =
        World::start_with(Storage::Postgres, "reader", |config| format!("server.drain_delay = '1h'\n{config}")).await?;
    world.service.process.signal(nix::sys::signal::Signal::SIGTERM)?;
    let unready = async || {
        ensure!(world.api.try_get("/readyz").await?.body["code"] == "draining");
        Ok(())
    };
    eventually("draining", PATIENCE, unready).await?;
    assert_eq!(Api::new(world.api.url.clone())?.look("customer/42").await?["freshness"], "fresh");
    Ok(())
}

#[tokio::test]
async fn rotation_and_revocation_reach_every_replica() -> Result<()> {
    let world = World::start(Storage::Postgres).await?;
    let other = Driftline::start_as("api", &world.config).await?;
    let old = other.cli(&["keys", "create", "--name", "support", "--scopes", "read", "--user-id", "u1"]).await?;
    let new = other.cli(&["keys", "rotate", &old]).await?;
    for api in [&world.api, &other.api] {
        for key in [&old, &new] {
            let caller = json!({ "name": "support", "tenant": "default", "scopes": ["read"], "user_id": "u1" });
            assert_eq!(api.with_key(key).get("/v1/status").await?["caller"], caller);
        }
    }
    other.cli(&["keys", "revoke", &old]).await?;
    for api in [&world.api, &other.api] {
        let refused = async || {
            ensure!(api.with_key(&old).try_get("/v1/status").await?.status == 401);
            Ok(())
        };
        eventually("the revocation", PATIENCE, refused).await?;
        api.with_key(&new).get("/v1/status").await?;
    }
    assert!(!other.try_cli(&["keys", "rotate", &old]).await?.status.success());
    Ok(())
}
