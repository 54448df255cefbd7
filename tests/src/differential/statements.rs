//! The stream of statements. Some break a constraint and fail, which changes nothing and does no harm.

use fastrand::Rng;

use super::plan::{KEYS, Plan};
use crate::streamed::Database;

pub const TABLES: [&str; 7] = ["plain", "odd", "parents", "children", "toys", "loose", "parts"];

/// Changes of which the feed says nothing, or not row by row.
const POSTGRES_DDL: &[&str] = &[
    "TRUNCATE loose",
    "TRUNCATE toys",
    "TRUNCATE parts",
    "TRUNCATE low",
    "ALTER TABLE parts DETACH PARTITION high",
    "ALTER TABLE parts ATTACH PARTITION high FOR VALUES FROM (8) TO (MAXVALUE)",
    "ALTER TABLE parts DETACH PARTITION low; UPDATE low SET n = n + 1; ALTER TABLE parts ATTACH PARTITION low FOR VALUES FROM (0) TO (8)",
    "ALTER TABLE loose ALTER n TYPE int USING n + 100",
    "ALTER TABLE odd ALTER n TYPE bigint USING n + 100",
    "ALTER TABLE parents DROP n, ADD n int DEFAULT 7",
    "ALTER TYPE tier RENAME VALUE 'pro' TO 'plus'",
    "ALTER PUBLICATION dbz_publication DROP TABLE loose",
    "ALTER PUBLICATION dbz_publication ADD TABLE loose",
    "ALTER PUBLICATION dbz_publication DROP TABLE odd; UPDATE odd SET n = n + 1; ALTER PUBLICATION dbz_publication ADD TABLE odd",
    "CREATE TABLE new (LIKE loose INCLUDING ALL); INSERT INTO new SELECT id + 1, n FROM loose; DROP TABLE loose;
     ALTER TABLE new RENAME TO loose; ALTER TABLE loose REPLICA IDENTITY FULL; ALTER PUBLICATION dbz_publication ADD TABLE loose",
    "VACUUM FULL parents",
    "ALTER TABLE loose ADD extra int DEFAULT 3",
];

const MYSQL_DDL: &[&str] = &[
    "TRUNCATE loose",
    "TRUNCATE toys",
    "ALTER TABLE parts TRUNCATE PARTITION high",
    "ALTER TABLE parts DROP PARTITION low",
    "CREATE TABLE spare (id int PRIMARY KEY, n int); INSERT INTO spare VALUES (9, 99);
     ALTER TABLE parts EXCHANGE PARTITION high WITH TABLE spare; DROP TABLE spare",
    "CREATE TABLE newer LIKE loose; INSERT INTO newer (id, n) SELECT id + 1, n FROM loose;
     RENAME TABLE loose TO older, newer TO loose; DROP TABLE older",
    "ALTER TABLE parents DROP n; ALTER TABLE parents ADD n int DEFAULT 7",
    "ALTER TABLE loose ADD extra int DEFAULT 3",
    "ALTER TABLE loose ADD INDEX (n)",
];

pub struct Statements<'a> {
    pub plan: &'a Plan,
    pub rng: &'a mut Rng,
}

impl Statements<'_> {
    /// The rows that are there before the connector starts.
    pub fn first_rows(&mut self) -> String {
        let mut inserts = Vec::new();
        for table in TABLES {
            inserts.extend((0..KEYS * 3 / 4).map(|key| self.insert(table, key, KEYS * 3 / 4)));
        }
        inserts.join("; ")
    }

    pub fn round(&mut self) -> Vec<String> {
        let mut statements: Vec<_> = (0..self.rng.usize(8..18)).map(|_| self.transaction()).collect();
        if self.rng.bool() {
            let ddl = if self.plan.database == Database::Postgres { POSTGRES_DDL } else { MYSQL_DDL };
            statements.insert(self.rng.usize(..=statements.len()), self.pick(ddl).into());
        }
        statements
    }

    fn transaction(&mut self) -> String {
        let table = self.pick(&["plain", "odd", "odd", "odd", "parents", "children", "toys", "loose", "parts"]);
        let mut writes = vec![self.write(table)];
        // Several rows, and then one of them again.
        if self.rng.u8(..4) == 0 {
            let key = self.key(table);
            writes.push(format!("UPDATE {table} SET n = n + 1 WHERE n % 2 = 0 OR id = {key}"));
            writes.push(format!("UPDATE {table} SET n = n + 10 WHERE id = {key}"));
        }
        let compress = if self.plan.compresses { "SET binlog_transaction_compression = ON; " } else { "" };
        format!("{compress}BEGIN; {}; COMMIT", writes.join("; "))
    }

    fn write(&mut self, table: &str) -> String {
        let (key, other) = (self.key(table), self.key(table));
        match (table, self.rng.u8(..10)) {
            (_, 0..=2) => {
                let key = self.rng.usize(..KEYS);
                self.insert(table, key, KEYS)
            }
            (_, 3) => format!("DELETE FROM {table} WHERE id = {key}"),
            (_, 4) => format!("UPDATE {table} SET id = {other} WHERE id = {key}"),
            ("loose", 5 | 6) if self.plan.database == Database::Postgres => {
                format!("UPDATE loose SET id = (id + 1) % {KEYS}")
            }
            ("children" | "toys", 5 | 6) => format!("UPDATE {table} SET parent_id = {other} WHERE id = {key}"),
            ("odd", 5) => format!("UPDATE odd SET secret = 'abc{}' WHERE id = {key}", self.rng.u8(..9)),
            ("odd", 6..=8) => {
                let column = self.rng.usize(..self.plan.columns.len());
                format!("UPDATE odd SET c{column} = {} WHERE id = {key} OR n % 4 = 0", self.value(column))
            }
            _ => format!("UPDATE {table} SET n = {} WHERE id = {key}", self.rng.u8(..4)),
        }
    }

    fn insert(&mut self, table: &str, key: usize, parents: usize) -> String {
        let mut columns = vec![("id".to_owned(), self.spell(table, key)), ("n".into(), self.rng.u8(..4).to_string())];
        match table {
            "plain" => columns.push(("s".into(), format!("'row {key}'"))),
            "children" | "toys" => columns.push(("parent_id".into(), self.rng.usize(..parents).to_string())),
            "odd" => {
                columns.push(("secret".into(), "'abc0'".into()));
                columns.extend((0..self.plan.columns.len()).map(|n| (format!("c{n}"), self.value(n).into())));
            }
            _ => {}
        }
        let (names, values): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        format!("INSERT INTO {table} ({}) VALUES ({})", names.join(", "), values.join(", "))
    }

    fn value(&mut self, column: usize) -> &'static str {
        if self.rng.u8(..5) == 0 { "NULL" } else { self.pick(self.plan.columns[column].1) }
    }

    fn key(&mut self, table: &str) -> String {
        let key = self.rng.usize(..KEYS);
        self.spell(table, key)
    }

    fn spell(&mut self, table: &str, key: usize) -> String {
        if table == "odd" { format!("'{}'", self.plan.key.spell(key, self.rng.u8(..4) == 0)) } else { key.to_string() }
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }
}
