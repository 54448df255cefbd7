//! Stored structures: a version byte, then postcard.
//!
//! Postcard is positional. Once a version is released, changing any structure in it means a new version byte, with
//! the old structures kept to decode the old one. What is only added goes after the rest, where earlier releases skip it.

use driftline_core::{Caveats, Later, Ledger, Mark, Occupancy, Read, TypeState};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, StoreError};

const VERSION: u8 = 1;

pub fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(512);
    bytes.push(VERSION);
    postcard::to_extend(value, bytes).expect("stored structures have only sized parts")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8], what: &'static str) -> Result<T> {
    decode_start(bytes, what).map(|(value, _)| value)
}

/// Also gives the bytes that follow the structure. Every release skips those that it does not know.
fn decode_start<'a, T: DeserializeOwned>(bytes: &'a [u8], what: &'static str) -> Result<(T, &'a [u8])> {
    match bytes.split_first() {
        Some((&VERSION, rest)) => postcard::take_from_bytes(rest).map_err(|_| StoreError::Unreadable(what)),
        _ => Err(StoreError::Unreadable(what)),
    }
}

/// `earlier` as release 0.1.0 reads it, and then what has been added since.
pub fn encode_both<A: Serialize, B: Serialize>(earlier: &A, added: Option<&B>) -> Vec<u8> {
    let mut bytes = encode(earlier);
    bytes.extend(added.map(encode).unwrap_or_default());
    bytes
}

pub fn decode_both<A: DeserializeOwned, B: DeserializeOwned>(
    bytes: &[u8],
    what: &'static str,
) -> Result<(A, Option<B>)> {
    let (earlier, rest) = decode_start(bytes, what)?;
    let added = if rest.is_empty() { None } else { Some(decode(rest, what)?) };
    Ok((earlier, added))
}

pub fn encode_ledger(ledger: &Ledger) -> Vec<u8> {
    let caveats: Vec<_> = ledger.types.values().map(TypeState::stored_caveats).collect();
    encode_both(ledger, Some(&(&ledger.later, caveats)))
}

pub fn decode_ledger(bytes: &[u8]) -> Result<Ledger> {
    let (mut ledger, added): (Ledger, Option<(Later, Vec<Caveats>)>) = decode_both(bytes, "a ledger")?;
    let (later, caveats) = added.unwrap_or_default();
    ledger.later = later;
    ledger.types.values_mut().zip(caveats).for_each(|(state, caveats)| state.restore_caveats(caveats));
    Ok(ledger)
}

pub fn encode_mark(mark: &Mark) -> Vec<u8> {
    let has_more = mark.occupancy != Occupancy::Single || mark.merged.is_some();
    encode_both(mark, has_more.then_some(&(mark.occupancy, &mark.merged)))
}

pub fn decode_mark(bytes: &[u8]) -> Result<Mark> {
    let (mark, added): (Mark, _) = decode_both(bytes, "a mark")?;
    let (occupancy, merged) = added.unwrap_or_default();
    Ok(Mark { occupancy, merged, ..mark })
}

pub fn encode_read(read: &Read) -> Vec<u8> {
    encode_both(read, read.origin.is_some().then_some(&(read.origin, read.ended, &read.merged_into)))
}

pub fn decode_read(bytes: &[u8]) -> Result<Read> {
    let (read, added): (Read, _) = decode_both(bytes, "a read")?;
    let (origin, ended, merged_into) = added.unwrap_or_default();
    Ok(Read { origin, ended, merged_into, ..read })
}
