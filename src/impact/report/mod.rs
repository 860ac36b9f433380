//! Coverage reports, as the lines that ran in each file and context.

mod coverage_py;
mod go;
mod lcov;
#[cfg(test)]
mod tests;
mod xml;

use std::{collections::BTreeMap, path::Path};

use itertools::Itertools;
use miette::{Result, bail};
use roaring::RoaringBitmap;

use crate::results::source::Source;

struct Format {
    name: &'static str,
    /// Whether a file that starts with this text is of the format, sound or not.
    recognises: fn(&str) -> bool,
    read: fn(Source) -> Result<Report>,
}

const FORMATS: &[Format] = &[
    coverage_py::FORMAT,
    lcov::FORMAT,
    xml::COBERTURA,
    xml::JACOCO,
    go::FORMAT,
];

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
                help = format!(
                    "the formats are: {}",
                    FORMATS.iter().map(|format| format.name).join(", ")
                ),
                "{} is not a coverage report",
                path.display()
            ),
        }
    }

    fn parse(source: Source) -> Result<Option<Self>> {
        let head = source.head().trim_start();
        let format = FORMATS.iter().find(|format| (format.recognises)(head));
        format.map(|format| (format.read)(source)).transpose()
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
