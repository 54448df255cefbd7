//! The three shapes of a row event, each brought to one form: Debezium's own envelope, a CloudEvent, a flattened row.

use std::borrow::Cow;

use super::envelope::{Document, Envelope, header};
use super::origin::Origin;
use crate::Record;
use crate::json::{Json, Object};

/// The members of a `source` block, over all connectors.
const FACTS: [&str; 36] = [
    "version",
    "connector",
    "name",
    "ts_ms",
    "ts_us",
    "ts_ns",
    "snapshot",
    "db",
    "sequence",
    "schema",
    "table",
    "txId",
    "lsn",
    "xmin",
    "server_id",
    "gtid",
    "file",
    "pos",
    "row",
    "thread",
    "query",
    "collection",
    "rs",
    "ord",
    "lsid",
    "txnNumber",
    "wallTime",
    "commit_lsn",
    "change_lsn",
    "event_serial_no",
    "scn",
    "commit_scn",
    "commit_ts_ms",
    "lcr_position",
    "row_id",
    "user_name",
];

impl<'a> Envelope<'a> {
    pub fn new(document: Document<'a>, record: &'a Record) -> Self {
        let body = &document.body;
        let has_source = body.get("source").is_some_and(Json::is_object);
        if body.has("specversion") && body.has("iodebeziumop") {
            Self::cloud_event(&document.body)
        } else if (body.has("op") || has_source) && (body.has("after") || body.has("before"))
            || has_source && ["op", "ddl", "tableChanges"].iter().any(|name| body.has(name))
        {
            let origin = body.get("source").and_then(Json::object).map(Origin::of);
            Self { op: body.get("op").map(Json::word), origin, flattened: None, document }
        } else {
            Self::flattened(document, record)
        }
    }

    /// Its `id` is not unique, so it is not used. Attributes are named for the facts, less their underscores.
    fn cloud_event(body: &Object<'a>) -> Self {
        let mut origin = Origin::default();
        for (name, json) in body.iter().filter_map(|(name, json)| Some((name.strip_prefix("iodebezium")?, json))) {
            if let Some(fact) = FACTS.into_iter().find(|fact| fact.chars().filter(|c| *c != '_').eq(name.chars())) {
                origin.add(fact, (!json.is_null()).then(|| json.word()));
            }
        }
        // Data that cannot be read leaves no row, so the event says no more than which entity changed.
        let data = Document::parse(body.get("data").map(|data| data.spelling().as_bytes()));
        let document = data.ok().flatten().unwrap_or_default();
        Self { op: body.get("iodebeziumop").map(Json::word), origin: Some(origin), flattened: None, document }
    }

    /// What `ExtractNewRecordState` leaves: a row, with whichever facts were added to it or to the headers.
    pub fn flattened(mut document: Document<'a>, record: &'a Record) -> Self {
        let fields = document.body.take(is_added).into_members();
        let fields = fields.map(|(name, json)| (name, (!json.is_null()).then(|| json.word())));
        let headers = record.headers.iter().filter(|(name, _)| is_added(name));
        let (mut origin, mut op, mut added) = (Origin::default(), None, Added::default());
        for (name, value) in fields.chain(headers.map(|(name, _)| (Cow::from(&**name), header(record, name)))) {
            added.any = true;
            match &*name {
                "__op" => op = op.or(value),
                "__deleted" => {
                    added.rewrites_deletes = true;
                    added.deleted |= value.as_deref() == Some("true");
                }
                // Without `source_`, a time is the connector's own.
                "__ts_ms" => added.emitted_millis = value.and_then(|millis| millis.parse().ok()),
                "__ts_us" | "__ts_ns" => {}
                "__transaction_total_order" => origin.add("total_order", value),
                name => fact(name).into_iter().for_each(|fact| origin.add(fact, value.clone())),
            }
        }
        origin.add("connector", header(record, "__debezium.context.connectorName"));
        let prefix = || record.topic.split_once('.').map(|(prefix, _)| prefix.into());
        origin.add("name", header(record, "__debezium.context.connectorLogicalName").or_else(prefix));
        let op = if added.deleted { Some("d".into()) } else { op };
        Self { op, origin: Some(origin), flattened: Some(added), document }
    }
}

/// What the flattening transform added, besides the facts of the origin.
#[derive(Clone, Copy, Default)]
pub(super) struct Added {
    pub any: bool,
    deleted: bool,
    /// Every row says whether it was deleted, so deletes are rows too.
    pub rewrites_deletes: bool,
    pub emitted_millis: Option<i64>,
}

fn fact(name: &str) -> Option<&'static str> {
    let name = name.strip_prefix("__source_").or_else(|| name.strip_prefix("__"))?;
    FACTS.into_iter().find(|fact| *fact == name)
}

/// Any other name that starts with underscores may be a column's.
fn is_added(name: &str) -> bool {
    matches!(name, "__op" | "__deleted" | "__dbz__physicalTableIdentifier")
        || name.starts_with("__source_")
        || name.starts_with("__transaction_")
        || fact(name).is_some()
}
