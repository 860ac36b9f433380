//! The command line. It parses and presents; the work is done by the library.
//!
//! Exit codes: 0 is success, 1 a failure and 2 a wrong call. `run` exits as its command did.

mod backfill;
mod exchange;
mod explain;
mod forget;
mod impact;
mod init;
mod manual;
mod markdown;
mod matrix;
mod matrix_blame;
mod matrix_pict;
mod matrix_tune;
mod nightly;
mod options;
mod outage;
mod predict;
mod record;
mod run;
mod serve;
mod status;
mod terminal;
mod train;
mod verify;

use std::{env, path::PathBuf, process::ExitCode};

use clap::{
    Args, CommandFactory, Parser, Subcommand,
    error::{ContextKind, ContextValue},
};
use miette::{IntoDiagnostic, Result, WrapErr};

pub use terminal::{Format, Terminal, print, print_json};

use crate::project::{Options, Project};

/// Predicts which tests will behave differently after a code change.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
#[command(after_help = "Examples:
  testcast predict --budget 10%    rank the tests for your edits; it needs no set-up
  testcast run -- pytest           run the selection, and record it
  testcast status                  what is known, and what to do next")]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// Work as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Where results are kept: a folder or s3://BUCKET/PREFIX [default: .testcast]
    #[arg(
        long,
        global = true,
        env = "TESTCAST_STORE",
        hide_env_values = true,
        value_name = "PATH|URL"
    )]
    store: Option<String>,
    /// The suite to work on, where testcast.toml has several
    #[arg(
        long,
        global = true,
        env = "TESTCAST_SUITE",
        hide_env_values = true,
        value_name = "NAME"
    )]
    suite: Option<String>,
    /// A prior made by `testcast prior`, in place of the shipped one
    #[arg(
        long,
        global = true,
        env = "TESTCAST_PRIOR",
        hide_env_values = true,
        value_name = "FILE"
    )]
    prior: Option<PathBuf>,
}

impl Global {
    fn options(&self) -> Options {
        Options {
            store: self.store.clone(),
            suite: self.suite.clone(),
            prior: self.prior.clone(),
        }
    }

    fn project(&self) -> Result<Project> {
        Project::open(".".as_ref(), &self.options())
    }

    /// Works on the named suite, or else on each. With several, each gets a label for its output.
    fn for_each_suite(&self, mut work: impl FnMut(&Project, &str) -> Result<()>) -> Result<()> {
        match &Project::open_each(".".as_ref(), &self.options())?[..] {
            [only] => work(only, ""),
            several => (several.iter())
                .try_for_each(|project| work(project, &format!("{}: ", project.suite.name))),
        }
    }
}

#[derive(Subcommand)]
enum Command {
    /// Detect the tests and their runners, and write testcast.toml and a CI pipeline
    Init(init::Init),
    /// Rank the tests for a change, and select those to run
    Predict(predict::Predict),
    /// Predict, run the selected tests with your own command, and record the outcomes
    Run(run::Run),
    /// Prove that every test of a saved plan reported and passed, and join the shards' runs
    Verify(verify::Verify),
    /// Run everything, record, sync and train, and name the changes that skipped a failing test
    Nightly(nightly::Nightly),
    /// Show why a test is ranked where it is, with its own models' votes
    Explain(explain::Explain),
    /// Read what is new in git, the store and the configured sources
    #[command(after_help = "Examples:
  testcast sync
  testcast --store s3://team/shop sync")]
    Sync,
    /// Store the results in test reports
    Record(record::Record),
    /// Make history by running the tests at past commits, in a scratch checkout
    Backfill(backfill::Backfill),
    /// Fit the models on the project's history
    #[command(after_help = "Examples:
  testcast train
  testcast --suite api train")]
    Train,
    /// Replay the project's history, and show what each model would have caught
    Backtest(train::Backtest),
    /// Show what is known, and what to do next
    Status(status::Status),
    /// Serve the web application and its JSON API
    Serve(serve::Serve),
    /// List the stored runs, newest first
    Runs(forget::Runs),
    /// Remove runs, such as an outage's, or those past an age
    Forget(forget::Forget),
    /// Write runs to a file, in a job that may not write to the shared store
    Export(exchange::Export),
    /// Check exported files, and store their runs as untrusted
    Import(exchange::Import),
    /// Fit a prior on several projects, for use where there are no results yet
    Prior(train::Prior),
    /// Print the fewest configurations that cover every pair of values
    Matrix(Box<matrix::Matrix>),
    /// Make and use a coverage map from functions to tests
    #[command(subcommand)]
    Impact(impact::Impact),
    /// Print a completion script for a shell
    Completions(manual::Completions),
    /// Print the manual page, in roff
    Man(manual::Man),
}

/// Every command and option, with its help.
pub fn definition() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    terminal::install_error_style();
    let cli = Cli::try_parse_from(matrix_pict::translate(env::args_os()))
        .unwrap_or_else(|error| suggest_dashes(error).exit());
    execute(cli).unwrap_or_else(|error| {
        anstream::eprintln!("{error:?}");
        ExitCode::FAILURE
    })
}

/// For `run pytest`, of which clap says only that `pytest` is unexpected.
fn suggest_dashes(mut error: clap::Error) -> clap::Error {
    let text = |kind| error.get(kind).map(ToString::to_string);
    if error.kind() == clap::error::ErrorKind::UnknownArgument
        && text(ContextKind::Usage).is_some_and(|usage| usage.contains("-- <COMMAND>"))
        && let Some(word) = text(ContextKind::InvalidArg).filter(|word| !word.starts_with('-'))
    {
        let tip = format!("put `--` before your command: -- {word} ...");
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![tip.into()]),
        );
    }
    error
}

fn execute(Cli { global, command }: Cli) -> Result<ExitCode> {
    if let Some(directory) = &global.directory {
        env::set_current_dir(directory)
            .into_diagnostic()
            .wrap_err_with(|| format!("can't enter {}", directory.display()))?;
    }
    match command {
        Command::Init(init) => init.execute()?,
        Command::Predict(predict) => predict.execute(&global)?,
        Command::Run(run) => return run.execute(&global),
        Command::Verify(verify) => verify.execute(&global)?,
        Command::Nightly(nightly) => return nightly.execute(&global),
        Command::Explain(explain) => explain.execute(&global)?,
        Command::Sync => status::sync(&global)?,
        Command::Record(record) => record.execute(&global)?,
        Command::Backfill(backfill) => return backfill.execute(&global),
        Command::Train => train::train(&global)?,
        Command::Backtest(backtest) => backtest.execute(&global)?,
        Command::Status(status) => status.execute(&global)?,
        Command::Serve(serve) => serve.execute(&global)?,
        Command::Runs(runs) => runs.execute(&global.project()?)?,
        Command::Forget(forget) => forget.execute(&global.project()?)?,
        Command::Export(export) => export.execute(&global.project()?)?,
        Command::Import(import) => import.execute(&global.project()?)?,
        Command::Prior(prior) => prior.execute()?,
        Command::Matrix(matrix) => matrix.execute(&global)?,
        Command::Impact(impact) => impact.execute(&global)?,
        Command::Completions(completions) => completions.execute(definition())?,
        Command::Man(man) => man.execute(definition())?,
    }
    Ok(ExitCode::SUCCESS)
}
