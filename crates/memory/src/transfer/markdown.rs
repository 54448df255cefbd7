//! Markdown that a person can edit, and that a file such as `AGENTS.md` already is.
//!
//! Each piece of its `outline` is one memory. An exported item ends in a quoted line with its hedges and id. Lines of its own text
//! that could be taken for that one are escaped with a backslash.

use driftline_core::Volatility;

use super::outline::{self, Piece};
use super::{Item, LeftOut, Numbered};
use crate::{Entry, Filter, NewMemory, Provenance};

pub(super) const PREAMBLE: &str = "# Memories\n\n<!-- Edit, add or delete items, then run `driftline import`. \
    Keep each item's quoted line. A deleted item is retracted only with --mode replace. -->\n";
const GENERAL: &str = "General";
const TITLE: &str = "Memories";
/// Each item under them repeats them.
const MOST_CONTEXT_BYTES: usize = 2000;
const SEPARATOR: &str = " · ";

const SCOPE: &str = "<!-- Scope (user, agent, run, entity): ";

/// The line that tells an import which memories the file stands for.
pub(super) fn scope(filter: &Filter) -> String {
    let parts = [&filter.user_id, &filter.agent_id, &filter.run_id, &filter.about];
    let json = serde_json::json!(parts).to_string().replace('>', r"\u003e");
    if parts.iter().any(|part| part.is_some()) { format!("{SCOPE}{json} -->\n") } else { String::new() }
}

pub(super) fn scope_of(text: &str) -> Option<[Option<String>; 4]> {
    serde_json::from_str(text.lines().find_map(|line| line.trim_end().strip_prefix(SCOPE)?.strip_suffix(" -->"))?).ok()
}

pub(super) fn heading(about: Option<&str>) -> String {
    let plain = |about: &str| !about.contains(|c: char| c.is_whitespace() || c.is_control() || c == '"');
    let name = about
        .map_or(GENERAL.into(), |about| if plain(about) { about.into() } else { serde_json::json!(about).to_string() });
    format!("\n## {name}\n\n")
}

/// As it reads after a trip through an editor, which may change line endings and the spaces around lines.
pub(super) fn tidied(text: &str) -> String {
    text.trim().replace("\r\n", "\n").split(['\n', '\r']).map(str::trim_end).collect::<Vec<_>>().join("\n")
}

/// `text` is the entry's, as it may be shown.
pub(super) fn item(entry: &Entry, text: &str) -> String {
    let escaped = |(n, line): (usize, &str)| {
        let risky =
            line.trim_start().starts_with('>') || line.starts_with('\\') || n == 0 && line.starts_with(['-', '*', '_']);
        format!("{}{line}", if risky { "\\" } else { "" })
    };
    let text = tidied(text).lines().enumerate().map(escaped).collect::<Vec<_>>().join("\n  ");
    let kind = serde_json::json!(entry.body.kind).as_str().unwrap_or_default().to_owned();
    let mut notes = vec![kind, format!("confidence {}", entry.confidence)];
    notes.extend(entry.needs_confirmation.then(|| "ambiguous".into()));
    notes.extend(entry.body.pinned.then(|| "pinned".into()));
    notes.extend(entry.body.expires_at.map(|at| format!("expires {at}")));
    notes.extend(
        (!entry.body.depends_on.is_empty() || entry.body.overturned_by.is_some()).then(|| "conditional".into()),
    );
    notes.push(format!("id {}", entry.id));
    notes.extend(entry.body.user_id.as_ref().map(|user| format!("user {}", serde_json::json!(user))));
    format!("- {text}\n  > {}\n", notes.join(SEPARATOR))
}

/// `name` is the file's, for provenance.
pub(super) fn parse(text: &str, name: &str) -> (Vec<Numbered>, Vec<LeftOut>) {
    let outline = outline::read(text);
    let is_ours = |aside: &str| aside.starts_with(SCOPE) || PREAMBLE.contains(aside);
    let asides = outline.asides.into_iter().filter(|(.., aside)| !is_ours(aside));
    let left_out = asides.map(|(line, kind, _)| LeftOut { line, reason: format!("it is {kind}") });
    (outline.pieces.iter().map(|piece| (piece.line, memory(piece, name))).collect(), left_out.collect())
}

