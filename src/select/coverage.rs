//! What a coverage map adds to a prediction.

use super::Prediction;
use crate::{
    id::TestId,
    impact::{Impact, Map},
};

/// In log odds. A test that executed nothing changed comes after all that did.
const UNAFFECTED: f32 = -10.0;
/// Where the map can rule no test out, those that it names are still the first suspects.
const SUSPECTED: f32 = 2.0;

/// A map, and what it makes of one change.
pub struct Coverage {
    pub map: Map,
    pub impact: Impact,
}

impl Coverage {
    /// What to add to a test's score.
    pub fn shift(&self, test: &TestId) -> f32 {
        match (&self.impact.everything, self.reason(test)) {
            (None, None) => UNAFFECTED,
            (Some(_), Some(_)) => SUSPECTED,
            _ => 0.0,
        }
    }

    /// Why the change can affect a test, short of affecting all.
    pub fn reason(&self, test: &TestId) -> Option<&str> {
        let unknown = || (!self.map.knows(test)).then_some("the coverage map does not know it");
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

    pub fn left_out(&self, prediction: &Prediction) -> usize {
        let is_impacted =
            |test: &TestId| self.impact.everything.is_some() || self.reason(test).is_some();
        prediction
            .unselected()
            .filter(|test| is_impacted(&test.id))
            .count()
    }
}
