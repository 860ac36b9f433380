//! Puts the rows that cover most first, so that any prefix of an array is a good smaller one.

use std::{
    cmp::Reverse,
    iter::{Sum, successors},
    ops::{AddAssign, SubAssign},
};

use itertools::Itertools;

use super::{
    goal::Goal,
    space::{Combination, Row, Space, Value},
};

/// Choosing takes time in the square of the rows, and nobody runs this many in tiers.
const MAX_ORDERED: usize = 20_000;

/// What a row covers that no earlier row does. Use counts before number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gain {
    /// The sum, over the combinations, of how much each is used.
    pub usage: u64,
    pub combinations: u64,
}

impl AddAssign for Gain {
    fn add_assign(&mut self, other: Self) {
        self.usage += other.usage;
        self.combinations += other.combinations;
    }
}

impl SubAssign for Gain {
    fn sub_assign(&mut self, other: Self) {
        self.usage -= other.usage;
        self.combinations -= other.combinations;
    }
}

impl Sum for Gain {
    fn sum<I: Iterator<Item = Self>>(gains: I) -> Self {
        let mut total = Self::default();
        gains.for_each(|gain| total += gain);
        total
    }
}

/// How much each tuple is used, given configurations with their counts. Empty if none is given.
pub fn tuple_usage(space: &Space, goal: &Goal, usage: &[(Combination, f64)]) -> Vec<u64> {
    if usage.is_empty() {
        return Vec::new();
    }
    let total: f64 = usage.iter().map(|(_, count)| count).sum();
    let mut uses = vec![0; goal.tuples.count()];
    for (values, count) in usage {
        // Whole billionths, so that gains add and subtract exactly.
        let share = (count / total * 1e9).ceil() as u64;
        let cells = space.spread(values);
        goal.tuples
            .each_of(|c| cells[c], |line, value| uses[line.at(value)] += share);
    }
    uses
}

/// Orders the rows after the first `fixed`, and strikes what all of them cover from the goal.
pub fn arrange(
    space: &Space,
    goal: &mut Goal,
    usage: &[u64],
    rows: &[Row],
    fixed: usize,
) -> Vec<(Row, Gain)> {
    let Goal { tuples, wanted, .. } = goal;
    let worth = |index: usize| Gain {
        usage: usage.get(index).copied().unwrap_or(0),
        combinations: 1,
    };
    let (fixed, free) = rows.split_at(if rows.len() > MAX_ORDERED {
        rows.len()
    } else {
        fixed
    });
    let holders = Holders::new(space, free);
    let potential = |row: &Row| {
        let mut gain = Gain::default();
        tuples.each_in(row, |line, value| {
            if wanted[line.at(value)] {
                gain += worth(line.at(value));
            }
        });
        gain
    };
    let mut gains = free.iter().map(potential).collect_vec();

    let mut take = |row: &Row, gains: &mut [Gain]| {
        let mut gain = Gain::default();
        tuples.each_in(row, |line, value| {
            if std::mem::take(&mut wanted[line.at(value)]) {
                let worth = worth(line.at(value));
                gain += worth;
                holders.each(line.others, value, |holder| gains[holder] -= worth);
            }
        });
        (row.clone(), gain)
    };
    let mut ordered = fixed.iter().map(|row| take(row, &mut gains)).collect_vec();
    let mut left = (0..free.len()).collect_vec();
    while let Some(at) = left.iter().position_min_by_key(|&&row| Reverse(gains[row])) {
        ordered.push(take(&free[left.remove(at)], &mut gains));
    }
    ordered
}

/// For each 64 rows and each value, a bit for each row that has the value.
struct Holders(Vec<Vec<u64>>);

impl Holders {
    fn new(space: &Space, rows: &[Row]) -> Self {
        let mut blocks = vec![vec![0; space.value_count()]; rows.len().div_ceil(64)];
        for (number, row) in rows.iter().enumerate() {
            for &value in row {
                blocks[number / 64][value] |= 1 << (number % 64);
            }
        }
        Self(blocks)
    }

    /// Visits the rows that have `value` and all of `others`.
    fn each(&self, others: &[Value], value: Value, mut visit: impl FnMut(usize)) {
        for (number, block) in self.0.iter().enumerate() {
            let rows = others.iter().fold(block[value], |rows, &v| rows & block[v]);
            let without_lowest = |rows: &u64| Some(rows & rows.wrapping_sub(1));
            for rest in successors(Some(rows), without_lowest).take_while(|&rest| rest != 0) {
                visit(number * 64 + rest.trailing_zeros() as usize);
            }
        }
    }
}
