//! `testcast verify`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use clap::Args;
use miette::{Result, ensure};

use super::{Format, Global, Terminal, terminal::printable};
use crate::{
    project::{Allowed, Proof},
    wording::counted,
};

#[derive(Args)]
#[command(after_help = "Examples:
  testcast verify --plan plan.json
  testcast verify --plan plan.json parts/")]
pub struct Verify {
    /// The file that `predict --save-plan` wrote
    #[arg(long, value_name = "FILE")]
    plan: PathBuf,
    /// Files that this pipeline's `run --export` wrote, or folders of them [default: the store]
    #[arg(value_name = "EXPORT")]
    exports: Vec<PathBuf>,
    /// Pass though the command lacks many planned tests, as when it names only some folders
    #[arg(long)]
    allow_absent: bool,
    /// Take a later job with a shard's command for its retry; never where a matrix shares the plan
    #[arg(long)]
    allow_retries: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Verify {
    pub(super) fn execute(self, global: &Global) -> Result<()> {
        let progress = Terminal::default();
        let (project, outage) = match self.exports.is_empty() {
            true => (global.project()?, None),
            false => global.project_despite_outage()?,
        };
        if let Some(outage) = &outage {
            outage.note();
        }
        let plan = project.read_plan(&self.plan)?;
        let allowed = Allowed {
            absent: self.allow_absent,
            retries: self.allow_retries,
        };
        let proof = project.verify(&plan, &self.exports, allowed, &progress)?;
        self.format.print(&proof, table)?;
        ensure!(
            proof.problems.is_empty(),
            help = "mend what failed, or run those shards again with the same plan",
            "not every planned test reported and passed"
        );
        Ok(())
    }
}

fn table(out: &mut dyn Write, proof: &Proof) -> io::Result<()> {
    let run = if proof.full {
        "a full run"
    } else if proof.planned < proof.known {
        "a selection"
    } else {
        "not a full run"
    };
    write!(
        out,
        "Planned {}, {run}: {} passed",
        counted(proof.planned, "test"),
        proof.passed
    )?;
    let others = [
        (proof.flaky, "flaky"),
        (proof.skipped, "skipped"),
        (proof.absent, "not among the command's tests"),
    ];
    for (count, what) in others.into_iter().filter(|&(count, _)| count > 0) {
        write!(out, ", {count} {what}")?;
    }
    writeln!(out, ".")?;
    if let Some(tests) = proof
        .name_unreported()
        .filter(|_| proof.problems.is_empty())
    {
        writeln!(out, "  No shard's command has {}", printable(&tests))?;
    }
    let mut problems = proof.problems.iter();
    problems.try_for_each(|problem| writeln!(out, "  {}", printable(problem)))
}
