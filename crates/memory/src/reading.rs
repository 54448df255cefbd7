//! Finding memories: by id, by scope, and along a chain of revisions.

use std::collections::HashMap;
use std::sync::Arc;

use driftline_core::{Name, Timestamp, Value};
use driftline_fields::{OnStale, Policy, Reach};
use driftline_store::{EntryFilter, EntryRow, Homes, StateFilter, StoreError, Tag};
use serde::Serialize;
use utoipa::ToSchema;

use crate::request::{check_column, check_label};
use crate::{Action, Caller, Entry, Memories, Memory, MemoryError, State};

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub about: Option<String>,
    pub user_id: Option<String>,
    pub agent_id: Option<String>,
    pub run_id: Option<String>,
    /// In a list, only those with a dependency on this entity.
    pub depends_on: Option<String>,
    /// In a list, only those that mention a value of this entity.
    pub mentions: Option<String>,
    pub metadata: Option<Value>,
    /// In a search for a user, leave out the shared memories.
    pub own_only: bool,
    /// `None` lists every state.
    pub state: Option<State>,
    /// Only active ones that are stale or gone.
    pub stale: bool,
    /// What was believed then, rather than now.
    pub as_of: Option<Timestamp>,
    pub cursor: Option<String>,
    pub limit: usize,
    /// In a search, only these.
    pub among: Option<Candidates>,
}

/// Entries that the caller may see, and whose they are.
#[derive(Clone, Debug, Default)]
pub struct Candidates {
    pub(crate) entries: Vec<String>,
    pub(crate) users: std::collections::BTreeSet<String>,
}

/// A list's filter, checked and in the store's terms.
pub(crate) struct Scope<'a> {
    subject: Option<String>,
    targets: Vec<String>,
    depends_on: Option<String>,
    user_ids: Option<Vec<&'a str>>,
    homes: Option<Homes>,
}

impl Scope<'_> {
    /// For the first page.
    pub fn entries<'a>(&'a self, filter: &'a Filter) -> EntryFilter<'a> {
        EntryFilter {
            state: match (filter.as_of, filter.state) {
                (Some(at), _) => StateFilter::LatestAt(at),
                (None, Some(State::Superseded)) => StateFilter::Superseded,
                (None, Some(state)) => StateFilter::Latest(state.code()),
                (None, None) => StateFilter::Any,
            },
            home: self.subject.as_deref(),
            shared_within: self.homes.as_ref(),
            user_ids: self.user_ids.clone(),
            agent_id: filter.agent_id.as_deref(),
            run_id: filter.run_id.as_deref(),
            targets: &self.targets,
            only_dirty: false,
            among: None,
            before: None,
            limit: filter.limit as i64 + 1,
        }
    }

    /// The store cannot tell a dependency on an entity from being about it.
    pub fn admits(&self, entry: &Entry) -> bool {
        self.depends_on.is_none() || entry.body.depends_on.iter().any(|on| on.entity == self.depends_on)
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = MemoryPage)]
pub struct Page {
    /// The newest first.
    pub results: Vec<Memory>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
    /// With `freshness=stale`: how many of the filter's memories are dirty. Some may prove fresh when they are read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<i64>,
    /// How many doubtful memories `on_stale=refuse` left out of this page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memories_withheld: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct History {
    /// Every revision, the oldest first.
    pub results: Vec<Memory>,
    /// What was done to them, the oldest first.
    pub acts: Vec<PastAct>,
}

#[derive(Serialize, ToSchema)]
pub struct PastAct {
    pub memory: String,
    pub action: Action,
    pub author: String,
    pub at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Whether it was independent evidence, and so moved the confidence.
    pub counted: bool,
    /// The pins that a confirmation moved, each from `was` to `now`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub changes: Vec<crate::Change>,
}

impl Memories {
    /// Always from the store, so that a confirmed memory can be read from any replica at once (M5).
    pub async fn find(&self, caller: &Caller, id: &str) -> Result<Arc<Entry>, MemoryError> {
        let missing = || caller.cannot_find(id);
        let id = uuid::Uuid::try_parse(id).map_err(|_| missing())?.to_string();
        self.readable(caller, self.load(&caller.tenant, vec![&id]).await?).await?.pop().ok_or_else(missing)
    }

    pub async fn get(self: &Arc<Self>, caller: &Caller, id: &str, policy: Policy) -> Result<Memory, MemoryError> {
        let entry = self.find(caller, id).await?;
        let is_reviewable = entry.state == State::Quarantined && caller.held_to.is_none();
        let replaces = if is_reviewable { self.would_replace(caller, &entry).await? } else { None };
        let mut memory =
            self.judge_for(caller, vec![entry], policy).await?.pop().ok_or_else(|| caller.cannot_find(id))?;
        memory.replaces = replaces;
        Ok(memory)
    }

    pub async fn list(self: &Arc<Self>, caller: &Caller, filter: &Filter, policy: Policy) -> Result<Page, MemoryError> {
        let mut page = if filter.stale {
            self.list_stale(caller, filter, policy).await?
        } else {
            let (entries, next_cursor) = self.page(caller, filter).await?;
            Page {
                results: self.judge_for(caller, entries, policy).await?,
                next_cursor,
                total: None,
                memories_withheld: None,
            }
        };
        if policy.on_stale == OnStale::Refuse {
            page.memories_withheld = Some(Memory::withhold_doubtful(&mut page.results));
        }
        Ok(page)
    }

