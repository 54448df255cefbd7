//! axum with nothing of Driftline's, in a process of its own.

use std::process::Command;

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::routing::get;
use sqlx::postgres::PgPoolOptions;
use sqlx::{Connection, Executor, PgConnection};

use super::warm::WORKING_SET;
use crate::service::PATIENCE;
use crate::stack::{Child, Postgres, Scratch, free_port};

pub const COMMAND: &str = "serve-baseline";
const JSON: [(header::HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];

/// `what` is the answer itself, or the URL of a database that has it for each id.
pub async fn serve(port: u16, what: &str) -> Result<()> {
    let route = if what.starts_with("postgres:") {
        let db = PgPoolOptions::new().max_connections(16).test_before_acquire(false).connect(what).await?;
        get(async move |Path((_, id)): Path<(String, i32)>| {
            let answer = sqlx::query_scalar::<_, Vec<u8>>("SELECT answer FROM answers WHERE id = $1")
                .bind(id)
                .fetch_one(&db)
                .await;
            answer.map(|answer| (JSON, answer)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
        })
    } else {
        let answer = Bytes::from_static(what.to_owned().leak().as_bytes());
        get(async move || (JSON, answer))
    };
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    let listener = axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, axum::Router::new().route("/v1/knowledge/{type}/{id}", route).into_make_service()).await?)
}

pub struct Baseline {
    pub port: u16,
    pub process: Child,
    _folder: Scratch,
}

impl Baseline {
    /// Runs a server that `command` sets up for a port, and waits for it.
    pub async fn start(command: impl FnOnce(u16, &Scratch) -> Result<Command>) -> Result<Self> {
        let (folder, port) = (Scratch::new("baseline")?, free_port()?);
        let mut process = Child::spawn(command(port, &folder)?.current_dir(folder.path()), folder.join("log"))?;
        process
            .wait_until("a baseline to listen", PATIENCE, async || {
                Ok(tokio::net::TcpStream::connect(("127.0.0.1", port)).await?)
            })
            .await?;
        Ok(Self { port, process, _folder: folder })
    }

    pub async fn bare(answer: &str) -> Result<Self> {
        let command = |port: u16, _: &Scratch| {
            let mut command = Command::new(std::env::current_exe()?);
            command.args([COMMAND, &port.to_string(), answer]);
            Ok(command)
        };
        Self::start(command).await
    }

    pub async fn on_postgres(answer: &str) -> Result<Self> {
        Self::bare(&answers_in_postgres(answer).await?).await
    }
}

/// The URL of a database that has this answer for every id.
pub async fn answers_in_postgres(answer: &str) -> Result<String> {
    let url = Postgres::shared().await.fresh_database().await?;
    let mut db = PgConnection::connect(&url).await?;
    db.execute(
        "CREATE TABLE answers (id int PRIMARY KEY, answer bytea); ALTER TABLE answers ALTER answer SET STORAGE PLAIN",
    )
    .await?;
    let fill = sqlx::query("INSERT INTO answers SELECT generate_series(1, $1), $2").bind(WORKING_SET as i32);
    fill.bind(answer.as_bytes()).execute(&mut db).await?;
    db.execute("VACUUM ANALYZE").await?;
    db.execute("CHECKPOINT").await?;
    Ok(url)
}
