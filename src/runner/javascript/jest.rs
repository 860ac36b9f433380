//! Jest.

use miette::Result;

use super::{PINS, TestFiles};
use crate::{
    id::TestId,
    runner::{Command, Job, Layout, Ran, Runner, Tree, words},
};

pub struct Jest;

impl Runner for Jest {
    fn name(&self) -> &'static str {
        "jest"
    }

    fn family(&self) -> &'static str {
        super::FAMILY
    }

    fn usual_command(&self) -> &'static str {
        "npx jest"
    }

    fn build_files(&self) -> &'static [&'static str] {
        &["package.json"]
    }

    fn is_set_up(&self, tree: &Tree) -> bool {
        super::is_set_up(tree, "jest")
    }

    fn layout(&self, tree: &Tree) -> Box<dyn Layout> {
        Box::new(TestFiles::new(
            tree,
            &["jest.config.", "babel.config.", ".babelrc"],
            true,
        ))
    }

    fn is_pin(&self, name: &str) -> bool {
        PINS.contains(&name)
    }

    fn started_by(&self, words: &[&str]) -> Option<usize> {
        words.starts_with(&["jest"]).then_some(1)
    }

    fn filters(&self) -> &'static [&'static str] {
        &[
            "-t",
            "--testNamePattern",
            "--testPathPattern",
            "--testPathPatterns",
            "--shard",
            "-o",
            "--onlyChanged",
            "--changedSince",
            "--findRelatedTests",
            "--selectProjects",
        ]
    }

    /// Shards are dealt after filtering, so jobs that select differently would lose tests.
    fn obstacle(&self, command: &Command) -> Option<&'static str> {
        command.first_of(&["--shard", "--filter"])
    }

    fn run(&self, job: &Job) -> Result<Ran> {
        let own_report = job
            .command
            .value(&["--outputFile"])
            .map(|path| job.folder.join(path));
        let report = own_report.unwrap_or_else(|| job.scratch.join("jest.json"));
        let mut command = job.command.with(["--json".to_owned()]);
        if !command.has(&["--outputFile"]) {
            command = command.with([format!("--outputFile={}", report.display())]);
        }

        if job.is_narrowed() {
            let filter = job.install("narrow.cjs", include_str!("narrow.cjs"))?;
            command = command.with([format!("--filter={filter}")]);
        }
        super::run(job, &command, &report)
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        vec![words("npx jest --runTestsByPath", tests)]
    }
}
