//! Loads the children that a batch's deletes may have reached by foreign keys, so that the core can dirty them (F12).

use std::collections::BTreeSet;

use driftline_core::{EntityKey, Op};
use driftline_store::{SourceTx, StoreError};

use crate::{Decoded, Ingest};

/// Past this many in one batch, their whole types are put in doubt instead.
const MOST_CHILDREN: usize = 20_000;

impl Ingest {
    /// Returns the relations whose children have all been loaded.
    pub(crate) async fn load_children(
        &self,
        tx: &mut SourceTx<'_>,
        records: &[Decoded],
    ) -> Result<BTreeSet<EntityKey>, StoreError> {
        let events = || records.iter().map(|record| &record.delivery.event);
        let may_hide = events().any(|event| event.may_hide_cascades);
        let mut deleted = Vec::new();
        for change in events().flat_map(|event| &event.changes) {
            if let Op::Delete(id) | Op::Tombstone(id) = &change.op {
                deleted.push(EntityKey {
                    tenant: self.source.tenant.clone(),
                    kind: change.entity_type.clone(),
                    id: id.clone(),
                });
            }
        }
        let mut loaded = BTreeSet::new();
        let mut room = MOST_CHILDREN;
        while !deleted.is_empty() {
            let parents = std::mem::take(&mut deleted);
            for ty in &self.types {
                for cascade in tx.ledger().cascades_from(ty, &self.types, may_hide) {
                    let Some(kind) = cascade.relation else { continue };
                    let own = parents.iter().filter(|parent| parent.kind == ty.name);
                    let relations = own.map(|parent| EntityKey { kind: kind.clone(), ..parent.clone() });
                    let relations: Vec<_> = relations.filter(|relation| !loaded.contains(relation)).collect();
                    let children = tx.linked_children(&relations, room + 1).await?;
                    let Some(left) = room.checked_sub(children.len()) else { continue };
                    room = left;
                    loaded.extend(relations);
                    let key = |id| EntityKey { tenant: self.source.tenant.clone(), kind: cascade.child.clone(), id };
                    deleted.extend(children.into_iter().map(key));
                }
            }
            tx.load(&deleted).await?;
        }
        Ok(loaded)
    }
}
