//! The timeline's steps, with each file and test under the first name that it had.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::history::{
    TestNo, Timeline,
    terms::{Bag, Term},
};

/// The two ways in which a step points at a test. An edit is the weaker evidence.
#[derive(Clone, Copy, PartialEq)]
pub enum Move {
    Changed,
    Edited,
}

impl Move {
    pub const BOTH: [Self; 2] = [Self::Changed, Self::Edited];

    pub fn name(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Edited => "edited",
        }
    }
}

pub struct Past {
    pub steps: Vec<PastStep>,
    files: Aliases<Term>,
    tests: Aliases<TestNo>,
}

pub struct PastStep {
    pub files: Bag,
    has_results: bool,
    changed: Moved,
    edited: Moved,
}

/// The tests that moved in a step, each with its share of the blame.
pub struct Moved(Vec<(TestNo, f32)>);

impl Moved {
    fn new(labels: impl Iterator<Item = (TestNo, f32)>) -> Self {
        let mut labels: Vec<_> = labels.collect();
        // A renamed test comes under both of its names.
        labels.sort_by_key(|&(test, _)| test);
        labels.dedup_by_key(|&mut (test, _)| test);
        // A step that moves hundreds of tests says little about each.
        let softness = (labels.len() as f32 / 3.0).max(1.0).sqrt();
        labels
            .iter_mut()
            .for_each(|(_, weight)| *weight /= softness);
        Self(labels)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, test: TestNo) -> bool {
        self.0
            .binary_search_by_key(&test, |&(test, _)| test)
            .is_ok()
    }

    pub fn shares(&self) -> impl Iterator<Item = (TestNo, f32)> + '_ {
        self.0.iter().copied()
    }
}

impl PastStep {
    pub fn moved(&self, how: Move) -> &Moved {
        match how {
            Move::Changed => &self.changed,
            Move::Edited => &self.edited,
        }
    }

    /// Whether it would be known, had a test moved that way.
    pub fn shows(&self, how: Move) -> bool {
        self.has_results || how == Move::Edited
    }
}

impl Past {
    pub fn new(timeline: &Timeline, snapshots: bool) -> Self {
        let (mut files, mut tests) = (Aliases::default(), Aliases::default());
        let mut steps = Vec::with_capacity(timeline.steps.len());
        for (at, step) in timeline.steps.iter().enumerate() {
            files.add(&step.digest.renames, at);
            tests.add(step.renamed, at);
            let first = |test| tests.first(test, at + 1);
            steps.push(PastStep {
                files: step
                    .digest
                    .files
                    .iter()
                    .map(|(file, count)| (files.first(file, at + 1), count))
                    .collect(),
                has_results: snapshots || !step.runs.is_empty(),
                changed: Moved::new(
                    step.changed
                        .iter()
                        .map(|label| (first(label.test), label.weight)),
                ),
                edited: Moved::new(step.edited.iter().map(|&test| (first(test), 1.0))),
            });
        }
        Self {
            steps,
            files,
            tests,
        }
    }

    pub fn first_path(&self, file: Term, now: usize) -> Term {
        self.files.first(file, now)
    }

    pub fn first_number(&self, test: TestNo, now: usize) -> TestNo {
        self.tests.first(test, now)
    }
}

/// For each name that was given by renaming: the step that gave it, and the first name.
struct Aliases<T>(FxHashMap<T, (usize, T)>);

impl<T> Default for Aliases<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Copy + Eq + Hash> Aliases<T> {
    fn add(&mut self, renames: &[(T, T)], step: usize) {
        for &(old, new) in renames {
            let first = self.first(old, step);
            self.0.entry(new).or_insert((step, first));
        }
    }

    fn first(&self, name: T, now: usize) -> T {
        let alias = self.0.get(&name).filter(|&&(step, _)| step < now);
        alias.map_or(name, |&(_, first)| first)
    }
}
