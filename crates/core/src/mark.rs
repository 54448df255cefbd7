//! What the feed has said about one entity: one row in the store, whatever depends on it (F1).

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::{Digest, EntityId, Mapping, Name, Relation, SourcePosition, Timestamp, TxId, Value};

/// Driftline's own counter. It says nothing about log positions or time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Watermark(pub u64);

impl Watermark {
    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// The event that a read must prove it saw (F6).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    /// Its commit time, or a time that is surely no earlier.
    pub at: Timestamp,
    pub tx: Option<TxId>,
    /// The row's version field, if the type has one.
    pub version: Option<Value>,
}

impl Cause {
    pub fn at(at: Timestamp) -> Self {
        Self { at, tx: None, version: None }
    }
}

/// The latest possible change to something, and the last event among such changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Advance {
    pub watermark: Watermark,
    pub cause: Option<Cause>,
}

impl Advance {
    /// For something that events of several partitions dirty. They arrive in any order, so the latest commit is kept.
    pub(crate) fn include(&mut self, at: Timestamp) {
        let latest = self.cause.as_ref().map_or(at, |cause| cause.at.max(at));
        *self = Self { watermark: self.watermark.next(), cause: Some(Cause::at(latest)) };
    }
}

/// When the feed last showed a value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    /// The event's time, to compare with epochs.
    pub at: Timestamp,
    /// When the connector emitted it, which places it before or after a snapshot.
    pub emitted: Timestamp,
    /// The value was true at or after this. Absent if the event has no commit time of its own.
    pub true_at: Option<Timestamp>,
    /// A later change is known, but not what it was.
    pub outdated: bool,
}

/// A value kept for a type whose values come from the feed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub value: Value,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    Typed,
    Raw,
    Undecodable,
    Ambiguous,
}

/// What most fields lack is boxed, since a cache holds many of these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldMark {
    pub name: Name,
    /// Absent if it has not advanced since all fields did.
    pub advance: Option<Box<Advance>>,
    /// Absent if the entity's last event showed it.
    pub seen: Option<Box<Seen>>,
    pub digest: Option<Digest>,
    pub held: Option<Box<Held>>,
}

impl FieldMark {
    pub(crate) fn blank(name: Name) -> Self {
        Self { name, advance: None, seen: None, digest: None, held: None }
    }

    /// When the feed last showed it, given when it last showed the entity.
    pub(crate) fn seen_or(&self, entity: Option<Seen>) -> Option<Seen> {
        self.seen.as_deref().copied().or(entity)
    }
}

/// The row's last streamed event, which later ones are ordered against (F9).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Streamed {
    pub committed_at: Timestamp,
    pub position: Option<SourcePosition>,
}

impl Streamed {
    pub(crate) fn position_order(&self, other: &Streamed) -> Option<Ordering> {
        self.position.as_ref()?.order(other.position.as_ref()?)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub mapping: Mapping,
    /// Counts every write to this mark. A field's watermark is the version at which it last advanced.
    pub version: Watermark,
    /// The last time that all fields advanced, existence among them.
    pub all: Advance,
    pub exists: Option<bool>,
    pub seen: Option<Seen>,
    /// Sorted by name.
    pub fields: Vec<FieldMark>,
    pub streamed: Option<Streamed>,
    /// This entity's own epoch, if a doubt concerned it alone.
    pub epoch: Option<Timestamp>,
    /// Evidence from before this is known to be outdated, though no event may have said so yet.
    pub not_before: Option<Timestamp>,
    /// For each relation, the parent that the last event gave; a relation that is not listed is unknown.
    pub parents: Vec<(Name, Option<EntityId>)>,
    /// The last record was a delete, so a tombstone that follows adds nothing.
    pub expects_tombstone: bool,
    /// From then on nothing of the entity is kept or served, until a row with its key is inserted anew (M1).
    pub erased_at: Option<Timestamp>,
    /// Only ingest needs it, so it is stored after the rest and not cached.
    #[serde(skip)]
    pub occupancy: Occupancy,
    /// Stored after the rest too.
    #[serde(skip)]
    pub merged: Option<Box<Merge>>,
}

/// Where the id of a merge's loser leads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub into: EntityId,
    pub at: Timestamp,
    /// An operator said so, and it holds whatever the source says. Otherwise it holds while the entity is absent.
    pub by_hand: bool,
}

