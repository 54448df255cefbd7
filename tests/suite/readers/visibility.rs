//! What a read can claim to have seen (F5, F6).

use anyhow::{Context, ensure};
use driftline_core::{Lag, Timestamp, TxId, TxSnapshot};
use driftline_tests::stack::eventually;

use super::*;

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0)";

async fn transaction_id(connection: &mut PgConnection) -> Result<TxId> {
    let id: i64 = sqlx::query_scalar("SELECT txid_current()").fetch_one(connection).await?;
    Ok(TxId(id as u32))
}

#[tokio::test]
async fn the_snapshot_sees_a_transaction_only_when_the_rows_do() -> Result<()> {
    let crm = Crm::with(TABLE).await?;
    let ty = entity("t", &["id"]);
    let mut writer = uncommitted(&crm.url, "UPDATE t SET n = 1 WHERE id = 1").await?;
    let tx = transaction_id(&mut writer).await?;
    // A later commit, so that the writer's id is below the snapshot's upper bound.
    crm.run("UPDATE t SET n = 2 WHERE id = 2").await?;

    let seen = async |ids: &[&str]| {
        let reading = crm.read(&ty, ids).await?;
        assert_eq!(reading.visibility.lag, Lag::Unknown);
        anyhow::Ok((reading.visibility.snapshot.as_ref().context("no snapshot")?.sees(tx), values(&reading)))
    };
    assert_eq!(seen(&["1"]).await?, (false, "id=1 n=0".into()));
    assert_eq!(seen(&["404"]).await?, (false, String::new()));
    writer.execute("COMMIT").await?;
    assert_eq!(seen(&["1"]).await?, (true, "id=1 n=1".into()));
    assert_eq!(seen(&["404"]).await?, (true, String::new()));
    Ok(())
}

#[tokio::test]
async fn a_standby_gives_its_replay_time_and_no_snapshot() -> Result<()> {
    let primary = Postgres::start().await?;
    primary.execute("postgres", TABLE).await?;
    let standby = Postgres::standby_of(&primary).await?;
    let (primary_url, standby_url) = (primary.url("postgres"), standby.url("postgres"));
    let (reader, ty) = (open(&standby_url, PATIENCE)?, entity("t", &["id"]));
    let clock = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::int8";
    let now = async || number(&primary_url, clock).await.map(Timestamp::from_micros);
    let replayed_past = async |time: Timestamp| {
        let reading = read(&reader, &ty, &["2"]).await?;
        ensure!(matches!(reading.visibility.lag, Lag::ReplayedTo(replayed) if replayed > time));
        Ok(reading)
    };

    let mut writer = uncommitted(&primary_url, "UPDATE t SET n = 1 WHERE id = 1").await?;
    let (tx, before) = (transaction_id(&mut writer).await?, now().await?);
    primary.execute("postgres", "UPDATE t SET n = 2 WHERE id = 2").await?;
    let reading = eventually("the commit to be replayed", PATIENCE, || replayed_past(before)).await?;
    assert_eq!((values(&reading).as_str(), &reading.visibility.snapshot), ("id=2 n=2", &None));

    // Why there is no snapshot: the standby's own claims to see the transaction that has not committed.
    let own = sqlx::query_scalar("SELECT pg_current_snapshot()::text");
    let own: String = own.fetch_one(&mut PgConnection::connect(&standby_url).await?).await?;
    assert!(own.parse::<TxSnapshot>()?.sees(tx));

    standby.execute("postgres", "SELECT pg_wal_replay_pause()").await?;
    let paused = async || number(&standby_url, "SELECT 1::int8 WHERE pg_get_wal_replay_pause_state() = 'paused'").await;
    eventually("replay to pause", PATIENCE, paused).await?;
    let before = now().await?;
    primary.execute("postgres", "UPDATE t SET n = 3 WHERE id = 2").await?;
    let behind = read(&reader, &ty, &["2"]).await?;
    assert_eq!(values(&behind), "id=2 n=2");
    assert!(matches!(behind.visibility.lag, Lag::ReplayedTo(replayed) if replayed < before));

    standby.execute("postgres", "SELECT pg_wal_replay_resume()").await?;
    assert_eq!(values(&eventually("replay to resume", PATIENCE, || replayed_past(before)).await?), "id=2 n=3");

    standby.execute("postgres", "SELECT pg_promote()").await?;
    let promoted = read(&reader, &ty, &["2"]).await?.visibility;
    assert!(promoted.lag == Lag::Unknown && promoted.snapshot.is_some());
    Ok(())
}

#[tokio::test]
async fn a_server_that_refuses_to_tell_its_replay_time_as_aurora_does_is_read() -> Result<()> {
    let refusal = "ALTER FUNCTION pg_last_xact_replay_timestamp RENAME TO set_aside;
                   CREATE FUNCTION pg_catalog.pg_last_xact_replay_timestamp() RETURNS timestamptz
                   LANGUAGE plpgsql AS $$ BEGIN RAISE feature_not_supported; END $$;
                   DO $$ BEGIN PERFORM pg_last_xact_replay_timestamp(); ASSERT false; EXCEPTION WHEN feature_not_supported THEN END $$;";
    let primary = Postgres::start().await?;
    primary.execute("postgres", &format!("{TABLE}; {refusal}")).await?;
    let standby = Postgres::standby_of(&primary).await?;
    for url in [primary.url("postgres"), standby.url("postgres")] {
        let reading = read(&open(&url, PATIENCE)?, &entity("t", &["id"]), &["2"]).await?;
        assert_eq!((reading.rows.len(), reading.visibility.lag), (1, Lag::Unknown));
        let mut lookout = driftline_readers::inspect::Lookout::new(url.into(), PATIENCE);
        let database = lookout.inspect().await?;
        let glance = lookout.glance(&database, &database.tables.iter().collect::<Vec<_>>()).await?;
        assert_eq!(glance.visibility.lag, Lag::Unknown);
    }
    Ok(())
}
