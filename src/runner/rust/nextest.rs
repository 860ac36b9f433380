//! cargo-nextest.

use std::{
    fs,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use miette::{IntoDiagnostic, Result};
use serde_json::Value;
use toml::Table;

use super::{PINS, by_binary, cargo_subcommand, is_skipped, test_id, workspace::Workspace};
use crate::{
    id::TestId,
    runner::{Command, Exit, Job, Layout, Ran, Runner, Tree, any_of, words},
};

const CONFIGURATION: &str = ".config/nextest.toml";

/// What `run` takes and `list` refuses: switches, then options with a value.
const RUN_SWITCHES: &[&str] = &[
    "--fail-fast",
    "--no-fail-fast",
    "--ff",
    "--nff",
    "--no-capture",
    "--nocapture",
    "--hide-progress-bar",
    "--no-input-handler",
    "--no-output-indent",
];
const RUN_OPTIONS: &[&str] = &[
    "-j",
    "--jobs",
    "--test-threads",
    "--retries",
    "--max-fail",
    "--no-tests",
    "--failure-output",
    "--success-output",
    "--status-level",
    "--final-status-level",
    "--show-progress",
    "--message-format",
];

pub struct Nextest;

impl Runner for Nextest {
    fn name(&self) -> &'static str {
        "nextest"
    }

    fn family(&self) -> &'static str {
        super::FAMILY
    }

    fn usual_command(&self) -> &'static str {
        "cargo nextest run --workspace --no-fail-fast"
    }

    fn build_files(&self) -> &'static [&'static str] {
        &["Cargo.toml"]
    }

    fn is_set_up(&self, tree: &Tree) -> bool {
        tree.has_any(&[CONFIGURATION])
    }

    fn layout(&self, tree: &Tree) -> Box<dyn Layout> {
        Box::new(Workspace::new(tree))
    }

    fn is_pin(&self, name: &str) -> bool {
        PINS.contains(&name)
    }

    fn started_by(&self, words: &[&str]) -> Option<usize> {
        ["run", "r"]
            .into_iter()
            .find_map(|verb| cargo_subcommand(words, &["nextest", verb]))
    }

    fn filters(&self) -> &'static [&'static str] {
        &[
            "-E",
            "--filterset",
            "--filter-expr",
            "-p",
            "--package",
            "--exclude",
            "--lib",
            "--bin",
            "--test",
            "--skip",
            "--partition",
        ]
    }

    /// Partitions are dealt after filtering, so jobs that select differently would lose tests.
    fn obstacle(&self, command: &Command) -> Option<&'static str> {
        command.first_of(&["--partition"])
    }

    /// The filter goes into a copy of the user's configuration. There it has any length, and it
    /// is intersected with the user's `-E`, where another `-E` would be added to it.
    fn run(&self, job: &Job) -> Result<Ran> {
        let Some(mut configuration) = Configuration::find(job) else {
            return job.run_unreported();
        };
        let (mut expected, mut all) = (None, None);

        if job.is_narrowed() {
            let (exit, mut tests) = listed(job)?;
            all = Some(tests.clone());
            tests.retain(|test| !is_skipped(job, test));
            if !exit.is_success() || tests.is_empty() {
                return Ok(exit.into());
            }
            configuration.set(&[], "default-filter", &filter(&tests));
            expected = Some(tests);
        }
        let own_report = configuration.report();
        let report = job.path("junit.xml");
        configuration.set(&["junit"], "path", &report);
        let copy = job.write(
            "nextest.toml",
            toml::to_string(&configuration.table).into_diagnostic()?,
        )?;
        let command = job.command.without(&[], &["--config-file"]);
        let exit = job.run(&command.with(["--config-file", &copy]))?;

        if let Some(own) = own_report.filter(|_| Path::new(&report).exists()) {
            own.parent()
                .map(fs::create_dir_all)
                .transpose()
                .into_diagnostic()?;
            fs::copy(&report, own).into_diagnostic()?;
        }
        Ok(Ran {
            reports: vec![report.into()],
            expected,
            listed: all,
            ..exit.into()
        })
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        vec![words("cargo nextest run -E", [filter(tests)])]
    }

    fn list(&self, tests: &[TestId]) -> String {
        filter(tests) + "\n"
    }
}

