//! Which of ResultCloud's flags are news.

use std::iter;

use rustc_hash::FxHashMap;

use crate::{id::TestId, results::Outcome, store::Run};

/// Tells flags that are news from those that are not, which become [`Outcome::Skip`].
///
/// The server flags a test in every submission if two of its results share a name, and every test
/// of a submission that follows one of another suite. Either way it may or may not have changed.
#[derive(Default)]
pub struct Noise(FxHashMap<TestId, Tally>);

#[derive(Default)]
struct Tally {
    compared: u32,
    flagged: u32,
}

impl Noise {
    pub fn observe(&mut self, run: &Run) {
        if !is_comparable(run) {
            return;
        }
        for (test, &outcome) in iter::zip(&run.roster.tests, &run.outcomes) {
            let tally = self.0.entry(test.clone()).or_default();
            tally.compared += 1;
            tally.flagged += u32::from(outcome != Outcome::Same);
        }
    }

    pub fn outcomes(&self, run: &Run) -> Vec<Outcome> {
        let is_comparable = is_comparable(run);
        let is_always_on =
            |tally: &Tally| tally.compared >= 3 && tally.flagged * 10 >= tally.compared * 9;
        let outcomes =
            iter::zip(&run.roster.tests, &run.outcomes).map(|(test, outcome)| match outcome {
                Outcome::Same => Outcome::Same,
                _ if !is_comparable || self.0.get(test).is_some_and(is_always_on) => Outcome::Skip,
                _ => Outcome::Changed,
            });
        outcomes.collect()
    }
}

fn is_comparable(run: &Run) -> bool {
    run.base.is_some() && (run.outcomes.len() < 3 || run.outcomes.contains(&Outcome::Same))
}
