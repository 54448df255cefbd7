//! Which fields of a row an event changed, by comparing digests with those of the previous event (F1).

use super::Applied;
use crate::{
    Advance, Cause, Cell, Digest, Digester, EntityKey, EntityType, FieldMark, Form, Held, Mark, Name, Row, Seen,
};
use crate::{TypeState, Value, ValuesFrom};

pub(super) struct RowMarker<'a> {
    pub ty: &'a EntityType,
    pub state: &'a TypeState,
    pub key: &'a EntityKey,
    pub digester: &'a Digester,
    pub cause: Cause,
    pub written: Option<&'a Applied>,
}

impl RowMarker<'_> {
    pub fn apply(&self, mark: &mut Mark, row: &Row) -> Applied {
        let comparable = |seen: Option<Seen>, field: Option<&str>| {
            seen.is_some_and(|seen| {
                let unbroken = self.state.unbroken_since(&seen, self.state.epoch_of(mark, field));
                unbroken && !seen.outdated && seen.at >= self.state.digests_from
            })
        };
        let all = !comparable(mark.seen, None) || self.written == Some(&Applied::All);
        let advance = Box::new(Advance { watermark: mark.version, cause: Some(self.cause.clone()) });
        let (mut fields, mut advanced) = (Vec::with_capacity(row.columns.len()), Vec::<Name>::new());
        for (n, column) in
            row.columns.iter().enumerate().filter(|(_, column)| self.state.columns.serves(self.ty, &column.name))
        {
            let (name, old) = (&column.name, mark.field(&column.name));
            let mut field = self.field(name, &column.cell, row.digests.get(n).copied().flatten(), old, mark.seen);
            let same = old.is_some_and(|old| match &column.cell {
                Cell::Placeholder => true,
                // A null is never stored out of line, so after a null it is no placeholder.
                Cell::Ambiguous(value) => {
                    self.holds(old, name, value) && comparable(old.seen_or(mark.seen), Some(name))
                }
                Cell::Typed(_) | Cell::Raw(_) => {
                    let is_telling = column.one_to_one && self.state.caveats.trusts_digests_of(name);
                    is_telling && old.digest == field.digest && comparable(old.seen_or(mark.seen), Some(name))
                }
                Cell::Invalid(_) => false,
            });
            if let (true, Cell::Ambiguous(value)) = (same, &column.cell) {
                field = self.field(name, &Cell::Typed(value.clone()), None, old, mark.seen);
            }
            if !same && !all {
                field.advance = Some(advance.clone());
                advanced.push(name.clone());
            }
            fields.push(field);
        }
        // A field that this event lacks keeps its watermark moving, and loses its value.
        for old in mark.fields.iter().filter(|old| !fields.iter().any(|new| new.name == old.name)).collect::<Vec<_>>() {
            let had_value = old.digest.is_some() || old.held.is_some();
            let advance = if had_value { Some(advance.clone()) } else { old.advance.clone() };
            advanced.extend(had_value.then(|| old.name.clone()));
            fields.push(FieldMark { advance, ..FieldMark::blank(old.name.clone()) });
        }
        if let Some(Applied::Fields(written)) = self.written {
            for name in written.iter().filter(|name| self.state.columns.serves(self.ty, name)) {
                if !advanced.contains(name) {
                    advanced.push(name.clone());
                }
                match fields.iter_mut().find(|field| field.name == *name) {
                    Some(field) => field.advance = Some(advance.clone()),
                    None => fields.push(FieldMark { advance: Some(advance.clone()), ..FieldMark::blank(name.clone()) }),
                }
            }
        }
        fields.sort_by(|a, b| a.name.cmp(&b.name));
        mark.fields = fields;
        if all {
            mark.advance_all(self.cause.clone());
            return Applied::All;
        }
        Applied::Fields(advanced)
    }

    fn holds(&self, field: &FieldMark, name: &str, value: &Value) -> bool {
        field.digest == Some(self.digester.field(self.key, name, value))
    }

    fn field(
        &self,
        name: &Name,
        cell: &Cell,
        digest: Option<Digest>,
        old: Option<&FieldMark>,
        last_seen: Option<Seen>,
    ) -> FieldMark {
        let (value, form) = match cell {
            Cell::Typed(value) => (value, Form::Typed),
            Cell::Raw(value) if value.is_null() && old.is_some_and(held_an_array) => (value, Form::Ambiguous),
            Cell::Raw(value) => (value, Form::Raw),
            Cell::Invalid(value) => (value, Form::Undecodable),
            Cell::Ambiguous(value) => (value, Form::Ambiguous),
            Cell::Placeholder => {
                return match old {
                    Some(old) => FieldMark { seen: old.seen_or(last_seen).map(Box::new), ..old.clone() },
                    None => FieldMark::blank(name.clone()),
                };
            }
        };
        let value = &*self.ty.redact(name, value);
        FieldMark {
            name: name.clone(),
            advance: old.and_then(|old| old.advance.clone()),
            seen: None,
            digest: matches!(form, Form::Typed | Form::Raw)
                .then(|| digest.unwrap_or_else(|| self.digester.field(self.key, name, value))),
            held: (self.ty.values == ValuesFrom::Feed).then(|| Held { value: value.clone(), form }.into()),
        }
    }
}

/// Whether an untyped value may be an array, for some kinds of which the placeholder is a plain null.
fn held_an_array(field: &FieldMark) -> bool {
    let is_filled_array = |json: &str| json.starts_with('[') && json != "[]";
    field.held.as_ref().is_some_and(|held| is_filled_array(held.value.as_json()) || held.form == Form::Ambiguous)
}
