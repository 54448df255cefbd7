//! A2: all that is left out of a memory is decided here.
//!
//! Excluded values go as an entry is loaded, so nothing else ever has them. Earlier values of personal fields go once the entry has
//! been judged, and what lies outside a held caller's reach (A1) once that caller is known.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use driftline_core::{Name, Value};
use driftline_fields::Fields;
use regex::RegexBuilder;

use crate::body::{Body, Dependency};
use crate::entry::{Act, EarlierPin};
use crate::grounding::Pin;
use crate::{Change, Entry, Memory, Provenance, SYSTEM, Shown};

const REMOVED: &str = "[removed]";
/// A shorter value would be found inside other words.
const SHORTEST_SOUGHT: usize = 4;

/// Takes excluded fields and paths out of what was pinned before they were excluded. Says whether there were any.
pub(crate) fn withhold_from_pins(fields: &Fields, tenant: &str, pins: &mut [Dependency]) -> bool {
    let mut is_changed = false;
    for pin in pins {
        let (Some(entity), Some(field), Some(observed)) = (&pin.entity, &pin.field, &pin.observed) else { continue };
        let kind = entity.split(':').next().unwrap_or_default();
        let Ok(ty) = fields.entity_type(tenant, kind) else { continue };
        let field = ty.new_name_of(field).unwrap_or_else(|| field.clone());
        let served = ty.serves(&field).then(|| ty.redact(&field, observed));
        if served.as_deref() != Some(observed) {
            pin.observed = served.map(Cow::into_owned);
            is_changed = true;
        }
    }
    is_changed
}

/// The same for a whole body. A correction's text is Driftline's own, and is written anew.
pub(crate) fn withhold_excluded(fields: &Fields, tenant: &str, author: &str, body: &mut Body) -> bool {
    if !withhold_from_pins(fields, tenant, &mut body.depends_on) {
        return false;
    }
    let (Some(about), Some(claim)) = (&body.about, &mut body.claim) else { return true };
    let Some(pin) = body.depends_on.iter().find(|pin| pin.is_on(about, &claim.field)) else { return true };
    if author == SYSTEM {
        let state = pin.observed.as_ref().map_or("not served", Value::as_json);
        body.text = format!("The {} of {about} is {state}.", claim.field);
    }
    match &pin.observed {
        Some(value) => claim.value = value.clone(),
        None => body.claim = None,
    }
    true
}

/// How a relation is named among what lies inside a caller's reach.
pub(crate) fn list_name(entity: &str, relation: &str) -> String {
    format!("{relation} of {entity}")
}

