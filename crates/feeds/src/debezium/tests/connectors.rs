//! Each connector's order, times and quirks. The records follow the shapes in Debezium's documentation.

use super::ledger::{Feed, SECOND};
use super::*;

fn feed(key: &str, types: &[(&str, &str)]) -> Feed {
    let mut ty = entity("tickets", &[key], types);
    ty.table = Table("tickets".into());
    Feed::new(ty)
}

fn event(op: &str, after: Json, mut source: Json, emitted: i64) -> Record {
    (source["name"], source["table"]) = (json!("crm"), json!("tickets"));
    record(TICKETS, json!({"id": 7}), json!({"op": op, "after": after, "source": source, "ts_ms": emitted}))
}

fn update(status: &str, source: Json) -> Record {
    event("u", json!({"id": 7, "status": status}), source, 20_500)
}

/// The second source's change stands, whichever arrives first.
fn assert_later([earlier, later]: [Json; 2]) {
    let records = [update("earlier", earlier), update("later", later)];
    for order in [[0, 1], [1, 0]] {
        let mut feed = feed("id", &[]);
        order.iter().for_each(|&n| drop(feed.push(&records[n])));
        let (status, verdict) = feed.field("7", "status");
        assert!(status == "later" && verdict.is_fresh() && feed.state().doubt.is_none(), "{status} {verdict:?}");
    }
}

/// Two changes of one commit apply as they arrive, and are redeliveries once the frontier has passed it.
fn assert_by_arrival(sources: [Json; 2]) {
    for [first, second] in [[0, 1], [1, 0]] {
        let first = update("first", sources[first].clone());
        let mut feed = feed("id", &[]);
        feed.push(&first);
        feed.push(&update("second", sources[second].clone()));
        assert_eq!(feed.field("7", "status").0, "second");

        feed.beat(Timestamp::from_millis(30_000));
        feed.push(&first);
        let (status, verdict) = feed.field("7", "status");
        assert!(status == "second" && verdict.is_fresh(), "{status} {verdict:?}");
    }
}

fn sql_server(commit: &str, change: &str, serial: u8) -> Json {
    json!({"connector": "sqlserver", "db": "sales", "ts_ms": 10_003, "commit_lsn": commit, "change_lsn": change,
           "event_serial_no": serial})
}

fn binlog(file: &str, pos: u32, row: u8, millis: i64) -> Json {
    json!({"connector": "mariadb", "server_id": 1, "file": file, "pos": pos, "row": row, "ts_ms": millis})
}

#[test]
fn sql_server_orders_by_commit_and_then_by_arrival() {
    assert_later([sql_server("1:f:2", "1:e:9", 2), sql_server("1:10:1", "1:e:1", 2)]);
    assert_by_arrival([sql_server("1:f:2", "1:e:9", 2), sql_server("1:f:2", "1:e:a", 1)]);
    assert_by_arrival([sql_server("1:f:2", "1:e:9", 1), sql_server("1:f:2", "1:e:9", 2)]);
    assert_eq!(&*feed("id", &[]).push(&update("a", sql_server("1:f:2", "1:e:9", 1))).connector, "crm/sales");
}

#[test]
fn oracle_orders_by_commit_scn_then_scn_as_numbers() {
    let oracle =
        |commit, scn| json!({"connector": "oracle", "ts_ms": 10_000, "commit_scn": commit, "scn": scn, "txId": "12"});
    assert_later([oracle("999", "998"), oracle("1000", "997")]);
    assert_later([oracle("1001", "999"), oracle("1001", "1000")]);

    let mut feed = feed("id", &[("scan", "blob")]);
    feed.push(&event("c", json!({"id": 7, "note": "long", "scan": "AQI="}), oracle("5", "4"), 10_500));
    let scan = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
    let unchanged = json!({"id": 7, "note": "__debezium_unavailable_value", "scan": scan});
    assert_eq!(feed.push(&event("u", unchanged, oracle("7", "6"), 10_600)).tx, None);
    assert_eq!([feed.field("7", "note").0, feed.field("7", "scan").0], ["long", "AQI="]);
}

#[test]
fn a_binlog_orders_by_file_number_position_and_arrival_on_one_server() {
    assert_later([binlog("bin.999999", 900, 0, 10_000), binlog("bin.1000000", 4, 0, 10_000)]);
    assert_later([binlog("bin.000001", 99, 5, 10_000), binlog("bin.000001", 100, 0, 10_000)]);
    assert_by_arrival([binlog("bin.000001", 99, 0, 10_000), binlog("bin.000001", 99, 1, 10_000)]);
    let mut failover = binlog("bin.000001", 4, 0, 12_000);
    failover["server_id"] = json!(2);
    assert_later([binlog("bin.000009", 900, 0, 10_000), failover]);
}

#[test]
fn a_time_in_whole_seconds_is_neither_late_nor_proof_that_a_read_saw_the_commit() {
    for (millis, late, proven_from) in [(10_000, 0, 20_500), (10_001, 1, 10_001)] {
        let mut feed = feed("id", &[]);
        feed.push(&event("u", json!({"id": 8}), binlog("bin.1", 4, 0, 19_000), 19_900));
        feed.push(&update("slow statement", binlog("bin.1", 9, 0, millis)));
        assert_eq!((feed.late, feed.mark("7").all.cause.unwrap().at), (late, Timestamp::from_millis(proven_from)));
    }
}

#[test]
fn a_truncate_that_waited_for_a_lock_leaves_no_row_extended() {
    let mut feed = feed("id", &[]);
    feed.push(&event("c", json!({"id": 7, "status": "a"}), binlog("bin.1", 4, 0, 12_000), 12_500));
    feed.push(&event("t", Json::Null, binlog("bin.1", 9, 0, 10_000), 13_000));
    feed.beat(Timestamp::from_millis(20_000));
    assert!(!feed.field_since("7", "status", Timestamp::from_millis(13_000)).1.is_fresh());
}

