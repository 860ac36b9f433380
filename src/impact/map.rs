//! The map from files and functions to the tests that executed them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, fs,
    io::{ErrorKind, Write},
    path::Path,
};

use itertools::Itertools;
use miette::{IntoDiagnostic, Result, WrapErr};
use serde::{Deserialize, Serialize};

use crate::{
    change::Repo,
    config::DEFAULT_SUITE,
    id::{CommitId, TestId},
    store::write_whole,
};

/// Stands for a function's name in a file without a grammar.
pub(super) const WHOLE_FILE: &str = "(whole file)";

/// A suite's tests, each with the files that define it.
pub type Tests = BTreeMap<TestId, Vec<String>>;

/// A function, or a whole file where its language has no grammar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unit<'a> {
    pub file: &'a str,
    pub function: &'a str,
}

impl fmt::Display for Unit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.function {
            WHOLE_FILE => write!(f, "{}", self.file),
            function => write!(f, "{}:{function}", self.file),
        }
    }
}

/// The tests that depend on a function.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    /// Sorted.
    pub tests: Vec<TestId>,
    /// It ran on loading, or its result outlived a test, so that any test may depend on it.
    pub is_shared: bool,
}

impl Reach {
    pub(super) fn add(&mut self, test: &TestId) {
        // Tests mostly come in order.
        if self.tests.last().is_none_or(|last| last < test) {
            self.tests.push(test.clone());
        } else if let Err(place) = self.tests.binary_search(test) {
            self.tests.insert(place, test.clone());
        }
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        self.is_shared |= other.is_shared;
        other.tests.iter().for_each(|test| self.add(test));
    }

    pub(super) fn has(&self, test: &TestId) -> bool {
        self.tests.binary_search(test).is_ok()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Map {
    /// What was measured.
    pub(super) commit: CommitId,
    /// A digest of that commit's files, for a clone that lacks the commit.
    pub(super) content: String,
    /// Every measured file, with those of its functions that ran.
    pub(super) files: BTreeMap<String, BTreeMap<String, Reach>>,
    pub(super) tests: Tests,
    /// Tests that start other processes, which may run any code unseen.
    pub(super) opaque: BTreeSet<TestId>,
}

impl Map {
    /// The name of a suite's map, which lies at the top of the repository.
    pub fn file_name(suite: &str) -> String {
        match suite {
            DEFAULT_SUITE => "testcast.map".to_owned(),
            suite => format!("testcast.{suite}.map"),
        }
    }

    /// Whether the path is that of any suite's map.
    pub fn is_map(path: &str) -> bool {
        path.starts_with("testcast.") && path.ends_with(".map") && !path.contains('/')
    }

    /// The map that a commit holds.
    pub fn at(repo: &Repo, commit: &CommitId, suite: &str) -> Result<Option<Self>> {
        let name = Self::file_name(suite);
        let bytes = repo
            .blob_at(commit, &name)?
            .and_then(|blob| repo.bytes(&blob));
        bytes.map(|bytes| Self::parse(&name, &bytes)).transpose()
    }

    /// The map in a working tree, committed or not.
    pub fn load(top: &Path, suite: &str) -> Result<Option<Self>> {
        let name = Self::file_name(suite);
        match fs::read(top.join(&name)) {
            Ok(bytes) => Self::parse(&name, &bytes).map(Some),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error)
                .into_diagnostic()
                .wrap_err(format!("can't read {name}")),
        }
    }

    /// Replaces the map in a working tree, atomically.
    pub fn save(&self, top: &Path, suite: &str) -> Result<()> {
        let name = Self::file_name(suite);
        let text = self.to_string();
        write_whole(&top.join(&name), |file| file.write_all(text.as_bytes()))
            .into_diagnostic()
            .wrap_err(format!("can't write {name}"))
    }

    pub(super) fn new(commit: CommitId, content: String) -> Self {
        Self {
            commit,
            content,
            files: BTreeMap::new(),
            tests: Tests::new(),
            opaque: BTreeSet::new(),
        }
    }

    /// Whether the test was measured. Nothing can be said of one that was not, so it must run.
    pub fn knows(&self, test: &TestId) -> bool {
        self.tests.contains_key(test)
    }

    /// Whether the file was measured.
    pub fn has_file(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    pub(super) fn has_test_in(&self, path: &str) -> bool {
        self.tests.values().flatten().any(|file| file == path)
    }

    pub fn tests(&self) -> impl ExactSizeIterator<Item = &TestId> {
        self.tests.keys()
    }

    /// Every function that ran, in order.
    pub fn units(&self) -> impl Iterator<Item = (Unit<'_>, &Reach)> {
        self.files.iter().flat_map(|(file, functions)| {
            let functions = functions.iter();
            functions.map(move |(function, reach)| (Unit { file, function }, reach))
        })
    }

    /// The functions that a test executed, in order.
    pub fn covered_by(&self, test: &TestId) -> Vec<Unit<'_>> {
        let covered = self.units().filter(|(_, reach)| reach.has(test));
        covered.map(|(unit, _)| unit).collect()
    }

    pub(super) fn reach(&self, file: &str, function: &str) -> Option<&Reach> {
        self.files.get(file)?.get(function)
    }

    pub(super) fn reach_mut(&mut self, file: &str, function: &str) -> &mut Reach {
        let functions = self.files.entry(file.to_owned()).or_default();
        functions.entry(function.to_owned()).or_default()
    }

    /// The tests that executed any function of a file, with repeats.
    pub(super) fn users_of(&self, file: &str) -> impl Iterator<Item = &TestId> + use<'_> {
        let functions = self.files.get(file).into_iter().flat_map(BTreeMap::values);
        functions.flat_map(|reach| &reach.tests)
    }

    /// The tests that each file defines.
    pub(super) fn homes(&self) -> BTreeMap<&str, Vec<&TestId>> {
        let pairs = self
            .tests
            .iter()
            .flat_map(|(test, files)| files.iter().map(move |file| (file.as_str(), test)));
        pairs.into_group_map().into_iter().collect()
    }

    /// Drops every other test's entries.
    pub(super) fn retain(&mut self, is_kept: impl Fn(&TestId) -> bool) {
        self.tests.retain(|test, _| is_kept(test));
        self.opaque.retain(&is_kept);
        for functions in self.files.values_mut() {
            functions.retain(|_, reach| {
                reach.tests.retain(&is_kept);
                reach.is_shared || !reach.tests.is_empty()
            });
        }
    }

    /// Adds the entries of another map of the same commit.
    pub(super) fn absorb(&mut self, other: Self) {
        self.tests.extend(other.tests);
        self.opaque.extend(other.opaque);
        for (file, functions) in other.files {
            let ours = self.files.entry(file).or_default();
            for (function, theirs) in functions {
                ours.entry(function).or_default().absorb(&theirs);
            }
        }
    }
}
