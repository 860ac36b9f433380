//! The runs of one past commit.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use miette::{Result, miette};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Backfilling,
    replay::Replay,
    sandbox::{Sandbox, Stop},
};
use crate::{
    change::Target,
    history::{Finder, Role},
    id::{BlobId, CommitId, TestId},
    project::{Project, invoke::Observed},
    results::Outcome,
    runner::{Scope, inside},
    store::{Run, TestResult},
};

/// With no full run, this many other tests run beside a failure. A model learns from the contrast,
/// and a test that did not run can't be taken to pass.
const CONTRAST: usize = 200;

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
    pub sandbox: Sandbox<'a>,
    /// The tests in the version of each file that was read last.
    parsed: HashMap<String, (BlobId, Vec<TestId>)>,
}

impl<'a> Trial<'a> {
    pub fn new(project: &'a Project, plan: &'a Backfilling, tip: &CommitId) -> Result<Self> {
        Ok(Self {
            finder: project.finder(tip)?,
            sandbox: Sandbox::new(project, plan, tip)?,
            parsed: HashMap::new(),
            project,
            plan,
        })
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
            self.sandbox.prepare(commit, None)?;
            let observed = self.invoke(&everything)?;
            let full = observed.is_full(&self.sandbox.command, &everything.keep);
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
        let obstacle = self
            .project
            .obstacle(&self.sandbox.command, &edited, &self.finder);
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

        self.sandbox.prepare(commit, Some(&replay))?;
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
        self.sandbox.prepare(parent, None)?;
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

    fn invoke(&self, scope: &Scope) -> Result<Observed, Stop> {
        self.sandbox.invoke(scope, &self.finder)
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
}
