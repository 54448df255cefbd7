//! What is done to a memory after it is written: evidence for and against it, approval and retraction.

use std::collections::BTreeSet;
use std::sync::Arc;

use driftline_core::Timestamp;
use driftline_store::{Among, Receipt};
use serde::Serialize;

use crate::body::{self, Dependency};
use crate::entry::Act;
use crate::grounding::Grounding;
use crate::request::{check_column, check_label};
use crate::sightings::Pinned;
use crate::transaction::Transaction;
use crate::{Action, Caller, Entry, Memories, MemoryError, NewDependency, State, Statement};

const MAX_NOTE_BYTES: usize = 4096;
/// An agent that quotes its own memory or reasoning back has learned nothing.
const ECHOES: [&str; 3] = ["memory", "recall", "inference"];
const LIVE: [State; 2] = [State::Active, State::Quarantined];
const CONFIRMABLE: [State; 2] = [State::Active, State::Expired];

/// Whose memories to retract.
pub enum Culprit {
    Author(String),
    Run(String),
}

#[derive(Default, Serialize, utoipa::ToSchema)]
pub struct Retracted {
    /// The memories that it wrote.
    pub written: usize,
    /// Those that were derived from them.
    pub derived: usize,
}

impl Memories {
    /// The memory that approving this one would end now.
    pub(crate) async fn would_replace(&self, caller: &Caller, held: &Entry) -> Result<Option<String>, MemoryError> {
        let mut transaction = self.begin(&caller.tenant, &caller.author, false).await?;
        let found = displaced_by(&mut transaction, held).await;
        let ((displaced, _), _) = transaction.close(found, true).await?;
        Ok(displaced.map(|entry| entry.id.clone()))
    }

    /// Confirms, disputes, retracts or approves one memory. The last two can be repeated with no further effect.
    pub async fn review(
        &self,
        caller: &Caller,
        id: &str,
        action: Action,
        statement: Statement,
        started: Timestamp,
    ) -> Result<Receipt, MemoryError> {
        check_column("reason", statement.reason.as_deref(), MAX_NOTE_BYTES)?;
        check_column(
            "provenance.ref",
            statement.provenance.as_ref().and_then(|from| from.reference.as_deref()),
            MAX_NOTE_BYTES,
        )?;
        self.screen(&serde_json::json!([statement.reason, statement.provenance]))?;
        let pins = matches!(action, Action::Confirm | Action::Approve);
        if !pins && (statement.observed.is_some() || statement.replaces.is_some()) {
            return Err(MemoryError::Invalid("observed and replaces go with a confirmation or an approval".into()));
        }
        let entry = self.find_own(caller, id).await?;
        let mut act = Act::new(action, &caller.author, statement.reason.as_deref());
        let mut grounding = None;
        if action == Action::Confirm && CONFIRMABLE.contains(&entry.state) {
            act.pins = self.pin_again(caller, &entry, started).await?;
            grounding = Some(self.ground_confirmed(&entry).await?);
        }
        if let Some(shown) = &statement.observed {
            let pinned =
                Pinned { dependencies: act.pins.as_deref().unwrap_or_default(), grounding: grounding.as_ref() };
            self.check_sightings(caller, &entry, shown, pinned, started).await?;
        }
        let mut transaction = self.begin(&caller.tenant, &caller.author, false).await?;
        match self.apply(&mut transaction, &entry, act, grounding, &statement).await {
            Ok(()) => Ok(transaction.store.commit().await?),
            Err(error) => {
                transaction.store.abandon().await;
                Err(error)
            }
        }
    }

