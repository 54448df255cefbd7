//! From tables to entity types: which to serve, under what names, and how they relate.

use std::collections::BTreeSet;
use std::sync::Arc;

use driftline_core::{EntityType, Source, Timing, ValuesFrom};
use driftline_readers::inspect::{ForeignKey, Kind, Table};
use driftline_readers::{ReadError, Reader};

use super::guesses::{deleted_when, holds_survivor, is_secret, safe_name, singular};
use super::views::{self, Input};

const BOOKKEEPING: &str = "debezium_signal schema_migrations flyway_schema_history _sqlx_migrations alembic_version \
                           django_migrations _prisma_migrations ar_internal_metadata databasechangeloglock";

pub struct Entity {
    pub name: String,
    pub table: Table,
    pub key: Vec<String>,
    pub find_by: Vec<Vec<String>>,
    pub belongs_to: Vec<Link>,
    /// Empty unless it is a view.
    pub inputs: Vec<Input>,
}

impl Entity {
    pub fn deleted_when(&self) -> Option<String> {
        self.table.columns.iter().find_map(deleted_when)
    }

    pub fn merged_into(&self) -> Option<&String> {
        let columns = self.table.columns.iter().map(|column| &column.name);
        columns.filter(|_| self.key.len() == 1).find(|name| holds_survivor(name))
    }

    /// The columns that say which parent, or which row of its view, a row belongs to.
    pub fn links(&self) -> impl Iterator<Item = (&Table, &String)> {
        let own = self.belongs_to.iter().flat_map(|link| &link.by).filter(|_| self.inputs.is_empty());
        let of_inputs = self.inputs.iter().filter_map(|input| Some((&input.table, input.by.as_ref()?)));
        own.map(|column| (&self.table, column)).chain(of_inputs)
    }

    /// The tables that the connector must capture for it.
    pub fn captured(&self) -> impl Iterator<Item = &Table> {
        let own = Some(&self.table).filter(|_| self.inputs.is_empty());
        own.into_iter().chain(self.inputs.iter().map(|input| &input.table))
    }
}

pub struct Link {
    pub parent: String,
    pub by: Vec<String>,
    pub name: String,
}

#[derive(Default)]
pub struct Plan {
    pub entities: Vec<Entity>,
    /// Each table that is not served, and why.
    pub left_out: Vec<(String, String)>,
    pub heartbeat: Option<Table>,
}

/// How a configuration names the table. A dot within a name would read as a qualifier.
pub fn table_name(table: &Table) -> String {
    if table.name.contains('.') || table.schema.contains('.') { table.name.clone() } else { table.qualified() }
}

/// In a configuration, a slash starts a path into JSON.
pub fn is_nameable(column: &str) -> bool {
    !column.contains(['/', '\0']) && !column.trim().is_empty()
}

fn is_usable(columns: &[String]) -> bool {
    columns.iter().all(|column| is_nameable(column) && !is_secret(column))
}

/// With a reader, a table is served only if the reader accepts it, so that `serve` will start.
pub async fn plan(mut tables: Vec<Table>, reader: Option<&Reader>) -> anyhow::Result<Plan> {
    let is_heartbeat = |table: &Table| {
        let name = table.name.to_lowercase();
        // Its rows are about nothing else, unlike those of a table of, say, devices' heartbeats.
        name.contains("heartbeat")
            && table.kind == Kind::Table
            && table.columns.len() <= 3
            && table.foreign_keys.is_empty()
    };
    let candidates = tables.iter().enumerate().filter(|(_, table)| is_heartbeat(table));
    let heartbeat = candidates.min_by_key(|(_, table)| !table.takes_heartbeats()).map(|(index, _)| index);
    let mut plan = Plan { heartbeat: heartbeat.map(|index| tables.remove(index)), ..Plan::default() };

    // Where two schemas have a table of one name, the default schema's gets the plain name.
    tables.sort_by_key(|table| table.schema != "public");
    let mut names = BTreeSet::new();
    for mut table in tables.clone() {
        let mut inputs = Vec::new();
        let mut key = if table.kind == Kind::View {
            views::plan(&table, &tables).and_then(|(column, found)| {
                inputs = found;
                table.primary_key = vec![column];
                key(&table)
            })
        } else {
            key(&table)
        }
        .map_err(str::to_owned);
        if let (Ok(columns), Some(reader)) = (&key, reader) {
            match reader.describe(&trial(&table, columns)).await {
                Ok(_) => {}
                Err(ReadError::Mapping(reason)) => key = Err(reason),
                Err(error) => return Err(error.into()),
            }
        }
        match key {
            Ok(key) => {
                let [name, longer] =
                    [table.name.clone(), table.qualified()].map(|it| singular(&safe_name(&it, "entity")));
                let find_by = find_by(&table, &key);
                let name = unique(&mut names, name, longer);
                plan.entities.push(Entity { name, table, key, find_by, belongs_to: Vec::new(), inputs });
            }
            Err(reason) => plan.left_out.push((table.qualified(), reason)),
        }
    }
    relate(&mut plan.entities);
    Ok(plan)
}

