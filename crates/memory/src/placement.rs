//! Where a new memory goes among those that are stored. These rules do no I/O.

use std::sync::Arc;

use driftline_core::ByVolatility;

use crate::body::Body;
use crate::{Entry, Kind, MemoryError, State};

pub(crate) enum Placement<'a> {
    New,
    Repeats(&'a Entry),
    /// It says the same with a new hedge or pin, or is to last otherwise.
    Revises(&'a Entry),
}

/// What a new memory is placed by, besides its twins.
pub(crate) struct Terms<'a> {
    pub lifetimes: &'a ByVolatility,
    pub now: driftline_core::Timestamp,
    /// It comes from a file that may have been merged before, so a twin that was retracted, revised or confirmed counts too.
    pub sticky: bool,
}

/// Twins were written with the same fingerprint.
pub(crate) fn among_twins<'a>(
    new: &Body,
    replaced: Option<&Entry>,
    twins: &'a [Arc<Entry>],
    terms: &Terms,
) -> Placement<'a> {
    let quarantined = new.quarantine.is_some();
    let alike = twins.iter().filter(|twin| replaced.is_some() || !is_kept_apart(&twin.body, new));
    let counted = alike.filter(|twin| match (replaced, twin.state) {
        // A revision is a duplicate only if it is the retry of one that was made.
        (Some(old), State::Active) => twin.row.prev.as_ref() == Some(&old.id),
        (_, State::Quarantined) => quarantined,
        // A confirmation may have pinned it to other values than this writer saw.
        (None, State::Active) => terms.sticky || twin.body.identity("") == new.identity(""),
        (None, State::Retracted | State::Superseded) => terms.sticky,
        _ => false,
    });
    // A chain's earlier revisions are twins too, and must not hide its last.
    let Some(twin) = counted.min_by_key(|twin| twin.state != State::Active) else { return Placement::New };
    let is_more = adds_to(&twin.body, new) || outlasts(new, twin, terms);
    if twin.state == State::Active && !quarantined && is_more {
        Placement::Revises(twin)
    } else {
        Placement::Repeats(twin)
    }
}

/// To mem0's applications, the same words under another id or with other metadata are another memory.
fn is_kept_apart(old: &Body, new: &Body) -> bool {
    match new.mem0_id() {
        Some(id) => old.mem0_id() != Some(id),
        None => new.is_from_mem0() && new.metadata.is_some() && new.metadata != old.metadata,
    }
}

fn adds_to(old: &Body, new: &Body) -> bool {
    let hedges = new.ambiguous && !old.ambiguous;
    let pins = new.pinned && !old.pinned;
    hedges || pins || new.expires_at != old.expires_at || relabels(old, new)
}

/// A memory with a subject is a slot, so new metadata revises it too.
fn relabels(old: &Body, new: &Body) -> bool {
    new.subject.is_some() && new.metadata.is_some() && new.metadata != old.metadata
}

/// Whether the twin could end well before the new one would.
fn outlasts(new: &Body, twin: &Entry, terms: &Terms) -> bool {
    let old = &twin.body;
    let is_suppressed_sooner = old.is_suppressible() && (!new.automatic || new.turn_id != old.turn_id);
    let ages_sooner = match (old.lifetime(terms.lifetimes), new.lifetime(terms.lifetimes)) {
        (None, _) => false,
        (Some(_), None) => true,
        (Some(own), Some(wanted)) => own < wanted || !terms.sticky && twin.verified_at + own < terms.now + wanted / 2,
    };
    is_suppressed_sooner || ages_sooner || new.is_users_own_word() && !old.is_users_own_word()
}

/// The twin with what the new one adds. It is never more certain than before.
pub(crate) fn revision(twin: &Entry, new: &Body, lifetimes: &ByVolatility) -> Body {
    let old = &twin.body;
    let span = |body: &&Body| lifetimes.of(body.volatility).unwrap_or(std::time::Duration::MAX);
    let speaker = if new.is_users_own_word() && !old.is_users_own_word() { new } else { old };
    let automatic = new.automatic && old.automatic;
    let turn_id = match new.automatic {
        false => new.turn_id.clone().or(old.turn_id.clone().filter(|_| !old.automatic)),
        // What was extracted in two turns is not suppressed by a save in one of them.
        true => old.turn_id.clone().filter(|_| !automatic || new.turn_id == old.turn_id),
    };
    Body {
        confidence: new.confidence.min(twin.confidence),
        ambiguous: new.ambiguous || twin.needs_confirmation,
        pinned: new.pinned || old.pinned,
        expires_at: new.expires_at,
        volatility: std::cmp::max_by_key(new, old, span).volatility,
        kind: speaker.kind,
        provenance: speaker.provenance.clone(),
        automatic,
        turn_id,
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
