//! Where a project keeps its tests, and what its runner calls them.
//!
//! Paths here start from the suite's root, and use `/`.

use std::{ops::Range, sync::Arc};

use crate::id::TestId;

/// The files of a suite at one commit.
pub struct Tree<'a> {
    pub paths: Paths,
    read: &'a dyn Fn(&str) -> Option<String>,
}

impl<'a> Tree<'a> {
    pub fn new(mut paths: Vec<String>, read: &'a dyn Fn(&str) -> Option<String>) -> Self {
        paths.sort_unstable();
        let paths = Paths(paths.into());
        Self { paths, read }
    }

    pub(super) fn text(&self, path: &str) -> Option<String> {
        (self.read)(path)
    }

    pub(super) fn has_any(&self, paths: &[&str]) -> bool {
        paths.iter().any(|path| self.text(path).is_some())
    }
}

/// Sorted paths, cheap to clone.
#[derive(Clone)]
pub struct Paths(Arc<[String]>);

impl Paths {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn contains(&self, path: &str) -> bool {
        self.0
            .binary_search_by(|own| own.as_str().cmp(path))
            .is_ok()
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &str> {
        self.iter().filter(move |path| name_of(path) == name)
    }

    /// The file that a report means, which may spell it from another folder or another machine.
    pub fn resolve(&self, reported: &str) -> Option<String> {
        let reported = reported.replace('\\', "/");
        let tails = reported
            .match_indices('/')
            .map(|(at, _)| &reported[at + 1..]);
        let mut candidates = std::iter::once(reported.as_str()).chain(tails);
        candidates
            .find(|path| self.contains(path))
            .map(str::to_owned)
    }
}

/// A definition in a source file.
pub struct Definition {
    pub name: String,
    /// The classes or modules around it, outermost first.
    pub scopes: Vec<String>,
    pub span: Range<usize>,
}

impl Definition {
    /// Its scopes and its name, joined.
    pub fn path(&self, separator: &str) -> String {
        itertools::join(self.scopes.iter().chain([&self.name]), separator)
    }
}

/// A file, as the plugin of its language reads it.
pub trait Source {
    fn text(&self) -> &str;
    fn definitions(&self) -> Vec<Definition>;
    fn tests(&self) -> Vec<Definition>;
}

/// What a report calls a test. The name is empty for a failure of a whole group.
pub struct Reported<'a> {
    pub suite: &'a str,
    pub class: &'a str,
    pub name: &'a str,
    pub file: Option<&'a str>,
    pub report: &'a std::path::Path,
}

/// A runner's view of one project.
pub trait Layout: Send + Sync {
    /// The test that this file is, where the runner selects whole files.
    fn whole_file(&self, _path: &str) -> Option<TestId> {
        None
    }

    /// Whether the runner would look for tests inside this file.
    fn holds_tests(&self, _path: &str) -> bool {
        false
    }

    fn tests_in(&self, _path: &str, _source: &dyn Source) -> Vec<(TestId, Range<usize>)> {
        Vec::new()
    }

    /// `None` if the names don't look like this runner's.
    fn identify(&self, reported: &Reported) -> Option<TestId>;

    /// The file that defines a test, where its id tells.
    fn file_of(&self, _test: &str) -> Option<String> {
        None
    }

    /// If this file is set-up that tests share, the folder of those tests: empty for all.
    fn sets_up<'a>(&self, _path: &'a str) -> Option<&'a str> {
        None
    }

    /// Whether a file of tests, by its text, also sets up the others in its folder.
    fn sets_up_beside(&self, _text: &str) -> bool {
        false
    }

    /// The runner's part of a file that other tools also read, such as `pyproject.toml`.
    fn settings_in(&self, _path: &str, _text: &str) -> Option<String> {
        None
    }

    /// The kind of layout, and all that the project's files have contributed to finding tests.
    fn fingerprint(&self) -> String {
        std::any::type_name::<Self>().to_owned()
    }
}

pub fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The folder that holds `path`; empty for the top.
pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The rest of `path`, if it lies in `folder`.
pub fn inside<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    match folder {
        "" => Some(path),
        _ => path.strip_prefix(folder)?.strip_prefix('/'),
    }
}

/// The two joined, less any `.` and doubled `/`.
pub fn join(folder: &str, path: &str) -> String {
    let parts = folder.split('/').chain(path.split('/'));
    itertools::join(parts.filter(|part| !matches!(*part, "" | ".")), "/")
}

/// Whether one of the folders that lead to `path` has one of these names.
pub(super) fn is_under(names: &[&str], path: &str) -> bool {
    folder_of(path).split('/').any(|part| names.contains(&part))
}
