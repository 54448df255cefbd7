//! Connections, and the transaction that each read runs in.
//!
//! Every setting is local to the transaction and every statement is unnamed, so a pooler may hand the server's session
//! to someone else in between. A connection is reused only after a clean rollback; a read that is cancelled takes its
//! socket with it. The guard already bounds how many are open. sqlx's pool would add two pings to each read, and report
//! a refused connection as a timeout.

use std::time::Duration;

use driftline_core::{Lag, Timestamp};
use parking_lot::Mutex;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, PgConnection, Row};
use tokio::time::Instant;
use url::Url;

/// Short enough to follow a change of address, and to be gone before a firewall forgets an idle connection.
const LIFETIME: Duration = Duration::from_secs(180);

/// Only a standby is asked.
pub(crate) const REPLAYED: &str = "SELECT (extract(epoch FROM pg_last_xact_replay_timestamp()) * 1000000)::int8";

pub(crate) struct Postgres {
    options: PgConnectOptions,
    idle: Mutex<Vec<Link>>,
}

struct Link {
    connection: PgConnection,
    opened: Instant,
    hides_replay: bool,
}

pub(crate) struct Session<'a> {
    server: &'a Postgres,
    link: Link,
    /// Learned before any later statement takes its snapshot, as F5 needs. `Unknown` on a primary.
    pub lag: Lag,
}

impl Postgres {
    pub fn at(url: &str) -> Result<Self, String> {
        let advice = "the URL is not of the form postgres://user:password@host:port/database?sslmode=require; \
                      percent-encode any punctuation in the password";
        let url = Url::parse(url).map_err(|_| advice)?;
        // An unescaped password spills into these parts, which error messages quote.
        if url.path().contains('@') || url.fragment().is_some() || url.query_pairs().any(|(key, _)| key.contains('@')) {
            return Err(advice.into());
        }
        // sqlx logs the parameters that it does not know, with their values.
        if url.query_pairs().any(|(key, _)| key == "sslpassword") {
            return Err("sslpassword is not supported; give sslkey a key that is not encrypted".into());
        }
        let mut options = PgConnectOptions::from_url(&url).map_err(|_| advice)?;
        if options.get_application_name().is_none() {
            options = options.application_name("driftline");
        }
        let options = options.extra_float_digits(None).statement_cache_capacity(0).disable_statement_logging();
        Ok(Self { options, idle: Mutex::default() })
    }

    pub(super) async fn begin(&self, deadline: Instant) -> sqlx::Result<Session<'_>> {
        // The server may have closed an idle connection, which is no reason to fail the read.
        if let Some(link) = self.take_idle()
            && let Ok(session) = self.begin_on(link, deadline).await
        {
            return Ok(session);
        }
        let connection = self.options.connect().await?;
        self.begin_on(Link { connection, opened: Instant::now(), hides_replay: false }, deadline).await
    }

    fn take_idle(&self) -> Option<Link> {
        let mut idle = self.idle.lock();
        idle.retain(|link| link.opened.elapsed() < LIFETIME);
        idle.pop()
    }

    async fn begin_on(&self, mut link: Link, deadline: Instant) -> sqlx::Result<Session<'_>> {
        // Under a stricter isolation level the SELECT here would fix the snapshot before it asked for the time.
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; {} SELECT pg_is_in_recovery()",
            local_settings(deadline)
        );
        let rows = link.connection.fetch_all(AssertSqlSafe(begin)).await?;
        let is_standby: bool = rows.first().ok_or(sqlx::Error::RowNotFound)?.try_get(0)?;
        if !is_standby || link.hides_replay {
            return Ok(Session { server: self, link, lag: Lag::Unknown });
        }
        match link.connection.fetch_one(REPLAYED).await {
            Ok(row) => {
                let replayed = row.try_get::<Option<i64>, _>(0)?.map_or(Timestamp::NEVER, Timestamp::from_micros);
                Ok(Session { server: self, link, lag: Lag::ReplayedTo(replayed) })
            }
            Err(error) if is_unsupported(&error) => {
                link.connection.execute("ROLLBACK").await?;
                Box::pin(self.begin_on(Link { hides_replay: true, ..link }, deadline)).await
            }
            Err(error) => Err(error),
        }
    }
}

/// Aurora's replicas have no replay to report on.
pub(crate) fn is_unsupported(error: &sqlx::Error) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == "0A000")
}

fn local_settings(deadline: Instant) -> String {
    // Rounded up, since 0 would mean no limit.
    let millis = deadline.duration_since(Instant::now()).as_millis() + 1;
    format!(
        "SET LOCAL statement_timeout = {millis}; SET LOCAL idle_in_transaction_session_timeout = {idle};
         SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = 'iso_8601';
         SET LOCAL bytea_output = 'hex'; SET LOCAL extra_float_digits = 3;",
        idle = 2 * millis,
    )
}

impl Session<'_> {
    /// Gives all later statements one snapshot. A table that is rewritten after that was taken would look empty, so
    /// each is first locked as a SELECT locks it.
    pub async fn repeat_reads(&mut self, tables: &[&str], deadline: Instant) -> sqlx::Result<()> {
        let begin = format!(
            "COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {} LOCK TABLE {} IN ACCESS SHARE MODE",
            local_settings(deadline),
            tables.join(", "),
        );
        self.link.connection.execute(AssertSqlSafe(begin)).await.map(drop)
    }

    pub fn connection(&mut self) -> &mut PgConnection {
        &mut self.link.connection
    }

    pub async fn end(mut self) {
        if self.link.connection.execute("ROLLBACK").await.is_ok() {
            self.server.idle.lock().push(self.link);
        }
    }
}
