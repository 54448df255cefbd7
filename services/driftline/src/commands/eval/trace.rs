//! A trace: what happens to a source and its feed, and what the subject is asked meanwhile.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use driftline_core::{Value, did_you_mean, parse_duration};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

pub type Row = BTreeMap<String, Value>;
/// The fields of each entity type.
pub type Schema = BTreeMap<String, BTreeSet<String>>;
/// For each entity type, its foreign keys and the types that they lead to.
pub type ForeignKeys = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trace {
    #[serde(skip)]
    pub name: String,
    pub about: Option<String>,
    #[serde(rename = "steps")]
    pub story: Story,
}

#[derive(Default)]
pub struct Story {
    pub steps: Vec<Step>,
    pub schema: Schema,
    pub foreign_keys: ForeignKeys,
    entities: BTreeSet<Entity>,
}

pub enum Step {
    Set(Entity, Row),
    Delete(Entity),
    /// The subject reads the fact, then its entity takes `meanwhile`, then the subject stores what it read.
    Learn {
        fact: Fact,
        meanwhile: Option<Row>,
        note: Option<Note>,
    },
    Ask(Fact),
    Wait(Duration),
    OutlastBudget,
    Feed {
        stalled: bool,
    },
    Source {
        down: bool,
    },
}

/// A fact in an agent's own words, to be stored with no dependency.
pub struct Note {
    pub text: String,
    pub about: Entity,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entity {
    pub kind: String,
    pub id: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fact {
    pub entity: Entity,
    pub field: String,
}

impl fmt::Display for Entity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind, self.id)
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.entity, self.field)
    }
}

/// Names go into SQL and a configuration as they are, so nothing else may pass.
fn name(text: &str) -> Result<String, String> {
    let plain = text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'));
    let problem = || format!("{text:?} is not a name; start with a to z, and go on with a to z, digits or `_`");
    plain.then(|| text.to_owned()).ok_or_else(problem)
}

fn entity(text: &str) -> Result<Entity, String> {
    let (kind, id) = text.split_once(':').ok_or_else(|| format!("{text:?} is not an entity; write type:id"))?;
    if matches!(id, "" | "." | "..") || id.contains(|c: char| c.is_control() || matches!(c, ',' | '\\')) {
        return Err(format!("{id:?} is not an id; write one with no comma, backslash or control character"));
    }
    Ok(Entity { kind: name(kind)?, id: id.into() })
}

