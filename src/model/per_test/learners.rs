//! The three kinds of model, fitted by linfa and then kept as plain coefficients.

use itertools::izip;
use linfa::{ParamGuard, traits::Fit};
use linfa_bayes::{GaussianNb, NaiveBayes};
use linfa_logistic::LogisticRegression;
use linfa_svm::Svm;
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use super::table::{Limits, Rows};
use crate::model::calibration::{Scores, Sigmoid};

/// A sum of one polynomial of each counter: log odds, or for the SVM a margin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Scorer {
    constant: f32,
    linear: Vec<f32>,
    /// Empty but for Bayes.
    square: Vec<f32>,
}

impl Scorer {
    pub fn score(&self, row: &[f64]) -> f64 {
        let linear = izip!(&self.linear, row).map(|(&weight, x)| f64::from(weight) * x);
        let square = izip!(&self.square, row).map(|(&weight, x)| f64::from(weight) * x * x);
        f64::from(self.constant) + linear.sum::<f64>() + square.sum::<f64>()
    }

    /// `None` unless every coefficient is finite, which is what keeps votes from being NaN.
    fn new(constant: f64, linear: &[f64], square: &[f64]) -> Option<Self> {
        let narrow = |weights: &[f64]| Vec::from_iter(weights.iter().map(|&w| w as f32));
        let (constant, linear, square) = (constant as f32, narrow(linear), narrow(square));
        let is_finite = constant.is_finite() && linear.iter().chain(&square).all(|w| w.is_finite());
        is_finite.then_some(Self {
            constant,
            linear,
            square,
        })
    }

    /// What is known where the counters say nothing: how often the test changes.
    fn base_rate(rows: Rows) -> Self {
        Self {
            constant: (rows.changed.nrows() as f32 / rows.negatives() as f32).ln(),
            linear: Vec::new(),
            square: Vec::new(),
        }
    }
}

pub(super) fn bayes(rows: Rows) -> Scorer {
    try_bayes(rows).unwrap_or_else(|| Scorer::base_rate(rows))
}

pub(super) fn logistic(rows: Rows) -> Scorer {
    try_logistic(rows).unwrap_or_else(|| Scorer::base_rate(rows))
}

pub(super) fn svm(rows: Rows) -> Scorer {
    try_svm(rows).unwrap_or_else(|| Scorer::base_rate(rows))
}

fn try_bayes(rows: Rows) -> Option<Scorer> {
    const ROWS_OF_A_LABEL: usize = 256;
    /// Added to each variance, so that a column that is constant in one class can't rule the rest.
    const VARIANCE_FLOOR: f64 = 0.01;

    // Both kinds of negative are thinned alike, which keeps their mean and variance.
    let thinned = |count: usize| (count * ROWS_OF_A_LABEL).div_ceil(rows.negatives());
    let sample = rows.sample(&Limits {
        changed: ROWS_OF_A_LABEL,
        unchanged: thinned(rows.unchanged.nrows()),
        quiet: thinned(rows.quiet),
    });
    // linfa takes the floor as a share of the largest variance, and gives NaN where that is zero.
    let variances = sample.records.var_axis(Axis(0), 0.0);
    let largest = variances
        .into_iter()
        .filter(|&v| v > 1e-9)
        .reduce(f64::max)?;
    let parameters = GaussianNb::params().var_smoothing(VARIANCE_FLOOR / largest);
    let model = parameters.check().ok()?.fit(&sample).ok()?;

    // The fitted means and variances are private, and `predict_proba` overflows on an outlier.
    // But the log odds are a parabola in each counter, which its values at 0, 1 and -1 give away.
    let width = rows.width();
    let mut probes = Array2::zeros((2 * width + 1, width));
    for column in 0..width {
        probes[(column, column)] = 1.0;
        probes[(width + column, column)] = -1.0;
    }
    let likelihood = model.joint_log_likelihood(probes.view());
    let odds = likelihood.get(&true)? - likelihood.get(&false)?;
    let at_zero = odds[2 * width];
    let (linear, square): (Vec<_>, Vec<_>) = (0..width)
        .map(|column| (odds[column], odds[width + column]))
        .map(|(up, down)| ((up - down) / 2.0, (up + down) / 2.0 - at_zero))
        .unzip();
    let (changed, unchanged) = tally(&sample.targets);
    let prior = f64::from(Scorer::base_rate(rows).constant) - (changed / unchanged).ln();
    Scorer::new(at_zero + prior, &linear, &square)
}

fn try_logistic(rows: Rows) -> Option<Scorer> {
    let sample = rows.sample(&Limits {
        changed: 48,
        unchanged: 64,
        quiet: 32,
    });
    // Running out of iterations is no error, and on scaled counters these few come close.
    let parameters = LogisticRegression::default().gradient_tolerance(0.05);
    let model = parameters.max_iterations(15).fit(&sample).ok()?;
    // linfa calls the majority class positive.
    let sign = if model.labels().pos.class { 1.0 } else { -1.0 };
    let direction = model.params() * sign;

    // The sample overstates how often the test changes, so slope and intercept come from all rows.
    let sampled = Scorer::new(0.0, direction.as_slice()?, &[])?;
    let line = Sigmoid::fit(&Scores::of(rows, |row| sampled.score(row)));
    let weights = direction * f64::from(line.slope);
    Scorer::new(line.intercept.into(), weights.as_slice()?, &[])
}

fn try_svm(rows: Rows) -> Option<Scorer> {
    // The solver holds a kernel of n by n. A margin rests on few rows anyway.
    let changed = rows.changed.nrows().min(12);
    let sample = rows.sample(&Limits {
        changed,
        unchanged: 20,
        quiet: 2 * changed,
    });
    // Unweighted, it would give up on a rare class; fully balanced, it would vote for anything.
    let (changed, unchanged) = tally(&sample.targets);
    let model = Svm::<f64, bool>::params()
        .linear_kernel()
        .pos_neg_weights((unchanged / changed).sqrt(), 1.0)
        .eps(0.05)
        .fit(&sample)
        .ok()?;
    let weights = sample.records.t().dot(&ndarray::aview1(&model.alpha));
    Scorer::new(-model.rho, weights.as_slice()?, &[])
}

/// How many labels are true, and how many false.
fn tally(labels: &ndarray::Array1<bool>) -> (f64, f64) {
    let changed = labels.iter().filter(|&&label| label).count();
    (changed as f64, (labels.len() - changed) as f64)
}
