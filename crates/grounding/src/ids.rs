//! Finds the ids in a text.

use foldhash::HashMap;

use crate::label::{Label, words_of};
use crate::lexicon::{GRAMMAR, NUMBERED, Sense, VERBS};
use crate::text::{Class, Span, Text};

const MAX_CITED: usize = 32;
const MAX_ID_TOKENS: usize = 40;
/// Of records that share one id.
const MAX_ALIKE: usize = 16;

/// The places of those among these ids, all of one type, that the text names.
pub fn named(text: &str, kind: &str, ids: &[&str]) -> Vec<usize> {
    let kind = Label::new(kind);
    let found = find(&Text::new(text), ids.iter().map(|id| (*id, &kind)));
    let mut places: Vec<usize> = found.into_iter().map(|(place, _)| place).collect();
    places.sort_unstable();
    places.dedup();
    places
}

/// Where the text names each of these ids, in the order of the text.
pub fn find<'a>(text: &Text, ids: impl Iterator<Item = (&'a str, &'a Label)>) -> Vec<(usize, Span)> {
    let mut by_key: HashMap<String, Vec<(usize, &Label)>> = HashMap::default();
    for (place, (id, kind)) in ids.enumerate().filter(|(_, (id, _))| (1..=256).contains(&id.len())) {
        let alike = by_key.entry(Text::new(id).folded_from(0).to_owned()).or_default();
        if alike.len() < MAX_ALIKE {
            alike.push((place, kind));
        }
    }
    let longest = by_key.keys().map(String::len).max().unwrap_or(0);
    let mut found: Vec<(usize, Span)> = Vec::new();
    for start in (0..text.len()).filter(|&start| !text.is_glued(start)) {
        let mut length = 0;
        for end in (start + 1..=text.len()).take(MAX_ID_TOKENS) {
            length += text.word(end - 1).len();
            if length > longest || end > start + 1 && text.gap(end - 1).chars().count() > 1 {
                break;
            }
            let key = &text.folded_from(start)[..length];
            let span = start..end;
            for &(place, kind) in by_key.get(key).into_iter().flatten() {
                if is_whole(text, &span) && (is_unmistakable(text, &span, key) || is_introduced(text, &span, kind)) {
                    found.push((place, span.clone()));
                }
            }
        }
    }
    found
}

/// `17` is not named by "17-4", "17.5" or "1 7".
fn is_whole(text: &Text, span: &Span) -> bool {
    let joins_digits = |at: usize| at > 0 && text.is(at - 1, Class::Digits) && text.is(at, Class::Digits);
    let is_broken = (span.start + 1..span.end).any(|at| joins_digits(at) && matches!(text.gap(at), " " | "." | ","));
    let goes_on = |at: usize| text.gap(at) == "-" && (text.is(at, Class::Digits) || joins_digits(at));
    text.stands_alone(span) && !is_broken && !goes_on(span.start) && !goes_on(span.end)
}

/// An id that no word or quantity looks like.
fn is_unmistakable(text: &Text, span: &Span, key: &str) -> bool {
    let digits = key.bytes().filter(u8::is_ascii_digit).count();
    if digits == key.len() {
        return digits >= 6;
    }
    let is_one_word = (span.start + 1..span.end).all(|at| text.gap(at) != " ");
    let is_capitals = text.source[text.bytes(span)].chars().all(char::is_uppercase);
    is_one_word && (digits > 0 && key.len() >= 3 || key.len() >= 5 && (is_capitals || span.len() > 1))
}

fn is_marker(word: &str) -> bool {
    matches!(word, "id" | "ids" | "number" | "numbers" | "no" | "nr" | "num" | "ref" | "reference" | "code")
}

/// Whether the type's name comes first, as in "order no. 17" or "orders 16 and 17", or else a `#`.
fn is_introduced(text: &Text, span: &Span, kind: &Label) -> bool {
    let is_listed = |at: usize| text.is(at, Class::Digits) || matches!(text.word(at), "and" | "or");
    let head = (0..span.start).rev().take(16).find(|&at| !is_listed(at) && !is_marker(text.word(at)));
    let follows_kind = head.is_some_and(|at| {
        let is_first = (at + 1..span.start).all(|at| is_marker(text.word(at)));
        let is_kind = kind.senses.last().is_some_and(|last| last.stem == Sense::of(text.word(at)).stem);
        let is_list = text.word(at).ends_with('s') || text.gap(span.start).ends_with('#');
        is_kind && is_noun(text.word(at)) && introduces(text, at + 1) && (is_first || is_list)
    });
    // "Ticket #17" does not name order 17.
    let is_hashed = text.gap(span.start).ends_with('#') && !NUMBERED.has(text.before(span.start, 1));
    follows_kind && !is_quantity(text, span) || is_hashed
}

/// "Ordered 2" names no order.
fn is_noun(word: &str) -> bool {
    !word.ends_with("ed") && !word.ends_with("ing")
        || matches!(word, "booking" | "listing" | "meeting" | "feed" | "posting")
}

