//! What each item of an import does, inside the import's one transaction.

use std::sync::Arc;

use driftline_core::Timestamp;
use driftline_store::Among;

use super::json::{Exported, Stored};
use super::{Import, Imported, Mode};
use crate::body::Body;
use crate::transaction::{Draft, Placed, Prepared, Transaction};
use crate::{Action, Entry, MemoryError, Outcome, State};

pub(super) enum Step {
    /// With the id that the file gave it, if this store has no such memory.
    Write(Prepared, Option<String>),
    Keep(Arc<Entry>),
    Restore(Stored),
}

impl Step {
    /// The memory that it will place by the rules, if it is of that kind.
    pub fn body(&self) -> Option<&Body> {
        if let Self::Write(prepared, _) = self { Some(&prepared.body) } else { None }
    }
}

/// Returns the entries or chains that the step speaks for.
pub(super) async fn take(
    transaction: &mut Transaction<'_>,
    step: Step,
    import: &Import,
    counts: &mut Imported,
) -> Result<Vec<String>, MemoryError> {
    match step {
        Step::Keep(entry) => {
            counts.unchanged += 1;
            reinstate(transaction, &entry.id, import, counts).await?;
            Ok(vec![entry.row.chain.clone()])
        }
        Step::Write(Prepared { body, replaced: None, .. }, id)
            if was_erased(transaction, &body, id.as_deref().as_slice(), Timestamp::NEVER).await? =>
        {
            counts.erased += 1;
            Ok(Vec::new())
        }
        Step::Write(prepared, _) => {
            let Placed { id, outcome, .. } = transaction.place(&prepared, import.mode == Mode::Merge).await?;
            let replaced = prepared.replaced;
            *match outcome {
                Outcome::Created if replaced.is_some() => &mut counts.revised,
                Outcome::Created => &mut counts.created,
                Outcome::Duplicate => &mut counts.unchanged,
                Outcome::Quarantined => &mut counts.quarantined,
            } += 1;
            Ok([id].into_iter().chain(replaced.map(|old| old.row.chain.clone())).collect())
        }
        Step::Restore(stored) => {
            restore(transaction, &stored, counts).await?;
            if stored.envelope.state == State::Active {
                reinstate(transaction, &stored.envelope.id, import, counts).await?;
            }
            Ok(vec![stored.envelope.chain])
        }
    }
}

/// After a replace the scope holds what the file shows as active. Undoing a retraction takes an admin.
async fn reinstate(
    transaction: &mut Transaction<'_>,
    id: &str,
    import: &Import,
    counts: &mut Imported,
) -> Result<(), MemoryError> {
    let entry = if import.mode == Mode::Replace { transaction.find(Among::Id(id)).await?.pop() } else { None };
    match entry {
        Some(entry) if entry.state == State::Retracted && import.is_admin && !entry.is_unapproved() => {
            counts.reinstated += 1;
            transaction.end(&entry, Action::Approve, "an import reinstated it").await
        }
        Some(entry) if matches!(entry.state, State::Retracted | State::Superseded) => {
            let state = entry.state.code();
            Err(MemoryError::Invalid(format!("memory {id} has been {state} since this file was made; export again")))
        }
        _ => Ok(()),
    }
}

async fn was_erased(
    transaction: &mut Transaction<'_>,
    body: &Body,
    ids: &[&str],
    written: Timestamp,
) -> Result<bool, MemoryError> {
    let entries = ids.iter().copied().chain(body.premises()).map(|id| ["entry", id]);
    let from = body.provenance.as_ref();
    let users = body.user_id.iter().chain(from.and_then(|from| from.user.as_ref()));
    let mut respelled = transaction.respelled(body);
    respelled.extend(users.clone().filter_map(|user| transaction.entity_of_user(user)));
    let cited = from.and_then(|from| from.reference.as_deref());
    let entities = body.entities().chain(cited).chain(respelled.iter().map(String::as_str));
    let saying = body.saying();
    let names = entries
        .chain(entities.map(|entity| ["entity", entity]))
        .chain(users.map(|user| ["user", user]))
        .chain([["said", &*saying]]);
    Ok(transaction.store.erased_at(&names.collect::<Vec<_>>()).await? > Some(written))
}

/// Appends an entry as it was, or the acts that it has gained since this store last saw it.
async fn restore(
    transaction: &mut Transaction<'_>,
    Stored { envelope, body }: &Stored,
    counts: &mut Imported,
) -> Result<(), MemoryError> {
    let conflict = |problem: &str| Err(MemoryError::Invalid(format!("memory {} {problem}", envelope.id)));
    let mut entry = transaction.find(Among::Id(&envelope.id)).await?.pop();
    if entry.is_none() {
        if was_erased(transaction, body, &[&envelope.id, &envelope.chain], envelope.created_at).await? {
            // Its later revisions go with it, even in a store that never had them.
            transaction.store.forbid(&[["entry", &envelope.chain]]).await?;
            counts.erased += 1;
            return Ok(());
        }
        let last = transaction.find(Among::Chain(&envelope.chain)).await?.pop();
        let continues = last.as_ref().map_or(envelope.chain == envelope.id, |last| last.body.user_id == body.user_id);
        if !continues || last.as_ref().map(|last| &last.id) != envelope.supersedes.as_ref() {
            return conflict("does not continue its chain as this store has it; keep each chain whole and in order");
        }
        let grounding = envelope.grounding.as_ref().map(Exported::restored);
        let (id, author, at) = (&*envelope.id, &*envelope.author, envelope.created_at);
        transaction.append(Draft { id, author, at, body, grounding: grounding.as_ref() }, last.as_deref()).await?;
        *if last.is_some() { &mut counts.revised } else { &mut counts.created } += 1;
        if envelope.acts.is_empty() {
            return Ok(());
        }
        entry = transaction.find(Among::Id(&envelope.id)).await?.pop();
    } else {
        counts.unchanged += 1;
    }
    let Some(mut entry) = entry else { return Ok(()) };
    if !envelope.redacted && crate::body::decode::<Body>(&entry.row.body).as_ref() != Some(body) {
        return conflict(
            "is stored with other content, and entries never change; use Markdown or `supersedes` to revise it",
        );
    }
    if entry.row.latest == entry.id && envelope.acts.starts_with(&entry.acts) {
        for act in &envelope.acts[entry.acts.len()..] {
            entry = transaction.replay(&entry, act).await?;
        }
    }
    Ok(())
}
