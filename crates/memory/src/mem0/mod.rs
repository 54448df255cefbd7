//! Memories as mem0's applications know them: one lasting id for a whole chain of revisions.
//!
//! That id is the first revision's, or the one that mem0 gave an imported memory. `selection` lists and searches by a
//! `filter`, and `changing` updates and deletes.

mod changing;
mod filter;
mod selection;

use std::collections::HashMap;
use std::sync::Arc;

pub use changing::{Edit, Edited};
use driftline_core::{Timestamp, Value};
use driftline_fields::Policy;
use driftline_store::{EntryFilter, StateFilter, now};
pub use filter::Condition;
pub use selection::Found;
use serde_json::{Map, Value as Json};

pub use crate::transfer::mem0::expiry;
use crate::{Caller, Entry, Memories, Memory, MemoryError, NewMemory, State};

/// The `provenance.origin` of what is imported from mem0, or written through its API.
pub const ORIGIN: &str = "mem0";
/// An import keeps these in the metadata, though mem0 has them beside it.
const KEPT_IN_METADATA: [&str; 3] = ["categories", "created_at", "updated_at"];
/// More revisions than this that cite one imported id are not looked through.
const MOST_CITING: i64 = 1000;

/// The two ends of a chain.
#[derive(Clone)]
pub struct Chain {
    first: Arc<Entry>,
    last: Arc<Entry>,
}

/// A chain with the verdict on its last revision.
pub struct Judged {
    pub chain: Chain,
    pub memory: Memory,
}

fn members(metadata: Option<&Value>) -> Map<String, Json> {
    match metadata.map(Value::to_json) {
        Some(Json::Object(members)) => members,
        _ => Map::new(),
    }
}

impl Chain {
    pub fn id(&self) -> &str {
        self.first.body.mem0_id().unwrap_or(&self.first.id)
    }

    pub fn metadata(&self) -> Map<String, Json> {
        let mut metadata = members(self.last.body.metadata.as_ref());
        if self.first.body.mem0_id().is_some() {
            metadata.retain(|name, _| !KEPT_IN_METADATA.contains(&name.as_str()));
        }
        metadata
    }

    pub fn categories(&self) -> Vec<String> {
        let metadata = members(self.last.body.metadata.as_ref());
        let names = metadata.get("categories").and_then(Json::as_array).into_iter().flatten();
        names.filter_map(Json::as_str).map(String::from).collect()
    }

    pub fn created_at(&self) -> Timestamp {
        self.imported_time("created_at").unwrap_or(self.first.row.at)
    }

    pub fn updated_at(&self) -> Timestamp {
        if self.first.id != self.last.id {
            return self.last.row.at;
        }
        self.imported_time("updated_at").unwrap_or_else(|| self.created_at())
    }

    fn imported_time(&self, name: &str) -> Option<Timestamp> {
        self.first.body.mem0_id()?;
        filter::instant(members(self.first.body.metadata.as_ref()).get(name)?.as_str()?)
    }

    /// mem0 has no other states, and hides what has expired.
    fn is_in_use(&self) -> bool {
        self.last.state == State::Active && !self.last.is_past_its_time(now())
    }
}

impl Memories {
    /// In any state. The id of any revision will do too.
    pub async fn chain(&self, caller: &Caller, id: &str) -> Result<Chain, MemoryError> {
        let revision = match self.find(caller, id).await {
            Err(missing @ (MemoryError::NotFound(_) | MemoryError::Outside)) => {
                self.imported_as(caller, id).await?.pop().ok_or(missing)?
            }
            found => found?,
        };
        let last = match revision.row.latest == revision.id {
            true => revision,
            false => self.find(caller, &revision.row.latest).await?,
        };
        Ok(self.chains(caller, vec![last]).await?.remove(0))
    }

    pub async fn get_chain(self: &Arc<Self>, caller: &Caller, id: &str, policy: Policy) -> Result<Judged, MemoryError> {
        let chain = self.chain(caller, id).await?;
        // What is in quarantine must not reach a prompt by its id.
        if chain.last.state != State::Active {
            return Err(caller.cannot_find(id));
        }
        let memory = self.judge_for(caller, vec![chain.last.clone()], policy).await?.pop();
        Ok(Judged { memory: memory.ok_or_else(|| caller.cannot_find(id))?, chain })
    }

    /// Each revision with its verdict, the oldest first.
    pub async fn revisions(
        self: &Arc<Self>,
        caller: &Caller,
        id: &str,
        policy: Policy,
    ) -> Result<Vec<Judged>, MemoryError> {
        let chain = self.chain(caller, id).await?;
        if chain.last.is_unapproved() {
            return Err(caller.cannot_find(id));
        }
        let history = self.history(caller, &chain.last.id, policy).await?;
        self.with_chains(caller, history.results).await
    }

    pub async fn with_chains(&self, caller: &Caller, memories: Vec<Memory>) -> Result<Vec<Judged>, MemoryError> {
        let chains = self.chains(caller, memories.iter().map(Memory::shared_entry).collect()).await?;
        Ok(chains.into_iter().zip(memories).map(|(chain, memory)| Judged { chain, memory }).collect())
    }

    /// One for each of these entries, in their order.
    async fn chains(&self, caller: &Caller, lasts: Vec<Arc<Entry>>) -> Result<Vec<Chain>, MemoryError> {
        let revised: Vec<_> =
            lasts.iter().filter(|last| last.row.prev.is_some()).map(|last| &*last.row.chain).collect();
        let firsts = if revised.is_empty() { Vec::new() } else { self.load(&caller.tenant, revised).await? };
        let firsts: HashMap<_, _> = firsts.iter().map(|first| (&first.id, first)).collect();
        let chain =
            |last: Arc<Entry>| Chain { first: firsts.get(&last.row.chain).map_or(&last, |first| first).clone(), last };
        Ok(lasts.into_iter().map(chain).collect())
    }

    /// The revisions that cite this id of mem0's, the newest first.
    async fn imported_as(&self, caller: &Caller, id: &str) -> Result<Vec<Arc<Entry>>, MemoryError> {
        if id.contains('\0') {
            return Ok(Vec::new());
        }
        let citing = EntryFilter {
            state: StateFilter::Any,
            home: None,
            shared_within: None,
            user_ids: None,
            agent_id: None,
            run_id: None,
            targets: &[id.to_owned()],
            only_dirty: false,
            among: None,
            before: None,
            limit: MOST_CITING,
        };
        let mut entries = self.decode(&caller.tenant, self.store.list_entries(&caller.tenant, &citing).await?)?;
        entries.retain(|entry| entry.body.mem0_id() == Some(id));
        Ok(self.readable(caller, entries).await?)
    }

    /// A later export may have other words under an id that is here already. That is an update, and not a second memory.
    pub(crate) async fn as_revision_of_earlier_import(
        &self,
        caller: &Caller,
        mut new: NewMemory,
    ) -> Result<NewMemory, MemoryError> {
        let from = new.provenance.as_ref().filter(|from| from.origin.as_deref() == Some(ORIGIN));
        let Some(id) = from.and_then(|from| from.reference.as_deref()) else { return Ok(new) };
        let mut earlier = self.imported_as(caller, id).await?;
        earlier.retain(|entry| entry.body.user_id == new.user_id);
        if earlier.iter().all(|entry| entry.body.text.trim() != new.text.trim()) {
            let active = earlier.iter().find(|entry| entry.state == State::Active);
            new.supersedes = new.supersedes.or(active.map(|entry| entry.id.clone()));
        }
        Ok(new)
    }
}
