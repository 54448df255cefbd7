//! From the change log to the memories that watch what changed.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use driftline_core::{Applied, EntityId, Name, Reason};
use driftline_store::{Cursor, Dirtied, Dirty, Due, IndexUpdate, Logged, StoreError, Sweep, Task, now};

use super::Indexer;
use super::judging::BATCH;
use super::watches::Part;
use crate::MemoryError;

const ENTRIES_AT_ONCE: i64 = 200;
const TARGETS_AT_ONCE: usize = 5000;
/// When more memories than this watch what changed, they are marked first and judged later.
const JUDGED_AT_ONCE: usize = 1000;
const MARKED_AT_ONCE: usize = 2000;
/// A successor maps this much of the log again, which does no harm.
const SAVE_EVERY: Duration = Duration::from_secs(1);
const CURSOR: &str = "cursor";

/// How far the log has been mapped, and what was last known of each type.
pub(super) struct Place {
    cursor: Option<Cursor>,
    saved: HashMap<String, String>,
    saved_at: Instant,
}

impl Place {
    pub fn new(saved: HashMap<String, String>) -> Self {
        Self { cursor: saved.get(CURSOR).and_then(|cursor| cursor.parse().ok()), saved, saved_at: Instant::now() }
    }
}

/// A change that a target stands for.
struct Cause<'a> {
    kind: &'a str,
    id: &'a EntityId,
    column: Option<&'a Name>,
    /// It is watched only for values that may still arrive, so it makes nothing dirty.
    is_arrival: bool,
}

impl Indexer {
    /// Maps the log as far as this replica has followed it.
    pub(super) async fn map_log(&self, place: &mut Place) -> Result<(), MemoryError> {
        let store = &self.memories.store;
        let end = self.memories.fields.cursor();
        while place.cursor != Some(end) {
            let entries = match place.cursor.filter(|cursor| cursor.seq < end.seq) {
                Some(cursor) => store.tail(cursor, (end.seq - cursor.seq).min(ENTRIES_AT_ONCE)).await,
                None => Err(StoreError::Diverged),
            };
            match entries {
                Ok(entries) if !entries.is_empty() => {
                    self.map_entries(&entries).await?;
                    place.cursor = entries.last().map(|logged| logged.cursor);
                }
                Ok(_) | Err(StoreError::Diverged | StoreError::Unreadable(_)) => {
                    tracing::info!("the log does not reach back to the index's place, so the index is built again");
                    store.sweep(Sweep::All).await?;
                    place.cursor = Some(end);
                }
                Err(error) => return Err(error.into()),
            }
        }
        if !place.saved.contains_key(CURSOR) || place.saved_at.elapsed() > SAVE_EVERY {
            place.saved_at = Instant::now();
            self.note(place, CURSOR, end.to_string(), None).await?;
        }
        self.map_types(place).await
    }

    /// What concerns a whole type names no entity in the log, so all that watch the type are judged again.
    async fn map_types(&self, place: &mut Place) -> Result<(), MemoryError> {
        let fields = &self.memories.fields;
        for ty in &fields.catalog().types {
            let (tenant, state) = (&*ty.source.tenant, fields.state(ty));
            let rows = format!("{:?} {:?} {:?}", ty.mapping(), state.truncate.watermark, state.counted_since());
            let sweep = Sweep::Watching { tenant, kind: &ty.name };
            self.note(place, &format!("rows {tenant} {}", ty.name), rows.clone(), Some(sweep)).await?;
            for relation in ty.belongs_to.iter().filter(|relation| !relation.parent.is_empty()) {
                let members = format!("{rows} {:?}", state.sweep.watermark);
                let sweep = Sweep::Watching { tenant, kind: &relation.kind };
                self.note(place, &format!("rows {tenant} {}", relation.kind), members, Some(sweep)).await?;
            }
            let listed: Vec<_> = ty.fields.iter().map(|(name, field)| (name, field.exclude)).collect();
            let served = format!("{:?} {listed:?}", ty.expose);
            let sweep = Sweep::Mentioning { tenant, kind: &ty.name };
            self.note(place, &format!("served {tenant} {}", ty.name), served, Some(sweep)).await?;
        }
        Ok(())
    }

    /// Saves a value if it is new, after the sweep that this calls for.
    async fn note(
        &self,
        place: &mut Place,
        name: &str,
        value: String,
        sweep: Option<Sweep<'_>>,
    ) -> Result<(), StoreError> {
        if place.saved.get(name) == Some(&value) {
            return Ok(());
        }
        if let Some(sweep) = sweep {
            self.memories.store.sweep(sweep).await?;
        }
        self.memories.store.set_index_state(name, &value).await?;
        place.saved.insert(name.into(), value);
        Ok(())
    }

