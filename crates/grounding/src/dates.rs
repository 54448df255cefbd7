//! Reads the days that a text speaks of: `March 8th`, `the 8th`, `3/8/2019`, `next Friday`.

use jiff::ToSpan;
use jiff::civil::{Date, Weekday};

use crate::lexicon::GRAMMAR;
use crate::numbers;
use crate::text::{Class, Span, Text};

#[derive(Clone, Debug)]
pub struct Day {
    pub span: Span,
    pub meaning: Meaning,
    /// The words can hardly be anything but a date.
    pub sure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Any date with the parts that were given.
    Parts { year: Option<i32>, month: Option<i32>, day: Option<i32> },
    /// Counted from the day of writing.
    Exactly(Date),
    /// That day of the week, between so many days from the day of writing. People differ on "next Friday".
    Weekday { weekday: Weekday, from: i32, to: i32 },
}

pub fn read(text: &Text, today: Date) -> Vec<Day> {
    let mut days = Vec::new();
    let mut at = 0;
    while at < text.len() {
        let count = days.len();
        if !text.is_glued(at) {
            in_figures(text, at, &mut days);
        }
        if days.len() == count && !text.is_glued(at) {
            let day = month_first(text, at).or_else(|| day_first(text, at));
            days.extend(day.or_else(|| relative(text, at, today)).or_else(|| weekday(text, at)));
        }
        at = days.get(count).map_or(at + 1, |day| day.span.end);
    }
    // In "Friday, March 8th" the date says which Friday.
    let starts: Vec<usize> = days.iter().map(|day| day.span.start).collect();
    let precedes_date = |end: usize| starts.binary_search(&end).is_ok() || starts.binary_search(&(end + 1)).is_ok();
    days.retain(|day| !matches!(day.meaning, Meaning::Weekday { .. }) || !precedes_date(day.span.end));
    days
}

fn parts(span: Span, year: Option<i32>, month: Option<i32>, day: Option<i32>) -> Day {
    Day { span, meaning: Meaning::Parts { year, month, day }, sure: true }
}

/// `2019-03-08`, `2019年3月8日`, and `3/8/19` or `3/8` in both orders.
fn in_figures(text: &Text, at: usize, days: &mut Vec<Day>) {
    let Some(first) = text.integer(at) else { return };
    let mut add = |length: usize, year: Option<i32>, month: i32, day: i32| {
        if (1..=12).contains(&month) && (1..=31).contains(&day) {
            days.push(parts(at..at + length, year, Some(month), Some(day)));
        }
    };
    let has_day_sign = |at: usize| usize::from(matches!(text.spelling(at), "日" | "일"));
    match (text.spelling(at + 1), text.integer(at + 2), text.spelling(at + 3), text.integer(at + 4)) {
        ("年" | "년", Some(month), "月" | "월", Some(day)) => {
            return add(5 + has_day_sign(at + 5), Some(first), month, day);
        }
        ("月" | "월", Some(day), ..) => return add(3 + has_day_sign(at + 3), None, first, day),
        _ => {}
    }
    let separator = text.gap(at + 1);
    let Some(second) = text.integer(at + 1).filter(|_| matches!(separator, "/" | "-" | ".")) else { return };
    let third = text.integer(at + 2).filter(|_| text.gap(at + 2) == separator);
    let (length, year) = match third {
        Some(day) if first > 999 => return add(3, Some(first), second, day),
        Some(year) if year > 999 => (3, Some(year)),
        Some(year) if text.word(at + 2).len() == 2 => (3, Some(year + if year < 50 { 2000 } else { 1900 })),
        None if separator == "/" => (2, None),
        _ => return,
    };
    add(length, year, first, second);
    if first != second {
        add(length, year, second, first);
    }
    // "4/5" is as likely a rating.
    for day in days.iter_mut().rev().take_while(|day| day.span.start == at) {
        day.sure = year.is_some();
    }
}

fn month(word: &str) -> Option<i32> {
    const MONTHS: [&str; 12] = [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ];
    let is_named = |name: &&str| *name == word || (word.len() == 3 || word == "sept") && name.starts_with(word);
    MONTHS.iter().position(is_named).map(|place| place as i32 + 1)
}

fn ordinal_word(word: &str) -> Option<i32> {
    match word {
        "first" => Some(1),
        "second" => Some(2),
        "third" => Some(3),
        "fifth" => Some(5),
        "eighth" => Some(8),
        "ninth" => Some(9),
        "twelfth" => Some(12),
        "twentieth" => Some(20),
        "thirtieth" => Some(30),
        _ => numbers::small(word.strip_suffix("th")?),
    }
}

