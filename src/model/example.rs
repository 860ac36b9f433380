//! Past changes, replayed: the evidence as it stood before each, for a sample of its tests.

use std::sync::OnceLock;

use itertools::Itertools;
use miette::Result;

use super::{
    Prior,
    replay::{Replay, Scene},
    trees::Table,
};
use crate::{
    evidence::Evidence,
    history::{AUDIT_SHARE, Catalogue, Piece, Reader, Step, TestNo, Timeline},
    progress::Progress,
};

/// The most steps with a changed test that are learned from.
const MAX_CHANGES: usize = 1200;
/// About this many steps that changed nothing are kept; each stands for those left out.
const QUIET_STEPS: usize = 200;

/// Tests sampled from a step. The unchanged ones place a changed test to within about 2%.
const CHANGED_SAMPLE: usize = 40;
const UNCHANGED_SAMPLE: usize = 250;

/// The part of those samples that trees are fitted on.
const CHANGED_FITTED: usize = 16;
const UNCHANGED_FITTED: usize = 40;
const QUIET_FITTED: usize = 14;

/// The weight of all unchanged tests of a step that changed some, and of one that changed none.
pub(super) const UNCHANGED_WEIGHT: f32 = 4.0;
const QUIET_WEIGHT: f32 = 1.0;

/// The weight of a lone flip that the next run takes back, which may be flakiness.
const TAKEN_BACK: f32 = 0.6;

/// The history to learn from.
#[derive(Clone, Copy)]
pub struct Lesson<'a> {
    pub timeline: &'a Timeline<'a>,
    /// The number of its steps that may be used.
    pub end: usize,
    /// The catalogue of any commit, to start from.
    pub catalogue: &'a Catalogue,
    pub reader: Reader<'a>,
}

#[derive(Default)]
pub struct Examples {
    pub(super) figures: Vec<String>,
    /// In the order in which their answers became known.
    pub(super) all: Vec<Example>,
}

pub(super) struct Example {
    pub step: usize,
    /// The step after which its answers were known.
    pub known_at: usize,
    /// The number of steps that it stands for.
    pub stands_for: f32,
    /// Whether it is known of every test whether it changed.
    pub is_full: bool,
    /// Whether what a selection missed here has come to light, in it or in the examples beside it.
    shows_misses: bool,
    /// Whether a selection had a say in what it shows.
    pub is_sifted: bool,
    /// The number of tests that there were, and of those that ran and did or did not change.
    pub suite_size: usize,
    pub changed_count: usize,
    pub unchanged_count: usize,
    /// The sample in random order, but for the changed tests, which come first.
    pub tests: Vec<TestNo>,
    /// For each sampled changed test, how surely the change moved it.
    pub certainty: Vec<f32>,
    /// For each of those, its part of the change. Every change counts the same.
    pub parts: Vec<f32>,
    /// A row of figures for each sampled test.
    pub values: Vec<f32>,
}

