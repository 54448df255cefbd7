//! Views as entity types. The catalog gives the tables behind one. Its key, and where they hold that, are guessed from names.

use driftline_readers::inspect::{Kind, Table};

use super::guesses::{safe_name, singular};

pub struct Input {
    pub table: Table,
    /// Absent if no column is known to hold the view's key.
    pub by: Option<String>,
}

/// The view's key, and its inputs. The error says why it is left out.
pub fn plan(view: &Table, tables: &[Table]) -> Result<(String, Vec<Input>), &'static str> {
    let find = |(schema, name): &(String, String)| {
        tables.iter().find(|table| table.schema == *schema && table.name == *name && table.kind != Kind::View)
    };
    let inputs: Vec<_> = view.inputs.iter().map(find).collect::<Option<_>>().unwrap_or_default();
    if inputs.is_empty() {
        return Err("it is a view, and the tables behind it are not known; give it `key` and `changes_with` by hand");
    }
    let first = view.columns.first().map(|column| column.name.as_str()).unwrap_or_default();
    let noun = |table: &Table| singular(&safe_name(&table.name, ""));
    let is_main = |table: &&&Table| {
        let [key] = &table.primary_key[..] else { return false };
        let is_named_for_it = inputs.len() == 1 || safe_name(&view.name, "").contains(&noun(table));
        safe_name(first, "") == format!("{}_id", noun(table)) || first == key && (is_named_for_it || key != "id")
    };
    let [main] = inputs.iter().filter(is_main).collect::<Vec<_>>()[..] else {
        return Err("it is a view whose first column is no table's key; give it `key` and `changes_with` by hand");
    };
    let input = |table: &&Table| {
        let to_main =
            table.foreign_keys.iter().filter(|key| key.parent_schema == main.schema && key.parent == main.name);
        let by = match &to_main.map(|key| &key.columns[..]).collect::<Vec<_>>()[..] {
            _ if std::ptr::eq(*table, *main) => Some(main.primary_key[0].clone()),
            [[(own, other)]] if *other == main.primary_key[0] => Some(own.clone()),
            _ => None,
        };
        Input { table: (*table).clone(), by }
    };
    Ok((first.to_owned(), inputs.iter().map(input).collect()))
}
