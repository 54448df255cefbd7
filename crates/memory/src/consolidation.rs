//! Keeping the log tidy, by rule: duplicates are merged, the dead expire, and memories of deleted entities or long stale retire.
//!
//! Nothing is removed or reworded. Each step is an act in the memory's history, and is checked again under the lock.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use driftline_fields::{OnStale, Policy, Selection, Want};
use driftline_store::{Among, Lease, now};
use serde::Serialize;

use crate::{Action, Caller, Entry, Filter, Memories, MemoryError, State};

const PAGE: usize = 500;
/// Renewed for each page, so a replica that dies holds the others up for no longer.
const TERM: Duration = Duration::from_secs(120);

#[derive(Debug, Default, Serialize, utoipa::ToSchema)]
pub struct Consolidated {
    pub examined: usize,
    pub merged: usize,
    /// Past their `expires_at`, or their lifetime.
    pub expired: usize,
    /// About an entity that no longer exists, or stale for longer than `memory.retire_stale_after`.
    pub retired: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    /// Someone is waiting for it.
    Full,
    /// It works about a twentieth of the time, and leaves the rest to lookups.
    Gentle,
}

/// Duplicates differ at most in case, spacing and a final full stop. A question mark is a hedge, and counts.
fn wording(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches('.').to_lowercase()
}

impl Memories {
    /// Runs for ever. Whichever replica is first in each period does the work.
    pub async fn consolidate_regularly(self: Arc<Self>) {
        let period = self.settings.consolidate_every;
        if period.is_zero() {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(period.min(TERM)).await;
            let round = async {
                if self.store.hold(&Lease::new("consolidation"), period).await? {
                    for tenant in self.store.tenants().await? {
                        let done = self.consolidate_at(Pace::Gentle, &Caller::system(&tenant)).await?;
                        tracing::info!(tenant, done.examined, done.merged, done.expired, done.retired, "consolidated");
                    }
                }
                Ok::<_, MemoryError>(())
            };
            if let Err(error) = round.await {
                tracing::warn!(%error, "consolidation stopped, and will run again in the next period");
            }
        }
    }

    pub async fn consolidate(&self, caller: &Caller) -> Result<Consolidated, MemoryError> {
        self.consolidate_at(Pace::Full, caller).await
    }

    async fn consolidate_at(&self, pace: Pace, caller: &Caller) -> Result<Consolidated, MemoryError> {
        let lease = Lease::new(format!("consolidation of {}", caller.tenant));
        let result = self.sweep(pace, caller, &lease).await;
        self.store.hold(&lease, Duration::ZERO).await?;
        result
    }

    async fn sweep(&self, pace: Pace, caller: &Caller, lease: &Lease) -> Result<Consolidated, MemoryError> {
        let (mut done, mut kept) = (Consolidated::default(), HashMap::new());
        let mut filter = Filter { state: Some(State::Active), limit: PAGE, ..Filter::default() };
        loop {
            if !self.store.hold(lease, TERM).await? {
                return Err(MemoryError::Busy);
            }
            let began = std::time::Instant::now();
            let (entries, next) = self.page(caller, &filter).await?;
            let deleted = self.deleted_subjects(caller, &entries).await?;
            let long_stale = self.long_stale(caller, &entries).await?;
            for entry in &entries {
                done.examined += 1;
                let outlived = entry.has_outlived(&self.fields.catalog().lifetimes, now());
                if outlived && !entry.body.is_users_own_word() || entry.is_past_its_time(now()) {
                    done.expired += self.expire(caller, entry, "its time had passed").await?;
                } else if entry.body.about.as_ref().is_some_and(|about| deleted.contains(about)) {
                    done.retired += self.expire(caller, entry, "its entity no longer exists").await?;
                } else if long_stale.contains(&entry.id) {
                    done.retired += self.expire(caller, entry, "it had been stale for too long").await?;
                } else {
                    let gist = self.store.digester().bytes([&*entry.body.identity(&wording(&entry.body.text))]);
                    let survivor = kept.entry(gist).or_insert_with(|| entry.id.clone());
                    if *survivor != entry.id {
                        done.merged += self.merge(caller, entry, survivor).await?;
                    }
                }
            }
            filter.cursor = next;
            if filter.cursor.is_none() {
                let mut transaction = self.begin(&caller.tenant, &caller.author, false).await?;
                transaction.audit("consolidate", &done);
                return Ok(transaction.close(Ok(done), false).await?.0);
            }
            if pace == Pace::Gentle {
                tokio::time::sleep((began.elapsed() * 19).min(TERM / 4)).await;
            }
        }
    }

