//! The top of a brief: what is doubtful, and what may be missing.

use std::collections::{HashMap, HashSet};

use driftline_core::{Freshness, Reason};
use driftline_memory::Shown;

use super::gather::{List, Material, Recalled, Record};
use super::outline::{Item, NodeId, Outline, Priority, WARNINGS};
use super::words::{self, Style};

const STORE_AWAY: &str = "the store could not be asked";
/// Changes that this many memories share are said once.
const MIN_ALIKE: usize = 3;

pub struct Warnings<'a> {
    pub outline: &'a mut Outline,
    pub style: Style,
    /// The brief's only entity, if it starts from one. A warning that names none is about it.
    pub sole: Option<&'a str>,
}

impl Warnings<'_> {
    /// Each memory comes with its home.
    pub fn memories(&mut self, memories: &[(&Shown, Option<&str>)]) {
        let mut places = Vec::new();
        for (memory, home) in memories {
            let section = self.section(memory.freshness, *home);
            let day = self.outline.heading(section, format!("\n{}", words::dateline(memory)));
            places.push((day, self.style.changes(memory.changes, *home)));
        }
        let mut alike = HashMap::<_, usize>::new();
        for place in &places {
            *alike.entry(place).or_default() += 1;
        }

        for ((memory, _), place) in memories.iter().zip(&places) {
            let (day, changes) = place;
            if alike[place] >= MIN_ALIKE && !changes.is_empty() {
                let group = self.outline.heading(*day, format!("\n- For each of these, {}:", changes.join("; ")));
                self.memory(group, memory, format!("\n  - {}", self.style.memory(memory, &[])));
            } else {
                self.memory(*day, memory, format!("\n- {}", self.style.memory(memory, changes)));
            }
        }
    }

    fn memory(&mut self, parent: NodeId, memory: &Shown, text: String) {
        let priority = match memory.freshness {
            Freshness::Unverified => Priority::UnverifiedMemory,
            _ => Priority::StaleMemory,
        };
        let id = Some(memory.id.to_owned());
        self.outline.add(parent, Item { recheck: id.clone(), memory: id, ..Item::new(text, priority) });
    }

    /// The doubtful values and lists, and the lines that keep the brief from passing for all that there is.
    pub fn records(&mut self, material: &Material) {
        let mut seen = HashSet::new();
        for record in &material.records {
            let answer = &record.answer;
            if let Some(loser) = &answer.merged_from {
                self.gap(format!("\n{} has been merged into {}.", words::name(loser), words::name(&answer.entity)));
            }
            self.values(record, &mut seen);
            for list in &record.lists {
                if seen.insert(list_name(&answer.entity, list)) {
                    self.list(&answer.entity, list);
                }
            }
            let about = self.about(Some(&answer.entity));
            if seen.insert(format!("memories{about}")) {
                self.missing(&about, None, answer.more_memories, answer.memories_withheld);
            }
        }
        let store_away = material.records.iter().any(|record| record.answer.memories_incomplete);
        self.missing("", store_away.then_some(STORE_AWAY), false, None);
        self.recalled(" of the user", &material.of_user, STORE_AWAY);
        self.recalled(" for the query", &material.found, "the search was partial");
    }

    fn values(&mut self, record: &Record, seen: &mut HashSet<String>) {
        let answer = &record.answer;
        let entity = answer.entity.as_str();
        if answer.reason == Some(Reason::Erased) {
            if seen.insert(entity.to_owned()) {
                let section = self.section(answer.freshness, Some(entity));
                self.doubt(section, "\n- It has been erased.".to_owned(), entity.to_owned());
            }
            return;
        }
        if answer.fields.is_empty() && !matches!(answer.freshness, Freshness::Fresh | Freshness::Gone) {
            if seen.insert(entity.to_owned()) {
                let section = self.section(answer.freshness, Some(entity));
                self.doubt(section, "\n- No values are known.".to_owned(), entity.to_owned());
            }
            return;
        }
        for (field, known) in answer.fields.iter().filter(|(_, known)| known.freshness != Freshness::Fresh) {
            let recheck = format!("{entity}.{field}");
            if seen.insert(recheck.clone()) {
                let section = self.section(known.freshness, Some(entity));
                let line = self.outline.heading(section, format!("\nLast known{}:", self.style.age(known.as_of)));
                self.doubt(line, words::field(field, known), recheck);
            }
        }
    }

    fn list(&mut self, entity: &str, list: &List) {
        let relation = words::name(&list.relation);
        if list.freshness != Freshness::Fresh {
            let section = self.section(list.freshness, Some(entity));
            let line = self.outline.heading(section, "\nLists:".to_owned());
            self.doubt(line, format!(" {relation}"), list_name(entity, list));
        }
        if let Some(count) = list.count.filter(|count| *count > list.children.len()) {
            let unread = count - list.children.len();
            let about = self.about(Some(entity));
            self.gap(format!("\nMissing here{about}: {unread} of the {count} {relation}, and their memories"));
        }
    }

    fn recalled(&mut self, which: &str, recalled: &Recalled, cause: &str) {
        self.missing(which, recalled.incomplete.then_some(cause), recalled.more, recalled.withheld);
    }

    fn missing(&mut self, which: &str, cause: Option<&str>, more: bool, withheld: Option<usize>) {
        let mut notes: Vec<_> = cause.map(String::from).into_iter().collect();
        if more {
            notes.push("too many to list, and some of the rest may be stale".to_owned());
        }
        if let Some(count @ 1..) = withheld {
            notes.push(format!("{count} withheld as doubtful"));
        }
        if !notes.is_empty() {
            self.gap(format!("\nMemories{which} may be missing here [{}]", notes.join("; ")));
        }
    }

    fn gap(&mut self, text: String) {
        self.outline.add(WARNINGS, Item::new(text, Priority::Gap));
    }

    fn doubt(&mut self, parent: NodeId, text: String, recheck: String) {
        self.outline.add(parent, Item { recheck: Some(recheck), ..Item::new(text, Priority::DoubtfulValue) });
    }

    fn section(&mut self, freshness: Freshness, home: Option<&str>) -> NodeId {
        let heading = format!("\nCHECK ({}){}:", freshness.code(), self.about(home));
        self.outline.heading(WARNINGS, heading)
    }

    fn about(&self, home: Option<&str>) -> String {
        match home {
            _ if home == self.sole => String::new(),
            Some(home) => format!(" about {}", words::name(home)),
            None => " about no record".to_owned(),
        }
    }
}

fn list_name(entity: &str, list: &List) -> String {
    format!("{entity}/{}", list.relation)
}
