//! Two ways from a model's scores to probabilities.
//!
//! linfa has both, but its Platt scaling fails on separable data, and its isotonic regression is
//! wrong on unsorted input and inside pooled blocks.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub(super) fn logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// How many rows had a score, and in how many of them the test changed.
#[derive(Clone, Copy)]
struct Tally {
    score: f64,
    rows: f64,
    changed: f64,
}

/// Distinct scores, ascending.
pub(super) struct Scores(Vec<Tally>);

impl Scores {
    /// From `(score, rows, whether the test changed in them)`.
    pub fn new(scores: impl Iterator<Item = (f64, usize, bool)>) -> Self {
        let tallies = scores
            .filter(|&(_, rows, _)| rows > 0)
            .map(|(score, rows, is_changed)| Tally {
                // Scores are stored in single precision, so those that it can't tell apart are one.
                score: f64::from(score as f32),
                rows: rows as f64,
                changed: if is_changed { rows as f64 } else { 0.0 },
            })
            .sorted_unstable_by(|a, b| a.score.total_cmp(&b.score))
            .coalesce(|a, b| match a.score == b.score {
                true => Ok(a.join(b)),
                false => Err((a, b)),
            });
        Self(tallies.collect())
    }
}

impl Tally {
    fn join(self, later: Self) -> Self {
        Self {
            score: self.score,
            rows: self.rows + later.rows,
            changed: self.changed + later.changed,
        }
    }

    fn rate(self) -> f64 {
        self.changed / self.rows
    }
}

/// Platt scaling: log odds that are a straight line in the score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sigmoid {
    pub slope: f32,
    pub intercept: f32,
}

impl Sigmoid {
    /// Newton's method with step halving, on Platt's softened targets. They keep the line finite on
    /// separable data, and a probability modest where examples are few.
    pub fn fit(Scores(tallies): &Scores) -> Self {
        let changed: f64 = tallies.iter().map(|tally| tally.changed).sum();
        let unchanged = tallies.iter().map(|tally| tally.rows).sum::<f64>() - changed;
        let (high, low) = ((changed + 1.0) / (changed + 2.0), 1.0 / (unchanged + 2.0));
        let softened = Vec::from_iter(tallies.iter().map(|&tally| Tally {
            changed: tally.changed * high + (tally.rows - tally.changed) * low,
            ..tally
        }));

        let mut best = Trial::new(&softened, [0.0, ((changed + 1.0) / (unchanged + 1.0)).ln()]);
        let mut stride = 1.0;
        for _ in 0..200 {
            if best.promised_gain < 1e-8 {
                break;
            }
            // From a flat start with a rare class, a full step overshoots by orders of magnitude.
            let reach = (Trial::LONGEST_STEP / best.largest_move).min(1.0) * stride;
            let line = [0, 1].map(|part| best.line[part] + reach * best.step[part]);
            let trial = Trial::new(&softened, line);
            (best, stride) = match trial.loss < best.loss {
                true => (trial, 1.0),
                false => (best, stride / 2.0),
            };
        }
        let [slope, intercept] = best.line.map(|part| part as f32);
        Self { slope, intercept }
    }

    pub fn probability(&self, score: f64) -> f64 {
        logistic(f64::from(self.slope) * score + f64::from(self.intercept))
    }
}

/// A slope and intercept, their log loss, and Newton's step from there.
struct Trial {
    line: [f64; 2],
    loss: f64,
    step: [f64; 2],
    promised_gain: f64,
    /// The most that the step changes any row's log odds.
    largest_move: f64,
}

impl Trial {
    const LONGEST_STEP: f64 = 6.0;

