//! Numbers every combination of `strength` values, without gaps and without listing them.
//!
//! Put a tuple's values in the order of their columns, into slots 0, 1 and so on. Its index is the
//! sum, over slots, of how many tuples that value in that slot is ahead of. This is the
//! combinatorial number system, widened to columns of any size. As it is a sum, all the tuples of
//! a row can be walked with one addition each.

use std::{cmp::Reverse, ops::Range};

use itertools::Itertools;
use miette::{Result, ensure};

use super::space::{Combination, Space, Value};

/// The search keeps about ten bytes for each.
const MAX_TUPLES: usize = 200_000_000;
const MAX_ROWS: usize = 1_000_000;

/// The tuples of one or more layers, in one range of indices.
#[derive(Default)]
pub struct Tuples {
    pub layers: Vec<Layer>,
}

/// All tuples of one strength over some columns.
pub struct Layer {
    /// In the order of [`largest_first`].
    pub columns: Vec<usize>,
    pub indices: Range<usize>,
    /// The tuples of the largest columns alone. No row holds two of them.
    pub exclusive: Range<usize>,
    values: Vec<Value>,
    /// What a value adds to the index, by slot and then by value.
    ranks: Vec<Vec<usize>>,
}

/// The tuples that have `others` and differ in one more column.
pub struct Line<'a> {
    pub others: &'a [Value],
    base: usize,
    ranks: &'a [usize],
}

impl Line<'_> {
    /// The index of the tuple that `value` completes.
    pub fn at(&self, value: Value) -> usize {
        self.base + self.ranks[value]
    }

    pub fn tuple(&self, value: Value) -> Combination {
        [self.others, &[value]].concat()
    }
}

pub fn largest_first(space: &Space, columns: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let key = |&column: &usize| (Reverse(space.values(column).len()), column);
    columns.into_iter().sorted_by_key(key).collect()
}

impl Tuples {
    pub fn of(space: &Space, columns: &[usize], strength: usize) -> Result<Self> {
        let mut tuples = Self::default();
        tuples.add_layer(space, columns, strength)?;
        Ok(tuples)
    }

    pub fn add_layer(&mut self, space: &Space, columns: &[usize], strength: usize) -> Result<()> {
        let columns = largest_first(space, columns.iter().copied());
        let sizes = columns.iter().map(|&column| space.values(column).len());
        let largest = sizes.take(strength).fold(1, usize::saturating_mul);
        let help = "lower the strength, and raise it only for a group: COVER { a, b, c } @ 3";
        ensure!(
            largest <= MAX_ROWS,
            help = help,
            "strength {strength} spans more than {MAX_ROWS} rows"
        );

        // How many tuples of each length the columns so far have. A count that saturates
        // belongs to a slot that its column is too near the end to fill.
        let mut counts = vec![0_usize; strength + 1];
        counts[0] = 1;
        let mut ranks = vec![vec![0; space.value_count()]; strength];
        for &column in &columns {
            for slot in (0..strength).rev() {
                for value in space.values(column) {
                    ranks[slot][value] = counts[slot + 1];
                    counts[slot + 1] = counts[slot + 1].saturating_add(counts[slot]);
                }
            }
        }
        let start = self.count();
        let end = start.saturating_add(counts[strength]);
        ensure!(
            end <= MAX_TUPLES,
            help = help,
            "strength {strength} gives more than {MAX_TUPLES} combinations"
        );
        self.layers.push(Layer {
            values: columns.iter().flat_map(|&c| space.values(c)).collect(),
            columns,
            indices: start..end,
            exclusive: start..start + largest,
            ranks,
        });
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.layers.last().map_or(0, |layer| layer.indices.end)
    }

    pub fn decode(&self, index: usize) -> Combination {
        let layer = self.layers.partition_point(|l| l.indices.end <= index);
        self.layers[layer].decode(index)
    }

    /// Visits each tuple of a row, as a line and the value that completes it.
    pub fn each_in(&self, row: &[Value], visit: impl FnMut(&Line, Value)) {
        self.each_of(|column| Some(row[column]), visit);
    }

    /// Like [`Self::each_in`], for a row with blanks.
    pub fn each_of(
        &self,
        cell: impl Fn(usize) -> Option<Value>,
        mut visit: impl FnMut(&Line, Value),
    ) {
        for layer in &self.layers {
            let values = layer.columns.iter().filter_map(|&c| cell(c)).collect_vec();
            for (at, &value) in values.iter().enumerate() {
                layer.each_line(&values[..at], at, &mut |line| visit(line, value));
            }
        }
    }

