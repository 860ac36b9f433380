//! `predict` and `explain`, and the options that `run` shares with them.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::PathBuf,
};

use clap::{Args, builder::PossibleValuesParser};
use itertools::Itertools;
use miette::{IntoDiagnostic, Result, WrapErr};

use super::{
    Format, Global, Terminal, print, print_json,
    terminal::{BOLD, DIM, printable},
};
use crate::{
    change::{MAX_PATCH_BYTES, Revision},
    config::Confidence,
    project::{Explanation, Model, Request},
    runner,
    select::{Budget, Goal, Prediction, Shard},
};

/// A table shows this many tests; the other formats have them all.
const TABLE_ROWS: usize = 20;
const MARKDOWN_ROWS: usize = 50;

/// Which change to look at.
#[derive(Args)]
pub struct ChangeOptions {
    /// A commit, or a range such as main..topic [default: the working tree]
    #[arg(long, value_name = "REVISION")]
    rev: Option<String>,
    /// A patch that applies to HEAD, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "rev")]
    diff: Option<PathBuf>,
    /// What to compare with [default: from the CI event or the default branch]
    #[arg(long, value_name = "REVISION")]
    base: Option<String>,
}

/// Which change to predict for, and how much to select.
#[derive(Args)]
pub struct PredictOptions {
    #[command(flatten)]
    change: ChangeOptions,
    /// The share of changed tests that the selection should hold [default: 0.95]
    #[arg(long, value_name = "SHARE")]
    confidence: Option<Confidence>,
    /// Select this much instead: a share of the tests (10%) or a time (5m)
    #[arg(long, conflicts_with = "confidence")]
    budget: Option<Budget>,
    #[arg(long, value_enum, default_value_t)]
    model: Model,
    /// The environment, such as os=linux; only runs with these values count
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    env: Vec<(String, String)>,
    /// Only this job's part of the selection, by a hash of the ids; a plan's is by duration
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// The tests that the selection leaves out
    #[arg(long)]
    pub rest: bool,
}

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

#[derive(Args)]
#[command(after_help = "Example:\n  testcast explain tests/test_cart.py::test_rounding --rev HEAD")]
pub struct Explain {
    /// The test's id
    test: String,
    #[command(flatten)]
    options: PredictOptions,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl ChangeOptions {
    pub fn request(&self) -> Result<Request> {
        let revision = match (&self.rev, &self.diff) {
            (Some(name), _) => Revision::Commit(name.clone()),
            (_, Some(path)) => Revision::Patch(
                read_patch(path)
                    .into_diagnostic()
                    .wrap_err_with(|| format!("can't read {}", path.display()))?,
            ),
            (None, None) => Revision::WorkingTree,
        };
        Ok(Request {
            base: self.base.clone(),
            ..revision.into()
        })
    }
}

impl PredictOptions {
    pub fn request(&self) -> Result<Request> {
        Ok(Request {
            goal: (self.confidence.map(Goal::Confidence)).or(self.budget.map(Goal::Budget)),
            model: self.model,
            env: self.env.iter().cloned().collect(),
            ..self.change.request()?
        })
    }

    /// Applies `--rest` and `--shard`, after which the selection may be empty.
    pub fn narrow(&self, prediction: &mut Prediction) {
        if self.rest {
            prediction.keep_the_rest();
        }
        if let Some(shard) = self.shard {
            prediction.keep_shard(shard);
        }
    }
}

impl Predict {
    pub(super) fn execute(self, global: &Global) -> Result<()> {
        let request = self.options.request()?;
        let mut prediction = match &self.save_plan {
            Some(path) => save_plan(global, request, path)?,
            None => global.project()?.predict(&request, &Terminal::default())?,
        };
        self.options.narrow(&mut prediction);
        match self.format.as_str() {
            "table" => print(|out| table(out, &prediction)),
            "markdown" => print(|out| markdown(out, &prediction)),
            "json" => print_json(&prediction),
            list => {
                prediction.fill_if_empty();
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

impl Explain {
    pub(super) fn execute(self, global: &Global) -> Result<()> {
        let project = global.project()?;
        let explanation =
            project.explain(&self.test, &self.options.request()?, &Terminal::default())?;
        self.format.print(&explanation, explanation_text)
    }
}

/// As with `run`, a store that can't be read makes the selection everything.
fn save_plan(global: &Global, request: Request, path: &std::path::Path) -> Result<Prediction> {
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

pub(super) fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into()))
        .ok_or("write it as KEY=VALUE, such as os=linux")
}

/// Reads one byte past the limit, which is enough for the patch's reader to refuse it.
fn read_patch(path: &std::path::Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path)?),
    };
    let mut bytes = Vec::new();
    source
        .take(MAX_PATCH_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn table(out: &mut dyn Write, prediction: &Prediction) -> io::Result<()> {
    writeln!(out, "{BOLD}Chance  Test{BOLD:#}")?;
    for test in prediction.selected().take(TABLE_ROWS) {
        writeln!(
            out,
            "{:5.1}%  {}",
            100.0 * test.probability,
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

fn markdown(out: &mut dyn Write, prediction: &Prediction) -> io::Result<()> {
    writeln!(out, "{}\n", markdown_text(&prediction.summary()))?;
    writeln!(out, "| Chance | Test | Why |\n|---:|---|---|")?;
    for test in prediction.selected().take(MARKDOWN_ROWS) {
        let (id, why) = (
            markdown_text(test.id.as_str()),
            markdown_text(&test.reasons.join("; ")),
        );
        writeln!(out, "| {:.1}% | {id} | {why} |", 100.0 * test.probability)?;
    }
    match prediction.selected().skip(MARKDOWN_ROWS).count() {
        0 => Ok(()),
        more => writeln!(out, "\nAnd {more} more."),
    }
}

/// Text that stays text in Markdown: no markup, link or mention comes of it.
fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        if r"\`*_[]<>|&~#@!$:".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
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
