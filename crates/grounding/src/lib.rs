//! Finds the values of records that a text states (M8). It has no I/O, no clock and no model.
//!
//! [`stated`] takes four steps:
//!
//! 1. `prose` reads the text once: its tokens (`text`), clauses, `numbers`, `dates` and `times`.
//! 2. `candidates` walks every value of every record, into JSON too, and `matchers` finds each by its type. A column's
//!    name (`label`, `lexicon`) tells "2 baths" from any other 2.
//! 3. `focus` works out which records each clause is about, from their `ids`, their types and their other values.
//! 4. `choice` gives each stretch of words to the likeliest of the values that claim it.
//!
//! In "Order 17 is pending", every pending order claims "pending" in step 2. Step 3 sees that the clause names order
//! 17, and step 4 keeps that order alone.

mod candidates;
mod choice;
mod dates;
mod focus;
mod ids;
mod label;
mod lexicon;
mod matchers;
mod numbers;
mod prose;
mod text;
mod times;

use std::ops::Range;

use driftline_core::{ColumnType, Name, Timestamp, Value};

pub use ids::{cited_ids, named};
pub use label::is_bookkeeping;

/// A row that the text may speak of.
#[derive(Clone, Debug)]
pub struct Record {
    /// Its type, such as `order`.
    pub kind: Name,
    pub id: String,
    pub role: Role,
    /// The records that it belongs to, by their places in the same list.
    pub parents: Vec<usize>,
    /// Without its keys, its version field and whatever is excluded.
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The text is known to be about it.
    Subject,
    /// The text names it by its id.
    Named,
    /// A child or a parent of another record.
    Related,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Name,
    pub value: Value,
    pub column_type: Option<ColumnType>,
    /// The value is spelled as a feed sent it.
    pub raw: bool,
    /// Values that it had a short while ago, the latest first.
    pub former: Vec<Value>,
}

/// A value that the text states.
#[derive(Clone, Debug, PartialEq)]
pub struct Stated {
    /// The record's place in the list.
    pub record: usize,
    /// A column, or a path into one: `address/city`.
    pub field: String,
    pub value: Value,
    /// The bytes of the text that state it.
    pub words: Range<usize>,
    /// It is a former value, and the text does not state the present one.
    pub former: bool,
    /// The text says that it is not so: "is not confirmed".
    pub denied: bool,
}

/// At most one for each field of each record, in the order of the text.
pub fn stated(text: &str, records: &[Record], written: Timestamp) -> Vec<Stated> {
    let instant = jiff::Timestamp::from_microsecond(written.micros()).unwrap_or_default();
    let today = jiff::tz::Offset::UTC.to_datetime(instant).date();
    let prose = prose::Prose::new(text, today);
    let found = candidates::collect(&prose, records, today);
    choice::choose(&prose, &found)
}
