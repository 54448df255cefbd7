//! Field lookups: cached evidence, refreshed from the source when it falls short, and audited.
//!
//! [`Fields::resolve`] turns each [`Want`] into a [`Resolved`], which holds evidence and its verdicts:
//!
//! 1. It takes the replica's [`View`]: a place in the change log, with the frontiers as they were there.
//! 2. `loading` gets each entity's record from the [`Cache`], or from the store. `records` keeps a slow load from hiding a
//!    change, and `packing` keeps records small.
//! 3. Where that falls short, `flights` reads the source, once for all who ask. `writer` shares the read through the store.
//! 4. Where an entity has been merged, `merges` does the same for the survivor.
//!
//! A relation's `members` come from the reader (`relations`) or from the feed's links (`listings`).
//! `together` gives several wants from one committed state (F14), and `ownership` tells whose an entity is (A1).
//!
//! Meanwhile `following` moves the view along the log, `auditor` reads again some of what the feed vouched for, and
//! `sweep` all of it once that has proved wrong.

mod auditor;
mod cache;
mod comparing;
mod error;
mod finding;
mod flights;
mod following;
mod former;
mod glance;
mod invalidation;
mod listings;
mod loading;
mod members;
mod merges;
mod ownership;
mod packing;
mod records;
mod relations;
mod resolve;
mod resolved;
mod sweep;
mod target;
mod together;
mod view;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;

pub use auditor::AuditCounts;
pub use cache::{Cache, CacheSize};
use driftline_core::{Catalog, DoubtCause, EntityKey, EntityType, Name, Transport, Watermark};
use driftline_readers::Reader;
pub use driftline_readers::Requester;
use driftline_store::{Store, StoreError};
pub use error::FieldsError;
pub use finding::Found;
pub use glance::Reads;
pub use members::{Members, Narrowing};
pub use ownership::{Descendants, Reach};
pub use packing::Unpacked;
use parking_lot::RwLock;
pub use records::{Ticket, Weight};
pub use relations::MAX_CHILDREN;
pub use resolved::{JudgedField, Resolved};
pub use target::{OnStale, Policy, Selection, Target, Want};
pub use together::Together;
use tokio_util::sync::CancellationToken;
pub use view::View;

/// A source's reader, and how often the auditor may use it.
pub struct Origin {
    pub reader: Arc<Reader>,
    /// Reads a second; 0 turns the auditor off.
    pub audit_rate: f64,
}

pub struct Fields {
    catalog: Arc<Catalog>,
    store: Store,
    origins: foldhash::HashMap<Name, (Arc<Reader>, auditor::Sample)>,
    cache_size: CacheSize,
    view: RwLock<Arc<View>>,
    formers: former::Recent,
    former_loads: Arc<former::Loads>,
    listings: listings::Listings,
    loads: Arc<loading::Loads>,
    flights: flights::Flights,
    outbox: writer::Outbox,
    /// Relations that were found too large, with their watermarks then. They need not be read again soon.
    unreadable: moka::sync::Cache<EntityKey, Watermark>,
}

impl Fields {
    pub async fn new(
        catalog: Arc<Catalog>,
        store: Store,
        origins: HashMap<Name, Origin>,
        cache_size: CacheSize,
    ) -> Result<Arc<Self>, StoreError> {
        let view = View::start(&catalog, &store.starting_point().await?, cache_size, store.digester());
        let origins = origins.into_iter().map(|(source, origin)| {
            let sample = auditor::Sample::new(&source, origin.audit_rate);
            (source, (origin.reader, sample))
        });
        Ok(Arc::new(Self {
            catalog,
            store,
            origins: origins.collect(),
            cache_size,
            view: RwLock::new(Arc::new(view)),
            formers: former::Recent::new(),
            former_loads: former::loads(),
            listings: listings::Listings::new(cache_size.for_listings()),
            loads: loading::loads(),
            flights: flights::Flights::default(),
            outbox: writer::Outbox::default(),
            unreadable: glance::unreadable_relations(),
        }))
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    pub fn reader(&self, source: &str) -> Option<&Arc<Reader>> {
        self.origins.get(source).map(|(reader, _)| reader)
    }

    /// The work off the read path: sharing reads through the store, and auditing. Returns once stopped.
    pub async fn run(self: Arc<Self>, stop: CancellationToken) {
        let auditors = futures::future::join_all(self.origins.keys().map(|source| self.audit(source)));
        tokio::join!(self.write_behind(&stop), stop.run_until_cancelled(auditors));
    }

    /// For when the store has been restored. Kafka is read again from the restored offsets, but nobody pushes again
    /// what was once confirmed.
    pub async fn doubt_pushed_feeds(&self) -> Result<(), StoreError> {
        for source in self.catalog.sources.iter().filter(|source| source.feed == Some(Transport::Push)) {
            let types: Vec<_> = self.catalog.types_of_source(&source.name).cloned().collect();
            let mut tx = self.store.lock_source(source).await?;
            let ((), effects) =
                tx.apply(&types, |batch| types.iter().for_each(|ty| batch.doubt(ty, DoubtCause::Resync)));
            tx.commit(&effects).await?;
        }
        Ok(())
    }

    /// Every type of this one's source.
    fn siblings(&self, ty: &EntityType) -> Vec<Arc<EntityType>> {
        self.catalog.types_of_source(&ty.source.name).cloned().collect()
    }
}
