//! Submissions of a ResultCloud project, each stored as one run.

mod noise;

use std::{
    collections::BTreeMap,
    iter,
    path::{Path, PathBuf},
    sync::Arc,
};

use miette::{Result, miette};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use self::noise::Noise;
use super::Project;
use crate::{
    change::{Diff, Repo, Target},
    config::Config,
    id::{CommitId, RunId},
    progress::Progress,
    results::{
        Case, Outcome,
        resultcloud::{Client, CloudProject, Flags, Patience, Submission},
    },
    store::{Damaged, Place, Run},
};

const PARALLEL_REQUESTS: usize = 4;

/// How many submissions are fetched before they are stored, and so the most that a kill loses.
const BATCH: usize = 32;

/// Where the code is kept when there is no local repository.
const CLONE: &str = ".testcast-clone";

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

/// The repository that holds `folder`, and the folder that holds its configuration and store.
///
/// A folder in no repository will do if it names a ResultCloud project, whose code is then cloned.
pub fn locate(folder: &Path) -> Result<(Repo, PathBuf)> {
    let error = match Repo::open(folder) {
        Ok(repo) => {
            let top = repo.top().to_owned();
            return Ok((repo, top));
        }
        Err(error) => error,
    };
    let settings = Config::load(folder)?.resultcloud.ok_or(error)?;
    let copy = folder.join(CLONE);
    let repo = match copy.exists() {
        true => Repo::open(&copy)?,
        false => {
            let client = Client::new(&settings.url, Patience::default())?;
            clone(&client.project(&settings.project)?, &copy)?
        }
    };
    Ok((repo, folder.to_owned()))
}

fn clone(project: &CloudProject, copy: &Path) -> Result<Repo> {
    let url = project.repository().ok_or_else(|| {
        miette!(
            help = "run testcast in a clone of its code",
            "the ResultCloud project `{}` names no git repository",
            project.name
        )
    })?;
    Repo::clone_or_update(url, copy)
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
        if self.repo.top().ends_with(CLONE) {
            clone(&cloud, self.repo.top())?;
        }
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
            let noun = if count == 1 {
                "submission"
            } else {
                "submissions"
            };
            progress.note(&format!("skipped {count} ResultCloud {noun} {why}"));
        }
    }
}

/// An import under way.
struct Import<'a> {
    project: &'a Project,
    ledger: &'a mut Ledger,
    noise: Noise,
}

impl<'a> Import<'a> {
    fn new(project: &'a Project, ledger: &'a mut Ledger) -> Result<Self> {
        let mut import = Self {
            project,
            ledger,
            noise: Noise::default(),
        };
        for id in import.stored(|_| true) {
            if let Some(run) = project.sound_run(&id)? {
                import.noise.observe(&run);
            }
        }
        Ok(import)
    }

    fn stored(&self, keep: impl Fn(&Origin) -> bool) -> Vec<RunId> {
        let runs = self.ledger.runs.iter();
        let kept = runs.filter(|(_, origin)| origin.as_ref().is_some_and(&keep));
        kept.map(|(id, _)| id.clone()).collect()
    }

    /// What arrives before a request fails is stored all the same, and not asked for again.
    fn batch(
        &mut self,
        client: &Client,
        batch: &[(&Submission, Origin)],
        imported: &mut Imported,
        progress: &dyn Progress,
    ) -> Result<()> {
        let mut runs = Vec::new();
        let mut result = Ok(());
        for requests in batch.chunks(PARALLEL_REQUESTS) {
            let replies = client.flags_of(requests.iter().map(|(submission, _)| *submission));
            for ((_, origin), reply) in iter::zip(requests, replies) {
                match reply {
                    Ok(Some(flags)) => runs.push((origin, self.run(origin, flags)?)),
                    Ok(None) => imported.unavailable += 1,
                    Err(error) => result = Err(error),
                }
                progress.step();
            }
            if result.is_err() {
                break;
            }
        }
        runs.iter().for_each(|(_, run)| self.noise.observe(run));
        for (origin, mut run) in runs {
            run.outcomes = self.noise.outcomes(&run);
            // When an older commit is uploaded, the server flags its successor anew.
            let stale =
                self.stored(|old| old.source == origin.source && old.commit == origin.commit);
            self.replace(stale, &run)?;
            imported.runs += 1;
        }
        result
    }

    fn run(&self, origin: &Origin, flags: Flags) -> Result<Run> {
        let Origin {
            source,
            commit,
            base,
        } = origin.clone();
        let report = Arc::<Path>::from(source.as_ref());
        let cases = flags.into_iter().map(|(id, flag)| {
            let outcome = if flag.changed {
                Outcome::Changed
            } else {
                Outcome::Same
            };
            Case {
                id: Some(id),
                file: Some(flag.path),
                ..Case::new(report.clone(), outcome)
            }
        });
        let diff = match &base {
            Some(base) => self.project.repo.diff(Some(base), &commit)?,
            None => Diff::default(),
        };
        let target = Target {
            base,
            commit: Some(commit),
            topic: None,
            diff,
        };
        let run = self.project.run_of(&Vec::from_iter(cases), &target)?;
        Ok(Run {
            source: Some(source),
            ..run
        })
    }

    /// Rewrites the runs whose flags read differently in the light of later ones.
    fn revise(&mut self) -> Result<()> {
        for id in self.stored(|_| true) {
            let Some(run) = self.project.sound_run(&id)? else {
                continue;
            };
            let outcomes = self.noise.outcomes(&run);
            if outcomes != run.outcomes {
                self.replace(vec![id], &Run { outcomes, ..run })?;
            }
        }
        Ok(())
    }

    fn replace(&mut self, mut stale: Vec<RunId>, run: &Run) -> Result<()> {
        let id = self.project.store.write(run)?;
        stale.retain(|old| *old != id);
        if !stale.is_empty() {
            self.project.store.remove(&stale)?;
            self.ledger.runs.retain(|old, _| !stale.contains(old));
        }
        self.ledger.runs.insert(id, Origin::of(run));
        Ok(())
    }
}
