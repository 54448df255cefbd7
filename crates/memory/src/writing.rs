//! Writing a memory: from a request to an admitted body, and to a receipt that claims only what happened (M5).

use std::sync::Arc;

use driftline_core::{Condition, Name, Timestamp, Volatility};
use driftline_fields::{Policy, Reach};
use driftline_store::{EntryRow, Receipt};
use serde::Serialize;

use crate::body::Body;
use crate::committing::{Attempt, Write};
use crate::pinning::MAX_DEPTH;
use crate::transaction::Prepared;
use crate::{Caller, Entry, Memories, Memory, MemoryError, NewDependency, NewMemory};

const DEFAULT_CONFIDENCE: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Created,
    /// An active memory already has this text, scope and dependencies.
    Duplicate,
    /// Saved, but not recalled until it is approved.
    Quarantined,
}

impl Outcome {
    pub(crate) fn code(self) -> &'static str {
        ["created", "duplicate", "quarantined"][self as usize]
    }

    pub(crate) fn of(code: &str) -> Self {
        [Self::Duplicate, Self::Quarantined].into_iter().find(|outcome| outcome.code() == code).unwrap_or(Self::Created)
    }
}

pub struct Written {
    pub id: String,
    pub outcome: Outcome,
    pub receipt: Receipt,
    /// The entry, if this request made it.
    pub(crate) row: Option<EntryRow>,
}

impl Memories {
    pub async fn write(
        self: &Arc<Self>,
        caller: &Caller,
        new: NewMemory,
        idempotency_key: Option<&str>,
        started: Timestamp,
    ) -> Result<Written, MemoryError> {
        let attempt = idempotency_key.map(|key| {
            let (digester, request) = (self.store.digester(), serde_json::to_string(&new).unwrap_or_default());
            let scope = [caller.user_id.as_deref().unwrap_or_default(), key];
            let key = digester.hex(scope.into_iter().chain(caller.held_to.as_deref()));
            Attempt { key, request: digester.hex([&*request]) }
        });
        // A retry gets its first receipt, even if the memory would be refused by now.
        if let Some(attempt) = &attempt
            && let Some(reply) = self.store.reply(&caller.tenant, &attempt.key).await?
        {
            return attempt.replay(reply);
        }
        let prepared = self.prepare(caller, new, started, true).await?;
        self.commit(&caller.tenant, Write { author: caller.author.clone(), prepared, attempt, started }).await
    }

    /// The memory that a write was answered with. One that it has just made is not loaded again.
    pub async fn written(
        self: &Arc<Self>,
        caller: &Caller,
        written: &Written,
        policy: Policy,
    ) -> Result<Memory, MemoryError> {
        let Some(row) = written.row.clone() else { return self.get(caller, &written.id, policy).await };
        let entry = Entry::load(&self.fields, &caller.tenant, row)?;
        let mut judged = self.judge(vec![entry], policy).await?;
        self.hide_outside(caller, &mut judged).await?;
        Ok(judged.remove(0))
    }

    /// All that comes before the transaction.
    pub(crate) async fn prepare(
        &self,
        caller: &Caller,
        new: NewMemory,
        started: Timestamp,
        ground_at_once: bool,
    ) -> Result<Prepared, MemoryError> {
        new.check()?;
        let ground = new.ground;
        let replaced = match &new.supersedes {
            Some(id) => Some(self.find_own(caller, id).await?),
            None => None,
        };
        let mut body = self.compose(caller, new, replaced.as_deref(), started).await?;
        self.inherit(caller, &mut body, replaced.as_deref()).await?;
        self.admit(caller, &mut body, replaced.as_deref()).await?;
        let grounding = self.ground_new(&caller.tenant, &body, ground, ground_at_once).await?;
        Ok(Prepared { body, grounding, replaced })
    }

    pub(crate) async fn find_own(&self, caller: &Caller, id: &str) -> Result<Arc<Entry>, MemoryError> {
        let entry = self.find(caller, id).await?;
        match caller.held_to {
            _ if caller.may_change(&entry) => Ok(entry),
            Some(_) => Err(MemoryError::Outside),
            None => Err(MemoryError::OtherUser),
        }
    }

