//! xUnit.net's own XML, versions 1 to 3.

use miette::Result;

use super::{Format, Group, is_positive, non_empty, seconds, split_dotted};
use crate::results::{
    Case, Outcome, Report,
    source::Source,
    xml::{self, Element, Node},
};

pub struct XUnit;

impl Format for XUnit {
    fn name(&self) -> &'static str {
        "xUnit.net"
    }

    fn is_xml(&self) -> bool {
        true
    }

    fn recognises(&self, head: &str) -> bool {
        match xml::root(head) {
            Some("assemblies") => true,
            // Maven's descriptors and Windows manifests have this root too.
            Some("assembly") => head.contains("run-date") || head.contains("test-framework"),
            _ => false,
        }
    }

    fn read(&self, source: Source, report: &mut Report) -> Result<()> {
        let mut groups = vec![Group::open("", &source, report)];
        xml::walk(source, &[], |node| {
            match (node, groups.last_mut()) {
                (Node::Open(element), Some(group)) => match element.name() {
                    "assembly" => groups.push(assembly(&element, report)?),
                    "test" => report.push(case(&element, group)?),
                    "error" => group.failed = true,
                    _ => {}
                },
                (Node::Close("assembly"), _) => {
                    if let Some(group) = groups.pop() {
                        group.close(report);
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        groups.into_iter().for_each(|group| group.close(report));
        Ok(())
    }
}

fn assembly(element: &Element, report: &Report) -> Result<Group> {
    let [path, failed, errors] = element.attributes(["name", "failed", "errors"])?;
    let name = path.rsplit(['/', '\\']).next().unwrap_or(&path);
    let mut group = Group::open(name, element.source(), report);
    group.failed = is_positive(&failed) || is_positive(&errors);
    Ok(group)
}

fn case(element: &Element, group: &Group) -> Result<Case> {
    let [name, class, method, result, time, file] =
        element.attributes(["name", "type", "method", "result", "time", "source-file"])?;
    let outcome = match &*result {
        "Pass" => Outcome::Pass,
        "Skip" | "NotRun" => Outcome::Skip,
        _ => Outcome::Fail,
    };
    let dotted = split_dotted(&name);
    Ok(Case {
        class: non_empty(&class).unwrap_or_else(|| dotted.0.to_owned()),
        name: non_empty(&method).unwrap_or_else(|| dotted.1.to_owned()),
        file: non_empty(&file),
        seconds: seconds(&time),
        ..group.case(outcome)
    })
}