    /// Only an entity that is last known to be absent is read from the source, and only fresh absence counts.
    async fn deleted_subjects(&self, caller: &Caller, entries: &[Arc<Entry>]) -> Result<Vec<String>, MemoryError> {
        let policy = Policy { max_age: None, on_stale: OnStale::Flag, started: now() };
        let targets =
            entries.iter().filter_map(|entry| self.fields.entity(&caller.tenant, entry.body.about.as_ref()?).ok());
        let wants = targets.map(|target| Want { target, fields: Selection::Named([].into()), policy });
        let absent = self
            .fields
            .resolve(wants.collect())
            .await?
            .into_iter()
            .filter(|known| known.existence().value == Some(false));
        let checks = absent.map(|known| Want { policy: Policy { on_stale: OnStale::Refresh, ..policy }, ..known.want });
        let gone = self.fields.resolve(checks.collect()).await?.into_iter().filter(crate::pinning::is_gone);
        Ok(gone.map(|gone| gone.want.target.key.to_string()).collect())
    }

    /// M11: the ids of those that have been stale for too long by what they declare, and that a refresh does not clear.
    async fn long_stale(&self, caller: &Caller, entries: &[Arc<Entry>]) -> Result<Vec<String>, MemoryError> {
        let limit = self.settings.retire_stale_after;
        if limit.is_zero() {
            return Ok(Vec::new());
        }
        let dirty = self.store.dirty(&caller.tenant, entries.iter().map(|entry| &*entry.id).collect()).await?;
        let is_due = |entry: &&Arc<Entry>| {
            let since = dirty.get(&entry.id).and_then(|dirty| dirty.declared_since);
            since.is_some_and(|since| since + limit <= now()) && !entry.body.pinned && !entry.body.is_users_own_word()
        };
        let policy = Policy { max_age: None, on_stale: OnStale::Refresh, started: now() };
        let mut judged = self.findings(entries.iter().filter(is_due).cloned().collect(), policy).await?;
        judged.retain(|(_, finding)| finding.is_proven() && !finding.by_mention);
        Ok(judged.into_iter().map(|(entry, _)| entry.id.clone()).collect())
    }

    /// Returns 1, or 0 if someone has acted on the memory meanwhile.
    async fn expire(&self, caller: &Caller, entry: &Entry, why: &str) -> Result<usize, MemoryError> {
        let mut transaction = self.begin(&caller.tenant, &caller.author, false).await?;
        let work = match transaction.hold(entry, &State::ALL).await {
            Ok(held) if held.row == entry.row => transaction.end(&held, Action::Expire, why).await.map(|()| 1),
            Ok(_) | Err(MemoryError::NotFound(_)) => Ok(0),
            Err(error) => Err(error),
        };
        Ok(transaction.close(work, false).await?.0)
    }

    /// By more than half of what is left to it, so that two of about one age are still merged.
    fn outlasts(&self, one: &Entry, other: &Entry) -> bool {
        let lifetimes = &self.fields.catalog().lifetimes;
        let left = |entry: &Entry| entry.end(lifetimes).map_or(Duration::MAX, |end| end.since(now()));
        let is_more_protected = one.body.is_users_own_word() && !other.body.is_users_own_word();
        left(other) < left(one) / 2 || other.body.is_suppressible() || is_more_protected
    }

    /// Of two duplicates the more hedged one stays. One that others rest on, is pinned, would last longer or came from mem0
    /// is never merged away.
    async fn merge(&self, caller: &Caller, entry: &Entry, survivor: &mut String) -> Result<usize, MemoryError> {
        let mut transaction = self.begin(&caller.tenant, &caller.author, false).await?;
        let work = async {
            transaction.store.lock_user(&entry.row.user_id).await?;
            let mut pair =
                [transaction.find(Among::Id(survivor)).await?, transaction.find(Among::Id(&entry.id)).await?].concat();
            pair.retain(|each| each.state == State::Active);
            let certainty = |each: &Entry| {
                (!each.needs_confirmation, each.body.kind != crate::Kind::Inference, each.confidence.to_bits())
            };
            let brevity = |each: &Entry| each.end(&self.fields.catalog().lifetimes).map(std::cmp::Reverse);
            pair.sort_by_key(|each| (certainty(each), !each.body.pinned, each.body.is_suppressible(), brevity(each)));
            let [stays, goes] = &pair[..] else { return Ok(0) };
            let limits =
                |each: &Entry| (each.body.expires_at, each.body.overturned_by.clone(), each.body.metadata.clone());
            let has_more = limits(goes) != limits(stays) && limits(goes) != (None, None, None);
            let dependents = transaction.find(Among::DerivedFrom(vec![&goes.row.chain])).await?;
            if goes.body.pinned && !stays.body.pinned
                || has_more
                || goes.body.is_from_mem0()
                || self.outlasts(goes, stays)
                || !dependents.is_empty()
            {
                return Ok(0);
            }
            survivor.clone_from(&stays.id);
            transaction.end(goes, Action::Replace, &stays.id).await.map(|()| 1)
        };
        let work = work.await;
        Ok(transaction.close(work, false).await?.0)
    }
}
