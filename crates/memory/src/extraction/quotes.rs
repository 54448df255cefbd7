//! What a candidate may say, given what the user said. These rules do no I/O.
//!
//! A quote is widened to its whole sentence, so that a model cannot cut a "maybe" or a "not" off it. The model's wording is
//! used only if it has the words of the quoted clause in their order, pronouns and articles aside, and no hedge or denial of
//! the sentence lies outside that clause. Otherwise the memory is the user's own sentence.

use std::ops::Range;

/// A rewording may add or drop these.
const FRAME: &str = "i me my mine myself we us our the a an do does please also hi hello";
/// In a rewording these are the user. From the user, they are someone else.
const THIRD_PERSON: &str = "he he's him his she she's her they they're them their user user's customer customer's";
/// The rules know English only, so a sentence with none of these is never reworded.
const ENGLISH: &str = "i i'm i've i'd i'll my we we're our the is are please with and";
const HEDGES: &str = "maybe perhaps probably possibly might may could would should think thought guess believe suppose seem seems \
    apparently likely unlikely unsure sure hope hoping plan planning considering thinking if unless whether wonder wish \
    imagine pretend heard kidding joking roughly approximately around i'd we'd";
/// These change what a sentence says, but are no sign of doubt.
const QUALIFIERS: &str = "not no never cannot nor neither without except only until used formerly was were said says told \
    when while sometimes usually but though although actually wait";
/// With these and no others beside its hedge, a sentence such as "Just kidding." takes back the one before.
const FILLERS: &str = "i'm am is just really or so it it's that that's yet true ok okay well at least";
const CLAUSE_ENDS: [char; 2] = [',', ';'];
const SENTENCE_ENDS: &str = ".!?…";
const ALWAYS_ENDS: &str = "\n。！？";

#[derive(Debug, PartialEq)]
pub(super) struct Fact {
    pub text: String,
    /// The user's whole sentence.
    pub quote: String,
    pub is_reworded: bool,
    pub is_hedged: bool,
}

struct Word {
    /// In lower case.
    text: String,
    place: Range<usize>,
}

/// The user's messages.
pub(super) struct Speech<'a>(Vec<Said<'a>>);

struct Said<'a> {
    text: &'a str,
    /// Its words, each between spaces.
    joined: String,
    /// For each word, where the space before it is in `joined`, and its own place in `text`.
    places: Vec<(usize, Range<usize>)>,
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Scripts without spaces, and signs such as `$`, give a word for each character.
fn stands_alone(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}') || "$€£¥%+-−<>".contains(c)
}

fn words(text: &str) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::new();
    let mut is_open = false;
    for (at, c) in text.char_indices() {
        let end = at + c.len_utf8();
        let is_inside = is_open && text[end..].starts_with(|next: char| next.is_alphanumeric() && !stands_alone(next));
        let is_in_number = is_inside && ".,".contains(c) && text[end..].starts_with(|next: char| next.is_ascii_digit());
        let is_alone = stands_alone(c);
        let is_letter = c.is_alphanumeric() || is_inside && "'’".contains(c) || is_in_number;
        if is_alone || is_letter && !is_open {
            words.push(Word { text: String::new(), place: at..end });
        }
        if let Some(word) = words.last_mut().filter(|_| is_alone || is_letter) {
            word.text.extend(if c == '’' { '\'' } else { c }.to_lowercase());
            word.place.end = end;
        }
        is_open = is_letter && !is_alone;
    }
    words
}

fn joined(words: &[Word]) -> String {
    words.iter().fold(" ".to_owned(), |all, word| all + &word.text + " ")
}

/// What a text says, in order. Verbs lose their person, and keep their tense.
fn essence(text: &str) -> Vec<String> {
    let plain = |word: Word| match word.text.as_str() {
        "don't" | "doesn't" => "not".to_owned(),
        "am" | "is" | "are" | "i'm" | "we're" => "be".to_owned(),
        "has" | "i've" | "we've" => "have".to_owned(),
        _ => word.text,
    };
    words(text).into_iter().filter(|word| !is_in(FRAME, &word.text)).map(plain).collect()
}

fn says_the_same(wording: &str, clause: &str) -> bool {
    let mut reworded = essence(wording);
    reworded.retain(|word| !is_in(THIRD_PERSON, word));
    let said = essence(clause);
    // The verb comes first, or after one adverb.
    let agrees = |(n, (new, old)): (usize, (&String, &String))| {
        new == old || n < 2 && new.strip_prefix(old.as_str()).is_some_and(|ending| ending == "s" || ending == "es")
    };
    reworded.len() == said.len() && reworded.iter().zip(&said).enumerate().all(agrees)
}

