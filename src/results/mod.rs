//! What tests did, from the reports that runners write.
//!
//! A report is a list of cases, named as its runner names them. Turning those names into test
//! ids needs the repository, so it is left to a later stage.

mod files;
mod format;
pub(crate) mod json;
pub mod resultcloud;
pub(crate) mod source;
pub(crate) mod xml;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use itertools::Itertools;
use miette::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::id::TestId;

/// What became of a test in one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Pass,
    Fail,
    Skip,
    /// Failed, then passed on a retry.
    Flaky,
    /// As in the run before. ResultCloud tells no more than this.
    Same,
    /// Not as in the run before. ResultCloud tells no more than this.
    Changed,
}

impl Outcome {
    /// The outcome of a test with two parts, such as parameters: the worse of theirs.
    pub fn and(self, other: Self) -> Self {
        std::cmp::max_by_key(self, other, |outcome| match outcome {
            Self::Skip => 0,
            Self::Same => 1,
            Self::Pass => 2,
            Self::Changed => 3,
            Self::Flaky => 4,
            Self::Fail => 5,
        })
    }
}

/// One entry of a report. Several may belong to one test.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// The test's id, where the report states it outright.
    pub id: Option<TestId>,
    /// The innermost group around the case: a JUnit suite, a Go package, a test binary.
    pub suite: String,
    pub class: String,
    /// Empty for a failure of a whole suite, such as a package that did not build.
    pub name: String,
    /// The test's source as the report spells it, which may be absolute.
    pub file: Option<String>,
    /// The file that the case was read from.
    pub report: Arc<Path>,
    pub outcome: Outcome,
    pub seconds: Option<f32>,
    /// A digest of sub-results, which can change while the outcome stays.
    pub detail: Option<u64>,
    /// The revision that was tested, in a report of many runs.
    pub commit: Option<String>,
}

impl Case {
    /// A case with no names yet.
    pub fn new(report: Arc<Path>, outcome: Outcome) -> Self {
        Self {
            id: None,
            suite: String::new(),
            class: String::new(),
            name: String::new(),
            file: None,
            report,
            outcome,
            seconds: None,
            detail: None,
            commit: None,
        }
    }

    /// The id of a case that no runner claims.
    pub fn plain_id(&self) -> TestId {
        self.id.clone().unwrap_or_else(|| {
            let group = [&self.class, &self.suite]
                .into_iter()
                .find(|name| !name.is_empty());
            let name = Some(&self.name).filter(|name| !name.is_empty());
            match group.into_iter().chain(name).dedup().join("::") {
                id if id.is_empty() => "(whole suite)".into(),
                id => id.into(),
            }
        })
    }
}

/// The content of one or more report files.
///
/// The counts are of results as they occur in the files, so each attempt of a retried test counts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub cases: Vec<Case>,
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    /// The files that were read.
    pub files: Vec<PathBuf>,
}

impl Report {
    fn count(&mut self, outcome: Outcome) {
        *match outcome {
            Outcome::Fail => &mut self.failed,
            Outcome::Skip => &mut self.skipped,
            _ => &mut self.passed,
        } += 1;
    }

    fn push(&mut self, case: Case) {
        self.count(case.outcome);
        self.cases.push(case);
    }
}

/// Reads files, folders and globs, and tells each file's format from its content.
///
/// A file that is named outright must be a report. In a folder or a glob, other files are passed
/// over, though there must be one report. A broken report is an error wherever it is.
pub fn read(paths_or_globs: &[PathBuf]) -> Result<Report> {
    let mut report = Report::default();
    let mut seen = files::Seen::default();
    for named in paths_or_globs {
        let mut found = false;
        for path in files::expand(named)? {
            found |= seen.once(&path, || {
                let is_report = format::read(source::Source::open(&path)?, &mut report)?;
                report.files.extend(is_report.then(|| path.clone()));
                Ok(is_report)
            })?;
        }
        if !found {
            let problem = match named.is_file() {
                true => "is not a test report",
                false => "holds no test report",
            };
            bail!(help = format::help(), "{} {problem}", named.display());
        }
    }
    Ok(report)
}
