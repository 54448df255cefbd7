//! The data query. A whole batch is one bound JSON array, which the server joins to the table.

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::Visibility;
use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, MySqlConnection, Row};
use tokio::time::Instant;

use super::MySql;
use super::catalog::{Definition, definitions};
use super::column::Column;
use super::failure::{failure, read_error};
use crate::engine::{Failure, Filter, Query, Selected, Table, Transaction};
use crate::{ReadError, TableShape};

pub(super) struct MySqlTable {
    pub server: Arc<MySql>,
    /// Quoted, with its database.
    pub name: String,
    pub definitions: Vec<Definition>,
    pub columns: Vec<Column>,
    pub key: Vec<usize>,
}

/// The columns of a filter, and the rows of values to look for.
struct Search<'a> {
    columns: Vec<&'a Column>,
    /// Each is the index of an id, then a parameter for each column. An id that no row could have is left out.
    tuples: Vec<Vec<String>>,
}

#[async_trait]
impl Table for MySqlTable {
    fn shape(&self) -> TableShape {
        TableShape {
            columns: self.columns.iter().map(|column| (column.name.clone(), column.column_type())).collect(),
            key_types: self.key.iter().map(|&place| self.columns[place].column_type()).collect(),
            exact_keys: self.key.iter().all(|&place| self.columns[place].is_exact()),
            loose: self.columns.iter().filter(|column| !column.is_exact()).map(|column| column.name.clone()).collect(),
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
        let search = self.search(&query.filter)?;
        let (answer, lag) = match shared {
            Some(Transaction::MySql(session)) => (self.ask(session.connection(), query, &search).await, session.lag),
            _ => {
                let mut session = self.server.begin(deadline).await.map_err(read_error)?;
                let outcome = (self.ask(session.connection(), query, &search).await, session.lag);
                session.end().await;
                outcome
            }
        };
        let (rows, definitions) = answer.map_err(failure)?;
        if definitions != self.definitions {
            return Err(Failure::columns_changed());
        }
        let row = |row: &MySqlRow| {
            let asked = row.try_get_unchecked::<&str, _>(0)?.parse().ok();
            let values = query.columns.iter().zip(1..).map(|(&place, index)| self.columns[place].value(row, index));
            Ok((asked.filter(|_| matches!(query.filter, Filter::Keys(_))), values.collect::<sqlx::Result<_>>()?))
        };
        let rows = rows.iter().map(row).collect::<sqlx::Result<_>>();
        let rows = rows.map_err(|_| ReadError::Unavailable("MySQL returned a malformed row".into()))?;
        Ok(Selected { rows, visibility: Visibility { snapshot: None, lag } })
    }
}

impl MySqlTable {
    fn search(&self, filter: &Filter) -> Result<Search<'_>, ReadError> {
        let (places, asked): (Vec<usize>, Vec<Vec<Option<&str>>>) = match filter {
            Filter::Keys(columns) => {
                let count = columns.first().map_or(0, |(_, parts)| parts.len());
                let id = |n: usize| columns.iter().map(|(_, parts)| parts[n].as_deref()).collect();
                (columns.iter().map(|(place, _)| *place).collect(), (0..count).map(id).collect())
            }
            Filter::Equal(pairs) => {
                let (places, parts) = pairs.iter().map(|(place, part)| (*place, Some(part.as_str()))).unzip();
                (places, vec![parts])
            }
        };
        let columns: Vec<_> = places.iter().map(|&place| &self.columns[place]).collect();
        columns.iter().try_for_each(|column| column.check_searchable())?;
        let tuples = asked.iter().enumerate().filter_map(|(n, parts)| {
            let parameters = columns.iter().zip(parts).map(|(column, part)| column.parameter((*part)?));
            std::iter::once(Some(n.to_string())).chain(parameters).collect()
        });
        Ok(Search { tuples: tuples.collect(), columns })
    }

    /// The query locks the table's definition until the transaction ends, so the columns are those that it read.
    async fn ask(
        &self,
        connection: &mut MySqlConnection,
        query: &Query,
        search: &Search<'_>,
    ) -> sqlx::Result<(Vec<MySqlRow>, Vec<Definition>)> {
        let tuples = serde_json::Value::from(search.tuples.clone()).to_string();
        let statement = sqlx::query(AssertSqlSafe(self.sql(query, &search.columns))).bind(tuples).bind(query.limit);
        let rows = statement.fetch_all(&mut *connection).await?;
        Ok((rows, definitions(connection, &self.name).await?))
    }

    fn sql(&self, query: &Query, searched: &[&Column]) -> String {
        let list = |places: &[usize], sql: fn(&Column) -> String| {
            places.iter().map(|&place| sql(&self.columns[place])).collect::<Vec<_>>().join(", ")
        };
        let parts = (1..=searched.len()).map(|n| format!(", p{n} longtext CHARACTER SET utf8mb4 PATH '$[{n}]'"));
        let equal = searched.iter().zip(1..).map(|(column, n)| {
            match query.caseless.iter().any(|&place| self.columns[place].name == column.name) {
                true => format!(
                    " AND LOWER({}) = CONVERT(LOWER(k.p{n}) USING utf8mb4) COLLATE utf8mb4_bin",
                    column.reference()
                ),
                false => format!(" AND {}", column.comparison(&format!("k.p{n}"))),
            }
        });
        let order = match query.filter {
            Filter::Keys(_) => String::new(),
            Filter::Equal(_) => format!("ORDER BY {}", list(&self.key, Column::reference)),
        };
        format!(
            "SELECT k.n, {cells}
             FROM JSON_TABLE(?, '$[*]' COLUMNS (n varchar(20) CHARACTER SET utf8mb4 PATH '$[0]'{parts})) k
             STRAIGHT_JOIN {table} t ON TRUE{equal} {order} LIMIT ?",
            cells = list(&query.columns, Column::output),
            parts = parts.collect::<String>(),
            table = self.name,
            equal = equal.collect::<String>(),
        )
    }
}
