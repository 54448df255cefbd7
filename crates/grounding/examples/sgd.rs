//! Measures the matcher on sentences from the Schema-Guided Dialogue data set.
//!
//! `cargo run -p driftline-grounding --example sgd -- FILE [--errors]`
//!
//! Each line of the file is `{"type", "text", "record": {column: text}, "states": [column]}`. A change to a field is
//! flagged if the field is among the mentions. `--errors` lists the mistakes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Instant, SystemTime};

use anyhow::Context;
use driftline_core::{ColumnType, Value};
use driftline_grounding::{Field, Record, Role, stated};
use serde_json::Value as Json;

struct Sentence {
    kind: String,
    text: String,
    record: BTreeMap<String, String>,
    states: BTreeSet<String>,
}

#[derive(Default)]
struct Tally {
    stated: usize,
    caught: usize,
    others: usize,
    flagged: usize,
}

type Types = BTreeMap<(String, String), ColumnType>;

fn main() -> anyhow::Result<()> {
    let path = std::env::args().nth(1).context("give the path of the file of sentences")?;
    let lists_errors = std::env::args().any(|argument| argument == "--errors");
    let file = std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
    let sentences = file.lines().map(parse).collect::<anyhow::Result<Vec<_>>>()?;
    println!("Typed columns");
    measure(&sentences, &infer_types(&sentences), lists_errors);
    println!("Text columns");
    measure(&sentences, &Types::new(), false);
    Ok(())
}

fn parse(line: &str) -> anyhow::Result<Sentence> {
    let mut json: Json = serde_json::from_str(line)?;
    let mut take = |name: &str| json.get_mut(name).map(Json::take).with_context(|| format!("a line has no {name}"));
    Ok(Sentence {
        kind: serde_json::from_value(take("type")?)?,
        text: serde_json::from_value(take("text")?)?,
        record: serde_json::from_value(take("record")?)?,
        states: serde_json::from_value(take("states")?)?,
    })
}

/// A column has a type if all its values have it.
fn infer_types(sentences: &[Sentence]) -> Types {
    let mut types = Types::new();
    for sentence in sentences {
        for (column, text) in &sentence.record {
            let own = type_of(text);
            let known = types.entry((sentence.kind.clone(), column.clone())).or_insert(own.clone());
            if *known != own {
                *known = ColumnType::Text;
            }
        }
    }
    types
}

fn type_of(text: &str) -> ColumnType {
    match text {
        "True" | "False" => ColumnType::Boolean,
        _ if Value::number(text).is_some() => ColumnType::Decimal { scale: None },
        _ if text.parse::<jiff::civil::Date>().is_ok() => ColumnType::Date,
        _ if text.parse::<jiff::civil::Time>().is_ok() => ColumnType::Time { precision: 0 },
        _ => ColumnType::Text,
    }
}

fn load(sentence: &Sentence, types: &Types) -> Record {
    let field = |(column, text): (&String, &String)| {
        let column_type = types.get(&(sentence.kind.clone(), column.clone())).cloned().unwrap_or(ColumnType::Text);
        let value = match column_type {
            ColumnType::Boolean => Value::from(text == "True"),
            ColumnType::Decimal { .. } => Value::number(text).unwrap_or_else(Value::null),
            ColumnType::Time { .. } => Value::text(&format!("{text}:00")),
            _ => Value::text(text),
        };
        Field { name: column.as_str().into(), value, column_type: Some(column_type), raw: false, former: Vec::new() }
    };
    let fields = sentence.record.iter().map(field).collect();
    Record { kind: sentence.kind.as_str().into(), id: "r1".into(), role: Role::Subject, parents: Vec::new(), fields }
}

fn measure(sentences: &[Sentence], types: &Types, lists_errors: bool) {
    // Every second type, in the order of their names, is held out from tuning.
    let kinds: BTreeSet<&str> = sentences.iter().map(|sentence| sentence.kind.as_str()).collect();
    let tuning: BTreeSet<&str> = kinds.into_iter().step_by(2).collect();
    let records: Vec<Record> = sentences.iter().map(|sentence| load(sentence, types)).collect();
    let written = SystemTime::now().into();

    let started = Instant::now();
    let run = |(sentence, record): (&Sentence, &Record)| stated(&sentence.text, std::slice::from_ref(record), written);
    let results: Vec<_> = sentences.iter().zip(&records).map(run).collect();
    let each = started.elapsed().div_f64(sentences.len().max(1) as f64);

    let mut tallies: BTreeMap<&str, Tally> = BTreeMap::new();
    for (sentence, mentions) in sentences.iter().zip(&results) {
        let is_tuning = tuning.contains(sentence.kind.as_str());
        for (column, value) in &sentence.record {
            let is_stated = sentence.states.contains(column);
            let is_flagged = mentions.iter().any(|mention| mention.field == *column);
            for part in ["all", if is_tuning { "tuning" } else { "held out" }] {
                let tally = tallies.entry(part).or_default();
                tally.stated += usize::from(is_stated);
                tally.caught += usize::from(is_stated && is_flagged);
                tally.others += usize::from(!is_stated);
                tally.flagged += usize::from(!is_stated && is_flagged);
            }
            if lists_errors && is_stated != is_flagged {
                println!("  {} {column}={value}: {}", if is_stated { "missed" } else { "extra" }, sentence.text);
            }
        }
    }
    for (part, tally) in tallies {
        println!(
            "  {part:8}  stated {}  others {}",
            rate(tally.caught, tally.stated),
            rate(tally.flagged, tally.others)
        );
    }
    println!("  {each:.1?} a sentence");
}

fn rate(part: usize, whole: usize) -> String {
    format!("{:.2}% ({part} of {whole})", 100.0 * part as f64 / whole.max(1) as f64)
}
