//! The per-test models of a whole suite.

use std::cmp::Reverse;

use itertools::Itertools;
use rayon::prelude::*;
use roaring::{MultiOps, RoaringBitmap};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{
    Lesson,
    per_test::{Assessment, Counts, TestModels, Votes, assess_without},
};
use crate::{
    history::{Counter, Digest, TestNo},
    id::TestId,
};

/// The most distinct pasts that get models. Those with the most changes come first.
const MAX_MODELS: usize = 3000;

/// Tests with the same past share their models.
#[derive(Default, Serialize, Deserialize)]
pub struct Panel {
    models: Vec<TestModels>,
    seats: FxHashMap<TestId, usize>,
}

/// What the per-test models learn from: a row for each step with results.
pub struct Syllabus<'a> {
    lesson: Lesson<'a>,
    steps: Vec<usize>,
    /// Of the tests that ever changed.
    pasts: FxHashMap<TestNo, Rows>,
}

#[derive(Default)]
struct Rows {
    changed: Vec<u32>,
    not_run: Vec<u32>,
}

impl<'a> Syllabus<'a> {
    pub fn new(lesson: Lesson<'a>) -> Self {
        let steps = lesson.steps_with_results();
        let rows = || (0..).zip(steps.iter().map(|&at| &lesson.timeline.steps[at]));
        let mut pasts = FxHashMap::<TestNo, Rows>::default();
        for (row, step) in rows() {
            for label in &step.changed {
                pasts.entry(label.test).or_default().changed.push(row);
            }
        }
        let tests: RoaringBitmap = pasts.keys().collect();
        for (row, step) in
            rows().filter(|(_, step)| !(lesson.reader.snapshots && step.is_on_mainline()))
        {
            for test in &tests - step.runs.iter().map(|run| &run.ran).union() {
                pasts.entry(test).or_default().not_run.push(row);
            }
        }
        Self {
            lesson,
            steps,
            pasts,
        }
    }

    /// Fits on the steps before `end`.
    pub fn fit(&self, end: usize, k: usize) -> Panel {
        let row_count = self.steps.partition_point(|&step| step < end);
        let counts = self.counts(row_count);
        let before = |rows: &[u32]| rows.partition_point(|&row| (row as usize) < row_count);
        let alike = (self.pasts.iter())
            .map(|(&test, Rows { changed, not_run })| {
                (
                    (&changed[..before(changed)], &not_run[..before(not_run)]),
                    test,
                )
            })
            .into_group_map();
        let pasts = alike
            .into_iter()
            .k_smallest_by_key(MAX_MODELS, |&(past, _)| (Reverse(past.0.len()), past));
        let fitted: Vec<_> = (pasts.collect_vec().into_par_iter())
            .filter_map(|((changed, not_run), tests)| {
                Some((
                    TestModels::fit_without(&counts, changed, not_run, k)?,
                    tests,
                ))
            })
            .collect();
        let mut panel = Panel::default();
        for (models, tests) in fitted {
            let ids = tests
                .into_iter()
                .map(|test| self.lesson.timeline.register.id(test).clone());
            panel.seats.extend(ids.map(|id| (id, panel.models.len())));
            panel.models.push(models);
        }
        panel
    }

    /// How each of a test's models does on later steps than it is fitted on.
    pub fn assess(&self, test: TestNo, k: usize) -> Option<[Assessment; 7]> {
        let Rows { changed, not_run } = self.pasts.get(&test)?;
        assess_without(&self.counts(self.steps.len()), changed, not_run, k)
    }

    fn counts(&self, row_count: usize) -> Counts {
        Counts::new(self.steps[..row_count].iter().map(|&step| {
            let counters = self.lesson.timeline.steps[step].digest.counters.iter();
            counters
                .map(|&(Counter(column), count)| (column, count as f32))
                .collect()
        }))
    }
}

impl Panel {
    /// The number of tests that have models.
    pub fn tests(&self) -> usize {
        self.seats.len()
    }

    /// `None` for a test with too little history.
    pub fn models(&self, test: &str) -> Option<&TestModels> {
        self.seats.get(test).map(|&seat| &self.models[seat])
    }

    pub fn votes(&self, test: &str, digest: &Digest) -> Option<Votes> {
        Some(
            self.models(test)?
                .votes(|column| digest.count(Counter(column)) as f32),
        )
    }
}
