//! From text to search terms. Queries go through the same steps as memories, so no character is syntax.
//!
//! Stored terms come from here. After a change, raise the store's `TERMS_VERSION`, so that every memory is indexed again.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup, Script};
use icu_segmenter::WordSegmenter;
use regex::Regex;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

/// Versions, addresses, paths, `F#` and `C++`.
static IDENTIFIER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\p{Latin}0-9]+(?:[._@/+-][\p{Latin}0-9]+)+|[a-z]+(?:#|\+\+)"));
static SPACED_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9](?:[ ().-]{0,2}[0-9]){6,}"));
static CAMEL_PART: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{Lu}?\p{Ll}+|\p{Lu}"));
/// `iPhone15`, but not a code such as `W17`.
static NUMBERED_WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b([a-z]{3,})[0-9]{1,4}\b"));
/// Starts the term of a whole identifier.
const WHOLE: char = '=';
/// A phone number is often given without its country's code, or its area's.
const NUMBER_ENDINGS: [usize; 2] = [10, 7];
/// Articles, conjunctions and prepositions that are written as part of the next word.
const ARABIC_PREFIXES: &str = "وفبكلا";
const HEBREW_PREFIXES: &str = "והבכלמש";
const KOREAN_PARTICLES: &str = "은 는 이 가 을 를 의 에 도 와 과 로 만 에서 에는 으로 에게 까지 부터 보다";
/// Hindi is often typed without it.
const NUKTA: char = '\u{93c}';

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// How a script sets its words apart.
#[derive(Clone, Copy, PartialEq)]
enum Writing {
    Spaced,
    Cyrillic,
    Arabic,
    Hebrew,
    Korean,
    /// Chinese and Japanese, in which one character is often a word.
    Ideographic,
    /// Thai and its neighbours, which take a dictionary.
    Unspaced,
}

fn writing(c: char) -> Writing {
    match CodePointMapData::<Script>::new().get(c) {
        Script::Han | Script::Hiragana | Script::Katakana => Writing::Ideographic,
        // The mark of a long vowel belongs to both kana.
        _ if c == 'ー' => Writing::Ideographic,
        Script::Thai | Script::Lao | Script::Khmer | Script::Myanmar => Writing::Unspaced,
        Script::Hangul => Writing::Korean,
        Script::Arabic => Writing::Arabic,
        Script::Hebrew => Writing::Hebrew,
        Script::Cyrillic => Writing::Cyrillic,
        _ => Writing::Spaced,
    }
}

fn is_mark(c: char) -> bool {
    GeneralCategoryGroup::Mark.contains(CodePointMapData::<GeneralCategory>::new().get(c))
}

/// Accents, and the vowel signs that Arabic and Hebrew mostly leave out. The voicing marks of kana make another word.
fn is_optional(c: char) -> bool {
    let is_shared =
        CodePointMapData::<Script>::new().get(c) == Script::Inherited && !matches!(c, '\u{3099}' | '\u{309a}');
    c == 'ـ' || c == NUKTA || is_mark(c) && (is_shared || matches!(writing(c), Writing::Arabic | Writing::Hebrew))
}

/// Lower case, with no accents, and with the letters that do not decompose spelled as people type them.
fn fold(text: &str) -> String {
    let bare = text.nfkd().filter(|&c| c.is_ascii() || !is_optional(c)).nfc().flat_map(char::to_lowercase);
    bare.fold(String::new(), |mut folded, c| {
        match c {
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ς' => folded.push('σ'),
            // Persian and Arabic keyboards differ in these two.
            'ک' => folded.push('ك'),
            'ی' => folded.push('ي'),
            other => folded.push(other),
        }
        folded
    })
}

fn stem(algorithm: Algorithm, word: &str) -> String {
    Stemmer::create(algorithm).stem(word).into_owned()
}

/// The word, and what is left of it without each of up to three prefixes.
fn without_prefixes(letters: &[char], prefixes: &str) -> Vec<String> {
    let count = letters.iter().take(3).take_while(|letter| prefixes.contains(**letter)).count();
    (0..=count.min(letters.len().saturating_sub(3))).map(|cut| letters[cut..].iter().collect()).collect()
}

/// The terms of a run of letters in one kind of writing.
fn terms_of_run(letters: &[char]) -> Vec<String> {
    let word: String = letters.iter().collect();
    let parts = |size| letters.windows(size).map(String::from_iter);
    let mut terms = match writing(letters[0]) {
        Writing::Spaced => return vec![stem(Algorithm::English, &word)],
        Writing::Ideographic => return parts(1).chain(parts(2)).collect(),
        Writing::Unspaced => {
            let ends: Vec<_> = WordSegmenter::new_dictionary(Default::default()).segment_str(&word).collect();
            return ends.windows(2).map(|ends| word[ends[0]..ends[1]].to_owned()).collect();
        }
        Writing::Korean => {
            let ending: String = letters[1..].iter().collect();
            let is_short_noun = KOREAN_PARTICLES.split(' ').any(|particle| particle == ending);
            if is_short_noun { vec![letters[0].to_string()] } else { parts(2).collect() }
        }
        Writing::Arabic => {
            let bare = without_prefixes(letters, ARABIC_PREFIXES);
            bare.iter().map(|word| stem(Algorithm::Arabic, word)).chain(bare.clone()).collect()
        }
        Writing::Hebrew => without_prefixes(letters, HEBREW_PREFIXES),
        Writing::Cyrillic => vec![stem(Algorithm::Russian, &word)],
    };
    terms.push(word);
    terms.sort();
    terms.dedup();
    terms
}

