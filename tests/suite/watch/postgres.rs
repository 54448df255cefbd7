use anyhow::Result;
use driftline_tests::streamed::{Database, Options, Streamed, both_ways};

use super::{finds, health, read, vouched};

const PARTITIONED: &str = "(id int PRIMARY KEY, n int) PARTITION BY RANGE (id)";
const PLAIN: &str = "CREATE TABLE plain (id int PRIMARY KEY, n int); INSERT INTO plain VALUES (1, 1);";

#[tokio::test]
async fn a_change_to_a_table_that_sends_no_event_is_a_doubt_for_that_table_alone() -> Result<()> {
    let changes = [
        "TRUNCATE t0_low",
        "ALTER TABLE t1 DETACH PARTITION t1_low",
        "DROP TABLE t2_low",
        "ALTER TABLE t3 ALTER n TYPE int USING n + 1",
        "ALTER TABLE t4 DROP n, ADD n int",
        "ALTER PUBLICATION dbz_publication DROP TABLE t5; UPDATE t5 SET n = 2; ALTER PUBLICATION dbz_publication ADD TABLE t5",
        "ALTER TABLE t6 RENAME TO old; CREATE TABLE t6 (LIKE old INCLUDING ALL); ALTER PUBLICATION dbz_publication ADD TABLE t6",
        "ALTER TYPE tier RENAME VALUE 'pro' TO 'plus'",
        "TRUNCATE t8",
        "ALTER TABLE t9 RENAME n TO m",
        "ALTER TABLE t10 RENAME TO aside; UPDATE aside SET n = 2; ALTER TABLE aside RENAME TO t10",
        "CREATE SCHEMA away; ALTER TABLE t11 SET SCHEMA away; UPDATE away.t11 SET n = 2; ALTER TABLE away.t11 SET SCHEMA public",
        "ALTER TABLE t12 DROP CONSTRAINT t12_pkey, ADD PRIMARY KEY (n); ALTER TABLE t12 DROP CONSTRAINT t12_pkey, ADD PRIMARY KEY (id)",
    ];
    let mut schema = format!("{PLAIN} CREATE TYPE tier AS ENUM ('pro'); CREATE DOMAIN tiers AS tier[];");
    let mut entities = both_ways("plain", "");
    let tables: Vec<_> = (0..changes.len()).map(|n| format!("t{n}")).collect();
    for (n, table) in tables.iter().enumerate() {
        schema += &match n {
            0..3 => {
                format!("CREATE TABLE {table} {PARTITIONED}; CREATE TABLE {table}_low PARTITION OF {table} DEFAULT;")
            }
            7 => format!("CREATE TABLE {table} (id int PRIMARY KEY, n int, tiers tiers DEFAULT '{{pro}}');"),
            _ => format!("CREATE TABLE {table} (id int PRIMARY KEY, n int);"),
        };
        schema += &format!("INSERT INTO {table} VALUES (1, 1);");
        entities += &both_ways(table, "");
    }
    let published = format!("cdc_heartbeat, plain, {}", tables.join(", "));
    schema += &format!("CREATE PUBLICATION dbz_publication FOR TABLE {published} WITH (publish_via_partition_root)");
    let options = Options { connector: vec![("skipped.operations", "t")], ..Options::default() };
    let crm = Streamed::start_with(Database::Postgres, &schema, &entities, &options).await?;
    read(&crm, "plain/1").await?;

    for (table, change) in tables.iter().zip(changes) {
        let entity = format!("{table}/1");
        read(&crm, &entity).await?;
        assert_eq!(vouched(&crm, &entity).await?, [true, true], "before {change}");
        crm.sql(change).await?;
        assert_eq!(vouched(&crm, &entity).await?, [false, false], "after {change}");
        read(&crm, &entity).await?;
        // Events do not carry a renamed column until one has come.
        assert!(vouched(&crm, &entity).await?[0] || change.contains("RENAME n"), "a new read after {change}");
    }
    crm.sql("CREATE TABLE heir () INHERITS (t3); CREATE UNLOGGED TABLE t2_all PARTITION OF t2 DEFAULT").await?;
    finds(&crm, "rows of public.t3 are kept in heir").await?;
    finds(&crm, "rows of public.t2 are kept in t2_all").await?;
    crm.sql("DROP TABLE t9").await?;
    crm.catch_up().await?;
    assert_eq!(crm.service.api.look("t9_reader/1?fields=id&on_stale=flag").await?["fields"]["id"]["basis"], "read");
    crm.sql("ALTER TABLE plain ADD note text; CREATE INDEX ON plain (n); ANALYZE plain").await?;
    crm.sql("GRANT SELECT ON plain TO PUBLIC; COMMENT ON TABLE plain IS 'Plain'; REINDEX TABLE plain").await?;
    assert_eq!(vouched(&crm, "plain/1").await?, [true, true]);
    crm.finish().await
}

