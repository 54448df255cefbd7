//! An export, a page at a time.

use std::sync::Arc;

use driftline_fields::Policy;
use driftline_store::now;

use super::{Format, json, markdown};
use crate::reading::in_chain_order;
use crate::{Caller, Entry, Filter, Memories, MemoryError, State};

const PAGE: usize = 500;

pub struct Export {
    memories: Arc<Memories>,
    caller: Caller,
    format: Format,
    /// `None` once the last page has been given.
    filter: Option<Filter>,
}

impl Export {
    pub fn new(memories: Arc<Memories>, caller: Caller, format: Format, scope: Filter) -> Self {
        let state = (format == Format::Markdown).then_some(State::Active);
        Self { memories, caller, format, filter: Some(Filter { state, limit: PAGE, ..scope }) }
    }

    pub async fn next(&mut self) -> Result<Option<String>, MemoryError> {
        let Some(filter) = self.filter.take() else { return Ok(None) };
        let (memories, tenant) = (&self.memories, &self.caller.tenant);
        let (mut entries, cursor) = memories.page(&self.caller, &filter).await?;
        let mut text = String::new();
        if self.format == Format::Markdown {
            if filter.cursor.is_none() {
                text = [markdown::PREAMBLE, &markdown::scope(&filter)].concat();
            }
            if self.caller.held_to.is_some() {
                let subjects: Vec<_> = entries.iter().filter_map(|entry| entry.body.about.as_deref()).collect();
                let inside = memories.inside(&self.caller, subjects).await?;
                entries.retain(|entry| entry.body.about.as_ref().is_none_or(|about| inside.contains(about)));
            }
            entries.sort_by(|a, b| (&a.body.about, &a.id).cmp(&(&b.body.about, &b.id)));
            let judged = memories.judge_personal(&entries).await?;
            let item = |entry: &Arc<Entry>| match judged.get(&entry.id) {
                Some(memory) => markdown::item(entry, &memory.shown().text),
                None => markdown::item(entry, &entry.body.text),
            };
            for section in entries.chunk_by(|a, b| a.body.about == b.body.about) {
                text += &markdown::heading(section[0].body.about.as_deref());
                text.extend(section.iter().map(item));
            }
        } else if self.caller.held_to.is_some() {
            // What is stored names things outside, so it gets the memories as they are shown.
            for memory in memories.judge_for(&self.caller, entries, Policy::as_known(now())).await? {
                text += &serde_json::to_string(&memory).unwrap_or_default();
                text += "\n";
            }
        } else {
            // A chain goes out whole when its first entry comes by, so one that grows meanwhile is still consistent.
            let chains = entries.iter().filter(|entry| entry.row.prev.is_none()).map(|entry| &*entry.id).collect();
            let rows = in_chain_order(memories.store.chains(tenant, chains).await?);
            let entries = memories.decode(tenant, rows)?;
            let judged = memories.judge_personal(&entries).await?;
            text.extend(entries.iter().map(|entry| json::line(&memories.fields, entry, judged.get(&entry.id))));
        }
        self.filter = cursor.map(|cursor| Filter { cursor: Some(cursor), ..filter });
        Ok(Some(text))
    }
}
