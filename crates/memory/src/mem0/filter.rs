//! mem0's filters. What is not understood is refused, since a filter that is ignored shows too much.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use driftline_core::{Timestamp, Value};
use serde_json::Value as Json;

use super::Chain;
use crate::MemoryError;

const MAX_TERMS: usize = 2000;
const ANY_VALUE: &str = "*";
const FIELDS: &str =
    "AND, OR, NOT, user_id, agent_id, run_id, about, memory_ids, categories, created_at, updated_at and metadata";

#[derive(Debug)]
pub struct Condition(Node);

#[derive(Debug)]
enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    Not(Box<Node>),
    Test(Field, Test),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Field {
    User,
    Agent,
    Run,
    About,
    Id,
    Categories,
    Created,
    Updated,
    Metadata(String),
}

#[derive(Debug)]
enum Test {
    Present,
    OneOf(Vec<Value>),
    Contains(String),
    ContainsInAnyCase(String),
    /// The field's value compares with this one in one of these ways.
    Compares(Value, &'static [Ordering]),
}

/// A date alone is its first moment, and a time with no zone is in UTC.
pub(super) fn instant(text: &str) -> Option<Timestamp> {
    [text.to_owned(), format!("{text}T00:00:00Z"), format!("{text}Z")].iter().find_map(|spelling| spelling.parse().ok())
}

fn terms(json: &Json) -> usize {
    match json {
        Json::Array(items) => items.iter().map(terms).sum::<usize>() + 1,
        Json::Object(members) => members.values().map(terms).sum::<usize>() + 1,
        _ => 1,
    }
}

impl Condition {
    /// All of these filters.
    pub fn parse(filters: &[Json]) -> Result<Self, MemoryError> {
        let invalid = |problem| MemoryError::Invalid(format!("in filters: {problem}"));
        if filters.iter().map(terms).sum::<usize>() > MAX_TERMS {
            return Err(invalid(format!("there are over {MAX_TERMS} terms and values")));
        }
        let nodes: Result<_, _> = filters.iter().map(Node::parse).collect();
        nodes.map(|nodes| Self(Node::All(nodes))).map_err(invalid)
    }

    pub(super) fn admits(&self, chain: &Chain) -> bool {
        self.0.admits(chain)
    }

    /// The values that a match must have one of, if the filter pins the field down.
    pub(super) fn required(&self, field: &Field) -> Option<BTreeSet<String>> {
        self.0.required(field)
    }

    pub(super) fn only(&self, field: &Field) -> Option<String> {
        self.required(field).filter(|values| values.len() == 1)?.pop_first()
    }

    /// Whether it says whose memories it means, so that forgetting to does not give everyone's.
    pub(super) fn names_an_owner(&self) -> bool {
        self.0.tests().iter().any(|(field, _)| field.is_owner() || **field == Field::Id)
    }

    /// Whether it is one user, and perhaps an agent and a run. The store can apply that by itself.
    pub(super) fn is_plain(&self) -> bool {
        let is_one_owner = |(field, test): &(&Field, &Test)| {
            matches!(test, Test::OneOf(values) if values.len() == 1)
                && matches!(field, Field::User | Field::Agent | Field::Run)
                && self.only(field).is_some()
        };
        self.0.is_conjunction() && self.only(&Field::User).is_some() && self.0.tests().iter().all(is_one_owner)
    }
}

impl Node {
    fn parse(json: &Json) -> Result<Self, String> {
        let members = json.as_object().ok_or("a filter must be an object, such as {\"user_id\": \"42\"}")?;
        let nodes: Result<_, _> = members.iter().map(|(name, value)| Self::member(name, value)).collect();
        nodes.map(Self::All)
    }

    fn member(name: &str, value: &Json) -> Result<Self, String> {
        let list = || {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            if items.is_empty() || items.iter().any(|item| item.as_object().is_some_and(|it| it.is_empty())) {
                return Err(format!("{name} needs filters, and none may be empty"));
            }
            items.iter().map(Self::parse).collect::<Result<Vec<_>, _>>()
        };
        let field = match name {
            "AND" => return list().map(Self::All),
            "OR" => return list().map(Self::Any),
            "NOT" => return list().map(|nodes| Self::Not(Self::Any(nodes).into())),
            "metadata" => {
                let members = value.as_object().ok_or("metadata must be an object")?;
                let test = |(key, wanted): (&String, _)| Self::field(key, Field::Metadata(key.clone()), wanted);
                return members.iter().map(test).collect::<Result<_, _>>().map(Self::All);
            }
            "user_id" => Field::User,
            "agent_id" => Field::Agent,
            "run_id" => Field::Run,
            "about" => Field::About,
            "memory_ids" => Field::Id,
            "categories" => Field::Categories,
            "created_at" => Field::Created,
            "updated_at" => Field::Updated,
            _ => return Err(format!("{name:?} is not supported; those that are: {FIELDS}")),
        };
        Self::field(name, field, value)
    }

    fn field(name: &str, field: Field, wanted: &Json) -> Result<Self, String> {
        let operation = |(operator, operand): (&str, &Json)| {
            Self::operation(&field, operator, operand).map_err(|problem| format!("{name}: {problem}"))
        };
        match wanted {
            Json::Object(operations) if operations.is_empty() => Err(format!("{name} has no operator")),
            Json::Object(operations) => {
                let nodes = operations.iter().map(|(operator, operand)| operation((operator, operand)));
                nodes.collect::<Result<_, _>>().map(Self::All)
            }
            Json::Array(_) => operation(("in", wanted)),
            _ => operation(("eq", wanted)),
        }
    }

