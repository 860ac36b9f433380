//! How much of each test is about the functions that a change edits.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{analysis::Impact, map::Map, paths};
use crate::id::TestId;

/// What the map tells of a test that executed a changed function.
#[derive(Clone, Copy, Debug)]
pub struct Focus {
    /// The changed functions' share of all that it executed, in which rare functions weigh most.
    pub share: f32,
    /// The same for tests that executed the same functions, leaving test code aside.
    pub footprint: u64,
}

#[derive(Default)]
struct Tally {
    changed: f32,
    all: f32,
    footprint: u64,
}

impl Map {
    /// The focus of every test that executed a changed function.
    pub fn focus(&self, impact: &Impact) -> FxHashMap<&TestId, Focus> {
        let mut tallies = FxHashMap::<_, Tally>::default();
        for (number, (unit, reach)) in self.units().enumerate() {
            let is_changed = impact.changed.contains(&unit.to_string());
            if !is_changed && paths::is_among_tests(unit.file) {
                continue;
            }
            let weight = (reach.tests.len() as f32).recip();
            for test in &reach.tests {
                let tally = tallies.entry(test).or_default();
                tally.all += weight;
                tally.changed += if is_changed { weight } else { 0.0 };
                tally.footprint = xxh3_64_with_seed(&number.to_le_bytes(), tally.footprint);
            }
        }
        let executors = tallies.into_iter().filter(|(_, tally)| tally.changed > 0.0);
        let focus = |tally: Tally| Focus {
            share: tally.changed / tally.all,
            footprint: tally.footprint,
        };
        executors
            .map(|(test, tally)| (test, focus(tally)))
            .collect()
    }
}
