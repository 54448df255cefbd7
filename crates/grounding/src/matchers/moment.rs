//! Finds a date, a time of day or a timestamp. Each is compared as its column spells it, with no change of zone.

use jiff::civil::{Date, Time};

use super::{Hit, Setting, Strength};
use crate::dates::{self, Day, Meaning};
use crate::prose::{MAX_PLACES, Prose};
use crate::text::Text;
use crate::times;

#[derive(Clone, Copy)]
pub struct Moment {
    date: Option<Date>,
    /// Since midnight.
    minutes: Option<i32>,
}

pub fn parse(string: &str) -> Option<Moment> {
    if string.len() > 40 || !string.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    in_iso(string).or_else(|| in_prose(string))
}

fn in_iso(string: &str) -> Option<Moment> {
    let minutes = |rest: &str| {
        let time: Time = rest.get(..5).filter(|time| time.contains(':'))?.parse().ok()?;
        Some(i32::from(time.hour()) * 60 + i32::from(time.minute()))
    };
    if string.as_bytes().get(4) != Some(&b'-') {
        let is_time = string.bytes().all(|byte| byte.is_ascii_digit() || b":.Z+".contains(&byte));
        return Some(Moment { date: None, minutes: Some(minutes(string).filter(|_| is_time)?) });
    }
    let date = Some(string.get(..10)?.parse().ok()?);
    match string.get(11..) {
        None => Some(Moment { date, minutes: None }),
        // Midnight is how a timestamp column holds a date.
        Some(rest) => Some(Moment { date, minutes: Some(minutes(rest)?).filter(|minutes| *minutes > 0) }),
    }
}

/// A text column may hold `March 8, 2019` or `5:55 PM`.
fn in_prose(string: &str) -> Option<Moment> {
    let text = Text::new(string);
    let whole = 0..text.len();
    if let Some(clock) = times::read(&text).iter().find(|clock| clock.span == whole && clock.sure) {
        return Some(Moment { date: None, minutes: Some(clock.minutes) });
    }
    let day = dates::read(&text, Date::ZERO).into_iter().find(|day| day.span == whole)?;
    let Meaning::Parts { year: Some(year), month: Some(month), day: Some(day) } = day.meaning else { return None };
    // `1.2.10` is more likely a version.
    if year.to_string().len() > string.split(['.', '-']).map(str::len).max()? {
        return None;
    }
    let date = Date::new(year as i16, month as i8, day as i8).ok()?;
    Some(Moment { date: Some(date), minutes: None })
}

pub fn find(prose: &Prose, moment: Moment, setting: &Setting) -> Vec<Hit> {
    let mut hits = Vec::new();
    if let Some(date) = moment.date {
        let found = prose.days.iter().filter_map(|day| on_day(prose, day, date, setting));
        hits.extend(found.take(MAX_PLACES));
    }
    // A timestamp's time beside some other date is chance.
    let is_other_day = moment.date.is_some() && hits.is_empty() && prose.days.iter().any(|day| day.sure);
    if let Some(minutes) = moment.minutes.filter(|_| !is_other_day) {
        for clock in prose.clocks.iter().filter(|clock| clock.shows(minutes)).take(MAX_PLACES) {
            let strength = if clock.sure { Strength::Plain } else { Strength::Faint };
            hits.push(Hit { span: clock.span.clone(), strength, loose: false });
        }
    }
    hits
}

fn on_day(prose: &Prose, day: &Day, date: Date, setting: &Setting) -> Option<Hit> {
    let hit = |strength: Strength, loose: bool| Some(Hit { span: day.span.clone(), strength, loose });
    let is_named = || prose.cue(&day.span, &setting.label) > 0.0;
    match day.meaning {
        Meaning::Parts { year, month, day: of_month } => {
            let agrees = |given: Option<i32>, part: i16| given.is_none_or(|given| given == i32::from(part));
            if !agrees(year, date.year()) || !agrees(month, date.month().into()) || !agrees(of_month, date.day().into())
            {
                return None;
            }
            match (year, month, of_month) {
                (_, Some(_), Some(_)) if day.sure => hit(Strength::Distinct, false),
                (_, _, Some(_)) => hit(Strength::Plain, false),
                (Some(_), _, None) => hit(Strength::Plain, true),
                (None, _, None) => hit(Strength::Plain, true).filter(|_| is_named()),
            }
        }
        Meaning::Exactly(meant) => hit(Strength::Plain, false).filter(|_| meant == date),
        Meaning::Weekday { weekday, .. } if weekday != date.weekday() => None,
        Meaning::Weekday { from, to, .. } => {
            let days = setting.today.until(date).ok()?.get_days();
            if (from..=to).contains(&days) {
                return hit(Strength::Plain, false);
            }
            // An imported text was said long before it was written here, so a past date's weekday is a faint sign.
            hit(Strength::Faint, true).filter(|_| days < 0)
        }
    }
}
