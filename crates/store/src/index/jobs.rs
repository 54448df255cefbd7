//! The indexer's queue. Rows are only added and removed, so a job that is queued again while it runs is not lost.

use std::time::Duration;

use driftline_core::Timestamp;

use crate::db::{Arg, args};
use crate::memories::MENTION;
use crate::{Result, Store};

const SWEEP_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    Judge,
    Ground,
}

impl Task {
    pub(super) fn code(self) -> &'static str {
        match self {
            Self::Judge => "judge",
            Self::Ground => "ground",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    /// After all other work.
    Idle,
    Now,
    At(Timestamp),
}

impl Due {
    pub(super) fn code(self) -> i64 {
        match self {
            Self::Idle => 0,
            Self::Now => 1,
            Self::At(time) => time.micros().max(2),
        }
    }

    fn of(code: i64) -> Self {
        match code {
            0 => Self::Idle,
            1 => Self::Now,
            micros => Self::At(Timestamp::from_micros(micros)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Job {
    pub id: i64,
    pub tenant: String,
    pub entry: String,
    pub due: Due,
}

/// Many entries to judge again.
pub enum Sweep<'a> {
    /// Every active one, of any tenant.
    All,
    Watching {
        tenant: &'a str,
        kind: &'a str,
    },
    /// In any state.
    Mentioning {
        tenant: &'a str,
        kind: &'a str,
    },
}

impl Store {
    /// Up to `limit` of the jobs that are due by `now`, the idle ones last.
    pub async fn jobs(&self, task: Task, now: Timestamp, limit: i64) -> Result<Vec<Job>> {
        let (task, now) = (task.code(), now.micros());
        let sql = format!(
            "SELECT id, tenant, entry, due FROM jobs WHERE task = '{task}' AND due <= {now} ORDER BY due DESC LIMIT {limit}"
        );
        let mut jobs = Vec::new();
        for row in self.db.query_plain(&sql).await? {
            jobs.push(Job { id: row.get(0)?, tenant: row.get(1)?, entry: row.get(2)?, due: Due::of(row.get(3)?) });
        }
        Ok(jobs)
    }

    /// Queues the entries that are not queued already, in one statement however many they are.
    pub async fn sweep(&self, sweep: Sweep<'_>) -> Result<()> {
        let (select, values): (String, Vec<Arg>) = match sweep {
            Sweep::All => ("SELECT tenant, entry FROM chains WHERE state = 'active'".into(), Vec::new()),
            Sweep::Watching { tenant, kind } => (
                "SELECT DISTINCT tenant, entry FROM watches \
                 WHERE tenant = $1 AND target > $2 || ' ' AND target < $2 || '!'"
                    .into(),
                args![tenant, kind].into(),
            ),
            Sweep::Mentioning { tenant, kind } => (
                format!(
                    "SELECT DISTINCT tenant, entry FROM deps \
                     WHERE tenant = $1 AND target > '{MENTION}' || $2 || ':' AND target < '{MENTION}' || $2 || ';'"
                ),
                args![tenant, kind].into(),
            ),
        };
        let queued =
            "SELECT 1 FROM jobs j WHERE j.tenant = s.tenant AND j.entry = s.entry AND j.task = 'judge' AND j.due = 0";
        let sql = format!(
            "INSERT INTO jobs (tenant, entry, task, due) SELECT s.tenant, s.entry, 'judge', 0 FROM ({select}) AS s \
             WHERE NOT EXISTS ({queued})"
        );
        let mut tx = self.db.write().await?;
        tx.allow(SWEEP_TIMEOUT);
        tx.execute(&sql, &values).await?;
        tx.commit().await
    }
}
