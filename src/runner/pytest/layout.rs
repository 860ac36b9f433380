//! pytest's rules of collection, as far as they can be followed without running Python.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    sync::{LazyLock, OnceLock},
};

use globset::{Glob, GlobSet};
use regex::Regex;

use super::{
    lists_packages,
    settings::{self, Settings},
};
use crate::{
    id::TestId,
    runner::{
        Layout, Reported, Source, Tree, folder_of,
        layout::{Paths, inside, is_under, join},
        name_of,
    },
};

/// The line that starts a class or a function: its keyword, and a class's bases.
static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[ \t]*(?:async[ \t]+)?(class|def)[ \t]+\w+(?:\[[^\]]*\])?\s*(?:\(([^)]*))?")
        .expect("it is valid")
});

/// The value of a `conftest.py`'s `pytest_plugins`.
static PLUGINS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^pytest_plugins\b[^=\n]*=\s*(\[[^\]]*|\([^)]*|.*)").expect("it is valid")
});

pub struct PytestLayout {
    paths: Paths,
    /// Each Python file, by the dotted name that a JUnit report gives it.
    modules: OnceLock<HashMap<String, String>>,
    files: PathGlobs,
    classes: GlobSet,
    functions: GlobSet,
    test_paths: GlobSet,
    passed_over: PathGlobs,
    /// Where the modules may be that a `conftest.py` loads as plugins.
    plugins: Vec<String>,
    fingerprint: String,
}

impl PytestLayout {
    pub fn new(tree: &Tree) -> Self {
        let settings = Settings::find(tree).unwrap_or_default();
        let rules = [
            ("python_files", "test_*.py *_test.py"),
            ("python_classes", "Test"),
            ("python_functions", "test"),
            ("testpaths", ""),
            (
                "norecursedirs",
                "*.egg .* _darcs build CVS dist node_modules venv",
            ),
        ]
        .map(|(option, default)| settings.words(option, default));
        let [files, classes, functions, test_paths, passed_over] = &rules;

        let by_start = |name: &String| match name.contains(['*', '?', '[']) {
            true => name.clone(),
            false => format!("{name}*"),
        };
        let by_folder = |path: &String| [join("", path), join(path, "*")];
        Self {
            paths: tree.paths.clone(),
            modules: OnceLock::new(),
            files: PathGlobs::new(files),
            classes: globs(classes.iter().map(by_start)),
            functions: globs(functions.iter().map(by_start)),
            test_paths: globs(test_paths.iter().flat_map(by_folder)),
            passed_over: PathGlobs::new(passed_over),
            plugins: plugins(tree),
            fingerprint: format!("{rules:?}"),
        }
    }

    /// The file that the start of a dotted name means, and the rest of the name.
    fn split_module<'a>(&self, dotted: &'a str) -> Option<(String, &'a str)> {
        let modules = self.modules.get_or_init(|| {
            let named =
                |path: &str| Some((path.strip_suffix(".py")?.replace('/', "."), path.to_owned()));
            let mut modules: HashMap<_, _> = self.paths.iter().filter_map(named).collect();
            // With its configuration in a subfolder, pytest names modules from there.
            for path in self.paths.iter().filter(|path| self.holds_tests(path)) {
                for (at, _) in path.match_indices('/') {
                    if let Some((name, _)) = named(&path[at + 1..]) {
                        modules.entry(name).or_insert_with(|| path.to_owned());
                    }
                }
            }
            modules
        });
        let ends =
            std::iter::once(dotted.len()).chain(dotted.rmatch_indices('.').map(|(at, _)| at));
        let mut splits = ends.map(|end| (&dotted[..end], dotted.get(end + 1..).unwrap_or("")));
        let known = splits
            .clone()
            .find_map(|(module, rest)| Some((modules.get(module)?.clone(), rest)));
        // A file that is not committed yet is told by its name.
        known.or_else(|| {
            splits
                .rfind(|(module, _)| self.is_test_file(&path_of(module)))
                .map(|(module, rest)| (path_of(module), rest))
        })
    }

    /// A file of doctests, which is its own test's name.
    fn text_file(&self, dotted: &str, name: &str) -> Option<String> {
        let path = join(&dotted.strip_suffix(name)?.replace('.', "/"), name);
        self.paths.contains(&path).then_some(path)
    }

    fn is_test_file(&self, path: &str) -> bool {
        path.ends_with(".py") && self.files.matches(path)
    }
}

impl Layout for PytestLayout {
    fn holds_tests(&self, path: &str) -> bool {
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        self.is_test_file(path)
            && (self.test_paths.is_empty() || self.test_paths.is_match(path))
            && !folders.any(|folder| self.passed_over.matches(folder))
    }

