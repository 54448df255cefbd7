//! A source's tables, keys and capture settings, for setting Driftline up. It reads catalogs only, and no rows.

mod lookout;
mod queries;
mod schema;
mod statements;

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::{Duration, Instant, SystemTime};

use driftline_core::Timestamp;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, MySqlConnection, PgConnection, Row, SqliteConnection};

use crate::ReadError;
pub use lookout::{Glance, Lookout};
pub use schema::{Clock, Column, Database, Dialect, ForeignKey, Kind, Publication, Table};

/// The fastest of this many round trips measures the clock.
const CLOCK_TRIES: usize = 5;

impl Dialect {
    pub fn of(url: &str) -> Option<Self> {
        match url.split_once(':')?.0 {
            "postgres" | "postgresql" => Some(Self::Postgres),
            "mysql" | "mariadb" => Some(Self::MySql),
            "sqlite" => Some(Self::Sqlite),
            _ => None,
        }
    }
}

/// No error quotes the URL.
pub async fn inspect(url: &str, timeout: Duration) -> Result<Database, ReadError> {
    let unknown = || ReadError::Settings("the URL must start with postgres://, mysql:// or sqlite://".into());
    let dialect = Dialect::of(url).ok_or_else(unknown)?;
    let work = async {
        let mut link = Link::open(dialect, url).await?;
        let database = describe(dialect, &mut link).await;
        link.close().await;
        database
    };
    within(timeout, work).await
}

/// A server that refuses a login or a statement gives `Mapping`. One that is away gives `Unavailable`.
async fn within<T>(timeout: Duration, work: impl Future<Output = sqlx::Result<T>>) -> Result<T, ReadError> {
    // The classes of SQLSTATE for authorization, unknown catalogs, missing features, and syntax or access rules.
    let is_refusal = |state: &str| ["28", "3D", "0A", "42"].iter().any(|class| state.starts_with(class));
    match tokio::time::timeout(timeout, work).await {
        Ok(Ok(found)) => Ok(found),
        Ok(Err(sqlx::Error::Database(error))) if error.code().is_some_and(|state| is_refusal(&state)) => {
            Err(ReadError::Mapping(error.message().into()))
        }
        Ok(Err(sqlx::Error::Configuration(_))) => Err(ReadError::Settings("the URL is not valid".into())),
        Ok(Err(sqlx::Error::Database(error))) => Err(ReadError::Unavailable(error.message().into())),
        Ok(Err(error)) => Err(ReadError::Unavailable(error.to_string())),
        Err(_) => Err(ReadError::Unavailable(format!("it did not answer within {timeout:?}"))),
    }
}

enum Link {
    Postgres(PgConnection),
    MySql(MySqlConnection),
    Sqlite(SqliteConnection),
}

impl Link {
    async fn open(dialect: Dialect, url: &str) -> sqlx::Result<Self> {
        Ok(match dialect {
            Dialect::Postgres => {
                let options = PgConnectOptions::from_str(url)?.application_name("driftline").extra_float_digits(None);
                Self::Postgres(options.disable_statement_logging().connect().await?)
            }
            Dialect::MySql => {
                let options =
                    crate::mysql::connect_options(url).map_err(|advice| sqlx::Error::Configuration(advice.into()))?;
                Self::MySql(options.connect().await?)
            }
            Dialect::Sqlite => {
                let options = SqliteConnectOptions::from_str(url)?.read_only(true).create_if_missing(false);
                Self::Sqlite(options.disable_statement_logging().connect().await?)
            }
        })
    }

    /// A statement with no parameters is not prepared, so every value comes as text. Null is empty.
    async fn rows<const N: usize>(&mut self, sql: &str) -> sqlx::Result<Vec<[String; N]>> {
        macro_rules! texts {
            ($connection:expr) => {{
                let rows = $connection.fetch_all(AssertSqlSafe(sql)).await?;
                let mut texts = vec![[const { String::new() }; N]; rows.len()];
                for (row, cells) in rows.iter().zip(&mut texts) {
                    for (index, cell) in cells.iter_mut().enumerate() {
                        *cell = row.try_get_unchecked::<Option<String>, _>(index)?.unwrap_or_default();
                    }
                }
                Ok(texts)
            }};
        }
        match self {
            Self::Postgres(connection) => texts!(connection),
            Self::MySql(connection) => texts!(connection),
            Self::Sqlite(connection) => texts!(connection),
        }
    }

