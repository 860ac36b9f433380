//! A map from any coverage tool, by running one test at a time.

mod journal;
mod recipe;

use std::{
    collections::BTreeSet,
    num::NonZeroUsize,
    path::Path,
    sync::{Mutex, PoisonError},
};

use itertools::Itertools;
use miette::{IntoDiagnostic, Result, WrapErr, ensure, miette};
use rayon::{ThreadPoolBuilder, prelude::*};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    map::{Map, Tests},
    sources::{Executed, Sources},
};
use crate::{
    id::TestId,
    progress::Progress,
    runner::folder_of,
    store::{Place, Store},
};
use journal::Journal;
pub use recipe::Recipe;

/// If this many tests fail before the first succeeds, the command is at fault.
const PATIENCE: usize = 20;

/// The store's name for the number of shards in the latest sharded build.
const SHARD_COUNT: &str = "impact-shards";

pub struct Build<'a> {
    pub sources: &'a Sources<'a>,
    pub tests: &'a Tests,
    pub recipe: &'a Recipe,
    pub store: &'a Store,
    pub jobs: NonZeroUsize,
    /// This machine's part, from 1, and the number of parts.
    pub shard: Option<(usize, usize)>,
    /// Whether to measure again what shards of an earlier build have.
    pub is_afresh: bool,
    pub progress: &'a dyn Progress,
}

pub struct Built {
    /// How many tests ran here and were entered.
    pub measured: usize,
    /// The map, once it is written. A shard has none until all the others have finished.
    pub map: Option<Map>,
}

/// What the workers share.
struct State {
    map: Map,
    journal: Journal,
    measured: usize,
    failures: Vec<(TestId, String)>,
}

