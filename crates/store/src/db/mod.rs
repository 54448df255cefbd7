//! Connections and transactions on either engine.
//!
//! On Postgres every statement is unnamed and runs in a transaction, and no setting or lock outlives one. That is what
//! PgBouncer's transaction mode needs.

mod args;
mod tx;

use std::str::FromStr;
use std::time::{Duration, Instant};

pub(crate) use args::{Arg, Row, args};
use sqlx::postgres::{PgConnectOptions, PgPool, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection};
use tx::Conn;
pub(crate) use tx::Tx;

use crate::{Result, StoreError};

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
const JUST_USED: Duration = Duration::from_millis(20);
const SQLITE_WRITE_WAIT: Duration = Duration::from_secs(10);
const SQLITE_OPEN_PAUSE: Duration = Duration::from_millis(10);
const SQLITE_BUSY: i32 = 5;

/// A process that is paused inside a transaction loses its locks, and a receipt never rests on an unflushed commit.
const PG_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL lock_timeout = '8s'; \
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";
const PG_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

#[derive(Clone)]
pub(crate) enum Db {
    Postgres(PgPool),
    Sqlite { writer: SqlitePool, readers: SqlitePool },
}

/// When two processes switch a new file to WAL at once, SQLite fails one without waiting, so the wait is made here.
async fn open_sqlite_writer(options: SqliteConnectOptions) -> sqlx::Result<SqlitePool> {
    let deadline = Instant::now() + SQLITE_WRITE_WAIT;
    loop {
        let pool = SqlitePoolOptions::new().max_connections(1).acquire_timeout(SQLITE_WRITE_WAIT);
        match pool.connect_with(options.clone()).await {
            Err(sqlx::Error::Database(error)) if is_busy(&*error) && Instant::now() < deadline => {
                tokio::time::sleep(SQLITE_OPEN_PAUSE).await;
            }
            opened => return opened,
        }
    }
}

/// The low byte of an extended result code is the primary one.
fn is_busy(error: &dyn sqlx::error::DatabaseError) -> bool {
    error.code().and_then(|code| code.parse::<i32>().ok()).is_some_and(|code| code & 0xff == SQLITE_BUSY)
}

impl Db {
    pub async fn connect(url: &str, max_connections: u32) -> Result<Self> {
        let invalid = |error: sqlx::Error| StoreError::Setup(format!("store.url is not valid: {error}"));
        if url.starts_with("postgres://") || url.starts_with("postgresql://") {
            let options = PgConnectOptions::from_str(url).map_err(invalid)?;
            let options = options.application_name("driftline").extra_float_digits(None).disable_statement_logging();
            // A pool would retry until its timeout and hide the cause.
            let first = tokio::time::timeout(ACQUIRE_TIMEOUT * 3, options.connect()).await;
            let first = first.map_err(|_| StoreError::Unavailable("it did not answer".into()))??;
            first.close().await?;
            let pool = PgPoolOptions::new().max_connections(max_connections).acquire_timeout(ACQUIRE_TIMEOUT);
            // A connection that has just been handed back has just been pinged.
            let pool = pool.test_before_acquire(false).before_acquire(|connection, usage| {
                Box::pin(async move {
                    if usage.idle_for < JUST_USED { Ok(true) } else { connection.ping().await.map(|()| true) }
                })
            });
            return Ok(Self::Postgres(pool.connect_lazy_with(options)));
        }
        if !url.starts_with("sqlite:") || url.contains(":memory:") || url.contains("mode=memory") {
            return Err(StoreError::Setup("store.url must name a Postgres database or a SQLite file".into()));
        }
        let options = SqliteConnectOptions::from_str(url).map_err(invalid)?.disable_statement_logging();
        let options = options.busy_timeout(SQLITE_WRITE_WAIT / 2).synchronous(SqliteSynchronous::Full);
        let path = options.get_filename().display().to_string();
        let writing = options.clone().create_if_missing(true).journal_mode(SqliteJournalMode::Wal);
        // Freed pages are zeroed, or an erased value would stay in the file.
        let writing = writing.pragma("secure_delete", "ON");
        let writer = open_sqlite_writer(writing).await;
        let writer = writer.map_err(|error| StoreError::Setup(format!("cannot open the store {path}: {error}")))?;
        let readers = SqlitePoolOptions::new().max_connections(max_connections.min(4)).test_before_acquire(false);
        Ok(Self::Sqlite { writer, readers: readers.acquire_timeout(ACQUIRE_TIMEOUT).connect_lazy_with(options) })
    }

