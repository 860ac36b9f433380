//! Vitest.

use miette::Result;

use super::{PINS, TestFiles};
use crate::{
    id::TestId,
    runner::{Command, Job, Layout, Ran, Runner, Tree, words},
};

pub struct Vitest;

impl Runner for Vitest {
    fn name(&self) -> &'static str {
        "vitest"
    }

    fn family(&self) -> &'static str {
        super::FAMILY
    }

    fn usual_command(&self) -> &'static str {
        "npx vitest run"
    }

    fn build_files(&self) -> &'static [&'static str] {
        &["package.json"]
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

    /// Shards and related files are picked after filtering, and `--outputFile` displaces our report.
    fn obstacle(&self, command: &Command) -> Option<&'static str> {
        command.first_of(&["--shard", "--changed", "related", "--outputFile"])
    }

    fn run(&self, job: &Job) -> Result<Ran> {
        let own_report = job.command.value(&["--outputFile.json"]);
        let report = own_report.map_or_else(
            || job.scratch.join("vitest.json"),
            |path| job.folder.join(path),
        );
        // Without `--run`, Vitest would wait on a terminal for the next edit.
        let mut command = job.command.without(&["--run"], &[]).with(["--run"]);
        if !command.has(&["--reporter"]) {
            let restore = job.write("restore.cjs", include_str!("restore.cjs"))?;
            command = command.with(["default", &restore].map(|name| format!("--reporter={name}")));
        }
        // A plain `--outputFile` would take the JSON, on top of the user's own report.
        if !command.has(&["--outputFile", "--outputFile.json"]) {
            command = command.with([
                "--reporter=json".to_owned(),
                format!("--outputFile.json={}", report.display()),
            ]);
        }
        if job.is_narrowed() {
            let reporter = job.install("narrow.cjs", include_str!("narrow.cjs"))?;
            command = command.with([format!("--reporter={reporter}")]);
        }
        super::run(job, &command, &report)
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        vec![words("npx vitest run", tests)]
    }
}
