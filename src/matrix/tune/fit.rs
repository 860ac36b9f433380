//! Sparse least squares: which of many yes-or-no terms explain a figure, and by how much.
//!
//! Terms are chosen stepwise. With `p` candidates, the best one on pure noise has a chi-squared of
//! about `2 ln p`, so a term must show more than that to stay (the risk inflation criterion).

use itertools::Itertools;
use linfa_linalg::cholesky::InverseC;
use ndarray::{Array1, Array2, Axis};

/// Added to `2 ln p`. It brings the chance of any term on pure noise to about one in a hundred.
const CAUTION: f64 = 6.0;
/// Terms of like size hide each other, so the search goes on for a while without reward.
const LOOK_AHEAD: usize = 10;
const MAX_TERMS: usize = 60;
const MAX_ROUNDS: usize = 10;

pub struct Data<'a> {
    pub figures: Array1<f64>,
    /// For each candidate term, the measurements in which it holds. Simpler terms come first.
    pub candidates: &'a [Vec<usize>],
}

/// Least squares on a constant and some of the candidates.
#[derive(Clone)]
pub struct Fit {
    pub terms: Vec<usize>,
    /// The constant's, and then each term's.
    pub coefficients: Array1<f64>,
    /// The coefficients' covariance, in units of the noise's variance.
    pub covariance: Array2<f64>,
    pub squared_error: f64,
    design: Array2<f64>,
    residuals: Array1<f64>,
}

impl Data<'_> {
    pub fn select(&self) -> Option<Fit> {
        let mut fit = self.fit(Vec::new())?;
        for _ in 0..MAX_ROUNDS {
            let before = fit.terms.clone();
            fit = self.simplify(self.grow(fit));
            if fit.terms == before {
                break;
            }
        }
        Some(fit)
    }

    /// Adds the best term again and again, and goes back to where that had paid most.
    fn grow(&self, mut best: Fit) -> Fit {
        let most = MAX_TERMS.min(self.figures.len() / 2);
        let mut fit = best.clone();
        let mut surplus = 0.0;
        while fit.terms.len() < most.min(best.terms.len() + LOOK_AHEAD) {
            let Some(larger) = self.extend(&fit) else {
                break;
            };
            surplus += self.surplus(&fit, &larger);
            fit = larger;
            if surplus > 0.0 {
                (best, surplus) = (fit.clone(), 0.0);
            }
        }
        best
    }

    /// Takes out each term in turn, and puts back the best one if that earns its place. Then tries
    /// one for two, since a pair chosen with a wrong value needs a second term to make up for it.
    fn simplify(&self, mut fit: Fit) -> Fit {
        let without = |fit: &Fit, out: &[usize]| {
            self.fit(
                fit.terms
                    .iter()
                    .copied()
                    .filter(|term| !out.contains(term))
                    .collect(),
            )
        };
        for term in fit.terms.clone().into_iter().rev() {
            if let Some(smaller) = without(&fit, &[term]) {
                let refilled = self.extend(&smaller);
                fit = refilled
                    .filter(|larger| self.surplus(&smaller, larger) > 0.0)
                    .unwrap_or(smaller);
            }
        }
        for [a, b] in fit.terms.clone().into_iter().array_combinations() {
            if self.nested(a, b) && [a, b].iter().all(|term| fit.terms.contains(term)) {
                let merged = without(&fit, &[a, b]).and_then(|smaller| self.extend(&smaller));
                fit = merged
                    .filter(|merged| self.surplus(merged, &fit) <= 0.0)
                    .unwrap_or(fit);
            }
        }
        fit
    }

    /// Whether one term implies the other or excludes it, so that one term might do for both.
    fn nested(&self, a: usize, b: usize) -> bool {
        let (a, b) = (&self.candidates[a], &self.candidates[b]);
        let shared = a.iter().filter(|at| b.binary_search(at).is_ok()).count();
        shared == 0 || shared == a.len().min(b.len())
    }

    /// By how much the evidence for one more term exceeds what chance would give.
    fn surplus(&self, smaller: &Fit, larger: &Fit) -> f64 {
        let freedom = (self.figures.len() - larger.coefficients.len()) as f64;
        let evidence =
            (freedom - 0.5).max(0.0) * (smaller.squared_error / larger.squared_error).ln();
        evidence - 2.0 * (self.candidates.len() as f64).ln() - CAUTION
    }

    /// The fit with the one further term that helps most.
    fn extend(&self, fit: &Fit) -> Option<Fit> {
        let mut best = None;
        let mut to_beat = 0.0;
        let mut overlap = Array1::zeros(fit.coefficients.len());
        for (term, holders) in self.candidates.iter().enumerate() {
            overlap.fill(0.0);
            for &at in holders {
                overlap += &fit.design.row(at);
            }
            // The squared length of what the fit's terms can't express of this one.
            let novelty = holders.len() as f64 - overlap.dot(&fit.covariance.dot(&overlap));
            let pull: f64 = holders.iter().map(|&at| fit.residuals[at]).sum();
            if novelty > 1e-6 && pull * pull / novelty > to_beat {
                // The margin gives a tie to the simpler term, whatever the rounding.
                (best, to_beat) = (Some(term), pull * pull / novelty * (1.0 + 1e-9));
            }
        }
        self.fit(fit.terms.iter().copied().chain([best?]).sorted().collect())
    }

    fn fit(&self, terms: Vec<usize>) -> Option<Fit> {
        let mut design = Array2::zeros((self.figures.len(), terms.len() + 1));
        design.column_mut(0).fill(1.0);
        for (mut column, &term) in design.axis_iter_mut(Axis(1)).skip(1).zip(&terms) {
            self.candidates[term]
                .iter()
                .for_each(|&at| column[at] = 1.0);
        }
        let covariance = design.t().dot(&design).invc().ok()?;
        let coefficients = covariance.dot(&design.t().dot(&self.figures));
        let residuals = &self.figures - design.dot(&coefficients);
        // Without a floor, exact data would have terms that explain rounding errors.
        let floor = self.figures.dot(&self.figures) * 1e-20 + f64::MIN_POSITIVE;
        let squared_error = residuals.dot(&residuals).max(floor);
        Some(Fit {
            terms,
            coefficients,
            covariance,
            squared_error,
            design,
            residuals,
        })
    }
}
