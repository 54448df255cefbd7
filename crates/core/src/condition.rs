//! A test on a field's value: `status != "open"`.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Judged, Name, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    pub op: Comparison,
    pub value: Value,
}

/// The last four compare numbers, dates or instants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Comparison {
    #[serde(rename = "==")]
    Equal,
    #[serde(rename = "!=")]
    Unequal,
    #[serde(rename = "<=")]
    AtMost,
    #[serde(rename = ">=")]
    AtLeast,
    #[serde(rename = "<")]
    Below,
    #[serde(rename = ">")]
    Above,
}

impl Comparison {
    /// Whether it holds for a left side that stands so to the right.
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::AtMost => order.is_le(),
            Self::AtLeast => order.is_ge(),
            Self::Below => order.is_lt(),
            Self::Above => order.is_gt(),
        }
    }
}

impl Condition {
    /// What [`Condition::parse`] takes, for error messages.
    pub const FORM: &str = r#"a field, one of == != < <= > >=, and a JSON value: status != "open""#;

    /// Reads a field, a comparison and a JSON value.
    pub fn parse(text: &str) -> Option<(Name, Self)> {
        let (field, rest) = text.split_at(text.find(['=', '!', '<', '>'])?);
        let value = rest.trim_start_matches(['=', '!', '<', '>']);
        let op = serde_json::from_value(rest[..rest.len() - value.len()].into()).ok()?;
        Some((field.trim().into(), Self { op, value: Value::parse(value).ok()? })).filter(|_| !field.trim().is_empty())
    }

    /// `None` if there is no value, or it cannot be compared.
    pub fn is_met(&self, judged: &Judged<Value>) -> Option<bool> {
        let as_instant = |date: &Value| Some(Value::text(&format!("{}T00:00:00Z", date.as_text()?)));
        let order = || {
            let value = judged.value.as_ref()?;
            value.version_order(&self.value).or_else(|| as_instant(value)?.version_order(&as_instant(&self.value)?))
        };
        match self.op {
            Comparison::Equal => judged.agrees_with(&self.value),
            Comparison::Unequal => judged.agrees_with(&self.value).map(|equal| !equal),
            op => order().map(|order| op.accepts(order)),
        }
    }
}
