//! Indexes and models. They can be rebuilt, so any doubt about one makes it absent.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result, WrapErr, ensure};
use serde::{Serialize, de::DeserializeOwned};

use super::{Store, checked};

/// Starts each file. postcard does not describe itself, so another build's types could misread it.
/// Between releases, raise the layout when a saved type changes.
const STAMP: &str = concat!("testcast ", env!("CARGO_PKG_VERSION"), " layout 5\n");

/// Who can load what is saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Only this machine, as suits an index.
    Local,
    /// Everyone who uses the store, as suits a model.
    Shared,
}

impl Store {
    /// What was last saved under `name`, unless it is damaged or comes from another build.
    pub fn load<T: DeserializeOwned>(&self, name: &str, place: Place) -> Option<T> {
        let bytes = self.files.derived(&file(name, place).ok()?, place).ok()??;
        checked::decode(STAMP, &bytes)
    }

    /// Replaces what is saved under `name`, atomically.
    pub fn save<T: Serialize + ?Sized>(&self, name: &str, place: Place, value: &T) -> Result<()> {
        let bytes = checked::encode(STAMP, value)
            .into_diagnostic()
            .wrap_err_with(|| format!("can't encode `{name}`"))?;
        self.files.replace(&file(name, place)?, place, bytes.into())
    }

    /// A folder on this machine for the suite's own use, which is created if need be.
    pub fn local_folder(&self) -> Result<PathBuf> {
        self.files.local_folder("work")
    }
}

fn file(name: &str, place: Place) -> Result<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    ensure!(
        name.chars().all(is_plain),
        "`{name}` can't name a file of the store"
    );
    Ok(match place {
        Place::Local => format!("local/{name}.bin"),
        Place::Shared => format!("derived/{name}.bin"),
    })
}
