//! Which of several records a text is about, and former values.

use driftline_core::Value;
use driftline_grounding::{Record, Role, stated};
use serde_json::{Value as Json, json};

use crate::{WRITTEN, mentions, record, subject};

fn shop() -> Vec<Record> {
    let order =
        |id: &str, status: &str| record("order", id, Role::Related, &[0], json!({"status": status, "town": "Leeds"}));
    let item = |id: &str, order: usize, columns: Json| record("order_item", id, Role::Related, &[order], columns);
    vec![
        subject(json!({"given_name": "Ines"})),
        order("#A16", "pending"),
        order("#A17", "pending"),
        order("#A18", "delivered"),
        item("i1", 1, json!({"product": "Mug", "colour": "blue", "cost": 12.5})),
        item("i2", 2, json!({"product": "Kettle", "colour": "blue", "cost": 50.88})),
        record("address", "a1", Role::Related, &[0], json!({"town": "Leeds"})),
        record("wallet", "w1", Role::Related, &[0], json!({"source": "gift_card", "credit": 44})),
    ]
}

fn set_former(record: &mut Record, column: &str, former: Json) {
    for field in record.fields.iter_mut().filter(|field| &*field.name == column) {
        field.former.push(Value::from(&former));
    }
}

#[test]
fn a_text_that_names_an_order_is_about_that_order_and_its_children() {
    assert_eq!(mentions("Order #A17 is pending", &shop()), ["#A17.status"]);
    assert_eq!(mentions("Asked about A17. It is still pending.", &shop()), ["#A17.status"]);
    assert_eq!(mentions("The blue one in A16", &shop()), ["i1.colour"]);
    assert_eq!(mentions("Order #A18 is pending", &shop()), [""; 0]);
}

#[test]
fn each_clause_goes_to_the_id_that_it_holds() {
    assert_eq!(mentions("A16 is pending and A17 ships to Leeds", &shop()), ["#A16.status", "#A17.town"]);
    assert_eq!(mentions("Orders A16 and A17 are pending", &shop()), ["#A16.status", "#A17.status"]);
    assert_eq!(mentions("A16 is pending, and so is A17", &shop()), ["#A16.status", "#A17.status"]);
}

#[test]
fn other_values_pick_among_siblings() {
    assert_eq!(mentions("Bought a blue kettle for $50.88", &shop()), ["i2.colour", "i2.product", "i2.cost"]);
    assert_eq!(mentions("The order with the kettle is pending", &shop()), ["i2.product", "#A17.status"]);
    assert_eq!(mentions("Has $44 on a gift card", &shop()), ["w1.credit", "w1.source"]);
}

#[test]
fn one_of_like_siblings_stands_for_them_unless_the_text_speaks_of_all() {
    assert_eq!(mentions("Has a delivered order", &shop()), ["#A18.status"]);
    assert_eq!(mentions("Has a pending order", &shop()), ["#A16.status"]);
    assert_eq!(mentions("Has two pending orders", &shop()), ["#A16.status", "#A17.status"]);
}

#[test]
fn a_plain_word_alone_does_not_reach_a_relative() {
    assert_eq!(mentions("Likes blue skies", &shop()), [""; 0]);
}

#[test]
fn a_shared_value_goes_to_the_subject_unless_the_words_point_elsewhere() {
    assert_eq!(mentions("From Leeds", &shop()), ["a1.town"]);
    assert_eq!(mentions("A17 is pending, and she lives in Leeds", &shop()), ["#A17.status", "a1.town"]);
    assert_eq!(mentions("A18 went to Leeds", &shop()), ["#A18.town"]);
}

#[test]
fn objects_in_a_json_list_are_told_apart_as_records_are() {
    let records = [subject(json!({"pets": [{"called": "Rex", "coat": "black"}, {"called": "Tom", "coat": "black"}]}))];
    assert_eq!(mentions("Tom is black", &records), ["c1.pets/1/called", "c1.pets/1/coat"]);
}

#[test]
fn a_former_value_is_stated_only_without_the_present_one() {
    let mut records = [subject(json!({"town": "Austin"}))];
    set_former(&mut records[0], "town", json!("Denver"));
    assert_eq!(mentions("Lives in Denver", &records), ["was c1.town"]);
    assert_eq!(stated("Lives in Denver", &records, WRITTEN)[0].value, Value::text("Denver"));
    assert_eq!(mentions("Moved from Denver to Austin", &records), ["c1.town"]);
}

#[test]
fn a_siblings_present_value_outranks_a_former_one_unless_the_text_names_the_record() {
    let mut records = shop();
    set_former(&mut records[3], "status", json!("pending"));
    assert_eq!(mentions("Has a pending order", &records), ["#A16.status"]);
    assert_eq!(mentions("A18 is pending", &records), ["was #A18.status"]);
}

#[test]
fn only_what_changed_in_a_document_is_former() {
    let mut records = [subject(json!({"cart": [{"product": "Mug", "cost": 14.5}], "tags": ["vip"]}))];
    set_former(&mut records[0], "cart", json!([{"product": "Mug", "cost": 12.5}]));
    set_former(&mut records[0], "tags", json!(["trial", "vip"]));
    assert_eq!(mentions("A mug at $12.50", &records), ["c1.cart/0/product", "was c1.cart/0/cost"]);
    assert_eq!(mentions("Is a VIP", &records), ["c1.tags/0"]);
}
