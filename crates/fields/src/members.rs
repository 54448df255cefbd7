//! The members of a relation, as a read keeps them: the children's ids, and digests in place of their values.
//!
//! `version` covers all that the children serve. Beside it each column has a cell for each child, so that a question about
//! some children and some columns can be answered from the same evidence. A cell is a letter for the kind of value, and a digest.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use driftline_core::{Digester, EntityId, Name, Read, Reason, Value, Verdict};

use crate::{Resolved, Weight};

const CELL_BYTES: usize = 17;
const NULL: char = '0';
/// The feed has not given the value, or not reliably.
const UNKNOWN: char = '?';
/// An erased child matches no value, since a match would give its own away.
const ERASED: char = 'x';

pub struct Members {
    /// In numeric order where ids are numbers.
    pub ids: Vec<EntityId>,
    /// Changes when the set or any child does.
    pub version: Value,
    /// Whether it could be told of each child if it matches.
    is_sure: bool,
}

impl Weight for Arc<Members> {
    fn bytes(&self) -> usize {
        128 + self.ids.iter().map(|id| 40 + id.as_str().len()).sum::<usize>()
    }
}

pub(crate) struct Child<'a> {
    pub id: &'a EntityId,
    /// Sorted by name, each with whether it is surely the column's.
    pub values: Vec<(&'a Name, &'a Value, bool)>,
    /// It then has no values.
    pub is_erased: bool,
}

/// Some of a relation's children, and some of their columns.
#[derive(Clone, Copy, Default)]
pub struct Narrowing<'a> {
    pub equal: Option<&'a BTreeMap<Name, Value>>,
    /// `None` is all that they have now.
    pub fields: Option<&'a [Name]>,
}

impl Members {
    fn of(read: &Read) -> Option<Self> {
        let ids = texts(read, "ids", EntityId::stored)?;
        Some(Self { ids, version: read.value("version")?.clone(), is_sure: true })
    }

    /// Those that have these values, with a version that covers only these fields.
    fn matching(&self, read: &Read, digester: &Digester, equal: &[(&Name, &Value)], fields: &[Name]) -> Self {
        let mut matching: Vec<_> = (0..self.ids.len()).collect();
        let mut is_sure = true;
        for (column, wanted) in equal {
            let cells = cells(read, column);
            matching.retain(|&n| {
                let own = nth(cells, n).unwrap_or_default();
                let kinds = [own.chars().next().unwrap_or(UNKNOWN), kind_of(wanted)];
                if kinds[0] == ERASED {
                    return false;
                }
                // A raw date is a number, and SQLite's true is 1, so a value of another kind may well be the one meant.
                is_sure &= kinds[0] != UNKNOWN && (kinds[0] == kinds[1] || kinds.contains(&NULL));
                own == cell(digester, &self.ids[n], column, wanted, kinds[1])
            });
        }

        let columns: Vec<_> = fields.iter().map(|field| cells(read, field)).collect();
        let parts = matching.iter().flat_map(|&n| {
            let own = columns.iter().map(move |cells| nth(cells, n).unwrap_or_default());
            [self.ids[n].as_str()].into_iter().chain(own)
        });
        let version = Value::text(&digester.hex(parts));
        Self { ids: matching.iter().map(|&n| self.ids[n].clone()).collect(), version, is_sure }
    }

    /// The order of `ids`, for paging.
    pub fn order(a: &str, b: &str) -> Ordering {
        (a.len(), a).cmp(&(b.len(), b))
    }
}

fn texts<T>(read: &Read, name: &str, make: impl Fn(&str) -> T) -> Option<Vec<T>> {
    Some(read.value(name)?.to_json().as_array()?.iter().filter_map(|item| item.as_str()).map(make).collect())
}

fn kind_of(value: &Value) -> char {
    match value.as_json().as_bytes()[0] {
        b'n' => NULL,
        b'"' => 's',
        b't' | b'f' => 'b',
        b'[' | b'{' => 'j',
        _ => 'n',
    }
}

fn cell(digester: &Digester, child: &EntityId, column: &str, value: &Value, kind: char) -> String {
    format!("{kind}{}", &digester.hex([child.as_str(), column, &value.meaning()])[..CELL_BYTES - 1])
}

impl Child<'_> {
    fn cell(&self, digester: &Digester, column: &Name) -> String {
        match self.values.binary_search_by_key(&column, |(name, ..)| *name) {
            Ok(n) => {
                let (_, value, is_sure) = self.values[n];
                cell(digester, self.id, column, value, if is_sure { kind_of(value) } else { UNKNOWN })
            }
            Err(_) if self.is_erased => ERASED.to_string().repeat(CELL_BYTES),
            Err(_) => UNKNOWN.to_string().repeat(CELL_BYTES),
        }
    }
}