    fn operation(field: &Field, operator: &str, operand: &Json) -> Result<Self, String> {
        use Ordering::{Equal, Greater, Less};

        let text = || operand.as_str().filter(|_| !field.is_time()).ok_or(format!("{operator} is for text"));
        let compares = |ways| match field {
            Field::Created | Field::Updated | Field::Metadata(_) => Ok(Test::Compares(field.operand(operand)?, ways)),
            _ => Err(format!("{operator} is for times and metadata")),
        };
        let test = match operator {
            "ne" => return Self::operation(field, "eq", operand).map(|node| Self::Not(node.into())),
            "nin" => return Self::operation(field, "in", operand).map(|node| Self::Not(node.into())),
            "eq" if operand == ANY_VALUE => Test::Present,
            "eq" => Test::OneOf(vec![field.operand(operand)?]),
            "in" => {
                let items = operand.as_array().ok_or("in and nin take a list")?;
                Test::OneOf(items.iter().map(|item| field.operand(item)).collect::<Result<_, _>>()?)
            }
            "contains" => Test::Contains(text()?.into()),
            "icontains" => Test::ContainsInAnyCase(text()?.to_lowercase()),
            "gt" => compares(&[Greater])?,
            "gte" => compares(&[Greater, Equal])?,
            "lt" => compares(&[Less])?,
            "lte" => compares(&[Less, Equal])?,
            _ => {
                let known = "eq, ne, in, nin, gt, gte, lt, lte, contains and icontains";
                return Err(format!("the operator {operator:?} is not supported; those that are: {known}"));
            }
        };
        Ok(Self::Test(field.clone(), test))
    }

    fn admits(&self, chain: &Chain) -> bool {
        match self {
            Self::All(nodes) => nodes.iter().all(|node| node.admits(chain)),
            Self::Any(nodes) => nodes.iter().any(|node| node.admits(chain)),
            Self::Not(node) => !node.admits(chain),
            Self::Test(field, test) => field.values(chain).iter().any(|value| test.passes(value)),
        }
    }

    fn required(&self, wanted: &Field) -> Option<BTreeSet<String>> {
        match self {
            Self::All(nodes) => nodes.iter().filter_map(|node| node.required(wanted)).reduce(|a, b| &a & &b),
            Self::Any(nodes) => {
                let each: Option<Vec<_>> = nodes.iter().map(|node| node.required(wanted)).collect();
                Some(each?.into_iter().flatten().collect())
            }
            Self::Test(field, Test::OneOf(values)) if field == wanted => values.iter().map(Value::as_text).collect(),
            Self::Test(..) | Self::Not(_) => None,
        }
    }

    fn tests(&self) -> Vec<(&Field, &Test)> {
        match self {
            Self::All(nodes) | Self::Any(nodes) => nodes.iter().flat_map(Self::tests).collect(),
            Self::Not(node) => node.tests(),
            Self::Test(field, test) => vec![(field, test)],
        }
    }

    fn is_conjunction(&self) -> bool {
        match self {
            Self::All(nodes) => nodes.iter().all(Self::is_conjunction),
            Self::Test(..) => true,
            Self::Any(_) | Self::Not(_) => false,
        }
    }
}

fn time(at: Timestamp) -> Value {
    Value::from(&Json::from(at.micros()))
}

impl Field {
    fn is_owner(&self) -> bool {
        matches!(self, Self::User | Self::Agent | Self::Run | Self::About)
    }

    fn is_time(&self) -> bool {
        matches!(self, Self::Created | Self::Updated)
    }

    /// In the form that `values` gives.
    fn operand(&self, json: &Json) -> Result<Value, String> {
        match (self, json) {
            _ if self.is_time() => {
                json.as_str().and_then(instant).map(time).ok_or_else(|| "give a date or time such as 2030-01-31".into())
            }
            (Self::Metadata(_), Json::Array(_) | Json::Object(_)) => Err("only a plain value can be matched".into()),
            (Self::Metadata(_), _) | (_, Json::String(_)) => Ok(Value::from(json)),
            (_, Json::Number(id)) => Ok(Value::text(&id.to_string())),
            _ => Err("give a string".into()),
        }
    }

    /// A test passes if it does for any of them.
    fn values(&self, chain: &Chain) -> Vec<Value> {
        let body = &chain.last.body;
        let label = |label: &Option<String>| label.iter().map(|text| Value::text(text)).collect();
        match self {
            Self::User => label(&body.user_id),
            Self::Agent => label(&body.agent_id),
            Self::Run => label(&body.run_id),
            Self::About => label(&body.about),
            Self::Id => vec![Value::text(chain.id())],
            Self::Categories => chain.categories().iter().map(|name| Value::text(name)).collect(),
            Self::Created => vec![time(chain.created_at())],
            Self::Updated => vec![time(chain.updated_at())],
            Self::Metadata(key) => match super::members(body.metadata.as_ref()).get(key) {
                Some(Json::Array(items)) => items.iter().map(Value::from).collect(),
                other => other.into_iter().map(Value::from).collect(),
            },
        }
    }
}

impl Test {
    fn passes(&self, value: &Value) -> bool {
        match self {
            Self::Present => !value.is_null(),
            Self::OneOf(wanted) => wanted.contains(value),
            Self::Contains(part) => value.as_text().is_some_and(|text| text.contains(part)),
            Self::ContainsInAnyCase(part) => value.as_text().is_some_and(|text| text.to_lowercase().contains(part)),
            Self::Compares(other, ways) => {
                let as_texts = || Some(value.as_text()?.cmp(&other.as_text()?));
                value.version_order(other).or_else(as_texts).is_some_and(|order| ways.contains(&order))
            }
        }
    }
}
