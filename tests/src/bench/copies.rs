//! Large stores, made by copying the rows of memories that the service wrote, grounded and indexed.

use std::time::Duration;

use anyhow::{Result, ensure};
use sqlx::{AssertSqlSafe, PgPool};

use crate::service::PATIENCE;
use crate::stack::eventually;

/// Consolidation would merge copies that are about the same entity.
pub const KEEP_COPIES: &str = "memory.consolidate_every = '0s'\n";

/// What the copies are about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum About {
    /// The same as their originals. They are in the index as those are.
    Same,
    /// The originals are about customer 1, and the k-th copies about customer k + 1. A watch is a keyed digest of its
    /// entity, so these have none: a read judges them as usual, but the indexer does not follow them.
    NextCustomers,
}

/// Waits until the indexer has nothing left to do, now or later. A new memory has a job until its first minute ends.
async fn indexer_at_rest(db: &PgPool) -> Result<()> {
    let has_no_jobs = async || {
        let jobs: i64 = sqlx::query_scalar("SELECT count(*) FROM jobs").fetch_one(db).await?;
        ensure!(jobs == 0, "{jobs} jobs are queued");
        Ok(())
    };
    eventually("the indexer to rest", PATIENCE + Duration::from_secs(60), has_no_jobs).await
}

fn statements(count: usize, about: About) -> String {
    let copy = |table: &str, columns: &str| {
        format!(
            "INSERT INTO {table} SELECT tenant, {columns} FROM generate_series(1, {count}) k CROSS JOIN {table} ORDER BY k;"
        )
    };
    let new_id = |column: &str| format!("overlay({column} PLACING lpad(to_hex(k), 8, '0') FROM 1)");
    let moved = |text: &str| match about {
        About::Same => text.to_owned(),
        About::NextCustomers => format!(r"regexp_replace({text}, 'customer:1\M', 'customer:' || k + 1, 'g')"),
    };
    let moved_blob =
        |column: &str| format!("convert_to({}, 'UTF8')", moved(&format!("convert_from({column}, 'UTF8')")));
    let entry = new_id("entry");
    let chain = new_id("chain");
    let subject = moved("subject");

    // No trigger fires in this role, so the copies queue no jobs.
    let mut sql = String::from("BEGIN; SET LOCAL session_replication_role = replica;");
    sql += &copy("entries", &format!("{}, {chain}, NULL, author, at, md5(fingerprint || k)", new_id("id")));
    sql += &copy("bodies", &format!("{entry}, {}", moved_blob("body")));
    sql += &copy("groundings", &format!("{entry}, {}", moved_blob("grounding")));
    sql += &copy("deps", &format!("{entry}, {}", moved("target")));
    sql +=
        &copy("chains", &format!("{chain}, {entry}, state, {subject}, user_id, agent_id, run_id, topic, turn, rank"));
    if about == About::Same {
        sql += &copy("watches", &format!("target, {entry}"));
        sql += &copy("dirty", &format!("{entry}, since, declared_since, proven, seq"));
        sql += &format!("UPDATE dirty_totals SET total = total * {};", count + 1);
    }
    sql + "COMMIT"
}

/// Adds `count` copies of every memory in a Postgres store.
pub async fn copy_memories(store: &str, count: usize, about: About) -> Result<()> {
    let db = PgPool::connect(store).await?;
    indexer_at_rest(&db).await?;
    for sql in [&statements(count, about), "VACUUM ANALYZE", "CHECKPOINT"] {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&db).await?;
    }
    Ok(())
}
