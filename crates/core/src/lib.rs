//! Driftline's rules as pure functions, the key codec and the catalog.
//!
//! Nothing here does I/O or reads a clock: time is an argument. Rule numbers such as F4 are those of
//! `docs/guarantee.md`.
//!
//! Follow one change of a customer's plan:
//!
//! 1. It arrives as an [`Event`], and a [`Batch`] (`ledger`) applies it. The plan's watermark rises in the customer's
//!    [`Mark`], and the frontier moves in the type's [`TypeState`].
//! 2. A lookup gathers [`Evidence`]: that mark, that state, and the last [`Read`] of the row. `judge` finds that the read
//!    is older than the watermark, so the [`Verdict`] is stale.
//! 3. A new read takes a [`Stamp`] first, and proves by its [`Visibility`] that it saw the change. The verdict is fresh.

mod audit;
mod catalog;
mod caveats;
mod check;
mod column;
mod columns;
mod condition;
mod digest;
mod endings;
mod event;
mod judge;
mod key;
mod ledger;
mod mark;
pub mod objects;
mod paths;
mod read;
mod schema;
mod spans;
mod spellings;
mod time;
mod type_state;
mod value;
mod verdict;
mod views;
mod visibility;

pub use audit::{Audit, Difference};
pub use catalog::*;
pub use caveats::{Caveats, Defects};
pub use check::{Check, Finding, Severity, TableMarks};
pub use column::{ColumnType, spell};
pub use columns::Columns;
pub use condition::{Comparison, Condition};
pub use digest::{Digest, Digester};
pub use endings::{Endings, Life};
pub use event::*;
pub use judge::{Evidence, Judged};
pub use key::{EntityId, EntityKey, KeyError};
pub use ledger::*;
pub use mark::*;
pub use paths::split_path;
pub use read::{Read, Stamp};
pub use spans::Span;
pub use spellings::{Spelled, Spellings};
pub use time::{Timestamp, parse_duration};
pub use type_state::{Census, Doubt, DoubtCause, TypeState};
pub use value::{Value, present};
pub use verdict::*;
pub use views::Input;
pub use visibility::{Lag, TxSnapshot, Visibility};

/// The name of a tenant, source, type or field. Cheap to clone.
pub type Name = std::sync::Arc<str>;

/// A binary search of items that are sorted by name. Names mostly differ at once, so a call to `memcmp` would cost more.
#[inline]
fn position_by_name<T>(items: &[T], name: &str, name_of: impl Fn(&T) -> &str) -> Result<usize, usize> {
    items.binary_search_by(|item| name_of(item).bytes().cmp(name.bytes()))
}
