//! What a build has measured so far, so that it can be interrupted.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

use crate::impact::map::Map;

/// A line of JSON for each measured test. A line that was cut short is passed over.
pub(super) struct Journal {
    folder: PathBuf,
    file: File,
}

impl Journal {
    /// Opens the journal in `folder`, and adds to `map` what it already holds.
    pub fn resume(folder: &Path, map: &mut Map) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let file = File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(folder.join("journal"))?;
        for line in BufReader::new(&file).split(b'\n') {
            if let Ok(entry) = serde_json::from_slice(&line?) {
                map.absorb(entry);
            }
        }
        let folder = folder.to_owned();
        Ok(Self { folder, file })
    }

    pub fn append(&mut self, entry: &Map) -> io::Result<()> {
        let mut line = vec![b'\n'];
        serde_json::to_writer(&mut line, entry)?;
        self.file.write_all(&line)
    }

    /// Removes the journal, and scratch files that an interrupted build left beside it.
    pub fn discard(self) {
        drop(self.file);
        // What stays takes room and does no harm.
        fs::remove_dir_all(self.folder).ok();
    }
}
