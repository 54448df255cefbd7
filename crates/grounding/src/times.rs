//! Reads the times of day in a text: `17:55`, `5:55 pm`, `half past five in the evening`.

use crate::lexicon::GRAMMAR;
use crate::numbers::{self, CURRENCY_SIGNS};
use crate::text::{Class, Span, Text};

const HALF_DAY: i32 = 12 * 60;

#[derive(Clone, Debug)]
pub struct Clock {
    pub span: Span,
    /// Since midnight.
    pub minutes: i32,
    /// The text does not say whether it is before or after noon.
    either_half: bool,
    /// The words can hardly be anything but a time.
    pub sure: bool,
}

impl Clock {
    pub fn shows(&self, minutes: i32) -> bool {
        self.minutes == minutes || self.either_half && self.minutes % HALF_DAY == minutes % HALF_DAY
    }
}

pub fn read(text: &Text) -> Vec<Clock> {
    let mut clocks = Vec::new();
    let mut at = 0;
    while at < text.len() {
        let clock = clock(text, at);
        at = clock.as_ref().map_or(at + 1, |clock| clock.span.end);
        clocks.extend(clock);
    }
    clocks
}

fn clock(text: &Text, start: usize) -> Option<Clock> {
    let follows_date = text.before(start, 1) == "t";
    if text.is_glued(start) && !follows_date || text.gap(start).ends_with(CURRENCY_SIGNS) {
        return None;
    }
    let (offset, hour_at) = offset(text, start).unwrap_or((0, start));
    if let Some(place) = ["midnight", "noon"].iter().position(|name| *name == text.word(hour_at)) {
        let minutes = (place as i32 * HALF_DAY + offset).rem_euclid(2 * HALF_DAY);
        return Some(Clock { span: start..hour_at + 1, minutes, either_half: false, sure: true });
    }
    let hour = text.integer(hour_at).or_else(|| numbers::small(text.word(hour_at))).filter(|hour| *hour < 24)?;
    let (minute, mut end) = minute(text, hour_at).unwrap_or((0, hour_at + 1));
    let mut sure = text.gap(hour_at + 1) == ":" && end > hour_at + 1 || matches!(text.word(start), "half" | "quarter");
    if let Some(span) = text.spells(end, "oclock") {
        end = span.end;
        sure = true;
    }
    let leading = || half_of(text.before(start, 1)).filter(|_| text.gap(start) == " ").map(|half| (half, end));
    let half = half_after(text, end).or_else(leading).filter(|_| hour <= 12);
    let hour = match half {
        // Twelve at night is midnight, and two at night is not in the afternoon.
        Some((Half::Night, _)) if hour == 12 || hour < 5 => hour % 12,
        Some((Half::Morning, _)) => hour % 12,
        Some(_) => hour % 12 + 12,
        None => hour,
    };
    let ends_phrase = !text.is_glued(end) && (text.gap(end) != " " || GRAMMAR.has(text.word(end)));
    let follows_at = text.before(start, 1) == "at" && ends_phrase && !text.gap(end).starts_with('%');
    if !sure && half.is_none() && !follows_at {
        return None;
    }
    Some(Clock {
        span: start..half.map_or(end, |(_, end)| end),
        minutes: (hour * 60 + minute + offset).rem_euclid(2 * HALF_DAY),
        either_half: half.is_none() && hour <= 12 && !text.word(hour_at).starts_with('0'),
        sure: sure || half.is_some(),
    })
}

/// The minutes of `half past` or `ten to`, and where the hour is.
fn offset(text: &Text, at: usize) -> Option<(i32, usize)> {
    let (minutes, end) = match text.word(at) {
        "half" => (30, at + 1),
        "quarter" => (15, at + 1),
        _ => numbers::below_hundred(text, at).or_else(|| Some((text.integer(at)?, at + 1)))?,
    };
    let has_unit = text.word(end) == "minutes";
    let end = end + usize::from(has_unit);
    // "5 to 6 pm" is a range.
    let may_precede = has_unit || !text.is(at, Class::Digits);
    match text.word(end) {
        "past" if minutes < 60 => Some((minutes, end + 1)),
        "to" | "till" if minutes < 30 && minutes % 5 == 0 && may_precede => Some((-minutes, end + 1)),
        _ => None,
    }
}

/// The minutes that follow an hour, and the token after them and any seconds.
fn minute(text: &Text, hour_at: usize) -> Option<(i32, usize)> {
    let at = hour_at + 1;
    if !text.is(hour_at, Class::Digits) {
        return numbers::below_hundred(text, at).filter(|(minute, _)| (10..60).contains(minute));
    }
    let is_pair = |at: usize| text.word(at).len() == 2 && text.integer(at).is_some_and(|value| value < 60);
    if !is_pair(at) || !matches!(text.gap(at), ":" | ".") {
        return None;
    }
    let has_seconds = text.gap(at + 1) == ":" && is_pair(at + 1);
    Some((text.integer(at)?, at + 1 + usize::from(has_seconds)))
}

#[derive(Clone, Copy)]
enum Half {
    Morning,
    Afternoon,
    Night,
}

fn half_of(word: &str) -> Option<Half> {
    match word {
        "morning" => Some(Half::Morning),
        "afternoon" | "evening" => Some(Half::Afternoon),
        "night" | "tonight" => Some(Half::Night),
        _ => None,
    }
}

/// `pm`, `p.m.` or `in the evening`, and the token after it.
fn half_after(text: &Text, at: usize) -> Option<(Half, usize)> {
    if !matches!(text.gap(at), "" | " " | "\u{a0}" | "\u{202f}") {
        return None;
    }
    match [text.word(at), text.word(at + 1), text.word(at + 2)] {
        ["am", ..] => Some((Half::Morning, at + 1)),
        ["pm", ..] => Some((Half::Afternoon, at + 1)),
        ["a", "m", _] => Some((Half::Morning, at + 2)),
        ["p", "m", _] => Some((Half::Afternoon, at + 2)),
        ["in", "the", part] => Some((half_of(part)?, at + 3)),
        ["at" | "this", part, _] => Some((half_of(part)?, at + 2)),
        _ => None,
    }
}
