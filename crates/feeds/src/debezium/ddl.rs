//! F12: the schema changes that MySQL's, SQL Server's and Oracle's connectors report, on a topic of their own.

use driftline_core::{Alteration, Event, Op, Table};

use super::envelope::Envelope;
use super::{Decoder, change};

/// A statement with one of these may replace, convert or remove whole rows.
const ABOUT_ROWS: [&str; 7] = ["PARTITION", "PARTITIONING", "CONVERT", "TABLESPACE", "IGNORE", "REPLACE", "ENGINE"];
/// After these comes the name of a column whose values may change, perhaps behind `COLUMN` or `IF EXISTS`.
const ABOUT_A_COLUMN: [&str; 5] = ["DROP", "MODIFY", "CHANGE", "RENAME", "ADD"];

impl Decoder {
    pub(super) fn schema_change(&self, envelope: &Envelope, event: &mut Event) {
        let body = &envelope.document.body;
        let Some(origin) = envelope.origin.as_ref().filter(|_| body.has("ddl") || body.has("tableChanges")) else {
            return;
        };
        // A snapshot begins by describing every table.
        if origin.text("snapshot").is_some_and(|marker| marker != "false") {
            return;
        }
        let statement = Statement::read(&body.text("ddl").unwrap_or_default());
        let database = body.text("databaseName");
        let places = [database.as_deref(), origin.text("db"), origin.text("schema")];
        let listed: Vec<_> = origin.text("table").into_iter().flat_map(|tables| tables.split(',')).collect();
        for rows in &self.types {
            if statement.concerns(&rows.ty.table, &listed, &places) {
                event.changes.push(change(rows, Op::Alter(statement.alteration())));
            }
        }
    }
}

struct Statement(Vec<Word>);

struct Word {
    text: String,
    is_quoted: bool,
}

impl Word {
    fn is(&self, keywords: &[&str]) -> bool {
        !self.is_quoted && keywords.iter().any(|keyword| self.text.eq_ignore_ascii_case(keyword))
    }
}

impl Statement {
    fn read(sql: &str) -> Self {
        let mut words = Vec::new();
        let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$');
        let mut rest = sql;
        while let Some(first) = rest.chars().next() {
            let after_first = &rest[first.len_utf8()..];
            rest = match first {
                '`' | '"' | '\'' => {
                    let (quoted, after) = after_first.split_once(first).unwrap_or((after_first, ""));
                    words.push(Word { text: quoted.into(), is_quoted: true });
                    after
                }
                // MySQL runs what a comment holds if that begins with an exclamation mark.
                '/' if rest.starts_with("/*") && !rest.starts_with("/*!") => {
                    rest.split_once("*/").unwrap_or_default().1
                }
                _ if first == '#' || rest.starts_with("-- ") => rest.split_once('\n').unwrap_or_default().1,
                _ if is_in_word(first) => {
                    let (word, after) = rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()));
                    words.push(Word { text: word.into(), is_quoted: false });
                    after
                }
                _ => after_first,
            };
        }
        Self(words)
    }

    fn begins_with(&self, first: &str, second: &[&str]) -> bool {
        matches!(&self.0[..], [a, b, ..] if a.is(&[first]) && b.is(second))
    }

    fn has(&self, keywords: &[&str]) -> bool {
        self.0.iter().any(|word| word.is(keywords))
    }

    /// What is not understood may have done anything.
    fn alteration(&self) -> Alteration {
        if self.begins_with("CREATE", &["INDEX", "UNIQUE", "FULLTEXT", "SPATIAL"])
            || self.begins_with("DROP", &["INDEX"])
        {
            return Alteration::Columns(Vec::new());
        }
        let renames_table = |pair: &[Word]| pair[0].is(&["RENAME"]) && !pair[1].is(&["COLUMN", "INDEX", "KEY"]);
        if !self.begins_with("ALTER", &["TABLE", "ONLINE"])
            || self.has(&ABOUT_ROWS)
            || self.0.windows(2).any(renames_table)
        {
            return Alteration::Table;
        }
        let mut columns = Vec::new();
        for (n, word) in self.0.iter().enumerate() {
            let alters_column = word.is(&["ALTER"]) && self.0.get(n + 1).is_some_and(|next| next.is(&["COLUMN"]));
            if word.is(&ABOUT_A_COLUMN) || alters_column {
                let names = self.0[n + 1..].iter().filter(|word| !word.is(&["COLUMN", "IF", "NOT", "EXISTS", "TO"]));
                let count = if word.is(&["CHANGE", "RENAME"]) { 2 } else { 1 };
                // MySQL takes a column's name in any case.
                for name in names.take(count) {
                    columns.extend([name.text.as_str().into(), name.text.to_lowercase().into()]);
                }
            }
        }
        columns.dedup();
        Alteration::Columns(columns)
    }

    /// `listed` are the tables that the event itself names, and `places` its database and schema.
    fn concerns(&self, table: &Table, listed: &[&str], places: &[Option<&str>]) -> bool {
        let has_name = |name: &str| self.0.iter().any(|word| word.text.eq_ignore_ascii_case(name));
        let mut parts = table.0.rsplit('.');
        let name = parts.next().unwrap_or_default();
        let is_in_place = parts.next().is_none_or(|place| places.contains(&Some(place)) || has_name(place));
        let drops_all = self.begins_with("DROP", &["DATABASE", "SCHEMA"]);
        // These two change a table beside the one that the event is about.
        let swaps = self.has(&["RENAME", "EXCHANGE"]);
        let is_named = listed.contains(&name) || (swaps || listed.is_empty()) && has_name(name);
        is_in_place && (drops_all || is_named)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_reaches_the_columns_that_it_names_or_else_the_whole_table() {
        for (sql, columns) in [
            ("ALTER TABLE t ADD COLUMN `change` int COMMENT 'drop it, or rename it'", Some("change")),
            ("CREATE UNIQUE INDEX i ON t (n)", Some("")),
            ("/* partition later */ alter table t drop `a`, modify column b int", Some("a b")),
            ("ALTER TABLE t RENAME COLUMN a TO b", Some("a b")),
            ("ALTER TABLE t CHANGE IF EXISTS A b int", Some("A a b")),
            ("ALTER TABLE t DROP PARTITION p0", None),
            ("ALTER TABLE t /*!50100 TRUNCATE PARTITION p0 */", None),
            ("ALTER IGNORE TABLE t ADD UNIQUE (n)", None),
            ("ALTER TABLE t RENAME TO old", None),
            ("RENAME TABLE t TO old, new TO t", None),
            ("DROP TABLE `t` /* generated by server */", None),
            ("CREATE TABLE t (id int)", None),
            ("", None),
        ] {
            let names = |names: &str| Alteration::Columns(names.split_whitespace().map(Into::into).collect());
            assert_eq!(Statement::read(sql).alteration(), columns.map_or(Alteration::Table, names), "{sql}");
        }
    }

    #[test]
    fn a_statement_concerns_the_tables_that_it_changes() {
        let concerns =
            |sql, listed: &[&str]| Statement::read(sql).concerns(&Table("crm.t".into()), listed, &[Some("crm")]);
        assert!(concerns("ALTER TABLE other EXCHANGE PARTITION p WITH TABLE t", &["other"]));
        assert!(concerns("RENAME TABLE `t` TO `old`", &["old"]));
        assert!(concerns("DROP DATABASE crm", &[]));
        assert!(!concerns("CREATE TABLE copy LIKE t", &["copy"]));
        assert!(!Statement::read("DROP TABLE t").concerns(&Table("crm.t".into()), &["t"], &[Some("archive")]));
    }
}
