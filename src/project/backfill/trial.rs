//! The runs of one past commit.

use std::{
    collections::{BTreeSet, HashMap},
    env,
    ffi::OsString,
    fs::File,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use miette::{IntoDiagnostic, Report, Result, miette};
use xxhash_rust::xxh3::xxh3_64;

use super::{Backfilling, replay::Replay, worktree::Worktree};
use crate::{
    change::Target,
    history::{Finder, Role},
    id::{BlobId, CommitId, TestId},
    project::{Project, TestCommand, in_a_line, invoke::Observed},
    results::Outcome,
    runner::{CHECKOUT_VARIABLE, Exit, Launcher, Scope, inside},
    store::{Run, TestResult},
};

/// With no full run, this many other tests run beside a failure. A model learns from the contrast,
/// and a test that did not run can't be taken to pass.
const CONTRAST: usize = 200;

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

pub struct Tested {
    pub runs: Vec<Run>,
    pub is_failing: bool,
}

/// The test files of a commit, each with its tests.
type Inventory = Vec<(String, Vec<TestId>)>;

pub struct Trial<'a> {
    project: &'a Project,
    plan: &'a Backfilling,
    finder: Finder,
    worktree: Worktree,
    /// The command as it runs in the worktree.
    command: TestCommand,
    log: PathBuf,
    /// The tests in the version of each file that was read last.
    parsed: HashMap<String, (BlobId, Vec<TestId>)>,
}

impl<'a> Trial<'a> {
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
            finder: project.finder(tip)?,
            log: project
                .store
                .local_folder()?
                .join(format!("backfill{}.log", shard.unwrap_or_default())),
            parsed: HashMap::new(),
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

    /// `None` if there was nothing to run.
    pub fn test(
        &mut self,
        commit: &CommitId,
        parent: Option<&CommitId>,
    ) -> Result<Option<Tested>, Stop> {
        let target = Target {
            base: parent.cloned(),
            commit: Some(commit.clone()),
            topic: None,
            diff: self.project.repo.diff(parent, commit)?,
        };
        let mut tested = Tested {
            runs: Vec::new(),
            is_failing: false,
        };
        let mut passed = Vec::new();
        if !self.plan.quick {
            let known = self
                .inventory(commit)?
                .into_iter()
                .flat_map(|(_, tests)| tests)
                .collect();
            let everything = Scope {
                keep: known,
                ..Scope::default()
            };
            self.prepare(commit, None)?;
            let observed = self.invoke(&everything)?;
            let full = observed.is_full(&self.command, &everything.keep);
            passed.extend(
                observed
                    .results
                    .iter()
                    .filter(|result| result.outcome == Outcome::Pass)
                    .cloned(),
            );
            tested.runs.push(Run {
                full,
                ..self.run(&target, observed.results)
            });
        }

        let replay = Replay::of(&target.diff, self.project.reader(&self.finder));
        let Some(parent) =
            parent.filter(|_| !replay.edited.is_empty() && !replay.diff.files.is_empty())
        else {
            return Ok((!self.plan.quick).then_some(tested));
        };
        match self.replay(commit, parent, replay, passed) {
            Ok(None) if self.plan.quick => return Ok(None),
            Ok(None) => {}
            Ok(Some(replayed)) => {
                tested.is_failing = replayed.is_failing;
                tested.runs.extend(replayed.runs);
            }
            // Old tests often don't compile against new code, and the full run still stands.
            Err(Stop::Unusable(_)) if !self.plan.quick => {}
            Err(stop) => return Err(stop),
        }
        Ok(Some(tested))
    }

