//! Debezium's JSON, in each of its dialects and from each of its connectors.

mod before;
mod ddl;
mod dialects;
mod doubts;
mod envelope;
mod fault;
mod inputs;
mod mongo;
mod origin;
mod rows;
mod schema;
#[cfg(test)]
mod tests;
mod topics;

use std::sync::Arc;

use driftline_core::{Catalog, EntityId, Event, Op, RowChange, Source};
use envelope::{Action, Document, Envelope, TableName};
use fault::Problem;
use origin::Connector;
use parking_lot::Mutex;
use rows::{Images, Rows};
use schema::Schemas;
use topics::{Carries, Topics};

use crate::Record;
use crate::json::{Json, Object};
use crate::values::Modes;

const OLD_KEY_HEADER: &str = "__debezium.oldkey";
const NEW_KEY_HEADER: &str = "__debezium.newkey";
/// The member of a key in which the routing transform leaves the topic that the record was meant for.
const FIRST_TOPIC: &str = "__dbz__physicalTableIdentifier";

/// Decodes the feed of one source. It learns from the records that it sees, so keep one for as long as the feed runs.
pub struct Decoder {
    types: Vec<Rows>,
    topics: Topics,
    schemas: Schemas,
    modes: Arc<Mutex<Modes>>,
}

impl Decoder {
    pub fn new(catalog: &Catalog, source: &Source) -> Self {
        let modes = Arc::default();
        let types = catalog.types_of_source(&source.name).flat_map(|ty| Rows::all_of(ty, &modes));
        let types: Vec<_> = types.collect();
        let tables = types.iter().map(|rows| rows.ty.table.clone()).collect();
        Self { types, topics: Topics::new(tables, source.heartbeat_table.clone()), schemas: Schemas::default(), modes }
    }

    /// Never fails: a record that cannot be read gives an event with a `fault`.
    pub fn decode(&self, record: &Record) -> Event {
        let mut event = Event { run: envelope::run_of(record), emitted_at: record.timestamp, ..Event::default() };
        let envelope = Document::parse_payload(record.payload.as_deref()).map(|document| match document {
            Some(document) => Some(Envelope::new(document, record)),
            // A delete that was flattened to a tombstone may keep its facts in headers.
            None => (envelope::header(record, "__op").as_deref() == Some("d"))
                .then(|| Envelope::flattened(Document::default(), record)),
        });
        let outcome = match &envelope {
            Ok(Some(envelope)) => self.envelope(record, envelope, &mut event),
            Ok(None) => self.tombstone(record, &mut event),
            Err(cause) => Err(Problem::Payload(*cause)),
        };
        if let Err(problem) = outcome {
            self.fault(record, envelope.ok().flatten().as_ref(), &problem, &mut event);
        }
        event
    }

