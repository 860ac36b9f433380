//! What git and the store have said so far. It is derived, and rebuilt when it is lost.

use std::time::SystemTime;

use miette::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::{
    Catalogue, Digest, Observation, Reader, Register, TestEdits, TestNo, digest::ChangeId,
    observation::Observer, register::vacated, terms::Term,
};
use crate::{
    id::{CommitId, RunId},
    progress::Progress,
    store::{Place, Store},
};

const NAME: &str = "index";

/// The newest commits, and the newest runs, that are learned from. What is older would weigh
/// next to nothing, and the bound keeps a prediction's cost apart from the length of history.
const MAX_COMMITS: usize = 4000;
const MAX_RUNS: usize = 6000;

/// Runs that are held in memory at once while they are read.
const RUNS_AT_ONCE: usize = 32;

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    /// A fingerprint of the settings that it was read with.
    settings: u64,
    /// The mainline: a chain of first parents, oldest first.
    pub(super) commits: Vec<Commit>,
    pub(super) runs: Vec<Observation>,
    /// Runs that are too old to be learned from, and need not be read again.
    retired: FxHashSet<RunId>,
    /// By fingerprint, since a commit and its runs share one.
    pub(super) digests: FxHashMap<u64, Digest>,
    pub register: Register,
    pub catalogue: Catalogue,
    #[serde(skip)]
    is_unsaved: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Commit {
    pub id: CommitId,
    pub parent: Option<CommitId>,
    pub time: SystemTime,
    pub change: ChangeId,
    pub edited: Vec<TestNo>,
    pub changed: Vec<TestNo>,
    pub removed: Vec<TestNo>,
    pub renamed: Vec<(TestNo, TestNo)>,
}

/// How much was new.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Synced {
    pub commits: usize,
    pub runs: usize,
}

/// A commit as it is read, before its tests have numbers.
struct Mined {
    change: (ChangeId, Digest),
    edits: TestEdits,
    deleted: Vec<Term>,
}

impl Index {
    /// The saved index, or an empty one if that is absent or damaged.
    pub fn load(store: &Store) -> Self {
        let mut index: Self = store.load(NAME, Place::Local).unwrap_or_default();
        index.register.reindex();
        index
    }

    /// This index, or an empty one if it was made with other settings.
    pub fn if_read_with(self, settings: u64) -> Self {
        if self.settings == settings {
            self
        } else {
            Self::empty(settings)
        }
    }

    fn empty(settings: u64) -> Self {
        Self {
            settings,
            ..Self::default()
        }
    }

    pub fn save(&mut self, store: &Store) -> Result<()> {
        match std::mem::take(&mut self.is_unsaved) {
            true => store.save(NAME, Place::Local, self),
            false => Ok(()),
        }
    }

    /// Reads what is new on the mainline up to `tip`, and in the store.
    pub fn sync(
        &mut self,
        tip: &CommitId,
        store: &Store,
        reader: Reader,
        progress: &dyn Progress,
    ) -> Result<Synced> {
        let stored = store.list()?;
        let known: FxHashSet<&RunId> = stored.iter().collect();
        // A forgotten run has left its tests and durations in the register.
        if self.runs.iter().any(|run| !known.contains(&run.id)) {
            *self = Self::empty(self.settings);
        }
        let commits = self.reach(tip, reader, progress)?;
        let runs = self.read_runs(stored, store, progress)?;
        if commits + runs > 0 {
            self.find_forks(reader);
            self.trim();
        }
        Ok(Synced { commits, runs })
    }

    /// Makes sure that the mainline holds `commit`, and shows that commit's catalogue. Gives the
    /// number of commits that were read.
    pub fn reach(
        &mut self,
        commit: &CommitId,
        reader: Reader,
        progress: &dyn Progress,
    ) -> Result<usize> {
        let positions = self.positions();
        let mut unread = Vec::new();
        let mut next = Some(commit.clone());
        while let Some(id) =
            next.take_if(|id| !positions.contains_key(id) && unread.len() < MAX_COMMITS)
        {
            next = reader.repo.first_parent(&id)?;
            unread.push((id, next.clone()));
        }
        let shared = next.and_then(|id| positions.get(&id).copied());
        let count = unread.len();
        if count > 0 {
            progress.stage("Reading commits", count);
            let mined = (unread.par_iter().rev())
                .map(|(id, parent)| mine(id, parent.as_ref(), reader).inspect(|_| progress.step()))
                .collect::<Result<Vec<_>>>()?;
            self.commits
                .truncate(shared.map_or(0, |position| position + 1));
            for ((id, parent), mined) in unread.into_iter().rev().zip(mined) {
                let time = reader.repo.commit_info(&id)?.time;
                self.push(id, parent, time, mined);
            }
        }
        if self.catalogue.commit() != Some(commit) {
            self.catalogue.move_to(commit, reader)?;
            self.register.define_all(&self.catalogue);
            self.is_unsaved = true;
        }
        self.is_unsaved |= count > 0;
        Ok(count)
    }