    /// Runs the parent's version of the edited tests. `passed` is from the commit's own full run.
    fn replay(
        &mut self,
        commit: &CommitId,
        parent: &CommitId,
        replay: Replay,
        passed: Vec<TestResult>,
    ) -> Result<Option<Tested>, Stop> {
        let inventory = self.inventory(parent)?;
        let known = || inventory.iter().flat_map(|(_, tests)| tests);
        let edited = self.only(
            &inventory,
            known().filter(|test| replay.edited.contains(*test)),
        );
        if edited.keep.is_empty() {
            return Ok(None);
        }
        let obstacle = self.project.obstacle(&self.command, &edited, &self.finder);
        if let Some(why) = obstacle
            .as_ref()
            .filter(|_| self.plan.quick && !edited.skip.is_empty())
        {
            return Err(miette!(
                help = "leave out --quick",
                "only full runs are possible: {why}"
            )
            .into());
        }
        let narrow = |scope: Scope| match obstacle {
            Some(_) => Scope {
                keep: scope.keep,
                ..Scope::default()
            },
            None => scope,
        };

        self.prepare(commit, Some(&replay))?;
        let mut results = self.invoke(&narrow(edited))?.results;
        let is_failure = |result: &&TestResult| result.outcome == Outcome::Fail;
        if !results.iter().any(|result| is_failure(&result)) {
            return Ok(Some(Tested {
                runs: Vec::new(),
                is_failing: false,
            }));
        }
        let ran = BTreeSet::from_iter(results.iter().map(|result| result.test.clone()));
        let is_other = |test: &TestId| !ran.contains(test) && !replay.edited.contains(test);
        // The commit leaves these tests as they were, so its own run speaks for them.
        results.extend(passed.into_iter().filter(|result| is_other(&result.test)));
        let lot = |test: &&TestId| xxh3_64(format!("{commit}{test}").as_bytes());
        let sample = self.only(
            &inventory,
            known()
                .filter(|test| is_other(test))
                .k_smallest_by_key(CONTRAST, lot),
        );
        if self.plan.quick && !sample.keep.is_empty() {
            results.extend(
                self.invoke(&sample)?
                    .results
                    .into_iter()
                    .filter(|result| is_other(&result.test)),
            );
        }

        let failed = self.only(
            &inventory,
            results.iter().filter(is_failure).map(|result| &result.test),
        );
        self.prepare(parent, None)?;
        let on_parent = self.invoke(&narrow(failed))?;
        results.retain(|result| {
            !is_failure(&result) || on_parent.outcome(&result.test) == Some(Outcome::Pass)
        });
        let is_failing = results.iter().any(|result| is_failure(&result));
        let target = Target {
            base: Some(parent.clone()),
            commit: None,
            topic: None,
            diff: replay.diff,
        };
        let runs = Vec::from_iter(is_failing.then(|| self.run(&target, results)));
        Ok(Some(Tested { runs, is_failing }))
    }

    fn run(&self, target: &Target, results: Vec<TestResult>) -> Run {
        let run = Run {
            env: self.plan.env.clone(),
            ..self.project.run_of_change(target, &self.finder)
        };
        run.with_results(results)
    }

    fn inventory(&mut self, commit: &CommitId) -> Result<Inventory> {
        let repo = &self.project.repo;
        let mut inventory = Vec::new();
        for file in repo.touched(None, commit)? {
            let tests = match (self.finder.role(&file.path), file.new) {
                (Role::Input(test), _) => vec![test],
                (Role::Holder, Some(blob)) => {
                    if self
                        .parsed
                        .get(&file.path)
                        .is_none_or(|(read, _)| *read != blob)
                    {
                        let found = self
                            .finder
                            .tests_in(&file.path, &repo.text(&blob).unwrap_or_default());
                        let tests = found.into_iter().map(|(test, _)| test).collect();
                        self.parsed.insert(file.path.clone(), (blob, tests));
                    }
                    self.parsed[&file.path].1.clone()
                }
                _ => continue,
            };
            inventory.push((file.path, tests));
        }
        Ok(inventory)
    }

    /// The scope in which just these tests run.
    fn only<'t>(&self, inventory: &Inventory, wanted: impl Iterator<Item = &'t TestId>) -> Scope {
        let mut scope = Scope {
            keep: wanted.cloned().collect(),
            ..Scope::default()
        };
        let holders = BTreeSet::from_iter(
            scope
                .keep
                .iter()
                .filter_map(|test| self.finder.file_of(test)),
        );
        for (path, tests) in inventory {
            scope.skip.extend(
                tests
                    .iter()
                    .filter(|test| !scope.keep.contains(*test))
                    .cloned(),
            );
            if !holders.contains(path) {
                scope
                    .unneeded
                    .extend(inside(&self.project.suite.root, path).map(str::to_owned));
            }
        }
        scope
    }

    fn prepare(&self, commit: &CommitId, replay: Option<&Replay>) -> Result<(), Stop> {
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

    fn invoke(&self, scope: &Scope) -> Result<Observed, Stop> {
        let observed = self
            .command
            .invoke(scope, &self.root(), &self.finder, &self.launcher()?)?;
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
