//! The suite's tests, the most changeable first.

use std::cmp::Reverse;

use miette::Result;
use serde::Serialize;

use super::{Page, Search};
use crate::{
    history::{Env, Timeline},
    id::TestId,
    progress::Silent,
    project::Project,
};

#[derive(Debug, Serialize)]
pub struct TestRow {
    pub id: TestId,
    /// The steps of history in which it changed, and those in which it was flaky.
    pub changes: usize,
    pub flaky_runs: usize,
    pub seconds: Option<f32>,
    pub has_models: bool,
}

impl Project {
    pub fn browse_tests(&self, search: &Search) -> Result<Page<TestRow>> {
        let (history, checkpoint) =
            rayon::join(|| self.history(&Silent), || self.latest_checkpoint());
        let history = history?;
        let timeline = Timeline::new(&history.index, &Env::new());
        let register = timeline.register;
        let (mut changes, mut flaky) = (vec![0; register.len()], vec![0; register.len()]);
        for step in &timeline.steps {
            for label in &step.changed {
                changes[label.test as usize] += usize::from(!step.flaky.contains(label.test));
            }
            step.flaky.iter().for_each(|test| flaky[test as usize] += 1);
        }

        let now = timeline.before(Some(&history.tip), None);
        let matches = search.matcher();
        let panel = checkpoint.as_ref().map(|saved| &saved.blend.panel);
        let tests = timeline.tests(now, &history.index.catalogue).into_iter();
        let mut rows: Vec<_> = tests
            .map(|(test, _)| (test, register.id(test)))
            .filter(|(_, id)| matches(id.as_str()))
            .map(|(test, id)| TestRow {
                id: id.clone(),
                changes: changes[test as usize],
                flaky_runs: flaky[test as usize],
                seconds: register.seconds(test),
                has_models: panel.is_some_and(|panel| panel.models(id.as_str()).is_some()),
            })
            .collect();
        rows.sort_by(|a, b| (Reverse(a.changes), &a.id).cmp(&(Reverse(b.changes), &b.id)));
        Ok(search.page_of(rows))
    }
}
