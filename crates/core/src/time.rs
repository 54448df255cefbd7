//! Instants and durations as the rules use them.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Microseconds since 1970 in UTC. Arithmetic saturates, so no input can wrap it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// Earlier than every real instant.
    pub const NEVER: Self = Self(i64::MIN);

    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1000))
    }

    pub const fn micros(self) -> i64 {
        self.0
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }
}

fn micros_of(duration: Duration) -> i64 {
    i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, micros_of))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(micros_of(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(micros_of(duration)))
    }
}

impl Timestamp {
    /// RFC 3339 in UTC, to the microsecond. A time outside the years 1970 to 9999 is given as the nearest inside.
    fn spelled(self) -> [u8; 27] {
        let instant = jiff::Timestamp::from_microsecond(self.0.max(0)).unwrap_or(jiff::Timestamp::MAX);
        let (time, mut text) = (jiff::tz::Offset::UTC.to_datetime(instant), *b"0000-00-00T00:00:00.000000Z");
        let mut put = |end: usize, mut number: i32| {
            for digit in text[..end].iter_mut().rev().take_while(|digit| digit.is_ascii_digit()) {
                *digit += (number % 10) as u8;
                number /= 10;
            }
        };
        put(4, time.year().into());
        put(7, time.month().into());
        put(10, time.day().into());
        put(13, time.hour().into());
        put(16, time.minute().into());
        put(19, time.second().into());
        put(26, time.subsec_nanosecond() / 1000);
        text
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(str::from_utf8(&self.spelled()).map_err(|_| fmt::Error)?)
    }
}

impl FromStr for Timestamp {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        text.parse::<jiff::Timestamp>()
            .map(|time| Self(time.as_microsecond()))
            .map_err(|_| format!("{text:?} is not an RFC 3339 time such as \"2026-03-04T10:15:02Z\", up to 9999-12-30"))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return serializer.serialize_i64(self.0);
        }
        serializer.serialize_str(str::from_utf8(&self.spelled()).map_err(serde::ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self)
        }
    }
}

/// Reads `250ms`, `5s`, `10m`, `1h30m` or `30d`. A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    if text.trim() == "0" {
        return Ok(Duration::ZERO);
    }
    let relative = jiff::SpanRelativeTo::days_are_24_hours();
    text.trim()
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(relative))
        .ok()
        .and_then(|signed| Duration::try_from(signed).ok())
        .ok_or_else(|| {
            format!("{text:?} is not a duration; write a number and a unit, such as 250ms, 5s, 10m, 1h or 30d")
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_unit_and_cannot_be_negative() {
        assert_eq!(parse_duration("0s"), Ok(Duration::ZERO));
        assert_eq!(parse_duration("1.5s"), Ok(Duration::from_millis(1500)));
        assert_eq!(parse_duration("30d"), Ok(Duration::from_secs(30 * 86_400)));
        assert!(parse_duration("5").is_err());
        assert!(parse_duration("-5s").is_err());
    }

    #[test]
    fn a_time_is_spelled_as_jiff_spells_it() {
        for micros in (0..250_000).map(|n| n * 1_000_000_007_919) {
            let expected = format!("{:.6}", jiff::Timestamp::from_microsecond(micros).unwrap());
            assert_eq!(Timestamp(micros).to_string(), expected);
        }
        assert_eq!(Timestamp::NEVER.to_string(), "1970-01-01T00:00:00.000000Z");
    }

    #[test]
    fn one_instant_in_two_zones_is_equal() {
        assert_eq!("2025-07-25T02:00Z".parse::<Timestamp>().unwrap(), "2025-07-24T19:00-07:00".parse().unwrap());
    }
}
