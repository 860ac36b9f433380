//! Coverage reports, as the lines that ran in each file and context.

mod coverage_py;
mod go;
mod lcov;
#[cfg(test)]
mod tests;
mod xml;

use std::{collections::BTreeMap, path::Path};

use miette::{Result, bail};
use roaring::RoaringBitmap;

use crate::results::{self, source::Source};

/// The lines that ran in each context: a test as the report names it, or "" for none.
pub(super) type Contexts = BTreeMap<String, RoaringBitmap>;

#[derive(Debug, Default)]
pub(super) struct Report {
    /// Every measured file as the report spells it, even if nothing in it ran.
    pub files: BTreeMap<String, Contexts>,
    /// Folders that the report says its paths start from.
    pub roots: Vec<String>,
    /// The tests shared a process, so what runs only once shows in the first test alone.
    pub is_one_process: bool,
}

impl Report {
    pub fn read(path: &Path) -> Result<Self> {
        match Self::parse(Source::open(path)?)? {
            Some(report) => Ok(report),
            None => bail!(
                help = "testcast reads coverage.py's JSON, lcov, Cobertura, JaCoCo's XML and Go cover profiles",
                "{} is not a coverage report",
                path.display()
            ),
        }
    }

    fn parse(source: Source) -> Result<Option<Self>> {
        let head = source.head().trim_start();
        let read = match results::xml::root(head) {
            Some("coverage") => xml::cobertura,
            Some("report") => xml::jacoco,
            _ if head.starts_with("mode:") => go::read,
            _ if lcov::is_lcov(head) => lcov::read,
            _ if head.starts_with('{') && head.contains("\"meta\"") => coverage_py::read,
            _ => return Ok(None),
        };
        read(source).map(Some)
    }

    /// Takes in the lines that ran in one file and context, and leaves `lines` empty.
    fn add(&mut self, path: &str, context: &str, lines: &mut RoaringBitmap) {
        let contexts = self.files.entry(path.to_owned()).or_default();
        if !lines.is_empty() {
            *contexts.entry(context.to_owned()).or_default() |= std::mem::take(lines);
        }
    }
}

/// The line's number, if it ran. Counts come as integers, floats and, on overflow, below zero.
fn line_if_run(number: &str, count: &str, source: &Source) -> Result<Option<u32>> {
    match (number.trim().parse(), count.trim().parse::<f64>()) {
        (Ok(line), Ok(count)) => Ok((count != 0.0).then_some(line)),
        _ => Err(source.error(format!(
            "`{number:.40}` and `{count:.40}` are not a line and a count"
        ))),
    }
}
