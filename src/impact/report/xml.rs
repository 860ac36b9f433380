//! Cobertura and JaCoCo.

use miette::Result;
use roaring::RoaringBitmap;

use super::{Report, line_if_run};
use crate::results::{
    source::Source,
    xml::{Node, walk},
};

pub fn cobertura(source: Source) -> Result<Report> {
    let mut report = Report::default();
    let (mut file, mut lines) = (String::new(), RoaringBitmap::new());
    walk(source, &["source"], |node| {
        match node {
            Node::Text(root) => report.roots.push(root.trim().to_owned()),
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

pub fn jacoco(source: Source) -> Result<Report> {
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
