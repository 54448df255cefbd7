//! Brings the schema up to date, in one transaction.
//!
//! sqlx's own migrator takes a session lock, which PgBouncer's transaction mode cannot hold. Migrations only add, so a
//! store that a later release has migrated is accepted: the two run side by side during a rollout.

use std::time::Duration;

use crate::db::{Db, Tx, args};
use crate::log::LogEntry;
use crate::{Result, StoreError, blob, now};

macro_rules! migration {
    ($file:literal) => {
        (
            include_str!(concat!("../../../migrations/postgres/", $file)),
            include_str!(concat!("../../../migrations/sqlite/", $file)),
        )
    };
}

const MIGRATIONS: &[(&str, &str)] = &[
    migration!("0001_initial.sql"),
    migration!("0002_grounding.sql"),
    migration!("0003_serving.sql"),
    migration!("0004_chores.sql"),
    migration!("0005_terms.sql"),
];

/// Returns the store's digest key.
pub(crate) async fn prepare(db: &Db, migrate: bool) -> Result<[u8; 32]> {
    let mut tx = if migrate { db.write().await? } else { db.read().await? };
    if migrate {
        tx.allow(Duration::from_secs(3600));
        tx.lock(&["migrations"]).await?;
        let table = "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY, applied_at BIGINT NOT NULL)";
        tx.script(table).await?;
    }
    let behind = || StoreError::Setup("the store's schema is out of date; run `driftline migrate`".into());
    let applied = tx.query("SELECT version FROM migrations", &[]).await;
    let applied = applied.map_err(|error| if migrate { error } else { behind() })?.len();
    if applied < MIGRATIONS.len() && !migrate {
        return Err(behind());
    }
    for (version, (postgres, sqlite)) in (1..).zip(MIGRATIONS).skip(applied) {
        tx.script(if matches!(db, Db::Postgres(_)) { postgres } else { sqlite }).await?;
        tx.execute("INSERT INTO migrations VALUES ($1, $2)", &args![version, now().micros()]).await?;
    }
    if applied == 0 {
        begin_history(&mut tx).await?;
    }
    let head = tx.first("SELECT digest_key FROM head", &[]).await?.ok_or(StoreError::Unreadable("a head row"))?;
    let key = head.get::<&[u8]>(0)?.try_into().map_err(|_| StoreError::Unreadable("a digest key"))?;
    tx.commit().await?;
    Ok(key)
}

async fn begin_history(tx: &mut Tx) -> Result<()> {
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(|error| StoreError::Setup(format!("no random numbers: {error}")))?;
    let (nonce, entry) = (fastrand::i64(0..), blob::encode(&LogEntry::default()));
    tx.execute("INSERT INTO head VALUES (1, 0, $1, $2)", &args![nonce, &key[..]]).await?;
    tx.execute("INSERT INTO log VALUES (0, $1, $2, $3)", &args![nonce, now().micros(), &entry[..]]).await?;
    Ok(())
}
