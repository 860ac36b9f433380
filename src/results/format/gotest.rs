//! The events of `go test -json`, one a line, with or without standard error among them.

use std::collections::{BTreeMap, BTreeSet};

use miette::Result;
use serde::Deserialize;

use super::{Format, next_plain_line, settle_retries};
use crate::results::{Case, Outcome, Report, source::Source};

pub struct GoTest;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    #[serde(default)]
    package: String,
    test: Option<String>,
    elapsed: Option<f32>,
    output: Option<String>,
}

/// A package that has started and not ended. The events of several are interleaved.
#[derive(Default)]
struct Package {
    running: BTreeSet<String>,
    has_failed_test: bool,
    /// An option that its binary does not know. Then no test starts, and so none has failed.
    refused: Option<String>,
}

impl Format for GoTest {
    fn name(&self) -> &'static str {
        "`go test -json`"
    }

    fn recognises(&self, head: &str) -> bool {
        let first = head.lines().find(|line| line.starts_with('{'));
        first.is_some_and(|line| serde_json::from_str::<Event>(line).is_ok())
    }

    fn read(&self, mut source: Source, report: &mut Report) -> Result<()> {
        let first_case = report.cases.len();
        let path = source.path();
        let case = |package: &str, name: String, outcome| Case {
            suite: package.to_owned(),
            class: package.to_owned(),
            name,
            ..Case::new(path.clone(), outcome)
        };
        let mut packages = BTreeMap::<String, Package>::new();
        // The events of a build come before those of the package that it fails.
        let mut is_building = false;
        let mut line = String::new();
        while next_plain_line(&mut source, &mut line)? {
            if !line.starts_with('{') {
                if let Some(package) = unbuilt_package(&line) {
                    report.push(case(package, String::new(), Outcome::Fail));
                }
                continue;
            }
            let event: Event =
                serde_json::from_str(&line).map_err(|error| match error.is_eof() {
                    true => source.cut_off("the end of an event"),
                    false => source.error(format!("this is no event of `go test`: {error}")),
                })?;
            if event.action.starts_with("build-") {
                is_building |= event.action == "build-fail" || report.cases.len() == first_case;
                continue;
            }
            is_building = false;
            let package = packages.entry(event.package.clone()).or_default();
            if event.test.is_some() {
                package.refused = None;
            } else if let Some(option) = event.output.as_deref().and_then(refused_option) {
                package.refused = Some(option.to_owned());
            }
            match (event.test, outcome(&event.action)) {
                (Some(test), Some(outcome)) => {
                    package.running.remove(&test);
                    package.has_failed_test |= outcome == Outcome::Fail;
                    report.push(Case {
                        seconds: event.elapsed.filter(|s| s.is_finite() && *s >= 0.0),
                        ..case(&event.package, test, outcome)
                    });
                }
                // A benchmark starts, and has no event for its end.
                (Some(test), None) if event.action == "run" && !test.starts_with("Benchmark") => {
                    package.running.insert(test);
                }
                (None, Some(outcome)) => {
                    let ended = packages.remove(&event.package);
                    let failed = ended.filter(|_| outcome == Outcome::Fail);
                    if let Some(option) = failed.as_ref().and_then(|failed| failed.refused.as_ref())
                    {
                        let problem = format!("{} has no option {option}", event.package);
                        let help = "mend the command; testcast's own options go before `--`";
                        return Err(source.error_at(source.line(), problem, help));
                    }
                    for name in failed.into_iter().flat_map(Package::hidden_failures) {
                        report.push(case(&event.package, name, Outcome::Fail));
                    }
                }
                _ => {}
            }
        }
        if let Some(package) = packages.keys().next() {
            return Err(source.cut_off(format!("the end of package {package}")));
        }
        if is_building {
            return Err(source.cut_off("the result of a build"));
        }
        settle_retries(&mut report.cases[first_case..], Outcome::Fail);
        Ok(())
    }
}

impl Package {
    /// The tests that a panic or a time-out kept from ending, or else the package itself.
    fn hidden_failures(mut self) -> BTreeSet<String> {
        if self.running.is_empty() && !self.has_failed_test {
            self.running.insert(String::new());
        }
        self.running
    }
}

fn outcome(action: &str) -> Option<Outcome> {
    match action {
        "pass" => Some(Outcome::Pass),
        "fail" => Some(Outcome::Fail),
        "skip" => Some(Outcome::Skip),
        _ => None,
    }
}

fn refused_option(output: &str) -> Option<&str> {
    output
        .trim_end()
        .strip_prefix("flag provided but not defined: ")
}

/// Before Go 1.24, a package that does not build gets a plain line and no events.
fn unbuilt_package(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("FAIL")?.strip_suffix(" failed]")?;
    rest.split_whitespace().next()
}
