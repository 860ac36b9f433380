//! Maven's Surefire. Failsafe's integration tests are left to run as they would.

use std::fs;

use miette::Result;

use super::{Classes, in_reporting_modules, skipped};
use crate::{
    id::TestId,
    runner::{Command, Job, Layout, Ran, Runner, Tree, fresh, lines, words},
};

const MODULE_OPTIONS: &[&str] = &["-pl", "--projects", "-f", "--file", "-rf", "--resume-from"];

pub struct Maven;

impl Runner for Maven {
    fn name(&self) -> &'static str {
        "maven"
    }

    fn family(&self) -> &'static str {
        super::FAMILY
    }

    fn usual_command(&self) -> &'static str {
        "mvn --batch-mode --fail-at-end test"
    }

    fn is_manifest(&self, name: &str) -> bool {
        name == "pom.xml"
    }

    fn is_set_up(&self, tree: &Tree) -> bool {
        tree.has_any(&["pom.xml"])
    }

    fn layout(&self, tree: &Tree) -> Box<dyn Layout> {
        Box::new(Classes::new(tree))
    }

    fn is_pin(&self, name: &str) -> bool {
        [".java-version", ".sdkmanrc"].contains(&name)
    }

    fn started_by(&self, words: &[&str]) -> Option<usize> {
        matches!(words, ["mvn" | "mvnw" | "mvnd", ..]).then_some(1)
    }

    fn filters(&self) -> &'static [&'static str] {
        &[
            "-Dtest",
            "-Dgroups",
            "-DexcludedGroups",
            "-pl",
            "--projects",
        ]
    }

    /// `-Dtest` overrides every exclusion, and a second file would displace the user's own.
    fn obstacle(&self, command: &Command) -> Option<&'static str> {
        command.first_of(&["-Dtest", "-Dsurefire.excludesFile"])
    }

    fn run(&self, job: &Job) -> Result<Ran> {
        let mut command = job.command.clone();

        if job.is_narrowed() {
            // Any exclusion displaces the default one, of nested classes, as the user's own do.
            let pom = fs::read(job.folder.join("pom.xml")).unwrap_or_default();
            let has_own = memchr::memmem::find(&pom, b"<excludes>").is_some();
            let default = (!has_own).then(|| "**/*$*".to_owned());
            let classes = skipped(job).map(|class| format!("%regex[{class}(\\$.*)?\\.class]"));
            let file = job.write("excludes.txt", lines(classes.chain(default)))?;
            command = command.with([format!("-Dsurefire.excludesFile={file}")]);
        }
        let is_report =
            |path: &str| path.contains("/surefire-reports/TEST-") && path.ends_with(".xml");
        let mut ran = fresh::reports(job.folder, is_report, || job.run(&command))?;
        ran.partial = command
            .value(&["-Dtest"])
            .is_some_and(|tests| tests.contains('#'));
        if job.command.has(MODULE_OPTIONS) || job.folder != job.root {
            ran = in_reporting_modules(job, ran, "target");
        }
        Ok(ran)
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        let classes = format!("-Dtest={}", itertools::join(tests, ","));
        vec![words(
            "mvn test -Dsurefire.failIfNoSpecifiedTests=false",
            [classes],
        )]
    }
}
