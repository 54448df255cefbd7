//! What an entry's text states (M8). The store keeps it opaque, beside the entities that it names.

use super::write::change;
use super::{EVERY, EntryRow, MemoryTx, Tag, select};
use crate::Result;
use crate::db::args;

/// What precedes a mentioned entity in `deps`.
pub(crate) const MENTION: &str = "mention ";

#[derive(Clone, Debug)]
pub struct StoredGrounding {
    pub bytes: Vec<u8>,
    /// The entities whose values it holds.
    pub entities: Vec<String>,
}

impl StoredGrounding {
    pub(super) fn targets(&self) -> Vec<String> {
        self.entities.iter().map(|entity| Tag::Mention(entity).stored()).collect()
    }
}

impl MemoryTx<'_> {
    /// Replaces an entry's grounding, and has the indexer look at it again.
    pub async fn reground(&mut self, entry: &EntryRow, grounding: &StoredGrounding) -> Result<()> {
        let tenant = self.tenant;
        self.insert_held_back().await?;
        let sql = "INSERT INTO groundings VALUES ($1, $2, $3) ON CONFLICT (tenant, entry) DO UPDATE SET grounding = $3";
        self.tx.execute(sql, &args![tenant, &*entry.id, &grounding.bytes[..]]).await?;
        let sql = format!("DELETE FROM deps WHERE tenant = $1 AND entry = $2 AND target LIKE '{MENTION}%'");
        self.tx.execute(&sql, &args![tenant, &*entry.id]).await?;
        let targets = grounding.targets();
        let deps: Vec<_> = targets.iter().map(|target| args![tenant, &*entry.id, &**target]).collect();
        self.tx.insert("deps (tenant, entry, target)", &deps, "ON CONFLICT DO NOTHING").await?;
        let sql = "INSERT INTO jobs (tenant, entry, task, due) VALUES ($1, $2, 'judge', 1)";
        self.tx.execute(sql, &args![tenant, &*entry.id]).await?;
        self.logged.memories.push(change(entry, false));
        Ok(())
    }

    /// Every revision, in any state, that mentions one of these entities.
    pub async fn mentioning(&mut self, entities: Vec<&str>) -> Result<Vec<EntryRow>> {
        self.insert_held_back().await?;
        let targets: Vec<_> = entities.into_iter().map(|entity| Tag::Mention(entity).stored()).collect();
        let targets: Vec<_> = targets.iter().map(String::as_str).collect();
        let among = self.store.db.among(2);
        let sql = format!("{EVERY} AND e.id IN (SELECT entry FROM deps WHERE tenant = $1 AND target {among})");
        select(&self.store.db, &mut self.tx, &sql, &args![self.tenant, targets]).await
    }
}