    async fn close(self) {
        // Everything has been read, so a failure to say goodbye loses nothing.
        let _ = match self {
            Self::Postgres(connection) => connection.close().await,
            Self::MySql(connection) => connection.close().await,
            Self::Sqlite(connection) => connection.close().await,
        };
    }
}

async fn describe(dialect: Dialect, link: &mut Link) -> sqlx::Result<Database> {
    let queries = match dialect {
        Dialect::Postgres => &queries::POSTGRES,
        Dialect::MySql => &queries::MYSQL,
        Dialect::Sqlite => &queries::SQLITE,
    };
    let mut settings: BTreeMap<_, _> = link.rows::<2>(queries.settings).await?.into_iter().map(Into::into).collect();
    Ok(Database {
        dialect,
        name: settings.remove("database").unwrap_or_default(),
        user: settings.remove("user").unwrap_or_default(),
        settings,
        tables: tables(link, queries).await?,
        publications: publications(link, queries.publications).await?,
        clock: clock(link, queries.clock).await?,
    })
}

async fn tables(link: &mut Link, queries: &queries::Queries) -> sqlx::Result<Vec<Table>> {
    let mut tables = BTreeMap::new();
    for [schema, name, kind, readable, writable, hides_rows, logs_all, silent_part] in link.rows(queries.tables).await?
    {
        let kind = match kind.as_str() {
            "table" => Kind::Table,
            "partitioned" => Kind::Partitioned,
            _ => Kind::View,
        };
        let [readable, writable, hides_rows] = [readable, writable, hides_rows].map(|flag| flag == "1");
        let (place, identity) = ((schema.clone(), name.clone()), (logs_all != "1").then(Vec::new));
        tables.insert(
            place,
            Table {
                schema,
                name,
                kind,
                readable,
                writable,
                hides_rows,
                identity,
                silent_part: Some(silent_part).filter(|name| !name.is_empty()),
                ..Table::default()
            },
        );
    }
    for [schema, table, name, sql_type, nullable, generated, has_default, ignores_case] in
        link.rows(queries.columns).await?
    {
        let Some(table) = tables.get_mut(&(schema, table)) else { continue };
        let [nullable, generated, has_default] = [nullable, generated, has_default].map(|flag| flag == "1");
        let ignores_case = (!ignores_case.is_empty()).then(|| ignores_case == "1");
        table.columns.push(Column { name, sql_type, nullable, generated, has_default, ignores_case });
    }
    for index in link.rows::<6>(queries.indexes).await?.chunk_by(|a, b| a[..3] == b[..3]) {
        let [schema, table, _, primary, identity, _] = index[0].clone();
        let columns: Vec<_> = index.iter().map(|[.., column]| column.clone()).collect();
        let Some(table) = tables.get_mut(&(schema, table)) else { continue };
        if identity == "1" {
            table.identity = Some(columns.clone());
        }
        if primary == "1" {
            table.primary_key = columns;
        } else if !columns.iter().any(String::is_empty) && !table.unique.contains(&columns) {
            table.unique.push(columns);
        }
    }
    for key in link.rows::<9>(queries.foreign_keys).await?.chunk_by(|a, b| a[..3] == b[..3]) {
        let [schema, table, name, parent_schema, parent, on_delete, on_update, ..] = key[0].clone();
        let columns = key.iter().map(|[.., own, other]| (own.clone(), other.clone())).collect();
        let Some(table) = tables.get_mut(&(schema, table)) else { continue };
        let [on_delete, on_update] = match on_delete.is_empty() {
            true => actions_in_definition(link, table, &name).await,
            false => [on_delete == "1", on_update == "1"],
        };
        table.foreign_keys.push(ForeignKey { parent_schema, parent, columns, on_delete, on_update });
    }
    for index in link.rows::<5>(queries.searchable).await?.chunk_by(|a, b| a[..3] == b[..3]) {
        let columns = index.iter().map(|[.., column, expression]| indexed(column, expression)).collect::<Option<_>>();
        let [schema, table, ..] = index[0].clone();
        if let Some((table, columns)) = tables.get_mut(&(schema, table)).zip(columns) {
            table.indexes.push(columns);
        }
    }
    if let Some(sql) = queries.view_inputs.filter(|_| tables.values().any(|table| table.kind == Kind::View)) {
        for [schema, view, input_schema, input] in link.rows(sql).await.unwrap_or_default() {
            tables.entry((schema, view)).and_modify(|view| view.inputs.push((input_schema, input)));
        }
    }
    Ok(tables.into_values().collect())
}

