//! Bringing the index up to date with git, the store and the configured sources.

use miette::Result;
use xxhash_rust::xxh3::xxh3_64;

use super::Project;
use crate::{
    history::{Finder, Index, Synced},
    id::CommitId,
    progress::Progress,
};

/// An index that is up to date, with the finder that it was read with.
pub struct History {
    pub index: Index,
    pub finder: Finder,
    pub tip: CommitId,
    pub synced: Synced,
}

impl Project {
    /// Reads what is new in the configured sources, git and the store, and tidies the store.
    pub fn sync(&self, progress: &dyn Progress) -> Result<Synced> {
        self.sync_resultcloud(progress)?;
        let mut history = self.read_history(progress)?;
        history.index.save(&self.store)?;
        // A job that may only read the store still gets its index.
        if let Err(error) = self.store.compact() {
            progress.note(&format!("the store was not compacted: {error}"));
        }
        Ok(history.synced)
    }

    /// Reads what is new in git and the store. It works where the store can't be written.
    pub fn history(&self, progress: &dyn Progress) -> Result<History> {
        let mut history = self.read_history(progress)?;
        if let Err(error) = history.index.save(&self.store) {
            progress.note(&format!(
                "the index is not kept, so the next call is as slow: {error}"
            ));
        }
        Ok(history)
    }

    fn read_history(&self, progress: &dyn Progress) -> Result<History> {
        let tip = self.repo.mainline_tip(&self.config)?;
        let (finder, saved) = rayon::join(|| self.finder(&tip), || Index::load(&self.store));
        let finder = finder?;
        let settings = (
            finder.fingerprint(),
            self.plugins.fingerprint(),
            &self.config.ignore,
        );
        let mut index = saved.if_read_with(xxh3_64(format!("{settings:?}").as_bytes()));
        let synced = index.sync(&tip, &self.store, self.reader(&finder), progress)?;
        Ok(History {
            index,
            finder,
            tip,
            synced,
        })
    }
}