    /// Visits the lines that lead from the rest of a row through one column.
    pub fn each_through(&self, row: &[Value], column: usize, mut visit: impl FnMut(&Line)) {
        for layer in &self.layers {
            if let Some(at) = layer.position(column) {
                let mut others = layer.columns.iter().map(|&c| row[c]).collect_vec();
                others.remove(at);
                layer.each_line(&others, at, &mut visit);
            }
        }
    }
}

impl Layer {
    pub fn strength(&self) -> usize {
        self.ranks.len()
    }

    pub fn position(&self, column: usize) -> Option<usize> {
        self.columns.iter().position(|&other| other == column)
    }

    /// The tuples whose last column is the one at this position.
    pub fn ending_at(&self, space: &Space, position: usize) -> Range<usize> {
        let start_of = |position: usize| match self.columns.get(position) {
            Some(&column) => {
                self.indices.start + self.ranks[self.strength() - 1][space.values(column).start]
            }
            None => self.indices.end,
        };
        start_of(position)..start_of(position + 1)
    }

    pub fn decode(&self, index: usize) -> Combination {
        let mut rest = index - self.indices.start;
        let take = |ranks: &Vec<usize>| {
            let value = self.values[self.values.partition_point(|&v| ranks[v] <= rest) - 1];
            rest -= ranks[value];
            value
        };
        self.ranks.iter().rev().map(take).collect()
    }

    /// Visits each line made of `values`, which are in this layer's order, for a column that
    /// comes after the first `before` of them.
    pub fn each_line(&self, values: &[Value], before: usize, visit: &mut impl FnMut(&Line)) {
        let others = self.strength() - 1;
        let mut chosen = vec![0; others];
        for slot in others.saturating_sub(values.len() - before)..=others.min(before) {
            let walk = Walk {
                ranks: &self.ranks,
                values,
                before,
                slot,
            };
            let base = self.indices.start;
            match others {
                0 => visit(&Line {
                    others: &[],
                    base,
                    ranks: &self.ranks[0],
                }),
                _ => walk.choose(others - 1, values.len(), base, &mut chosen, visit),
            }
        }
    }
}

/// The lines whose free column falls into one slot.
struct Walk<'a> {
    ranks: &'a [Vec<usize>],
    values: &'a [Value],
    before: usize,
    slot: usize,
}

impl Walk<'_> {
    /// Fills `chosen[..=last]` from `values[..end]` in every way.
    fn choose(
        &self,
        last: usize,
        end: usize,
        base: usize,
        chosen: &mut [Value],
        visit: &mut impl FnMut(&Line),
    ) {
        let (ranks, positions) = if last < self.slot {
            (&self.ranks[last], last..end.min(self.before))
        } else {
            (&self.ranks[last + 1], self.before + last - self.slot..end)
        };
        if last == 0 {
            let (ranks, free) = (ranks.as_slice(), self.ranks[self.slot].as_slice());
            for &value in &self.values[positions] {
                chosen[0] = value;
                visit(&Line {
                    others: chosen,
                    base: base + ranks[value],
                    ranks: free,
                });
            }
            return;
        }
        for at in positions {
            chosen[last] = self.values[at];
            self.choose(last - 1, at, base + ranks[chosen[last]], chosen, visit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tuple_has_one_index_however_it_is_reached() {
        let mut space = Space::default();
        for size in [2, 4, 1, 3, 2] {
            space.add_column(size);
        }
        for strength in 1..=5 {
            let mut tuples = Tuples::of(&space, &[0, 3], 2).unwrap();
            tuples
                .add_layer(&space, &[0, 1, 2, 3, 4], strength)
                .unwrap();
            let mut seen = vec![false; tuples.count()];
            let verify = |line: &Line, value| {
                let decoded = tuples.decode(line.at(value)).into_iter().sorted();
                itertools::assert_equal(decoded, line.tuple(value).into_iter().sorted());
            };
            for row in (0..5).map(|c| space.values(c)).multi_cartesian_product() {
                tuples.each_in(&row, |line, value| {
                    verify(line, value);
                    seen[line.at(value)] = true;
                });
                let mut lines = 0;
                tuples.each_through(&row, 4, |line| {
                    verify(line, row[4]);
                    lines += 1;
                });
                assert_eq!(lines, (0..4).combinations(strength - 1).count());
            }
            assert!(seen.iter().all(|&seen| seen));
        }
    }
}
