//! Which commits are done, so that a second call goes on where the first one stopped.

use std::{
    collections::HashMap,
    fs::File,
    io::{Read, Write},
    path::Path,
};

use miette::{IntoDiagnostic, Result, WrapErr};
use xxhash_rust::xxh3::xxh3_64;

use super::Backfilling;
use crate::id::CommitId;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Quiet,
    /// The change fails a test that passes on its parent.
    Failing,
    Unusable,
}

/// One line a commit, only ever appended, so shards can share it and a kill loses one line at most.
pub struct Ledger {
    file: File,
    verdicts: HashMap<CommitId, Verdict>,
    /// The mark of an unusable commit, which is tried again with another set-up or time limit.
    unusable: String,
}

impl Ledger {
    pub fn open(folder: &Path, plan: &Backfilling) -> Result<Self> {
        let hash = |text: String| format!("{:016x}", xxh3_64(text.as_bytes()));
        let task = hash(format!(
            "{:?}",
            (&plan.command.words, &plan.env, plan.quick)
        ));
        let unusable = hash(format!("{:?}", (&plan.setup, plan.time_limit)));
        let path = folder.join(format!("backfill-{task}.txt"));
        let mut bytes = Vec::new();
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path);
        let file = file.and_then(|mut file| file.read_to_end(&mut bytes).map(|_| file));
        let file = file
            .into_diagnostic()
            .wrap_err_with(|| format!("can't open {}", path.display()))?;
        let entry = |line: &str| match line.split_once(' ')? {
            (commit, "quiet") => Some((commit.into(), Verdict::Quiet)),
            (commit, "failing") => Some((commit.into(), Verdict::Failing)),
            (commit, mark) => (mark == unusable).then(|| (commit.into(), Verdict::Unusable)),
        };
        let verdicts = String::from_utf8_lossy(&bytes)
            .lines()
            .filter_map(entry)
            .collect();
        Ok(Self {
            file,
            verdicts,
            unusable,
        })
    }

    pub fn verdict(&self, commit: &CommitId) -> Option<Verdict> {
        self.verdicts.get(commit).copied()
    }

    pub fn note(&mut self, commit: &CommitId, verdict: Verdict) -> Result<()> {
        let mark = match verdict {
            Verdict::Quiet => "quiet",
            Verdict::Failing => "failing",
            Verdict::Unusable => &self.unusable,
        };
        let written = self.file.write_all(format!("{commit} {mark}\n").as_bytes());
        written
            .into_diagnostic()
            .wrap_err("can't note the progress of the backfill")
    }
}
