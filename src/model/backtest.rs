//! How each model would have done on the latest changes, fitted only on those before them.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    Blend, Examples, Lesson,
    blend::HeldOut,
    catch::{FEWEST_CHANGES, Place},
    example::Example,
};
use crate::{
    config::Confidence,
    id::{CommitId, TestId},
};

/// The shares of the suite at which curves are read, in percent.
const SHARES: [f32; 13] = [1., 2., 3., 5., 7., 10., 15., 20., 30., 40., 50., 75., 100.];
const WORST_MISSES: usize = 10;

/// A history with enough changes may still have had hardly any of late.
const FEWEST_TESTED: usize = 10;

/// The upper ends of the calibration plot's bins.
const BINS: [f64; 9] = [0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 1.0];

/// Every share is in percent, and every change with a changed test counts the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Backtest {
    /// The changes with a changed test that were learned from, and those that were tested on.
    pub learned_from: usize,
    pub tested_on: usize,
    /// The blend first. Empty if there was nothing to test on.
    pub models: Vec<Figures>,
    /// What the blend's cut at the default confidence caught, and the share of tests that it ran.
    pub caught: f32,
    pub run: f32,
    pub calibration: Vec<Bin>,
    pub worst_misses: Vec<Miss>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figures {
    pub model: String,
    /// Changed tests outside the top tenth of the ranking.
    pub missed: f32,
    /// Changes with no changed test in the top tenth.
    pub escaped: f32,
    /// 100 less the mean place of a changed test.
    pub apfd: f32,
    /// The share of tests to run to catch 95%, with one threshold chosen in hindsight.
    pub run_for_95: f32,
    /// Pairs of (run, caught).
    pub curve: Vec<(f32, f32)>,
}

/// Tests that got about the same probability. Here shares are from 0 to 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bin {
    pub predicted: f64,
    pub observed: f64,
    pub tests: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Miss {
    pub commit: Option<CommitId>,
    pub test: TestId,
    /// The share of the suite that was ranked before it.
    pub place: f32,
}

/// An example, the blend that was in use at its time, and some model's scores.
struct Trial<'a> {
    example: &'a Example,
    blend: &'a Blend,
    scores: Vec<f32>,
}

impl Backtest {
    pub(super) fn new(
        spans: Vec<(&Blend, &[HeldOut])>,
        examples: &Examples,
        lesson: Lesson,
    ) -> Self {
        let trials = |scores: &dyn Fn(&Blend, &HeldOut) -> Vec<f32>| {
            let held = spans
                .iter()
                .flat_map(|&(blend, span)| span.iter().map(move |held| (blend, held)));
            let fair = held.filter(|(_, held)| held.example.is_full || held.example.is_telling());
            fair.map(|(blend, held)| Trial {
                example: held.example,
                blend,
                scores: scores(blend, held),
            })
            .collect_vec()
        };
        let rate = examples
            .figures
            .iter()
            .position(|name| name == "record.changed.rate")
            .unwrap_or_default();
        let frequent = |held: &HeldOut| {
            held.example
                .values
                .iter()
                .skip(rate)
                .step_by(examples.figures.len())
                .copied()
                .collect()
        };
        let blend = trials(&|blend, held| held.scores.blended(blend.weights));
        let others = [
            ("pooled", trials(&|_, held| held.scores.pooled.clone())),
            ("prior", trials(&|_, held| held.scores.prior.clone())),
            ("per-test", trials(&|_, held| held.scores.per_test.clone())),
            ("frequent", trials(&|_, held| frequent(held))),
        ];
        let models = [("blend", &blend)]
            .into_iter()
            .chain(others.iter().map(|(name, trials)| (*name, trials)));

        let tested_on = blend
            .iter()
            .filter(|trial| trial.example.changed() > 0)
            .count();
        let (caught, run) = selected_shares(&blend);
        Self {
            learned_from: examples.changes(),
            tested_on,
            models: models
                .filter(|_| tested_on > 0)
                .map(|(name, trials)| Figures::of(name, trials))
                .collect(),
            caught,
            run,
            calibration: calibration(&blend),
            worst_misses: worst_misses(&blend, lesson),
        }
    }

    /// Whether the figures rest on enough changes to be shown as rates.
    pub fn has_rates(&self) -> bool {
        self.learned_from >= FEWEST_CHANGES && self.tested_on >= FEWEST_TESTED
    }

    /// The result in two sentences.
    pub fn headline(&self) -> String {
        let Self {
            learned_from,
            tested_on,
            caught,
            run,
            ..
        } = self;
        let Some(blend) = self.models.first().filter(|_| self.has_rates()) else {
            let lack = match *learned_from < FEWEST_CHANGES {
                true => {
                    format!(
                        "{FEWEST_CHANGES} with a changed test, and the models learned from {learned_from}"
                    )
                }
                false => format!(
                    "{FEWEST_TESTED} recent ones, and the models learned from {tested_on}, of {learned_from} in all"
                ),
            };
            return format!(
                "Too few changes for a catch rate: it takes {lack}. Record more runs, or make past ones with `testcast backfill -- COMMAND`."
            );
        };
        format!(
            "Learned from {learned_from} changes. On the latest {tested_on}, a tenth of the tests caught {:.1}% of \
             the changed ones; a confidence of {} ran {run:.1}% and caught {caught:.1}%.",
            100.0 - blend.missed,
            Confidence::default().share(),
        )
    }
}

