//! One value of one record, by its type.

use driftline_core::ColumnType;
use driftline_grounding::stated;
use serde_json::{Value as Json, json};

use crate::{WRITTEN, mentions, subject};

/// In each text, the words that state the value are in `«»`. A text with none must state nothing.
#[track_caller]
fn check(column: &str, value: Json, texts: &[&str]) {
    let records = [subject(json!({ column: value }))];
    let mut wrong = Vec::new();
    for marked in texts {
        let text = marked.replace(['«', '»'], "");
        let expected = marked.split(['«', '»']).nth(1);
        let found = stated(&text, &records, WRITTEN);
        let words = found.first().map(|found| &text[found.words.clone()]);
        if words != expected {
            wrong.push(format!("{column} = {value} in {marked:?} gave {words:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn text_matches_in_any_case_or_accents_on_word_boundaries() {
    check("town", json!("São Paulo"), &["Lives in «SAO PAULO».", "In «Sa\u{303}o Paulo» now", "Sao Paulones"]);
    check("town", json!("Gießen"), &["From «giessen»"]);
    check("town", json!("Москва"), &["Город: «МОСКВА»"]);
    check("given_name", json!("Ann"), &["«Ann»'s dog", "Annual plan", "write to ann.lee@example.com"]);
}

#[test]
fn text_matches_in_scripts_with_no_spaces() {
    check("town", json!("東京"), &["彼は«東京»に住んでいます", "彼は京都に住んでいます"]);
    check("town", json!("서울"), &["«서울»에 산다"]);
    check("town", json!("กรุงเทพ"), &["อยู่ที่«กรุงเทพ»ครับ"]);
    check("tier", json!("Gold"), &["客户是«gold»会员"]);
}

#[test]
fn an_enum_matches_as_people_say_it() {
    check("status", json!("exchange_requested"), &["Now «exchange requested»", "She «requested an exchange»"]);
    check("status", json!("OnHold"), &["It is «on hold»"]);
    check("status", json!("PAST_DUE"), &["«Past-due» since spring"]);
    check("status", json!("cancelled"), &["It was «canceled»", "Wants to cancel"]);
    check("status", json!("shipped"), &["Asked about shipping"]);
    check("remark", json!("notable"), &["Was not able to pay"]);
}

#[test]
fn a_name_matches_by_the_part_that_people_say() {
    check("employer", json!("Acme Corporation"), &["Works at «Acme Corp».", "Works at «Acme».", "Works at Acme Labs"]);
    check("line1", json!("12 Elm Street, Leeds"), &["Send it to «12 Elm Street»", "Send it to 14 Elm Street"]);
}

#[test]
fn a_common_word_needs_a_sign_that_it_is_the_value() {
    check("region", json!("OR"), &["Salem, «OR»", "Tea or coffee"]);
    check("size", json!("M"), &["Wears size «m»", "I'm glad of the size"]);
    check("stage", json!("new"), &["A «new» customer", "The stage is «new»", "Bought a new kettle"]);
}

#[test]
fn numbers_match_in_any_spelling() {
    check("owed", json!(1204.5), &["Owes $«1,204.50».", "Owes «1.204,50» €", "Owes about $«1.2k»", "Owes $1,204.60"]);
    check("licences", json!(25), &["«Twenty-five» licences", "Has «25» of them", "Has 250", "Model X25", "Is 2.25"]);
    check("staff", json!(1200), &["«One thousand two hundred» staff"]);
    check("score", json!("4.00"), &["The score is «4»", "Scored «4.0»", "Has 4 dogs"]);
    check("fee_cents", json!(4999), &["Pays $«49.99»", "Pays $4,999"]);
    check("discount", json!(0.15), &["Gets «15»% off", "Gets «fifteen» percent off", "Gets $15 off"]);
    check("adjustment", json!(-16.63), &["Got $«16.63» back", "Adjusted by -$«16.63»"]);
}

#[test]
fn a_small_number_is_stated_through_its_name() {
    check("bath_count", json!(2), &["Has «2» bathrooms", "Baths: «two»", "Has 2 beds and 1 bath", "Pays $2"]);
    check("open_tickets", json!(0), &["Has «no open» tickets", "Has «0» open tickets", "Has no dog"]);
    check("notice_period", json!(3), &["Must tell us «3» months ahead"]);
    check("seats", json!(8), &["Seats are due on March 8"]);
}

#[test]
fn a_boolean_is_stated_through_its_name_with_its_polarity() {
    check("has_live_music", json!(false), &["No «live music» there", "It doesn't have «live music»", "Has live music"]);
    check("has_live_music", json!("True"), &["No parking, but «live music»", "Live music: no"]);
    check("is_active", json!(0), &["The account is «inactive»", "The account is active"]);
    check("drones_allowed", json!(false), &["«Drones» are not allowed", "Drones are allowed"]);
    check("do_not_call", json!(true), &["«Do not call» her", "Call her"]);
    check("newsletter", json!(false), &["Opted out of the «newsletter»"]);

    let records = [subject(json!({"email": "a@example.com", "email_verified": true}))];
    assert_eq!(mentions("Prefers email", &records), [""; 0]);
    assert_eq!(mentions("Her email is verified", &records), ["c1.email_verified"]);
}

#[test]
fn dates_match_in_any_spelling() {
    let texts = [
        "Due «March 8th».",
        "Due «Mar. 8, 2019»",
        "Due the «eighth of March»",
        "Due on the «8th».",
        "Due «3/8/2019»",
        "Due «08.03.2019»",
        "Due «2019-03-08»",
        "«2019年3月8日»まで",
        "Due March 8, 2020",
        "Due March 18",
        "On the 8th floor",
    ];
    check("due", json!("2019-03-08"), &texts);
    check("due", json!("March 8, 2019"), &["Due «2019-03-08»"]);
}

#[test]
fn relative_days_count_from_the_day_of_writing() {
    check("due", json!("2025-06-12"), &["Due «tomorrow»", "Due today", "Due the day after tomorrow"]);
    check("due", json!("2025-06-20"), &["Due next «Friday»", "Due next Monday", "Was due last Friday"]);
    check("due", json!("2025-06-25"), &["Due «in two weeks»"]);
}

#[test]
fn times_and_timestamps_match_in_any_spelling() {
    check("opens", json!("17:55:00"), &["At «5:55 pm»", "At «17:55»", "At «five to six»", "At 5:55 a.m."]);
    check("opens", json!("17:30"), &["At «half past five in the evening»", "At «5.30pm»", "Costs $5.30"]);
    check("opens", json!("12:00 PM"), &["At «noon»", "At midnight"]);
    let texts = ["Came on «May 2»", "Came at «2:30 pm»", "Came «2025-05-02»T14:30:00Z", "Came on May 3 at 2:30 pm"];
    check("delivered_at", json!("2025-05-02T14:30:00Z"), &texts);
}

#[test]
fn phones_emails_and_codes_match_with_other_punctuation() {
    check("mobile", json!("+1 415-555-0142"), &["Call («415) 555 0142»", "Call +«14155550142»", "Call 415-555-0143"]);
    check("mobile", json!("+44 20 7946 0958"), &["Call «020 7946 0958»"]);
    check("email", json!("li@example.com"), &["Write to «Li@Example.com».", "Write to mia.li@example.com"]);
    check("invoice", json!("#W17"), &["See «W17».", "See #W170"]);
    check("postal", json!("02134"), &["At «02134»", "Paid 2134"]);
}

#[test]
fn a_value_inside_a_longer_one_is_not_stated() {
    let records =
        [subject(json!({"town": "York", "employer": "New York Times", "floor": 12, "line1": "12 Floor Lane"}))];
    assert_eq!(mentions("At the New York Times, 12 Floor Lane", &records), ["c1.employer", "c1.line1"]);
}

#[test]
fn json_is_matched_by_its_leaves_even_when_it_came_as_text() {
    let document = json!({"home": {"town": "Porto"}, "tags": ["vip", "wholesale"], "a/b": "Tagus"});
    for value in [document.clone(), json!(document.to_string())] {
        let found = mentions("A wholesale buyer in Porto, on the Tagus", &[subject(json!({"extra": value}))]);
        assert_eq!(found, ["c1.extra/tags/1", "c1.extra/home/town", "c1.extra/a~1b"]);
    }
}

#[test]
fn bookkeeping_and_a_feeds_count_of_days_are_never_stated() {
    check("updated_at", json!("2025-05-02T14:30:00Z"), &["Called on May 2"]);
    let mut records = [subject(json!({"due": 20210, "tier": "Gold"}))];
    records[0].fields.iter_mut().for_each(|field| field.raw = true);
    records[0].fields[0].column_type = Some(ColumnType::Date);
    assert_eq!(mentions("Gold, in 20210", &records), ["c1.tier"]);
}