/// `parseHTTPResponse` gives `parse`, `HTTP` and `Response`. A word of one part gives none.
fn camel_parts(word: &str) -> Vec<String> {
    if !word.chars().skip(1).any(char::is_uppercase) || !word.chars().any(char::is_lowercase) {
        return Vec::new();
    }
    let found: Vec<_> = CAMEL_PART.find_iter(word).map(|part| part.as_str()).collect();
    let is_capital = |part: &str| part.chars().all(char::is_uppercase);
    found.chunk_by(|a, b| is_capital(a) && is_capital(b)).map(<[&str]>::concat).collect()
}

fn whole_identifiers(folded: &str) -> Vec<String> {
    let without_v = |name| str::strip_prefix(name, 'v').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let names = IDENTIFIER.find_iter(folded).map(|found| found.as_str());
    let mut all: Vec<_> = names.map(|name| without_v(name).unwrap_or(name).to_owned()).collect();
    for number in SPACED_NUMBER.find_iter(folded) {
        let digits: String = number.as_str().chars().filter(char::is_ascii_digit).collect();
        let shorter = NUMBER_ENDINGS.into_iter().filter(|count| *count < digits.len());
        all.extend(shorter.chain([digits.len()]).map(|count| digits[digits.len() - count..].to_owned()));
    }
    all.into_iter().map(|name| format!("{WHOLE}{name}")).collect()
}

/// Each term, and how often it occurs.
pub(super) fn terms(text: &str) -> BTreeMap<String, i64> {
    let folded = fold(text);
    let mut all = whole_identifiers(&folded);
    for word in folded.split(|c: char| !c.is_alphanumeric() && (c.is_ascii() || !is_mark(c))) {
        let letters: Vec<_> = word.chars().collect();
        all.extend(letters.chunk_by(|a, b| writing(*a) == writing(*b)).flat_map(terms_of_run));
    }
    let parts = text.split(|c: char| !c.is_alphanumeric()).flat_map(camel_parts);
    all.extend(parts.map(|part| stem(Algorithm::English, &fold(&part))));
    all.extend(NUMBERED_WORD.captures_iter(&folded).map(|found| stem(Algorithm::English, &found[1])));

    let mut terms = BTreeMap::new();
    all.into_iter().for_each(|term| *terms.entry(term).or_default() += 1);
    terms
}

/// Each term of a query with its weight. A whole identifier counts for more than all its parts together.
pub(super) fn asked(query: &str) -> BTreeMap<String, f64> {
    let weight = |term: &str| match term.strip_prefix(WHOLE) {
        Some(name) => 1.0 + name.split(|c: char| !c.is_alphanumeric()).count() as f64,
        None => 1.0,
    };
    let mut asked: BTreeMap<_, _> = terms(query).into_keys().map(|term| (term.clone(), weight(&term))).collect();
    // As release 0.1.0 cut them, for the memories that have not been indexed again yet.
    let is_cut_anew = |word: &&str| word.chars().any(|c| is_mark(c) || writing(c) == Writing::Unspaced);
    let folded = fold(query);
    for piece in
        folded.split_whitespace().filter(is_cut_anew).flat_map(|word| word.split(|c: char| !c.is_alphanumeric()))
    {
        asked.entry(piece.into()).or_insert(0.1);
    }
    asked.remove("");
    asked
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(query: &str, text: &str) -> bool {
        asked(query).keys().any(|term| terms(text).contains_key(term))
    }

    #[test]
    fn spellings_of_one_word_give_one_term() {
        for (a, b) in [
            ("Refunded", "refunds"),
            ("Ibáñez", "IBANEZ"),
            ("Søren", "soren"),
            ("ΟΔΟΣ", "οδός"),
            ("ＳＳＯ", "sso"),
            ("ｶﾞｽ", "ガス"),
            ("طَلَب", "طلب"),
            ("שָׁלוֹם", "שלום"),
        ] {
            assert_eq!(terms(a), terms(b));
        }
        assert_ne!(terms("ガス"), terms("カス"));
        assert!(terms("需要发票SSO").contains_key("发票") && terms("需要发票SSO").contains_key("sso"));
    }

    #[test]
    fn a_word_is_found_among_those_that_it_is_joined_to() {
        for (query, text, other) in [
            ("주문", "주문을 취소했습니다", "주소가 바뀌었습니다"),
            ("취소", "주문취소를 요청함", "환불을 요청함"),
            ("책", "책을 샀어요", "정책이 있어요"),
            ("집", "집에서 일합니다", "편집에서 일합니다"),
            ("كتاب", "کتاب خرید", "قلم خرید"),
            ("फोन", "फ़ोन खो गया", "बिल खो गया"),
            ("iphone", "Has an iPhone15", "Has a Pixel8"),
            ("ยกเลิก", "ลูกค้ายกเลิกคำสั่งซื้อแล้ว", "ลูกค้าต้องการใบเสร็จ"),
            ("فاتورة", "أرسلنا البضاعة والفاتورة", "أرسلنا البضاعة"),
            ("الطلب", "تم إلغاء طلبه", "تم إلغاء الموعد"),
            ("הזמנה", "יש בעיה בהזמנה", "יש בעיה בתשלום"),
            ("заказ", "Отменила заказы", "Отменила визит"),
            ("क्रेडिट", "ग्राहक को क्रेडिट मिला", "ग्राहक को बिल मिला"),
            ("response", "Calls parseHTTPResponse", "Calls parseHTTPRequest"),
            ("http", "Calls parseHTTPResponse", "Calls parseResponse"),
            ("5550104477", "Call +1 (555) 010-4477", "Call +1 (555) 010-7744"),
            ("555-010-4477", "Call 5550104477", "Call 5550107744"),
        ] {
            assert!(finds(query, text) && !finds(query, other), "{query}");
        }
    }
}
