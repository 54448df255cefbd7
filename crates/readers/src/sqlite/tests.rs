use std::path::PathBuf;
use std::time::Duration;

use driftline_core::{ColumnType, EntityId, FieldSpec, Source, Timing, Value, ValuesFrom, Visibility};
use serde_json::json;
use sqlx::Connection;
use tempfile::TempDir;

use super::*;
use crate::{MAX_IDS, Reader, Reading, Settings, SourceRow};

struct Crm {
    _folder: TempDir,
    path: PathBuf,
    reader: Reader,
}

impl Crm {
    fn missing(source: &str, timeout: Duration) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("crm.db");
        let settings = Settings { timeout, ..Settings::new(format!("sqlite://{}", path.display())) };
        Self { _folder: folder, path, reader: Reader::open(source, &settings).unwrap() }
    }

    async fn with(sql: &'static str) -> Self {
        let crm = Self::missing("crm", Duration::from_secs(60));
        crm.run(sql).await;
        crm
    }

    async fn run(&self, sql: &'static str) {
        let options = SqliteConnectOptions::new().filename(&self.path).create_if_missing(true);
        let mut connection = options.connect().await.unwrap();
        connection.execute(sql).await.unwrap();
        connection.close().await.unwrap();
    }

    async fn read(&self, ty: &EntityType, ids: &[&str]) -> Result<Reading, ReadError> {
        self.reader.read(ty, &ids.iter().map(|id| EntityId::stored(id)).collect::<Vec<_>>()).await
    }
}

fn entity(table: &str, key: &[&str]) -> EntityType {
    let (name, tenant, timing) = ("crm".into(), "default".into(), Timing::default());
    let source = Source { name, tenant, feed: None, heartbeat_table: None, timing };
    EntityType::new(table, Arc::new(source), table, key, ValuesFrom::Reader)
}

fn assert_values(row: &SourceRow, expected: serde_json::Value) {
    let fields = expected.as_object().unwrap().iter();
    let mut expected: Vec<_> = fields.map(|(name, value)| (name.as_str().into(), Value::from(value))).collect();
    expected.sort_by(|a: &(Arc<str>, _), b| a.0.cmp(&b.0));
    assert_eq!(row.values, expected);
}

fn matches(reading: &Reading) -> Vec<(usize, &str)> {
    reading.rows.iter().map(|row| (row.asked.unwrap(), row.id.as_str())).collect()
}

#[tokio::test]
async fn declared_and_configured_types_guide_spelling_and_misfits_keep_their_storage_class() {
    let crm = Crm::with(
        r#"CREATE TABLE t (id INTEGER PRIMARY KEY, vip BOOLEAN, born DATE, seen DATETIME, prefs JSON, due DECIMAL(12,2),
                           photo BLOB, doc TEXT, flag INTEGER, secret TEXT, twice AS (id * 2));
           INSERT INTO t VALUES
               (1, 1, '2026-03-04', '2026-03-04 10:15:02.120', '{"b": 1.0}', 60419.76, x'00ff', '[1]', 0, 's'),
               (2, 7, 'soon', '2026-03-04T12:00:00+02:00', '{broken', -9e999, 'text', NULL, 9007199254740993, 's')"#,
    )
    .await;
    let mut ty = entity("public.t", &["id"]);
    for (name, column_type) in [("doc", ColumnType::Json), ("flag", ColumnType::Boolean)] {
        ty.fields.insert(name.into(), FieldSpec { column_type: Some(column_type), ..Default::default() });
    }
    ty.fields.insert("secret".into(), FieldSpec { exclude: true, ..Default::default() });

    let reading = crm.read(&ty, &["1", "3", "2"]).await.unwrap();
    assert_eq!(matches(&reading), [(0, "1"), (2, "2")]);
    assert_eq!((reading.columns.len(), &reading.visibility), (11, &Visibility::default()));
    let fitting = json!({"id": 1, "vip": true, "born": "2026-03-04", "seen": "2026-03-04T10:15:02.12Z",
        "prefs": {"b": 1}, "due": 60419.76, "photo": "AP8=", "doc": [1], "flag": false, "twice": 2});
    assert_values(&reading.rows[0], fitting);
    let misfits = json!({"id": 2, "vip": 7, "born": "soon", "seen": "2026-03-04T10:00:00Z", "prefs": "{broken",
        "due": "-Infinity", "photo": "text", "doc": null, "flag": 9_007_199_254_740_993_i64, "twice": 4});
    assert_values(&reading.rows[1], misfits);
}