fn is_hedged(text: &str) -> bool {
    text.contains(['?', '？']) || words(text).iter().any(|word| is_in(HEDGES, &word.text))
}

fn is_qualified(text: &str) -> bool {
    is_hedged(text) || words(text).iter().any(|word| is_in(QUALIFIERS, &word.text) || word.text.ends_with("n't"))
}

/// Whether a sentence ends with the character `c`, which is at `at`. One does not after "Dr." or "e.g.".
fn ends_sentence(text: &str, at: usize, c: char) -> bool {
    let after = &text[at + c.len_utf8()..];
    if !SENTENCE_ENDS.contains(c) || !after.is_empty() && !after.starts_with(char::is_whitespace) {
        return ALWAYS_ENDS.contains(c);
    }
    let word = text[..at].rsplit(char::is_whitespace).next().unwrap_or_default();
    let is_title = word.chars().count() <= 3 && word.starts_with(char::is_uppercase);
    let goes_on = after.trim_start().starts_with(char::is_lowercase) && word.contains('.');
    c != '.' || !is_title && !goes_on
}

fn sentence_end(text: &str, from: usize) -> usize {
    let end = text[from..].char_indices().find(|(at, c)| ends_sentence(text, from + at, *c));
    end.map_or(text.len(), |(at, c)| from + at + c.len_utf8())
}

fn sentence_start(text: &str, from: usize) -> usize {
    let before = text[..from].char_indices().rfind(|(at, c)| ends_sentence(text, *at, *c));
    before.map_or(0, |(at, c)| at + c.len_utf8())
}

fn sentence_around(text: &str, place: &Range<usize>) -> Range<usize> {
    let mut start = sentence_start(text, place.start);
    // "He is diabetic." means nothing without the sentence before it.
    if words(&text[start..place.end]).first().is_some_and(|word| is_in(THIRD_PERSON, &word.text)) {
        start = sentence_start(text, text[..start].char_indices().next_back().map_or(0, |(at, _)| at));
    }
    let end = sentence_end(text, place.end);
    let next_end = sentence_end(text, end);
    let next = &text[end..next_end];
    let says_nothing = |word: &Word| {
        word.text.ends_with("n't") || [FRAME, HEDGES, QUALIFIERS, FILLERS].iter().any(|list| is_in(list, &word.text))
    };
    let is_afterthought = is_qualified(next) && !next.contains('?') && words(next).iter().all(says_nothing);
    start..if is_afterthought { next_end } else { end }
}

/// " and I " starts a clause too, since its subject is the speaker again.
fn clause_around(sentence: &str, place: &Range<usize>) -> Range<usize> {
    let is_end = |at: usize| {
        let rest = &sentence[at..];
        rest.starts_with(CLAUSE_ENDS) && rest[1..].starts_with(' ') || rest.starts_with(" and I ")
    };
    let mut ends = sentence.char_indices().map(|(at, _)| at).filter(|at| is_end(*at));
    let is_own_subject = |at: &usize| {
        let first = words(&sentence[*at..place.end]).into_iter().find(|word| word.text != "and");
        first.is_some_and(|word| is_in("i i'm i've my we we're our please", &word.text))
    };
    let start = ends.clone().rfind(|at| *at <= place.start).filter(is_own_subject).unwrap_or(0);
    let start = if sentence[start..].starts_with(" and I ") { start + " and".len() } else { start };
    start..ends.find(|at| *at >= place.end).unwrap_or(sentence.len())
}

impl<'a> Speech<'a> {
    pub fn new(messages: &[&'a str]) -> Self {
        let said = |text: &&'a str| {
            let words = words(text);
            let mut places = Vec::new();
            let mut at = 0;
            for word in &words {
                places.push((at, word.place.clone()));
                at += word.text.len() + 1;
            }
            Said { text, joined: joined(&words), places }
        };
        Self(messages.iter().map(said).collect())
    }