    pub fn engine(&self) -> &'static str {
        match self {
            Self::Postgres(_) => "postgres",
            Self::Sqlite { .. } => "sqlite",
        }
    }

    /// All its statements see one state of the store.
    pub async fn read(&self) -> Result<Tx> {
        match self {
            Self::Postgres(pool) => Tx::begin(Conn::Postgres(pool.acquire().await?), PG_READ).await,
            Self::Sqlite { readers, .. } => Tx::begin(Conn::Sqlite(readers.acquire().await?), "BEGIN").await,
        }
    }

    pub async fn write(&self) -> Result<Tx> {
        match self {
            Self::Postgres(pool) => Tx::begin(Conn::Postgres(pool.acquire().await?), PG_WRITE).await,
            Self::Sqlite { writer, .. } => Tx::begin(Conn::Sqlite(writer.acquire().await?), "BEGIN IMMEDIATE").await,
        }
    }

    pub async fn query(&self, sql: &str, args: &[Arg<'_>]) -> Result<Vec<Row>> {
        let mut tx = self.read().await?;
        let rows = tx.query(sql, args).await?;
        tx.finish().await;
        Ok(rows)
    }

    /// One statement with no parameters. It takes one round trip, and is safe through a pooler without a transaction.
    pub async fn query_plain(&self, sql: &str) -> Result<Vec<Row>> {
        match self {
            // The rows come as text, in which sqlx reads bytes only as hex.
            Self::Postgres(_) => self.query_text(&format!("SET LOCAL bytea_output = 'hex'; {sql}")).await,
            Self::Sqlite { .. } => self.query_text(sql).await,
        }
    }

    /// The same, for a statement that gives no bytes.
    pub async fn query_text(&self, sql: &str) -> Result<Vec<Row>> {
        match self {
            Self::Postgres(pool) => Tx::alone(Conn::Postgres(pool.acquire().await?), sql).await,
            Self::Sqlite { readers, .. } => Tx::alone(Conn::Sqlite(readers.acquire().await?), sql).await,
        }
    }

    /// `IN` a list bound as this parameter.
    pub fn among(&self, parameter: usize) -> String {
        match self {
            Self::Postgres(_) => format!("= ANY(${parameter})"),
            Self::Sqlite { .. } => format!("IN (SELECT value FROM json_each(${parameter}))"),
        }
    }

    /// A table of the list that is bound as this parameter, whose one column is `value`.
    pub fn each(&self, parameter: usize, name: &str) -> String {
        match self {
            Self::Postgres(_) => format!("unnest(${parameter}) AS {name} (value)"),
            Self::Sqlite { .. } => format!("json_each(${parameter}) AS {name}"),
        }
    }

    /// Completes `select`, which ends with the last column of a key, for each value of a list bound as this parameter.
    ///
    /// Given [`Db::among`], Postgres reads every row with the key's other columns while it believes that they are few, as
    /// it does during a type's first snapshot.
    pub fn for_each(&self, select: &str, parameter: usize) -> String {
        match self {
            Self::Postgres(_) => format!(
                "SELECT found.* FROM unnest(${parameter}) AS asked (key), LATERAL ({select} = asked.key OFFSET 0) found"
            ),
            Self::Sqlite { .. } => format!("{select} {}", self.among(parameter)),
        }
    }

    /// Empties SQLite's write-ahead log, which holds old versions of pages. Says whether nothing is left there.
    pub async fn scrub(&self) -> Result<bool> {
        let Self::Sqlite { writer, .. } = self else { return Ok(true) };
        let busy: i64 = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(writer).await?;
        Ok(busy == 0)
    }

    pub async fn close(&self) {
        match self {
            Self::Postgres(pool) => pool.close().await,
            Self::Sqlite { writer, readers } => {
                readers.close().await;
                writer.close().await;
            }
        }
    }
}
