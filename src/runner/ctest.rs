//! CTest. A test's id is its name.

use std::{ops::Range, sync::LazyLock};

use itertools::Itertools;
use miette::Result;
use regex::Regex;

use super::{
    Command, Exit, Job, Layout, Ran, Reported, Runner, Source, Tree, fresh, lines, name_of, words,
};
use crate::id::TestId;

/// `add_test` with a name that holds no variable.
static ADD_TEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?im)^[ \t]*add_test\s*\(\s*(?:NAME\s+)?(?:"([^"$]+)"|([^\s"$()]+))\s[^)]*\)"#)
        .expect("it is valid")
});

/// A GoogleTest test without parameters, up to the brace that closes it at the margin.
static GOOGLE_TEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^TEST(?:_F)?\s*\(\s*(\w+)\s*,\s*(\w+)\s*\)(?:.*\}[ \t\r]*$|(?s:.*?)^\})")
        .expect("it is valid")
});

pub struct Ctest;

impl Runner for Ctest {
    fn name(&self) -> &'static str {
        "ctest"
    }

    fn usual_command(&self) -> &'static str {
        "ctest --test-dir build"
    }

    fn build_files(&self) -> &'static [&'static str] {
        &["CMakeLists.txt"]
    }

    fn has_unlisted_tests(&self) -> bool {
        true
    }

    fn is_set_up(&self, tree: &Tree) -> bool {
        let text = tree
            .text("CMakeLists.txt")
            .unwrap_or_default()
            .to_ascii_lowercase();
        text.contains("enable_testing") || text.contains("include(ctest")
    }

    fn layout(&self, tree: &Tree) -> Box<dyn Layout> {
        let mut lists = tree
            .paths
            .named("CMakeLists.txt")
            .filter_map(|path| tree.text(path));
        let discovers = lists
            .any(|text| text.contains("gtest_discover_tests") || text.contains("gtest_add_tests"));
        Box::new(Lists { discovers })
    }

    fn is_pin(&self, name: &str) -> bool {
        name == "conan.lock"
    }

    fn started_by(&self, words: &[&str]) -> Option<usize> {
        words.starts_with(&["ctest"]).then_some(1)
    }

    fn filters(&self) -> &'static [&'static str] {
        &[
            "-R",
            "--tests-regex",
            "-E",
            "--exclude-regex",
            "-L",
            "--label-regex",
            "--label-exclude",
            "-I",
            "--rerun-failed",
            "--tests-from-file",
            "--exclude-from-file",
        ]
    }

    /// `-I` counts the tests that are left, and a second file would displace the user's own.
    fn obstacle(&self, command: &Command) -> Option<&'static str> {
        command.first_of(&["-I", "--tests-information", "--exclude-from-file"])
    }

    fn run(&self, job: &Job) -> Result<Ran> {
        let mut command = job.command.clone();
        let (mut expected, mut listed) = (None, None);

        if job.is_narrowed() {
            let exit;
            (exit, listed) = list(job)?;
            if !exit.is_success() {
                return Ok(exit.into());
            }
            let (skipped, kept): (Vec<_>, _) =
                (listed.iter().flatten().cloned()).partition(|test| job.scope.leaves_out(test));
            let skipped = lines(job.scope.skip.iter().chain(&skipped).unique());
            command = command.with(["--exclude-from-file", &job.write("skip.txt", skipped)?]);
            expected = listed.is_some().then_some(kept);
        }
        if !command.has(&["--output-junit"]) {
            command = command.with(["--output-junit", &job.path("junit.xml")]);
        }
        // A relative path starts from the build folder, which a preset may name.
        let report = std::path::Path::new(command.value(&["--output-junit"]).unwrap_or_default());
        let build = job
            .folder
            .join(command.value(&["--test-dir"]).unwrap_or_default());
        let folder = if report.is_absolute() { report } else { &build };
        let name = report.file_name().unwrap_or_default().to_string_lossy();
        let ran = fresh::reports(folder, |path| name_of(path) == name, || job.run(&command))?;
        Ok(Ran {
            expected,
            listed,
            ..ran
        })
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        vec![words(
            "ctest -R",
            [super::any_of(tests.iter().map(TestId::as_str))],
        )]
    }
}

/// The tests that the user's command would run.
fn list(job: &Job) -> Result<(Exit, Option<Vec<TestId>>)> {
    let mut listing = String::new();
    let lister = job.command.without(&[], &["--output-junit"]);
    let exit = job.watch(&lister.with(["--show-only=json-v1"]), |line| {
        listing.push_str(&line);
        None
    })?;
    let listing: serde_json::Value = serde_json::from_str(&listing).unwrap_or_default();
    let tests = listing["tests"].as_array().map(|tests| {
        let names = tests.iter().filter_map(|test| test["name"].as_str());
        names.map(TestId::from).collect()
    });
    Ok((exit, tests))
}

struct Lists {
    /// Whether GoogleTest's tests become CTest's.
    discovers: bool,
}

impl Layout for Lists {
    fn holds_tests(&self, path: &str) -> bool {
        let is_source = [".cc", ".cpp", ".cxx"]
            .iter()
            .any(|extension| path.ends_with(extension));
        name_of(path) == "CMakeLists.txt"
            || self.discovers && is_source && path.to_ascii_lowercase().contains("test")
    }

    fn tests_in(&self, path: &str, source: &dyn Source) -> Vec<(TestId, Range<usize>)> {
        let regex = if path.ends_with(".txt") {
            &ADD_TEST
        } else {
            &GOOGLE_TEST
        };
        let tests = regex.captures_iter(source.text()).map(|test| {
            let name =
                itertools::join(test.iter().skip(1).flatten().map(|part| part.as_str()), ".");
            (TestId::from(name), test.get_match().range())
        });
        // That is all that is left of `NAME ${variable}`.
        tests.filter(|(test, _)| test.as_str() != "NAME").collect()
    }

    fn identify(&self, reported: &Reported) -> Option<TestId> {
        (reported.class == reported.name && !reported.name.is_empty()).then(|| reported.name.into())
    }

    fn fingerprint(&self) -> String {
        self.discovers.to_string()
    }
}
