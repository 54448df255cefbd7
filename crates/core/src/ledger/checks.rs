//! F12: the feed extends a type no further than the last check that found its table unchanged.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Batch;
use crate::{Alteration, Check, Defects, DoubtCause, EntityType, Event, Name, TableMarks, Timestamp};

/// The mark of a part or a column that is no longer there.
const ABSENT: u64 = 0;

/// What checks have found of one type's table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Watched {
    marks: TableMarks,
    checked_at: Timestamp,
    /// It was rebuilt between these times. A truncate or a harmless change of schema may yet arrive to explain that.
    rebuilt: Option<(Timestamp, Timestamp)>,
    /// The latest of those events.
    explained_at: Option<Timestamp>,
}

impl Batch<'_> {
    pub fn take_check(&mut self, check: &Check) {
        let later = &mut self.ledger.later;
        // Two replicas may both have checked while the lease changed hands.
        if check.at.is_some() && later.checked_at > check.at && later.checked_at <= Some(self.now) {
            return;
        }
        later.checked_at = check.at;
        later.findings.clone_from(&check.findings);
        if check.cascades.is_some() {
            later.cascades.clone_from(&check.cascades);
        }
        for ty in self.types {
            if let Some(defects) = &check.defects {
                self.set_defects(ty, defects.get(&ty.name).cloned().unwrap_or_default());
            }
            match check.tables.as_ref().map(|tables| tables.get(&ty.name)).zip(check.at) {
                Some((Some(marks), at)) => self.compare_table(ty, marks, at),
                Some((None, _)) => self.lose_table(ty),
                None => {}
            }
        }
    }

    /// For a source that nothing watches any longer.
    pub fn forget_checks(&mut self) {
        self.take_check(&Check { defects: Some([].into()), ..Check::default() });
        self.ledger.later.cascades = None;
        self.ledger.later.watched.clear();
    }

    /// The latest that the type's frontier may be.
    pub(super) fn checked_until(&self, ty: &EntityType) -> Option<Timestamp> {
        let rebuilt = self.ledger.later.watched.get(&ty.name).and_then(|watched| watched.rebuilt);
        rebuilt.map(|(before, _)| before).or(self.ledger.later.checked_at)
    }

    /// A change of schema that the connector reports.
    pub(super) fn alter(&mut self, ty: &EntityType, event: &Event, alteration: &Alteration) -> bool {
        // Such an event may be dated by the start of a statement that ran for an hour.
        let done = event.emitted_at.unwrap_or(self.now).min(self.horizon());
        match alteration {
            Alteration::Columns(names) => {
                self.explain_rebuild(ty, done);
                self.doubt_columns(ty, names, DoubtCause::TableChanged, done);
            }
            Alteration::Table => self.raise(ty, DoubtCause::TableChanged, done),
        }
        true
    }

    pub(super) fn explain_rebuild(&mut self, ty: &EntityType, at: Timestamp) {
        if let Some(watched) = self.ledger.later.watched.get_mut(&ty.name) {
            watched.explained_at = watched.explained_at.max(Some(at));
        }
    }

    /// Once the feed has passed a rebuild, whatever could explain it has arrived.
    pub(super) fn settle_rebuild(&mut self, ty: &EntityType, frontier: Option<Timestamp>) {
        let Some(watched) = self.ledger.later.watched.get_mut(&ty.name) else { return };
        let Some((before, _)) = watched.rebuilt.take_if(|(_, after)| frontier > Some(*after)) else { return };
        if watched.explained_at < Some(before - self.source.timing.visibility()) {
            self.doubt(ty, DoubtCause::TableChanged);
        }
    }

    /// If it comes back, every part will differ from these.
    fn lose_table(&mut self, ty: &EntityType) {
        let Some(watched) = self.ledger.later.watched.get_mut(&ty.name) else { return };
        if watched.marks.parts.values().any(|mark| *mark != ABSENT) {
            watched.marks.parts.values_mut().for_each(|mark| *mark = ABSENT);
            self.doubt(ty, DoubtCause::TableChanged);
        }
    }

    fn compare_table(&mut self, ty: &EntityType, marks: &TableMarks, at: Timestamp) {
        let horizon = self.horizon();
        let first = || Watched { marks: marks.clone(), checked_at: at, rebuilt: None, explained_at: None };
        let watched = self.ledger.later.watched.entry(ty.name.clone()).or_insert_with(first);
        let known = &watched.marks;
        let is_rebuilt = known.storage != marks.storage;
        let is_rewritten = is_rebuilt && known.definitions != marks.definitions;
        let differs = |(name, mark)| known.parts.get(name).is_some_and(|known| known != mark);
        let has_changed = is_rewritten || marks.parts.iter().any(differs);
        let mut changed_columns = Vec::new();
        for (name, known) in &mut watched.marks.columns {
            let mark = marks.columns.get(name).copied().unwrap_or(ABSENT);
            if std::mem::replace(known, mark) != mark {
                changed_columns.push(name.clone());
            }
        }
        if is_rebuilt && !has_changed {
            let before = watched.rebuilt.map_or(watched.checked_at, |(before, _)| before);
            watched.rebuilt = Some((before, horizon));
        }
        // A part that is gone is remembered, in case another comes under its name.
        watched.marks.parts.extend(marks.parts.clone());
        watched.marks.columns.extend(marks.columns.clone());
        watched.marks.storage = marks.storage;
        watched.marks.definitions = marks.definitions;
        watched.checked_at = at;
        self.doubt_columns(ty, &changed_columns, DoubtCause::TableChanged, horizon);
        if has_changed {
            self.doubt(ty, DoubtCause::TableChanged);
        }
    }

    fn set_defects(&mut self, ty: &EntityType, defects: Defects) {
        let horizon = self.horizon();
        let caveats = &mut self.state(ty).caveats;
        let known = std::mem::replace(&mut caveats.defects, defects.clone());
        caveats.garbled_until.extend(known.garbled.difference(&defects.garbled).map(|name| (name.clone(), horizon)));
        // Digests that were taken for proof may have hidden a change.
        let columns: Vec<_> = known.garbled.symmetric_difference(&defects.garbled).cloned().collect();
        self.doubt_columns(ty, &columns, DoubtCause::Setting, horizon);
        if known.loses_changes != defects.loses_changes {
            self.doubt(ty, DoubtCause::Setting);
        }
    }

    /// A column that says which row this is, whose child or whether it lives puts the whole type in doubt.
    fn doubt_columns(&mut self, ty: &EntityType, names: &[Name], cause: DoubtCause, at: Timestamp) {
        let relations = ty.belongs_to.iter().flat_map(|relation| &relation.by);
        let mut deciding = ty.key.iter().chain(relations).chain(ty.endings.columns());
        if ty.is_view() && !names.is_empty() || deciding.any(|column| names.contains(column)) {
            return self.raise(ty, cause, at);
        }
        // Events that have overtaken the news were compared with digests from before it.
        let epoch = self.ledger.latest.map_or(at, |latest| at.max(latest + Duration::from_micros(1)));
        let state = self.state(ty);
        for name in names {
            if state.columns.raise(name, epoch) {
                state.sweep.include(at);
            }
        }
    }
}
