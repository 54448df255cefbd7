//! What refreshes write to the store, in batches and off the read path.

use std::sync::Arc;

use driftline_core::{Difference, DoubtCause, EntityId, Name, Read};
use driftline_store::{Cursor, Former, StoreError};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::cache::Cache;
use crate::{Fields, Resolved, Target};

/// Past this backlog, plain reads are not shared. They are still cached here.
const BACKLOG: usize = 20_000;
const PAUSE: std::time::Duration = std::time::Duration::from_millis(20);
const PAUSE_AFTER_FAILURE: std::time::Duration = std::time::Duration::from_millis(500);

pub(crate) enum Note {
    Read(Arc<Read>),
    /// If `audited`, the feed should have reported the difference by now.
    Discovery {
        read: Arc<Read>,
        difference: Difference,
        audited: bool,
    },
    /// A read that is to take the place of feed values. If `missed`, the feed had vouched for others.
    Repair {
        read: Arc<Read>,
        missed: bool,
    },
    /// The feed vouched for a relation that had changed.
    WrongRelation,
    /// Columns in which a proven read has disagreed with an event.
    Dispute(Vec<Name>),
    Columns(Arc<[Name]>),
    /// A read has shown that the entity was merged into this one.
    Merge(EntityId),
    Former(Former),
}

impl Note {
    /// Whether it protects other replicas, and so must reach the store.
    fn is_finding(&self) -> bool {
        !matches!(self, Self::Read(_) | Self::Former(_))
    }
}

struct Unsent {
    target: Target,
    history: Arc<Cache>,
    note: Note,
}

#[derive(Default)]
pub(crate) struct Outbox {
    unsent: Mutex<Vec<Unsent>>,
    waiting: Notify,
}

impl Outbox {
    pub fn send(&self, about: &Resolved, note: Note) {
        self.send_about(about.want.target.clone(), about.cache.clone(), note);
    }

    pub fn send_about(&self, target: Target, history: Arc<Cache>, note: Note) {
        let mut unsent = self.unsent.lock();
        let room = if note.is_finding() { BACKLOG * 2 } else { BACKLOG };
        if unsent.len() < room {
            unsent.push(Unsent { target, history, note });
            self.waiting.notify_one();
        }
    }
}

impl Fields {
    pub(crate) async fn write_behind(&self, stop: &CancellationToken) {
        loop {
            let stopping = stop.run_until_cancelled(self.outbox.waiting.notified()).await.is_none();
            let (view, mut unsent) = (self.view(), std::mem::take(&mut *self.outbox.unsent.lock()));
            unsent.retain(|item| Arc::ptr_eq(&item.history, &view.cache));
            let result = self.deliver(view.cursor, &unsent).await;
            if stopping {
                return;
            }
            if let Err(error) = &result {
                tracing::debug!(%error, "reads could not be shared");
                // A discovery protects other replicas, so it is tried again. Making it twice does no harm.
                unsent.retain(|item| item.note.is_finding());
                self.outbox.unsent.lock().append(&mut unsent);
                self.outbox.waiting.notify_one();
            }
            tokio::time::sleep(if result.is_ok() { PAUSE } else { PAUSE_AFTER_FAILURE }).await;
        }
    }

    async fn deliver(&self, cursor: Cursor, unsent: &[Unsent]) -> Result<(), StoreError> {
        for source in &self.catalog.sources {
            let findings = unsent.iter().filter(|item| item.note.is_finding());
            let findings: Vec<_> = findings.filter(|item| item.target.ty.source.name == source.name).collect();
            if !findings.is_empty() {
                self.record_findings(cursor, &findings).await?;
            }
        }
        // Before the reads: a replica that finds the new value in the store must find the old one too.
        let formers = unsent.iter().filter_map(|item| match &item.note {
            Note::Former(former) => Some((&item.target.key, former)),
            _ => None,
        });
        let formers: Vec<_> = formers.collect();
        if !formers.is_empty() {
            self.store.save_former_values(&formers).await?;
        }
        let reads = unsent.iter().filter_map(|item| match &item.note {
            Note::Read(read) => Some((item.target.key.clone(), read.clone())),
            _ => None,
        });
        let reads: Vec<_> = reads.collect();
        if reads.is_empty() { Ok(()) } else { self.store.save_reads(cursor, &reads).await }
    }

    async fn record_findings(&self, cursor: Cursor, findings: &[&Unsent]) -> Result<(), StoreError> {
        let ty = &findings[0].target.ty;
        let mut tx = self.store.lock_source(&ty.source).await?;
        tx.require(cursor).await?;
        tx.load(&findings.iter().map(|item| item.target.key.clone()).collect::<Vec<_>>()).await?;
        let (reads, effects) = tx.apply(&self.siblings(ty), |batch| {
            let mut reads = Vec::new();
            for Unsent { target: Target { ty, key, .. }, note, .. } in findings {
                match note {
                    Note::Discovery { read, difference, audited } => {
                        let restamped = batch.discover(ty, &key.id, difference, read);
                        reads.push((key.clone(), restamped.map_or_else(|| read.clone(), Arc::new)));
                        if *audited {
                            batch.doubt(ty, DoubtCause::AuditMiss);
                        }
                    }
                    Note::Repair { read, missed } => {
                        batch.repair(ty, &key.id, read);
                        if *missed {
                            batch.doubt(ty, DoubtCause::AuditMiss);
                        }
                    }
                    Note::WrongRelation => batch.miss_in_relation(ty, key),
                    Note::Dispute(columns) => batch.dispute(ty, columns),
                    Note::Columns(columns) => batch.observe_read_columns(ty, columns),
                    Note::Merge(into) => batch.merge(ty, &key.id, into, false),
                    Note::Read(_) | Note::Former(_) => {}
                }
            }
            reads
        });
        tx.reads = reads;
        tx.commit(&effects).await.map(drop)
    }
}
