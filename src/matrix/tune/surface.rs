//! A figure as the sum of the influences of values and their pairs.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::Array1;
use rustc_hash::FxHashSet;

use super::fit::{self, Candidate, Fit};
use crate::matrix::space::{Combination, Space, Value};

/// A number with its standard error.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
}

/// The figure as a function of the configuration.
pub struct Surface {
    terms: Vec<Combination>,
    fit: Fit,
    pub noise: Option<f64>,
    /// Of one measurement about the surface: that between repeats, or more if the fit is worse.
    variance: f64,
}

impl Surface {
    pub fn fit(space: &Space, rows: &[(Combination, f64)]) -> Option<Self> {
        let mut holders = BTreeMap::<_, Vec<usize>>::new();
        for (at, (values, _)) in rows.iter().enumerate() {
            let singles = values.iter().map(|&value| vec![value]);
            for term in singles.chain(pairs(values).map(Vec::from)) {
                holders.entry(term).or_default().push(at);
            }
        }
        // One odd measurement is no evidence, and a pair can always be found that fits it alone.
        holders.retain(|_, holders| holders.len() > 1);
        let candidate = |(values, holders): (Combination, _)| {
            let columns = values.iter().map(|&value| space.column(value)).collect();
            (values, Candidate { columns, holders })
        };
        let (names, candidates): (Vec<_>, Vec<_>) = holders.into_iter().map(candidate).unzip();
        let fit = fit::select(
            rows.iter().map(|(_, figure)| *figure).collect(),
            &candidates,
        )?;

        let noise = repeat_variance(rows);
        let residual = fit.squared_error / (rows.len() - fit.coefficients.len()) as f64;
        residual.is_finite().then(|| Self {
            terms: fit.terms.iter().map(|&term| names[term].clone()).collect(),
            fit,
            noise: noise.map(f64::sqrt),
            variance: residual.max(noise.unwrap_or(0.0)),
        })
    }

    pub fn base(&self) -> Estimate {
        self.coefficient(0)
    }

    fn coefficient(&self, at: usize) -> Estimate {
        let error = (self.variance * self.fit.covariance[(at, at)]).sqrt();
        Estimate {
            value: self.fit.coefficients[at],
            error,
        }
    }

    pub fn influences(&self) -> Vec<(Combination, Estimate)> {
        let all = self
            .terms
            .iter()
            .cloned()
            .zip((1..).map(|at| self.coefficient(at)));
        all.sorted_by(|a, b| b.1.value.abs().total_cmp(&a.1.value.abs()))
            .collect()
    }

    pub fn predict(&self, row: &[Value]) -> Estimate {
        let holds = self
            .terms
            .iter()
            .map(|term| term.iter().all(|value| row.contains(value)));
        let present: Array1<f64> = [true].into_iter().chain(holds).map(f64::from).collect();
        let leverage = present.dot(&self.fit.covariance.dot(&present));
        Estimate {
            value: present.dot(&self.fit.coefficients),
            error: (self.variance * leverage).sqrt(),
        }
    }

    /// Chooses from a pool, whose first is the optimum, what has not been measured: the optimum,
    /// and then those that might beat it. They are good by the fit, or uncertain, or have pairs
    /// that no measurement has and whose influence is unknown.
    pub fn propose(
        &self,
        mut pool: Vec<Combination>,
        measured: &[(Combination, f64)],
        sign: f64,
        count: usize,
    ) -> Vec<Combination> {
        let optimum = pool.first().filter(|_| !self.terms.is_empty()).cloned();
        pool.retain(|values| measured.iter().all(|(known, _)| known != values));
        let mut seen: FxHashSet<_> = measured
            .iter()
            .flat_map(|(values, _)| pairs(values))
            .collect();
        let mut chosen = Vec::new();
        while chosen.len() < count {
            let hope = |values: &Combination| {
                if Some(values) == optimum.as_ref() {
                    return f64::NEG_INFINITY;
                }
                let Estimate { value, error } = self.predict(values);
                let unseen = pairs(values).filter(|pair| !seen.contains(pair)).count();
                sign * value - 2.0 * (error * error + self.variance * unseen as f64).sqrt()
            };
            let Some(at) = pool.iter().map(hope).position_min_by(f64::total_cmp) else {
                break;
            };
            seen.extend(pairs(&pool[at]));
            chosen.push(pool.remove(at));
        }
        chosen
    }
}

/// The variance between measurements of the same configuration, pooled.
fn repeat_variance(rows: &[(Combination, f64)]) -> Option<f64> {
    let sorted = rows
        .iter()
        .sorted_by_key(|(values, _)| values)
        .collect_vec();
    let (mut squares, mut freedom) = (0.0, 0);
    for repeats in sorted.chunk_by(|a, b| a.0 == b.0) {
        let figures: Array1<f64> = repeats.iter().map(|(_, figure)| *figure).collect();
        squares += figures.var(0.0) * repeats.len() as f64;
        freedom += repeats.len() - 1;
    }
    (freedom > 0).then(|| squares / freedom as f64)
}

fn pairs(values: &[Value]) -> impl Iterator<Item = [Value; 2]> {
    values.iter().copied().array_combinations()
}
