//! `testcast runs` and `testcast forget`.

use std::{
    io::{self, Write},
    time::Duration,
};

use clap::{ArgGroup, Args};
use itertools::Itertools;
use miette::Result;
use serde::Serialize;

use super::{Format, Terminal, print, terminal::printable};
use crate::{
    id::{CommitId, RunId},
    progress::Progress,
    project::{Project, RunSummary},
    wording::counted,
};

#[derive(Args)]
#[command(after_help = "Example:
  testcast runs --format json")]
pub struct Runs {
    /// How to print them
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

#[derive(Args)]
#[command(group = ArgGroup::new("which").required(true))]
#[command(after_help = "Examples:
  testcast forget 2f5df88ad119
  testcast forget --older-than 6months --dry-run")]
pub struct Forget {
    /// Ids from `testcast runs`, or their first digits
    #[arg(value_name = "RUN", group = "which")]
    runs: Vec<String>,
    /// Every run recorded longer ago than this, such as 90d or 6months
    #[arg(long, value_name = "AGE", group = "which", value_parser = age)]
    older_than: Option<Duration>,
    /// Print the ids and remove nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Listing {
    runs: Vec<RunSummary>,
}

impl Runs {
    pub fn execute(self, project: &Project) -> Result<()> {
        let runs = project.runs(&Terminal::default())?;
        if runs.is_empty() {
            Terminal::default().note("no run is stored; `testcast run -- COMMAND` or `testcast record REPORT` stores one");
        }
        self.format
            .print(&Listing { runs }, |out, listing| table(out, &listing.runs))
    }
}

impl Forget {
    pub fn execute(self, project: &Project) -> Result<()> {
        let ids = match self.older_than {
            Some(age) => project.runs_older_than(age, &Terminal::default())?,
            None => project.runs_named(&self.runs)?,
        };
        if self.dry_run {
            return report("would forget", &ids);
        }
        project.forget(&ids)?;
        report("forgot", &ids)
    }
}

/// Prints the ids, and notes what was done with them.
pub fn report(verb: &str, ids: &[RunId]) -> Result<()> {
    print(|out| ids.iter().try_for_each(|id| writeln!(out, "{id}")))?;
    Terminal::default().note(&format!("{verb} {}", counted(ids.len(), "run")));
    Ok(())
}

/// `6m` is six minutes, and whoever meant months would forget nearly everything.
fn age(text: &str) -> Result<Duration, String> {
    let age = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if text.trim_end().ends_with('m') {
        return Err("`m` could be minutes or months: write `min` or `months`".into());
    }
    Ok(age)
}

fn table(out: &mut dyn Write, runs: &[RunSummary]) -> io::Result<()> {
    writeln!(
        out,
        "run           recorded              commit        tests  failed  notes"
    )?;
    for run in runs {
        let marks = [(!run.full, "selected"), (!run.trusted, "untrusted")];
        let marks = marks.into_iter().filter(|(applies, _)| *applies);
        let env = run.env.iter().map(|(key, value)| format!("{key}={value}"));
        let notes = marks
            .map(|(_, mark)| mark.to_owned())
            .chain(run.topic.clone())
            .chain(env)
            .join(" ");
        let line = format!(
            "{:.12}  {}  {:10}  {:7}  {:6}  {}",
            run.id,
            humantime::format_rfc3339_seconds(run.recorded),
            run.commit.as_ref().map_or("(dirty)", CommitId::short),
            run.tests,
            run.failed,
            printable(&notes),
        );
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}
