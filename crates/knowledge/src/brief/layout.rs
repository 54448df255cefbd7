//! Where each thing goes in a brief. Below the warnings, an entity has one place, with all that is valid about it.

use std::collections::{BTreeMap, HashSet};

use driftline_core::{Freshness, Timestamp};
use driftline_memory::{Kind, Shown};

use super::gather::{List, Material, Record};
use super::outline::{BODY, Item, NodeId, Outline, Priority};
use super::warnings::Warnings;
use super::words::{self, Style};

/// A child's value that is longer than this is cut by itself, and does not take the child with it.
const LONG_VALUE_BYTES: usize = 200;

/// A memory, and the entity that it is listed under.
struct Note<'m> {
    memory: Shown<'m>,
    home: Option<String>,
    priority: Priority,
}

struct Layout<'m> {
    material: &'m Material,
    style: Style,
    outline: Outline,
    /// The valid memories that have no place yet, by home.
    notes: BTreeMap<Option<String>, Vec<Note<'m>>>,
    /// The entities whose values have a place.
    placed: HashSet<&'m str>,
}

pub fn outline(material: &Material, style: Style) -> Outline {
    let roots = &material.records[..material.roots];
    let sole = if let [root] = roots { Some(root.answer.entity.as_str()) } else { None };
    let mut outline = Outline::new();
    let mut warnings = Warnings { outline: &mut outline, style, sole };
    let (mut doubtful, valid): (Vec<_>, Vec<_>) =
        notes(material).into_iter().partition(|note| note.memory.freshness.is_doubtful());
    doubtful.sort_by_key(|note| note.memory.freshness == Freshness::Unverified);
    let doubtful: Vec<_> = doubtful.iter().map(|note| (&note.memory, note.home.as_deref())).collect();
    warnings.memories(&doubtful);
    warnings.records(material);

    let mut layout = Layout { material, style, outline, notes: BTreeMap::new(), placed: HashSet::new() };
    for note in valid {
        layout.notes.entry(note.home.clone()).or_default().push(note);
    }
    // Two spellings of an id may have led to one entity.
    let roots: Vec<_> = roots.iter().filter(|root| layout.placed.insert(&root.answer.entity)).collect();
    for root in roots {
        layout.root(root, sole.is_some());
    }
    layout.others();
    layout.outline
}

/// Each memory once: those of the roots, of the query, of the user, and then of the children.
fn notes(material: &Material) -> Vec<Note<'_>> {
    let (roots, children) = material.records.split_at(material.roots);
    let found: HashSet<_> = material.found.memories.iter().map(|memory| memory.id()).collect();
    let own = roots.iter().flat_map(|root| &root.answer.memories);
    let own = own.chain(&material.found.memories).chain(&material.of_user.memories);
    let of_children = children.iter().flat_map(|child| &child.answer.memories);
    let all = own.map(|memory| (memory, Priority::Memory));
    let all = all.chain(of_children.map(|memory| (memory, Priority::ChildDetail)));

    let mut seen = HashSet::new();
    let mut notes = Vec::new();
    for (memory, usual) in all.filter(|(memory, _)| seen.insert(memory.id())) {
        let memory = memory.shown();
        let priority = if memory.pinned || matches!(memory.kind, Kind::Preference | Kind::Instruction) {
            Priority::Standing
        } else if found.contains(memory.id) {
            Priority::Found
        } else {
            usual
        };
        let home = memory.about.map(String::from).or_else(|| memory.depends_on.iter().find_map(|on| on.entity.clone()));
        notes.push(Note { memory, home, priority });
    }
    notes
}

impl<'m> Layout<'m> {
    fn root(&mut self, record: &'m Record, is_sole: bool) {
        let age = self.style.age(self.oldest(record));
        let heading = self.outline.heading(BODY, format!("\n{}{age}", words::name(&record.answer.entity)));
        if is_sole {
            self.outline.add(heading, Item { count: 0, ..Item::new(String::new(), Priority::Title) });
        }
        for value in values(record) {
            self.outline.add(heading, Item::new(value, Priority::Value));
        }
        self.memories(heading, Some(record.answer.entity.clone()), "");
        for list in &record.lists {
            self.list(heading, list, "", Priority::List);
        }
    }

