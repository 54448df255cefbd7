//! F15: what a record of a view's input means for the view. Its rows are read as if `by` were their key.

use driftline_core::{EntityId, InputChange, Op, Parent, Value};

use super::envelope::Action;
use super::rows::{Images, Rows};
use crate::json::Object;

/// The change to a row of the input with this place in `changes_with`.
pub(super) fn row_change(rows: &Rows, input: usize, action: Action, images: &Images) -> Op {
    let by = &rows.ty.key;
    if by.is_empty() || action == Action::Truncate {
        return unknown_change(input);
    }
    let before = match action {
        Action::Create => Parent::Is(None),
        Action::Read => Parent::Unknown,
        _ => known(rows.old_id(images).ok()),
    };
    let after = match &images.after {
        _ if action == Action::Delete => Parent::Is(None),
        Some(row) if by.iter().any(|column| row.member(column).is_some_and(|value| value.is_null())) => {
            Parent::Is(None)
        }
        Some(row) => known(rows.id(images, |column| row.member(column)).ok()),
        None => Parent::Unknown,
    };
    // A record's key that holds the view's tells the parent each time.
    let key = images.key.as_ref().filter(|key| !by.iter().all(|column| key.has(column)));
    match key {
        None if action == Action::Read && images.key.is_some() => {
            Op::Input(InputChange { input, row: None, before: after.clone(), after })
        }
        _ => Op::Input(InputChange { input, row: key.and_then(row_in_key), before, after }),
    }
}

/// A key with no value, which stands for a delete where rows are flattened.
pub(super) fn tombstone(rows: &Rows, input: usize, key: Option<Object>) -> Op {
    row_change(rows, input, Action::Delete, &Images { key, schema: rows.last_schema().flatten(), ..Images::default() })
}

pub(super) fn unknown_change(input: usize) -> Op {
    Op::Input(InputChange { input, row: None, before: Parent::Unknown, after: Parent::Unknown })
}

fn known(id: Option<EntityId>) -> Parent {
    id.map_or(Parent::Unknown, |id| Parent::Is(Some(id)))
}

fn row_in_key(key: &Object) -> Option<EntityId> {
    let parts: Vec<_> = key.values().map(|part| Value::text(part.spelling())).collect();
    EntityId::from_values(&parts).ok().filter(|_| !parts.is_empty())
}
