//! The outer shape of a record: the converter's wrapper, control records, and an event's place in the feed.

use std::borrow::Cow;

use driftline_core::{Event, Name, Phase, Table, Timestamp, TxId};

use super::dialects::Added;
use super::fault::Problem;
use super::origin::{Connector, Origin, stored_hash};
use crate::Record;
use crate::json::{self, Json, Object, Unreadable};

const RUN_HEADER: &str = "__debezium.context.runId";
const TIMES: [&str; 3] = ["ts_ms", "ts_us", "ts_ns"];

/// A key or a value, out of the `schema` and `payload` wrapper if it had one.
#[derive(Default)]
pub(super) struct Document<'a> {
    pub schema: Option<Json<'a>>,
    pub body: Object<'a>,
}

impl<'a> Document<'a> {
    /// `None` for a tombstone. No converter writes one as blank bytes, so those are damage and prove no delete.
    pub fn parse_payload(bytes: Option<&'a [u8]>) -> Result<Option<Self>, Unreadable> {
        if bytes.is_some_and(|bytes| json::trimmed(bytes).is_empty()) {
            return Err(Unreadable::Blank);
        }
        Self::parse(bytes)
    }

    /// `None` for each of the ways to write nothing.
    pub fn parse(bytes: Option<&'a [u8]>) -> Result<Option<Self>, Unreadable> {
        let bytes = json::trimmed(bytes.unwrap_or_default());
        if matches!(bytes, b"" | b"null") {
            return Ok(None);
        }
        let outer = Object::parse(bytes)?;
        let schema = outer.get("schema");
        let wrapped = outer.names().len() == 2 && outer.has("schema") && schema.is_none_or(Json::is_object);
        // TiCDC leaves the schema out, and keeps the wrapper.
        let only_payload = outer.names().len() == 1 && outer.get("payload").is_none_or(Json::is_object);
        match outer.member("payload").filter(|_| wrapped || only_payload) {
            None => Ok(Some(Self { schema: None, body: outer })),
            Some(payload) if payload.is_null() => Ok(None),
            Some(payload) => Ok(Some(Self { schema, body: payload.object().ok_or(Unreadable::NotObject)? })),
        }
    }
}

/// A header's value is bare, JSON, or JSON with a schema, according to the header converter.
pub(super) fn header<'a>(record: &'a Record, name: &str) -> Option<Cow<'a, str>> {
    let text = str::from_utf8(record.header(name)?).ok()?;
    match text.as_bytes().first()? {
        b'{' => Some(Object::parse(text.as_bytes()).ok()?.get("payload")?.word()),
        b'"' => Json::parse(text)?.text(),
        _ => (text != "null").then(|| text.into()),
    }
}

pub(super) fn run_of(record: &Record) -> Option<Name> {
    name(&header(record, RUN_HEADER)?)
}

/// Names are stored, and a store's text cannot hold NUL.
fn name(text: &str) -> Option<Name> {
    (!text.is_empty() && !text.contains('\0')).then(|| text.into())
}

/// Whether this has the shape of a heartbeat, a transaction marker, a schema change or a logical message.
pub(super) fn is_control(body: &Object) -> bool {
    if let Some(op) = body.member("op") {
        return op.text().is_some_and(|op| op == "m");
    }
    let heartbeat = body.has("ts_ms") && body.names().all(|name| TIMES.contains(&name));
    let transaction = body.has("id") && matches!(body.text("status").as_deref(), Some("BEGIN" | "END"));
    let schema_change = body.has("source") && (body.has("ddl") || body.has("tableChanges"));
    heartbeat || transaction || schema_change
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Create,
    Update,
    Read,
    Delete,
    Truncate,
}

pub(super) struct TableName<'a> {
    database: Option<&'a str>,
    schema: Option<&'a str>,
    table: &'a str,
    /// The record gives every qualifier that the table has.
    whole: bool,
}

impl TableName<'_> {
    /// A qualifier that a flattened record lacks is taken from its topic, or else matches anything.
    pub fn is(&self, wanted: &Table, topic: &str) -> bool {
        if self.whole || self.database.is_some() && self.schema.is_some() {
            return wanted.matches(self.database, self.schema, self.table);
        }
        let of_topic = || topic.rsplit('.').nth(1).filter(|_| self.names(topic) && has_default_form(topic));
        let mut parts = wanted.0.rsplit('.');
        parts.next() == Some(self.table) && parts.next().zip(self.schema.or_else(of_topic)).is_none_or(|(a, b)| a == b)
    }

    pub fn names(&self, topic: &str) -> bool {
        topic.strip_suffix(self.table).is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.'))
    }
}

/// Whether this looks like `prefix.schema.table`.
pub(super) fn has_default_form(topic: &str) -> bool {
    topic.split('.').nth(2).is_some()
}

pub(super) struct Envelope<'a> {
    /// Holds `before` and `after`, or is the row itself if that is flattened.
    pub document: Document<'a>,
    pub op: Option<Cow<'a, str>>,
    pub origin: Option<Origin<'a>>,
    pub flattened: Option<Added>,
}

