//! What an array covers, kept up to date as its cells change.
//!
//! The search asks what a change would lose far more often than it makes one. So each cell keeps
//! the weight of the tuples that only it covers, and the question is one look-up.

use super::Problem;
use crate::matrix::{
    space::{Combination, Row, Space, Value},
    tuples::{Line, Tuples},
};

pub struct Coverage<'a> {
    pub rows: Vec<Row>,
    tuples: &'a Tuples,
    ledger: Ledger<'a>,
}

/// A wanted tuple that has lost its last row.
pub struct Gap {
    index: usize,
    pub tuple: Combination,
    pub weight: u32,
}

struct Ledger<'a> {
    space: &'a Space,
    tallies: Vec<Tally>,
    /// Zero for a tuple that is not wanted or not reachable. That of a gap is stale until the gap closes.
    weights: Vec<u32>,
    /// By row and then by column.
    losses: Vec<i64>,
    gaps: Vec<Gap>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    rows: u16,
    /// The exclusive or of the rows' numbers, which is the row itself when there is one.
    owner: u16,
}

impl<'a> Coverage<'a> {
    /// `None` if there are too many rows to count. A tuple that no row holds is unreachable.
    pub fn new(space: &'a Space, problem: &Problem<'a>, rows: &[Row]) -> Option<Self> {
        u16::try_from(rows.len()).ok()?;
        let mut ledger = Ledger {
            space,
            tallies: vec![Tally::default(); problem.wanted.len()],
            weights: problem.wanted.iter().map(|&wanted| wanted.into()).collect(),
            losses: vec![0; rows.len() * space.width()],
            gaps: Vec::new(),
        };
        for (number, row) in rows.iter().enumerate() {
            (problem.tuples).each_in(row, |line, value| ledger.enter(number, line, value));
        }
        // A change of two cells passes through a row that may be invalid. Its tuples are no gaps.
        for (weight, tally) in ledger.weights.iter_mut().zip(&ledger.tallies) {
            *weight = (*weight).min(tally.rows.into());
        }
        Some(Self {
            rows: rows.to_vec(),
            tuples: problem.tuples,
            ledger,
        })
    }

    pub fn gaps(&self) -> &[Gap] {
        &self.ledger.gaps
    }

    /// The weight of the tuples that a change of this cell would uncover.
    pub fn loss(&self, row: usize, column: usize) -> i64 {
        self.ledger.losses[row * self.ledger.space.width() + column]
    }

    /// No array that covers the same tuples has fewer rows.
    pub fn lower_bound(&self) -> usize {
        let needed = |&index: &usize| self.ledger.weights[index] > 0;
        let layers = self.tuples.layers.iter();
        let bounds = layers.map(|layer| layer.exclusive.clone().filter(needed).count());
        bounds.max().unwrap_or(0)
    }

    /// Makes each gap count for more.
    pub fn stress_gaps(&mut self) {
        for gap in &mut self.ledger.gaps {
            gap.weight = gap.weight.saturating_add(1);
        }
    }

    /// Changes a cell, and tells how many tuples that touched.
    pub fn set(&mut self, row: usize, value: Value) -> usize {
        let column = self.ledger.space.column(value);
        let old = std::mem::replace(&mut self.rows[row][column], value);
        let mut touched = 0;
        self.tuples.each_through(&self.rows[row], column, |line| {
            self.ledger.leave(row, line, old);
            self.ledger.enter(row, line, value);
            touched += 1;
        });
        touched
    }

    /// Stops counting a row, and tells how many tuples that touched. Rows keep their numbers.
    pub fn withdraw(&mut self, row: usize) -> usize {
        let mut touched = 0;
        self.tuples.each_in(&self.rows[row], |line, value| {
            self.ledger.leave(row, line, value);
            touched += 1;
        });
        touched
    }
}

impl Ledger<'_> {
    #[inline(always)]
    fn enter(&mut self, row: usize, line: &Line, value: Value) {
        let index = line.at(value);
        let tally = &mut self.tallies[index];
        let before = *tally;
        tally.rows += 1;
        tally.owner ^= row as u16;
        match before.rows {
            0 => {
                self.close_gap(index);
                self.charge(row, line, value, 1);
            }
            1 => self.charge(before.owner.into(), line, value, -1),
            _ => {}
        }
    }

    #[inline(always)]
    fn leave(&mut self, row: usize, line: &Line, value: Value) {
        let tally = &mut self.tallies[line.at(value)];
        tally.rows -= 1;
        tally.owner ^= row as u16;
        let after = *tally;
        match after.rows {
            0 => {
                self.charge(row, line, value, -1);
                self.open_gap(line, value);
            }
            1 => self.charge(after.owner.into(), line, value, 1),
            _ => {}
        }
    }

    /// Adds a tuple's weight to its cells in a row, or takes it away.
    fn charge(&mut self, row: usize, line: &Line, value: Value, sign: i64) {
        let amount = sign * i64::from(self.weights[line.at(value)]);
        let losses = &mut self.losses[row * self.space.width()..];
        losses[self.space.column(value)] += amount;
        for &other in line.others {
            losses[self.space.column(other)] += amount;
        }
    }

    fn open_gap(&mut self, line: &Line, value: Value) {
        let index = line.at(value);
        if self.weights[index] > 0 {
            self.gaps.push(Gap {
                index,
                tuple: line.tuple(value),
                weight: self.weights[index],
            });
        }
    }

    fn close_gap(&mut self, index: usize) {
        if let Some(at) = self.gaps.iter().position(|gap| gap.index == index) {
            self.weights[index] = self.gaps.swap_remove(at).weight;
        }
    }
}
