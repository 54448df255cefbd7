//! Which columns a table has shown, and since when each can be relied on.

use serde::{Deserialize, Serialize};

use crate::{ColumnType, EntityType, Name, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Columns {
    /// Sorted by name.
    known: Vec<(Name, ColumnState)>,
    changed_at: Option<Timestamp>,
    /// The rows are documents, and these are the fields that any has had.
    documents: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ColumnState {
    present: bool,
    /// Whether its changes are followed, which the configuration decides.
    followed: bool,
    /// It appeared after an excluded column vanished, so it may be that column under a new name.
    suspect: bool,
    declared: Option<ColumnType>,
    /// When it last appeared, vanished or changed type (F4).
    epoch: Option<Timestamp>,
}

impl Columns {
    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    /// Whether the table has ever shown this column.
    pub fn knows(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn present(&self) -> impl Iterator<Item = &Name> {
        self.known.iter().filter(|(_, column)| column.present).map(|(name, _)| name)
    }

    pub fn carries(&self, name: &str) -> bool {
        self.get(name).is_some_and(|column| column.present)
    }

    /// Whether events carry this column and its changes are followed.
    pub fn follows(&self, name: &str) -> bool {
        self.get(name).is_some_and(|column| column.present && column.followed)
    }

    /// The type that the schemas of events give it.
    pub fn declared(&self, name: &str) -> Option<&ColumnType> {
        self.get(name)?.declared.as_ref()
    }

    pub fn epoch(&self, name: &str) -> Option<Timestamp> {
        self.get(name)?.epoch
    }

    /// What is known of the column from before `epoch` may be wrong. Says whether the table has shown such a column.
    pub(crate) fn raise(&mut self, name: &str, epoch: Timestamp) -> bool {
        let Ok(n) = self.position_of(name) else { return false };
        let column = &mut self.known[n].1;
        column.epoch = column.epoch.max(Some(epoch));
        true
    }

    /// Whether the column may be stored and served. Listing a suspect column in the configuration clears it.
    pub fn serves(&self, ty: &EntityType, name: &str) -> bool {
        let suspect = self.get(name).map_or_else(|| self.lost_excluded(ty), |column| column.suspect);
        ty.serves(name) && (!suspect || ty.fields.contains_key(name))
    }

    /// Takes in the columns of a row that is the newest so far, as of `at`. Says whether anything changed.
    pub fn observe<'a, I>(&mut self, ty: &EntityType, row: I, at: Timestamp) -> bool
    where
        I: Iterator<Item = (&'a Name, Option<&'a ColumnType>)> + Clone,
    {
        if self.matches(ty, row.clone()) {
            return false;
        }
        let epoch = (!self.is_empty()).then_some(at).max(self.changed_at);
        for (name, column) in self.known.iter_mut().filter(|(_, column)| column.present) {
            if !row.clone().any(|(shown, _)| shown == name) {
                (column.present, column.epoch) = (false, epoch);
            }
        }
        let suspect = self.lost_excluded(ty);
        for (name, declared) in row {
            let followed = self.serves(ty, name);
            let fresh = ColumnState { present: true, followed, suspect, declared: None, epoch };
            let column = self.or_insert(name, fresh);
            let retyped = declared.is_some() && column.declared.is_some() && column.declared.as_ref() != declared;
            if !column.present || column.followed != followed || retyped {
                column.epoch = epoch;
            }
            (column.present, column.followed, column.declared) = (true, followed, declared.cloned());
        }
        self.changed_at = epoch;
        true
    }

    /// Takes in a document's fields. One that it adds or lacks says nothing about other documents.
    pub(crate) fn observe_document<'a>(
        &mut self,
        ty: &EntityType,
        fields: impl Iterator<Item = &'a Name>,
        at: Timestamp,
    ) -> bool {
        let mut changed = !std::mem::replace(&mut self.documents, true);
        for name in fields {
            let followed = self.serves(ty, name);
            let known = self.get(name);
            if known.is_none_or(|column| !column.present || column.followed != followed) {
                let (suspect, epoch) = (known.is_some_and(|column| column.suspect), known.map(|_| at));
                let state = ColumnState { present: true, followed, suspect, declared: None, epoch };
                *self.or_insert(name, state.clone()) = state.clone();
                changed = true;
            }
        }
        changed
    }

    /// Whether a row seen at `at`, of which no value of this field was kept, was a document without the field.
    pub(crate) fn would_have_kept(&self, name: &str, at: Timestamp) -> bool {
        self.documents && self.follows(name) && self.epoch(name) < Some(at)
    }

    /// Takes in a row from a lagging partition. A column that it lacked at `at` has come back since, by `epoch`.
    pub(crate) fn observe_earlier<'a, I>(&mut self, row: I, at: Timestamp, epoch: Timestamp)
    where
        I: Iterator<Item = (&'a Name, Option<&'a ColumnType>)> + Clone,
    {
        for (name, column) in self.known.iter_mut().filter(|(_, column)| column.present && column.epoch <= Some(at)) {
            let same_type =
                |declared: Option<&ColumnType>| declared.zip(column.declared.as_ref()).is_none_or(|(a, b)| a == b);
            if !row.clone().any(|(shown, declared)| shown == name && same_type(declared)) {
                column.epoch = Some(epoch);
            }
        }
    }

    fn position_of(&self, name: &str) -> Result<usize, usize> {
        crate::position_by_name(&self.known, name, |(name, _)| name)
    }

    fn get(&self, name: &str) -> Option<&ColumnState> {
        self.position_of(name).ok().map(|n| &self.known[n].1)
    }

    fn or_insert(&mut self, name: &Name, state: ColumnState) -> &mut ColumnState {
        let n = self.position_of(name).unwrap_or_else(|n| {
            self.known.insert(n, (name.clone(), state));
            n
        });
        &mut self.known[n].1
    }

    fn matches<'a>(&self, ty: &EntityType, mut row: impl Iterator<Item = (&'a Name, Option<&'a ColumnType>)>) -> bool {
        let mut count = 0;
        let same = row.all(|(name, declared)| {
            count += 1;
            self.get(name).is_some_and(|column| {
                let followed = ty.serves(name) && (!column.suspect || ty.fields.contains_key(name));
                column.present && column.followed == followed && column.declared.as_ref() == declared
            })
        });
        same && count == self.present().count()
    }

    fn lost_excluded(&self, ty: &EntityType) -> bool {
        ty.excluded().any(|name| self.get(name).is_some_and(|column| !column.present))
    }
}