    fn envelope(&self, record: &Record, envelope: &Envelope, event: &mut Event) -> Result<(), Problem> {
        envelope.sign(event);
        let body = &envelope.document.body;
        if envelope::is_control(body) || envelope.op.as_deref() == Some("m") {
            let carries = self.topics.carries(&record.topic);
            // A flattened row can have a control record's shape, but then it names an entity. A transaction's key
            // has an `id` too, so there the marker's own members decide.
            let names_entity = |rows: &Rows| has_key(rows, body) || self.id_in_key(record, rows).is_ok();
            if body.has("event_count") && body.has("status") || !self.rows(&carries.types).any(names_entity) {
                event.own_topic = carries.types.is_empty() && !carries.shared;
                self.schema_change(envelope, event);
                return Ok(());
            }
        }
        // Debezium Server's HTTP sink sends no record without a value.
        if &*record.topic == crate::webhook::HTTP_TOPIC
            && envelope.flattened.is_some_and(|added| added.any && !added.rewrites_deletes)
        {
            return Err(Problem::LosesDeletes);
        }
        let action = envelope.place(event)?;
        let types = self.types_of_row(record, envelope, event)?;
        if types.is_empty() {
            return Ok(());
        }
        let connector = envelope.connector();
        self.modes.lock().binlog = connector == Connector::Binlog;
        event.may_hide_cascades = connector == Connector::Binlog;
        event.ignores_case = matches!(connector, Connector::Binlog | Connector::SqlServer);
        event.documents = connector == Connector::MongoDb;
        event.written = (event.documents && action == Action::Update).then(|| mongo::written(body));
        event.changes_key = record.header(NEW_KEY_HEADER).is_some();
        let in_strings = event.documents && envelope.flattened.is_none();
        let images = match action {
            Action::Truncate => Images::default(),
            _ if in_strings => Images { key: key_of(record).map(|key| key.body), ..Images::default() },
            _ => self.images(record, envelope)?,
        };
        for rows in self.rows(&types) {
            // Among envelopes, an object with nothing of Debezium's about it is more likely junk than a row.
            if envelope.flattened.is_some_and(|added| !added.any) && *rows.flattened.lock() == Some(false) {
                return Err(Problem::NoOp);
            }
            if let Some(input) = rows.input {
                event.changes.push(change(rows, inputs::row_change(rows, input, action, &images)));
            } else if in_strings {
                event.changes.push(change(rows, mongo::op(rows, action, images.key.as_ref(), body)?));
            } else if action == Action::Delete
                && (is_keyed_as_mongo(rows) || !has_columns(body))
                && let Ok(id) = self.id_in_key(record, rows)
            {
                event.changes.push(change(rows, Op::Delete(id)));
            } else if envelope.flattened.is_some() && action != Action::Delete && !has_key(rows, body) {
                return Err(Problem::NoKey { entity: rows.ty.name.clone(), column: rows.ty.key.join(",").into() });
            } else {
                rows.ops(action, &images, |op| event.changes.push(change(rows, op)))?;
            }
            *rows.flattened.lock() = Some(envelope.flattened.is_some());
        }
        event.changes_key |= event.changes.iter().any(|change| matches!(&change.op, Op::Update(row) if row.moved));
        Ok(())
    }

    fn types_of_row(&self, record: &Record, envelope: &Envelope, event: &mut Event) -> Result<Vec<usize>, Problem> {
        if let Some(table) = envelope.table() {
            let types = self.types_of(&table, &record.topic);
            self.topics.note(&record.topic, &types);
            event.own_topic = table.names(&record.topic);
            return Ok(types);
        }
        let (carries, rerouted) = self.carries(record);
        event.own_topic = !rerouted;
        match carries {
            Carries { types, named: true, shared: false } => Ok(types),
            _ if envelope.flattened.is_none() => Err(Problem::Malformed("source.table")),
            // A table that no type names, on a topic of its own.
            Carries { types, shared: false, .. }
                if types.is_empty() && (rerouted || envelope::has_default_form(&record.topic)) =>
            {
                Ok(types)
            }
            _ => Err(Problem::NoTable),
        }
    }

    fn tombstone(&self, record: &Record, event: &mut Event) -> Result<(), Problem> {
        let (carries, rerouted) = self.carries(record);
        event.own_topic = carries.named && !carries.shared && !rerouted;
        if carries.shared {
            let flattened = self.types.iter().find(|rows| *rows.flattened.lock() == Some(true));
            return flattened.map_or(Ok(()), |rows| Err(Problem::Tombstone(rows.ty.name.clone())));
        }
        for rows in self.rows(&carries.types) {
            let flattened = *rows.flattened.lock();
            if let Some(input) = rows.input {
                let op = || inputs::tombstone(rows, input, key_of(record).map(|key| key.body));
                event.changes.extend((flattened != Some(false)).then(|| change(rows, op())));
                continue;
            }
            match (Document::parse(record.key.as_deref()), flattened) {
                (Ok(Some(key)), _) if has_key(rows, &key.body) || is_keyed_as_mongo(rows) && key.body.has("id") => {
                    event.changes.push(change(rows, Op::Tombstone(self.id_in_key(record, rows)?)));
                }
                // The delete before this record has said what there is to say.
                (_, Some(false)) | (Ok(None), None) => {}
                (Err(cause), _) => return Err(Problem::Key(cause)),
                _ => return Err(Problem::Tombstone(rows.ty.name.clone())),
            }
        }
        Ok(())
    }