/// The values of a relation's read, sorted by name. Other requests get their turns meanwhile.
pub(crate) async fn summarise(digester: &Digester, mut children: Vec<Child<'_>>) -> Vec<(Name, Value)> {
    children.sort_by(|a, b| Members::order(a.id.as_str(), b.id.as_str()));
    let mut columns = BTreeSet::new();
    for child in &children {
        columns.extend(child.values.iter().map(|(name, ..)| *name));
        tokio::task::coop::consume_budget().await;
    }
    let mut values = Vec::new();
    for column in &columns {
        let mut cells = String::with_capacity(children.len() * CELL_BYTES);
        for child in &children {
            cells += &child.cell(digester, column);
            tokio::task::coop::consume_budget().await;
        }
        values.push((format!("cells {column}").into(), Value::text(&cells)));
    }
    let parts = children.iter().flat_map(|child| {
        let values = child.values.iter().flat_map(|(name, value, _)| [&***name, value.as_json()]);
        [child.id.as_str()].into_iter().chain(values)
    });
    let ids: Vec<_> = children.iter().map(|child| Value::text(child.id.as_str())).collect();
    let columns: Vec<_> = columns.iter().map(|column| Value::text(column)).collect();
    values.push(("columns".into(), Value::array(&columns)));
    values.push(("ids".into(), Value::array(&ids)));
    values.push(("version".into(), Value::text(&digester.hex(parts))));
    values
}

/// A column's cells, without the quotes.
fn cells<'r>(read: &'r Read, column: &str) -> &'r str {
    read.value(&format!("cells {column}")).map_or("", |cells| cells.as_json().trim_matches('"'))
}

fn nth(cells: &str, n: usize) -> Option<&str> {
    cells.get(n * CELL_BYTES..(n + 1) * CELL_BYTES)
}

impl Resolved {
    /// Release 0.1.0 kept none.
    pub(crate) fn lacks_cells(&self) -> bool {
        self.read.as_ref().is_some_and(|read| read.value("columns").is_none())
    }

    /// The columns that the children of this relation have.
    pub fn member_columns(&self) -> Vec<Name> {
        let shown = self.read.as_deref().and_then(|read| texts(read, "columns", |name| Name::from(name)));
        let known = || self.columns().present().filter(|name| self.serves(name)).cloned().collect();
        shown.filter(|shown| !shown.is_empty()).unwrap_or_else(known)
    }

    /// The verdict on a relation, and its last known members.
    pub fn members(&self) -> (Verdict, Option<Arc<Members>>) {
        (self.relation_version().0, self.work_out(&[], Members::of))
    }

    /// The verdict on which children match, and the last known ones. Their version covers only the given fields.
    pub fn narrowed(&self, narrowing: Narrowing<'_>) -> (Verdict, Option<Arc<Members>>) {
        let (verdict, Some(all)) = self.members() else { return (self.relation_version().0, None) };
        let names_columns = narrowing.equal.is_some() || narrowing.fields.is_some_and(|fields| !fields.is_empty());
        if names_columns && self.lacks_cells() {
            return (Verdict::Unverified(Reason::NoEvidence, None), None);
        }
        let equal: Vec<_> = narrowing.equal.into_iter().flatten().collect();
        let mut fields = narrowing.fields.map_or_else(|| self.member_columns(), <[Name]>::to_vec);
        fields.sort();
        fields.dedup();

        let count = equal.len().to_string();
        let mut question = vec![count.as_str()];
        question.extend(equal.iter().flat_map(|(column, wanted)| [&***column, wanted.as_json()]));
        question.extend(fields.iter().map(|field| &**field));
        let members = self.work_out(&question, |read| Some(all.matching(read, &self.cache.digester, &equal, &fields)));
        if verdict.is_fresh() && members.as_ref().is_some_and(|members| !members.is_sure) {
            return (Verdict::Unverified(Reason::Undecodable, None), members);
        }
        (verdict, members)
    }

    /// The work grows with the children, so it is done once for each read and question. No verdict is kept (F7).
    fn work_out(&self, question: &[&str], work: impl FnOnce(&Read) -> Option<Members>) -> Option<Arc<Members>> {
        let read = self.read.as_deref()?;
        let key = &self.want.target.key;
        // Its version covers its values. An event that changes only how sure they are moves a watermark.
        let stamp = format!("{} {} {}", read.version.0, read.type_version.0, read.values.len());
        let of_read = [&key.tenant, &key.kind, key.id.as_str(), read.value("version")?.as_json(), &stamp];
        let id = self.cache.digester.bytes(of_read.into_iter().chain(question.iter().copied()));
        if let Some(members) = self.cache.members.get(&id) {
            return Some(members);
        }
        let members = Arc::new(work(read)?);
        self.cache.members.insert(id, members.clone());
        Some(members)
    }
}
