//! Whether selections can still be trusted: `status --check`.

use std::time::{Duration, SystemTime};

use humantime::format_duration;
use itertools::Itertools;
use miette::Result;
use roaring::{MultiOps, RoaringBitmap};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::{History, Project};
use crate::{
    history::{Env, Observation, Suspects, Timeline, Treatment},
    model::Checkpoint,
    progress::Progress,
    wording::counted,
};

/// Fewer failing changes than this say nothing of a rate.
const FEWEST_CHANGES: usize = 10;

/// How many standard errors under its target a rate must be. A model that meets the target
/// exactly is a little under it half of the time.
const MARGIN: f64 = 2.0;

/// Of a mass failure, this many tests are looked into.
const FAILURES_A_STEP: usize = 20;

#[derive(Debug, Serialize)]
pub struct Check {
    pub observed_catch: Option<ObservedCatch>,
    /// Empty if the check passes.
    pub problems: Vec<Problem>,
}

/// What recent selections caught of the failures that are known by now.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ObservedCatch {
    pub rate: f64,
    pub changes: usize,
    pub target: f64,
}

#[derive(Debug, Serialize)]
pub struct Problem {
    pub what: String,
    pub cure: &'static str,
    /// Something was never done, and has not gone stale: a budget may cut all the same.
    #[serde(skip)]
    is_first_day: bool,
}

impl ObservedCatch {
    fn is_under_target(self) -> bool {
        let error = (self.target * (1.0 - self.target) / self.changes as f64).sqrt();
        self.changes >= FEWEST_CHANGES && self.rate < self.target - MARGIN * error
    }
}

impl Project {
    /// Why `run` must not leave tests out, if so.
    pub(super) fn why_distrust(
        &self,
        env: &Env,
        progress: &dyn Progress,
    ) -> Result<Option<String>> {
        let history = self.history(progress)?;
        let timeline = Timeline::new(&history.index, env);
        let check = self.check(&history, &timeline, self.latest_checkpoint().as_ref());
        let mut problems = check.problems.into_iter();
        let problem = problems.find(|problem| !problem.is_first_day);
        Ok(problem.map(|problem| format!("{} ({})", problem.what, problem.cure)))
    }

    pub(super) fn check(
        &self,
        history: &History,
        timeline: &Timeline,
        checkpoint: Option<&Checkpoint>,
    ) -> Check {
        let limits = &self.config.check;
        let target = limits.catch_rate.or(self.suite.confidence);
        let target = target.unwrap_or_default().share();
        let observed_catch = observed_catch(timeline, limits.catch_window, target);
        let untrained = self.changes_since_training(history, timeline, checkpoint);

        let stale_model = (untrained > limits.untrained_changes).then(|| Problem {
            what: format!(
                "the model has not learned from the last {}",
                counted(untrained, "change")
            ),
            cure: "run `testcast train`",
            is_first_day: checkpoint.is_none(),
        });
        let low_catch = observed_catch.filter(|catch| catch.is_under_target());
        let low_catch = low_catch.map(|catch| Problem {
            what: format!(
                "selections caught {:.0}% of the failures of {} recent changes, and the target is {:.0}%",
                100.0 * catch.rate,
                catch.changes,
                100.0 * catch.target
            ),
            cure: "select more, or lower `catch_rate` under [check] in testcast.toml",
            is_first_day: false,
        });
        let problems = [self.stale_run(history, timeline), stale_model, low_catch];
        Check {
            observed_catch,
            problems: problems.into_iter().flatten().collect(),
        }
    }

    /// The changes with a changed test that `train` would learn from, and has not.
    pub(super) fn changes_since_training(
        &self,
        history: &History,
        timeline: &Timeline,
        checkpoint: Option<&Checkpoint>,
    ) -> usize {
        let learnable = &timeline.steps[..self.lesson(history, timeline).end];
        (learnable.iter())
            .positions(|step| !step.changed.is_empty())
            .filter(|&step| checkpoint.is_none_or(|saved| timeline.has_passed(&saved.moment, step)))
            .count()
    }

