//! Access keys. The store holds a hash of each secret, never the secret.

use base64::prelude::{BASE64_STANDARD, Engine};
use driftline_core::Timestamp;

use crate::db::{Row, Tx, args};
use crate::log::{self, LogEntry, Receipt};
use crate::{AuditRow, Result, Store, StoreError, audit};

/// Starts the column `scopes` of a key that is held to an entity. Its scopes and entity follow as one word, which release 0.1.0
/// does not know. That release therefore grants the key nothing, rather than every entity.
const HELD: &str = "held:";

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
        let scopes = stored_rights(key);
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

fn stored_rights(key: &KeyRow) -> String {
    let scopes = key.scopes.join(" ");
    match &key.entity {
        Some(entity) => format!("{HELD}{}", BASE64_STANDARD.encode(format!("{scopes}\n{entity}"))),
        None => scopes,
    }
}

/// The scopes, and the entity.
fn rights(stored: &str) -> Option<(String, Option<String>)> {
    let Some(encoded) = stored.strip_prefix(HELD) else { return Some((stored.into(), None)) };
    let text = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let (scopes, entity) = text.split_once('\n')?;
    Some((scopes.into(), Some(entity.into())))
}

fn key(row: &Row) -> Result<KeyRow> {
    let (scopes, entity) = rights(row.get(4)?).ok_or(StoreError::Unreadable("an access key"))?;
    Ok(KeyRow {
        entity,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_key_has_no_word_that_an_earlier_release_takes_for_a_scope() {
        let entity = Some("customer:42 admin\nread".to_owned());
        let key = KeyRow {
            tenant: "default".into(),
            id: "1".into(),
            name: "support".into(),
            hash: String::new(),
            scopes: vec!["read".into(), "write".into()],
            user_id: None,
            entity: entity.clone(),
            created_at: Timestamp::NEVER,
            revoked_at: None,
        };
        let stored = stored_rights(&key);
        assert!(stored.starts_with(HELD) && !stored.contains(char::is_whitespace), "{stored}");
        assert_eq!(rights(&stored), Some(("read write".into(), entity)));
    }
}
