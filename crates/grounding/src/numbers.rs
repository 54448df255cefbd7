//! Reads the numbers of a text: `$1,204.50`, `1.2k`, `15%`, `twenty-five`.

use crate::text::{Class, Span, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Plain,
    Money,
    Percent,
}

#[derive(Clone, Debug)]
pub struct Number {
    pub span: Span,
    pub value: f64,
    /// How far a value may lie from it and still be what was meant: `1.2k` stands for 1,204.
    pub slack: f64,
    pub unit: Unit,
    /// It was written with a decimal point.
    pub fractional: bool,
}

/// No spelling stands for a value that is further from it than this part of itself.
pub const MAX_SLACK: f64 = 0.05;

pub const CURRENCY_SIGNS: [char; 7] = ['$', '€', '£', '¥', '₹', '₩', '￥'];

pub fn read(text: &Text) -> Vec<Number> {
    let mut numbers = Vec::new();
    let mut at = 0;
    while at < text.len() {
        match in_digits(text, at).or_else(|| in_words(text, at)) {
            Some(number) => {
                at = number.span.end;
                numbers.extend(finish(text, number));
            }
            None => at += 1,
        }
    }
    numbers
}

pub fn is_year(text: &Text, number: &Number) -> bool {
    number.span.len() == 1 && text.word(number.span.start).len() == 4 && !text.gap(number.span.end).starts_with('-')
}

fn in_digits(text: &Text, start: usize) -> Option<Number> {
    if !text.is(start, Class::Digits) {
        return None;
    }
    let mut end = start + 1;
    while text.is(end, Class::Digits) && matches!(text.gap(end), "," | "." | "'" | "\u{a0}" | "\u{202f}") {
        end += 1;
    }
    // "1,204" has no fraction, and "1.204,50" and "12,5" have one.
    let last = end - 1;
    let repeated = last > start + 1 && text.gap(last) == text.gap(last - 1);
    let is_point = text.gap(last) == "." || text.gap(last) == "," && text.word(last).len() != 3;
    let fractional = last > start && is_point && !repeated;
    let whole_end = if fractional { last } else { end };
    let mut spelling: String = (start..whole_end).map(|at| text.word(at)).collect();
    let mut slack = 0.0;
    if fractional {
        spelling.push('.');
        spelling.push_str(text.word(last));
        slack = 0.49 / 10f64.powi(text.word(last).len().min(20) as i32);
    }
    // A version or a network address is passed over whole.
    let is_grouped = (start + 1..whole_end).all(|at| text.word(at).len() == 3 || text.gap(at) == ",");
    let value = if is_grouped { spelling.parse().ok()? } else { f64::NAN };
    Some(Number { span: start..end, value, slack, unit: Unit::Plain, fractional })
}

/// The value of `seven` or `forty`.
pub fn small(word: &str) -> Option<i32> {
    const ONES: [&str; 20] = [
        "zero",
        "one",
        "two",
        "three",
        "four",
        "five",
        "six",
        "seven",
        "eight",
        "nine",
        "ten",
        "eleven",
        "twelve",
        "thirteen",
        "fourteen",
        "fifteen",
        "sixteen",
        "seventeen",
        "eighteen",
        "nineteen",
    ];
    const TENS: [&str; 8] = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];
    let ones = ONES.iter().position(|name| *name == word);
    let tens = || TENS.iter().position(|name| *name == word).map(|place| 20 + 10 * place);
    ones.or_else(tens).map(|value| value as i32)
}

/// A number below a hundred in words, and the token after it.
pub fn below_hundred(text: &Text, at: usize) -> Option<(i32, usize)> {
    let first = small(text.word(at))?;
    match small(text.word(at + 1)) {
        Some(ones @ 1..=9) if first >= 20 && matches!(text.gap(at + 1), " " | "-") => Some((first + ones, at + 2)),
        _ => Some((first, at + 1)),
    }
}

fn scale(word: &str) -> Option<f64> {
    match word {
        "hundred" => Some(1e2),
        "thousand" | "grand" | "千" => Some(1e3),
        "万" => Some(1e4),
        "million" => Some(1e6),
        "billion" => Some(1e9),
        _ => None,
    }
}

