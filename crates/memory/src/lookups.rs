//! The memories that a lookup includes. The stale ones and the others each have room of their own (M11).

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use driftline_core::{EntityKey, Freshness, Name};
use driftline_fields::{Coherent, Policy, Weight};
use driftline_store::{EntryRow, Logged, StoreError};

use crate::{Entry, Kind, Memories, Memory, MemoryError};

/// A lookup includes at most this many stale memories, and as many others.
pub const PER_LOOKUP: usize = 20;
/// Of the others, this many places go first to preferences and instructions, which matter however old they are.
const KEPT_FOR_RULES: usize = 10;
/// This many of the highest-ranked are judged, whatever the index says. It chooses among the rest.
const JUDGED: usize = 100;

/// The active memories to judge for a tenant, a subject and a user, who is empty for shared ones.
pub(crate) type Lists = Coherent<(Name, String, String), Listed>;

#[derive(Clone)]
pub(crate) struct Listed(Arc<[Arc<Entry>]>);

impl Weight for Listed {
    fn bytes(&self) -> usize {
        // What is stored is held as it was stored, decoded and rendered.
        let entry = |entry: &Arc<Entry>| {
            let row = &entry.row;
            let stored = row.body.len() + row.acts.iter().chain(&row.grounding).map(Vec::len).sum::<usize>();
            size_of::<Entry>() + 256 + stored * 3 + (entry.targets.len() + entry.pin_targets.len()) * 256
        };
        self.0.iter().map(entry).sum()
    }
}

impl Memory {
    /// Keeps the first of the stale memories and the first of the others. Says whether any were left out.
    pub fn keep_within_room(memories: &mut Vec<Self>) -> bool {
        let count = memories.len();
        let is_stale = |memory: &Self| memory.freshness >= Freshness::Stale;
        let is_rule = |memory: &Self| matches!(memory.entry().body.kind, Kind::Preference | Kind::Instruction);
        let valid = || memories.iter().filter(|memory| !is_stale(memory));
        let pinned = valid().filter(|memory| memory.entry().body.pinned && !is_rule(memory)).count();
        let rules = valid().filter(|memory| is_rule(memory)).count();
        let mut rule_room = rules.min(KEPT_FOR_RULES).min(PER_LOOKUP.saturating_sub(pinned));
        let mut other_room = PER_LOOKUP - rule_room;
        let mut stale_room = PER_LOOKUP;
        memories.retain(|memory| {
            let room = match (is_stale(memory), is_rule(memory) && rule_room > 0) {
                (true, _) => &mut stale_room,
                (false, true) => &mut rule_room,
                (false, false) => &mut other_room,
            };
            let fits = *room > 0;
            *room = room.saturating_sub(1);
            fits
        });
        memories.len() < count
    }
}

impl Memories {
    /// For each entity, the candidates among the shared memories about it and those of the given user, the
    /// highest-ranked first. All are of one tenant. There are more of them than fit whenever some are left out.
    pub async fn about(&self, asked: &[(&EntityKey, Option<&str>)]) -> Result<Vec<Vec<Arc<Entry>>>, StoreError> {
        let lists = self.lists.read().clone();
        let mut slots = Vec::new();
        for (n, (entity, user)) in asked.iter().enumerate() {
            for user in [""].into_iter().chain(*user) {
                let key = (entity.tenant.clone(), [&entity.kind, ":", entity.id.as_str()].concat(), user.to_owned());
                slots.push((n, lists.get(&key), key));
            }
        }
        let mut missing = BTreeMap::<_, Vec<_>>::new();
        for (_, _, (tenant, subject, user)) in slots.iter().filter(|(_, cached, _)| cached.is_err()) {
            missing.entry((tenant, user)).or_default().push(&**subject);
        }
        let mut loaded = HashMap::<_, Vec<_>>::new();
        for ((tenant, user), subjects) in missing {
            for row in Box::pin(self.candidates(tenant, subjects, user)).await? {
                let key = (tenant.clone(), row.subject.clone(), user.clone());
                loaded.entry(key).or_default().push(Entry::load(&self.fields, tenant, row)?);
            }
        }

        let mut all = vec![Vec::new(); asked.len()];
        for (n, cached, key) in slots {
            let fill = |ticket| {
                let mut entries = loaded.get(&key).cloned().unwrap_or_default();
                self.sort_by_rank(&mut entries);
                lists.fill(&key, ticket, |_| Listed(entries.into()))
            };
            all[n].extend(cached.unwrap_or_else(fill).0.iter().cloned());
            if !key.2.is_empty() {
                self.sort_by_rank(&mut all[n]);
            }
        }
        Ok(all)
    }

    /// A row may come twice.
    async fn candidates(&self, tenant: &str, mut subjects: Vec<&str>, user: &str) -> Result<Vec<EntryRow>, StoreError> {
        let mut rows = self.store.entries_about(tenant, subjects.clone(), user, JUDGED as i64).await?;
        let mut counts = HashMap::<&str, usize>::new();
        for row in &rows {
            *counts.entry(&row.subject).or_default() += 1;
        }
        subjects.retain(|subject| counts.get(subject) >= Some(&JUDGED));
        if !subjects.is_empty() {
            for dirty in [true, false] {
                let limit = PER_LOOKUP as i64 + 1;
                rows.extend(self.store.entries_about_by_dirt(tenant, subjects.clone(), user, limit, dirty).await?);
            }
        }
        Ok(rows)
    }

    /// A user's own memories, whatever they are about, and whether some were left out.
    pub async fn of_user(
        self: &Arc<Self>,
        tenant: &Name,
        user_id: &str,
        policy: Policy,
    ) -> Result<(Vec<Memory>, bool), MemoryError> {
        let mut rows = self.store.entries_of_user(tenant, user_id, JUDGED as i64, false).await?;
        rows.extend(self.store.entries_of_user(tenant, user_id, JUDGED as i64, true).await?);
        let mut entries = self.decode(tenant, rows)?;
        self.sort_by_rank(&mut entries);
        let mut memories = self.judge(entries, policy).await?;
        let more = Memory::keep_within_room(&mut memories);
        Ok((memories, more))
    }

    /// Each once, the highest first.
    fn sort_by_rank(&self, entries: &mut Vec<Arc<Entry>>) {
        let half_life = self.settings.half_life;
        entries.sort_by(|a, b| (b.order(half_life), &b.id).cmp(&(a.order(half_life), &a.id)));
        entries.dedup_by(|a, b| a.id == b.id);
    }

    /// Takes in the next entries of the change log.
    pub fn follow(&self, entries: &[Logged]) {
        let lists = self.lists.read().clone();
        for Logged { entry, .. } in entries {
            if let Some(embedder) = self.embedder.as_ref().filter(|_| !entry.memories.is_empty()) {
                embedder.wake();
            }
            for change in &entry.memories {
                lists.invalidate(&(entry.tenant.clone(), change.subject.clone(), change.user_id.clone()));
            }
            for dirtied in &entry.dirtied {
                let key = (entry.tenant.clone(), dirtied.subject.clone(), dirtied.user_id.clone());
                // The index has no say in a list that is whole.
                if lists.last(&key).is_none_or(|list| list.0.len() >= JUDGED) {
                    lists.invalidate(&key);
                }
            }
        }
    }

    /// Drops everything cached.
    pub fn restart(&self) {
        *self.lists.write() = Arc::new(Lists::new(self.cache_size));
    }
}
