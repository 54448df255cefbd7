//! What agents ask, each as one call on [`Knowledge`]. It joins the fields of an entity to the memories about it.
//!
//! Start at `lookup`: it lists an entity's memories, resolves their fields with the entity's own, and builds an [`Answer`].
//! `relation`, `find`, `verify` and `brief` ask in the same way, and `remember`, `conversation`, `merge` and `erase` write. `chores` does
//! the last two when the source calls for them.
//!
//! The [`Follower`] reads the store's change log for the whole replica. It moves the cache along, and keeps the latest
//! entries (`recent`) for the subscribers of `changes`.

mod answer;
mod audience;
mod brief;
mod changes;
mod chores;
mod conversation;
mod erase;
mod error;
mod find;
mod follower;
mod lookup;
mod merge;
mod metrics;
mod recent;
mod relation;
mod remember;
mod verify;

use std::sync::Arc;

pub use answer::{Answer, FieldAnswer};
pub use brief::{Brief, BriefRequest, ShownIds, with_warning, without_warning};
pub use changes::{ChangeFeed, Interest, MemoryNotice, Notice, Notices};
pub use conversation::{Kept, Learned};
use driftline_fields::Fields;
use driftline_memory::{Indexer, Memories};
use driftline_store::Store;
pub use erase::Erasure;
pub use error::KnowledgeError;
pub use find::{Find, FindAnswer};
pub use follower::Follower;
pub use lookup::{Lookup, MAX_BATCH, Terms};
pub use merge::Merge;
pub use relation::{Children, RelationAnswer};
pub use remember::Remembered;
pub use verify::{Check, Checked, Holds, Verified};

pub struct Knowledge {
    pub store: Store,
    pub fields: Arc<Fields>,
    pub memories: Arc<Memories>,
    pub follower: Follower,
    served: metrics::Served,
}

impl Knowledge {
    pub fn new(store: Store, fields: Arc<Fields>, memories: Arc<Memories>) -> Self {
        let served = metrics::Served::new(fields.catalog());
        let follower = Follower::new(store.clone(), fields.clone(), memories.clone());
        Self { store, fields, memories, follower, served }
    }

    /// Runs for ever, and keeps the index of dirty memories whenever this replica holds its lease.
    pub async fn keep_index(&self, indexer: &Indexer) {
        indexer.run(|| self.follower.catch_up(), self.follower.progress()).await;
    }

    /// How many lookups of a type this process has answered with this verdict.
    pub fn answers(&self, ty: &str, freshness: driftline_core::Freshness) -> u64 {
        self.served.answers(ty, freshness)
    }
}
