//! Kafka Connect schemas: each column's type and encoding.

use std::collections::HashMap;
use std::sync::Arc;

use driftline_core::{ColumnType, Value};
use parking_lot::RwLock;

use crate::json::{Json, Object};
use crate::values::{Codec, Unit, Wire};

/// The cache starts over when its schemas' texts pass this size.
const MAX_CACHED_BYTES: usize = 8 << 20;

/// The columns of a row or a key.
#[derive(Debug)]
pub(super) struct Schema(HashMap<String, Field>);

#[derive(Debug)]
pub(super) struct Field {
    /// `None` for a type that has no counterpart here, such as a geometry.
    pub declared: Option<ColumnType>,
    wire: Wire,
    pub default: Option<Value>,
    /// The connector masks the column, or cuts it off: a value of this many characters or more may not be its own.
    garbled_from: Option<usize>,
}

impl Schema {
    pub fn field(&self, column: &str) -> Option<&Field> {
        self.0.get(column)
    }

    /// An envelope's schema gives its row's columns; any other structure gives its own.
    fn parse(json: Json) -> Option<Self> {
        let own = fields(&json.object()?)?;
        let row = own.iter().find(|field| matches!(field.text("field").as_deref(), Some("after" | "before")));
        let columns = row.and_then(fields).unwrap_or(own);
        let columns = columns.iter().map(|field| Some((field.text("field")?.into_owned(), Field::parse(field)?)));
        columns.collect::<Option<_>>().map(Self)
    }
}

fn fields<'a>(structure: &Object<'a>) -> Option<Vec<Object<'a>>> {
    structure.get("fields")?.items()?.into_iter().map(Json::object).collect()
}

impl Field {
    fn parse(field: &Object) -> Option<Self> {
        let (mut declared, wire) = if field.text("type")? == "array" {
            let (element, wire) = scalar(&field.get("items")?.object()?).unzip();
            (element.map(|element| ColumnType::Array(Box::new(element))), wire)
        } else {
            scalar(field).unzip()
        };
        // Present if the connector is set to propagate source types.
        let sql = parameter(field, "__debezium.source.column.type").and_then(|name| name.parse().ok());
        declared = declared.map(|declared| refined(&declared, sql.as_ref()));
        let default = field.get("default").and_then(|default| Value::parse(default.spelling()).ok());
        let masked = parameter(field, "masked").filter(|flag| flag == "true").map(|_| 0);
        let garbled_from = masked.or_else(|| parameter(field, "truncateLength")?.parse().ok());
        Some(Self { declared, wire: wire.unwrap_or(Wire::Plain), default, garbled_from })
    }
}

fn parameter(field: &Object, name: &str) -> Option<String> {
    Some(field.get("parameters")?.object()?.text(name)?.into_owned())
}

fn scalar(field: &Object) -> Option<(ColumnType, Wire)> {
    use ColumnType::*;
    let name = field.text("name").unwrap_or_default();
    let logical = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."]
        .iter()
        .find_map(|package| name.strip_prefix(package));
    let plain = |ty| (ty, Wire::Plain);
    Some(match (logical.unwrap_or_default(), &*field.text("type")?) {
        ("Decimal", _) => {
            let scale = parameter(field, "scale")?.parse().ok()?;
            (Decimal { scale: Some(scale) }, Wire::Unscaled { scale })
        }
        ("VariableScaleDecimal", _) => plain(Decimal { scale: None }),
        ("Date" | "IsoDate" | "StructuredDate", _) => plain(Date),
        ("Time", _) => (Time { precision: 3 }, Wire::Count(Unit::Millis)),
        ("MicroTime" | "IsoTime" | "StructuredTime", _) => (Time { precision: 6 }, Wire::Count(Unit::Micros)),
        ("NanoTime", _) => (Time { precision: 9 }, Wire::Count(Unit::Nanos)),
        ("ZonedTime" | "StructuredZonedTime", _) => plain(TimeTz),
        ("Timestamp", _) => (Timestamp { precision: 3 }, Wire::Count(Unit::Millis)),
        ("MicroTimestamp" | "IsoTimestamp" | "StructuredTimestamp", _) => {
            (Timestamp { precision: 6 }, Wire::Count(Unit::Micros))
        }
        ("NanoTimestamp", _) => (Timestamp { precision: 9 }, Wire::Count(Unit::Nanos)),
        ("ZonedTimestamp" | "StructuredZonedTimestamp", _) => plain(TimestampTz),
        ("MicroDuration" | "Interval" | "StructuredDuration", _) => (Interval, Wire::Count(Unit::Micros)),
        ("NanoDuration", _) => (Interval, Wire::Count(Unit::Nanos)),
        ("Json", _) | (_, "map") => plain(Json),
        ("Uuid", _) => plain(Uuid),
        ("Bits", _) => (Bits, Wire::Bytes),
        (_, "boolean") => plain(Boolean),
        (_, "int8" | "int16" | "int32" | "int64") => plain(Integer),
        (_, "float" | "double" | "float32" | "float64") => plain(Float),
        (_, "string") => plain(Text),
        (_, "bytes") => (Bytes, Wire::Bytes),
        _ => return None,
    })
}