impl Lesson<'_> {
    /// The steps for which it is known whether tests changed.
    pub fn steps_with_results(&self) -> Vec<usize> {
        let has_results = |step: &Step| {
            let is_commit = self.reader.snapshots && step.is_on_mainline();
            step.base.is_some() && (is_commit || !step.runs.is_empty())
        };
        self.timeline.steps[..self.end]
            .iter()
            .positions(has_results)
            .collect()
    }

    /// The examples that this history gives, and those that git alone would have on a first day.
    pub fn examples_for_prior(
        &self,
        prior: &Prior,
        progress: &dyn Progress,
    ) -> Result<[Examples; 2]> {
        let blamed = self.blamed(prior, progress)?;
        Ok([
            self.examples(&blamed, false, progress)?,
            self.examples(&blamed, true, progress)?,
        ])
    }

    /// The changes and answers are those of `blamed`. With `day_one`, the evidence is what git
    /// alone gives: no results and no expected output.
    pub(super) fn examples(
        &self,
        blamed: &Timeline,
        day_one: bool,
        progress: &dyn Progress,
    ) -> Result<Examples> {
        let without_results = day_one.then(|| self.timeline.without_results());
        let known = without_results.as_ref().unwrap_or(self.timeline);
        let lesson = Lesson {
            timeline: blamed,
            ..*self
        };
        let replay = Replay {
            lesson,
            known,
            evidence: Evidence::new(known, self.reader.snapshots && !day_one),
        };
        let (steps, quiet_stands_for) = lesson.choose();
        progress.stage("Replaying changes", steps.len());
        let figures = OnceLock::new();
        let examples = replay.each(&steps, progress, |scene| {
            lesson.example(scene, quiet_stands_for, day_one, &figures)
        })?;
        let examples = examples.into_iter().flatten();
        Ok(Examples {
            figures: figures.into_inner().unwrap_or_default(),
            all: examples.sorted_by_key(|example| example.known_at).collect(),
        })
    }

    /// The steps to replay, and the number that each stands for if it changed no test.
    fn choose(&self) -> (Vec<usize>, f32) {
        let steps = &self.timeline.steps;
        let mut usable = self.steps_with_results();
        // Where the whole diff is ignored, there is nothing to learn the cause from.
        usable.retain(|&at| steps[at].digest.file_count > 0);
        let (changes, mut quiet): (Vec<_>, Vec<_>) = usable
            .into_iter()
            .partition(|&at| !steps[at].changed.is_empty());
        let changes = &changes[changes.len().saturating_sub(MAX_CHANGES)..];
        if changes.len() == MAX_CHANGES {
            quiet.retain(|&at| at > changes[0]);
        }
        let every = quiet.len().div_ceil(QUIET_STEPS).max(1);
        let quiet = quiet.into_iter().step_by(every);
        (changes.iter().copied().merge(quiet).collect(), every as f32)
    }

    fn example(
        &self,
        scene: Scene,
        quiet_stands_for: f32,
        day_one: bool,
        figures: &OnceLock<Vec<String>>,
    ) -> Option<Example> {
        let Scene {
            at,
            step,
            ref tests,
            ..
        } = scene;
        let by_snapshots = self.reader.snapshots && step.is_on_mainline();
        let ran = |&(test, pieces): &(TestNo, &[Piece])| {
            by_snapshots && pieces.iter().any(|piece| piece.is_expected_output)
                || step.runs.iter().any(|run| run.ran.contains(test))
        };
        let (mut changed, mut unchanged): (Vec<_>, Vec<_>) = (tests.iter().positions(ran))
            .filter(|&row| step.has_changed(tests[row].0) || !step.has_edited(tests[row].0))
            .partition(|&row| step.has_changed(tests[row].0));
        let (changed_count, unchanged_count) = (changed.len(), unchanged.len());
        if unchanged.is_empty() {
            return None;
        }
        let mut random = fastrand::Rng::with_seed(step.digest.fingerprint());
        for (rows, size) in [
            (&mut changed, CHANGED_SAMPLE),
            (&mut unchanged, UNCHANGED_SAMPLE),
        ] {
            random.shuffle(rows);
            rows.truncate(size);
        }
        let rows = [&changed[..], &unchanged].concat();

        let (names, values) = match day_one {
            true => figures_without_expected_output(&scene, &rows),
            false => scene.figures(&rows),
        };
        figures.get_or_init(|| names);
        let is_full = by_snapshots || step.has_full_run();
        let changed = changed.iter().map(|&row| tests[row].0);
        // Where no full run shows the misses, each that the audit found stands for many.
        let is_audited = |test| !is_full && step.runs.iter().any(|run| run.audited.contains(test));
        let count = |test| {
            if is_audited(test) {
                AUDIT_SHARE.recip() as f32
            } else {
                1.0
            }
        };
        let total: f32 = changed.clone().map(count).sum();
        Some(Example {
            step: at,
            known_at: step.settled.max(self.after_lone_flip(at)).unwrap_or(at),
            stands_for: if step.changed.is_empty() {
                quiet_stands_for
            } else {
                1.0
            },
            is_full,
            shows_misses: is_full || step.settled.is_some(),
            is_sifted: !by_snapshots && self.timeline.is_sifted(at),
            suite_size: tests.len(),
            changed_count,
            unchanged_count,
            tests: rows.iter().map(|&row| tests[row].0).collect(),
            certainty: changed
                .clone()
                .map(|test| self.certainty(at, test))
                .collect(),
            parts: changed.map(|test| count(test) / total).collect(),
            values,
        })
    }

    /// For a step that flipped a single test, the next step with a run on the mainline.
    fn after_lone_flip(&self, at: usize) -> Option<usize> {
        let steps = &self.timeline.steps[..self.end];
        let has_run = |step: &Step| step.began_failing.is_some();
        let is_lone_flip = has_run(&steps[at]) && steps[at].changed.len() == 1;
        is_lone_flip.then(|| (at + 1..steps.len()).find(|&next| has_run(&steps[next])))?
    }

    fn certainty(&self, at: usize, test: TestNo) -> f32 {
        let changed = |step: usize| &self.timeline.steps[step].changed[..];
        let flips_back = |next| matches!(changed(next), [only] if only.test == test);
        let is_taken_back = self.after_lone_flip(at).is_some_and(flips_back);
        let label = changed(at).iter().find(|label| label.test == test);
        label.map_or(0.0, |label| label.weight) * if is_taken_back { TAKEN_BACK } else { 1.0 }
    }
}

