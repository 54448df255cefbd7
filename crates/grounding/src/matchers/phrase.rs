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
    if span.len() <= value.len() {
        return span.len() == value.len() || value.folded_from(0).len() > 3 || text.is_capitalised(span.start);
    }
    let is_camel_case = words_of(value.source).len() == span.len();
    let mut gaps = (span.start + 1..span.end).map(|at| text.gap(at));
    let is_initials = span.clone().all(|at| text.word(at).len() == 1) && gaps.clone().all(|gap| gap == ".");
    let has_grammar = text.gap(span.start + 1) == " " && span.clone().any(|at| GRAMMAR.has(text.word(at)));
    is_initials
        || gaps.all(|gap| matches!(gap, "" | " " | "-" | "_" | "'" | "’"))
            && (is_camel_case || !has_grammar || value.len() > 1)
}

fn strength(prose: &Prose, span: &Span, value: &Text, setting: &Setting) -> Option<Strength> {
    let text = &prose.text;
    let first = text.word(span.start);
    let is_named = || prose.cue(span, &setting.label) > 0.6;
    let is_proper = text.is_capitalised(span.start) && !prose.starts_sentence(span.start);
    if text.is(span.start, Class::Unspaced) {
        return match span.len() {
            1 => (!text.is(span.end, Class::Unspaced) || is_named()).then_some(Strength::Faint),
            _ => Some(Strength::Distinct),
        };
    }
    let is_grammar = span.clone().all(|at| GRAMMAR.has(text.word(at)));
    if is_grammar && span.len() <= 2 || value.folded_from(0).len() <= 2 {
        // `OR` is Oregon only in capitals, and `A+` is not "A".
        let is_verbatim = text.source[text.bytes(span).start..].starts_with(value.source);
        let is_code = is_verbatim
            && (is_proper && first != "i"
                || text.spelling(span.start).len() > 1 && value.source == value.source.to_uppercase());
        let is_contraction = matches!(text.gap(span.start), "'" | "’") && span.start > 0;
        let is_stated = is_code || (!is_grammar || is_proper || text.gap(span.end) != " ") && is_named();
        return (is_stated && !is_contraction).then_some(Strength::Plain);
    }
    if span.len() == 1 && EVERYDAY.has(first) {
        let is_said_of = matches!(text.before(span.start, 1), "is" | "are" | "was" | "still" | "now" | "remains");
        let names_kind = prose.ahead(span, 2).any(|at| setting.kind.is_like(prose.senses[at]));
        let is_alone = text.len() == 1;
        return (is_proper || is_said_of || names_kind || is_alone || is_named()).then_some(Strength::Plain);
    }
    let has_digits = span.clone().any(|at| text.is(at, Class::Digits));
    let is_name = value.source.starts_with(char::is_uppercase) && (span.len() > 1 || first.len() > 3);
    let is_long_code = has_digits && value.folded_from(0).len() > 3;
    Some(if is_name || is_long_code || value.source.contains('@') { Strength::Distinct } else { Strength::Plain })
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
    let goes_on =
        |start: usize| (1..value.len()).all(|at| is_form(prose, start + at, value.word(at), Sense::of(value.word(at))));
    // "Wants to cancel" does not say `cancelled`.
    let loses_tense =
        |at: usize| value.len() == 1 && value.word(0).ends_with("ed") && value.word(0).starts_with(prose.text.word(at));
    let starts = forms(prose, value.word(0)).filter(|&at| goes_on(at) && !loses_tense(at));
    starts.map(|at| at..at + value.len()).filter(|span| prose.text.stands_alone(span)).collect()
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
        if (span.start + 1..span.end - 1).all(|between| GRAMMAR.has(prose.text.word(between))) {
            spans.push(span);
        }
    }
    spans
}

/// "Acme" for `Acme Corporation`, "12 Elm Street" for `12 Elm Street, Leeds`, "pending" for `pending (on hold)`.
fn shortened(prose: &Prose, value: &Text) -> Vec<Span> {
    let text = &prose.text;
    let first = usize::from(value.word(0) == "the");
    let mut spans = Vec::new();
    if value.word(first).is_empty() {
        return spans;
    }
    for start in prose.starts(value.word(first)).take(MAX_PLACES) {
        let length = (first..value.len()).take_while(|&at| text.word(start + at - first) == value.word(at)).count();
        let span = start..start + length;
        if length == 0 || !text.stands_alone(&span) || value.is_glued(first + length) {
            continue;
        }
        let is_telling = |at: usize| {
            text.word(at).len() > 2
                && text.is(at, Class::Letters)
                && !GRAMMAR.has(text.word(at))
                && !EVERYDAY.has(text.word(at))
        };
        let is_whole_part = value.gap(first + length).contains([',', '(']) || first + length == value.len();
        // A name that goes on differently is another name.
        let goes_on = text.gap(span.end) == " " && (text.is_capitalised(span.end) || text.is(span.end, Class::Digits));
        let is_inside =
            text.gap(start) == " " && start > 0 && text.is_capitalised(start - 1) && !prose.starts_sentence(start - 1);
        let is_name =
            text.is_capitalised(span.end - 1) && value.is_capitalised(first + length - 1) && !goes_on && !is_inside;
        if span.clone().any(is_telling) && (is_whole_part || is_name && 2 * length >= value.len() - first) {
            spans.push(span);
        }
    }
    spans
}

pub fn is_phone(string: &str) -> bool {
    let digits = string.bytes().filter(u8::is_ascii_digit).count();
    digits >= 7 && string.bytes().all(|byte| byte.is_ascii_digit() || b"+-(). ".contains(&byte))
}

/// Digits in any grouping. A phone number may gain or lose its country code.
pub fn digits(prose: &Prose, string: &str) -> Vec<Hit> {
    let all: String = string.chars().filter(char::is_ascii_digit).collect();
    let mut keys = vec![all.clone()];
    if string.starts_with('+') {
        for national in (1..=3).filter_map(|code| all.get(code..)).filter(|rest| rest.len() >= 8) {
            keys.push(national.to_owned());
            keys.push(format!("0{national}"));
        }
    } else if all.len() >= 10 {
        keys.push(format!("1{all}"));
        keys.extend(all.strip_prefix(['0', '1']).map(str::to_owned));
    }
    let spans = keys.iter().flat_map(|key| prose.find(key));
    spans.map(|span| Hit { span, strength: Strength::Distinct, loose: false }).collect()
}
