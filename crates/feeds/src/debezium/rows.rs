//! What a row event means for one entity type: its id and its cells.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use driftline_core::{Cell, Column, ColumnType, EntityId, EntityType, Input, Name, Op, Row, Value};
use parking_lot::{Mutex, RwLock};

use super::before::Before;
use super::envelope::Action;
use super::fault::Problem;
use super::schema::{self, Schema};
use crate::json::{Json, Object};
use crate::values::stand_in::is_blank;
use crate::values::{Codec, Modes, Survey};

/// The parts of a record that can name or describe a row.
#[derive(Default)]
pub(super) struct Images<'a> {
    pub key: Option<Object<'a>>,
    pub before: Option<Object<'a>>,
    pub after: Option<Object<'a>>,
    /// The key is read by the row's schema too, so that both give one id even if their converters differ.
    pub schema: Option<Arc<Schema>>,
    /// A header says that this is the create half of a key change.
    pub rekeyed: bool,
}

impl<'a> Images<'a> {
    fn before(&self) -> Option<Before<'_, 'a>> {
        Some(Before { row: self.before.as_ref()?, key: self.key.as_ref(), schema: self.schema.as_deref() })
    }

    fn in_key(&self, column: &str) -> Option<Json<'a>> {
        self.key.as_ref()?.member(column)
    }
}

/// How to read each column of a row, worked out once for as long as rows keep their shape.
struct Layout {
    schema: Option<Arc<Schema>>,
    slots: Vec<Slot>,
}

struct Slot {
    name: Name,
    declared: Option<ColumnType>,
    codec: Codec,
    wanted: bool,
}

pub(super) fn is_relation_column(ty: &EntityType, column: &str) -> bool {
    ty.belongs_to.iter().flat_map(|relation| &relation.by).any(|by| &**by == column)
}

pub(super) struct Rows {
    pub ty: Arc<EntityType>,
    /// If they feed a view, their place in its `changes_with`.
    pub input: Option<usize>,
    layout: RwLock<Option<Arc<Layout>>>,
    /// The last update had a whole old row, so deletes have one too.
    full_identity: AtomicBool,
    /// Whether its events are flattened, once one has shown it.
    pub flattened: Mutex<Option<bool>>,
    /// Shared by all the types of a source.
    modes: Arc<Mutex<Modes>>,
}

impl Rows {
    /// Those of a type's own table, or of each input of its view.
    pub fn all_of(ty: &Arc<EntityType>, modes: &Arc<Mutex<Modes>>) -> Vec<Self> {
        if !ty.is_view() {
            return vec![Self::new(ty.clone(), None, modes.clone())];
        }
        let of_input = |(n, input): (usize, &Input)| {
            let stand_in = EntityType { key: input.by.clone(), ..ty.stand_in_for(input) };
            Self::new(stand_in.into(), Some(n), modes.clone())
        };
        ty.changes_with.iter().enumerate().map(of_input).collect()
    }

    fn new(ty: Arc<EntityType>, input: Option<usize>, modes: Arc<Mutex<Modes>>) -> Self {
        Self {
            ty,
            input,
            layout: RwLock::default(),
            full_identity: AtomicBool::new(false),
            flattened: Mutex::default(),
            modes,
        }
    }

    /// The schema, or lack of one, that the last row came with; `None` before any row.
    pub fn last_schema(&self) -> Option<Option<Arc<Schema>>> {
        self.layout.read().as_ref().map(|layout| layout.schema.clone())
    }

    pub fn ops(&self, action: Action, images: &Images, mut emit: impl FnMut(Op)) -> Result<(), Problem> {
        match (action, &images.after) {
            (Action::Truncate, _) => emit(Op::Truncate),
            (Action::Delete, _) => emit(Op::Delete(self.old_id(images)?)),
            (Action::Update, None) => emit(Op::Touch(self.old_id(images)?)),
            (_, None) => return Err(Problem::Malformed("after")),
            (Action::Create, Some(after)) => emit(Op::Create(self.row(action, after, images)?)),
            (Action::Read, Some(after)) => emit(Op::Update(self.row(action, after, images)?)),
            (Action::Update, Some(after)) => {
                let mut row = self.row(action, after, images)?;
                let full = images.before().is_some_and(|before| before.is_full(after, &self.ty));
                self.full_identity.store(full, Ordering::Relaxed);
                if let Some(before) = images.before() {
                    if full {
                        row.before = self.parents(before.row, images);
                    }
                    if let Some(old) = self.former_id(&before, after, full, images).filter(|old| *old != row.id) {
                        emit(Op::Delete(old));
                        row.moved = true;
                    }
                }
                emit(Op::Update(row));
            }
        }
        Ok(())
    }

    /// Every entity that a record names, however little else of it can be used.
    pub fn named(&self, images: &Images) -> Vec<EntityId> {
        let new = images.after.as_ref().and_then(|after| self.id(images, |column| after.member(column)).ok());
        let mut ids: Vec<_> = self.old_id(images).ok().into_iter().chain(new).collect();
        ids.dedup();
        ids
    }

    /// The id in the record's key, completed from `before` where that is real.
    pub fn old_id(&self, images: &Images) -> Result<EntityId, Problem> {
        let Some(before) = images.before() else { return self.id(images, |column| images.in_key(column)) };
        self.survey(&self.layout(before.row, images), before.row);
        let full = self.full_identity.load(Ordering::Relaxed);
        let doubtful = |column: &&Name| {
            !full && images.in_key(column).is_none() && before.row.has(column) && !before.vouches_for(column, &self.ty)
        };
        match self.ty.key.iter().find(doubtful) {
            Some(column) => Err(Problem::Invented { entity: self.ty.name.clone(), column: column.clone() }),
            None => self.id(images, |column| images.in_key(column).or_else(|| before.row.member(column))),
        }
    }

