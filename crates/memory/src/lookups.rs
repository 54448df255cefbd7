//! The memories that a lookup includes. The stale ones and the others each have room of their own (M11).

use std::sync::Arc;

use driftline_core::{Freshness, Name};
use driftline_fields::{Policy, Target, Weight};
use driftline_store::{Logged, Part, RANKED_IN_A_RECORD, StoreError};

use crate::{Caller, Entry, Kind, Memories, Memory, MemoryError};

/// A lookup includes at most this many stale memories, and as many others.
pub const PER_LOOKUP: usize = 20;
/// Of the others, this many places go first to preferences and instructions, which matter however old they are.
const KEPT_FOR_RULES: usize = 10;

/// The active memories of a record, the highest-ranked first.
#[derive(Clone)]
pub(crate) struct Listed(Arc<[Arc<Entry>]>);

impl Weight for Listed {
    fn bytes(&self) -> usize {
        // What is stored is held both as it was stored and decoded.
        let entry = |entry: &Arc<Entry>| {
            let row = &entry.row;
            let stored = row.body.len() + row.acts.iter().chain(&row.grounding).map(Vec::len).sum::<usize>();
            size_of::<Entry>() + 256 + stored * 2 + (entry.targets.len() + entry.pin_targets.len()) * 256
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
    /// highest-ranked first. There are more of them than fit whenever some are left out.
    pub async fn about(&self, asked: &[(&Target, Option<&str>)]) -> Result<Vec<Vec<Arc<Entry>>>, StoreError> {
        let mut wanted = Vec::with_capacity(asked.len());
        for &(target, user) in asked {
            wanted.push((target, Part::SharedMemories));
            wanted.extend(user.map(|user| (target, Part::MemoriesOf(user.into()))));
        }
        let decode = |tenant: &Name, rows| {
            let mut entries = self.decode(tenant, rows)?;
            self.sort_by_rank(&mut entries);
            Ok(Listed(entries.into()))
        };
        let mut lists = self.fields.memories(&wanted, &self.lists, decode).await?.into_iter();
        let mut next_list = || lists.next().map(|list| list.0.to_vec()).unwrap_or_default();

        let mut all = Vec::with_capacity(asked.len());
        for (_, user) in asked {
            let mut entries = next_list();
            if user.is_some() {
                entries.append(&mut next_list());
                self.sort_by_rank(&mut entries);
            }
            all.push(entries);
        }
        Ok(all)
    }

    /// A user's own memories, whatever they are about, and whether some were left out.
    pub async fn of_user(
        self: &Arc<Self>,
        caller: &Caller,
        user_id: &str,
        policy: Policy,
    ) -> Result<(Vec<Memory>, bool), MemoryError> {
        let tenant = &caller.tenant;
        let mut rows = self.store.entries_of_user(tenant, user_id, RANKED_IN_A_RECORD as i64, false).await?;
        rows.extend(self.store.entries_of_user(tenant, user_id, RANKED_IN_A_RECORD as i64, true).await?);
        let mut entries = self.decode(tenant, rows)?;
        self.sort_by_rank(&mut entries);
        let mut memories = self.judge_for(caller, entries, policy).await?;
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
        if let Some(embedder) = &self.embedder
            && entries.iter().any(|logged| !logged.entry.memories.is_empty())
        {
            embedder.wake();
        }
    }
}