fn is_inside(inside: &HashSet<String>, name: Option<&str>, relation: Option<&str>) -> bool {
    let Some(name) = name else { return true };
    inside.contains(name) && relation.is_none_or(|relation| inside.contains(&list_name(name, relation)))
}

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

    /// Each with its parent.
    pub(crate) fn named_relations(&self) -> impl Iterator<Item = (&str, &str)> {
        let pinned = self.entry().body.depends_on.iter().map(|on| (&on.entity, &on.relation));
        let changed = self.changes.iter().map(|change| (&change.entity, &change.relation));
        pinned.chain(changed).filter_map(|(entity, relation)| entity.as_deref().zip(relation.as_deref()))
    }

    /// From now on it names only these entities, relations and memories.
    pub(crate) fn confine(&mut self, inside: Arc<HashSet<String>>) {
        let count = self.changes.len();
        self.changes.retain(|change| {
            is_inside(&inside, change.entity.as_deref().or(change.memory.as_deref()), change.relation.as_deref())
        });
        if self.changes.len() < count {
            self.changes.push(Change { outside: true, ..Change::default() });
        }
        if !self.mentions.iter().all(|mention| inside.contains(&mention.entity)) {
            self.mentions = self.mentions.iter().filter(|mention| inside.contains(&mention.entity)).cloned().collect();
        }
        if !is_inside(&inside, self.entry().baseline_entity(), None) {
            self.changed_since.clear();
        }
        self.inside = Some(inside);
    }

    pub(crate) fn redact<'a>(&'a self, shown: &mut Shown<'a>) {
        let entry = self.entry();
        if let Some(text) = &self.cleaned_text {
            shown.text = text.into();
            // An extracted memory has the words that it came from there.
            if let Some(provenance) = &mut shown.provenance {
                provenance.to_mut().query = None;
            }
        }
        for (n, (dependency, target)) in entry.body.depends_on.iter().zip(&entry.targets).enumerate() {
            if dependency.covers.is_some() {
                shown.depends_on.to_mut()[n].covers = None;
            }
            let Some((target, field)) = target.as_ref().zip(dependency.field.as_ref()) else { continue };
            if self.earlier_dependencies.contains(&n) {
                shown.depends_on.to_mut()[n].observed = None;
                if shown.claim.take_if(|claim| claim.field == *field).is_some() && entry.row.author == SYSTEM {
                    shown.text = format!("The {field} of {} has changed.", target.key).into();
                }
            }
        }
        if let Some(inside) = &self.inside {
            hide_outside(shown, inside);
        }
    }

    /// Takes earlier personal values out of its stored form. Says whether there were any.
    pub(crate) fn redact_stored(&self, body: &mut Body, acts: &mut [Act], mentions: &mut Vec<Pin>) -> bool {
        let entry = self.entry();
        let earlier = earlier_personal(entry, &self.changes);
        if self.cleaned_text.is_none() {
            return false;
        }
        let shown = self.shown();
        mentions.retain(|pin| !earlier.contains(&pin));
        if body.text != shown.text {
            // Their places in the text have moved.
            mentions.iter_mut().for_each(|pin| pin.words = None);
            body.text = shown.text.to_string();
        }
        body.claim.take_if(|_| shown.claim.is_none());
        body.provenance.iter_mut().for_each(|provenance| provenance.query = None);
        for pins in acts.iter_mut().filter_map(|act| act.pins.as_mut()).chain([&mut body.depends_on]) {
            for (n, pin) in pins.iter_mut().enumerate().filter(|(n, _)| entry.rests_on_personal(*n)) {
                pin.observed.take_if(|value| shown.depends_on[n].observed.as_ref() != Some(value));
            }
        }
        true
    }
}

impl Entry {
    /// Whether this dependency is on a personal field.
    pub(crate) fn rests_on_personal(&self, n: usize) -> bool {
        let field = self.body.depends_on.get(n).and_then(|dependency| dependency.field.as_ref());
        field.zip(self.targets.get(n).and_then(Option::as_ref)).is_some_and(|(field, on)| on.ty.is_personal(field))
    }

    /// M12: the pins that one of its acts moved. Those of a personal field show no values.
    pub(crate) fn moved_by(&self, act: &Act) -> Vec<Change> {
        let change = |earlier: &EarlierPin| {
            let new =
                act.pins.as_ref()?.get(earlier.place).filter(|new| new.observed.as_ref() != Some(&earlier.value))?;
            let shown = |value: Option<&Value>| value.filter(|_| !self.rests_on_personal(earlier.place)).cloned();
            let Dependency { entity, field, relation, .. } = new.clone();
            let (was, now) = (shown(Some(&earlier.value)), shown(new.observed.as_ref()));
            Some(Change { entity, field, relation, was, now, ..Change::default() })
        };
        self.earlier_pins.iter().filter(|earlier| earlier.replaced_at == act.at).filter_map(change).collect()
    }

    pub(crate) fn has_personal_values(&self) -> bool {
        (0..self.targets.len()).any(|n| self.rests_on_personal(n))
            || self.pins().any(|(pin, target)| target.ty.is_personal(&pin.field))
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
    let is_replaced = |earlier: &&EarlierPin| {
        entry.rests_on_personal(earlier.place)
            && entry.body.depends_on[earlier.place].observed.as_ref() != Some(&earlier.value)
    };
    entry.earlier_pins.iter().filter(is_replaced).map(|earlier| earlier.value.clone()).collect()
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
        match RegexBuilder::new(&regex::escape(&sought)).case_insensitive(true).build() {
            Ok(pattern) => stretches.extend(pattern.find_iter(text).map(|found| found.range())),
            Err(_) => return Some(REMOVED.into()),
        }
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
        let Dependency { entity, relation, memory, .. } = &shown.depends_on[n];
        if !is_inside(inside, entity.as_deref().or(memory.as_deref()), relation.as_deref()) {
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
