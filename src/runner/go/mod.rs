//! `go test`. A test is a top-level function with its subtests: `example.org/shop/cart::TestAdd`.

mod echo;
mod modules;

use std::collections::{BTreeMap, BTreeSet};

use miette::Result;

use self::{echo::Echo, modules::Modules};
use super::{Command, Exit, Job, Layout, Ran, Runner, Tree, any_of, lines, quoted, words};
use crate::id::TestId;

/// The options that take no value, so that the word after them may be a package.
const SWITCHES: &[&str] = &[
    "a",
    "artifacts",
    "asan",
    "benchmem",
    "buildvcs",
    "cover",
    "failfast",
    "fullpath",
    "json",
    "linkshared",
    "modcacherw",
    "msan",
    "n",
    "race",
    "short",
    "trimpath",
    "v",
    "work",
    "x",
];
const RUN: &[&str] = &["-run", "--run", "-test.run"];
const SKIP: &[&str] = &["-skip", "--skip", "-test.skip"];

/// How many bytes of names go into one `-run`, which is a single argument.
const PATTERN_BYTES: usize = 20_000;

/// The names of tests, by their package.
type Packages = BTreeMap<String, BTreeSet<String>>;

pub struct Go;

impl Runner for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn usual_command(&self) -> &'static str {
        "go test ./..."
    }

    fn build_files(&self) -> &'static [&'static str] {
        &["go.mod"]
    }

    /// `./...` stops at the edge of another module.
    fn runs_nested_projects(&self) -> bool {
        false
    }

    fn is_set_up(&self, tree: &Tree) -> bool {
        tree.has_any(&["go.mod", "go.work"])
    }

    fn layout(&self, tree: &Tree) -> Box<dyn Layout> {
        Box::new(Modules::new(tree))
    }

    fn is_pin(&self, name: &str) -> bool {
        ["go.sum", "go.work.sum", ".go-version"].contains(&name)
    }

    fn started_by(&self, words: &[&str]) -> Option<usize> {
        words.starts_with(&["go", "test"]).then_some(2)
    }

    fn filters(&self) -> &'static [&'static str] {
        &["-run", "--run", "-skip", "--skip"]
    }

    /// With these, a list of top-level tests does not say what the command would run.
    fn obstacle(&self, command: &Command) -> Option<&'static str> {
        command
            .first_of(&["-bench", "-fuzz", "-args"])
            .or(filters_subtests(command).then_some("a filter of subtests"))
    }

    /// Lists the tests, which builds and vets every package, then names those to keep.
    fn run(&self, job: &Job) -> Result<Ran> {
        let pattern = job.command.value(RUN).unwrap_or(".");
        let partial = filters_subtests(job.command);
        let mut ran = Ran {
            partial,
            ..Ran::default()
        };
        let mut commands = vec![job.command.clone()];
        if job.is_narrowed() {
            let (exit, mut packages, guesses) = listed(job, pattern)?;
            if !exit.is_success() {
                return Ok(exit.into());
            }
            let certain = |packages: &Packages| {
                let names = packages
                    .iter()
                    .flat_map(|(package, names)| names.iter().map(|name| test_id(package, name)));
                names.filter(|test| !guesses.contains(test)).collect()
            };
            ran.listed = Some(certain(&packages));
            commands = narrowed(job, &mut packages);
            ran.expected = Some(certain(&packages));
        }
        for (number, command) in commands.iter().enumerate() {
            let mut echo = Echo::new(job.command);
            ran.exit = ran
                .exit
                .then(job.watch(&leading(command, ["-json"]), |line| echo.show(line))?);
            ran.reports
                .push(job.write(&format!("{number}.json"), echo.events)?.into());
            if ran.exit.is_cut_short() {
                break;
            }
        }
        Ok(ran)
    }

    fn commands(&self, tests: &[TestId]) -> Vec<Vec<String>> {
        let mut packages: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for test in tests {
            let (package, name) = test
                .as_str()
                .split_once("::")
                .unwrap_or((test.as_str(), ""));
            packages.entry(package).or_default().push(name);
        }
        let command = |(package, names): (&str, Vec<&str>)| match names.contains(&"") {
            true => words("go test", [package]),
            false => words("go test", [package, "-run", &any_of(names)]),
        };
        packages.into_iter().map(command).collect()
    }

    fn list(&self, tests: &[TestId]) -> String {
        lines(self.commands(tests).iter().map(|words| quoted(&words[2..])))
    }
}

fn filters_subtests(command: &Command) -> bool {
    let patterns = [command.value(RUN), command.value(SKIP)];
    patterns
        .into_iter()
        .flatten()
        .any(|pattern| pattern.contains('/'))
}

