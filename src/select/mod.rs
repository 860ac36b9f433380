//! From a ranking to the tests that run.
//!
//! A selection may miss, at its stated rate. Nothing else may turn red into green, so in doubt it
//! is everything.

mod coverage;
mod cut;
mod familiar;
mod rules;
mod shard;

use serde::{Deserialize, Serialize};

pub use coverage::Coverage;
pub use cut::{Budget, Goal};
pub use rules::Rules;
pub use shard::Shard;

use crate::{
    history::AUDIT_SHARE,
    id::{CommitId, TestId},
    wording::counted,
};

/// Every known test, likeliest first, and which of them to run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prediction {
    pub base: Option<CommitId>,
    /// `None` for a patch or a dirty tree.
    pub commit: Option<CommitId>,
    /// Why every test is selected, if so.
    pub everything: Option<String>,
    /// The share of the changed tests that the selection is expected to hold, where that is known.
    pub expected_catch: Option<f64>,
    /// What that expectation rests on.
    pub basis: String,
    /// With a coverage map, the tests that the change can affect and that are not selected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impacted_left_out: Option<usize>,
    /// The changed files, less the ignored ones.
    pub files: usize,
    pub tests: Vec<Ranked>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ranked {
    pub id: TestId,
    pub probability: f64,
    pub selected: bool,
    pub reasons: Vec<String>,
    /// The test's usual duration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f32>,
    /// What a threshold of confidence is compared with.
    #[serde(skip)]
    pub score: f32,
    /// Whether it fails on the mainline, at the base or lately before it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failing_at_base: bool,
}

impl Prediction {
    pub fn selected(&self) -> impl Iterator<Item = &Ranked> {
        self.tests.iter().filter(|test| test.selected)
    }

    pub fn unselected(&self) -> impl Iterator<Item = &Ranked> {
        self.tests.iter().filter(|test| !test.selected)
    }

    pub fn select_everything(&mut self, why: String) {
        self.tests.iter_mut().for_each(|test| test.selected = true);
        self.expected_catch = Some(1.0);
        self.impacted_left_out = self.impacted_left_out.and(Some(0));
        self.basis = String::new();
        self.everything = Some(why);
    }

    /// Turns the selection into the tests that it left out.
    pub fn keep_the_rest(&mut self) {
        self.tests.iter_mut().for_each(|test| test.selected ^= true);
        self.everything = None;
        self.impacted_left_out = None;
        self.expected_catch = None;
        self.basis = "these are the tests that the selection leaves out".into();
    }

    /// Narrows a saved selection to one shard's part of it. Parts are balanced by duration.
    pub fn keep_part(&mut self, shard: Shard) {
        let mut is_mine = shard.deal(&self.costs()).into_iter();
        for test in self.tests.iter_mut().filter(|test| test.selected) {
            test.selected = is_mine.next() == Some(true);
        }
    }

    /// What [`Self::keep_part`] leaves to `shard` and to each of its fellows.
    pub fn parts(&self, shard: Shard) -> Vec<(Shard, Vec<&TestId>)> {
        shard.deal_all(
            self.selected().map(|test| &test.id).collect(),
            &self.costs(),
        )
    }

    /// Narrows the selection for a shard that predicts for itself. The others may have seen
    /// another store, so dealing by durations would lose tests.
    pub fn keep_shard(&mut self, shard: Shard) {
        for test in &mut self.tests {
            test.selected &= shard.owns(&test.id);
        }
    }

    fn costs(&self) -> Vec<f32> {
        let usual = self.usual_seconds();
        self.selected()
            .map(|test| test.seconds.unwrap_or(usual))
            .collect()
    }

    /// Selects one test if none is, since most runners take an empty list to mean everything.
    pub fn fill_if_empty(&mut self) {
        if self.selected().next().is_none()
            && let Some(first) = self.tests.first_mut()
        {
            first.selected = true;
            first
                .reasons
                .push("keeps the selection from being empty".into());
        }
    }

