//! Values that were served and then replaced. A text that states one is stale from the start (M8).

use std::collections::HashMap;
use std::time::Duration;

use driftline_core::{EntityId, EntityKey, Mapping, Name, Timestamp, Value};
use serde::{Deserialize, Serialize};

use crate::db::{Tx, args};
use crate::facts::by_kind;
use crate::{Result, Store, blob};

/// How long a replaced value is kept.
pub const FORMER_VALUES_LAST: Duration = Duration::from_hours(1);

/// What one change replaced in one entity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Former {
    pub mapping: Mapping,
    pub replaced_at: Timestamp,
    pub values: Vec<(Name, Value)>,
}

/// Keeps a save from slipping in behind an erasure.
const LOCK: [&str; 1] = ["former values"];

pub(crate) async fn lock(tx: &mut Tx) -> Result<()> {
    tx.lock(&LOCK).await
}

impl Store {
    /// Those of an entity that has been erased are dropped.
    pub async fn save_former_values(&self, formers: &[(&EntityKey, &Former)]) -> Result<()> {
        let mut tx = self.db.write().await?;
        tx.share(&LOCK).await?;
        let select = format!("SELECT id FROM reads WHERE version = {} AND tenant = $1 AND kind = $2 AND id", i64::MAX);
        let mut kept = formers.to_vec();
        for ((tenant, kind), ids) in by_kind(formers.iter().map(|(key, _)| *key)) {
            for row in tx.query(&self.db.for_each(&select, 3), &args![&**tenant, &**kind, ids]).await? {
                let erased =
                    EntityKey { tenant: tenant.clone(), kind: kind.clone(), id: EntityId::stored(row.get(0)?) };
                kept.retain(|(key, _)| **key != erased);
            }
        }
        // In key order, so that two replicas' batches cannot deadlock.
        kept.sort_by_key(|(key, former)| (*key, former.replaced_at));
        let blobs: Vec<_> = kept.iter().map(|(_, former)| blob::encode(former)).collect();
        let mut rows = Vec::new();
        for ((key, former), blob) in kept.iter().zip(&blobs) {
            rows.push(args![&*key.tenant, &*key.kind, key.id.as_str(), former.replaced_at.micros(), &blob[..]]);
        }
        tx.insert("former_values (tenant, kind, id, at, former)", &rows, "ON CONFLICT DO NOTHING").await?;
        tx.commit().await
    }

    /// For each key, up to `most` of those that were replaced after `since`, the latest first.
    pub async fn former_values(
        &self,
        keys: &[&EntityKey],
        since: Timestamp,
        most: usize,
    ) -> Result<HashMap<EntityKey, Vec<Former>>> {
        let select = "SELECT id, former, at FROM former_values WHERE tenant = $1 AND kind = $2 AND at > $4 AND id";
        let sql = format!("{} ORDER BY at DESC", self.db.for_each(select, 3));
        let mut tx = self.db.read().await?;
        let mut found = HashMap::<EntityKey, Vec<Former>>::new();
        for ((tenant, kind), ids) in by_kind(keys.iter().copied()) {
            for row in tx.query(&sql, &args![&**tenant, &**kind, ids, since.micros()]).await? {
                let key = EntityKey { tenant: tenant.clone(), kind: kind.clone(), id: EntityId::stored(row.get(0)?) };
                let formers = found.entry(key).or_default();
                if formers.len() < most {
                    // They are disposable, so one that another version wrote is merely absent.
                    formers.extend(blob::decode::<Former>(row.get(1)?, "a former value").ok());
                }
            }
        }
        tx.finish().await;
        Ok(found)
    }
}
