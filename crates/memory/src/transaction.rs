//! One store transaction that changes memories. It loads what `placement` decides by, and keeps turns and the cap.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use driftline_core::{Name, Timestamp};
use driftline_store::{Among, AuditRow, EntryRow, MemoryTx, NewEntry, Receipt, Rehomed, now};
use serde::Serialize;

use crate::body::{self, Body};
use crate::entry::{self, Act};
use crate::grounding::Grounding;
use crate::placement::{self, Placement, Terms};
use crate::{Action, Entry, Memories, MemoryError, Outcome, State};

const SUGGESTED_DROPS: i64 = 5;

pub(crate) struct Transaction<'a> {
    pub store: MemoryTx<'a>,
    memories: &'a Memories,
    tenant: &'a Name,
    /// Whose name goes in the audit record.
    pub author: &'a str,
    /// The size of each scope that this transaction has added to.
    sizes: HashMap<(String, String, &'static str), i64>,
    /// How far a scope may go over its cap, because that many memories are about to be retracted.
    pub spare: i64,
}

/// An entry to append.
pub(crate) struct Draft<'a> {
    pub id: &'a str,
    pub author: &'a str,
    pub at: Timestamp,
    pub body: &'a Body,
    pub grounding: Option<&'a Grounding>,
}

/// A memory that has been admitted and grounded, and is ready for its transaction.
pub(crate) struct Prepared {
    pub body: Body,
    pub grounding: Grounding,
    /// The entry that it supersedes.
    pub replaced: Option<Arc<Entry>>,
}

#[derive(Clone)]
pub(crate) struct Placed {
    pub id: String,
    pub outcome: Outcome,
    /// The entry, if it is new.
    pub row: Option<EntryRow>,
}

impl Memories {
    pub(crate) async fn begin<'a>(
        &'a self,
        tenant: &'a Name,
        author: &'a str,
        alone: bool,
    ) -> Result<Transaction<'a>, MemoryError> {
        let tx = if alone {
            self.store.write_memories_alone(tenant).await?
        } else {
            self.store.write_memories(tenant).await?
        };
        Ok(Transaction { store: tx, memories: self, tenant, author, sizes: HashMap::new(), spare: 0 })
    }
}

