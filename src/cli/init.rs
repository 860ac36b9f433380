//! `testcast init`.

use clap::Args;
use miette::Result;

use super::{print, terminal::printable};
use crate::project::{Service, Setup};

#[derive(Args)]
#[command(after_help = "Examples:
  testcast init
  testcast init --ci github --shards 8")]
pub struct Init {
    /// Also write a pipeline for this service
    #[arg(long, value_enum, value_name = "SERVICE")]
    ci: Option<Service>,
    /// How many jobs share a suite's tests in that pipeline
    #[arg(long, default_value_t = 4, requires = "ci", value_name = "N", value_parser = clap::value_parser!(u8).range(2..=200))]
    shards: u8,
    /// Print the files, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Init {
    pub(super) fn execute(self) -> Result<()> {
        let setup = Setup::propose(".".as_ref(), self.ci, self.shards.into())?;
        if self.dry_run {
            let mut offers = setup.offers.iter();
            return print(|out| {
                offers.try_for_each(|offer| writeln!(out, "# {}\n{}", offer.path, offer.text))
            });
        }
        let say = |line: &str| print(|out| writeln!(out, "{}", printable(line)));
        for finding in &setup.findings {
            say(&format!("Found: {finding}."))?;
        }
        for offer in &setup.offers {
            say(&match setup.write(offer)? {
                true => format!("Wrote {}.", offer.path),
                false => format!(
                    "Kept {}, which exists; --dry-run prints what init would write.",
                    offer.path
                ),
            })?;
        }
        for suite in &setup.without_pipeline {
            say(&format!(
                "No pipeline runs the suite {suite}: set its `runner`, or write one as testcast's docs/ci.md describes."
            ))?;
        }
        let command = setup.command.unwrap_or("COMMAND");
        say(&match (self.ci, setup.findings.len()) {
            (Some(_), _) => "Next: fill in the lines of the pipeline that are marked EDIT.".into(),
            (None, 0) => format!("No tests were found in the files of HEAD. Next: `testcast run -- {command}`, which learns them from its report, or set `pattern` in testcast.toml."),
            (None, 1) => format!("Next: commit testcast.toml, then `testcast run -- {command}`."),
            (None, _) => "Next: commit testcast.toml, then in a suite's folder, `testcast --suite NAME run -- COMMAND`.".into(),
        })
    }
}
