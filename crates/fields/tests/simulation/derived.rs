//! F15: a view with a row for each parent, which holds the column `a` of each of its children.

use std::sync::Arc;

use driftline_core::{EntityId, Evidence, InputChange, Op, Parent, Stamp, Value};
use driftline_fields::{Target, View};
use driftline_store::Facts;

use crate::agent::Tally;
use crate::oracle::{Claim, members};
use crate::plan::{Sabotage, World, shown};
use crate::run::Failure;
use crate::source::{COLUMNS, Database, PARENT};
use crate::store::Store;

/// What an event of the child table means for the view, if events give no old rows.
pub fn input_change(w: &World, op: &Op) -> Option<Op> {
    let parent = |row: &driftline_core::Row| match row.cell(COLUMNS[PARENT]).and_then(|cell| cell.certain()) {
        Some(value) => Parent::Is(EntityId::from_values([value]).ok()),
        None => Parent::Unknown,
    };
    let (mut before, after) = match op {
        Op::Create(row) => (Parent::Is(None), parent(row)),
        Op::Update(row) => (Parent::Unknown, parent(row)),
        Op::Delete(_) => (Parent::Unknown, Parent::Is(None)),
        Op::Truncate => (Parent::Unknown, Parent::Unknown),
        _ => return None,
    };
    let mut row = op.id().cloned();
    if w.sabotage == Some(Sabotage::ForgetOldInputs) {
        (before, row) = (Parent::Is(None), None);
    }
    Some(Op::Input(InputChange { input: 0, row, before, after }))
}

/// Holds the view's row up to the oracle if it is fresh, and otherwise may read it.
pub fn ask(
    w: &mut World,
    db: &Database,
    store: &Store,
    view: &View,
    parent: usize,
    tally: &mut Tally,
) -> Result<(), Failure> {
    let ty = w.derived.clone();
    let target = Target::entity(&ty, w.ids[parent].clone());
    let stored = || Facts { mark: Arc::new(store.mark(&target.key)), read: None };
    let facts = view.cache.facts(&target.key).unwrap_or_else(|ticket| view.cache.fill_facts(&target, ticket, stored()));
    let state = view.state(&ty);
    let oldest = w.now - crate::plan::ms(60_000);
    let judged = Evidence { ty: &ty, state, mark: &facts.mark, read: facts.read.as_deref() }.field("members", oldest);
    if let Some((value, dated)) = judged.value.zip(judged.verdict.dated()).filter(|_| judged.verdict.is_fresh()) {
        let claim =
            Claim::Children { parent, members: serde_json::from_str(value.as_json()).expect("it was made below") };
        if !db.history.held(claim, dated.as_of, w.now) {
            return Err(Failure::FalseFresh(format!(
                "the view's {claim:?} as of {}\n{state:?}\n{facts:?}",
                shown(dated.as_of)
            )));
        }
        tally.views_by_feed += u64::from(dated.basis == driftline_core::Basis::Feed);
        if dated.basis == driftline_core::Basis::Feed {
            return Ok(());
        }
    }
    if w.one_in(4) {
        let stamp = Stamp { key: target.key.clone(), state: state.clone(), mark: facts.mark.clone(), started: w.now };
        let (tables, visibility) = db.select(w);
        let row = vec![("members".into(), Value::from(&serde_json::json!(members(&tables, parent))))];
        view.cache.keep_read(&target.key, &Arc::new(stamp.entity_read(&ty, Some(row), &visibility, &w.digester)));
    }
    Ok(())
}
