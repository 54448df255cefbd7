//! F14: whether several pieces of evidence show one committed state.
//!
//! The feed shows each piece to have held from some time up to a frontier. If all of them began, by more than the skew, before
//! the first of those frontiers, then they all held at it. No transaction is half applied there (F3).

use std::time::Duration;

use crate::{Basis, Evidence, Freshness, Relation, Timestamp, ValuesFrom, Verdict};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    /// When its read ended, or its last change committed.
    from: Timestamp,
    until: Timestamp,
}

impl Span {
    pub fn hold_together(spans: &[Self], skew: Duration) -> bool {
        let latest_start = spans.iter().map(|span| span.from + skew).max();
        latest_start <= spans.iter().map(|span| span.until).min()
    }
}

impl Evidence<'_> {
    /// Of a field or, with `None`, of existence. Absent unless the feed extends it.
    pub fn span(&self, field: Option<&str>) -> Option<Span> {
        let verdict = match field {
            Some(name) => self.field(name, Timestamp::NEVER).verdict,
            None => self.existence(Timestamp::NEVER).verdict,
        };
        if self.ty.values == ValuesFrom::Reader {
            return self.span_of_read(verdict);
        }
        let until = self.state.frontier.filter(|_| verdict.freshness() == Freshness::Fresh)?;
        if self.state.uncounted(self.mark) {
            return Some(Span { from: self.state.counted_since()?, until });
        }
        let own = field.and_then(|name| self.mark.field(name));
        let seen = own.map_or(self.mark.seen, |own| own.seen_or(self.mark.seen))?;
        let is_extended = self.state.unbroken_since(&seen, self.feed_epoch(field).ok()?);
        let changed = self.mark.advance(field).cause.as_ref().map_or(seen.at, |cause| cause.at);
        is_extended.then_some(Span { from: changed, until })
    }

    pub fn relation_span(&self, relation: &Relation) -> Option<Span> {
        let verdict = self.relation(relation, Timestamp::NEVER);
        if self.ty.values == ValuesFrom::Reader {
            return self.span_of_read(verdict);
        }
        let changes = [&self.mark.all, &self.state.sweep].map(|advance| advance.cause.as_ref().map(|cause| cause.at));
        let from = changes.into_iter().flatten().fold(self.state.counted_since()?, Timestamp::max);
        Some(Span { from, until: self.state.frontier.filter(|_| verdict.is_fresh())? })
    }

    fn span_of_read(&self, verdict: Verdict) -> Option<Span> {
        let extended = verdict.dated().filter(|dated| verdict.is_fresh() && dated.basis == Basis::Feed)?;
        Some(Span { from: self.read?.ended?, until: extended.as_of })
    }
}
