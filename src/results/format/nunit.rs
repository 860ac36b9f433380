//! NUnit's own XML, versions 2 and 3.

use miette::Result;

use super::{Format, Group, non_empty, seconds, split_dotted};
use crate::results::{
    Case, Outcome, Report,
    source::Source,
    xml::{self, Element, Node},
};

pub struct NUnit;

impl Format for NUnit {
    fn name(&self) -> &'static str {
        "NUnit"
    }

    fn is_xml(&self) -> bool {
        true
    }

    fn recognises(&self, head: &str) -> bool {
        xml::root(head).is_some_and(is_group)
    }

    fn read(&self, source: Source, report: &mut Report) -> Result<()> {
        let mut groups = Vec::new();
        xml::walk(source, &[], |node| {
            match node {
                Node::Open(element) if is_group(element.name()) => {
                    let [name, result] = element.attributes(["name", "result"])?;
                    let mut group = Group::open(&name, element.source(), report);
                    group.failed = result.starts_with("Fail") || result == "Error";
                    groups.push(group);
                }
                Node::Open(element) if element.name() == "test-case" => {
                    if let Some(group) = groups.last() {
                        report.push(case(&element, group)?);
                    }
                }
                Node::Close(name) if is_group(name) => {
                    if let Some(group) = groups.pop() {
                        group.close(report);
                    }
                }
                _ => {}
            }
            Ok(())
        })
    }
}

fn is_group(element: &str) -> bool {
    matches!(element, "test-run" | "test-results" | "test-suite")
}

fn case(element: &Element, group: &Group) -> Result<Case> {
    let [name, full_name, class, method] =
        element.attributes(["name", "fullname", "classname", "methodname"])?;
    let [result, executed, success, duration, time] =
        element.attributes(["result", "executed", "success", "duration", "time"])?;
    let outcome = match &*result {
        "Passed" | "Success" | "Warning" => Outcome::Pass,
        "Skipped" | "Ignored" | "Inconclusive" | "NotRunnable" => Outcome::Skip,
        // Before version 2.5 there is no result.
        "" if executed == "False" => Outcome::Skip,
        "" if success == "True" => Outcome::Pass,
        _ => Outcome::Fail,
    };
    let dotted = split_dotted(if full_name.is_empty() {
        &name
    } else {
        &full_name
    });
    Ok(Case {
        class: non_empty(&class).unwrap_or_else(|| dotted.0.to_owned()),
        name: non_empty(&method).unwrap_or_else(|| dotted.1.to_owned()),
        seconds: seconds(&duration).or(seconds(&time)),
        ..group.case(outcome)
    })
}
