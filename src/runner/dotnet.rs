//! `dotnet test` with VSTest. A test is a method: `Shop.Tests.CartTests+Nested.Adds`.

use std::{collections::HashSet, ops::Range};

use itertools::Itertools;
use miette::Result;

use super::{
    Job, Layout, Ran, Reported, Runner, Scope, Source, Tree, folder_of, fresh, job::that_fit, words,
};
use crate::id::TestId;

/// MSBuild hands the filter on as one argument, even from a response file.
const FILTER_BYTES: usize = 100_000;
/// Names a file of settings, where a filter may have any length.
const SETTINGS: &str = "RunSettingsFilePath";

pub struct Dotnet;

impl Runner for Dotnet {
    fn name(&self) -> &'static str {
        "dotnet"
    }

    fn usual_command(&self) -> &'static str {
        "dotnet test"
    }

    fn is_manifest(&self, name: &str) -> bool {
        name.ends_with(".sln") || name.ends_with(".slnx")
    }

    fn is_set_up(&self, tree: &Tree) -> bool {
        let is_project = |path: &str| {
            [".sln", ".slnx", ".csproj"]
                .iter()
                .any(|end| path.ends_with(end))
        };
        tree.paths
            .iter()
            .any(|path| is_project(path) && !path.contains('/'))
    }

    fn is_plausible(&self, tree: &Tree) -> bool {
        tree.paths.iter().any(|path| path.ends_with("Tests.csproj"))
    }

    fn layout(&self, _tree: &Tree) -> Box<dyn Layout> {
        Box::new(Methods)
    }

    fn is_pin(&self, name: &str) -> bool {
        [
            "packages.lock.json",
            "global.json",
            "Directory.Packages.props",
        ]
        .contains(&name)
    }

    fn started_by(&self, words: &[&str]) -> Option<usize> {
        words.starts_with(&["dotnet", "test"]).then_some(2)
    }

    fn filters(&self) -> &'static [&'static str] {
        &["--filter"]
    }

    fn run(&self, job: &Job) -> Result<Ran> {
        // The newer Microsoft.Testing.Platform refuses VSTest's options.
        let global = std::fs::read(job.root.join("global.json")).unwrap_or_default();
        if memchr::memmem::find(&global, b"Microsoft.Testing.Platform").is_some() {
            return job.run_unreported();
        }
        let mut command = job.command.clone();
        if !command.args.iter().any(|arg| arg.contains("trx")) {
            command = command.with(["--logger", "trx"]);
        }
        let mut settings = None;
        if job.is_narrowed() {
            let all = conditions(job.scope, job.scope.only_known);
            let mut fitting = Vec::from_iter(that_fit(all.iter().cloned(), FILTER_BYTES));
            if fitting.len() < all.len() {
                settings = Some(job.write("testcast.runsettings", run_settings(&all.join("&")))?);
                fitting =
                    that_fit(conditions(job.scope, false).into_iter(), FILTER_BYTES).collect();
            }
            let own = command.value(&["--filter"]).map(|own| format!("({own})"));
            let filter = own.into_iter().chain(fitting).join("&");
            command = command
                .without(&[], &["--filter"])
                .with(["--filter", &filter]);
        }
        let mut process = job.process(&command);
        // As a variable, this yields to settings that the project or the command has.
        if let Some(file) = settings.filter(|_| job.launcher.var(SETTINGS).is_none()) {
            process.env(SETTINGS, file);
        }
        let folder = job
            .folder
            .join(command.value(&["--results-directory"]).unwrap_or_default());
        fresh::reports(
            &folder,
            |path| path.ends_with(".trx"),
            || job.launcher.run(process),
        )
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        vec![words("dotnet test --filter", [self.list(tests).trim_end()])]
    }

    fn list(&self, tests: &[TestId]) -> String {
        any_named(tests.iter().map(TestId::as_str)) + "\n"
    }
}

fn run_settings(filter: &str) -> String {
    let filter = quick_xml::escape::escape(filter);
    format!(
        "<RunSettings><RunConfiguration><TestCaseFilter>{filter}</TestCaseFilter></RunConfiguration></RunSettings>"
    )
}

/// What a test must meet to run: to be kept, or else not to be skipped.
fn conditions(scope: &Scope, only_known: bool) -> Vec<String> {
    let is_plain = |test: &&str| !test.contains(['"', ',', ';', '\n']);
    let kept = scope.keep.iter().map(TestId::as_str);
    if only_known && kept.clone().all(|test| is_plain(&test)) {
        return vec![format!("({})", any_named(kept))];
    }
    // Matching ignores case, so a name that differs only in that from a kept one stays.
    let kept = HashSet::<_>::from_iter(kept.map(str::to_lowercase));
    let skipped = scope.skip.iter().map(TestId::as_str).filter(is_plain);
    let skipped = skipped.filter(|test| !kept.contains(&test.to_lowercase()));
    skipped.map(|test| condition("!=", test)).collect()
}

/// NUnit's names of parameterised cases go on after the method's. They come first, since VSTest
/// takes even an escaped `(` before a `)` for an empty group.
fn any_named<'a>(tests: impl Iterator<Item = &'a str>) -> String {
    let both = |test| [condition("~", &format!("{test}(")), condition("=", test)];
    tests.flat_map(both).join("|")
}

fn condition(operator: &str, name: &str) -> String {
    let escaped = name.chars().flat_map(|c| {
        r"\()&|=!~"
            .contains(c)
            .then_some('\\')
            .into_iter()
            .chain([c])
    });
    format!("FullyQualifiedName{operator}{}", String::from_iter(escaped))
}

struct Methods;

impl Layout for Methods {
    fn holds_tests(&self, path: &str) -> bool {
        path.ends_with(".cs") && path.to_ascii_lowercase().contains("test")
    }

    fn tests_in(&self, _path: &str, source: &dyn Source) -> Vec<(TestId, Range<usize>)> {
        let declared = |line| {
            str::trim(line)
                .strip_prefix("namespace ")?
                .split([';', '{', ' '])
                .next()
        };
        let namespace = source.text().lines().find_map(declared);
        let is_namespace = |scope: &&String| {
            namespace.is_some_and(|own| own == *scope || own.split('.').contains(&scope.as_str()))
        };
        let tests = source.tests().into_iter().filter_map(|test| {
            let class = test.scopes.iter().skip_while(is_namespace).join("+");
            let is_abstract = source
                .text()
                .contains(&format!("abstract class {}", test.scopes.last()?));
            let name = namespace
                .into_iter()
                .chain([class.as_str(), &test.name])
                .join(".");
            (!is_abstract).then(|| (name.into(), test.span))
        });
        tests.collect()
    }

    fn identify(&self, reported: &Reported) -> Option<TestId> {
        let class = reported.class.split('(').next()?;
        let name = reported.name.split(['(', '<']).next()?.trim_end();
        let name = name
            .strip_prefix(class)
            .and_then(|rest| rest.strip_prefix('.'))
            .unwrap_or(name);
        (!class.is_empty() && !name.is_empty()).then(|| format!("{class}.{name}").into())
    }

    fn sets_up<'a>(&self, path: &'a str) -> Option<&'a str> {
        (path.ends_with(".runsettings") || path.ends_with("xunit.runner.json"))
            .then(|| folder_of(path))
    }
}
