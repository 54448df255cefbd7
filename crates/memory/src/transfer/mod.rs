//! Memories in and out: JSON Lines for everything, Markdown for people, and mem0's export on the way in.

mod export;
mod import;
mod json;
mod markdown;
pub(crate) mod mem0;
mod outline;
mod steps;

pub use export::Export;
pub use import::{Import, Imported, Mode};
use serde::{Deserialize, Serialize};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

use crate::NewMemory;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// On the way in, also a JSON array, or mem0's export.
    #[default]
    #[serde(alias = "json", alias = "mem0")]
    Jsonl,
    #[serde(alias = "md")]
    Markdown,
}

impl utoipa::ToSchema for Format {}

impl utoipa::PartialSchema for Format {
    fn schema() -> RefOr<Schema> {
        let names = ObjectBuilder::new()
            .schema_type(Type::String)
            .enum_values(Some(["jsonl", "markdown", "json", "mem0", "md"]));
        names
            .description(Some(
                "`json` and `mem0` are other names for `jsonl`, which reads them too, and `md` for `markdown`.",
            ))
            .into()
    }
}

/// A part of a file that did not become a memory.
#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct LeftOut {
    pub line: usize,
    pub reason: String,
}

/// One thing in a file, and the line that it starts on.
type Numbered = (usize, Result<Item, String>);

enum Item {
    New(NewMemory),
    /// A memory as a Markdown export showed it, which a person may have edited.
    Shown {
        id: String,
        memory: NewMemory,
        conditional: bool,
    },
    /// One that may be somebody's own, by this member, but names no user. Only the import's `user_id` can place it.
    Unplaced(NewMemory, String),
    Stored(json::Stored),
}

impl Item {
    /// What comes before a problem with it. A whole export of mem0's may be on one line.
    fn label(&self) -> String {
        let (Self::New(memory) | Self::Unplaced(memory, _)) = self else { return String::new() };
        let from = memory.provenance.as_ref().filter(|from| from.origin.as_deref() == Some(crate::mem0::ORIGIN));
        from.and_then(|from| from.reference.as_ref()).map_or_else(String::new, |id| format!("id {id:.64?}: "))
    }
}
