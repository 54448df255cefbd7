//! How the entities of a type end, and which tables feed its view.

use std::time::Duration;

use driftline_core::{Condition, Endings, Input, Name, Source};

use super::cursor::{Node, Section};
use super::values::column_name;

const USUAL_ERASE_AFTER: Duration = Duration::from_hours(24);

pub(super) fn endings(table: &Section, key: &[Name], source: Option<&Source>, has_reader: bool) -> Endings {
    let survivor = |node: &Node| match key.len() {
        0 | 1 => node.column(),
        _ => node.refuse("needs a key of one column"),
    };
    let on_delete = |node: &Node| match node.choice(&[("keep", false), ("erase", true)])? {
        true if !has_reader => {
            node.refuse("needs a reader, since only a new read can show that a row is gone for good")
        }
        true if source.is_some_and(|source| source.feed.is_none()) => {
            node.refuse("needs a feed, which reports the deletes")
        }
        erases => Some(erases),
    };
    let erases = table.optional("on_delete", on_delete).unwrap_or(false);
    let wait = table.optional("erase_after", Node::duration);
    if table.get("on_delete").is_none() {
        table.forbid("erase_after", r#"has no effect without on_delete = "erase""#);
    }
    Endings {
        deleted_when: table.optional("deleted_when", |node| node.parsed(condition)),
        merged_into: table.optional("merged_into", survivor),
        erase_after: erases.then(|| wait.unwrap_or(USUAL_ERASE_AFTER)),
    }
}

fn condition(text: &str) -> Result<(Name, Condition), String> {
    let (column, condition) = Condition::parse(text).ok_or_else(|| format!("must be {}", Condition::FORM))?;
    Ok((column_name(&column)?, condition))
}

pub(super) fn inputs(node: &Node, key: &[Name], has_reader_values: bool) -> Option<Vec<Input>> {
    if !has_reader_values {
        return node.refuse(r#"needs values = "reader", since a view has no events of its own"#);
    }
    node.list(|item| {
        let input = item.section();
        let table = input.required("table", "name a table that feeds the view", Node::table_name);
        let by = input.optional("by", |node| match node.columns(|_| Ok(()))? {
            by if key.is_empty() || by.len() == key.len() => Some(by),
            by => {
                node.refuse(format!("names {} column(s), but the key has {}; give one for each", by.len(), key.len()))
            }
        });
        Some(Input { table: table?, by: by.unwrap_or_default() })
    })
}
