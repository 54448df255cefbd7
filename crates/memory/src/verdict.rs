//! M3: what the evidence says about one dependency, and how several findings add up.

use driftline_core::{Freshness, Judged, Name, Reason, Timestamp, Value, Verdict, Watermark};
use driftline_fields::{Narrowing, Resolved};

use crate::body::Dependency;
use crate::grounding::Pin;
use crate::{Change, Claim};

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub freshness: Freshness,
    pub reason: Option<Reason>,
    pub as_of: Option<Timestamp>,
    pub changes: Vec<Change>,
    pub correction: Option<Correction>,
    /// The least among the memories that it rests on.
    pub confidence: f64,
    /// It is stale, and by nothing but mentions.
    pub by_mention: bool,
    /// The memory's own pins on entities that have been erased, or fields that are no longer served.
    pub withdrawn: Vec<Pin>,
    pub changed_since: Vec<Name>,
}

/// A fresh value that differs from the pinned one.
#[derive(Clone, Debug)]
pub(crate) struct Correction {
    pub claim: Claim,
    pub watermark: Watermark,
    pub as_of: Timestamp,
}

impl Finding {
    pub fn new(freshness: Freshness, reason: Reason) -> Self {
        Self::bare(freshness, Some(reason), None)
    }

    fn bare(freshness: Freshness, reason: Option<Reason>, as_of: Option<Timestamp>) -> Self {
        Self {
            freshness,
            reason,
            as_of,
            changes: Vec::new(),
            correction: None,
            confidence: 1.0,
            by_mention: false,
            withdrawn: Vec::new(),
            changed_since: Vec::new(),
        }
    }

    pub fn with(mut self, change: Change) -> Self {
        self.changes.push(change);
        self
    }

    /// Whether it is stale by a value or a state, and not only by an event that may have changed nothing.
    pub fn is_proven(&self) -> bool {
        use Reason::{Deleted, Overturned, Retracted, Superseded, ValueDiffers};
        matches!(self.reason, Some(ValueDiffers | Deleted | Overturned | Superseded | Retracted))
    }

    /// A memory is as fresh as its weakest dependency.
    pub fn and(mut self, other: Self) -> Self {
        let is_declared = |finding: &Self| finding.freshness >= Freshness::Stale && !finding.by_mention;
        self.by_mention = (self.by_mention || other.by_mention) && !is_declared(&self) && !is_declared(&other);
        if other.freshness > self.freshness {
            (self.freshness, self.reason) = (other.freshness, other.reason);
        }
        self.as_of = self.as_of.min(other.as_of);
        self.confidence = self.confidence.min(other.confidence);
        self.changes.extend(other.changes);
        Self { correction: self.correction.or(other.correction), ..self }
    }
}

impl From<Verdict> for Finding {
    fn from(verdict: Verdict) -> Self {
        Self::bare(verdict.freshness(), verdict.reason(), verdict.dated().map(|dated| dated.as_of))
    }
}

impl Dependency {
    pub(crate) fn judge(&self, resolved: &Resolved) -> Finding {
        match &self.field {
            Some(field) => self.judge_field(field, resolved),
            None => self.judge_relation(resolved),
        }
    }