    async fn compose(
        &self,
        caller: &Caller,
        new: NewMemory,
        replaced: Option<&Entry>,
        started: Timestamp,
    ) -> Result<Body, MemoryError> {
        let old = replaced.map(|entry| &entry.body);
        let inherited =
            |own: Option<String>, of: fn(&Body) -> &Option<String>| own.or_else(|| old.and_then(|old| of(old).clone()));
        let user_id = inherited(caller.user(new.user_id.as_deref())?.map(String::from), |old| &old.user_id);
        if old.is_some_and(|old| old.user_id != user_id) {
            return Err(MemoryError::Invalid("a memory can supersede only one with the same user_id".into()));
        }
        // Without one, a held caller's memory would be listed under a public dependency, or be the whole tenant's.
        let held_to = caller.held_to.as_deref().map(String::from);
        let is_grounded_by_user = user_id.is_some() && self.settings.user_entity.is_some();
        let default_about = held_to.clone().filter(|_| !is_grounded_by_user || !new.depends_on.is_empty());
        let about = match inherited(new.about, |old| &old.about).or(default_about) {
            Some(about) => Some(self.admit_subject(caller, &about, Reach::Own).await?),
            None => None,
        };
        let on_about = |what: &str, field: Name| match &about {
            Some(_) => Ok(NewDependency { entity: about.clone(), field: Some(field), ..NewDependency::default() }),
            None => Err(MemoryError::Invalid(format!("{what} needs `about`, the entity whose field it names"))),
        };

        let mut wanted = new.depends_on;
        if let Some(claim) = &new.claim {
            let own =
                NewDependency { observed: Some(claim.value.clone()), ..on_about("a claim", claim.field.clone())? };
            match wanted
                .iter_mut()
                .find(|other| (&other.entity, &other.field, &other.unless) == (&own.entity, &own.field, &None))
            {
                Some(same) => same.observed = own.observed,
                None => wanted.push(own),
            }
        }
        if let Some(text) = &new.overturned_when {
            let problem = || MemoryError::Invalid(format!("overturned_when must be {}", Condition::FORM));
            let (field, condition) = Condition::parse(text).ok_or_else(problem)?;
            wanted.push(NewDependency { unless: Some(condition), ..on_about("overturned_when", field)? });
        }
        Ok(Body {
            depends_on: self.pin(caller, &wanted, about.as_deref().zip(new.claim.as_ref()), started).await?,
            text: new.text,
            about,
            claim: new.claim,
            depth: 0,
            user_id,
            agent_id: inherited(new.agent_id, |old| &old.agent_id),
            run_id: inherited(new.run_id, |old| &old.run_id),
            kind: new.kind.unwrap_or_default(),
            confidence: new.confidence.unwrap_or(DEFAULT_CONFIDENCE),
            volatility: new.volatility.unwrap_or(Volatility::Slow),
            provenance: new.provenance,
            subject: inherited(new.subject, |old| &old.subject),
            overturned_by: new.overturned_by,
            expires_at: new.expires_at,
            ambiguous: new.ambiguous,
            pinned: new.pinned,
            turn_id: new.turn_id,
            automatic: new.automatic,
            metadata: new.metadata,
            ceiling: None,
            quarantine: None,
            replaces: None,
            held_to,
        })
    }

    /// A derived memory takes its depth, its doubts and its quarantine from the memories behind it.
    pub(crate) async fn inherit(
        &self,
        caller: &Caller,
        body: &mut Body,
        replaced: Option<&Entry>,
    ) -> Result<(), MemoryError> {
        body.check()?;
        let invalid = |problem: String| Err(MemoryError::Invalid(problem));
        for id in body.premises().map(String::from).collect::<Vec<_>>() {
            let premise = self.find(caller, &id).await?;
            if premise.id != id || premise.body.user_id.is_some() && premise.body.user_id != body.user_id {
                return invalid(format!("memory {id} is misspelled or another user's, so this one cannot rest on it"));
            }
            if premise.is_unapproved() {
                body.quarantine = Some(format!("it is derived from {id}, which was quarantined"));
            }
            if !body.depends_on.iter().any(|dependency| dependency.memory.as_ref() == Some(&id)) {
                // Lineage is not judged again on each read, so it hands these down now.
                body.confidence = body.confidence.min(premise.confidence);
                body.ceiling = Some(body.ceiling.unwrap_or(1.0).min(premise.confidence));
                body.ambiguous |= premise.needs_confirmation;
            } else if replaced.is_some_and(|old| old.id == id) {
                return invalid("a memory cannot rest on the one that it supersedes".into());
            } else if premise.body.depth >= MAX_DEPTH {
                return invalid(format!(
                    "dependencies go more than {MAX_DEPTH} memories deep; depend on the fields themselves"
                ));
            } else {
                body.depth = body.depth.max(premise.body.depth + 1);
            }
        }
        Ok(())
    }
}