fn in_words(text: &Text, start: usize) -> Option<Number> {
    let (first, mut end) = match text.word(start) {
        "a" if scale(text.word(start + 1)).is_some() => (1, start + 1),
        "single" | "once" => (1, start + 1),
        "twice" => (2, start + 1),
        "dozen" => (12, start + 1),
        _ => below_hundred(text, start)?,
    };
    let mut total = 0.0;
    let mut group = f64::from(first);
    while let Some(factor) = scale(text.word(end)) {
        group *= factor;
        if factor > 100.0 {
            total += group;
            group = 0.0;
        }
        end += 1;
        let next = end + usize::from(text.word(end) == "and");
        if let Some((more, after)) = below_hundred(text, next).filter(|_| text.gap(end) == " ") {
            group += f64::from(more);
            end = after;
        }
    }
    let fraction = match [text.word(end), text.word(end + 1), text.word(end + 2)] {
        ["and", "a", "half"] => Some((0.5, 3)),
        ["point", digit, _] => small(digit).map(|digit| (f64::from(digit) / 10.0, 2)),
        _ => None,
    };
    let (part, length) = fraction.unwrap_or_default();
    let value = total + group + part;
    Some(Number { span: start..end + length, value, slack: 0.0, unit: Unit::Plain, fractional: fraction.is_some() })
}

/// Adds the scale, the sign and the unit. Digits that are part of a code are no number.
fn finish(text: &Text, mut number: Number) -> Option<Number> {
    let start = number.span.start;
    let before = text.gap(start);
    let has_currency =
        before.trim_end_matches([' ', '-']).ends_with(CURRENCY_SIGNS) || is_currency(text.before(start, 1));
    if is_in_code(text, &number.span) && !has_currency {
        return None;
    }
    let end = number.span.end;
    let factor = match (text.gap(end), text.word(end)) {
        ("", "k") => Some(1e3),
        ("", "m" | "mm") if has_currency || text.spelling(end) == "M" => Some(1e6),
        ("", "b" | "bn") if has_currency => Some(1e9),
        ("" | " ", word) => scale(word),
        _ => None,
    };
    if let Some(factor) = factor {
        number.value *= factor;
        number.slack = factor * if number.fractional { number.slack } else { 0.49 };
        number.span.end += 1;
    } else if matches!(text.before(start, 1), "about" | "around" | "roughly" | "approximately" | "nearly" | "almost") {
        number.slack = if number.fractional { number.slack } else { 0.99 };
    }
    number.slack = number.slack.min(number.value * MAX_SLACK);

    let end = number.span.end;
    let after = text.gap(end).trim_start_matches([' ', '\u{a0}']);
    let next = if after.is_empty() { text.word(end) } else { "" };
    if after.starts_with(['%', '％']) || matches!(next, "percent" | "pct") || text.spells(end, "percent").is_some() {
        number.unit = Unit::Percent;
    } else if has_currency || is_currency(next) || after.starts_with('€') {
        number.unit = Unit::Money;
    } else if matches!(next, "cent" | "cents") {
        number.unit = Unit::Money;
        number.value /= 100.0;
    }
    let sign = before.trim_end_matches(CURRENCY_SIGNS);
    let has_minus = sign.ends_with(['-', '−']) && (start == 0 || sign.chars().count() > 1);
    if has_minus || matches!(text.before(start, 1), "minus" | "negative") {
        number.value = -number.value;
    }
    number.value.is_finite().then_some(number)
}

fn is_currency(word: &str) -> bool {
    matches!(word, "dollar" | "dollars" | "buck" | "bucks" | "euro" | "euros" | "yen" | "rupees" | "円" | "元")
        || matches!(word, "usd" | "eur" | "gbp" | "cad" | "aud" | "chf" | "jpy" | "inr")
}

/// As in `W17`, `ORD-17`, `555-0142` or `17b4`. A unit may follow, as in `64GB`.
fn is_in_code(text: &Text, span: &Span) -> bool {
    let is_prefix = |at: usize| text.is(at, Class::Digits) || text.spelling(at).chars().all(char::is_uppercase);
    let follows = span.start > 0 && text.gap(span.start) == "-" && is_prefix(span.start - 1);
    let precedes = text.gap(span.end) == "-" && text.is(span.end, Class::Digits);
    let goes_on = text.is_glued(span.end) && (text.is_glued(span.end + 1) || !text.gap(span.end).is_empty());
    let is_times = span.start > 0 && text.spelling(span.start - 1) == "x" && !text.is_glued(span.start - 1);
    follows || precedes || goes_on || text.is_glued(span.start) && !is_times
}
