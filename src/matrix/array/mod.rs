//! Finds few valid rows that hold a set of tuples: a first array, then a search that shrinks it.

mod coverage;
mod greedy;
mod orthogonal;
mod search;

use itertools::Itertools;
use miette::Result;

use self::coverage::Coverage;
use super::{
    random::Random,
    solver::Solver,
    space::{Combination, Row},
    tuples::Tuples,
};

/// How long to search for a smaller array. It counts steps, so it is the same on every machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Effort {
    /// A moment
    Quick,
    /// A second or two
    #[default]
    Default,
    /// About a minute
    Best,
}

pub struct Problem<'a> {
    pub tuples: &'a Tuples,
    /// Which tuples to cover, where a valid row can.
    pub wanted: &'a [bool],
    /// The first rows hold these, one each. They must be reachable.
    pub seeds: &'a [Combination],
}

impl Problem<'_> {
    pub fn solve(
        &self,
        solver: &mut Solver,
        effort: Effort,
        random: &mut Random,
    ) -> Result<Vec<Row>> {
        let mut rows = greedy::build(self, solver, &[], random)?;
        if let Some(start) = orthogonal::start(self.tuples, solver, rows.len())? {
            let constructed = greedy::build(self, solver, &start, random)?;
            if constructed.len() <= rows.len() {
                rows = constructed;
            }
        }
        Ok(match Coverage::new(&solver.rules.space, self, &rows) {
            Some(coverage) => search::shrink(coverage, self, solver, effort, random),
            None => rows,
        })
    }

    /// Draws again, by the values' weights, each cell on which no tuple depends.
    pub fn favour(
        &self,
        rows: &mut Vec<Row>,
        weights: &[u32],
        solver: &Solver,
        random: &mut Random,
    ) {
        let space = &solver.rules.space;
        let uneven = |&column: &usize| !weights[space.values(column)].iter().all_equal();
        let columns = (0..space.width()).filter(uneven).collect_vec();
        if columns.is_empty() {
            return;
        }
        let Some(mut coverage) = Coverage::new(space, self, rows) else {
            return;
        };
        for (row, column) in (0..rows.len()).cartesian_product(columns) {
            let values = space.values(column);
            let value = values.start + random.weighted(&weights[values]);
            let mut changed = coverage.rows[row].clone();
            let old = std::mem::replace(&mut changed[column], value);
            if coverage.loss(row, column) == 0
                && !self.seeds.get(row).is_some_and(|seed| seed.contains(&old))
                && solver.rules.still_allow(&changed, &[value])
            {
                coverage.set(row, value);
            }
        }
        *rows = coverage.rows;
    }
}
