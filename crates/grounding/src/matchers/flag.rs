//! Finds a boolean. A text states one by its column's name, affirmed or denied.

use super::{Hit, Setting, Strength};
use crate::label::Label;
use crate::lexicon::{DENIALS, GRAMMAR, NEGATIONS, Sense};
use crate::prose::{MAX_PLACES, Prose};
use crate::text::Span;

pub fn parse(string: &str) -> Option<bool> {
    let is_among = |words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(string));
    if is_among(["true", "yes"]) { Some(true) } else { is_among(["false", "no"]).then_some(false) }
}

/// For databases that keep a boolean as 0 or 1.
pub fn is_named_as_flag(label: &Label) -> bool {
    label.has_word(&["is", "has", "can", "flag", "enabled", "allowed", "active", "verified"]) && !label.counts()
}

pub fn find(prose: &Prose, truth: bool, setting: &Setting) -> Vec<Hit> {
    let label = &setting.label;
    let is_spoken = |sense: &Sense| !prose.places_of(*sense).is_empty();
    if !label.senses.iter().any(is_spoken) {
        return Vec::new();
    }
    let keys = key_senses(setting);
    // `do_not_call` is true when the text says "do not call".
    let is_inverted = label.has_word(&["not", "no", "non", "never"]);
    let mut hits = Vec::new();
    for key in &keys {
        for (at, opposite) in prose.places_of(*key).into_iter().take(MAX_PLACES) {
            let word = at..at + 1;
            let around = || prose.behind(&word, 4).chain(prose.ahead(&word, 4)).chain([at]);
            let named = || around().filter(|&at| keys.iter().any(|key| key.is_like(prose.senses[at])));
            let spoken = keys.iter().filter(|key| around().any(|at| key.is_like(prose.senses[at]))).count();
            if 2 * spoken.max(1) < keys.len() {
                continue;
            }
            let span = named().min().unwrap_or(at).min(at)..named().max().unwrap_or(at).max(at) + 1;
            let is_denied = opposite != (is_negated(prose, &span) || is_denied_after(prose, &span));
            if (is_denied == is_inverted) == truth {
                let strength = if spoken == keys.len() { Strength::Plain } else { Strength::Faint };
                hits.push(Hit { span, strength, loose: false });
            }
        }
    }
    hits
}

/// The words of the name that belong to this column alone. Beside `email`, "email" does not state `email_verified`.
fn key_senses(setting: &Setting) -> Vec<Sense> {
    let neighbours = (setting.neighbours)();
    let negation = Sense::of("not");
    let mut senses = setting.label.senses.clone();
    senses.retain(|sense| *sense != negation);
    let is_shared =
        |sense: &Sense| setting.kind.is_like(*sense) || neighbours.iter().any(|other| other.is_like(*sense));
    let own: Vec<Sense> = senses.iter().copied().filter(|sense| !is_shared(sense)).collect();
    if own.is_empty() { senses } else { own }
}

fn is_negation(prose: &Prose, at: usize) -> bool {
    let word = prose.text.word(at);
    NEGATIONS.has(word) || word == "t" && prose.text.before(at, 1).ends_with('n')
}

/// "No live music", "does not have a garden or a pool".
pub fn is_negated(prose: &Prose, span: &Span) -> bool {
    let text = &prose.text;
    // "The same day" denies "next day".
    let is_denial = |at: usize| DENIALS.has(text.word(at)) || text.word(at) == "same";
    let mut clause = prose.behind(span, 8).take_while(|&at| text.word(at) != "yes");
    clause.any(|at| is_negation(prose, at)) || prose.behind(span, 2).any(is_denial)
}

/// "Pets are not allowed", "newsletter: no", "opted out".
fn is_denied_after(prose: &Prose, span: &Span) -> bool {
    let text = &prose.text;
    let is_link = |at: &usize| !matches!(text.word(*at), "with" | "so" | "that" | "which" | "because" | "or" | "who");
    let denies = |at: usize| {
        let follows_verb = GRAMMAR.has(text.before(at, 1)) || text.word(at) == "t" || text.gap(at) != " ";
        is_negation(prose, at) && (follows_verb || text.word(at) == "not") || DENIALS.has(text.word(at))
    };
    let is_opting_out = span.clone().any(|at| text.word(at).starts_with("opt") && text.word(at + 1) == "out");
    let is_opting_out = is_opting_out
        || prose.behind(span, 4).any(|at| text.word(at) == "out" && text.before(at, 1).starts_with("opt"));
    is_opting_out
        || span.clone().any(|at| is_negation(prose, at))
        || prose.ahead(span, 4).take_while(is_link).any(denies)
}