impl Build<'_> {
    /// Brings `old` up to date with the checked-out commit, and hands the whole map to `save`.
    pub fn run(
        &self,
        old: Option<Map>,
        keep: &dyn Fn(&Map, &str) -> bool,
        save: impl FnOnce(&Map) -> Result<()>,
    ) -> Result<Built> {
        self.check()?;
        let once_known = BTreeSet::from_iter(old.iter().flat_map(Map::tests).cloned());
        let mut map = self.still_valid(old, keep)?;
        let key = xxh3_64(format!("{}{:?}", self.sources.commit, self.recipe.words).as_bytes());
        let folder = self.store.local_folder()?.join(format!(
            "impact-{key:016x}-{}",
            self.shard.map_or(0, |(index, _)| index)
        ));
        let journal = Journal::resume(&folder, &mut map)
            .into_diagnostic()
            .wrap_err("can't open the journal of the build")?;
        if let Some(count) = self
            .store
            .load(SHARD_COUNT, Place::Shared)
            .filter(|_| self.shard.is_none() && !self.is_afresh)
        {
            self.gather(count, key, &mut map);
        }

        let is_due = |test: &&TestId| !map.knows(test) && self.is_ours(test);
        let due = Vec::from_iter(self.tests.keys().filter(is_due));
        let state = State {
            map,
            journal,
            measured: 0,
            failures: Vec::new(),
        };
        let State {
            mut map,
            journal,
            measured,
            failures,
        } = self.measure_all(&due, state, &folder)?;
        let is_news =
            |(test, _): &&(TestId, String)| once_known.contains(test) || map.tests.is_empty();
        if let Some(failure) = failures.iter().find(is_news).filter(|_| measured == 0) {
            return Err(nothing_measured(failure));
        }
        for (test, why) in failures.iter().sorted() {
            self.progress.note(&format!(
                "{test} is left out of the map, so it always runs: {why}"
            ));
        }

        let mut is_whole = true;
        if let Some((index, count)) = self.shard {
            self.store
                .save(&part_name(index), Place::Shared, &(key, count, &map))?;
            self.store.save(SHARD_COUNT, Place::Shared, &count)?;
            is_whole = self.gather(count, key, &mut map);
        }
        if is_whole {
            save(&map)?;
        }
        journal.discard();
        let map = is_whole.then_some(map);
        Ok(Built { measured, map })
    }

    fn check(&self) -> Result<()> {
        ensure!(
            !self.tests.is_empty(),
            help = "list their ids in a file and pass it as --tests, or set `pattern` in testcast.toml",
            "found no tests to measure"
        );
        self.tests
            .values()
            .flatten()
            .try_for_each(|file| self.sources.require_clean(file))?;
        let go_files = self
            .sources
            .files()
            .map(|(path, _)| path)
            .filter(|path| path.ends_with(".go"));
        ensure!(
            !self.recipe.is_blind_to_other_packages() || go_files.map(folder_of).all_equal(),
            help = "add -coverpkg=./...",
            "this command would not see a test execute code of another package"
        );
        Ok(())
    }

    /// The entries that no change since they were measured can have affected.
    fn still_valid(&self, old: Option<Map>, keep: &dyn Fn(&Map, &str) -> bool) -> Result<Map> {
        let mut map = self.sources.empty_map();
        let Some(mut old) = old else {
            return Ok(map);
        };
        let keep = |path: &str| keep(&old, path);
        let outdated = old.outdated(self.sources.repo, &self.sources.commit, &keep)?;
        if let Some(why) = outdated.everything {
            self.progress
                .note(&format!("measuring every test again: {why}"));
            return Ok(map);
        }
        old.retain(|test| self.tests.contains_key(test) && !outdated.tests.contains_key(test));
        old.files.retain(|path, _| self.sources.has(path));
        old.files
            .keys()
            .try_for_each(|path| self.sources.require_clean(path))?;
        map.absorb(old);
        Ok(map)
    }

    /// By a hash of the id, so that shards agree whatever else they find.
    fn is_ours(&self, test: &TestId) -> bool {
        let hash = xxh3_64(test.as_str().as_bytes());
        self.shard
            .is_none_or(|(index, count)| hash % count as u64 + 1 == index as u64)
    }

    /// Adds the finished shards of this very build, and tells whether that is all of them.
    fn gather(&self, count: usize, key: u64, map: &mut Map) -> bool {
        let load = |index| {
            self.store
                .load::<(u64, usize, Map)>(&part_name(index), Place::Shared)
        };
        let parts = (1..=count)
            .filter_map(load)
            .filter(|part| (part.0, part.1) == (key, count));
        parts.fold(0, |found, (_, _, part)| {
            map.absorb(part);
            found + 1
        }) == count
    }

    fn measure_all(&self, due: &[&TestId], state: State, folder: &Path) -> Result<State> {
        self.progress.stage("measuring coverage", due.len());
        let state = Mutex::new(state);
        let pool = ThreadPoolBuilder::new()
            .num_threads(self.jobs.get().min(due.len().max(1)))
            .build();
        pool.into_diagnostic()?.install(|| {
            due.iter().par_bridge().try_for_each(|&test| {
                let entry = self.measure(test, folder)?;
                self.progress.step();
                state
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .take(test, entry)
            })
        })?;
        Ok(state.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// A map of one test, or why there is none.
    fn measure(&self, test: &TestId, folder: &Path) -> Result<Result<Map, String>> {
        let scratch = tempfile::tempdir_in(folder)
            .into_diagnostic()
            .wrap_err("can't make a scratch folder")?;
        let files = &self.tests[test];
        let file = files.first().map_or("", String::as_str);
        let report = self.recipe.measure(test, file, scratch.path());
        let report = match report.wrap_err_with(|| format!("can't measure {test}"))? {
            Ok(report) => report,
            Err(why) => return Ok(Err(why)),
        };
        let mut entry = self.sources.empty_map();
        let mut executed = Executed::new();
        for (path, functions) in self
            .sources
            .executed(&report, &mut entry)?
            .into_values()
            .flatten()
        {
            executed.entry(path).or_default().extend(functions);
        }
        self.sources.enter(&mut entry, test, files, &executed);
        Ok(match entry.knows(test) {
            true => Ok(entry),
            false => Err("its report shows no line of this repository being run".to_owned()),
        })
    }
}

impl State {
    fn take(&mut self, test: &TestId, entry: Result<Map, String>) -> Result<()> {
        match entry {
            Ok(mut entry) => {
                // Each report lists all measured files, and the journal needs them once.
                entry
                    .files
                    .retain(|path, functions| !functions.is_empty() || !self.map.has_file(path));
                self.journal
                    .append(&entry)
                    .into_diagnostic()
                    .wrap_err("can't write the journal of the build")?;
                self.map.absorb(entry);
                self.measured += 1;
            }
            Err(why) => self.failures.push((test.clone(), why)),
        }
        match self.map.tests.is_empty() && self.failures.len() >= PATIENCE {
            true => Err(nothing_measured(&self.failures[0])),
            false => Ok(()),
        }
    }
}

fn part_name(index: usize) -> String {
    format!("impact-shard-{index}")
}

fn nothing_measured((test, why): &(TestId, String)) -> miette::Report {
    miette!(
        help = "try the command by hand on that test; testcast's docs/impact.md has recipes",
        "no test could be measured. For {test}, {why}"
    )
}
