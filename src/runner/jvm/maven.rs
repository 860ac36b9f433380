//! Maven's Surefire. Failsafe's integration tests are left to run as they would.

use std::{fs, path::Path};

use miette::Result;
use walkdir::{DirEntry, WalkDir};

use super::{Classes, class_paths, in_reporting_modules};
use crate::{
    id::TestId,
    runner::{Command, Job, Layout, Ran, Runner, Scope, Tree, fresh, lines, words},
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

    fn build_files(&self) -> &'static [&'static str] {
        &["pom.xml"]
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
            let default = (!may_have_exclusions(job)).then(|| "**/*$*".to_owned());
            let file = job.write(
                "excludes.txt",
                lines(exclusions(job.scope).into_iter().chain(default)),
            )?;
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

fn exclusions(scope: &Scope) -> Vec<String> {
    const END: &str = r"(\$.*)?\.class";
    if !scope.only_known {
        let classes = class_paths(&scope.skip);
        return classes
            .map(|class| format!("%regex[{class}{END}]"))
            .collect();
    }
    // Surefire refuses a `!` here. A possessive group that takes a kept name leaves nothing to match.
    let kept = itertools::join(class_paths(&scope.keep), "|");
    vec![format!("%regex[(({kept}){END})?+.+]")]
}

/// Whether any module may have exclusions of its own, or inherit some from outside the project.
fn may_have_exclusions(job: &Job) -> bool {
    let has = |pom: &Path, tag: &str| {
        fs::read(pom).is_ok_and(|text| memchr::memmem::find(&text, tag.as_bytes()).is_some())
    };
    let entries = WalkDir::new(job.root).into_iter();
    let is_searched = |entry: &DirEntry| {
        entry.depth() == 0
            || [".git", "node_modules", "target"]
                .iter()
                .all(|name| entry.file_name() != *name)
    };
    let mut entries = entries.filter_entry(is_searched).flatten();
    has(&job.root.join("pom.xml"), "<parent>")
        || entries.any(|entry| entry.file_name() == "pom.xml" && has(entry.path(), "<excludes"))
}
