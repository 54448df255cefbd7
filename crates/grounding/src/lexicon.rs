//! What the matcher knows of English: stems, words that say little, and words that speak of the same thing.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use rust_stemmers::{Algorithm, Stemmer};

/// A set of rows of [`TOPICS`].
pub type Topics = u64;

pub const MONEY: Topics = 1;
pub const SHARE: Topics = 1 << 1;
pub const HOME: Topics = 1 << 2;
pub const STOPS: Topics = 1 << 3;
pub const DURATION: Topics = 1 << 4;

/// A column named with one word of a row may be spoken of with any other. The first rows are the constants above.
const TOPICS: &[&str] = &[
    "price cost fare fee charge amount total balance pay paid rent spend spent owe worth budget revenue salary \
     subtotal refund credit mrr arr dollar buck usd eur euro gbp cent",
    "percent percentage pct rate ratio share discount chance probability margin",
    "address live reside resident residence home based located location move profile",
    "stop layover stopover transfer connection",
    "duration time term period length eta wait delay tenure take",
    "seat people person passenger traveler traveller guest party adult ticket attendee rider",
    "user seat license licence member",
    "employee staff headcount worker people",
    "quantity qty unit piece item copy copies",
    "rating rated star score review",
    "bath bathroom",
    "bed bedroom",
    "bag baggage luggage suitcase",
    "child children kid",
    "age old aged",
    "birth birthday born dob birthdate",
    "from origin source depart departure leave start begin pickup outbound onward takeoff",
    "to destination arrive arrival land reach end finish until dropoff",
    "return inbound back",
    "ship shipment deliver delivery send sent",
    "due deadline expire expiry expiration renew renewal",
    "phone telephone tel mobile cell call",
    "plan tier subscription level membership package",
    "status state stage",
    "priority urgency severity",
    "zip postal postcode zipcode",
    "temperature temp degree fahrenheit celsius",
    "speed wind mph kph",
    "wifi wi internet wireless",
    "outdoor outside patio terrace fresco",
    "pet dog cat animal",
    "vegetarian veggie veg vegan",
    "laundry washer washing",
    "parking garage",
    "furnished furniture",
    "entry entrance admission",
    "insurance insured",
    "subscribed subscriber opt optin",
    "verified confirmed validated",
];

/// The short form, then the word that it stands for.
const ABBREVIATIONS: &[(&str, &str)] = &[
    ("st", "street"),
    ("ave", "avenue"),
    ("rd", "road"),
    ("blvd", "boulevard"),
    ("dr", "drive"),
    ("ln", "lane"),
    ("hwy", "highway"),
    ("apt", "apartment"),
    ("ste", "suite"),
    ("intl", "international"),
    ("corp", "corporation"),
    ("inc", "incorporated"),
    ("ltd", "limited"),
    ("dept", "department"),
    ("colour", "color"),
    ("grey", "gray"),
    ("centre", "center"),
    ("theatre", "theater"),
];

static TOPICS_BY_STEM: LazyLock<HashMap<u64, Topics>> = LazyLock::new(|| {
    let mut topics = HashMap::default();
    for (row, words) in TOPICS.iter().enumerate() {
        for word in words.split_whitespace() {
            *topics.entry(stem(word)).or_default() |= 1 << row;
        }
    }
    topics
});

/// What a word means, as far as the matcher can tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sense {
    /// A hash of the stem.
    pub stem: u64,
    pub topics: Topics,
}

impl Sense {
    pub fn of(word: &str) -> Self {
        let stem = stem(word);
        Self { stem, topics: TOPICS_BY_STEM.get(&stem).copied().unwrap_or_default() }
    }

    pub fn is_like(self, other: Self) -> bool {
        self.stem == other.stem || self.topics & other.topics != 0
    }
}

fn stem(word: &str) -> u64 {
    let word = ABBREVIATIONS.iter().find(|(short, _)| *short == word).map_or(word, |(_, long)| long);
    let hasher = FixedState::default();
    // The stemmer is the dearest step of a call, so it sees only words that it could change.
    if (4..=24).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        hasher.hash_one(&*Stemmer::create(Algorithm::English).stem(word))
    } else {
        hasher.hash_one(word)
    }
}

/// A list of words that is quick to search.
pub struct Words(LazyLock<foldhash::HashSet<&'static str>>);

impl Words {
    pub fn has(&self, word: &str) -> bool {
        self.0.contains(word)
    }
}

macro_rules! words {
    ($list:expr) => {
        Words(LazyLock::new(|| $list.split_whitespace().collect()))
    };
}

/// Words for the writing of a row, as the names of bookkeeping columns have them.
pub static WRITES: Words = words!(
    "updated update modified modification modify mod changed edited touched written write \
     created creation create inserted insert synced sync synchronized ingested loaded extracted replicated \
     lastmodified lastmodifieddate lastupdated updatedat createdat createddate createdate modstamp systemmodstamp \
     mtime ctime etag version rowversion lockversion revision rev xmin lsn v viewed referenced"
);

/// Words that hold a sentence together, and name nothing.
pub static GRAMMAR: Words = words!(
    "a an the and or but if so as at by for from in into of off on out to up with per than then there here it its is \
     are was were be been am has have had do does did will would can could may might should i me my we us our you \
     your he him his she her they them their this that these those which who what when where how not no yes all any \
     some one each both also too very just only about now still ok okay hi oh s t"
);

/// Words that are often a column's value, and more often just words.
pub static EVERYDAY: Words = words!(
    "new old open other none unknown default general high low good bad best \
     free full main home work personal current first last next more less like love time day call email phone user \
     customer account order payment support service note done well right left back please thanks contact"
);

/// Words of a column's name that do not say what it is about.
pub static FILLER: Words = words!(
    "a an the is has have had was can does of in on at by for per with num no nr number count cnt flag value id c \
     option options available allowed allow allows enabled offers serves include includes included good friendly"
);

pub static NEGATIONS: Words = words!(
    "no not never without non none neither nor cannot lacks lack lacking dont doesnt didnt isnt arent wasnt cant \
     wont hasnt havent declined declines refused refuses"
);

/// Words that deny what stands next to them, on either side.
pub static DENIALS: Words = words!("false disabled off unavailable prohibited forbidden banned revoked missing");

/// Units, which follow a number without saying what was measured.
pub static MEASURES: Words = words!(
    "mile miles km kilometer kilometers meter meters m cm mm foot feet ft inch inches kg g lb lbs pound pounds oz \
     liter liters ml gb tb mb point points time times"
);

pub static TIME_UNITS: Words =
    words!("second seconds minute minutes min mins hour hours hr hrs day days week weeks month months year years");

/// Verbs that may follow an id, and that look like plurals.
pub static VERBS: Words = words!(
    "ships contains includes arrives costs needs remains lives wants prefers totals goes belongs holds shows covers \
     expires renews says uses status"
);

/// Things that people number with a `#`.
pub static NUMBERED: Words = words!(
    "order ticket case issue invoice account customer user item product booking reservation option step suite apt \
     unit room street avenue road drive lane"
);
