//! `impact`: making the coverage map, and asking it questions.

use std::{
    fs,
    io::{self, Write},
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use clap::{Args, Subcommand};
use miette::{IntoDiagnostic, Result, WrapErr, miette};
use serde::Serialize;

use super::{
    Format, Global, Terminal,
    options::ChangeOptions,
    print,
    terminal::{BOLD, DIM, printable},
};
use crate::{
    id::TestId,
    impact::{Map, Unit},
    progress::Progress,
    project::{BuildRequest, Project},
    select::Shard,
};

#[derive(Subcommand)]
#[command(after_help = "Examples:
  testcast impact import coverage.json
  testcast predict --model impact")]
pub enum Impact {
    /// Make the map from coverage that is already by test
    #[command(after_help = "Example:
  pytest --cov=. --cov-context=test && coverage json --show-contexts
  testcast impact import coverage.json")]
    Import {
        /// coverage.py's JSON with contexts, or lcov with test names
        #[arg(required = true, value_name = "REPORT")]
        reports: Vec<PathBuf>,
    },

    /// Make or update the map by running one test at a time under a coverage tool
    Build(Build),

    /// List the tests that executed a file's functions
    #[command(after_help = "Example:
  testcast impact show src/cart.py:total")]
    Show {
        /// A source file, or one function or class of it
        #[arg(value_name = "FILE[:FUNCTION]")]
        place: String,
        /// How to print the result
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },

    /// List a change's new and edited functions that no test executed
    #[command(after_help = "Example:
  testcast impact uncovered --rev main..HEAD")]
    Uncovered {
        #[command(flatten)]
        change: ChangeOptions,
        /// How to print the result
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },

    /// List tests whose functions another test executes too, as candidates to review
    #[command(after_help = "Example:
  testcast impact redundant --format json")]
    Redundant {
        /// How to print the result
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
}

#[derive(Args)]
#[command(after_help = "In the command:
  {test}  the test's id              {out}  where to write the coverage report
  {name}  the id's last part         {tmp}  an empty folder for this test
  {file}  the test's file            {dir}  that file's folder

Example:
  testcast impact build -j4 -- go test {dir} -run '^{name}$' -coverpkg=./... -coverprofile={out}")]
pub struct Build {
    /// How many tests to measure at once; their coverage data must not share a file
    #[arg(long, short, default_value = "1", value_name = "N")]
    jobs: NonZeroUsize,
    /// Measure only this job's part, and keep it in the store
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// A file of test ids, one a line [default: the tests found in the source]
    #[arg(long, value_name = "FILE")]
    tests: Option<PathBuf>,
    /// Measure even the tests that no change since can have affected
    #[arg(long)]
    all: bool,
    /// Runs one test and writes lcov, Cobertura, JaCoCo or a Go cover profile
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    unit: Unit<'a>,
    shared: bool,
    tests: &'a [TestId],
}

#[derive(Serialize)]
struct Redundant<'a> {
    test: &'a TestId,
    within: &'a TestId,
}

impl Impact {
    pub(super) fn execute(self, global: &Global) -> Result<()> {
        let project = global.project()?;
        match self {
            Self::Import { reports } => {
                let map = project.import_coverage(&reports)?;
                print(|out| summary(out, &project, &map))
            }
            Self::Build(build) => build.execute(&project),
            Self::Show { place, format } => show(&project, &place, format),
            Self::Uncovered { change, format } => {
                let target = project.target(&change.request()?)?;
                let functions = project.uncovered(&target)?;
                note_if(
                    functions.is_empty(),
                    "the change has no function that no test executed",
                );
                format.print(&functions, |out, functions| {
                    (functions.iter()).try_for_each(|name| writeln!(out, "{}", printable(name)))
                })
            }
            Self::Redundant { format } => redundant(&project.coverage_map()?, format),
        }
    }
}

impl Build {
    fn execute(self, project: &Project) -> Result<()> {
        let request = BuildRequest {
            command: self.command,
            tests: self.tests.as_deref().map(read_ids).transpose()?,
            all: self.all,
            jobs: self.jobs,
            shard: self.shard,
        };
        let built = project.build_coverage(request, &Terminal::default())?;
        print(|out| {
            writeln!(out, "Tests measured: {}.", built.measured)?;
            match &built.map {
                Some(map) => summary(out, project, map),
                None => writeln!(
                    out,
                    "This part is in the store; the last shard to finish writes the map."
                ),
            }
        })
    }
}

fn read_ids(path: &Path) -> Result<Vec<TestId>> {
    let bytes = fs::read(path)
        .into_diagnostic()
        .wrap_err_with(|| format!("can't read {}", path.display()))?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let ids = text.lines().map(str::trim).filter(|id| !id.is_empty());
    Ok(ids.map(TestId::from).collect())
}

fn summary(out: &mut dyn Write, project: &Project, map: &Map) -> io::Result<()> {
    writeln!(
        out,
        "Wrote {} (tests: {}, functions: {}). Commit it: a change is judged by its base's map.",
        Map::file_name(&project.suite.name),
        map.tests().len(),
        map.units().count()
    )
}

fn show(project: &Project, place: &str, format: Format) -> Result<()> {
    let map = project.coverage_map()?;
    let splits = place
        .match_indices(':')
        .map(|(at, _)| (&place[..at], Some(&place[at + 1..])));
    let found = [(place, None)]
        .into_iter()
        .chain(splits)
        .find_map(|(file, name)| {
            // From the current folder, as a shell completes it, or else from the top.
            let full = Path::new(file).canonicalize().unwrap_or_default();
            let inside = full
                .strip_prefix(project.repo.top())
                .unwrap_or(file.as_ref());
            map.show(&inside.to_string_lossy().replace('\\', "/"), name)
        });
    let found = found.ok_or_else(|| {
        miette!(
            help = "name a source file that the coverage tool measures",
            "{place} is not in the map"
        )
    })?;
    note_if(found.is_empty(), "no test executed any such function");
    let shown = Vec::from_iter(found.into_iter().map(|(unit, reach)| Shown {
        unit,
        shared: reach.is_shared,
        tests: &reach.tests,
    }));
    format.print(&shown, |out, shown| {
        for Shown { unit, shared, tests } in shown {
            writeln!(out, "{BOLD}{}{BOLD:#}", printable(&unit.to_string()))?;
            if *shared {
                writeln!(out, "  {DIM}runs on loading or for many tests at once, so any test may depend on it{DIM:#}")?;
            }
            tests.iter().try_for_each(|test| writeln!(out, "  {}", printable(test.as_str())))?;
        }
        Ok(())
    })
}

fn redundant(map: &Map, format: Format) -> Result<()> {
    let pairs = Vec::from_iter(
        map.redundant()
            .into_iter()
            .map(|(test, within)| Redundant { test, within }),
    );
    note_if(
        pairs.is_empty(),
        "no test's functions are all executed by one other test",
    );
    note_if(
        !pairs.is_empty(),
        "review these before removing any: tests of the same code may check different things",
    );
    format.print(&pairs, |out, pairs| {
        pairs.iter().try_for_each(|pair| {
            let [test, within] = [pair.test, pair.within].map(|id| printable(id.as_str()));
            writeln!(out, "{test}\n  {DIM}within {within}{DIM:#}")
        })
    })
}

fn note_if(applies: bool, text: &str) {
    if applies {
        Terminal::default().note(text);
    }
}
