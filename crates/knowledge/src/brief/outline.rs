//! A brief before it is cut: items under nested headings.
//!
//! A heading is written only above an item that was kept, so what items share (an entity, a date, a verdict) is said
//! once and is never parted from them. Each text starts with its own line break or space.

use std::collections::HashMap;

/// The order in which items get room. It is not the order in which they are written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// The name of the brief's only entity, which the warnings leave out.
    Title,
    StaleMemory,
    /// A line which says that something is missing.
    Gap,
    UnverifiedMemory,
    /// A valid preference, instruction or pinned memory.
    Standing,
    DoubtfulValue,
    Value,
    Found,
    List,
    Memory,
    Child,
    ChildDetail,
}

impl Priority {
    /// Whether nothing else may take its room. A doubtful value is not among them: left out, it misleads nobody.
    pub fn is_warning(self) -> bool {
        self <= Self::UnverifiedMemory
    }
}

pub struct Item {
    pub text: String,
    pub priority: Priority,
    /// What it adds to `omitted` if it is cut.
    pub count: usize,
    /// Its name in `recheck`, if it is doubtful.
    pub recheck: Option<String>,
    pub memory: Option<String>,
}

impl Item {
    pub fn new(text: String, priority: Priority) -> Self {
        Self { text, priority, count: 1, recheck: None, memory: None }
    }
}

/// The place of a heading or an item.
pub type NodeId = usize;

/// Holds the warnings, and so is written first.
pub const WARNINGS: NodeId = 0;
pub const BODY: NodeId = 1;

enum Content {
    Heading(String),
    /// Has a heading for each member, and ends with how many of them are shown.
    List {
        start: String,
        count: usize,
        end: String,
    },
    Item(Item),
}

struct Node {
    content: Content,
    parent: Option<NodeId>,
    children: Vec<NodeId>,
}

pub struct Outline {
    nodes: Vec<Node>,
    headings: HashMap<(NodeId, String), NodeId>,
}

impl Outline {
    pub fn new() -> Self {
        let top = || Node { content: Content::Heading(String::new()), parent: None, children: Vec::new() };
        Self { nodes: vec![top(), top()], headings: HashMap::new() }
    }

    /// The heading with this text under `parent`, which is added if it is new.
    pub fn heading(&mut self, parent: NodeId, text: String) -> NodeId {
        if let Some(&known) = self.headings.get(&(parent, text.clone())) {
            return known;
        }
        let id = self.push(parent, Content::Heading(text.clone()));
        self.headings.insert((parent, text), id);
        id
    }

    pub fn list(&mut self, parent: NodeId, start: String, count: usize, end: String) -> NodeId {
        self.push(parent, Content::List { start, count, end })
    }

    pub fn add(&mut self, parent: NodeId, item: Item) {
        self.push(parent, Content::Item(item));
    }

    fn push(&mut self, parent: NodeId, content: Content) -> NodeId {
        let id = self.nodes.len();
        self.nodes.push(Node { content, parent: Some(parent), children: Vec::new() });
        self.nodes[parent].children.push(id);
        id
    }

    /// By priority, and then in the order in which they were added.
    pub fn items(&self) -> Vec<(NodeId, &Item)> {
        let mut items = Vec::new();
        for (id, node) in self.nodes.iter().enumerate() {
            if let Content::Item(item) = &node.content {
                items.push((id, item));
            }
        }
        items.sort_by_key(|(_, item)| item.priority);
        items
    }
}

/// The part of an outline that is kept.
pub struct Draft<'o> {
    outline: &'o Outline,
    kept: Vec<bool>,
    /// In characters. The text is no longer than this.
    pub size: usize,
}

impl<'o> Draft<'o> {
    pub fn new(outline: &'o Outline) -> Self {
        Self { outline, kept: vec![false; outline.nodes.len()], size: 0 }
    }

    /// Keeps an item and the headings above it, unless that would take the size past `limit`.
    pub fn keep(&mut self, item: NodeId, limit: usize) -> bool {
        let nodes = &self.outline.nodes;
        let path = std::iter::successors(Some(item), |&id| nodes[id].parent);
        let new: Vec<_> = path.take_while(|&id| !self.kept[id]).collect();
        let size = self.size + new.iter().map(|&id| nodes[id].content.widest()).sum::<usize>();
        if size > limit {
            return false;
        }
        self.size = size;
        for id in new {
            self.kept[id] = true;
        }
        true
    }

    /// The text, and the ids of the memories in it.
    pub fn write(&self) -> (String, Vec<String>) {
        let mut text = String::new();
        let mut memories = Vec::new();
        let mut pending = vec![BODY, WARNINGS];
        while let Some(id) = pending.pop() {
            let node = &self.outline.nodes[id];
            let kept = node.children.iter().copied().filter(|&child| self.kept[child]);
            match &node.content {
                Content::Heading(heading) => text += heading,
                Content::List { start, count, end } => {
                    let is_member = |&child: &NodeId| matches!(self.outline.nodes[child].content, Content::Heading(_));
                    let shown = kept.clone().filter(is_member).count();
                    let part = if shown < *count { format!("{shown} of ") } else { String::new() };
                    text += &format!("{start}{part}{count}{end}");
                }
                Content::Item(item) => {
                    text += &item.text;
                    memories.extend(item.memory.clone());
                }
            }
            pending.extend(kept.rev());
        }
        (text, memories)
    }
}

impl Content {
    fn widest(&self) -> usize {
        match self {
            Self::Heading(text) | Self::Item(Item { text, .. }) => text.chars().count(),
            Self::List { start, count, end } => format!("{start}{count} of {count}{end}").chars().count(),
        }
    }
}