    fn judge_field(&self, field: &Name, resolved: &Resolved) -> Finding {
        let (existence, judged) = (resolved.existence(), resolved.field(field));
        if matches!(judged.verdict.reason(), Some(Reason::NotServed | Reason::Erased)) {
            return judged.verdict.into();
        }
        let was = self.observed.clone().filter(|_| !resolved.want.target.ty.is_personal(field));
        let change = Change { was, ..self.change() };
        if existence.value == Some(false) && existence.verdict.is_fresh() {
            let gone =
                Finding { freshness: Freshness::Gone, reason: Some(Reason::Deleted), ..existence.verdict.into() };
            return gone.with(Change { gone: true, ..change });
        }
        if let Some(condition) = &self.unless {
            let own = Finding::from(judged.verdict);
            return match condition.is_met(&judged).filter(|_| own.freshness != Freshness::Stale) {
                Some(true) => {
                    let overturned = Finding { freshness: Freshness::Stale, reason: Some(Reason::Overturned), ..own };
                    overturned.with(Change { now: judged.value, ..change })
                }
                None if judged.verdict.is_fresh() => Finding::new(Freshness::Unverified, Reason::Undecodable),
                _ => own,
            };
        }
        let watermark = resolved.watermark(field);
        let untouched = self.saw().map(|saw| resolved.untouched(field, saw));
        let mut finding = self.weigh(self.observed.as_ref(), &judged, watermark, untouched);
        if finding.freshness == Freshness::Stale {
            let now = judged.value.filter(|_| judged.verdict.freshness() != Freshness::Stale);
            if let (Some(value), Some(as_of), true) = (&now, finding.as_of, judged.verdict.is_fresh()) {
                let correction =
                    Correction { claim: Claim { field: field.clone(), value: value.clone() }, watermark, as_of };
                finding.correction = Some(correction).filter(|_| finding.reason == Some(Reason::ValueDiffers));
            }
            finding.changes.push(Change { now, ..change });
        }
        finding
    }

    fn judge_relation(&self, resolved: &Resolved) -> Finding {
        let fields = self.covers.as_ref().map(|covers| &covers.fields[..]);
        let (verdict, members) = resolved.narrowed(Narrowing { fields, ..self.narrowing() });
        let pinned = self.covers.as_ref().map(|covers| &covers.version).or(self.observed.as_ref());
        let version = match pinned {
            Some(pinned) if self.covers.is_none() && self.is_version_of(pinned, resolved) => Some(pinned.clone()),
            _ => members.map(|members| members.version.clone()),
        };
        let evidence = resolved.evidence();
        let saw = self.saw().zip(resolved.want.target.relation.as_ref());
        let untouched = saw.map(|(saw, relation)| evidence.relation_untouched(relation, saw, resolved.oldest(None)));
        let version = Judged { value: version, raw: false, verdict };
        let finding = self.weigh(pinned, &version, evidence.relation_watermark(), untouched);
        if finding.freshness == Freshness::Stale { finding.with(self.change()) } else { finding }
    }

    fn weigh(
        &self,
        pinned: Option<&Value>,
        judged: &Judged<Value>,
        watermark: Watermark,
        untouched: Option<Verdict>,
    ) -> Finding {
        let own = Finding::from(judged.verdict);
        let overruled = |freshness, reason| Finding { freshness, reason: Some(reason), ..own.clone() };
        let by_value = match pinned.map(|pinned| judged.agrees_with(pinned)) {
            _ if own.freshness == Freshness::Stale => own,
            Some(Some(true)) => own,
            Some(Some(false)) => overruled(Freshness::Stale, Reason::ValueDiffers),
            None => overruled(Freshness::Stale, Reason::Changed),
            // With nothing to compare, a watermark that has moved is all that is known.
            Some(None) if self.watermark.is_some_and(|pinned| watermark.0 > pinned) => {
                overruled(Freshness::Stale, Reason::Changed)
            }
            Some(None) if judged.value.is_some() => overruled(Freshness::Unverified, Reason::Undecodable),
            Some(None) => own,
        };
        match untouched {
            Some(untouched) if by_value.freshness != Freshness::Stale => by_value.and(untouched.into()),
            _ => by_value,
        }
    }

    fn saw(&self) -> Option<(Watermark, Timestamp)> {
        self.watermark.map(Watermark).zip(self.as_of).filter(|_| self.any_change)
    }

    fn change(&self) -> Change {
        Change {
            entity: self.entity.clone(),
            field: self.field.clone(),
            relation: self.relation.clone(),
            ..Change::default()
        }
    }
}
