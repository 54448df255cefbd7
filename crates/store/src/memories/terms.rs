//! The text index. It is a plain table, and scoring happens outside it, so both engines rank alike.
//!
//! Terms are keyed digests. The user comes before the term in the key, so a search reads only its own scope.

use super::{EntryFilter, MemoryTx};
use crate::db::{Arg, Row, args};
use crate::{Result, Store};

/// Every entry has this term, so that a scope can be counted.
const EVERY: &str = "";
/// That term's `count` says how the entry's text was cut into terms. Release 0.1.0 wrote 0, and an index finds those.
const TERMS_VERSION: i64 = 1;

/// A term in an entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Posting {
    pub term: String,
    pub entry: String,
    pub count: i64,
    /// Of the entry, in terms.
    pub length: i64,
    /// The entry's place in the order of rank.
    pub rank: i64,
}

pub struct Postings {
    pub found: Vec<Posting>,
    /// How many entries the scope has, and their total length.
    pub entries: i64,
    pub length: i64,
    /// There were too many, so the commonest terms have only their newest.
    pub cut: bool,
}

/// An entry's rows in `terms`.
pub(super) fn rows<'a>(
    tenant: &'a str,
    user_id: &'a str,
    entry: &'a str,
    terms: &'a [(String, i64)],
) -> impl Iterator<Item = [Arg<'a>; 6]> {
    let length: i64 = terms.iter().map(|(_, count)| count).sum();
    let terms = terms.iter().map(|(term, count)| (&**term, *count)).chain([(EVERY, TERMS_VERSION)]);
    terms.map(move |(term, count)| args![tenant, user_id, term, entry, count, length])
}

impl MemoryTx<'_> {
    /// Does nothing if the entry has been superseded or erased meanwhile. Its user must be locked.
    pub async fn replace_terms(&mut self, entry: &str, terms: &[(String, i64)]) -> Result<()> {
        let sql = "DELETE FROM terms WHERE tenant = $1 AND entry = $2 RETURNING user_id";
        let Some(old) = self.tx.query(sql, &args![self.tenant, entry]).await?.pop() else { return Ok(()) };
        let rows: Vec<_> = rows(self.tenant, old.get(0)?, entry, terms).collect();
        self.tx.insert("terms (tenant, user_id, term, entry, count, length)", &rows, "").await
    }
}

impl Store {
    /// Some of the entries whose terms are of an earlier version, each after its tenant, in order.
    pub async fn outdated_terms(&self, limit: i64) -> Result<Vec<(String, String)>> {
        let sql = format!(
            "SELECT tenant, entry FROM terms WHERE term = '' AND count = 0 ORDER BY tenant, entry LIMIT {limit}"
        );
        self.db.query_plain(&sql).await?.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
    }

    /// The postings of these terms among chains' last entries. The filter's `limit` bounds their number, and the count
    /// of the scope.
    pub async fn postings(&self, tenant: &str, filter: &EntryFilter<'_>, terms: Vec<&str>) -> Result<Postings> {
        let mut values = args![tenant, filter.users(), terms.clone(), filter.limit + 1].to_vec();
        let narrowing = filter.searching(&self.db, &mut values);
        // SQLite joins in the order of a CROSS JOIN, and the index must come first.
        let select = |user: &str, term: &str, order: &str| {
            format!(
                "SELECT t.term, t.entry, t.count, t.length, c.rank FROM terms t CROSS JOIN chains c \
                 WHERE c.tenant = $1 AND c.entry = t.entry AND t.tenant = $1 AND t.user_id {user} AND t.term {term} \
                 {narrowing} {order} LIMIT $4"
            )
        };
        let all = select(&self.db.among(2), &self.db.among(3), "");

        let mut tx = self.db.read().await?;
        let mut rows = tx.query(&all, &values).await?;
        values[2] = Arg::Texts(vec![EVERY]);
        let size = format!("SELECT count(*), CAST(COALESCE(sum(length), 0) AS BIGINT) FROM ({all}) AS scope");
        let size = tx.query(&size, &values).await?;
        let cut = rows.len() as i64 > filter.limit;
        if cut {
            rows.clear();
            let (newest, users) = (select("= $2", "= $3", "ORDER BY t.entry DESC"), filter.users());
            values[3] = (filter.limit / (users.len() * terms.len()) as i64).max(1).into();
            for user in users {
                for term in &terms {
                    (values[1], values[2]) = (user.into(), (*term).into());
                    rows.extend(tx.query(&newest, &values).await?);
                }
            }
        }
        tx.finish().await;
        let [entries, length] = [0, 1].map(|column| size.first().map_or(Ok(0), |row| row.get(column)));
        Ok(Postings {
            found: rows.iter().map(posting).collect::<Result<_>>()?,
            entries: entries?,
            length: length?,
            cut,
        })
    }
}

fn posting(row: &Row) -> Result<Posting> {
    Ok(Posting { term: row.get(0)?, entry: row.get(1)?, count: row.get(2)?, length: row.get(3)?, rank: row.get(4)? })
}
