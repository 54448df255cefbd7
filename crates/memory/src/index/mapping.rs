//! From the change log to the memories that watch what changed.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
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
const MARKED_AT_ONCE: usize = 4000;
/// A successor maps this much of the log again, which does no harm.
const SAVE_EVERY: Duration = Duration::from_secs(1);
const CURSOR: &str = "cursor";

/// How far the log has been mapped, and what was last known of each type.
pub(super) struct Place {
    cursor: Option<Cursor>,
    saved: HashMap<String, String>,
    saved_at: Instant,
    /// By tenant, the memories that a change with very many dependents has yet to mark.
    unmarked: BTreeMap<Name, BTreeMap<String, Arc<Cause>>>,
}

impl Place {
    pub fn new(saved: HashMap<String, String>) -> Self {
        let cursor = saved.get(CURSOR).and_then(|cursor| cursor.parse().ok());
        Self { cursor, saved, saved_at: Instant::now(), unmarked: BTreeMap::new() }
    }

    pub fn has_unmarked(&self) -> bool {
        !self.unmarked.is_empty()
    }
}

/// A change that a target stands for.
struct Cause {
    kind: Name,
    id: EntityId,
    column: Option<Name>,
    /// It is watched only for values that may still arrive, so it makes nothing dirty.
    is_arrival: bool,
}

/// A cause that makes a memory dirty outranks one that does not.
fn add_cause(watchers: &mut BTreeMap<String, Arc<Cause>>, entry: String, cause: &Arc<Cause>) {
    let known = watchers.entry(entry).or_insert_with(|| cause.clone());
    if known.is_arrival {
        *known = cause.clone();
    }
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
                    self.map_entries(place, &entries).await?;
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
        self.mark_some(place).await?;
        // What is unmarked is known only here, so a successor must find it in the log again.
        let is_due = !place.saved.contains_key(CURSOR) || place.saved_at.elapsed() > SAVE_EVERY;
        if is_due && !place.has_unmarked() {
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
            for relation in ty.belongs_to.iter().filter(|relation| !relation.is_finder()) {
                let members = format!("{rows} {:?}", state.sweep.watermark);
                let sweep = Sweep::Watching { tenant, kind: &relation.kind };
                self.note(place, &format!("rows {tenant} {}", relation.kind), members, Some(sweep)).await?;
            }
            let renamed: Vec<_> = ty.fields.iter().filter(|(_, field)| !field.renamed_from.is_empty()).collect();
            if !renamed.is_empty() {
                let sweep = Sweep::Watching { tenant, kind: &ty.name };
                self.note(place, &format!("renamed {tenant} {}", ty.name), format!("{renamed:?}"), Some(sweep)).await?;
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

    async fn map_entries(&self, place: &mut Place, entries: &[Logged]) -> Result<(), MemoryError> {
        let mut kinds = BTreeMap::<(&Name, &Name), Vec<&(EntityId, Applied)>>::new();
        for Logged { entry, .. } in entries {
            for (kind, ids) in &entry.marks {
                kinds.entry((&entry.tenant, kind)).or_default().extend(ids);
            }
        }
        let mut tenants = BTreeMap::<&Name, HashMap<String, Arc<Cause>>>::new();
        for ((tenant, kind), changes) in kinds {
            if self.memories.store.is_watched(tenant, kind).await? {
                let causes = tenants.entry(tenant).or_default();
                for (id, applied) in changes {
                    causes.extend(self.causes(kind, id, applied));
                }
            }
        }
        for (tenant, causes) in tenants {
            self.map_causes(place, tenant, &causes).await?;
        }
        Ok(())
    }

    fn causes(&self, kind: &Name, id: &EntityId, applied: &Applied) -> Vec<(String, Arc<Cause>)> {
        let cause = |part, column: Option<&Name>| {
            let is_arrival = matches!(part, Part::AnyColumn);
            let cause = Cause { kind: kind.clone(), id: id.clone(), column: column.cloned(), is_arrival };
            (self.memories.target(kind, id.as_str(), part), Arc::new(cause))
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

    async fn map_causes(
        &self,
        place: &mut Place,
        tenant: &Name,
        causes: &HashMap<String, Arc<Cause>>,
    ) -> Result<(), MemoryError> {
        let targets: Vec<_> = causes.keys().map(String::as_str).collect();
        let mut watchers = BTreeMap::new();
        for targets in targets.chunks(TARGETS_AT_ONCE) {
            for (target, entry) in self.memories.store.watchers(tenant, targets.to_vec()).await? {
                add_cause(&mut watchers, entry, &causes[&target]);
            }
        }
        if watchers.len() > JUDGED_AT_ONCE {
            let unmarked = place.unmarked.entry(tenant.clone()).or_default();
            watchers.into_iter().for_each(|(entry, cause)| add_cause(unmarked, entry, &cause));
            return Ok(());
        }
        let entries: Vec<_> = watchers.keys().rev().map(String::as_str).collect();
        for entries in entries.chunks(BATCH as usize) {
            self.judge_touched(tenant, entries.to_vec()).await?;
        }
        Ok(())
    }

    /// Some of each tenant's in each round, so that later changes do not wait for all. The newest go first, as they do in the list.
    async fn mark_some(&self, place: &mut Place) -> Result<(), MemoryError> {
        for (tenant, unmarked) in &mut place.unmarked {
            let some: Vec<_> = std::iter::from_fn(|| unmarked.pop_last()).take(MARKED_AT_ONCE).collect();
            let some: Vec<_> = some.iter().map(|(entry, cause)| (entry.as_str(), &**cause)).collect();
            self.mark(tenant, &some).await?;
        }
        place.unmarked.retain(|_, unmarked| !unmarked.is_empty());
        Ok(())
    }

    /// Puts memories in the index unjudged, and queues them.
    async fn mark(&self, tenant: &Name, watchers: &[(&str, &Cause)]) -> Result<(), MemoryError> {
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
                let (kind, relation) = kind.split_once('/').map_or((&**kind, None), |(kind, name)| (kind, Some(name)));
                update.dirtied.push(Dirtied {
                    memory,
                    home: home.home,
                    user_id: home.user_id,
                    reason: Some(Reason::Changed),
                    entity: Some(format!("{kind}:{id}")),
                    field: column.clone(),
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
