//! From a column's encoding in a feed to the spelling that a reader gives it.

mod binary;
mod decimal;
mod modes;
pub(crate) mod stand_in;
mod temporal;
#[cfg(test)]
mod tests;

use driftline_core::{Cell, ColumnType, Value};
pub(crate) use modes::{Modes, Survey};
pub(crate) use temporal::Unit;

use crate::json::Json;

/// What a schema says of a value's encoding, beyond what the JSON shows. An array's is that of its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wire {
    /// There is no schema.
    Unstated,
    /// The schema adds nothing to the JSON's own type.
    Plain,
    /// Bytes, which the converter always writes in base64.
    Bytes,
    /// A decimal's digits as a big-endian integer, in base64.
    Unscaled { scale: i32 },
    /// A time as a count of this unit.
    Count(Unit),
}

/// How to read one column.
#[derive(Clone, Debug)]
pub(crate) struct Codec {
    pub ty: Option<ColumnType>,
    pub wire: Wire,
    /// The column may be `bytea`, whose placeholder is encoded like its values.
    pub maybe_binary: bool,
    /// The encoding holds less than the column may, as a double does of a decimal.
    pub rounds: bool,
    /// A value of this many characters or more may have been masked or cut off.
    pub garbled_from: Option<usize>,
}

impl Codec {
    pub fn cell(&self, json: Json, modes: Modes) -> Cell {
        if stand_in::is_placeholder(json, self) {
            return Cell::Placeholder;
        }
        let decoded = match &self.ty {
            _ if self.is_garbled(json) => None,
            Some(ty) => decode(json, ty, self.wire, modes).map(Cell::Typed),
            None => as_it_came(json).map(Cell::Raw),
        };
        // JSON that is too deep, or has half a surrogate pair, can only be kept as text.
        decoded.unwrap_or_else(|| Cell::Invalid(as_it_came(json).unwrap_or_else(|| Value::text(json.spelling()))))
    }

    /// An unchanged out-of-line array of most types arrives as a plain null.
    pub fn null_may_be_placeholder(&self) -> bool {
        matches!(&self.ty, Some(ColumnType::Array(_)))
    }

    /// F13: whether no other value of the column would arrive as this.
    pub fn is_one_to_one(&self, json: Json, modes: Modes) -> bool {
        match &self.ty {
            _ if self.rounds => false,
            // Postgres's decimals have NaN and infinities, and MySQL's dates have zeros. All arrive as null.
            Some(ColumnType::Decimal { .. }) if json.is_null() => modes.binlog,
            Some(ty) if json.is_null() => !modes.binlog || ty.has_one_null(),
            // An element that the connector cannot convert becomes a null.
            Some(ColumnType::Array(_)) | None => {
                !json.items().is_some_and(|items| items.iter().any(|item| item.is_null()))
            }
            Some(_) => true,
        }
    }

    /// Whether this is known not to be the column's value.
    fn is_garbled(&self, json: Json) -> bool {
        if let Some(from) = self.garbled_from {
            return from == 0 || json.text().is_some_and(|text| text.encode_utf16().count() >= from);
        }
        if !matches!(self.ty, Some(ColumnType::Array(_)) | None) {
            return false;
        }
        // An array of arrays arrives as nulls, or as the addresses of Java's own arrays.
        let is_address = |text: &str| text.starts_with('[') && text.contains(";@");
        let is_lost = |item: &Json| item.is_null() || item.text().is_some_and(|text| is_address(&text));
        json.items().is_some_and(|items| !items.is_empty() && items.iter().all(is_lost))
    }
}

fn as_it_came(json: Json) -> Option<Value> {
    match json.text() {
        Some(text) => Some(Value::text(&text)),
        None => json.number::<i64>().map(Value::from).or_else(|| Value::parse(json.spelling()).ok()),
    }
}

fn decode(json: Json, ty: &ColumnType, wire: Wire, modes: Modes) -> Option<Value> {
    if json.is_null() {
        return Some(Value::null());
    }
    let unit = |precision| if let Wire::Count(unit) = wire { unit } else { Unit::of_precision(precision) };
    match ty {
        ColumnType::Boolean => json.spelling().parse::<bool>().ok().map(Value::from),
        ColumnType::Integer => integer(json),
        ColumnType::Unsigned64 => match json.number::<i64>() {
            Some(signed) => Value::number(&signed.cast_unsigned().to_string()),
            // `bigint.unsigned.handling.mode=precise` makes it a decimal.
            None => integer(json).or_else(|| decimal::exact(json, Some(0), Wire::Unscaled { scale: 0 }, None)),
        },
        ColumnType::Decimal { scale } => decimal::exact(json, *scale, wire, modes.decimal),
        ColumnType::Float => decimal::float(json),
        ColumnType::Text => Some(Value::text(&json.text()?)),
        ColumnType::Uuid => Some(Value::text(&uuid::Uuid::try_parse(&json.text()?).ok()?.to_string())),
        ColumnType::Date => temporal::date(json),
        ColumnType::Time { .. } if modes.binlog => temporal::duration(json, unit(6)),
        ColumnType::Time { precision } => temporal::time(json, unit(*precision)),
        ColumnType::TimeTz => temporal::zoned_time(json),
        ColumnType::Timestamp { precision } => temporal::instant(json, Some(unit(*precision))),
        ColumnType::TimestampTz => temporal::instant(json, None),
        ColumnType::Interval => temporal::interval(json, unit(6)),
        // A JSON column comes as a string of JSON; an hstore may come as a map.
        ColumnType::Json => Value::parse(&json.text().unwrap_or(json.spelling().into())).ok(),
        ColumnType::Bytes => binary::bytes(&json.text()?, wire, modes.binary),
        ColumnType::Bits => binary::bits(&json.text()?),
        ColumnType::Array(element) => {
            let items = json.items()?.into_iter().map(|item| decode(item, element, wire, modes));
            Some(Value::array(&items.collect::<Option<Vec<_>>>()?))
        }
    }
}

fn integer(json: Json) -> Option<Value> {
    let exact = || Value::number(json.spelling()).filter(|number| !number.as_json().contains(['.', 'e']));
    json.number::<i64>().map(Value::from).or_else(exact)
}
