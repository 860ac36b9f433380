//! JUnit XML, which has no standard. The totals that it states are often wrong, so cases count.

use miette::Result;

use super::{Format, Group, inherited, is_positive, non_empty, seconds, settle_retries};
use crate::results::{
    Case, Outcome, Report,
    source::Source,
    xml::{self, Element, Node},
};

/// CTest fails these tests, and reports them as skipped.
const CTEST_FAILURES: [&str; 3] = [
    "Unable to find executable",
    "Required Files Missing",
    "Fixture dependency failed",
];

pub struct JUnit;

impl Format for JUnit {
    fn name(&self) -> &'static str {
        "JUnit XML"
    }

    fn is_xml(&self) -> bool {
        true
    }

    fn recognises(&self, head: &str) -> bool {
        matches!(xml::root(head), Some("testsuites" | "testsuite"))
    }

    fn read(&self, source: Source, report: &mut Report) -> Result<()> {
        let mut open = Open::default();
        xml::walk(source, &[], |node| {
            match node {
                Node::Open(element) => open.enter(&element, report)?,
                Node::Close(name) => open.leave(name, report),
                Node::Text(_) => {}
            }
            Ok(())
        })
    }
}

struct Suite {
    group: Group,
    file: Option<String>,
    /// How an attempt that was retried looks, where the runner writes each as a case.
    retried: Option<Outcome>,
}

/// The elements around the one being read.
#[derive(Default)]
struct Open {
    suites: Vec<Suite>,
    cases: Vec<Case>,
}

impl Open {
    fn enter(&mut self, element: &Element, report: &Report) -> Result<()> {
        match (
            element.name(),
            self.suites.last_mut(),
            self.cases.last_mut(),
        ) {
            ("testsuites" | "testsuite", parent, _) => {
                let file = parent.and_then(|parent| parent.file.clone());
                self.suites.push(suite(element, file, report)?);
            }
            ("testcase", Some(suite), _) => self.cases.push(case(element, suite)?),
            ("failure" | "error" | "rerunFailure" | "rerunError", _, Some(case)) => {
                case.outcome = Outcome::Fail;
            }
            ("flakyFailure" | "flakyError", _, Some(case)) => {
                case.outcome = case.outcome.and(Outcome::Flaky);
            }
            ("skipped", _, Some(case)) => {
                let [message] = element.attributes(["message"])?;
                if CTEST_FAILURES.contains(&&*message) {
                    case.outcome = Outcome::Fail;
                } else if case.outcome == Outcome::Pass {
                    case.outcome = Outcome::Skip;
                }
            }
            ("failure" | "error", Some(suite), None) => suite.group.failed = true,
            ("property", Some(suite), None) if element.attributes(["name"])? == ["go.version"] => {
                suite.retried = Some(Outcome::Fail);
            }
            _ => {}
        }
        Ok(())
    }

    fn leave(&mut self, name: &str, report: &mut Report) {
        if name == "testcase"
            && let Some(case) = self.cases.pop()
        {
            report.push(case);
        } else if matches!(name, "testsuites" | "testsuite")
            && let Some(suite) = self.suites.pop()
        {
            if let Some(retried) = suite.retried {
                settle_retries(&mut report.cases[suite.group.first_case..], retried);
            }
            suite.group.close(report);
        }
    }
}

fn suite(element: &Element, parents_file: Option<String>, report: &Report) -> Result<Suite> {
    let [name, file, filepath, failures, errors] =
        element.attributes(["name", "file", "filepath", "failures", "errors"])?;
    let mut group = Group::open(&name, element.source(), report);
    group.failed = is_positive(&failures) || is_positive(&errors);
    Ok(Suite {
        group,
        file: non_empty(inherited(&file))
            .or(non_empty(inherited(&filepath)))
            .or(parents_file),
        // pytest-rerunfailures writes a failed attempt as a pass.
        retried: (name == "pytest").then_some(Outcome::Pass),
    })
}

fn case(element: &Element, suite: &Suite) -> Result<Case> {
    let [name, classname, class, file, time, status, result] = element.attributes([
        "name",
        "classname",
        "class",
        "file",
        "time",
        "status",
        "result",
    ])?;
    let outcome = match [stated_outcome(&status), stated_outcome(&result)] {
        [Some(status), Some(result)] => status.and(result),
        [status, result] => status.or(result).unwrap_or(Outcome::Pass),
    };
    Ok(Case {
        class: if classname.is_empty() {
            class
        } else {
            classname
        }
        .into_owned(),
        name: name.into_owned(),
        file: non_empty(&file).or_else(|| suite.file.clone()),
        seconds: seconds(&time),
        ..suite.group.case(outcome)
    })
}

/// Some dialects give an outcome in an attribute alone.
fn stated_outcome(word: &str) -> Option<Outcome> {
    match word.to_ascii_lowercase().as_str() {
        "fail" | "failed" | "failure" | "error" | "errored" | "timeout" | "interrupted" => {
            Some(Outcome::Fail)
        }
        "disabled" | "notrun" | "skip" | "skipped" | "ignored" | "pending" | "suppressed" => {
            Some(Outcome::Skip)
        }
        _ => None,
    }
}
