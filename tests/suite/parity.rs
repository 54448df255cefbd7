//! A reader and a real Debezium feed give the same values and the same ids, for every type of column.
//!
//! Each column is checked as a value, and each that can be is also the key of a table of its own. Row 1 arrives by
//! snapshot and row 2 by stream, since connectors decode the two separately.

use anyhow::Result;
use driftline_tests::streamed::{Database, Streamed};

/// A SQL type, a literal of it, the JSON that is served, and whether it is tried as a key.
type Column = (&'static str, &'static str, &'static str, bool);

const UUID: &str = r#""a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11""#;

const POSTGRES: &[Column] = &[
    ("bigint", "9007199254740993", "9007199254740993", true),
    ("integer", "-7", "-7", false),
    ("text", "'Zoë 🙂'", r#""Zoë 🙂""#, true),
    ("varchar(64)", "'a '", r#""a ""#, false),
    ("tier", "'pro'", r#""pro""#, true),
    ("boolean", "true", "true", true),
    ("numeric(12,2)", "60419.70", "60419.7", true),
    ("numeric", "-0.123456789012345678901234567890", "-0.12345678901234567890123456789", true),
    ("double precision", "0.1", "0.1", false),
    ("date", "'1969-03-04'", r#""1969-03-04""#, true),
    ("time", "'21:35:11.936977'", r#""21:35:11.936977""#, true),
    ("timestamp", "'2026-03-04 10:15:02.12'", r#""2026-03-04T10:15:02.12Z""#, true),
    ("timestamptz", "'2026-03-04 10:15:02.000001+02'", r#""2026-03-04T08:15:02.000001Z""#, true),
    ("interval", "'1 month 1 day 1.5 seconds'", "2716201500000", false),
    ("jsonb", r#"'{"b": [1.50, null], "a": "é"}'"#, r#"{"a":"é","b":[1.5,null]}"#, false),
    ("text[]", r#"'{"a,b",NULL}'"#, r#"["a,b",null]"#, false),
    ("uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", UUID, true),
    ("bytea", r"'\x00fffe'", r#""AP/+""#, true),
];

const MYSQL: &[Column] = &[
    ("bigint", "-9007199254740993", "-9007199254740993", true),
    ("bigint unsigned", "18446744073709551615", "18446744073709551615", true),
    ("int", "-7", "-7", false),
    ("tinyint(1)", "2", "2", false),
    ("varchar(80)", "'Zoë 🙂'", r#""Zoë 🙂""#, true),
    ("char(36)", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", UUID, true),
    ("text", r"'a\nb'", r#""a\nb""#, false),
    ("enum('free','pro')", "'pro'", r#""pro""#, true),
    ("set('mail','sms','chat')", "'chat,mail'", r#""mail,chat""#, false),
    ("decimal(12,2)", "-60419.70", "-60419.7", true),
    ("double", "0.1", "0.1", false),
    ("year", "2026", "2026", false),
    ("date", "'1969-03-04'", r#""1969-03-04""#, true),
    ("time(6)", "'21:35:11.936977'", r#""21:35:11.936977""#, true),
    ("datetime", "'2026-03-04 10:15:02'", r#""2026-03-04T10:15:02Z""#, true),
    ("datetime(6)", "'2026-03-04 10:15:02.12'", r#""2026-03-04T10:15:02.12Z""#, true),
    ("timestamp(6)", "'2026-03-04 08:15:02.000001'", r#""2026-03-04T08:15:02.000001Z""#, true),
    ("json", r#"'{"b": [1.50, null], "a": "é"}'"#, r#"{"a":"é","b":[1.5,null]}"#, false),
    ("bit(1)", "1", "true", false),
    ("bit(12)", "b'100000000101'", "2053", false),
    ("varbinary(16)", "x'00fffe'", r#""AP/+""#, true),
];

#[tokio::test]
async fn a_postgres_reader_and_feed_agree() -> Result<()> {
    check(Database::Postgres, "CREATE TYPE tier AS ENUM ('free', 'pro');", POSTGRES).await
}

#[tokio::test]
async fn a_mysql_reader_and_feed_agree() -> Result<()> {
    check(Database::MySql, "", MYSQL).await
}

async fn check(database: Database, preamble: &str, columns: &[Column]) -> Result<()> {
    let each = |sql: fn(usize, &Column) -> String| {
        columns.iter().enumerate().map(|(n, column)| sql(n, column)).collect::<Vec<_>>().join(", ")
    };
    let (definitions, literals) = (each(|n, column| format!("c{n} {}", column.0)), each(|_, column| column.1.into()));
    let mut schema = format!(
        "{preamble} CREATE TABLE wide (id int, part varchar(9), {definitions}, PRIMARY KEY (id, part));
         INSERT INTO wide VALUES (1, 'a,b', {literals})"
    );
    let mut stream =
        format!("INSERT INTO wide VALUES (2, 'a,b', {literals}); INSERT INTO wide (id, part) VALUES (3, 'a,b')");
    let unsigned = columns.iter().position(|column| column.0 == "bigint unsigned");
    let mut entities = both_ways("wide", r#"["id", "part"]"#, unsigned.map(|n| format!("c{n}")).as_deref());
    let keys: Vec<_> = columns.iter().enumerate().filter(|(_, column)| column.3).collect();
    for (n, (sql_type, literal, ..)) in &keys {
        schema +=
            &format!("; CREATE TABLE k{n} (k {sql_type} PRIMARY KEY, n int); INSERT INTO k{n} VALUES ({literal}, 1)");
        stream += &format!("; UPDATE k{n} SET n = 2");
        entities += &both_ways(&format!("k{n}"), r#"["k"]"#, (unsigned == Some(*n)).then_some("k"));
    }

    let crm = Streamed::start(database, &schema, &entities).await?;
    let mut wrong = Vec::new();
    let mut expect = async |entity: String, on_stale: &str, field: &str, expected: String| {
        let lookups = serde_json::json!({ "lookups": [{ "entity": entity, "on_stale": on_stale }] });
        let answer = &crm.service.api.post("/v1/knowledge/batch", lookups).await?["results"][0];
        let field = &answer["fields"][field];
        let seen = format!("{} {}", field["freshness"].as_str().unwrap_or_default(), field["value"]);
        if answer["entity"] != entity || seen != expected || field["raw"] == true {
            wrong.push(format!("{entity}: expected {expected}, got {field} of {}", answer["entity"]));
        }
        anyhow::Ok(())
    };
    let keyed = |way: &str, n: usize, column: &Column| format!("k{n}_{way}:{}", column.2.trim_matches('"'));
    for (&(n, column), way) in keys.iter().flat_map(|key| [(key, "reader"), (key, "feed")]) {
        expect(keyed(way, n, column), "refresh", "n", "fresh 1".into()).await?;
    }
    crm.change(&stream).await?;
    for &(n, column) in &keys {
        // The event can have marked what the reader cached only if both gave it the same id.
        expect(keyed("reader", n, column), "flag", "n", "stale 1".into()).await?;
        expect(keyed("feed", n, column), "flag", "n", "fresh 2".into()).await?;
    }
    for (row, way) in (1..=3).flat_map(|row| [(row, "reader"), (row, "feed")]) {
        for (n, column) in columns.iter().enumerate() {
            let expected = format!("fresh {}", if row == 3 { "null" } else { column.2 });
            expect(format!(r"wide_{way}:{row},a\,b"), "refresh", &format!("c{n}"), expected).await?;
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    crm.finish().await
}

/// Debezium's schemas do not tell `bigint unsigned` from `bigint`, so feed values need that one type configured.
fn both_ways(table: &str, key: &str, unsigned: Option<&str>) -> String {
    let common = format!(r#"source = "crm", table = "{table}", key = {key}, expose = "all", volatility = "slow""#);
    let typed = unsigned.map(|column| format!(r#", fields.{column}.type = "bigint unsigned""#)).unwrap_or_default();
    format!(
        "entities.{table}_reader = {{ {common} }}\nentities.{table}_feed = {{ {common}, values = \"feed\"{typed} }}\n"
    )
}