    /// A page of entries, and the cursor of the next.
    pub(crate) async fn page(
        &self,
        caller: &Caller,
        filter: &Filter,
    ) -> Result<(Vec<Arc<Entry>>, Option<String>), MemoryError> {
        let scope = self.scope(caller, filter).await?;
        let (mut entries, mut cursor) = (Vec::new(), filter.cursor.clone());
        // A past state is known only once an entry's acts have been read, so a page may take several queries.
        loop {
            let wanted = EntryFilter { before: cursor.as_deref(), ..scope.entries(filter) };
            let rows = self.store.list_entries(&caller.tenant, &wanted).await?;
            cursor = rows.get(filter.limit).map(|last| last.id.clone());
            let found = rows.into_iter().map(|row| Entry::as_of(&self.fields, &caller.tenant, row, filter.as_of));
            for entry in self.readable(caller, found.collect::<Result<_, _>>()?).await? {
                if scope.admits(&entry) && filter.state.is_none_or(|state| state == entry.state) {
                    entries.push(entry);
                }
            }
            if cursor.is_none() || entries.len() > filter.limit {
                let next_cursor = entries.get(filter.limit).map(|_| entries[filter.limit - 1].id.clone());
                entries.truncate(filter.limit);
                return Ok((entries, next_cursor));
            }
        }
    }

    pub(crate) async fn scope<'a>(&self, caller: &'a Caller, filter: &'a Filter) -> Result<Scope<'a>, MemoryError> {
        if filter.cursor.as_deref().is_some_and(|cursor| uuid::Uuid::try_parse(cursor).is_err()) {
            return Err(MemoryError::Invalid("cursor is not a next_cursor from an earlier page".into()));
        }
        let (subject, mut targets) = self.narrow(caller, filter).await?;
        let depends_on = self.named(caller, "depends_on", filter.depends_on.as_deref()).await?;
        targets.extend(depends_on.clone());
        let mentioned = self.named(caller, "mentions", filter.mentions.as_deref()).await?;
        targets.extend(mentioned.as_deref().map(|entity| Tag::Mention(entity).stored()));
        // A key that is bound to a user sees the shared memories too, unless it asks for that user's.
        let user = caller.user(filter.user_id.as_deref())?;
        let user_ids = user.map(|user| if filter.user_id.is_some() { vec![user] } else { vec![user, ""] });
        let user_ids = user_ids.or(caller.held_to.as_ref().map(|_| vec![""]));
        let (homes, _) = self.homes(caller, subject.as_deref()).await?;
        Ok(Scope { subject, targets, depends_on, user_ids, homes })
    }

    /// Checks a filter, and gives its subject and the targets that it requires.
    pub(crate) async fn narrow(
        &self,
        caller: &Caller,
        filter: &Filter,
    ) -> Result<(Option<String>, Vec<String>), MemoryError> {
        if filter.stale && (filter.state.is_some_and(|state| state != State::Active) || filter.as_of.is_some()) {
            return Err(MemoryError::Invalid(
                "freshness=stale is for the active memories of now; drop state and as_of".into(),
            ));
        }
        check_label("agent_id", filter.agent_id.as_deref())?;
        check_label("run_id", filter.run_id.as_deref())?;
        let labels = self.required_labels(&caller.tenant, filter.metadata.as_ref())?;
        Ok((self.named(caller, "about", filter.about.as_deref()).await?, labels))
    }

    /// The entity that the parameter `name` gives, as memories spell it.
    pub async fn named(
        &self,
        caller: &Caller,
        name: &str,
        entity: Option<&str>,
    ) -> Result<Option<String>, MemoryError> {
        check_column(name, entity, crate::body::MAX_ENTITY_BYTES)?;
        match entity {
            Some(entity) => self.admit_subject(caller, entity, Reach::Public).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn history(self: &Arc<Self>, caller: &Caller, id: &str, policy: Policy) -> Result<History, MemoryError> {
        let rows = self.store.chains(&caller.tenant, vec![&self.find(caller, id).await?.row.chain]).await?;
        let entries = self.readable(caller, self.decode(&caller.tenant, in_chain_order(rows))?).await?;
        let mut acts = Vec::new();
        for entry in &entries {
            for act in entry.acts.iter().filter(|act| !act.revival) {
                acts.push(PastAct {
                    memory: entry.id.clone(),
                    action: act.shown_action(),
                    author: act.author.clone(),
                    at: act.at,
                    // A note may name anything, and one of a merge names the loser.
                    note: act.note.clone().filter(|_| caller.held_to.is_none() || *act.author == *caller.author),
                    counted: act.witness.is_some(),
                    changes: if caller.held_to.is_none() { entry.moved_by(act) } else { Vec::new() },
                });
            }
        }
        Ok(History { acts, results: self.judge_for(caller, entries, policy).await? })
    }

    pub(crate) async fn load(&self, tenant: &Name, ids: Vec<&str>) -> Result<Vec<Arc<Entry>>, StoreError> {
        self.decode(tenant, self.store.entries(tenant, ids).await?)
    }

    pub(crate) fn decode(&self, tenant: &Name, rows: Vec<EntryRow>) -> Result<Vec<Arc<Entry>>, StoreError> {
        rows.into_iter().map(|row| Entry::load(&self.fields, tenant, row)).collect()
    }
}

/// Chain by chain, each from its first revision. Replicas' clocks differ, so the order comes from the links.
pub(crate) fn in_chain_order(rows: Vec<EntryRow>) -> Vec<EntryRow> {
    let (mut firsts, later): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.prev.is_none());
    firsts.sort_by(|a, b| b.id.cmp(&a.id));
    let mut by_prev: HashMap<_, _> = later.into_iter().map(|row| (row.prev.clone(), row)).collect();
    let mut ordered = Vec::new();
    for first in firsts {
        ordered.extend(std::iter::successors(Some(first), |row| by_prev.remove(&Some(row.id.clone()))));
    }
    ordered
}
