//! The user's command, run unattended in a scratch checkout.

use std::{
    collections::BTreeSet,
    env,
    ffi::OsString,
    fs::File,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use miette::{IntoDiagnostic, Report, Result};

use super::{Backfilling, replay::Replay, worktree::Worktree};
use crate::{
    history::Finder,
    id::CommitId,
    project::{Project, TestCommand, in_a_line, invoke::Observed},
    runner::{CHECKOUT_VARIABLE, Exit, Launcher, Scope},
};

/// Why a commit was not tested to the end.
pub enum Stop {
    Unusable(String),
    Interrupted,
    Error(Report),
}

impl From<Report> for Stop {
    fn from(error: Report) -> Self {
        Self::Error(error)
    }
}

pub struct Sandbox<'a> {
    project: &'a Project,
    plan: &'a Backfilling,
    worktree: Worktree,
    /// The command as it runs in the worktree.
    pub command: TestCommand,
    log: PathBuf,
}

impl<'a> Sandbox<'a> {
    pub fn new(project: &'a Project, plan: &'a Backfilling, tip: &CommitId) -> Result<Self> {
        let checkout = project.repo.top();
        let worktree = Worktree::new(checkout)?;
        let paths = project
            .repo
            .touched(None, tip)?
            .into_iter()
            .map(|file| file.path)
            .collect_vec();
        worktree.borrow_installed(checkout, &paths)?;

        let mut command = plan.command.clone();
        let place = command.folder.strip_prefix(checkout).unwrap_or("".as_ref());
        // A program that git does not track, such as `.venv/bin/pytest`, is only in the checkout.
        let program = Path::new(&command.words[0]);
        let is_tracked = paths.iter().any(|path| {
            place
                .join(program)
                .components()
                .filter(|part| part.as_os_str() != ".")
                .eq(Path::new(path).components())
        });
        if program.components().count() > 1 && !is_tracked && command.folder.join(program).exists()
        {
            command.words[0] = command.folder.join(program).display().to_string();
        }
        command.folder = worktree.top().join(place);

        let shard = plan
            .shard
            .map(|shard| format!("-{shard}").replace('/', "-"));
        Ok(Self {
            log: project
                .store
                .local_folder()?
                .join(format!("backfill{}.log", shard.unwrap_or_default())),
            project,
            plan,
            worktree,
            command,
        })
    }

    /// The output of the last invocation.
    pub fn log(&self) -> &Path {
        &self.log
    }

    /// Checks a commit out, with a replay's tests if there is one, and sets it up.
    pub fn prepare(&self, commit: &CommitId, replay: Option<&Replay>) -> Result<(), Stop> {
        let unusable = |error| Stop::Unusable(in_a_line(&error));
        self.worktree.check_out(commit).map_err(unusable)?;
        if let Some(replay) = replay {
            self.worktree
                .put_back(replay, &self.project.repo)
                .map_err(unusable)?;
        }
        if !self.command.folder.exists() {
            return Err(Stop::Unusable(
                "it lacks the folder that the command starts in".to_owned(),
            ));
        }
        let Some(words) = self.plan.setup.clone() else {
            return Ok(());
        };
        let setup = TestCommand {
            words,
            ..self.command.clone()
        };
        let exit = self.unless_cut_short(setup.run_blind(&self.launcher()?)?)?;
        match exit.is_success() {
            true => Ok(()),
            false => Err(Stop::Unusable(format!(
                "the set-up ended with code {}",
                exit.code
            ))),
        }
    }

    pub fn invoke(&self, scope: &Scope, finder: &Finder) -> Result<Observed, Stop> {
        let observed = self
            .command
            .invoke(scope, &self.root(), finder, &self.launcher()?)?;
        self.unless_cut_short(observed.exit)?;
        // A short run may rightly find that the command's own filter leaves nothing.
        let is_filtered_out =
            !scope.skip.is_empty() && observed.expected.as_ref().is_some_and(BTreeSet::is_empty);
        match &observed.unreadable {
            Some(error) => Err(Stop::Unusable(in_a_line(error))),
            None if observed.results.is_empty() && !is_filtered_out => {
                Err(Stop::Unusable(format!(
                    "the command ended with code {}, and reported no test",
                    observed.exit.code
                )))
            }
            None => Ok(observed),
        }
    }

    fn unless_cut_short(&self, exit: Exit) -> Result<Exit, Stop> {
        if exit.timed_out {
            let limit = humantime::format_duration(self.plan.time_limit);
            return Err(Stop::Unusable(format!(
                "stopped at the time limit of {limit}"
            )));
        }
        if exit.interrupted {
            Err(Stop::Interrupted)
        } else {
            Ok(exit)
        }
    }

    fn root(&self) -> PathBuf {
        self.worktree.top().join(&self.project.suite.root)
    }

    fn launcher(&self) -> Result<Launcher> {
        let checkout = self.project.repo.top();
        // An editable install leads to the user's checkout, and these come before it.
        let own = [self.root().join("src"), self.root()]
            .into_iter()
            .filter(|folder| folder.exists());
        let inherited = env::var_os("PYTHONPATH").filter(|paths| !paths.is_empty());
        let inherited = inherited.iter().flat_map(env::split_paths).map(|path| {
            let moved = path
                .strip_prefix(checkout)
                .map(|rest| self.worktree.top().join(rest));
            moved.ok().filter(|moved| moved.exists()).unwrap_or(path)
        });
        let paths = env::join_paths(own.chain(inherited)).into_diagnostic()?;
        let log = File::create(&self.log).into_diagnostic()?;
        Ok(Launcher::unattended(log, self.plan.time_limit)
            .with_env("PYTHONPATH", paths)
            // Python takes a file of the same size and second for the one that it has compiled.
            .with_env("PYTHONDONTWRITEBYTECODE", OsString::from("1"))
            .with_env(CHECKOUT_VARIABLE, checkout.into()))
    }
}
