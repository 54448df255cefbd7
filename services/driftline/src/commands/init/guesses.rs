//! What a column's name and values suggest. Each guess lands in a file that a person is asked to review.

use driftline_readers::inspect::Column;
use serde_json::Value as Json;

const SECRET_WORDS: &str = "password passwd pwd passphrase passcode secret secrets token tokens salt hash credential \
                            credentials apikey ssn cvv cvc pin otp totp iban passport";
const SECRET_PAIRS: &str = "api_key private_key access_key signing_key encryption_key session_key tax_id tax_number \
                            national_id social_security card_number credit_card account_number routing_number \
                            recovery_code recovery_codes backup_codes security_answer";

/// `lastSeenAt` and `Last seen at` both give `last`, `seen`, `at`.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for c in name.chars() {
        if c.is_uppercase() && after_lower {
            spaced.push(' ');
        }
        after_lower = c.is_lowercase();
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn any_of(words: &[String], list: &str) -> bool {
    list.split(' ').any(|listed| words.iter().any(|word| word == listed))
}

fn ends_in(words: &[String], list: &str) -> bool {
    any_of(&words[words.len().saturating_sub(1)..], list)
}

pub fn is_secret(column: &str) -> bool {
    let words = words(column);
    let pairs: Vec<_> = words.windows(2).map(|pair| pair.join("_")).collect();
    // `token_id` and `password_changed_at` are about a secret, without being one.
    let about = ends_in(&words, "at count") || ends_in(&words, "id") && !ends_in(&pairs, SECRET_PAIRS);
    !about && (any_of(&words, SECRET_WORDS) || any_of(&pairs, SECRET_PAIRS))
}

pub fn is_personal(column: &str) -> bool {
    let words = words(column);
    let pairs: Vec<_> = words.windows(2).map(|pair| pair.join("_")).collect();
    let names = "first_name last_name full_name given_name family_name middle_name ip_address postal_code";
    let personal = "email phone mobile surname street address zip postcode birth birthday birthdate dob";
    !ends_in(&words, "id at count verified") && (any_of(&words, personal) || any_of(&pairs, names))
}

/// The value of `deleted_when`, if this column marks a row as deleted.
pub fn deleted_when(column: &Column) -> Option<String> {
    let name = &column.name;
    let is_flag = ["bool", "tinyint", "int", "bit"].iter().any(|start| column.sql_type.starts_with(start));
    match &*words(name).join("_") {
        _ if name.contains(['=', '!', '<', '>']) => None,
        "deleted_at" | "deleted_on" | "date_deleted" | "discarded_at" if column.nullable => {
            Some(format!("{name} != null"))
        }
        "deleted" | "is_deleted" if is_flag => Some(format!("{name} == true")),
        _ => None,
    }
}

pub fn holds_survivor(column: &str) -> bool {
    matches!(&*words(column).join("_"), "merged_into" | "merged_into_id" | "merged_to_id" | "master_record_id")
}

/// The type whose ids the agents' users are likeliest to have. `users` is as often the staff.
pub fn user_entity<'a>(types: &[&'a str]) -> Option<&'a str> {
    ["customer", "contact", "user"].into_iter().find_map(|wanted| types.iter().copied().find(|name| *name == wanted))
}

/// `None` leaves the field in its entity's class. A name that fits two classes gets the one with the shorter budget.
pub fn volatility(column: &Column) -> Option<&'static str> {
    let words = words(&column.name);
    let fast = "status state stage balance amount total count quantity stock priority assignee updated modified last";
    Some(match () {
        () if any_of(&words, "online presence seen locked") => "transient",
        () if any_of(&words, fast) => "fast",
        () if any_of(&words, "created inserted birth birthday dob") => "immutable",
        () if column.sql_type == "enum" => "categorical",
        () if ends_in(&words, "plan tier type kind category country currency locale language region") => "categorical",
        () => return None,
    })
}

/// The type to suggest for a value that came with no schema, if it looks encoded.
pub fn encoded_type(column: &str, value: Option<&Json>) -> Option<&'static str> {
    let words = words(column);
    let money = any_of(&words, "balance amount total price cost fee refund limit revenue rate discount");
    let base64 = |text: &str| {
        text.len().is_multiple_of(4) && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '='))
    };
    Some(match value {
        Some(Json::Object(members)) if members.contains_key("scale") => "numeric",
        Some(Json::String(text)) if text.starts_with(['{', '[']) && text.parse::<Json>().is_ok() => "json",
        Some(Json::String(text)) if base64(text) && money => "decimal(12,2)",
        Some(Json::String(text)) if base64(text) && text.ends_with('=') => "bytea",
        None if money => "decimal(12,2)",
        Some(Json::Number(_)) | None if ends_in(&words, "on date birthday dob") => "date",
        Some(Json::Number(_)) | None if ends_in(&words, "at time timestamp") => "timestamp",
        _ => return None,
    })
}

/// A name that a type, source or relation may have.
pub fn safe_name(text: &str, fallback: &str) -> String {
    Some(words(text).join("_")).filter(|name| !name.is_empty()).unwrap_or_else(|| fallback.into())
}

pub fn singular(name: &str) -> String {
    let ends = |list: &str| list.split(' ').any(|end| name.ends_with(end));
    match name.strip_suffix('s') {
        Some(stem) if stem.len() < 2 || ends("ss us is news series _s") => name.into(),
        Some(_) if ends("ies") && name.len() > 4 => format!("{}y", &name[..name.len() - 3]),
        Some(_) if ends("sses xes ches shes tuses") => name[..name.len() - 2].into(),
        stem => stem.unwrap_or(name).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_columns_about_them() {
        for name in ["password_hash", "apiKey", "Tax ID", "SSN", "refresh_token", "card-number"] {
            assert!(is_secret(name), "{name}");
        }
        for name in ["token_id", "api_key_id", "password_changed_at", "shipping", "secretary", "key", ""] {
            assert!(!is_secret(name), "{name}");
        }
    }

    #[test]
    fn tables_give_singular_safe_names() {
        let names = ["Order Items", "companies", "addresses", "status", "cases", "客户", "s"];
        let expected = ["order_item", "company", "address", "status", "case", "entity", "s"];
        assert_eq!(names.map(|name| singular(&safe_name(name, "entity"))), expected);
    }
}
