//! Running the user's command once, and reading what that very invocation reports.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use miette::{IntoDiagnostic, Report, Result, WrapErr};

use super::{fold, in_a_line};
use crate::{
    history::Finder,
    id::TestId,
    results::{self, Case, Outcome},
    runner::{self, Command, Exit, Job, Launcher, Runner, Scope},
    store::TestResult,
};

/// A command with no filter may lack this share of the known tests and still be a full run, since
/// some tests exist only on another platform or with another feature.
pub(super) const CONDITIONAL_SHARE: f64 = 0.1;

/// A command that runs tests.
#[derive(Clone, Debug, Default)]
pub struct TestCommand {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// Where it starts.
    pub folder: PathBuf,
    /// Files, folders or globs of the reports that it writes, in place of those of its runner.
    pub reports: Vec<PathBuf>,
}

/// What came of one invocation.
pub(super) struct Observed {
    pub exit: Exit,
    /// Sorted by test.
    pub results: Vec<TestResult>,
    /// A test failed, or a file or package of them did not load.
    pub has_failure: bool,
    /// The tests that the runner set out to run, where it tells.
    pub expected: Option<BTreeSet<TestId>>,
    /// The tests that it found before any were left out, where it tells.
    pub listed: Option<BTreeSet<TestId>>,
    /// Why the reports could not be read.
    pub unreadable: Option<Report>,
}

impl Observed {
    pub fn outcome(&self, test: &TestId) -> Option<Outcome> {
        let find = |id: &str| {
            let results = &self.results;
            results
                .binary_search_by(|result| result.test.as_str().cmp(id))
                .ok()
        };
        let at = find(test.as_str()).or_else(|| find(test.function()?))?;
        Some(self.results[at].outcome)
    }

    /// Those of the tests that the reports don't mention.
    pub fn missing<'a>(&self, tests: impl IntoIterator<Item = &'a TestId>) -> Vec<&'a TestId> {
        let tests = tests.into_iter();
        tests.filter(|test| self.outcome(test).is_none()).collect()
    }

    /// Why this narrowed run can't stand for the command, if so.
    pub fn doubt(&self, selected: &BTreeSet<TestId>) -> Option<String> {
        // A red run stays red: a second one could only hide a flaky failure.
        if self.exit.is_cut_short() || self.has_failure && !self.exit.is_success() {
            return None;
        }
        if let Some(error) = &self.unreadable {
            return Some(in_a_line(error));
        }
        if self.missing(selected).len() == selected.len() {
            return Some("none of the selected tests ran".to_owned());
        }
        if let Some(test) = self
            .missing(self.expected.as_ref().unwrap_or(selected))
            .first()
        {
            return Some(format!("{test} was selected, and is not in the report"));
        }
        // As when a threshold of coverage is missed, which a selection is bound to do.
        (!self.exit.is_success()).then(|| "the command failed, and no test did".to_owned())
    }

    /// Whether nothing, neither a filter nor an early stop, kept tests from running.
    pub fn is_full(&self, command: &TestCommand, known: &BTreeSet<TestId>) -> bool {
        let has_stopped = !self.missing(self.expected.iter().flatten()).is_empty();
        let has_run = self
            .results
            .iter()
            .any(|result| result.outcome != Outcome::Skip);
        let allowed = match command.is_filtered() {
            // With no tests known, nothing shows that the filter took them all.
            true if known.is_empty() => return false,
            true => 0.0,
            false => CONDITIONAL_SHARE * known.len() as f64,
        };
        has_run && !has_stopped && self.missing(known).len() as f64 <= allowed
    }
}

impl TestCommand {
    pub fn runner(&self) -> Option<(&'static dyn Runner, Command)> {
        runner::recognise(&self.words, &self.folder)
    }

    /// Whether it has an option with which a user runs only some tests.
    pub(super) fn is_filtered(&self) -> bool {
        self.runner()
            .is_some_and(|(runner, words)| words.has(runner.filters()))
    }

    /// Runs the command as it stands, for when nothing can be learned from it.
    pub fn run_blind(&self, launcher: &Launcher) -> Result<Exit> {
        let job = Job {
            command: &Command::opaque(&self.words),
            folder: &self.folder,
            root: &self.folder,
            scratch: &self.folder,
            scope: &Scope::default(),
            launcher,
        };
        Ok(job.run_unreported()?.exit)
    }

