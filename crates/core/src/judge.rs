//! From evidence to a verdict (F7). Verdicts are computed for each request and never kept.
//!
//! A value has two kinds of evidence. It was true when it was read, or when its event committed. And it was still true
//! at the frontier, if the feed has been complete since then (F4) and has reported no change to it that the value does
//! not provably include (F5, F6). `as_of` is the later of the two.
//!
//! `mark` must be at least as new as `state`: a frontier vouches only for marks that hold all that came before it.

use std::cmp::Ordering;
use std::sync::LazyLock;
use std::time::Duration;

use crate::{Basis, Dated, EntityType, Form, Mark, Read, Reason, Relation, Seen, Timestamp, TypeState};
use crate::{Transport, Value, ValuesFrom, Verdict, Watermark};

#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub ty: &'a EntityType,
    pub state: &'a TypeState,
    pub mark: &'a Mark,
    pub read: Option<&'a Read>,
}

/// The last known value, if there is one, and how far to trust it.
#[derive(Clone, Debug, PartialEq)]
pub struct Judged<T> {
    pub value: Option<T>,
    /// The value is spelled as the feed sent it.
    pub raw: bool,
    pub verdict: Verdict,
}

impl<T> Judged<T> {
    fn new(value: Option<T>, verdict: Verdict) -> Self {
        Self { value, raw: false, verdict }
    }
}

impl Judged<Value> {
    /// Whether the value is the one that a caller stated. `None` if there is no value, or no telling: a raw date is a
    /// number and a raw decimal is text, so a statement of the other kind may well be right.
    pub fn agrees_with(&self, stated: &Value) -> Option<bool> {
        // Fresh with no value is a path that its column does not have.
        let Some(value) = &self.value else { return self.verdict.is_fresh().then_some(false) };
        let kind = |value: &Value| std::mem::discriminant(&value.to_json());
        let comparable = || !self.raw || value.is_null() || stated.is_null() || kind(value) == kind(stated);
        if value.means(stated) { Some(true) } else { comparable().then_some(false) }
    }
}

const NO_EVIDENCE: Verdict = Verdict::Unverified(Reason::NoEvidence, None);

impl<'a> Evidence<'a> {
    /// Whether the entity exists, on evidence no older than `oldest`.
    pub fn existence(&self, oldest: Timestamp) -> Judged<bool> {
        if self.ty.values == ValuesFrom::Feed {
            return self.feed_existence(oldest);
        }
        let truncated = self.state.against_truncate(self.mark) == Ordering::Less;
        let reported = if truncated { Some(false) } else { self.mark.exists };
        let Some(read) = self.read else { return Judged::new(reported, NO_EVIDENCE) };
        match self.of_read(read, None, oldest) {
            verdict @ Verdict::Stale(reason, _) if reason != Reason::Invalidated => {
                Judged::new(reported.or(Some(read.exists)), verdict)
            }
            verdict => Judged::new(Some(read.exists), verdict),
        }
    }

