//! The list of stale memories. The index only finds them (M7): each is judged, and one that is not stale leaves it.

use std::sync::Arc;

use driftline_core::Freshness;
use driftline_fields::Policy;
use driftline_store::EntryFilter;

use crate::{Caller, Filter, Memories, Memory, MemoryError, Page, State};

/// How many times one request may go back to the index for hits to fill its page.
const MOST_ROUNDS: usize = 10;

impl Memories {
    pub(crate) async fn list_stale(
        self: &Arc<Self>,
        caller: &Caller,
        filter: &Filter,
        policy: Policy,
    ) -> Result<Page, MemoryError> {
        let scope = self.scope(caller, filter).await?;
        let (mut results, mut cursor) = (Vec::new(), filter.cursor.clone());
        for _ in 0..MOST_ROUNDS {
            let room = filter.limit - results.len();
            let wanted = EntryFilter { before: cursor.as_deref(), limit: room as i64 + 1, ..scope.entries(filter) };
            let mut ids = self.store.dirty_page(&caller.tenant, &wanted).await?;
            cursor = (ids.len() > room).then(|| ids[room - 1].clone());
            ids.truncate(room);
            let mut stale = self.keep_stale(caller, ids, policy).await?;
            stale.retain(|memory| scope.admits(memory.entry()));
            results.append(&mut stale);
            if cursor.is_none() || results.len() == filter.limit {
                break;
            }
        }
        let total = self.store.dirty_total(&caller.tenant, &scope.entries(filter)).await?;
        Ok(Page { results, next_cursor: cursor, total: Some(total), memories_withheld: None })
    }

    /// Those of these hits that are stale, the newest first.
    async fn keep_stale(
        self: &Arc<Self>,
        caller: &Caller,
        mut ids: Vec<String>,
        policy: Policy,
    ) -> Result<Vec<Memory>, MemoryError> {
        let seq = self.fields.cursor().seq;
        let mut entries = self.load(&caller.tenant, ids.iter().map(String::as_str).collect()).await?;
        entries.retain(|entry| entry.state == State::Active);
        entries.sort_by(|a, b| b.id.cmp(&a.id));
        let mut memories = self.judge(entries, policy).await?;
        memories.retain(|memory| memory.freshness >= Freshness::Stale);
        let stale: std::collections::HashSet<_> = memories.iter().map(Memory::id).collect();
        ids.retain(|id| !stale.contains(id.as_str()));
        if !ids.is_empty() {
            self.store.clear_dirty(&caller.tenant, ids.iter().map(String::as_str).collect(), seq).await?;
        }
        let readable = self.readable(caller, memories.iter().map(Memory::shared_entry).collect()).await?;
        memories.retain(|memory| readable.iter().any(|entry| entry.id == memory.id()));
        self.hide_outside(caller, &mut memories).await?;
        Ok(memories)
    }
}
