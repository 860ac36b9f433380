//! The per-test models of a whole suite.

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;
use roaring::{MultiOps, RoaringBitmap};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{
    Lesson,
    per_test::{Assessment, Counts, TestModels, Votes, assess},
};
use crate::{
    history::{Counter, Digest, TestNo},
    id::TestId,
};

/// The most distinct pasts that get models. Those with the most changes come first.
const MAX_MODELS: usize = 3000;

/// These models have no notion of time, so what a test did long ago would count as much as today.
const MAX_ROWS: usize = 2400;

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

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Rows {
    changed: Vec<u32>,
    not_run: Vec<u32>,
}

impl Rows {
    /// Those in a window, counted from its start.
    fn within(&self, window: &Range<usize>) -> Self {
        let cut = |rows: &[u32]| {
            let inside = rows.iter().filter(|&&row| window.contains(&(row as usize)));
            inside.map(|row| row - window.start as u32).collect()
        };
        Self {
            changed: cut(&self.changed),
            not_run: cut(&self.not_run),
        }
    }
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
        let window = self.window(end);
        let counts = self.counts(&window);
        let pasts = self
            .pasts
            .iter()
            .map(|(&test, rows)| (rows.within(&window), test));
        let most_changed = |(a, _): &(Rows, _), (b, _): &(Rows, _)| {
            (b.changed.len(), a).cmp(&(a.changed.len(), b))
        };
        let alike = pasts
            .into_group_map()
            .into_iter()
            .k_smallest_by(MAX_MODELS, most_changed);
        let fitted: Vec<_> = (alike.collect_vec().into_par_iter())
            .filter_map(|(rows, tests)| {
                Some((
                    TestModels::fit(&counts, &rows.changed, &rows.not_run, k)?,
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
        let window = self.window(self.lesson.end);
        let rows = self.pasts.get(&test)?.within(&window);
        assess(&self.counts(&window), &rows.changed, &rows.not_run, k)
    }

    /// The latest rows before step `end`.
    fn window(&self, end: usize) -> Range<usize> {
        let end = self.steps.partition_point(|&step| step < end);
        end.saturating_sub(MAX_ROWS)..end
    }

    fn counts(&self, window: &Range<usize>) -> Counts {
        Counts::new(self.steps[window.clone()].iter().map(|&step| {
            let counters = self.lesson.timeline.steps[step].digest.counters.iter();
            counters
                .map(|&(Counter(column), count)| (column, capped(count)))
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
        Some(self.models(test)?.votes_on(digest))
    }
}

impl TestModels {
    pub fn votes_on(&self, digest: &Digest) -> Votes {
        self.votes(|column| capped(digest.count(Counter(column))))
    }
}

/// Chi-squared grows with the counts, and would otherwise pick whichever file had one huge edit.
fn capped(count: u32) -> f32 {
    count.min(3) as f32
}