#[tokio::test]
async fn key_types_follow_the_way_that_sqlite_compares() {
    let crm = Crm::with(
        "CREATE TABLE t (i INT, s TEXT, n STRING, c TEXT COLLATE NOCASE, r TEXT COLLATE RTRIM, b BLOB, u);
         INSERT INTO t VALUES (42, '42', 42, 'Ann', 'ann', x'00ff', 42);
         CREATE VIEW v AS SELECT s COLLATE NOCASE AS folded, c FROM t",
    )
    .await;
    for (table, key, key_type, exact, ids, found) in [
        ("t", "i", Some(ColumnType::Integer), true, ["99999999999999999999", "42"], "42"),
        ("t", "s", Some(ColumnType::Text), true, ["042", "42"], "42"),
        ("t", "n", None, false, ["43", "042"], "42"),
        ("t", "c", Some(ColumnType::Text), false, ["Ann ", "ANN"], "Ann"),
        ("t", "r", Some(ColumnType::Text), false, ["ANN", "ann "], "ann"),
        ("t", "b", Some(ColumnType::Bytes), true, ["not base64", "AP8="], "AP8="),
        ("t", "u", None, false, ["042", "42"], "42"),
        ("v", "c", Some(ColumnType::Text), false, ["Bob", "ann"], "Ann"),
    ] {
        let ty = EntityType { name: format!("{table}_{key}").into(), ..entity(table, &[key]) };
        let shape = crm.reader.describe(&ty).await.unwrap();
        assert_eq!((&shape.key_types[..], shape.exact_keys), (&[key_type][..], exact), "{}", ty.name);
        assert_eq!(matches(&crm.read(&ty, &ids).await.unwrap()), [(1, found)], "{}", ty.name);
    }
    assert!(!crm.reader.describe(&entity("v", &["folded"])).await.unwrap().exact_keys);
}

