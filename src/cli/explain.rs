//! `testcast explain`.

use std::io::{self, Write};

use clap::Args;
use miette::Result;

use super::{
    Format, Global, Terminal,
    options::PredictOptions,
    terminal::{BOLD, printable},
};
use crate::project::Explanation;

#[derive(Args)]
#[command(after_help = "Example:\n  testcast explain tests/test_cart.py::test_rounding --rev HEAD")]
pub struct Explain {
    /// The test's id
    test: String,
    #[command(flatten)]
    options: PredictOptions,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Explain {
    pub(super) fn execute(self, global: &Global) -> Result<()> {
        let project = global.project()?;
        let explanation =
            project.explain(&self.test, &self.options.request()?, &Terminal::default())?;
        self.format.print(&explanation, explanation_text)
    }
}

fn explanation_text(out: &mut dyn Write, explanation: &Explanation) -> io::Result<()> {
    let Explanation {
        test,
        place,
        of,
        per_test,
    } = explanation;
    let verdict = if test.selected {
        "selected"
    } else {
        "not selected"
    };
    writeln!(out, "{BOLD}{}{BOLD:#}", printable(test.id.as_str()))?;
    writeln!(
        out,
        "Chance {:.2}%, place {place} of {of}, {verdict}.",
        100.0 * test.probability
    )?;
    for reason in &test.reasons {
        writeln!(out, "  - {}", printable(reason))?;
    }
    let Some(models) = per_test else {
        return writeln!(
            out,
            "\nToo little history for models of its own: `testcast train` fits them once it has changed twice."
        );
    };
    writeln!(out, "\n{BOLD}Chi-squared   Now  Counter{BOLD:#}")?;
    for counter in &models.counters {
        let file = printable(counter.file.as_deref().unwrap_or("a file that is gone"));
        writeln!(
            out,
            "{:11.1} {:5}  {} in {file}",
            counter.chi_squared, counter.count, counter.counter
        )?;
    }
    writeln!(out, "\n{BOLD}  Vote  Model{BOLD:#}")?;
    models
        .votes
        .iter()
        .try_for_each(|vote| writeln!(out, "{:5.1}%  {}", 100.0 * vote.probability, vote.model))
}