fn entity_in(heading: &str) -> Option<String> {
    let is_entity = heading.split_once(':').is_some_and(|(kind, id)| !kind.is_empty() && !id.is_empty());
    let quoted = serde_json::from_str::<String>(heading).ok().filter(|quoted| quoted.contains(':'));
    quoted.or((is_entity && !heading.contains(' ')).then(|| heading.into()))
}

/// Whether a heading is of the kind that an export has, and says nothing itself.
pub(super) fn is_frame(heading: &str) -> bool {
    [TITLE, GENERAL, ""].contains(&heading) || entity_in(heading).is_some()
}

/// "Ship on Fridays" under "Do NOT" must not become an order, so the text starts with all that it stands under.
fn in_context(piece: &Piece) -> Result<String, String> {
    let headings = piece.headings.iter().map(String::as_str).filter(|heading| !is_frame(heading));
    let parts: Vec<_> = headings.chain(piece.lead_in.as_deref()).collect();
    if parts.iter().map(|part| part.len()).sum::<usize>() > MOST_CONTEXT_BYTES {
        return Err(format!("its headings and lead-in are over {MOST_CONTEXT_BYTES} bytes; shorten them"));
    }
    let label = |part: &&str| format!("{}: ", part.replace("**", "").trim_end_matches([':', '：', '.', ' ']));
    Ok(parts.iter().map(label).collect::<String>() + &piece.text)
}

fn memory(piece: &Piece, name: &str) -> Result<Item, String> {
    let block = &piece.text;
    let about = piece.headings.iter().rev().find_map(|heading| entity_in(heading));
    let section = piece.headings.last().filter(|section| about.is_none() && !section.is_empty());
    let reference =
        section.map_or(name.into(), |section| format!("{name}#{}", section.chars().take(200).collect::<String>()));
    let provenance = Provenance { origin: Some("import".into()), reference: Some(reference), ..Provenance::default() };
    let mut memory = NewMemory {
        about,
        provenance: Some(provenance),
        volatility: Some(Volatility::Categorical),
        ..NewMemory::default()
    };

    let is_notes = |line: &&str| line.starts_with("> ") && line.contains(&format!("{SEPARATOR}id "));
    let Some(notes) = block.lines().find(is_notes) else {
        if block.starts_with(r#"{""#) {
            return Err(
                "this is JSON in a file read as Markdown; remove any heading above it, or pass format=jsonl".into()
            );
        }
        return Ok(Item::New(NewMemory { text: in_context(piece)?, ..memory }));
    };
    let text = block.lines().filter(|line| !is_notes(line)).map(|line| line.strip_prefix('\\').unwrap_or(line));
    memory.text = text.collect::<Vec<_>>().join("\n").trim().into();
    let (notes, user) = notes[2..]
        .split_once(&format!("{SEPARATOR}user "))
        .map_or((&notes[2..], None), |(notes, user)| (notes, Some(user)));
    memory.user_id =
        user.map(serde_json::from_str).transpose().map_err(|_| "the user must stay in its double quotes")?;
    let (mut id, mut conditional) = (String::new(), false);
    for note in notes.split(SEPARATOR).map(str::trim) {
        let unknown = || format!("{note:?} is not a kind, a confidence, an expiry, ambiguous, pinned or conditional");
        match note.split_once(' ').unwrap_or((note, "")) {
            ("id", given) => id = given.into(),
            ("confidence", given) => memory.confidence = Some(given.parse().map_err(|_| unknown())?),
            ("ambiguous", "") => memory.ambiguous = true,
            ("conditional", "") => conditional = true,
            ("expires", given) => memory.expires_at = Some(given.parse()?),
            ("pinned", "") => memory.pinned = true,
            _ => memory.kind = Some(serde_json::from_value(note.into()).map_err(|_| unknown())?),
        }
    }
    Ok(Item::Shown { id, memory, conditional })
}
