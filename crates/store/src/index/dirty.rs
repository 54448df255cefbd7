//! Reading the index of dirty memories.

use std::collections::HashMap;

use driftline_core::Timestamp;

use super::add_to_total;
use crate::db::{Arg, args};
use crate::{EntryFilter, MemoryChange, Result, Store};

/// Queues are counted only this far, so that measuring one never holds it up.
const MOST_COUNTED: i64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dirty {
    pub since: Timestamp,
    /// Since when it has been dirty by more than a mention.
    pub declared_since: Option<Timestamp>,
    /// It is known to be stale, and not only touched by an event.
    pub proven: bool,
    /// The place in the log at which this was last found.
    pub seq: i64,
}

/// The index as a whole, over all tenants.
pub struct Backlog {
    pub dirty: i64,
    pub oldest: Option<Timestamp>,
    pub to_judge: i64,
    pub to_ground: i64,
}

impl Store {
    /// Those of these entries that are in the index.
    pub async fn dirty(&self, tenant: &str, entries: Vec<&str>) -> Result<HashMap<String, Dirty>> {
        let select = "SELECT entry, since, declared_since, proven, seq FROM dirty WHERE tenant = $1 AND entry";
        let mut found = HashMap::new();
        for row in self.query_index(&self.db.for_each(select, 2), &args![tenant, entries]).await? {
            let dirty = Dirty {
                since: Timestamp::from_micros(row.get(1)?),
                declared_since: row.get::<Option<i64>>(2)?.map(Timestamp::from_micros),
                proven: row.get::<i64>(3)? != 0,
                seq: row.get(4)?,
            };
            found.insert(row.get(0)?, dirty);
        }
        Ok(found)
    }

    /// The subject and user of each of these entries that is active.
    pub async fn homes(&self, tenant: &str, entries: Vec<&str>) -> Result<Vec<(String, MemoryChange)>> {
        let select =
            "SELECT entry, subject, user_id FROM chains WHERE state || '' = 'active' AND tenant = $1 AND entry";
        let mut homes = Vec::new();
        for row in self.query_index(&self.db.for_each(select, 2), &args![tenant, entries]).await? {
            homes.push((row.get(0)?, MemoryChange { home: row.get(1)?, user_id: row.get(2)?, ended: None }));
        }
        Ok(homes)
    }

    /// The ids of a page of dirty entries, the newest first. The filter's state is not looked at.
    pub async fn dirty_page(&self, tenant: &str, filter: &EntryFilter<'_>) -> Result<Vec<String>> {
        let (from, mut values) = self.dirty_among(tenant, filter);
        let mut sql = format!("SELECT x.entry {from}");
        if let Some(before) = filter.before {
            values.push(before.into());
            sql += &format!(" AND x.entry < ${}", values.len());
        }
        sql += &format!(" ORDER BY x.entry DESC LIMIT {}", filter.limit);
        self.query_index(&sql, &values).await?.iter().map(|row| row.get(0)).collect()
    }

    /// How many dirty entries the filter has. A whole tenant's are not counted, but looked up.
    pub async fn dirty_total(&self, tenant: &str, filter: &EntryFilter<'_>) -> Result<i64> {
        let (from, values) = self.dirty_among(tenant, filter);
        let sql = match values.len() {
            1 => "SELECT total FROM dirty_totals WHERE tenant = $1".to_owned(),
            _ => format!("SELECT count(*) {from}"),
        };
        self.query_index(&sql, &values).await?.first().map_or(Ok(0), |row| row.get(0))
    }

    fn dirty_among<'a>(&self, tenant: &'a str, filter: &EntryFilter<'a>) -> (String, Vec<Arg<'a>>) {
        let mut values = vec![Arg::from(tenant)];
        // One entity or user has few memories, so those are found first. Otherwise the dirty ones are.
        let is_narrow = filter.home.is_some() || filter.user_ids.as_ref().is_some_and(|users| users.len() == 1);
        let mut conditions = filter.narrowing(&self.db, if is_narrow { "c.entry" } else { "x.entry" }, &mut values);
        if let Some(users) = &filter.user_ids {
            values.push(users.clone().into());
            conditions += &format!(" AND c.user_id {}", self.db.among(values.len()));
        }
        if conditions.is_empty() {
            return ("FROM dirty x WHERE x.tenant = $1".into(), values);
        }
        // SQLite joins in the order of a CROSS JOIN, and Postgres looks up each row of a LATERAL with an OFFSET.
        let join = match (is_narrow, self.engine()) {
            (true, "postgres") => {
                "chains c, LATERAL (SELECT entry FROM dirty WHERE tenant = $1 AND entry = c.entry OFFSET 0) x WHERE"
            }
            (false, "postgres") => {
                "dirty x, LATERAL (SELECT * FROM chains WHERE tenant = $1 AND entry = x.entry OFFSET 0) c \
                 WHERE x.tenant = $1 AND"
            }
            (true, _) => "chains c CROSS JOIN dirty x WHERE x.tenant = $1 AND x.entry = c.entry AND",
            (false, _) => "dirty x CROSS JOIN chains c WHERE x.tenant = $1 AND x.entry = c.entry AND",
        };
        (format!("FROM {join} c.tenant = $1{conditions}"), values)
    }

    /// Removes entries that were judged at `seq` and are not stale, unless the indexer has since found otherwise.
    pub async fn clear_dirty(&self, tenant: &str, entries: Vec<&str>, seq: i64) -> Result<()> {
        let mut tx = self.write_index().await?;
        let sql = format!("DELETE FROM dirty WHERE tenant = $1 AND entry {} AND seq <= $3", self.db.among(2));
        let removed = tx.execute(&sql, &args![tenant, entries, seq]).await?;
        add_to_total(&mut tx, tenant, -(removed as i64)).await?;
        tx.commit().await
    }

    pub async fn backlog(&self) -> Result<Backlog> {
        let count =
            |jobs: &str| format!("(SELECT count(*) FROM (SELECT 1 FROM jobs WHERE {jobs} LIMIT {MOST_COUNTED}) AS j)");
        let sql = format!(
            "SELECT (SELECT CAST(COALESCE(sum(total), 0) AS BIGINT) FROM dirty_totals), (SELECT min(since) FROM dirty), {}, {}",
            count("task = 'judge' AND due <= 1"),
            count("task = 'ground'"),
        );
        let rows = self.db.query_plain(&sql).await?;
        let row = rows.first().ok_or(crate::StoreError::Unreadable("a count"))?;
        let oldest = row.get::<Option<i64>>(1)?.map(Timestamp::from_micros);
        Ok(Backlog { dirty: row.get(0)?, oldest, to_judge: row.get(2)?, to_ground: row.get(3)? })
    }
}