/// The schema's type, unless it is only the carrier that some connector setting uses for the `known` one. Any other
/// disagreement means that the column was altered, and the event knows best.
fn refined(declared: &ColumnType, known: Option<&ColumnType>) -> ColumnType {
    use ColumnType::*;
    match (declared, known) {
        (Array(element), Some(Array(known))) => Array(Box::new(refined(element, Some(known)))),
        (Text, Some(Boolean | Integer | Unsigned64 | Float | Bits | Array(_))) => Text,
        (Text, Some(known)) | (Float, Some(known @ Decimal { .. })) | (Integer, Some(known @ Unsigned64)) => {
            known.clone()
        }
        _ => declared.clone(),
    }
}

/// How to read a column, given what the event's schema and the catalog say of it.
pub(super) fn codec(field: Option<&Field>, known: Option<&ColumnType>) -> Codec {
    let (ty, wire) = match field {
        Some(field) => (field.declared.as_ref().map(|declared| refined(declared, known)), field.wire),
        None => (known.cloned(), Wire::Unstated),
    };
    let element = match &ty {
        Some(ColumnType::Array(element)) => Some(&**element),
        other => other.as_ref(),
    };
    let maybe_binary = match element {
        None | Some(ColumnType::Bytes) => true,
        Some(ColumnType::Text) => known.is_none(),
        Some(_) => false,
    };
    let rounds = field.is_some_and(|field| rounds(field.declared.as_ref(), known));
    Codec { ty, wire, maybe_binary, rounds, garbled_from: field.and_then(|field| field.garbled_from) }
}

/// Whether the event's type may hold less than the column's. One that has no counterpart here is not known not to.
fn rounds(declared: Option<&ColumnType>, known: Option<&ColumnType>) -> bool {
    use ColumnType::*;
    match (declared, known) {
        (None, _) | (Some(Float), Some(Decimal { .. })) => true,
        (Some(Array(element)), Some(Array(known))) => rounds(Some(element), Some(known)),
        (
            Some(Time { precision } | Timestamp { precision }),
            Some(Time { precision: own } | Timestamp { precision: own }),
        ) => precision < own,
        _ => false,
    }
}

/// Parsed schemas by their text. Every record repeats its schema, and few are distinct.
#[derive(Default)]
pub(super) struct Schemas(RwLock<Cached>);

#[derive(Default)]
struct Cached {
    by_text: HashMap<Box<str>, Arc<Schema>>,
    bytes: usize,
}

impl Schemas {
    pub fn get(&self, json: Json) -> Option<Arc<Schema>> {
        let text = json.spelling();
        if let Some(schema) = self.0.read().by_text.get(text) {
            return Some(schema.clone());
        }
        let schema = Arc::new(Schema::parse(json)?);
        let mut cached = self.0.write();
        if cached.bytes + text.len() > MAX_CACHED_BYTES {
            *cached = Cached::default();
        }
        cached.bytes += text.len();
        cached.by_text.insert(text.into(), schema.clone());
        Some(schema)
    }
}
