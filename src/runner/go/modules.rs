//! Which package a Go file belongs to, and which of its functions are tests.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::test_id;
use crate::{
    id::TestId,
    runner::{Layout, Reported, Source, Tree, folder_of, inside, join, name_of},
};

static OUTPUT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)//\s*(unordered )?output:").expect("it is valid"));

/// Each module's folder and name.
#[derive(Debug)]
pub struct Modules(Vec<(String, String)>);

impl Modules {
    pub fn new(tree: &Tree) -> Self {
        let module = |path| {
            let text = tree.text(path)?;
            let name = text
                .lines()
                .find_map(|line| line.trim().strip_prefix("module"))?;
            Some((
                folder_of(path).to_owned(),
                name.split_whitespace().next()?.trim_matches('"').to_owned(),
            ))
        };
        let manifests = tree.paths.named("go.mod").filter(|path| !is_hidden(path));
        Self(manifests.filter_map(module).collect())
    }

    fn package_of(&self, path: &str) -> Option<String> {
        let modules = self
            .0
            .iter()
            .filter_map(|(folder, name)| Some((name, inside(folder, path)?)));
        let (module, rest) = modules.min_by_key(|(_, rest)| rest.len())?;
        Some(join(module, folder_of(rest)))
    }
}

/// Whether `./...` passes over this file.
fn is_hidden(path: &str) -> bool {
    path.split('/')
        .any(|part| part.starts_with(['.', '_']) || part == "testdata" || part == "vendor")
}

impl Layout for Modules {
    fn holds_tests(&self, path: &str) -> bool {
        path.ends_with("_test.go") && !is_hidden(path) && self.package_of(path).is_some()
    }

    fn tests_in(&self, path: &str, source: &dyn Source) -> Vec<(TestId, Range<usize>)> {
        let package = self.package_of(path).unwrap_or_default();
        let is_test = |name: &str| {
            let rest = ["Test", "Fuzz"]
                .iter()
                .find_map(|kind| name.strip_prefix(kind));
            rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase)) && name != "TestMain"
        };
        // A method, as of a testify suite, is a subtest of some function.
        let is_function = |name: &str, span: &Range<usize>| {
            source
                .text()
                .get(span.clone())
                .is_some_and(|text| text.contains(&format!("func {name}(")))
        };
        // An example is only compiled, unless it says what it prints.
        let is_example = |name: &str, span: &Range<usize>| {
            let text = source.text().get(span.clone()).unwrap_or_default();
            name.starts_with("Example") && OUTPUT.is_match(text)
        };
        let tests = source
            .definitions()
            .into_iter()
            .filter(|own| is_test(&own.name) || is_example(&own.name, &own.span))
            .filter(|own| is_function(&own.name, &own.span));
        tests
            .map(|test| (test_id(&package, &test.name), test.span))
            .collect()
    }

    fn identify(&self, reported: &Reported) -> Option<TestId> {
        let name = reported.name.split('/').next()?;
        let is_test = name.is_empty()
            || ["Test", "Example", "Fuzz"]
                .iter()
                .any(|kind| name.starts_with(kind));
        // Some converters put only the package's last name in the class.
        let package = match name_of(reported.suite) == reported.class {
            true => reported.suite,
            false => reported.class,
        };
        (is_test && !package.is_empty()).then(|| test_id(package, name))
    }

    fn sets_up<'a>(&self, path: &'a str) -> Option<&'a str> {
        (name_of(path) == "main_test.go" && !folder_of(path).is_empty()).then(|| folder_of(path))
    }

    fn sets_up_beside(&self, text: &str) -> bool {
        ["func TestMain(", "func init("]
            .iter()
            .any(|start| text.contains(start))
    }

    fn fingerprint(&self) -> String {
        format!("{self:?}")
    }
}
