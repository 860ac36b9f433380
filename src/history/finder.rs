//! Which files are tests, hold tests or govern them, and what the tests are called.
//!
//! Paths start from the top of the repository. A runner's ids spell theirs from the suite's root.

use std::{ops::Range, sync::Arc};

use itertools::Itertools;
use miette::Result;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    change::{self, Content, Diff, Kind, Plugin, Plugins, Repo},
    config::{Pattern, Suite},
    id::{CommitId, TestId},
    results::Case,
    runner::{
        self, Layout, Paths, Reported, Runner, Source, Tree, folder_of, inside, join, name_of,
    },
};

/// Files that pin the toolchain of any language.
const TOOL_PINS: &[&str] = &[".tool-versions", "mise.toml", ".mise.toml", "flake.lock"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    None,
    /// The file is this test, or one of its inputs.
    Input(TestId),
    /// The file is expected output of this test.
    Expected(TestId),
    /// The file may define tests.
    Holder,
}

pub struct Finder {
    suite: Suite,
    plugins: Arc<Plugins>,
    runner: Option<(&'static dyn Runner, Box<dyn Layout>)>,
    /// From the root. Empty where patterns alone say what tests are.
    paths: Paths,
}

impl Finder {
    /// Reads the runner's configuration at `commit`. The runner is the suite's, else detected.
    pub fn new(
        suite: &Suite,
        plugins: Arc<Plugins>,
        repo: &Repo,
        commit: &CommitId,
    ) -> Result<Self> {
        Self::of_tree(suite, plugins, repo, commit, &Diff::default())
    }

    /// The finder of the tree that a diff leads to, which may have a new package or other settings.
    /// `None` where it would be this one.
    pub fn after(&self, repo: &Repo, base: &CommitId, diff: &Diff) -> Result<Option<Self>> {
        let is_only_code = |file: &change::FileDiff| {
            file.kind == Kind::Modified
                && file.old_path.is_none()
                && !self.plugins.for_path(&file.path).is_plain()
                && self.governed(&file.path).is_none()
        };
        if has_patterns(&self.suite) || diff.files.iter().all(is_only_code) {
            return Ok(None);
        }
        Self::of_tree(&self.suite, Arc::clone(&self.plugins), repo, base, diff).map(Some)
    }

    fn of_tree(
        suite: &Suite,
        plugins: Arc<Plugins>,
        repo: &Repo,
        commit: &CommitId,
        diff: &Diff,
    ) -> Result<Self> {
        let moved = diff
            .files
            .iter()
            .filter_map(|file| file.old_path.as_deref());
        let edited: FxHashMap<&str, &Content> = (moved.map(|path| (path, &Content::Absent)))
            .chain(diff.files.iter().map(|file| (&*file.path, &file.new)))
            .filter(|(_, new)| !matches!(new, Content::Excerpt(_)))
            .collect();
        let named = suite.runner.as_deref().map(runner::by_name).transpose()?;
        let mut paths = Vec::new();
        if named.is_some() || !has_patterns(suite) {
            let files = repo.touched(None, commit)?;
            let kept =
                (files.iter().map(|file| &*file.path)).filter(|path| !edited.contains_key(path));
            let written = edited.iter().filter(|(_, new)| ***new != Content::Absent);
            let all = kept.chain(written.map(|(path, _)| *path));
            paths.extend(all.filter_map(|path| Some(inside(&suite.root, path)?.to_owned())));
        }
        let read = |path: &str| {
            let path = join(&suite.root, path);
            match edited.get(&*path) {
                Some(new) => new.text(repo).map(String::from),
                None => repo.text_at(commit, &path),
            }
        };
        let tree = Tree::new(paths, &read);
        let runner = named.or_else(|| runner::detect(&tree));
        Ok(Self {
            suite: suite.clone(),
            plugins,
            runner: runner.map(|runner| (runner, runner.layout(&tree))),
            paths: tree.paths,
        })
    }

    pub fn runner(&self) -> Option<&'static dyn Runner> {
        self.runner.as_ref().map(|(runner, _)| *runner)
    }

    fn layout(&self) -> Option<&dyn Layout> {
        self.runner.as_ref().map(|(_, layout)| layout.as_ref())
    }

