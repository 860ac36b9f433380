//! Bazel. A test is a target, and its id is its label.

use std::{fs, ops::Range, sync::LazyLock};

use miette::Result;
use regex::Regex;
use serde_json::Value;

use super::{
    Command, Exit, Job, Layout, Ran, Reported, Runner, Source, Tree, folder_of, fresh,
    job::{ARGUMENT_BYTES, Row, Status, that_fit},
    name_of, words,
};
use crate::id::TestId;

const EVENTS: &str = "--build_event_json_file";

/// A call of a rule such as `cc_test`, written as buildifier writes it.
static TEST_RULE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^\w+_test\(\s*name\s*=\s*"([^"]+)"(?:.*\)[ \t\r]*$|(?s:.*?)^\))"#)
        .expect("it is valid")
});

/// A folder for one shard, repeat or retry of a target.
static ATTEMPT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^((shard|run)_\d+_of_\d+.*|test_attempts)$").expect("it is valid")
});

pub struct Bazel;

impl Runner for Bazel {
    fn name(&self) -> &'static str {
        "bazel"
    }

    fn usual_command(&self) -> &'static str {
        "bazel test //..."
    }

    fn is_manifest(&self, name: &str) -> bool {
        name == "MODULE.bazel"
    }

    fn has_unlisted_tests(&self) -> bool {
        true
    }

    fn is_set_up(&self, tree: &Tree) -> bool {
        tree.has_any(&["MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel"])
    }

    fn layout(&self, _tree: &Tree) -> Box<dyn Layout> {
        Box::new(Targets)
    }

    fn is_pin(&self, name: &str) -> bool {
        ["MODULE.bazel.lock", ".bazelversion", ".bazelrc"].contains(&name)
    }

    fn started_by(&self, words: &[&str]) -> Option<usize> {
        let ["bazel" | "bazelisk", rest @ ..] = words else {
            return None;
        };
        let verb = rest.iter().position(|word| !word.starts_with('-'))?;
        (rest[verb] == "test").then_some(verb + 2)
    }

    fn filters(&self) -> &'static [&'static str] {
        &[
            "--test_filter",
            "--test_tag_filters",
            "--test_size_filters",
            "--test_lang_filters",
        ]
    }

    /// Bazel takes patterns from a file or from its arguments, and not from both.
    fn obstacle(&self, command: &Command) -> Option<&'static str> {
        command.first_of(&["--target_pattern_file"])
    }

    fn run(&self, job: &Job) -> Result<Ran> {
        let mut command = job.command.clone();
        if job.is_narrowed() {
            // A target that is left out is not built either, so all are built first.
            let mut build = command.without(&[], &[EVENTS]);
            build.head.pop();
            build.head.push("build".to_owned());
            let (exit, events) = events_of(job, &build, "build.json")?;
            if !exit.is_success() {
                return Ok(exit.into());
            }
            // Only these are named, since Bazel refuses a pattern for a target that is gone.
            let tests = events
                .iter()
                .filter(|event| event["configured"]["testSize"].is_string());
            let skipped = tests
                .filter_map(|event| label(&event["id"]["targetConfigured"]))
                .filter(|test| test.as_str().starts_with("//") && job.scope.leaves_out(test));
            command = command.passing(that_fit(
                skipped.map(|test| format!("-{test}")),
                ARGUMENT_BYTES,
            ));
        }
        let (exit, events) = events_of(job, &command, "test.json")?;
        // Bazel announces the summary of each test that it means to run.
        let announced = events
            .iter()
            .filter_map(|event| event["children"].as_array())
            .flatten();
        Ok(Ran {
            reports: job.report(&Vec::from_iter(events.iter().filter_map(row)))?,
            expected: Some(
                announced
                    .filter_map(|id| label(&id["testSummary"]))
                    .collect(),
            ),
            partial: command.has(&["--test_filter"]),
            ..exit.into()
        })
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        vec![words("bazel test", tests)]
    }
}

/// Runs a command, and gives its build events: from the user's file of them, else from `name`.
fn events_of(job: &Job, command: &Command, name: &str) -> Result<(Exit, Vec<Value>)> {
    let mut command = command.clone();
    if !command.has(&[EVENTS]) {
        command = command.with([format!("{EVENTS}={}", job.path(name))]);
    }
    let path = job
        .folder
        .join(command.value(&[EVENTS]).unwrap_or_default());
    let ran = fresh::reports(&path, |_| true, || job.run(&command))?;
    let text = String::from_iter(ran.reports.iter().flat_map(fs::read_to_string));
    let events = text
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok());
    Ok((ran.exit, events.collect()))
}

fn label(id: &Value) -> Option<TestId> {
    Some(id["label"].as_str()?.trim_start_matches('@').into())
}

fn row(event: &Value) -> Option<Row> {
    let summary = &event["testSummary"];
    let status = match summary["overallStatus"].as_str()? {
        "PASSED" => Status::Pass,
        "FLAKY" => Status::Flaky,
        "NO_STATUS" | "INCOMPLETE" => Status::Skip,
        _ => Status::Fail,
    };
    let seconds = summary["totalRunDuration"]
        .as_str()
        .and_then(|text| text.trim_end_matches('s').parse().ok());
    Some(Row {
        test: label(&event["id"]["testSummary"])?,
        status,
        seconds,
    })
}

struct Targets;

impl Layout for Targets {
    fn holds_tests(&self, path: &str) -> bool {
        ["BUILD", "BUILD.bazel"].contains(&name_of(path))
    }

    fn tests_in(&self, path: &str, source: &dyn Source) -> Vec<(TestId, Range<usize>)> {
        let rules = TEST_RULE.captures_iter(source.text());
        rules
            .map(|rule| {
                (
                    format!("//{}:{}", folder_of(path), &rule[1]).into(),
                    rule.get_match().range(),
                )
            })
            .collect()
    }

    /// The label is in the report's path: `bazel-testlogs/PACKAGE/TARGET/test.xml`.
    fn identify(&self, reported: &Reported) -> Option<TestId> {
        let path = reported.report.to_str()?.replace('\\', "/");
        let mut target = folder_of(path.rsplit_once("testlogs/")?.1);
        while ATTEMPT.is_match(name_of(target)) {
            target = folder_of(target);
        }
        Some(format!("//{}:{}", folder_of(target), name_of(target)).into())
    }
}
