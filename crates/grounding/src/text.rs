//! A text as tokens, without case or accents.
//!
//! The folded tokens lie end to end in one string. So `T-shirt`, `t shirt` and `TShirt` are the same bytes there, and
//! only the places where tokens begin tell them apart.

use std::ops::Range;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// A run of tokens, by their places.
pub type Span = Range<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Letters,
    Digits,
    /// One character of a script in which a word may end anywhere.
    Unspaced,
}

struct Token {
    class: Class,
    source: Range<usize>,
    folded: Range<usize>,
}

pub struct Text<'t> {
    pub source: &'t str,
    folded: String,
    tokens: Vec<Token>,
}

impl<'t> Text<'t> {
    pub fn new(source: &'t str) -> Self {
        let folded = String::with_capacity(source.len());
        let mut text = Self { source, folded, tokens: Vec::with_capacity(source.len() / 4 + 1) };
        for (at, character) in source.char_indices() {
            text.push(character, at..at + character.len_utf8());
        }
        text
    }

    fn push(&mut self, character: char, source: Range<usize>) {
        let is_mark = !character.is_ascii() && is_combining_mark(character);
        let touched = self.tokens.last_mut().filter(|last| last.source.end == source.start);
        let is_in_word = character.is_alphanumeric() || is_mark && touched.is_some();
        if !is_in_word {
            return;
        }
        let start = self.folded.len();
        fold(character, &mut self.folded);
        let folded = start..self.folded.len();
        let class = class_of(character, &self.folded[start..]);
        match touched {
            Some(last) if is_mark || (last.class == class && class != Class::Unspaced) => {
                last.source.end = source.end;
                last.folded.end = folded.end;
            }
            _ if folded.is_empty() => {}
            _ => self.tokens.push(Token { class, source, folded }),
        }
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// The folded token. Past either end it is empty, so that a parser can look around freely.
    pub fn word(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| &self.folded[token.folded.clone()])
    }

    /// The folded token that lies `back` places before this one.
    pub fn before(&self, at: usize, back: usize) -> &str {
        at.checked_sub(back).map_or("", |at| self.word(at))
    }

    /// The token as it was written.
    pub fn spelling(&self, at: usize) -> &'t str {
        self.tokens.get(at).map_or("", |token| &self.source[token.source.clone()])
    }

    pub fn is(&self, at: usize, class: Class) -> bool {
        self.tokens.get(at).is_some_and(|token| token.class == class)
    }

    pub fn is_capitalised(&self, at: usize) -> bool {
        self.spelling(at).starts_with(char::is_uppercase)
    }

    /// The token's value, if it is a few digits.
    pub fn integer(&self, at: usize) -> Option<i32> {
        let word = self.word(at);
        if word.len() <= 4 { word.parse().ok() } else { None }
    }

    /// What lies between this token and the one before it.
    pub fn gap(&self, at: usize) -> &'t str {
        let Some(previous) = at.checked_sub(1) else {
            return &self.source[..self.tokens.first().map_or(0, |token| token.source.start)];
        };
        let start = self.tokens.get(previous).map_or(self.source.len(), |token| token.source.end);
        let end = self.tokens.get(at).map_or(self.source.len(), |token| token.source.start);
        &self.source[start..end]
    }

    /// Whether this token goes on from the one before, as in `W17`, `gift_card`, `1.5` or `ana@example`.
    pub fn is_glued(&self, at: usize) -> bool {
        if at == 0 || at >= self.len() || self.is(at, Class::Unspaced) || self.is(at - 1, Class::Unspaced) {
            return false;
        }
        match self.gap(at) {
            "" | "_" | "@" => true,
            "." if self.is(at - 1, Class::Digits) && self.is(at, Class::Digits) => true,
            "." | "-" | "+" => self.is_in_email(at),
            _ => false,
        }
    }

    fn is_in_email(&self, at: usize) -> bool {
        const REACH: usize = 8;
        let is_inner = |gap: &&str| matches!(*gap, "" | "." | "-" | "+" | "_" | "@");
        let ahead = (at..self.len()).take(REACH).map(|at| self.gap(at)).take_while(is_inner);
        let behind = (1..at).rev().take(REACH).map(|at| self.gap(at)).take_while(is_inner);
        ahead.chain(behind).any(|gap| gap == "@")
    }

    /// Whether the span begins and ends where words do.
    pub fn stands_alone(&self, span: &Span) -> bool {
        !self.is_glued(span.start) && !self.is_glued(span.end)
    }

    /// The folded text from this token to the end.
    pub fn folded_from(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| &self.folded[token.folded.start..])
    }

    /// The tokens from `start` on that spell exactly `key`, which is folded.
    pub fn spells(&self, start: usize, key: &str) -> Option<Span> {
        if key.is_empty() || !self.folded_from(start).starts_with(key) {
            return None;
        }
        let end = self.tokens[start].folded.start + key.len();
        let last = self.tokens.binary_search_by_key(&end, |token| token.folded.end).ok()?;
        Some(start..last + 1)
    }

    /// Where a span that is not empty lies in the source.
    pub fn bytes(&self, span: &Span) -> Range<usize> {
        self.tokens[span.start].source.start..self.tokens[span.end - 1].source.end
    }
}

fn class_of(character: char, folded: &str) -> Class {
    let is_unspaced = matches!(character,
        '\u{0E00}'..='\u{0EFF}' // Thai and Lao
        | '\u{1000}'..='\u{109F}' // Burmese
        | '\u{1780}'..='\u{17FF}' // Khmer
        | '\u{3005}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{FF66}'..='\u{FF9F}' | '\u{20000}'..='\u{323AF}'
        | '\u{AC00}'..='\u{D7AF}' // Korean joins its particles to the noun
    );
    if is_unspaced {
        Class::Unspaced
    } else if folded.bytes().all(|byte| byte.is_ascii_digit()) {
        Class::Digits
    } else {
        Class::Letters
    }
}

fn fold(character: char, out: &mut String) {
    if character.is_ascii() {
        out.push(character.to_ascii_lowercase());
        return;
    }
    decompose_compatible(character, |part| {
        for lower in part.to_lowercase() {
            match lower {
                // Accents, and the vowel points of Hebrew and Arabic. Marks in other scripts make another word.
                '\u{0300}'..='\u{036F}' | '\u{0591}'..='\u{05C7}' | '\u{064B}'..='\u{065F}' => {}
                // Unicode gives these no decomposition, though people type them without their strokes.
                'ß' => out.push_str("ss"),
                'æ' => out.push_str("ae"),
                'œ' => out.push_str("oe"),
                'ø' => out.push('o'),
                'ł' => out.push('l'),
                'đ' => out.push('d'),
                'ı' => out.push('i'),
                'ς' => out.push('σ'),
                other => out.push(other),
            }
        }
    });
}
