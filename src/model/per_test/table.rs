//! One test's history in its chosen counters.
//!
//! Most changes touch none of those counters and leave the test alone. Such *quiet* rows are all
//! alike, so they are counted and never stored.

use linfa::Dataset;
use ndarray::{Array1, Array2, ArrayView2, Axis, Ix1};

use super::counts::{Counts, Label};
use crate::model::calibration::Scores;

/// A count as the models see it. Whatever comes in, this is finite.
pub(super) fn scale(count: f32) -> f64 {
    match count > 0.0 {
        true => f64::from(count.min(f32::MAX)).ln_1p(),
        false => 0.0,
    }
}

pub(super) struct Table {
    changed: Array2<f64>,
    unchanged: Array2<f64>,
    quiet: usize,
}

impl Table {
    pub fn new(counts: &Counts, counters: &[(u32, f32)], labels: &[Label]) -> Self {
        let columns = || counters.iter().map(|&(id, _)| counts.column(id));
        let mut is_touched = vec![false; labels.len()];
        for &(row, _) in columns().flatten() {
            is_touched[row as usize] = true;
        }
        let mut heights = [0, 0];
        let places = Vec::from_iter(labels.iter().zip(is_touched).map(|row| {
            let part = match row {
                (Label::Changed, _) => 0,
                (Label::Unchanged, true) => 1,
                _ => return None,
            };
            heights[part] += 1;
            Some((part, heights[part] - 1))
        }));
        let mut parts = heights.map(|height| Array2::zeros((height, counters.len())));
        for (column, entries) in columns().enumerate() {
            for &(row, count) in entries {
                if let Some((part, place)) = places[row as usize] {
                    parts[part][(place, column)] = scale(count);
                }
            }
        }
        let [changed, unchanged] = parts;
        Self {
            quiet: Label::Unchanged.count(labels) - unchanged.nrows(),
            changed,
            unchanged,
        }
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows {
            changed: self.changed.view(),
            unchanged: self.unchanged.view(),
            quiet: self.quiet,
        }
    }
}

/// Part of a table, with at least one row of each label.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub changed: ArrayView2<'a, f64>,
    /// The rows that left the test alone, but for the quiet ones.
    pub unchanged: ArrayView2<'a, f64>,
    pub quiet: usize,
}

/// The most rows of each kind that a sample holds.
pub(super) struct Limits {
    pub changed: usize,
    pub unchanged: usize,
    pub quiet: usize,
}

impl Rows<'_> {
    pub fn width(&self) -> usize {
        self.changed.ncols()
    }

    /// How many rows left the test alone, quiet ones included.
    pub fn negatives(&self) -> usize {
        self.unchanged.nrows() + self.quiet
    }

    /// The older and the newer half of each kind of row.
    pub fn halves(self) -> (Self, Self) {
        let changed = self.changed.split_at(Axis(0), self.changed.nrows() / 2);
        let unchanged = self.unchanged.split_at(Axis(0), self.unchanged.nrows() / 2);
        // Rounded the other way, so that one row of each kind gives each half a negative.
        let quiet = self.quiet.div_ceil(2);
        let half = |changed, unchanged, quiet| Self {
            changed,
            unchanged,
            quiet,
        };
        (
            half(changed.0, unchanged.0, quiet),
            half(changed.1, unchanged.1, self.quiet - quiet),
        )
    }

    /// Rows spread evenly over time. linfa ignores sample weights, so this is how it is handed few.
    pub fn sample(&self, limits: &Limits) -> Dataset<f64, bool, Ix1> {
        let changed = self.changed.nrows().min(limits.changed);
        let unchanged = self.unchanged.nrows().min(limits.unchanged);
        let height = changed + unchanged + self.quiet.min(limits.quiet);
        let mut records = Array2::zeros((height, self.width()));
        let picked = spread(self.changed, changed).chain(spread(self.unchanged, unchanged));
        for (mut record, row) in records.outer_iter_mut().zip(picked) {
            record.assign(&row);
        }
        Dataset::new(records, Array1::from_shape_fn(height, |row| row < changed))
    }
}

fn spread(
    rows: ArrayView2<'_, f64>,
    count: usize,
) -> impl Iterator<Item = ndarray::ArrayView1<'_, f64>> {
    let row = move |index| (2 * index + 1) * rows.nrows() / (2 * count);
    (0..count).map(move |index| rows.index_axis_move(Axis(0), row(index)))
}

impl Scores {
    pub(super) fn of(rows: Rows, score: impl Fn(&[f64]) -> f64) -> Self {
        let quiet = (score(&vec![0.0; rows.width()]), rows.quiet, false);
        let parts = [(rows.changed, true), (rows.unchanged, false)];
        let others = parts.iter().flat_map(|(part, is_changed)| {
            let scores = part.outer_iter().filter_map(|row| row.to_slice());
            scores.map(|row| (score(row), 1, *is_changed))
        });
        Self::new(others.chain([quiet]))
    }
}
