//! The store: it runs the rules in transactions, keeps their effects, and logs them for the replica.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use driftline_core::{Batch, EntityId, EntityKey, Ledger, Mark, Read};
use driftline_store::{Cursor, Facts, LogEntry, Logged};

use crate::plan::{Target, World, shown};

#[derive(Default)]
pub struct Store {
    pub ledger: Ledger,
    pub marks: HashMap<EntityKey, Mark>,
    /// Each child's parent, for feed values.
    pub links: HashMap<EntityId, Option<EntityId>>,
    pub reads: BTreeMap<Target, Arc<Read>>,
    /// What the replica has yet to follow.
    pub log: VecDeque<Logged>,
    published: Ledger,
}

impl Store {
    pub fn transact<T>(&mut self, w: &mut World, work: impl FnOnce(&mut Batch<'_>, &World) -> T) -> T {
        let source = &w.types[0].source;
        let types = w.all_types();
        let mut batch = Batch::new(source, &types, &mut self.ledger, &mut self.marks, &w.digester, w.now);
        let (result, effects) = (work(&mut batch, w), batch.finish());
        for (key, &at) in &effects.relations {
            self.marks.entry(key.clone()).or_default().touch_relation(at);
        }
        self.links.extend(effects.links.iter().map(|link| (link.child.id.clone(), link.parent.clone())));

        let entry = LogEntry::of_batch(&w.types[0].source.tenant, &self.published, &self.ledger, &effects);
        for (name, state) in &entry.types {
            let (frontier, epoch) = (state.frontier.map(shown), shown(state.epoch()));
            let cause = state.doubt.map(|doubt| doubt.cause);
            w.note(format_args!("  {name}: frontier {frontier:?}, epoch {epoch} {cause:?}"));
        }
        for (name, frontier) in &entry.frontiers {
            w.note(format_args!("  {name}: frontier {:?}", frontier.map(shown)));
        }
        self.published = self.ledger.clone();
        self.log.push_back(Logged { cursor: cursor(), at: w.now, entry });
        result
    }

    pub fn mark(&self, key: &EntityKey) -> Mark {
        self.marks.get(key).cloned().unwrap_or_default()
    }

    pub fn facts(&self, w: &World, target: Target) -> Facts {
        Facts { mark: Arc::new(self.mark(&w.key(target))), read: self.reads.get(&target).cloned() }
    }
}

/// This store is never restored, so one cursor is as good as another.
pub fn cursor() -> Cursor {
    "0-0000000000000000".parse().expect("it is a token")
}