    fn list(&mut self, parent: NodeId, list: &'m List, indent: &str, priority: Priority) {
        let start = format!("\n{indent}{} (", words::name(&list.relation));
        let Some(count) = list.count else {
            self.outline.add(parent, Item::new(format!("{start}not known)"), priority));
            return;
        };
        let doubt = match list.freshness {
            Freshness::Fresh => String::new(),
            doubtful => format!(", {}", doubtful.code()),
        };
        let end = if count == 0 { format!("{doubt})") } else { format!("{doubt}):") };
        let heading = self.outline.list(parent, start, count, end);
        self.outline.add(heading, Item::new(String::new(), priority));
        for &child in &list.children {
            self.child(heading, &self.material.records[child], &format!("{indent} "));
        }
    }

    fn child(&mut self, list: NodeId, record: &'m Record, indent: &str) {
        let entity = &record.answer.entity;
        let heading = self.outline.heading(list, format!("\n{indent}{}", words::name(entity)));
        if self.placed.insert(entity) {
            let (short, long): (Vec<_>, Vec<_>) =
                values(record).into_iter().partition(|value| value.len() <= LONG_VALUE_BYTES);
            self.outline.add(heading, Item { count: short.len().max(1), ..Item::new(short.concat(), Priority::Child) });
            for value in long {
                self.outline.add(heading, Item::new(value, Priority::ChildDetail));
            }
            self.memories(heading, Some(entity.clone()), indent);
        } else {
            self.outline.add(heading, Item::new(" (given elsewhere)".to_owned(), Priority::Child));
        }
        for list in &record.lists {
            self.list(heading, list, indent, Priority::Child);
        }
    }

    /// The memories about no entity of the brief.
    fn others(&mut self) {
        let homes: Vec<_> = self.notes.keys().cloned().collect();
        for home in homes {
            let about = home.as_deref().map_or_else(|| "no record".to_owned(), words::name);
            let heading = self.outline.heading(BODY, format!("\nAbout {about}:"));
            self.memories(heading, home, "");
        }
    }

    fn memories(&mut self, parent: NodeId, home: Option<String>, indent: &str) {
        for Note { memory, priority, .. } in self.notes.remove(&home).unwrap_or_default() {
            let day = self.outline.heading(parent, format!("\n{indent}{}", words::dateline(&memory)));
            let text = format!("\n{indent}- {}", self.style.memory(&memory, &[]));
            self.outline.add(day, Item { memory: Some(memory.id.to_owned()), ..Item::new(text, priority) });
        }
    }

    /// The oldest evidence for the fresh values and lists of a record and its descendants.
    fn oldest(&self, record: &Record) -> Option<Timestamp> {
        let answer = &record.answer;
        let mut times = vec![answer.as_of.filter(|_| answer.freshness == Freshness::Gone)];
        let fresh = answer.fields.values().filter(|known| known.freshness == Freshness::Fresh);
        times.extend(fresh.map(|known| known.as_of));
        for list in &record.lists {
            times.push(list.as_of.filter(|_| list.freshness == Freshness::Fresh));
            times.extend(list.children.iter().map(|&child| self.oldest(&self.material.records[child])));
        }
        times.into_iter().flatten().min()
    }
}

/// What is known for sure. The rest is among the warnings.
fn values(record: &Record) -> Vec<String> {
    if record.answer.freshness == Freshness::Gone {
        return vec![" does not exist".to_owned()];
    }
    let fresh = record.answer.fields.iter().filter(|(_, known)| known.freshness == Freshness::Fresh);
    let said = fresh.filter(|(field, _)| !record.implied.contains(field));
    said.map(|(field, known)| words::field(field, known)).collect()
}
