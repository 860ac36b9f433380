//! `cargo test`.

use std::{collections::BTreeSet, io::IsTerminal, path::PathBuf};

use itertools::Itertools;
use miette::Result;

use super::{
    DOCTESTS, PINS, by_binary, cargo_subcommand, is_skipped, parts,
    transcript::{MESSAGES, Transcript},
    workspace::Workspace,
};
use crate::{
    id::TestId,
    runner::{
        Command, Exit, Job, Layout, Ran, Runner, Tree,
        job::{ARGUMENT_BYTES, that_fit},
        lines, quoted, words,
    },
};

/// The options of cargo and of test binaries that take a value, which is thus no test's name.
const VALUED: &[&str] = &[
    "-p",
    "--package",
    "--exclude",
    "--bin",
    "--example",
    "--test",
    "--bench",
    "-F",
    "--features",
    "-j",
    "--jobs",
    "--profile",
    "--target",
    "--target-dir",
    "--manifest-path",
    "--color",
    "--config",
    "-Z",
    "--test-threads",
    "--format",
    "--message-format",
];

/// What chooses among a package's targets: switches, then options with a value.
const TARGET_SWITCHES: &[&str] = &[
    "--lib",
    "--bins",
    "--tests",
    "--benches",
    "--examples",
    "--all-targets",
];
const TARGET_OPTIONS: &[&str] = &["--bin", "--test", "--bench", "--example"];

pub struct CargoTest;

impl Runner for CargoTest {
    fn name(&self) -> &'static str {
        "cargo-test"
    }

    fn family(&self) -> &'static str {
        super::FAMILY
    }

    fn usual_command(&self) -> &'static str {
        "cargo test --workspace --no-fail-fast"
    }

    fn build_files(&self) -> &'static [&'static str] {
        &["Cargo.toml"]
    }

    fn is_set_up(&self, tree: &Tree) -> bool {
        tree.has_any(&["Cargo.toml"])
    }

    fn layout(&self, tree: &Tree) -> Box<dyn Layout> {
        Box::new(Workspace::new(tree))
    }

    fn is_pin(&self, name: &str) -> bool {
        PINS.contains(&name)
    }

    fn started_by(&self, words: &[&str]) -> Option<usize> {
        cargo_subcommand(words, &["test"]).or_else(|| cargo_subcommand(words, &["t"]))
    }

    fn filters(&self) -> &'static [&'static str] {
        &[
            "-p",
            "--package",
            "--exclude",
            "--lib",
            "--bin",
            "--test",
            "--doc",
            "--skip",
            "--exact",
            "--ignored",
        ]
    }

    fn run(&self, job: &Job) -> Result<Ran> {
        // Quiet output names neither binaries nor tests.
        let mut command = job.command.without(&["-q", "--quiet"], &[]);
        if !command.has(&["--message-format"]) {
            command = command.with([MESSAGES]);
        }
        if std::io::stdout().is_terminal() && !command.has(&["--color"]) {
            command = command.with(["--color=always"]);
        }
        let shows_all = job.command.has(&["--message-format"]);

        let (mut expected, mut listed) = (None, None);
        let mut commands = vec![command.clone()];
        if job.is_narrowed() {
            let mut listing = Transcript::default();
            let exit = job.watch(&command.passing(["--list"]), |line| {
                (listing.add(&line) && !listing.has_begun()).then_some(line)
            })?;
            if !exit.is_success() {
                return Ok(exit.into());
            }
            let (skipped, kept): (Vec<_>, _) =
                listing.listed().partition(|test| is_skipped(job, test));
            commands = vec![skipping(&command, &skipped, &kept)];
            // A harness of the project's own may take `--skip` for a filter, and pass on no tests.
            let unlisted = listing.unlisted().filter(|_| !job.scope.only_known);
            let targets = unlisted.map(|binary| target(binary).1).unique().join(" ");
            if !targets.is_empty() {
                let untargeted = command.without(TARGET_SWITCHES, TARGET_OPTIONS);
                commands.push(untargeted.with(targets.split(' ')));
            }
            (expected, listed) = (Some(kept), Some(listing.listed().collect()));
        }

        let (mut transcript, mut exit) = (Transcript::default(), Exit::default());
        for command in &commands {
            if exit.is_success() {
                exit = job.watch(command, |line| {
                    (transcript.add(&line) || shows_all).then_some(line)
                })?;
            }
        }
        let report = transcript
            .has_begun()
            .then(|| job.write("cargo-test.log", transcript.text()));
        let reports = Vec::from_iter(report.transpose()?.map(PathBuf::from));
        Ok(Ran {
            reports,
            expected,
            listed,
            ..exit.into()
        })
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        let command = |(binary, names): (&str, Vec<&str>)| {
            let target = match target(binary) {
                ("", _) => String::new(),
                (package, option) => format!(" -p {package} {option}"),
            };
            words(&format!("cargo test{target} -- --exact"), names)
        };
        let doctests = tests
            .iter()
            .map(|test| parts(test.as_str()))
            .filter(|(_, name)| *name == DOCTESTS);
        let doctests = doctests.map(|(package, _)| words("cargo test --doc -p", [package]));
        by_binary(tests)
            .into_iter()
            .map(command)
            .chain(doctests)
            .collect()
    }

    fn list(&self, tests: &[TestId]) -> String {
        lines(self.commands(tests).iter().map(|words| quoted(&words[2..])))
    }
}

/// A binary's package, and the option that chooses it there.
fn target(binary: &str) -> (&str, String) {
    let Some((package, target)) = binary.split_once("::") else {
        return (binary, "--lib".to_owned());
    };
    let (kind, name) = target.split_once('/').unwrap_or(("test", target));
    (package, format!("--{kind} {name}"))
}

/// `--skip` reaches every binary, so a name that is kept in one is skipped in none.
fn skipping(command: &Command, skipped: &[TestId], kept: &[TestId]) -> Command {
    let kept: BTreeSet<_> = kept.iter().map(|test| parts(test.as_str()).1).collect();
    let names = skipped.iter().map(|test| parts(test.as_str()).1).unique();
    // The user's own names match in part, and `--exact` would change that. Ours then do as well.
    let names_tests = command
        .without(&[], VALUED)
        .args
        .iter()
        .any(|arg| !arg.starts_with('-'));
    let was_exact = command.has(&["--exact"]);
    let is_exact = was_exact || !(names_tests || command.has(&["--skip"]));
    let names = names.filter(|name| match is_exact {
        true => !kept.contains(name),
        false => !kept.iter().any(|kept| kept.contains(name)),
    });
    let exact = (is_exact && !was_exact).then_some("--exact");
    command.passing(
        exact
            .into_iter()
            .chain(that_fit(names, ARGUMENT_BYTES).flat_map(|name| ["--skip", name])),
    )
}
