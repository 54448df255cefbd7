//! Holds every answer that is vouched for up to the database, which is asked directly while nothing writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use driftline_core::{EntityId, EntityType, Source, Timestamp, Timing, ValuesFrom};
use driftline_readers::{Reader, Settings};
use serde_json::{Value, json};

use super::Tally;
use super::plan::{KEYS, Plan};
use super::statements::TABLES;
use crate::service::{Api, PATIENCE};
use crate::world::time;

const WAYS: [&str; 2] = ["reader", "feed"];
const RELATIONS: [(&str, &str); 2] = [("parents", "children"), ("children", "toys")];

type Row = BTreeMap<String, Value>;

pub struct Comparison<'a> {
    plan: &'a Plan,
    api: &'a Api,
    reader: Reader,
    source: Arc<Source>,
    pub tally: Tally,
    pub wrong: Vec<String>,
}

/// Whether it claims to be true of the database as that has been since `quiet`.
fn is_vouched(answer: &Value, freshness: &str, quiet: Timestamp) -> bool {
    answer["freshness"] == freshness && time(&answer["as_of"]).is_ok_and(|as_of| as_of >= quiet)
}

/// Debezium sends these decimals as null, which nothing tells from a NULL. The guarantee lists that.
fn is_known_limit(served: &Value, truth: &Value) -> bool {
    served.is_null() && matches!(truth.as_str(), Some("NaN" | "Infinity"))
}

/// A schema does not tell a decimal that is sent as text from any other text.
fn as_numbers(served: &Value) -> Value {
    match served {
        Value::Array(items) => items.iter().map(as_numbers).collect(),
        Value::String(text) => match text.as_str() {
            "NAN" => "NaN".into(),
            "POSITIVE_INFINITY" => "Infinity".into(),
            digits => driftline_core::Value::number(digits).map_or(served.clone(), |number| number.to_json()),
        },
        other => other.clone(),
    }
}

impl<'a> Comparison<'a> {
    pub fn new(plan: &'a Plan, api: &'a Api, url: &str) -> Result<Self> {
        let mut settings = Settings::new(url);
        settings.timeout = PATIENCE;
        let source = Source {
            name: "truth".into(),
            tenant: "t".into(),
            feed: None,
            heartbeat_table: None,
            timing: Timing::default(),
        };
        let reader = Reader::open("truth", &settings)?;
        Ok(Self { plan, api, reader, source: Arc::new(source), tally: Tally::default(), wrong: Vec::new() })
    }

    /// Has all reader values read anew, so that the feed has something to vouch for.
    pub async fn refresh(&self) -> Result<()> {
        let entities =
            TABLES.iter().flat_map(|table| self.ids(table).into_iter().map(move |id| format!("{table}_reader:{id}")));
        let lookups: Vec<_> = entities.map(|entity| json!({ "entity": entity, "max_age": "0s" })).collect();
        self.api.post("/v1/knowledge/batch", json!({ "lookups": lookups })).await?;
        for ((parent, _), id) in RELATIONS.iter().flat_map(|relation| (0..4).map(move |id| (relation, id))) {
            self.api.look(&format!("{parent}_reader/{id}/children?max_age=0s")).await?;
        }
        Ok(())
    }

    pub async fn compare(&mut self, quiet: Timestamp) -> Result<()> {
        for table in TABLES {
            let ids = self.ids(table);
            let rows = self.rows(table, &ids).await?;
            for way in WAYS {
                let lookups: Vec<_> = ids
                    .iter()
                    .map(|id| json!({ "entity": format!("{table}_{way}:{id}"), "on_stale": "flag" }))
                    .collect();
                let answers = self.api.post("/v1/knowledge/batch", json!({ "lookups": lookups })).await?;
                for (answer, row) in answers["results"].as_array().context("no results")?.iter().zip(&rows) {
                    self.compare_entity(table, answer, row.as_ref(), quiet);
                }
            }
        }
        for (&(parent, child), id) in RELATIONS.iter().flat_map(|relation| (0..4).map(move |id| (relation, id))) {
            let reading =
                self.reader.read_where(&self.entity_type(child), &[("parent_id".into(), id.to_string())], 100).await?;
            for way in WAYS {
                let answer = self.api.look(&format!("{parent}_{way}/{id}/children?on_stale=flag")).await?;
                let served =
                    answer["results"].as_array().into_iter().flatten().filter_map(|child| child["entity"].as_str());
                if is_vouched(&answer, "fresh", quiet) {
                    self.tally.relations += 1;
                    if !served.eq(reading.rows.iter().map(|row| format!("{child}_{way}:{}", row.id))) {
                        self.wrong.push(format!("the database has {:?}, and the answer is {answer}", reading.rows));
                    }
                }
            }
        }
        Ok(())
    }

    fn compare_entity(&mut self, table: &str, answer: &Value, row: Option<&Row>, quiet: Timestamp) {
        let entity = &answer["entity"];
        if table == "plain" && answer["freshness"] != "stale" {
            self.tally.plain_asked += 1;
            self.tally.plain_vouched +=
                u64::from(is_vouched(answer, "fresh", quiet) || is_vouched(answer, "gone", quiet));
        }
        if is_vouched(answer, "gone", quiet) {
            self.tally.gone += 1;
            self.wrong.extend(row.map(|_| format!("{entity} is gone, and the database has it")));
        }
        for (name, field) in answer["fields"].as_object().into_iter().flatten() {
            if !is_vouched(field, "fresh", quiet) {
                self.tally.flagged += 1;
                continue;
            }
            let truth = row.and_then(|row| row.get(name));
            if truth.is_some() && field["raw"] == true && !self.plan.is_plain(table, name) {
                continue;
            }
            self.tally.fields += 1;
            match truth {
                Some(truth) if *truth == field["value"] => {}
                Some(truth) if self.plan.has_decimals_as_text() && *truth == as_numbers(&field["value"]) => {}
                Some(truth) if entity.to_string().contains("_feed") && is_known_limit(&field["value"], truth) => {
                    self.tally.known_limits += 1;
                }
                _ => self.wrong.push(format!(
                    "{name} of {entity} is {:.200}, and the database has {:.200}",
                    field.to_string(),
                    json!(truth).to_string()
                )),
            }
        }
    }

    fn ids(&self, table: &str) -> Vec<String> {
        let mut ids: Vec<_> = match table {
            "odd" => {
                (0..KEYS).flat_map(|key| [false, true].map(|otherwise| self.plan.key.spell(key, otherwise))).collect()
            }
            _ => (0..KEYS).map(|key| key.to_string()).collect(),
        };
        ids.dedup();
        ids
    }

    fn entity_type(&self, table: &str) -> EntityType {
        EntityType::new(table, self.source.clone(), table, &["id"], ValuesFrom::Reader)
    }

    async fn rows(&self, table: &str, ids: &[String]) -> Result<Vec<Option<Row>>> {
        let ty = self.entity_type(table);
        let key_types = self.reader.describe(&ty).await?.key_types.clone();
        let ids = ids.iter().map(|id| EntityId::parse(id, &key_types)).collect::<Result<Vec<_>, _>>()?;
        let mut rows = vec![None; ids.len()];
        for row in self.reader.read(&ty, &ids).await?.rows {
            let values = row.values.iter().map(|(name, value)| (name.to_string(), value.to_json()));
            rows[row.asked.ok_or_else(|| anyhow!("a row that nobody asked for"))?] = Some(values.collect());
        }
        Ok(rows)
    }
}
