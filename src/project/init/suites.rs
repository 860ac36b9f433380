//! Finding a repository's suites: the folders that are set up for a runner, and hold tests.

use std::{collections::BTreeSet, iter::once, sync::Arc};

use itertools::Itertools;
use miette::Result;

use super::snapshots;
use crate::{
    change::{Plugins, Repo},
    config::Suite,
    history::{Finder, Role},
    id::CommitId,
    runner::{self, Runner, Tree, folder_of, inside, join, name_of},
    wording::counted,
};

/// A project in one of these is somebody else's, or the input of a test.
const FOREIGN_FOLDERS: [&str; 12] = [
    "node_modules",
    "vendor",
    "third_party",
    "third-party",
    "examples",
    "fixtures",
    "__fixtures__",
    "testdata",
    "test",
    "tests",
    "testing",
    "docs",
];

pub(super) struct Survey<'a> {
    repo: &'a Repo,
    plugins: Arc<Plugins>,
    pub head: CommitId,
    paths: Vec<String>,
}

/// A suite, as it would be configured.
pub(super) struct Found {
    pub name: String,
    /// Its runner, or the layout of its snapshots.
    pub kind: &'static str,
    /// That of its runner, if it has one.
    pub family: Option<&'static str>,
    pub root: String,
    pub tests: usize,
    pub keys: Vec<(&'static str, String)>,
    /// False for one that is only suggested, in a comment.
    pub is_active: bool,
}

impl Found {
    pub fn describe(&self) -> String {
        let count = match self.tests {
            0 => "Tests".to_owned(),
            count => counted(count, "test"),
        };
        match self.root.as_str() {
            "" => format!("{count} ({})", self.kind),
            root => format!("{count} ({}) in {root}", self.kind),
        }
    }
}

impl<'a> Survey<'a> {
    pub fn new(repo: &'a Repo, plugins: Arc<Plugins>) -> Result<Self> {
        let head = repo.resolve("HEAD")?;
        let files = repo.touched(None, &head)?.into_iter();
        let paths = files.map(|file| file.path).sorted().collect();
        Ok(Self {
            repo,
            plugins,
            head,
            paths,
        })
    }

    /// Every suite, each with a name of its own.
    pub fn suites(&self) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        let is_manifest = |name: &str| runner::ALL.iter().any(|runner| runner.is_manifest(name));
        for root in once("").chain(self.roots(is_manifest)).unique() {
            self.look_in(root, runner::ALL, true, &mut found)?;
        }
        // A mere resemblance counts only once all that is set up is known, and a top without a
        // manifest comes last.
        for &runner in runner::ALL {
            let roots = self.roots(|name| runner.is_manifest(name));
            for root in roots.chain([""]).unique() {
                self.look_in(root, &[runner], false, &mut found)?;
            }
        }
        snapshots::add(&self.paths, &mut found);
        let mut taken = BTreeSet::new();
        for suite in &mut found {
            let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
            let stem: String = suite.name.to_lowercase().chars().map(plain).collect();
            let numbered = (2..).map(|number| format!("{stem}-{number}"));
            let mut names = once(stem.clone()).chain(numbered);
            suite.name = names
                .find(|name| taken.insert(name.clone()))
                .unwrap_or_default();
        }
        Ok(found)
    }

    /// The folders with a manifest, outermost first.
    fn roots(&self, is_manifest: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
        let is_foreign = |part: &str| part.starts_with('.') || FOREIGN_FOLDERS.contains(&part);
        (self.paths.iter().filter(|path| is_manifest(name_of(path))))
            .map(|path| folder_of(path))
            .filter(|folder| !folder.split('/').any(is_foreign))
            .sorted_by_key(|folder| (!folder.is_empty(), folder.matches('/').count(), *folder))
    }

    /// Adds the suites of those runners that `root` is set up for or, if not `is_sure`, resembles.
    fn look_in(
        &self,
        root: &str,
        runners: &[&dyn Runner],
        is_sure: bool,
        found: &mut Vec<Found>,
    ) -> Result<()> {
        let paths = self.paths.iter().filter_map(|path| inside(root, path));
        let read = |path: &str| self.repo.text_at(&self.head, &join(root, path));
        let tree = Tree::new(paths.map(str::to_owned).collect(), &read);
        for &runner in runners {
            let is_candidate = || match is_sure {
                true => runner.is_set_up(&tree),
                false => runner.is_plausible(&tree),
            };
            let covers = |other: &Found| covers(other, runner, root, is_sure);
            if !found.iter().any(covers) && is_candidate() {
                found.extend(self.suite(runner, root, is_sure)?);
            }
        }
        Ok(())
    }

    /// The runner's suite in `root`, unless it has no tests.
    fn suite(&self, runner: &dyn Runner, root: &str, is_sure: bool) -> Result<Option<Found>> {
        let (kind, root) = (runner.name(), root.to_owned());
        let suite = Suite {
            root: root.clone(),
            runner: Some(kind.into()),
            ..Suite::default()
        };
        let finder = Finder::new(&suite, Arc::clone(&self.plugins), self.repo, &self.head)?;
        let count = |path: &String| match finder.role(path) {
            Role::Input(_) => 1,
            Role::Holder => (self.repo.text_at(&self.head, path))
                .map_or(0, |text| finder.tests_in(path, &text).len()),
            Role::None | Role::Expected(_) => 0,
        };
        let tests = self.paths.iter().map(count).sum();
        let mut keys = vec![("root", root.clone()), ("runner", kind.into())];
        keys.retain(|(_, value)| !value.is_empty());
        let is_real = tests > 0 || is_sure && runner.has_unlisted_tests();
        Ok(is_real.then(|| Found {
            name: if root.is_empty() {
                kind
            } else {
                name_of(&root)
            }
            .into(),
            kind,
            family: Some(runner.family()),
            root,
            tests,
            keys,
            is_active: true,
        }))
    }
}

/// Whether a suite that is already found holds the tests that `runner` has in `root`.
fn covers(other: &Found, runner: &dyn Runner, root: &str, is_sure: bool) -> bool {
    let is_within = |outer: &str, inner: &str| inside(outer, &format!("{inner}/")).is_some();
    other.family == Some(runner.family())
        && (other.root == root
            || runner.runs_nested_projects() && is_within(&other.root, root)
            || !is_sure && is_within(root, &other.root))
}
