//! The text under search, with all that is worked out once for a call.

use crate::dates::{self, Day};
use crate::label::Label;
use crate::lexicon::{GRAMMAR, Sense};
use crate::numbers::{self, Number};
use crate::text::{Class, Span, Text};
use crate::times::{self, Clock};

/// A value is looked for at no more places than this, which bounds the work on a text that repeats itself.
pub const MAX_PLACES: usize = 64;

/// Tokens are sorted by this many bytes of the folded text that they begin.
const SORTED_BYTES: usize = 24;

pub struct Prose<'t> {
    pub text: Text<'t>,
    /// For each token.
    pub senses: Vec<Sense>,
    pub sentence: Vec<usize>,
    pub clause: Vec<usize>,
    /// In the order of their values.
    pub numbers: Vec<Number>,
    pub days: Vec<Day>,
    pub clocks: Vec<Clock>,
    /// The tokens that deny a sense by a prefix.
    opposites: Vec<(usize, Sense)>,
    sorted: Vec<usize>,
}

impl<'t> Prose<'t> {
    pub fn new(source: &'t str, today: jiff::civil::Date) -> Self {
        let text = Text::new(source);
        let senses = (0..text.len()).map(|at| Sense::of(text.word(at))).collect();
        let opposites = (0..text.len()).filter_map(|at| Some((at, opposite(text.word(at))?))).collect();
        let (sentence, clause) = divide(&text);
        let days = dates::read(&text, today);
        let clocks = times::read(&text);

        // The 8 of "March 8" is no quantity.
        let mut taken = vec![false; text.len()];
        let sure_days = days.iter().filter(|day| day.sure).map(|day| &day.span);
        let sure_clocks = clocks.iter().filter(|clock| clock.sure).map(|clock| &clock.span);
        for span in sure_days.chain(sure_clocks) {
            taken[span.clone()].fill(true);
        }
        let mut numbers = numbers::read(&text);
        numbers.retain(|number| !taken[number.span.start] || numbers::is_year(&text, number));
        numbers.sort_by(|a, b| a.value.total_cmp(&b.value));

        let mut sorted: Vec<usize> = (0..text.len()).collect();
        sorted.sort_by_key(|&at| head(text.folded_from(at), SORTED_BYTES));
        Self { text, senses, sentence, clause, numbers, days, clocks, opposites, sorted }
    }

    /// The tokens at which the folded text goes on with `prefix`, or with its first bytes if it is long.
    pub fn starts(&self, prefix: &str) -> impl Iterator<Item = usize> {
        let prefix = head(prefix, SORTED_BYTES);
        let begins = move |at: usize| head(self.text.folded_from(at), prefix.len());
        let first = self.sorted.partition_point(|&at| begins(at) < prefix);
        self.sorted[first..].iter().copied().take_while(move |&at| begins(at) == prefix).take(8 * MAX_PLACES)
    }

    /// The whole words that spell `key`, which is folded.
    pub fn find(&self, key: &str) -> impl Iterator<Item = Span> {
        let spans = self.starts(key).filter_map(|at| self.text.spells(at, key));
        spans.filter(|span| self.text.stands_alone(span)).take(MAX_PLACES)
    }

    /// The tokens that speak of a sense, each with whether it is the opposite, as "inactive" is of "active".
    pub fn places_of(&self, sense: Sense) -> Vec<(usize, bool)> {
        let alike =
            (0..self.text.len()).filter(|&at| self.senses[at].is_like(sense) && !GRAMMAR.has(self.text.word(at)));
        let opposed = self.opposites.iter().filter(|(_, opposite)| opposite.is_like(sense));
        alike.map(|at| (at, false)).chain(opposed.map(|(at, _)| (*at, true))).take(MAX_PLACES).collect()
    }

    /// Whether this token is a word of the name, or means the same.
    pub fn names(&self, at: usize, label: &Label) -> bool {
        self.senses.get(at).is_some_and(|sense| label.is_like(*sense)) && !GRAMMAR.has(self.text.word(at))
    }