/// Whether what lies before this token can stand between a type and its id.
fn introduces(text: &Text, at: usize) -> bool {
    let gap = text.gap(at);
    let gap = if text.before(at, 1) == "no" { gap.trim_start_matches('.') } else { gap };
    gap.chars().all(|c| " :#=*`\"'([“№".contains(c))
}

/// "Order 2 pizzas" and "ticket 3 days ago" count something.
fn is_quantity(text: &Text, span: &Span) -> bool {
    let next = text.word(span.end);
    let is_plural = next.len() > 3 && next.ends_with('s') && !GRAMMAR.has(next) && !VERBS.has(next);
    let is_bare = span.len() == 1 && text.word(span.start).len() <= 2 && text.gap(span.start) == " ";
    is_bare && (text.gap(span.end) == " " && is_plural || text.gap(span.end).starts_with('%'))
}

/// What the text gives as ids of this type, as in `order:17` or `order #17`. They may not exist.
pub fn cited_ids(text: &str, kind: &str) -> Vec<String> {
    let text = Text::new(text);
    let words = words_of(kind);
    let whole = words.concat();
    let Some(last) = words.last() else { return Vec::new() };
    let mut ids: Vec<String> = Vec::new();
    for start in (0..text.len()).filter(|&start| !text.is_glued(start)) {
        // People say "ticket 881" of a `support_ticket`.
        let Some(mut at) = after_name(&text, start, &whole).or_else(|| after_name(&text, start, last)) else {
            continue;
        };
        let is_plural = text.before(at, 1).ends_with('s');
        let name_end = at;
        while is_marker(text.word(at)) && at < name_end + 2 {
            at += 1;
        }
        at += usize::from(at > name_end && text.word(at) == "is");
        // "Order_17" is an id of its own, and "order2" a word.
        let mut next = (introduces(&text, at) && !text.is_glued(at)).then_some(at);
        while let Some(span) = next.and_then(|at| id_at(&text, at)) {
            for spelling in spellings(&text, &span) {
                if !ids.contains(&spelling) {
                    ids.push(spelling);
                }
            }
            if ids.len() >= MAX_CITED {
                ids.truncate(MAX_CITED);
                return ids;
            }
            let has_and = matches!(text.word(span.end), "and" | "or");
            let following = span.end + usize::from(has_and);
            let is_list = is_plural || text.gap(following).ends_with('#');
            next = (is_list && (has_and || text.gap(following).starts_with(','))).then_some(following);
        }
    }
    ids
}

/// The token after a type's name, singular or plural.
fn after_name(text: &Text, start: usize, name: &str) -> Option<usize> {
    let singular = name.strip_suffix('s').unwrap_or(name);
    let stem = singular.strip_suffix('y').unwrap_or(singular);
    if !text.folded_from(start).starts_with(stem) {
        return None;
    }
    let forms = [singular.to_owned(), format!("{singular}s"), format!("{name}es"), format!("{stem}ies")];
    forms.iter().find_map(|form| text.spells(start, form)).map(|span| span.end)
}

fn id_at(text: &Text, start: usize) -> Option<Span> {
    if start >= text.len() || text.is(start, Class::Unspaced) {
        return None;
    }
    let goes_on = |at: &usize| text.is_glued(*at) || text.gap(*at) == "-";
    let more = (start + 1..text.len()).take(MAX_ID_TOKENS).take_while(goes_on).count();
    let span = start..start + 1 + more;
    let spelling = &text.source[text.bytes(&span)];
    let has_digits = span.clone().any(|at| text.is(at, Class::Digits));
    let is_marked = text.gap(start) == ":" || text.gap(start).ends_with('#');
    let is_code = spelling.len() >= 5 && spelling.chars().all(char::is_uppercase) || spelling.contains(['_', '@']);
    let is_id = is_marked || (has_digits || is_code) && !is_figure(text, &span) && !is_quantity(text, &span);
    (is_id && spelling.len() <= 128).then_some(span)
}

/// A date, a time or a sum: `3rd`, `5pm`, `2024-05-01`, `3/8`, `1,204`.
fn is_figure(text: &Text, span: &Span) -> bool {
    let has_suffix =
        span.len() == 2 && matches!(text.word(span.start + 1), "st" | "nd" | "rd" | "th" | "am" | "pm" | "day");
    let goes_on = text.is(span.end, Class::Digits) && matches!(text.gap(span.end), "/" | ":" | ",");
    let is_date = span.len() == 3 && text.source[text.bytes(span)].parse::<jiff::civil::Date>().is_ok();
    text.is(span.start, Class::Digits) && (has_suffix || goes_on || is_date)
}

/// Some tables keep the `#` in the key. Bare digits with none in the text are not worth a second read.
fn spellings(text: &Text, span: &Span) -> Vec<String> {
    let bare = &text.source[text.bytes(span)];
    let is_code = bare.starts_with(char::is_uppercase) && span.len() == 2;
    if text.gap(span.start).ends_with('#') || is_code {
        vec![bare.to_owned(), format!("#{bare}")]
    } else {
        vec![bare.to_owned()]
    }
}
