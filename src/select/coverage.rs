//! What a coverage map adds to a prediction.

use itertools::Itertools;

use super::Prediction;
use crate::{
    id::TestId,
    impact::{Focus, Impact, Map},
};

/// In log odds. A test that executed nothing changed comes after all that did.
const UNAFFECTED: f32 = -10.0;
/// Where the map can rule no test out, those that it names are still the first suspects.
const SUSPECTED: f32 = 2.0;
/// What the test gains that is most about the changed code.
const MOST_LIFT: f32 = 3.0;
/// A test that is a quarter as much about it gets half the odds.
const FOCUS_WEIGHT: f32 = 0.5;

/// A map, and what it makes of one change.
pub struct Coverage {
    pub map: Map,
    pub impact: Impact,
}

impl Coverage {
    /// Adds the map's evidence to the tests' scores.
    ///
    /// It lowers no impacted test, so a threshold that was set without the map catches no less.
    pub fn weigh(&self, tests: &[&TestId], scores: &mut [f32]) {
        for (score, test) in scores.iter_mut().zip(tests) {
            *score += match (&self.impact.everything, self.reason(test)) {
                (None, None) => UNAFFECTED,
                (Some(_), Some(_)) => SUSPECTED,
                _ => 0.0,
            };
        }
        self.lift_executors(tests, scores);
    }

    /// Favours tests that execute little but the changed code, and a few of each kind over many alike.
    fn lift_executors(&self, tests: &[&TestId], scores: &mut [f32]) {
        let focus = self.map.focus(&self.impact);
        let sharpest = focus.values().map(|focus| focus.share).fold(0.0, f32::max);
        let executors = tests.iter().enumerate().filter_map(|(row, test)| {
            let Focus { share, footprint } = *focus.get(test)?;
            let lift = MOST_LIFT + FOCUS_WEIGHT * (share / sharpest).ln();
            Some((footprint, (row, lift)))
        });
        for mut alike in executors.into_group_map().into_values() {
            alike.sort_by(|&(a, _), &(b, _)| scores[b].total_cmp(&scores[a]));
            for (before, (row, lift)) in alike.into_iter().enumerate() {
                scores[row] += (lift - (before as f32).ln_1p()).max(0.0);
            }
        }
    }

    /// Why the change can affect a test, short of affecting all.
    pub fn reason(&self, test: &TestId) -> Option<&str> {
        let is_unknown = || !self.impact.is_cosmetic && !self.map.knows(test);
        let unknown = || is_unknown().then_some("the coverage map does not know it");
        self.impact
            .tests
            .get(test)
            .map(String::as_str)
            .or_else(unknown)
    }

    /// Selects every test that the change can affect.
    pub fn select(&self, prediction: &mut Prediction) {
        if let Some(why) = &self.impact.everything {
            return prediction.select_everything(why.clone());
        }
        for test in &mut prediction.tests {
            test.selected |= self.reason(&test.id).is_some();
        }
        prediction.basis = "no other test executed the changed code".into();
    }

    /// How many tests the change can affect that are not selected.
    pub fn left_out(&self, prediction: &Prediction) -> usize {
        let is_impacted =
            |test: &TestId| self.impact.everything.is_some() || self.reason(test).is_some();
        prediction
            .unselected()
            .filter(|test| is_impacted(&test.id))
            .count()
    }
}
