//! `testcast matrix blame`.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
    path::PathBuf,
};

use clap::{Args, ValueEnum};
use itertools::Itertools;
use miette::{Result, ensure};
use serde_json::json;

use super::{
    Global,
    matrix::{SyntaxArgs, note},
    print, print_json,
    terminal::printable,
};
use crate::{
    id::TestId,
    matrix::{self, Combination, Format, Model, Source, Trial},
    project::Project,
    results::Outcome,
    store::{Damaged, Run},
    wording::counted,
};

/// How many tests, or equally good explanations, the text lists.
const LISTED: usize = 5;

#[derive(Args)]
#[command(after_help = "Examples:
  testcast matrix blame shop.pict outcomes.csv
  testcast matrix blame shop.pict --format seeds > seeds.tsv")]
pub struct Blame {
    /// The model, in PICT's language
    model: PathBuf,
    /// Rows with a column `outcome` of pass or fail [default: the recorded runs]
    outcomes: Option<PathBuf>,
    /// The revision whose runs to read; their --env names their row
    #[arg(
        long,
        value_name = "REV",
        default_value = "HEAD",
        conflicts_with = "outcomes"
    )]
    rev: String,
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

/// One pattern of passes and failures, and what explains it.
struct Finding {
    /// The tests that show the pattern. A file of outcomes names none.
    tests: Vec<TestId>,
    rows: usize,
    failed: usize,
    blame: matrix::Blame,
}

impl Blame {
    pub(super) fn execute(&self, global: &Global) -> Result<()> {
        let model = self.syntax.read(&self.model)?;
        let patterns = match &self.outcomes {
            Some(path) => [(model.read_trials(&Source::read(path)?)?, Vec::new())].into(),
            None => patterns(&recorded(&global.project()?, &model, &self.rev)?),
        };
        let mut findings = Vec::new();
        for (trials, tests) in patterns {
            let failed = trials.iter().filter(|trial| trial.failed).count();
            if failed > 0 {
                let blame = model.blame(&trials, self.strength.into())?;
                findings.push(Finding {
                    tests,
                    rows: trials.len(),
                    failed,
                    blame,
                });
            }
        }
        match self.format {
            Report::Text if findings.is_empty() => print(|out| writeln!(out, "no row failed")),
            Report::Text => print(|out| {
                findings
                    .iter()
                    .try_for_each(|finding| finding.write(out, &model))
            }),
            Report::Json => print_json(
                &json!({"findings": findings.iter().map(|f| f.json(&model)).collect_vec()}),
            ),
            Report::Seeds => {
                let seeds = findings.into_iter().flat_map(|Finding { blame, .. }| {
                    let candidates = blame.causes.into_iter().flat_map(|cause| cause.candidates);
                    candidates.chain(blame.unexplained)
                });
                let text = model
                    .partial_sheet(&seeds.unique().collect_vec())
                    .render(Format::Tsv)?;
                print(|out| out.write_all(text.as_bytes()))
            }
        }
    }
}

/// The runs of a revision whose environment is a row of the model, each with that row.
fn recorded(project: &Project, model: &Model, rev: &str) -> Result<Vec<(Combination, Run)>> {
    let commit = project.repo.resolve(rev)?;
    let ids = project.store.list()?;
    project.store.fetch(&ids)?;
    let mut runs = Vec::new();
    for id in &ids {
        match project.store.read(id) {
            Ok(run) if run.commit.as_ref() != Some(&commit) => {}
            Ok(run) => match model.configuration(&run.env) {
                Some(values) => runs.push((values, run)),
                None => note(format!(
                    "run {id} is left out, as its --env is no row of the model"
                )),
            },
            Err(error) if error.is::<Damaged>() => note(error.to_string()),
            Err(error) => return Err(error),
        }
    }
    ensure!(
        !runs.is_empty(),
        help = "give `testcast record` an --env NAME=VALUE for each parameter, or name a file of outcomes",
        "no run of {} is of a row of the model",
        commit.short()
    );
    Ok(runs)
}

/// The failing tests, grouped by where they passed and failed. Each test is judged alone, since
/// a row that did not run it says nothing of it, and one that fails everywhere would hide the rest.
fn patterns(runs: &[(Combination, Run)]) -> BTreeMap<Vec<Trial>, Vec<TestId>> {
    let results = runs
        .iter()
        .flat_map(|(_, run)| run.roster.tests.iter().zip(&run.outcomes));
    let failing = results.filter_map(|(test, &outcome)| (outcome == Outcome::Fail).then_some(test));
    let mut patterns = BTreeMap::<_, Vec<_>>::new();
    for test in failing.collect::<BTreeSet<_>>() {
        let trials = runs.iter().filter_map(|(values, run)| {
            let outcome = run.outcomes[run.roster.tests.binary_search(test).ok()?];
            matches!(outcome, Outcome::Pass | Outcome::Fail).then(|| Trial {
                values: values.clone(),
                failed: outcome == Outcome::Fail,
            })
        });
        patterns
            .entry(trials.sorted().dedup().collect())
            .or_default()
            .push(test.clone());
    }
    patterns
}

impl Finding {
    fn write(&self, out: &mut dyn Write, model: &Model) -> io::Result<()> {
        let Self {
            tests,
            rows,
            failed,
            blame,
        } = self;
        write_some(out, "", tests, |test| printable(test.as_str()))?;
        writeln!(out, "failed in {failed} of {}", counted(*rows, "row"))?;
        if failed == rows {
            writeln!(out, "  no row passed, so no value is to blame")?;
        }
        for cause in &blame.causes {
            let which = if cause.candidates.len() > 1 {
                ", one of"
            } else {
                ""
            };
            writeln!(
                out,
                "  in {} of them and in none that passed{which}:",
                cause.rows
            )?;
            write_some(out, "    ", &cause.candidates, |values| {
                model.describe(values)
            })?;
        }
        if !blame.unexplained.is_empty() {
            writeln!(
                out,
                "  not explained; flaky, or in need of a higher --strength:"
            )?;
            write_some(out, "    ", &blame.unexplained, |values| {
                model.describe(values)
            })?;
        }
        writeln!(out)
    }

    fn json(&self, model: &Model) -> serde_json::Value {
        let objects =
            |all: &[Combination]| all.iter().map(|values| model.named(values)).collect_vec();
        let causes = self.blame.causes.iter();
        let causes = causes
            .map(|cause| json!({"rows": cause.rows, "candidates": objects(&cause.candidates)}));
        json!({
            "tests": self.tests,
            "rows": self.rows,
            "failed": self.failed,
            "causes": causes.collect_vec(),
            "unexplained": objects(&self.blame.unexplained),
        })
    }
}

fn write_some<T>(
    out: &mut dyn Write,
    indent: &str,
    items: &[T],
    text: impl Fn(&T) -> String,
) -> io::Result<()> {
    for item in items.iter().take(LISTED) {
        writeln!(out, "{indent}{}", text(item))?;
    }
    if items.len() > LISTED {
        writeln!(out, "{indent}and {} more", items.len() - LISTED)?;
    }
    Ok(())
}
