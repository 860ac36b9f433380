//! Sparse least squares: which of many yes-or-no terms explain a figure, and by how much.
//!
//! Among `p` candidates, the best on pure noise has a chi-squared of about `2 ln p`, so that is
//! the price of a term (the risk inflation criterion). Values and pairs are priced apart, and
//! values, being fewer, are cheaper. The fit of least cost is sought by local search.

use std::iter::successors;

use itertools::Itertools;
use linfa_linalg::cholesky::InverseC;
use ndarray::{Array1, Array2, Axis};

/// Added to `2 ln p`. It makes a term that is found in pure noise rare.
const CAUTION: f64 = 6.0;
/// Terms of like size hide each other, so a fit grows this far without reward.
const LOOK_AHEAD: usize = 8;
/// The same, when a few terms are replaced.
const SHORT_LOOK_AHEAD: usize = 2;
const MAX_TERMS: usize = 40;
const MAX_ROUNDS: usize = 5;
/// Differences below this are ties, which go to what came first.
const ROUNDING: f64 = 1e-6;

/// A value, or a pair of values.
pub struct Candidate {
    pub columns: Vec<usize>,
    /// The measurements in which it holds.
    pub holders: Vec<usize>,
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
    cost: f64,
    design: Array2<f64>,
    residuals: Array1<f64>,
}

pub fn select(figures: Array1<f64>, candidates: &[Candidate]) -> Option<Fit> {
    let of_size = candidates.iter().counts_by(|c| c.columns.len());
    let price = |c: &Candidate| 2.0 * (of_size[&c.columns.len()] as f64).ln() + CAUTION;
    // Without a floor, exact data would have terms that explain rounding errors.
    let least_error = figures.dot(&figures) * 1e-20 + f64::MIN_POSITIVE;
    let search = Search {
        prices: candidates.iter().map(price).collect(),
        total_error: (figures.var(0.0) * figures.len() as f64).max(least_error),
        least_error,
        figures,
        candidates,
    };
    let constant = search.fit(Vec::new())?;
    let mut fit = search.grow(constant, LOOK_AHEAD);
    for _ in 0..MAX_ROUNDS {
        let before = fit.cost;
        fit = fit
            .terms
            .clone()
            .into_iter()
            .fold(fit, |fit, term| search.reconsider(fit, term));
        if fit.cost >= before {
            break;
        }
    }
    Some(fit)
}

struct Search<'a> {
    figures: Array1<f64>,
    candidates: &'a [Candidate],
    prices: Vec<f64>,
    total_error: f64,
    least_error: f64,
}

impl Search<'_> {
    /// The cheapest fit on several paths from `start`, which begin with ever more single values.
    /// Left to itself, a path takes a pair that stands in, poorly, for two values.
    fn grow(&self, start: Fit, look_ahead: usize) -> Fit {
        let mut best = start.clone();
        let starts = successors(Some(start), |fit| self.extend(fit, 1));
        for start in starts.take(look_ahead + 1) {
            let mut rewarded = (start.cost, start.terms.len());
            for fit in successors(Some(start), |fit| self.extend(fit, 2)) {
                if fit.cost < rewarded.0 {
                    rewarded = (fit.cost, fit.terms.len());
                }
                let hopeless = fit.terms.len() + 1 >= rewarded.1 + look_ahead;
                best = cheaper(best, fit);
                if hopeless {
                    break;
                }
            }
        }
        best
    }

    /// Tries to do better without a term, and without all that share a parameter with it.
    fn reconsider(&self, fit: Fit, term: usize) -> Fit {
        let columns = |term: usize| &self.candidates[term].columns;
        let related = |other: usize| columns(other).iter().any(|c| columns(term).contains(c));
        let others = fit.terms.iter().copied().filter(|&other| other != term);
        let unrelated = others
            .clone()
            .filter(|&other| !related(other))
            .collect_vec();
        let remainders = [others.collect(), unrelated].into_iter().dedup();
        let regrown =
            remainders.filter_map(|terms| Some(self.grow(self.fit(terms)?, SHORT_LOOK_AHEAD)));
        regrown.fold(fit, cheaper)
    }

    /// The fit with the one further term, of up to `size` values, that makes it cheapest.
    fn extend(&self, fit: &Fit, size: usize) -> Option<Fit> {
        if fit.terms.len() >= MAX_TERMS.min(self.figures.len() / 2) {
            return None;
        }
        let mut best = None;
        let mut to_beat = f64::INFINITY;
        let mut overlap = Array1::zeros(fit.coefficients.len());
        for (term, Candidate { columns, holders }) in self.candidates.iter().enumerate() {
            if columns.len() > size {
                continue;
            }
            overlap.fill(0.0);
            for &at in holders {
                overlap += &fit.design.row(at);
            }
            // The squared length of what the fit's terms can't express of this one.
            let novelty = holders.len() as f64 - overlap.dot(&fit.covariance.dot(&overlap));
            let pull: f64 = holders.iter().map(|&at| fit.residuals[at]).sum();
            let error = (fit.squared_error - pull * pull / novelty).max(fit.squared_error * 1e-6);
            let cost = self.misfit(error, fit.terms.len() + 1) + self.prices[term];
            if novelty > ROUNDING && cost < to_beat - ROUNDING {
                (best, to_beat) = (Some(term), cost);
            }
        }
        self.fit(fit.terms.iter().copied().chain([best?]).sorted().collect())
    }

    /// The likelihood ratio's chi-squared against a constant, negated. Each term takes half a
    /// degree of freedom, which keeps that true of few measurements.
    fn misfit(&self, squared_error: f64, terms: usize) -> f64 {
        let freedom = self.figures.len() as f64 - 2.0 - terms as f64 / 2.0;
        freedom * (squared_error / self.total_error).ln()
    }

    fn fit(&self, terms: Vec<usize>) -> Option<Fit> {
        let mut design = Array2::zeros((self.figures.len(), terms.len() + 1));
        design.column_mut(0).fill(1.0);
        for (mut column, &term) in design.axis_iter_mut(Axis(1)).skip(1).zip(&terms) {
            self.candidates[term]
                .holders
                .iter()
                .for_each(|&at| column[at] = 1.0);
        }
        let covariance = design.t().dot(&design).invc().ok()?;
        let coefficients = covariance.dot(&design.t().dot(&self.figures));
        let residuals = &self.figures - design.dot(&coefficients);
        let squared_error = residuals.dot(&residuals).max(self.least_error);
        let price: f64 = terms.iter().map(|&term| self.prices[term]).sum();
        let cost = self.misfit(squared_error, terms.len()) + price;
        Some(Fit {
            terms,
            coefficients,
            covariance,
            squared_error,
            cost,
            design,
            residuals,
        })
    }
}

fn cheaper(first: Fit, second: Fit) -> Fit {
    if second.cost < first.cost - ROUNDING {
        second
    } else {
        first
    }
}
