//! Where a brief's evidence comes from. Which children to read is known only once their lists have been, so a consistent
//! brief (F14) is gathered once to learn what it wants, and again from one state that has all of that.

use std::collections::HashMap;

use driftline_core::EntityKey;
use driftline_fields::{Fields, Resolved, Together, Want};
use driftline_store::StoreError;
use std::sync::Arc;

#[derive(Default)]
pub struct Sources {
    /// By the key that was asked for.
    fixed: HashMap<EntityKey, Resolved>,
    wanted: Vec<Want>,
    /// Something was wanted that `fixed` lacks.
    pub has_gaps: bool,
}

impl Sources {
    pub async fn resolve(&mut self, fields: &Arc<Fields>, wants: Vec<Want>) -> Result<Vec<Resolved>, StoreError> {
        self.wanted.extend(wants.iter().cloned());
        let fixed = wants.iter().map(|want| Some(self.fixed.get(&want.target.key)?.selecting(want.fields.clone())));
        match fixed.collect() {
            Some(all) => Ok(all),
            None => {
                self.has_gaps = true;
                fields.resolve(wants).await
            }
        }
    }

    /// All that has been wanted, from one state. `None` if that cannot be had.
    pub async fn fix(self, fields: &Arc<Fields>) -> Result<Option<Self>, StoreError> {
        let keys: Vec<_> = self.wanted.iter().map(|want| want.target.key.clone()).collect();
        let Together { all, consistent } = fields.resolve_together(self.wanted).await?;
        Ok(consistent.then(|| Self { fixed: keys.into_iter().zip(all).collect(), ..Self::default() }))
    }
}