    pub fn role(&self, path: &str) -> Role {
        let Some(local) = inside(&self.suite.root, path) else {
            return Role::None;
        };
        let id_by = |pattern: &Option<Pattern>| id_from(pattern.as_ref()?, path);
        let role = if has_patterns(&self.suite) {
            let expected = id_by(&self.suite.snapshot_pattern).map(Role::Expected);
            expected.or_else(|| id_by(&self.suite.pattern).map(Role::Input))
        } else if let Some(layout) = self.layout() {
            let whole = layout.whole_file(local).map(Role::Input);
            whole.or_else(|| layout.holds_tests(local).then_some(Role::Holder))
        } else {
            self.plugins
                .for_path(path)
                .may_hold_tests(path)
                .then_some(Role::Holder)
        };
        let is_excluded = || {
            self.suite
                .exclude
                .as_ref()
                .is_some_and(|exclude| exclude.0.is_match(path))
        };
        role.filter(|_| !is_excluded()).unwrap_or(Role::None)
    }

    /// The tests that a [`Role::Holder`] defines, each with the bytes of its source.
    ///
    /// With no runner, the language's plugin says what a test is, and its id is `path::Scope::name`.
    pub fn tests_in(&self, path: &str, text: &str) -> Vec<(TestId, Range<usize>)> {
        let local = inside(&self.suite.root, path).unwrap_or(path);
        let source = Parsed {
            plugin: self.plugins.for_path(path),
            text,
        };
        let mut tests = match self.layout() {
            Some(layout) => layout.tests_in(local, &source),
            None => {
                let id = |test: &runner::Definition| format!("{local}::{}", test.path("::")).into();
                source
                    .tests()
                    .into_iter()
                    .map(|test| (id(&test), test.span))
                    .collect()
            }
        };
        // Overloads and conditional definitions are one test, which spans them all.
        tests.sort_by(|(one, _), (other, _)| one.cmp(other));
        tests.dedup_by(|(test, span), (kept, kept_span)| {
            if test == kept {
                *kept_span = kept_span.start.min(span.start)..kept_span.end.max(span.end);
            }
            test == kept
        });
        tests.sort_by_key(|(_, span)| span.start);
        tests
    }

