//! Judging memories for the index, by what is known already.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use driftline_core::{Freshness, Name, Timestamp};
use driftline_store::{Dirtied, Dirty, Due, IndexUpdate, Job, Task, now};

use super::{Indexer, by_tenant};
use crate::verdict::Finding;
use crate::{Entry, MemoryError, State};

pub(super) const BATCH: i64 = 250;
/// A memory that is dirty but not proven stale is looked at again, ever more rarely: a lookup may have cleared it.
const RECHECK_FIRST: Duration = Duration::from_secs(2);
const RECHECK_AT_LEAST: Duration = Duration::from_hours(6);

/// Why a memory is being judged.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Occasion {
    /// Only time has passed.
    Timer,
    Queued,
    /// Something that it watches has changed.
    Event,
}

fn dirtied(entry: &Entry, finding: &Finding) -> Dirtied {
    let cause = finding.changes.first().cloned().unwrap_or_default();
    Dirtied {
        memory: entry.id.clone(),
        home: entry.row.home.clone(),
        user_id: entry.row.user_id.clone(),
        reason: finding.reason,
        entity: cause.entity,
        field: cause.field,
        relation: cause.relation,
        premise: cause.memory,
    }
}

/// When time alone may next change what the index should say of it.
fn next_look(entry: &Entry, dirty: Option<&Dirty>, now: Timestamp) -> Option<Timestamp> {
    let unproven = dirty.filter(|dirty| !dirty.proven);
    let recheck = unproven.map(|dirty| now + now.since(dirty.since).clamp(RECHECK_FIRST, RECHECK_AT_LEAST));
    let last_look = entry.grounding.as_ref().and_then(|grounding| grounding.last_look());
    [recheck, last_look, entry.body.expires_at].into_iter().flatten().filter(|time| *time >= now).min()
}

impl Indexer {
    pub(super) async fn next_jobs(&self) -> Result<Vec<Job>, MemoryError> {
        Ok(self.memories.store.jobs(Task::Judge, now(), BATCH).await?)
    }

    pub(super) async fn judge_jobs(&self, jobs: Vec<Job>) -> Result<(), MemoryError> {
        for (tenant, jobs) in by_tenant(jobs) {
            let mut occasions = HashMap::<&str, Occasion>::new();
            for job in &jobs {
                let occasion = if matches!(job.due, Due::At(_)) { Occasion::Timer } else { Occasion::Queued };
                let known = occasions.entry(&job.entry).or_insert(occasion);
                *known = occasion.max(*known);
            }
            let update = self.judge(&tenant, &occasions).await?;
            self.commit(&tenant, IndexUpdate { done: jobs.iter().map(|job| job.id).collect(), ..update }).await?;
        }
        Ok(())
    }

    pub(super) async fn judge_touched(&self, tenant: &Name, entries: Vec<&str>) -> Result<(), MemoryError> {
        let update = self.judge(tenant, &entries.into_iter().map(|entry| (entry, Occasion::Event)).collect()).await?;
        self.commit(tenant, update).await
    }

    async fn judge(&self, tenant: &Name, occasions: &HashMap<&str, Occasion>) -> Result<IndexUpdate, MemoryError> {
        let memories = &self.memories;
        let (seq, now) = (memories.fields.cursor().seq, now());
        let ids: Vec<_> = occasions.keys().copied().collect();
        let known = memories.store.dirty(tenant, ids.clone()).await?;
        // One that cannot be read must not hold up the rest.
        let rows = memories.store.entries(tenant, ids.clone()).await?;
        let entries = rows.into_iter().filter_map(|row| Entry::load(&memories.fields, tenant, row).ok()).collect();
        let judged = memories.judge_quietly(entries).await?;

        let mut update =
            IndexUpdate { judged: ids.iter().map(ToString::to_string).collect(), ..IndexUpdate::default() };
        let mut ended: BTreeSet<_> = ids.into_iter().collect();
        for (entry, finding) in &judged {
            self.drop_withdrawn_pins(entry, finding).await?;
            if entry.state != State::Active {
                continue;
            }
            let (id, occasion, old) = (&entry.id, occasions[entry.id.as_str()], known.get(&entry.id));
            ended.remove(id.as_str());
            // A reader may have cleared it by a read that this replica has not seen.
            let was_cleared = occasion == Occasion::Timer && old.is_none() && !finding.is_proven();
            let dirty = (finding.freshness >= Freshness::Stale && !was_cleared).then(|| Dirty {
                since: old.map_or(now, |old| old.since),
                declared_since: (!finding.by_mention).then(|| old.and_then(|old| old.declared_since).unwrap_or(now)),
                proven: finding.is_proven(),
                seq,
            });
            let may_have_been_clean = old.is_none_or(|old| occasion == Occasion::Event && !old.proven);
            if dirty.is_some() && may_have_been_clean {
                update.dirtied.push(dirtied(entry, finding));
            }
            if dirty.is_some() != old.is_some() {
                update.touched.push(memories.premise_target(id));
            }
            if occasion != Occasion::Event {
                update.watches.push((id.clone(), memories.watches(entry, now)));
            }
            update.queue.extend(next_look(entry, dirty.as_ref(), now).map(|at| (id.clone(), Task::Judge, Due::At(at))));
            if memories.awaits_grounding(entry).await? {
                let is_open = entry.grounding.as_ref().is_some_and(|grounding| grounding.is_open(now));
                if is_open || occasion == Occasion::Queued {
                    update.queue.push((id.clone(), Task::Ground, if is_open { Due::Now } else { Due::Idle }));
                }
            }
            match dirty {
                Some(dirty) => update.dirty.push((id.clone(), dirty)),
                None => update.clean.extend(old.map(|_| id.clone())),
            }
        }
        for id in ended {
            update.clean.push(id.into());
            update.watches.push((id.into(), Vec::new()));
            update.touched.push(memories.premise_target(id));
        }
        Ok(update)
    }

    /// An erasure takes its entity's pins itself. This is for those that a write added meanwhile, and for exclusions.
    async fn drop_withdrawn_pins(&self, entry: &Entry, finding: &Finding) -> Result<(), MemoryError> {
        let Some(mut grounding) = entry.grounding.clone().filter(|_| !finding.withdrawn.is_empty()) else {
            return Ok(());
        };
        grounding.pins.retain(|pin| !finding.withdrawn.iter().any(|withdrawn| withdrawn.is_on_field_of(pin)));
        self.memories.save_grounding(entry, &grounding).await.map(drop)
    }
}