    /// Retracts all that a key or a run wrote, with what was derived from it.
    pub async fn retract_all(
        &self,
        caller: &Caller,
        culprit: &Culprit,
        dry_run: bool,
    ) -> Result<(Retracted, Option<Receipt>), MemoryError> {
        let (among, name) = match culprit {
            Culprit::Author(author) => (Among::WrittenBy(author), author),
            Culprit::Run(run) => (Among::Run(run), run),
        };
        check_label("the author or run", Some(name))?;
        let mut transaction = self.begin(&caller.tenant, &caller.author, true).await?;
        let work = async {
            let (mut counts, mut seen) = (Retracted::default(), BTreeSet::new());
            let mut wave = transaction.find(among).await?;
            while !wave.is_empty() {
                let count = if seen.is_empty() { &mut counts.written } else { &mut counts.derived };
                for entry in wave.iter().filter(|entry| LIVE.contains(&entry.state)) {
                    transaction
                        .end(entry, Action::Retract, "all that its writer or premise wrote was retracted")
                        .await?;
                    *count += 1;
                }
                seen.extend(wave.iter().map(|entry| entry.id.clone()));
                let mut next =
                    transaction.find(Among::DerivedFrom(wave.iter().map(|entry| &*entry.row.chain).collect())).await?;
                next.retain(|entry| !seen.contains(&entry.id));
                wave = next;
            }
            transaction.audit("retract_all", &counts);
            Ok(counts)
        };
        let work = work.await;
        transaction.close(work, dry_run).await
    }

    async fn apply(
        &self,
        transaction: &mut Transaction<'_>,
        entry: &Entry,
        mut act: Act,
        grounding: Option<Grounding>,
        statement: &Statement,
    ) -> Result<(), MemoryError> {
        let mut held = match act.action {
            Action::Retract => transaction.hold(entry, &[State::Active, State::Quarantined, State::Retracted]).await?,
            Action::Approve => transaction.hold(entry, &LIVE).await?,
            Action::Confirm => transaction.hold(entry, &CONFIRMABLE).await?,
            _ => transaction.hold(entry, &[State::Active]).await?,
        };
        match (act.action, held.state) {
            (Action::Retract, State::Retracted) | (Action::Approve, State::Active) => return Ok(()),
            (Action::Approve, _) => release(transaction, &held, statement).await?,
            (Action::Confirm | Action::Dispute, _) if self.is_hearsay(&held, statement) => return Ok(()),
            (Action::Confirm | Action::Dispute, _) => act.witness = witness(&held, &act, statement),
            _ => {}
        }
        if act.action == Action::Confirm && (held.state == State::Expired || held.is_past_its_time(act.at)) {
            held = revive(transaction, &held, &act).await?;
        }
        if let Some(grounding) = grounding {
            transaction.store.reground(&held.row, &grounding.stored()).await?;
        }
        transaction.act(&held, act).await
    }

    /// Evidence from an untrusted origin, or from the memory itself, changes nothing at all.
    fn is_hearsay(&self, entry: &Entry, statement: &Statement) -> bool {
        let Some(from) = &statement.provenance else { return false };
        let mut weightless = self.settings.untrusted_origins.iter().map(String::as_str).chain(ECHOES);
        let origin = from.origin.as_deref().unwrap_or_default().trim();
        from.lineage.contains(&entry.id) || weightless.any(|known| known.eq_ignore_ascii_case(origin))
    }

    /// M4: whoever confirms a memory says that it holds given the present values, so those become its pins.
    async fn pin_again(
        &self,
        caller: &Caller,
        entry: &Entry,
        started: Timestamp,
    ) -> Result<Option<Vec<Dependency>>, MemoryError> {
        let (body, claim) = (&entry.body, entry.body.about.as_deref().zip(entry.body.claim.as_ref()));
        let again = |old: &Dependency| {
            let Dependency { entity, field, relation, memory, unless, equal, fields, .. } = old.clone();
            let observed =
                claim.filter(|(about, claim)| old.is_on(about, &claim.field)).map(|(_, claim)| claim.value.clone());
            NewDependency {
                entity,
                field,
                relation,
                memory,
                unless,
                equal,
                fields,
                observed,
                ..NewDependency::default()
            }
        };
        let mut pins = self.pin(caller, &body.depends_on.iter().map(again).collect::<Vec<_>>(), claim, started).await?;
        let mut moved = false;
        for (new, old) in pins.iter_mut().zip(&body.depends_on) {
            new.any_change = old.any_change && new.as_of.is_some();
            moved |=
                new.observed != old.observed || new.entity != old.entity || new.covers != old.covers || new.any_change;
        }
        let readable = body::Body { depends_on: pins.clone(), ..body.clone() }.survives_storage();
        Ok((moved && readable).then_some(pins))
    }
}

