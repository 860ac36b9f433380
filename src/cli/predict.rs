//! `testcast predict`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use clap::{Args, builder::PossibleValuesParser};
use itertools::Itertools;
use miette::Result;

use super::{
    Global, Terminal,
    markdown::markdown,
    options::PredictOptions,
    print, print_json,
    terminal::{BOLD, DIM, chance, printable},
};
use crate::{change::Revision, progress::Progress, project::Request, runner, select::Prediction};

/// A table shows this many tests; the other formats have them all.
const TABLE_ROWS: usize = 20;

#[derive(Args)]
#[command(after_help = "Examples:
  testcast predict                         the working tree's edits
  testcast predict --rev HEAD --budget 10%
  git diff main | testcast predict --diff - --format json")]
pub struct Predict {
    #[command(flatten)]
    options: PredictOptions,
    /// A runner's name gives the selection in that runner's own syntax
    #[arg(long, default_value = "table", value_parser = formats())]
    format: String,
    /// Freeze what `run` would run for the commit, for `run --plan` and `verify`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["diff", "shard", "rest"])]
    save_plan: Option<PathBuf>,
}

impl Predict {
    pub(super) fn execute(self, global: &Global) -> Result<()> {
        let request = self.options.request()?;
        let is_of_the_tree = request.revision == Revision::WorkingTree && self.save_plan.is_none();
        let mut project = None;
        let mut prediction = match &self.save_plan {
            Some(path) => save_plan(global, request, path)?,
            None => project
                .insert(global.project()?)
                .predict(&request, &Terminal::default())?,
        };
        self.options.narrow(&mut prediction);
        match self.format.as_str() {
            "table" => {
                if is_of_the_tree
                    && let (Some(base), Some(commit)) = (&prediction.base, &prediction.commit)
                {
                    Terminal::default().note(&format!(
                        "there are no edits, so the change is {}..{}",
                        base.short(),
                        commit.short()
                    ));
                }
                print(|out| table(out, &prediction))
            }
            "markdown" => print(|out| markdown(out, &prediction)),
            "json" => print_json(&prediction),
            list => {
                prediction.fill_if_empty();
                if let Some(project) = &project {
                    project.remember_listing(&prediction);
                }
                let ids = prediction
                    .selected()
                    .map(|test| test.id.clone())
                    .collect_vec();
                let text = match list {
                    "names" => ids.iter().map(|id| format!("{id}\n")).collect(),
                    name => runner::by_name(name)?.list(&ids),
                };
                print(|out| out.write_all(text.as_bytes()))
            }
        }
    }
}

/// As with `run`, a store that can't be read makes the selection everything.
fn save_plan(global: &Global, request: Request, path: &Path) -> Result<Prediction> {
    let (project, outage) = global.project_despite_outage()?;
    let mut plan = project.plan(request, &Terminal::default())?;
    if let Some(outage) = &outage {
        outage.note();
        plan.prediction
            .select_everything("the store can't be read".into());
    }
    plan.save(path)?;
    Ok(plan.prediction)
}

fn formats() -> PossibleValuesParser {
    let runners = runner::ALL.iter().map(|runner| runner.name());
    PossibleValuesParser::new(
        ["table", "json", "names", "markdown"]
            .into_iter()
            .chain(runners),
    )
}

fn table(out: &mut dyn Write, prediction: &Prediction) -> io::Result<()> {
    writeln!(out, "{BOLD}Chance  Test{BOLD:#}")?;
    for test in prediction.selected().take(TABLE_ROWS) {
        writeln!(
            out,
            "{:>6}  {}",
            chance(test.probability),
            printable(test.id.as_str())
        )?;
        for reason in test.reasons.iter().take(2) {
            writeln!(out, "          {DIM}{}{DIM:#}", printable(reason))?;
        }
    }
    if let more @ 1.. = prediction.selected().skip(TABLE_ROWS).count() {
        writeln!(out, "        and {more} more, which --format names lists")?;
    }
    writeln!(out, "\n{}", printable(&prediction.summary()))
}
