//! A caller's word that it has just written to the source.

use std::collections::HashMap;

use driftline_core::{EntityKey, Read, ValuesFrom};
use driftline_readers::MAX_IDS;
use driftline_store::{Receipt, StoreError, now};

use crate::flights::Landed;
use crate::{Fields, Policy, Resolved, Target, Want};

impl Fields {
    /// Marks entities of one source as changed, so that only evidence from now on counts.
    pub async fn invalidate(&self, targets: &[&Target]) -> Result<Option<Receipt>, StoreError> {
        let Some(first) = targets.first() else { return Ok(None) };
        let parents = self.learn_parents(targets).await?;
        let mut tx = self.store.lock_source(&first.ty.source).await?;
        tx.load(&targets.iter().map(|target| target.key.clone()).collect::<Vec<_>>()).await?;
        let ((), effects) = tx.apply(&self.siblings(&first.ty), |batch| {
            for Target { ty, key, .. } in targets {
                batch.invalidate(ty, &key.id, parents.get(key).map(Vec::as_slice));
            }
        });
        Ok(Some(tx.commit(&effects).await?.0))
    }

    /// The write may have given a child a new parent. For those that can be read: the relations that they were and are in.
    async fn learn_parents(&self, targets: &[&Target]) -> Result<HashMap<EntityKey, Vec<EntityKey>>, StoreError> {
        let policy = Policy::as_known(now());
        let children = targets.iter().filter(|target| !target.ty.belongs_to.is_empty());
        let known = self.gather(children.map(|&target| Want::existence(target.clone(), policy)).collect()).await?;
        // Ids that no type decoded may not be the reader's, and a row that it cannot see would look deleted.
        let mut known: Vec<_> = known.iter().filter(|child| self.is_readable(child)).collect();
        known.sort_by_key(|child| &child.want.target.ty.name);

        let mut parents = HashMap::new();
        let of_types = known.chunk_by(|a, b| a.want.target.ty.name == b.want.target.ty.name);
        for query in of_types.flat_map(|of_type| of_type.chunks(MAX_IDS)) {
            let Some(reader) = self.reader(&query[0].want.target.ty.source.name) else { continue };
            let landings = self.read_entities(reader, query).await.unwrap_or_default();
            for (child, landed) in query.iter().zip(landings) {
                // A standby may not have the write yet.
                let Landed::Read(read) = landed else { continue };
                let Some(mut relations) = relations_in(child, &read).filter(|_| read.at >= read.started) else {
                    continue;
                };
                relations.extend(child.read.as_deref().and_then(|old| relations_in(child, old)).unwrap_or_default());
                parents.insert(child.want.target.key.clone(), relations);
                if child.want.target.ty.values == ValuesFrom::Reader {
                    self.keep(child, &read);
                }
            }
        }
        Ok(parents)
    }
}

/// `None` if the read lacks a column that would tell.
fn relations_in(child: &Resolved, read: &Read) -> Option<Vec<EntityKey>> {
    let ty = &child.want.target.ty;
    let mut relations = Vec::new();
    for relation in ty.belongs_to.iter().filter(|_| read.exists) {
        let values: Vec<_> = relation.by.iter().map(|column| read.value(column)).collect::<Option<_>>()?;
        relations.extend(relation.parent_of(values).ok().map(|parent| ty.relation(relation, parent)));
    }
    Some(relations)
}
