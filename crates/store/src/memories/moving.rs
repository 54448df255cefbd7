//! Moving a chain to another entity or user, after a merge or a rename. Its entries stay as they were written.

use super::write::change;
use super::{EntryRow, MENTION, MemoryTx};
use crate::db::args;
use crate::{MemoryChange, Result, Store};

/// What a chain's last entry is found by from now on.
pub struct Rehomed<'a> {
    pub home: &'a str,
    pub user_id: &'a str,
    pub topic: &'a str,
    pub turn: &'a str,
    pub fingerprint: &'a str,
    /// The old ones stay, since its history still holds what they name.
    pub targets: &'a [String],
}

/// The bounds of the names of a type's entities: a semicolon sorts just after a colon.
fn names_of(prefix: &str, kind: &str) -> [String; 2] {
    [format!("{prefix}{kind}:"), format!("{prefix}{kind};")]
}

impl MemoryTx<'_> {
    /// Only in a transaction that holds the whole tenant.
    pub async fn rehome(&mut self, latest: &EntryRow, new: &Rehomed<'_>) -> Result<()> {
        self.insert_held_back().await?;
        self.unused_keys.clear();
        let (tenant, id) = (self.tenant, &*latest.id);
        let sql =
            "UPDATE chains SET subject = $3, user_id = $4, topic = $5, turn = $6 WHERE tenant = $1 AND entry = $2";
        self.tx.execute(sql, &args![tenant, id, new.home, new.user_id, new.topic, new.turn]).await?;
        let sql = "UPDATE entries SET fingerprint = $3 WHERE tenant = $1 AND id = $2";
        self.tx.execute(sql, &args![tenant, id, new.fingerprint]).await?;
        if new.user_id != latest.user_id {
            let sql = "UPDATE terms SET user_id = $3 WHERE tenant = $1 AND entry = $2";
            self.tx.execute(sql, &args![tenant, id, new.user_id]).await?;
        }
        let deps: Vec<_> = new.targets.iter().map(|target| args![tenant, id, &**target]).collect();
        self.tx.insert("deps (tenant, entry, target)", &deps, "ON CONFLICT DO NOTHING").await?;
        self.logged.memories.push(change(latest, false));
        self.logged.memories.push(MemoryChange { home: new.home.into(), user_id: new.user_id.into(), ended: None });
        Ok(())
    }
}

impl Store {
    /// A page of the entities of a type that memories are about or rest on or, with `mentioned`, that they mention.
    pub async fn remembered_entities(
        &self,
        tenant: &str,
        kind: &str,
        mentioned: bool,
        after: Option<&str>,
        limit: i64,
    ) -> Result<Vec<String>> {
        let prefix = if mentioned { MENTION } else { "" };
        let [first, end] = names_of(prefix, kind);
        let start = after.map_or(first, |entity| format!("{prefix}{entity}"));
        let sql = "SELECT DISTINCT target FROM deps WHERE tenant = $1 AND target > $2 AND target < $3 ORDER BY target LIMIT $4";
        let rows = self.db.query(sql, &args![tenant, &*start, &*end, limit]).await?;
        rows.iter().map(|row| Ok(row.get::<&str>(0)?[prefix.len()..].to_owned())).collect()
    }
}
