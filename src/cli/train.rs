//! `train`, `backtest` and `prior`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use clap::Args;
use miette::{IntoDiagnostic, Result, WrapErr};

use super::{
    Format, Global, Terminal, print,
    terminal::{BOLD, printable},
};
use crate::{
    model::{Backtest as Figures, Prior as Trees},
    project::{Options, Project},
    store::write_whole,
    wording::counted,
};

const NOTHING_TO_LEARN: &str = "Nothing to learn from: no test has changed in a recorded run. Predictions use the shipped prior; `testcast backfill -- COMMAND` makes past runs.";

/// The shares of the suite that the table shows, in percent.
const SHOWN_SHARES: [f32; 5] = [1.0, 5.0, 10.0, 20.0, 50.0];

#[derive(Args)]
#[command(after_help = "Examples:
  testcast backtest
  testcast backtest --format json > backtest.json")]
pub struct Backtest {
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Args)]
#[command(
    after_help = "Example:\n  testcast prior --out team.bin ../api ../web\n  testcast --prior team.bin predict"
)]
pub struct Prior {
    /// Repositories with results, each read up to its HEAD
    #[arg(required = true, value_name = "PROJECT")]
    projects: Vec<PathBuf>,
    /// The file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub(super) fn train(global: &Global) -> Result<()> {
    global.for_each_suite(train_suite)
}

pub(super) fn train_suite(project: &Project, label: &str) -> Result<()> {
    let backtest = project.train(&Terminal::default())?;
    let line = backtest
        .as_ref()
        .map_or(NOTHING_TO_LEARN.into(), Figures::headline);
    print(|out| writeln!(out, "{label}{line}"))
}

impl Backtest {
    pub(super) fn execute(self, global: &Global) -> Result<()> {
        let backtest = global.project()?.backtest(&Terminal::default())?;
        let backtest = backtest.ok_or_else(|| {
            miette::miette!(
                help = "record runs, or make past ones with `testcast backfill -- COMMAND`",
                "there is nothing to replay: no test has changed in a recorded run"
            )
        })?;
        self.format.print(&backtest, table)
    }
}

impl Prior {
    pub(super) fn execute(self) -> Result<()> {
        let mut examples = Vec::new();
        for folder in &self.projects {
            for project in Project::open_each(folder, &Options::default())? {
                let [informed, day_one] = project.examples_for_prior(&Terminal::default())?;
                let changes = counted(informed.changes(), "change");
                print(|out| writeln!(out, "{}: {changes}", folder.display()))?;
                examples.extend([informed, day_one]);
            }
        }
        let bytes = Trees::fit(&examples)?.to_bytes()?;
        write_whole(&self.out, |file| file.write_all(&bytes))
            .into_diagnostic()
            .wrap_err_with(|| format!("can't write {}", self.out.display()))
    }
}

fn table(out: &mut dyn Write, backtest: &Figures) -> io::Result<()> {
    if !backtest.has_rates() {
        return writeln!(out, "{}", backtest.headline());
    }
    write!(out, "{BOLD}Caught by running")?;
    SHOWN_SHARES
        .iter()
        .try_for_each(|share| write!(out, "{share:6}%"))?;
    writeln!(out, "   Run for 95%{BOLD:#}")?;
    for figures in &backtest.models {
        write!(out, "{:17}", figures.model)?;
        let shown = figures
            .curve
            .iter()
            .filter(|(run, _)| SHOWN_SHARES.contains(run));
        shown
            .into_iter()
            .try_for_each(|(_, caught)| write!(out, "{caught:6.1}%"))?;
        writeln!(out, "{:13.1}%", figures.run_for_95)?;
    }
    writeln!(out)?;
    if !backtest.worst_misses.is_empty() {
        writeln!(out, "{BOLD}Worst misses   Place  Test{BOLD:#}")?;
        for miss in &backtest.worst_misses {
            let commit = miss
                .commit
                .as_ref()
                .map_or("uncommitted", |commit| commit.short());
            writeln!(
                out,
                "{commit:14}{:5.1}%  {}",
                miss.place,
                printable(miss.test.as_str())
            )?;
        }
        writeln!(out)?;
    }
    writeln!(out, "{}", backtest.headline())
}