    pub fn starts_sentence(&self, at: usize) -> bool {
        at == 0 || self.sentence[at - 1] != self.sentence[at]
    }

    /// The tokens of the same clause that come before the span, the nearest first.
    pub fn behind(&self, span: &Span, reach: usize) -> impl Iterator<Item = usize> {
        let clause = self.clause[span.start];
        (0..span.start).rev().take(reach).take_while(move |&at| self.clause[at] == clause)
    }

    /// The tokens of the same clause that follow the span.
    pub fn ahead(&self, span: &Span, reach: usize) -> impl Iterator<Item = usize> {
        let clause = self.clause[span.end - 1];
        (span.end..self.text.len()).take(reach).take_while(move |&at| self.clause[at] == clause)
    }

    /// How strongly the words around a span speak of a name. Each word of the name adds up to one.
    pub fn cue(&self, span: &Span, label: &Label) -> f32 {
        let is_grammar = |at: usize| GRAMMAR.has(self.text.word(at));
        // In "from Leeds to York", each preposition speaks only of what follows it.
        let behind = self.behind(span, 8).enumerate().filter(|&(distance, at)| distance == 0 || !is_grammar(at));
        let ahead = self.ahead(span, 4).enumerate().filter(|&(_, at)| !is_grammar(at));
        let around: Vec<(usize, usize)> = behind.chain(ahead).collect();
        let mut total = 0.0;
        for sense in &label.senses {
            let mut best: f32 = 0.0;
            for &(distance, at) in around.iter().filter(|(_, at)| self.senses[*at].is_like(*sense)) {
                let likeness = if self.senses[at].stem == sense.stem { 1.0 } else { 0.8 };
                best = best.max(likeness * (1.0 - 0.06 * distance as f32));
            }
            total += best;
        }
        total
    }
}

fn opposite(word: &str) -> Option<Sense> {
    let rest = ["un", "non", "in", "dis", "de"].iter().find_map(|prefix| word.strip_prefix(prefix))?;
    (rest.len() >= 4).then(|| Sense::of(rest))
}

fn head(text: &str, bytes: usize) -> &[u8] {
    &text.as_bytes()[..text.len().min(bytes)]
}

/// The sentence and the clause of each token, by number.
fn divide(text: &Text) -> (Vec<usize>, Vec<usize>) {
    let mut sentences = Vec::with_capacity(text.len());
    let mut clauses = Vec::with_capacity(text.len());
    let mut sentence = 0;
    let mut clause = 0;
    for at in 0..text.len() {
        if begins_sentence(text, at) {
            sentence += 1;
            clause += 1;
        } else if begins_clause(text, at) {
            clause += 1;
        }
        sentences.push(sentence);
        clauses.push(clause);
    }
    (sentences, clauses)
}

fn begins_sentence(text: &Text, at: usize) -> bool {
    let gap = text.gap(at);
    if gap.contains(['\n', '!', '?', ';', '。', '！', '？', '；']) {
        return true;
    }
    let abbreviated = matches!(text.before(at, 1), "st" | "dr" | "mr" | "mrs" | "ms" | "no" | "apt" | "ste" | "approx");
    gap.contains('.') && !abbreviated && (text.is_capitalised(at) || gap.len() > 1 && text.before(at, 1).len() > 1)
}

fn begins_clause(text: &Text, at: usize) -> bool {
    let gap = text.gap(at);
    let groups_digits = gap == "," && text.is(at, Class::Digits);
    let joins = matches!(text.word(at), "and" | "but" | "while" | "whereas" | "though" | "although" | "however");
    // "A ticket, which is escalated" still speaks of the ticket.
    let refers_back = matches!(text.word(at), "which" | "whose");
    joins || gap.contains([',', '—', '，', '、']) && !groups_digits && !refers_back
}