    /// A random few of the unselected tests, the same whenever this change is asked about.
    pub fn audit(&self) -> Vec<TestId> {
        let revision = format!("{:?}{:?}", self.base, self.commit);
        let seed = xxhash_rust::xxh3::xxh3_64(revision.as_bytes());
        let lot = |id: &TestId| xxhash_rust::xxh3::xxh3_64_with_seed(id.as_str().as_bytes(), seed);
        let ids = self.unselected().map(|test| &test.id);
        ids.filter(|id| (lot(id) as f64) < AUDIT_SHARE * u64::MAX as f64)
            .cloned()
            .collect()
    }

    /// The seconds of the selected tests and of all, if any duration is known.
    pub fn seconds(&self) -> Option<(f32, f32)> {
        let usual = self.usual_seconds();
        let seconds = |test: &Ranked| test.seconds.unwrap_or(usual);
        let is_timed = self.tests.iter().any(|test| test.seconds.is_some());
        is_timed.then(|| {
            (
                self.selected().map(seconds).sum(),
                self.tests.iter().map(seconds).sum(),
            )
        })
    }

    /// One line: how many tests, how much time is saved, what to expect and what that rests on.
    pub fn summary(&self) -> String {
        let (selected, all) = (self.selected().count(), self.tests.len());
        if let Some(why) = self.everything.as_ref().filter(|_| selected == all) {
            return format!("Selected all {}: {why}.", counted(all, "test"));
        }
        let mut line = format!("Selected {selected} of {}", counted(all, "test"));
        if let Some((spent, whole)) = self.seconds().filter(|&(_, whole)| whole >= 0.1) {
            // Two rounded times may read the same, and even a test timed at 0 takes a moment.
            let most = if selected == 0 { 100.0 } else { 99.0 };
            let saved = (100.0 * (1.0 - spent / whole)).clamp(0.0, most);
            line += &format!(", saving {saved:.0}% of {}", duration(whole));
        }
        if let Some(count) = self.impacted_left_out {
            line += &format!(", leaving out {count} that the coverage map says are impacted");
        }
        match (self.expected_catch, &self.everything) {
            (_, Some(why)) => format!("{line}, a part of everything: {why}."),
            (Some(catch), None) => format!(
                "{line}; expect to catch {:.0}% of changed tests, {}.",
                100.0 * catch,
                self.basis
            ),
            (None, None) => format!("{line}; {}.", self.basis),
        }
    }

    /// What a test that was never timed is taken to cost.
    fn usual_seconds(&self) -> f32 {
        let known = self.tests.iter().filter_map(|test| test.seconds);
        let (sum, count) = known.fold((0.0, 0.0), |(sum, count), seconds| {
            (sum + seconds, count + 1.0)
        });
        if count > 0.0 { sum / count } else { 1.0 }
    }
}

fn duration(seconds: f32) -> String {
    match seconds {
        ..10.0 => format!("{seconds:.1}s"),
        _ => humantime::format_duration(std::time::Duration::from_secs(seconds as u64)).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The summary of a selection of the first of two tests, which take these seconds.
    fn summary(seconds: [f32; 2]) -> String {
        let ranked = |(at, seconds): (usize, f32)| Ranked {
            id: at.to_string().into(),
            probability: 0.5,
            selected: at == 0,
            reasons: Vec::new(),
            seconds: Some(seconds),
            score: 0.0,
            failing_at_base: false,
        };
        let prediction = Prediction {
            tests: seconds.into_iter().enumerate().map(ranked).collect(),
            ..Prediction::default()
        };
        prediction.summary()
    }

    #[test]
    fn a_selection_never_claims_to_save_all_of_the_time() {
        assert!(summary([0.7, 16.2]).contains("saving 96% of 16s"));
        assert!(summary([0.0, 90.0]).contains("saving 99% of 1m 30s"));
        assert!(summary([2.5, 0.0]).contains("saving 0% of 2.5s"));
    }
}
