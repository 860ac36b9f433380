//! pytest. A test is a function, and its id is its node id less any parameters.

mod layout;
mod settings;

use std::{env, fs};

use itertools::Itertools;
use miette::{IntoDiagnostic, Result, bail};
use tempfile::TempDir;

use self::{layout::PytestLayout, settings::Settings};
use super::{Job, Layout, Ran, Runner, Tree, lines, words};
use crate::id::TestId;

/// Names the user's checkout, when the tests run in a copy that must not import from it.
pub const CHECKOUT_VARIABLE: &str = "TESTCAST_CHECKOUT";

pub struct Pytest;

impl Runner for Pytest {
    fn name(&self) -> &'static str {
        "pytest"
    }

    fn build_files(&self) -> &'static [&'static str] {
        &["pyproject.toml", "setup.py", "setup.cfg"]
    }

    fn is_manifest(&self, name: &str) -> bool {
        self.build_files().contains(&name)
            || ["pytest.ini", "tox.ini", "requirements.txt"].contains(&name)
    }

    fn is_set_up(&self, tree: &Tree) -> bool {
        Settings::find(tree).is_some() || tree.has_any(&["conftest.py", "tests/conftest.py"])
    }

    fn is_plausible(&self, tree: &Tree) -> bool {
        let layout = self.layout(tree);
        tree.paths.iter().any(|path| layout.holds_tests(path))
    }

    fn layout(&self, tree: &Tree) -> Box<dyn Layout> {
        Box::new(PytestLayout::new(tree))
    }

    fn is_pin(&self, name: &str) -> bool {
        let locks = [
            "uv.lock",
            "poetry.lock",
            "pdm.lock",
            "Pipfile.lock",
            "pixi.lock",
            "pylock.toml",
        ];
        locks.contains(&name) || name == ".python-version" || lists_packages(name)
    }

    fn started_by(&self, words: &[&str]) -> Option<usize> {
        matches!(words, ["pytest" | "py.test" | "-mpytest", ..]).then_some(1)
    }

    fn filters(&self) -> &'static [&'static str] {
        &[
            "-k",
            "-m",
            "--deselect",
            "--ignore",
            "--ignore-glob",
            "--lf",
            "--last-failed",
            "--sw",
            "--stepwise",
        ]
    }

    /// A plugin deselects and reports. Everything is still collected, so a broken import fails.
    fn run(&self, job: &Job) -> Result<Ran> {
        let loader = install(job)?;
        let inherited = job
            .launcher
            .var("PYTHONPATH")
            .filter(|paths| !paths.is_empty());
        let paths = inherited.iter().flat_map(env::split_paths);
        let paths = env::join_paths(paths.chain([loader.path().to_owned()])).into_diagnostic()?;
        let mut process = job.process(&job.command.with(["-p", "testcast_plugin"]));
        process.env("PYTHONPATH", paths);
        let exit = job.launcher.run(process)?;

        if let Ok(module) = fs::read_to_string(job.scratch.join("foreign")) {
            bail!(
                help = "use an environment that has the project's dependencies and not the project, and pass --setup 'pip install -e .'",
                "the tests of a past commit import {module}, from your checkout"
            );
        }
        // `python -I` and some launchers drop PYTHONPATH, and then pytest stops before any test.
        if !job.scratch.join("loaded").exists() && !exit.is_success() && !exit.is_cut_short() {
            return job.run_unreported();
        }
        Ok(Ran {
            reports: vec![job.scratch.join("report.csv")],
            expected: job.tests_in("expected.json"),
            listed: job.tests_in("listed.json"),
            ..exit.into()
        })
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        vec![words("pytest", functions(tests))]
    }

    fn list(&self, tests: &[TestId]) -> String {
        lines(functions(tests))
    }
}

/// A parameter may be gone without a trace in the source, and pytest then runs nothing.
fn functions(tests: &[TestId]) -> impl Iterator<Item = &str> {
    let tests = tests.iter();
    tests
        .map(|test| test.function().unwrap_or(test.as_str()))
        .unique()
}

/// Whether this file, or the folder that it is in, is named as pip's lists usually are.
fn lists_packages(path: &str) -> bool {
    let mut names = path.rsplit('/').take(2);
    path.ends_with(".txt")
        && names.any(|name| name.contains("requirements") || name.contains("constraints"))
}

/// Writes the plugin, and gives the folder of a module that loads it unseen by coverage tools.
fn install(job: &Job) -> Result<TempDir> {
    let plugin = serde_json::Value::from(job.install("plugin.py", include_str!("plugin.py"))?);
    let loader = format!(
        "import pathlib; PLUGIN = pathlib.Path({plugin}); \
         exec(compile(PLUGIN.read_bytes(), '<testcast>', 'exec'))  # pragma: no cover\n"
    );
    let mut folder = TempDir::with_prefix("testcast-").into_diagnostic()?;
    fs::write(folder.path().join("testcast_plugin.py"), loader).into_diagnostic()?;
    // `coverage run` does see that one line, and `coverage report` fails if its file is gone.
    folder.disable_cleanup(
        job.command
            .head
            .iter()
            .any(|word| word.ends_with("coverage")),
    );
    Ok(folder)
}
