//! F2: a source's marks, offsets, frontier and log entry, written in one transaction.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use driftline_core::{Batch, Effects, EntityId, EntityKey, EntityType, Ledger, Mark, Read, Source};

use crate::db::{Tx, args};
use crate::log::{self, Cursor, LogEntry, Receipt};
use crate::{DeadLetter, Result, Store, StoreError, blob, chores, dead_letters, facts, now};

/// Holds the source's ledger locked, and with it the right to write the source's marks.
pub struct SourceTx<'a> {
    store: &'a Store,
    source: &'a Source,
    tx: Tx,
    before: Ledger,
    ledger: Ledger,
    marks: HashMap<EntityKey, Mark>,
    /// Those of `marks` that have a row.
    stored: HashSet<EntityKey>,
    pub dead_letters: Vec<DeadLetter>,
    pub reads: Vec<(EntityKey, Arc<Read>)>,
}

impl Store {
    pub async fn lock_source<'a>(&'a self, source: &'a Source) -> Result<SourceTx<'a>> {
        let mut tx = self.db.write().await?;
        let key = args![&*source.tenant, &*source.name];
        let select = format!("SELECT ledger FROM ledgers WHERE tenant = $1 AND source = $2 {}", tx.for_update());
        let row = loop {
            if let Some(row) = tx.first(&select, &key).await? {
                break row;
            }
            let blank = blob::encode(&Ledger::default());
            let insert = "INSERT INTO ledgers VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
            tx.execute(insert, &args![&*source.tenant, &*source.name, &blank[..]]).await?;
        };
        let ledger: Ledger = blob::decode_ledger(row.get(0)?)?;
        let (before, (marks, stored, dead_letters, reads)) = (ledger.clone(), Default::default());
        Ok(SourceTx { store: self, source, tx, before, ledger, marks, stored, dead_letters, reads })
    }

    pub async fn ledger(&self, source: &Source) -> Result<Ledger> {
        let sql = "SELECT ledger FROM ledgers WHERE tenant = $1 AND source = $2";
        let rows = self.db.query(sql, &args![&*source.tenant, &*source.name]).await?;
        rows.first().map_or_else(|| Ok(Ledger::default()), |row| blob::decode_ledger(row.get(0)?))
    }
}

impl SourceTx<'_> {
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Fails unless the store's history passes through `cursor`.
    pub async fn require(&mut self, cursor: Cursor) -> Result<()> {
        if log::holds(&mut self.tx, cursor).await? { Ok(()) } else { Err(StoreError::Diverged) }
    }

    /// Loads the marks that a batch will change.
    pub async fn load(&mut self, keys: &[EntityKey]) -> Result<()> {
        self.marks.reserve(keys.len());
        let sql = self.store.db.for_each("SELECT id, mark FROM marks WHERE tenant = $1 AND kind = $2 AND id", 3);
        for ((tenant, kind), ids) in facts::by_kind(keys) {
            for row in self.tx.query(&sql, &args![&**tenant, &**kind, ids]).await? {
                let key = EntityKey { tenant: tenant.clone(), kind: kind.clone(), id: EntityId::stored(row.get(0)?) };
                self.stored.insert(key.clone());
                self.marks.insert(key, blob::decode_mark(row.get(1)?)?);
            }
        }
        Ok(())
    }

    /// At most `limit` of the children that are linked under these relations.
    pub async fn linked_children(&mut self, relations: &[EntityKey], limit: usize) -> Result<Vec<EntityId>> {
        let select = self.store.db.for_each("SELECT child FROM links WHERE tenant = $1 AND kind = $2 AND parent", 3);
        let mut children = Vec::new();
        for ((tenant, kind), parents) in facts::by_kind(relations) {
            for row in self.tx.query(&format!("{select} LIMIT {limit}"), &args![&**tenant, &**kind, parents]).await? {
                children.push(EntityId::stored(row.get(0)?));
            }
        }
        Ok(children)
    }

    /// Runs the rules on the ledger and the loaded marks. Pass the effects to `commit`.
    pub fn apply<T>(&mut self, types: &[Arc<EntityType>], work: impl FnOnce(&mut Batch<'_>) -> T) -> (T, Effects) {
        let digester = self.store.digester();
        let mut batch = Batch::new(self.source, types, &mut self.ledger, &mut self.marks, digester, now());
        (work(&mut batch), batch.finish())
    }

    pub async fn abandon(self) {
        self.tx.finish().await;
    }

    /// Returns the ledger as committed.
    pub async fn commit(mut self, effects: &Effects) -> Result<(Receipt, Ledger)> {
        let relations: Vec<_> = effects.relations.keys().cloned().collect();
        let unloaded: Vec<_> = relations.iter().filter(|key| !self.marks.contains_key(key)).cloned().collect();
        self.load(&unloaded).await?;
        for (key, &at) in &effects.relations {
            self.marks.entry(key.clone()).or_default().touch_relation(at);
        }
        // A row of a view can be among both.
        let only_dirtied = relations.iter().filter(|key| !effects.changed.contains_key(key));
        self.write_marks(effects.changed.keys().chain(only_dirtied).chain(&effects.inputs).collect()).await?;
        chores::insert(&mut self.tx, &effects.chores).await?;

        let links = effects.links.iter().map(|link| (&link.child, link)).collect::<HashMap<_, _>>();
        let links = links.into_iter().map(|(child, link)| {
            let [parent, last] = [&link.parent, &link.last_parent].map(|id| id.as_ref().map(EntityId::as_str));
            args![&*child.tenant, &*child.kind, child.id.as_str(), parent, last]
        });
        let conflict = "ON CONFLICT (tenant, kind, child) DO UPDATE \
            SET parent = excluded.parent, last_parent = COALESCE(excluded.last_parent, links.last_parent)";
        self.tx
            .insert("links (tenant, kind, child, parent, last_parent)", &links.collect::<Vec<_>>(), conflict)
            .await?;
        dead_letters::insert(&mut self.tx, &self.source.tenant, &self.dead_letters).await?;
        facts::save_reads(&mut self.tx, &self.reads).await?;
        if self.ledger != self.before {
            let (sql, ledger) =
                ("UPDATE ledgers SET ledger = $3 WHERE tenant = $1 AND source = $2", blob::encode_ledger(&self.ledger));
            self.tx.execute(sql, &args![&*self.source.tenant, &*self.source.name, &ledger[..]]).await?;
        }

        let entry = LogEntry::of_batch(&self.source.tenant, &self.before, &self.ledger, effects);
        let silent = entry.marks.is_empty() && entry.types.is_empty() && entry.frontiers.is_empty();
        let cursor = if silent { log::head(&mut self.tx).await? } else { log::append(&mut self.tx, &entry).await? };
        Ok((self.store.commit(self.tx, cursor).await?, self.ledger))
    }

    async fn write_marks(&mut self, changed: Vec<&EntityKey>) -> Result<()> {
        let blobs: Vec<_> =
            changed.into_iter().filter_map(|key| Some((key, blob::encode_mark(self.marks.get(key)?)))).collect();
        // An upsert costs more than an insert, even when it inserts.
        for (stored, conflict) in
            [(false, ""), (true, "ON CONFLICT (tenant, kind, id) DO UPDATE SET mark = excluded.mark")]
        {
            let blobs = blobs.iter().filter(|(key, _)| self.stored.contains(key) == stored);
            let rows = blobs.map(|(key, blob)| args![&*key.tenant, &*key.kind, key.id.as_str(), &blob[..]]);
            self.tx.insert("marks (tenant, kind, id, mark)", &rows.collect::<Vec<_>>(), conflict).await?;
        }
        Ok(())
    }
}
