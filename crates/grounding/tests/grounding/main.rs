//! The matcher through its public functions.

mod ids;
mod properties;
mod records;
mod values;

use driftline_core::{Timestamp, Value};
use driftline_grounding::{Field, Record, Role, stated};
use serde_json::Value as Json;

/// Wednesday, 11 June 2025, at noon.
const WRITTEN: Timestamp = Timestamp::from_millis(1_749_643_200_000);

fn record(kind: &str, id: &str, role: Role, parents: &[usize], columns: Json) -> Record {
    let field = |(name, value): (&String, &Json)| Field {
        name: name.as_str().into(),
        value: Value::from(value),
        column_type: None,
        raw: false,
        former: Vec::new(),
    };
    let fields = columns.as_object().into_iter().flatten().map(field).collect();
    Record { kind: kind.into(), id: id.into(), role, parents: parents.to_vec(), fields }
}

fn subject(columns: Json) -> Record {
    record("customer", "c1", Role::Subject, &[], columns)
}

/// Each mention as `id.field`, with `was ` before a former one.
fn mentions(text: &str, records: &[Record]) -> Vec<String> {
    let mut mentions = Vec::new();
    for found in stated(text, records, WRITTEN) {
        let tense = if found.former { "was " } else { "" };
        mentions.push(format!("{tense}{}.{}", records[found.record].id, found.field));
    }
    mentions
}
