//! The Common Test Report Format, which is one JSON document.

use miette::Result;
use serde::Deserialize;

use super::{Format, Group};
use crate::results::{Case, Outcome, Report, json, source::Source};

pub struct Ctrf;

impl Format for Ctrf {
    fn name(&self) -> &'static str {
        "CTRF"
    }

    fn recognises(&self, head: &str) -> bool {
        // Early reporters don't name the format.
        let has_keys = || {
            ["\"results\"", "\"tool\"", "\"tests\""]
                .iter()
                .all(|key| head.contains(key))
        };
        head.trim_start().starts_with('{') && (head.contains("\"CTRF\"") || has_keys())
    }

    fn read(&self, mut source: Source, report: &mut Report) -> Result<()> {
        let Document { results } = json::read(&mut source, "see https://ctrf.io")?;
        let mut run = Group::open("", &source, report);
        run.failed = results.summary.failed > 0;
        for test in results.tests {
            let retried = test.flaky == Some(true) || test.retries > Some(0);
            let outcome = match test.status {
                Status::Passed if retried => Outcome::Flaky,
                Status::Passed => Outcome::Pass,
                Status::Failed => Outcome::Fail,
                Status::Skipped | Status::Pending | Status::Other => Outcome::Skip,
            };
            report.push(Case {
                suite: match test.suite {
                    Some(Suite::Name(name)) => name,
                    Some(Suite::Path(names)) => names.join(" > "),
                    None => String::new(),
                },
                name: test.name,
                file: test.file_path,
                seconds: (test.duration.map(|milliseconds| milliseconds / 1000.0))
                    .filter(|seconds| seconds.is_finite() && *seconds >= 0.0),
                ..run.case(outcome)
            });
        }
        run.close(report);
        Ok(())
    }
}

#[derive(Deserialize)]
struct Document {
    results: Results,
}

#[derive(Deserialize)]
struct Results {
    #[serde(default)]
    summary: Summary,
    tests: Vec<Test>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Summary {
    failed: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    name: String,
    status: Status,
    duration: Option<f32>,
    suite: Option<Suite>,
    file_path: Option<String>,
    flaky: Option<bool>,
    retries: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Passed,
    Failed,
    Skipped,
    Pending,
    Other,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Suite {
    Name(String),
    Path(Vec<String>),
}
