//! The log, and one revision with what really happened in it.

use std::collections::BTreeMap;

use miette::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::{CommitView, FileView, Page, Search, Seen, has_snapshot};
use crate::{
    change::Target,
    history::{Env, Step, TestNo, Timeline},
    id::{CommitId, TestId},
    progress::Silent,
    project::Project,
};

/// What history knows of each test that ran.
pub type Actual = BTreeMap<TestId, Seen>;

#[derive(Debug, Serialize)]
pub struct LogEntry {
    #[serde(flatten)]
    pub commit: CommitView,
    pub on_mainline: bool,
    /// The number of tests that changed; `None` where there are no results.
    pub changed: Option<usize>,
}

#[derive(Debug, Serialize)]
pub struct RevisionView {
    pub commit: CommitView,
    pub base: Option<CommitId>,
    pub files: Vec<FileView>,
    /// The files past the limit on how many are shown.
    pub more_files: usize,
    /// `None` where there are no results.
    pub actual: Option<Actual>,
    /// What those results are compared with, which for a nightly run is an older commit than `base`.
    pub actual_base: Option<CommitId>,
}

impl Project {
    /// The mainline's commits and those of branches with runs, newest first.
    pub fn browse_log(&self, search: &Search) -> Result<Page<LogEntry>> {
        let history = self.history(&Silent)?;
        let timeline = Timeline::new(&history.index, &Env::new());
        let matches = search.matcher();
        let entries = timeline.steps.par_iter().rev().filter_map(|step| {
            let commit = self.commit_view(step.commit?).ok()?;
            let text = format!("{} {} {}", commit.id, commit.author, commit.subject);
            matches(&text).then(|| LogEntry {
                commit,
                on_mainline: step.is_on_mainline(),
                changed: self.has_results(step).then_some(step.changed.len()),
            })
        });
        Ok(search.page_of(entries.collect()))
    }

    /// `None` for a target that is no commit.
    pub fn browse_revision(&self, target: &Target) -> Result<Option<RevisionView>> {
        let Some(commit) = &target.commit else {
            return Ok(None);
        };
        let history = self.history(&Silent)?;
        let timeline = Timeline::new(&history.index, &Env::new());
        let step = (timeline.steps.iter())
            .rfind(|step| step.commit == Some(commit))
            .filter(|step| self.has_results(step));
        let actual = step.map(|step| {
            let seen = (0..timeline.register.len() as TestNo).filter_map(|test| {
                let id = timeline.register.id(test);
                let is_snapshot = has_snapshot(history.index.catalogue.pieces(id));
                Some((id.clone(), Seen::in_step(step, test, is_snapshot)?))
            });
            seen.collect()
        });
        let files = self.file_views(&target.diff, self.reader(&history.finder));
        Ok(Some(RevisionView {
            commit: self.commit_view(commit)?,
            base: target.base.clone(),
            more_files: target.diff.files.len() - files.len(),
            files,
            actual,
            actual_base: step.and_then(|step| step.base.cloned()),
        }))
    }

    fn has_results(&self, step: &Step) -> bool {
        let is_snapshot = self.suite.snapshot_pattern.is_some() && step.base.is_some();
        !step.runs.is_empty() || is_snapshot
    }
}
