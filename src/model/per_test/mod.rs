//! Seven small models for each test, fitted on the counters that tell most about it.
//!
//! The method is F. Matys's. Chi-squared picks the K best counters; on them are fitted Gaussian
//! naive Bayes, logistic regression, a linear SVM, and Bayes and the SVM each with sigmoid and with
//! isotonic calibration. The models see `ln(1 + count)`, so that one huge change can't rule a fit.
//!
//! ```
//! use testcast::model::per_test::{Counts, TestModels};
//!
//! // Every tenth change edits counter 7, and moves the test.
//! let counts = Counts::new((0..100).map(|row| vec![(if row % 10 == 0 { 7 } else { 8 }, 3.0)]));
//! let changed: Vec<u32> = (0..100).step_by(10).collect();
//! let models = TestModels::fit(&counts, &changed, &[], 10).unwrap();
//! assert!(models.votes(|counter| if counter == 7 { 3.0 } else { 0.0 }).any());
//! assert!(!models.votes(|counter| if counter == 8 { 3.0 } else { 0.0 }).any());
//! ```

mod assess;
mod counts;
mod learners;
mod table;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::calibration::{Isotonic, Scores, Sigmoid, logistic};
pub use assess::{Assessment, assess};
pub use counts::Counts;
use counts::Label;
use learners::Scorer;
use table::{Rows, Table};

/// The models, in the order of [`Votes`].
pub const MODEL_NAMES: [&str; 7] = [
    "naive Bayes",
    "logistic regression",
    "linear SVM",
    "naive Bayes, sigmoid",
    "naive Bayes, isotonic",
    "linear SVM, sigmoid",
    "linear SVM, isotonic",
];

/// Calibration has two folds, and each needs an example of both labels.
const FEWEST_OF_A_LABEL: usize = 2;

/// The fitted parameters of one test's seven models.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestModels {
    counters: Vec<(u32, f32)>,
    bayes: Scorer,
    logistic: Scorer,
    svm: Scorer,
    bayes_folds: [Fold; 2],
    svm_folds: [Fold; 2],
}

impl TestModels {
    /// Fits on the `k` best counters, and learns nothing from rows in which the test did not run.
    ///
    /// Gives `None` for too little history: fewer than two changes that moved the test, fewer than
    /// two that did not, or no counters.
    pub fn fit(
        counts: &Counts,
        changed_rows: &[u32],
        not_run_rows: &[u32],
        k: usize,
    ) -> Option<Self> {
        Self::fit_labels(counts, &counts.labels(changed_rows, not_run_rows), k)
    }

    fn fit_labels(counts: &Counts, labels: &[Label], k: usize) -> Option<Self> {
        if Label::Changed
            .count(labels)
            .min(Label::Unchanged.count(labels))
            < FEWEST_OF_A_LABEL
        {
            return None;
        }
        let counters = counts.k_best(labels, k);
        if counters.is_empty() {
            return None;
        }
        let table = Table::new(counts, &counters, labels);
        let rows = table.rows();
        Some(Self {
            counters,
            bayes: learners::bayes(rows),
            logistic: learners::logistic(rows),
            svm: learners::svm(rows),
            bayes_folds: Fold::both(rows, learners::bayes, logistic),
            svm_folds: Fold::both(rows, learners::svm, margin),
        })
    }

    /// The chosen columns with their chi-squared scores, best first.
    pub fn counters(&self) -> &[(u32, f32)] {
        &self.counters
    }

    /// What each model makes of a change, given as its count in any column.
    pub fn votes(&self, value_of_column: impl Fn(u32) -> f32) -> Votes {
        let columns = self.counters.iter().map(|&(column, _)| column);
        let row = Vec::from_iter(columns.map(value_of_column).map(table::scale));
        let [bayes_sigmoid, bayes_isotonic] = Fold::vote(&self.bayes_folds, &row, logistic);
        let [svm_sigmoid, svm_isotonic] = Fold::vote(&self.svm_folds, &row, margin);
        let probabilities = [
            logistic(self.bayes.score(&row)),
            logistic(self.logistic.score(&row)),
            f64::from(self.svm.score(&row) > 0.0),
            bayes_sigmoid,
            bayes_isotonic,
            svm_sigmoid,
            svm_isotonic,
        ];
        Votes(probabilities.map(|probability| probability as f32))
    }
}

/// Each model's probability that a test changes. The plain SVM has none, and says 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Votes(pub [f32; 7]);

impl Votes {
    pub fn named(&self) -> impl Iterator<Item = (&'static str, f32)> {
        MODEL_NAMES.into_iter().zip(self.0)
    }

    pub fn mean(&self) -> f32 {
        self.0.iter().sum::<f32>() / self.0.len() as f32
    }

    /// Whether any model expects the test to change.
    pub fn any(&self) -> bool {
        self.ayes().contains(&true)
    }

    pub fn ayes(&self) -> [bool; 7] {
        self.0.map(|probability| probability > 0.5)
    }
}

/// Turns a score into what is calibrated: Bayes's probability, or the SVM's margin.
type Response = fn(f64) -> f64;

fn margin(score: f64) -> f64 {
    score
}

/// A model fitted on one half of the rows, and calibrated in both ways on the other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Fold {
    scorer: Scorer,
    sigmoid: Sigmoid,
    isotonic: Isotonic,
}

impl Fold {
    fn both(rows: Rows, learn: fn(Rows) -> Scorer, response: Response) -> [Self; 2] {
        let (older, newer) = rows.halves();
        [(older, newer), (newer, older)].map(|(seen, unseen)| {
            let scorer = learn(seen);
            let scores = Scores::of(unseen, |row| response(scorer.score(row)));
            Self {
                sigmoid: Sigmoid::fit(&scores),
                isotonic: Isotonic::fit(&scores),
                scorer,
            }
        })
    }

    /// The folds' mean probability by sigmoid, and by isotonic calibration.
    fn vote(folds: &[Self; 2], row: &[f64], response: Response) -> [f64; 2] {
        folds.iter().fold([0.0; 2], |[sigmoid, isotonic], fold| {
            let score = response(fold.scorer.score(row));
            [
                sigmoid + fold.sigmoid.probability(score) / 2.0,
                isotonic + fold.isotonic.probability(score) / 2.0,
            ]
        })
    }
}
