//! History from nothing: the tests, run at past commits.
//!
//! A mainline that is always green teaches nothing. But a commit that edits a test often had to,
//! so the parent's version of that test, run against the commit's code, is a real failure.

mod ledger;
mod replay;
mod sandbox;
mod trial;
mod worktree;

use std::{path::PathBuf, time::Duration};

use miette::{Result, bail};

use self::{
    ledger::{Ledger, Verdict},
    sandbox::Stop,
    trial::Trial,
};
use super::{Project, TestCommand};
use crate::{history::Env, id::CommitId, progress::Progress, runner::Launcher, select::Shard};

/// After this many commits in a row without results, older ones are unlikely to do better.
const PATIENCE: usize = 10;

/// What `backfill` is to do.
#[derive(Debug)]
pub struct Backfilling {
    pub command: TestCommand,
    /// Runs after each checkout.
    pub setup: Option<Vec<String>>,
    /// How far back to go.
    pub commits: usize,
    /// How many failing changes are enough.
    pub failing: Option<usize>,
    /// No full runs.
    pub quick: bool,
    /// For each invocation.
    pub time_limit: Duration,
    pub shard: Option<Shard>,
    pub env: Env,
}

#[derive(Debug, Default)]
pub struct Backfilled {
    pub tried: usize,
    /// Commits that an earlier call has done.
    pub earlier: usize,
    /// Those of the tried commits that timed out or left no report.
    pub unusable: usize,
    pub runs: usize,
    /// Changes that fail a test which passed on their parent, those of earlier calls included.
    pub failing: usize,
    pub interrupted: bool,
    /// Where the last output is, if too many commits in a row gave no results.
    pub gave_up: Option<PathBuf>,
}

impl Project {
    /// Goes from the newest commit back, since the present environment suits recent ones best.
    pub fn backfill(&self, plan: &Backfilling, progress: &dyn Progress) -> Result<Backfilled> {
        if plan.command.runner().is_none() && plan.command.reports.is_empty() {
            bail!(
                help = "call the runner itself, as in `testcast backfill -- pytest`, or name the command's report with --report",
                "the command starts no runner that testcast knows"
            );
        }
        let tip = self.repo.mainline_tip(&self.config)?;
        let commits = self.commits_from(&tip, plan)?;
        let mut ledger = Ledger::open(&self.store.local_folder()?, plan)?;
        let mut trial = Trial::new(self, plan, &tip)?;
        let mut done = Backfilled::default();
        let (mut unusable_in_a_row, mut has_worked) = (0, false);
        progress.stage("Testing past commits", commits.len());
        for (commit, parent) in &commits {
            done.interrupted |= Launcher::is_interrupted();
            if done.interrupted || plan.failing.is_some_and(|enough| done.failing >= enough) {
                break;
            }
            progress.step();
            if let Some(verdict) = ledger.verdict(commit) {
                done.earlier += 1;
                done.failing += usize::from(verdict == Verdict::Failing);
                has_worked |= verdict != Verdict::Unusable;
                continue;
            }
            let verdict = match trial.test(commit, parent.as_ref()) {
                Ok(None) => Verdict::Quiet,
                Ok(Some(tested)) => {
                    for run in &tested.runs {
                        self.store.write(run)?;
                    }
                    done.runs += tested.runs.len();
                    (unusable_in_a_row, has_worked) = (0, true);
                    if tested.is_failing {
                        Verdict::Failing
                    } else {
                        Verdict::Quiet
                    }
                }
                Err(Stop::Unusable(why)) => {
                    progress.note(&format!("{}: {why}", commit.short()));
                    unusable_in_a_row += 1;
                    Verdict::Unusable
                }
                Err(Stop::Interrupted) => {
                    done.interrupted = true;
                    break;
                }
                Err(Stop::Error(error)) => return Err(error),
            };
            done.tried += 1;
            done.failing += usize::from(verdict == Verdict::Failing);
            done.unusable += usize::from(verdict == Verdict::Unusable);
            // Where nothing has worked, the fault is more likely the environment's than a commit's.
            if verdict != Verdict::Unusable || has_worked {
                ledger.note(commit, verdict)?;
            }
            if unusable_in_a_row == PATIENCE {
                progress.note(&format!(
                    "stopping, since {PATIENCE} commits in a row gave no results"
                ));
                done.gave_up = Some(trial.sandbox.log().to_owned());
                break;
            }
        }
        if done.unusable > 0 && !has_worked && !done.interrupted {
            bail!(
                help = format!(
                    "{} has the last output; a fresh checkout may need --setup, or a longer --time-limit",
                    trial.sandbox.log().display()
                ),
                "no commit gave results"
            );
        }
        Ok(done)
    }

    /// This shard's commits, each with its parent.
    fn commits_from(
        &self,
        tip: &CommitId,
        plan: &Backfilling,
    ) -> Result<Vec<(CommitId, Option<CommitId>)>> {
        let (mut commits, mut next) = (Vec::new(), Some(tip.clone()));
        // At the edge of a shallow clone, the change is unknown.
        while let Some(commit) =
            next.filter(|commit| commits.len() < plan.commits && !self.repo.is_shallow_edge(commit))
        {
            next = self.repo.first_parent(&commit)?;
            commits.push((commit, next.clone()));
        }
        if commits.is_empty() && self.repo.is_shallow_edge(tip) {
            bail!(
                help = "run `git fetch --unshallow`",
                "this clone has no past commits"
            );
        }
        if let Some(shard) = plan.shard {
            let mut is_mine = shard.deal(&vec![1.0; commits.len()]).into_iter();
            commits.retain(|_| is_mine.next() == Some(true));
        }
        Ok(commits)
    }
}
