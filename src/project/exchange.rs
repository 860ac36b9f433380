//! Carrying runs from a job without write access to one that has it.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use miette::{Result, ensure};

use super::Project;
use crate::{
    id::RunId,
    progress::Progress,
    store::{Run, artifact},
};

impl Project {
    /// Writes the runs that `prefixes` name to a file, or with none, the runs of `HEAD`.
    pub fn export(
        &self,
        file: &Path,
        prefixes: &[String],
        progress: &dyn Progress,
    ) -> Result<Vec<RunId>> {
        let ids = if prefixes.is_empty() {
            let head = Some(self.repo.resolve("HEAD")?);
            let runs = self.runs(progress)?.into_iter().rev();
            runs.filter(|run| run.commit == head)
                .map(|run| run.id)
                .collect()
        } else {
            self.runs_named(prefixes)?
        };
        ensure!(
            !ids.is_empty(),
            help = "record one first, or name runs that `testcast runs` lists",
            "the store has no run of HEAD"
        );
        let runs: Vec<_> = ids.iter().map(|id| self.store.read(id)).try_collect()?;
        artifact::write(file, &self.suite.name, &runs)?;
        Ok(ids)
    }

    /// Stores the files' runs as untrusted, or nothing if any file is bad. Gives the new ones.
    pub fn import(&self, files: &[PathBuf]) -> Result<Vec<RunId>> {
        let read = |file: &PathBuf| artifact::read(file, &self.suite.name);
        let runs: Vec<_> = files.iter().map(read).flatten_ok().try_collect()?;
        let stored = self.store.list()?;
        let is_stored = |id: &RunId| stored.binary_search(id).is_ok();
        let mut new = Vec::new();
        for run in runs {
            // A run that came from this store is not to be counted twice.
            if is_stored(&run.id()?) {
                continue;
            }
            // A stranger's `source` could pass for a submission that `sync` has yet to fetch.
            let id = self.store.write(&Run {
                trusted: false,
                source: None,
                ..run
            })?;
            if !is_stored(&id) && !new.contains(&id) {
                new.push(id);
            }
        }
        Ok(new)
    }
}
