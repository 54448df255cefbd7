//! A field's value, as canonical JSON text.
//!
//! Canonical means that equal values have equal text: object keys are sorted, there is no white space, and a number
//! has one spelling, reached without passing through a float. Comparing, digesting and serving a value are then all
//! operations on bytes.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;
use serde_json::value::RawValue;

/// Beyond this many padding zeros a number keeps an exponent, so that `1e999999999` stays small.
const MAX_ZEROS: i64 = 400;

#[derive(Clone)]
pub struct Value(Arc<RawValue>);

impl Value {
    pub fn null() -> Self {
        Self(RawValue::NULL.to_owned().into())
    }

    pub fn text(text: &str) -> Self {
        Self::of_raw(serde_json::value::to_raw_value(text))
    }

    /// An exact number from its decimal spelling, which may have an exponent.
    pub fn number(spelling: &str) -> Option<Self> {
        canonical_number(spelling).map(Self::of_canonical)
    }

    pub fn array(items: &[Value]) -> Self {
        Self::of_raw(serde_json::value::to_raw_value(items))
    }

    /// Parses any JSON text.
    pub fn parse(json: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str::<Json>(json).map(|json| Self::from(&json))
    }

    pub fn as_json(&self) -> &str {
        self.0.get()
    }

    pub fn to_json(&self) -> Json {
        serde_json::from_str(self.as_json()).unwrap_or(Json::Null)
    }

    pub fn is_null(&self) -> bool {
        self.as_json() == "null"
    }

    pub fn is_number(&self) -> bool {
        self.as_json().starts_with(|c: char| c == '-' || c.is_ascii_digit())
    }

    pub fn as_text(&self) -> Option<String> {
        self.as_json().starts_with('"').then(|| serde_json::from_str(self.as_json()).ok()).flatten()
    }

    /// Equality for a value that a caller typed, who may spell an instant in another zone or precision.
    pub fn means(&self, other: &Value) -> bool {
        self == other || self.instant().is_some_and(|instant| Some(instant) == other.instant())
    }

    /// Text that is equal for values that mean the same.
    pub fn meaning(&self) -> std::borrow::Cow<'_, str> {
        let may_be_instant = self.as_json().as_bytes().get(1).is_some_and(u8::is_ascii_digit);
        let instant = if may_be_instant { self.instant() } else { None };
        instant.map_or(self.as_json().into(), |instant| instant.to_string().into())
    }

    /// Orders two numbers or two instants, as a version column holds.
    pub fn version_order(&self, other: &Value) -> Option<std::cmp::Ordering> {
        if self.is_number() && other.is_number() {
            let number = |value: &Value| value.as_json().parse::<bigdecimal::BigDecimal>().ok();
            return Some(number(self)?.cmp(&number(other)?));
        }
        Some(self.instant()?.cmp(&other.instant()?))
    }

    fn instant(&self) -> Option<jiff::Timestamp> {
        self.as_text()?.parse().ok()
    }

    fn of_canonical(json: String) -> Self {
        Self::of_raw(RawValue::from_string(json))
    }

    fn of_raw(raw: serde_json::Result<Box<RawValue>>) -> Self {
        Self(raw.expect("canonical text is JSON").into())
    }
}

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        let mut text = String::new();
        write_canonical(json, &mut text);
        Self::of_canonical(text)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::of_canonical(flag.to_string())
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::of_canonical(number.to_string())
    }
}

fn write_canonical(json: &Json, out: &mut String) {
    match json {
        Json::Number(number) => match canonical_number(number.as_str()) {
            Some(text) => out.push_str(&text),
            None => out.push_str(number.as_str()),
        },
        Json::Array(items) => {
            out.push('[');
            for (n, item) in items.iter().enumerate() {
                out.push_str(if n > 0 { "," } else { "" });
                write_canonical(item, out);
            }
            out.push(']');
        }
        Json::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|(name, _)| *name);
            out.push('{');
            for (n, (name, member)) in members.into_iter().enumerate() {
                out.push_str(if n > 0 { "," } else { "" });
                out.push_str(Value::text(name).as_json());
                out.push(':');
                write_canonical(member, out);
            }
            out.push('}');
        }
        scalar => out.push_str(&scalar.to_string()),
    }
}

pub(crate) fn canonical_number(spelling: &str) -> Option<String> {
    let (sign, rest) = match spelling.strip_prefix('-') {
        Some(rest) => ("-", rest),
        None => ("", spelling.strip_prefix('+').unwrap_or(spelling)),
    };
    let (mantissa, exponent) = match rest.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, i64::from(exponent.parse::<i32>().ok()?)),
        None => (rest, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let padded = all.trim_start_matches('0');
    let digits = padded.trim_end_matches('0');
    if digits.is_empty() {
        return Some("0".into());
    }
    // The number is `digits` times ten to this power.
    let power = exponent - fraction.len() as i64 + (padded.len() - digits.len()) as i64;
    let point = digits.len() as i64 + power;
    let zeros = |count: i64| "0".repeat(count as usize);
    Some(match power {
        0..=MAX_ZEROS => [sign, digits, &zeros(power)].concat(),
        ..0 if point > 0 => [sign, &digits[..point as usize], ".", &digits[point as usize..]].concat(),
        ..0 if -point <= MAX_ZEROS => [sign, "0.", &zeros(-point), digits].concat(),
        _ => format!("{sign}{digits}e{power}"),
    })
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.as_json() == other.as_json()
    }
}

impl Eq for Value {}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_json())
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { self.0.serialize(serializer) } else { self.as_json().serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return Json::deserialize(deserializer).map(|json| Self::from(&json));
        }
        let raw = RawValue::from_string(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)?;
        Ok(Self(raw.into()))
    }
}

/// For an optional field where JSON `null` is a value: use with `#[serde(default, deserialize_with = …)]`.
pub fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_one_spelling_and_keeps_every_digit() {
        for (given, canonical) in [
            ("60.0", "60"),
            ("6e1", "60"),
            ("-0.00", "0"),
            ("1.50", "1.5"),
            ("12E-4", "0.0012"),
            ("9007199254740993.000000000000000001", "9007199254740993.000000000000000001"),
            ("10e999999", "1e1000000"),
        ] {
            assert_eq!(Value::parse(given).unwrap().as_json(), canonical);
        }
        assert_eq!(Value::number("NaN"), None);
    }

    #[test]
    fn key_order_and_white_space_do_not_matter() {
        assert_eq!(Value::parse(r#"{"b": [1.0, "é"], "a": null}"#).unwrap().as_json(), r#"{"a":null,"b":[1,"é"]}"#);
    }

    #[test]
    fn a_caller_may_spell_an_instant_in_another_zone() {
        assert!(Value::text("2025-07-25T02:00:00Z").means(&Value::text("2025-07-24T19:00:00.000-07:00")));
        assert!(!Value::text("60").means(&Value::from(60)));
    }
}