/// TOML's dates and times reach serde as tables with one private key. Here they are text.
fn with_dates_as_text(value: Json) -> Json {
    match value {
        Json::Array(items) => items.into_iter().map(with_dates_as_text).collect(),
        Json::Object(mut members) => members
            .remove("$__toml_private_datetime")
            .unwrap_or_else(|| members.into_iter().map(|(name, member)| (name, with_dates_as_text(member))).collect()),
        scalar => scalar,
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    set: Option<String>,
    to: Option<BTreeMap<String, Json>>,
    belongs_to: Option<String>,
    delete: Option<String>,
    learn: Option<String>,
    meanwhile: Option<BTreeMap<String, Json>>,
    note: Option<String>,
    about: Option<String>,
    ask: Option<String>,
    wait: Option<String>,
    feed: Option<String>,
    source: Option<String>,
}

impl Story {
    fn add(&mut self, written: Written) -> Result<(), String> {
        let Written {
            set,
            mut to,
            mut belongs_to,
            delete,
            learn,
            mut meanwhile,
            mut note,
            mut about,
            ask,
            wait,
            feed,
            source,
        } = written;
        let verbs = ["set", "delete", "learn", "ask", "wait", "feed", "source"];
        let given = verbs.into_iter().zip([set, delete, learn, ask, wait, feed, source]);
        let given: Vec<_> = given.filter_map(|(verb, text)| Some((verb, text?))).collect();
        let [(verb, text)] = &given[..] else {
            return Err(format!("a step does one thing; give it exactly one of {}", verbs.join(", ")));
        };
        let step = match (*verb, text.as_str()) {
            ("set", _) => {
                let (entity, fields) = (entity(text)?, to.take().ok_or("`set` needs `to`, with the new values")?);
                let mut row = self.row(&entity, fields)?;
                row.extend(belongs_to.take().map(|parent| self.foreign_key(&entity, &parent)).transpose()?);
                Step::Set(entity, row)
            }
            ("delete", _) => Step::Delete(self.known(entity(text)?)?),
            ("learn", _) => {
                let fact = self.fact(text)?;
                let meanwhile = meanwhile.take().map(|fields| self.row(&fact.entity, fields)).transpose()?;
                let note = note.take().map(|text| self.note(text, about.take(), &fact)).transpose()?;
                Step::Learn { fact, meanwhile, note }
            }
            ("ask", _) => Step::Ask(self.fact(text)?),
            ("wait", "budget") => Step::OutlastBudget,
            ("wait", _) => Step::Wait(parse_duration(text).map_err(|error| format!(r#"{error}, or "budget""#))?),
            ("feed", "stalled" | "resumed") => Step::Feed { stalled: text == "stalled" },
            ("feed", _) => return Err(format!(r#"a feed is "stalled" or "resumed", not {text:?}"#)),
            (_, "down" | "up") => Step::Source { down: text == "down" },
            _ => return Err(format!(r#"a source is "down" or "up", not {text:?}"#)),
        };
        if to.is_some() || meanwhile.is_some() {
            return Err("`to` goes only with `set`, and `meanwhile` only with `learn`".into());
        }
        if belongs_to.is_some() || note.is_some() || about.is_some() {
            return Err(
                "`belongs_to` goes only with `set`, `note` only with `learn`, and `about` only with `note`".into()
            );
        }
        self.steps.push(step);
        Ok(())
    }

    fn row(&mut self, entity: &Entity, fields: BTreeMap<String, Json>) -> Result<Row, String> {
        let field = |(field, value): (String, Json)| Ok((name(&field)?, Value::from(&with_dates_as_text(value))));
        let row: Row = fields.into_iter().map(field).collect::<Result<_, String>>()?;
        if let Some(field) = row.keys().find(|field| self.is_foreign_key(&entity.kind, field)) {
            return Err(format!("{field:?} is a foreign key; change it with `belongs_to`"));
        }
        self.schema.entry(entity.kind.clone()).or_default().extend(row.keys().cloned());
        self.entities.insert(entity.clone());
        Ok(row)
    }

    fn is_foreign_key(&self, kind: &str, field: &str) -> bool {
        self.foreign_keys.get(kind).is_some_and(|keys| keys.contains_key(field))
    }

    /// The field that ties `child` to `parent`, with its value.
    fn foreign_key(&mut self, child: &Entity, parent: &str) -> Result<(String, Value), String> {
        let parent = self.known(entity(parent)?)?;
        let field = format!("{}_id", parent.kind);
        let is_new = self.schema.entry(child.kind.clone()).or_default().insert(field.clone());
        if !is_new && !self.is_foreign_key(&child.kind, &field) {
            return Err(format!("`belongs_to` needs the field {field:?} for itself; take it out of `to`"));
        }
        self.foreign_keys.entry(child.kind.clone()).or_default().insert(field.clone(), parent.kind);
        Ok((field, Value::text(&parent.id)))
    }

    fn note(&self, text: String, about: Option<String>, fact: &Fact) -> Result<Note, String> {
        if text.trim().is_empty() {
            return Err("the `note` is empty; write what the agent would".into());
        }
        let about = match about {
            Some(about) => self.known(entity(&about)?)?,
            None => fact.entity.clone(),
        };
        Ok(Note { text, about })
    }

    fn known(&self, entity: Entity) -> Result<Entity, String> {
        match self.entities.contains(&entity) {
            true => Ok(entity),
            false => Err(format!("no earlier step sets {entity}; check the name, or add a `set`")),
        }
    }

    fn fact(&self, text: &str) -> Result<Fact, String> {
        let (of, field) =
            text.rsplit_once('.').ok_or_else(|| format!("{text:?} is not a fact; write type:id.field"))?;
        let entity = self.known(entity(of)?)?;
        let fields = self.schema.get(&entity.kind).into_iter().flatten().map(String::as_str);
        if !fields.clone().any(|known| known == field) {
            return Err(format!(
                "no earlier step sets a field {field:?} of {}{}",
                entity.kind,
                did_you_mean(field, fields)
            ));
        }
        Ok(Fact { entity, field: field.into() })
    }
}

// Each step is checked while the parser is still on it, so that the error carries the step's line.
impl<'de> Deserialize<'de> for Story {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Story {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of steps")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut steps: A) -> Result<Self, A::Error> {
        while steps.next_element_seed(NextStep(&mut self))?.is_some() {}
        match self.steps.iter().any(|step| matches!(step, Step::Ask(_))) {
            true => Ok(self),
            false => Err(de::Error::custom("the steps ask nothing, so there is nothing to grade; add an `ask`")),
        }
    }
}

struct NextStep<'a>(&'a mut Story);

impl<'de> DeserializeSeed<'de> for NextStep<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for NextStep<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a step, such as { ask = "customer:42.plan" }"#)
    }

    fn visit_map<A: MapAccess<'de>>(self, step: A) -> Result<(), A::Error> {
        self.0.add(Written::deserialize(MapAccessDeserializer::new(step))?).map_err(de::Error::custom)
    }
}
