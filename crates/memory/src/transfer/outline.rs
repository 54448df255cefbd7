//! Any Markdown as a list of pieces, each with the headings and lead-in that give it its sense. Nothing is dropped unreported.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

static LONE_TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"^<(/?)([A-Za-z][\w-]*)(\s[^<>]*)?>$"));
static ODD_BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:([-*+]|\d+[.)])[\s&&[^ \t]]|[•◦▪·])\s*"));
static BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[-*+•◦▪·]|\d+[.)])\s"));
static YAML_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[a-z][\w-]*:(?:\s.*)?|\s.*|- .*|#.*|)$"));
static INTRODUCES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:[^.!?。]|\b(?:following|these|below|any of|none of)\b[^.!?]*[.!])$"));
static ALL_BOLD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\*\*[^*\n.!?]+\*\*|__[^_\n.!?]+__):?$"));
static ENDS_WITH_COLON: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^\n]*[:：][*_]*$"));
static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.!?]\s+\p{Lu}"));
/// What the Markdown parser is shown in place of a line that parts two pieces.
const BREAK: &str = "***";
/// A tag is like a heading that only its closing tag ends.
const TAG_LEVEL: usize = 0;
/// A line that is all bold, with prose after it, is a heading below the others.
const BOLD_LEVEL: usize = 7;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

pub(super) struct Piece {
    pub line: usize,
    pub text: String,
    /// The outermost first.
    pub headings: std::rc::Rc<[String]>,
    /// The words before its list, such as "Never:".
    pub lead_in: Option<std::rc::Rc<str>>,
}

#[derive(Default)]
pub(super) struct Outline {
    pub pieces: Vec<Piece>,
    /// The first line of each stretch that is no memory, what kind it is, and its text.
    pub asides: Vec<(usize, &'static str, String)>,
}

enum Block {
    Heading(usize, String),
    Closing(String),
    Paragraph(String),
    Item(String),
    Code(String),
    Other(String),
    Comment(String),
    Break,
}

/// What follows a block, and so may be introduced by it.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Item,
    Prose,
    Other,
}

struct OpenHeading {
    level: usize,
    text: String,
    line: usize,
    has_pieces: bool,
}

pub(super) fn read(text: &str) -> Outline {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut lines: Vec<_> = text.lines().collect();
    let mut builder = Builder::default();
    if let Some(count) = front_matter(&lines) {
        builder.outline.asides.push((1, "front matter", lines[..count].join("\n")));
        lines[..count].fill("");
    }
    let (plain, tags) = as_plain_markdown(&lines);
    let mut blocks = blocks(&plain, tags).into_iter().peekable();
    while let Some((line, block)) = blocks.next() {
        let next = match blocks.peek() {
            Some((_, Block::Item(_))) => Next::Item,
            Some((_, Block::Paragraph(text))) if !text.ends_with([':', '：']) => Next::Prose,
            Some((_, Block::Other(_))) => Next::Prose,
            _ => Next::Other,
        };
        let code = blocks.next_if(|(_, next)| matches!((&block, next), (Block::Paragraph(_), Block::Code(_))));
        match (block, code) {
            // Code belongs to the paragraph that introduces it.
            (Block::Paragraph(text), Some((at, Block::Code(code)))) => {
                let gap = "\n".repeat((at - line).saturating_sub(text.lines().count()) + 1);
                builder.take(line, Block::Other(text + &gap + &code), Next::Other);
            }
            (block, _) => builder.take(line, block, next),
        }
    }
    builder.close_headings(0);
    builder.outline
}

/// The number of its lines. Prose between two rules is not front matter.
fn front_matter(lines: &[&str]) -> Option<usize> {
    let (first, rest) = lines.split_first()?;
    let inside = &rest[..rest.iter().position(|line| line.trim_end() == "---")?];
    let starts_with_key = inside.first()?.starts_with(|c: char| c.is_ascii_lowercase());
    let is_yaml = starts_with_key && inside.iter().all(|line| YAML_LINE.is_match(line));
    (first.trim_end() == "---" && is_yaml).then_some(inside.len() + 2)
}