fn test_id(package: &str, name: &str) -> TestId {
    format!("{package}::{name}").trim_end_matches(':').into()
}

/// The command with more options at its start: after `-args` they would be the test's own.
fn leading<'a>(command: &Command, options: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = command.clone();
    // `-C` must come first.
    let at = match command.args.first() {
        Some(first) if first == "-C" => command.args.len().min(2),
        first => first.is_some_and(|first| first.starts_with("-C=")).into(),
    };
    command
        .args
        .splice(at..at, options.into_iter().map(str::to_owned));
    command
}

/// The tests of each package that the user's command would run, and those of them that are guesses.
fn listed(job: &Job, pattern: &str) -> Result<(Exit, Packages, BTreeSet<TestId>)> {
    let (exit, events) = job.ask(&leading(job.command, ["-json", "-list", pattern]))?;
    let skip = job
        .command
        .value(SKIP)
        .and_then(|skip| regex::Regex::new(skip).ok());
    let (mut packages, mut guesses) = (Packages::new(), BTreeSet::new());
    for event in &events {
        let (Some(package), Some(line)) = (event["Package"].as_str(), event["Output"].as_str())
        else {
            continue;
        };
        let line = line.trim_end();
        let names = names_ending(line);
        for name in names.filter(|name| !skip.as_ref().is_some_and(|skip| skip.is_match(name))) {
            let test = test_id(package, name);
            let is_known = job.scope.keep.contains(&test) || job.scope.skip.contains(&test);
            let is_new = packages
                .entry(package.to_owned())
                .or_default()
                .insert(name.to_owned());
            if name == line || is_known {
                guesses.remove(&test);
            } else if is_new {
                guesses.insert(test);
            }
        }
    }
    Ok((exit, packages, guesses))
}

/// The names that a line of the list may end in. The first test's follows whatever the package's
/// set-up has printed, which need not end its line.
fn names_ending(line: &str) -> impl Iterator<Item = &str> {
    const KINDS: [&str; 3] = ["Test", "Example", "Fuzz"];
    let word = line
        .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
        .next()
        .unwrap_or(line);
    let is_whole = word == line && KINDS.iter().any(|kind| line.starts_with(kind));
    let starts = KINDS.into_iter().flat_map(|kind| word.match_indices(kind));
    starts
        .filter(move |&(at, _)| at == 0 || !is_whole)
        .map(|(at, _)| &word[at..])
}

/// Takes the skipped tests out of `packages`, and gives commands that run the others.
///
/// `-run` reaches every package of a command, so packages share one only where that runs nothing
/// that either skips.
fn narrowed(job: &Job, packages: &mut Packages) -> Vec<Command> {
    #[derive(Default)]
    struct Batch {
        packages: Vec<String>,
        named: BTreeSet<String>,
        unwanted: BTreeSet<String>,
    }
    let mut batches: Vec<Batch> = Vec::new();
    for (package, names) in packages {
        let all = names.clone();
        names.retain(|name| !job.scope.leaves_out(&test_id(package, name)));
        let longest = names.iter().map(String::len).max().unwrap_or(1);
        for chunk in Vec::from_iter(names.iter().cloned()).chunks((PATTERN_BYTES / longest).max(1))
        {
            let named = BTreeSet::from_iter(chunk.iter().cloned());
            let unwanted = &all - &named;
            let has_room = |batch: &Batch| {
                let words = batch.named.iter().chain(&batch.packages).chain(&named);
                words.map(String::len).sum::<usize>() <= PATTERN_BYTES
                    && batch.named.is_disjoint(&unwanted)
                    && batch.unwanted.is_disjoint(&named)
            };
            let at = batches.iter().position(has_room).unwrap_or_else(|| {
                batches.push(Batch::default());
                batches.len() - 1
            });
            batches[at].packages.push(package.clone());
            batches[at].named.extend(named);
            batches[at].unwanted.extend(unwanted);
        }
    }

    let mut options = job.command.without(&[], RUN);
    let mut is_value = false;
    options.args.retain(|arg| {
        let is_option = !is_value && arg.starts_with('-');
        let takes_value =
            is_option && !arg.contains('=') && !SWITCHES.contains(&arg.trim_start_matches('-'));
        std::mem::replace(&mut is_value, takes_value) || is_option
    });
    let command = |batch: &Batch| {
        let pattern = any_of(batch.named.iter().map(String::as_str));
        leading(
            &options,
            batch
                .packages
                .iter()
                .map(String::as_str)
                .chain(["-run", &pattern]),
        )
    };
    batches.iter().map(command).collect()
}
