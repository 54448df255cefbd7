//! What sampled records give away about the connector, and whether Driftline can decode them.

use std::collections::BTreeMap;

use driftline_core::{ColumnType, EntityType, Phase, ValuesFrom};
use driftline_feeds::avro::is_surely_avro;
use driftline_ingest::registry::Setting;
use driftline_readers::inspect::Table;

use super::Exam;
use crate::checks::report::{Report, UNSEEN};
use crate::checks::settings;
use crate::commands::init::{Sample, encoded_type, quote, toml_key};

/// Records in Avro are not looked into, since that takes the registry.
pub fn are_avro(exam: &Exam) -> bool {
    let registry = exam.settings.kafka.as_ref().map(|kafka| &kafka.registry);
    exam.records.iter().any(is_surely_avro) || matches!(registry, Some(Setting::On(_))) && exam.samples.is_empty()
}

fn avro(exam: &Exam, report: &mut Report) {
    if exam.settings.kafka.as_ref().is_some_and(|kafka| matches!(kafka.registry, Setting::On(_))) {
        let message = "they are in Avro, so neither they nor the heartbeat's rows were checked";
        let fix = "start `driftline serve`, and see that frontier_lag_seconds stays low in /v1/status";
        report.warn("records", message, fix, "F3: nothing shows that the frontier moves");
    } else {
        let fix = format!("set sources.{}.kafka.schema_registry to the registry's URL", exam.source.name);
        report.error("records", "they are in Avro, and there is no registry", fix, UNSEEN);
    }
}

pub fn check(exam: &Exam, report: &mut Report) {
    if are_avro(exam) {
        return avro(exam, report);
    }
    let (decoder, mut faults, mut newest) = (exam.decoder(), BTreeMap::new(), None);
    for record in &exam.records {
        let event = decoder.decode(record);
        if let Some(fault) = event.fault {
            faults.insert(&record.topic, fault.message);
        } else if event.phase != Phase::Aside {
            newest = newest.max(Some((event.emitted_at, event.run.is_some())));
        }
    }
    for (topic, fault) in faults {
        let fix =
            "correct the entity's key and types or the connector's converter, or take the topic out of kafka.topics";
        let weaker = "F4: each such record is a dead letter, and casts doubt on what its topic carries";
        report.warn("records", format!("a record of {topic} cannot be decoded: {fault}"), fix, weaker);
    }
    if let Some((_, false)) = newest {
        settings::no_run_id("events do not name the connector's run", report);
    }
    for ty in &exam.types {
        let Some(sample) = exam.sample(&ty.table) else { continue };
        let table = exam.database.as_ref().and_then(|database| database.find(&ty.table));
        if sample.flattened {
            settings::flattened("events are flattened", report);
        }
        if sample.encodings.is_empty() {
            untyped(ty, sample, table, report);
        }
        encodings(ty, sample, table, report);
        if let Some(table) = table.filter(|_| exam.connectors.is_empty()) {
            missing(ty, sample, table, report);
        }
    }
    if !exam.records.is_empty() {
        report.pass("records", format!("the newest {} decode", exam.records.len()));
    }
}

/// Reader values get their types from the reader.
fn untyped(ty: &EntityType, sample: &Sample, table: Option<&Table>, report: &mut Report) {
    let columns = sample.table.columns.iter().map(|column| column.name.as_str());
    let columns =
        columns.filter(|name| ty.values == ValuesFrom::Feed && ty.serves(name) && ty.column_type(name).is_none());
    let needed = columns.filter_map(|name| {
        let sql_type = match table.and_then(|table| table.column(name)) {
            Some(known) => {
                Some(&*known.sql_type).filter(|it| it.parse::<ColumnType>().is_ok_and(|it| !it.is_plain()))?
            }
            None => encoded_type(name, sample.values.get(name))?,
        };
        Some(format!("{} = {{ type = {} }}", toml_key(name), quote(sql_type)))
    });
    let needed = needed.collect::<Vec<_>>().join(", ");
    if !needed.is_empty() {
        let guessed = if table.is_none() { " (these are guesses; use the columns' own types)" } else { "" };
        let fix =
            format!("set value.converter.schemas.enable=true, or in [entities.{}.fields]: {needed}{guessed}", ty.name);
        let weaker = "F9: those values are served as they came, marked `raw`";
        report.warn(
            "records",
            format!("events of {} have no schemas, and some columns need a type", ty.name),
            fix,
            weaker,
        );
    }
}

fn encodings(ty: &EntityType, sample: &Sample, table: Option<&Table>, report: &mut Report) {
    for (name, encoding) in sample.encodings.iter().filter(|(name, _)| ty.serves(name)) {
        let known = table.and_then(|table| table.column(name)?.sql_type.parse().ok());
        let decimal = matches!(known.as_ref().or(ty.column_type(name)), Some(ColumnType::Decimal { .. }));
        if decimal && encoding == "double" {
            settings::doubles(&format!("the decimal {}.{name} arrives as a double", ty.name), report);
        }
        if encoding.starts_with("org.apache.kafka.connect.data.Time") {
            settings::milliseconds(&format!("{}.{name} arrives in milliseconds", ty.name), report);
        }
    }
}

fn missing(ty: &EntityType, sample: &Sample, table: &Table, report: &mut Report) {
    let served = table.columns.iter().filter(|column| !column.generated && ty.serves(&column.name));
    let missing: Vec<_> =
        served.map(|column| &column.name).filter(|name| sample.table.column(name).is_none()).collect();
    if !missing.is_empty() {
        let fix = "unless they were added since, let them through column.include.list and column.exclude.list";
        let weaker = "F6: the feed never extends a field that events do not carry";
        report.warn("records", format!("the newest event of {} lacks {missing:?}", ty.name), fix, weaker);
    }
}
