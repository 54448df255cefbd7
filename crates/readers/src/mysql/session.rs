//! Connections, and the read-only transaction that each read runs in.
//!
//! A connection is reused only after a clean rollback; a read that is cancelled takes its socket with it. The guard
//! already bounds how many are open.

use std::time::Duration;

use driftline_core::{Lag, Timestamp};
use parking_lot::Mutex;
use sqlx::mysql::MySqlConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, MySqlConnection, Row};
use tokio::time::Instant;
use url::Url;

/// Short enough to follow a change of address, and to be gone before a firewall forgets an idle connection.
const LIFETIME: Duration = Duration::from_secs(180);

/// The server's limit on prepared statements is shared by all of its clients.
const CACHED_STATEMENTS: usize = 32;

/// Some SQL modes pad `char` values or read an empty string as null. Under a stricter isolation level an earlier
/// statement could fix the snapshot, or a read could take locks.
const SET_UP: &str = "
    SET SESSION sql_mode = '';
    SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY;
    SELECT VERSION()";

/// One row, on a replica that applies a single stream in commit order: the source's time of the last commit applied.
/// `Seconds_Behind_Source` would not do, since it is 0 on a replica that has stopped hearing from its source.
const REPLAYED: &str = "
    SELECT CAST(UNIX_TIMESTAMP(MAX(LAST_APPLIED_TRANSACTION_ORIGINAL_COMMIT_TIMESTAMP)) * 1000000 AS SIGNED)
    FROM performance_schema.replication_applier_status_by_worker
    WHERE @@global.read_only AND @@global.replica_preserve_commit_order
    HAVING COUNT(DISTINCT CHANNEL_NAME) = 1";

pub(crate) struct MySql {
    options: MySqlConnectOptions,
    idle: Mutex<Vec<Link>>,
}

struct Link {
    connection: MySqlConnection,
    opened: Instant,
    is_mariadb: bool,
    /// Whether the server has what [`REPLAYED`] asks for, and lets this user see it.
    tells_lag: bool,
}

pub(crate) struct Session<'a> {
    server: &'a MySql,
    link: Link,
    /// Learned before any later statement takes its snapshot, as F5 needs.
    pub lag: Lag,
}

/// Sessions are in UTC and UTF-8, whatever the URL says.
pub(crate) fn connect_options(url: &str) -> Result<MySqlConnectOptions, String> {
    let advice = "the URL is not of the form mysql://user:password@host:port/database?ssl-mode=required; \
                  percent-encode any punctuation in the password";
    let url = Url::parse(url).map_err(|_| advice)?;
    // An unescaped password spills into these parts, which error messages quote.
    if url.path().contains('@') || url.fragment().is_some() || url.query_pairs().any(|(key, _)| key.contains('@')) {
        return Err(advice.into());
    }
    let options = MySqlConnectOptions::from_url(&url).map_err(|_| advice)?;
    let options = options.charset("utf8mb4").collation("utf8mb4_bin").timezone("+00:00".to_owned());
    Ok(options.statement_cache_capacity(CACHED_STATEMENTS).disable_statement_logging())
}

impl MySql {
    pub fn at(url: &str) -> Result<Self, String> {
        Ok(Self { options: connect_options(url)?, idle: Mutex::default() })
    }

    pub(super) async fn begin(&self, deadline: Instant) -> sqlx::Result<Session<'_>> {
        // The server may have closed an idle connection, which is no reason to fail the read.
        if let Some(link) = self.take_idle()
            && let Ok(session) = self.begin_on(link, deadline).await
        {
            return Ok(session);
        }
        self.begin_on(self.connect().await?, deadline).await
    }

    fn take_idle(&self) -> Option<Link> {
        let mut idle = self.idle.lock();
        idle.retain(|link| link.opened.elapsed() < LIFETIME);
        idle.pop()
    }

    async fn connect(&self) -> sqlx::Result<Link> {
        let mut connection = self.options.connect().await?;
        let rows = connection.fetch_all(SET_UP).await?;
        let version: String = rows.first().ok_or(sqlx::Error::RowNotFound)?.try_get_unchecked(0)?;
        let tells_lag = match connection.execute(REPLAYED).await {
            Ok(_) => true,
            Err(error) if super::failure::is_not_on_offer(&error) => false,
            Err(error) => return Err(error),
        };
        Ok(Link { connection, opened: Instant::now(), is_mariadb: version.contains("MariaDB"), tells_lag })
    }

    async fn begin_on(&self, mut link: Link, deadline: Instant) -> sqlx::Result<Session<'_>> {
        // Rounded up, since 0 would mean no limit.
        let millis = deadline.duration_since(Instant::now()).as_millis() + 1;
        let limit = match link.is_mariadb {
            true => format!("max_statement_time = {}.{:03}", millis / 1000, millis % 1000),
            false => format!("max_execution_time = {millis}"),
        };
        // An open transaction holds up changes to the table's schema, so the server ends one whose client vanished.
        let (seconds, replayed) = (millis.div_ceil(1000), if link.tells_lag { REPLAYED } else { "DO 0" });
        let begin = format!(
            "SET SESSION {limit}, lock_wait_timeout = {seconds}, wait_timeout = {idle};
             START TRANSACTION READ ONLY; {replayed}",
            idle = 2 * seconds,
        );
        let lag = match link.connection.fetch_all(AssertSqlSafe(begin)).await?.first() {
            Some(row) => {
                let micros = row.try_get_unchecked::<Option<i64>, _>(0)?.filter(|&micros| micros > 0);
                Lag::ReplayedTo(micros.map_or(Timestamp::NEVER, Timestamp::from_micros))
            }
            None => Lag::Unknown,
        };
        Ok(Session { server: self, link, lag })
    }
}

impl Session<'_> {
    /// Gives all later statements one snapshot.
    pub async fn repeat_reads(&mut self) -> sqlx::Result<()> {
        let begin = "COMMIT; SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
                     START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT";
        self.link.connection.execute(begin).await.map(drop)
    }

    pub fn connection(&mut self) -> &mut MySqlConnection {
        &mut self.link.connection
    }

    pub async fn end(mut self) {
        if self.link.connection.execute("ROLLBACK; SET SESSION wait_timeout = DEFAULT").await.is_ok() {
            self.server.idle.lock().push(self.link);
        }
    }
}
