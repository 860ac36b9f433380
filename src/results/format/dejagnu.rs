//! DejaGnu's `.sum` files. The test is the `.exp` file, and its results are its sub-results.

use miette::Result;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Format, Group, next_plain_line};
use crate::{
    id::TestId,
    results::{Case, Outcome, Report, source::Source},
};

pub struct DejaGnu;

impl Format for DejaGnu {
    fn name(&self) -> &'static str {
        "DejaGnu .sum"
    }

    fn recognises(&self, head: &str) -> bool {
        head.lines().take(20).any(|line| {
            let line = line.trim().to_ascii_lowercase();
            line.starts_with("test run by ") || line == "schedule of variations:"
        })
    }

    fn read(&self, mut source: Source, report: &mut Report) -> Result<()> {
        let mut run = Group::open("", &source, report);
        let mut section: Option<Section> = None;
        let mut has_summary = false;
        let mut line = String::new();
        while next_plain_line(&mut source, &mut line)? {
            let script = script(&line);
            if script.is_some() || is_summary(&line) {
                has_summary = script.is_none();
                if let Some(ended) = std::mem::replace(&mut section, script.map(Section::new)) {
                    ended.close(&run, report);
                }
            } else if let Some((status, name)) = line.split_once(':') {
                let outcome = outcome(status);
                if let Some(outcome) = outcome {
                    report.count(outcome);
                }
                match (&mut section, outcome) {
                    (Some(section), Some(outcome)) => section.add(status, name, outcome),
                    (Some(section), None) => section.has_error |= status == "ERROR",
                    (None, _) => run.failed |= status == "ERROR" || outcome == Some(Outcome::Fail),
                }
            }
        }
        if !has_summary {
            return Err(source.cut_off("its summary"));
        }
        run.close(report);
        Ok(())
    }
}

/// The id of an `.exp` file: its path below `testsuite`, which is the same on every machine.
pub fn test_id(path: &str) -> TestId {
    let path = format!("/{}", path.replace('\\', "/"));
    let below = path
        .rsplit_once("/testsuite/")
        .map_or(&path[1..], |(_, below)| below);
    below.trim_start_matches("./").into()
}

fn script(line: &str) -> Option<&str> {
    let path = line.strip_prefix("Running ")?.strip_suffix("...")?.trim();
    path.ends_with(".exp").then_some(path)
}

fn is_summary(line: &str) -> bool {
    line.trim_start().starts_with("=== ") && line.contains(" Summary")
}

/// An expected failure shows nothing, as a skip does. An unexpected pass fails the run.
fn outcome(status: &str) -> Option<Outcome> {
    match status {
        "PASS" => Some(Outcome::Pass),
        "FAIL" | "XPASS" | "KPASS" | "UNRESOLVED" => Some(Outcome::Fail),
        "XFAIL" | "KFAIL" | "UNSUPPORTED" | "UNTESTED" => Some(Outcome::Skip),
        _ => None,
    }
}

/// The results under one `Running` line.
struct Section {
    script: String,
    outcome: Outcome,
    /// A Tcl error ends the script early, and need not leave a failed result.
    has_error: bool,
    digest: Xxh3Default,
}

impl Section {
    fn new(script: &str) -> Self {
        Self {
            script: script.to_owned(),
            outcome: Outcome::Skip,
            has_error: false,
            digest: Xxh3Default::new(),
        }
    }

    fn add(&mut self, status: &str, name: &str, outcome: Outcome) {
        self.outcome = self.outcome.and(outcome);
        self.digest.update(status.as_bytes());
        // Words with digits are process ids, addresses and counts, and paths name the machine.
        let words = name
            .split_whitespace()
            .filter_map(|word| word.rsplit('/').next());
        let words = words.flat_map(|word| word.split(|c: char| !c.is_alphanumeric()));
        for word in words.filter(|word| !word.contains(|c: char| c.is_ascii_digit())) {
            self.digest.update(word.as_bytes());
        }
        self.digest.update(b"\n");
    }

    fn close(mut self, run: &Group, report: &mut Report) {
        if self.has_error && self.outcome != Outcome::Fail {
            self.outcome = Outcome::Fail;
            report.count(Outcome::Fail);
        }
        report.cases.push(Case {
            id: Some(test_id(&self.script)),
            name: self.script.clone(),
            file: Some(self.script),
            detail: Some(self.digest.digest()),
            ..run.case(self.outcome)
        });
    }
}
