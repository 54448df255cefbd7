//! One of mem0's memories, as its exports and clients spell them. Whose it is, and when it ends, are never guessed.

use driftline_core::{Timestamp, Value};
use serde_json::{Map, Value as Json};

use super::Item;
use crate::{NewMemory, Provenance};

/// These say nothing that a memory here would keep.
const DROPPED: [&str; 6] = ["id", "memory", "hash", "score", "metadata", "structuredattributes"];
const DESCRIBING: [&str; 5] = ["categories", "createdat", "updatedat", "immutable", "memorytype"];
pub(super) const OWNERS: [&str; 4] = ["userid", "agentid", "runid", "sessionid"];
const EXPIRY: &str = "expirationdate";
/// In the name of a member that is not known, each suggests that the memory is not simply valid.
const OF_LIFE: [&str; 5] = ["expir", "ttl", "delet", "valid", "archiv"];
const STATES: [&str; 3] = ["state", "status", "event"];
const ENDED: [&str; 6] = ["delete", "deleted", "archived", "paused", "expired", "inactive"];

/// `user_id` and `userId` are one.
pub(super) fn plain(name: &str) -> String {
    name.replace(['_', '-', ' '], "").to_lowercase()
}

fn is_blank(value: &Json) -> bool {
    value.is_null() || value == ""
}

/// The one value that members of these names have.
fn label(members: &Map<String, Json>, names: &[&str]) -> Result<Option<String>, String> {
    let mut found = None;
    for (name, value) in members.iter().filter(|(name, value)| names.contains(&&*plain(name)) && !is_blank(value)) {
        let text = match value {
            Json::String(text) => text.clone(),
            Json::Number(number) => number.to_string(),
            _ => return Err(format!("its {name} must be a string")),
        };
        if found.replace(text.clone()).is_some_and(|other| other != text) {
            return Err(format!("its {name} is given twice, with different values"));
        }
    }
    Ok(found)
}

/// A date alone lasts through that day, and a time with no zone is in UTC.
pub fn expiry(text: &str) -> Result<Timestamp, String> {
    let spellings = [text.to_owned(), format!("{text}T23:59:59.999999Z"), format!("{text}Z")];
    let parsed = spellings.iter().find_map(|spelling| spelling.parse().ok());
    parsed.ok_or_else(|| "expiration_date is not a date such as 2030-01-31".into())
}

pub(super) fn item(text: &str, members: &Map<String, Json>) -> Result<Item, String> {
    let mut metadata = match members.get("metadata").filter(|metadata| !is_blank(metadata)) {
        Some(metadata) => metadata.as_object().cloned().ok_or("its metadata must be an object")?,
        None => Map::new(),
    };
    let own_or_in_metadata = |names: &[&str]| Ok::<_, String>(label(members, names)?.or(label(&metadata, names)?));
    let user_id = own_or_in_metadata(&["userid"])?;
    let expires_at = label(members, &[EXPIRY])?.as_deref().map(expiry).transpose()?;

    let has_ended = |name: &str| {
        let word = members.get(name).and_then(Json::as_str).unwrap_or_default();
        ENDED.iter().any(|ended| word.eq_ignore_ascii_case(ended))
    };
    if let Some(name) = STATES.into_iter().find(|name| has_ended(name)) {
        return Err(format!("its {name} says that it is not in use; leave it out, or remove that member"));
    }

    let mut unplaced = None;
    for (name, value) in members.iter().filter(|(_, value)| !is_blank(value)) {
        let plain = plain(name);
        if DROPPED.contains(&&*plain) || OWNERS.contains(&&*plain) || plain == EXPIRY {
            continue;
        }
        if OF_LIFE.iter().any(|word| plain.contains(word)) && value != false {
            return Err(format!(
                "its member {name:?} may end it, and is not known; remove that, or give expiration_date"
            ));
        }
        if !DESCRIBING.contains(&&*plain) && user_id.is_none() {
            unplaced = Some(name.clone());
        }
        metadata.entry(name).or_insert_with(|| value.clone());
    }
    let reference = label(members, &["id"])?;
    let memory = NewMemory {
        text: text.into(),
        user_id,
        agent_id: label(members, &["agentid"])?,
        run_id: label(members, &["runid"])?.or(label(members, &["sessionid"])?),
        expires_at,
        provenance: Some(Provenance { origin: Some(crate::mem0::ORIGIN.into()), reference, ..Provenance::default() }),
        metadata: (!metadata.is_empty()).then(|| Value::from(&Json::Object(metadata))),
        ..NewMemory::default()
    };
    Ok(match unplaced {
        Some(member) => Item::Unplaced(memory, member),
        None => Item::New(memory),
    })
}
