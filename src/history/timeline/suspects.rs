//! The changes that may have broken a test on the mainline, and what their own runs did with it.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Timeline;
use crate::{
    history::{Observation, TestNo, digest::ChangeId},
    id::CommitId,
};

/// What the runs of a change did with a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Treatment {
    /// The change has runs, and the test is in none.
    Skipped,
    Failed,
    Passed,
    /// No run of the change is recorded.
    Untested,
}

pub struct Suspect<'a> {
    pub(super) step: usize,
    pub commit: &'a CommitId,
    /// The branch or pull request that it came from.
    pub topic: Option<&'a str>,
    pub treatment: Treatment,
}

pub struct Suspects<'a> {
    timeline: &'a Timeline<'a>,
    /// A squash gives a change another commit and often another base, but the same diff.
    by_change: FxHashMap<ChangeId, Vec<&'a Observation>>,
    positions: FxHashMap<&'a CommitId, usize>,
}

impl<'a> Suspects<'a> {
    pub fn new(timeline: &'a Timeline<'a>) -> Self {
        let runs = timeline.all_runs().iter();
        let by_change = runs.into_group_map_by(|run| run.change);
        Self {
            timeline,
            by_change: by_change.into_iter().collect(),
            positions: timeline.index.positions(),
        }
    }

    /// The commits since the mainline last ran `test`, up to that of `step`, oldest first. There
    /// are none if it never did before.
    pub fn of(&self, test: TestNo, step: usize) -> Vec<Suspect<'a>> {
        let Timeline {
            steps,
            index,
            commit_steps,
            ..
        } = self.timeline;
        let Ok(last) = commit_steps.binary_search(&step) else {
            return Vec::new();
        };
        let has_run = |&step: &usize| {
            let step = &steps[step];
            let mut runs = step.runs.iter();
            runs.any(|run| {
                run.trusted && run.commit.as_ref() == step.commit && run.ran.contains(test)
            })
        };
        let Some(since) = commit_steps[..last].iter().rposition(has_run) else {
            return Vec::new();
        };
        let suspects = (since + 1..=last).map(|position| {
            let runs = self.runs_before_merge(position);
            let treatment = match runs.iter().rfind(|run| run.ran.contains(test)) {
                Some(run) if run.failed.contains(test) => Treatment::Failed,
                Some(_) => Treatment::Passed,
                None if runs.is_empty() => Treatment::Untested,
                None => Treatment::Skipped,
            };
            Suspect {
                step: commit_steps[position],
                commit: &index.commits[position].id,
                topic: runs.last().and_then(|run| run.topic.as_deref()),
                treatment,
            }
        });
        suspects.collect()
    }

    /// The runs of the topic branch that became the mainline's commit at `position`. The same
    /// edit can be made twice, so it is the last such branch that began before that commit.
    fn runs_before_merge(&self, position: usize) -> Vec<&'a Observation> {
        let is_earlier = |run: &&Observation| {
            let mut starts = run.base.iter().chain(&run.fork);
            let start = starts.find_map(|commit| self.positions.get(commit));
            run.topic.is_some() && start.is_some_and(|&start| start < position)
        };
        let alike = self
            .by_change
            .get(&self.timeline.index.commits[position].change);
        let mut runs = alike
            .into_iter()
            .flatten()
            .copied()
            .filter(is_earlier)
            .collect_vec();
        let topic = runs.last().map(|&run| &run.topic);
        runs.retain(|run| Some(&run.topic) == topic);
        runs
    }
}
