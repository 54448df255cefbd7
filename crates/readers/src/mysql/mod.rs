//! Reads from MySQL 8 or MariaDB 10.6 and later, on a primary or a replica.

mod catalog;
mod column;
mod failure;
mod kind;
mod select;
mod session;

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::EntityType;
use tokio::time::Instant;

use crate::ReadError;
use crate::engine::{Engine, Table, Transaction};

pub(crate) use session::{MySql, Session, connect_options};

#[async_trait]
impl Engine for MySql {
    async fn describe(self: Arc<Self>, ty: &EntityType, deadline: Instant) -> Result<Box<dyn Table>, ReadError> {
        let mut session = self.begin(deadline).await.map_err(failure::read_error)?;
        let table = catalog::describe(&self, session.connection(), ty).await;
        session.end().await;
        Ok(Box::new(table?))
    }

    async fn begin_shared(&self, _: &[&str], deadline: Instant) -> Result<Transaction<'_>, ReadError> {
        let mut session = self.begin(deadline).await.map_err(failure::read_error)?;
        session.repeat_reads().await.map_err(failure::read_error)?;
        Ok(Transaction::MySql(session))
    }
}

/// An identifier, as MySQL reads it in every SQL mode.
pub(crate) fn backticked(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
