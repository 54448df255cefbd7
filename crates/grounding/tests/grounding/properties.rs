//! What holds for any input.

use std::collections::HashSet;

use driftline_core::{Timestamp, Value, split_path};
use driftline_grounding::{Record, Role, cited_ids, is_bookkeeping, named, stated};
use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::{WRITTEN, mentions, record, subject};

const PIECES: &str = "order orders the The no not any and so is a t x one twenty hundred half past to at pm May March \
    Friday tomorrow in days th 0 1 8 17 30 2019 9999 00 1e999 99999999999999999999999 2019-03-08 17:30 true k percent \
    active pending Leeds W17 é ß İ ǆ ﬁ ½ ㍿ ٣ ５ 東 年 月 서 ก \u{301} \u{5b4} \u{ff9e} \u{200d} 🙂 \0";
const GAPS: [&str; 18] = [" ", " ", " ", " ", "", "", ", ", ". ", ".", ",", "-", "/", ":", " #", " $", "_", "@", "\n"];

fn prose(rng: &mut Rng, most: usize) -> String {
    let pieces: Vec<&str> = PIECES.split(' ').collect();
    let mut text = String::new();
    for _ in 0..rng.usize(..=most) {
        match rng.u8(..30) {
            0 => text.push(rng.char(..)),
            _ => text.push_str(pieces[rng.usize(..pieces.len())]),
        }
        text.push_str(GAPS[rng.usize(..GAPS.len())]);
    }
    text
}

fn value(rng: &mut Rng) -> Json {
    match rng.u8(..10) {
        0 => json!(rng.bool()),
        1 => json!(rng.i8(-2..32)),
        2 => json!([value(rng), value(rng)]),
        3 => json!({ prose(rng, 2): value(rng) }),
        _ => json!(prose(rng, 3)),
    }
}

fn any_record(rng: &mut Rng) -> Record {
    let role = [Role::Subject, Role::Named, Role::Related][rng.usize(..3)];
    let columns = json!({ "status": value(rng), "is_active": value(rng), prose(rng, 2): value(rng) });
    // Parents may be missing, or form a circle.
    let mut record = record("order", &prose(rng, 2), role, &[rng.usize(..6)], columns);
    record.fields[0].former.push(Value::from(&value(rng)));
    record
}

#[test]
fn every_mention_lies_in_the_text_and_resolves_to_its_value() {
    let mut seen = 0;
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let text = prose(rng, 40);
        let records: Vec<Record> = (0..rng.usize(..5)).map(|_| any_record(rng)).collect();
        let written = [WRITTEN, Timestamp::NEVER, Timestamp::from_micros(rng.i64(..) >> 5)][rng.usize(..3)];
        let found = stated(&text, &records, written);

        assert_eq!(found, stated(&text, &records, written), "seed {seed}");
        assert!(found.is_sorted_by_key(|mention| mention.words.start), "seed {seed}");
        let mut fields = HashSet::new();
        for mention in &found {
            assert!(text.get(mention.words.clone()).is_some_and(|words| !words.is_empty()), "seed {seed}");
            assert!(fields.insert((mention.record, &mention.field)), "seed {seed}");
            let (column, pointer) = split_path(&mention.field);
            let field = records[mention.record].fields.iter().find(|field| &*field.name == column).unwrap();
            let whole = if mention.former { &field.former[0] } else { &field.value };
            assert_eq!(whole.at(pointer).as_ref(), Some(&mention.value), "seed {seed}");
        }
        seen += found.len();

        named(&text, &prose(rng, 2), &[&prose(rng, 2), "17"]);
        cited_ids(&text, &prose(rng, 1));
        is_bookkeeping(&text);
        assert!(cited_ids(&text, "order").iter().all(|id| text.contains(id.trim_start_matches('#'))), "seed {seed}");
    }
    assert!(seen > 300, "only {seen} mentions were checked");
}

#[test]
fn a_rare_name_is_found_whatever_surrounds_it() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let text = format!("{} ZÜRICH {}", prose(rng, 20), prose(rng, 20));
        assert_eq!(mentions(&text, &[subject(json!({"town": "Zurich"}))]), ["c1.town"], "seed {seed}");
    }
}

#[test]
fn huge_and_deep_values_are_passed_over() {
    let deep = format!("{}\"Leeds\"{}", "[".repeat(5000), "]".repeat(5000));
    let records = [subject(json!({"deep": deep, "huge": "Leeds ".repeat(100_000), "town": "Leeds"}))];
    assert_eq!(mentions("In Leeds", &records), ["c1.town"]);
}

#[test]
fn no_more_than_64_values_are_given() {
    let codes: Vec<String> = (0..200).map(|n| format!("SKU{n}")).collect();
    assert_eq!(mentions(&codes.join(", "), &[subject(json!({"codes": codes}))]).len(), 64);
}