    /// The id before an update that changed a key column. Debezium itself splits only changes of the record's key.
    fn former_id(&self, before: &Before, after: &Object, full: bool, images: &Images) -> Option<EntityId> {
        let mut changed = self.ty.key.iter().filter(|column| before.row.member(column) != after.member(column));
        let real = |column: &Name| full || before.vouches_for(column, &self.ty);
        (real(changed.next()?) && changed.all(real))
            .then(|| self.id(images, |column| before.row.member(column)).ok())?
    }

    fn row(&self, action: Action, after: &Object, images: &Images) -> Result<Row, Problem> {
        let layout = self.layout(after, images);
        let modes = self.survey(&layout, after);
        let column = |(slot, json): (&Slot, Json)| Column {
            name: slot.name.clone(),
            declared: slot.declared.clone(),
            cell: if slot.wanted { slot.codec.cell(json, modes) } else { Cell::Placeholder },
            one_to_one: slot.codec.is_one_to_one(json, modes),
        };
        let mut columns: Vec<_> = layout.slots.iter().zip(after.values()).map(column).collect();
        // Only a key change puts a placeholder in a create, which shows it even where headers were dropped.
        let has_placeholder =
            || layout.slots.iter().zip(&columns).any(|(slot, column)| slot.wanted && column.cell == Cell::Placeholder);
        if action == Action::Update || (action == Action::Create && (images.rekeyed || has_placeholder())) {
            for ((slot, json), column) in layout.slots.iter().zip(after.values()).zip(&mut columns) {
                // With a whole old row, the connector fills in what did not change.
                let had_value = || {
                    images
                        .before
                        .as_ref()
                        .is_some_and(|before| before.get(&slot.name).is_some_and(|old| !is_blank(old)))
                };
                if slot.wanted && json.is_null() && slot.codec.null_may_be_placeholder() && !had_value() {
                    column.cell = Cell::Ambiguous(Value::null());
                }
            }
        }
        let id = self.id_of_cells(|name| {
            let in_key = || Some(self.cell(name, images.in_key(name)?, images));
            let Some(column) = columns.iter_mut().find(|column| column.name == *name) else { return in_key() };
            if column.cell == Cell::Placeholder {
                column.cell = in_key()?;
            }
            Some(column.cell.clone())
        })?;
        Ok(Row { moved: action == Action::Create && images.rekeyed, ..Row::new(id, columns) })
    }

    fn parents(&self, before: &Object, images: &Images) -> Vec<Column> {
        let (layout, modes) = (self.layout(before, images), *self.modes.lock());
        let slots = layout.slots.iter().zip(before.values());
        slots
            .filter(|(slot, _)| is_relation_column(&self.ty, &slot.name))
            .map(|(slot, json)| Column {
                name: slot.name.clone(),
                declared: slot.declared.clone(),
                cell: slot.codec.cell(json, modes),
                one_to_one: true,
            })
            .collect()
    }

    pub fn id<'a>(&self, images: &Images, find: impl Fn(&str) -> Option<Json<'a>>) -> Result<EntityId, Problem> {
        self.id_of_cells(|column| Some(self.cell(column, find(column)?, images)))
    }

    pub fn id_of_cells(&self, mut cell: impl FnMut(&Name) -> Option<Cell>) -> Result<EntityId, Problem> {
        let entity = || self.ty.name.clone();
        let values = self.ty.key.iter().map(|column| match cell(column) {
            Some(Cell::Typed(value) | Cell::Raw(value)) => Ok(value),
            Some(Cell::Invalid(_)) => Err(Problem::KeyType { entity: entity(), column: column.clone() }),
            _ => Err(Problem::NoKey { entity: entity(), column: column.clone() }),
        });
        let values = values.collect::<Result<Vec<_>, _>>()?;
        EntityId::from_values(&values).map_err(|cause| Problem::Id { entity: entity(), cause })
    }

    fn cell(&self, column: &str, json: Json, images: &Images) -> Cell {
        let field = images.schema.as_ref().and_then(|schema| schema.field(column));
        let modes = *self.modes.lock();
        schema::codec(field, self.ty.column_type(column)).cell(json, modes)
    }

    /// Learns what the row shows of the connector's modes, and gives those to read it by.
    fn survey(&self, layout: &Layout, row: &Object) -> Modes {
        let mut survey = Survey::default();
        layout.slots.iter().zip(row.values()).for_each(|(slot, json)| survey.note(json, &slot.codec));
        let mut modes = self.modes.lock();
        *modes = survey.over(*modes);
        *modes
    }

    fn layout(&self, row: &Object, images: &Images) -> Arc<Layout> {
        let fits = |layout: &&Arc<Layout>| {
            layout.schema.as_ref().map(Arc::as_ptr) == images.schema.as_ref().map(Arc::as_ptr)
                && layout.slots.iter().map(|slot| &*slot.name).eq(row.names())
        };
        if let Some(layout) = self.layout.read().as_ref().filter(fits) {
            return layout.clone();
        }
        let slot = |name: &str| {
            let field = images.schema.as_ref().and_then(|schema| schema.field(name));
            let is_key = self.ty.key.iter().any(|key| &**key == name);
            let tells_ending = self.ty.endings.columns().any(|column| &**column == name);
            Slot {
                name: name.into(),
                declared: field.and_then(|field| field.declared.clone()),
                codec: schema::codec(field, self.ty.column_type(name)),
                wanted: is_key || tells_ending || self.ty.serves(name) || is_relation_column(&self.ty, name),
            }
        };
        let layout = Arc::new(Layout { schema: images.schema.clone(), slots: row.names().map(slot).collect() });
        *self.layout.write() = Some(layout.clone());
        layout
    }
}
