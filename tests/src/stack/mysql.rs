//! A MySQL or MariaDB server with a binary log that Debezium can follow.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use nix::unistd::Uid;
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection};
use tokio::sync::OnceCell;

use super::wait::PATIENCE;
use super::{Child, Scratch, free_port};

const SETTINGS: [&str; 12] = [
    "--character-set-server=utf8mb4",
    "--collation-server=utf8mb4_0900_ai_ci",
    "--bind-address=127.0.0.1",
    "--socket=mysql.sock",
    "--loose-mysqlx=OFF",
    "--gtid-mode=ON",
    "--enforce-gtid-consistency=ON",
    "--relay-log=relay",
    "--sync-binlog=0",
    "--innodb-flush-log-at-trx-commit=0",
    // Unlike the defaults, so that a client that relies on them is found out.
    "--default-time-zone=+05:30",
    "--sql-mode=TRADITIONAL,ANSI_QUOTES",
];

const MARIADB_SETTINGS: [&str; 9] = [
    "--bind-address=127.0.0.1",
    "--socket=mysql.sock",
    "--log-bin=binlog",
    "--binlog-format=ROW",
    "--character-set-server=utf8mb4",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-log-file-size=8M",
    "--default-time-zone=+05:30",
    "--sql-mode=TRADITIONAL,ANSI_QUOTES",
];

/// A server whose superuser, `root`, needs no password.
pub struct MySql {
    // First, so that it stops before its files go.
    _server: Child,
    _folder: Scratch,
    port: u16,
    is_mariadb: bool,
}

impl MySql {
    pub async fn start() -> Result<Self> {
        let (program, folder, port) = (mysqld()?, Scratch::new("mysql")?, free_port()?);
        let command = || {
            let mut command = Command::new(&program);
            command.env_clear().current_dir(folder.path());
            command.arg("--no-defaults").arg("--datadir").arg(folder.join("data")).arg("--tmpdir").arg(folder.path());
            command.args([
                "--innodb-redo-log-capacity=8M",
                "--innodb-buffer-pool-size=32M",
                "--innodb-doublewrite=OFF",
            ]);
            command.args(Uid::effective().is_root().then_some("--user=root"));
            command
        };
        Child::run(command().arg("--initialize-insecure"), folder.join("initialize.log")).await?;
        let mut server = command();
        server.args(SETTINGS);
        Self::serve(server, folder, port, false).await
    }

    pub async fn start_mariadb() -> Result<Self> {
        let (folder, port) = (Scratch::new("mariadb")?, free_port()?);
        let command = |program: &str| {
            let mut command = Command::new(program);
            command.env_clear().env("PATH", "/usr/local/bin:/usr/sbin:/usr/bin:/bin").current_dir(folder.path());
            command.arg("--no-defaults").arg(format!("--datadir={}", folder.join("data").display()));
            command.arg(format!("--tmpdir={}", folder.path().display()));
            command.args(Uid::effective().is_root().then_some("--user=root"));
            command
        };
        let options = ["--auth-root-authentication-method=normal", "--skip-test-db", "--innodb-log-file-size=8M"];
        Child::run(command("mariadb-install-db").args(options), folder.join("initialize.log")).await?;
        let mut server = command("mariadbd");
        server.args(MARIADB_SETTINGS);
        Self::serve(server, folder, port, true).await
    }

    async fn serve(mut command: Command, folder: Scratch, port: u16, is_mariadb: bool) -> Result<Self> {
        command.args([format!("--port={port}"), format!("--server-id={port}")]);
        let mut server = Child::spawn(&mut command, folder.join("mysql.log"))?;
        let url = url(port, "");
        let connects = async || Ok(MySqlConnection::connect(&url).await?.close().await?);
        server.wait_until("MySQL to accept connections", PATIENCE, connects).await?;
        Ok(Self { _server: server, _folder: folder, port, is_mariadb })
    }

    /// One server for the whole test process, for tests that keep to a database of their own.
    ///
    /// # Panics
    /// If it does not start.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<MySql> = OnceCell::const_new();
        SHARED.get_or_try_init(Self::start).await.expect("the shared MySQL should start")
    }

    /// The same for MariaDB.
    ///
    /// # Panics
    /// If it does not start.
    pub async fn shared_mariadb() -> &'static Self {
        static SHARED: OnceCell<MySql> = OnceCell::const_new();
        SHARED.get_or_try_init(Self::start_mariadb).await.expect("the shared MariaDB should start")
    }

    pub fn is_mariadb(&self) -> bool {
        self.is_mariadb
    }

    /// Makes this server a read-only, asynchronous replica.
    pub async fn follow(&self, source: &Self) -> Result<()> {
        let sql = format!(
            "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {}, SOURCE_USER = 'root',
                 SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1;
             SET GLOBAL read_only = ON; START REPLICA",
            source.port
        );
        self.execute("", &sql).await
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self, database: &str) -> String {
        url(self.port, database)
    }

    /// Returns the new database's URL.
    pub async fn create_database(&self, name: &str) -> Result<String> {
        self.execute("", &format!("CREATE DATABASE `{name}`")).await?;
        Ok(self.url(name))
    }

    /// Runs one or more statements on a connection of their own, in UTC.
    pub async fn execute(&self, database: &str, sql: &str) -> Result<()> {
        let mut connection = MySqlConnection::connect(&self.url(database)).await?;
        connection.execute(AssertSqlSafe(sql)).await.with_context(|| format!("running {sql}"))?;
        Ok(connection.close().await?)
    }
}

fn url(port: u16, database: &str) -> String {
    format!("mysql://root@127.0.0.1:{port}/{database}")
}

/// The one that `tests/run setup` installed, or else the one on PATH.
fn mysqld() -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|cache| !cache.is_empty()).map(PathBuf::from);
    let own =
        cache.or_else(|| Some(env::home_dir()?.join(".cache"))).map(|cache| cache.join("driftline/mysql-8.4/bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    let mut programs = own.into_iter().chain(env::split_paths(&path)).map(|folder| folder.join("mysqld"));
    programs.find(|program| program.is_file()).context("the MySQL server is not installed: run tests/run setup")
}