#[test]
fn an_older_rough_time_with_no_position_may_be_a_new_change() {
    let mut feed = feed("id", &[]);
    for (status, millis, fresh) in [("a", 12_000, true), ("b", 10_000, false), ("a", 12_000, true)] {
        feed.push(&update(status, json!({"connector": "mysql", "ts_ms": millis})));
        assert_eq!(feed.field("7", "status").1.is_fresh(), fresh);
    }
}

#[test]
fn mysql_values_have_their_own_encodings() {
    for (sql, sent, expected) in [
        ("bigint unsigned", json!(-1), json!(u64::MAX)),
        ("bigint unsigned", json!("AP//////////"), json!(u64::MAX)),
        ("bit(12)", json!("AQg="), json!(2049)),
        ("time(0)", json!(2_000_000), json!("00:00:02")),
        ("time(3)", json!(-3_020_399_000_000_i64), json!("-838:59:59")),
        ("json", json!("{\"b\": 1,  \"a\": [ ]}"), json!({"a": [], "b": 1})),
        ("date", json!("0000-00-00"), json!("0000-00-00")),
    ] {
        let mut feed = feed("id", &[("x", sql)]);
        feed.push(&event("c", json!({"id": 7, "x": sent}), binlog("bin.1", 4, 0, 1000), 1500));
        let (value, verdict) = feed.field("7", "x");
        assert_eq!((value, verdict.is_fresh()), (expected, sql != "date"), "{sql}");
    }
}

fn document(op: &str, after: Json, millis: i64, more: Json) -> Record {
    let source = json!({"connector": "mongodb", "name": "crm", "collection": "tickets", "ts_ms": millis,
                        "ord": more.get("ord").unwrap_or(&json!(-1)), "snapshot": more["snapshot"]});
    let key = json!({"id": after.get("_id").unwrap_or(&json!(7)).to_string()});
    let after = (!after.is_null()).then(|| after.to_string());
    let payload =
        json!({"op": op, "after": after, "updateDescription": more["update"], "source": source, "ts_ms": millis + 1});
    record(TICKETS, key, payload)
}

#[test]
fn documents_of_different_shapes_cast_no_doubt_and_a_removed_field_is_null() {
    let mut feed = feed("_id", &[]);
    feed.push(&document("c", json!({"_id": 7, "vip": true, "n": 1}), 1001, json!({})));
    feed.push(&document("c", json!({"_id": 8, "n": "text", "extra": 1}), 1002, json!({})));
    feed.beat(Timestamp::from_millis(9000));
    let now = |feed: &Feed, name| Some(feed.field_since("7", name, feed.now - SECOND)).filter(|it| it.1.is_fresh());
    assert_eq!(["vip", "n", "extra"].map(|name| now(&feed, name).unwrap().0), [json!(true), json!(1), Json::Null]);
    feed.push(&document("u", json!({"_id": 7, "n": 1}), 9001, json!({"update": {"removedFields": ["vip"]}})));
    assert_eq!(now(&feed, "vip").unwrap().0, Json::Null);
    feed.push(&document("u", Json::Null, 9002, json!({})));
    assert_eq!([now(&feed, "n"), now(&feed, "vip")], [None, None]);
}

#[test]
fn a_document_looked_up_later_still_advances_what_its_event_wrote() {
    let (mut feed, same) = (feed("_id", &[]), json!({"_id": 7, "a": {"b": 1}, "c": 1}));
    feed.push(&document("c", same.clone(), 1001, json!({})));
    feed.push(&document("u", same.clone(), 1002, json!({"update": {"updatedFields": "{\"a.b\": 2}"}})));
    let watermarks = |feed: &Feed| ["a", "c"].map(|name| feed.mark("7").advance(Some(name)).watermark.0);
    assert_eq!(watermarks(&feed), [2, 1]);
    feed.push(&document("u", same, 1003, json!({})));
    assert_eq!(watermarks(&feed), [3, 3]);
}

#[test]
fn mongodb_orders_by_second_and_ordinal_and_unwraps_extended_json() {
    let mut feed = feed("_id", &[]);
    for (ord, n) in [(10, "9007199254740993"), (9, "1")] {
        let id = json!({"$binary": "AAAAAAAAQACAAAAAAAAAAQ==", "$type": "04"});
        let x = json!([{"$numberLong": n}, {"$date": {"$numberLong": "-1000"}}, {"$numberDecimal": "NaN"}]);
        feed.push(&document("u", json!({"_id": id, "x": x}), 5000, json!({"ord": ord})));
    }
    let expected = json!([9_007_199_254_740_993_u64, "1969-12-31T23:59:59Z", "NaN"]);
    assert_eq!(feed.field("00000000-0000-4000-8000-000000000001", "x").0, expected);
}

#[test]
fn mongodb_snapshots_are_told_apart_though_each_row_has_its_own_time() {
    let mut feed = feed("_id", &[]);
    let mut snapshot = |ids: [i64; 2], at: i64| {
        feed.push(&document("r", json!({"_id": ids[0], "n": 1}), at + 1, json!({"snapshot": "true"})));
        feed.push(&document("r", json!({"_id": ids[1], "n": 1}), at + 5, json!({"snapshot": "last"})));
        feed.beat(Timestamp::from_millis(at + 2000));
        ["1", "2", "3"].map(|id| feed.state().uncounted(&feed.mark(id)))
    };
    assert_eq!(snapshot([1, 2], 1000), [false, false, true]);
    assert_eq!(snapshot([2, 3], 9000), [true, false, false]);
}
