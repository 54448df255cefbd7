//! Changes to marks that come from callers and reads, not from the feed.

use super::{Applied, Batch};
use crate::{Difference, EntityId, EntityKey, EntityType, Mark, Name, Read, ValuesFrom};

impl Batch<'_> {
    /// A caller has just written to this entity. Its relations, as a child or as a parent, go with it.
    ///
    /// `parents` are those that reads have shown: the last before the write, and one after it. `None` if there was none after.
    pub fn invalidate(&mut self, ty: &EntityType, id: &EntityId, parents: Option<&[EntityKey]>) {
        let (key, now) = (ty.entity(id.clone()), self.now);
        let mark = self.own_mark(ty, &key).clone();
        let knows_all_parents = parents.is_some() && self.feed_knows_parents(ty, &mark);
        self.own_mark(ty, &key).invalidate(now);

        let relation = |kind: &Name, id: &EntityId| EntityKey { kind: kind.clone(), id: id.clone(), ..key.clone() };
        let mut relations = parents.unwrap_or_default().to_vec();
        relations.extend(mark.parents.iter().filter_map(|(kind, parent)| Some(relation(kind, parent.as_ref()?))));
        let children = self.types.iter().flat_map(|child| &child.belongs_to);
        relations.extend(children.filter(|own| own.parent == ty.name).map(|own| relation(&own.kind, id)));
        // The caller's commit has returned, so a read need not wait for it to become visible.
        let visible = if ty.values == ValuesFrom::Reader { now - self.source.timing.visibility() } else { now };
        for relation in relations {
            self.effects.relations.entry(relation).or_insert(visible);
        }
        if !ty.belongs_to.is_empty() && !knows_all_parents {
            self.state(ty).sweep.include(visible);
        }
        self.effects.changed.insert(key, Applied::All);
    }

    /// Whether the mark has each parent that the entity had at the frontier, or shows that it did not exist.
    fn feed_knows_parents(&mut self, ty: &EntityType, mark: &Mark) -> bool {
        let state = &*self.state(ty);
        let epoch = state.epoch_of(mark, None).max(state.relations_from).max(state.digests_from);
        let is_reliable = mark.seen.is_some_and(|seen| !seen.outdated && state.unbroken_since(&seen, epoch));
        let is_whole = !ty.is_view() && !state.caveats.defects.loses_changes;
        is_whole && (state.uncounted(mark) || is_reliable && mark.parents.len() == ty.belongs_to.len())
    }

    /// `read` found a difference that no event had reported. Returns it stamped anew, if nothing else has happened to
    /// the entity since it began; otherwise the advance leaves it dirty like any other.
    pub fn discover(&mut self, ty: &EntityType, id: &EntityId, difference: &Difference, read: &Read) -> Option<Read> {
        let key = ty.entity(id.clone());
        let mark = self.own_mark(ty, &key);
        let undisturbed = mark.version == read.version;
        let unreported = |field: Option<&str>| mark.advance(field).watermark <= read.version;
        let applied = match difference {
            Difference::Existence if unreported(None) => Applied::All,
            Difference::Existence => return None,
            Difference::Fields(names) => {
                Applied::Fields(names.iter().filter(|name| unreported(Some(name))).cloned().collect())
            }
        };
        match &applied {
            Applied::All => mark.discover(None, read.at),
            Applied::Fields(names) if names.is_empty() => return None,
            Applied::Fields(names) => mark.discover(Some(names), read.at),
        }
        let restamped = undisturbed.then(|| Read { version: mark.version, ..read.clone() });
        self.effects.changed.insert(key, applied);
        restamped
    }

    /// The reader has shown these columns.
    pub fn observe_read_columns(&mut self, ty: &EntityType, columns: &[Name]) {
        let now = self.now;
        self.state(ty).read_columns.observe(ty, columns.iter().map(|name| (name, None)), now);
    }

    fn own_mark(&mut self, ty: &EntityType, key: &EntityKey) -> &mut Mark {
        let mark = self.marks.entry(key.clone()).or_default();
        mark.adopt(ty.mapping());
        mark
    }
}
