//! Which test binary and module a Rust file belongs to, by cargo's conventions.

use std::ops::Range;

use super::{DOCTESTS, binary_id, parts, test_id};
use crate::{
    id::TestId,
    runner::{
        Layout, Reported, Source, Tree, folder_of,
        layout::{Paths, inside, is_under, join},
    },
};

pub struct Workspace {
    paths: Paths,
    /// Innermost first.
    packages: Vec<Package>,
}

#[derive(Debug)]
struct Package {
    name: String,
    folder: String,
    /// Targets that the manifest gives a path, as binary id and root file.
    declared: Vec<(String, String)>,
    has_library: bool,
    /// The modules that `src/main.rs` declares, where it shares `src` with a library.
    main_modules: Vec<String>,
    finds_tests: bool,
}

impl Workspace {
    pub fn new(tree: &Tree) -> Self {
        let manifest = |path: &str| Some(toml::Value::Table(tree.text(path)?.parse().ok()?));
        let top = manifest("Cargo.toml");
        let workspace = top.as_ref().and_then(|top| top.get("workspace"));
        let listed = |key: &str, path: &str| {
            let folders = workspace.and_then(|workspace| workspace.get(key)?.as_array());
            let mut folders = folders
                .into_iter()
                .flatten()
                .filter_map(toml::Value::as_str);
            folders.any(|folder| inside(&join("", folder.trim_end_matches('*')), path).is_some())
        };
        // Path dependencies are members without being listed, and packages in test data are not.
        let is_member = |path: &&str| {
            (workspace.is_some() || top.is_none())
                && !listed("exclude", path)
                && (listed("members", path) || !is_under(&["tests", "fixtures", "testdata"], path))
        };
        let nested = tree
            .paths
            .named("Cargo.toml")
            .filter(|path| path.contains('/'));
        let members = nested.filter(is_member).filter_map(|path| {
            let member =
                manifest(path).filter(|own| top.is_none() || own.get("workspace").is_none())?;
            Package::new(tree, folder_of(path), &member)
        });
        let own = top.as_ref().and_then(|top| Package::new(tree, "", top));
        let mut packages = Vec::from_iter(members.chain(own));
        packages.sort_by_key(|package| std::cmp::Reverse(package.folder.len()));
        let paths = tree.paths.clone();
        Self { paths, packages }
    }

    /// The binary that a file is compiled into, and its module there.
    fn place(&self, path: &str) -> Option<(String, Vec<String>)> {
        let stem = path.strip_suffix(".rs")?;
        let mut packages = self.packages.iter();
        let (package, stem) =
            packages.find_map(|package| Some((package, inside(&package.folder, stem)?)))?;
        let binary = |kind, target| binary_id(&package.name, kind, target);
        let has_main = |folder: &str| {
            self.paths
                .contains(&join(&package.folder, &format!("{folder}/main.rs")))
        };

        let declared = package.declared.iter();
        if let Some((binary, _)) = declared
            .clone()
            .find(|(_, root)| root.strip_suffix(".rs") == Some(stem))
        {
            return Some((binary.clone(), Vec::new()));
        }
        let parts = Vec::from_iter(stem.split('/'));
        let (binary, module) = match parts[..] {
            ["src", "lib"] => (binary("lib", ""), &[][..]),
            ["src", "main"] => (binary("bin", &package.name), &[][..]),
            ["src", "bin", target, ..] => (binary("bin", target), &parts[3..]),
            ["src", top, ..]
                if package.has_library && !package.main_modules.iter().any(|own| own == top) =>
            {
                (binary("lib", ""), &parts[1..])
            }
            ["src", ..] => {
                let main = declared.clone().find(|(_, root)| folder_of(root) == "src");
                (
                    main.map_or_else(|| binary("bin", &package.name), |main| main.0.clone()),
                    &parts[1..],
                )
            }
            ["tests", target] if package.finds_tests => (binary("test", target), &[][..]),
            ["tests", target, _, ..]
                if package.finds_tests && has_main(&format!("tests/{target}")) =>
            {
                (binary("test", target), &parts[2..])
            }
            _ => {
                let holders = declared
                    .filter_map(|(binary, root)| Some((binary, inside(folder_of(root), stem)?)));
                let (binary, rest) = holders.min_by_key(|(_, rest)| rest.len())?;
                (
                    binary.clone(),
                    &parts[parts.len() - rest.split('/').count()..],
                )
            }
        };
        let module = match module {
            ["main"] => &[],
            [module @ .., "mod"] => module,
            module => module,
        };
        Some((binary, module.iter().map(|&part| part.to_owned()).collect()))
    }

    /// `cargo test` names a binary by its target and by its root file, from its package's folder.
    fn binary_from(&self, root: &str, target: &str) -> Option<String> {
        let files = self
            .packages
            .iter()
            .map(|package| join(&package.folder, root));
        let binaries = files
            .filter(|path| self.paths.contains(path))
            .filter_map(|path| Some(self.place(&path)?.0));
        binaries
            .max_by_key(|binary| binary.replace('-', "_").rsplit([':', '/']).next() == Some(target))
    }

