//! From a model to its rows.

use itertools::Itertools;
use miette::Result;

use super::{
    array::{Effort, Problem},
    goal::{Goal, Strength},
    model::Model,
    order::{self, Gain},
    random::Random,
    solver::Solver,
    space::{Combination, Row},
    submodels,
};

#[derive(Clone, Default)]
pub struct Options {
    pub strength: Strength,
    pub effort: Effort,
    pub random_seed: u64,
    /// The first rows hold these, one each. A seed that no valid row holds is passed over.
    pub seeds: Vec<Combination>,
    /// Configurations that people use, and how many do.
    pub usage: Vec<(Combination, f64)>,
}

/// A covering array: the seeds, then the rows that cover most.
pub struct Array {
    pub rows: Vec<Row>,
    /// What each row adds to those before it.
    pub gains: Vec<Gain>,
}

impl Array {
    /// What the first `rows` rows cover.
    pub fn covered_by(&self, rows: usize) -> Gain {
        self.gains.iter().take(rows).copied().sum()
    }
}

impl Model {
    pub fn generate(&self, options: &Options) -> Result<Array> {
        self.cover(options, !self.submodels.is_empty())
    }

    /// Unless `compound`, sub-models ask for their combinations but don't limit their settings.
    pub(super) fn cover(&self, options: &Options, compound: bool) -> Result<Array> {
        let mut goal = Goal::new(self, options.strength)?;
        let usage = order::tuple_usage(&self.space, &goal, &options.usage);
        let weights = self
            .choices
            .iter()
            .map(|choice| choice.weight)
            .collect_vec();
        let random = &mut Random::new(options.random_seed);
        let mut unplaced = options.seeds.iter().cloned().enumerate().collect_vec();
        let mut entries = Vec::new();

        for (kind, rules) in self.kinds().iter().enumerate() {
            let solver = &mut Solver::new(rules);
            let (mut places, mut seeds) = (Vec::new(), Vec::new());
            for (place, seed) in std::mem::take(&mut unplaced) {
                if solver.reaches(&seed)? {
                    places.push(place);
                    seeds.push(seed);
                } else {
                    unplaced.push((place, seed));
                }
            }
            if kind == 0 {
                seeds.extend(favourite(&options.usage, &seeds, solver)?);
                if compound {
                    seeds = submodels::combine(
                        self,
                        solver,
                        goal.strength,
                        &seeds,
                        options.effort,
                        random,
                    )?;
                }
            }
            let problem = Problem {
                tuples: &goal.tuples,
                wanted: &goal.wanted,
                seeds: &seeds,
            };
            let mut rows = problem.solve(solver, options.effort, random)?;
            problem.favour(&mut rows, &weights, solver, random);
            let arranged = order::arrange(&self.space, &mut goal, &usage, &rows, places.len());
            entries.extend(
                places
                    .into_iter()
                    .chain(std::iter::repeat(usize::MAX))
                    .zip(arranged),
            );
        }
        entries.sort_by_key(|&(place, _)| place);
        let (rows, gains) = entries.into_iter().map(|(_, entry)| entry).unzip();
        Ok(Array { rows, gains })
    }
}

/// The valid configuration that is used most, which deserves a row of its own if no seed has it.
fn favourite(
    usage: &[(Combination, f64)],
    seeds: &[Combination],
    solver: &mut Solver,
) -> Result<Option<Combination>> {
    for (values, _) in usage.iter().sorted_by(|a, b| b.1.total_cmp(&a.1)) {
        if solver.reaches(values)? {
            let has_it = |seed: &Combination| values.iter().all(|v| seed.contains(v));
            return Ok((!seeds.iter().any(has_it)).then(|| values.clone()));
        }
    }
    Ok(None)
}
