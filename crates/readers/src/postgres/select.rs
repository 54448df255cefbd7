//! The data query. One statement returns the rows, the snapshot that they were read under (F6), and the signature of
//! the columns that the table had then.

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::{Lag, Visibility};
use sqlx::AssertSqlSafe;
use tokio::time::Instant;

use super::Postgres;
use super::catalog::SIGNATURE;
use super::column::Column;
use super::failure::{failure, is_bad_input};
use super::parameter::sift;
use super::session::Session;
use crate::engine::{Failure, Filter, Query, Selected, Table, Transaction};
use crate::{ReadError, TableShape};

pub(super) struct PgTable {
    pub server: Arc<Postgres>,
    /// Quoted, with its schema.
    pub name: String,
    pub signature: Option<String>,
    pub columns: Vec<Column>,
    pub key: Vec<usize>,
}

/// A column of the filter, and the array that is bound for it.
type Binding<'a> = (&'a Column, Vec<Option<String>>);

/// The snapshot, the signature, and each row as a JSON array of text: the index of its id, then its cells.
type Answer = (String, Option<String>, Vec<String>);

#[async_trait]
impl Table for PgTable {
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
        let mut bindings = self.bindings(&query.filter)?;
        let outcome = match shared {
            // Bad input would end the transaction, so it is sifted out first.
            Some(Transaction::Postgres(session)) => {
                self.ask(session, query, &mut bindings, true).await.map(|answer| (answer, session.lag))
            }
            _ => match self.attempt(query, &mut bindings, false, deadline).await {
                Err(error) if is_bad_input(&error) => self.attempt(query, &mut bindings, true, deadline).await,
                outcome => outcome,
            },
        };
        let ((snapshot, signature, rows), lag) = outcome.map_err(failure)?;
        if signature != self.signature {
            return Err(Failure::columns_changed());
        }
        let row = |json: &String| {
            let cells: Vec<Option<String>> = serde_json::from_str(json).ok()?;
            let (asked, cells) = cells.split_first()?;
            let values =
                query.columns.iter().zip(cells).map(|(&place, cell)| self.columns[place].value(cell.as_deref()));
            Some((asked.as_ref().and_then(|index| index.parse().ok()), values.collect()))
        };
        let rows = rows.iter().map(row).collect::<Option<_>>();
        let rows = rows.ok_or_else(|| ReadError::Unavailable("Postgres returned a malformed row".into()))?;
        // A standby's snapshot lists no running transactions, so it would claim to see uncommitted ones.
        let snapshot = if lag == Lag::Unknown { snapshot.parse().ok() } else { None };
        Ok(Selected { rows, visibility: Visibility { snapshot, lag } })
    }
}

impl PgTable {
    fn bindings(&self, filter: &Filter) -> Result<Vec<Binding<'_>>, ReadError> {
        let binding = |place: usize, parts: &[Option<String>]| {
            let column = &self.columns[place];
            column.check_searchable()?;
            Ok((column, parts.iter().map(|part| column.parameter(part.as_ref()?)).collect()))
        };
        match filter {
            Filter::Keys(columns) => columns.iter().map(|(place, parts)| binding(*place, parts)).collect(),
            Filter::Equal(pairs) => pairs.iter().map(|(place, part)| binding(*place, &[Some(part.clone())])).collect(),
        }
    }

    async fn attempt(
        &self,
        query: &Query,
        bindings: &mut [Binding<'_>],
        sifting: bool,
        deadline: Instant,
    ) -> sqlx::Result<(Answer, Lag)> {
        let mut session = self.server.begin(deadline).await?;
        let (answer, lag) = (self.ask(&mut session, query, bindings, sifting).await, session.lag);
        session.end().await;
        Ok((answer?, lag))
    }

    async fn ask(
        &self,
        session: &mut Session<'_>,
        query: &Query,
        bindings: &mut [Binding<'_>],
        sifting: bool,
    ) -> sqlx::Result<Answer> {
        if sifting {
            for (column, inputs) in bindings.iter_mut().filter(|(column, _)| column.may_refuse_input()) {
                *inputs = sift(session.connection(), &column.parameter_type, inputs).await?;
            }
        }
        let mut statement = sqlx::query_as(AssertSqlSafe(self.sql(query, bindings))).bind(&self.name).bind(query.limit);
        for (_, inputs) in &*bindings {
            statement = statement.bind(inputs);
        }
        statement.fetch_one(session.connection()).await
    }

    /// `$1` is the table's name, `$2` the limit, and the rest are the bindings.
    fn sql(&self, query: &Query, bindings: &[Binding]) -> String {
        let each = |separator: &str, sql: &dyn Fn(usize, &Column) -> String| {
            bindings.iter().zip(3..).map(|((column, _), n)| sql(n, column)).collect::<Vec<_>>().join(separator)
        };
        let list = |places: &[usize], sql: fn(&Column) -> String| {
            places.iter().map(|&place| sql(&self.columns[place])).collect::<Vec<_>>().join(", ")
        };
        let table = &self.name;
        let (asked, from) = match query.filter {
            Filter::Keys(_) => {
                let (arrays, parts) = (each(", ", &|n, _| format!("${n}")), each(", ", &|n, _| format!("p{n}")));
                let equal = each(" AND ", &|n, column| column.comparison(&format!("k.p{n}")));
                ("k.n - 1", format!("unnest({arrays}) WITH ORDINALITY k({parts}, n) JOIN {table} t ON {equal}"))
            }
            Filter::Equal(_) => {
                let equal = each("", &|n, column| {
                    let is_caseless = query.caseless.iter().any(|&place| self.columns[place].name == column.name);
                    match is_caseless {
                        true => format!(" AND lower({}::text) = lower(${n}[1])", column.reference()),
                        false => format!(" AND {}", column.comparison(&format!("(${n}[1])"))),
                    }
                });
                let unset = query.unset.map(|place| format!(" AND {} IS NULL", self.columns[place].reference()));
                let equal = equal + &unset.unwrap_or_default();
                ("NULL", format!("{table} t WHERE true{equal} ORDER BY {}", list(&self.key, Column::reference)))
            }
        };
        format!(
            "SELECT pg_current_snapshot()::text, {SIGNATURE},
                    ARRAY(SELECT to_json(ARRAY[({asked})::text, {cells}])::text FROM {from} LIMIT $2)",
            cells = list(&query.columns, Column::output),
        )
    }
}
