//! A value as bytes that can't be misread: a stamp, the value in postcard, and its checksum.

use serde::{Serialize, de::DeserializeOwned};
use xxhash_rust::xxh3::xxh3_64;

pub fn encode<T: Serialize + ?Sized>(stamp: &str, value: &T) -> postcard::Result<Vec<u8>> {
    let mut bytes = postcard::to_extend(value, Vec::from(stamp))?;
    bytes.extend(xxh3_64(&bytes[stamp.len()..]).to_le_bytes());
    Ok(bytes)
}

/// `None` if the bytes are damaged or have another stamp.
pub fn decode<T: DeserializeOwned>(stamp: &str, bytes: &[u8]) -> Option<T> {
    let (body, checksum) = bytes.strip_prefix(stamp.as_bytes())?.split_last_chunk()?;
    if xxh3_64(body) != u64::from_le_bytes(*checksum) {
        return None;
    }
    let (value, rest) = postcard::take_from_bytes(body).ok()?;
    rest.is_empty().then_some(value)
}