    pub fn field(&self, name: &str, oldest: Timestamp) -> Judged<&'a Value> {
        if self.ty.values == ValuesFrom::Feed {
            return self.feed_field(name, oldest);
        }
        match self.read.and_then(|read| Some((read, read.value(name)?))) {
            Some((read, value)) => Judged::new(Some(value), self.of_read(read, Some(name), oldest)),
            None => Judged::new(None, NO_EVIDENCE),
        }
    }

    /// The verdict on a relation. `ty` and `state` are the child's; `mark` and `read` are the relation's own.
    pub fn relation(&self, relation: &Relation, oldest: Timestamp) -> Verdict {
        let known = self.relation_epoch(relation);
        if self.ty.values == ValuesFrom::Feed {
            let complete = known.and_then(|epoch| match self.state.counted_since() {
                Some(since) if since >= epoch => Ok(()),
                _ => Err(Reason::FeedInDoubt),
            });
            return match complete {
                Ok(()) if self.children_in_flux() => Verdict::Stale(Reason::Changed, None),
                Ok(()) if self.read.is_some_and(|listing| !listing.existence_proven) => {
                    Verdict::Stale(Reason::Changed, None)
                }
                Ok(()) => self.at_frontier(oldest),
                Err(reason) => Verdict::Unverified(reason, None),
            };
        }
        let Some(read) = self.read else { return NO_EVIDENCE };
        let swept = (self.state.sweep.watermark > read.type_version).then_some(Reason::Changed);
        self.dirt(read, None, swept).unwrap_or_else(|| self.extended(read, known, oldest))
    }

    /// The watermark of a field or, with `None`, of existence.
    pub fn watermark(&self, field: Option<&str>) -> Watermark {
        Watermark(self.mark.advance(field).watermark.0 + self.state.truncate.watermark.0)
    }

    pub fn relation_watermark(&self) -> Watermark {
        Watermark(self.mark.all.watermark.0 + self.state.sweep.watermark.0)
    }

    /// M3's `any_change`: whether a field has stayed untouched since a writer saw it with this watermark and `as_of`.
    pub fn untouched(&self, field: &str, saw: (Watermark, Timestamp), oldest: Timestamp) -> Verdict {
        self.untouched_since(self.watermark(Some(field)), self.feed_epoch(Some(field)), saw, oldest)
    }

    /// The same for a relation.
    pub fn relation_untouched(&self, relation: &Relation, saw: (Watermark, Timestamp), oldest: Timestamp) -> Verdict {
        let is_loose = self.read.is_some_and(|read| read.loose_id);
        let epoch = if is_loose { Err(Reason::NotInFeed) } else { self.relation_epoch(relation) };
        self.untouched_since(self.relation_watermark(), epoch, saw, oldest)
    }

    /// Whether the feed vouches for this field of the read, whatever the frontier is.
    pub fn vouches(&self, field: Option<&str>) -> bool {
        self.is_clean(field) && self.read.is_some_and(|read| self.extendable(read, self.feed_epoch(field)).is_ok())
    }

    /// Whether the read provably includes every known change to this field.
    pub fn is_clean(&self, field: Option<&str>) -> bool {
        self.read.is_some_and(|read| self.entity_dirt(read, field).is_none())
    }

    fn untouched_since(
        &self,
        current: Watermark,
        epoch: Result<Timestamp, Reason>,
        (watermark, as_of): (Watermark, Timestamp),
        oldest: Timestamp,
    ) -> Verdict {
        // Epochs are commit times. A feed value's `as_of` is its commit time less skew, and a read is sure to have seen
        // only the commits that had had time to become visible (F4).
        let saw_at = match self.ty.values {
            ValuesFrom::Feed => as_of + self.ty.timing().max_clock_skew,
            ValuesFrom::Reader => as_of - self.ty.timing().visibility(),
        };
        match epoch.map(|epoch| epoch.max(self.state.reads_from).max(self.state.digests_from)) {
            _ if current != watermark => Verdict::Stale(Reason::Changed, None),
            Err(reason) => Verdict::Unverified(reason, None),
            Ok(epoch) if epoch > saw_at => Verdict::Unverified(Reason::FeedInDoubt, None),
            Ok(_) => self.at_frontier(oldest),
        }
    }

    /// Beyond the frontier, children may be applied in another order than they committed, or half a commit at a time.
    /// The stored set could then be one that never existed.
    fn children_in_flux(&self) -> bool {
        let in_order = self.ty.source.feed == Some(Transport::Push);
        let slack = if in_order { self.ty.timing().max_clock_skew } else { Duration::ZERO };
        let whole_before = self.state.frontier.map(|frontier| frontier + slack);
        [&self.mark.all, &self.state.sweep]
            .iter()
            .filter_map(|advance| advance.cause.as_ref())
            .any(|cause| Some(cause.at) >= whole_before)
    }

    fn at_frontier(&self, oldest: Timestamp) -> Verdict {
        let dated = self.state.frontier.map(|as_of| Dated { as_of, basis: Basis::Feed });
        Verdict::within(dated, oldest, Reason::FeedBehind)
    }

    fn of_read(&self, read: &Read, field: Option<&str>, oldest: Timestamp) -> Verdict {
        self.entity_dirt(read, field).unwrap_or_else(|| self.extended(read, self.feed_epoch(field), oldest))
    }

    fn entity_dirt(&self, read: &Read, field: Option<&str>) -> Option<Verdict> {
        let reason = if self.ty.is_view() { Reason::Changed } else { Reason::Truncated };
        self.dirt(read, field, (self.state.truncate.watermark > read.type_version).then_some(reason))
    }

    fn dirt(&self, read: &Read, field: Option<&str>, type_wide: Option<Reason>) -> Option<Verdict> {
        let invalidated = self.mark.not_before > Some(read.at);
        let reason = if self.mark.advance(field).watermark > read.version {
            if invalidated { Reason::Invalidated } else { Reason::Changed }
        } else if let Some(reason) = type_wide {
            reason
        } else if invalidated || !read.proves(field) {
            Reason::ReadUnproven
        } else {
            return None;
        };
        Some(Verdict::Stale(reason, Some(Dated { as_of: read.at, basis: Basis::Read })))
    }

    fn extended(&self, read: &Read, epoch: Result<Timestamp, Reason>, oldest: Timestamp) -> Verdict {
        let own = Dated { as_of: read.at, basis: Basis::Read };
        if let Err(reason) = self.extendable(read, epoch) {
            return Verdict::within(Some(own), oldest, reason);
        }
        let limit = read.at + self.ty.timing().reverify_after;
        let dated = match self.state.frontier.map(|frontier| frontier.min(limit)) {
            Some(as_of) if as_of > read.at => Dated { as_of, basis: Basis::Feed },
            _ => own,
        };
        Verdict::within(Some(dated), oldest, if limit < oldest { Reason::TooOld } else { Reason::FeedBehind })
    }

    fn extendable(&self, read: &Read, epoch: Result<Timestamp, Reason>) -> Result<(), Reason> {
        if read.at < epoch?.max(self.state.reads_from) + self.ty.timing().visibility() {
            return Err(Reason::FeedInDoubt);
        }
        if read.loose_id { Err(Reason::NotInFeed) } else { Ok(()) }
    }

    /// The epoch of a field that the feed reports on, or why it does not.
    pub(crate) fn feed_epoch(&self, field: Option<&str>) -> Result<Timestamp, Reason> {
        if self.ty.source.feed.is_none() {
            return Err(Reason::TooOld);
        }
        if self.state.caveats.defects.loses_changes {
            return Err(Reason::FeedInDoubt);
        }
        // A table that has never had an event may not be captured at all.
        let columns = &self.state.columns;
        let is_followed = match self.ty.is_view() {
            true => self.state.caveats.inputs_seen.len() == self.ty.changes_with.len(),
            false => field.map_or(!columns.is_empty(), |name| columns.follows(name)),
        };
        if !is_followed {
            return Err(Reason::NotInFeed);
        }
        Ok(self.state.epoch_of(self.mark, field))
    }

    fn relation_epoch(&self, relation: &Relation) -> Result<Timestamp, Reason> {
        let tracked = self.state.relations.iter().any(|(kind, by)| *kind == relation.kind && *by == relation.by);
        let epoch = self.feed_epoch(None)?.max(self.state.relations_from);
        if tracked { Ok(epoch) } else { Err(Reason::NotInFeed) }
    }

    fn feed_existence(&self, oldest: Timestamp) -> Judged<bool> {
        if self.state.uncounted(self.mark) {
            return Judged::new(Some(false), self.unless_invalidated(self.at_frontier(oldest), None));
        }
        let verdict = match &self.mark.seen {
            Some(seen) => self.of_event(seen, None, oldest),
            None => NO_EVIDENCE,
        };
        let truncated = verdict.reason() == Some(Reason::Truncated);
        Judged::new(if truncated { Some(false) } else { self.mark.exists }, verdict)
    }

    fn feed_field(&self, name: &str, oldest: Timestamp) -> Judged<&'a Value> {
        static NULL: LazyLock<Value> = LazyLock::new(Value::null);
        if let Some(seen) = self.mark.seen.filter(|seen| self.state.columns.would_have_kept(name, seen.at))
            && self.mark.field(name).is_none_or(|field| field.held.is_none())
            && self.mark.exists == Some(true)
            && !self.state.uncounted(self.mark)
        {
            return Judged::new(Some(&NULL), self.of_event(&seen, Some(name), oldest));
        }
        let Some(field) = self.mark.field(name).filter(|_| !self.state.uncounted(self.mark)) else {
            return Judged::new(None, NO_EVIDENCE);
        };
        let (Some(held), Some(seen)) = (&field.held, field.seen_or(self.mark.seen)) else {
            return Judged::new(None, Verdict::Unverified(Reason::Placeholder, None));
        };
        let verdict = match (self.of_event(&seen, Some(name), oldest), held.form) {
            (stale @ Verdict::Stale(..), _) => stale,
            _ if self.state.caveats.garbles(name, seen.at) => Verdict::Unverified(Reason::Undecodable, None),
            (_, Form::Undecodable) => Verdict::Unverified(Reason::Undecodable, None),
            (_, Form::Ambiguous) => Verdict::Unverified(Reason::Placeholder, None),
            (verdict, Form::Typed | Form::Raw) => verdict,
        };
        Judged { value: Some(&held.value), raw: matches!(held.form, Form::Raw | Form::Undecodable), verdict }
    }

    fn of_event(&self, seen: &Seen, field: Option<&str>, oldest: Timestamp) -> Verdict {
        let dated = |as_of| Dated { as_of, basis: Basis::Feed };
        if seen.outdated {
            return Verdict::Stale(Reason::Changed, seen.true_at.map(dated));
        }
        // A truncate does not change a row that was already deleted.
        if self.state.against_truncate(self.mark) != Ordering::Greater && self.mark.exists != Some(false) {
            return Verdict::Stale(Reason::Truncated, seen.true_at.map(dated));
        }
        let verdict = match self.feed_epoch(field) {
            Ok(epoch) if self.state.unbroken_since(seen, epoch) => {
                // A lone tombstone has no position, so it may be a repeat whose successors have yet to be repeated.
                let lone_tombstone = seen.true_at.is_none() && self.mark.exists == Some(false);
                let frontier = self.state.frontier.filter(|&frontier| !lone_tombstone || frontier > seen.at);
                Verdict::within(seen.true_at.max(frontier).map(dated), oldest, Reason::FeedBehind)
            }
            Ok(_) => Verdict::within(seen.true_at.map(dated), oldest, Reason::FeedInDoubt),
            Err(reason) => Verdict::within(seen.true_at.map(dated), oldest, reason),
        };
        self.unless_invalidated(verdict, self.mark.seen.map(|seen| seen.at))
    }

    /// With no reader, an invalidation stands until the feed has passed it.
    fn unless_invalidated(&self, verdict: Verdict, last_event: Option<Timestamp>) -> Verdict {
        let reached = verdict.dated().map(|dated| dated.as_of).max(last_event);
        if self.mark.not_before > reached { Verdict::Stale(Reason::Invalidated, verdict.dated()) } else { verdict }
    }
}
