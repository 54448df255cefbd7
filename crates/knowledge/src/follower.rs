//! Follows the store's change log, and keeps this replica's caches and frontiers in step with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use driftline_core::Timestamp;
use driftline_fields::Fields;
use driftline_memory::Memories;
use driftline_store::{Cursor, Logged, Store, StoreError, now};
use tokio::sync::{Mutex, watch};

use crate::recent::Recent;
use crate::{KnowledgeError, metrics};

const ENTRIES_AT_ONCE: i64 = 200;
/// Fields age by themselves. Cached lists of memories do not, so after this long they are flagged.
const CUT_OFF_AFTER: Duration = Duration::from_secs(5);
const TOKENS_KEPT: u64 = 10_000;

pub struct Follower {
    store: Store,
    fields: Arc<Fields>,
    memories: Arc<Memories>,
    /// When the last catch-up began, and how it ended. Holding it is the right to apply entries.
    last: Mutex<Option<(Instant, Result<(), StoreError>)>>,
    in_step_at: AtomicI64,
    keys_version: AtomicU64,
    /// Tokens that this history is known to include, and this replica to have passed.
    passed: moka::sync::Cache<Cursor, ()>,
    progress: watch::Sender<Cursor>,
    recent: parking_lot::Mutex<Recent>,
}

fn erases_what_it_does_not_list(logged: &Logged) -> bool {
    logged.entry.erased && logged.entry.erased_records.is_none()
}

impl Follower {
    pub(crate) fn new(store: Store, fields: Arc<Fields>, memories: Arc<Memories>) -> Self {
        Self {
            progress: watch::Sender::new(fields.cursor()),
            recent: Recent::new(fields.cursor()).into(),
            store,
            fields,
            memories,
            last: Mutex::new(None),
            in_step_at: now().micros().into(),
            keys_version: AtomicU64::new(0),
            passed: moka::sync::Cache::new(TOKENS_KEPT),
        }
    }

    /// Polls for ever. A commit by this process cuts the wait short.
    pub async fn run(&self, interval: Duration) {
        let mut failing = false;
        loop {
            let result = self.catch_up().await;
            match (&result, failing) {
                (Err(error), false) => tracing::warn!(%error, "cannot follow the change log; answers will age"),
                (Ok(()), true) => tracing::info!("following the change log again"),
                _ => {}
            }
            failing = result.is_err();
            let _ = tokio::time::timeout(interval, self.store.appended()).await;
        }
    }

    /// Applies everything that was committed before this call. Concurrent calls share the work.
    pub async fn catch_up(&self) -> Result<(), StoreError> {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        if let Some((_, result)) = last.as_ref().filter(|(began, _)| *began > asked) {
            return result.clone();
        }
        let (began, at) = (Instant::now(), now());
        let result = self.apply_log().await;
        if result.is_ok() {
            self.in_step_at.store(at.micros(), Ordering::Relaxed);
        }
        *last = Some((began, result.clone()));
        result
    }

    /// Makes this replica at least as new as a receipt from any replica.
    pub async fn reach(&self, token: Cursor) -> Result<(), KnowledgeError> {
        if self.fields.cursor() == token || self.passed.contains_key(&token) {
            return Ok(());
        }
        if !self.store.remembers(token).await? {
            return Err(KnowledgeError::UnknownToken);
        }
        self.catch_up().await?;
        self.passed.insert(token, ());
        Ok(())
    }

    /// How long ago this replica last knew that it had the whole log.
    pub fn lag(&self, now: Timestamp) -> Duration {
        now.since(Timestamp::from_micros(self.in_step_at.load(Ordering::Relaxed)))
    }

    pub fn is_cut_off(&self, now: Timestamp) -> bool {
        self.lag(now) > CUT_OFF_AFTER
    }

    /// Changes whenever the access keys may have.
    pub fn keys_version(&self) -> u64 {
        self.keys_version.load(Ordering::Acquire)
    }

    pub(crate) fn progress(&self) -> watch::Receiver<Cursor> {
        self.progress.subscribe()
    }

    /// The entry that follows this place, if it was applied lately.
    pub(crate) fn recent_after(&self, cursor: Cursor) -> Option<Arc<Logged>> {
        self.recent.lock().after(cursor)
    }

    async fn apply_log(&self) -> Result<(), StoreError> {
        loop {
            let entries = match self.store.tail(self.fields.cursor(), ENTRIES_AT_ONCE).await {
                Ok(entries) if entries.is_empty() => return Ok(()),
                Ok(entries) if entries.iter().any(erases_what_it_does_not_list) => return self.start_over().await,
                Ok(entries) => entries,
                // An entry that a later version wrote could name anything.
                Err(StoreError::Diverged | StoreError::Unreadable(_)) => return self.start_over().await,
                Err(error) => return Err(error),
            };
            self.memories.follow(&entries);
            self.fields.follow(&entries);
            if entries.iter().any(|logged| logged.entry.keys) {
                self.keys_version.fetch_add(1, Ordering::Release);
            }
            let is_last = (entries.len() as i64) < ENTRIES_AT_ONCE;
            entries.into_iter().for_each(|logged| self.recent.lock().push(logged));
            self.progress.send_replace(self.fields.cursor());
            if is_last {
                return Ok(());
            }
        }
    }

    async fn start_over(&self) -> Result<(), StoreError> {
        if !self.store.remembers(self.fields.cursor()).await? {
            self.fields.doubt_pushed_feeds().await?;
        }
        let start = self.store.starting_point().await?;
        tracing::info!("the caches were dropped, after a large erasure or because the log no longer holds this place");
        metrics::CACHE_FLUSHES.inc();
        self.fields.restart(&start);
        *self.recent.lock() = Recent::new(self.fields.cursor());
        self.passed.invalidate_all();
        self.keys_version.fetch_add(1, Ordering::Release);
        self.progress.send_replace(self.fields.cursor());
        Ok(())
    }
}