    pub fn run_count(&self) -> usize {
        self.runs.len() + self.retired.len()
    }

    pub fn commit_count(&self) -> usize {
        self.commits.len()
    }

    pub(super) fn positions(&self) -> FxHashMap<&CommitId, usize> {
        self.commits
            .iter()
            .map(|commit| &commit.id)
            .zip(0..)
            .collect()
    }

    fn push(&mut self, id: CommitId, parent: Option<CommitId>, time: SystemTime, mined: Mined) {
        let Mined {
            change,
            edits,
            deleted,
        } = mined;
        let change = self.keep(change);
        let register = &mut self.register;
        let removed = register.define(&edits.removed);
        register.transient_files.extend(deleted);
        self.commits.push(Commit {
            id,
            parent,
            time,
            change,
            edited: register.define(&edits.edited),
            changed: register.define(&edits.changed),
            removed,
            renamed: (edits.renamed.iter())
                .map(|(old, new)| (register.enter(old), register.enter(new)))
                .collect(),
        });
    }

    fn keep(&mut self, (change, digest): (ChangeId, Digest)) -> ChangeId {
        self.digests.insert(change.digest, digest);
        change
    }

    fn read_runs(
        &mut self,
        mut stored: Vec<RunId>,
        store: &Store,
        progress: &dyn Progress,
    ) -> Result<usize> {
        let read: FxHashSet<&RunId> = self.runs.iter().map(|run| &run.id).collect();
        stored.retain(|id| !read.contains(id) && !self.retired.contains(id));
        if stored.is_empty() {
            return Ok(0);
        }
        progress.stage("Reading runs", stored.len());
        store.fetch(&stored)?;
        let before = self.runs.len();
        let mut observer = Observer::default();
        for ids in stored.chunks(RUNS_AT_ONCE) {
            let runs: Vec<_> = ids.par_iter().map(|id| store.read(id)).collect();
            for (id, run) in ids.iter().zip(runs) {
                match run {
                    Ok(run) => {
                        let change = self.keep(ChangeId::with_digest(&run.change));
                        let register = &mut self.register;
                        self.runs
                            .push(observer.observe(id.clone(), &run, change, register));
                    }
                    Err(error) if error.is::<crate::store::Damaged>() => {
                        progress.note(&error.to_string())
                    }
                    Err(error) => return Err(error),
                }
                progress.step();
            }
        }
        self.runs
            .sort_by(|a, b| (a.recorded, &a.id).cmp(&(b.recorded, &b.id)));
        self.is_unsaved |= self.runs.len() > before;
        Ok(self.runs.len() - before)
    }

    /// Finds where the bases that are off the mainline left it. One that left at the tip may yet
    /// join it, so it is looked at again when the tip has moved.
    fn find_forks(&mut self, reader: Reader) {
        let mainline: FxHashSet<&CommitId> = self.commits.iter().map(|commit| &commit.id).collect();
        let Some(tip) = self.commits.last() else {
            return;
        };
        self.runs.par_iter_mut().for_each(|run| {
            if let Some(base) = run.base.as_ref().filter(|base| !mainline.contains(base))
                && run.fork.is_none()
                && reader.repo.contains(base)
            {
                run.fork = reader
                    .repo
                    .merge_base(base, &tip.id)
                    .filter(|fork| *fork != tip.id);
            }
        });
    }

    fn trim(&mut self) {
        self.commits
            .drain(..self.commits.len().saturating_sub(MAX_COMMITS));
        let oldest = self.runs.drain(..self.runs.len().saturating_sub(MAX_RUNS));
        self.retired.extend(oldest.map(|run| run.id));
        let commits = self.commits.iter().map(|commit| commit.change.digest);
        let used: FxHashSet<u64> = commits
            .chain(self.runs.iter().map(|run| run.change.digest))
            .collect();
        self.digests
            .retain(|fingerprint, _| used.contains(fingerprint));
    }
}

fn mine(commit: &CommitId, parent: Option<&CommitId>, reader: Reader) -> Result<Mined> {
    // A root, or the edge of a shallow clone, is where history starts and no change.
    let diff = parent.map(|parent| reader.repo.diff(Some(parent), commit));
    let diff = diff.transpose()?.unwrap_or_default();
    Ok(Mined {
        change: ChangeId::with_digest(&reader.summarise(&diff)),
        edits: TestEdits::of(&diff, reader),
        deleted: vacated(&diff).collect(),
    })
}
