//! The members of a relation, from the reader.

use std::sync::Arc;

use driftline_core::{Name, Read, Relation, Stamp};
use driftline_readers::{ReadError, Reader, Reading, SourceRow};
use driftline_store::now;

use crate::members::{Child, summarise};
use crate::{Fields, Resolved};

/// The most children that one relation may have.
pub const MAX_CHILDREN: usize = 10_000;

pub(crate) fn too_many() -> ReadError {
    ReadError::Mapping(format!(
        "the relation has more than {MAX_CHILDREN} children, which is the most that one can have"
    ))
}

impl Fields {
    pub(crate) async fn read_children(
        &self,
        reader: &Reader,
        resolved: &Resolved,
        relation: &Relation,
    ) -> Result<Arc<Read>, ReadError> {
        let target = &resolved.want.target;
        // The feed will say when a child has come or gone.
        let watermark = resolved.evidence().relation_watermark();
        if target.ty.source.feed.is_some() && self.unreadable.get(&target.key) == Some(watermark) {
            return Err(too_many());
        }
        let stamp = resolved.stamp();
        let reading = reader.read_where(&target.ty, &resolved.parent(relation), MAX_CHILDREN + 1).await?;
        self.land_children(reader, resolved, &stamp, reading).await
    }

    pub(crate) async fn land_children(
        &self,
        reader: &Reader,
        resolved: &Resolved,
        stamp: &Stamp,
        mut reading: Reading,
    ) -> Result<Arc<Read>, ReadError> {
        let target = &resolved.want.target;
        if reading.rows.len() > MAX_CHILDREN {
            self.unreadable.insert(target.key.clone(), resolved.evidence().relation_watermark());
            return Err(too_many());
        }
        let ended = Some(now());
        self.hide_suspects(resolved, &mut reading);
        let ids = reading.rows.iter().map(|row| row.id.as_str()).collect();
        let erased = self.store.erased_among(&target.key.tenant, &target.ty.name, ids).await;
        let erased = erased.map_err(|error| ReadError::Unavailable(format!("its erasures are not known: {error}")))?;
        let children = reading.rows.iter().map(|row| child_in_row(row, erased.contains(&row.id))).collect();
        let values = summarise(self.store.digester(), children).await;
        let read = stamp.relation_read(&target.ty, values, &reading.visibility);
        // A child that spells its parent otherwise would dirty another relation than this (F11).
        let mut by = target.relation.iter().flat_map(|relation| &relation.by);
        let loose_id = reader.described(&target.ty).is_none_or(|shape| by.any(|column| shape.loose.contains(column)));
        Ok(Arc::new(Read { loose_id, ended, ..read }))
    }
}

impl Resolved {
    /// The value that each of a child's columns must have to be in this relation.
    pub(crate) fn parent(&self, relation: &Relation) -> Vec<(Name, String)> {
        relation.by.iter().cloned().zip(self.want.target.key.id.parts(relation.by.len())).collect()
    }
}

fn child_in_row(row: &SourceRow, is_erased: bool) -> Child<'_> {
    let values = row.values.iter().filter(|_| !is_erased).map(|(name, value)| (name, value, true));
    Child { id: &row.id, values: values.collect(), is_erased }
}
