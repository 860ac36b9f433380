//! What is known of a suite, and what to do next.

use itertools::Itertools;
use miette::Result;
use serde::Serialize;

use super::{Check, Project, receipt::Receipt};
use crate::{
    history::{Env, Timeline},
    id::TestId,
    progress::Progress,
};

#[derive(Debug, Serialize)]
pub struct Status {
    pub suite: String,
    pub runner: Option<&'static str>,
    /// Stored runs, and commits whose expected output stands in for a run.
    pub runs: usize,
    pub recorded_runs: usize,
    pub tests: usize,
    /// The runs in which a test changed.
    pub changes: usize,
    pub commits: usize,
    pub trained: bool,
    /// The changes that the model has not learned from.
    pub changes_since_training: usize,
    pub tests_with_own_models: usize,
    /// The flakiest first.
    pub flaky: Vec<FlakyTest>,
    #[serde(flatten)]
    pub check: Check,
    pub next: String,
}

#[derive(Debug, Serialize)]
pub struct FlakyTest {
    pub id: TestId,
    /// The share of its runs in which it gave both outcomes.
    pub score: f64,
    pub flaky_runs: usize,
    pub runs: usize,
}

impl Project {
    pub fn status(&self, progress: &dyn Progress) -> Result<Status> {
        let history = self.history(progress)?;
        let index = &history.index;
        let timeline = Timeline::new(index, &Env::new());
        let now = timeline.before(Some(&history.tip), None);
        let changes = || {
            timeline.steps[..now]
                .iter()
                .positions(|step| !step.changed.is_empty())
        };
        let checkpoint = self.latest_checkpoint();
        let flaky = timeline
            .flakiness()
            .into_iter()
            .map(|(test, (flaky_runs, runs))| FlakyTest {
                id: index.register.id(test).clone(),
                score: flaky_runs as f64 / runs as f64,
                flaky_runs,
                runs,
            });
        let snapshot_runs = self
            .suite
            .snapshot_pattern
            .as_ref()
            .map_or(0, |_| index.commit_count() - 1);
        let recorded_runs = index.run_count() - further_parts(&timeline);
        let mut status = Status {
            suite: self.suite.name.clone(),
            runner: history.finder.runner().map(|runner| runner.name()),
            runs: recorded_runs + snapshot_runs,
            recorded_runs,
            tests: timeline.tests(now, &index.catalogue).len(),
            changes: changes().count(),
            commits: index.commit_count(),
            trained: checkpoint.is_some(),
            changes_since_training: self.changes_since_training(
                &history,
                &timeline,
                checkpoint.as_ref(),
            ),
            tests_with_own_models: checkpoint
                .as_ref()
                .map_or(0, |saved| saved.blend.panel.tests()),
            flaky: flaky
                .sorted_by(|a, b| b.score.total_cmp(&a.score).then(a.id.cmp(&b.id)))
                .collect(),
            check: self.check(&history, &timeline, checkpoint.as_ref()),
            next: String::new(),
        };
        let catch = checkpoint
            .map(|saved| saved.blend.catch)
            .unwrap_or_default();
        let confidence = self.suite.confidence.unwrap_or_default();
        status.next = match status {
            Status { tests: 0, .. } => "No tests were found. `testcast run -- COMMAND` or `testcast record REPORT` learns them from a report, and `testcast init` looks for suites.".into(),
            Status { changes: 0, .. } => "No test has changed in a recorded run. `testcast predict --budget 10%` works already; `testcast run -- COMMAND` records runs, and `testcast backfill -- COMMAND` makes past ones.".into(),
            _ if status.changes_since_training * 10 > status.changes => "Run `testcast train`: there are changes that the model has not learned from.".into(),
            _ if catch.threshold(confidence).is_none() => format!("Keep recording runs. By default every test is selected, as {}.", catch.why_no_threshold(confidence)),
            _ => "Ready: `testcast predict` or `testcast run -- COMMAND` selects tests.".into(),
        };
        Ok(status)
    }
}

/// A plan's shards, their retries and the run that joins them are one run. This counts the rest.
fn further_parts(timeline: &Timeline) -> usize {
    let plans = timeline
        .all_runs()
        .iter()
        .filter_map(|run| run.plan.as_ref());
    let id =
        |plan: &String| Receipt::parse(plan).map_or_else(|| plan.clone(), |receipt| receipt.plan);
    plans.map(id).counts().values().map(|parts| parts - 1).sum()
}
