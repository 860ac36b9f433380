//! `testcast matrix tune`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use clap::Args;
use itertools::Itertools;
use miette::Result;
use serde_json::json;

use super::{
    matrix::{SyntaxArgs, note},
    matrix_blame::Report,
    print, print_json,
};
use crate::matrix::{Estimate, Format, Model, Source, Tuning};

#[derive(Args)]
#[command(after_help = "Example:
  testcast matrix tune shop.pict measurements.csv --figure seconds")]
pub struct Tune {
    /// The model, in PICT's language
    model: PathBuf,
    /// A table of configurations, each with the figure that was measured; repeats are welcome
    measurements: PathBuf,
    /// The figure's column [default: the only numeric one that is not a parameter]
    #[arg(long, value_name = "COLUMN")]
    figure: Option<String>,
    /// More is better, not less
    #[arg(long, alias = "maximize")]
    maximise: bool,
    /// How many configurations to propose for measuring next
    #[arg(long, value_name = "N", default_value_t = 5)]
    next: usize,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Report,
    #[command(flatten)]
    syntax: SyntaxArgs,
}

impl Tune {
    pub fn execute(&self) -> Result<()> {
        let model = self.syntax.read(&self.model)?;
        let measurements =
            model.read_measurements(&Source::read(&self.measurements)?, self.figure.as_deref())?;
        let tuning = model.tune(&measurements, self.maximise, self.next)?;
        if tuning.best.as_ref().is_some_and(|best| !best.proven) {
            note(
                "the search for the best configuration ran out of steps, so there may be a better one",
            );
        }
        match self.format {
            Report::Text => print(|out| write_text(out, &model, &measurements.figure, &tuning)),
            Report::Json => {
                let influences = tuning.influences.iter();
                let influences = influences
                    .map(|(values, by)| json!({"values": model.named(values), "influence": by}));
                let best = tuning.best.map(|best| {
                    json!({"values": model.named(&best.values), "predicted": best.predicted, "proven": best.proven})
                });
                let report = json!({
                    "figure": measurements.figure,
                    "base": tuning.base,
                    "noise": tuning.noise,
                    "influences": influences.collect_vec(),
                    "best": best,
                    "next": tuning.next.iter().map(|values| model.named(values)).collect_vec(),
                });
                print_json(&report)
            }
            Report::Seeds => {
                let text = model.partial_sheet(&tuning.next).render(Format::Tsv)?;
                print(|out| out.write_all(text.as_bytes()))
            }
        }
    }
}

fn write_text(out: &mut dyn Write, model: &Model, figure: &str, tuning: &Tuning) -> io::Result<()> {
    // Two digits of the error, and no more than six of the figure.
    let largest = tuning
        .influences
        .first()
        .map_or(0.0, |(_, by)| by.value.abs());
    let finest = tuning
        .base
        .error
        .max(tuning.base.value.abs().max(largest) * 1e-4);
    let digits = (1.0 - finest.log10().floor()).clamp(0.0, 15.0) as usize;
    let Estimate { value, error } = tuning.base;
    writeln!(out, "{figure}, ± one standard error")?;
    writeln!(out, "{value:>12.digits$} ± {error:.digits$}  base")?;
    for (values, Estimate { value, error }) in &tuning.influences {
        writeln!(
            out,
            "{value:>+12.digits$} ± {error:.digits$}  {}",
            model.describe(values)
        )?;
    }
    match tuning.noise {
        Some(noise) => writeln!(
            out,
            "\nrepeats have a standard deviation of {noise:.digits$}"
        )?,
        None => writeln!(
            out,
            "\nnothing was measured twice, so the errors rest on the fit alone"
        )?,
    }
    match &tuning.best {
        Some(best) => {
            let Estimate { value, error } = best.predicted;
            writeln!(out, "\nbest, at {value:.digits$} ± {error:.digits$}:")?;
            writeln!(out, "  {}", model.describe(&best.values))?;
        }
        None => writeln!(
            out,
            "\nno value or pair has an influence that stands out from the noise"
        )?,
    }
    if !tuning.next.is_empty() {
        writeln!(out, "\nmeasure next:")?;
    }
    for values in &tuning.next {
        writeln!(out, "  {}", model.describe(values))?;
    }
    Ok(())
}