#[tokio::test]
async fn hostile_names_and_ids_stay_text() {
    let crm = Crm::with(
        r#"CREATE TABLE "a"".b" ("n ?1" INT, "k"" --" TEXT, PRIMARY KEY ("n ?1", "k"" --"));
           INSERT INTO "a"".b" VALUES (1, 'x,'' OR 1=1 --'), (1, 'y')"#,
    )
    .await;
    let ty = entity(r#"a".b"#, &["n ?1", r#"k" --"#]);
    let reading = crm.read(&ty, &["1,' OR 1=1 --", "1", r"1,x\,' OR 1=1 --"]).await.unwrap();
    assert_eq!(matches(&reading), [(2, r"1,x\,' OR 1=1 --")]);
}

#[tokio::test]
async fn rows_are_found_by_other_columns_in_key_order() {
    let crm = Crm::with(
        "CREATE TABLE t (id TEXT PRIMARY KEY, owner INT, open BOOLEAN, seen DATETIME);
         INSERT INTO t (id, owner, open) VALUES ('d', 7, 1), ('c', 7, 1), ('b', 7, 1), ('a', 7, 0), ('e', 8, 1)",
    )
    .await;
    let ty = entity("t", &["id"]);
    let equal = [("owner".into(), "7".into()), ("open".into(), "true".into())];
    let rows = crm.reader.read_where(&ty, &equal, 2).await.unwrap().rows;
    assert_eq!(rows.iter().map(|row| (row.id.as_str(), row.asked)).collect::<Vec<_>>(), [("b", None), ("c", None)]);
    let by_time = crm.reader.read_where(&ty, &[("seen".into(), "2026-03-04T10:00:00Z".into())], 2).await;
    assert!(by_time.unwrap_err().to_string().contains("cannot be looked up"));
}

#[tokio::test]
async fn the_next_read_follows_a_changed_table_and_a_replaced_file() {
    let crm = Crm::with("CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT); INSERT INTO t VALUES (1, 'x')").await;
    let ty = entity("t", &["id"]);
    assert_eq!(crm.reader.described(&ty), None);
    assert_values(&crm.read(&ty, &["1"]).await.unwrap().rows[0], json!({"id": 1, "a": "x"}));
    crm.run("ALTER TABLE t RENAME a TO b; ALTER TABLE t ADD c BOOLEAN DEFAULT 1").await;
    assert_values(&crm.read(&ty, &["1"]).await.unwrap().rows[0], json!({"id": 1, "b": "x", "c": true}));
    assert_eq!(crm.reader.described(&ty).unwrap().columns.len(), 3);

    let other = Crm::with("CREATE TABLE t (id INTEGER PRIMARY KEY, z TEXT); INSERT INTO t VALUES (1, 'new')").await;
    std::fs::rename(&other.path, &crm.path).unwrap();
    assert_values(&crm.read(&ty, &["1"]).await.unwrap().rows[0], json!({"id": 1, "z": "new"}));
}

#[tokio::test]
async fn a_mapping_that_does_not_fit_says_why() {
    let crm = Crm::with("CREATE TABLE customers (customer_id INT); INSERT INTO customers VALUES (1), (1)").await;
    for (table, key, expected) in [
        ("custmers", "id", r#"(did you mean "customers"?)"#),
        ("customers", "customerid", r#"has no column "customerid" (did you mean "customer_id"?)"#),
        ("customers", "customer_id", "the key is not unique"),
    ] {
        let error = crm.read(&entity(table, &[key]), &["1"]).await.unwrap_err();
        assert!(matches!(&error, ReadError::Mapping(message) if message.contains(expected)), "{error}");
    }
    let too_many = crm.read(&entity("customers", &["customer_id"]), &["1"; MAX_IDS + 1]).await;
    assert_eq!(too_many, Err(ReadError::TooManyIds(MAX_IDS + 1)));
}

#[tokio::test]
async fn a_missing_file_is_named_and_not_created() {
    let crm = Crm::missing("crm", Duration::from_secs(60));
    let error = crm.read(&entity("t", &["id"]), &["1"]).await.unwrap_err();
    assert!(matches!(&error, ReadError::Unavailable(message) if message.contains(crm.path.to_str().unwrap())));
    assert!(!crm.path.exists());
}

#[tokio::test]
async fn an_endless_query_is_stopped_and_lets_go_of_the_file() {
    let crm = Crm::missing("crm", Duration::from_millis(200));
    crm.run("CREATE VIEW v AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT id FROM n")
        .await;
    assert_eq!(crm.read(&entity("v", &["id"]), &["0"]).await, Err(ReadError::Timeout));
    // This needs an exclusive lock, which a query that was still running would deny.
    crm.run("DROP VIEW v").await;
}

#[tokio::test]
async fn a_batch_counts_as_one_read_and_describing_as_none() {
    let crm = Crm::missing("counted", Duration::from_secs(60));
    crm.run("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2)").await;
    let exposed = || prometheus::TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap();
    let ty = entity("t", &["id"]);
    crm.reader.describe(&ty).await.unwrap();
    assert!(exposed().contains("driftline_source_reads_total{outcome=\"ok\",source=\"counted\"} 0\n"));
    assert!(exposed().contains("driftline_source_breaker_open{source=\"counted\"} 0\n"));
    crm.read(&ty, &["1", "2", "3"]).await.unwrap();
    assert!(exposed().contains("driftline_source_reads_total{outcome=\"ok\",source=\"counted\"} 1\n"));
    assert!(exposed().contains("driftline_source_rows_total{source=\"counted\"} 2\n"));
    assert!(exposed().contains("driftline_source_read_seconds_count{source=\"counted\"} 1\n"));
}