    fn stale_run(&self, history: &History, timeline: &Timeline) -> Option<Problem> {
        // Where expected output is kept in git, every commit is a full run.
        if self.suite.snapshot_pattern.is_some() {
            return None;
        }
        let runs = timeline.steps.iter().flat_map(|step| &step.runs);
        let full = runs.filter(|run| run.full && run.trusted && run.topic.is_none());
        let full = full.filter(|run| run.commit.is_some()).collect_vec();
        // Age does no harm while nothing is merged.
        if (full.iter()).any(|run| run.commit.as_ref() == Some(&history.tip)) {
            return None;
        }
        let limit = self.config.check.full_run_age;
        let what = match full.iter().map(|run| age(run.recorded)).min() {
            None => "the mainline has no full run".to_owned(),
            Some(age) if age > limit => format!(
                "the mainline's last full run is more than {} old",
                format_duration(limit)
            ),
            Some(_) => return None,
        };
        Some(Problem {
            what,
            cure: "run `testcast nightly -- COMMAND` on the default branch",
            is_first_day: full.is_empty(),
        })
    }
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

/// A topic branch whose selection failed is one change, and so is a commit of the mainline at
/// which a skipped test turned out to fail. A failure that only the audit ran is a miss too.
fn observed_catch(timeline: &Timeline, window: Duration, target: f64) -> Option<ObservedCatch> {
    let is_recent = |run: &Observation| run.trusted && age(run.recorded) <= window;
    let flaky = timeline.steps.iter().map(|step| &step.flaky).union();
    let full = timeline.all_runs().iter().filter(|run| run.full);
    let fully_run: FxHashSet<_> = full.filter_map(|run| run.commit.as_ref()).collect();
    let suspects = Suspects::new(timeline);

    // Each topic's failures, and those of them that were caught.
    let mut topics = FxHashMap::<&str, (RoaringBitmap, RoaringBitmap)>::default();
    let mut escapes = 0;
    for (at, step) in timeline.steps.iter().enumerate() {
        let runs = step.runs.iter().filter(|run| is_recent(run)).collect_vec();
        for run in runs.iter().filter(|run| !run.full) {
            let is_part_of_all = run
                .commit
                .as_ref()
                .is_some_and(|own| fully_run.contains(own));
            let failed = run.failed.iter().filter(|&test| step.has_changed(test));
            let failed = RoaringBitmap::from_iter(failed) - &flaky;
            if let Some(topic) = &run.topic
                && !is_part_of_all
                && !failed.is_empty()
            {
                let (all, caught) = topics.entry(topic).or_default();
                *caught |= &failed - &run.audited;
                *all |= failed;
            }
        }
        let has_escaped = |test| {
            let suspects = suspects.of(test, at);
            let any = |wanted| suspects.iter().any(|one| one.treatment == wanted);
            any(Treatment::Skipped) && !any(Treatment::Failed)
        };
        let began = step.began_failing.iter().filter(|_| !runs.is_empty());
        let began = began.flatten().filter(|&test| !flaky.contains(test));
        escapes += usize::from(began.take(FAILURES_A_STEP).any(has_escaped));
    }
    let caught = topics.values().fold(0.0, |sum, (all, caught)| {
        sum + caught.len() as f64 / all.len() as f64
    });
    let changes = topics.len() + escapes;
    (changes > 0).then(|| ObservedCatch {
        rate: caught / changes as f64,
        changes,
        target,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_under_target_only_beyond_chance() {
        let is_under = |misses: usize, changes: usize| {
            let rate = 1.0 - misses as f64 / changes as f64;
            let target = 0.95;
            ObservedCatch {
                rate,
                changes,
                target,
            }
            .is_under_target()
        };
        assert!(!is_under(1, 1) && !is_under(1, 10) && !is_under(7, 100));
        assert!(is_under(3, 10) && is_under(10, 100));
    }
}
