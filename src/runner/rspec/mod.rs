//! RSpec. A test is a spec file, since an example has no name or number that lasts.

use miette::Result;

use super::{
    Job, Layout, Ran, Reported, Runner, Tree,
    layout::{Paths, is_under, join},
    name_of, words,
};
use crate::id::TestId;

pub struct Rspec;

impl Runner for Rspec {
    fn name(&self) -> &'static str {
        "rspec"
    }

    fn usual_command(&self) -> &'static str {
        "bundle exec rspec"
    }

    fn build_files(&self) -> &'static [&'static str] {
        &["Gemfile"]
    }

    fn is_manifest(&self, name: &str) -> bool {
        self.build_files().contains(&name) || name == ".rspec"
    }

    fn is_set_up(&self, tree: &Tree) -> bool {
        tree.has_any(&[".rspec", "spec/spec_helper.rb"])
    }

    fn is_plausible(&self, tree: &Tree) -> bool {
        tree.paths.iter().any(is_spec)
    }

    fn layout(&self, tree: &Tree) -> Box<dyn Layout> {
        Box::new(Specs(tree.paths.clone()))
    }

    fn is_pin(&self, name: &str) -> bool {
        ["Gemfile.lock", "gems.locked", ".ruby-version"].contains(&name)
    }

    fn started_by(&self, words: &[&str]) -> Option<usize> {
        words.starts_with(&["rspec"]).then_some(1)
    }

    fn filters(&self) -> &'static [&'static str] {
        &[
            "-e",
            "--example",
            "-E",
            "--example-matches",
            "-t",
            "--tag",
            "-P",
            "--pattern",
            "--exclude-pattern",
            "--only-failures",
            "--next-failure",
        ]
    }

    /// A script excludes and reports. Every file is still loaded, so a broken one fails.
    fn run(&self, job: &Job) -> Result<Ran> {
        let script = job.install("testcast.rb", include_str!("narrow.rb"))?;
        let exit = job.run(&job.command.with(["--require", &script]))?;
        let names_examples = job
            .command
            .args
            .iter()
            .any(|arg| arg.contains(".rb:") || arg.contains(".rb["));
        let by_name = [
            "-e",
            "--example",
            "-E",
            "--example-matches",
            "--only-failures",
            "--next-failure",
        ];
        Ok(Ran {
            exit,
            reports: vec![job.scratch.join("report.csv")],
            expected: job.tests_in("expected.json"),
            listed: None,
            partial: names_examples || job.command.has(&by_name),
        })
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        vec![words("rspec", tests)]
    }
}

struct Specs(Paths);

fn is_spec(path: &str) -> bool {
    path.starts_with("spec/") && path.ends_with("_spec.rb")
}

impl Layout for Specs {
    fn whole_file(&self, path: &str) -> Option<TestId> {
        is_spec(path).then(|| path.into())
    }

    fn identify(&self, reported: &Reported) -> Option<TestId> {
        let by_class = format!("{}.rb", reported.class.replace('.', "/"));
        let path = join("", reported.file.unwrap_or(&by_class));
        let known = self.0.resolve(&path).map(TestId::from);
        known.or_else(|| self.whole_file(&path))
    }

    fn file_of(&self, test: &str) -> Option<String> {
        test.ends_with(".rb").then(|| test.to_owned())
    }

    fn sets_up<'a>(&self, path: &'a str) -> Option<&'a str> {
        let is_helper = name_of(path).ends_with("_helper.rb") && path.matches('/').count() == 1;
        let is_shared = path.starts_with("spec/") && (is_helper || is_under(&["support"], path));
        (path == ".rspec" || is_shared && !is_spec(path)).then_some("")
    }
}
