//! Finds the places where a text states one value, by the value's type.

mod amount;
mod digits;
mod flag;
mod moment;
mod phrase;

pub use flag::is_negated;

use std::cell::LazyCell;
use std::rc::Rc;

use jiff::civil::Date;
use serde_json::Value as Json;

use crate::label::Label;
use crate::prose::Prose;
use crate::text::Span;

/// A longer string is a document, which nobody states.
const MAX_VALUE_BYTES: usize = 1024;

#[derive(Clone, Debug)]
pub struct Hit {
    pub span: Span,
    pub strength: Strength,
    /// The words are not quite the value: they are a part of it, another form, or rounded.
    pub loose: bool,
}

/// How unlikely it is that the words are there by chance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// A bare or round number, or half of a name. The text must plainly be about its record.
    Faint,
    /// A word or a small number. Something else must point to its record.
    Plain,
    /// A name, a code, a sum or a date. It points to its record by itself.
    Distinct,
}

/// Most values are not in the text, so their names are read only on demand.
pub type LazyLabel<'a> = LazyCell<Rc<Label>, Box<dyn FnOnce() -> Rc<Label> + 'a>>;

/// What is known of a value besides itself.
pub struct Setting<'a> {
    pub label: LazyLabel<'a>,
    /// The names of the record's other columns.
    pub neighbours: &'a dyn Fn() -> Vec<Rc<Label>>,
    /// The name of the record's type.
    pub kind: &'a Label,
    pub today: Date,
}

/// A string is tried as whatever it looks like, since a text column may hold anything.
pub fn find(prose: &Prose, value: &Json, setting: &Setting) -> Vec<Hit> {
    match value {
        Json::Bool(truth) => flag::find(prose, *truth, setting),
        Json::Number(number) => in_number(prose, number.as_str(), setting),
        Json::String(string) if string.len() <= MAX_VALUE_BYTES => in_string(prose, string.trim(), setting),
        _ => Vec::new(),
    }
}

fn in_number(prose: &Prose, spelling: &str, setting: &Setting) -> Vec<Hit> {
    if matches!(spelling, "0" | "1") && flag::is_named_as_flag(&setting.label) {
        return flag::find(prose, spelling == "1", setting);
    }
    // So many digits are a phone or an account number, which people break into groups.
    if spelling.len() >= 10 && spelling.bytes().all(|byte| byte.is_ascii_digit()) {
        let mut hits = digits::find(prose, spelling);
        if spelling.len() < 14 {
            hits.extend(amount::find(prose, spelling, setting));
        }
        return hits;
    }
    amount::find(prose, spelling, setting)
}

fn in_string(prose: &Prose, string: &str, setting: &Setting) -> Vec<Hit> {
    if let Some(truth) = flag::parse(string) {
        let mut hits = flag::find(prose, truth, setting);
        // `NO` is also Norway.
        if string == "NO" {
            hits.extend(phrase::find(prose, string, setting));
        }
        return hits;
    }
    if let Some(spelling) = amount::parse(string) {
        return in_number(prose, &spelling, setting);
    }
    if let Some(moment) = moment::parse(string) {
        return moment::find(prose, moment, setting);
    }
    if digits::is_phone(string) {
        return digits::find(prose, string);
    }
    phrase::find(prose, string, setting)
}
