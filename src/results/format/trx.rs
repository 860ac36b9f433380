//! Visual Studio's TRX, which `dotnet test` writes.

use itertools::Itertools;
use miette::Result;
use rustc_hash::FxHashMap;

use super::{Format, Group, inherited, seconds, split_dotted};
use crate::results::{
    Case, Outcome, Report,
    source::Source,
    xml::{self, Node},
};

pub struct Trx;

impl Format for Trx {
    fn name(&self) -> &'static str {
        "TRX"
    }

    fn is_xml(&self) -> bool {
        true
    }

    fn recognises(&self, head: &str) -> bool {
        xml::root(head) == Some("TestRun")
    }

    fn read(&self, source: Source, report: &mut Report) -> Result<()> {
        let mut run = Group::open("", &source, report);
        // A result has only a display name. Its definition, before or after it, has the method.
        let mut test_ids = Vec::new();
        let mut methods = FxHashMap::default();
        let mut defined = String::new();
        xml::walk(source, &[], |node| {
            let Node::Open(element) = node else {
                return Ok(());
            };
            match element.name() {
                "UnitTestResult" => {
                    let [id, name, result, duration] =
                        element.attributes(["testId", "testName", "outcome", "duration"])?;
                    let (class, name) = split_dotted(&name);
                    test_ids.push(id.to_ascii_lowercase());
                    report.push(Case {
                        class: class.to_owned(),
                        name: name.to_owned(),
                        seconds: clock_seconds(&duration),
                        ..run.case(outcome(&result))
                    });
                }
                "UnitTest" => defined = element.attributes(["id"])?[0].to_ascii_lowercase(),
                "TestMethod" => {
                    let [class, name] = element.attributes(["className", "name"])?;
                    methods.insert(defined.clone(), method(&class, &name));
                }
                "ResultSummary" => {
                    let [result] = element.attributes(["outcome"])?;
                    run.failed |= outcome(&result) == Outcome::Fail;
                }
                _ => {}
            }
            Ok(())
        })?;
        for (case, id) in report.cases[run.first_case..].iter_mut().zip(test_ids) {
            if let Some(method) = methods.get(&id) {
                (case.class, case.name) = method.clone();
            }
        }
        run.close(report);
        Ok(())
    }
}

/// Old MSTest follows the class with its assembly, and xUnit.net v3 repeats it in the name.
fn method(class: &str, name: &str) -> (String, String) {
    let class = class.split(", ").next().unwrap_or(class);
    let short = name.strip_prefix(class).and_then(|n| n.strip_prefix('.'));
    [class, short.unwrap_or(name)]
        .map(|name| inherited(name).to_owned())
        .into()
}

/// The default is an error, so MSTest leaves the attribute out for one.
fn outcome(word: &str) -> Outcome {
    match word {
        "Passed" | "PassedButRunAborted" | "Completed" | "Warning" => Outcome::Pass,
        "NotExecuted" | "NotRunnable" | "Inconclusive" | "Pending" => Outcome::Skip,
        _ => Outcome::Fail,
    }
}

fn clock_seconds(clock: &str) -> Option<f32> {
    let (hours, minutes, rest) = clock.split(':').map(seconds).collect_tuple()?;
    Some(hours? * 3600.0 + minutes? * 60.0 + rest?).filter(|sum| sum.is_finite())
}
