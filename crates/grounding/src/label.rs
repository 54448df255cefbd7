//! What the name of a column or of a type says.

use crate::lexicon::{FILLER, Sense, Topics, WRITES};
use crate::text::Text;

/// The words of `shipping_address/postalCode`, folded.
pub fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len() + 4);
    let mut previous = ' ';
    let mut characters = name.chars().peekable();
    while let Some(character) = characters.next() {
        let ends_acronym = previous.is_uppercase() && characters.peek().is_some_and(|next| next.is_lowercase());
        if character.is_uppercase() && (previous.is_lowercase() || ends_acronym) {
            spaced.push(' ');
        }
        spaced.push(character);
        previous = character;
    }
    let text = Text::new(&spaced);
    (0..text.len()).map(|at| text.word(at).to_owned()).collect()
}

#[derive(Debug, Default)]
pub struct Label {
    /// Every word of the name.
    words: Vec<String>,
    /// Those that say what it is about.
    pub senses: Vec<Sense>,
}

impl Label {
    pub fn new(name: &str) -> Self {
        const MAX_WORDS: usize = 12;
        let mut words = words_of(name);
        words.retain(|word| !word.starts_with(|c: char| c.is_ascii_digit()));
        // The end of a path says most.
        words.drain(..words.len().saturating_sub(MAX_WORDS));
        // `total_visits` is no sum of money, as `order_total` is.
        if words.len() > 1 && words[0] == "total" {
            words.remove(0);
        }
        let senses = words.iter().filter(|word| !FILLER.has(word)).map(|word| Sense::of(word)).collect();
        Self { words, senses }
    }

    pub fn has_word(&self, any_of: &[&str]) -> bool {
        self.words.iter().any(|word| any_of.contains(&word.as_str()))
    }

    pub fn is_about(&self, topics: Topics) -> bool {
        self.senses.iter().any(|sense| sense.topics & topics != 0)
    }

    pub fn is_like(&self, word: Sense) -> bool {
        self.senses.iter().any(|sense| sense.is_like(word))
    }

    pub fn counts(&self) -> bool {
        self.has_word(&["count", "num", "number", "qty", "quantity"])
    }
}

/// Whether a column only records when or how often its row was written, as `updated_at` does.
pub fn is_bookkeeping(column: &str) -> bool {
    // What is left must be the whole of the name: `password_changed_at` and `app_version` are facts.
    const AROUND: &[&str] = &[
        "at", "on", "date", "time", "datetime", "dt", "ts", "utc", "gmt", "last", "row", "record", "sys", "system",
        "db", "etl", "cdc", "hs", "fivetran", "airbyte", "sdc", "when", "c",
    ];
    let words = words_of(column);
    let rest: Vec<&str> = words.iter().map(String::as_str).filter(|word| !AROUND.contains(word)).collect();
    match rest[..] {
        [word] => WRITES.has(word),
        ["lock" | "object", "version"] | ["version", "number" | "id"] | ["mod", "stamp" | "count"] | ["e", "tag"] => {
            true
        }
        ["updated" | "update" | "modified" | "created" | "sync" | "synced", "timestamp" | "count"] => true,
        _ => false,
    }
}
