//! Submissions of a ResultCloud project, each stored as one run.

mod clone;
mod import;
mod noise;

use std::collections::BTreeMap;

use miette::Result;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

pub use clone::locate;

use super::Project;
use crate::{
    id::{CommitId, RunId},
    progress::Progress,
    results::resultcloud::{Client, Patience, Submission},
    store::{Damaged, Place, Run},
    wording::counted,
};
use import::Import;

/// How many submissions are fetched before they are stored, and so the most that a kill loses.
const BATCH: usize = 32;

const LEDGER: &str = "resultcloud";

/// What a sync did with the submissions that the store lacked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Imported {
    pub runs: usize,
    /// Their commit is not in the repository. The next sync looks again.
    pub unknown_commits: usize,
    /// They name no commit, or one for which the server gives another submission.
    pub unavailable: usize,
}

/// What is known of the store's runs, kept so that a sync with nothing new reads none of them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Ledger {
    /// `None` for a run that came from elsewhere.
    runs: BTreeMap<RunId, Option<Origin>>,
}

/// A submission, and the commits between which its flags were computed.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Origin {
    source: String,
    commit: CommitId,
    base: Option<CommitId>,
}

const SOURCE_PREFIX: &str = "resultcloud/";

impl Origin {
    fn of(run: &Run) -> Option<Self> {
        Some(Self {
            source: run
                .source
                .clone()
                .filter(|s| s.starts_with(SOURCE_PREFIX))?,
            commit: run.commit.clone()?,
            base: run.base.clone(),
        })
    }
}

impl Project {
    /// Stores the submissions that are new in the configured project, if there is one.
    pub fn sync_resultcloud(&self, progress: &dyn Progress) -> Result<Imported> {
        let mut imported = Imported::default();
        let Some(settings) = &self.config.resultcloud else {
            return Ok(imported);
        };
        let client = Client::new(&settings.url, Patience::default())?;
        let cloud = client.project(&settings.project)?;
        let submissions = client.submissions(&cloud)?;
        clone::update(&self.repo, &cloud)?;
        let saved: Ledger = self.store.load(LEDGER, Place::Local).unwrap_or_default();
        let mut ledger = self.ledger(&saved)?;
        let stored = FxHashSet::from_iter(ledger.runs.values().flatten());
        let mut wanted = self.origins(&submissions, &mut imported);
        wanted.retain(|(_, origin)| !stored.contains(origin));

        let is_news = |(id, origin): (&RunId, &Option<Origin>)| {
            origin.is_some() && !saved.runs.contains_key(id)
        };
        if !wanted.is_empty() || ledger.runs.iter().any(is_news) {
            progress.stage("reading ResultCloud", wanted.len());
            let mut import = Import::new(self, &mut ledger)?;
            for batch in wanted.chunks(BATCH) {
                import.batch(&client, batch, &mut imported, progress)?;
            }
            import.revise()?;
        }
        // Saved last, so that an import that was interrupted is revised by the next.
        if ledger != saved {
            self.store.save(LEDGER, Place::Local, &ledger)?;
        }
        imported.explain(progress);
        Ok(imported)
    }

    fn ledger(&self, saved: &Ledger) -> Result<Ledger> {
        let ids = self.store.list()?;
        let unread = ids.iter().filter(|id| !saved.runs.contains_key(*id));
        self.store.fetch(&Vec::from_iter(unread.cloned()))?;
        let mut ledger = Ledger::default();
        for id in ids {
            let origin = match saved.runs.get(&id) {
                Some(origin) => origin.clone(),
                None => match self.sound_run(&id)? {
                    Some(run) => Origin::of(&run),
                    None => continue,
                },
            };
            ledger.runs.insert(id, origin);
        }
        Ok(ledger)
    }

    /// A damaged run is as good as absent: its submission is fetched again.
    fn sound_run(&self, id: &RunId) -> Result<Option<Run>> {
        match self.store.read(id) {
            Err(error) if error.is::<Damaged>() => Ok(None),
            run => run.map(Some),
        }
    }

    /// The submissions that can be imported. The others are counted.
    fn origins<'a>(
        &self,
        submissions: &'a [Submission],
        skipped: &mut Imported,
    ) -> Vec<(&'a Submission, Origin)> {
        let mut origins = Vec::new();
        let mut previous = None;
        for submission in submissions {
            let Some(commit) = submission.commit() else {
                skipped.unavailable += 1;
                continue;
            };
            let base = previous.replace(commit.clone());
            if base.as_ref() == Some(&commit) {
                skipped.unavailable += 1;
            } else if self.repo.contains(&commit) {
                let source = format!("{SOURCE_PREFIX}{}", submission.id);
                let base = base.filter(|base| self.repo.contains(base));
                origins.push((
                    submission,
                    Origin {
                        source,
                        commit,
                        base,
                    },
                ));
            } else {
                skipped.unknown_commits += 1;
            }
        }
        origins
    }
}

impl Imported {
    fn explain(&self, progress: &dyn Progress) {
        let skipped = [
            (
                self.unknown_commits,
                "of a commit that is not here; `git fetch` may bring it",
            ),
            (
                self.unavailable,
                "with no commit, or with the same one as another submission",
            ),
        ];
        for (count, why) in skipped.into_iter().filter(|(count, _)| *count > 0) {
            let submissions = counted(count, "ResultCloud submission");
            progress.note(&format!("skipped {submissions} {why}"));
        }
    }
}
