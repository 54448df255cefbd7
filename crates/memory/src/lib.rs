//! The memory log: what agents believe, pinned to what they saw, and judged on every read.
//!
//! A write (`writing`) pins its dependencies (`pinning`), passes `admission`, and finds the values that its text states
//! (`grounding`). It then joins a group (`committing`) that shares one `transaction`, in which `placement` decides whether
//! it is new, a duplicate or a revision.
//!
//! A read loads each [`Entry`] (`lookups`, `reading`, `search`). `judging` gathers the evidence for a [`MemorySet`],
//! `verdict` weighs it, and the result is a [`Memory`], which callers see as a [`Shown`].
//!
//! In the background, `index` tracks the dirty memories, and `consolidation` merges and retires.

mod admission;
mod body;
mod committing;
mod condition;
mod consolidation;
mod corrections;
mod endpoint;
mod entry;
mod erasure;
mod error;
mod grounding;
mod index;
mod judging;
mod lint;
mod lookups;
mod metadata;
mod pinning;
mod placement;
mod reading;
mod request;
mod review;
mod sampling;
mod search;
mod settings;
mod transaction;
mod transfer;
mod verdict;
mod view;
mod writing;

use std::collections::HashSet;
use std::sync::Arc;

pub use admission::instruction_rule;
pub use body::{Claim, Kind, Provenance, State};
pub use consolidation::Consolidated;
use driftline_core::Name;
use driftline_fields::{CacheSize, Fields, Unpacked};
use driftline_store::Store;
pub use endpoint::Endpoint;
pub use entry::{Action, Entry};
pub use erasure::Erased;
pub use error::MemoryError;
pub use grounding::{GroundingStatus, Mention};
pub use index::Indexer;
pub use judging::{MemorySet, Premises};
pub use lint::Lint;
pub use lookups::PER_LOOKUP;
use parking_lot::Mutex;
pub use reading::{Filter, History, Page};
pub use request::{NewDependency, NewMemory, Statement};
pub use review::{Culprit, Retracted};
pub use search::Hits;
pub use settings::{Embeddings, Settings};
pub use transfer::{Export, Format, Import, Imported, Mode};
pub use view::{Change, Memory, Shown};
pub use writing::{Outcome, Written};

/// The author of what Driftline appends by itself. No key can have this name.
pub const SYSTEM: &str = "driftline";

/// Who is asking. It comes from the access key alone.
#[derive(Clone, Debug)]
pub struct Caller {
    pub tenant: Name,
    pub author: Name,
    /// The only user whose memories it may touch, if it is bound to one.
    pub user_id: Option<Name>,
}

impl Caller {
    /// The user that a request acts for: the bound one, or else the one that it names.
    pub fn user<'a>(&'a self, named: Option<&'a str>) -> Result<Option<&'a str>, MemoryError> {
        request::check_label("user_id", named)?;
        match (self.user_id.as_deref(), named) {
            (Some(bound), Some(named)) if bound != named => Err(MemoryError::OtherUser),
            (bound, named) => Ok(bound.or(named)),
        }
    }

    pub(crate) fn system(tenant: &str) -> Self {
        Self { tenant: tenant.into(), author: SYSTEM.into(), user_id: None }
    }

    fn may_read(&self, entry: &Entry) -> bool {
        self.user_id.is_none()
            || entry.body.user_id.is_none()
            || self.user_id.as_deref() == entry.body.user_id.as_deref()
    }

    fn may_change(&self, entry: &Entry) -> bool {
        self.user_id.is_none() || self.user_id.as_deref() == entry.body.user_id.as_deref()
    }
}

pub struct Memories {
    store: Store,
    fields: Arc<Fields>,
    settings: Settings,
    embedder: Option<search::Embedder>,
    id_patterns: grounding::IdPatterns,
    commits: Arc<committing::Commits>,
    lists: Unpacked<lookups::Listed>,
    /// Entries whose correction is being appended.
    correcting: Mutex<HashSet<String>>,
    correcting_turn: tokio::sync::Mutex<()>,
}

impl Memories {
    pub fn new(store: Store, fields: Arc<Fields>, settings: Settings, cache_size: CacheSize) -> Arc<Self> {
        Arc::new(Self {
            embedder: settings.embeddings.clone().map(search::Embedder::new),
            id_patterns: grounding::IdPatterns::new(fields.catalog()),
            commits: committing::commits(),
            store,
            fields,
            settings,
            lists: Unpacked::new(cache_size.for_unpacked_memories()),
            correcting: Mutex::default(),
            correcting_turn: Default::default(),
        })
    }
}
