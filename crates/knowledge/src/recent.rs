//! The last entries that the follower applied. Subscribers who keep up read these, and never ask the store.

use std::collections::VecDeque;
use std::sync::Arc;

use driftline_store::{Cursor, Logged};

/// In things changed, each entry counting for ten more.
const ROOM: usize = 20_000;

fn size(logged: &Logged) -> usize {
    let entry = &logged.entry;
    10 + entry.marks.iter().map(|(_, ids)| ids.len()).sum::<usize>() + entry.memories.len() + entry.dirtied.len()
}

pub(crate) struct Recent {
    /// The place before the first entry.
    start: Cursor,
    entries: VecDeque<Arc<Logged>>,
    size: usize,
}

impl Recent {
    pub fn new(start: Cursor) -> Self {
        Self { start, entries: VecDeque::new(), size: 0 }
    }

    pub fn push(&mut self, logged: Logged) {
        self.size += size(&logged);
        self.entries.push_back(Arc::new(logged));
        while self.size > ROOM
            && self.entries.len() > 1
            && let Some(oldest) = self.entries.pop_front()
        {
            self.size -= size(&oldest);
            self.start = oldest.cursor;
        }
    }

    /// The entry that follows this place, if it is here.
    pub fn after(&self, cursor: Cursor) -> Option<Arc<Logged>> {
        let next = usize::try_from(cursor.seq.checked_sub(self.start.seq)?).ok()?;
        let own = if next == 0 { self.start } else { self.entries.get(next - 1)?.cursor };
        self.entries.get(next).filter(|_| own == cursor).cloned()
    }
}
