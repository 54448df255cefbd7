//! Stored structures: a version byte, then postcard.
//!
//! Postcard is positional. Once a version is released, changing any structure in it means a new version byte, with
//! the old structures kept to decode the old one.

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
pub fn decode_start<'a, T: DeserializeOwned>(bytes: &'a [u8], what: &'static str) -> Result<(T, &'a [u8])> {
    match bytes.split_first() {
        Some((&VERSION, rest)) => postcard::take_from_bytes(rest).map_err(|_| StoreError::Unreadable(what)),
        _ => Err(StoreError::Unreadable(what)),
    }
}
