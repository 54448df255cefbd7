//! What is left to do about entities that have ended. A chore commits with the event that calls for it.

use std::collections::BTreeMap;

use driftline_core::{Chore, EntityKey, Timestamp};

use crate::db::{Tx, args};
use crate::{Result, Store};

#[derive(Clone, Debug)]
pub struct DueChore {
    pub tenant: String,
    pub chore: Chore,
    /// As `type:id`.
    pub entity: String,
    pub due: Timestamp,
}

pub(crate) async fn insert(tx: &mut Tx, chores: &BTreeMap<(Chore, EntityKey), Timestamp>) -> Result<()> {
    let entities: Vec<_> = chores.keys().map(|(_, key)| key.to_string()).collect();
    let rows = chores.iter().zip(&entities);
    let rows: Vec<_> =
        rows.map(|(((chore, key), due), entity)| args![&*key.tenant, chore.code(), &**entity, due.micros()]).collect();
    let conflict = "ON CONFLICT (tenant, task, entity) DO UPDATE SET due = excluded.due";
    tx.insert("chores (tenant, task, entity, due)", &rows, conflict).await
}

impl Store {
    /// The longest due first.
    pub async fn due_chores(&self, now: Timestamp, limit: i64) -> Result<Vec<DueChore>> {
        let sql = "SELECT tenant, task, entity, due FROM chores WHERE due <= $1 ORDER BY due LIMIT $2";
        let mut chores = Vec::new();
        for row in self.db.query(sql, &args![now.micros(), limit]).await? {
            let task: &str = row.get(1)?;
            // A later release may have other kinds.
            if let Some(chore) = Chore::ALL.into_iter().find(|chore| chore.code() == task) {
                let due = Timestamp::from_micros(row.get(3)?);
                chores.push(DueChore { tenant: row.get(0)?, chore, entity: row.get(2)?, due });
            }
        }
        Ok(chores)
    }

    /// Removes them or, given a time, puts them off. One that has been called for anew meanwhile stays as it is.
    pub async fn settle_chores(&self, chores: &[DueChore], retry_at: Option<Timestamp>) -> Result<()> {
        if chores.is_empty() {
            return Ok(());
        }
        let own = "WHERE tenant = $1 AND task = $2 AND entity = $3 AND due = $4";
        let mut tx = self.db.write().await?;
        for DueChore { tenant, chore, entity, due } in chores {
            let mut values = args![&**tenant, chore.code(), &**entity, due.micros()].to_vec();
            values.extend(retry_at.map(|at| at.micros().into()));
            let change = if retry_at.is_some() { "UPDATE chores SET due = $5" } else { "DELETE FROM chores" };
            tx.execute(&format!("{change} {own}"), &values).await?;
        }
        tx.commit().await
    }
}
