//! Jest and Vitest. A test is a file, since neither can select a test by its file and its name.

mod jest;
mod vitest;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

pub use jest::Jest;
use miette::Result;
use regex::Regex;
use serde_json::Value;
pub use vitest::Vitest;

use super::{
    Command, Job, Layout, Ran, Reported, Tree, folder_of, fresh,
    job::{Row, Status},
    layout::{Paths, is_under, join},
    name_of,
};
use crate::id::TestId;

const FAMILY: &str = "javascript";

const PINS: &[&str] = &[
    "package-lock.json",
    "npm-shrinkwrap.json",
    "yarn.lock",
    "pnpm-lock.yaml",
    "bun.lock",
    "bun.lockb",
    ".nvmrc",
    ".node-version",
];
const EXTENSIONS: &[&str] = &["js", "ts", "jsx", "tsx", "mjs", "mts", "cjs", "cts"];
const NAME_FILTERS: &[&str] = &["-t", "--testNamePattern"];

/// An option that names set-up files, and its value.
static SET_UP: LazyLock<Regex> = LazyLock::new(|| {
    let options = "setupFiles|setupFilesAfterEnv|globalSetup|globalTeardown|testEnvironment";
    Regex::new(&format!(
        r#"\b(?:{options})["']?\s*:\s*(\[[^\]]*\]|[^\n]*)"#
    ))
    .expect("it is valid")
});

fn is_set_up(tree: &Tree, tool: &str) -> bool {
    let manifest = tree.text("package.json");
    manifest.is_some_and(|text| text.contains(&format!("\"{tool}\"")))
        || EXTENSIONS
            .iter()
            .any(|extension| tree.has_any(&[&format!("{tool}.config.{extension}")]))
}

struct TestFiles {
    paths: Paths,
    /// How the names of the tool's configuration files start.
    configurations: &'static [&'static str],
    /// Whether every script in a `__tests__` folder is a test.
    takes_folders: bool,
    /// How the paths of set-up files end, less their extensions.
    set_up: Vec<String>,
}

impl TestFiles {
    fn new(tree: &Tree, configurations: &'static [&'static str], takes_folders: bool) -> Self {
        let mut files = Self {
            paths: tree.paths.clone(),
            configurations,
            takes_folders,
            set_up: Vec::new(),
        };
        let is_read = |path: &&str| files.is_configuration(path) || name_of(path) == "package.json";
        let mut set_up = Vec::new();
        for path in tree.paths.iter().filter(is_read) {
            let text = tree.text(path).unwrap_or_default();
            for option in SET_UP.captures_iter(&text) {
                let named = option[1].split(['"', '\'', '`']).skip(1).step_by(2);
                // A package's own configuration may reach up to a shared file.
                let named =
                    named.map(|name| name.trim_start_matches("<rootDir>").replace("../", ""));
                set_up.extend(named.map(|name| stem(&join("", &name)).to_owned()));
            }
        }
        files.set_up = set_up;
        files
    }

    fn is_configuration(&self, path: &str) -> bool {
        self.configurations
            .iter()
            .any(|start| name_of(path).starts_with(start))
    }
}

/// A script's path less its extension.
fn stem(path: &str) -> &str {
    let split = path
        .rsplit_once('.')
        .filter(|(_, extension)| EXTENSIONS.contains(extension));
    split.map_or(path, |(stem, _)| stem)
}

impl Layout for TestFiles {
    fn whole_file(&self, path: &str) -> Option<TestId> {
        let stem = stem(path);
        let is_named = stem.ends_with(".test") || stem.ends_with(".spec");
        let is_placed =
            self.takes_folders && is_under(&["__tests__"], path) && !stem.ends_with(".d");
        (stem != path && (is_named || is_placed) && !is_under(&["node_modules"], path))
            .then(|| path.into())
    }

    fn identify(&self, reported: &Reported) -> Option<TestId> {
        let names = reported
            .file
            .into_iter()
            .chain([reported.class, reported.suite]);
        let mut scripts = names.filter(|name| stem(name) != *name);
        let known = scripts.clone().find_map(|name| self.paths.resolve(name));
        known
            .map(TestId::from)
            .or_else(|| scripts.find_map(|name| self.whole_file(name)))
    }

    fn file_of(&self, test: &str) -> Option<String> {
        (stem(test) != test).then(|| test.to_owned())
    }

    fn sets_up<'a>(&self, path: &'a str) -> Option<&'a str> {
        if self.is_configuration(path) {
            return Some(folder_of(path));
        }
        let stem = stem(path);
        let is_conventional = ["jest.setup", "vitest.setup", "setupTests"].contains(&name_of(stem));
        let is_named = |name: &String| stem == name || stem.ends_with(&format!("/{name}"));
        (stem != path && (is_conventional || self.set_up.iter().any(is_named))).then_some("")
    }

    fn settings_in(&self, path: &str, text: &str) -> Option<String> {
        let manifest: Value =
            (path == "package.json").then(|| serde_json::from_str(text).ok())??;
        Some(manifest.get("jest")?.to_string())
    }

    fn fingerprint(&self) -> String {
        format!("{:?}", self.configurations)
    }
}

/// Runs a command that writes its results to `json`.
fn run(job: &Job, command: &Command, json: &Path) -> Result<Ran> {
    let ran = fresh::reports(json, |_| true, || job.run(command))?;
    Ok(Ran {
        reports: report(job, &ran.reports)?,
        expected: job.tests_in("expected.json"),
        listed: job.tests_in("listed.json"),
        partial: command.has(NAME_FILTERS),
        ..ran
    })
}

/// Turns the JSON that both tools write into a report, in which a file that did not load fails.
fn report(job: &Job, json: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let results = json
        .iter()
        .find_map(|path| serde_json::from_slice(&fs::read(path).ok()?).ok());
    let results: Value = results.unwrap_or_default();
    let root = job
        .root
        .canonicalize()
        .unwrap_or_else(|_| job.root.to_owned());
    let row = |file: &Value| {
        let path = Path::new(file["name"].as_str()?);
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut cases = file["assertionResults"].as_array()?.iter();
        let status = match file["status"].as_str()? {
            "failed" => Status::Fail,
            _ if cases.any(|case| case["status"] == "passed") => Status::Pass,
            _ => Status::Skip,
        };
        let span = file["endTime"].as_f64().zip(file["startTime"].as_f64());
        Some(Row {
            test: path
                .strip_prefix(&root)
                .ok()?
                .to_str()?
                .replace('\\', "/")
                .into(),
            status,
            seconds: span.map(|(end, start)| (end - start).max(0.0) / 1000.0),
        })
    };
    job.report(&Vec::from_iter(
        results["testResults"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(row),
    ))
}