/// A column, or `lower(column)`. `None` for any other expression.
fn indexed(column: &str, expression: &str) -> Option<String> {
    if !column.is_empty() {
        return Some(column.into());
    }
    let inner = expression.strip_prefix("lower(")?.strip_suffix(')')?.trim_end_matches("::text").trim_matches('"');
    inner.chars().all(|c| c.is_alphanumeric() || c == '_').then(|| format!("lower({inner})"))
}

/// MariaDB shows a role that may only select what a foreign key does in the table's definition, and nowhere else.
/// If not there either, it is taken to act on both a delete and an update.
async fn actions_in_definition(link: &mut Link, table: &Table, constraint: &str) -> [bool; 2] {
    let rows = link.rows::<2>(&format!("SHOW CREATE TABLE {}", Dialect::MySql.table(table))).await.unwrap_or_default();
    let is_its_line = |line: &&str| {
        line.replace(['`', '"'], "").trim_start().starts_with(&format!("CONSTRAINT {constraint} FOREIGN KEY"))
    };
    let line = rows.first().and_then(|[_, definition]| definition.lines().find(is_its_line));
    let acts = |on: &str| {
        line.is_none_or(|line| ["CASCADE", "SET"].iter().any(|action| line.contains(&format!("{on} {action}"))))
    };
    [acts("ON DELETE"), acts("ON UPDATE")]
}

async fn publications(link: &mut Link, sql: Option<&'static str>) -> sqlx::Result<Vec<Publication>> {
    let Some(sql) = sql else { return Ok(Vec::new()) };
    let publication = |rows: &[[String; 5]]| Publication {
        name: rows[0][0].clone(),
        all_tables: rows[0][1] == "1",
        all_operations: rows[0][2] == "1",
        tables: rows.iter().map(|[.., table, _]| table.clone()).collect(),
        without_rows: rows.iter().filter(|[.., filter]| filter == "rows").map(|[.., table, _]| table.clone()).collect(),
        without_columns: rows
            .iter()
            .filter(|[.., filter]| filter == "columns")
            .map(|[.., table, _]| table.clone())
            .collect(),
    };
    Ok(link.rows::<5>(sql).await?.chunk_by(|a, b| a[0] == b[0]).map(publication).collect())
}

async fn clock(link: &mut Link, sql: Option<&'static str>) -> sqlx::Result<Option<Clock>> {
    let Some(sql) = sql else { return Ok(None) };
    let mut readings = Vec::new();
    for _ in 0..CLOCK_TRIES {
        let (began, ours) = (Instant::now(), Timestamp::from(SystemTime::now()));
        let theirs = link.rows(sql).await?.pop().and_then(|[micros]| micros.parse::<i64>().ok());
        let margin = began.elapsed() / 2;
        readings.extend(theirs.map(|theirs| Clock { ahead_micros: theirs - (ours + margin).micros(), margin }));
    }
    Ok(readings.into_iter().min_by_key(|reading| reading.margin))
}
