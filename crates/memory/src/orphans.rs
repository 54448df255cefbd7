//! Memories whose type or column the catalog no longer has, as after a rename that nobody has told Driftline of.

use std::collections::{BTreeMap, BTreeSet};

use driftline_core::{Catalog, EntityType, split_path};
use driftline_store::{EntryFilter, StateFilter, Store, StoreError};

use crate::State;
use crate::body::{self, Body};
use crate::grounding::Grounding;

const PAGE: i64 = 1000;
const MOST_PAGES: usize = 100;

/// For each lost `type` or `type.column`, how many of a tenant's newest active memories rest on it or mention it.
///
/// Being about a type counts only if `was_served` knows it, since a memory may be about something that no source has.
pub async fn orphans(
    store: &Store,
    catalog: &Catalog,
    tenant: &str,
    was_served: impl Fn(&str) -> bool,
    has_column: impl Fn(&EntityType, &str) -> bool,
) -> Result<BTreeMap<String, usize>, StoreError> {
    let lost = |entity: &str, field: Option<&str>| {
        let (kind, _) = entity.split_once(':')?;
        let mut types = catalog.types_of_tenant(tenant);
        let Some(ty) = types.find(|ty| *ty.name == *kind || ty.renamed_from.iter().any(|old| **old == *kind)) else {
            return Some(kind.to_owned());
        };
        let field = field.filter(|field| ty.new_name_of(field).is_none() && !has_column(ty, field))?;
        let (column, _) = split_path(field);
        (!has_column(ty, column)).then(|| format!("{}.{column}", ty.name))
    };
    let mut counts = BTreeMap::new();
    let mut before = None::<String>;
    for _ in 0..MOST_PAGES {
        let filter = EntryFilter {
            state: StateFilter::Latest(State::Active.code()),
            home: None,
            shared_within: None,
            user_ids: None,
            agent_id: None,
            run_id: None,
            targets: &[],
            only_dirty: false,
            among: None,
            before: before.as_deref(),
            limit: PAGE,
        };
        let rows = store.list_entries(tenant, &filter).await?;
        for row in &rows {
            let Some(mut body) = body::decode::<Body>(&row.body) else { continue };
            let acts = row.acts.iter().filter_map(|act| body::decode::<crate::entry::Act>(act));
            for act in acts {
                body.depends_on = act.pins.unwrap_or(body.depends_on);
                act.moved.inspect(|moved| moved.apply(&mut body));
            }
            let grounding: Grounding = row.grounding.as_deref().and_then(body::decode).unwrap_or_default();
            let mut names = BTreeSet::new();
            names.extend(body.about.as_deref().and_then(|about| lost(about, None)).filter(|kind| was_served(kind)));
            names.extend(body.depends_on.iter().filter_map(|on| lost(on.entity.as_deref()?, on.field.as_deref())));
            names.extend(grounding.pins.iter().filter_map(|pin| lost(&pin.entity, Some(&pin.field))));
            names.into_iter().for_each(|name| *counts.entry(name).or_default() += 1);
        }
        let Some(last) = rows.last().filter(|_| rows.len() as i64 == PAGE) else { break };
        before = Some(last.id.clone());
    }
    Ok(counts)
}
