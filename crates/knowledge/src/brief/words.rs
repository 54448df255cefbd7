//! How a brief says things.
//!
//! All that a source or a writer supplied goes through [`json`], [`quote`] or [`name`], and so stays on one line and
//! cannot pass for the brief's own words.

use driftline_core::{Freshness, Timestamp, Value};
use driftline_memory::{Change, GroundingStatus, Kind, Shown};

use super::ShownIds;
use crate::FieldAnswer;

/// The confidence of a memory whose writer gave none. Only less is a hedge.
const USUAL_CONFIDENCE: f64 = 0.8;
const MAX_CHANGED_SINCE: usize = 6;
const SHORT_TEXT_CHARS: usize = 200;
const SHORT_VALUE_BYTES: usize = 80;
const SHORT_CHANGES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Whole,
    /// A doubtful memory has only the start of its text and of its changes.
    Short,
}

#[derive(Clone, Copy)]
pub struct Style {
    pub now: Timestamp,
    pub detail: Detail,
    pub ids: ShownIds,
}

impl Style {
    /// ` (5s ago)`, or nothing.
    pub fn age(self, as_of: Option<Timestamp>) -> String {
        let Some(as_of) = as_of else { return String::new() };
        // Rounded up, so that it never claims newer evidence than there is.
        match self.now.since(as_of).as_secs() + 1 {
            seconds @ ..120 => format!(" ({seconds}s ago)"),
            seconds @ ..7200 => format!(" ({}m ago)", seconds.div_ceil(60)),
            seconds => format!(" ({}h ago)", seconds.div_ceil(3600)),
        }
    }

    /// A memory's text, with these notes of its changes and its hedges.
    pub fn memory(self, memory: &Shown, changes: &[String]) -> String {
        let doubtful = memory.freshness.is_doubtful();
        let shorten = doubtful && self.detail == Detail::Short;
        let mut notes = Vec::new();
        let mut text = &*memory.text;
        if shorten && let Some((end, _)) = text.char_indices().nth(SHORT_TEXT_CHARS) {
            text = &text[..end];
            notes.push("start only".to_owned());
        }
        notes.extend_from_slice(changes);
        notes.extend(hedges(memory, shorten));
        if self.ids == ShownIds::All || self.ids == ShownIds::Doubtful && doubtful {
            notes.push(format!("id {}", name(memory.id)));
        }
        if notes.is_empty() { quote(text) } else { format!("{} [{}]", quote(text), notes.join("; ")) }
    }

    /// One note for each entity, that of `home` first and without its name.
    pub fn changes(self, changes: &[Change], home: Option<&str>) -> Vec<String> {
        let most = if self.detail == Detail::Short { SHORT_CHANGES } else { changes.len() };
        let mut shown: Vec<_> = changes.iter().take(most).collect();
        shown.sort_by_key(|change| (change.entity.as_deref() != home, &change.entity));
        let mut notes = Vec::new();
        for group in shown.chunk_by(|a, b| a.entity == b.entity) {
            let Some(entity) = group[0].entity.as_deref() else {
                let is_outside = group.iter().all(|change| change.outside);
                let note = if is_outside {
                    "something that it rests on has changed"
                } else {
                    "a memory that it rests on has ended"
                };
                notes.push(note.to_owned());
                continue;
            };
            let said: Vec<_> = group.iter().map(|change| self.change(change)).collect();
            notes.push(match (group.iter().any(|change| change.gone), Some(entity) == home) {
                (true, true) => "the record no longer exists".to_owned(),
                (true, false) => format!("{} no longer exists", name(entity)),
                (false, true) => said.join(", "),
                (false, false) => format!("{} {}", name(entity), said.join(", ")),
            });
        }
        if changes.len() > most {
            notes.push(format!("{} more changed", changes.len() - most));
        }
        notes
    }

    fn change(self, change: &Change) -> String {
        let what = name(change.field.as_deref().or(change.relation.as_deref()).unwrap_or_default());
        let fits = |value: &&Value| self.detail == Detail::Whole || value.as_json().len() <= SHORT_VALUE_BYTES;
        match (change.was.as_ref().filter(fits), change.now.as_ref().filter(fits)) {
            (Some(was), Some(now)) => format!("{what} was {}, now {}", json(was), json(now)),
            (None, Some(now)) => format!("{what} is now {}", json(now)),
            (Some(was), None) => format!("{what} was {}, and has changed", json(was)),
            (None, None) => format!("{what} has changed"),
        }
    }
}

fn hedges(memory: &Shown, shorten: bool) -> Vec<String> {
    let mut notes = Vec::new();
    match memory.kind {
        Kind::Inference => notes.push("inferred".to_owned()),
        Kind::Narrative => notes.push("history".to_owned()),
        Kind::Observation | Kind::Preference | Kind::Instruction => {}
    }
    if memory.confidence < USUAL_CONFIDENCE {
        notes.push(format!("confidence {}", (memory.confidence * 100.0).round() / 100.0));
    }
    if memory.grounding == Some(GroundingStatus::Pending) {
        notes.push("its values are not watched yet".to_owned());
    }
    if memory.ambiguous {
        notes.push("ambiguous, confirm before use".to_owned());
    }
    if let Some(condition) = memory.overturned_by.as_ref().filter(|_| !shorten) {
        notes.push(format!("would be overturned by {}", quote(condition)));
    }
    if let Some(at) = memory.expires_at {
        let spelled = at.to_string();
        notes.push(format!("expires {}Z", &spelled[.."2026-03-08T17:55".len()]));
    }
    notes
}

/// What memories of one day tend to share, and so stands above them: `2026-03-08, fresh (plan changed since):`.
pub fn dateline(memory: &Shown) -> String {
    let mut line = date(memory.created_at);
    let confirmed = date(memory.verified_at);
    if confirmed > line {
        line += &format!(", confirmed {confirmed}");
    }
    if memory.freshness == Freshness::Fresh {
        line += ", fresh";
    }
    let changed = &memory.changed_since;
    // A stale memory has a stronger warning already.
    if !changed.is_empty() && memory.freshness < Freshness::Stale {
        let mut names: Vec<_> = changed.iter().take(MAX_CHANGED_SINCE).map(|field| name(field)).collect();
        if changed.len() > MAX_CHANGED_SINCE {
            names.push(format!("{} more", changed.len() - MAX_CHANGED_SINCE));
        }
        line += &format!(" ({} changed since)", names.join(", "));
    }
    line + ":"
}

fn date(at: Timestamp) -> String {
    at.to_string()[.."2026-03-08".len()].to_owned()
}

/// ` plan="Growth"`
pub fn field(field: &str, known: &FieldAnswer) -> String {
    let value = known.value.as_ref().map_or_else(|| "(not given)".to_owned(), json);
    let raw = if known.raw { " (raw)" } else { "" };
    format!(" {}={value}{raw}", name(field))
}

/// An id or a field's name, quoted unless it is plain.
pub fn name(text: &str) -> String {
    let plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-:./#,@+".contains(c));
    if plain { text.to_owned() } else { quote(text) }
}

fn quote(text: &str) -> String {
    json(&Value::text(text))
}

/// JSON leaves some line breaks as they are, and the marks that reorder a line.
fn json(value: &Value) -> String {
    let mut line = String::new();
    for c in value.as_json().chars() {
        match c {
            // Inside a string these are escaped already.
            '\n' | '\r' => line.push(' '),
            '\u{85}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => line += &format!("\\u{:04x}", u32::from(c)),
            _ => line.push(c),
        }
    }
    line
}
