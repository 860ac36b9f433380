//! What `cargo test` prints, with standard error merged in.
//!
//! A case's suite is the `Running` or `Doc-tests` line above it, which says whose test it is.

use std::collections::BTreeMap;

use miette::Result;

use super::{Format, Group, next_plain_line, plain_lines};
use crate::results::{
    Case, Outcome, Report,
    source::{HEAD_BYTES, Source},
};

/// How cargo says that a binary failed, crashed or was not built.
const CARGO_FAILURES: [&str; 3] = [
    "error: test failed",
    "error: doctest failed",
    "error: could not compile",
];

/// What libtest adds to a name.
const MODES: [&str; 3] = [" - should panic", " - compile fail", " - compile"];

pub struct Libtest;

impl Format for Libtest {
    fn name(&self) -> &'static str {
        "the output of `cargo test`"
    }

    fn recognises(&self, head: &str) -> bool {
        // The compiler's warnings can fill the head before any test starts.
        let is_long = head.len() > HEAD_BYTES / 2;
        plain_lines(head).any(|line| {
            announced(&line).is_some() || (is_long && line.starts_with("   Compiling "))
        })
    }

    fn read(&self, mut source: Source, report: &mut Report) -> Result<()> {
        let mut binary = Group::open("", &source, report);
        let mut batch: Option<Batch> = None;
        let mut line = String::new();
        while next_plain_line(&mut source, &mut line)? {
            let line = line.as_str();
            let has_failed = CARGO_FAILURES.iter().any(|start| line.starts_with(start));
            match &mut batch {
                Some(open) => {
                    let crashed = has_failed && !open.is_quoting;
                    if let Some(passed) = open.summary(line).or(crashed.then_some(false)) {
                        binary.failed |= !passed;
                        open.close(crashed, &binary, report);
                        batch = None;
                    } else {
                        open.read(line);
                    }
                }
                None if line.starts_with("     Running ") || line.starts_with("   Doc-tests ") => {
                    binary.close(report);
                    binary = Group::open(line.trim(), &source, report);
                }
                None => {
                    binary.failed |= has_failed;
                    batch = announced(line).map(Batch::new);
                }
            }
        }
        if batch.is_some() {
            return Err(source.cut_off("its `test result:` line"));
        }
        binary.close(report);
        Ok(())
    }
}

/// The number in `running 3 tests`.
fn announced(line: &str) -> Option<usize> {
    let (count, noun) = line.trim_end().strip_prefix("running ")?.split_once(' ')?;
    count
        .parse()
        .ok()
        .filter(|_| matches!(noun, "test" | "tests"))
}

/// The lines from `running 3 tests` to `test result:`.
#[derive(Default)]
struct Batch {
    size: usize,
    /// A test has no outcome here if what it printed came between its name and its result.
    tests: BTreeMap<String, Option<Outcome>>,
    last_started: String,
    /// Whether the tests' captured output has begun, which may look like anything.
    is_quoting: bool,
    /// The latest list under `failures:`, and whether it goes on.
    failures: Vec<String>,
    is_listing: bool,
}

impl Batch {
    fn new(size: usize) -> Self {
        Self {
            size,
            ..Self::default()
        }
    }

    fn read(&mut self, line: &str) {
        if matches!(line, "failures:" | "successes:") {
            self.is_quoting = true;
            self.is_listing = line == "failures:";
            self.failures.clear();
        } else if self.is_quoting {
            let name = line.strip_prefix("    ").filter(|_| self.is_listing);
            self.is_listing = name.is_some();
            self.failures.extend(name.map(|name| bare(name).to_owned()));
        } else if let Some((name, result)) = line
            .strip_prefix("test ")
            .and_then(|rest| rest.split_once(" ..."))
        {
            self.last_started = bare(name).to_owned();
            self.tests
                .insert(self.last_started.clone(), outcome(result));
        } else if let Some(unknown @ None) = self.tests.get_mut(&self.last_started) {
            *unknown = outcome(line);
        }
    }

    /// Whether all passed, if this is the batch's own last line and not one that a test printed.
    fn summary(&self, line: &str) -> Option<bool> {
        let (verdict, counts) = line.strip_prefix("test result: ")?.split_once(". ")?;
        let counts = counts.split(';').take(4);
        let counts = counts.filter_map(|count| count.split_whitespace().next()?.parse().ok());
        let total = counts.fold(0, usize::saturating_add);
        // With --fail-fast, tests after the first failure are left out.
        let stopped_early = verdict != "ok" && !self.failures.is_empty();
        (total == self.size || stopped_early).then_some(verdict == "ok")
    }

    fn close(&mut self, crashed: bool, binary: &Group, report: &mut Report) {
        for name in self.failures.drain(..) {
            self.tests.insert(name, Some(Outcome::Fail));
        }
        let otherwise = if crashed {
            Outcome::Fail
        } else {
            Outcome::Pass
        };
        for (name, outcome) in std::mem::take(&mut self.tests) {
            report.push(Case {
                name,
                ..binary.case(outcome.unwrap_or(otherwise))
            });
        }
    }
}

fn bare(name: &str) -> &str {
    let name = name.trim();
    MODES
        .iter()
        .find_map(|mode| name.strip_suffix(mode))
        .unwrap_or(name)
}

fn outcome(result: &str) -> Option<Outcome> {
    match result.trim().split([' ', ',']).next()? {
        "ok" | "bench:" => Some(Outcome::Pass),
        "FAILED" => Some(Outcome::Fail),
        "ignored" => Some(Outcome::Skip),
        _ => None,
    }
}
