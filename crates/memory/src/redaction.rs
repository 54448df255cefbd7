//! What is left out of a memory on its way to a caller: excluded values, earlier values of personal fields, and all that
//! lies outside a held caller's reach (A1).

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use driftline_core::{Name, Value};

use crate::body::Dependency;
use crate::grounding::Pin;
use crate::{Change, Entry, Memory, Provenance, SYSTEM, Shown};

const REMOVED: &str = "[removed]";
/// A shorter value would be found inside other words.
const SHORTEST_SOUGHT: usize = 4;

fn has_changed(changes: &[Change], entity: &str, field: &Name) -> bool {
    changes.iter().any(|change| change.entity.as_deref() == Some(entity) && change.field.as_ref() == Some(field))
}

/// The pins whose words state an earlier value of a personal field.
pub(crate) fn earlier_personal<'e>(entry: &'e Entry, changes: &[Change]) -> Vec<&'e Pin> {
    let is_earlier = |pin: &Pin| pin.outgrown || has_changed(changes, &pin.entity, &pin.field);
    entry
        .pins()
        .filter(|(pin, target)| is_earlier(pin) && target.ty.is_personal(&pin.field))
        .map(|(pin, _)| pin)
        .collect()
}

fn spelling(value: &Value) -> String {
    value.as_text().unwrap_or_else(|| value.as_json().to_owned())
}

impl Memory {
    /// Every entity that it would show.
    pub(crate) fn named_entities(&self) -> impl Iterator<Item = &str> {
        let entry = self.entry();
        let cited = entry.body.provenance.iter().filter_map(|from| from.reference.as_deref());
        let changed = self.changes.iter().filter_map(|change| change.entity.as_deref());
        let mentioned = self.mentions.iter().map(|mention| &*mention.entity);
        entry.body.entities().chain(cited).chain(changed).chain(mentioned).chain(entry.baseline_entity())
    }

    pub(crate) fn named_memories(&self) -> impl Iterator<Item = &str> {
        self.entry().body.premises().chain(self.changes.iter().filter_map(|change| change.memory.as_deref()))
    }

    /// From now on it names only these entities and memories.
    pub(crate) fn confine(&mut self, inside: Arc<HashSet<String>>) {
        let is_inside = |name: Option<&str>| name.is_none_or(|name| inside.contains(name));
        let count = self.changes.len();
        self.changes.retain(|change| is_inside(change.entity.as_deref()) && is_inside(change.memory.as_deref()));
        if self.changes.len() < count {
            self.changes.push(Change { outside: true, ..Change::default() });
        }
        if !self.mentions.iter().all(|mention| inside.contains(&mention.entity)) {
            self.mentions = self.mentions.iter().filter(|mention| inside.contains(&mention.entity)).cloned().collect();
        }
        if !is_inside(self.entry().baseline_entity()) {
            self.changed_since.clear();
        }
        self.inside = Some(inside);
    }

    pub(crate) fn redact<'a>(&'a self, shown: &mut Shown<'a>) {
        let entry = self.entry();
        if let Some(text) = &self.cleaned_text {
            shown.text = text.into();
        }
        for (n, (dependency, target)) in entry.body.depends_on.iter().zip(&entry.targets).enumerate() {
            if dependency.covers.is_some() {
                shown.depends_on.to_mut()[n].covers = None;
            }
            let Some((target, field)) = target.as_ref().zip(dependency.field.as_ref()) else { continue };
            let is_excluded = !target.ty.serves(field);
            if is_excluded || self.earlier_dependencies.contains(&n) {
                shown.depends_on.to_mut()[n].observed = None;
                if shown.claim.take_if(|claim| claim.field == *field).is_some() && entry.row.author == SYSTEM {
                    let state = if is_excluded { "is not served" } else { "has changed" };
                    shown.text = format!("The {field} of {} {state}.", target.key).into();
                }
            }
        }
        if let Some(inside) = &self.inside {
            hide_outside(shown, inside);
        }
    }
}

/// The places of the dependencies that hold an earlier value of a personal field.
pub(crate) fn earlier_dependencies(entry: &Entry, changes: &[Change]) -> Vec<usize> {
    let is_earlier = |n: &usize| match (&entry.body.depends_on[*n], &entry.targets[*n]) {
        (Dependency { entity: Some(entity), field: Some(field), .. }, Some(target)) => {
            has_changed(changes, entity, field) && target.ty.is_personal(field)
        }
        _ => false,
    };
    (0..entry.targets.len()).filter(is_earlier).collect()
}

/// The values of personal fields that it was pinned to before a confirmation.
fn replaced_personal(entry: &Entry) -> Vec<Value> {
    let is_replaced = |(n, value): &&(usize, Value)| match (entry.body.depends_on.get(*n), entry.targets.get(*n)) {
        (Some(Dependency { field: Some(field), observed, .. }), Some(Some(target))) => {
            observed.as_ref() != Some(value) && target.ty.is_personal(field)
        }
        _ => false,
    };
    entry.earlier_pins.iter().filter(is_replaced).map(|(_, value)| value.clone()).collect()
}

/// The text without the words of those pins, or the values of those dependencies. `None` if there are none.
pub(crate) fn cleaned_text(entry: &Entry, pins: &[&Pin], dependencies: &[usize]) -> Option<String> {
    let replaced = replaced_personal(entry);
    if pins.is_empty() && dependencies.is_empty() && replaced.is_empty() {
        return None;
    }
    let text = &entry.body.text;
    let mut stretches: Vec<_> = pins.iter().filter_map(|pin| pin.words.clone()).collect();
    let stated = stretches.iter().filter_map(|words| text.get(words.clone()).map(String::from));
    let declared = dependencies.iter().filter_map(|&n| entry.body.depends_on[n].observed.as_ref().map(spelling));
    for sought in stated
        .chain(declared)
        .chain(replaced.iter().map(spelling))
        .filter(|sought| sought.len() >= SHORTEST_SOUGHT)
        .collect::<Vec<_>>()
    {
        stretches.extend(text.match_indices(&sought).map(|(start, found)| start..start + found.len()));
    }
    stretches.sort_by_key(|words| words.start);
    let mut cleaned = String::new();
    let mut copied = 0;
    for words in stretches.into_iter().filter(|words| text.get(words.clone()).is_some()) {
        if words.start >= copied {
            cleaned += &text[copied..words.start];
            cleaned += REMOVED;
        }
        copied = copied.max(words.end);
    }
    Some(cleaned + &text[copied..])
}

fn hide_outside(shown: &mut Shown, inside: &HashSet<String>) {
    for n in 0..shown.depends_on.len() {
        let Dependency { entity, memory, .. } = &shown.depends_on[n];
        if entity.as_ref().or(memory.as_ref()).is_some_and(|name| !inside.contains(name)) {
            shown.depends_on.to_mut()[n] = Dependency { outside: true, ..Dependency::default() };
        }
    }
    // One of its user's own memories may be about anything.
    if shown.about.take_if(|about| !inside.contains(*about)).is_some() {
        shown.claim = None;
        shown.correction = None;
        if shown.author == SYSTEM {
            shown.text = "A record that is outside this caller's reach has changed.".into();
        }
    }
    if let Some(from) = shown.provenance.take() {
        // A reference with a colon may be an entity, and who said it may be another user.
        let reference = from.reference.clone().filter(|name| !name.contains(':') || inside.contains(name));
        let lineage = from.lineage.iter().filter(|id| inside.contains(*id)).cloned().collect();
        shown.provenance = Some(Cow::Owned(Provenance { reference, lineage, user: None, ..from.into_owned() }));
    }
}