#[tokio::test]
async fn a_table_is_not_extended_while_it_is_unpublished_and_mending_that_needs_no_resync() -> Result<()> {
    let schema = format!(
        "{PLAIN} CREATE TABLE parts {PARTITIONED}; CREATE TABLE low PARTITION OF parts DEFAULT; INSERT INTO parts VALUES (1, 1);
         CREATE PUBLICATION dbz_publication FOR TABLE cdc_heartbeat, plain, parts"
    );
    let crm = Streamed::start(Database::Postgres, &schema, &(both_ways("plain", "") + &both_ways("parts", ""))).await?;
    assert!(health(&crm, "failing").await?.contains("publish_via_partition_root = true"));
    assert_eq!(crm.service.api.metric("driftline_feed_loses_changes", &[]).await?, 2.0);
    assert_eq!(crm.service.api.metric("driftline_setup_findings", &[r#"severity="error""#]).await?, 1.0);
    assert_eq!(read(&crm, "parts/2").await?["freshness"], "gone");
    crm.sql("INSERT INTO parts VALUES (2, 2)").await?;
    assert_eq!(vouched(&crm, "parts/2").await?, [false, false]);

    crm.sql("ALTER PUBLICATION dbz_publication SET (publish_via_partition_root = true)").await?;
    health(&crm, "ok").await?;
    assert_eq!(vouched(&crm, "parts/2").await?, [false, false]);
    assert_eq!(read(&crm, "parts/2").await?["freshness"], "fresh");
    assert_eq!(vouched(&crm, "parts/2").await?, [true, false]);

    crm.sql("ALTER PUBLICATION dbz_publication SET TABLE cdc_heartbeat, parts, plain WHERE (id > 5)").await?;
    assert!(health(&crm, "failing").await?.contains("only some rows of public.plain"));
    read(&crm, "plain/1").await?;
    assert_eq!(vouched(&crm, "plain/1").await?, [false, false]);
    crm.finish().await
}

#[tokio::test]
async fn a_truncate_that_is_sent_still_shows_the_rows_gone_and_a_shift_of_keys_loses_none() -> Result<()> {
    let schema = format!(
        "{PLAIN} CREATE TABLE ranks (id int PRIMARY KEY DEFERRABLE, n int); ALTER TABLE ranks REPLICA IDENTITY FULL;
         INSERT INTO ranks VALUES (1, 10), (2, 20)"
    );
    let crm = Streamed::start(Database::Postgres, &schema, &(both_ways("plain", "") + &both_ways("ranks", ""))).await?;
    crm.change("TRUNCATE plain; UPDATE ranks SET id = id + 1").await?;
    let api = &crm.service.api;
    assert_eq!(api.look("plain_feed/1").await?["freshness"], "gone");
    assert_eq!(api.look("ranks_feed/1").await?["freshness"], "gone");
    assert_eq!(api.look("ranks_feed/2").await?["fields"]["n"]["value"], 10);
    assert!(vouched(&crm, "ranks/2").await?[1]);
    crm.finish().await
}
