//! Finds a string: as it is spelled, in another form, or by the part of it that people say.

use super::{Hit, Setting, Strength};
use crate::label::words_of;
use crate::lexicon::{EVERYDAY, GRAMMAR, Sense};
use crate::prose::{MAX_PLACES, Prose};
use crate::text::{Class, Span, Text};

pub fn find(prose: &Prose, string: &str, setting: &Setting) -> Vec<Hit> {
    let value = Text::new(string);
    let mut hits = Vec::new();
    for span in prose.find(value.folded_from(0)).filter(|span| is_split_alike(prose, span, &value)) {
        let strength = strength(prose, &span, &value, setting);
        hits.extend(strength.map(|strength| Hit { span, strength, loose: false }));
    }
    if !hits.is_empty() || value.len() == 0 || value.len() > 12 || string.contains('@') {
        return hits;
    }
    let mut spans = inflected(prose, &value);
    if spans.is_empty() {
        spans = reordered(prose, &value);
    }
    if spans.is_empty() {
        spans = shortened(prose, &value);
    }
    for span in spans {
        let strength = strength(prose, &span, &value, setting);
        hits.extend(strength.map(|strength| Hit { span, strength, loose: true }));
    }
    hits
}

/// Spaces may come and go ("Master Card"), but "not able" is not `notable`, nor "v1.2" `v12`.
fn is_split_alike(prose: &Prose, span: &Span, value: &Text) -> bool {
    let text = &prose.text;
    if span.len() == value.len() {
        return true;
    }
    if span.len() < value.len() {
        return value.folded_from(0).len() > 3 || text.is_capitalised(span.start);
    }
    let mut gaps = (span.start + 1..span.end).map(|at| text.gap(at));
    if span.clone().all(|at| text.word(at).len() == 1) && gaps.clone().all(|gap| gap == ".") {
        return true;
    }
    let is_camel_case = words_of(value.source).len() == span.len();
    let has_grammar = text.gap(span.start + 1) == " " && span.clone().any(|at| GRAMMAR.has(text.word(at)));
    let is_other_words = has_grammar && value.len() == 1 && !is_camel_case;
    !is_other_words && gaps.all(|gap| matches!(gap, "" | " " | "-" | "_" | "'" | "’"))
}

/// Nothing, if the words are more likely there for another reason.
fn strength(prose: &Prose, span: &Span, value: &Text, setting: &Setting) -> Option<Strength> {
    let text = &prose.text;
    let first = text.word(span.start);
    if text.is(span.start, Class::Unspaced) && span.len() == 1 {
        let is_set_apart = !text.is(span.end, Class::Unspaced) || is_named(prose, span, setting);
        return is_set_apart.then_some(Strength::Faint);
    }
    let is_grammar = span.len() <= 2 && span.clone().all(|at| GRAMMAR.has(text.word(at)));
    if is_grammar || value.folded_from(0).len() <= 2 {
        return is_short_code(prose, span, value, setting).then_some(Strength::Plain);
    }
    if span.len() == 1 && EVERYDAY.has(first) {
        return is_used_as_value(prose, span, setting).then_some(Strength::Plain);
    }
    let is_name = value.is_capitalised(0) && first.len() > 3 && value.source.contains(char::is_lowercase);
    // The text's capital makes a name of `mastercard` too.
    let is_written_as_name = first.len() > 3 && is_proper(prose, span.start);
    Some(if span.len() > 1 || is_name || is_written_as_name || text.is(span.start, Class::Digits) {
        Strength::Distinct
    } else {
        Strength::Plain
    })
}

fn is_named(prose: &Prose, span: &Span, setting: &Setting) -> bool {
    prose.cue(span, &setting.label) > 0.6
}

fn is_proper(prose: &Prose, at: usize) -> bool {
    prose.text.is_capitalised(at) && !prose.starts_sentence(at) && prose.text.word(at) != "i"
}

/// `OR` is Oregon only in capitals, and `M` is a size in "size m" but not in "I'm".
fn is_short_code(prose: &Prose, span: &Span, value: &Text, setting: &Setting) -> bool {
    let text = &prose.text;
    let start = span.start;
    if start > 0 && matches!(text.gap(start), "'" | "’") {
        return false;
    }
    let is_verbatim = text.source[text.bytes(span).start..].starts_with(value.source);
    let is_capitals = value.source.len() > 1 && !value.source.contains(char::is_lowercase);
    if is_verbatim && (is_capitals || is_proper(prose, start)) {
        return true;
    }
    let leads_on = GRAMMAR.has(text.word(start)) && text.gap(span.end) == " ";
    !leads_on && is_named(prose, span, setting)
}