    fn package_of(&self, binary: &str) -> Option<&Package> {
        let name = binary.split("::").next()?;
        self.packages.iter().find(|package| package.name == name)
    }
}

impl Package {
    fn new(tree: &Tree, folder: &str, manifest: &toml::Value) -> Option<Self> {
        let package = manifest.get("package")?;
        let name = package.get("name")?.as_str()?;
        let targets = ["lib", "bin", "test"].into_iter().flat_map(|kind| {
            let targets = manifest.get(kind).into_iter();
            let targets = targets.flat_map(|value| {
                value
                    .as_array()
                    .map_or(std::slice::from_ref(value), Vec::as_slice)
            });
            targets.filter_map(move |target| {
                let own = target
                    .get("name")
                    .and_then(toml::Value::as_str)
                    .unwrap_or(name);
                Some((
                    binary_id(name, kind, own),
                    join("", target.get("path")?.as_str()?),
                ))
            })
        });
        let has_library = tree.paths.contains(&join(folder, "src/lib.rs"));
        let main = has_library
            .then(|| tree.text(&join(folder, "src/main.rs")))
            .flatten();
        let module = |line: &str| {
            Some(
                line.trim_end()
                    .strip_suffix(';')?
                    .split_once("mod ")?
                    .1
                    .to_owned(),
            )
        };
        Some(Self {
            name: name.to_owned(),
            folder: folder.to_owned(),
            declared: targets.collect(),
            has_library,
            main_modules: main
                .iter()
                .flat_map(|main| main.lines().filter_map(module))
                .collect(),
            finds_tests: package
                .get("autotests")
                .and_then(toml::Value::as_bool)
                .unwrap_or(true),
        })
    }
}

impl Layout for Workspace {
    fn holds_tests(&self, path: &str) -> bool {
        self.place(path).is_some()
    }

    fn tests_in(&self, path: &str, source: &dyn Source) -> Vec<(TestId, Range<usize>)> {
        // Most versions of most files have no test, and this spares parsing them.
        let Some((binary, module)) = source
            .text()
            .contains("test")
            .then(|| self.place(path))
            .flatten()
        else {
            return Vec::new();
        };
        let tests = source.tests().into_iter().map(|mut test| {
            test.scopes.splice(..0, module.iter().cloned());
            (test_id(&binary, &test.path("::")), test.span)
        });
        tests.collect()
    }

    fn identify(&self, reported: &Reported) -> Option<TestId> {
        if let Some(library) = reported.suite.strip_prefix("Doc-tests ") {
            return Some(test_id(&self.binary_from("src/lib.rs", library)?, DOCTESTS));
        }
        let running = reported.suite.strip_prefix("Running ");
        if let Some((root, executable)) = running.and_then(|line| line.split_once(" (")) {
            let root = root.trim_start_matches("unittests ").replace('\\', "/");
            let target = executable.rsplit(['/', '\\']).next()?.split('-').next()?;
            return Some(test_id(&self.binary_from(&root, target)?, reported.name));
        }
        let is_nextest =
            reported.class == reported.suite || self.package_of(reported.class).is_some();
        let binary = running
            .or((is_nextest && !reported.class.contains([' ', '.'])).then_some(reported.class))?;
        (!binary.is_empty()).then(|| test_id(binary, reported.name))
    }

    fn file_of(&self, test: &str) -> Option<String> {
        let (binary, name) = parts(test);
        let package = self.package_of(binary)?;
        let target = binary.rsplit([':', '/']).next()?;
        let declared = package.declared.iter().map(|(_, root)| root.clone());
        let roots = Vec::from_iter(declared.chain([
            "src/lib.rs".to_owned(),
            "src/main.rs".to_owned(),
            format!("src/bin/{target}.rs"),
            format!("src/bin/{target}/main.rs"),
            format!("tests/{target}.rs"),
            format!("tests/{target}/main.rs"),
        ]));
        // The file of the innermost module that has one.
        let modules = name
            .rmatch_indices("::")
            .map(|(end, _)| name[..end].replace("::", "/"));
        let files = modules.flat_map(|module| {
            let stems = roots.iter().map(move |root| join(folder_of(root), &module));
            stems.flat_map(|stem| [format!("{stem}.rs"), format!("{stem}/mod.rs")])
        });
        files
            .chain(roots.iter().cloned())
            .map(|file| join(&package.folder, &file))
            .find(|path| {
                self.paths.contains(path) && self.place(path).is_some_and(|(own, _)| own == binary)
            })
    }

    fn sets_up<'a>(&self, path: &'a str) -> Option<&'a str> {
        [
            ".config/nextest.toml",
            ".cargo/config.toml",
            ".cargo/config",
        ]
        .contains(&path)
        .then_some("")
    }

    fn fingerprint(&self) -> String {
        format!("{:?}", self.packages)
    }
}
