//! Finds a number. The smaller it is, the more the words beside it must agree with its column's name.

use super::{Hit, Setting, Strength, flag};
use crate::label::Label;
use crate::lexicon::{DURATION, GRAMMAR, MEASURES, MONEY, SHARE, STOPS, TIME_UNITS};
use crate::numbers::{self, CURRENCY_SIGNS, MAX_SLACK, Number, Unit};
use crate::prose::{MAX_PLACES, Prose};
use crate::text::{Class, Span};

/// Whole numbers up to this are everywhere in prose.
const SMALL: f64 = 12.0;

/// The number in a string such as `4.00`, `$1,204.50` or `15%`. With a leading zero it is a code, and no number.
pub fn parse(string: &str) -> Option<String> {
    let bare = string.trim_start_matches(CURRENCY_SIGNS).trim_end_matches('%');
    let unsigned = bare.strip_prefix('-').unwrap_or(bare);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = whole.split(',').all(is_digits) && whole.split(',').skip(1).all(|group| group.len() == 3);
    let is_padded = whole.len() > 1 && whole.starts_with('0');
    (is_grouped && is_digits(fraction) && !is_padded).then(|| bare.replace(',', ""))
}

pub fn find(prose: &Prose, spelling: &str, setting: &Setting) -> Vec<Hit> {
    let Some(value) = spelling.parse::<f64>().ok().filter(|value| value.is_finite()) else { return Vec::new() };
    let mut hits = Vec::new();
    let mut look = |wanted: f64, fits: &dyn Fn(&Number) -> bool| {
        for number in near(prose, wanted).filter(|number| fits(number)) {
            let loose = !is_same(number.value, wanted) || wanted * value < 0.0;
            let strength = strength(prose, number, &setting.label);
            hits.extend(strength.map(|strength| Hit { span: number.span.clone(), strength, loose }));
        }
    };
    let is_in_cents = || setting.label.has_word(&["cents", "cent", "pence", "minor"]);
    look(value, &|number| number.unit != Unit::Money || !is_in_cents());
    if value == 0.0 {
        hits.extend(none_of(prose, &setting.label));
        return hits;
    }
    // Payment systems keep cents without saying so. Then only a sum written with its cents will do.
    let may_be_cents = |number: &Number| number.unit == Unit::Money && number.fractional && value.fract() == 0.0;
    look(value / 100.0, &|number| is_in_cents() || may_be_cents(number) && setting.label.is_about(MONEY));
    if value.abs() <= 1.0 {
        look(value * 100.0, &|number| number.unit == Unit::Percent && (value < 1.0 || setting.label.is_about(SHARE)));
    }
    // A refund of -16.63 is "$16.63 back".
    if value < 0.0 {
        look(-value, &|number| number.unit == Unit::Money || number.fractional);
    }
    hits
}

/// Equal but for the error of scaling a float.
fn is_same(a: f64, b: f64) -> bool {
    (a - b).abs() <= b.abs() * 1e-14
}

fn near<'p>(prose: &'p Prose, value: f64) -> impl Iterator<Item = &'p Number> {
    let reach = value.abs() * MAX_SLACK * 1.1;
    let first = prose.numbers.partition_point(|number| number.value < value - reach);
    let around = prose.numbers[first..].iter().take_while(move |number| number.value <= value + reach);
    let stands_for =
        move |number: &&Number| is_same(number.value, value) || (number.value - value).abs() <= number.slack;
    around.filter(stands_for).take(MAX_PLACES)
}

fn strength(prose: &Prose, number: &Number, label: &Label) -> Option<Strength> {
    let is_named = is_named(prose, &number.span, label);
    let is_small = number.value.abs() <= SMALL && !number.fractional;
    let is_round = number.value % 50.0 == 0.0;
    let is_money = label.is_about(MONEY) && !label.counts();
    match number.unit {
        Unit::Money if is_money && is_round => Some(Strength::Faint),
        Unit::Money if is_money => Some(Strength::Distinct),
        Unit::Money if label.counts() || is_small && label.is_about(!SHARE) => None,
        Unit::Money => Some(if is_small || is_round { Strength::Faint } else { Strength::Distinct }),
        Unit::Percent if is_named || label.is_about(SHARE) => Some(Strength::Plain),
        Unit::Percent if is_money || label.counts() => None,
        Unit::Percent => Some(Strength::Faint),
        Unit::Plain if is_small => is_named.then_some(Strength::Plain),
        Unit::Plain if number.value.abs() >= 1000.0 || number.fractional && is_named => Some(Strength::Distinct),
        Unit::Plain if is_named || number.fractional => Some(Strength::Plain),
        // "30 days" is no price.
        Unit::Plain if is_money && counted(prose, &number.span).is_some() => None,
        Unit::Plain => Some(Strength::Faint),
    }
}

/// The word that the number counts, as "baths" in "2 baths".
fn counted(prose: &Prose, span: &Span) -> Option<usize> {
    let next = prose.ahead(span, 1).next()?;
    let is_noun = !GRAMMAR.has(prose.text.word(next)) && !prose.text.is(next, Class::Digits);
    (is_noun && matches!(prose.text.gap(next), "" | " " | "-")).then_some(next)
}

/// Whether the column's name stands with the number: "2 checked bags", "the rating is 4".
fn is_named(prose: &Prose, span: &Span, label: &Label) -> bool {
    let text = &prose.text;
    let is_word = |at: &usize| !text.is(*at, Class::Digits) && numbers::small(text.word(*at)).is_none();
    let nouns: Vec<usize> = prose.ahead(span, 3).take_while(|at| is_word(at) && !GRAMMAR.has(text.word(*at))).collect();
    let measures_time = label.is_about(DURATION) && nouns.iter().any(|&at| TIME_UNITS.has(text.word(at)));
    if measures_time || nouns.iter().any(|&at| prose.names(at, label)) {
        return true;
    }
    // "2 desks and chairs" counts both.
    if nouns.last().is_some_and(|&last| text.word(last + 1) == "and" && prose.names(last + 2, label)) {
        return true;
    }
    let is_unit = |at: usize| MEASURES.has(text.word(at)) || TIME_UNITS.has(text.word(at));
    let reach = match counted(prose, span) {
        // Where it counts something else, only a name just before it will do.
        Some(noun) if !is_unit(noun) => 1,
        // "One" is mostly a pronoun.
        _ if text.word(span.start) == "one" => 2,
        _ => 7,
    };
    prose.behind(span, reach).take_while(is_word).any(|at| prose.names(at, label))
}

/// Zero as people say it: "no open tickets", "doesn't have any bags", "nonstop".
fn none_of(prose: &Prose, label: &Label) -> Vec<Hit> {
    let mut spans = Vec::new();
    for word in ["no", "without", "any", "non"] {
        for span in prose.find(word) {
            if word == "any" && !flag::is_negated(prose, &span) {
                continue;
            }
            let name = prose.ahead(&span, 3).find(|&at| prose.names(at, label));
            spans.extend(name.map(|at| span.start..at + 1));
        }
    }
    if label.is_about(STOPS) {
        spans.extend(prose.find("nonstop").chain(prose.find("direct")));
    }
    spans.into_iter().map(|span| Hit { span, strength: Strength::Plain, loose: false }).collect()
}
