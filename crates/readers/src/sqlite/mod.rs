//! Reads from a SQLite file.
//!
//! Each read opens the file anew. A connection that was kept would go on reading a file that has since been replaced,
//! and its old rows would pass for current ones.

mod column;
mod table;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::EntityType;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Executor, SqliteConnection};
use tokio::time::Instant;

use crate::ReadError;
use crate::engine::{Engine, Table, Transaction};
use table::SqliteTable;

/// How many of SQLite's instructions run between two looks at the clock.
const INSTRUCTIONS: i32 = 10_000;

// The primary result codes of <https://sqlite.org/rescode.html>.
const ERROR: u8 = 1;
const INTERRUPT: u8 = 9;
const CANTOPEN: u8 = 14;

pub(crate) struct Sqlite {
    options: SqliteConnectOptions,
}

impl Sqlite {
    pub fn at(url: &str) -> Result<Self, String> {
        let advice = "the URL must name a file, as sqlite://crm.db and sqlite:///var/lib/crm.db do";
        if url.contains(":memory:") || url.contains("mode=memory") {
            return Err(advice.into());
        }
        let options: SqliteConnectOptions = url.parse().map_err(|_| advice)?;
        if options.get_filename().as_os_str().is_empty() {
            return Err(advice.into());
        }
        Ok(Self { options: options.read_only(true).create_if_missing(false).disable_statement_logging() })
    }

    /// A connection in a transaction, which ends when it is dropped. Its statements stop at the deadline.
    async fn begin(&self, deadline: Instant) -> sqlx::Result<SqliteConnection> {
        let left = deadline.duration_since(Instant::now());
        let mut connection = self.options.clone().busy_timeout(left).connect().await?;
        let deadline = deadline.into_std();
        connection
            .lock_handle()
            .await?
            .set_progress_handler(INSTRUCTIONS, move || std::time::Instant::now() < deadline);
        connection.execute("BEGIN").await?;
        Ok(connection)
    }

    fn read_error(&self, error: sqlx::Error) -> ReadError {
        let path = self.options.get_filename().display();
        let Some(database) = error.as_database_error() else {
            return ReadError::Unavailable(format!("{path}: {error}"));
        };
        let message = database.message();
        match database.code().and_then(|code| code.parse::<u32>().ok()).map(|extended| extended as u8) {
            Some(INTERRUPT) => ReadError::Timeout,
            Some(CANTOPEN) => {
                ReadError::Unavailable(format!("cannot open {path}; check that it exists and is readable"))
            }
            Some(ERROR) if message.starts_with("no such ") => ReadError::Mapping(format!("{path}: {message}")),
            // The message of a function that failed may quote its argument.
            Some(ERROR) => {
                ReadError::Mapping(format!("{path}: a row cannot be computed; check the table's expressions"))
            }
            _ => ReadError::Unavailable(format!("{path}: {message}")),
        }
    }
}

#[async_trait]
impl Engine for Sqlite {
    async fn describe(self: Arc<Self>, ty: &EntityType, deadline: Instant) -> Result<Box<dyn Table>, ReadError> {
        Ok(Box::new(SqliteTable::describe(self, ty, deadline).await?))
    }

    async fn begin_shared(&self, _: &[&str], deadline: Instant) -> Result<Transaction<'_>, ReadError> {
        self.begin(deadline).await.map(Transaction::Sqlite).map_err(|error| self.read_error(error))
    }
}