/// F9: inside a commit, a row may take a key before the row that had it has left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Occupancy {
    #[default]
    Single,
    /// The last event brought a second row, so a delete in its commit is of the first.
    Double,
    /// The last event brought a row, and there may have been one already.
    Unknown,
    /// The last event was the delete of the first of two rows.
    Vacated,
}

impl Mark {
    pub fn field(&self, name: &str) -> Option<&FieldMark> {
        self.position_of(name).ok().map(|n| &self.fields[n])
    }

    /// The last advance of a field or, with `None`, of existence.
    pub fn advance(&self, field: Option<&str>) -> &Advance {
        field.and_then(|name| self.field(name)?.advance.as_deref()).unwrap_or(&self.all)
    }

    /// A caller says that the entity has just changed. Only evidence from `now` onward will do.
    pub fn invalidate(&mut self, now: Timestamp) {
        self.version = self.version.next();
        self.all.watermark = self.version;
        self.not_before = self.not_before.max(Some(now));
        for advance in self.fields.iter_mut().filter_map(|field| field.advance.as_mut()) {
            advance.watermark = self.version;
        }
    }

    /// A read found changes that no event has reported: to these fields or, with `None`, to existence.
    ///
    /// Their digests go too. Otherwise an event that restores the old value would look like no change.
    pub fn discover(&mut self, fields: Option<&[Name]>, read_at: Timestamp) {
        let Some(fields) = fields else {
            self.invalidate(read_at);
            self.outdate();
            return;
        };
        self.version = self.version.next();
        for name in fields {
            let advance = Advance { watermark: self.version, cause: self.advance(Some(name)).cause.clone() };
            let n = self.position_of(name).unwrap_or_else(|n| {
                self.fields.insert(n, FieldMark::blank(name.clone()));
                n
            });
            self.fields[n].advance = Some(advance.into());
            self.fields[n].digest = None;
        }
    }

    pub fn erase(&mut self, now: Timestamp) {
        self.invalidate(now);
        self.erased_at = Some(now);
        self.forget_values();
    }

    /// The parent that the last event gave, which may be none. The outer `None` is for one that is unknown.
    pub fn parent(&self, relation_kind: &str) -> Option<Option<&EntityId>> {
        self.parents.iter().find(|(kind, _)| **kind == *relation_kind).map(|(_, parent)| parent.as_ref())
    }

    pub(crate) fn forget_values(&mut self) {
        self.fields.clear();
        self.all.cause = self.all.cause.take().map(|cause| Cause { version: None, ..cause });
        // The parents that `find_by` tracks are the entity's own values.
        self.parents.retain(|(kind, _)| !Relation::is_finder_kind(kind));
    }

    /// Dirties a relation for an event of one of its children, or a row of a view for one of its inputs.
    pub fn touch_relation(&mut self, at: Timestamp) {
        let latest = self.all.cause.as_ref().map_or(at, |cause| cause.at.max(at));
        self.version = self.version.next();
        self.advance_all(Cause::at(latest));
    }

    /// Forgets what was learned under another mapping. Counters go on, so that no old stamp looks current.
    pub fn adopt(&mut self, mapping: Mapping) {
        if self.mapping != mapping {
            // A view's row has no events of its own. A read of it must still show that it saw its inputs' (F6).
            let cause = self.all.cause.take().filter(|_| self.seen.is_none());
            let all = Advance { watermark: self.version, cause };
            let merged = self.merged.take();
            *self = Self { mapping, version: self.version, all, erased_at: self.erased_at, merged, ..Self::default() };
        }
    }

    pub(crate) fn advance_all(&mut self, cause: Cause) {
        self.all = Advance { watermark: self.version, cause: Some(cause) };
        self.fields.iter_mut().for_each(|field| field.advance = None);
    }

    /// What the feed last showed may have changed since.
    pub fn outdate(&mut self) {
        let fields = self.fields.iter_mut().filter_map(|field| field.seen.as_deref_mut());
        fields.chain(self.seen.as_mut()).for_each(|seen| seen.outdated = true);
    }

    fn position_of(&self, name: &str) -> Result<usize, usize> {
        crate::position_by_name(&self.fields, name, |field| &field.name)
    }
}
