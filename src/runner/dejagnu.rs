//! DejaGnu. A test is an `.exp` file, and its id is its path below `testsuite`.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use miette::Result;
use walkdir::WalkDir;

use super::{
    Command, Job, Layout, Ran, Reported, Runner, Tree, fresh, job::that_fit, name_of, words,
};
use crate::id::TestId;

pub struct DejaGnu;

impl Runner for DejaGnu {
    fn name(&self) -> &'static str {
        "dejagnu"
    }

    fn usual_command(&self) -> &'static str {
        "runtest"
    }

    fn is_set_up(&self, _tree: &Tree) -> bool {
        false
    }

    fn is_plausible(&self, tree: &Tree) -> bool {
        tree.paths.iter().any(|path| script_id(path).is_some())
    }

    fn layout(&self, tree: &Tree) -> Box<dyn Layout> {
        let scripts = tree
            .paths
            .iter()
            .filter_map(|path| Some((script_id(path)?, path.to_owned())));
        Box::new(Scripts(scripts.collect()))
    }

    fn started_by(&self, words: &[&str]) -> Option<usize> {
        let passes_flags = words.iter().any(|word| word.starts_with("RUNTESTFLAGS="));
        (words.starts_with(&["runtest"]) || words.starts_with(&["make"]) && passes_flags)
            .then_some(1)
    }

    fn filters(&self) -> &'static [&'static str] {
        &["--ignore", "--directory"]
    }

    /// Nothing tells which scripts such a command would run, so none could be accounted for.
    fn obstacle(&self, command: &Command) -> Option<&'static str> {
        let chooses = |arg: &String| arg.contains(".exp") || arg.contains("--directory");
        command
            .args
            .iter()
            .any(chooses)
            .then_some("a choice of scripts")
    }

    fn run(&self, job: &Job) -> Result<Ran> {
        let mut command = job.command.clone();
        let flags = command.value(&["RUNTESTFLAGS"]).map(str::to_owned);
        let ignored = ignored(job);
        command = match flags {
            _ if ignored.is_empty() => command,
            Some(own) => command.with([format!("RUNTESTFLAGS={own} --ignore '{ignored}'")]),
            None => command.with(["--ignore", &ignored]),
        };
        let folder = job
            .folder
            .join(command.value(&["--outdir", "-C"]).unwrap_or_default());
        let is_report = |path: &str| path.ends_with(".sum") && name_of(path) != "go.sum";
        let ran = fresh::reports(&folder, is_report, || job.run(&command))?;
        let partial = job.command.args.iter().any(|arg| arg.contains(".exp="));
        Ok(Ran { partial, ..ran })
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        vec![words("runtest", tests)]
    }
}

/// `--ignore` takes bare names, so it gets only those whose every script is skipped.
fn ignored(job: &Job) -> String {
    if !job.is_narrowed() {
        return String::new();
    }
    let entries = WalkDir::new(job.root)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git");
    let scripts =
        entries.filter_map(|entry| script_id(&entry.ok()?.path().to_str()?.replace('\\', "/")));
    let (skipped, kept): (Vec<_>, Vec<_>) =
        scripts.partition(|script| job.scope.leaves_out(script));
    let kept = BTreeSet::from_iter(kept.iter().map(|script| name_of(script.as_str())));
    let is_plain = |name: &str| {
        name.chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
    };
    let names = skipped.iter().map(|script| name_of(script.as_str()));
    // They form a single argument, which has a lower limit than all arguments together.
    that_fit(
        names
            .filter(|name| is_plain(name) && !kept.contains(*name))
            .unique(),
        100_000,
    )
    .join(" ")
}

/// Tests lie in folders named after their tool, as in `testsuite/gdb.base/break.exp`.
fn script_id(path: &str) -> Option<TestId> {
    let path = format!("/{path}");
    let (_, below) = path.rsplit_once("/testsuite/")?;
    let (folder, _) = below.split_once('/')?;
    (below.ends_with(".exp") && !["lib", "config", "boards"].contains(&folder))
        .then(|| below.into())
}

/// Each script's path, by its id.
struct Scripts(BTreeMap<TestId, String>);

impl Layout for Scripts {
    fn whole_file(&self, path: &str) -> Option<TestId> {
        script_id(path)
    }

    /// A `.sum` file states its ids.
    fn identify(&self, _reported: &Reported) -> Option<TestId> {
        None
    }

    fn file_of(&self, test: &str) -> Option<String> {
        self.0.get(test).cloned()
    }

    fn sets_up<'a>(&self, path: &'a str) -> Option<&'a str> {
        let end = ["testsuite/lib/", "testsuite/config/"]
            .iter()
            .find_map(|shared| path.find(shared))?;
        Some(&path[..end + "testsuite".len()])
    }
}
