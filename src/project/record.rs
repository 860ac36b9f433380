//! From the cases of a report to runs in the store.

use std::{collections::BTreeMap, fs, path::PathBuf};

use miette::{Result, WrapErr, bail};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Project;
use crate::{
    change::{FileDiff, Kind, Revision, Target},
    history::Finder,
    id::{CommitId, RunId, TestId},
    results::{Case, Report},
    store::{Run, TestResult},
};

/// What is known of a run beyond its report.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    /// The revision that was tested. By default it is the working tree.
    pub rev: Option<String>,
    pub base: Option<String>,
    pub env: BTreeMap<String, String>,
    /// Only some of the tests were meant to run.
    pub partial: bool,
}

/// One result for each test, sorted by test, from cases and the ids and files given to them.
pub fn fold<'a>(
    cases: impl IntoIterator<Item = &'a Case>,
    identify: impl Fn(&Case) -> (TestId, Option<String>),
) -> Vec<TestResult> {
    let mut results = Vec::from_iter(cases.into_iter().map(|case| {
        let (test, file) = identify(case);
        TestResult {
            test,
            file,
            outcome: case.outcome,
            seconds: case.seconds,
            detail: case.detail,
        }
    }));
    results.sort_by(|a, b| a.test.cmp(&b.test));
    results.dedup_by(|part, whole| {
        let is_part = part.test == whole.test;
        if is_part {
            whole.outcome = whole.outcome.and(part.outcome);
            whole.file = whole.file.take().or(part.file.take());
            whole.seconds = [whole.seconds, part.seconds]
                .into_iter()
                .flatten()
                .reduce(|a, b| a + b);
            // A sum does not depend on the order of the reports.
            whole.detail = [whole.detail, part.detail]
                .into_iter()
                .flatten()
                .reduce(u64::wrapping_add);
        }
        is_part
    });
    results
}

impl Project {
    /// The finder of a commit, or of `HEAD` for a tree with uncommitted edits.
    pub fn finder_at(&self, commit: Option<&CommitId>) -> Result<Finder> {
        match commit {
            Some(commit) => self.finder(commit),
            None => self.finder(&self.repo.resolve("HEAD")?),
        }
    }

    /// The full run in which `cases` came of testing `target`. Nothing is written.
    pub fn run_of<'a>(
        &self,
        cases: impl IntoIterator<Item = &'a Case>,
        target: &Target,
    ) -> Result<Run> {
        let finder = self.finder_at(target.commit.as_ref())?;
        let results = fold(cases, |case| finder.identify(case));
        Ok(self.run_of_change(target, &finder).with_results(results))
    }

    /// A full run of `target` that has no results yet.
    pub(super) fn run_of_change(&self, target: &Target, finder: &Finder) -> Run {
        let (change, edited) = self.summarise(target, finder);
        Run {
            commit: target.commit.clone(),
            base: target.base.clone(),
            topic: target.topic.clone(),
            change,
            edited,
            ..Run::default()
        }
    }

    /// The runs of a report: one, or one for each commit that it names. Nothing is written.
    pub fn runs_of(&self, report: &Report, recording: &Recording) -> Result<Vec<Run>> {
        let mut base = recording.base.as_deref();
        let (named, unnamed): (Vec<_>, Vec<_>) =
            report.cases.iter().partition(|case| case.commit.is_some());
        if unnamed.is_empty() && !named.is_empty() && recording.rev.is_some() {
            bail!(help = "leave out --rev", "the report names its own commits");
        }
        let mut targets = Vec::new();
        if !unnamed.is_empty() {
            let target = match &recording.rev {
                Some(rev) => self
                    .repo
                    .target(Revision::Commit(rev.clone()), base, &self.config)?,
                None => self.tested_tree(&report.files, base)?,
            };
            targets.push((target, unnamed));
        }
        let commits = self.by_commit(named)?;
        for (index, (commit, cases)) in commits.iter().enumerate() {
            if index > 0 {
                let previous = &commits[index - 1].0;
                base = self
                    .is_ancestor(previous, commit)
                    .then_some(previous.as_str());
            }
            let revision = Revision::Commit(commit.to_string());
            targets.push((
                self.repo.target(revision, base, &self.config)?,
                cases.clone(),
            ));
        }
        let runs = targets.into_par_iter().map(|(target, cases)| {
            Ok(Run {
                env: recording.env.clone(),
                full: !recording.partial,
                ..self.run_of(cases, &target)?
            })
        });
        let mut runs = runs.collect::<Result<Vec<_>>>()?;
        self.mark_listed(&mut runs);
        Ok(runs)
    }

    /// Writes runs to the store, in order. Writing one again changes nothing.
    pub fn record(&self, runs: &[Run]) -> Result<Vec<RunId>> {
        if runs.is_empty() || runs.iter().any(|run| run.outcomes.is_empty()) {
            bail!(
                help = "check the runner's filter, and that it ran",
                "there are no results to record"
            );
        }
        runs.iter().map(|run| self.store.write(run)).collect()
    }

    /// The working tree, less the `reports` that testing it left behind.
    pub fn tested_tree(&self, reports: &[PathBuf], base: Option<&str>) -> Result<Target> {
        let reports = FxHashSet::from_iter(reports.iter().flat_map(fs::canonicalize));
        let is_report = |file: &FileDiff| {
            let path = self.repo.top().join(&file.path);
            file.kind == Kind::Added
                && path
                    .canonicalize()
                    .is_ok_and(|path| reports.contains(&path))
        };
        let edits = self.repo.diff_working_tree(&self.repo.resolve("HEAD")?)?;
        if edits.files.iter().all(is_report) {
            return self
                .repo
                .target(Revision::Commit("HEAD".to_owned()), base, &self.config);
        }
        let mut target = self
            .repo
            .target(Revision::WorkingTree, base, &self.config)?;
        target.diff.files.retain(|file| !is_report(file));
        Ok(target)
    }

    /// Cases by the commit that they name, oldest first if they come in either order.
    fn by_commit<'a>(&self, cases: Vec<&'a Case>) -> Result<Vec<(CommitId, Vec<&'a Case>)>> {
        let mut groups: Vec<(CommitId, Vec<&Case>)> = Vec::new();
        // A commit may be spelled in several ways.
        let mut by_spelling = FxHashMap::default();
        let mut by_id = FxHashMap::default();
        for case in cases {
            let rev = case.commit.as_deref().unwrap_or_default();
            if !by_spelling.contains_key(rev) {
                let commit = (self.repo.resolve(rev)).wrap_err_with(|| {
                    format!("{} names a commit that is not here", case.report.display())
                })?;
                let index = *by_id.entry(commit.clone()).or_insert_with(|| {
                    groups.push((commit, Vec::new()));
                    groups.len() - 1
                });
                by_spelling.insert(rev, index);
            }
            groups[by_spelling[rev]].1.push(case);
        }
        if let [(first, _), .., (last, _)] = &groups[..]
            && self.is_ancestor(last, first)
        {
            groups.reverse();
        }
        Ok(groups)
    }

    fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> bool {
        self.repo.merge_base(older, newer).as_ref() == Some(older)
    }
}