impl Envelope<'_> {
    pub fn connector(&self) -> Connector {
        self.origin.as_ref().map_or(Connector::Other, Origin::connector)
    }

    pub fn table(&self) -> Option<TableName<'_>> {
        let origin = self.origin.as_ref()?;
        let table = origin.text("table").or_else(|| origin.text("collection"))?;
        let whole = self.flattened.is_none();
        Some(TableName { database: origin.text("db"), schema: origin.text("schema"), table, whole })
    }

    /// Fills in who emitted the record and when, which any kind of record may say.
    pub fn sign(&self, event: &mut Event) {
        let body = &self.document.body;
        let emitted = match self.flattened {
            // A row's own `ts_ms` is a column like any other.
            Some(added) if !is_control(body) => added.emitted_millis.map(Timestamp::from_millis),
            _ => (body.number("ts_us").map(Timestamp::from_micros))
                .or_else(|| body.number("ts_ms").map(Timestamp::from_millis)),
        };
        event.emitted_at = emitted.or(event.emitted_at);
        let Some((origin, logical)) = self.origin.as_ref().and_then(|origin| Some((origin, origin.text("name")?)))
        else {
            return;
        };
        // One SQL Server connector reads each of its databases apart, so progress in one says nothing of another.
        let database = origin.text("db").filter(|_| origin.connector() == Connector::SqlServer);
        let connector = database.map_or_else(|| name(logical), |database| name(&format!("{logical}/{database}")));
        event.connector = connector.unwrap_or_default();
    }

    /// Fills in a row event's place in the feed, and says what happened to the row.
    pub fn place(&self, event: &mut Event) -> Result<Action, Problem> {
        let action = match self.op.as_deref() {
            Some("c") => Action::Create,
            Some("u") => Action::Update,
            Some("r") => Action::Read,
            Some("d") => Action::Delete,
            Some("t") => Action::Truncate,
            None if self.flattened.is_some() => Action::Update,
            None => return Err(Problem::Malformed("op")),
            Some(_) => return Err(Problem::UnknownOp),
        };
        let origin = self.origin.as_ref().ok_or(Problem::Malformed("source"))?;
        event.committed_at = origin.time().map_err(Problem::Malformed)?;
        event.rough_time = event.committed_at.is_some_and(|time| origin.is_rough(time));
        let postgres = origin.connector() == Connector::Postgres;
        // Old versions write the marker as a boolean, and snapshot rows as creates.
        let marker = origin.text("snapshot");
        let streamed = match (action, marker.unwrap_or("false")) {
            (Action::Update, "false") if self.op.is_none() => true,
            (Action::Update, _) => self.op.is_some(),
            (Action::Create, "false") | (Action::Delete | Action::Truncate, _) => true,
            _ => false,
        };
        let unmarked = self.flattened.is_some() && marker.is_none();
        if streamed {
            event.phase = Phase::Streamed;
            event.position = origin.position();
            event.commit_position = event.position.as_ref().and_then(|position| origin.commit_of(position));
            if matches!(origin.connector(), Connector::Binlog | Connector::SqlServer) {
                self.order_within_commit(origin, event);
            }
            event.tx = origin.number::<i64>("txId").filter(|_| postgres).map(|id| TxId(id as u32));
            // It may as well be a snapshot's row, whose time proves no progress.
            event.committed_at = event.committed_at.filter(|_| !(unmarked && self.op.is_none()));
            return Ok(action);
        }
        let has_lsn = (postgres && origin.has("lsn")).then(|| origin.text("lsn").is_some());
        if marker == Some("incremental") || unmarked && has_lsn == Some(false) {
            event.phase = Phase::Incremental;
            return Ok(Action::Read);
        }
        // It may be incremental, and so older than its date; it may be full, and so a sign of a gap. Allow for both.
        event.committed_at = event.committed_at.filter(|_| !unmarked || has_lsn.is_some());
        let (first, last) = (marker == Some("first"), marker == Some("last"));
        event.phase = Phase::Snapshot { id: snapshot_id(event, origin), first, last };
        Ok(Action::Read)
    }

    /// F9: a compressed MySQL transaction counts rows anew for each statement, and SQL Server's `change_lsn` can fall.
    fn order_within_commit(&self, origin: &Origin, event: &mut Event) {
        let transaction =
            self.document.body.get("transaction").and_then(Json::object).filter(|_| self.flattened.is_none());
        let total_order = transaction.and_then(|it| it.number("total_order")).or_else(|| origin.number("total_order"));
        let Some((position, commit)) = event.position.as_mut().zip(event.commit_position.as_ref()) else { return };
        match (total_order, &mut position.parts[commit.parts.len()..]) {
            (Some(order), [first, rest @ ..]) => {
                *first = Some(order);
                rest.fill(None);
            }
            _ => event.in_arrival_order = true,
        }
    }
}

/// Ids are stored, so what goes into one must not change.
fn snapshot_id(event: &Event, origin: &Origin) -> u64 {
    let mut bytes = format!("{}\0{}\0", event.connector, event.run.as_deref().unwrap_or_default()).into_bytes();
    bytes.extend(origin.snapshot_marks().into_iter().flat_map(|number| number.unwrap_or(u128::MAX).to_le_bytes()));
    stored_hash(&bytes)
}
