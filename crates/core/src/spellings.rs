//! F11: an id is absent only if no other spelling of it could exist.
//!
//! With feed values nobody can ask the source how it compares keys. So the ledger notes which kinds of spelling a column
//! has had, and keeps no value. If all its GUIDs came in capitals, finding none in small letters proves nothing.

use serde::{Deserialize, Serialize};

use crate::value::canonical_number;
use crate::{Cell, Column, ColumnType, EntityId, Name, TypeState};

/// What some spellings have been like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spellings {
    number: bool,
    /// Such as `042` or `42.00`.
    padded_number: bool,
    guid: bool,
    time: bool,
    other: bool,
    capitals: bool,
    small_letters: bool,
    beyond_ascii: bool,
    trailing_space: bool,
    /// The events do not give the column's type, or give bytes.
    encoded: bool,
    /// The source is of a kind that usually ignores case, accents and trailing spaces.
    loose: bool,
}

impl Spellings {
    fn of(text: &str) -> Self {
        let guid = uuid::Uuid::try_parse(text).is_ok();
        let canonical = canonical_number(text).filter(|_| !guid);
        let time = canonical.is_none() && text.get(..10).is_some_and(|date| date.parse::<jiff::civil::Date>().is_ok());
        Self {
            number: canonical.is_some(),
            padded_number: canonical.as_ref().is_some_and(|canonical| canonical != text),
            guid,
            time,
            other: !guid && !time && canonical.is_none(),
            capitals: text.chars().any(char::is_uppercase),
            small_letters: text.chars().any(char::is_lowercase),
            beyond_ascii: !text.is_ascii(),
            trailing_space: text.ends_with(' '),
            ..Self::default()
        }
    }

    /// `None` for a cell whose type leaves it one spelling, which requests are brought to as well.
    pub(crate) fn of_cell(column: &Column, known: Option<&ColumnType>, loose: bool) -> Option<Self> {
        let value = column.cell.certain().filter(|value| !value.is_null())?;
        let encoded = match (&column.cell, column.declared.as_ref().or(known)) {
            (Cell::Raw(_), _) | (_, Some(ColumnType::Bytes)) => true,
            (_, Some(ColumnType::Text)) => false,
            _ => return None,
        };
        let text = value.as_text().unwrap_or_else(|| value.as_json().to_owned());
        Some(Self { encoded, loose, ..Self::of(&text) })
    }

    pub(crate) fn include(&mut self, more: Self) {
        self.number |= more.number;
        self.padded_number |= more.padded_number;
        self.guid |= more.guid;
        self.time |= more.time;
        self.other |= more.other;
        self.capitals |= more.capitals;
        self.small_letters |= more.small_letters;
        self.beyond_ascii |= more.beyond_ascii;
        self.trailing_space |= more.trailing_space;
        self.encoded = more.encoded;
        self.loose = more.loose;
    }

    /// Whether the source may take one of these spellings for `asked`, though they differ in case or accents.
    fn may_collate_with(self, asked: Self, ignores_case: Option<bool>) -> bool {
        let in_case = asked.capitals && self.small_letters || asked.small_letters && self.capitals;
        let has_letters = |it: Self| it.capitals || it.small_letters || it.beyond_ascii;
        let in_accents = (asked.beyond_ascii || self.beyond_ascii) && has_letters(asked) && has_letters(self);
        let in_padding = asked.trailing_space || self.trailing_space;
        let in_guid = ignores_case.is_none() && asked.guid && self.guid && in_case;
        ignores_case.unwrap_or(self.loose) && (in_case || in_accents) || self.loose && in_padding || in_guid
    }

    /// Whether `asked` may be one of these, in another encoding or without its padding.
    fn may_encode(self, asked: Self) -> bool {
        let is_new_kind = asked.number && !self.number || asked.guid && !self.guid || asked.time && !self.time;
        let in_zeros = asked.number && (asked.padded_number || self.padded_number);
        // Decimals may arrive as text, with all the zeros of their scale.
        let is_padded_otherwise = asked.number && self.number && asked.padded_number != self.padded_number;
        self.encoded && (is_new_kind || in_zeros) || is_padded_otherwise || self.trailing_space
    }
}

/// Whether events have had the very spelling that is asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Spelled {
    Never,
    AsAParent,
    AsADeletedRow,
}

impl TypeState {
    /// Whether a row that the source would match with `id` may be known under another spelling. `columns` hold the id.
    pub fn may_spell_otherwise(&self, columns: &[Name], id: &EntityId, spelled: Spelled) -> bool {
        columns.iter().zip(id.parts(columns.len())).any(|(column, part)| {
            let Some(&seen) = self.caveats.spellings.get(column) else { return false };
            let asked = Spellings::of(&part);
            let ignores_case = self.caveats.defects.ignores_case.get(column).copied();
            match spelled {
                Spelled::Never => seen.may_collate_with(asked, ignores_case) || seen.may_encode(asked),
                Spelled::AsAParent => seen.may_collate_with(asked, ignores_case),
                // A delete is doubted only on the catalog's word, and not on a guess.
                Spelled::AsADeletedRow => ignores_case == Some(true) && seen.may_collate_with(asked, ignores_case),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Mapping, Value};

    const GUID: &str = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11";

    fn may_differ(seen: &str, declared: Option<ColumnType>, loose: bool, asked: &str) -> bool {
        let value = Value::parse(seen).unwrap_or_else(|_| Value::text(seen));
        let cell = if declared.is_some() { Cell::Typed(value) } else { Cell::Raw(value) };
        let column = Column { name: "k".into(), declared, cell, one_to_one: true };
        let mut state = TypeState::new(Mapping::default());
        state.caveats.spellings.extend(Spellings::of_cell(&column, None, loose).map(|seen| ("k".into(), seen)));
        state.may_spell_otherwise(&["k".into()], &EntityId::stored(asked), Spelled::Never)
    }

    #[test]
    fn an_id_in_another_case_encoding_or_padding_may_exist() {
        let text = || Some(ColumnType::Text);
        assert!(may_differ(GUID, text(), false, &GUID.to_lowercase()));
        assert!(may_differ("oO68mZwLTvi7bWu5vTgKEQ==", Some(ColumnType::Bytes), false, GUID));
        assert!(may_differ("AB  ", text(), false, "AB"));
        assert!(may_differ("Kg==", None, false, "42"));
        assert!(may_differ(r#""42.00""#, text(), false, "42"));
        assert!(may_differ("0042", None, false, "42"));
        assert!(may_differ("19000", None, false, "2022-01-08"));
        assert!(may_differ("Ann", text(), true, "ann"));
        assert!(may_differ("josé", text(), true, "jose"));
    }

    #[test]
    fn an_id_that_is_spelled_like_the_rest_has_no_other_spelling() {
        let text = || Some(ColumnType::Text);
        assert!(!may_differ(GUID, text(), true, &GUID.replace('A', "B")));
        assert!(!may_differ("Ann", text(), false, "ann"));
        assert!(!may_differ("#W1", text(), true, "#W2"));
        assert!(!may_differ("41", None, true, "42"));
        assert!(!may_differ("0041", text(), false, "0042"));
        assert!(!may_differ("41", Some(ColumnType::Integer), true, "42"));
    }
}
