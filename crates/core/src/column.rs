//! Column types, and the one spelling of each that readers and feeds share.

use std::str::FromStr;

use base64::Engine;
use serde::{Deserialize, Serialize};

use crate::Value;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ColumnType {
    Boolean,
    Integer,
    /// MySQL's `bigint unsigned`, whose upper half arrives negative.
    Unsigned64,
    /// With no scale, each value has its own.
    Decimal {
        scale: Option<i32>,
    },
    Float,
    Text,
    Uuid,
    Date,
    Time {
        precision: u8,
    },
    /// Served as a time in UTC.
    TimeTz,
    /// With no zone; read as UTC.
    Timestamp {
        precision: u8,
    },
    TimestampTz,
    /// Served as microseconds, a month being 365.25 / 12 days, since that is all a default feed carries.
    Interval,
    Json,
    Bytes,
    /// `bit(n)` for n above 1, served as an integer.
    Bits,
    Array(Box<ColumnType>),
}

impl ColumnType {
    /// Whether a feed with no schemas spells values of this type as a reader does.
    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Boolean | Self::Integer | Self::Text | Self::Uuid)
    }

    /// Whether a feed that declares this type spells values as a reader of a column of type `own` does.
    pub fn spells_like(&self, own: &Self) -> bool {
        match (self, own) {
            (Self::Array(element), Self::Array(own)) => element.spells_like(own),
            (Self::Time { precision }, Self::Time { precision: own })
            | (Self::Timestamp { precision }, Self::Timestamp { precision: own }) => precision >= own,
            _ => std::mem::discriminant(self) == std::mem::discriminant(own),
        }
    }

    /// Whether only NULL arrives as null. A decimal's NaN and infinities do too, as do MySQL's zero dates.
    pub fn has_one_null(&self) -> bool {
        !matches!(self, Self::Decimal { .. } | Self::Date | Self::Timestamp { .. } | Self::TimestampTz)
    }
}

impl FromStr for ColumnType {
    type Err = String;

    /// Reads a SQL type name, such as `decimal(12,2)`, `timestamp(3) with time zone` or `text[]`.
    fn from_str(sql: &str) -> Result<Self, String> {
        let unknown =
            || format!("{sql:?} is not a known type; use a SQL name such as text, bigint, decimal(12,2) or date");
        let lower = sql.trim().to_ascii_lowercase();
        if let Some(element) = lower.strip_suffix("[]") {
            return Ok(Self::Array(Box::new(element.parse().map_err(|_| unknown())?)));
        }
        let (words, arguments) = match lower.split_once('(') {
            Some((head, rest)) => {
                let (arguments, tail) = rest.rsplit_once(')').ok_or_else(unknown)?;
                (format!("{head} {tail}"), arguments)
            }
            None => (lower.clone(), ""),
        };
        let name = words.split_whitespace().collect::<Vec<_>>().join(" ");
        let argument = |n: usize| match arguments.split(',').nth(n).map(str::trim) {
            None | Some("") => Ok(None),
            Some(text) => text.parse::<i16>().map(|number| Some(i32::from(number))).map_err(|_| unknown()),
        };
        let precision = |default: u8| Ok::<_, String>(argument(0)?.map_or(default, |digits| digits.clamp(0, 9) as u8));
        Ok(match name.strip_suffix(" unsigned").unwrap_or(&name) {
            "bigint" if name.ends_with("unsigned") => Self::Unsigned64,
            "boolean" | "bool" => Self::Boolean,
            "bit" if argument(0)?.unwrap_or(1) == 1 => Self::Boolean,
            "bit" | "bit varying" | "varbit" => Self::Bits,
            "tinyint" | "smallint" | "mediumint" | "int" | "integer" | "bigint" | "int2" | "int4" | "int8" | "oid"
            | "smallserial" | "serial" | "bigserial" | "year" => Self::Integer,
            "decimal" | "numeric" | "number" => Self::Decimal { scale: argument(1)?.or(argument(0)?.map(|_| 0)) },
            "money" => Self::Decimal { scale: Some(2) },
            "real" | "float" | "float4" | "float8" | "double" | "double precision" => Self::Float,
            "text" | "string" | "varchar" | "character varying" | "char" | "character" | "bpchar" | "citext"
            | "nchar" | "nvarchar" | "tinytext" | "mediumtext" | "longtext" | "enum" | "set" | "xml" | "inet"
            | "cidr" | "macaddr" => Self::Text,
            "uuid" | "uniqueidentifier" => Self::Uuid,
            "date" => Self::Date,
            "time" | "time without time zone" => Self::Time { precision: precision(6)? },
            "timetz" | "time with time zone" => Self::TimeTz,
            "timestamp" | "timestamp without time zone" => Self::Timestamp { precision: precision(6)? },
            "datetime" => Self::Timestamp { precision: precision(0)? },
            "datetime2" => Self::Timestamp { precision: precision(7)? },
            "timestamptz" | "timestamp with time zone" | "datetimeoffset" => Self::TimestampTz,
            "interval" => Self::Interval,
            "json" | "jsonb" => Self::Json,
            "bytea" | "bytes" | "blob" | "tinyblob" | "mediumblob" | "longblob" | "binary" | "varbinary" => Self::Bytes,
            _ => return Err(unknown()),
        })
    }
}

/// The spellings of values that JSON has no type for.
pub mod spell {
    use super::*;

    pub fn bytes(bytes: &[u8]) -> Value {
        Value::text(&base64::engine::general_purpose::STANDARD.encode(bytes))
    }

    pub fn date(date: jiff::civil::Date) -> Value {
        Value::text(&date.to_string())
    }

    /// RFC 3339 in UTC, with no trailing zeros in the fraction.
    pub fn instant(instant: jiff::Timestamp) -> Value {
        Value::text(&instant.to_string())
    }

    /// `21:35:11.936977`. Hours may pass 23, as in Postgres's `24:00:00` and MySQL's durations.
    pub fn time(nanos: i64) -> Value {
        let sign = if nanos < 0 { "-" } else { "" };
        let (seconds, fraction) = (nanos.unsigned_abs() / 1_000_000_000, nanos.unsigned_abs() % 1_000_000_000);
        let text = format!("{sign}{:02}:{:02}:{:02}.{fraction:09}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        Value::text(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sql_names_parse_with_their_defaults() {
        for (sql, expected) in [
            ("DECIMAL(12, 2)", ColumnType::Decimal { scale: Some(2) }),
            ("numeric(9)", ColumnType::Decimal { scale: Some(0) }),
            ("numeric", ColumnType::Decimal { scale: None }),
            ("timestamp", ColumnType::Timestamp { precision: 6 }),
            ("timestamp(3) with time zone", ColumnType::TimestampTz),
            ("bit(1)", ColumnType::Boolean),
            ("bit(12)", ColumnType::Bits),
            ("tinyint(1)", ColumnType::Integer),
            ("bigint unsigned", ColumnType::Unsigned64),
            ("date[]", ColumnType::Array(Box::new(ColumnType::Date))),
        ] {
            assert_eq!(sql.parse(), Ok(expected), "{sql}");
        }
        assert!("decimal(a,b)".parse::<ColumnType>().is_err());
    }

    #[test]
    fn a_time_drops_only_the_zeros_of_its_fraction() {
        assert_eq!(spell::time(77_711_936_977_000), Value::text("21:35:11.936977"));
        assert_eq!(spell::time(86_400_000_000_000), Value::text("24:00:00"));
    }
}