fn key(table: &Table) -> Result<Vec<String>, &'static str> {
    let never_null = |columns: &&Vec<String>| columns.iter().all(|it| table.column(it).is_some_and(|it| !it.nullable));
    let primary = Some(&table.primary_key).filter(|key| !key.is_empty());
    let key = primary.or_else(|| table.unique.iter().filter(never_null).find(|columns| is_usable(columns)));
    let name = table_name(table);
    match key {
        _ if BOOKKEEPING.split(' ').any(|name| name == table.name) => Err("it is a tool's own bookkeeping"),
        _ if !table.readable => Err("this role may not read it"),
        _ if name.trim().is_empty() || name.split('.').any(str::is_empty) => {
            Err("a configuration cannot spell its name")
        }
        None => Err("it has no key; give it a primary key, or a unique index on columns that are never null"),
        Some(key) if key.iter().any(|column| is_secret(column)) => {
            Err("its key looks like a secret, and ids are served")
        }
        Some(key) if !is_usable(key) => Err("a configuration cannot spell the name of its key"),
        Some(key) => Ok(key.clone()),
    }
}

/// Each unique index, and each other that is not only on foreign keys, which relations serve.
fn find_by(table: &Table, key: &[String]) -> Vec<Vec<String>> {
    let is_foreign =
        |column: &String| table.foreign_keys.iter().flat_map(|key| &key.columns).any(|(own, _)| own == column);
    let others = table.indexes.iter().filter(|columns| !columns.iter().all(is_foreign));
    let mut ways: Vec<Vec<String>> = Vec::new();
    for columns in table.unique.iter().chain(others) {
        if columns != key && is_usable(columns) && !ways.contains(columns) {
            ways.push(columns.clone());
        }
    }
    ways
}

fn trial(table: &Table, key: &[String]) -> EntityType {
    let (name, tenant) = ("init".into(), "default".into());
    let source = Arc::new(Source { name, tenant, feed: None, heartbeat_table: None, timing: Timing::default() });
    let key: Vec<_> = key.iter().map(String::as_str).collect();
    EntityType::new(&table.qualified(), source, &table_name(table), &key, ValuesFrom::Reader)
}

fn unique(taken: &mut BTreeSet<String>, name: String, longer: String) -> String {
    let numbered = (2..).map(|n| format!("{longer}_{n}"));
    let mut candidates = [name, longer.clone()].into_iter().chain(numbered);
    candidates.find(|candidate| taken.insert(candidate.clone())).unwrap_or_default()
}

fn relate(entities: &mut [Entity]) {
    let mut taken = vec![BTreeSet::new(); entities.len()];
    for index in 0..entities.len() {
        let child = &entities[index].table;
        let mut parents: Vec<_> = child.foreign_keys.iter().filter_map(|key| parent(entities, key)).collect();
        parents.retain(|(_, by)| entities[index].merged_into() != by.first());
        parents.extend(parent_of_view(entities, &entities[index]));
        parents.sort();
        parents.dedup();
        let plural = safe_name(&child.name, &entities[index].name);
        let links = parents.iter().map(|(parent, by)| {
            let longer = format!("{plural}_by_{}", safe_name(&by.join("_"), "key").trim_end_matches("_id"));
            let alone = *parent != index && parents.iter().filter(|(other, _)| other == parent).count() == 1;
            let name = unique(&mut taken[*parent], if alone { plural.clone() } else { longer.clone() }, longer);
            Link { parent: entities[*parent].name.clone(), by: by.clone(), name }
        });
        entities[index].belongs_to = links.collect();
    }
}

/// A view belongs to the entity whose key it has.
fn parent_of_view(entities: &[Entity], view: &Entity) -> Option<(usize, Vec<String>)> {
    let main = view.inputs.iter().find(|input| input.by.as_slice() == input.table.primary_key)?;
    let index = entities.iter().position(|entity| entity.table.qualified() == main.table.qualified())?;
    Some((index, view.key.clone()))
}

/// The entity whose key this refers to, and the child's columns in that key's order.
fn parent(entities: &[Entity], key: &ForeignKey) -> Option<(usize, Vec<String>)> {
    let index = entities.iter().position(|it| it.table.schema == key.parent_schema && it.table.name == key.parent)?;
    let own = |wanted: &String| key.columns.iter().find(|(_, other)| other == wanted).map(|(own, _)| own.clone());
    let by: Vec<_> = entities[index].key.iter().map(own).collect::<Option<_>>()?;
    let distinct = by.iter().collect::<BTreeSet<_>>().len() == key.columns.len();
    (distinct && is_usable(&by)).then_some((index, by))
}
