//! The outcomes that a run is compared with: those of its ancestors, in one environment.

use roaring::RoaringBitmap;

use super::{Label, Observation, TestNo};
use crate::id::CommitId;

/// The weight of a flip whose earlier outcome is not from the base itself, or is unknown.
const INDIRECT: f32 = 0.5;

#[derive(Clone, Default)]
pub(super) struct Baseline<'a> {
    /// Oldest first.
    runs: Vec<&'a Observation>,
    pub failing: RoaringBitmap,
}

impl<'a> Baseline<'a> {
    /// Takes a run's outcomes as the latest, but for the tests that were flaky on its commit.
    pub fn absorb(&mut self, run: &'a Observation, flaky: &RoaringBitmap) {
        self.failing ^= self.flips(run) - flaky;
        self.runs.push(run);
    }

    /// The tests that fail in the run and did not before, or the other way round.
    pub fn flips(&self, run: &Observation) -> RoaringBitmap {
        // Few differ, and looking each up is quicker than an intersection with many ranges.
        let differing = (&run.failed ^ &self.failing).into_iter();
        differing.filter(|&test| run.ran.contains(test)).collect()
    }

    /// The tests that changed between `base` and the run. `is_known` says whether a test with no
    /// earlier outcome was there before.
    pub fn compare(
        &self,
        run: &Observation,
        base: Option<&CommitId>,
        is_known: impl Fn(TestNo) -> bool,
    ) -> Vec<Label> {
        let mut changed = self.flips(run);
        changed.extend(run.details.iter().filter_map(|(&test, detail)| {
            (self.latest(test)?.details.get(&test)? != detail).then_some(test)
        }));
        let weighed = changed.iter().filter_map(|test| {
            let weight = match self.latest(test) {
                Some(earlier) if earlier.commit.as_ref() == base => 1.0,
                None if !is_known(test) => return None,
                _ => INDIRECT,
            };
            Some(Label { test, weight })
        });
        let flagged = run.flagged.iter().map(|test| Label { test, weight: 1.0 });
        weighed.chain(flagged).collect()
    }

    fn latest(&self, test: TestNo) -> Option<&'a Observation> {
        self.runs
            .iter()
            .rev()
            .find(|run| run.ran.contains(test))
            .copied()
    }
}
