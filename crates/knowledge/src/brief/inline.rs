//! A memory's warning inside its text, for frameworks that put nothing else into the prompt.

use driftline_core::{Freshness, Reason};
use driftline_memory::Shown;

use super::ShownIds;
use super::words::{Detail, Style};

const OPENING: &str = " [Warning: ";
const CLOSING: &str = ". Check before relying on this.]";

/// A memory that is not doubtful reads exactly as it was written.
pub fn with_warning(memory: &Shown) -> String {
    if !memory.freshness.is_doubtful() {
        return memory.text.to_string();
    }
    let style = Style { now: memory.verified_at, detail: Detail::Whole, ids: ShownIds::None };
    let mut notes = style.changes(memory.changes, None);
    if notes.is_empty() {
        notes.push(cause(memory).to_owned());
    }
    let verdict = if memory.freshness == Freshness::Unverified { "unverified" } else { "stale" };
    format!("{}{OPENING}{verdict}; {}{CLOSING}", memory.text, notes.join("; "))
}

/// An application may write back a text that it has read.
pub fn without_warning(text: &str) -> String {
    let Some((before, rest)) = text.split_once(OPENING) else { return text.to_owned() };
    rest.rsplit_once(CLOSING).map_or_else(|| text.to_owned(), |(_, after)| format!("{before}{after}"))
}

fn cause(memory: &Shown) -> &'static str {
    match memory.reason {
        Some(Reason::LifetimeExceeded) => "it is old, and has not been confirmed since",
        Some(Reason::NeedsConfirmation) => "it is ambiguous, and has not been confirmed",
        Some(Reason::Overturned) => "it has been overturned, or has expired",
        Some(Reason::Deleted) => "its record no longer exists",
        _ if memory.freshness == Freshness::Unverified => "what it rests on could not be checked",
        _ => "what it rests on has changed",
    }
}
