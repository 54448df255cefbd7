//! From a response's JSON to a row.

use driftline_core::{ColumnType, EntityId, EntityType, Life, Name, Value};
use serde_json::Value as Json;

use crate::described::life_of;
use crate::{ReadError, SourceRow, TableShape, refine};

pub(super) enum Found {
    Row(SourceRow),
    Nothing,
    /// The record says so itself.
    MergedInto(EntityId),
    /// The source answered with another record.
    Other(EntityId),
}

/// Records have no fixed members, so no columns are listed. Nothing says which spellings of an id a server accepts.
pub(super) fn shape(ty: &EntityType) -> TableShape {
    TableShape { columns: Vec::new(), key_types: key_types(ty), exact_keys: false, loose: Vec::new() }
}

fn key_types(ty: &EntityType) -> Vec<Option<ColumnType>> {
    ty.key.iter().map(|column| refine::configured(ty, column).cloned()).collect()
}

/// A record must name itself. That gives the id's true spelling, and tells a record from an error sent as a success.
pub(super) fn row(ty: &EntityType, asked: &EntityId, pointer: &str, body: &Json) -> Result<Found, ReadError> {
    let wrong = |setting: &str, what: String| ReadError::Mapping(format!("entities.{}.{setting}: {what}", ty.name));
    let record = body.pointer(pointer).and_then(Json::as_object).ok_or_else(|| {
        wrong("record", format!("the response has no object at {pointer:?}; point to where the record is"))
    })?;
    let part = |column: &Name| {
        let missing = || wrong("key", format!("the record has no member {column:?}; check `key` and `record`"));
        record.get(&**column).map(Value::from).ok_or_else(missing)
    };
    let parts = ty.key.iter().map(part).collect::<Result<Vec<_>, _>>()?;
    let id = EntityId::from_values(&parts).and_then(|id| EntityId::parse(id.as_str(), &key_types(ty)));
    let id = id.map_err(|_| wrong("key", "the record's key is not a usable id; check `key` and its type".into()))?;
    if !is_same(asked, &id, ty.key.len()) {
        return Ok(Found::Other(id));
    }
    match life_of(ty, &id, |name| record.get(name).map(Value::from))? {
        Life::Living => {}
        Life::MergedInto(into) => return Ok(Found::MergedInto(into)),
        Life::Deleted | Life::Unknown => return Ok(Found::Nothing),
    }

    let served = record.iter().filter(|(name, _)| ty.serves(name) && !name.contains('\0'));
    let value = |name: &str, json: &Json| refine::refined(json.into(), refine::configured(ty, name));
    let mut values: Vec<_> = served.map(|(name, json)| (Name::from(&**name), value(name, json))).collect();
    values.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(Found::Row(SourceRow { id, asked: None, values }))
}

fn is_same(asked: &EntityId, found: &EntityId, columns: usize) -> bool {
    if columns == 1 && with_salesforce_suffix(asked.as_str()).is_some_and(|long| long == found.as_str()) {
        return true;
    }
    let [asked, found] = [asked, found].map(|id| id.parts(columns));
    asked.iter().map(|part| plain(part)).eq(found.iter().map(|part| plain(part)))
}

/// Salesforce answers for an id of 15 characters with three more, which say where its capitals are.
fn with_salesforce_suffix(id: &str) -> Option<String> {
    const SIGNS: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ012345";
    let capitals =
        |five: &[u8]| five.iter().rev().fold(0, |bits, byte| bits * 2 + usize::from(byte.is_ascii_uppercase()));
    let suffix = id.as_bytes().chunks(5).map(|five| char::from(SIGNS[capitals(five)]));
    (id.len() == 15).then(|| id.chars().chain(suffix).collect())
}

/// One part of an id without its case, surrounding space, a number's leading zeros or a UUID's punctuation.
fn plain(part: &str) -> String {
    let lower = part.trim().to_lowercase();
    let braced = lower.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    let uuid = braced.or_else(|| lower.strip_prefix("urn:uuid:")).unwrap_or(&lower);
    let hex = uuid.replace('-', "");
    let grouped = uuid.len() == 32 || uuid.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let is_uuid = grouped && hex.len() == 32 && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
    let text = if is_uuid { hex } else { lower };
    let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return text;
    }
    format!("{sign}0{}", digits.trim_start_matches('0'))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use driftline_core::{Source, Timing, ValuesFrom};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_respelled_id_is_told_from_another() {
        let (name, tenant) = ("desk".into(), "default".into());
        let source = Arc::new(Source { name, tenant, feed: None, heartbeat_table: None, timing: Timing::default() });
        let ty = EntityType::new("t", source, "t", &["id"], ValuesFrom::Reader);
        let read = |asked, found: &Json| row(&ty, &EntityId::stored(asked), "", &json!({ "id": found }));
        let uuid = json!("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11");
        for (asked, found) in [
            ("007", &json!(7)),
            ("001A0000006Vm9r", &json!("001A0000006Vm9rIAC")),
            (" abc-1 ", &json!("ABC-1")),
            ("A0EEBC999C0B4EF8BB6D6BB9BD380A11", &uuid),
            ("{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}", &uuid),
        ] {
            assert!(matches!(read(asked, found), Ok(Found::Row(_))), "{asked}");
        }
        for (asked, found) in
            [("7", json!(8)), ("7", json!(70)), ("7", json!(-7)), ("7-8", json!(78)), ("7x", json!(7))]
        {
            assert!(matches!(read(asked, &found), Ok(Found::Other(_))), "{asked} passed for {found}");
        }
    }
}
