//! Patterns for secrets. They catch the usual shapes, and no more than that.

use std::sync::LazyLock;

use super::cards::has_card_number;
use super::{Rules, compile};

const SECRETS: [(&str, &str); 4] = [
    ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY"),
    (
        "an API key",
        r"\b(?:AKIA[0-9A-Z]{16}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|xox[abprs]-[\w-]{10,}|[sr]k_(?:live|test)_\w{16,}|sk-[\w-]*[A-Za-z0-9]{16}|glpat-[\w-]{20}|whsec_\w{20}|SG\.[\w-]{20,}\.[\w-]{20}|npm_[A-Za-z0-9]{36}|dlt_[\w-]{20,}\.[0-9a-f]{16}|AIza[\w-]{35}|dl_[0-9a-f]{12}_[0-9a-f]{48})",
    ),
    ("a token", r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}|(?i:\bbearer )[\w.~+/-]{24,}"),
    // A letter and a digit together tell a value from prose such as "the password is wrong".
    (
        "a password",
        r#"(?i)\b(?:password|passwd|passphrase|passwort|contraseña|mot de passe|senha|(?:api|secret|access)[ _-]?key|(?:client[ _])?secret|access token)\s*(?:is|ist|lautet|es|est|[:=]|(?:was |has been )?(?:set|reset|changed) to):?\s*["']?(?:[a-z]\S{3,}\d|\d\S{3,}[a-z]|[a-z]+\d\S{3,})"#,
    ),
];

const URL_PASSWORD: &str = r"://[^\s/:@]*:([^\s/@]+)@";
/// What manuals and redacted logs have in a password's place.
const PLACEHOLDER: &str = r"(?i)^(?:[<\[{(].*[>\]})]|\$.*|%\w+%?|[*x•.…#_-]+|(?:(?:your|my|the|db)[_-]?)?(?:password|passwd|pass|pwd|secret|token)(?:[_-]?here)?|redacted|placeholder)$";

/// The kind of secret that this text seems to hold.
pub fn secret(text: &str) -> Option<&'static str> {
    static RULES: LazyLock<Rules> = LazyLock::new(|| compile(&SECRETS));
    let by_shape = RULES.iter().find(|(_, rule)| rule.is_match(text)).map(|(name, _)| *name);
    by_shape
        .or_else(|| has_password_in_url(text).then_some("a password in a URL"))
        .or_else(|| has_card_number(text).then_some("a card number"))
}

fn has_password_in_url(text: &str) -> bool {
    static PARTS: LazyLock<Rules> = LazyLock::new(|| compile(&[("", URL_PASSWORD), ("", PLACEHOLDER)]));
    let [(_, password), (_, placeholder)] = &PARTS[..] else { return false };
    password.captures_iter(text).any(|found| !placeholder.is_match(&found[1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_talk_about_them() {
        for text in ["Her password is hunter22", "card 4242 4242 4242 4242", "postgres://app:pw@db/crm"] {
            assert!(secret(text).is_some(), "{text}");
        }
        for text in [
            "The password is wrong.",
            "Order 4242424242424241",
            "Card ends in 4242",
            "Use postgres://user:<password>@host/db, or mysql://USER:PASSWORD@host, or redis://:****@host",
            "Returned sk-garden-chair-large-green",
            "See https://example.com:8080/a@b",
        ] {
            assert_eq!(secret(text), None, "{text}");
        }
    }
}
