//! Schema changes, grants, timeouts and replicas.

use std::time::Duration;

use anyhow::{Result, ensure};
use driftline_core::Lag;
use driftline_readers::ReadError;
use driftline_tests::service::PATIENCE;
use driftline_tests::stack::{MySql, eventually};
use driftline_tests::world::now;
use sqlx::{Connection, MySqlConnection};

use super::{Crm, entity, open, read, values};

#[tokio::test]
async fn the_next_read_follows_a_change_of_schema() -> Result<()> {
    let crm = Crm::with("CREATE TABLE plans (id int PRIMARY KEY, a int); INSERT INTO plans VALUES (1, 2)").await?;
    let ty = entity("plans", &["id"]);
    for (change, expected) in [
        ("COMMENT 'as it was'", "a=2 id=1"),
        ("ADD b float DEFAULT 0.5", "a=2 b=0.5 id=1"),
        ("MODIFY b varchar(9)", r#"a=2 b="0.5" id=1"#),
        ("RENAME COLUMN a TO c", r#"b="0.5" c=2 id=1"#),
        ("DROP b, MODIFY id char(2)", r#"c=2 id="1""#),
    ] {
        crm.run(&format!("ALTER TABLE plans {change}")).await?;
        assert_eq!(values(&read(&crm.reader, &ty, &["1"]).await?), expected);
    }
    crm.run("RENAME TABLE plans TO plan").await?;
    let error = read(&crm.reader, &ty, &["1"]).await.unwrap_err().to_string();
    assert!(error.contains(r#"has no table "plans" (did you mean "plan"?)"#), "{error}");
    Ok(())
}

#[tokio::test]
async fn select_on_the_served_columns_is_enough_and_a_password_is_never_quoted() -> Result<()> {
    let crm = Crm::with("CREATE TABLE t (id int PRIMARY KEY, tax_id int); INSERT INTO t VALUES (1, 2)").await?;
    let user = &crm.name;
    crm.run(&format!("CREATE USER {user} IDENTIFIED BY 'hunter2'; GRANT SELECT (id) ON t TO {user}")).await?;
    let with = |password: &str| open(&crm.url.replace("root@", &format!("{user}:{password}@")), PATIENCE);
    let ty = entity(&format!("{}.t", crm.name), &["id"]);
    assert_eq!(values(&read(&with("hunter2")?, &ty, &["1"]).await?), "id=1");
    let refused = read(&with("hunter3")?, &ty, &["1"]).await;
    assert!(matches!(&refused, Err(ReadError::Unavailable(why)) if why.contains("denied") && !why.contains("hunter")));
    Ok(())
}

#[tokio::test]
async fn a_read_cannot_write() -> Result<()> {
    let crm = Crm::with(
        "CREATE TABLE visits (n int);
         CREATE FUNCTION visit() RETURNS int DETERMINISTIC BEGIN INSERT INTO visits VALUES (1); RETURN 1; END;
         CREATE VIEW v AS SELECT 1 AS id, visit() AS n",
    )
    .await?;
    let refused = read(&crm.reader, &entity("v", &["id"]), &["1"]).await;
    assert!(matches!(&refused, Err(ReadError::Mapping(why)) if why.contains("1792")), "{refused:?}");
    Ok(())
}

#[tokio::test]
async fn the_server_gives_up_a_read_that_timed_out() -> Result<()> {
    let crm = Crm::with(
        "CREATE TABLE t (id int PRIMARY KEY);
         INSERT INTO t WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r WHERE n < 999) SELECT n FROM r;
         CREATE VIEW endless AS SELECT 1 AS id, sum(a.id ^ b.id ^ c.id ^ d.id) AS n FROM t a, t b, t c, t d",
    )
    .await?;
    let (reader, ty) = (open(&crm.url, Duration::from_secs(1))?, entity("endless", &["id"]));
    eventually("a description", PATIENCE, async || Ok(reader.describe(&ty).await?)).await?;
    assert_eq!(read(&reader, &ty, &["1"]).await, Err(ReadError::Timeout));
    eventually("the query to end", PATIENCE, async || {
        let others = "SELECT 1 FROM performance_schema.processlist
                      WHERE db = DATABASE() AND command <> 'Sleep' AND id <> CONNECTION_ID()";
        ensure!(sqlx::query(others).fetch_all(&mut MySqlConnection::connect(&crm.url).await?).await?.is_empty());
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_replica_s_read_is_as_old_as_the_last_commit_that_it_applied() -> Result<()> {
    let (source, replica) = tokio::try_join!(MySql::start(), MySql::start())?;
    let primary = open(&source.create_database("crm").await?, PATIENCE)?;
    source.execute("crm", "CREATE TABLE t (id int PRIMARY KEY, n int)").await?;
    let start = now();
    source.execute("crm", "INSERT INTO t VALUES (1, 1)").await?;
    replica.follow(&source).await?;
    let (reader, ty) = (open(&replica.url("crm"), PATIENCE)?, entity("t", &["id"]));
    eventually("the replica to catch up", PATIENCE, async || {
        let lag = read(&reader, &ty, &["1"]).await?.visibility.lag;
        ensure!(matches!(lag, Lag::ReplayedTo(time) if time >= start), "{lag:?}");
        Ok(())
    })
    .await?;

    replica.execute("", "STOP REPLICA IO_THREAD").await?;
    let before = now();
    source.execute("crm", "UPDATE t SET n = 2").await?;
    let behind = read(&reader, &ty, &["1"]).await?;
    assert_eq!(values(&behind), "id=1 n=1");
    assert!(matches!(behind.visibility.lag, Lag::ReplayedTo(time) if time < before), "{:?}", behind.visibility);
    assert_eq!(read(&primary, &ty, &["1"]).await?.visibility.lag, Lag::Unknown);

    replica.execute("", "SET GLOBAL read_only = OFF").await?;
    assert_eq!(read(&reader, &ty, &["1"]).await?.visibility.lag, Lag::Unknown, "it has been promoted");
    Ok(())
}
