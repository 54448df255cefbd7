//! MongoDB's events, whose keys and documents are strings of Extended JSON.

use driftline_core::{Applied, Cell, Column, EntityId, Name, Op, Row, Value, spell};
use serde_json::{Map, Value as Tree};

use super::envelope::Action;
use super::fault::Problem;
use super::rows::{Rows, is_relation_column};
use crate::json::{Json, Object};

pub(super) const ID: &str = "_id";

type Document = Map<String, Tree>;

pub(super) fn op(rows: &Rows, action: Action, key: Option<&Object>, body: &Object) -> Result<Op, Problem> {
    let old_id = || id_in_key(rows, key).or_else(|_| id(rows, &document(body, "before")?.unwrap_or_default()));
    let after = match (action, document(body, "after")?) {
        (Action::Truncate, _) => return Ok(Op::Truncate),
        (Action::Delete, _) => return Ok(Op::Delete(old_id()?)),
        // The connector does not look documents up, or this one was deleted before it could.
        (Action::Update, None) => return Ok(Op::Touch(old_id()?)),
        (_, None) => return Err(Problem::Malformed("after")),
        (_, Some(after)) => after,
    };
    let ty = &rows.ty;
    let column = |(name, tree): (&String, &Tree)| {
        let wanted = ty.serves(name) || is_relation_column(ty, name) || ty.key.iter().any(|key| **key == **name);
        let cell = if wanted { Cell::Typed(tree.into()) } else { Cell::Placeholder };
        Column { name: name.as_str().into(), declared: None, cell, one_to_one: true }
    };
    let row = Row::new(id(rows, &after)?, after.iter().map(column).collect());
    Ok(if action == Action::Create { Op::Create(row) } else { Op::Update(row) })
}

/// The top-level fields that an update wrote. Its document may be a later one, in which they have changed back.
pub(super) fn written(body: &Object) -> Applied {
    let fields = || {
        let description = body.get("updateDescription")?.object()?;
        let list = |name| description.get(name).map_or(Some(Vec::new()), Json::items);
        let updated = description.get("updatedFields").map_or(Some("{}".into()), Json::text)?;
        let mut paths: Vec<_> = Object::parse(updated.as_bytes()).ok()?.names().map(str::to_owned).collect();
        for path in list("removedFields")? {
            paths.push(path.text()?.into_owned());
        }
        for array in list("truncatedArrays")? {
            paths.push(array.object()?.text("field")?.into_owned());
        }
        Some(paths.iter().filter_map(|path| path.split('.').next()).map(Name::from).collect())
    };
    fields().map_or(Applied::All, Applied::Fields)
}

/// A key calls `_id` "id". Flattening leaves it a plain value.
pub(super) fn id_in_key(rows: &Rows, key: Option<&Object>) -> Result<EntityId, Problem> {
    let word = key.and_then(|key| key.get("id")).map(Json::word);
    let tree = word.map(|word| serde_json::from_str(&word).map_or_else(|_| Tree::from(&*word), plain));
    id(rows, &tree.map(|tree| (ID.to_owned(), tree)).into_iter().collect())
}

fn id(rows: &Rows, document: &Document) -> Result<EntityId, Problem> {
    rows.id_of_cells(|name| Some(Cell::Typed(document.get(&**name)?.into())))
}

fn document(body: &Object, name: &'static str) -> Result<Option<Document>, Problem> {
    let Some(json) = body.get(name) else { return Ok(None) };
    let document: Document = serde_json::from_str(&json.word()).map_err(|_| Problem::Malformed(name))?;
    Ok(Some(document.into_iter().map(|(name, tree)| (name, plain(tree))).collect()))
}

/// Gives BSON's types the spellings that their SQL counterparts have. The parser has bounded the depth.
fn plain(tree: Tree) -> Tree {
    match tree {
        Tree::Array(items) => items.into_iter().map(plain).collect(),
        Tree::Object(members) => match scalar(&members) {
            Some(value) => value.to_json(),
            None => members.into_iter().map(|(name, tree)| (name, plain(tree))).collect(),
        },
        other => other,
    }
}

fn scalar(members: &Document) -> Option<Value> {
    if let Some(binary) = members.get("$binary") {
        let base64 = binary.get("base64").unwrap_or(binary).as_str()?;
        let subtype = binary.get("subType").or(members.get("$type"))?.as_str()?;
        return if subtype == "04" { uuid(base64) } else { Some(Value::text(base64)) };
    }
    let (name, tree) = members.iter().next().filter(|_| members.len() == 1)?;
    match (name.as_str(), tree.as_str()) {
        ("$oid" | "$uuid" | "$symbol", Some(text)) => Some(Value::text(text)),
        ("$numberInt" | "$numberLong" | "$numberDouble" | "$numberDecimal", Some(text)) => {
            Value::number(text).or_else(|| Some(Value::text(text)))
        }
        ("$date", Some(text)) => text.parse().ok().map(spell::instant),
        ("$date", None) => {
            let millis = tree.as_i64().or_else(|| tree.get("$numberLong")?.as_str()?.parse().ok())?;
            jiff::Timestamp::from_millisecond(millis).ok().map(spell::instant)
        }
        _ => None,
    }
}

fn uuid(base64: &str) -> Option<Value> {
    use base64::Engine;
    let bytes = base64::engine::general_purpose::STANDARD.decode(base64).ok()?;
    Some(Value::text(&uuid::Uuid::from_slice(&bytes).ok()?.to_string()))
}
