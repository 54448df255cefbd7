//! Marks and reads, and the children that the feed has linked to a parent.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use driftline_core::{EntityId, EntityKey, Mark, Name, Read};
use serde::{Deserialize, Serialize};

use crate::db::{Arg, Db, Tx, args};
use crate::log::{self, Cursor};
use crate::{Result, Store, StoreError, blob};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub mark: Arc<Mark>,
    pub read: Option<Arc<Read>>,
}

impl Facts {
    pub(crate) fn decode(mark: Option<&[u8]>, read: Option<&[u8]>) -> Result<Self> {
        let mark = Arc::new(mark.map(blob::decode_mark).transpose()?.unwrap_or_default());
        // Reads are disposable, so one that another version wrote is merely absent.
        let read = read.and_then(|read| blob::decode_read(read).ok()).map(Arc::new);
        Ok(Self { mark, read })
    }
}

/// The children that the feed has linked to one parent, in the order of their ids' text.
pub struct Children {
    pub relation: Mark,
    pub marks: Vec<(EntityId, Mark)>,
}

/// The distinct ids of `keys`, for each tenant and kind.
pub(crate) fn by_kind<'k>(
    keys: impl IntoIterator<Item = &'k EntityKey>,
) -> BTreeMap<(&'k Name, &'k Name), Vec<&'k str>> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for key in keys {
        kinds.entry((&key.tenant, &key.kind)).or_default().push(key.id.as_str());
    }
    for ids in kinds.values_mut() {
        ids.sort_unstable();
        ids.dedup();
    }
    kinds
}

pub(crate) async fn select(
    db: &Db,
    tx: &mut Tx,
    keys: impl Iterator<Item = &EntityKey>,
) -> Result<HashMap<EntityKey, Facts>> {
    let own = "WHERE tenant = $1 AND kind = $2 AND id = asked.value";
    let sql = format!(
        "SELECT asked.value, (SELECT mark FROM marks {own}), (SELECT read FROM reads {own}) FROM {}",
        db.each(3, "asked")
    );
    let mut found = HashMap::new();
    for ((tenant, kind), ids) in by_kind(keys) {
        for row in tx.query(&sql, &args![&**tenant, &**kind, ids]).await? {
            let key = EntityKey { tenant: tenant.clone(), kind: kind.clone(), id: EntityId::stored(row.get(0)?) };
            found.insert(key, Facts::decode(row.get(1)?, row.get(2)?)?);
        }
    }
    Ok(found)
}

pub(crate) async fn save_reads(tx: &mut Tx, reads: &[(EntityKey, Arc<Read>)]) -> Result<()> {
    // One row for each key, and in key order, so that two replicas' batches cannot deadlock.
    let mut latest = BTreeMap::<&EntityKey, &Read>::new();
    for (key, read) in reads {
        latest
            .entry(key)
            .and_modify(|known| *known = if read.supersedes(known) { read } else { known })
            .or_insert(read);
    }
    let blobs: Vec<_> = latest.values().map(|read| blob::encode_read(read)).collect();
    let rows = latest.iter().zip(&blobs).map(|((key, read), blob)| {
        args![&*key.tenant, &*key.kind, key.id.as_str(), read.version.0 as i64, read.started.micros(), &blob[..]]
    });
    let conflict = "ON CONFLICT (tenant, kind, id) DO UPDATE \
        SET version = excluded.version, at = excluded.at, read = excluded.read \
        WHERE (excluded.version, excluded.at) > (reads.version, reads.at)";
    tx.insert("reads (tenant, kind, id, version, at, read)", &rows.collect::<Vec<_>>(), conflict).await
}

impl Store {
    /// Shares reads with other replicas. They are dropped if the counters that stamped them are of another history.
    pub async fn save_reads(&self, cursor: Cursor, reads: &[(EntityKey, Arc<Read>)]) -> Result<()> {
        let mut tx = self.db.write().await?;
        if log::holds(&mut tx, cursor).await? {
            save_reads(&mut tx, reads).await?;
        }
        tx.commit().await
    }