impl Figures {
    fn of(model: &str, trials: &[Trial]) -> Self {
        let places = trials.iter().map(|trial| trial.places().collect_vec());
        let places = places.filter(|places| !places.is_empty()).collect_vec();
        let each_change = |figure: &dyn Fn(&[Place]) -> f32| {
            100.0 * mean(places.iter().map(|places| figure(places)))
        };
        let each_test = |figure: &dyn Fn(Place) -> f32| {
            each_change(&|places| mean(places.iter().copied().map(figure)))
        };
        let caught = |share: f32| each_test(&|place| place.chance_within(share / 100.0));
        Self {
            model: model.to_owned(),
            missed: 100.0 - caught(10.0),
            escaped: each_change(&|places| {
                places
                    .iter()
                    .map(|place| 1.0 - place.chance_within(0.1))
                    .product()
            }),
            apfd: each_test(&|place| 1.0 - place.middle()),
            run_for_95: run_for_95(trials),
            curve: SHARES.iter().map(|&share| (share, caught(share))).collect(),
        }
    }
}

impl Trial<'_> {
    fn places(&self) -> impl Iterator<Item = Place> {
        Place::of_changed(self.example, &self.scores)
    }

    /// Each row's score, its part of its change's changed tests, and its part of the work.
    fn rows(&self) -> impl Iterator<Item = (f32, f64, f64)> {
        let example = self.example;
        let all = example.ranked();
        self.scores.iter().enumerate().map(move |(row, &score)| {
            let gain = example.parts.get(row).map_or(0.0, |&part| part.into());
            (
                score,
                gain,
                f64::from(example.stands_for * example.row_weight(row) / all),
            )
        })
    }
}

/// The shares caught and run, in percent, of rows that say whether they are selected.
fn shares(rows: impl Iterator<Item = (bool, f64, f64)>) -> (f32, f32) {
    let (mut selected, mut all) = ([0.0; 2], [f64::MIN_POSITIVE; 2]);
    for (is_selected, gain, cost) in rows {
        all = [all[0] + gain, all[1] + cost];
        if is_selected {
            selected = [selected[0] + gain, selected[1] + cost];
        }
    }
    [0, 1]
        .map(|part| (100.0 * selected[part] / all[part]) as f32)
        .into()
}

fn selected_shares(trials: &[Trial]) -> (f32, f32) {
    shares(trials.iter().flat_map(|trial| {
        let threshold = trial.blend.catch.threshold(Confidence::default());
        let is_selected = move |score| threshold.is_none_or(|threshold| score >= threshold);
        trial
            .rows()
            .map(move |(score, gain, cost)| (is_selected(score), gain, cost))
    }))
}

fn run_for_95(trials: &[Trial]) -> f32 {
    let rows = || trials.iter().flat_map(Trial::rows);
    let changed = rows()
        .filter(|row| row.1 > 0.0)
        .sorted_by(|a, b| a.0.total_cmp(&b.0))
        .collect_vec();
    let mut allowed = 0.05 * changed.iter().map(|row| row.1).sum::<f64>();
    let lowest = changed.iter().find(|row| {
        allowed -= row.1;
        allowed < 0.0
    });
    let threshold = lowest.map_or(f32::NEG_INFINITY, |row| row.0);
    shares(rows().map(|(score, gain, cost)| (score >= threshold, gain, cost))).1
}

fn calibration(trials: &[Trial]) -> Vec<Bin> {
    let mut sums = [[0.0; 3]; BINS.len()];
    for Trial {
        example,
        blend,
        scores,
    } in trials
    {
        for (row, &score) in scores.iter().enumerate() {
            let predicted = blend.probability(score, example.suite_size);
            let tests = f64::from(example.row_weight(row) * example.stands_for);
            let bin = &mut sums[BINS.partition_point(|&end| end < predicted)];
            let parts = [predicted, f64::from(row < example.changed()), 1.0];
            bin.iter_mut()
                .zip(parts)
                .for_each(|(sum, part)| *sum += part * tests);
        }
    }
    let bins = sums.into_iter().filter(|&[.., tests]| tests > 0.0);
    bins.map(|[predicted, observed, tests]| Bin {
        predicted: predicted / tests,
        observed: observed / tests,
        tests: tests.round(),
    })
    .collect()
}

/// The changes whose best placed changed test came latest.
fn worst_misses(trials: &[Trial], Lesson { timeline, .. }: Lesson) -> Vec<Miss> {
    let misses = trials.iter().filter_map(|trial| {
        let places = trial.places().map(Place::middle).zip(&trial.example.tests);
        let (place, &test) = places.min_by(|a, b| a.0.total_cmp(&b.0))?;
        (place >= 0.1).then(|| Miss {
            commit: timeline.steps[trial.example.step].commit.cloned(),
            test: timeline.register.id(test).clone(),
            place: 100.0 * place,
        })
    });
    misses
        .k_largest_by(WORST_MISSES, |a, b| a.place.total_cmp(&b.place))
        .collect()
}

fn mean(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = values.len() as f32;
    values.sum::<f32>() / count
}
