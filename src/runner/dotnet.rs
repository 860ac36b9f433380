//! `dotnet test` with VSTest. A test is a method: `Shop.Tests.CartTests+Nested.Adds`.

use std::ops::Range;

use itertools::Itertools;
use miette::Result;

use super::{Job, Layout, Ran, Reported, Runner, Source, Tree, folder_of, fresh, words};
use crate::id::TestId;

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
        if job.is_narrowed() {
            // Matching ignores case, so a name that differs only in that from a kept one stays.
            let kept = std::collections::HashSet::<_>::from_iter(
                job.scope
                    .keep
                    .iter()
                    .map(|test| test.as_str().to_lowercase()),
            );
            let is_plain = |test: &str| {
                !test.contains(['"', ',', ';', '\n']) && !kept.contains(&test.to_lowercase())
            };
            let skipped = job
                .scope
                .skip
                .iter()
                .map(TestId::as_str)
                .filter(|test| is_plain(test));
            let own = command.value(&["--filter"]).map(|own| format!("({own})"));
            let filter = own
                .into_iter()
                .chain(skipped.map(|test| condition("!=", test)))
                .join("&");
            // A response file holds more than a command line does.
            let file = job.write("filter.rsp", format!("--filter\n\"{filter}\"\n"))?;
            command = command
                .without(&[], &["--filter"])
                .with([format!("@{file}")]);
        }
        let folder = job
            .folder
            .join(command.value(&["--results-directory"]).unwrap_or_default());
        fresh::reports(&folder, |path| path.ends_with(".trx"), || job.run(&command))
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        vec![words("dotnet test --filter", [self.list(tests).trim_end()])]
    }

    /// NUnit's names of parameterised cases go on after the method's.
    fn list(&self, tests: &[TestId]) -> String {
        let both = |test: &TestId| {
            [
                condition("=", test.as_str()),
                condition("~", &format!("{test}(")),
            ]
        };
        tests.iter().flat_map(both).join("|") + "\n"
    }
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
