//! Notes about a customer, each with its ground truth.
//!
//! A note is a phrase filled in from the data before a task. It is still true if the data after gives the same text.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::data::{Customer, Task, list, text};
use super::phrases::{Each, KINDS, Kind};

pub struct Note {
    pub kind: &'static Kind,
    pub text: String,
    pub stays_true: bool,
}

/// What goes in each of a phrase's blanks.
type Words = BTreeMap<&'static str, String>;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_default()
}

/// `$1,204.50`, or `$86`.
fn dollars(amount: f64) -> String {
    let cents = (amount * 100.0).round() as u64;
    let whole = match cents / 100 {
        whole @ 1000.. => format!("${},{:03}", whole / 1000, whole % 1000),
        whole => format!("${whole}"),
    };
    if cents.is_multiple_of(100) { whole } else { format!("{whole}.{:02}", cents % 100) }
}

fn with_texts(base: &Words, document: &Value, blanks: &[(&'static str, &str)]) -> Words {
    let mut words = base.clone();
    words.extend(blanks.iter().map(|(blank, field)| (*blank, text(&document[field]).to_owned())));
    words
}

fn customer_words(customer: &Customer) -> Words {
    let user = &customer.user;
    let home = [("street", "address1"), ("suite", "address2"), ("city", "city"), ("state", "state"), ("zip", "zip")];
    let words = with_texts(&Words::new(), &user["address"], &home);
    let words = with_texts(&words, &user["name"], &[("first", "first_name"), ("last", "last_name")]);
    let mut words = with_texts(&words, user, &[("email", "email")]);

    let count = |part: &str| customer.orders.iter().filter(|order| text(&order["status"]).contains(part)).count();
    words.insert("unshipped", count("pending").to_string());
    words.insert("cancelled", count("cancelled").to_string());
    words.insert("coming_back", count("requested").to_string());

    let payments = customer.orders.iter().flat_map(|order| list(&order["payment_history"]));
    let sign = |payment: &Value| if payment["transaction_type"] == "refund" { -1.0 } else { 1.0 };
    words.insert("spend", dollars(payments.map(|payment| sign(payment) * number(&payment["amount"])).sum()));
    let kept = customer.orders.iter().filter(|order| order["status"] != "cancelled");
    let items = kept.flat_map(|order| list(&order["items"]));
    words.insert("goods", dollars(items.map(|item| number(&item["price"])).sum()));
    words
}

fn method_words(base: &Words, method: &Value) -> Words {
    let mut words = with_texts(base, method, &[("method", "id"), ("brand", "brand"), ("last_four", "last_four")]);
    words.insert("balance", dollars(number(&method["balance"])));
    words.insert("balance_in_words", format!("{} dollars", number(&method["balance"])));
    words
}

fn order_words(base: &Words, order: &Value) -> Words {
    let address = [
        ("ship_street", "address1"),
        ("ship_suite", "address2"),
        ("ship_city", "city"),
        ("ship_state", "state"),
        ("ship_zip", "zip"),
    ];
    let words = with_texts(base, &order["address"], &address);
    let mut words = with_texts(&words, order, &[("order", "order_id"), ("status", "status")]);
    words.insert("bare_order", text(&order["order_id"]).replace('#', ""));
    words.insert("product", text(&order["items"][0]["name"]).to_lowercase());
    let progress = match text(&order["status"]) {
        "pending" | "pending (item modified)" => "is waiting to go out",
        "processed" => "is on its way",
        "delivered" => "arrived, and they are keeping it",
        "cancelled" => "was called off",
        _ => "is coming back to us",
    };
    words.insert("progress", progress.into());
    words
}

/// `pick` chooses the one option that a note names.
fn item_words(base: &Words, item: &Value, pick: usize) -> Words {
    let mut words = with_texts(base, item, &[("Product", "name"), ("item_id", "item_id")]);
    words.insert("product", text(&item["name"]).to_lowercase());
    words.insert("price", dollars(number(&item["price"])));

    let options = item["options"].as_object().into_iter().flatten();
    let options: BTreeMap<_, _> = options.map(|(name, value)| (name.as_str(), text(value))).collect();
    // Nobody writes "the yes one".
    let nameable: Vec<_> = options.into_iter().filter(|(_, value)| !["yes", "no", "none"].contains(value)).collect();
    let (name, value) = nameable.get(pick % nameable.len().max(1)).copied().unwrap_or_default();
    words.insert("option_name", name.into());
    words.insert("option", value.into());
    words.insert("options", nameable.iter().map(|(_, value)| *value).collect::<Vec<_>>().join(", "));
    words
}

/// The words for each note of a kind.
fn subjects(customer: &Customer, each: Each, pick: usize) -> Vec<Words> {
    let base = customer_words(customer);
    let methods = |source: &str| {
        let methods = customer.payment_methods().filter(|method| method["source"] == source);
        methods.map(|method| method_words(&base, method)).collect()
    };
    let items = |order: &Value| -> Vec<_> {
        let base = order_words(&base, order);
        list(&order["items"]).iter().enumerate().map(|(line, item)| item_words(&base, item, pick + line)).collect()
    };
    match each {
        Each::Customer => vec![base],
        Each::GiftCard => methods("gift_card"),
        Each::CreditCard => methods("credit_card"),
        Each::Order => customer.orders.iter().map(|order| order_words(&base, order)).collect(),
        Each::Item => customer.orders.iter().flat_map(items).collect(),
    }
}

fn fill(phrase: &str, words: &Words) -> String {
    words.iter().fold(phrase.to_owned(), |text, (blank, word)| text.replace(&format!("{{{blank}}}"), word))
}

pub fn write(task: &Task, rng: &mut fastrand::Rng) -> Vec<Note> {
    let mut notes = Vec::new();
    for kind in &KINDS {
        let pick = rng.usize(..60);
        let before = subjects(task.before(), kind.each, pick);
        let after = subjects(task.after(), kind.each, pick);
        for (before, after) in before.iter().zip(&after) {
            let phrase = kind.phrases[rng.usize(..kind.phrases.len())];
            let text = fill(phrase, before);
            notes.push(Note { kind, stays_true: text == fill(phrase, after), text });
        }
    }
    // The service would keep two equal texts as one memory.
    let mut seen = HashSet::new();
    notes.retain(|note| seen.insert(note.text.clone()));
    notes
}
