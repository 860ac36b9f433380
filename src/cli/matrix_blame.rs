//! `testcast matrix blame`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use clap::{Args, ValueEnum};
use itertools::Itertools;
use miette::Result;
use serde_json::json;

use super::{matrix::SyntaxArgs, print};
use crate::matrix::{self, Combination, Format, Model, Source};

/// How many equally good explanations the text lists.
const ALTERNATIVES: usize = 5;

#[derive(Args)]
pub struct Blame {
    /// The model, in PICT's language
    model: PathBuf,
    /// Rows with a column `outcome` of pass or fail
    outcomes: PathBuf,
    /// Look for combinations of up to this many values
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    strength: u8,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Report,
    #[command(flatten)]
    syntax: SyntaxArgs,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Report {
    /// For people
    #[default]
    Text,
    Json,
    /// What to try next, as a file for --seed-rows
    Seeds,
}

impl Blame {
    pub fn execute(&self) -> Result<()> {
        let model = self.syntax.read(&self.model)?;
        let trials = model.read_trials(&Source::read(&self.outcomes)?)?;
        let blame = model.blame(&trials, self.strength.into())?;
        let failed = trials.iter().filter(|trial| trial.failed).count();
        match self.format {
            Report::Text => print(|out| {
                writeln!(out, "{failed} of {} rows failed", trials.len())?;
                write_text(out, &model, &blame)
            }),
            Report::Json => {
                let objects = |all: &[Combination]| {
                    all.iter().map(|values| model.named(values)).collect_vec()
                };
                let causes = blame.causes.iter();
                let causes = causes.map(
                    |cause| json!({"rows": cause.rows, "candidates": objects(&cause.candidates)}),
                );
                let report = json!({
                    "rows": trials.len(),
                    "failed": failed,
                    "causes": causes.collect_vec(),
                    "unexplained": objects(&blame.unexplained),
                });
                print(|out| writeln!(out, "{report:#}"))
            }
            Report::Seeds => {
                let seeds = blame.causes.into_iter().flat_map(|cause| cause.candidates);
                let seeds = seeds.chain(blame.unexplained).collect_vec();
                let text = model.partial_sheet(&seeds).render(Format::Tsv)?;
                print(|out| out.write_all(text.as_bytes()))
            }
        }
    }
}

fn write_text(out: &mut dyn Write, model: &Model, blame: &matrix::Blame) -> io::Result<()> {
    for cause in &blame.causes {
        let which = if cause.candidates.len() > 1 {
            ", one of"
        } else {
            ""
        };
        writeln!(
            out,
            "\nin {} of them and in none that passed{which}:",
            cause.rows
        )?;
        for values in cause.candidates.iter().take(ALTERNATIVES) {
            writeln!(out, "  {}", model.describe(values))?;
        }
        if cause.candidates.len() > ALTERNATIVES {
            writeln!(out, "  and {} more", cause.candidates.len() - ALTERNATIVES)?;
        }
    }
    if !blame.unexplained.is_empty() {
        writeln!(
            out,
            "\nnot explained; flaky, or needing a higher --strength:"
        )?;
    }
    for values in &blame.unexplained {
        writeln!(out, "  {}", model.describe(values))?;
    }
    Ok(())
}
