//! The command line. It parses and presents; the work is done by the library.
//!
//! Exit codes: 0 is success, 1 a failure and 2 a wrong call. `run` exits as its command did.

mod terminal;

use std::{env, path::PathBuf, process::ExitCode};

use clap::{Args, Parser, Subcommand};
use miette::{IntoDiagnostic, Result, WrapErr};

pub use terminal::{Terminal, print};

/// Predicts which tests will behave differently after a code change.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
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
    #[arg(long, global = true, env = "TESTCAST_STORE", value_name = "PATH|URL")]
    store: Option<String>,
    /// The suite to work on, where testcast.toml has several
    #[arg(long, global = true, value_name = "NAME")]
    suite: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },

    /// Print the manual page, in roff
    Man,
}

pub fn main() -> ExitCode {
    terminal::install_error_style();
    execute(Cli::parse()).unwrap_or_else(|error| {
        anstream::eprintln!("{error:?}");
        ExitCode::FAILURE
    })
}

fn execute(Cli { global, command }: Cli) -> Result<ExitCode> {
    if let Some(directory) = &global.directory {
        env::set_current_dir(directory)
            .into_diagnostic()
            .wrap_err_with(|| format!("can't enter {}", directory.display()))?;
    }
    let definition = <Cli as clap::CommandFactory>::command;
    match command {
        Command::Completions { shell } => print(|out| {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut definition(), "testcast", &mut script);
            out.write_all(&script)
        })?,

        Command::Man => print(|out| clap_mangen::Man::new(definition()).render(out))?,
    }
    Ok(ExitCode::SUCCESS)
}
