//! What went stale, read from the change log for a subscriber who can resume where it left off.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use driftline_core::{Applied, Name, Reason, Relation, Timestamp, TypeState};
use driftline_fields::Reach;
use driftline_memory::{Caller, Change};
use driftline_store::{Cursor, Dirtied, LogEntry, Logged, StoreError};
use serde::Serialize;
use tokio::sync::watch;
use utoipa::ToSchema;

use crate::audience::Audience;
use crate::{Knowledge, KnowledgeError};

const ENTRIES_AT_ONCE: i64 = 50;
/// A subscriber who has stopped reading holds this much of the log, and one commit more.
const BYTES_AT_ONCE: usize = 16 << 10;

/// One of: fields of an entity, a relation, every entity of a type, or a memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Notice {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entity: Option<String>,
    /// Absent if all of the entity's fields may have changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relation: Option<String>,
    /// The notice concerns every entity of this type.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// With `type`: the cause of the doubt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<&'static str>,
    /// A memory that was superseded or retracted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<String>,
}

/// A memory that has become dirty. Read it to learn whether it is stale.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct MemoryNotice {
    pub memory: String,
    /// The entity whose lookups include it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub about: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// What changed, without its values. It is empty for a memory that has passed its `expires_at`.
    pub cause: Change,
}

impl From<Dirtied> for MemoryNotice {
    fn from(dirtied: Dirtied) -> Self {
        let Dirtied { memory, home, user_id, reason, entity, field, relation, premise } = dirtied;
        Self {
            memory,
            about: Some(home).filter(|home| !home.is_empty()),
            user_id: Some(user_id).filter(|user| !user.is_empty()),
            reason,
            cause: Change { entity, field, relation, memory: premise, ..Change::default() },
        }
    }
}

/// What a subscriber wants to hear of.
#[derive(Default)]
pub struct Interest {
    /// Only this entity, its type and the memories about it.
    pub about: Option<String>,
    /// Of memories, only this user's and, with `about`, the shared ones.
    pub user_id: Option<String>,
}

impl Interest {
    fn covers_memory(&self, subject: &str, user: &str) -> bool {
        let is_shared = user.is_empty() && self.about.is_some();
        let is_of_user = self.user_id.as_deref().is_none_or(|wanted| wanted == user || is_shared);
        is_of_user && self.about.as_deref().is_none_or(|about| about == subject)
    }

    fn covers(&self, notice: &Notice) -> bool {
        let Some(about) = self.about.as_deref() else { return true };
        let kind = about.split_once(':').map(|(kind, _)| kind);
        notice.entity.as_deref() == Some(about) || notice.kind.is_some() && notice.kind.as_deref() == kind
    }
}

pub enum Notices {
    /// The notices of one commit, which may be none.
    Commit { cursor: Cursor, at: Timestamp, notices: Vec<Notice>, dirtied: Vec<MemoryNotice> },
    /// The log no longer reaches back to the subscriber's place. Anything may have changed.
    Reset { cursor: Cursor },
}

pub struct ChangeFeed {
    knowledge: Arc<Knowledge>,
    caller: Caller,
    interest: Interest,
    audience: Option<Audience>,
    cursor: Cursor,
    progress: watch::Receiver<Cursor>,
    /// What a subscriber who is behind has taken from the store, and not yet heard.
    loaded: VecDeque<Logged>,
    /// The last state seen of each type, to tell what a new one changes.
    states: BTreeMap<Name, TypeState>,
}

