//! Ids in a text, and the names of bookkeeping columns.

use driftline_grounding::{cited_ids, is_bookkeeping, named};

#[test]
fn a_short_id_is_named_only_after_its_type_or_a_hash() {
    let ids = ["2", "17", "#W123", "acme"];
    let cases: [(&str, &[usize]); 9] = [
        ("Order 17 ships today", &[1]),
        ("See #17 and w123.", &[1, 2]),
        ("Orders 2 and 17", &[0, 1]),
        ("order:acme", &[3]),
        ("Is 17 years old, and works at acme", &[]),
        ("Ticket #17", &[]),
        ("Will order 2 pizzas", &[]),
        ("Ordered 2", &[]),
        ("Order W1234 and order 17.5", &[]),
    ];
    for (text, expected) in cases {
        assert_eq!(named(text, "order", &ids), expected, "{text}");
    }
}

#[test]
fn ids_are_cited_after_their_type() {
    let cases: [(&str, &str, &[&str]); 9] = [
        ("order", "See order:17.", &["17"]),
        ("order", "Order #17 is late", &["17", "#17"]),
        ("order", "Her order number is W123", &["W123", "#W123"]),
        ("order", "Orders 16, 17 and 18", &["16", "17", "18"]),
        ("order", "Order no. ORD-2024-7, 3 boxes", &["ORD-2024-7"]),
        ("support_ticket", "Support ticket 881 and ticket 882", &["881", "882"]),
        ("LineItem", "line_item:a7", &["a7"]),
        ("company", "Companies 7 and 9", &["7", "9"]),
        ("order", "Will order 2 pizzas in order to eat. The order: late. Reorder 5. Order 2024-05-01", &[]),
    ];
    for (kind, text, expected) in cases {
        assert_eq!(cited_ids(text, kind), expected, "{text}");
    }
}

#[test]
fn bookkeeping_is_told_from_facts() {
    let kept = "updated_at lastModified LastModifiedDate SystemModstamp row_version etag ETag synced_at created_at \
        _fivetran_synced date_created lock_version __v";
    let facts = "delivered_at due_date app_version password_changed_at created_by last_login_at timestamp last_name";
    for column in kept.split_whitespace() {
        assert!(is_bookkeeping(column), "{column}");
    }
    for column in facts.split_whitespace() {
        assert!(!is_bookkeeping(column), "{column}");
    }
}
