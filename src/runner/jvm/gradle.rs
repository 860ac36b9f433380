//! Gradle.

use miette::Result;

use super::{Classes, class_paths, in_reporting_modules};
use crate::{
    id::TestId,
    runner::{Command, Job, Layout, Ran, Runner, Tree, fresh, lines, words},
};

const MANIFESTS: &[&str] = &[
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
];

/// Leaves out the classes in `skip.txt`, and if there is an `only.txt`, all that it does not name.
/// A task that is up to date would write no report.
const INIT_SCRIPT: &str = r#"
def read = { name ->
    def file = new File(initscript.sourceFile.parentFile, name)
    file.exists() ? file.readLines('UTF-8') as Set : null
}
def skip = read('skip.txt'), only = read('only.txt')
allprojects {
    tasks.withType(Test) {
        exclude {
            def name = it.path.replaceAll(/(\$.*)?\.class$/, '')
            !it.directory && (skip.contains(name) || only != null && !only.contains(name))
        }
        outputs.upToDateWhen { false }
        outputs.cacheIf { false }
        inputs.property('testcast', skip.hashCode())
        if (it.hasProperty('failOnNoDiscoveredTests')) { failOnNoDiscoveredTests = false }
    }
}
"#;

pub struct Gradle;

impl Runner for Gradle {
    fn name(&self) -> &'static str {
        "gradle"
    }

    fn family(&self) -> &'static str {
        super::FAMILY
    }

    fn usual_command(&self) -> &'static str {
        "./gradlew test --continue"
    }

    fn build_files(&self) -> &'static [&'static str] {
        MANIFESTS
    }

    fn is_set_up(&self, tree: &Tree) -> bool {
        tree.has_any(MANIFESTS)
    }

    fn layout(&self, tree: &Tree) -> Box<dyn Layout> {
        Box::new(Classes::new(tree))
    }

    fn is_pin(&self, name: &str) -> bool {
        ["gradle.lockfile", ".java-version", ".sdkmanrc"].contains(&name)
    }

    fn started_by(&self, words: &[&str]) -> Option<usize> {
        matches!(words, ["gradle" | "gradlew", ..]).then_some(1)
    }

    fn filters(&self) -> &'static [&'static str] {
        &["--tests"]
    }

    /// Gradle fails if nothing is left of what `--tests` names.
    fn obstacle(&self, command: &Command) -> Option<&'static str> {
        command.first_of(&["--tests"])
    }

    fn run(&self, job: &Job) -> Result<Ran> {
        let mut command = job.command.clone();

        let partial = command.has(&["--tests"]);
        if job.is_narrowed() {
            job.write("skip.txt", lines(class_paths(&job.scope.skip)))?;
            if job.scope.only_known {
                job.write("only.txt", lines(class_paths(&job.scope.keep)))?;
            }
            command = command.with(["--init-script", &job.write("testcast.gradle", INIT_SCRIPT)?]);
        }
        let is_report = |path: &str| {
            path.contains("/test-results/") && path.contains("/TEST-") && path.ends_with(".xml")
        };
        let ran = fresh::reports(job.folder, is_report, || job.run(&command))?;
        let names_modules = job
            .command
            .args
            .iter()
            .any(|arg| arg.contains(':') || arg == "-p");
        let ran = Ran { partial, ..ran };
        Ok(if names_modules || job.folder != job.root {
            in_reporting_modules(job, ran, "build")
        } else {
            ran
        })
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        vec![words("./gradlew test", options(tests))]
    }

    fn list(&self, tests: &[TestId]) -> String {
        lines(options(tests))
    }
}

/// The wildcard takes in nested classes.
fn options(tests: &[TestId]) -> impl Iterator<Item = String> {
    tests
        .iter()
        .flat_map(|class| [format!("--tests={class}"), format!("--tests={class}$*")])
}
