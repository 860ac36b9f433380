//! Making the coverage map, and asking it about a change.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use miette::{Result, miette};
use rayon::prelude::*;

use super::Project;
use crate::{
    change::Target,
    history::{Finder, Role},
    id::TestId,
    impact::{self, Build, Built, Impact, Map, Recipe, Sources, Tests},
    progress::Progress,
    results::{Case, Outcome},
    select::Shard,
};

/// What `impact build` is asked to do.
pub struct BuildRequest {
    pub command: Vec<String>,
    /// The tests to measure, in place of those that are found in the source.
    pub tests: Option<Vec<TestId>>,
    /// Whether to measure even the tests whose entries still hold.
    pub all: bool,
    pub jobs: NonZeroUsize,
    pub shard: Option<Shard>,
}

impl Project {
    /// Writes the map anew from reports that are by test.
    pub fn import_coverage(&self, reports: &[PathBuf]) -> Result<Map> {
        let sources = Sources::new(&self.repo, &self.suite.root)?;
        let finder = self.finder(sources.commit())?;
        let identify = |name: &str| {
            let case = Case::new(Path::new("").into(), Outcome::Pass);
            let (test, file) = finder.identify(&Case {
                name: name.to_owned(),
                ..case
            });
            // A runner makes an id of any name, and only a file that exists bears it out.
            match file.filter(|file| sources.has(file)) {
                None if !name.contains("::") => (name.into(), None),
                file => (test, file),
            }
        };
        let map = impact::import(
            reports,
            &sources,
            &self.tests_of(&sources, &finder),
            &identify,
        )?;
        map.save(self.repo.top(), &self.suite.name)?;
        Ok(map)
    }

    /// Brings the working tree's map up to date by running one test at a time.
    pub fn build_coverage(&self, request: BuildRequest, progress: &dyn Progress) -> Result<Built> {
        let (top, suite) = (self.repo.top(), &self.suite);
        let recipe = Recipe::new(request.command, top, &suite.root)?;
        let sources = Sources::new(&self.repo, &suite.root)?;
        let finder = self.finder(sources.commit())?;
        let mut tests = self.tests_of(&sources, &finder);
        if let Some(listed) = request.tests {
            let files = |test| {
                tests
                    .get(&test)
                    .cloned()
                    .or_else(|| Some(vec![finder.file_of(&test)?]))
            };
            let entry = |test: TestId| (test.clone(), files(test).unwrap_or_default());
            tests = listed.into_iter().map(entry).collect();
        }
        let old = if request.all {
            None
        } else {
            Map::load(top, &suite.name)?
        };
        let build = Build {
            sources: &sources,
            tests: &tests,
            recipe: &recipe,
            store: &self.store,
            jobs: request.jobs,
            shard: request.shard.map(Shard::place),
            is_afresh: request.all,
            progress,
        };
        let keep = |map: &Map, path: &str| self.bears_on(map, &finder, path);
        build.run(old, &keep, |map| map.save(top, &suite.name))
    }

    /// The working tree's map, or in a bare clone `HEAD`'s.
    pub fn coverage_map(&self) -> Result<Map> {
        match Map::load(self.repo.top(), &self.suite.name)? {
            Some(map) => Some(map),
            None => Map::at(&self.repo, &self.repo.resolve("HEAD")?, &self.suite.name)?,
        }
        .ok_or_else(|| self.no_map("this repository"))
    }

    /// The map in a target's base, if there is one, and what it says of the change.
    pub fn impact(&self, target: &Target, finder: &Finder) -> Result<Option<(Map, Impact)>> {
        let Some(base) = &target.base else {
            return Ok(None);
        };
        let Some(map) = Map::at(&self.repo, base, &self.suite.name)? else {
            return Ok(None);
        };
        let keep = |path: &str| self.bears_on(&map, finder, path);
        let impact = map.impact(&target.diff, &self.repo, base, keep)?;
        Ok(Some((map, impact)))
    }

    /// A target's new and edited functions that no test executed.
    pub fn uncovered(&self, target: &Target) -> Result<Vec<String>> {
        let missing = || self.no_map("the change's base");
        let finder = self.finder(target.base.as_ref().ok_or_else(missing)?)?;
        Ok(self
            .impact(target, &finder)?
            .ok_or_else(missing)?
            .1
            .uncovered)
    }

    pub(super) fn no_map(&self, place: &str) -> miette::Report {
        let name = Map::file_name(&self.suite.name);
        let help = match self.repo.top().join(&name).exists() {
            true => format!(
                "{name} serves the changes that come after it: commit it, and until it is on the \
                default branch, pass --base with a commit that has it"
            ),
            false => format!(
                "make {name} with `testcast impact import` or `testcast impact build`, and commit it"
            ),
        };
        miette!(help = help, "{place} has no coverage map")
    }

    /// Whether an edit to the file can affect a measured test. One that is an unmeasured test can't.
    fn bears_on(&self, map: &Map, finder: &Finder, path: &str) -> bool {
        match finder.role(path) {
            Role::Input(test) | Role::Expected(test) => map.knows(&test) || map.has_file(path),
            Role::Holder => true,
            Role::None => !self.config.ignore.matches(path),
        }
    }

    fn tests_of(&self, sources: &Sources, finder: &Finder) -> Tests {
        let mut found: Vec<_> = Vec::from_iter(sources.files())
            .into_par_iter()
            .flat_map_iter(|(path, blob)| {
                let role = finder.role(path);
                let is_expected = matches!(role, Role::Expected(_));
                let tests = match role {
                    Role::None => Vec::new(),
                    Role::Input(test) | Role::Expected(test) => vec![test],
                    Role::Holder => {
                        let defined =
                            finder.tests_in(path, &self.repo.text(blob).unwrap_or_default());
                        defined.into_iter().map(|(test, _)| test).collect()
                    }
                };
                tests.into_iter().map(move |test| (is_expected, path, test))
            })
            .collect();
        // A test's own file comes before its expected output.
        found.sort_unstable();
        let mut tests = Tests::new();
        for (_, path, test) in found {
            tests.entry(test).or_default().push(path.to_owned());
        }
        tests
    }
}
