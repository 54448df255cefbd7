//! Access keys. The store holds a hash of each secret, never the secret.

use driftline_core::Timestamp;

use crate::db::{Row, Tx, args};
use crate::log::{self, LogEntry, Receipt};
use crate::{AuditRow, Result, Store, audit};

/// The last word of the column `scopes` may be this and then an entity, which may have spaces of its own.
const HELD_TO: &str = " held-to:";

#[derive(Clone, Debug, PartialEq)]
pub struct KeyRow {
    pub tenant: String,
    pub id: String,
    pub name: String,
    pub hash: String,
    pub scopes: Vec<String>,
    pub user_id: Option<String>,
    /// The entity that it is held to (A1), as `type:id`.
    pub entity: Option<String>,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}

impl Store {
    /// Every key of every tenant, revoked ones too, oldest first.
    pub async fn keys(&self) -> Result<Vec<KeyRow>> {
        let sql = "SELECT tenant, id, name, hash, scopes, user_id, created_at, revoked_at FROM access_keys ORDER BY created_at";
        self.db.query(sql, &[]).await?.iter().map(key).collect()
    }

    pub async fn add_key(&self, key: &KeyRow) -> Result<Receipt> {
        let mut tx = self.db.write().await?;
        let held_to = key.entity.as_ref().map(|entity| format!("{HELD_TO}{entity}"));
        let scopes = key.scopes.join(" ") + &held_to.unwrap_or_default();
        let created = key.created_at.micros();
        let values = args![&*key.tenant, &*key.id, &*key.name, &*key.hash, &*scopes, key.user_id.as_deref(), created];
        tx.execute("INSERT INTO access_keys VALUES ($1, $2, $3, $4, $5, $6, $7, NULL)", &values).await?;
        self.announce_keys(tx, &key.tenant, "key_create", &key.id).await
    }

    /// Makes a key stop working at `at`, unless it stops sooner already. `None` if there is no such key.
    pub async fn revoke_key(&self, id: &str, at: Timestamp) -> Result<Option<Receipt>> {
        let mut tx = self.db.write().await?;
        let sql =
            "UPDATE access_keys SET revoked_at = CASE WHEN revoked_at < $2 THEN revoked_at ELSE $2 END WHERE id = $1";
        let Some(row) = tx.first(&format!("{sql} RETURNING tenant"), &args![id, at.micros()]).await? else {
            tx.finish().await;
            return Ok(None);
        };
        self.announce_keys(tx, row.get(0)?, "key_revoke", id).await.map(Some)
    }

    async fn announce_keys(&self, mut tx: Tx, tenant: &str, action: &str, id: &str) -> Result<Receipt> {
        // Keys are made by whoever can reach the store, who has no key to be named by.
        audit::insert(&mut tx, tenant, &[AuditRow::new("operator", action, Some(id))]).await?;
        let cursor = log::append(&mut tx, &LogEntry { keys: true, ..LogEntry::default() }).await?;
        self.commit(tx, cursor).await
    }
}

fn key(row: &Row) -> Result<KeyRow> {
    let stored: &str = row.get(4)?;
    let (scopes, entity) = stored.split_once(HELD_TO).map_or((stored, None), |(scopes, entity)| (scopes, Some(entity)));
    Ok(KeyRow {
        entity: entity.map(String::from),
        tenant: row.get(0)?,
        id: row.get(1)?,
        name: row.get(2)?,
        hash: row.get(3)?,
        scopes: scopes.split_whitespace().map(String::from).collect(),
        user_id: row.get(5)?,
        created_at: Timestamp::from_micros(row.get(6)?),
        revoked_at: row.get::<Option<i64>>(7)?.map(Timestamp::from_micros),
    })
}
