//! The evidence gathered for one want, and the verdicts that follow from it. Both last for one request (F7).

use std::collections::BTreeMap;
use std::sync::Arc;

use driftline_core::{
    Basis, Columns, Evidence, Judged, Mark, Name, Read, Reason, Relation, TypeState, Value, ValuesFrom, Verdict,
};
use driftline_core::{EntityKey, Expose, Freshness, Spelled, Timestamp, Watermark, did_you_mean, split_path};
use driftline_readers::ReadError;

use crate::cache::Cache;
use crate::{FieldsError, Narrowing, Selection, Want};

/// The JSON columns that have been parsed, so that many paths into one cost one parse.
type Documents = BTreeMap<Name, serde_json::Value>;

#[derive(Clone)]
pub struct Resolved {
    /// Its target has the id that the source spells, if that is not the one asked for.
    pub want: Want,
    /// The entity that was asked for, if it has been merged into this one.
    pub merged_from: Option<EntityKey>,
    /// Why a refresh that was tried gave nothing.
    pub refresh_error: Option<ReadError>,
    pub(crate) state: Arc<TypeState>,
    pub(crate) mark: Arc<Mark>,
    pub(crate) read: Option<Arc<Read>>,
    /// Tells which history of the store the counters above belong to.
    pub(crate) cache: Arc<Cache>,
    /// The wanted fields, as [`Resolved::judged`] last found them.
    pub(crate) fields: Vec<JudgedField>,
}

#[derive(Clone)]
pub struct JudgedField {
    pub name: Name,
    pub judged: Judged<Value>,
    pub watermark: Watermark,
}

impl Resolved {
    /// The same evidence, for another want of the same target.
    pub(crate) fn with(&self, want: Want) -> Self {
        Self {
            want,
            merged_from: None,
            refresh_error: None,
            state: self.state.clone(),
            mark: self.mark.clone(),
            read: self.read.clone(),
            cache: self.cache.clone(),
            fields: Vec::new(),
        }
    }

    /// The same evidence, judged for other fields.
    pub fn selecting(&self, fields: Selection) -> Self {
        Self { want: Want { fields, ..self.want.clone() }, ..self.clone() }.judged()
    }

    /// F11: what is dated in the future was dated by a clock that was wrong, and shows nothing.
    pub(crate) fn drop_future_evidence(&mut self, now: Timestamp) {
        let horizon = Some(now + self.want.target.ty.timing().max_clock_skew);
        if self.read.take_if(|read| Some(read.started) > horizon).is_some() {
            self.cache.drop_read(&self.want.target.key);
        }
        if self.state.frontier > horizon {
            Arc::make_mut(&mut self.state).frontier = None;
        }
        if self.mark.seen.is_some_and(|seen| seen.true_at > horizon) {
            Arc::make_mut(&mut self.mark).outdate();
        }
    }

    /// Judges the wanted fields. Call it after the evidence has changed.
    pub(crate) fn judged(self) -> Self {
        let mut documents = Documents::new();
        let judge = |name: &Name| JudgedField {
            name: name.clone(),
            judged: self.judge(name, &mut documents),
            watermark: self.evidence().watermark(Some(self.locate(name).0)),
        };
        let fields = match &self.want.fields {
            _ if self.want.target.relation.is_some() => Vec::new(),
            Selection::Named(names) => names.iter().map(judge).collect(),
            Selection::All => self.all_names().into_iter().map(judge).collect(),
        };
        Self { fields, ..self }
    }

    /// The wanted fields: those named, or else all that the entity has as far as is known.
    pub fn fields(&self) -> &[JudgedField] {
        &self.fields
    }

    fn wanted(&self, name: &str) -> Option<&JudgedField> {
        self.fields.iter().find(|field| *field.name == *name)
    }