    async fn map_entries(&self, entries: &[Logged]) -> Result<(), MemoryError> {
        let mut kinds = BTreeMap::<(&Name, &Name), Vec<&(EntityId, Applied)>>::new();
        for Logged { entry, .. } in entries {
            for (kind, ids) in &entry.marks {
                kinds.entry((&entry.tenant, kind)).or_default().extend(ids);
            }
        }
        let mut tenants = BTreeMap::<&Name, HashMap<String, Cause>>::new();
        for ((tenant, kind), changes) in kinds {
            if self.memories.store.is_watched(tenant, kind).await? {
                let causes = tenants.entry(tenant).or_default();
                for (id, applied) in changes {
                    causes.extend(self.causes(kind, id, applied));
                }
            }
        }
        for (tenant, causes) in tenants {
            self.map_causes(tenant, &causes).await?;
        }
        Ok(())
    }

    fn causes<'a>(&self, kind: &'a str, id: &'a EntityId, applied: &'a Applied) -> Vec<(String, Cause<'a>)> {
        let cause = |part, column| {
            let is_arrival = matches!(part, Part::AnyColumn);
            (self.memories.target(kind, id.as_str(), part), Cause { kind, id, column, is_arrival })
        };
        match applied {
            Applied::All => vec![cause(Part::Whole, None)],
            Applied::Fields(columns) if columns.is_empty() => Vec::new(),
            Applied::Fields(columns) => {
                let each = columns.iter().map(|column| cause(Part::Column(column), Some(column)));
                each.chain([cause(Part::AnyColumn, None)]).collect()
            }
        }
    }

    async fn map_causes(&self, tenant: &Name, causes: &HashMap<String, Cause<'_>>) -> Result<(), MemoryError> {
        let targets: Vec<_> = causes.keys().map(String::as_str).collect();
        let mut watchers = BTreeMap::<String, &Cause>::new();
        for targets in targets.chunks(TARGETS_AT_ONCE) {
            for (target, entry) in self.memories.store.watchers(tenant, targets.to_vec()).await? {
                let cause = &causes[&target];
                let known = watchers.entry(entry).or_insert(cause);
                if known.is_arrival {
                    *known = cause;
                }
            }
        }
        // The newest first, as the stale list has them.
        let watchers: Vec<_> = watchers.iter().rev().map(|(entry, cause)| (entry.as_str(), *cause)).collect();
        if watchers.len() > JUDGED_AT_ONCE {
            for watchers in watchers.chunks(MARKED_AT_ONCE) {
                self.mark(tenant, watchers).await?;
            }
            return Ok(());
        }
        for watchers in watchers.chunks(BATCH as usize) {
            self.judge_touched(tenant, watchers.iter().map(|(entry, _)| *entry).collect()).await?;
        }
        Ok(())
    }

    /// Puts memories in the index unjudged, and queues them.
    async fn mark(&self, tenant: &Name, watchers: &[(&str, &Cause<'_>)]) -> Result<(), MemoryError> {
        let store = &self.memories.store;
        let (seq, since) = (self.memories.fields.cursor().seq, now());
        let causes: HashMap<_, _> = watchers.iter().copied().filter(|(_, cause)| !cause.is_arrival).collect();
        let entries: Vec<_> = causes.keys().copied().collect();
        let known = store.dirty(tenant, entries.clone()).await?;
        let mut update = IndexUpdate::default();
        for (memory, home) in store.homes(tenant, entries).await? {
            let fresh_mark = Dirty { since, declared_since: None, proven: false, seq };
            update.dirty.push((memory.clone(), known.get(&memory).map_or(fresh_mark, |old| Dirty { seq, ..*old })));
            if !known.contains_key(&memory) {
                let Cause { kind, id, column, .. } = causes[memory.as_str()];
                let (kind, relation) = kind.split_once('/').map_or((*kind, None), |(kind, name)| (kind, Some(name)));
                update.dirtied.push(Dirtied {
                    memory,
                    subject: home.subject,
                    user_id: home.user_id,
                    reason: Some(Reason::Changed),
                    entity: Some(format!("{kind}:{id}")),
                    field: column.cloned(),
                    relation: relation.map(Name::from),
                    premise: None,
                });
            }
        }
        update.queue = watchers.iter().map(|(entry, _)| (entry.to_string(), Task::Judge, Due::Idle)).collect();
        update.touched = update.dirtied.iter().map(|dirtied| self.memories.premise_target(&dirtied.memory)).collect();
        self.commit(tenant, update).await
    }
}
