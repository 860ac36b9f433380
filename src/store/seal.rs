//! Names that hold their file's checksum, and files that don't live up to them.

use miette::{Diagnostic, Result};
use xxhash_rust::xxh3::xxh3_64;

/// One file is at fault, and not the store.
#[derive(Debug, Diagnostic, PartialEq, Eq, thiserror::Error)]
pub enum BadFile {
    #[error("{0} is missing")]
    Missing(String),
    #[error("{0} is damaged")]
    Damaged(String),
}

/// `None` for a [`BadFile`], so that an error means that the store is at fault.
pub fn sound<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is::<BadFile>() => Ok(None),
        result => result.map(Some),
    }
}

pub fn checksum(bytes: &[u8]) -> String {
    format!("{:016x}", xxh3_64(bytes))
}

/// A name that only these bytes can have, so that no writer replaces another's file.
pub fn sealed_name(start: &str, bytes: &[u8]) -> String {
    format!("{start}-{}.parquet", checksum(bytes))
}

/// What a sealed name holds before its checksum, and that checksum.
pub fn unseal(file: &str) -> Option<(&str, &str)> {
    let (start, checksum) = file.strip_suffix(".parquet")?.rsplit_once('-')?;
    is_hash(checksum).then_some((start, checksum))
}

/// What a sealed name holds between its folder and its checksum.
pub fn stem<'a>(file: &'a str, folder: &str) -> Option<&'a str> {
    unseal(file)?.0.strip_prefix(folder)?.strip_prefix('/')
}

pub fn is_hash(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
