//! Comparing two reads of one entity, to find changes that the feed did not report (F8).

use crate::{ColumnType, Digester, EntityKey, Evidence, Name, Read, Relation, Timestamp};

/// How a later read differs from an earlier one.
#[derive(Clone, Debug, PartialEq)]
pub enum Difference {
    Existence,
    Fields(Vec<Name>),
}

impl Difference {
    /// The fields that differ, or `None` if the entity itself came or went.
    pub fn fields(&self) -> Option<&[Name]> {
        match self {
            Self::Existence => None,
            Self::Fields(fields) => Some(fields),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Audit {
    /// The frontier has not passed the check, so a difference may yet be reported.
    Pending,
    /// Nothing that was served is still vouched for, or the check has no proof.
    Void,
    Agrees,
    Miss(Difference),
}

impl Evidence<'_> {
    /// Judges the served read by the auditor's own, which finished at `ended`.
    pub fn audit(&self, check: &Read, ended: Timestamp) -> Audit {
        if self.state.frontier < Some(ended) {
            return Audit::Pending;
        }
        let checked = Evidence { read: Some(check), ..*self };
        let comparable = |field: Option<&str>| self.vouches(field) && checked.is_clean(field);
        match self.difference(check, comparable) {
            Some(difference) => Audit::Miss(difference),
            None if comparable(None) => Audit::Agrees,
            None => Audit::Void,
        }
    }

    /// The same for a relation's read.
    pub fn audit_relation(&self, relation: &Relation, check: &Read, ended: Timestamp) -> Audit {
        if self.state.frontier < Some(ended) {
            return Audit::Pending;
        }
        let is_vouched = self.relation(relation, ended).is_fresh();
        let is_proven = Evidence { read: Some(check), ..*self }.relation(relation, check.at).is_fresh();
        match self.read.filter(|_| is_vouched && is_proven) {
            Some(served) if served.values == check.values => Audit::Agrees,
            Some(_) => Audit::Miss(Difference::Existence),
            None => Audit::Void,
        }
    }

    /// Whether feed values of this column are spelled as the reader, to which it has type `own`, spells them.
    pub fn is_comparable(&self, column: &str, own: &ColumnType) -> bool {
        let known = self.ty.column_type(column).or(self.state.columns.declared(column));
        known.map_or(own.is_plain(), |known| known.spells_like(own))
    }

    /// The same as `audit`, for feed values. The check must hold only columns that are comparable.
    pub fn audit_feed(&self, check: &Read, ended: Timestamp) -> Audit {
        if self.state.frontier < Some(ended) {
            return Audit::Pending;
        }
        let existence = self.existence(ended);
        if !existence.verdict.is_fresh() || !self.is_as_stamped(check) {
            return Audit::Void;
        }
        if existence.value != Some(check.exists) {
            return Audit::Miss(Difference::Existence);
        }
        let mut fields = Vec::new();
        for (name, value) in &check.values {
            let held = self.field(name, ended);
            if held.verdict.is_fresh() && held.value != Some(value) {
                fields.push(name.clone());
            }
        }
        if fields.is_empty() { Audit::Agrees } else { Audit::Miss(Difference::Fields(fields)) }
    }

    /// F13: the columns in which a read that the frontier has passed differs from the last event of its row.
    pub fn disputed(&self, key: &EntityKey, check: &Read, digester: &Digester) -> Vec<Name> {
        let mut columns = Vec::new();
        for (name, value) in check.values.iter().filter(|_| self.is_as_stamped(check)) {
            let Some(field) = self.mark.field(name) else { continue };
            let epoch = self.state.epoch_of(self.mark, Some(name));
            let seen = field.seen_or(self.mark.seen);
            let is_current = seen.is_some_and(|seen| !seen.outdated && self.state.unbroken_since(&seen, epoch));
            let differs = field.digest.is_some_and(|digest| digest != digester.field(key, name, value));
            if is_current && differs && self.state.caveats.trusts_digests_of(name) {
                columns.push(name.clone());
            }
        }
        columns
    }

    /// Whether no event has come since the read began, and the read has seen all that came before.
    pub fn is_as_stamped(&self, read: &Read) -> bool {
        let is_proven = read.existence_proven && read.unproven.is_empty();
        is_proven && self.mark.version == read.version && self.state.truncate.watermark == read.type_version
    }

    /// What a refresh found that no event has reported so far.
    pub fn discovery(&self, later: &Read) -> Option<Difference> {
        let refreshed = Evidence { read: Some(later), ..*self };
        let newer = self.read.is_some_and(|earlier| later.at >= earlier.at);
        self.difference(later, |field| newer && self.is_clean(field) && refreshed.is_clean(field))
    }

    fn difference(&self, later: &Read, comparable: impl Fn(Option<&str>) -> bool) -> Option<Difference> {
        let earlier = self.read?;
        if earlier.exists != later.exists {
            return comparable(None).then_some(Difference::Existence);
        }
        let differs = |(name, value): &&(Name, _)| later.value(name).is_some_and(|now| now != value);
        let names = earlier.values.iter().filter(differs).map(|(name, _)| name.clone());
        let fields: Vec<_> = names.filter(|name| comparable(Some(name))).collect();
        (!fields.is_empty()).then_some(Difference::Fields(fields))
    }
}
