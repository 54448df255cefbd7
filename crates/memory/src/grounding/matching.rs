//! From the records around a text to its pins.

use std::collections::HashMap;

use driftline_core::{EntityId, Name, Timestamp, split_path};
use driftline_fields::{Resolved, Target};
use driftline_grounding::{Field, Record, Role, Stated};

use super::baseline::is_telling;
use super::surroundings::{Row, Surroundings};
use super::{Pass, Pin};
use crate::body::Body;

/// Bytes of text times records. More would hold up the lookups that share the thread.
const MATCHED_INLINE: usize = 10_000;

impl Surroundings {
    /// What the text states and does not declare, and the foreign keys that led to it.
    pub async fn pins(&self, body: &Body, written: Timestamp, pass: Pass) -> Vec<Pin> {
        let rows: Vec<_> = self.rows.iter().filter(|row| row.exists()).collect();
        let places: HashMap<_, _> =
            rows.iter().enumerate().map(|(n, row)| (&row.resolved.want.target.key, n)).collect();
        let mut records: Vec<_> = rows.iter().map(|row| self.record(row)).collect();
        for (child, parent) in &self.links {
            if let (Some(&child), Some(parent)) = (places.get(child), places.get(parent))
                && !records[child].parents.contains(parent)
            {
                records[child].parents.push(*parent);
            }
        }

        let mut pins = Vec::new();
        let mut related = Vec::new();
        let (records, found) = find(&body.text, records, written).await;
        for stated in found.into_iter().filter(|stated| pass.with_denied || !stated.denied) {
            let row = rows[stated.record];
            let pin = Pin::new(&row.resolved, stated.field.into(), stated.value, Some(stated.words));
            if body.declares(&pin.entity, &pin.field) || pin.is_withdrawn(&row.resolved) {
                continue;
            }
            pins.push(if stated.former { Pin { watermark: 0, ..pin } } else { pin });
            related.extend((row.role == Role::Related).then_some(stated.record));
        }
        for (child, record) in records.iter().enumerate() {
            for &parent in &record.parents {
                let leads_down = related.contains(&child);
                let leads_up = related.contains(&parent) && rows[child].role == Role::Subject;
                if leads_down || leads_up {
                    pins.extend(foreign_key(&rows[child].resolved, &records[parent], body));
                }
            }
        }
        pins
    }

    fn record(&self, Row { resolved, role }: &Row) -> Record {
        let Target { ty, key, .. } = &resolved.want.target;
        let is_foreign_key =
            |column: &Name| ty.belongs_to.iter().any(|relation| !relation.is_finder() && relation.by.contains(column));
        let former = self.former.get(key).map_or(&[][..], Vec::as_slice);
        let mut fields = Vec::new();
        for field in resolved.fields() {
            let is_column = split_path(&field.name).1.is_empty() || !ty.fields.contains_key(&field.name);
            let Some(value) = field.judged.value.clone() else { continue };
            if !is_column || !is_telling(ty, &field.name) || is_foreign_key(&field.name) {
                continue;
            }
            let earlier = former.iter().filter(|(name, earlier)| *name == field.name && *earlier != value);
            fields.push(Field {
                name: field.name.clone(),
                column_type: ty.column_type(&field.name).cloned(),
                raw: field.judged.raw,
                former: earlier.map(|(_, earlier)| earlier.clone()).collect(),
                value,
            });
        }
        Record { kind: ty.name.clone(), id: key.id.to_string(), role: *role, parents: Vec::new(), fields }
    }
}

async fn find(text: &str, records: Vec<Record>, written: Timestamp) -> (Vec<Record>, Vec<Stated>) {
    let is_quick = text.len() * records.len() <= MATCHED_INLINE;
    let text = text.to_owned();
    let work = move || {
        let found = driftline_grounding::stated(&text, &records, written);
        (records, found)
    };
    if is_quick { work() } else { tokio::task::spawn_blocking(work).await.unwrap_or_default() }
}

/// "Lives in Denver" also fails when that address becomes another customer's.
fn foreign_key(child: &Resolved, parent: &Record, body: &Body) -> Vec<Pin> {
    let ty = &child.want.target.ty;
    let mut pins = Vec::new();
    for relation in ty.belongs_to.iter().filter(|relation| relation.parent == parent.kind) {
        let values: Option<Vec<_>> = relation.by.iter().map(|column| child.field(column).value).collect();
        let values = values.filter(|values| EntityId::from_values(values).is_ok_and(|id| id.as_str() == parent.id));
        for (column, value) in relation.by.iter().zip(values.unwrap_or_default()) {
            pins.push(Pin::new(child, column.clone(), value, None));
        }
    }
    pins.retain(|pin| !ty.key.contains(&pin.field) && !body.declares(&pin.entity, &pin.field));
    pins
}