    pub async fn children(&self, cursor: Cursor, relation: &EntityKey, child: &str, limit: i64) -> Result<Children> {
        let mut tx = self.anchored(cursor).await?;
        let (tenant, kind, parent) = (&*relation.tenant, &*relation.kind, relation.id.as_str());
        let own = "SELECT mark FROM marks WHERE tenant = $1 AND kind = $2 AND id = $3";
        let own = tx.first(own, &args![tenant, kind, parent]).await?;
        let sql = "SELECT m.id, m.mark FROM links l JOIN marks m ON m.tenant = l.tenant AND m.kind = $4 AND m.id = l.child \
                   WHERE l.tenant = $1 AND l.kind = $2 AND l.parent = $3 ORDER BY l.child LIMIT $5";
        let rows = tx.query(sql, &args![tenant, kind, parent, child, limit]).await?;
        tx.finish().await;
        let mut marks = Vec::with_capacity(rows.len());
        for row in rows {
            marks.push((EntityId::stored(row.get(0)?), blob::decode(row.get(1)?, "a mark")?));
            tokio::task::coop::consume_budget().await;
        }
        let relation = own.map(|row| blob::decode(row.get(0)?, "a mark")).transpose()?.unwrap_or_default();
        Ok(Children { relation, marks })
    }

    /// Those of these entities of one type that are erased.
    pub async fn erased_among(&self, tenant: &str, kind: &str, ids: Vec<&str>) -> Result<HashSet<EntityId>> {
        // An erasure leaves a read with this version. Only the mark tells whether the entity has come back since.
        let select = format!(
            "SELECT id, (SELECT mark FROM marks m WHERE m.tenant = $1 AND m.kind = $2 AND m.id = reads.id) \
             FROM reads WHERE version = {} AND tenant = $1 AND kind = $2 AND id",
            i64::MAX
        );
        let mut erased = HashSet::new();
        for row in self.db.query(&self.db.for_each(&select, 3), &args![tenant, kind, ids]).await? {
            if Facts::decode(row.get(1)?, None)?.mark.erased_at.is_some() {
                erased.insert(EntityId::stored(row.get(0)?));
            }
        }
        Ok(erased)
    }

    /// The children that the feed last saw under any of these parents, deleted ones included. `kind` is the relation's.
    pub async fn last_children(&self, tenant: &str, kind: &str, parents: Vec<&str>) -> Result<Vec<EntityId>> {
        let sql = self.db.for_each("SELECT child FROM links WHERE tenant = $1 AND kind = $2 AND last_parent", 3);
        let rows = self.db.query(&sql, &args![tenant, kind, parents]).await?;
        rows.iter().map(|row| Ok(EntityId::stored(row.get(0)?))).collect()
    }

    /// The same, of those that are under one still.
    pub async fn linked_children(&self, tenant: &str, kind: &str, parents: Vec<&str>) -> Result<Vec<EntityId>> {
        let sql = self.db.for_each("SELECT child FROM links WHERE tenant = $1 AND kind = $2 AND parent", 3);
        let rows = self.db.query(&sql, &args![tenant, kind, parents]).await?;
        rows.iter().map(|row| Ok(EntityId::stored(row.get(0)?))).collect()
    }

    /// A page of the ids of a type that have marks, in order.
    pub async fn marked_ids(
        &self,
        tenant: &str,
        kind: &str,
        after: Option<&EntityId>,
        limit: usize,
    ) -> Result<Vec<EntityId>> {
        self.ids_in("marks", &args![tenant, kind, after.map_or("", EntityId::as_str)], limit).await
    }

    /// The same, of those that have reads.
    pub async fn read_ids(
        &self,
        tenant: &str,
        kind: &str,
        after: Option<&EntityId>,
        limit: usize,
    ) -> Result<Vec<EntityId>> {
        self.ids_in("reads", &args![tenant, kind, after.map_or("", EntityId::as_str)], limit).await
    }

    async fn ids_in(&self, table: &str, values: &[Arg<'_>], limit: usize) -> Result<Vec<EntityId>> {
        let sql =
            format!("SELECT id FROM {table} WHERE tenant = $1 AND kind = $2 AND id > $3 ORDER BY id LIMIT {limit}");
        self.db.query(&sql, values).await?.iter().map(|row| Ok(EntityId::stored(row.get(0)?))).collect()
    }

    /// A transaction, if the store's history passes through the cursor.
    pub(crate) async fn anchored(&self, cursor: Cursor) -> Result<Tx> {
        let mut tx = self.db.read().await?;
        if log::holds(&mut tx, cursor).await? {
            return Ok(tx);
        }
        tx.finish().await;
        Err(StoreError::Diverged)
    }
}
