//! `testcast nightly`.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::Args;
use itertools::Itertools;
use miette::{IntoDiagnostic, Result, ensure};

use super::{
    Global, Terminal, options::key_value, print, run::exit_code, terminal::printable, train,
};
use crate::{
    change::Revision,
    history::Treatment,
    project::{Failure, Order, Request, TestCommand},
};

const LISTED: usize = 50;

#[derive(Args)]
#[command(after_help = "Examples:
  testcast nightly -- pytest
  testcast nightly                after shards have made the full run")]
pub struct Nightly {
    /// The environment, such as os=linux
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    env: Vec<(String, String)>,
    /// A report that the command writes, or a folder or glob of them [default: ask the runner]
    #[arg(long, value_name = "PATH", requires = "words")]
    report: Vec<PathBuf>,
    /// The command that runs the tests [default: use the stored full run of HEAD]
    #[arg(last = true, value_name = "COMMAND")]
    words: Vec<String>,
}

impl Nightly {
    pub(super) fn execute(self, global: &Global) -> Result<ExitCode> {
        let progress = Terminal::default();
        // The tests run even if the store is away, and the job fails afterwards.
        let (mut project, outage) = global.project_despite_outage()?;
        let request = Request {
            env: self.env.into_iter().collect(),
            ..Revision::WorkingTree.into()
        };
        let mut finished = None;
        if !self.words.is_empty() {
            let command = TestCommand {
                words: self.words,
                folder: std::env::current_dir().into_diagnostic()?,
                reports: self.report,
            };
            project.adopt_runner(&command);
            let order = Order {
                observe: true,
                ..project.order(&request, &progress)
            };
            finished = Some(project.run(&command, &order, &progress)?);
        }
        if let Some(outage) = outage {
            return Err(outage.error.wrap_err("nothing is recorded or trained"));
        }
        if let Some(finished) = &finished {
            if finished.exit.is_cut_short() {
                return Ok(exit_code(finished.exit));
            }
            ensure!(
                finished.is_recorded_in_full,
                help = "give a command with no filter that goes on after a failure, in a checkout where `git status` lists nothing",
                "this was not recorded as a full run of HEAD"
            );
        }
        project.sync(&progress)?;
        let failures = project.failures(&request.env, &progress)?;
        print(|out| list(out, &failures))?;
        train::train_suite(&project, "")?;
        Ok(match finished.filter(|run| !run.exit.is_success()) {
            Some(run) => exit_code(run.exit),
            None if failures.is_empty() => ExitCode::SUCCESS,
            None => ExitCode::FAILURE,
        })
    }
}

fn list(out: &mut dyn Write, failures: &[Failure]) -> io::Result<()> {
    if failures.is_empty() {
        return writeln!(out, "No test fails in the full run.");
    }
    for failure in failures.iter().take(LISTED) {
        let since = failure.since.iter();
        let since = since.map(|commit| format!(" since {}", commit.short()));
        let flaky = failure.flaky.then(|| ", and is flaky".to_owned());
        let test = printable(failure.test.as_str());
        writeln!(out, "{test} fails{}", since.chain(flaky).join(""))?;
        for change in &failure.changes {
            let how = match change.treatment {
                Treatment::Skipped => "skipped by",
                Treatment::Failed => "failed on",
                Treatment::Untested => "no run of",
                Treatment::Passed => "passed on",
            };
            let topic = change
                .topic
                .iter()
                .map(|name| format!(" ({name})"))
                .join("");
            let title = printable(&format!("{}{topic}", change.subject));
            writeln!(out, "  {how:10} {} {title}", change.commit.short())?;
        }
    }
    match failures.len().saturating_sub(LISTED) {
        0 => Ok(()),
        more => writeln!(out, "and {more} more"),
    }
}