/// "The ticket is open" and "an open ticket", but not "will open the box".
fn is_used_as_value(prose: &Prose, span: &Span, setting: &Setting) -> bool {
    let text = &prose.text;
    let is_said_of = matches!(text.before(span.start, 1), "is" | "are" | "was" | "still" | "now" | "remains");
    let precedes_kind =
        prose.ahead(span, 3).take_while(|&at| !GRAMMAR.has(text.word(at))).any(|at| prose.names(at, setting.kind));
    is_said_of || precedes_kind || text.len() == 1 || is_proper(prose, span.start) || is_named(prose, span, setting)
}

/// The tokens that may be a form of this word.
fn forms<'p>(prose: &'p Prose, word: &'p str) -> impl Iterator<Item = usize> {
    // Most values have no word that begins alike, and are never stemmed.
    let prefix = word.get(..2).unwrap_or(word);
    let mut sense = None;
    let is_form = move |at: &usize| is_form(prose, *at, word, *sense.get_or_insert_with(|| Sense::of(word)));
    prose.starts(prefix).filter(is_form).take(MAX_PLACES)
}

/// "Shipping" is not `shipped`, though they share a stem.
fn is_form(prose: &Prose, at: usize, word: &str, sense: Sense) -> bool {
    let is_same_stem = prose.senses.get(at).is_some_and(|found| found.stem == sense.stem);
    is_same_stem && prose.text.word(at).ends_with("ing") == word.ends_with("ing")
}

/// "Canceled" for `cancelled`, "12 Elm St" for `12 Elm Street`.
fn inflected(prose: &Prose, value: &Text) -> Vec<Span> {
    let first = value.word(0);
    let mut spans = Vec::new();
    for start in forms(prose, first) {
        let span = start..start + value.len();
        let goes_on = (1..value.len()).all(|at| is_form(prose, start + at, value.word(at), Sense::of(value.word(at))));
        // "Wants to cancel" does not say `cancelled`.
        let loses_tense = value.len() == 1 && first.ends_with("ed") && first.starts_with(prose.text.word(start));
        if goes_on && !loses_tense && prose.text.stands_alone(&span) {
            spans.push(span);
        }
    }
    spans
}

/// "Requested an exchange" for `exchange_requested`, "Ana Silva" for `Silva, Ana`.
fn reordered(prose: &Prose, value: &Text) -> Vec<Span> {
    if value.len() != 2 || !value.is(0, Class::Letters) || !value.is(1, Class::Letters) || GRAMMAR.has(value.word(0)) {
        return Vec::new();
    }
    let mut spans = Vec::new();
    for at in forms(prose, value.word(0)) {
        let word = at..at + 1;
        let sense = Sense::of(value.word(1));
        let mut around = prose.behind(&word, 4).chain(prose.ahead(&word, 4));
        let Some(other) = around.find(|&other| is_form(prose, other, value.word(1), sense)) else { continue };
        let span = at.min(other)..at.max(other) + 1;
        // The words of a name stand together.
        let is_name = value.is_capitalised(1) && prose.text.is_capitalised(at);
        if (span.start + 1..span.end - 1).all(|between| !is_name && GRAMMAR.has(prose.text.word(between))) {
            spans.push(span);
        }
    }
    spans
}

/// "Acme" for `Acme Corporation`, "12 Elm Street" for `12 Elm Street, Leeds`, "pending" for `pending (on hold)`.
fn shortened(prose: &Prose, value: &Text) -> Vec<Span> {
    let text = &prose.text;
    let first = usize::from(value.word(0) == "the" && value.len() > 1);
    let mut spans = Vec::new();
    for start in prose.starts(value.word(first)).take(MAX_PLACES) {
        let length = (first..value.len()).take_while(|&at| text.word(start + at - first) == value.word(at)).count();
        let span = start..start + length;
        let cut = first + length;
        if !span.clone().any(|at| is_telling(text, at)) || !text.stands_alone(&span) || value.is_glued(cut) {
            continue;
        }
        let is_whole_part = cut == value.len() || value.gap(cut).contains([',', '(']);
        let is_half = 2 * length >= value.len() - first;
        if is_whole_part || is_half && value.is_capitalised(cut - 1) && is_whole_name(prose, &span) {
            spans.push(span);
        }
    }
    spans
}

fn is_telling(text: &Text, at: usize) -> bool {
    let word = text.word(at);
    word.len() > 2 && text.is(at, Class::Letters) && !GRAMMAR.has(word) && !EVERYDAY.has(word)
}

/// A name that goes on differently, on either side, is another name.
fn is_whole_name(prose: &Prose, span: &Span) -> bool {
    let text = &prose.text;
    let goes_on = text.gap(span.end) == " " && (text.is_capitalised(span.end) || text.is(span.end, Class::Digits));
    let began_earlier = span.start > 0 && text.gap(span.start) == " " && is_proper(prose, span.start - 1);
    text.is_capitalised(span.end - 1) && !goes_on && !began_earlier
}
