//! Vitest.

use miette::Result;

use super::{NAME_FILTERS, PINS, TestFiles};
use crate::{
    id::TestId,
    runner::{Job, Layout, Ran, Runner, Tree, words},
};

pub struct Vitest;

impl Runner for Vitest {
    fn name(&self) -> &'static str {
        "vitest"
    }

    fn is_set_up(&self, tree: &Tree) -> bool {
        super::is_set_up(tree, "vitest")
    }

    fn layout(&self, tree: &Tree) -> Box<dyn Layout> {
        Box::new(TestFiles::new(
            tree,
            &["vitest.config.", "vitest.workspace.", "vite.config."],
            false,
        ))
    }

    fn is_pin(&self, name: &str) -> bool {
        PINS.contains(&name)
    }

    fn started_by(&self, words: &[&str]) -> Option<usize> {
        match words {
            ["vitest", "watch" | "dev" | "bench" | "list" | "init", ..] => None,
            ["vitest", ..] => Some(1),
            _ => None,
        }
    }

    fn filters(&self) -> &'static [&'static str] {
        &[
            "-t",
            "--testNamePattern",
            "--shard",
            "--changed",
            "--project",
            "--exclude",
            "--dir",
            "related",
        ]
    }

    fn run(&self, job: &Job) -> Result<Ran> {
        let report = job.scratch.join("vitest.json");
        // Without `--run`, Vitest would wait on a terminal for the next edit.
        let mut command = job.command.without(&["--run"], &[]).with(["--run"]);
        if !command.has(&["--reporter"]) {
            command = command.with(["--reporter=default"]);
        }
        // A plain `--outputFile` would take the JSON, on top of the user's own report.
        if !command.has(&["--outputFile", "--outputFile.json"]) {
            command = command.with([
                "--reporter=json".to_owned(),
                format!("--outputFile.json={}", report.display()),
            ]);
            // Shards are dealt after filtering, so jobs that select differently would lose tests.
            if !job.skip.is_empty() && !command.has(&["--shard", "--changed", "related"]) {
                let reporter = job.install("narrow.cjs", include_str!("narrow.cjs"))?;
                command = command.with([format!("--reporter={reporter}")]);
            }
        }
        let exit = job.run(&command)?;
        Ok(Ran {
            reports: super::report(job, &[report])?,
            expected: job.expected(),
            partial: command.has(NAME_FILTERS),
            exit,
        })
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        vec![words("npx vitest run", tests)]
    }
}