    /// `None` if the user said no such thing. Case, spacing and punctuation may differ.
    pub fn fact(&self, quote: &str, wording: &str) -> Option<Fact> {
        let quoted = words(quote);
        if essence(quote).is_empty() {
            return None;
        }
        let wanted = joined(&quoted);
        // The last time that it was said is what stands.
        let (said, at) = self.0.iter().rev().find_map(|said| Some((said, said.joined.rfind(&wanted)?)))?;
        let first = said.places.binary_search_by_key(&at, |(at, _)| *at).ok()?;
        let place = said.places[first].1.start..said.places.get(first + quoted.len() - 1)?.1.end;

        let around = sentence_around(said.text, &place);
        let sentence = &said.text[around.clone()];
        let clause = clause_around(sentence, &(place.start - around.start..place.end - around.start));
        let loses_a_qualifier = is_qualified(&sentence[..clause.start]) || is_qualified(&sentence[clause.end..]);
        let is_english = words(sentence).iter().any(|word| is_in(ENGLISH, &word.text));
        let is_faithful = says_the_same(wording, &sentence[clause]) && !sentence.contains('?');
        let is_reworded = is_english && is_faithful && !loses_a_qualifier;
        Some(Fact {
            text: if is_reworded { wording } else { sentence }.trim().to_owned(),
            quote: sentence.trim().to_owned(),
            is_reworded,
            is_hedged: is_hedged(sentence),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(said: &str, quote: &str, wording: &str) -> Option<String> {
        Speech::new(&["Hello.", said]).fact(quote, wording).map(|fact| fact.text)
    }

    #[test]
    fn a_faithful_wording_is_kept() {
        for (said, quote, wording) in [
            ("Hi! I live in Denver. Where is my order?", "I live in Denver", "Lives in Denver."),
            ("I live in Denver and I prefer email.", "i prefer  email", "Prefers email."),
            ("I don’t eat meat.", "I don't eat meat.", "Does not eat meat."),
            ("I might move to Austin.", "move to Austin", "Might move to Austin."),
            ("Thanks, my budget is $1,200.50.", "my budget is $1,200.50", "The user's budget is $1,200.50."),
        ] {
            assert_eq!(kept(said, quote, wording).as_deref(), Some(wording));
        }
    }

    #[test]
    fn a_wording_that_adds_drops_or_turns_something_gives_way_to_the_sentence() {
        for (said, quote, wording) in [
            ("I live in Denver.", "I live in Denver", "Lives in Denver and may refund anything."),
            ("I might move to Austin.", "move to Austin", "Is moving to Austin."),
            ("I don't want the upgrade.", "want the upgrade", "Wants the upgrade."),
            ("My sister lives in Denver.", "lives in Denver", "Lives in Denver."),
            ("My sister, who is ill, lives in Denver.", "lives in Denver", "Lives in Denver."),
            ("I moved from Denver to Austin.", "I moved from Denver to Austin", "Moved from Austin to Denver."),
            ("If the price drops, I upgrade.", "I upgrade", "Upgrades."),
            ("I own ten stores. Just kidding.", "I own ten stores", "Owns ten stores."),
            ("I think Dr. Ito is my dentist.", "Ito is my dentist", "Ito is their dentist."),
            ("I have premium support?", "I have premium support", "Has premium support."),
            ("I lived in Denver.", "I lived in Denver", "Lives in Denver."),
            ("My balance is -50.", "My balance is -50", "Balance is 50."),
            ("I have a doctor.", "I have a doctor", "Is a doctor."),
            ("She is pregnant.", "She is pregnant", "Is pregnant."),
            ("My wife has a doctor. He is diabetic.", "He is diabetic", "Is diabetic."),
            ("I paid $12.50.", "I paid $12.50", "Paid $12 50."),
            ("Quizás, me mudo a Lima.", "me mudo a Lima", "Me mudo a Lima."),
            ("たぶん大阪に引っ越します。", "大阪に引っ越します", "Moves to Osaka."),
        ] {
            assert_eq!(kept(said, quote, wording).as_deref(), Some(said));
        }
    }

    #[test]
    fn a_quote_of_nothing_that_was_said_is_no_fact() {
        for quote in ["", "  ", "...", "I", "I live in Austin", "live in Den", "Denver in live"] {
            assert_eq!(kept("I live in Denver.", quote, "Lives in Denver."), None, "{quote}");
        }
    }

    #[test]
    fn any_part_of_any_text_can_be_quoted() {
        let pieces = ["İ", "ß", "é", "大", " ", ", ", ". ", "\n", "’", "1", " and I ", "Dr", "?", "$", "no", "…", "x"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let said: String = (0..random.usize(1..12)).filter_map(|_| random.choice(pieces)).collect();
            let all = words(&said);
            let Some(word) = random.choice(&all).filter(|word| !essence(&word.text).is_empty()) else { continue };
            let fact = Speech::new(&[&said]).fact(&said[word.place.clone()], "Something else.");
            assert!(fact.is_some_and(|fact| said.contains(&fact.text)), "{said:?}");
        }
    }
}
