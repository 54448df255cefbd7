use anyhow::Result;
use driftline_tests::stack::{MySql, unique_name};
use driftline_tests::streamed::{Database, Options, Streamed, both_ways};

use super::{finds, health, read, vouched};

const BOTH: [Database; 2] = [Database::MySql, Database::MariaDb];

#[tokio::test]
async fn what_a_foreign_key_does_leaves_no_child_fresh() -> Result<()> {
    let schema = "
        CREATE TABLE parents (id int PRIMARY KEY);
        CREATE TABLE deleted (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES parents (id) ON DELETE CASCADE ON UPDATE CASCADE);
        CREATE TABLE nulled (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES parents (id) ON DELETE SET NULL ON UPDATE SET NULL);
        CREATE TABLE toys (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES deleted (id) ON DELETE CASCADE);
        CREATE TABLE unlinked (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES parents (id) ON DELETE CASCADE);
        INSERT INTO parents VALUES (1), (2); INSERT INTO deleted VALUES (1, 1), (2, 2); INSERT INTO nulled VALUES (1, 1), (2, 2);
        INSERT INTO toys VALUES (1, 1), (2, 2); INSERT INTO unlinked VALUES (1, 1)";
    let child =
        |table, parent| both_ways(table, &format!(r#", belongs_to.{parent}_{{way}} = {{ by = "p", as = "{table}" }}"#));
    let linked = child("deleted", "parents") + &child("nulled", "parents") + &child("toys", "deleted");
    let entities = linked + &both_ways("parents", "") + &both_ways("unlinked", "");
    for database in BOTH {
        let crm = Streamed::start(database, schema, &entities).await?;
        finds(&crm, "a belongs_to for parents").await?;
        for entity in ["deleted/1", "deleted/2", "nulled/1", "nulled/2", "toys/1", "toys/2", "unlinked/1"] {
            read(&crm, entity).await?;
        }
        crm.sql("DELETE FROM parents WHERE id = 1").await?;
        for entity in ["deleted/1", "nulled/1", "toys/1", "unlinked/1"] {
            assert_eq!(vouched(&crm, entity).await?, [false, false], "{entity} in {database:?}");
        }
        assert_eq!(crm.service.api.look("toys_reader/1").await?["freshness"], "gone");
        for entity in ["deleted/2", "nulled/2", "toys/2"] {
            assert_eq!(
                vouched(&crm, entity).await?,
                [true, true],
                "{entity} in {database:?}: {}",
                crm.service.process.log()
            );
        }
        crm.sql("UPDATE parents SET id = 3").await?;
        for entity in ["deleted/2", "nulled/2"] {
            assert_eq!(vouched(&crm, entity).await?, [false, false], "{entity} in {database:?}");
        }
        crm.finish().await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_partition_that_goes_or_a_table_that_is_swapped_is_a_doubt() -> Result<()> {
    let changes = [
        "ALTER TABLE t0 DROP PARTITION low",
        "ALTER TABLE t1 TRUNCATE PARTITION low",
        "ALTER TABLE t2 EXCHANGE PARTITION low WITH TABLE spare",
        "CREATE TABLE newer LIKE t3; RENAME TABLE t3 TO older, newer TO t3",
    ];
    let partitions =
        "PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (5), PARTITION high VALUES LESS THAN MAXVALUE)";
    let mut schema = "CREATE TABLE spare (id int PRIMARY KEY)".to_owned();
    let mut entities = String::new();
    for n in 0..5 {
        schema += &format!("; CREATE TABLE t{n} (id int PRIMARY KEY) {partitions}; INSERT INTO t{n} VALUES (1)");
        entities += &both_ways(&format!("t{n}"), "");
    }
    for database in BOTH {
        let crm = Streamed::start(database, &schema, &entities).await?;
        read(&crm, "t4/1").await?;
        for (n, change) in changes.iter().enumerate() {
            let entity = format!("t{n}/1");
            read(&crm, &entity).await?;
            assert_eq!(vouched(&crm, &entity).await?, [true, true], "before {change} in {database:?}");
            crm.sql(change).await?;
            assert_eq!(vouched(&crm, &entity).await?, [false, false], "after {change} in {database:?}");
        }
        crm.sql("ALTER TABLE t4 ADD n int").await?;
        assert_eq!(vouched(&crm, "t4/1").await?, [true, true], "{database:?}");
        crm.finish().await?;
    }
    Ok(())
}

#[tokio::test]
async fn compression_loses_no_update_and_partial_json_and_xa_are_found() -> Result<()> {
    let server = MySql::start().await?;
    let schema = "
        CREATE TABLE docs (id int PRIMARY KEY, body json); INSERT INTO docs VALUES (1, '{}');
        CREATE TABLE plain (id int PRIMARY KEY, n int); INSERT INTO plain VALUES (1, 1), (2, 1)";
    let options = Options { own_server: Some(&server), ..Options::default() };
    let entities = both_ways("docs", "") + &both_ways("plain", "");
    let crm = Streamed::start_with(Database::MySql, schema, &entities, &options).await?;
    let twice = "BEGIN; UPDATE plain SET n = 2; UPDATE plain SET n = 3 WHERE id = 2; COMMIT";
    crm.change(&format!("SET binlog_transaction_compression = ON; {twice}")).await?;
    assert_eq!(crm.service.api.look("plain_feed/2").await?["fields"]["n"]["value"], 3);

    crm.sql("XA START 'x'; UPDATE plain SET n = 4 WHERE id = 1; XA END 'x'; XA PREPARE 'x'; XA ROLLBACK 'x'").await?;
    crm.sql("SET GLOBAL binlog_row_value_options = 'PARTIAL_JSON'").await?;
    assert!(health(&crm, "failing").await?.contains("PARTIAL_JSON"));
    finds(&crm, "XA transactions are in use").await?;
    read(&crm, "docs/1").await?;
    read(&crm, "plain/2").await?;
    assert_eq!(vouched(&crm, "docs/1").await?, [false, false]);
    assert_eq!(vouched(&crm, "plain/2").await?, [true, true]);

    crm.sql("SET GLOBAL binlog_row_value_options = ''").await?;
    health(&crm, "ok").await?;
    read(&crm, "docs/1").await?;
    assert_eq!(vouched(&crm, "docs/1").await?, [true, false]);
    crm.finish().await
}

#[tokio::test]
async fn a_role_that_may_only_select_is_shown_the_cascades() -> Result<()> {
    for server in [MySql::shared().await, MySql::shared_mariadb().await] {
        let name = unique_name("crm");
        let url = server.create_database(&name).await?.replace("root@", &format!("{name}:x@"));
        let schema = format!(
            "CREATE TABLE parents (id int PRIMARY KEY);
             CREATE TABLE children (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES parents (id) ON DELETE CASCADE);
             CREATE USER {name} IDENTIFIED BY 'x'; GRANT SELECT ON {name}.* TO {name}"
        );
        server.execute(&name, &schema).await?;
        let database = driftline_readers::inspect::inspect(&url, driftline_tests::service::PATIENCE).await?;
        let keys: Vec<_> = database.tables.iter().flat_map(|table| &table.foreign_keys).collect();
        assert!(database.hides_cascades() && matches!(keys[..], [key] if key.on_delete && !key.on_update), "{keys:?}");
    }
    Ok(())
}
