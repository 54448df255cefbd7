//! Memories that have lost their type or their column.

use std::collections::BTreeSet;

use driftline_core::{Catalog, EntityType, Ledger, TypeState};
use driftline_store::{Store, StoreError};

use crate::checks::report::Report;

pub async fn check(store: &Store, catalog: &Catalog, report: &mut Report) -> Result<(), StoreError> {
    let ledgers = store.starting_point().await?.ledgers;
    let tenants: BTreeSet<_> = catalog.sources.iter().map(|source| &source.tenant).collect();
    for tenant in tenants {
        let own: Vec<&Ledger> = ledgers.iter().filter(|(of, ..)| of == tenant).map(|(.., ledger)| ledger).collect();
        let state = |kind: &str| own.iter().find_map(|ledger| ledger.types.get(kind));
        let has_column = |ty: &EntityType, column: &str| state(&ty.name).is_none_or(|state| shows(state, column));
        let orphans =
            driftline_memory::orphans(store, catalog, tenant, |kind| state(kind).is_some(), has_column).await?;
        for (lost, count) in orphans {
            let fix = match lost.split_once('.') {
                Some((kind, column)) => {
                    format!("if it was renamed, give the new one in [entities.{kind}.fields] renamed_from = {column:?}")
                }
                None => format!("if it was renamed, give the new type renamed_from = {lost:?}"),
            };
            let message = format!("{count} of the active memories rest on {lost}, which is no longer there");
            report.warn("memories", message, fix, "M3: they can no longer be checked");
        }
    }
    Ok(())
}

/// By the reader's word if there is one, and else the feed's. With neither, it may well be there.
fn shows(state: &TypeState, column: &str) -> bool {
    let both = [&state.read_columns, &state.columns].into_iter().filter(|columns| !columns.is_empty());
    both.clone().all(|columns| !columns.knows(column) || columns.carries(column))
        && (both.clone().next().is_none() || both.clone().any(|columns| columns.knows(column)))
}
