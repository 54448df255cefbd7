//! Against what a real connector emitted.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

pub fn records(case: &str) -> Vec<Record> {
    let path = format!("{}/../../tests/corpus/{case}/events.jsonl", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().map(|line| crate::parse_record_line(line.as_bytes()).unwrap()).collect()
}

/// Each table with its key, and its columns by type.
const TABLES: [(&str, &[&str], &str); 6] = [
    (
        "accounts",
        &["id"],
        "bigint id; text name tier region contract; numeric(12,2) credit_limit; numeric balance; date renewal_date; \
         boolean active",
    ),
    (
        "customers",
        &["id"],
        "bigint id account_id big_ref; text name email status locale; boolean vip; numeric(12,2) lifetime_value; \
         numeric ratio; date birthday; time call_time; timestamp last_seen; timestamptz created_at; interval sla; \
         jsonb prefs; text[] tags; uuid ext_id; bytea avatar",
    ),
    (
        "tickets",
        &["id"],
        "integer id customer_id priority; text subject status assignee body; jsonb meta; text[] labels; \
         bytea attachment",
    ),
    ("ticket_comments", &["id"], "integer id ticket_id; text author body"),
    ("subscriptions", &["account_id", "product"], "bigint account_id seats; text product; numeric(12,2) mrr"),
    ("contacts", &["contact_id"], "uuid contact_id; text name phone fax mobile; boolean opt_in"),
];

pub fn crm(with_types: bool) -> Decoder {
    decoder(TABLES.map(|(table, key, columns)| {
        let groups = columns.split("; ").filter_map(|group| group.split_once(' ')).filter(|_| with_types);
        let types: Vec<_> = groups.flat_map(|(sql, names)| names.split(' ').map(move |name| (name, sql))).collect();
        entity(table, key, &types)
    }))
}

fn events(case: &str, with_types: bool) -> Vec<Event> {
    let decoder = crm(with_types);
    records(case).iter().map(|record| decoder.decode(record)).collect()
}

/// The two runs were crashed at different moments, so repeats are left out.
fn history(events: Vec<Event>) -> BTreeMap<Name, Vec<Op>> {
    let mut history = BTreeMap::<_, Vec<_>>::new();
    for event in events {
        assert_eq!(event.fault, None);
        for RowChange { entity_type, mut op } in event.changes {
            if let Op::Create(row) | Op::Update(row) = &mut op {
                for column in &mut row.columns {
                    assert!(matches!(column.cell, Cell::Typed(_) | Cell::Placeholder), "{column:?}");
                    column.declared = None;
                }
            }
            let ops = history.entry(entity_type).or_default();
            if !ops.contains(&op) {
                ops.push(op);
            }
        }
    }
    history
}

#[test]
fn configured_types_give_the_same_rows_as_schemas() {
    let with_schemas = history(events("pg_a_schemas", false));
    assert_eq!(with_schemas.len(), TABLES.len());
    assert_eq!(history(events("pg_b_schemaless", true)), with_schemas);
    assert_eq!(history(events("pg_a_schemas", true)), with_schemas);
}

#[test]
fn values_are_those_that_the_database_held() {
    let history = history(events("pg_a_schemas", false));
    let Some(Op::Update(customer)) = history["customers"].iter().find(|op| op.id() == Some(&id("5"))) else {
        panic!("customer 5 is in the first snapshot")
    };
    for (column, expected) in [
        ("lifetime_value", "60419.76"),
        ("ratio", "0.000000123456789"),
        ("birthday", r#""2004-02-20""#),
        ("call_time", r#""16:36:24.184838""#),
        ("last_seen", r#""2022-05-14T06:36:46.794558Z""#),
        ("created_at", r#""2020-08-22T17:45:40.364885Z""#),
        ("prefs", r#"{"n":93,"theme":"webhook","nested":{"a":[1,2.5,null]}}"#),
    ] {
        assert_eq!(customer.cell(column), Some(&typed(expected)), "{column}");
    }
    let Some(Op::Create(moved)) = history["tickets"].iter().find(|op| op.id() == Some(&id("5026"))) else {
        panic!("ticket 26 becomes 5026")
    };
    for column in ["body", "meta", "labels", "attachment"] {
        assert_eq!(moved.cell(column), Some(&Cell::Placeholder), "{column}");
    }
}

#[test]
fn two_snapshots_have_two_ids_and_only_streamed_events_have_positions() {
    for case in ["pg_a_schemas", "pg_b_schemaless"] {
        let (mut ids, mut firsts, mut lasts) = (BTreeSet::new(), 0, 0);
        for event in events(case, false) {
            let streamed = event.phase == Phase::Streamed;
            assert_eq!((event.position.is_some(), event.tx.is_some()), (streamed, streamed));
            assert!(event.own_topic && event.fault.is_none(), "{event:?}");
            assert!(event.phase == Phase::Aside || event.run.is_some());
            if let Phase::Snapshot { id, first, last } = event.phase {
                ids.insert(id);
                (firsts, lasts) = (firsts + u8::from(first), lasts + u8::from(last));
            }
        }
        assert_eq!((ids.len(), firsts, lasts), (2, 2, 2), "{case}");
    }
}
