//! The valid configuration for which a sum of terms is least, by branch and bound.

use itertools::Itertools;
use miette::Result;

use crate::matrix::{
    solver::Solver,
    space::{Combination, Value},
};

const MAX_BRANCHES: usize = 1_000_000;

/// Values for the columns that the terms mention, and whether they are proven best.
pub fn minimise(solver: &mut Solver, terms: &[(&[Value], f64)]) -> Result<(Combination, bool)> {
    let space = &solver.rules.space;
    let values = terms.iter().flat_map(|(values, _)| *values);
    let mut search = Search {
        columns: values.map(|&value| space.column(value)).unique().collect(),
        solver,
        terms,
        best: (f64::INFINITY, Vec::new()),
        branches: 0,
    };
    search.branch(&[])?;
    Ok((search.best.1, search.branches < MAX_BRANCHES))
}

struct Search<'a, 'r> {
    solver: &'a mut Solver<'r>,
    terms: &'a [(&'a [Value], f64)],
    columns: Vec<usize>,
    best: (f64, Combination),
    branches: usize,
}

impl Search<'_, '_> {
    fn branch(&mut self, chosen: &[Value]) -> Result<()> {
        let Some(&column) = self.columns.get(chosen.len()) else {
            self.best = (self.bound(chosen), chosen.to_vec());
            return Ok(());
        };
        self.branches += 1;
        let children = self.solver.rules.space.values(column).map(|value| {
            let child = [chosen, &[value]].concat();
            (self.bound(&child), child)
        });
        for (bound, child) in children.sorted_by(|a, b| a.0.total_cmp(&b.0)) {
            if bound < self.best.0 && self.branches < MAX_BRANCHES && self.solver.reaches(&child)? {
                self.branch(&child)?;
            }
        }
        Ok(())
    }

    /// The terms that hold already, and every gain that is still possible.
    fn bound(&self, chosen: &[Value]) -> f64 {
        let space = &self.solver.rules.space;
        let cells = space.spread(chosen);
        let share = |&(values, cost): &(&[Value], f64)| {
            let cells = values
                .iter()
                .map(|&value| (value, cells[space.column(value)]));
            if cells
                .clone()
                .any(|(value, cell)| cell.is_some_and(|cell| cell != value))
            {
                0.0
            } else if cells.clone().all(|(_, cell)| cell.is_some()) {
                cost
            } else {
                cost.min(0.0)
            }
        };
        self.terms.iter().map(share).sum()
    }
}
