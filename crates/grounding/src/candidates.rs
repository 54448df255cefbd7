//! Walks the values of the records, and keeps those that occur in the text.

use std::cell::{LazyCell, RefCell};
use std::rc::Rc;

use driftline_core::{ColumnType, Value};
use foldhash::HashMap;
use jiff::civil::Date;
use serde_json::Value as Json;

use crate::label::{Label, is_bookkeeping};
use crate::matchers::{self, Hit, Setting};
use crate::prose::Prose;
use crate::{Field, Record, Role};

/// A larger column is not looked into.
const MAX_COLUMN_BYTES: usize = 256 * 1024;
const MAX_NODES_IN_COLUMN: usize = 4096;
const MAX_PATH_BYTES: usize = 512;
const MAX_FORMER_VALUES: usize = 8;

/// Each value and each hit spends of this. The walk ends when none is left, which bounds a call's time and memory.
const BUDGET: usize = 100_000;

/// What a text can be about: a record, or one of a list of objects in a JSON column.
pub struct Thing {
    pub kind: Rc<Label>,
    pub id: String,
    pub role: Role,
    pub parents: Vec<usize>,
}

/// A value that occurs in the text.
pub struct Candidate {
    pub record: usize,
    pub thing: usize,
    pub path: String,
    pub label: Rc<Label>,
    pub value: Value,
    pub former: bool,
    pub hits: Vec<Hit>,
}

pub struct Found {
    /// The records come first, at their own places.
    pub things: Vec<Thing>,
    pub candidates: Vec<Candidate>,
    spent: usize,
}

pub fn collect(prose: &Prose, records: &[Record], today: Date) -> Found {
    let labels = Labels::default();
    let thing = |record: &Record| Thing {
        kind: labels.of(&record.kind),
        id: record.id.clone(),
        role: record.role,
        parents: record.parents.iter().copied().filter(|parent| *parent < records.len()).collect(),
    };
    let mut found = Found { things: records.iter().map(thing).collect(), candidates: Vec::new(), spent: 0 };
    for place in by_nearness(records) {
        let record = &records[place];
        for field in record.fields.iter().filter(|field| is_readable(field)) {
            let mut walk = Walk {
                prose,
                labels: &labels,
                today,
                record,
                place,
                field,
                former: false,
                nodes: 0,
                parts: HashMap::default(),
                present: HashMap::default(),
                found: &mut found,
            };
            walk.column(&field.value);
            walk.former = true;
            for value in field.former.iter().take(MAX_FORMER_VALUES) {
                walk.column(value);
            }
        }
    }
    found
}

/// The records that the text is surely about come first, in case the budget runs out.
fn by_nearness(records: &[Record]) -> Vec<usize> {
    let is_named = |place: &usize| records.get(*place).is_some_and(|record| record.role == Role::Named);
    let mut places: Vec<usize> = (0..records.len()).collect();
    places.sort_by_key(|&place| (records[place].role == Role::Related, !records[place].parents.iter().any(is_named)));
    places
}

fn is_readable(field: &Field) -> bool {
    use ColumnType::{Bytes, Date, Interval, Time, TimeTz, Timestamp, TimestampTz};
    // A path could not name it.
    if field.name.contains('/') {
        return false;
    }
    match field.column_type {
        Some(Bytes | Interval) => false,
        // A feed counts days or microseconds, which nobody says.
        Some(Date | Time { .. } | TimeTz | Timestamp { .. } | TimestampTz) => !(field.raw && field.value.is_number()),
        _ => true,
    }
}

/// Records of one type share their names, so each is read once.
#[derive(Default)]
struct Labels(RefCell<HashMap<String, Rc<Label>>>);

impl Labels {
    fn of(&self, name: &str) -> Rc<Label> {
        if let Some(label) = self.0.borrow().get(name) {
            return Rc::clone(label);
        }
        let label = Rc::new(Label::new(name));
        self.0.borrow_mut().insert(name.to_owned(), Rc::clone(&label));
        label
    }
}

