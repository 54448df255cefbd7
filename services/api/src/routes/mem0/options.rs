//! A request's members. Each is either taken or refused, and never ignored.

use driftline_core::Timestamp;
use driftline_memory::mem0::{self, Condition};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::problem::Problem;

pub const OWNERS: [&str; 4] = ["user_id", "agent_id", "run_id", "about"];

/// The members that have not been taken yet.
#[derive(Default, Deserialize)]
pub struct Options(Map<String, Value>);

impl FromIterator<(String, Value)> for Options {
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(members: I) -> Self {
        Self(members.into_iter().collect())
    }
}

/// Whether this asks for what Driftline does anyway.
fn changes_nothing(name: &str, value: &Value) -> bool {
    match name {
        _ if value.is_null() => true,
        "output_format" => value == "v1.1",
        "version" => value == "v2" || value == "v3",
        // A write has committed by the time that it is answered. Only last revisions are given. Words always count.
        "async_mode" | "latest_only" | "keyword_search" => value.is_boolean(),
        "rerank" | "enable_graph" | "show_expired" | "immutable" | "filter_memories" | "delete_linked" => {
            value == false || value == "false"
        }
        _ => false,
    }
}

impl Options {
    /// A query's parameters. One that is given twice is refused.
    pub fn of_query(parameters: Vec<(String, String)>) -> Result<Self, Problem> {
        let mut members = Map::new();
        for (name, value) in parameters {
            if members.insert(name.clone(), value.into()).is_some() {
                return Err(Problem::bad_request(format!("{name} is given twice")));
            }
        }
        Ok(Self(members))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// A null is as good as none.
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, Problem> {
        let Some(value) = self.0.remove(name) else { return Ok(None) };
        // Through text, since exact numbers do not survive `from_value`.
        serde_json::from_str(&value.to_string()).map_err(|error| {
            Problem::bad_request(format!("{name}: {}", error.to_string().split(" at line").next().unwrap_or_default()))
        })
    }

    /// Applications pass a row's number as an id.
    pub fn id(&mut self, name: &str) -> Result<Option<String>, Problem> {
        match self.0.get(name) {
            Some(Value::Number(_)) => Ok(self.0.remove(name).map(|number| number.to_string())),
            _ => self.take(name),
        }
    }

    pub fn expiry(&mut self) -> Result<Option<Timestamp>, Problem> {
        let text = self.take::<String>("expiration_date")?;
        text.as_deref().map(mem0::expiry).transpose().map_err(Problem::bad_request)
    }

    /// `filters`, and the members beside it that filter too.
    pub fn condition(&mut self) -> Result<Condition, Problem> {
        let mut filters = Vec::from_iter(self.take::<Value>("filters")?);
        for name in OWNERS.into_iter().chain(["metadata", "categories"]) {
            filters.extend(self.take::<Value>(name)?.map(|wanted| json!({ name: wanted })));
        }
        Ok(Condition::parse(&filters)?)
    }

    /// Call it before the request has any effect.
    pub fn finish(self) -> Result<(), Problem> {
        match self.0.iter().find(|(name, value)| !changes_nothing(name, value)) {
            Some((name, _)) => {
                Err(Problem::bad_request(format!("the option {name:?} is not supported here; leave it out")))
            }
            None => Ok(()),
        }
    }
}
