//! Reads from PostgreSQL 13 or later, on a primary or a standby, directly or through a transaction pooler.

mod catalog;
mod column;
mod failure;
mod parameter;
mod select;
mod session;
mod text;

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::EntityType;
use tokio::time::Instant;

use crate::ReadError;
use crate::engine::{Engine, Table, Transaction};

pub(crate) use session::{Postgres, REPLAYED, Session, is_unsupported};

#[async_trait]
impl Engine for Postgres {
    async fn describe(self: Arc<Self>, ty: &EntityType, deadline: Instant) -> Result<Box<dyn Table>, ReadError> {
        let mut session = self.begin(deadline).await.map_err(failure::read_error)?;
        let table = catalog::describe(&self, session.connection(), ty).await;
        session.end().await;
        Ok(Box::new(table?))
    }

    async fn begin_shared(&self, tables: &[&str], deadline: Instant) -> Result<Transaction<'_>, ReadError> {
        let mut session = self.begin(deadline).await.map_err(failure::read_error)?;
        session.repeat_reads(tables, deadline).await.map_err(failure::read_error)?;
        Ok(Transaction::Postgres(session))
    }
}