    /// Why an edit to this file runs the whole suite, if it does.
    pub fn governs_all(&self, path: &str) -> Option<&'static str> {
        let (folder, why) = self.governed(path)?;
        inside(&folder, &format!("{}/", self.suite.root)).map(|_| why)
    }

    /// The folder whose tests an edit to this file runs, where that is less than the whole suite.
    pub fn governed_folder(&self, path: &str) -> Option<String> {
        let (folder, _) = self.governed(path)?;
        inside(&self.suite.root, &folder).filter(|rest| !rest.is_empty())?;
        Some(folder)
    }

    /// Whether an edit changes the runner's part of a file that is otherwise only evidence, such
    /// as `[tool.pytest]` in `pyproject.toml`. That too runs the whole suite.
    pub fn reconfigures(&self, repo: &Repo, file: &change::FileDiff) -> bool {
        let local = inside(&self.suite.root, &file.path).filter(|local| !local.contains('/'));
        self.layout().zip(local).is_some_and(|(layout, local)| {
            let settings = |content: &Content| layout.settings_in(local, &content.text(repo)?);
            settings(&file.old) != settings(&file.new)
        })
    }

    fn governed(&self, path: &str) -> Option<(String, &'static str)> {
        let name = name_of(path);
        let is_pin = match self.runner() {
            Some(runner) => runner.is_pin(name),
            None => runner::ALL.iter().any(|runner| runner.is_pin(name)),
        };
        // Set-up above the root, such as a conftest.py, reaches down to it.
        let is_above = inside(folder_of(path), &self.suite.root).is_some();
        let local = inside(&self.suite.root, path).or(is_above.then_some(name));
        let set_up = local.and_then(|local| self.layout()?.sets_up(local));
        let set_up = set_up.map(|folder| join(&self.suite.root, folder));
        if is_pin || TOOL_PINS.contains(&name) {
            let folder = set_up.unwrap_or_else(|| folder_of(path).to_owned());
            return Some((folder, "it pins dependencies or the toolchain"));
        }
        Some((set_up?, "it is set-up that the tests share"))
    }

    /// Whether a file of tests, before or after an edit, also sets up the others in its folder.
    pub fn sets_up_beside(&self, repo: &Repo, file: &change::FileDiff) -> bool {
        let layout = self
            .layout()
            .filter(|_| self.role(&file.path) == Role::Holder);
        layout.is_some_and(|layout| {
            let mut texts = [&file.old, &file.new]
                .into_iter()
                .filter_map(|side| side.text(repo));
            texts.any(|text| layout.sets_up_beside(&text))
        })
    }

    /// The suite's files, where a runner says what tests are.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.paths.iter().map(|path| join(&self.suite.root, path))
    }

    /// The test that a report's case belongs to, and the file that defines it.
    pub fn identify(&self, case: &Case) -> (TestId, Option<String>) {
        let reported = Reported {
            suite: &case.suite,
            class: &case.class,
            name: &case.name,
            file: case.file.as_deref(),
            report: &case.report,
        };
        let stated = || reported.file.and_then(|file| self.resolve(file));
        if let Some(test) = &case.id {
            // A table may name a file that the commit does not have.
            let is_plain = |file: &&str| {
                !file.starts_with(['/', '.']) && !file.contains(':') && *file != case.name
            };
            let unseen = || reported.file.filter(is_plain).map(str::to_owned);
            return (
                test.clone(),
                stated().or_else(|| self.file_of(test)).or_else(unseen),
            );
        }
        let test = self.layout().and_then(|layout| layout.identify(&reported));
        let test = test.unwrap_or_else(|| case.plain_id());
        let file = self.file_of(&test).or_else(stated);
        let by_pattern = file
            .as_deref()
            .or(reported.file)
            .and_then(|file| self.pattern_id(file));
        (by_pattern.unwrap_or(test), file)
    }

    /// The test that the suite's patterns make of a file.
    pub fn pattern_id(&self, path: &str) -> Option<TestId> {
        match has_patterns(&self.suite).then(|| self.role(path))? {
            Role::Input(test) => Some(test),
            _ => None,
        }
    }

    /// The file that defines a test, where the runner's id tells.
    pub fn file_of(&self, test: &TestId) -> Option<String> {
        let local = self.layout()?.file_of(test.as_str())?;
        (!local.starts_with("../")).then(|| join(&self.suite.root, &local))
    }

    fn resolve(&self, reported: &str) -> Option<String> {
        Some(join(&self.suite.root, &self.paths.resolve(reported)?))
    }

    /// Differs between two finders that could give a file other roles or ids.
    pub fn fingerprint(&self) -> u64 {
        let Suite {
            root,
            pattern,
            snapshot_pattern,
            exclude,
            ..
        } = &self.suite;
        let patterns = [pattern, snapshot_pattern, exclude]
            .map(|pattern| pattern.as_ref().map(|own| own.0.as_str()));
        let runner = self.runner.as_ref().filter(|_| !has_patterns(&self.suite));
        // Runners with one layout, as Rust's two are, give the same ids.
        let layout = runner.map(|(_, layout)| layout.fingerprint());
        xxh3_64(
            format!(
                "{root:?} {patterns:?} {layout:?} {}",
                self.plugins.fingerprint()
            )
            .as_bytes(),
        )
    }
}

fn has_patterns(suite: &Suite) -> bool {
    suite.pattern.is_some() || suite.snapshot_pattern.is_some()
}

/// The groups that took part, joined by `/`. With none, the id is the path.
fn id_from(Pattern(regex): &Pattern, path: &str) -> Option<TestId> {
    // Most paths don't match, and finding that out needs no groups.
    let groups = regex.is_match(path).then(|| regex.captures(path))??;
    let id = groups
        .iter()
        .skip(1)
        .flatten()
        .map(|group| group.as_str())
        .join("/");
    Some(if id.is_empty() {
        path.into()
    } else {
        id.into()
    })
}

struct Parsed<'a> {
    plugin: &'a Plugin,
    text: &'a str,
}

impl Source for Parsed<'_> {
    fn text(&self) -> &str {
        self.text
    }

    fn definitions(&self) -> Vec<runner::Definition> {
        self.plugin
            .definitions(self.text)
            .into_iter()
            .map(for_runner)
            .collect()
    }

    fn tests(&self) -> Vec<runner::Definition> {
        self.plugin
            .tests(self.text)
            .into_iter()
            .map(for_runner)
            .collect()
    }
}

fn for_runner(found: change::Definition) -> runner::Definition {
    runner::Definition {
        name: found.name,
        scopes: found.scopes,
        span: found.span,
    }
}
