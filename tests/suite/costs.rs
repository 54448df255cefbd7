//! What a miss and a write ask of Postgres: round trips, and rows read. Nothing runs in the background here.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use driftline_core::{ByVolatility, Catalog, EntityType, Source, Timing, Transport, ValuesFrom};
use driftline_fields::{CacheSize, Fields, OnStale, Policy, Selection};
use driftline_knowledge::{Knowledge, Terms};
use driftline_memory::{Caller, Memories, Settings};
use driftline_store::{Store, now};
use driftline_tests::service::PATIENCE;
use driftline_tests::stack::{Postgres, TripCounter, eventually};
use futures::future::try_join_all;
use serde_json::json;
use sqlx::{Connection, Executor, PgConnection};

const CACHE: CacheSize = CacheSize(1 << 24);

/// With one connection, so that one session makes every plan.
async fn replica(url: &str) -> Result<Knowledge> {
    let feed = Some(Transport::Push);
    let source =
        Source { name: "crm".into(), tenant: "acme".into(), feed, heartbeat_table: None, timing: Timing::default() };
    let source = Arc::new(source);
    let ty = Arc::new(EntityType::new("customer", source.clone(), "customers", &["id"], ValuesFrom::Feed));
    let catalog = Catalog { sources: vec![source], types: vec![ty], lifetimes: ByVolatility::LIFETIMES };
    let store = Store::open(url, 1, true).await?;
    let fields = Fields::new(Arc::new(catalog), store.clone(), HashMap::new(), CACHE).await?;
    let memories = Memories::new(store.clone(), fields.clone(), Settings::default(), CACHE);
    Ok(Knowledge::new(store, fields, memories))
}

/// How many memories the answer has.
async fn look(replica: &Knowledge, id: usize) -> Result<usize> {
    let policy = Policy { max_age: None, on_stale: OnStale::Flag, started: now() };
    let terms = Terms { fields: Selection::All, policy, user_id: Some("u1".into()) };
    let lookup = terms.of(replica.fields.entity("acme", &format!("customer:{id}"))?);
    Ok(replica.lookup(&Caller::system("acme"), &[lookup]).await?.remove(0)?.memories.len())
}

async fn write(replica: &Knowledge, id: usize, text: String) -> Result<()> {
    let caller = Caller { tenant: "acme".into(), author: "support".into(), user_id: None, held_to: None };
    let entity = format!("customer:{id}");
    let on_plan = json!({ "entity": entity, "field": "plan", "observed": "Growth" });
    let new = serde_json::from_value(json!({ "text": text, "about": entity, "depends_on": [on_plan] }))?;
    replica.memories.write(&caller, new, None, now()).await?;
    Ok(())
}

#[tokio::test]
async fn a_miss_is_one_round_trip_and_many_writes_take_as_few_as_one() -> Result<()> {
    let postgres = Postgres::shared().await;
    let link = TripCounter::to(postgres.port()).await?;
    let url = postgres.fresh_database().await?.replace(&format!(":{}/", postgres.port()), &format!(":{}/", link.port));
    let replica = replica(&format!("{url}?sslmode=disable")).await?;
    write(&replica, 1, "The first.".into()).await?;
    replica.follower.catch_up().await?;

    link.take();
    assert_eq!((look(&replica, 1).await?, link.take()), (1, 1));
    assert_eq!((look(&replica, 1).await?, link.take()), (1, 0));
    try_join_all((2..34).map(|id| look(&replica, id))).await?;
    assert_eq!(link.take(), 1);

    write(&replica, 2, "Alone.".into()).await?;
    let alone = link.take();
    try_join_all((2..34).map(|id| write(&replica, id, "In a group.".into()))).await?;
    assert_eq!((alone, link.take()), (28, 28));
    Ok(())
}

/// Rows and index entries that sessions which have ended read.
async fn rows_read(db: &mut PgConnection) -> Result<i64> {
    let others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() \
                  AND backend_type = 'client backend' AND pid <> pg_backend_pid()";
    let db = tokio::sync::Mutex::new(db);
    let have_ended = async || {
        ensure!(sqlx::query_scalar::<_, i64>(others).fetch_one(&mut **db.lock().await).await? == 0);
        Ok(())
    };
    eventually("the replica's session to end", PATIENCE, have_ended).await?;
    let read = "SELECT ((SELECT sum(seq_tup_read) FROM pg_stat_user_tables) \
                + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes))::bigint";
    Ok(sqlx::query_scalar(read).fetch_one(db.into_inner()).await?)
}

const GROW: &str = "
    INSERT INTO marks SELECT 'acme', 'customer', n, '\\x00' FROM generate_series(1000, 21000) n;
    INSERT INTO reads SELECT 'acme', 'customer', n, 0, 0, '\\x00' FROM generate_series(1000, 21000) n;
    INSERT INTO entries SELECT 'acme', n, n, NULL, 'a', 0, n FROM generate_series(1000, 21000) n;
    INSERT INTO bodies SELECT 'acme', n, '\\x00' FROM generate_series(1000, 21000) n;
    INSERT INTO acts SELECT 'acme', n, 0, '\\x00' FROM generate_series(1000, 21000) n;
    INSERT INTO deps SELECT 'acme', n, 'customer:' || n FROM generate_series(1000, 21000) n;
    INSERT INTO chains SELECT 'acme', n, n, 'active', 'customer:' || n, '', '', '', '', '', 0 FROM generate_series(1000, 21000) n;
    INSERT INTO groundings SELECT 'acme', n, '\\x00' FROM generate_series(1000, 21000) n";

#[tokio::test]
async fn no_plan_of_a_miss_or_a_write_reads_a_table_that_has_grown_since() -> Result<()> {
    for statistics in ["", "ANALYZE"] {
        let url = Postgres::shared().await.fresh_database().await?;
        let replica = replica(&url).await?;
        let mut db = PgConnection::connect(&url).await?;
        write(&replica, 1, "The first.".into()).await?;
        db.execute(statistics).await?;
        for id in 2..12 {
            look(&replica, id).await?;
        }
        db.execute(GROW).await?;

        write(&replica, 1, "The second.".into()).await?;
        replica.follower.catch_up().await?;
        assert_eq!(look(&replica, 1).await?, 2);
        replica.store.close().await;
        db.close().await?;
        let read = rows_read(&mut PgConnection::connect(&url).await?).await?;
        assert!((1..1000).contains(&read), "{read} rows were read, with {statistics:?}");
    }
    Ok(())
}