fn filter(tests: &[TestId]) -> String {
    // Few and small expressions stay inside the limits on nesting and on a regex's size.
    const NAMES_AT_ONCE: usize = 200;
    let of_binary = |(binary, names): (&str, Vec<&str>)| {
        let regexes = names
            .chunks(NAMES_AT_ONCE)
            .map(|names| any_of(names.iter().copied()));
        let tests = regexes
            .map(|regex| format!("test(/{}/)", regex.replace('/', r"\/")))
            .join(" | ");
        match binary {
            "" => tests,
            _ => format!("(binary_id(={binary}) & ({tests}))"),
        }
    };
    by_binary(tests).into_iter().map(of_binary).join(" | ")
}

/// Builds the tests, and gives those that the user's command would run.
fn listed(job: &Job) -> Result<(Exit, Vec<TestId>)> {
    let mut command = job
        .command
        .without(RUN_SWITCHES, RUN_OPTIONS)
        .with(["--message-format=json"]);
    command.head.pop();
    command.head.push("list".to_owned());
    let (exit, answers) = job.ask(&command)?;
    fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
        value.as_object().into_iter().flatten()
    }
    let binaries = answers
        .iter()
        .flat_map(|answer| entries(&answer["rust-suites"]));
    let tests = binaries.flat_map(|(binary, suite)| {
        let cases = entries(&suite["testcases"])
            .filter(|(_, case)| case["filter-match"]["status"] == "matches");
        cases.map(|(name, _)| test_id(binary, name))
    });
    Ok((exit, tests.collect()))
}

struct Configuration {
    workspace: PathBuf,
    table: Table,
    profile: String,
}

impl Configuration {
    /// `None` where it can't be read, which nextest will explain better.
    fn find(job: &Job) -> Option<Self> {
        let workspace = match job.command.value(&["--workspace-remap"]) {
            Some(folder) => job.folder.join(folder),
            None => {
                let manifest = job
                    .command
                    .value(&["--manifest-path"])
                    .map(|path| format!("--manifest-path={path}"));
                let locate = words(
                    "cargo locate-project --workspace --message-format=plain",
                    manifest,
                );
                let output = job.process(&Command::opaque(&locate)).output().ok()?;
                Path::new(String::from_utf8(output.stdout).ok()?.trim())
                    .parent()?
                    .to_owned()
            }
        };
        let text = match job.command.value(&["--config-file"]) {
            Some(path) => fs::read_to_string(job.folder.join(path)).ok()?,
            None if workspace.join(CONFIGURATION).exists() => {
                fs::read_to_string(workspace.join(CONFIGURATION)).ok()?
            }
            None => String::new(),
        };
        let variable = job.launcher.var("NEXTEST_PROFILE");
        let profile = job
            .command
            .value(&["-P", "--profile"])
            .or_else(|| variable.as_ref()?.to_str());
        let profile = profile.unwrap_or("default").to_owned();
        Some(Self {
            workspace,
            table: text.parse().ok()?,
            profile,
        })
    }

    /// Where the user wants a report of their own.
    fn report(&self) -> Option<PathBuf> {
        let profiles = self.table.get("profile")?;
        let parent = |name: &&str| profiles.get(name)?.get("inherits")?.as_str();
        let lineage = std::iter::successors(Some(self.profile.as_str()), parent)
            .take(profiles.as_table()?.len());
        let path = lineage
            .chain(["default"])
            .find_map(|name| profiles.get(name)?.get("junit")?.get("path")?.as_str())?;
        let store = self
            .table
            .get("store")
            .and_then(|store| store.get("dir")?.as_str());
        Some(
            self.workspace
                .join(store.unwrap_or("target/nextest"))
                .join(&self.profile)
                .join(path),
        )
    }

    fn set(&mut self, within: &[&str], key: &str, value: &str) {
        let mut names = ["profile", &self.profile]
            .into_iter()
            .chain(within.iter().copied());
        let table = names.try_fold(&mut self.table, |table, name| {
            table
                .entry(name)
                .or_insert(Table::new().into())
                .as_table_mut()
        });
        if let Some(table) = table {
            table.insert(key.to_owned(), value.into());
        }
    }
}