    fn new(tallies: &[Tally], line: [f64; 2]) -> Self {
        // Keeps the Hessian invertible where all scores are equal.
        const RIDGE: f64 = 1e-6;
        let (mut loss, mut by_slope, mut by_intercept) = (0.0, 0.0, 0.0);
        let (mut xx, mut x1, mut ones) = (RIDGE, 0.0, RIDGE);
        for tally in tallies {
            let odds = line[0] * tally.score + line[1];
            let tail = (-odds.abs()).exp();
            let probability = if odds > 0.0 { 1.0 } else { tail } / (1.0 + tail);
            loss += tally.rows * (odds.max(0.0) + tail.ln_1p()) - tally.changed * odds;
            let residual = tally.changed - tally.rows * probability;
            by_slope += residual * tally.score;
            by_intercept += residual;
            let curvature = tally.rows * probability * (1.0 - probability);
            xx += curvature * tally.score * tally.score;
            x1 += curvature * tally.score;
            ones += curvature;
        }
        let determinant = xx * ones - x1 * x1;
        let step = [
            (ones * by_slope - x1 * by_intercept) / determinant,
            (xx * by_intercept - x1 * by_slope) / determinant,
        ];
        let ends = tallies.first().into_iter().chain(tallies.last());
        let moves = ends.map(|tally| (step[0] * tally.score + step[1]).abs());
        Self {
            line,
            loss,
            step,
            promised_gain: by_slope * step[0] + by_intercept * step[1],
            largest_move: moves.fold(0.0, f64::max),
        }
    }
}

/// The best fit that never falls as the score rises: `(score, probability)` at each of its corners.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Isotonic(Vec<(f32, f32)>);

impl Isotonic {
    /// Pools adjacent violators.
    pub fn fit(Scores(tallies): &Scores) -> Self {
        let mut blocks: Vec<(Tally, f64)> = Vec::new();
        for &tally in tallies {
            let mut block = tally;
            while let Some((before, _)) = blocks.pop_if(|(last, _)| last.rate() >= block.rate()) {
                block = before.join(block);
            }
            blocks.push((block, tally.score));
        }
        let corners = blocks.into_iter().flat_map(|(block, last_score)| {
            [block.score, last_score].map(|score| (score as f32, block.rate() as f32))
        });
        Self(corners.dedup().collect())
    }

    /// Straight between corners, and level beyond them.
    pub fn probability(&self, score: f64) -> f64 {
        let score = score as f32;
        let (below, above) = self.0.split_at(self.0.partition_point(|c| c.0 <= score));
        f64::from(match (below.last(), above.first()) {
            (Some(&(x0, y0)), Some(&(x1, y1))) => y0 + (y1 - y0) * ((score - x0) / (x1 - x0)),
            (Some(&(_, level)), None) | (None, Some(&(_, level))) => level,
            (None, None) => 0.0,
        })
    }
}

// The expected values are scikit-learn 1.9's: `_sigmoid_calibration` and `IsotonicRegression`.
#[cfg(test)]
mod tests {
    use super::*;

    const PROBES: [f64; 8] = [-3.0, -1.0, -0.25, 0.0, 0.4, 1.0, 1.35, 5.0];

    fn unsorted_with_ties() -> Scores {
        let scores = [
            0.9, -1.2, 0.3, -0.4, 2.0, -1.2, 0.3, 1.1, -2.0, 0.5, -0.1, 1.6,
        ];
        let labels = [1, 0, 1, 0, 1, 0, 0, 0, 0, 0, 1, 1];
        Scores::new(scores.into_iter().zip(labels).map(|(s, l)| (s, 1, l == 1)))
    }

    fn assert_close<const N: usize>(found: [f64; N], expected: [f64; N]) {
        let is_close = found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() < 2e-4);
        assert!(is_close, "{found:?} is not {expected:?}");
    }

    #[test]
    fn sigmoid_calibration_agrees_with_scikit_learn() {
        let sigmoid = Sigmoid::fit(&unsorted_with_ties());
        let expected = [
            0.0349, 0.1864, 0.3142, 0.366, 0.4552, 0.5926, 0.6677, 0.9832,
        ];
        assert_close(PROBES.map(|score| sigmoid.probability(score)), expected);
    }

    #[test]
    fn sigmoid_calibration_copes_with_separable_data_and_a_rare_class() {
        let scores = [(-1.0, 1000, false), (1.0, 1, true), (2.0, 1, true)];
        let sigmoid = Sigmoid::fit(&Scores::new(scores.into_iter()));
        let found = [-1.0, 1.0, 2.0].map(|score| sigmoid.probability(score));
        assert_close(found, [0.0011, 0.4423, 0.9551]);
    }

    #[test]
    fn isotonic_calibration_agrees_with_scikit_learn_unsorted_and_inside_pooled_blocks() {
        let isotonic = Isotonic::fit(&unsorted_with_ties());
        let expected = [0.0, 0.0, 0.25, 0.5, 0.5, 0.5, 0.75, 1.0];
        assert_close(PROBES.map(|score| isotonic.probability(score)), expected);
    }
}
