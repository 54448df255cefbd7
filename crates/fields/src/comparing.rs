//! F8: holds what the feed vouches for up to a read of the source, and sends what differs to be put right.

use std::sync::Arc;
use std::time::Duration;

use driftline_core::{Audit, ColumnType, Difference, Evidence, Read, Timestamp, ValuesFrom};
use driftline_readers::{ReadError, Reader, TableShape};
use driftline_store::now;

use crate::flights::Landed;
use crate::writer::Note;
use crate::{Fields, Resolved};

const FRONTIER_WAIT: Duration = Duration::from_secs(60);
const FRONTIER_POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    Sample,
    /// The type is in doubt already, so that a difference is no news.
    Sweep,
}

impl Fields {
    /// Reads one relation, or entities of one type, and waits for the frontier to pass that read. Whatever the feed has
    /// not reported by then, it has missed.
    pub(crate) async fn compare(&self, reader: &Reader, before: &[Resolved], occasion: Occasion) -> Option<Vec<Audit>> {
        let Some(first) = before.first() else { return Some(Vec::new()) };
        let ty = &first.want.target.ty;
        let shape = match reader.describe(ty).await {
            Err(ReadError::Mapping(_)) => return Some(Vec::new()),
            described => described.ok()?,
        };
        // Ids that no type decoded may not be the reader's, which would then find no row.
        let has_other_ids = first.state.raw_keys && !shape.key_types.iter().flatten().all(ColumnType::is_plain);
        if has_other_ids || first.state.caveats.defects.hides_rows {
            return Some(Vec::new());
        }
        let checks = self.read_once(reader, &before.iter().collect::<Vec<_>>()).await.ok()?;
        let ended = now();
        while self.state(ty).frontier < Some(ended) {
            if now() > ended + FRONTIER_WAIT {
                return None;
            }
            tokio::time::sleep(FRONTIER_POLL).await;
        }
        let after = self.gather(before.iter().map(|resolved| resolved.want.clone()).collect()).await.ok()?;
        let mut outcomes = Vec::with_capacity(before.len());
        for ((before, after), check) in before.iter().zip(&after).zip(checks) {
            let is_same_history = Arc::ptr_eq(&after.cache, &before.cache);
            let outcome = match (check, ty.values) {
                (Landed::Read(check), ValuesFrom::Reader) if is_same_history => {
                    self.audit_read(before, after, check, ended)
                }
                (Landed::Read(check), ValuesFrom::Feed) if is_same_history => {
                    self.audit_feed(after, check, ended, &shape, occasion)
                }
                _ => Audit::Void,
            };
            if matches!(outcome, Audit::Miss(_)) {
                tracing::warn!(r#type = &*ty.name, "the auditor found a change that the feed never reported");
            }
            outcomes.push(outcome);
        }
        Some(outcomes)
    }

    fn audit_read(&self, before: &Resolved, after: &Resolved, check: Arc<Read>, ended: Timestamp) -> Audit {
        let target = &after.want.target;
        let served = Evidence { read: before.read.as_deref(), ..after.evidence() };
        let outcome = match &target.relation {
            Some(relation) => served.audit_relation(relation, &check, ended),
            None => served.audit(&check, ended),
        };
        let disputed = served.disputed(&target.key, &check, self.store.digester());
        if !disputed.is_empty() {
            self.outbox.send(after, Note::Dispute(disputed));
        }
        match (&outcome, &target.relation) {
            (Audit::Miss(difference), None) => {
                after.cache.keep_read(&target.key, &check);
                self.outbox.send(after, Note::Discovery { read: check, difference: difference.clone(), audited: true });
            }
            (Audit::Miss(_), Some(_)) => {
                self.keep(after, &check);
                self.outbox.send(after, Note::WrongRelation);
            }
            _ => self.keep(after, &check),
        }
        outcome
    }

    fn audit_feed(
        &self,
        after: &Resolved,
        check: Arc<Read>,
        ended: Timestamp,
        shape: &TableShape,
        occasion: Occasion,
    ) -> Audit {
        if after.want.target.relation.is_some() {
            return self.audit_listing(after, &check, ended);
        }
        let type_of = |name: &str| shape.columns.iter().find(|(own, _)| **own == *name)?.1.as_ref();
        let mut check = Arc::unwrap_or_clone(check);
        check.values.retain(|(name, _)| type_of(name).is_some_and(|own| after.evidence().is_comparable(name, own)));
        let outcome = after.evidence().audit_feed(&check, ended);
        let is_whole = after.standing().is_ok();
        if (outcome != Audit::Agrees || !is_whole) && after.evidence().is_as_stamped(&check) {
            let missed = occasion == Occasion::Sample && matches!(outcome, Audit::Miss(_));
            self.outbox.send(after, Note::Repair { read: Arc::new(check), missed });
        }
        outcome
    }

    /// Only which children there are is compared. Their values are audited with the children themselves.
    fn audit_listing(&self, after: &Resolved, check: &Read, ended: Timestamp) -> Audit {
        let verdict = after.relation_version().0;
        let is_vouched = verdict.is_fresh() && verdict.dated().is_some_and(|dated| dated.as_of >= ended);
        let is_undisturbed = after.mark.version == check.version && after.state.sweep.watermark == check.type_version;
        match after.read.as_ref().filter(|_| is_vouched && is_undisturbed && check.existence_proven) {
            Some(listing) if listing.value("ids") == check.value("ids") => Audit::Agrees,
            Some(_) => {
                self.outbox.send(after, Note::WrongRelation);
                Audit::Miss(Difference::Existence)
            }
            None => Audit::Void,
        }
    }
}
