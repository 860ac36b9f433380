//! Lists of tests, stored once for many runs.
//!
//! A run need not match a roster exactly: it marks the tests that it lacks and carries a few of its
//! own. So a suite that gains a test a day, or runs a different selection each time, seldom needs a
//! new one. Rosters are never deleted, since a writer may be about to refer to any of them.

use std::sync::Arc;

use itertools::Itertools;
use miette::Result;

use super::{
    Roster, Run,
    cache::Cache,
    files::Files,
    seal::{self, BadFile},
    table::{self, Table},
};

const FOLDER: &str = "rosters";

/// How many tests stay in memory, over all cached rosters.
const CACHED_TESTS: usize = 600_000;

/// How many of the latest rosters a writer tries. Environments may differ in their tests.
const CANDIDATES: usize = 4;

/// The same for a part of the suite. Shards that start together leave a roster each.
const CANDIDATES_FOR_PART: usize = 16;

/// A run may carry so many tests of its own, and a hundredth of the roster's.
const FEW_EXTRAS: usize = 16;

pub struct Rosters(Cache<Roster>);

/// A roster that has a file, named `GENERATION-HASH-CHECKSUM.parquet`.
pub struct Shared {
    pub file: String,
    pub roster: Arc<Roster>,
}

impl Default for Rosters {
    fn default() -> Self {
        Self(Cache::new(CACHED_TESTS))
    }
}

impl Rosters {
    pub fn cached(&self, hash: &str) -> Option<Arc<Roster>> {
        self.0.get(hash)
    }

    pub fn keep(&self, roster: Arc<Roster>) -> Arc<Roster> {
        self.0.insert(&roster.hash, &roster, roster.tests.len());
        roster
    }

    pub fn load(&self, files: &Files, file: &str) -> Result<Arc<Roster>> {
        let (_, hash) = parse(file).ok_or_else(|| BadFile::Damaged(file.to_string()))?;
        match self.cached(hash) {
            Some(roster) => Ok(roster),
            None => Ok(self.keep(Arc::new(Table::open(files, file)?.roster(hash)?))),
        }
    }

    /// Finds a stored roster that is near enough to the run's, or else stores one.
    pub fn choose(&self, files: &Files, run: &Run) -> Result<Option<Shared>> {
        let own = &run.roster;
        if own.tests.len() <= FEW_EXTRAS {
            return Ok(None);
        }
        let mut stored = files.list(FOLDER)?;
        stored.retain(|file| parse(file).is_some());
        let exact = stored.iter().filter(|file| file.contains(&own.hash));
        // A selection or a shard is a part of the suite, and the next one will be another part.
        let is_part = !run.full || run.plan.is_some();
        let candidates = if is_part {
            CANDIDATES_FOR_PART
        } else {
            CANDIDATES
        };
        let mut widest = Arc::clone(own);
        for file in exact.chain(stored.iter().rev().take(candidates)) {
            // A copy in memory says nothing of the file that later readers will need.
            let loaded = files.verified(file).and_then(|_| self.load(files, file));
            let Some(roster) = seal::sound(loaded)? else {
                continue;
            };
            let extras = own.places_in(&roster).filter(Option::is_none).count();
            if extras <= FEW_EXTRAS + roster.tests.len() / 100 {
                let file = file.clone();
                return Ok(Some(Shared { file, roster }));
            }
            if is_part {
                widest = Arc::new(union(&widest, &roster));
            }
        }
        let roster = widest;
        let latest = stored.last().and_then(|file| parse(file));
        let generation = latest.map_or(0, |(generation, _)| generation.saturating_add(1));
        let bytes = table::write_roster(&roster)?;
        let file = seal::sealed_name(&format!("{FOLDER}/{generation:06}-{}", roster.hash), &bytes);
        files.put(&file, bytes.into())?;
        let roster = self.keep(roster);
        Ok(Some(Shared { file, roster }))
    }
}

/// Where both have a test, `own` gives its file.
fn union(own: &Roster, other: &Roster) -> Roster {
    let merged = own.entries().merge_by(other.entries(), |a, b| a.0 <= b.0);
    Roster::new(merged.dedup_by(|a, b| a.0 == b.0))
}

/// The generation and the hash in a roster's path.
fn parse(file: &str) -> Option<(u32, &str)> {
    let (generation, hash) = seal::stem(file, FOLDER)?.split_once('-')?;
    Some((
        generation.parse().ok()?,
        seal::is_hash(hash).then_some(hash)?,
    ))
}