impl Transaction<'_> {
    pub async fn find(&mut self, among: Among<'_>) -> Result<Vec<Arc<Entry>>, MemoryError> {
        Ok(self.memories.decode(self.tenant, self.store.find(among).await?)?)
    }

    /// The entry as it is under the lock, which must be in one of these states.
    pub async fn hold(&mut self, entry: &Entry, states: &[State]) -> Result<Arc<Entry>, MemoryError> {
        self.store.lock_user(&entry.row.user_id).await?;
        let id = entry.id.clone();
        let held = self.find(Among::Id(&id)).await?.pop().ok_or_else(|| MemoryError::NotFound(id.clone()))?;
        match (held.state, held.superseded_by.clone()) {
            (state, _) if states.contains(&state) => Ok(held),
            (_, Some(latest)) => Err(MemoryError::Superseded { id, latest }),
            (state, None) => Err(MemoryError::Ended { id, state }),
        }
    }

    /// Appends a memory by the rules. With `sticky`, one that was retracted or revised is not brought back.
    pub async fn place(&mut self, new: &Prepared, sticky: bool) -> Result<Placed, MemoryError> {
        let body = &new.body;
        let replaced = new.replaced.as_deref();
        let mut grounding = Some(&new.grounding);
        self.store.lock_user(body.user_id.as_deref().unwrap_or_default()).await?;
        let quarantined = body.quarantine.is_some();
        let twins = self.twins(body, replaced, sticky).await?;
        let revised;
        let lifetimes = &self.memories.fields.catalog().lifetimes;
        let terms = Terms { lifetimes, now: now(), sticky };
        let (body, replaced) = match placement::among_twins(body, replaced, &twins, &terms) {
            Placement::New => (body, replaced),
            // It may not touch the other's memory, so it stands beside that.
            Placement::Revises(twin) if !placement::may_replace(self.author, body, twin) => (body, replaced),
            Placement::Repeats(twin) => {
                if !body.automatic && !quarantined && twin.state == State::Active {
                    self.settle_turn(body, Some(twin)).await?;
                }
                let outcome = if twin.state == State::Quarantined { Outcome::Quarantined } else { Outcome::Duplicate };
                return Ok(Placed { id: twin.id.clone(), outcome, row: None });
            }
            Placement::Revises(twin) => {
                revised = placement::revision(twin, body, lifetimes);
                grounding = twin.grounding.as_ref();
                (&revised, Some(twin))
            }
        };
        let old = match replaced {
            Some(old) => Some(self.hold(old, &[State::Active]).await?),
            None => self.holder_of_subject(body).await?,
        };
        if let Some(old) = &old {
            if !placement::may_replace(self.author, &new.body, old) {
                return Err(MemoryError::Outside);
            }
            placement::check_precedence(old, body, replaced.is_some())?;
        }
        // What is in quarantine displaces nothing.
        let old = old.filter(|_| !quarantined);
        if !quarantined {
            self.settle_turn(&new.body, old.as_deref()).await?;
        }
        match &old {
            None => self.make_room(body).await?,
            // It moves to another entity's scope, so what was counted no longer holds.
            Some(old) if old.body.home() != body.home() => self.sizes.clear(),
            Some(_) => {}
        }
        let id = uuid::Uuid::now_v7().to_string();
        let row =
            self.append(Draft { id: &id, author: self.author, at: now(), body, grounding }, old.as_deref()).await?;
        let action = if quarantined {
            "quarantine"
        } else if old.is_some() {
            "supersede"
        } else {
            "write"
        };
        self.store.audit.push(AuditRow::new(self.author, action, Some(&id)));
        Ok(Placed { id, outcome: if quarantined { Outcome::Quarantined } else { Outcome::Created }, row: Some(row) })
    }

    /// The entries with the same fingerprint that could make this a duplicate. A long chain may have very many others.
    async fn twins(
        &mut self,
        body: &Body,
        replaced: Option<&Entry>,
        sticky: bool,
    ) -> Result<Vec<Arc<Entry>>, MemoryError> {
        let (fingerprint, topic) = (self.fingerprint(body), self.topic(body));
        let among = match replaced {
            _ if body.quarantine.is_some() => return self.find(Among::Fingerprint(&fingerprint)).await,
            Some(old) => Among::After(&old.id),
            None if !sticky && body.subject.is_some() => Among::Topic(&topic),
            None => return self.find(Among::Fingerprint(&fingerprint)).await,
        };
        let mut found = self.find(among).await?;
        // The fingerprint is of the body as it was written, before any confirmation.
        found
            .retain(|entry| body::decode(&entry.row.body).is_some_and(|first| self.fingerprint(&first) == fingerprint));
        Ok(found)
    }

    /// Locks these memories' users, and learns at once what placing each would have to ask.
    pub async fn expect(&mut self, bodies: Vec<&Body>) -> Result<(), MemoryError> {
        let users: BTreeSet<_> = bodies.iter().map(|body| body.user_id.as_deref().unwrap_or_default()).collect();
        self.store.lock_users(users.iter().copied().collect()).await?;
        let fingerprints: Vec<_> = bodies.iter().map(|body| self.fingerprint(body)).collect();
        let topics: Vec<_> = bodies.iter().filter(|body| body.subject.is_some()).map(|body| self.topic(body)).collect();
        self.store
            .expect(fingerprints.iter().map(String::as_str).collect(), topics.iter().map(String::as_str).collect())
            .await?;

        let active = State::Active.code();
        let is_uncounted = |user: &str, home: &str| !self.sizes.contains_key(&(user.into(), home.into(), active));
        let shared = bodies.iter().filter(|body| body.user_id.is_none()).map(|body| body.home().unwrap_or_default());
        let homes: BTreeSet<_> = shared.filter(|home| is_uncounted("", home)).collect();
        let users = users.into_iter().filter(|user| !user.is_empty() && is_uncounted(user, "")).collect();
        for (user, size) in self.store.count_of_users(users).await? {
            self.sizes.insert((user, String::new(), active), size);
        }
        for (home, size) in self.store.count_of_homes(homes.into_iter().collect()).await? {
            self.sizes.insert((String::new(), home, active), size);
        }
        Ok(())
    }

    /// Appends with no questions asked.
    pub async fn append(
        &mut self,
        Draft { id, author, at, body, grounding }: Draft<'_>,
        old: Option<&Entry>,
    ) -> Result<EntryRow, MemoryError> {
        let [user_id, agent_id, run_id] =
            [&body.user_id, &body.agent_id, &body.run_id].map(|id| id.as_deref().unwrap_or_default());
        let grounding = grounding.map(Grounding::stored);
        let entry = NewEntry {
            id,
            supersedes: old.map(|old| &old.row),
            author,
            at,
            body: &body::encode(body),
            grounding: grounding.as_ref(),
            targets: &[body.targets(), self.respelled(body), self.memories.labels(self.tenant, body.metadata.as_ref())]
                .concat(),
            terms: &self.memories.terms(self.tenant, &body.text),
            state: first_state(body).code(),
            home: body.home().unwrap_or_default(),
            user_id,
            agent_id,
            run_id,
            topic: &self.topic(body),
            turn: &self.turn(body),
            rank: entry::order(body.pinned, body.confidence, at, self.memories.settings.half_life),
            fingerprint: &self.fingerprint(body),
        };
        Ok(self.store.append(&entry).await?)
    }

    /// Adds an act by this transaction's author to a held entry.
    pub async fn act(&mut self, entry: &Entry, act: Act) -> Result<(), MemoryError> {
        self.store.audit.push(AuditRow::new(self.author, act.action.code(), Some(&entry.id)));
        self.replay(entry, &act).await.map(drop)
    }

    pub async fn end(&mut self, entry: &Entry, action: Action, note: &str) -> Result<(), MemoryError> {
        self.act(entry, Act::new(action, self.author, Some(note))).await
    }

    /// Adds an act as it is, and returns the entry after it.
    pub async fn replay(&mut self, entry: &Entry, act: &Act) -> Result<Arc<Entry>, MemoryError> {
        let mut row = entry.row.clone();
        if let Some(moved) = &act.moved {
            let mut body = entry.body.clone();
            moved.apply(&mut body);
            self.rehome(&mut row, &body).await?;
        }
        let act = body::encode(act);
        row.acts.push(act.clone());
        let after = Entry::load(&self.memories.fields, self.tenant, row)?;
        self.store.act(&entry.row, &act, after.state.code(), after.order(self.memories.settings.half_life)).await?;
        Ok(after)
    }

    async fn rehome(&mut self, row: &mut EntryRow, body: &Body) -> Result<(), MemoryError> {
        let new = Rehomed {
            home: body.home().unwrap_or_default(),
            user_id: body.user_id.as_deref().unwrap_or_default(),
            topic: &self.topic(body),
            turn: &self.turn(body),
            fingerprint: &self.fingerprint(body),
            targets: &body.targets(),
        };
        self.store.rehome(row, &new).await?;
        row.home = new.home.into();
        row.user_id = new.user_id.into();
        self.sizes.clear();
        Ok(())
    }

    /// Records an operation on many memories, by its counts.
    pub fn audit(&mut self, action: &str, counts: &impl Serialize) {
        self.store
            .audit
            .push(AuditRow { counts: serde_json::to_string(counts).ok(), ..AuditRow::new(self.author, action, None) });
    }

    /// Commits if the work succeeded and was no dry run.
    pub async fn close<T>(
        self,
        work: Result<T, MemoryError>,
        dry_run: bool,
    ) -> Result<(T, Option<Receipt>), MemoryError> {
        if work.is_err() || dry_run {
            self.store.abandon().await;
            return Ok((work?, None));
        }
        Ok((work?, Some(self.store.commit().await?)))
    }

    /// The active memory with the same subject, entity and user.
    pub async fn holder_of_subject(&mut self, body: &Body) -> Result<Option<Arc<Entry>>, MemoryError> {
        if body.subject.is_none() { Ok(None) } else { Ok(self.find(Among::Topic(&self.topic(body))).await?.pop()) }
    }

    /// Fails if the scope is full. Quarantine has a cap of its own, so that a flood of it locks nobody out.
    pub async fn make_room(&mut self, body: &Body) -> Result<(), MemoryError> {
        let (user, state, cap) =
            (body.user_id.as_deref().unwrap_or_default(), first_state(body).code(), self.memories.settings.scope_cap);
        let home = body.home().filter(|_| user.is_empty()).unwrap_or_default();
        let scope = (user.to_owned(), home.to_owned(), state);
        if self.sizes.get(&scope).is_none_or(|&size| size - self.spare >= cap.into()) {
            self.sizes.insert(scope.clone(), self.store.census(user, home, state, 0).await?.0);
        }
        let size = self.sizes.entry(scope).or_default();
        if *size - self.spare >= cap.into() {
            return Err(MemoryError::Full {
                cap,
                drop: self.store.census(user, home, state, SUGGESTED_DROPS).await?.1,
            });
        }
        *size += 1;
        Ok(())
    }

    /// An explicit save suppresses the turn's automatic ones, whichever comes first.
    async fn settle_turn(&mut self, body: &Body, replaced: Option<&Entry>) -> Result<(), MemoryError> {
        if body.turn_id.is_none() {
            return Ok(());
        }
        let turn = self.turn(body);
        for other in self.find(Among::Turn(&turn)).await? {
            match (body.automatic, other.body.automatic) {
                (true, false) => return Err(MemoryError::Suppressed { explicit: other.id.clone() }),
                (false, true) if replaced.is_none_or(|old| old.id != other.id) => {
                    self.end(&other, Action::Retract, "an explicit save in its turn suppressed it").await?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The entity that it cites, as the catalog spells that, if its writer did otherwise: `customer:4` for `customer:04`.
    pub fn respelled(&self, body: &Body) -> Vec<String> {
        let cited = body.provenance.as_ref().and_then(|from| from.reference.as_deref());
        let entity = cited.and_then(|cited| self.memories.fields.entity(self.tenant, cited).ok());
        Vec::from_iter(entity.map(|entity| entity.key.to_string()).filter(|spelled| Some(&**spelled) != cited))
    }

    /// The entity that this user is, if users are entities.
    pub fn entity_of_user(&self, user: &str) -> Option<String> {
        let kind = self.memories.settings.user_entity.as_ref()?;
        self.memories.fields.target(self.tenant, kind, user).ok().map(|entity| entity.key.to_string())
    }

    fn fingerprint(&self, body: &Body) -> String {
        self.memories.store.digester().hex([&*body.identity(body.text.trim())])
    }

    fn topic(&self, body: &Body) -> String {
        self.key(&body.subject, [&body.user_id, &body.about])
    }

    fn turn(&self, body: &Body) -> String {
        match body.held_to {
            Some(_) => self.key(&body.turn_id, [&body.user_id, &body.agent_id, &body.run_id, &body.held_to]),
            None => self.key(&body.turn_id, [&body.user_id, &body.agent_id, &body.run_id]),
        }
    }

    /// A digest of a label within its scope, or nothing if there is no label.
    fn key<const N: usize>(&self, label: &Option<String>, scope: [&Option<String>; N]) -> String {
        let scope = scope.map(|part| part.as_deref().unwrap_or_default());
        label
            .as_deref()
            .map_or_else(String::new, |label| self.memories.store.digester().hex([label].into_iter().chain(scope)))
    }
}

fn first_state(body: &Body) -> State {
    if body.quarantine.is_some() { State::Quarantined } else { State::Active }
}
