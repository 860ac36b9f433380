//! Runs as one file, which a job without write access hands to one that has it.
//!
//! It is JSON and not Parquet because it comes from strangers: nothing in it is compressed or gives
//! its own length, so reading it takes memory in proportion to its size.

use std::{
    fs::File,
    io::{BufReader, BufWriter, Write},
    path::Path,
};

use miette::{IntoDiagnostic, Result, WrapErr, ensure, miette};
use serde::{Deserialize, Serialize};

use super::{Run, TestResult, folder, run::Facts, seal};
use crate::{change::Change, id::RunId};

const VERSION: u32 = 1;

/// Room for a run of a million tests with long names.
const LARGEST: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Artifact {
    #[serde(deserialize_with = "known_version")]
    testcast_export: u32,
    suite: String,
    runs: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: RunId,
    facts: Facts,
    change: Change,
    results: Vec<TestResult>,
}

/// Writes the file whole or not at all.
pub fn write(path: &Path, suite: &str, runs: &[Run]) -> Result<()> {
    let entry = |run: &Run| {
        Ok(Entry {
            id: run.id()?,
            facts: run.facts(),
            change: run.change.clone(),
            results: run.results().collect(),
        })
    };
    let artifact = Artifact {
        testcast_export: VERSION,
        suite: suite.to_owned(),
        runs: runs.iter().map(entry).collect::<Result<_>>()?,
    };
    let fill = |file: &mut File| {
        let mut out = BufWriter::new(file);
        serde_json::to_writer(&mut out, &artifact)?;
        out.flush()?;
        if out.get_ref().metadata()?.len() > LARGEST {
            return Err(std::io::Error::other(too_large()));
        }
        Ok(())
    };
    folder::write_whole(path, fill)
        .into_diagnostic()
        .wrap_err_with(|| format!("can't write {}", path.display()))
}

/// Reads the runs as they were exported, and refuses the file if any part of it is amiss.
pub fn read(path: &Path, suite: &str) -> Result<Vec<Run>> {
    parse(path, suite).wrap_err_with(|| format!("can't import {}", path.display()))
}

fn parse(path: &Path, suite: &str) -> Result<Vec<Run>> {
    let help = "pass the file that `testcast export` wrote, unzipped and unchanged";
    let metadata = path.metadata().into_diagnostic()?;
    ensure!(metadata.is_file(), help = help, "it is not a file");
    ensure!(metadata.len() <= LARGEST, "{}", too_large());
    let file = File::open(path).into_diagnostic()?;
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(file);
    // Escaped, since the message may quote the file, and a CI log obeys some lines.
    let artifact: Artifact = serde_json::from_reader(BufReader::new(text)).map_err(|error| {
        let reason = String::from_iter(error.to_string().escape_debug().take(300));
        miette!(
            help = help,
            "it is not an export that this testcast reads: {reason}"
        )
    })?;
    ensure!(
        artifact.suite == suite,
        help = "pass --suite with the name that it was exported under",
        "it holds runs of a suite other than `{suite}`"
    );
    ensure!(!artifact.runs.is_empty(), help = help, "it holds no run");
    let check = |(entry, number): (Entry, usize)| {
        let run = Run::from_facts(entry.facts, entry.change).with_results(entry.results);
        let mut commits = run
            .commit
            .iter()
            .chain(&run.base)
            .map(|commit| commit.as_str());
        ensure!(
            commits.all(|commit| matches!(commit.len(), 40 | 64) && seal::is_hash(commit)),
            help = help,
            "run {number} names a commit by something other than its full hash"
        );
        ensure!(
            run.id().is_ok_and(|id| id == entry.id),
            help = help,
            "run {number} does not match its hash"
        );
        Ok(run)
    };
    artifact.runs.into_iter().zip(1..).map(check).collect()
}

fn too_large() -> String {
    format!(
        "an export holds at most {} MiB; export fewer runs at a time",
        LARGEST >> 20
    )
}

fn known_version<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        VERSION => Ok(VERSION),
        other => Err(serde::de::Error::custom(format!(
            "format {other} needs a newer testcast"
        ))),
    }
}
