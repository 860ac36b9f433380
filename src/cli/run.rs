//! `testcast run`. Standard output is the command's, so all that testcast says goes to the other.

use std::{collections::HashMap, env, path::PathBuf, process::ExitCode};

use anstream::eprintln;
use clap::Args;
use itertools::Itertools;
use miette::{IntoDiagnostic, Result};

use super::{Global, Terminal, options::PredictOptions, terminal::printable};
use crate::{
    progress::Progress,
    project::{Finished, Order, Project, TestCommand, in_a_line},
    results::Outcome,
    runner::{Exit, Launcher},
    select::Prediction,
};

/// How many tests a list in the summary names.
const LISTED: usize = 20;

#[derive(Args)]
#[command(after_help = "Examples:
  testcast run -- pytest -m 'not slow'
  testcast run --budget 10% -- cargo nextest run
  testcast run --observe -- go test ./...")]
pub struct Run {
    #[command(flatten)]
    options: PredictOptions,
    /// Run everything, and report what the selection would have missed
    #[arg(long, conflicts_with_all = ["shard", "rest"])]
    observe: bool,
    /// Run what `predict --save-plan` wrote, or with --shard, a part of it
    #[arg(long, value_name = "FILE", conflicts_with_all = ["rev", "diff", "base", "confidence", "budget", "model", "env", "rest", "observe"])]
    plan: Option<PathBuf>,
    /// Write the run to this file too, for `verify` or `import`
    #[arg(long, value_name = "FILE", requires = "plan")]
    export: Option<PathBuf>,
    #[command(flatten)]
    command: CommandOptions,
}

/// The command that runs the tests.
#[derive(Args)]
pub struct CommandOptions {
    /// A report that the command writes, or a folder or glob of them [default: ask the runner]
    #[arg(long, value_name = "PATH")]
    report: Vec<PathBuf>,
    /// The command that runs the tests
    #[arg(last = true, required = true, value_name = "COMMAND")]
    words: Vec<String>,
}

impl CommandOptions {
    pub fn command(self) -> Result<TestCommand> {
        Ok(TestCommand {
            words: self.words,
            folder: env::current_dir().into_diagnostic()?,
            reports: self.report,
        })
    }
}

impl Run {
    pub(super) fn execute(self, global: &Global) -> Result<ExitCode> {
        let command = self.command.command()?;
        if let Some(plan) = &self.plan {
            let (mut project, outage) = global.project_despite_outage()?;
            if let Some(outage) = &outage {
                outage.note();
            }
            project.adopt_runner(&command);
            let shard = self.options.shard.unwrap_or_default();
            let order = project.order_part(plan, shard, self.export)?;
            if let Some(part) = &order.prediction {
                eprintln!(
                    "Shard {shard} has {} of the plan's tests.",
                    part.selected().count()
                );
            }
            return carry_out(&project, &command, &order);
        }
        let opened = global
            .project()
            .and_then(|project| Ok((project, self.options.request()?)));
        let (mut project, request) = match opened {
            Ok(opened) => opened,
            Err(error) => {
                Terminal::default().note(&format!("running everything: {}", in_a_line(&error)));
                return command.run_blind(&Launcher::default()).map(exit_code);
            }
        };
        project.adopt_runner(&command);
        let mut order = project.order(&request, &Terminal::default());
        order.observe = self.observe;
        let summary = order.prediction.as_ref().map(Prediction::summary);
        if !self.observe && !self.options.rest {
            order.add_audit();
        }
        if let Some((prediction, summary)) = order.prediction.as_mut().zip(summary) {
            self.options.narrow(prediction);
            let is_part = self.options.rest || self.options.shard.is_some();
            eprintln!(
                "{}",
                printable(&if is_part {
                    prediction.summary()
                } else {
                    summary
                })
            );
        }
        carry_out(&project, &command, &order)
    }
}

fn carry_out(project: &Project, command: &TestCommand, order: &Order) -> Result<ExitCode> {
    if order.is_empty() {
        eprintln!("There is nothing for this job to run.");
        return Ok(ExitCode::SUCCESS);
    }
    let finished = project.run(command, order, &Terminal::default())?;
    summarise(&finished, order.prediction.as_ref(), order.observe);
    Ok(exit_code(finished.exit))
}

/// Windows has codes beyond a byte, and none of them may wrap to success.
pub(super) fn exit_code(exit: Exit) -> ExitCode {
    u8::try_from(exit.code).map_or(ExitCode::FAILURE, ExitCode::from)
}

fn summarise(finished: &Finished, prediction: Option<&Prediction>, observe: bool) {
    if finished.results.is_empty() {
        return;
    }
    let tests = prediction
        .into_iter()
        .flat_map(|prediction| &prediction.tests);
    let ranked: HashMap<_, _> = tests.map(|test| (test.id.as_str(), test)).collect();
    let having = |outcome| {
        let results = finished
            .results
            .iter()
            .filter(move |result| result.outcome == outcome);
        results.map(|result| result.test.as_str())
    };
    let counts = [
        (Outcome::Pass, "passed"),
        (Outcome::Fail, "failed"),
        (Outcome::Flaky, "flaky"),
        (Outcome::Skip, "skipped"),
    ];
    let counts = counts.map(|(outcome, word)| (having(outcome).count(), word));
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    eprintln!(
        "Tests: {}.",
        counts
            .map(|(count, word)| format!("{count} {word}"))
            .join(", ")
    );

    let (old, new): (Vec<_>, Vec<_>) = having(Outcome::Fail)
        .partition(|test| ranked.get(test).is_some_and(|test| test.failing_at_base));
    list(
        if prediction.is_some() {
            "New failures"
        } else {
            "Failures"
        },
        &new,
    );
    list("Already failing at the base", &old);
    if observe && prediction.is_some() {
        let is_missed = |test: &&str| ranked.get(test).is_some_and(|test| !test.selected);
        let missed = new.iter().copied().filter(is_missed).collect_vec();
        match missed.is_empty() {
            true => eprintln!("The selection would have missed no new failure."),
            false => list("The selection would have missed", &missed),
        }
    }
}

fn list(title: &str, tests: &[&str]) {
    if !tests.is_empty() {
        eprintln!("{title} ({}):", tests.len());
    }
    for test in tests.iter().take(LISTED) {
        eprintln!("  {}", printable(test));
    }
    if tests.len() > LISTED {
        eprintln!("  and {} more", tests.len() - LISTED);
    }
}
