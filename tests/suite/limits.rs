//! Past each limit comes a clear refusal, probes still answer, and the service recovers.

use anyhow::{Result, ensure};
use driftline_tests::service::{Api, Driftline, PATIENCE, Reply};
use driftline_tests::stack::eventually;
use driftline_tests::world::{Storage, World};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// A write that has sent `sent` bytes of its body, and lacks the last two.
async fn unfinished(api: &Api, sent: usize) -> Result<TcpStream> {
    let mut stream = TcpStream::connect(api.url.trim_start_matches("http://")).await?;
    let head = format!(
        "POST /v1/memories HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
        sent + 2
    );
    stream.write_all(format!("{head}{:x<sent$}", r#"{"text":""#).as_bytes()).await?;
    Ok(stream)
}

async fn until_status(status: u16, ask: impl AsyncFn() -> Result<Reply>) -> Result<Reply> {
    let probe = async || {
        let reply = ask().await?;
        ensure!(reply.status == status, "{reply:?}");
        Ok(reply)
    };
    eventually("that status", PATIENCE, probe).await
}

#[tokio::test]
async fn a_full_replica_sheds_finishes_what_it_took_and_recovers() -> Result<()> {
    for (limit, value) in [("concurrent_requests", 2), ("buffered_bytes", 2020), ("connections", 3)] {
        let service = Driftline::start(&format!("limits.{limit} = {value}")).await?;
        let held = [unfinished(&service.api, 1000).await?, unfinished(&service.api, 1001).await?];
        let is_full = |metrics: &serde_json::Value| metrics.to_string().contains("driftline_requests_in_flight 2");
        service.api.until("/metrics", is_full).await?;

        // Each on a connection of its own.
        let stranger = || Api::new(service.api.url.clone());
        let search = async || stranger()?.try_post("/v1/memories/search", json!({ "query": "x".repeat(100) })).await;
        let refused = until_status(503, search).await?;
        assert_eq!((&refused.body["code"], refused.headers["retry-after"].to_str()?), (&json!("overloaded"), "1"));
        assert!(refused.body["detail"].to_string().contains(limit), "{refused:?}");
        stranger()?.get("/readyz").await?;
        assert!(stranger()?.metric("driftline_requests_shed_total", &[limit]).await? >= 1.0);

        for mut stream in held {
            let mut answer = String::new();
            stream.write_all(br#""}"#).await?;
            stream.read_to_string(&mut answer).await?;
            assert!(answer.starts_with("HTTP/1.1 201"), "{limit}: {answer}");
        }
        until_status(200, search).await?;
    }
    Ok(())
}

#[tokio::test]
async fn one_key_s_connections_do_not_shut_another_out() -> Result<()> {
    let service = Driftline::start("limits.connections = 16").await?;
    let greedy = service.cli(&["keys", "create", "--name", "greedy"]).await?;
    let modest = service.cli(&["keys", "create", "--name", "modest"]).await?;
    until_status(401, async || service.api.try_get("/v1/memories").await).await?;
    let connection = |key| anyhow::Ok(Api::new(service.api.url.clone())?.with_key(key));
    until_status(200, async || connection(&modest)?.try_get("/v1/memories").await).await?;

    let mut held = Vec::new();
    let refused = loop {
        let api = connection(&greedy)?;
        let reply = api.try_get("/v1/memories").await?;
        held.push(api);
        if reply.status != 200 || held.len() > 20 {
            break reply;
        }
    };
    assert!(refused.body["detail"].to_string().contains("limits.connections"), "{refused:?}");
    connection(&modest)?.get("/v1/memories").await?;
    Ok(())
}

#[tokio::test]
async fn one_key_s_rate_does_not_touch_another_s() -> Result<()> {
    let service = Driftline::start("limits.rate_per_key = 2").await?;
    let busy = service.api.with_key(&service.cli(&["keys", "create"]).await?);
    let quiet = service.api.with_key(&service.cli(&["keys", "create"]).await?);
    let refused = until_status(429, async || busy.try_get("/v1/status").await).await?;
    assert_eq!((&refused.body["code"], refused.headers["retry-after"].to_str()?), (&json!("rate_limited"), "1"));
    quiet.get("/v1/status").await?;
    until_status(200, async || busy.try_get("/v1/status").await).await.map(drop)
}

#[tokio::test]
async fn a_body_that_is_too_large_or_too_deep_is_refused_and_nothing_is_saved() -> Result<()> {
    let service = Driftline::start("limits.buffered_bytes = 100000").await?;
    let nested = |depth| format!(r#"{{"text":"a","metadata":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    for (body, status, cause) in [(nested(30_000), 400, "recursion limit"), (nested(50_000), 413, "buffered_bytes")] {
        let refused = service.api.try_post("/v1/memories", body).await?;
        assert!(refused.status == status && refused.body["detail"].to_string().contains(cause), "{refused:?}");
    }
    assert_eq!(service.api.get("/v1/memories").await?["results"], json!([]));
    service.api.post("/v1/memories", nested(100)).await.map(drop)
}

#[tokio::test]
async fn a_stalled_upload_fills_the_buffer_for_its_own_key_only_and_needs_the_scope_first() -> Result<()> {
    let service = Driftline::start("limits.buffered_bytes = 10000").await?;
    let key = async |scopes| service.cli(&["keys", "create", "--scopes", scopes]).await;
    let (reader, staller, quiet) = (key("read").await?, key("read,write").await?, key("read").await?);
    let search =
        async |key: &str| service.api.with_key(key).try_post("/v1/memories/search", json!({ "query": "x" })).await;
    until_status(401, async || search("wrong").await).await?;
    let upload = async |key: &str, sent: usize| {
        let mut stream = TcpStream::connect(service.api.url.trim_start_matches("http://")).await?;
        let head = format!("POST /v1/import HTTP/1.1\r\nauthorization: Bearer {key}\r\ncontent-length: 10000\r\n\r\n");
        stream.write_all(format!("{head}{:sent$}", "").as_bytes()).await?;
        anyhow::Ok(stream)
    };

    let mut status = [0; 12];
    upload(&reader, 0).await?.read_exact(&mut status).await?;
    assert_eq!(&status, b"HTTP/1.1 403");
    let _stalled = upload(&staller, 9999).await?;
    service.api.until("/metrics", |metrics| metrics.to_string().contains("driftline_requests_in_flight 1")).await?;
    until_status(503, async || search(&staller).await).await?;
    assert_eq!(search(&quiet).await?.status, 200);
    Ok(())
}

#[tokio::test]
async fn too_many_fields_or_too_large_an_answer_is_refused_with_the_cause() -> Result<()> {
    let world = World::start(Storage::Sqlite).await?;
    let batch = async |lookups: Vec<_>| world.api.try_post("/v1/knowledge/batch", json!({ "lookups": lookups })).await;
    let naming = |count| vec![json!({ "entity": "customer:42", "fields": vec!["plan"; count] })];
    assert_eq!(batch(naming(2000)).await?.ok()?["results"][0]["fields"]["plan"]["value"], "Growth");
    let refused = batch(naming(2001)).await?;
    assert!(refused.status == 400 && refused.body["detail"].to_string().contains("the most is 2000"), "{refused:?}");

    world.remember(json!({ "text": "Long.", "about": "customer:42", "metadata": ["word ".repeat(20_000)] })).await?;
    batch(vec![json!({ "entity": "customer:42" }); 10]).await?.ok()?;
    let refused = batch(vec![json!({ "entity": "customer:42" }); 1000]).await?;
    assert!(refused.status == 400 && refused.body["detail"].to_string().contains("64 MiB"), "{refused:?}");
    Ok(())
}

#[tokio::test]
async fn a_batch_that_repeats_a_list_too_large_to_cache_is_refused() -> Result<()> {
    let world = World::start(Storage::Sqlite).await?;
    let transcript = "hello there ".repeat(41_000);
    for n in 0..20 {
        world
            .remember(json!({ "text": format!("Note {n}"), "about": "customer:42", "metadata": [transcript] }))
            .await?;
    }
    let lookups = vec![json!({ "entity": "customer:42" }); 1000];
    let refused = world.api.try_post("/v1/knowledge/batch", json!({ "lookups": lookups })).await?;
    assert!(refused.status == 400 && refused.body["detail"].to_string().contains("128 MiB"), "{refused:?}");
    Ok(())
}

#[tokio::test]
async fn the_largest_relation_is_listed_from_the_store_once_for_each_change() -> Result<()> {
    let many = "WITH RECURSIVE n (id) AS (SELECT 1000 UNION ALL SELECT id + 1 FROM n WHERE id < 10999)
                INSERT INTO tickets SELECT id, 44, 'open' FROM n;";
    let world = World::with_schema(Storage::Sqlite, "feed", many, |config| config).await?;
    world.snapshot(&["customers", "tickets"]).await?;
    world.settle().await?;
    let count = async |terms: &str| {
        let page = world.api.look(&format!("customer/44/tickets?limit=1&on_stale=refuse{terms}")).await?;
        anyhow::Ok(page["count"].clone())
    };
    let open = r#"&where={"status":"open"}"#;
    assert_eq!((count("").await?, count(open).await?), (json!(10_000), json!(10_000)));

    world.change("tickets", 1000, "status = 'solved'").await?;
    world.settle().await?;
    assert_eq!((count("").await?, count(open).await?), (json!(10_000), json!(9999)));

    // Another listing would now find no children.
    let store = sqlx::SqlitePool::connect(&world.store_url).await?;
    assert!(sqlx::query("DELETE FROM links").execute(&store).await?.rows_affected() >= 10_000);
    assert_eq!(count("").await?, 10_000);
    Ok(())
}

#[tokio::test]
async fn a_read_of_an_id_that_never_existed_is_not_stored() -> Result<()> {
    let mut world = World::start(Storage::Sqlite).await?;
    assert_eq!(world.api.look("customer/7").await?["freshness"], "gone");
    world.api.look("customer/42").await?;
    world.service.process.terminate().await?;
    let store = sqlx::SqlitePool::connect(&world.store_url).await?;
    assert_eq!(sqlx::query_scalar::<_, String>("SELECT id FROM reads").fetch_all(&store).await?, ["42"]);
    Ok(())
}
