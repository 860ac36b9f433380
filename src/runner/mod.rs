//! Test runners: what they call their tests, and how to make them run only some.
//!
//! A run is narrowed by leaving out the tests that were not selected, never by naming those that
//! were from memory. So a test that testcast has not heard of still runs, and a name that has
//! gone stale does no harm. Where a runner can't leave tests out, it is first asked for its list.

mod command;
mod fresh;
mod job;
mod layout;
mod process;
mod program;

mod bazel;
mod ctest;
mod dejagnu;
mod dotnet;
mod go;
mod javascript;
mod jvm;
mod pytest;
mod rspec;
mod rust;

use std::{borrow::Cow, path::Path};

use itertools::Itertools;
use miette::{Result, miette};

pub use command::Command;
pub use job::{Job, Ran, Scope};
pub use layout::{
    Definition, Layout, Paths, Reported, Source, Tree, folder_of, inside, join, name_of,
};
pub use process::{Exit, Launcher};
pub use program::process_in;
pub use pytest::CHECKOUT_VARIABLE;

use crate::id::TestId;

/// Every runner. Where a project could have several, the first is taken.
pub static ALL: &[&dyn Runner] = &[
    &pytest::Pytest,
    &rust::Nextest,
    &rust::CargoTest,
    &go::Go,
    &jvm::Maven,
    &jvm::Gradle,
    &rspec::Rspec,
    &javascript::Vitest,
    &javascript::Jest,
    &dotnet::Dotnet,
    &bazel::Bazel,
    &ctest::Ctest,
    &dejagnu::DejaGnu,
];

pub trait Runner: Send + Sync {
    /// The name in `testcast.toml` and `--format`.
    fn name(&self) -> &'static str;

    /// Shared by runners that run the same tests, of which a project needs only one.
    fn family(&self) -> &'static str {
        self.name()
    }

    /// What usually runs all of a project's tests.
    fn usual_command(&self) -> &'static str {
        self.name()
    }

    /// The files that say how a project is built. A change to one is evidence like any source.
    fn build_files(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether a file of this name marks the top of a project that this runner may serve.
    fn is_manifest(&self, name: &str) -> bool {
        self.build_files().contains(&name)
    }

    /// Whether the usual command also runs the projects in folders below its own.
    fn runs_nested_projects(&self) -> bool {
        true
    }

    /// Whether a project's tests may be unknown until a report names them.
    fn has_unlisted_tests(&self) -> bool {
        false
    }

    /// Whether the project is set up for this runner.
    fn is_set_up(&self, tree: &Tree) -> bool;

    /// Whether the project has tests of this runner's kind, which counts if none is set up.
    fn is_plausible(&self, _tree: &Tree) -> bool {
        false
    }

    fn layout(&self, tree: &Tree) -> Box<dyn Layout>;

    /// Whether a file of this name fixes the versions of dependencies or of the toolchain.
    fn is_pin(&self, _name: &str) -> bool {
        false
    }

    /// How many of the words start the runner, if they do. The first is a program's bare name.
    fn started_by(&self, words: &[&str]) -> Option<usize>;

    /// The options with which a user runs only some tests.
    fn filters(&self) -> &'static [&'static str];

    /// What in the command, if anything, keeps tests from being left out.
    fn obstacle(&self, _command: &Command) -> Option<&'static str> {
        None
    }

    /// Runs the command less the tests to skip, and asks for a report.
    fn run(&self, job: &Job) -> Result<Ran>;

    /// Commands that together run these tests, of which there is at least one.
    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>>;

    /// The text of `predict --format`, for at least one test.
    fn list(&self, tests: &[TestId]) -> String {
        lines(tests)
    }
}

impl dyn Runner {
    /// A line for a POSIX shell that runs these tests, of which there is at least one.
    pub fn command_line(&self, tests: &[TestId]) -> String {
        let commands = self.commands(tests);
        commands.iter().map(|words| quoted(words)).join(" && ")
    }
}

pub fn by_name(name: &str) -> Result<&'static dyn Runner> {
    let found = ALL.iter().find(|runner| runner.name() == name);
    found.copied().ok_or_else(|| {
        let names = ALL.iter().map(|runner| runner.name()).join(", ");
        miette!(
            help = format!("use one of: {names}"),
            "there is no runner `{name}`"
        )
    })
}

/// The runner that a project uses, as far as its files tell.
pub fn detect(tree: &Tree) -> Option<&'static dyn Runner> {
    let set_up = ALL.iter().find(|runner| runner.is_set_up(tree));
    let plausible = || ALL.iter().find(|runner| runner.is_plausible(tree));
    set_up.or_else(plausible).copied()
}

/// The runner that these words start in `folder`, and the words taken apart.
pub fn recognise(words: &[String], folder: &Path) -> Option<(&'static dyn Runner, Command)> {
    ALL.iter()
        .find_map(|&runner| Some((runner, Command::of(runner, words, folder)?)))
}

fn lines(items: impl IntoIterator<Item: std::fmt::Display>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}

fn quoted(words: &[String]) -> String {
    let quote = |word| shlex::try_quote(word).unwrap_or(Cow::Borrowed(word));
    words.iter().map(String::as_str).map(quote).join(" ")
}

/// A command made of fixed words, then more.
fn words(start: &str, rest: impl IntoIterator<Item: ToString>) -> Vec<String> {
    let rest = rest.into_iter().map(|word| word.to_string());
    start.split(' ').map(str::to_owned).chain(rest).collect()
}

/// A regular expression that matches just these names.
fn any_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    format!("^({})$", names.into_iter().map(regex::escape).join("|"))
}