impl ChangeFeed {
    /// Starts after `cursor`, or else from now.
    pub async fn open(
        knowledge: Arc<Knowledge>,
        caller: Caller,
        interest: Interest,
        cursor: Option<Cursor>,
    ) -> Result<Self, KnowledgeError> {
        knowledge.follower.catch_up().await?;
        let present = knowledge.fields.cursor();
        let audience = Audience::of(&knowledge, &caller, interest.about.as_deref()).await?;
        let (fields, progress) = (&knowledge.fields, knowledge.follower.progress());
        // A subscriber who resumes may have missed what the present states already include.
        let types = fields.catalog().types_of_tenant(&caller.tenant).filter(|_| cursor.is_none());
        let states = types.map(|ty| (ty.name.clone(), TypeState::clone(&fields.state(ty)))).collect();
        let cursor = cursor.unwrap_or(present);
        Ok(Self { knowledge, caller, interest, audience, cursor, progress, loaded: VecDeque::new(), states })
    }

    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    /// Waits for the next commit. This replica's lookups already reflect it.
    pub async fn next(&mut self) -> Result<Notices, KnowledgeError> {
        let logged = loop {
            match self.next_entry().await {
                Ok(Some(logged)) => break logged,
                Ok(None) => self.knowledge.follower.catch_up().await?,
                Err(StoreError::Diverged | StoreError::Unreadable(_)) => {
                    self.knowledge.follower.catch_up().await?;
                    self.cursor = self.knowledge.fields.cursor();
                    return Ok(Notices::Reset { cursor: self.cursor });
                }
                Err(error) => return Err(error.into()),
            }
        };
        let Logged { cursor, at, entry } = &*logged;
        self.cursor = *cursor;
        let (mut notices, mut dirtied) = (Vec::new(), Vec::new());
        if entry.tenant == self.caller.tenant {
            notices = self.notices(entry);
            let heard = entry.dirtied.iter().filter(|dirtied| self.hears_of(&dirtied.home, &dirtied.user_id));
            dirtied = heard.cloned().map(MemoryNotice::from).collect();
            if let Some(audience) = &mut self.audience {
                audience.screen(&self.knowledge, &self.caller, &mut notices, &mut dirtied).await?;
            }
            notices.retain(|notice| self.interest.covers(notice));
            notices.extend(self.ended_memories(entry));
        }
        Ok(Notices::Commit { cursor: *cursor, at: *at, notices, dirtied })
    }

    /// `None` if the subscriber is ahead of this replica.
    async fn next_entry(&mut self) -> Result<Option<Arc<Logged>>, StoreError> {
        let cursor = self.cursor;
        if self.loaded.is_empty() {
            let applied = self.progress.wait_for(|applied| *applied != cursor).await.map_or(cursor, |applied| *applied);
            if let Some(logged) = self.knowledge.follower.recent_after(cursor) {
                return Ok(Some(logged));
            }
            let behind = (applied.seq - cursor.seq).clamp(0, ENTRIES_AT_ONCE);
            self.loaded = self.knowledge.store.short_tail(cursor, behind, BYTES_AT_ONCE).await?.into();
        }
        Ok(self.loaded.pop_front().map(Arc::new))
    }

    fn hears_of(&self, subject: &str, user: &str) -> bool {
        self.caller.may_see_user(user) && self.interest.covers_memory(subject, user)
    }

    fn ended_memories(&self, entry: &LogEntry) -> Vec<Notice> {
        let is_inside = |home: &str| {
            let reach = |audience: &Audience| audience.reach(&self.knowledge.fields, &self.caller, home);
            self.audience.as_ref().map(reach) != Some(Reach::Outside)
        };
        let heard = entry.memories.iter().filter(|change| self.hears_of(&change.home, &change.user_id));
        let heard = heard.filter(|change| !change.user_id.is_empty() || is_inside(&change.home));
        heard
            .filter_map(|change| change.ended.clone())
            .map(|id| Notice { memory: Some(id), ..Notice::default() })
            .collect()
    }

    fn notices(&mut self, entry: &LogEntry) -> Vec<Notice> {
        let mut notices = Vec::new();
        for (name, state) in &entry.types {
            self.type_notices(name, state, &mut notices);
            self.states.insert(name.clone(), state.clone());
        }
        for (kind, ids) in &entry.marks {
            let (kind, relation) = kind.split_once('/').map_or((&**kind, None), |(kind, name)| (kind, Some(name)));
            for (id, applied) in ids {
                let fields = match applied {
                    Applied::All => None,
                    Applied::Fields(names) if names.is_empty() => continue,
                    Applied::Fields(names) => Some(names.iter().map(ToString::to_string).collect()),
                };
                let (entity, relation) = (Some(format!("{kind}:{id}")), relation.map(String::from));
                notices.push(Notice { entity, fields, relation, ..Notice::default() });
            }
        }
        notices
    }

    fn type_notices(&self, name: &str, state: &TypeState, notices: &mut Vec<Notice>) {
        let blank = TypeState::new(state.mapping);
        let before = self.states.get(name).unwrap_or(&blank);
        let truncated = (state.truncate != before.truncate).then_some("truncate");
        let doubted = state.doubt.filter(|_| state.doubt != before.doubt).map(|doubt| doubt.cause.code());
        if let Some(cause) = truncated.or(doubted) {
            notices.push(Notice { kind: Some(name.into()), cause: Some(cause), ..Notice::default() });
        }
        let swept =
            state.relations.iter().filter(|(kind, _)| state.sweep != before.sweep && !Relation::is_finder_kind(kind));
        for (parent, relation) in swept.filter_map(|(kind, _)| kind.split_once('/')) {
            notices.push(Notice { kind: Some(parent.into()), relation: Some(relation.into()), ..Notice::default() });
        }
    }
}
