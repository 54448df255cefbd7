use super::modes::Mode;
use super::*;

fn cell_in(modes: Modes, sql: Option<&str>, json: &str) -> Cell {
    let ty: Option<ColumnType> = sql.map(|sql| sql.parse().unwrap());
    let maybe_binary = sql.is_none_or(|sql| sql.starts_with("bytea"));
    Codec { ty, wire: Wire::Unstated, maybe_binary, rounds: false, garbled_from: None }
        .cell(Json::parse(json).unwrap(), modes)
}

fn cell(sql: &str, json: &str) -> Cell {
    cell_in(Modes::default(), Some(sql), json)
}

fn value(json: &str) -> Value {
    Value::parse(json).unwrap()
}

#[test]
fn every_encoding_gives_the_reader_s_spelling() {
    for (sql, json, expected) in [
        ("bigint", "9007199254740993", "9007199254740993"),
        ("bigint unsigned", "-1", "18446744073709551615"),
        ("decimal(12,2)", r#""XDF4""#, "60419.76"),
        ("decimal(12,2)", r#""/w==""#, "-0.01"),
        ("decimal(12,2)", r#""60419.70""#, "60419.7"),
        ("decimal(12,2)", "6.041976E4", "60419.76"),
        ("numeric(3,-2)", r#""Kg==""#, "4200"),
        ("numeric", r#"{"scale":9,"value":"J+QbMka+ybFuOYEV"}"#, "12345678901234567890.123456789"),
        ("numeric", r#""1.5E-7""#, "0.00000015"),
        ("numeric", r#""NAN""#, r#""NaN""#),
        ("numeric", r#""Infinity""#, r#""Infinity""#),
        ("numeric", r#""NEGATIVE_INFINITY""#, r#""-Infinity""#),
        ("real", "1.0E10", "10000000000"),
        ("real", r#""NaN""#, r#""NaN""#),
        ("uuid", r#""C41A66D9-82FA-4D7A-A8D2-E08E5E6279DB""#, r#""c41a66d9-82fa-4d7a-a8d2-e08e5e6279db""#),
        ("date", "-3487", r#""1960-06-15""#),
        ("date", "2932896", r#""9999-12-31""#),
        ("date", r#""2022-03-09Z""#, r#""2022-03-09""#),
        ("date", r#"{"year":2022,"month":3,"day":9,"specialValue":null}"#, r#""2022-03-09""#),
        ("date", "2146033979", r#""infinity""#),
        ("date", "-2147472691", r#""-infinity""#),
        ("date", r#""-5877611-06-22Z""#, r#""-infinity""#),
        ("time", "53983670156", r#""14:59:43.670156""#),
        ("time", "86400000000", r#""24:00:00""#),
        ("time(3)", "1500", r#""00:00:01.5""#),
        ("time(9)", "1500", r#""00:00:00.0000015""#),
        ("time", r#""14:59:43.670156Z""#, r#""14:59:43.670156""#),
        ("timetz", r#""01:00:00.50+05:30""#, r#""19:30:00.5""#),
        ("timetz", r#""06:30:00Z""#, r#""06:30:00""#),
        ("timestamp", "1681227810235994", r#""2023-04-11T15:43:30.235994Z""#),
        ("timestamp", "-1", r#""1969-12-31T23:59:59.999999Z""#),
        ("timestamp(0)", "253402300799000", r#""9999-12-31T23:59:59Z""#),
        ("timestamp", r#""2023-04-11T15:43:30.230Z""#, r#""2023-04-11T15:43:30.23Z""#),
        ("timestamp", "9223372036825200000", r#""infinity""#),
        ("timestamp", "-9223372036854775808", r#""-infinity""#),
        ("timestamp", r#""+292278994-08-16T23:00:00Z""#, r#""infinity""#),
        ("timestamptz", r#""2020-08-22T22:45:40.000000-05:00""#, r#""2020-08-23T03:45:40Z""#),
        ("timestamptz", r#""-infinity""#, r#""-infinity""#),
        (
            "timestamptz",
            r#"{"year":2020,"month":1,"day":1,"hour":0,"minute":0,"second":1,"nanos":5000,"offsetSeconds":3600}"#,
            r#""2019-12-31T23:00:01.000005Z""#,
        ),
        ("interval", "2813645600000", "2813645600000"),
        ("interval", r#""P1Y2M3DT4H5M6.78S""#, "37091106780000"),
        ("interval", r#""P0Y0M1DT-1H0M-0.5S""#, "82799500000"),
        (
            "interval",
            r#"{"years":1,"months":2,"days":3,"hours":4,"minutes":5,"seconds":6,"nanos":780000000}"#,
            "37091106780000",
        ),
        ("jsonb", r#""{\"b\": 1.50, \"a\": null}""#, r#"{"a":null,"b":1.5}"#),
        ("jsonb", r#"{"k":"v"}"#, r#"{"k":"v"}"#),
        ("bytea", r#""+/8=""#, r#""+/8=""#),
        ("bytea", r#""-_8=""#, r#""+/8=""#),
        ("bytea", r#""fbff00""#, r#""+/8A""#),
        ("bytea", r#""""#, r#""""#),
        ("bit(12)", r#""AQI=""#, "513"),
        ("bit(1)", "true", "true"),
        ("date[]", "[0,null]", r#"["1970-01-01",null]"#),
        ("text", "null", "null"),
    ] {
        assert_eq!(cell(sql, json), Cell::Typed(value(expected)), "{sql} {json}");
    }
}

#[test]
fn what_does_not_fit_its_type_is_kept_as_it_came() {
    for (sql, json) in [
        ("integer", "1.5"),
        ("text", "7"),
        ("numeric", r#""XDF4""#),
        ("numeric", r#"{"scale":-2147483648,"value":"Kg=="}"#),
        ("date", "99999999"),
        ("time(3)", "53983670156"),
        ("timestamp(3)", "1681227810235994"),
        ("timestamptz", "1681227810235994"),
        ("interval", r#""P1W""#),
        ("jsonb", r#""{""#),
        ("uuid[]", r#"["x"]"#),
    ] {
        assert_eq!(cell(sql, json), Cell::Invalid(value(json)), "{sql} {json}");
    }
    assert!(matches!(cell_in(Modes::default(), None, r#""\ud800""#), Cell::Invalid(_)));
}

#[test]
fn a_text_of_two_modes_waits_until_the_mode_is_known() {
    let known = |mode| Modes { decimal: Some(mode), binary: Some(mode), binlog: false };
    for (sql, json, as_base64, as_digits) in
        [("numeric(9)", r#""1234""#, "-2658824", "1234"), ("bytea", r#""beef""#, r#""beef""#, r#""vu8=""#)]
    {
        assert_eq!(cell(sql, json), Cell::Invalid(value(json)));
        assert_eq!(cell_in(known(Mode::Base64), Some(sql), json), Cell::Typed(value(as_base64)));
        assert_eq!(cell_in(known(Mode::Digits), Some(sql), json), Cell::Typed(value(as_digits)));
    }
}

#[test]
fn placeholders_are_known_in_every_form_with_or_without_a_type() {
    let byte_values = format!("{:?}", b"__debezium_unavailable_value");
    for (sql, json) in [
        ("text", r#""__debezium_unavailable_value""#),
        ("jsonb", r#""__debezium_unavailable_value""#),
        ("jsonb", r#"{"__debezium_unavailable_value":"__debezium_unavailable_value"}"#),
        ("jsonb", r#""{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}""#),
        ("text[]", r#"["__debezium_unavailable_value"]"#),
        ("bytea", r#""X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==""#),
        ("bytea[]", r#"["X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="]"#),
        ("uuid[]", r#"["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]"#),
        ("int[]", &byte_values),
        ("date[]", &byte_values),
    ] {
        assert_eq!(cell(sql, json), Cell::Placeholder, "{sql} {json}");
        assert_eq!(cell_in(Modes::default(), None, json), Cell::Placeholder, "{json}");
    }
}

#[test]
fn a_value_that_only_resembles_a_placeholder_is_real() {
    for (sql, json) in [
        ("text", r#""see __debezium_unavailable_value""#),
        ("text", r#""X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==""#),
        ("uuid", r#""b68a35a7-17ad-35b3-af2a-ae46edb4545a""#),
        ("text[]", r#"["__debezium_unavailable_value","x"]"#),
        ("jsonb", r#"{"note":"__debezium_unavailable_value"}"#),
    ] {
        assert_eq!(cell(sql, json), Cell::Typed(value(json)), "{sql} {json}");
    }
}
