//! `testcast backfill`.

use std::{process::ExitCode, time::Duration};

use clap::{Args, builder::RangedU64ValueParser};
use miette::Result;

use super::{Global, Terminal, options::key_value, print, run::CommandOptions};
use crate::{
    project::{Backfilled, Backfilling},
    select::Shard,
};

/// What a shell gives for a command that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(Args)]
#[command(after_help = "Examples:
  testcast backfill --commits 30 -- pytest
  testcast backfill --quick --commits 2000 --failing 50 -- pytest")]
pub struct Backfill {
    /// How many commits to go back, along first parents
    #[arg(long, default_value_t = 100, value_name = "COUNT", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    commits: usize,
    /// Stop once this many failing changes are found, earlier calls included
    #[arg(long, value_name = "COUNT")]
    failing: Option<usize>,
    /// No full runs: only the parent's version of the tests that each commit edits
    #[arg(long)]
    quick: bool,
    /// The longest that one run of the command may take
    #[arg(long, default_value = "20m", value_name = "TIME", value_parser = humantime::parse_duration)]
    time_limit: Duration,
    /// A command that prepares each checkout, such as 'cmake --build build'; write paths with /
    #[arg(long, value_name = "COMMAND", value_parser = words)]
    setup: Option<Words>,
    /// Only this job's part of the commits
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Where the tests run, such as os=linux
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    env: Vec<(String, String)>,
    #[command(flatten)]
    command: CommandOptions,
}

/// Under its own name, clap would take this for an option that repeats.
type Words = Vec<String>;

fn words(line: &str) -> Result<Words, &'static str> {
    let words = shlex::split(line).filter(|words| !words.is_empty());
    let words = words.ok_or("write a command, with its quotes closed")?;
    match words
        .iter()
        .any(|word| ["&&", "||", "|", ";"].contains(&word.as_str()))
    {
        true => Err("no shell reads it: for several commands write \"sh -c '...'\""),
        false => Ok(words),
    }
}

impl Backfill {
    pub(super) fn execute(self, global: &Global) -> Result<ExitCode> {
        let backfilling = Backfilling {
            command: self.command.command()?,
            setup: self.setup,
            commits: self.commits,
            failing: self.failing,
            quick: self.quick,
            time_limit: self.time_limit,
            shard: self.shard,
            env: self.env.into_iter().collect(),
        };
        let mut project = global.project()?;
        project.adopt_runner(&backfilling.command);
        let Backfilled {
            tried,
            earlier,
            unusable,
            runs,
            failing,
            interrupted,
            gave_up,
        } = project.backfill(&backfilling, &Terminal::default())?;
        let is_at_the_start = backfilling.shard.is_none() && tried + earlier < backfilling.commits;
        print(|out| {
            writeln!(
                out,
                "Commits: {tried} tried, of which {unusable} gave no results; {earlier} done earlier."
            )?;
            writeln!(
                out,
                "Runs recorded: {runs}. Failing changes so far: {failing}."
            )?;
            if let Some(log) = &gave_up {
                writeln!(
                    out,
                    "Older commits may need --setup: {} has the last output.",
                    log.display()
                )?;
            }
            let next = match (interrupted, failing) {
                (true, _) => "Interrupted: the same command goes on from here.",
                (false, 0) if gave_up.is_some() || is_at_the_start => {
                    "Next: `testcast run -- COMMAND`, which records runs from now on."
                }
                (false, 0) => {
                    "Next: go further back with more --commits, since the models learn from failing changes."
                }
                (false, _) => "Next: `testcast train`.",
            };
            writeln!(out, "{next}")
        })?;
        Ok(ExitCode::from(if interrupted { INTERRUPTED } else { 0 }))
    }
}
