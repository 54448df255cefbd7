//! One transaction. If it is dropped unfinished, its connection is closed, so the pool never holds an open one.

use std::collections::BTreeSet;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::{AssertSqlSafe, Postgres, Sqlite};

use super::args::{self, Arg, Row};
use crate::{Result, StoreError};

/// A link that drops packets gives no error, so every statement has a deadline.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// Rows in one SQLite statement. Whole chunks share a prepared statement.
const SQLITE_CHUNK: usize = 64;

pub(super) enum Conn {
    Postgres(PoolConnection<Postgres>),
    Sqlite(PoolConnection<Sqlite>),
}

pub(crate) struct Tx {
    conn: Conn,
    timeout: Duration,
    open: bool,
}

async fn within<T>(timeout: Duration, work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    match tokio::time::timeout(timeout, work).await {
        Ok(result) => Ok(result?),
        Err(_) => Err(StoreError::Unavailable(format!("it did not answer within {timeout:?}"))),
    }
}

fn lock_number(parts: &[&str]) -> i64 {
    let [a, b, c, d, e, f, g, h, ..] = *blake3::hash(parts.join("\0").as_bytes()).as_bytes();
    i64::from_le_bytes([a, b, c, d, e, f, g, h])
}

impl Tx {
    pub(super) async fn begin(conn: Conn, begin: &str) -> Result<Self> {
        let mut tx = Self { conn, timeout: STATEMENT_TIMEOUT, open: true };
        tx.script(begin).await?;
        Ok(tx)
    }

    /// Runs a statement that is a transaction by itself.
    pub(super) async fn alone(conn: Conn, sql: &str) -> Result<Vec<Row>> {
        let (mut tx, statement) =
            (Self { conn, timeout: STATEMENT_TIMEOUT, open: true }, sqlx::raw_sql(AssertSqlSafe(sql)));
        let rows = match &mut tx.conn {
            Conn::Postgres(conn) => {
                within(tx.timeout, statement.fetch_all(&mut **conn)).await?.into_iter().map(Row::Postgres).collect()
            }
            Conn::Sqlite(conn) => {
                within(tx.timeout, statement.fetch_all(&mut **conn)).await?.into_iter().map(Row::Sqlite).collect()
            }
        };
        tx.open = false;
        Ok(rows)
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self.conn, Conn::Postgres(_))
    }

    /// For work whose statements take as long as the data is large.
    pub fn allow(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    /// Runs statements that have no parameters.
    pub async fn script(&mut self, sql: &str) -> Result<()> {
        let script = sqlx::raw_sql(AssertSqlSafe(sql));
        match &mut self.conn {
            Conn::Postgres(conn) => within(self.timeout, script.execute(&mut **conn)).await.map(drop),
            Conn::Sqlite(conn) => within(self.timeout, script.execute(&mut **conn)).await.map(drop),
        }
    }

    pub async fn query(&mut self, sql: &str, args: &[Arg<'_>]) -> Result<Vec<Row>> {
        Ok(match &mut self.conn {
            Conn::Postgres(conn) => {
                let rows = within(self.timeout, args::postgres(sql, args).fetch_all(&mut **conn)).await?;
                rows.into_iter().map(Row::Postgres).collect()
            }
            Conn::Sqlite(conn) => {
                let rows = within(self.timeout, args::sqlite(sql, args).fetch_all(&mut **conn)).await?;
                rows.into_iter().map(Row::Sqlite).collect()
            }
        })
    }

    pub async fn first(&mut self, sql: &str, args: &[Arg<'_>]) -> Result<Option<Row>> {
        Ok(self.query(sql, args).await?.into_iter().next())
    }

    /// Returns the number of rows changed.
    pub async fn execute(&mut self, sql: &str, args: &[Arg<'_>]) -> Result<u64> {
        Ok(match &mut self.conn {
            Conn::Postgres(conn) => {
                within(self.timeout, args::postgres(sql, args).execute(&mut **conn)).await?.rows_affected()
            }
            Conn::Sqlite(conn) => {
                within(self.timeout, args::sqlite(sql, args).execute(&mut **conn)).await?.rows_affected()
            }
        })
    }

    /// Inserts many rows. `into` is `table (columns)`, and `conflict` an `ON CONFLICT` clause or nothing.
    pub async fn insert<const N: usize>(&mut self, into: &str, rows: &[[Arg<'_>; N]], conflict: &str) -> Result<()> {
        match &mut self.conn {
            _ if rows.is_empty() => {}
            Conn::Postgres(conn) => {
                let arrays = (1..=N).map(|n| format!("${n}")).collect::<Vec<_>>().join(", ");
                let sql = format!("INSERT INTO {into} SELECT * FROM unnest({arrays}) {conflict}");
                within(self.timeout, args::postgres_columns(&sql, rows).execute(&mut **conn)).await?;
            }
            Conn::Sqlite(conn) => {
                let row = format!("({})", ["?"; N].join(", "));
                for chunk in rows.chunks(SQLITE_CHUNK) {
                    let sql = format!("INSERT INTO {into} VALUES {} {conflict}", vec![&*row; chunk.len()].join(", "));
                    within(self.timeout, args::sqlite(&sql, chunk.as_flattened()).execute(&mut **conn)).await?;
                }
            }
        }
        Ok(())
    }

    /// Holds a named lock until the transaction ends. A SQLite write transaction already excludes all others.
    pub async fn lock(&mut self, parts: &[&str]) -> Result<()> {
        self.advise("pg_advisory_xact_lock", parts).await
    }

    /// Several such locks, always in one order.
    pub async fn lock_all(&mut self, names: Vec<[&str; 3]>) -> Result<()> {
        if names.is_empty() || !self.is_postgres() {
            return Ok(());
        }
        let numbers: BTreeSet<_> = names.iter().map(|name| lock_number(name)).collect();
        let calls: Vec<_> = numbers.iter().map(|number| format!("SELECT pg_advisory_xact_lock({number})")).collect();
        self.script(&calls.join("; ")).await
    }

    /// Like [`Tx::lock`], but it excludes only those who call that.
    pub async fn share(&mut self, parts: &[&str]) -> Result<()> {
        self.advise("pg_advisory_xact_lock_shared", parts).await
    }

    async fn advise(&mut self, function: &str, parts: &[&str]) -> Result<()> {
        if self.is_postgres() {
            self.script(&format!("SELECT {function}({})", lock_number(parts))).await?;
        }
        Ok(())
    }

    /// The clause that locks selected rows.
    pub fn for_update(&self) -> &'static str {
        if self.is_postgres() { "FOR UPDATE" } else { "" }
    }

    pub async fn commit(mut self) -> Result<()> {
        self.script("COMMIT").await.map_err(|error| match error {
            StoreError::Unavailable(cause) => StoreError::OutcomeUnknown(cause),
            other => other,
        })?;
        self.open = false;
        Ok(())
    }

    /// Ends the transaction without writing.
    pub async fn finish(mut self) {
        self.open = self.script("ROLLBACK").await.is_err();
    }
}

impl Drop for Tx {
    fn drop(&mut self) {
        match &mut self.conn {
            Conn::Postgres(conn) if self.open => conn.close_on_drop(),
            Conn::Sqlite(conn) if self.open => conn.close_on_drop(),
            _ => {}
        }
    }
}