fn figures_without_expected_output(scene: &Scene, rows: &[usize]) -> (Vec<String>, Vec<f32>) {
    let is_input = |piece: &&Piece| !piece.is_expected_output;
    let inputs = scene
        .tests
        .iter()
        .map(|(_, pieces)| pieces.iter().filter(is_input).cloned().collect_vec());
    let inputs = inputs.collect_vec();
    let tests = scene.tests.iter().zip(&inputs);
    let tests = tests
        .map(|(&(test, _), inputs)| (test, &inputs[..]))
        .collect();
    Scene { tests, ..*scene }.figures(rows)
}

impl Example {
    /// The number of sampled tests that changed.
    pub fn changed(&self) -> usize {
        self.certainty.len()
    }

    /// Whether it may be counted in a catch rate. Selected runs alone would show only catches.
    pub fn is_telling(&self) -> bool {
        self.shows_misses && self.changed() > 0
    }

    /// The number of tests that a place is a share of. Those that a selection left out came last.
    pub fn ranked(&self) -> f32 {
        match self.is_full {
            true => (self.changed_count + self.unchanged_count) as f32,
            false => self.suite_size as f32,
        }
    }

    /// The number of tests that a sampled row stands for.
    pub fn row_weight(&self, row: usize) -> f32 {
        match row < self.changed() {
            true => self.changed_count as f32 / self.changed() as f32,
            false => self.unchanged_count as f32 / (self.tests.len() - self.changed()) as f32,
        }
    }

    /// The rows to fit on, with their weights. A mass failure weighs at most twice a single one, so
    /// that it does not drown the rest.
    pub fn fitted_rows(&self) -> impl Iterator<Item = (usize, f32)> {
        let changed = self.changed().min(CHANGED_FITTED);
        let (limit, weight) = match changed {
            0 => (QUIET_FITTED, QUIET_WEIGHT * self.stands_for),
            _ => (UNCHANGED_FITTED, UNCHANGED_WEIGHT),
        };
        let share_run = if self.is_full {
            1.0
        } else {
            self.unchanged_count as f32 / self.suite_size as f32
        };
        let unchanged = (self.changed()..self.tests.len()).take(limit);
        let each_unchanged = weight * share_run / unchanged.len() as f32;
        let each_changed = (changed.min(4) as f32).sqrt() / changed as f32;
        let changed = (0..changed).map(move |row| (row, self.certainty[row] * each_changed));
        changed.chain(unchanged.map(move |row| (row, each_unchanged)))
    }

    pub fn add_to(&self, table: &mut Table, scale: f32) {
        let width = self.values.len() / self.tests.len();
        for (row, weight) in self.fitted_rows() {
            table.values.extend(&self.values[row * width..][..width]);
            table.labels.push(f32::from(row < self.changed()));
            table.weights.push(weight * scale);
        }
    }
}

impl Examples {
    /// The number of examples in which a test changed.
    pub fn changes(&self) -> usize {
        count_changes(&self.all)
    }
}

pub(super) fn count_changes(examples: &[Example]) -> usize {
    examples
        .iter()
        .filter(|example| example.changed() > 0)
        .count()
}