/// M11: a confirmation brings an expired memory back, unless another has taken its subject since.
async fn revive(
    transaction: &mut Transaction<'_>,
    entry: &Entry,
    confirmation: &Act,
) -> Result<Arc<Entry>, MemoryError> {
    if entry.state == State::Expired {
        if let Some(holder) = transaction.holder_of_subject(&entry.body).await? {
            return Err(MemoryError::Superseded { id: entry.id.clone(), latest: holder.id.clone() });
        }
        transaction.make_room(&body::Body { quarantine: None, ..entry.body.clone() }).await?;
    }
    let revival = Act { revival: true, at: confirmation.at, ..Act::new(Action::Approve, &confirmation.author, None) };
    transaction.replay(entry, &revival).await
}

/// Makes way for a memory that leaves quarantine.
async fn release(transaction: &mut Transaction<'_>, held: &Entry, statement: &Statement) -> Result<(), MemoryError> {
    let (displaced, is_revised) = displaced_by(transaction, held).await?;
    let id = displaced.as_ref().map(|old| old.id.clone());
    let is_as_shown = match &statement.replaces {
        Some(shown) => shown.as_deref().map(str::to_ascii_lowercase) == id,
        // Nobody has seen that it would replace a revision that came after it.
        None => !is_revised,
    };
    if !is_as_shown {
        return Err(MemoryError::ReplacesAnother(id));
    }
    match displaced {
        Some(old) => transaction.end(&old, Action::Replace, &held.id).await,
        None => transaction.make_room(&body::Body { quarantine: None, ..held.body.clone() }).await,
    }
}

/// The memory that an approval would replace, and whether that is a later revision of the one that was named.
async fn displaced_by(
    transaction: &mut Transaction<'_>,
    held: &Entry,
) -> Result<(Option<Arc<Entry>>, bool), MemoryError> {
    if let Some(id) = &held.body.replaces
        && let Some(named) = transaction.find(Among::Id(id)).await?.pop()
        && let Some(latest) = transaction.find(Among::Id(&named.row.latest)).await?.pop()
        && latest.state == State::Active
    {
        let is_revised = latest.id != named.id;
        return Ok((Some(latest), is_revised));
    }
    Ok((transaction.holder_of_subject(&held.body).await?, false))
}

/// Who or what stands behind this evidence, if that has not spoken this way about the memory before.
fn witness(entry: &Entry, act: &Act, statement: &Statement) -> Option<String> {
    let from = statement.provenance.clone().unwrap_or_default();
    let name = |reference: Option<&str>, author: &str| {
        reference.map_or_else(|| format!("key:{author}"), |it| format!("ref:{}", it.trim()))
    };
    let witness = name(from.reference.as_deref(), &act.author);
    let own_reference = entry.body.provenance.as_ref().and_then(|provenance| provenance.reference.as_deref());
    let is_writer = [name(own_reference, &entry.row.author), name(None, &entry.row.author)].contains(&witness);
    let cites_itself = from.reference.as_deref().is_some_and(|reference| reference.contains(&entry.id));
    let repeats = entry.acts.iter().any(|past| {
        past.shown_action() == act.action
            && (past.witness.as_ref() == Some(&witness) || from.reference.is_none() && past.author == act.author)
    });
    // A writer may well dispute its own memory, once.
    (!(repeats || cites_itself || is_writer && act.action == Action::Confirm)).then_some(witness)
}
