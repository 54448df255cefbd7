//! One table as it was last described, and the making of its rows into a [`Reading`].

use std::collections::HashSet;
use std::sync::Arc;

use driftline_core::{Cell, Comparison, Condition, EntityId, EntityType, Life, Name, Value};
use tokio::time::Instant;

use crate::engine::{Failure, Filter, Query, Selected, Table, Transaction, key_places, place_of};
use crate::{ReadError, Reading, SourceRow, TableShape, Wanted};

/// Of the rows that match a search, at most this many are looked through for living ones.
const MOST_LOOKED_THROUGH: usize = 200_000;

pub(crate) struct Described {
    pub table: Box<dyn Table>,
    pub shape: Arc<TableShape>,
    names: Arc<[Name]>,
}

/// The places of the columns that a query selects, in this order.
struct Places {
    key: Vec<usize>,
    endings: Vec<usize>,
    served: Vec<usize>,
}

impl Described {
    pub fn new(table: Box<dyn Table>, ty: &EntityType) -> Result<Self, ReadError> {
        let shape = Arc::new(table.shape());
        let names = shape.columns.iter().map(|(name, _)| name.clone()).collect();
        let described = Self { table, shape, names };
        described.places(ty)?;
        Ok(described)
    }

    pub async fn read(
        &self,
        ty: &EntityType,
        wanted: Wanted<'_>,
        mut shared: Option<&mut Transaction<'_>>,
        deadline: Instant,
    ) -> Result<Reading, Failure> {
        let mut places = self.places(ty)?;
        let (filter, limit) = match wanted {
            // One row too many is enough to show that the key is not unique.
            Wanted::Ids(ids) => (by_keys(&places.key, ids), ids.len() + 1),
            Wanted::Under(by, parents, limit) => {
                places.served.clear();
                let by = by.iter().map(|name| place_of(ty, ".belongs_to", name, &self.names));
                (by_keys(&by.collect::<Result<Vec<_>, _>>()?, parents), limit)
            }
            Wanted::Where(equal, limit) | Wanted::Like(equal, limit) => {
                let placed =
                    equal.iter().map(|(name, value)| Ok((place_of(ty, "", name, &self.names)?, value.clone())));
                (Filter::Equal(placed.collect::<Result<_, ReadError>>()?), limit)
            }
        };
        let is_caseless =
            |place: &usize| matches!(wanted, Wanted::Like(..)) && ty.caseless.contains(&self.names[*place]);
        let caseless = (0..self.names.len()).filter(is_caseless).collect();
        let columns = [&places.key[..], &places.endings[..], &places.served[..]].concat();
        let is_when_set =
            |(_, condition): &&(Name, Condition)| condition.op == Comparison::Unequal && condition.value.is_null();
        let unset = ty.endings.deleted_when.as_ref().filter(is_when_set).map(|_| places.endings[0]);
        let mut query = Query { columns, filter, caseless, unset, limit: i64::try_from(limit).unwrap_or(i64::MAX) };
        loop {
            let mut selected = self.table.select(&query, shared.as_deref_mut(), deadline).await?;
            if matches!(wanted, Wanted::Under(..)) {
                selected.rows.iter_mut().for_each(|(asked, _)| *asked = None);
            }
            let count = selected.rows.len();
            let mut reading = self.reading(ty, &places, selected)?;
            // Rows that have ended may have taken the room of living ones.
            if matches!(wanted, Wanted::Ids(_)) || reading.rows.len() >= limit || (count as i64) < query.limit {
                reading.rows.truncate(limit);
                return Ok(reading);
            }
            if count >= MOST_LOOKED_THROUGH {
                let problem = format!("over {MOST_LOOKED_THROUGH} rows of {} match, most of them deleted", ty.table.0);
                return Err(ReadError::Mapping(problem).into());
            }
            query.limit = (count * 8).min(MOST_LOOKED_THROUGH) as i64;
        }
    }

    fn places(&self, ty: &EntityType) -> Result<Places, ReadError> {
        let deleted = ty.endings.deleted_when.iter().map(|(column, _)| (".deleted_when", column));
        let endings = deleted.chain(ty.endings.merged_into.iter().map(|column| (".merged_into", column)));
        let mut served: Vec<usize> = (0..self.names.len()).filter(|&place| ty.serves(&self.names[place])).collect();
        served.sort_by_key(|&place| &self.names[place]);
        Ok(Places {
            key: key_places(ty, &self.names)?,
            endings: endings
                .map(|(setting, name)| place_of(ty, setting, name, &self.names))
                .collect::<Result<_, _>>()?,
            served,
        })
    }

    fn reading(&self, ty: &EntityType, places: &Places, selected: Selected) -> Result<Reading, ReadError> {
        let bad_key = |what: String| ReadError::Mapping(format!("entities.{}.key: {what}", ty.name));
        let mut rows = Vec::with_capacity(selected.rows.len());
        let mut merged = Vec::new();
        for (asked, mut cells) in selected.rows {
            let values = cells.split_off(places.key.len() + places.endings.len());
            let (key, endings) = cells.split_at(places.key.len());
            let id = EntityId::from_values(key)
                .map_err(|error| bad_key(format!("a row of {} has no usable id: {error}", ty.table.0)))?;
            let value_of =
                |name: &str| endings.get(ty.endings.columns().position(|column| **column == *name)?).cloned();
            match life_of(ty, &id, value_of)? {
                Life::Living => {
                    let names = places.served.iter().map(|&place| self.names[place].clone());
                    rows.push(SourceRow { id, asked, values: names.zip(values).collect() });
                }
                Life::MergedInto(into) => merged.extend(asked.map(|asked| (asked, into))),
                Life::Deleted | Life::Unknown => {}
            }
        }
        rows.sort_by_key(|row| row.asked);
        let mut seen = HashSet::new();
        if !rows.iter().all(|row| seen.insert(row.asked.ok_or(&row.id))) {
            return Err(bad_key(format!("the key is not unique in {}; name columns that are", ty.table.0)));
        }
        Ok(Reading { rows, merged, columns: self.names.clone(), visibility: selected.visibility })
    }
}

/// Never [`Life::Unknown`]. A value that a record lacks is null.
pub(crate) fn life_of(
    ty: &EntityType,
    id: &EntityId,
    value_of: impl Fn(&str) -> Option<Value>,
) -> Result<Life, ReadError> {
    match ty.endings.life_of(id, |name| Cell::Typed(value_of(name).unwrap_or_else(Value::null))) {
        Life::Unknown => Err(ReadError::Mapping(format!(
            "entities.{}.deleted_when: the column cannot be compared with that value; < and > take numbers and times",
            ty.name
        ))),
        life => Ok(life),
    }
}

fn by_keys(key: &[usize], ids: &[EntityId]) -> Filter {
    let mut columns: Vec<_> = key.iter().map(|&place| (place, Vec::with_capacity(ids.len()))).collect();
    for id in ids {
        let parts = id.parts(key.len());
        let fits = parts.len() == key.len();
        let mut parts = parts.into_iter().filter(|_| fits);
        for (_, column) in &mut columns {
            column.push(parts.next());
        }
    }
    Filter::Keys(columns)
}
