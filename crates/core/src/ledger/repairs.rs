//! F8: what the auditor's reads put right in marks.

use std::cmp::Ordering;

use super::Batch;
use super::rows::RowMarker;
use crate::{
    Applied, Cause, Cell, Column, DoubtCause, EntityId, EntityKey, EntityType, Event, Name, Occupancy, Op, Read, Row,
    Seen, Timestamp,
};

impl Batch<'_> {
    /// Makes a read's values the feed values of its entity. The frontier must have passed the end of the read.
    ///
    /// If an event has come since the read began, that event knows best, and nothing is done.
    pub fn repair(&mut self, ty: &EntityType, id: &EntityId, read: &Read) {
        let key = ty.entity(id.clone());
        let mut mark = self.marks.get(&key).cloned().unwrap_or_default();
        mark.adopt(ty.mapping());
        let is_disturbed = mark.version != read.version || self.state(ty).truncate.watermark != read.type_version;
        if is_disturbed || mark.erased_at.is_some() {
            return;
        }
        let at = read.at - self.source.timing.visibility();
        let row = self.row_of(ty, id, read);
        let op = if read.exists { Op::Update(row.clone()) } else { Op::Delete(id.clone()) };
        self.dirty_parents(ty, &Event::default(), &op, at, &mut mark);

        let state = &*self.ledger.state(ty);
        mark.version = mark.version.next();
        if !read.exists || mark.exists != Some(true) || state.against_truncate(&mark) != Ordering::Greater {
            mark.fields.clear();
            mark.seen = None;
        }
        let cause = Cause::at(at);
        let applied = if read.exists {
            RowMarker { ty, state, key: &key, digester: self.digester, cause, written: None }.apply(&mut mark, &row)
        } else {
            mark.advance_all(cause);
            Applied::All
        };
        mark.exists = Some(read.exists);
        mark.occupancy = Occupancy::Single;
        mark.seen = Some(Seen { at, emitted: at, true_at: Some(read.at), outdated: false });
        self.marks.insert(key.clone(), mark);
        self.effects.changed.insert(key, applied);
    }

    /// The feed has missed a change among these children of type `ty`.
    pub fn miss_in_relation(&mut self, ty: &EntityType, relation: &EntityKey) {
        self.dirty_relation(relation.clone(), self.now - self.source.timing.visibility());
        self.doubt(ty, DoubtCause::AuditMiss);
    }

    /// F13: a proven read has disagreed with an event about these columns.
    pub fn dispute(&mut self, ty: &EntityType, columns: &[Name]) {
        self.state(ty).caveats.disputed.extend(columns.iter().cloned());
    }

    /// Notes that the type has been compared with the source since this epoch.
    pub fn swept(&mut self, ty: &EntityType, epoch: Timestamp) {
        self.ledger.later.swept.insert(ty.name.clone(), epoch);
    }

    /// The row as an event would have it. A column that the read lacks keeps its value, and that value's evidence.
    fn row_of(&mut self, ty: &EntityType, id: &EntityId, read: &Read) -> Row {
        let known = &self.state(ty).columns;
        let mut columns = Vec::new();
        for name in known.present() {
            let is_typed = ty.column_type(name).or(known.declared(name)).is_some();
            let cell = match read.value(name).cloned() {
                Some(value) if is_typed => Cell::Typed(value),
                Some(value) => Cell::Raw(value),
                None => Cell::Placeholder,
            };
            columns.push(Column { name: name.clone(), declared: None, cell, one_to_one: true });
        }
        Row::new(id.clone(), columns)
    }
}
