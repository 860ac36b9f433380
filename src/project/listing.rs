//! Telling the report of a printed selection from that of a full run.
//!
//! Taken for full, it would pass the health check, and the model would be graded on its own choice.

use serde::{Deserialize, Serialize};

use super::Project;
use crate::{
    id::{CommitId, TestId},
    select::Prediction,
    store::{Place, Run},
};

const NAME: &str = "listing";

/// The last selection that was printed as a list on this machine.
#[derive(Serialize, Deserialize)]
struct Listing {
    commit: CommitId,
    left_out: Vec<TestId>,
}

impl Project {
    /// Notes that a runner may be about to get this selection.
    pub fn remember_listing(&self, prediction: &Prediction) {
        if let Some(commit) = self.or_head(&prediction.commit) {
            let left_out = prediction.unselected().map(|test| test.id.clone());
            let left_out = left_out.collect();
            // A store that takes no writes takes no run either.
            let saved = (self.store).save(NAME, Place::Local, &Listing { commit, left_out });
            saved.ok();
        }
    }

    /// Marks as not full each run that lacks most of what a list for its commit left out.
    pub(super) fn mark_listed(&self, runs: &mut [Run]) {
        let Some(Listing { commit, left_out }) = self.store.load(NAME, Place::Local) else {
            return;
        };
        for run in runs {
            if self.or_head(&run.commit).as_ref() == Some(&commit) {
                let lacked = left_out.iter().filter(|test| !has(run, test));
                run.full &= 2 * lacked.count() <= left_out.len();
            }
        }
    }

    fn or_head(&self, commit: &Option<CommitId>) -> Option<CommitId> {
        commit.clone().or_else(|| self.repo.resolve("HEAD").ok())
    }
}

/// Whether a run reports a test, or the function whose parameter it is.
pub(super) fn has(run: &Run, test: &TestId) -> bool {
    let tests = &run.roster.tests;
    let has = |id: &str| tests.binary_search_by(|own| own.as_str().cmp(id)).is_ok();
    has(test.as_str()) || test.function().is_some_and(has)
}
