//! Updating and deleting by a lasting id, and remembering what a request did for those who poll.

use std::sync::Arc;

use driftline_core::{Timestamp, Value};
use driftline_fields::Reach;
use driftline_store::NewReply;
use serde_json::{Map, Value as Json};

use super::{Chain, Condition, members};
use crate::body::Body;
use crate::committing::Write;
use crate::transaction::Prepared;
use crate::{Caller, Entry, Memories, MemoryError, NewDependency, NewMemory, Outcome, State};

/// Two updates may race, and mem0's callers expect the later one to win.
const TRIES: usize = 8;

/// What is not given stays as it is.
#[derive(Clone, Default)]
pub struct Edit {
    pub text: Option<String>,
    /// These members replace those of the same name. A null removes one.
    pub metadata: Option<Map<String, Json>>,
    pub expires_at: Option<Option<Timestamp>>,
    pub about: Option<String>,
    pub depends_on: Option<Vec<NewDependency>>,
}

pub enum Edited {
    Done,
    /// The new revision, which has this id, waits in quarantine. The old one stands.
    Held(String),
}

impl Memories {
    pub async fn edit_chain(
        self: &Arc<Self>,
        caller: &Caller,
        id: &str,
        edit: &Edit,
        started: Timestamp,
    ) -> Result<Edited, MemoryError> {
        for _ in 1..TRIES {
            match self.try_edit(caller, id, edit, started).await {
                Err(MemoryError::Superseded { .. }) => {}
                outcome => return outcome,
            }
        }
        self.try_edit(caller, id, edit, started).await
    }

    async fn try_edit(
        self: &Arc<Self>,
        caller: &Caller,
        id: &str,
        edit: &Edit,
        started: Timestamp,
    ) -> Result<Edited, MemoryError> {
        let old = self.own_chain(caller, id).await?.last;
        if old.state != State::Active {
            return Err(caller.cannot_find(id));
        }
        let unchanged = Body { confidence: old.confidence, ambiguous: old.needs_confirmation, ..old.body.clone() };
        let mut body = self.edited(caller, unchanged.clone(), edit, started).await?;
        if body == unchanged {
            return Ok(Edited::Done);
        }
        body.quarantine = None;
        body.turn_id = None;
        body.automatic = false;
        body.held_to = caller.held_to.as_deref().map(String::from);
        self.inherit(caller, &mut body, Some(&old)).await?;
        self.admit(caller, &mut body, Some(&old)).await?;
        // The mentions that are still in the text stay pinned, so an edit cannot make a stale memory look sound.
        let grounding = self.ground_edited(&caller.tenant, &old, &body).await?;
        let prepared = Prepared { body, grounding, replaced: Some(old) };
        let write = Write { author: caller.author.clone(), prepared, attempt: None, started };
        let written = self.commit(&caller.tenant, write).await?;
        Ok(if written.outcome == Outcome::Quarantined { Edited::Held(written.id) } else { Edited::Done })
    }

    async fn edited(
        &self,
        caller: &Caller,
        mut body: Body,
        edit: &Edit,
        started: Timestamp,
    ) -> Result<Body, MemoryError> {
        let depends_on = edit.depends_on.clone().unwrap_or_default();
        NewMemory { about: edit.about.clone(), depends_on, ..NewMemory::default() }.check()?;
        if let Some(text) = edit.text.as_ref().filter(|text| **text != body.text) {
            body.text.clone_from(text);
            // It no longer comes from the words that were quoted, and nobody has said that the claim still fits it.
            body.provenance.iter_mut().for_each(|provenance| provenance.query = None);
            body.claim = None;
        }
        if let Some(given) = &edit.metadata {
            let mut metadata = members(body.metadata.as_ref());
            metadata.extend(given.clone());
            metadata.retain(|name, _| !given.get(name).is_some_and(Json::is_null));
            body.metadata = (!metadata.is_empty()).then(|| Value::from(&Json::Object(metadata)));
        }
        body.expires_at = edit.expires_at.unwrap_or(body.expires_at);
        if let Some(about) = &edit.about {
            body.about = Some(self.admit_subject(caller, about, Reach::Own).await?);
            body.claim = None;
        }
        if let Some(wanted) = &edit.depends_on {
            body.depends_on = self.pin(caller, wanted, None, started).await?;
            body.claim = None;
        }
        Ok(body)
    }

    async fn own_chain(&self, caller: &Caller, id: &str) -> Result<Chain, MemoryError> {
        let chain = self.chain(caller, id).await?;
        let last: Arc<Entry> = self.find_own(caller, &chain.last.id).await?;
        Ok(Chain { last, ..chain })
    }

    pub async fn delete_chain(&self, caller: &Caller, id: &str) -> Result<(), MemoryError> {
        let chain = self.own_chain(caller, id).await?;
        self.delete_chains(caller, [chain.last.row.chain.clone()].into()).await.map(drop)
    }

    /// Those in any state that the caller may change. Gives their count.
    pub async fn delete_matching(&self, caller: &Caller, condition: &Condition) -> Result<usize, MemoryError> {
        let matches = self.matching(caller, condition, None, |chain| caller.may_change(&chain.last)).await?;
        let erased = self.delete_chains(caller, matches.into_iter().map(|found| found.chain).collect()).await?;
        Ok(erased.memories)
    }

    /// Keeps a note under a new id, as long as an idempotency key is kept. It must hold no memory's text.
    pub async fn record_event(&self, caller: &Caller, note: String) -> Result<String, MemoryError> {
        let id = uuid::Uuid::now_v7().to_string();
        let mut transaction = self.begin(&caller.tenant, &caller.author, false).await?;
        let reply =
            NewReply { key: self.event_key(caller, &id), request: String::new(), entry: note, outcome: "event" };
        transaction.store.replies.push(reply);
        Ok(transaction.close(Ok(id), false).await?.0)
    }

    /// Only a caller with the same reach finds it.
    pub async fn event(&self, caller: &Caller, id: &str) -> Result<Option<String>, MemoryError> {
        let reply = self.store.reply(&caller.tenant, &self.event_key(caller, id)).await?;
        Ok(reply.map(|reply| reply.entry))
    }

    fn event_key(&self, caller: &Caller, id: &str) -> String {
        let [user, entity] = [&caller.user_id, &caller.held_to].map(|bound| bound.as_deref().unwrap_or_default());
        self.store.digester().hex(["event", id, user, entity])
    }
}
