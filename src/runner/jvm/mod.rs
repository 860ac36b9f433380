//! Maven and Gradle. A test is a top-level class with its nested classes: `com.acme.CartTest`.
//! Reports may give methods only by display name, and older Surefire selects nothing finer.

mod gradle;
mod maven;

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

pub use gradle::Gradle;
pub use maven::Maven;

use super::{Job, Layout, Ran, Reported, Source, Tree, layout::is_under, name_of};
use crate::id::TestId;

const FAMILY: &str = "jvm";

const EXTENSIONS: &[&str] = &["java", "kt", "groovy", "scala"];

struct Classes {
    /// The test sources that have each bare name.
    sources: HashMap<String, Vec<String>>,
}

impl Classes {
    fn new(tree: &Tree) -> Self {
        let mut sources: HashMap<_, Vec<_>> = HashMap::new();
        for (path, class) in tree
            .paths
            .iter()
            .filter_map(|path| Some((path, class_of(path)?)))
        {
            sources
                .entry(class.to_owned())
                .or_default()
                .push(path.to_owned());
        }
        Self { sources }
    }
}

/// The bare name of the class in a source file of the tests.
fn class_of(path: &str) -> Option<&str> {
    let (class, extension) = name_of(path).rsplit_once('.')?;
    (EXTENSIONS.contains(&extension) && is_under(&["test"], path)).then_some(class)
}

impl Layout for Classes {
    fn holds_tests(&self, path: &str) -> bool {
        class_of(path).is_some_and(|class| {
            class.starts_with("Test")
                || ["Test", "Tests", "TestCase", "Spec"]
                    .iter()
                    .any(|end| class.ends_with(end))
        })
    }

    fn tests_in(&self, path: &str, source: &dyn Source) -> Vec<(TestId, Range<usize>)> {
        let (text, class) = (source.text(), class_of(path).unwrap_or_default());
        let declares = |kind: &str| {
            [" ", "<", "{", "(", "\n", "\r"]
                .iter()
                .any(|end| text.contains(&format!("{kind} {class}{end}")))
        };
        let has_tests = [
            "@Test",
            "junit.Test",
            "@ParameterizedTest",
            "@RepeatedTest",
            "TestCase",
            "Specification",
        ]
        .iter()
        .any(|mark| text.contains(mark));
        if !has_tests || !declares("class") || declares("abstract class") {
            return Vec::new();
        }
        let package = text.lines().find_map(|line| {
            line.trim()
                .strip_prefix("package ")?
                .split([';', ' '])
                .next()
        });
        let test = itertools::join(package.into_iter().chain([class]), ".");
        vec![(test.into(), 0..text.len())]
    }

    fn identify(&self, reported: &Reported) -> Option<TestId> {
        // A display name can stand in for the class, but not in the name of the report's file.
        let file = reported
            .report
            .file_stem()
            .and_then(|stem| stem.to_str()?.strip_prefix("TEST-"));
        let names = [reported.class, reported.suite].into_iter().chain(file);
        let is_class = |name: &&str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || c == '.' || c == '_')
        };
        let mut classes = names
            .filter_map(|name| name.split(['$', '[']).next())
            .filter(is_class);
        let known = classes.clone().find(|class| self.file_of(class).is_some());
        known.or_else(|| classes.next()).map(TestId::from)
    }

    fn file_of(&self, test: &str) -> Option<String> {
        let end = format!("/{}", test.replace('.', "/"));
        let mut sources = self.sources.get(name_of(&end))?.iter();
        sources
            .find(|path| {
                path.rsplit_once('.')
                    .is_some_and(|(stem, _)| stem.ends_with(&end))
            })
            .cloned()
    }

    fn sets_up<'a>(&self, path: &'a str) -> Option<&'a str> {
        let is_wrapper =
            name_of(path).ends_with("-wrapper.properties") || path == "gradle/libs.versions.toml";
        let module = path.strip_suffix("src/test/resources/junit-platform.properties");
        is_wrapper
            .then_some("")
            .or(module.map(|module| module.trim_end_matches('/')))
    }
}

/// The classes as paths less their extension. Other ids could be taken for patterns.
fn class_paths(tests: &BTreeSet<TestId>) -> impl Iterator<Item = String> {
    let classes = tests.iter().map(TestId::as_str);
    let classes = classes.filter(|class| {
        class
            .chars()
            .all(|c| c.is_alphanumeric() || c == '.' || c == '_')
    });
    classes.map(|class| class.replace('.', "/"))
}

/// Where the command names modules, only the tests of modules that left a report are expected.
fn in_reporting_modules(job: &Job, ran: Ran, build_folder: &str) -> Ran {
    let modules = ran.reports.iter().filter_map(|report| {
        report
            .ancestors()
            .find(|folder| folder.ends_with(build_folder))?
            .parent()
    });
    let modules = BTreeSet::from_iter(modules);
    let is_there = |test: &&TestId| {
        let path = test.as_str().replace('.', "/");
        let sources = [
            ("java", "java"),
            ("kotlin", "kt"),
            ("groovy", "groovy"),
            ("scala", "scala"),
        ];
        let sources =
            sources.map(|(language, extension)| format!("src/test/{language}/{path}.{extension}"));
        modules
            .iter()
            .any(|module| sources.iter().any(|source| module.join(source).exists()))
    };
    let expected = Some(job.scope.keep.iter().filter(is_there).cloned().collect());
    Ran { expected, ..ran }
}