    /// What the record's topic carries, or the topic that its key says it was rerouted from; and whether it was.
    fn carries(&self, record: &Record) -> (Carries, bool) {
        match key_of(record).and_then(|key| key.body.text(FIRST_TOPIC)) {
            Some(topic) => (self.topics.carries(&topic), true),
            None => (self.topics.carries(&record.topic), false),
        }
    }

    fn images<'a>(&self, record: &'a Record, envelope: &Envelope<'a>) -> Result<Images<'a>, Problem> {
        let images = self.salvage(record, envelope).ok_or(Problem::Malformed("schema"))?;
        for (name, image) in [("before", &images.before), ("after", &images.after)] {
            if envelope.flattened.is_none() && image.is_none() && envelope.document.body.get(name).is_some() {
                return Err(Problem::Malformed(name));
            }
        }
        Ok(images)
    }

    /// Whichever images can be read; none if they come with a schema that cannot.
    fn salvage<'a>(&self, record: &'a Record, envelope: &Envelope<'a>) -> Option<Images<'a>> {
        let Document { schema, body } = &envelope.document;
        let schema = match schema {
            Some(schema) => Some(self.schemas.get(*schema)?),
            None => None,
        };
        let (before, after) = match (envelope.flattened, envelope.op.as_deref()) {
            (None, _) => (body.get("before").and_then(Json::object), body.get("after").and_then(Json::object)),
            (Some(_), Some("d")) => (Some(body.clone()), None),
            (Some(_), _) => (None, Some(body.clone())),
        };
        let (key, rekeyed) = (key_of(record).map(|key| key.body), record.header(OLD_KEY_HEADER).is_some());
        Some(Images { key, before, after: after.filter(has_columns), schema, rekeyed })
    }

    /// The id in the record's key, read as the type's rows were, or by its own schema before any row.
    fn id_in_key(&self, record: &Record, rows: &Rows) -> Result<EntityId, Problem> {
        let key = key_of(record).unwrap_or_default();
        if is_keyed_as_mongo(rows) && !key.body.has(mongo::ID) {
            return mongo::id_in_key(rows, Some(&key.body));
        }
        let schema = rows.last_schema().unwrap_or_else(|| self.schemas.get(key.schema?));
        rows.old_id(&Images { key: Some(key.body), schema, ..Images::default() })
    }

    fn types_of(&self, name: &TableName, topic: &str) -> Vec<usize> {
        self.types.iter().enumerate().filter(|(_, rows)| name.is(&rows.ty.table, topic)).map(|(n, _)| n).collect()
    }

    fn rows(&self, types: &[usize]) -> impl Iterator<Item = &Rows> {
        types.iter().filter_map(|&index| self.types.get(index))
    }
}

/// A key that cannot be read is as good as none, since the row gives the id.
fn key_of(record: &Record) -> Option<Document<'_>> {
    Document::parse(record.key.as_deref()).ok().flatten()
}

fn has_columns(row: &Object) -> bool {
    row.names().len() > 0
}

fn has_key(rows: &Rows, row: &Object) -> bool {
    rows.ty.key.iter().all(|column| row.has(column))
}

fn is_keyed_as_mongo(rows: &Rows) -> bool {
    matches!(&rows.ty.key[..], [only] if &**only == mongo::ID)
}

fn change(rows: &Rows, op: Op) -> RowChange {
    RowChange { entity_type: rows.ty.name.clone(), op }
}
