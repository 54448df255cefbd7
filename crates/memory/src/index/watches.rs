//! What a memory watches. A target names a kind and holds a keyed digest of the rest, so it outlives no erasure.

use driftline_core::{Timestamp, ValuesFrom, split_path};
use driftline_fields::Target;

use crate::{Entry, Memories};

/// The kind of a target that is another memory. No type can have this name.
const PREMISE: &str = "/memory";

/// Which change to an entity or relation is meant.
#[derive(Clone, Copy)]
pub(super) enum Part<'a> {
    /// One that may have touched all of it.
    Whole,
    Column(&'a str),
    AnyColumn,
}

impl Memories {
    pub(super) fn target(&self, kind: &str, id: &str, part: Part) -> String {
        let [tag, column] = match part {
            Part::Whole => ["whole", ""],
            Part::Column(column) => ["column", column],
            Part::AnyColumn => ["any", ""],
        };
        format!("{kind} {}", &self.store.digester().hex([id, tag, column])[..16])
    }

    pub(super) fn premise_target(&self, id: &str) -> String {
        self.target(PREMISE, id, Part::Whole)
    }

    pub(super) fn watches(&self, entry: &Entry, now: Timestamp) -> Vec<String> {
        let mut watches = Vec::new();
        let declared = entry.body.depends_on.iter().zip(&entry.targets);
        let declared = declared.filter_map(|(on, target)| Some((on.field.as_ref(), target.as_ref()?)));
        let mentioned = entry.pins().map(|(pin, target)| (Some(&pin.field), target));
        for (field, target) in declared.chain(mentioned) {
            let (kind, id) = (&*target.key.kind, target.key.id.as_str());
            watches.push(self.target(kind, id, Part::Whole));
            // A column's own name may have a slash in it.
            for column in field.into_iter().flat_map(|field| [&**field, split_path(field).0]) {
                watches.push(self.target(kind, id, Part::Column(column)));
            }
        }
        // Feed values that arrive can be looked at straight away, since that takes no read.
        let open = entry.grounding.iter().filter(|grounding| grounding.last_look().is_some_and(|at| now < at));
        let around = open.flat_map(|grounding| &grounding.around).filter_map(|(key, _)| self.keyed(&entry.tenant, key));
        for Target { key, relation, .. } in around.filter(|target| target.ty.values == ValuesFrom::Feed) {
            watches.push(self.target(&key.kind, key.id.as_str(), Part::Whole));
            if relation.is_none() {
                watches.push(self.target(&key.kind, key.id.as_str(), Part::AnyColumn));
            }
        }
        let premises = entry.body.depends_on.iter().filter_map(|on| on.memory.as_deref());
        watches.extend(premises.map(|id| self.premise_target(id)));
        watches.sort_unstable();
        watches.dedup();
        watches
    }
}
