//! One request to a runner, and its answer.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process,
};

use miette::{IntoDiagnostic, Result, WrapErr};

use super::{Command, Exit, Launcher, process_in};
use crate::id::TestId;

/// How many bytes of arguments to add at most, well inside what the system allows.
pub(super) const ARGUMENT_BYTES: usize = if cfg!(windows) { 24_000 } else { 400_000 };

/// Which tests to run.
#[derive(Clone, Default)]
pub struct Scope {
    /// The tests to leave out. With none, the command gets nothing but the request for a report.
    pub skip: BTreeSet<TestId>,
    /// The other tests that are known.
    pub keep: BTreeSet<TestId>,
    /// Files that the change edits, from the root.
    pub edited: Vec<String>,
    /// Test files that need not even load, from the root.
    pub unneeded: Vec<String>,
    /// Tests that are not known are another shard's.
    pub only_known: bool,
}

impl Scope {
    pub(super) fn leaves_out(&self, test: &TestId) -> bool {
        self.skip.contains(test) || self.only_known && !self.keep.contains(test)
    }

    /// Runners leave out whole functions, so none is left out of which a parameter is kept.
    pub fn by_function(&self) -> Self {
        let mut scope = self.clone();
        for function in self.keep.iter().filter_map(TestId::function) {
            scope.skip.remove(function);
            scope.keep.insert(function.into());
        }
        scope
    }
}

pub struct Job<'a> {
    pub command: &'a Command,
    /// Where the command starts.
    pub folder: &'a Path,
    /// The suite's root, from which ids spell their paths.
    pub root: &'a Path,
    /// An empty folder, which lasts until the reports have been read.
    pub scratch: &'a Path,
    pub scope: &'a Scope,
    pub launcher: &'a Launcher,
}

#[derive(Default)]
pub struct Ran {
    pub exit: Exit,
    /// The reports of this very invocation. Some may be missing.
    pub reports: Vec<PathBuf>,
    /// What the runner set out to run after the user's own filters and ours, where it tells.
    pub expected: Option<Vec<TestId>>,
    /// What the command would run with nothing left out, where the runner tells. Shards compare it.
    pub listed: Option<Vec<TestId>>,
    /// The user's filter may have run only part of a test, so a pass says too little.
    pub partial: bool,
}

impl From<Exit> for Ran {
    fn from(exit: Exit) -> Self {
        Self {
            exit,
            ..Self::default()
        }
    }
}

/// An outcome that testcast has read itself, from a runner that writes no report.
#[derive(serde::Serialize)]
pub(super) struct Row {
    pub test: TestId,
    pub status: Status,
    pub seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Pass,
    Fail,
    Skip,
    Flaky,
}

impl Job<'_> {
    pub fn is_narrowed(&self) -> bool {
        !self.scope.skip.is_empty()
    }

    /// For where the runner can't be asked for a report. A full run goes ahead without one, and
    /// a narrowed run accounts for nothing, which calls for a full one.
    pub fn run_unreported(&self) -> Result<Ran> {
        match self.is_narrowed() {
            true => Ok(Ran::default()),
            false => self.run(self.command).map(Ran::from),
        }
    }

    pub(super) fn run(&self, command: &Command) -> Result<Exit> {
        self.launcher.run(self.process(command))
    }

    pub(super) fn watch(
        &self,
        command: &Command,
        show: impl FnMut(String) -> Option<String>,
    ) -> Result<Exit> {
        self.launcher.watch(self.process(command), show)
    }

    /// Runs the command for the lines of JSON that it prints, and shows the user the others.
    pub(super) fn ask(&self, command: &Command) -> Result<(Exit, Vec<serde_json::Value>)> {
        let mut answers = Vec::new();
        let exit = self.watch(command, |line| match serde_json::from_str(&line) {
            Ok(answer @ serde_json::Value::Object(_)) => {
                answers.push(answer);
                None
            }
            _ => Some(line),
        })?;
        Ok((exit, answers))
    }

    pub(super) fn process(&self, command: &Command) -> process::Command {
        let mut words = command.words();
        let program = words.next().map_or("", String::as_str);
        let mut process = process_in(self.folder, program);
        process.args(words);
        process
    }

    /// The path of a file in the scratch folder, as an argument.
    pub(super) fn path(&self, name: &str) -> String {
        self.scratch.join(name).display().to_string()
    }

    /// Writes a file in the scratch folder, and gives its path.
    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<String> {
        let path = self.path(name);
        let written = fs::write(&path, content).into_diagnostic();
        written.wrap_err_with(|| format!("can't write {path}"))?;
        Ok(path)
    }

    /// Writes a script that the runner will load, and beside it `job.json`, which it reads.
    pub(super) fn install(&self, name: &str, script: &str) -> Result<String> {
        let job = serde_json::json!({
            "root": self.root.to_string_lossy(),
            "skip": self.scope.skip,
            "keep": self.scope.keep,
            "only": self.scope.only_known,
            "edited": self.scope.edited,
            "unneeded": self.scope.unneeded,
        });
        self.write("job.json", job.to_string())?;
        self.write(name, script)
    }

    /// The tests that such a script has named in a file.
    pub(super) fn tests_in(&self, name: &str) -> Option<Vec<TestId>> {
        serde_json::from_slice(&fs::read(self.path(name)).ok()?).ok()
    }

    /// Writes outcomes as a CSV report.
    pub(super) fn report(&self, rows: &[Row]) -> Result<Vec<PathBuf>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let mut table = csv::Writer::from_writer(Vec::new());
        rows.iter()
            .try_for_each(|row| table.serialize(row))
            .into_diagnostic()?;
        let path = self.write("report.csv", table.into_inner().into_diagnostic()?)?;
        Ok(vec![path.into()])
    }
}

/// As many of the names as `limit` bytes hold. Tests whose exclusion does not fit will run.
pub(super) fn that_fit<T: AsRef<str>>(
    names: impl Iterator<Item = T>,
    limit: usize,
) -> impl Iterator<Item = T> {
    // Each has an option before it, and the system keeps a pointer to both.
    const OVERHEAD: usize = 32;
    let mut bytes = 0;
    names.take_while(move |name| {
        bytes += name.as_ref().len() + OVERHEAD;
        bytes <= limit.min(ARGUMENT_BYTES)
    })
}
