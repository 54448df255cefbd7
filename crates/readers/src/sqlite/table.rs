//! Describes and selects from one SQLite table or view.

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::{EntityType, Name, Visibility};
use serde_json::Value as Json;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Row, SqliteConnection};
use tokio::time::Instant;

use super::Sqlite;
use super::column::Column;
use crate::engine::{Failure, Filter, Query, Selected, Table, Transaction, key_places, no_such_table, quoted};
use crate::{ReadError, TableShape};

pub(super) struct SqliteTable {
    file: Arc<Sqlite>,
    /// Quoted.
    name: String,
    signature: Option<String>,
    columns: Vec<Column>,
    key: Vec<usize>,
    exact_keys: bool,
    loose: Vec<Name>,
}

impl SqliteTable {
    pub async fn describe(file: Arc<Sqlite>, ty: &EntityType, deadline: Instant) -> Result<Self, ReadError> {
        let failed = |error| file.read_error(error);
        let connection = &mut file.begin(deadline).await.map_err(failed)?;
        let signature = signature(connection).await.map_err(failed)?;

        let tables = sqlx::query_scalar("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')");
        let tables: Vec<String> = tables.fetch_all(&mut *connection).await.map_err(failed)?;
        let named = |wanted: &str| tables.iter().find(|name| name.eq_ignore_ascii_case(wanted));
        let name = named(&ty.table.0).or_else(|| named(ty.table.0.rsplit('.').next()?));
        let name = name.ok_or_else(|| no_such_table(ty, &tables))?;

        // Generated columns are hidden as 2 or 3; 1 is a virtual table's private column.
        let declared = sqlx::query_as("SELECT name, type FROM pragma_table_xinfo(?1) WHERE hidden <> 1 ORDER BY cid");
        let declared: Vec<(String, String)> = declared.bind(name).fetch_all(&mut *connection).await.map_err(failed)?;
        let columns: Vec<_> = declared.iter().map(|(name, declared)| Column::new(name, declared, ty)).collect();
        let key = key_places(ty, &columns.iter().map(|column| column.name.clone()).collect::<Vec<Name>>())?;

        let (name, mut exact_keys) = (quoted(name), true);
        for &place in &key {
            let column = &columns[place];
            exact_keys &= column.is_exact() && collates_exactly(connection, &name, column).await.map_err(failed)?;
        }
        let mut loose = Vec::new();
        let is_in_relation = |column: &&Column| ty.belongs_to.iter().any(|relation| relation.by.contains(&column.name));
        for column in columns.iter().filter(is_in_relation).collect::<Vec<_>>() {
            if !collates_exactly(connection, &name, column).await.map_err(failed)? {
                loose.push(column.name.clone());
            }
        }
        Ok(Self { file, name, signature, columns, key, exact_keys, loose })
    }

    /// The statement, and the JSON to bind as `?1`. `?2` is the limit.
    fn statement(&self, query: &Query) -> Result<(String, Json), ReadError> {
        let list = |places: &[usize]| {
            places.iter().map(|&place| self.columns[place].reference()).collect::<Vec<_>>().join(", ")
        };
        let (table, cells) = (&self.name, list(&query.columns));
        match &query.filter {
            Filter::Keys(key) => {
                let equal = key.iter().enumerate().map(|(n, (place, _))| self.columns[*place].comparison("k.value", n));
                let equal = equal.collect::<Vec<_>>().join(" AND ");
                let id = |index: usize| {
                    let parts =
                        key.iter().map(|(place, parts)| Some(self.columns[*place].candidates(parts[index].as_ref()?)));
                    parts.map(Option::unwrap_or_default).collect::<Json>()
                };
                let ids = (0..key.first().map_or(0, |(_, parts)| parts.len())).map(id).collect();
                // CROSS JOIN keeps the ids as the outer loop, so that each is one search of the index.
                Ok((
                    format!("SELECT k.key, {cells} FROM json_each(?1) k CROSS JOIN {table} t ON {equal} LIMIT ?2"),
                    ids,
                ))
            }
            Filter::Equal(pairs) => {
                let (mut equal, mut parts) = (String::new(), Vec::new());
                for (n, (place, part)) in pairs.iter().enumerate() {
                    let column = &self.columns[*place];
                    column.check_searchable()?;
                    equal += &match query.caseless.contains(place) {
                        true => format!(" AND lower({}) = lower(?1 ->> '$[{n}][0]')", column.reference()),
                        false => format!(" AND {}", column.comparison("?1", n)),
                    };
                    parts.push(column.candidates(part));
                }
                let key = list(&self.key);
                Ok((
                    format!("SELECT NULL, {cells} FROM {table} t WHERE 1{equal} ORDER BY {key} LIMIT ?2"),
                    parts.into(),
                ))
            }
        }
    }
}

#[async_trait]
impl Table for SqliteTable {
    fn shape(&self) -> TableShape {
        TableShape {
            columns: self.columns.iter().map(|column| (column.name.clone(), column.column_type.clone())).collect(),
            key_types: self.key.iter().map(|&place| self.columns[place].column_type.clone()).collect(),
            exact_keys: self.exact_keys,
            loose: self.loose.clone(),
        }
    }

    fn name(&self) -> &str {
        &self.name
    }

    async fn select(
        &self,
        query: &Query,
        shared: Option<&mut Transaction<'_>>,
        deadline: Instant,
    ) -> Result<Selected, Failure> {
        let failed = |error| self.file.read_error(error);
        let (sql, parts) = self.statement(query)?;
        let connection = match shared {
            Some(Transaction::Sqlite(connection)) => connection,
            _ => &mut self.file.begin(deadline).await.map_err(failed)?,
        };
        if signature(connection).await.map_err(failed)? != self.signature {
            return Err(Failure::columns_changed());
        }
        let rows = sqlx::query(AssertSqlSafe(sql)).bind(parts.to_string()).bind(query.limit).fetch_all(connection);
        let row = |row: &SqliteRow| {
            let asked = row.try_get_unchecked::<Option<u32>, _>(0)?.map(|index| index as usize);
            let values = query.columns.iter().zip(1..).map(|(&place, index)| self.columns[place].value(row, index));
            Ok((asked, values.collect::<sqlx::Result<_>>()?))
        };
        let rows = rows.await.map_err(failed)?.iter().map(row).collect::<sqlx::Result<_>>().map_err(failed)?;
        Ok(Selected { rows, visibility: Visibility::default() })
    }
}

/// Every definition, since a view's columns depend on other tables. `schema_version` can repeat in a replaced file.
async fn signature(connection: &mut SqliteConnection) -> sqlx::Result<Option<String>> {
    let sql = "SELECT group_concat(sql, ';') FROM sqlite_schema WHERE type IN ('table', 'view')";
    sqlx::query_scalar(sql).fetch_one(connection).await
}

/// No pragma gives a column's collation, but a UNION compares under that of its first SELECT.
async fn collates_exactly(connection: &mut SqliteConnection, table: &str, column: &Column) -> sqlx::Result<bool> {
    let sql = format!(
        "SELECT {} FROM {table} t WHERE 0 UNION SELECT 'a' UNION SELECT 'A' UNION SELECT 'a '",
        column.reference()
    );
    Ok(sqlx::query(AssertSqlSafe(sql)).fetch_all(connection).await?.len() == 3)
}
