//! coverage.py's JSON, with or without contexts.

use std::collections::BTreeMap;

use miette::Result;
use serde::Deserialize;

use super::{Contexts, Format, Report};
use crate::results::{json, source::Source};

pub const FORMAT: Format = Format {
    name: "coverage.py's JSON",
    recognises: |head| head.starts_with('{') && head.contains("\"meta\""),
    read,
};

#[derive(Deserialize)]
struct Document {
    files: BTreeMap<String, File>,
}

/// Condensed as soon as it is read, since a report repeats each test's name for every line.
#[derive(Deserialize)]
#[serde(from = "Lines")]
struct File(Contexts);

#[derive(Deserialize)]
struct Lines {
    executed_lines: Vec<u32>,
    #[serde(default)]
    contexts: BTreeMap<u32, Vec<String>>,
}

impl From<Lines> for File {
    fn from(mut lines: Lines) -> Self {
        for line in lines.executed_lines {
            lines
                .contexts
                .entry(line)
                .or_insert_with(|| vec![String::new()]);
        }
        let mut contexts = Contexts::new();
        for (line, names) in lines.contexts {
            for name in names {
                contexts.entry(name).or_default().insert(line);
            }
        }
        Self(contexts)
    }
}

fn read(mut source: Source) -> Result<Report> {
    let help = "have `coverage json` write the file again";
    let document: Document = json::read(&mut source, help)?;
    let files = document
        .files
        .into_iter()
        .map(|(path, file)| (path, file.0));
    Ok(Report {
        files: files.collect(),
        roots: Vec::new(),
        is_one_process: true,
    })
}
