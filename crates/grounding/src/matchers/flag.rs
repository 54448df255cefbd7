//! Finds a boolean. A text states one by its column's name, affirmed or denied.

use super::{Hit, Setting, Strength};
use crate::label::Label;
use crate::lexicon::{DENIALS, EVERYDAY, NEGATIONS, Sense};
use crate::prose::Prose;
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
    if label.senses.iter().all(|sense| prose.places_of(*sense).is_empty()) {
        return Vec::new();
    }
    let keys = key_senses(setting);
    // `do_not_call` is true when the text says "do not call".
    let is_inverted = label.has_word(&["not", "no", "non", "never"]);
    let mut hits = Vec::new();
    for (at, is_opposite) in keys.iter().flat_map(|key| prose.places_of(*key)) {
        let (span, spoken) = name_around(prose, at, &keys);
        let is_denied = is_opposite != (is_negated(prose, &span) || is_denied_after(prose, &span));
        let says = is_denied == is_inverted;
        // Half of the name will do, but "email" alone does not state `email_opt_in`.
        let is_asserted = is_denied || matches!(prose.text.before(at, 1), "is" | "s" | "are");
        let is_telling = is_asserted || !EVERYDAY.has(prose.text.word(at));
        let is_enough = spoken == keys.len() || 2 * spoken >= keys.len() && is_telling;
        if says == truth && is_enough {
            let strength = if spoken == keys.len() { Strength::Plain } else { Strength::Faint };
            hits.push(Hit { span, strength, loose: false });
        }
    }
    hits
}

/// The words of the name that stand near this one of them, and how many of the keys they speak.
fn name_around(prose: &Prose, at: usize, keys: &[Sense]) -> (Span, usize) {
    let word = at..at + 1;
    let mut span = word.clone();
    let mut spoken = 0;
    for key in keys {
        let mut around = word.clone().chain(prose.behind(&word, 4)).chain(prose.ahead(&word, 4));
        if let Some(place) = around.find(|&place| key.is_like(prose.senses[place])) {
            span = span.start.min(place)..span.end.max(place + 1);
            spoken += 1;
        }
    }
    // An opposite, such as "inactive", speaks its key without being like it.
    (span, spoken.max(1))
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
    let opts_out = |at: usize| text.word(at).starts_with("opt") && text.word(at + 1) == "out";
    if span.clone().chain(prose.behind(span, 4)).any(opts_out) || span.clone().any(|at| is_negation(prose, at)) {
        return true;
    }
    // In "parking with no fee" the denial is of something else.
    let is_link = |at: usize| matches!(text.word(at), "with" | "without" | "so" | "that" | "which" | "because" | "or");
    let denies = |at: usize| is_negation(prose, at) || DENIALS.has(text.word(at));
    prose.ahead(span, 4).take_while(|&at| !is_link(at)).any(denies)
}