/// With the same number of lines. Lone tags become breaks, and are returned by their line.
fn as_plain_markdown(lines: &[&str]) -> (String, HashMap<usize, Block>) {
    let mut plain = String::new();
    let mut tags = HashMap::new();
    let mut fence = None;
    for (n, &line) in lines.iter().enumerate() {
        let mark = ["```", "~~~"].into_iter().find(|mark| line.starts_with(mark) && line.matches(mark).count() == 1);
        let is_before_list =
            || lines[n + 1..].iter().find(|next| !next.trim().is_empty()).is_some_and(|next| BULLET.is_match(next));
        if fence.is_some() || mark.is_some() {
            fence = if fence == mark { None } else { fence.or(mark) };
            plain += line;
        } else if let Some(tag) = LONE_TAG.captures(line.trim_end()).filter(|tag| &tag[2] != "br" && &tag[2] != "hr") {
            let name = [&tag[2], tag.get(3).map_or("", |attributes| attributes.as_str())].concat();
            tags.insert(n + 1, if tag[1].is_empty() { Block::Heading(TAG_LEVEL, name) } else { Block::Closing(name) });
            plain += BREAK;
        } else if line.trim_end() == "§" || line.trim_end() == "---" && !is_before_list() {
            plain += BREAK;
        } else {
            plain += &ODD_BULLET.replace(line, |found: &regex::Captures| {
                format!("{} ", found.get(1).map_or("-", |marker| marker.as_str()))
            });
        }
        plain += "\n";
    }
    (plain, tags)
}

/// The top-level blocks, with a list as its items. What the parser passes over is a block too.
fn blocks(text: &str, mut tags: HashMap<usize, Block>) -> Vec<(usize, Block)> {
    let mut found: Vec<(Range<usize>, Block)> = Vec::new();
    let mut depth = 0;
    for (event, range) in Parser::new(text).into_offset_iter() {
        let source = || super::markdown::tidied(&text[range.clone()]);
        let block = match (&event, depth) {
            (Event::Start(Tag::Heading { level, .. }), 0) => Some(Block::Heading(*level as usize, title(&source()))),
            (Event::Start(Tag::Item), 1) => Some(Block::Item(without_marker(&source()))),
            (Event::Start(Tag::Paragraph), 0) => Some(Block::Paragraph(source())),
            (Event::Start(Tag::CodeBlock(_)), 0) => Some(Block::Code(source())),
            (Event::Start(Tag::HtmlBlock), 0) if is_comment(&source()) => Some(Block::Comment(source())),
            (Event::Start(Tag::List(_)), _) => None,
            (Event::Start(_), 0) => Some(Block::Other(source())),
            (Event::Rule, 0) => Some(Block::Break),
            _ => None,
        };
        found.extend(block.map(|block| (range, block)));
        // A quote or a code block is taken whole, so the lists inside it must not look like top-level ones.
        depth += match event {
            Event::Start(Tag::List(_)) => 1,
            Event::Start(_) => 2,
            Event::End(pulldown_cmark::TagEnd::List(_)) => -1,
            Event::End(_) => -2,
            _ => 0,
        };
    }
    found.push((text.len()..text.len(), Block::Break));

    let starts: Vec<_> = text.match_indices('\n').map(|(place, _)| place + 1).collect();
    let line_of = |place: usize| starts.partition_point(|start| *start <= place) + 1;
    let mut all = Vec::new();
    let mut covered = 0;
    for (range, block) in found {
        let passed_over = text.get(covered..range.start).unwrap_or_default().trim_start();
        if !passed_over.is_empty() {
            all.push((line_of(range.start - passed_over.len()), Block::Other(passed_over.trim().into())));
        }
        covered = covered.max(range.end);
        let line = line_of(range.start);
        all.push((line, tags.remove(&line).unwrap_or(block)));
    }
    all
}

fn is_comment(html: &str) -> bool {
    html.starts_with("<!--") && html.find("-->") == Some(html.len() - 3)
}

fn title(heading: &str) -> String {
    match heading.rsplit_once('\n') {
        Some((text, _underline)) => text.into(),
        None => {
            let text = heading.trim_start_matches('#').trim();
            text.trim_end_matches('#').strip_suffix(' ').unwrap_or(text).trim().into()
        }
    }
}

fn without_marker(item: &str) -> String {
    let text = item.split_once(char::is_whitespace).map_or("", |(_, text)| text);
    let indent = " ".repeat(item.len() - text.len());
    let lines: Vec<_> =
        text.lines().map(|line| line.strip_prefix(&indent).unwrap_or_else(|| line.trim_start())).collect();
    lines.join("\n").trim().into()
}