    /// Runs the tests in `scope` of the suite whose root is the folder `root`.
    pub(super) fn invoke(
        &self,
        scope: &Scope,
        root: &Path,
        finder: &Finder,
        launcher: &Launcher,
    ) -> Result<Observed> {
        let scratch = tempfile::Builder::new().prefix("testcast-").tempdir();
        let scratch = scratch
            .into_diagnostic()
            .wrap_err("can't make a scratch folder")?;
        // The file system's clock, since it is compared with that of the reports.
        let started = modified(scratch.path());
        let (runner, command) = self.runner().unzip();
        let job = Job {
            command: &command.unwrap_or_else(|| Command::opaque(&self.words)),
            folder: &self.folder,
            root,
            scratch: scratch.path(),
            scope: &scope.by_function(),
            launcher,
        };
        let mut ran = runner.map_or_else(|| job.run_unreported(), |runner| runner.run(&job))?;
        ran.reports.retain(|report| report.exists());
        let is_named = !self.reports.is_empty();
        if is_named {
            ran.reports = self
                .reports
                .iter()
                .map(|report| self.folder.join(report))
                .collect();
        }
        let (mut cases, unreadable) = match results::read(&ran.reports) {
            Ok(report) => (report.cases, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        if is_named {
            let reports = BTreeSet::from_iter(cases.iter().map(|case| case.report.clone()));
            let stale = BTreeSet::from_iter(
                reports
                    .into_iter()
                    .filter(|report| modified(report) < started),
            );
            cases.retain(|case| !stale.contains(&case.report));
        }

        let mut results = results_of(&cases, scope, finder);
        for result in results
            .iter_mut()
            .filter(|result| ran.partial && result.outcome == Outcome::Pass)
        {
            result.outcome = Outcome::Skip;
        }
        Ok(Observed {
            exit: ran.exit,
            results,
            has_failure: cases
                .iter()
                .any(|case| case.outcome == Outcome::Fail && !is_of_the_build(case)),
            expected: ran.expected.map(|tests| {
                tests
                    .into_iter()
                    .map(|test| adopted(test, finder).0)
                    .collect()
            }),
            listed: ran.listed.map(BTreeSet::from_iter),
            unreadable,
        })
    }
}

fn modified(path: &Path) -> Option<std::time::SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).ok()
}

/// A failure that no test, file or package is named for.
fn is_of_the_build(case: &Case) -> bool {
    case.id.is_none() && case.suite.is_empty() && case.class.is_empty() && case.name.is_empty()
}

/// The suite's test for a runner's id, and its file.
fn adopted(test: TestId, finder: &Finder) -> (TestId, Option<String>) {
    let file = finder.file_of(&test);
    let by_pattern = file.as_deref().and_then(|file| finder.pattern_id(file));
    (by_pattern.unwrap_or(test), file)
}

/// A file or package that did not load is no test: it fails the known tests that are in it.
fn results_of(cases: &[Case], scope: &Scope, finder: &Finder) -> Vec<TestResult> {
    let is_group = |case: &&Case| match &case.id {
        Some(test) => test.as_str().ends_with("::"),
        None => case.name.is_empty() && !scope.keep.contains(&finder.identify(case).0),
    };
    let (groups, singles): (Vec<_>, Vec<_>) = cases.iter().partition(is_group);
    let mut results = fold(singles, |case| {
        let (test, file) = finder.identify(case);
        let (test, own_file) = adopted(test, finder);
        (test, file.or(own_file))
    });
    for group in groups
        .into_iter()
        .filter(|group| group.outcome == Outcome::Fail)
    {
        let name = finder.identify(group).0;
        let name = name.as_str().trim_end_matches(':');
        let is_member = |test: &&TestId| {
            let rest = test.as_str().strip_prefix(name);
            // A Go package does not hold those below it, as a folder of Python files does.
            let separators: &[_] = if group.id.is_some() {
                &["::", "/"]
            } else {
                &["::", " "]
            };
            rest.is_some_and(|rest| {
                rest.is_empty() || separators.iter().any(|start| rest.starts_with(start))
            })
        };
        // A file that does not load fails its skipped tests too. A binary that crashes may not.
        let skipped = scope.skip.iter().filter(|_| group.id.is_some());
        results.extend(
            scope
                .keep
                .iter()
                .chain(skipped)
                .filter(is_member)
                .map(|test| TestResult {
                    test: test.clone(),
                    outcome: Outcome::Fail,
                    file: finder.file_of(test),
                    seconds: None,
                    detail: None,
                }),
        );
    }
    // The sort is stable, so a test's own outcome comes before its group's, and stays.
    results.sort_by(|a, b| a.test.cmp(&b.test));
    results.dedup_by(|a, b| a.test == b.test);
    results
}
