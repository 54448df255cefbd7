//! The Postgres reader against a real server.

mod faults;
mod keys;
mod schema;
mod values;
mod visibility;

use std::time::Duration;

use anyhow::Result;
use driftline_core::{EntityId, EntityType};
use driftline_readers::{ReadError, Reader, Reading, Settings};
use driftline_tests::stack::{Postgres, unique_name};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use crate::reading::{entity, matches, open, read, values};

const PATIENCE: Duration = Duration::from_secs(60);

/// A database of its own on the shared server.
struct Crm {
    name: String,
    url: String,
    reader: Reader,
}

impl Crm {
    async fn with(sql: &str) -> Result<Self> {
        let name = unique_name("readers");
        let url = Postgres::shared().await.create_database(&name).await?;
        let crm = Self { name, reader: open(&url, PATIENCE)?, url };
        crm.run(sql).await?;
        Ok(crm)
    }

    async fn run(&self, sql: &str) -> Result<()> {
        Postgres::shared().await.execute(&self.name, sql).await
    }

    async fn read(&self, ty: &EntityType, ids: &[&str]) -> Result<Reading, ReadError> {
        read(&self.reader, ty, ids).await
    }
}

/// A connection that has run `sql` in a transaction, and not committed.
async fn uncommitted(url: &str, sql: &str) -> Result<PgConnection> {
    let mut connection = PgConnection::connect(url).await?;
    connection.execute(AssertSqlSafe(format!("BEGIN; {sql}"))).await?;
    Ok(connection)
}

async fn number(url: &str, sql: &'static str) -> Result<i64> {
    Ok(sqlx::query_scalar(sql).fetch_one(&mut PgConnection::connect(url).await?).await?)
}