/// A walk through one column.
struct Walk<'a> {
    prose: &'a Prose<'a>,
    labels: &'a Labels,
    today: Date,
    record: &'a Record,
    place: usize,
    field: &'a Field,
    former: bool,
    nodes: usize,
    /// The things in the column by their paths, so that its present and former values speak of the same ones.
    parts: HashMap<String, usize>,
    /// The present values that occur in the text, by their paths.
    present: HashMap<String, Value>,
    found: &'a mut Found,
}

impl Walk<'_> {
    fn column(&mut self, value: &Value) {
        if value.as_json().len() > MAX_COLUMN_BYTES || self.found.spent >= BUDGET {
            return;
        }
        let json = value.to_json();
        // As `Value::at` does, look into JSON that came as text.
        let embedded = json.as_str().filter(|text| text.trim_start().starts_with(['{', '[']));
        let embedded = embedded.and_then(|text| serde_json::from_str::<Json>(text).ok());
        self.nodes = 0;
        self.node(&embedded.unwrap_or(json), &self.field.name, self.place);
    }

    fn node(&mut self, json: &Json, path: &str, thing: usize) {
        self.nodes += 1;
        // A search can cost more in a longer text.
        self.found.spent += 1 + self.prose.text.len() / 512;
        match json {
            _ if path.len() > MAX_PATH_BYTES => {}
            Json::Null => {}
            Json::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    if self.is_spent() {
                        break;
                    }
                    let inner = format!("{path}/{index}");
                    let thing = if item.is_object() { self.part(path, &inner, "", thing) } else { thing };
                    self.node(item, &inner, thing);
                }
            }
            Json::Object(members) => {
                for (key, member) in members {
                    if self.is_spent() {
                        break;
                    }
                    let inner = format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"));
                    // Objects kept under their ids are a list too.
                    let is_listed = member.is_object() && key.contains(|c: char| c.is_ascii_digit());
                    let thing = if is_listed { self.part(path, &inner, key, thing) } else { thing };
                    self.node(member, &inner, thing);
                }
            }
            leaf => self.leaf(leaf, path, thing),
        }
    }

    fn is_spent(&self) -> bool {
        self.nodes >= MAX_NODES_IN_COLUMN || self.found.spent >= BUDGET
    }

    /// The thing for one object of a list.
    fn part(&mut self, list: &str, path: &str, id: &str, parent: usize) -> usize {
        let things = &mut self.found.things;
        *self.parts.entry(path.to_owned()).or_insert_with(|| {
            let kind = self.labels.of(last_step(list));
            things.push(Thing { kind, id: id.to_owned(), role: Role::Related, parents: vec![parent] });
            things.len() - 1
        })
    }

    fn leaf(&mut self, leaf: &Json, path: &str, thing: usize) {
        let labels = self.labels;
        let others = self.record.fields.iter().filter(|other| other.name != self.field.name);
        let setting = Setting {
            label: LazyCell::new(Box::new(|| labels.of(path))),
            neighbours: &|| others.clone().map(|other| labels.of(&other.name)).collect(),
            kind: &self.found.things[thing].kind,
            today: self.today,
        };
        let hits = matchers::find(self.prose, leaf, &setting);
        drop(setting);
        self.found.spent += hits.len();
        if hits.is_empty() || is_bookkeeping(&self.field.name) || is_bookkeeping(last_step(path)) {
            return;
        }
        let value = Value::from(leaf);
        // Most of a former document is still so.
        if self.former && self.present.get(path) == Some(&value) {
            return;
        }
        if !self.former && !self.field.former.is_empty() {
            self.present.insert(path.to_owned(), value.clone());
        }
        self.found.candidates.push(Candidate {
            record: self.place,
            thing,
            path: path.to_owned(),
            label: labels.of(path),
            value,
            former: self.former,
            hits,
        });
    }
}

fn last_step(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
