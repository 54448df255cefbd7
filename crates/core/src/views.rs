//! F15: a type whose table is a view, and the tables that feed it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Endings, EntityType, Expose, Name, Table};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub table: Table,
    /// Its columns that hold the view's key. With none, each of its events may change any row of the view.
    pub by: Vec<Name>,
}

impl EntityType {
    pub fn is_view(&self) -> bool {
        !self.changes_with.is_empty()
    }

    /// The tables whose events concern this type.
    pub fn captured_tables(&self) -> impl Iterator<Item = &Table> {
        let own = Some(&self.table).filter(|_| !self.is_view());
        own.into_iter().chain(self.changes_with.iter().map(|input| &input.table))
    }

    /// The type itself or, for a view, a type of its name for each input, which has no key and serves nothing.
    pub fn captured_types(self: &Arc<Self>) -> Vec<Arc<Self>> {
        if !self.is_view() {
            return vec![self.clone()];
        }
        self.changes_with.iter().map(|input| Arc::new(self.stand_in_for(input))).collect()
    }

    pub fn stand_in_for(&self, input: &Input) -> Self {
        let typed = |(by, key): (&Name, &Name)| Some((by.clone(), self.column_type(key)?.clone()));
        Self {
            table: input.table.clone(),
            key: Vec::new(),
            expose: Expose::Listed,
            fields: BTreeMap::new(),
            belongs_to: Vec::new(),
            version_field: None,
            endings: Endings::default(),
            changes_with: Vec::new(),
            described: input.by.iter().zip(&self.key).filter_map(typed).collect(),
            ..self.clone()
        }
    }
}
