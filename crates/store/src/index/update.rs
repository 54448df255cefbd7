//! One step of the indexer's work, committed whole.

use super::{Dirty, Due, Task, add_to_total};
use crate::db::{Tx, args};
use crate::log::{self, Dirtied, LogEntry};
use crate::{Lease, Result, Store};

#[derive(Default)]
pub struct IndexUpdate {
    /// The ids of the jobs that are done.
    pub done: Vec<i64>,
    /// Entries that were judged. Their timed jobs give way to those in `queue`.
    pub judged: Vec<String>,
    /// Entries, each with all that it now watches.
    pub watches: Vec<(String, Vec<String>)>,
    pub dirty: Vec<(String, Dirty)>,
    pub clean: Vec<String>,
    pub queue: Vec<(String, Task, Due)>,
    /// Targets whose watchers are to be judged next.
    pub touched: Vec<String>,
    /// What subscribers are told.
    pub dirtied: Vec<Dirtied>,
}

fn texts(all: &[String]) -> Vec<&str> {
    all.iter().map(String::as_str).collect()
}

impl Store {
    /// Changes nothing, and returns false, if another replica has taken the lease.
    pub async fn update_index(&self, tenant: &str, lease: &Lease, update: IndexUpdate) -> Result<bool> {
        let mut tx = self.write_index().await?;
        if !lease.is_held(&mut tx).await? {
            tx.finish().await;
            return Ok(false);
        }
        self.update_watches(&mut tx, tenant, &update).await?;
        self.update_dirty(&mut tx, tenant, &update).await?;
        self.update_jobs(&mut tx, tenant, &update).await?;
        if update.dirtied.is_empty() {
            tx.commit().await?;
        } else {
            let entry = LogEntry { tenant: tenant.into(), dirtied: update.dirtied, ..LogEntry::default() };
            let cursor = log::append(&mut tx, &entry).await?;
            self.commit(tx, cursor).await?;
        }
        Ok(true)
    }

    async fn update_watches(&self, tx: &mut Tx, tenant: &str, update: &IndexUpdate) -> Result<()> {
        let entries = update.watches.iter().map(|(entry, _)| entry.as_str()).collect();
        self.delete_entries(tx, "watches", "", tenant, entries).await?;
        let mut rows = Vec::new();
        for (entry, targets) in &update.watches {
            rows.extend(targets.iter().map(|target| args![tenant, &**target, &**entry]));
        }
        tx.insert("watches (tenant, target, entry)", &rows, "ON CONFLICT DO NOTHING").await
    }

    async fn update_dirty(&self, tx: &mut Tx, tenant: &str, update: &IndexUpdate) -> Result<()> {
        let mut entries = texts(&update.clean);
        entries.extend(update.dirty.iter().map(|(entry, _)| entry.as_str()));
        let removed = self.delete_entries(tx, "dirty", "", tenant, entries).await?;
        let mut rows = Vec::new();
        for (entry, dirty) in &update.dirty {
            let declared_since = dirty.declared_since.map(|since| since.micros());
            rows.push(args![
                tenant,
                &**entry,
                dirty.since.micros(),
                declared_since,
                i64::from(dirty.proven),
                dirty.seq
            ]);
        }
        tx.insert("dirty (tenant, entry, since, declared_since, proven, seq)", &rows, "").await?;
        add_to_total(tx, tenant, rows.len() as i64 - removed as i64).await
    }

    async fn update_jobs(&self, tx: &mut Tx, tenant: &str, update: &IndexUpdate) -> Result<()> {
        if !update.done.is_empty() {
            let ids: Vec<_> = update.done.iter().map(i64::to_string).collect();
            tx.script(&format!("DELETE FROM jobs WHERE id IN ({})", ids.join(","))).await?;
        }
        // Spelled so that neither engine walks the index of all timed jobs.
        self.delete_entries(tx, "jobs", "AND task || '' = 'judge' AND due > 1", tenant, texts(&update.judged)).await?;
        // One job takes the place of another, or each event on a busy entity would queue all its dependents once more.
        let idle = update.queue.iter().filter(|(_, task, due)| *task == Task::Judge && *due == Due::Idle);
        let idle = idle.map(|(entry, ..)| entry.as_str()).collect();
        self.delete_entries(tx, "jobs", "AND task || '' = 'judge' AND due + 0 = 0", tenant, idle).await?;
        let rows: Vec<_> =
            update.queue.iter().map(|(entry, task, due)| args![tenant, &**entry, task.code(), due.code()]).collect();
        tx.insert("jobs (tenant, entry, task, due)", &rows, "").await?;
        if !update.touched.is_empty() {
            let watchers = self.db.for_each("SELECT tenant, entry FROM watches WHERE tenant = $1 AND target", 2);
            let sql = format!(
                "INSERT INTO jobs (tenant, entry, task, due) SELECT w.tenant, w.entry, 'judge', 1 FROM ({watchers}) AS w"
            );
            tx.execute(&sql, &args![tenant, texts(&update.touched)]).await?;
        }
        Ok(())
    }

    async fn delete_entries(
        &self,
        tx: &mut Tx,
        table: &str,
        also: &str,
        tenant: &str,
        entries: Vec<&str>,
    ) -> Result<u64> {
        if entries.is_empty() {
            return Ok(0);
        }
        let rows = match self.engine() {
            // These tables grow faster than their statistics, so the rows are found one key at a time.
            "postgres" => {
                let select = format!("SELECT ctid AS place FROM {table} WHERE tenant = $1 {also} AND entry");
                format!("ctid = ANY(ARRAY({}))", self.db.for_each(&select, 2))
            }
            _ => format!("tenant = $1 {also} AND entry {}", self.db.among(2)),
        };
        tx.execute(&format!("DELETE FROM {table} WHERE {rows}"), &args![tenant, entries]).await
    }
}