    fn tests_in(&self, path: &str, source: &dyn Source) -> Vec<(TestId, Range<usize>)> {
        // By its path, each class so far. The module is the one with an empty path.
        let mut classes = BTreeMap::from([(
            String::new(),
            Class {
                is_collected: true,
                ..Class::default()
            },
        )]);
        for definition in source.definitions() {
            let text = source.text().get(definition.span.clone()).unwrap_or("");
            let (Some(header), Some(outer)) = (
                HEADER.captures(text),
                classes.get_mut(&definition.scopes.join("::")),
            ) else {
                continue;
            };
            if &header[1] == "def" {
                if !is_fixture(&text[..header.get_match().start()]) {
                    outer.functions.insert(definition.name, definition.span);
                }
                continue;
            }
            let mut class = Class {
                is_collected: outer.is_collected,
                ..Class::default()
            };
            // Of bases, only those in this file can be seen. The first has the last word.
            let bases = header.get(2).map_or("", |bases| bases.as_str());
            for name in bases
                .rsplit(',')
                .map(str::trim)
                .filter(|name| !name.is_empty())
            {
                let base = classes.get(name);
                class.is_unittest |=
                    name.ends_with("TestCase") || base.is_some_and(|base| base.is_unittest);
                class
                    .functions
                    .extend(base.into_iter().flat_map(|base| base.functions.clone()));
            }
            class.is_collected &=
                (class.is_unittest || self.classes.is_match(&definition.name)) && !is_hidden(text);
            classes.insert(definition.path("::"), class);
        }

        let mut tests = Vec::new();
        for (scope, class) in classes.into_iter().filter(|(_, class)| class.is_collected) {
            let is_test = |name: &str| match class.is_unittest {
                true => name.starts_with("test"),
                false => self.functions.is_match(name),
            };
            for (name, span) in class
                .functions
                .into_iter()
                .filter(|(name, _)| is_test(name))
            {
                tests.push((node_id([path, &scope, &name]), span));
            }
        }
        tests
    }

    fn identify(&self, reported: &Reported) -> Option<TestId> {
        let name = reported.name.split('[').next()?;
        if name.contains(".py::") {
            return Some(name.into());
        }
        // A file that failed to load is reported under its module's name.
        let (dotted, name) = match reported.class {
            "" => (name, ""),
            class => (class, name),
        };
        let (path, classes) = match dotted.ends_with(".py") {
            true => (dotted.to_owned(), ""),
            false => self
                .split_module(dotted)
                .or_else(|| Some((self.text_file(dotted, name)?, "")))?,
        };
        Some(node_id([&path, &classes.replace('.', "::"), name]))
    }

    fn file_of(&self, test: &str) -> Option<String> {
        let path = test.split("::").next()?;
        (path.ends_with(".py") || self.paths.contains(path)).then(|| path.to_owned())
    }

    fn sets_up<'a>(&self, path: &'a str) -> Option<&'a str> {
        let name = name_of(path);
        let is_own = settings::FILES.contains(&name) && name.contains("pytest");
        let is_package = name == "__init__.py" && is_under(&["test", "tests"], path);
        if self.plugins.iter().any(|plugin| plugin == path) {
            return Some("");
        }
        if lists_packages(path) && !is_under(&["doc", "docs"], path) {
            // Such lists are kept in any folder, and serve the nearest tests.
            let tests = Vec::from_iter(self.paths.iter().filter(|path| self.holds_tests(path)));
            let mut folders = path.rmatch_indices('/').map(|(end, _)| &path[..end]);
            let has_tests = |folder: &&str| tests.iter().any(|test| inside(folder, test).is_some());
            return Some(folders.find(has_tests).unwrap_or(""));
        }
        (is_own || is_package || name == "conftest.py").then(|| folder_of(path))
    }

    fn settings_in(&self, path: &str, text: &str) -> Option<String> {
        Settings::parse(path, text).map(|settings| format!("{settings:?}"))
    }

    fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }
}

#[derive(Default)]
struct Class {
    is_collected: bool,
    is_unittest: bool,
    /// Its own and those that it inherits. Of two with one name, Python keeps the later.
    functions: BTreeMap<String, Range<usize>>,
}

fn node_id(parts: [&str; 3]) -> TestId {
    itertools::join(parts.iter().filter(|part| !part.is_empty()), "::").into()
}

/// Whether a class's own body says `__test__ = False`.
fn is_hidden(class: &str) -> bool {
    let mut before_methods = class
        .lines()
        .take_while(|line| !line.trim_start().starts_with("def "));
    before_methods.any(|line| line.trim() == "__test__ = False")
}

fn is_fixture(decorators: &str) -> bool {
    let mut names = decorators
        .lines()
        .filter_map(|line| line.trim().strip_prefix('@')?.split('(').next());
    names.any(|name| name.ends_with("fixture"))
}

fn plugins(tree: &Tree) -> Vec<String> {
    let near_the_top = |path: &&str| path.matches('/').count() < 2;
    let conftests = tree.paths.named("conftest.py").filter(near_the_top);
    let mut plugins = Vec::new();
    for conftest in conftests {
        let roots = ["", "src", folder_of(conftest)];
        for list in PLUGINS.captures_iter(&tree.text(conftest).unwrap_or_default()) {
            let modules = list[1].split(['"', '\'']).skip(1).step_by(2);
            plugins
                .extend(modules.flat_map(|module| roots.map(|root| join(root, &path_of(module)))));
        }
    }
    plugins
}

fn path_of(module: &str) -> String {
    format!("{}.py", module.replace('.', "/"))
}

/// pytest matches a glob with a `/` against the end of a path, and any other against a name.
struct PathGlobs {
    names: GlobSet,
    ends: GlobSet,
}

impl PathGlobs {
    fn new(patterns: &[String]) -> Self {
        let ends = patterns.iter().filter(|glob| glob.contains('/'));
        Self {
            names: globs(patterns.iter().cloned()),
            ends: globs(ends.map(|glob| format!("**/{glob}"))),
        }
    }

    fn matches(&self, path: &str) -> bool {
        self.names.is_match(name_of(path)) || self.ends.is_match(path)
    }
}

/// pytest never matches what is no valid glob.
fn globs(patterns: impl Iterator<Item = String>) -> GlobSet {
    GlobSet::new(patterns.filter_map(|pattern| Glob::new(&pattern).ok())).unwrap_or_default()
}
