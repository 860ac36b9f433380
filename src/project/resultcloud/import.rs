//! Fetching submissions, and keeping their runs in step with what the server says.

use std::{iter, path::Path, sync::Arc};

use miette::Result;

use super::{Imported, Ledger, Origin, noise::Noise};
use crate::{
    change::{Diff, Target},
    id::RunId,
    progress::Progress,
    project::Project,
    results::{
        Case, Outcome,
        resultcloud::{Client, Flags, Submission},
    },
    store::Run,
};

const PARALLEL_REQUESTS: usize = 4;

/// An import under way.
pub(super) struct Import<'a> {
    project: &'a Project,
    ledger: &'a mut Ledger,
    noise: Noise,
}

impl<'a> Import<'a> {
    pub(super) fn new(project: &'a Project, ledger: &'a mut Ledger) -> Result<Self> {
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
    pub(super) fn batch(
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
    pub(super) fn revise(&mut self) -> Result<()> {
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
