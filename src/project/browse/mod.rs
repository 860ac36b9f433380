//! Read-only views of a project's tests and revisions, for people to look through.

mod diff;
mod revisions;
mod suite;
mod test;

use std::{num::NonZeroUsize, time::SystemTime};

use miette::Result;
use serde::{Deserialize, Serialize};

pub use diff::{FileView, Line, LineCount, LineKind};
pub use revisions::{Actual, LogEntry, RevisionView};
pub use suite::TestRow;
pub use test::{Mover, PastOutcome, TestView};

use super::{Project, rfc3339};
use crate::{
    history::{Piece, Step, TestNo},
    id::CommitId,
    select::Prediction,
};

const PAGE_SIZE: usize = 50;

/// Which part of a list is wanted.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    /// Words that an entry must all hold, in any case.
    pub q: String,
    /// From 1.
    pub page: Option<NonZeroUsize>,
}

#[derive(Debug, Serialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub page: usize,
    pub pages: usize,
    /// The entries on all pages.
    pub total: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct CommitView {
    pub id: CommitId,
    pub subject: String,
    pub author: String,
    #[serde(serialize_with = "rfc3339")]
    pub time: SystemTime,
}

/// What a step of history showed of a test that ran in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Seen {
    Changed,
    Flaky,
    Edited,
    /// It failed, as it had before.
    Failing,
    Same,
}

impl Search {
    fn matcher(&self) -> impl Fn(&str) -> bool + Sync {
        let words = Vec::from_iter(self.q.split_whitespace().map(str::to_lowercase));
        move |text| {
            words.is_empty() || {
                let text = text.to_lowercase();
                words.iter().all(|word| text.contains(word))
            }
        }
    }

    fn page_of<T>(&self, all: Vec<T>) -> Page<T> {
        let (page, total) = (self.page.map_or(1, usize::from), all.len());
        let rest = all.into_iter().skip((page - 1).saturating_mul(PAGE_SIZE));
        Page {
            items: rest.take(PAGE_SIZE).collect(),
            page,
            pages: total.div_ceil(PAGE_SIZE).max(1),
            total,
        }
    }
}

impl Seen {
    /// `is_snapshot` says that every commit of the mainline counts as a run of the test.
    fn in_step(step: &Step, test: TestNo, is_snapshot: bool) -> Option<Self> {
        let runs = || step.runs.iter();
        let ran = (is_snapshot && step.is_on_mainline()) || runs().any(|r| r.ran.contains(test));
        if step.flaky.contains(test) {
            Some(Self::Flaky)
        } else if step.has_changed(test) {
            Some(Self::Changed)
        } else if !ran {
            None
        } else if step.has_edited(test) {
            Some(Self::Edited)
        } else if runs().any(|run| run.failed.contains(test)) {
            Some(Self::Failing)
        } else {
            Some(Self::Same)
        }
    }
}

impl Project {
    pub fn commit(&self, revision: &str) -> Result<CommitView> {
        self.commit_view(&self.repo.resolve(revision)?)
    }

    /// A line for a POSIX shell that runs the selected tests, if the suite's runner is known.
    pub fn command_for(&self, prediction: &Prediction) -> Result<Option<String>> {
        let tests = Vec::from_iter(prediction.selected().map(|test| test.id.clone()));
        let commit = prediction.commit.as_ref().or(prediction.base.as_ref());
        let Some(commit) = commit.filter(|_| !tests.is_empty()) else {
            return Ok(None);
        };
        let runner = self.finder(commit)?.runner();
        Ok(runner.map(|runner| runner.command_line(&tests)))
    }

    fn commit_view(&self, id: &CommitId) -> Result<CommitView> {
        let info = self.repo.commit_info(id)?;
        Ok(CommitView {
            id: id.clone(),
            subject: info.subject,
            author: info.author,
            time: info.time,
        })
    }
}

fn has_snapshot(pieces: &[Piece]) -> bool {
    pieces.iter().any(|piece| piece.is_expected_output)
}
