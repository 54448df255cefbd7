//! Values inside JSON columns. `address/city` is the column `address`, then a JSON pointer.

use std::borrow::Cow;

use serde_json::{Map, Value as Json};

use crate::{EntityType, Expose, FieldSpec, Name, Value};

/// The column, and the pointer into it, which is empty for the whole column.
pub fn split_path(name: &str) -> (&str, &str) {
    name.split_at(name.bytes().position(|byte| byte == b'/').unwrap_or(name.len()))
}

fn is_inside(inner: &str, outer: &str) -> bool {
    inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'))
}

impl Value {
    /// What the pointer finds. JSON that came as text, as it does with no schema, is looked into as well.
    pub fn at(&self, pointer: &str) -> Option<Value> {
        if pointer.is_empty() { Some(self.clone()) } else { self.document().pointer(pointer).map(Value::from) }
    }

    /// The value as JSON, or the JSON that its text holds.
    pub fn document(&self) -> Json {
        let embedded = self.as_text().and_then(|text| serde_json::from_str(&text).ok());
        embedded.filter(|json: &Json| json.is_object() || json.is_array()).unwrap_or_else(|| self.to_json())
    }
}

impl EntityType {
    /// Whether the configuration lets this column or path be stored and served, whole or in part.
    pub fn serves(&self, name: &str) -> bool {
        let mut listed = self.expose == Expose::All;
        for (field, spec) in self.overlapping(name) {
            if spec.exclude && !is_inside(field, name) {
                return false;
            }
            listed |= !spec.exclude;
        }
        listed
    }

    /// The configured fields that hold this one, or that it holds, and the field itself.
    pub(crate) fn overlapping<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a Name, &'a FieldSpec)> {
        self.fields
            .iter()
            .filter(move |(field, _)| ***field == *name || is_inside(name, field) || is_inside(field, name))
    }

    /// A column's value without what is excluded, or with only what is listed.
    pub fn redact<'v>(&self, column: &str, value: &'v Value) -> Cow<'v, Value> {
        let paths = |excluded: bool| {
            let inside =
                self.fields.iter().filter(move |(field, spec)| is_inside(field, column) && spec.exclude == excluded);
            inside.map(|(field, _)| &field[column.len()..])
        };
        let projected =
            self.expose == Expose::Listed && !self.fields.contains_key(column) && paths(false).next().is_some();
        if value.is_null() || !projected && paths(true).next().is_none() {
            return Cow::Borrowed(value);
        }
        let mut json = value.document();
        // Text that is not JSON may still hold what is meant to be hidden.
        if json.is_string() {
            return Cow::Owned(Value::null());
        }
        if projected {
            json = project(&json, &paths(false).collect::<Vec<_>>());
        }
        for pointer in paths(true) {
            let (parent, last) = pointer.rsplit_once('/').unwrap_or_default();
            match json.pointer_mut(parent) {
                Some(Json::Object(members)) => drop(members.remove(&unescape(last))),
                // Later items keep their indexes.
                Some(items) => drop(items.pointer_mut(&pointer[parent.len()..]).map(Json::take)),
                None => {}
            }
        }
        Cow::Owned(Value::from(&json))
    }
}

fn unescape(segment: &str) -> String {
    segment.replace("~1", "/").replace("~0", "~")
}

/// Only the parts of `json` that these pointers name.
fn project(json: &Json, pointers: &[&str]) -> Json {
    if pointers.contains(&"") {
        return json.clone();
    }
    let child = |name: &str, member: &Json| {
        let steps = pointers.iter().map(|pointer| split_path(&pointer[1..]));
        let below: Vec<_> = steps.filter(|(step, _)| unescape(step) == name).map(|(_, rest)| rest).collect();
        (!below.is_empty()).then(|| project(member, &below))
    };
    match json {
        Json::Object(members) => {
            let kept = members.iter().filter_map(|(name, member)| Some((name.clone(), child(name, member)?)));
            Json::Object(kept.collect::<Map<_, _>>())
        }
        Json::Array(items) => {
            items.iter().enumerate().map(|(n, item)| child(&n.to_string(), item).unwrap_or_default()).collect()
        }
        _ => Json::Null,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{Source, ValuesFrom};

    fn customer(expose: Expose, fields: &[(&str, bool)]) -> EntityType {
        let (name, tenant) = ("crm".into(), "default".into());
        let source = Source { name, tenant, feed: None, heartbeat_table: None, timing: Default::default() };
        let fields = fields.iter().map(|&(name, exclude)| (name.into(), FieldSpec { exclude, ..FieldSpec::default() }));
        let ty = EntityType::new("customer", Arc::new(source), "customers", &["id"], ValuesFrom::Reader);
        EntityType { expose, fields: fields.collect(), ..ty }
    }

    const ADDRESS: &str = r#"{"a/b":1,"city":"Lisbon","door":{"code":7,"floor":2},"lines":["x","y"]}"#;

    #[test]
    fn an_excluded_path_is_cut_from_its_column_whether_that_is_json_or_text() {
        let ty =
            customer(Expose::All, &[("address/door/code", true), ("address/lines/0", true), ("address/a~1b", true)]);
        for value in [Value::parse(ADDRESS).unwrap(), Value::text(ADDRESS)] {
            let redacted = ty.redact("address", &value);
            assert_eq!(redacted.as_json(), r#"{"city":"Lisbon","door":{"floor":2},"lines":[null,"y"]}"#);
        }
        assert!(ty.redact("address", &Value::text(&ADDRESS[1..])).is_null());
        assert!(ty.serves("address") && ty.serves("address/door") && !ty.serves("address/door/code/digit"));
    }

    #[test]
    fn a_listed_path_brings_nothing_else_of_its_column() {
        let ty = customer(Expose::Listed, &[("address/door/floor", false)]);
        assert_eq!(ty.redact("address", &Value::parse(ADDRESS).unwrap()).as_json(), r#"{"door":{"floor":2}}"#);
        assert!(ty.serves("address") && !ty.serves("address/city") && !ty.serves("addresses"));
    }
}
