//! `testcast record`.

use std::path::PathBuf;

use clap::Args;
use itertools::Itertools;
use miette::Result;
use serde_json::json;

use super::{Format, Global, Terminal, print, print_json, terminal::printable};
use crate::{
    change::{Repo, Revision},
    id::{RunId, TestId},
    progress::Progress,
    project::{Project, Recording, fold},
    results::{self, Report},
};

#[derive(Args)]
#[command(after_help = "Examples:
  testcast record junit.xml
  testcast record --rev HEAD --env os=linux 'reports/**/*.xml'")]
pub struct Record {
    /// Reports, or folders or globs of them. The format is told from the content
    #[arg(required = true, value_name = "REPORT")]
    reports: Vec<PathBuf>,
    /// The revision that was tested [default: the working tree]
    #[arg(long, value_name = "REV")]
    rev: Option<String>,
    /// The revision that the change is measured from
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Where the tests ran, such as os=linux. Outcomes are compared only within one environment
    #[arg(long, value_name = "KEY=VALUE", value_parser = super::options::key_value)]
    env: Vec<(String, String)>,
    /// Only some of the tests were meant to run
    #[arg(long)]
    partial: bool,
    /// Show what the reports hold, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Record {
    pub(super) fn execute(self, global: &Global) -> Result<()> {
        let report = results::read(&self.reports)?;
        match self.dry_run {
            true => self.preview(&report, global),
            false => self.store(&report, global),
        }
    }

    fn preview(&self, report: &Report, global: &Global) -> Result<()> {
        let has_commits = Repo::open(".".as_ref()).is_ok_and(|repo| repo.resolve("HEAD").is_ok());
        let results = if has_commits || self.rev.is_some() {
            let project = global.project()?;
            let Project { repo, config, .. } = &project;
            let target = (self.rev.clone())
                .map(|rev| repo.target(Revision::Commit(rev), self.base.as_deref(), config));
            let finder = project.finder_at(
                target
                    .transpose()?
                    .and_then(|target| target.commit)
                    .as_ref(),
            )?;
            fold(&report.cases, |case| finder.identify(case))
        } else {
            fold(&report.cases, |case| (case.plain_id(), None))
        };
        if self.format == Format::Table {
            print(|out| {
                results.iter().try_for_each(|result| {
                    let outcome = format!("{:?}", result.outcome).to_lowercase();
                    writeln!(out, "{outcome:<5}  {}", printable(result.test.as_str()))
                })
            })?;
        }
        self.summarise(report, results.iter().map(|result| &result.test), &[])
    }

    fn store(&self, report: &Report, global: &Global) -> Result<()> {
        let recording = Recording {
            rev: self.rev.clone(),
            base: self.base.clone(),
            env: self.env.iter().cloned().collect(),
            partial: self.partial,
        };
        let project = global.project()?;
        let runs = project.runs_of(report, &recording)?;
        let ids = project.record(&runs)?;
        if runs.iter().any(|run| run.commit.is_none()) {
            Terminal::default().note(
                "the tree has edits or untracked files, so this is no run of HEAD; \
                 if it is one, pass --rev HEAD",
            );
        }
        if !self.partial && runs.iter().any(|run| !run.full) {
            Terminal::default()
                .note("this is a run of the tests that `predict` listed, so it is not a full run");
        }
        let tests = runs.iter().map(|run| &run.roster.tests).kmerge().dedup();
        self.summarise(report, tests, &ids)
    }

    fn summarise<'a>(
        &self,
        report: &Report,
        tests: impl Iterator<Item = &'a TestId>,
        runs: &[RunId],
    ) -> Result<()> {
        let Report {
            passed,
            failed,
            skipped,
            ..
        } = report;
        if self.format == Format::Json {
            return print_json(&json!({
                "passed": passed,
                "failed": failed,
                "skipped": skipped,
                "tests": tests.collect_vec(),
                "runs": runs,
            }));
        }
        let done = match runs {
            [] => "nothing recorded".to_owned(),
            [run] => format!("recorded as run {run}"),
            _ => format!("recorded as {} runs", runs.len()),
        };
        print(|out| {
            writeln!(
                out,
                "{passed} passed, {failed} failed, {skipped} skipped; {done}"
            )
        })
    }
}
