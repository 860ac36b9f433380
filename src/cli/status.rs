//! `sync` and `status`.

use std::io::{self, Write};

use clap::Args;
use miette::{Result, ensure};

use super::{
    Format, Global, Terminal, print,
    terminal::{BOLD, printable},
};
use crate::{project::Status as Facts, wording::counted};

const FLAKY_ROWS: usize = 10;

#[derive(Args)]
#[command(after_help = "Examples:
  testcast status
  testcast status --check        in the nightly job")]
pub struct Status {
    /// With several suites, JSON is one line for each
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Fail if the last full run or the model is stale, or the catch rate is under target
    #[arg(long)]
    check: bool,
}

pub(super) fn sync(global: &Global) -> Result<()> {
    global.for_each_suite(|project, label| {
        let synced = project.sync(&Terminal::default())?;
        print(|out| {
            writeln!(
                out,
                "{label}Read {} and {}.",
                counted(synced.commits, "new commit"),
                counted(synced.runs, "new run")
            )
        })
    })
}

impl Status {
    pub(super) fn execute(self, global: &Global) -> Result<()> {
        let mut problems = Vec::new();
        global.for_each_suite(|project, label| {
            let status = project.status(&Terminal::default())?;
            let found = status.check.problems.iter();
            problems.extend(found.map(|problem| format!("{label}{}", problem.what)));
            self.format.print(&status, table)
        })?;
        ensure!(
            !self.check || problems.is_empty(),
            help = "each `Check` line names a cure, and [check] in testcast.toml sets the limits",
            "{}",
            problems.join("; ")
        );
        Ok(())
    }
}

fn table(out: &mut dyn Write, status: &Facts) -> io::Result<()> {
    let runner = status
        .runner
        .map(|name| format!(", run by {name}"))
        .unwrap_or_default();
    writeln!(out, "{BOLD}Suite {}{BOLD:#}", status.suite)?;
    writeln!(out, "  Tests    {}{runner}", status.tests)?;
    writeln!(out, "  Commits  {}", status.commits)?;
    writeln!(
        out,
        "  Runs     {}, with a changed test in {}",
        status.runs, status.changes
    )?;
    match status.trained {
        true => writeln!(
            out,
            "  Model    trained {} ago; per-test models for {}, too little history for the rest",
            counted(status.changes_since_training, "change"),
            counted(status.tests_with_own_models, "test")
        )?,
        false => writeln!(out, "  Model    the shipped prior")?,
    }
    for (row, test) in status.flaky.iter().take(FLAKY_ROWS).enumerate() {
        let (heading, id) = (
            if row == 0 { "Flaky" } else { "" },
            printable(test.id.as_str()),
        );
        writeln!(
            out,
            "  {heading:9}{:.2}  {id} ({} of {})",
            test.score,
            test.flaky_runs,
            counted(test.runs, "run")
        )?;
    }
    if let Some(catch) = status.check.observed_catch {
        let (rate, target) = (100.0 * catch.rate, 100.0 * catch.target);
        writeln!(
            out,
            "  Caught   {rate:.0}% in {} recent failing changes; the target is {target:.0}%",
            catch.changes
        )?;
    }
    for problem in &status.check.problems {
        writeln!(out, "  Check    {}: {}", problem.what, problem.cure)?;
    }
    writeln!(out, "{}", status.next)
}
