//! Builds an array a column at a time, largest first, in the manner of IPOG.
//!
//! Each row takes the value of the new column that covers most. What is still missing then goes
//! into blank cells, or into new rows.

use std::convert::identity;

use itertools::Itertools;
use miette::Result;

use super::Problem;
use crate::matrix::{
    random::Random,
    solver::Solver,
    space::{Combination, Row, Value},
    tuples::{Layer, Line, largest_first},
};

/// Covers the problem's tuples, with rows that begin as its seeds and as much of `start` as is valid.
pub fn build(
    problem: &Problem,
    solver: &mut Solver,
    start: &[Combination],
    random: &mut Random,
) -> Result<Vec<Row>> {
    let space = &solver.rules.space;
    let Some(any_row) = solver.complete(&[])? else {
        return Ok(Vec::new());
    };
    let blank = Draft {
        cells: vec![None; space.width()],
        witness: any_row,
    };
    let mut drafts = Vec::new();
    for values in problem.seeds.iter().chain(start) {
        let mut draft = blank.clone();
        if !draft.take(values, solver)? {
            for &value in values {
                draft.take(&[value], solver)?;
            }
        }
        drafts.push(draft);
    }

    let mut missing = problem.wanted.to_vec();
    let order = largest_first(space, 0..space.width());
    for (done, &column) in order.iter().enumerate() {
        let place = |layer| Some((layer, Layer::position(layer, column)?));
        let mut growth = Growth {
            column,
            layers: problem.tuples.layers.iter().filter_map(place).collect(),
            missing: &mut missing,
        };
        growth.widen(&mut drafts, solver, random)?;
        growth.lengthen(&mut drafts, &order[..=done], &blank, solver)?;
    }
    Ok(drafts.into_iter().map(|draft| draft.witness).collect())
}

/// A row with blanks.
#[derive(Clone)]
struct Draft {
    cells: Vec<Option<Value>>,
    /// A valid row that agrees with the cells. Mostly it spares a call to the solver.
    witness: Row,
}

impl Draft {
    /// Takes the values, if they fit into blanks and the row can still be completed.
    fn take(&mut self, values: &[Value], solver: &mut Solver) -> Result<bool> {
        let space = &solver.rules.space;
        let fits = |&value: &Value| self.cells[space.column(value)].is_none_or(|v| v == value);
        if !values.iter().all(fits) {
            return Ok(false);
        }
        let mut witness = self.witness.clone();
        space.assign(&mut witness, values);
        if !solver.rules.still_allow(&witness, values) {
            let all = values.iter().chain(self.cells.iter().flatten());
            match solver.complete(&all.copied().collect_vec())? {
                Some(row) => witness = row,
                None => return Ok(false),
            }
        }
        self.witness = witness;
        for &value in values {
            self.cells[space.column(value)] = Some(value);
        }
        Ok(true)
    }
}

/// The work of adding one column: to cover the tuples that end in it.
struct Growth<'a> {
    column: usize,
    /// The layers that have the column, and where.
    layers: Vec<(&'a Layer, usize)>,
    missing: &'a mut [bool],
}

impl Growth<'_> {
    fn widen(
        &mut self,
        drafts: &mut [Draft],
        solver: &mut Solver,
        random: &mut Random,
    ) -> Result<()> {
        for draft in drafts.iter() {
            self.strike(draft);
        }
        let values = solver.rules.space.values(self.column);
        for draft in drafts {
            if draft.cells[self.column].is_some() {
                continue;
            }
            let rotation = random.rotation(values.len());
            let mut gains = rotation.map(|at| (values.start + at, 0)).collect_vec();
            each_line(&self.layers, draft, |line| {
                for (value, gain) in &mut gains {
                    *gain += usize::from(self.missing[line.at(*value)]);
                }
            });
            gains.sort_by_key(|&(_, gain)| gain);
            for &(value, _) in gains.iter().rev().take_while(|&&(_, gain)| gain > 0) {
                if draft.take(&[value], solver)? {
                    self.strike(draft);
                    break;
                }
            }
        }
        Ok(())
    }

    fn lengthen(
        &mut self,
        drafts: &mut Vec<Draft>,
        columns: &[usize],
        blank: &Draft,
        solver: &mut Solver,
    ) -> Result<()> {
        let has_room = |draft: &Draft| columns.iter().any(|&c| draft.cells[c].is_none());
        let mut open = drafts.iter().positions(has_room).collect_vec();
        for (layer, position) in self.layers.clone() {
            for index in layer.ending_at(&solver.rules.space, position) {
                if !self.missing[index] {
                    continue;
                }
                let tuple = layer.decode(index);
                if !solver.reaches(&tuple)? {
                    self.missing[index] = false;
                    continue;
                }
                let takes = open.iter().map(|&row| drafts[row].take(&tuple, solver));
                let at = match takes.process_results(|mut takes| takes.position(identity))? {
                    Some(at) => at,
                    None => {
                        let mut draft = blank.clone();
                        draft.take(&tuple, solver)?;
                        open.push(drafts.len());
                        drafts.push(draft);
                        open.len() - 1
                    }
                };
                self.strike(&drafts[open[at]]);
                if !has_room(&drafts[open[at]]) {
                    open.remove(at);
                }
            }
        }
        Ok(())
    }

    fn strike(&mut self, draft: &Draft) {
        if let Some(value) = draft.cells[self.column] {
            let missing = &mut *self.missing;
            each_line(&self.layers, draft, |line| missing[line.at(value)] = false);
        }
    }
}

/// Visits the lines from a draft's earlier columns to the new one.
fn each_line(layers: &[(&Layer, usize)], draft: &Draft, mut visit: impl FnMut(&Line)) {
    for &(layer, position) in layers {
        let earlier = layer.columns[..position].iter();
        let values = earlier.filter_map(|&c| draft.cells[c]).collect_vec();
        layer.each_line(&values, values.len(), &mut visit);
    }
}
