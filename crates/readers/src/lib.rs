//! Direct reads from a source, within limits that protect it (F10).
//!
//! A [`Reader`] hands out rows with the [`Visibility`](driftline_core::Visibility) that F5 and F6 judge them by. Values and ids
//! are spelled as a feed of the same table would spell them.

mod breaker;
mod described;
mod engine;
mod error;
mod files;
mod guard;
mod heartbeat;
mod http;
pub mod inspect;
mod metrics;
mod mysql;
mod postgres;
mod reader;
mod reading;
mod refine;
mod requester;
mod settings;
mod sqlite;
mod streaks;

pub use error::ReadError;
pub use files::is_files;
pub use heartbeat::Heartbeat;
pub use http::{HttpSettings, OAuth, check_header, check_http_url, fetch_token, is_http, pause_asked};
pub use reader::{MAX_IDS, Reader};
pub use reading::{Reading, SourceRow, TableShape, Wanted};
pub use requester::Requester;
pub use settings::{Settings, check_url};
