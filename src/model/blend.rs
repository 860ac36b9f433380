//! The prior, the pooled model and the per-test votes, each with the weight that it has earned.

use itertools::iproduct;
use serde::{Deserialize, Serialize};

use super::{
    Catch, Panel, Prior,
    calibration::{self, Sigmoid},
    catch::FEWEST_CHANGES,
    example::{Example, UNCHANGED_WEIGHT},
    trees::Trees,
};
use crate::{evidence::Sheet, history::Digest, id::TestId};

/// The log loss that it costs to stray from the default weights by 1.
const BELIEF: f32 = 20.0;

/// The examples that weights and probabilities are fitted on, at most.
const LATEST: usize = 500;

/// Without a project's own history, only the prior speaks and nothing is promised.
#[derive(Serialize, Deserialize)]
pub struct Blend {
    pub(super) pooled: Option<Trees>,
    pub panel: Panel,
    pub weights: Weights,
    odds: Sigmoid,
    /// What the blend has caught, and what the pooled model alone has.
    pub catch: Catch,
    pub pooled_catch: Catch,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weights {
    /// The pooled model has the rest.
    pub prior: f32,
    pub per_test: f32,
}

/// What each model makes of the tests of one change.
pub struct Scores {
    pub prior: Vec<f32>,
    /// The prior's, until the project has a pooled model.
    pub pooled: Vec<f32>,
    /// The mean vote, or 0 for a test with too little history.
    pub per_test: Vec<f32>,
}

/// An example, scored by models that were fitted before it.
pub(super) struct HeldOut<'a> {
    pub example: &'a Example,
    pub scores: Scores,
}

impl Default for Blend {
    fn default() -> Self {
        Self {
            pooled: None,
            panel: Panel::default(),
            weights: Weights::DEFAULT,
            // Undoes the weights of the examples, in which a changed test counts about a half.
            odds: Sigmoid {
                slope: 1.0,
                intercept: (2.0 * UNCHANGED_WEIGHT).ln(),
            },
            catch: Catch::default(),
            pooled_catch: Catch::default(),
        }
    }
}

impl Blend {
    pub(super) fn new(pooled: Option<Trees>, panel: Panel, held_out: &[HeldOut]) -> Self {
        // The oldest examples had only the prior to score them, and say less of the blend.
        let pooled_from = held_out.partition_point(|held| held.scores.pooled == held.scores.prior);
        let telling = held_out[pooled_from..]
            .iter()
            .filter(|held| held.example.is_telling());
        let from = if telling.count() >= FEWEST_CHANGES {
            pooled_from
        } else {
            0
        };
        let latest = &held_out[held_out.len().saturating_sub(LATEST).max(from)..];
        let weights = Weights::earned(latest);
        let catch_of = |scores: &dyn Fn(&Scores) -> Vec<f32>| {
            let scored = held_out
                .iter()
                .map(|held| (held.example, scores(&held.scores)));
            Catch::new(scored, from)
        };
        let catch = catch_of(&|scores| scores.blended(weights));
        Self {
            pooled,
            panel,
            weights,
            odds: match catch.changes() < FEWEST_CHANGES {
                true => Self::default().odds,
                false => fit_odds(latest, weights),
            },
            catch,
            pooled_catch: catch_of(&|scores| scores.pooled.clone()),
        }
    }

    /// Scores the tests that are the sheet's rows.
    pub fn scores<'a>(
        &self,
        prior: &Prior,
        sheet: &Sheet,
        digest: &Digest,
        tests: impl Iterator<Item = &'a TestId>,
    ) -> Scores {
        Scores::new(
            prior,
            self.pooled.as_ref(),
            |trees| trees.score_sheet(sheet),
            self.panel.means(tests, digest),
        )
    }

    /// The chance that a test with this score changes, in a suite of that size.
    pub fn probability(&self, score: f32, suite_size: usize) -> f64 {
        self.odds.probability(odds_of_one(score, suite_size))
    }
}

impl Panel {
    pub(super) fn means<'a>(
        &self,
        tests: impl Iterator<Item = &'a TestId>,
        digest: &Digest,
    ) -> Vec<f32> {
        let mean = |test: &TestId| {
            self.votes(test.as_str(), digest)
                .map_or(0.0, |votes| votes.mean())
        };
        tests.map(mean).collect()
    }
}

impl Scores {
    pub(super) fn new(
        prior: &Prior,
        pooled: Option<&Trees>,
        score: impl Fn(&Trees) -> Vec<f32>,
        per_test: Vec<f32>,
    ) -> Self {
        let prior = score(&prior.0);
        Self {
            pooled: pooled.map_or_else(|| prior.clone(), score),
            prior,
            per_test,
        }
    }

    pub fn blended(&self, weights: Weights) -> Vec<f32> {
        (0..self.prior.len())
            .map(|row| self.blend(row, weights))
            .collect()
    }

    fn blend(&self, row: usize, weights: Weights) -> f32 {
        // On the scale of log odds, and 0 for a test without models.
        let votes = (100.0 * self.per_test[row]).ln_1p();
        weights.prior * self.prior[row]
            + (1.0 - weights.prior) * self.pooled[row]
            + weights.per_test * votes
    }
}

impl Weights {
    const DEFAULT: Self = Self {
        prior: 0.25,
        per_test: 0.0,
    };

    /// The weights with the least log loss, drawn towards the default.
    fn earned(held_out: &[HeldOut]) -> Self {
        let loss = |weights: Self| {
            let distance = (weights.prior - Self::DEFAULT.prior).powi(2) + weights.per_test.powi(2);
            let losses = held_out.iter().flat_map(|HeldOut { example, scores }| {
                example.fitted_rows().map(move |(row, weight)| {
                    let score = scores.blend(row, weights);
                    let wrongness = if row < example.changed() {
                        -score
                    } else {
                        score
                    };
                    weight * wrongness.exp().ln_1p()
                })
            });
            losses.sum::<f32>() + BELIEF * distance
        };
        let grid = iproduct!([0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6], [0.0, 0.1, 0.3])
            .map(|(prior, per_test)| Self { prior, per_test });
        let best = grid
            .map(|weights| (loss(weights), weights))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        best.map_or(Self::DEFAULT, |(_, weights)| weights)
    }
}

/// Examples give all unchanged tests one weight together, however many they are.
fn odds_of_one(score: f32, suite_size: usize) -> f64 {
    f64::from(score) - (suite_size as f64).ln()
}

fn fit_odds(held_out: &[HeldOut], weights: Weights) -> Sigmoid {
    let rows = held_out.iter().flat_map(|HeldOut { example, scores }| {
        let scores = scores.blended(weights).into_iter().enumerate();
        scores.map(|(row, score)| {
            // Rounded, so that the fit meets hundreds of distinct scores and not every row.
            let odds = (odds_of_one(score, example.suite_size) * 32.0).round() / 32.0;
            let tests = example.row_weight(row) * example.stands_for;
            (odds, tests.round() as usize, row < example.changed())
        })
    });
    let odds = Sigmoid::fit(&calibration::Scores::new(rows));
    // A line that does not rise would turn the ranking round.
    if odds.slope > 0.1 {
        odds
    } else {
        Blend::default().odds
    }
}