    pub fn evidence(&self) -> Evidence<'_> {
        Evidence { ty: &self.want.target.ty, state: &self.state, mark: &self.mark, read: self.read.as_deref() }
    }

    /// Absence answers for every wanted field, so it is held to the strictest of their budgets.
    pub fn existence(&self) -> Judged<bool> {
        if self.is_erased() {
            return Judged { value: None, raw: false, verdict: Verdict::Unverified(Reason::Erased, None) };
        }
        let (ty, policy) = (&self.want.target.ty, &self.want.policy);
        let of_field = |name: &Name| policy.oldest(ty, Some(name));
        let oldest = match &self.want.fields {
            Selection::Named(names) => names.iter().map(of_field).max(),
            Selection::All => ty.fields.keys().map(of_field).max().max(Some(policy.oldest(ty, None))),
        };
        let existence = self.evidence().existence(oldest.unwrap_or_else(|| policy.oldest(ty, None)));
        let spelled = if self.mark.exists.is_some() { Spelled::AsADeletedRow } else { Spelled::Never };
        if existence.value == Some(false) && self.may_be_spelled_otherwise(&ty.key, spelled) {
            return Judged { value: None, raw: false, verdict: Verdict::Unverified(Reason::NotInFeed, None) };
        }
        existence
    }

    /// F11, for feed values. A reader finds a row under any spelling that its source accepts.
    fn may_be_spelled_otherwise(&self, columns: &[Name], spelled: Spelled) -> bool {
        let target = &self.want.target;
        target.ty.values == ValuesFrom::Feed && self.state.may_spell_otherwise(columns, &target.key.id, spelled)
    }

    fn judge_relation(&self, relation: &Relation) -> Verdict {
        // A read by release 0.1.0 is replaced at the first chance.
        if self.want.policy.on_stale != crate::OnStale::Flag && self.lacks_cells() {
            return Verdict::Unverified(Reason::NoEvidence, None);
        }
        let verdict = self.evidence().relation(relation, self.oldest(None));
        let spelled = if self.mark.version == Watermark::default() { Spelled::Never } else { Spelled::AsAParent };
        if verdict.is_fresh() && self.may_be_spelled_otherwise(&relation.by, spelled) {
            return Verdict::Unverified(Reason::NotInFeed, None);
        }
        verdict
    }

    /// A critical field that is not fresh comes without its value, and so does a personal one that is stale.
    pub fn field(&self, name: &str) -> Judged<Value> {
        self.wanted(name).map_or_else(|| self.judge(name, &mut Documents::new()), |field| field.judged.clone())
    }

    fn judge(&self, name: &str, documents: &mut Documents) -> Judged<Value> {
        let (ty, (column, pointer)) = (&self.want.target.ty, self.locate(name));
        if self.is_erased() || !self.serves(name) {
            let reason = if self.is_erased() { Reason::Erased } else { Reason::NotServed };
            return Judged { value: None, raw: false, verdict: Verdict::Unverified(reason, None) };
        }
        let mut judged = self.evidence().field(column, self.oldest(Some(name)));
        if judged.value.is_none() {
            // A field of a row that may have gone is no better known than the row.
            if let verdict @ (Verdict::Stale(..) | Verdict::Unverified(_, Some(_))) = self.existence().verdict {
                judged.verdict = verdict;
            }
        }
        let is_withheld = match judged.verdict.freshness() {
            Freshness::Fresh => false,
            Freshness::Stale => ty.is_critical(name) || ty.is_personal(name),
            _ => ty.is_critical(name),
        };
        let value = judged.value.filter(|_| !is_withheld);
        let raw = judged.raw && pointer.is_empty();
        let value = match value {
            Some(value) if !pointer.is_empty() => {
                documents.entry(column.into()).or_insert_with(|| value.document()).pointer(pointer).map(Value::from)
            }
            whole => whole.cloned(),
        };
        Judged { value, raw, verdict: judged.verdict }
    }

    pub fn is_erased(&self) -> bool {
        self.mark.erased_at.is_some()
    }

    /// A path has the watermark of its column.
    pub fn watermark(&self, name: &str) -> Watermark {
        self.wanted(name).map_or_else(|| self.evidence().watermark(Some(self.locate(name).0)), |field| field.watermark)
    }

    /// Whether the field has stayed untouched since a writer saw it with this watermark and `as_of`.
    pub fn untouched(&self, name: &str, saw: (Watermark, Timestamp)) -> Verdict {
        self.evidence().untouched(self.locate(name).0, saw, self.oldest(Some(name)))
    }

    /// The column that a name is in, and the pointer into it. A column's own name may have a slash too.
    pub(crate) fn locate<'n>(&self, name: &'n str) -> (&'n str, &'n str) {
        match split_path(name) {
            (_, "") => (name, ""),
            _ if self.columns().knows(name) => (name, ""),
            path => path,
        }
    }

    pub(crate) fn serves(&self, name: &str) -> bool {
        let (ty, (column, pointer)) = (&self.want.target.ty, self.locate(name));
        self.columns().serves(ty, column) && (pointer.is_empty() || ty.serves(name))
    }

    /// The verdict on a relation, and the digest of its last known members.
    pub fn relation_version(&self) -> (Verdict, Option<Value>) {
        match (&self.want.target.relation, self.read.as_deref().and_then(|read| read.value("version"))) {
            (Some(relation), Some(version)) => (self.judge_relation(relation), Some(version.clone())),
            _ => (Verdict::Unverified(Reason::NoEvidence, None), None),
        }
    }

    pub fn oldest(&self, field: Option<&str>) -> Timestamp {
        self.want.policy.oldest(&self.want.target.ty, field)
    }

    fn all_names(&self) -> Vec<&Name> {
        let ty = &self.want.target.ty;
        let mut names: Vec<_> = match &self.read {
            Some(read) if read.exists => {
                let added = |name: &&Name| self.state.columns.epoch(name) > Some(read.at) && read.value(name).is_none();
                read.values.iter().map(|(name, _)| name).chain(self.state.columns.present().filter(added)).collect()
            }
            _ if self.columns().is_empty() => self.state.columns.present().collect(),
            _ => self.columns().present().collect(),
        };
        names.extend(ty.fields.keys().filter(|name| ty.expose == Expose::Listed && !self.locate(name).1.is_empty()));
        names.retain(|name| self.serves(name));
        names
    }

    /// Fails for a named field that is not served, or that the table is known not to have.
    pub fn check_fields(&self) -> Result<(), FieldsError> {
        let Selection::Named(_) = &self.want.fields else { return Ok(()) };
        let valueless = self.fields.iter().filter(|field| field.judged.value.is_none());
        self.check_names(valueless.map(|field| &field.name), &[])
    }

    /// The same for the columns that a question about this relation's children names. They must be whole ones.
    pub fn check_narrowing(&self, narrowing: Narrowing<'_>) -> Result<(), FieldsError> {
        let names = narrowing.equal.into_iter().flat_map(BTreeMap::keys).chain(narrowing.fields.into_iter().flatten());
        match names.clone().find(|name| !self.locate(name).1.is_empty()) {
            Some(path) => Err(FieldsError::NotAColumn(path.to_string())),
            None => self.check_names(names, &self.member_columns()),
        }
    }

    fn check_names<'n>(&self, mut names: impl Iterator<Item = &'n Name>, more: &[Name]) -> Result<(), FieldsError> {
        let (ty, state) = (&self.want.target.ty, &self.state);
        let own = self.read.iter().filter(|_| self.want.target.relation.is_none());
        let read = || own.clone().flat_map(|read| &read.values).map(|(name, _)| name).chain(more);
        let present = || read().chain(state.read_columns.present()).chain(state.columns.present());
        let exists = |name: &str| {
            state.columns.knows(name)
                || state.read_columns.knows(name)
                || ty.fields.contains_key(name)
                || read().any(|known| **known == *name)
                || present().next().is_none()
        };
        match names.find(|name| !(self.serves(name) && exists(self.locate(name).0))) {
            Some(name) => {
                let hint = did_you_mean(name, present().filter(|name| self.serves(name)).map(|name| &**name));
                Err(FieldsError::UnknownField { kind: ty.name.to_string(), name: name.to_string(), hint })
            }
            None => Ok(()),
        }
    }

    /// The basis of the answer if all of it is fresh, or else the reason for a part that is not.
    pub(crate) fn standing(&self) -> Result<Basis, Reason> {
        let of = |verdict: Verdict| {
            verdict.reason().map_or_else(|| Ok(verdict.dated().map_or(Basis::Read, |dated| dated.basis)), Err)
        };
        if let Some(relation) = &self.want.target.relation {
            return of(self.judge_relation(relation));
        }
        // There is nothing to refresh: the source is not asked about an erased entity, or one that was merged by hand.
        if self.is_erased() || self.mark.merged.as_ref().is_some_and(|merge| merge.by_hand) {
            return Ok(Basis::Read);
        }
        let existence = self.existence();
        if existence.value != Some(true) || self.fields.is_empty() {
            return of(existence.verdict);
        }
        // A field that is not served, or that this request's own read did not find, has nothing more to give.
        let own_read = self.read.as_ref().is_some_and(|read| read.started >= self.want.policy.started);
        self.fields.iter().try_fold(Basis::Read, |basis, field| match of(field.judged.verdict) {
            Ok(Basis::Feed) => Ok(Basis::Feed),
            Err(Reason::NoEvidence) if own_read => Ok(basis),
            Ok(Basis::Read) | Err(Reason::NotServed) => Ok(basis),
            Err(reason) => Err(reason),
        })
    }

    pub(crate) fn columns(&self) -> &Columns {
        if self.want.target.ty.values == ValuesFrom::Feed { &self.state.columns } else { &self.state.read_columns }
    }
}
