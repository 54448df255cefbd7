//! Where a new memory goes among those that are stored. These rules do no I/O.

use std::sync::Arc;

use crate::body::Body;
use crate::{Entry, Kind, MemoryError, State};

pub(crate) enum Placement<'a> {
    New,
    Repeats(&'a Entry),
    /// It says the same with a new hedge, expiry or pin.
    Revises(&'a Entry),
}

/// Twins have the same fingerprint. With `sticky`, one that was retracted or revised counts too.
pub(crate) fn among_twins<'a>(
    new: &Body,
    replaced: Option<&Entry>,
    twins: &'a [Arc<Entry>],
    sticky: bool,
) -> Placement<'a> {
    let quarantined = new.quarantine.is_some();
    let counted = twins.iter().filter(|twin| match (replaced, twin.state) {
        // A revision is a duplicate only if it is the retry of one that was made.
        (Some(old), State::Active) => twin.row.prev.as_ref() == Some(&old.id),
        (_, State::Quarantined) => quarantined,
        (None, State::Active) => true,
        (None, State::Retracted | State::Superseded) => sticky,
        _ => false,
    });
    // A chain's earlier revisions are twins too, and must not hide its last.
    match counted.min_by_key(|twin| twin.state != State::Active) {
        None => Placement::New,
        Some(twin) if twin.state == State::Active && !quarantined && adds_to(&twin.body, new) => {
            Placement::Revises(twin)
        }
        Some(twin) => Placement::Repeats(twin),
    }
}

fn adds_to(old: &Body, new: &Body) -> bool {
    let hedges = new.ambiguous && !old.ambiguous;
    let pins = new.pinned && !old.pinned;
    let expires = new.expires_at.is_some() && new.expires_at != old.expires_at;
    hedges || pins || expires || relabels(old, new)
}

/// A memory with a subject is a slot, so new metadata revises it too.
fn relabels(old: &Body, new: &Body) -> bool {
    new.subject.is_some() && new.metadata.is_some() && new.metadata != old.metadata
}

/// The twin with what the new one adds. It is never more certain than before.
pub(crate) fn revision(twin: &Entry, new: &Body) -> Body {
    let old = &twin.body;
    Body {
        confidence: new.confidence.min(twin.confidence),
        ambiguous: new.ambiguous || twin.needs_confirmation,
        pinned: new.pinned || old.pinned,
        expires_at: new.expires_at.or(old.expires_at),
        metadata: if relabels(old, new) { new.metadata.clone() } else { old.metadata.clone() },
        quarantine: None,
        held_to: new.held_to.clone(),
        ..old.clone()
    }
}

/// A newer statement wins, except against the source and, for an inference, against what a user said.
pub(crate) fn check_precedence(old: &Entry, new: &Body, named: bool) -> Result<(), MemoryError> {
    let said = matches!(old.body.kind, Kind::Preference | Kind::Instruction)
        || matches!(old.body.origin(), Some("user" | "conversation" | "review"));
    let why = if new.kind == Kind::Inference && old.body.kind != Kind::Inference && said {
        "an inference does not override what a user said"
    } else if !named && old.body.claim.is_some() && new.claim.is_none() {
        "it is checked against the source, and this is not"
    } else {
        return Ok(());
    };
    Err(MemoryError::Outranked { id: old.id.clone(), why })
}

/// A1: of the shared memories, a writer that is held to an entity replaces only those that it wrote.
pub(crate) fn may_replace(author: &str, new: &Body, old: &Entry) -> bool {
    new.held_to.is_none() || new.user_id.is_some() || old.row.author == author && old.body.held_to == new.held_to
}