#[derive(Default)]
struct Builder {
    outline: Outline,
    open: Vec<OpenHeading>,
    headings: std::rc::Rc<[String]>,
    lead_in: Option<std::rc::Rc<str>>,
    /// The lead-in is for the next block, though that is no item.
    leads_into_prose: bool,
    /// The lead-in of the whole list, where one of its items leads into those after it.
    of_list: Option<std::rc::Rc<str>>,
}

impl Builder {
    fn take(&mut self, line: usize, block: Block, next: Next) {
        let is_introduced = std::mem::take(&mut self.leads_into_prose);
        if !matches!(block, Block::Item(_) | Block::Comment(_)) {
            self.of_list = None;
            self.lead_in.take_if(|_| !is_introduced);
        }
        match block {
            Block::Heading(level, text) => self.open_heading(OpenHeading { level, text, line, has_pieces: false }),
            Block::Closing(name) => {
                let is_its_tag =
                    |open: &OpenHeading| open.level == TAG_LEVEL && open.text.split(' ').next() == Some(&name);
                self.close_headings(self.open.iter().rposition(is_its_tag).unwrap_or(self.open.len()));
            }
            Block::Paragraph(text) if is_introduced && next == Next::Item => {
                self.lead_in = self.lead_in.take().map(|outer| format!("{outer} {text}").into());
                self.of_list = self.lead_in.clone();
            }
            Block::Paragraph(text) | Block::Other(text) if is_introduced => self.add(line, text),
            Block::Paragraph(text) if next == Next::Prose && ALL_BOLD.is_match(&text) => {
                let text = text.trim_matches(['*', '_', ':']).into();
                self.open_heading(OpenHeading { level: BOLD_LEVEL, text, line, has_pieces: false });
            }
            Block::Paragraph(text) if next == Next::Prose && ENDS_WITH_COLON.is_match(&text) => {
                self.lead_in = Some(text.into());
                self.leads_into_prose = true;
            }
            Block::Item(text) if next == Next::Item && ENDS_WITH_COLON.is_match(&text) => {
                // If no item has used the last one, as with an empty "Notes:", its words would be lost.
                let is_unused = self.lead_in != self.of_list
                    && self.outline.pieces.last().is_none_or(|last| last.lead_in != self.lead_in);
                if let Some(unused) = self.lead_in.take_if(|_| is_unused) {
                    self.add(line, unused.to_string());
                }
                self.lead_in =
                    Some(self.of_list.as_ref().map_or(text.clone(), |outer| format!("{outer} {text}")).into());
            }
            Block::Paragraph(text) if next == Next::Item && INTRODUCES.is_match(&text) => {
                let last = SENTENCE_END.find_iter(&text).last().map_or(0, |end| end.start() + 1);
                self.add(line, text[..last].into());
                self.lead_in = Some(text[last..].trim().into());
                self.of_list = self.lead_in.clone();
            }
            Block::Paragraph(text) | Block::Item(text) | Block::Code(text) | Block::Other(text) => self.add(line, text),
            Block::Comment(text) => self.outline.asides.push((line, "a comment", text)),
            Block::Break => {}
        }
    }

    fn add(&mut self, line: usize, text: String) {
        if !text.is_empty() {
            self.open.iter_mut().for_each(|open| open.has_pieces = true);
            self.outline.pieces.push(Piece {
                line,
                text,
                headings: self.headings.clone(),
                lead_in: self.lead_in.clone(),
            });
        }
    }

    fn open_heading(&mut self, heading: OpenHeading) {
        const MOST_OPEN: usize = 16;
        let is_outer = |open: &OpenHeading| open.level < heading.level || heading.level == TAG_LEVEL;
        let outer = self.open.iter().rposition(is_outer).map_or(0, |place| place + 1);
        self.close_headings(outer.min(MOST_OPEN));
        self.open.push(heading);
        self.headings = self.open.iter().map(|open| open.text.clone()).collect();
    }

    /// Leaves this many open. A heading with nothing under it is a piece itself.
    fn close_headings(&mut self, kept: usize) {
        while let Some(closed) = (self.open.len() > kept).then(|| self.open.pop()).flatten() {
            self.headings = self.open.iter().map(|open| open.text.clone()).collect();
            if !closed.has_pieces && !super::markdown::is_frame(&closed.text) {
                self.add(closed.line, closed.text);
            }
        }
    }
}
