//! Cobertura and JaCoCo.

use miette::Result;
use roaring::RoaringBitmap;

use super::{Format, Report, line_if_run};
use crate::results::{
    source::Source,
    xml::{Node, root, walk},
};

pub const COBERTURA: Format = Format {
    name: "Cobertura",
    recognises: |head| root(head) == Some("coverage"),
    read: cobertura,
};

pub const JACOCO: Format = Format {
    name: "JaCoCo's XML",
    recognises: |head| root(head) == Some("report"),
    read: jacoco,
};

fn cobertura(source: Source) -> Result<Report> {
    let mut report = Report::default();
    let (mut file, mut lines) = (String::new(), RoaringBitmap::new());
    walk(source, &["source"], |node| {
        match node {
            Node::Text(folder) => report.roots.push(folder.trim().to_owned()),
            Node::Open(element) if element.name() == "class" => {
                let [path] = element.attributes(["filename"])?;
                file = path.into_owned();
            }
            Node::Open(element) if element.name() == "line" => {
                let [number, hits] = element.attributes(["number", "hits"])?;
                lines.extend(line_if_run(&number, &hits, element.source())?);
            }
            Node::Close("class") => report.add(&file, "", &mut lines),
            _ => {}
        }
        Ok(())
    })?;
    Ok(report)
}

fn jacoco(source: Source) -> Result<Report> {
    let mut report = Report::default();
    let (mut package, mut file, mut lines) = (String::new(), String::new(), RoaringBitmap::new());
    walk(source, &[], |node| {
        match node {
            Node::Open(element) if element.name() == "package" => {
                let [name] = element.attributes(["name"])?;
                package = name.into_owned();
            }
            Node::Open(element) if element.name() == "sourcefile" => {
                let [name] = element.attributes(["name"])?;
                file = format!("{package}/{name}")
                    .trim_start_matches('/')
                    .to_owned();
            }
            Node::Open(element) if element.name() == "line" => {
                let [number, instructions] = element.attributes(["nr", "ci"])?;
                lines.extend(line_if_run(&number, &instructions, element.source())?);
            }
            Node::Close("sourcefile") => report.add(&file, "", &mut lines),
            _ => {}
        }
        Ok(())
    })?;
    Ok(report)
}
