//! The memory log: what agents believe, pinned to what they saw, and judged on every read.
//!
//! A write (`writing`) pins its dependencies (`pinning`), passes `admission`, and finds the values that its text states
//! (`grounding`). It then joins a group (`committing`) that shares one `transaction`, in which `placement` decides whether
//! it is new, a duplicate or a revision.
//!
//! A read loads each [`Entry`] (`lookups`, `reading`, `search`). `judging` gathers the evidence for a [`MemorySet`],
//! `verdict` weighs it, and the result is a [`Memory`], which callers see as a [`Shown`].
//!
//! `holding` decides what a caller who is held to one entity may see and do (A1), and `redaction` what is left out of a memory.
//! `merging` moves memories to another entity or user. `extraction` turns a conversation into writes, and `mem0` shows a chain
//! of revisions as one memory with a lasting id.
//!
//! In the background, `index` tracks the dirty memories, and `consolidation` merges and retires.

mod admission;
mod body;
mod committing;
mod consolidation;
mod corrections;
mod endpoint;
mod entry;
mod erasure;
mod error;
mod extraction;
mod grounding;
mod holding;
mod index;
mod judging;
mod lint;
mod lookups;
pub mod mem0;
mod merging;
mod metadata;
mod orphans;
mod pinning;
mod placement;
mod reading;
mod redaction;
mod request;
mod review;
mod sampling;
mod search;
mod settings;
mod sightings;
mod transaction;
mod transfer;
mod verdict;
mod view;
mod writing;

use std::collections::HashSet;
use std::sync::Arc;

pub use admission::{instruction_rule, secret};
pub use body::{Claim, Kind, Provenance, State};
pub use consolidation::Consolidated;
use driftline_core::Name;
use driftline_fields::{CacheSize, Fields, Unpacked};
use driftline_store::Store;
pub use endpoint::Endpoint;
pub use entry::{Action, Entry};
pub use erasure::Erased;
pub use error::MemoryError;
pub use extraction::{Conversation, Message, Proposals, Take};
pub use grounding::{GroundingStatus, Mention};
pub use index::Indexer;
pub use judging::{MemorySet, Premises};
pub use lint::Lint;
pub use lookups::PER_LOOKUP;
pub use merging::{Merged, Move};
pub use orphans::orphans;
use parking_lot::Mutex;
pub use reading::{Candidates, Filter, History, Page};
pub use request::{NewDependency, NewMemory, Statement};
pub use review::{Culprit, Retracted};
pub use search::{EmbeddingsStatus, Hits};
pub use settings::{Embeddings, Extraction, Runner, Settings};
pub use transfer::{Export, Format, Import, Imported, LeftOut, Mode};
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
    /// The entity that it is held to (A1), as `type:id`.
    pub held_to: Option<Name>,
}

impl Caller {
    /// The user that a request acts for: the bound one, or else the one that it names.
    pub fn user<'a>(&'a self, named: Option<&'a str>) -> Result<Option<&'a str>, MemoryError> {
        request::check_label("user_id", named)?;
        match (self.user_id.as_deref(), named) {
            (bound, Some(_)) if self.held_to.is_some() && bound != named => Err(MemoryError::Outside),
            (Some(bound), Some(named)) if bound != named => Err(MemoryError::OtherUser),
            (bound, named) => Ok(bound.or(named)),
        }
    }

    pub fn system(tenant: &str) -> Self {
        Self { tenant: tenant.into(), author: SYSTEM.into(), user_id: None, held_to: None }
    }

    /// Whether it may see memories of this user. An empty string stands for the shared ones.
    pub fn may_see_user(&self, user: &str) -> bool {
        let is_unbound = self.user_id.is_none() && self.held_to.is_none();
        user.is_empty() || is_unbound || self.user_id.as_deref() == Some(user)
    }

    fn may_change(&self, entry: &Entry) -> bool {
        match (&self.user_id, &self.held_to) {
            (Some(user), _) => entry.body.user_id.as_deref() == Some(user),
            (None, Some(root)) => entry.row.author == *self.author && entry.body.held_to.as_deref() == Some(root),
            (None, None) => true,
        }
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
        extraction::start_counting();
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
