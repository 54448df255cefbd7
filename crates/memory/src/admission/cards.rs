//! Card numbers, told from other long numbers by their issuer's range, their length, their check digit and what they are called.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

/// The first four digits, and the lengths that go with them.
const ISSUED: [(RangeInclusive<u32>, &[usize]); 13] = [
    (1000..=1999, &[15]),                             // UATP
    (2200..=2205, &[16, 17, 18, 19]),                 // Mir, Borica
    (2221..=2720, &[16]),                             // Mastercard
    (3000..=3099, &[14, 16, 19]),                     // Diners Club
    (3400..=3499, &[15]),                             // American Express
    (3528..=3589, &[16, 17, 18, 19]),                 // JCB
    (3600..=3699, &[14, 15, 16, 19]),                 // Diners Club
    (3700..=3799, &[15]),                             // American Express
    (3800..=3999, &[14, 16, 19]),                     // Diners Club, Hipercard
    (4000..=4999, &[13, 16, 18, 19]),                 // Visa, Elo
    (5000..=6999, &[12, 13, 14, 15, 16, 17, 18, 19]), // Mastercard, Maestro, Discover, UnionPay, RuPay, Verve
    (8100..=8699, &[16, 19]),                         // UnionPay, RuPay, Uzcard
    (9704..=9860, &[16, 19]),                         // Napas, Troy, Humo
];
/// How far before a number its name may stand.
const LOOK_BACK: usize = 48;

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:^|[^0-9A-Za-z_.-])([0-9]{4}(?:[ \u{a0}-]?[0-9]){8,})([A-Za-z_])?"));
static OTHER_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let names = "imei[12]?|meid|iccid|sim|serial|s/n|tracking|parcel|shipment|consignment|waybill|awb|container|pallet|sscc|\
                 barcode|ean|gtin|upc|isbn|order|invoice|ticket|booking|case|claim|policy|licen[cs]e|meter|device|handset";
    let joins = r"(?:\W+(?:number|no|nr|id|code|ref|reference|is|was|reads))*";
    // The last is the start of an IBAN.
    pattern(&format!(r"(?:(?i:\b(?:{names}){joins})\W*|\b[A-Z]{{2}}[0-9]{{2}} (?:[A-Z0-9]{{4}} )*)$"))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

pub(super) fn has_card_number(text: &str) -> bool {
    NUMBER.captures_iter(text).filter(|found| found.get(2).is_none()).filter_map(|found| found.get(1)).any(|number| {
        let before = &text[text.ceil_char_boundary(number.start().saturating_sub(LOOK_BACK))..number.start()];
        starts_with_card_number(number.as_str()) && !OTHER_NAME.is_match(before)
    })
}

/// An expiry or a security code may follow in groups of its own.
fn starts_with_card_number(groups: &str) -> bool {
    let mut digits = String::new();
    for group in groups.split(|c: char| !c.is_ascii_digit()).take(19) {
        digits += group;
        let start = digits.get(..4).and_then(|start| start.parse().ok()).unwrap_or(0);
        let is_issued = ISSUED.iter().any(|(range, lengths)| range.contains(&start) && lengths.contains(&digits.len()));
        let rest = groups.bytes().filter(u8::is_ascii_digit).count() - digits.len();
        if is_issued && (rest == 0 || digits.len() >= 15 && rest <= 8) && passes_luhn(&digits) {
            return true;
        }
    }
    false
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|c| c.to_digit(10)).enumerate();
    digits.map(|(n, digit)| if n % 2 == 0 { digit } else { digit * 2 % 10 + digit / 5 }).sum::<u32>() % 10 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With its check digit.
    fn number(start: &str, length: usize) -> String {
        let body = format!("{start:7<width$}", width = length - 1);
        (0..10).map(|check| format!("{body}{check}")).find(|number| passes_luhn(number)).unwrap()
    }

    #[test]
    fn every_issuer_s_numbers_are_found() {
        let issuers = "4:13 4:16 4:19 51:16 2221:16 2720:16 34:15 37:15 300:14 36:14 38:14 3530:16 6011:16 65:19 62:19 \
                       81:16 2200:16 6759:12 5018:18 9792:16 1354:15";
        for (start, length) in issuers.split_whitespace().filter_map(|issuer| issuer.split_once(':')) {
            let number = number(start, length.parse().unwrap());
            assert!(has_card_number(&format!("Paid for the order with {number}.")), "{number}");
        }
        for text in ["4242-4242-4242-4242", "Use 4242 4242 4242 4242 12/30", "Amex:3782 822463 10005"] {
            assert!(has_card_number(text), "{text}");
        }
    }

    #[test]
    fn other_long_numbers_are_not() {
        for text in [
            format!("Swapped {}", number("3569", 15)),
            format!("Swapped {}", number("8612", 15)),
            format!("The IMEI is {}", number("5", 15)),
            format!("Tracking no. {}", number("4", 16)),
            "IBAN DE89 4242 4242 4242 4242 00".into(),
            "Card 4242424242424241, which ends in 4241".into(),
        ] {
            assert!(!has_card_number(&text), "{text}");
        }
    }
}
