//! A read of the source: stamped before it starts (F5), and trusted only as far as it proves what it saw (F6).

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Advance, Cause, Digester, EntityKey, EntityType, Mapping, Mark, Name, Timestamp, TypeState, Visibility};
use crate::{ColumnType, EntityId, Value, Watermark};

/// What was known about an entity or relation just before a read of it began.
#[derive(Clone, Debug)]
pub struct Stamp {
    pub key: EntityKey,
    pub state: Arc<TypeState>,
    pub mark: Arc<Mark>,
    pub started: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Read {
    pub mapping: Mapping,
    /// The mark's version when the read began. Anything that advanced later is dirty.
    pub version: Watermark,
    /// The same, for what dirties a whole type: truncates, or for a relation, sweeps.
    pub type_version: Watermark,
    pub started: Timestamp,
    /// The values were true at some instant at or after this.
    pub at: Timestamp,
    pub exists: bool,
    /// Sorted by name.
    pub values: Vec<(Name, Value)>,
    /// Whether it proved that it saw the last event that advanced existence.
    pub existence_proven: bool,
    /// The fields for which it did not.
    pub unproven: Vec<Name>,
    /// A row may appear under another spelling of the id, which no event would connect with this one.
    pub loose_id: bool,
    /// When another read would have the proof that this one lacks, if only time can give it.
    pub provable_at: Option<Timestamp>,
    /// See [`EntityType::origin_of`]. It is stored after the rest, and is absent from a read by release 0.1.0.
    #[serde(skip)]
    pub origin: Option<u32>,
    /// It saw nothing that committed later (F14). This and the next are stored after the rest too.
    #[serde(skip)]
    pub ended: Option<Timestamp>,
    /// The entity is absent because the source has merged it into this one.
    #[serde(skip)]
    pub merged_into: Option<EntityId>,
}

impl Read {
    pub fn value(&self, field: &str) -> Option<&Value> {
        crate::position_by_name(&self.values, field, |(name, _)| name).ok().map(|n| &self.values[n].1)
    }

    pub fn proves(&self, field: Option<&str>) -> bool {
        field.map_or(self.existence_proven, |field| !self.unproven.iter().any(|name| &**name == field))
    }

    /// Whether this read should replace `other`.
    pub fn supersedes(&self, other: &Read) -> bool {
        (self.version, self.started) > (other.version, other.started)
    }

    pub fn newer(a: Option<Arc<Read>>, b: Option<Arc<Read>>) -> Option<Arc<Read>> {
        match (a, b) {
            (Some(a), Some(b)) => Some(if a.supersedes(&b) { a } else { b }),
            (a, b) => a.or(b),
        }
    }
}

impl Stamp {
    /// The read of an entity, given the row that the source returned, sorted by name, or its absence.
    pub fn entity_read(
        &self,
        ty: &EntityType,
        row: Option<Vec<(Name, Value)>>,
        visibility: &Visibility,
        digester: &Digester,
    ) -> Read {
        let mut read = self.blank(ty, visibility, &self.state.truncate, row);
        let version = ty.version_field.as_ref().and_then(|field| read.value(field)).cloned();
        let mut prover = Prover { ty, visibility, at: read.at, version, provable_at: None };
        let mark = &*self.mark;
        let current = mark.seen.is_some_and(|seen| !seen.outdated);

        let follows_truncate = self.state.against_truncate(mark) == Ordering::Greater;
        let past_truncate = match ty.is_view() {
            true => prover.saw(&self.state.truncate, || false),
            false => follows_truncate || prover.saw(&self.state.truncate, || !read.exists),
        };
        let exists = current.then_some(mark.exists).flatten().map(|exists| exists && follows_truncate);
        read.existence_proven = past_truncate && prover.saw(&mark.all, || exists == Some(read.exists));
        for (name, value) in &read.values {
            let agrees = || {
                let field =
                    mark.field(name).filter(|field| current && !field.seen.as_ref().is_some_and(|seen| seen.outdated));
                let has_one_meaning = !value.is_null() || ty.column_type(name).is_none_or(ColumnType::has_one_null);
                let is_telling = has_one_meaning && self.state.caveats.trusts_digests_of(name);
                is_telling && field.and_then(|field| field.digest) == Some(digester.field(&self.key, name, value))
            };
            if !(past_truncate && prover.saw(mark.advance(Some(name)), agrees)) {
                read.unproven.push(name.clone());
            }
        }
        read.provable_at = prover.provable_at;
        read
    }

    /// The read of a relation whose children are of type `child`. Only time proves it (M3).
    pub fn relation_read(&self, child: &EntityType, values: Vec<(Name, Value)>, visibility: &Visibility) -> Read {
        let mut read = self.blank(child, visibility, &self.state.sweep, Some(values));
        let mut prover = Prover { ty: child, visibility, at: read.at, version: None, provable_at: None };
        let proofs = [&self.mark.all, &self.state.sweep].map(|advance| prover.saw(advance, || false));
        read.existence_proven = proofs == [true, true];
        read.provable_at = prover.provable_at;
        read
    }

    fn blank(
        &self,
        ty: &EntityType,
        visibility: &Visibility,
        type_wide: &Advance,
        row: Option<Vec<(Name, Value)>>,
    ) -> Read {
        Read {
            mapping: ty.mapping(),
            version: self.mark.version,
            type_version: type_wide.watermark,
            started: self.started,
            at: visibility.read_time(self.started, ty.timing()),
            exists: row.is_some(),
            values: row.unwrap_or_default(),
            existence_proven: false,
            unproven: Vec::new(),
            loose_id: false,
            provable_at: None,
            origin: Some(ty.origin_of(&self.key.kind)),
            ended: None,
            merged_into: None,
        }
    }
}

struct Prover<'a> {
    ty: &'a EntityType,
    visibility: &'a Visibility,
    at: Timestamp,
    version: Option<Value>,
    provable_at: Option<Timestamp>,
}

impl Prover<'_> {
    fn saw(&mut self, advance: &Advance, agrees: impl FnOnce() -> bool) -> bool {
        let Some(Cause { at, tx, version }) = &advance.cause else { return true };
        let timing = self.ty.timing();
        // An old 32-bit id may have wrapped, or be from before a migration. It would then never look visible.
        let testable = self.at < *at + timing.reverify_after;
        if let (Some(tx), Some(snapshot), true) = (tx, &self.visibility.snapshot, testable) {
            return snapshot.sees(*tx);
        }
        let by_version = || self.version.as_ref()?.version_order(version.as_ref()?);
        let visible_at = *at + timing.visibility();
        let proven = self.at >= visible_at || by_version().is_some_and(Ordering::is_ge) || agrees();
        if !proven {
            self.provable_at = self.provable_at.max(Some(visible_at + timing.max_lag));
        }
        proven
    }
}