/// `8th` or `twenty-first`, and the token after it.
fn ordinal(text: &Text, at: usize) -> Option<(i32, usize)> {
    let next = text.word(at + 1);
    if let Some(day) = text.integer(at) {
        return (matches!(next, "st" | "nd" | "rd" | "th") && text.is_glued(at + 1)).then_some((day, at + 2));
    }
    match text.word(at) {
        "twenty" => Some((20 + ordinal_word(next)?, at + 2)),
        "thirty" => Some((30 + ordinal_word(next)?, at + 2)),
        word => Some((ordinal_word(word)?, at + 1)),
    }
}

fn day_of_month(text: &Text, at: usize) -> Option<(i32, usize)> {
    let is_hour = text.gap(at + 1) == ":" && text.is(at + 1, Class::Digits);
    let bare = || text.integer(at).filter(|_| !text.is_glued(at + 1) && !is_hour).map(|day| (day, at + 1));
    ordinal(text, at).or_else(bare).filter(|(day, _)| (1..=31).contains(day))
}

fn year(text: &Text, at: usize) -> Option<i32> {
    text.integer(at).filter(|year| (1900..2200).contains(year) && matches!(text.gap(at), " " | ", " | "," | "-"))
}

/// `March 8th, 2019`, `March 2019` or `in March`.
fn month_first(text: &Text, at: usize) -> Option<Day> {
    let month = Some(month(text.word(at))?);
    let next = at + 1 + usize::from(text.word(at + 1) == "the");
    if let Some((day, end)) = day_of_month(text, next).filter(|_| matches!(text.gap(at + 1), " " | ". " | "-")) {
        let year = year(text, end);
        return Some(parts(at..end + usize::from(year.is_some()), year, month, Some(day)));
    }
    if let Some(year) = year(text, at + 1) {
        return Some(parts(at..at + 2, Some(year), month, None));
    }
    matches!(text.before(at, 1), "in" | "since" | "until" | "by").then(|| parts(at..at + 1, None, month, None))
}

/// `8 March 2019`, `8th of March` or `the 8th`.
fn day_first(text: &Text, at: usize) -> Option<Day> {
    let (day, end) = day_of_month(text, at)?;
    let next = end + usize::from(text.word(end) == "of");
    let is_verb = text.spelling(next) == "may" && next == end && year(text, next + 1).is_none();
    if let Some(month) = month(text.word(next)).filter(|_| !is_verb && matches!(text.gap(end), " " | "-" | ". ")) {
        let year = year(text, next + 1);
        return Some(parts(at..next + 1 + usize::from(year.is_some()), year, Some(month), Some(day)));
    }
    ordinal(text, at)?;
    if text.word(end) == "of" && text.word(end + 2) == "month" {
        return Some(parts(at..end + 3, None, None, Some(day)));
    }
    // "The 8th floor" and "the first is cheaper" are no dates.
    let ends_phrase = text.gap(end) != " " || GRAMMAR.has(text.word(end));
    let is_dated = text.is(at, Class::Digits) || matches!(text.before(at, 2), "on" | "by" | "until");
    let has_article = matches!(text.before(at, 1), "the" | "on");
    (has_article && ends_phrase && is_dated).then(|| parts(at..end, None, None, Some(day)))
}

fn relative(text: &Text, at: usize, today: Date) -> Option<Day> {
    let (days, length) = match [text.word(at), text.word(at + 1), text.word(at + 2)] {
        ["day", "after", "tomorrow"] => (2, 3),
        ["day", "before", "yesterday"] => (-2, 3),
        ["today" | "tonight", ..] => (0, 1),
        ["tomorrow", ..] => (1, 1),
        ["yesterday", ..] => (-1, 1),
        ["in", count, unit] => (days_in(count, unit)?, 3),
        [count, unit, "ago"] => (-days_in(count, unit)?, 3),
        _ => return None,
    };
    let date = today.checked_add(days.days()).ok()?;
    Some(Day { span: at..at + length, meaning: Meaning::Exactly(date), sure: false })
}

fn days_in(count: &str, unit: &str) -> Option<i32> {
    let length = match unit {
        "day" | "days" => 1,
        "week" | "weeks" => 7,
        _ => return None,
    };
    let count = if count == "a" { 1 } else { count.parse::<u8>().ok().map(i32::from).or(numbers::small(count))? };
    Some(count * length)
}

fn weekday(text: &Text, at: usize) -> Option<Day> {
    let weekday = match text.word(at) {
        "monday" => Weekday::Monday,
        "tuesday" => Weekday::Tuesday,
        "wednesday" => Weekday::Wednesday,
        "thursday" => Weekday::Thursday,
        "friday" => Weekday::Friday,
        "saturday" => Weekday::Saturday,
        "sunday" => Weekday::Sunday,
        _ => return None,
    };
    let (from, to) = match (text.before(at, 1), text.word(at + 1)) {
        ("next", _) | (_, "next") => (1, 13),
        ("last", _) | (_, "last") => (-13, -1),
        _ => (-6, 7),
    };
    Some(Day { span: at..at + 1, meaning: Meaning::Weekday { weekday, from, to }, sure: false })
}
