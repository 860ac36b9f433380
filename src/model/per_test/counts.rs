//! The counters of every change, and the choice of the best few by chi-squared.

use itertools::Itertools;

/// What one change did to one test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Label {
    Changed,
    Unchanged,
    NotRun,
}

impl Label {
    pub fn count(self, labels: &[Self]) -> usize {
        labels.iter().filter(|&&label| label == self).count()
    }
}

/// A sparse matrix with a row for each change, oldest first, and a column for each counter.
///
/// It is kept both by row and by column, so that a test pays only for the rows in which it changed
/// and the columns that it chose.
pub struct Counts {
    /// The callers' ids of the columns, ascending. Everything else uses positions in this list.
    ids: Vec<u32>,
    rows: Vec<Vec<(u32, f32)>>,
    columns: Vec<Vec<(u32, f32)>>,
    totals: Vec<f64>,
}

impl Counts {
    /// Takes `(column, count)` pairs in any order. Repeats add up, and what is no count is dropped.
    pub fn new(rows: impl Iterator<Item = Vec<(u32, f32)>>) -> Self {
        let mut rows = Vec::from_iter(rows.map(tidy));
        let ids = rows.iter().flatten().map(|&(id, _)| id);
        let ids = ids.sorted_unstable().dedup().collect_vec();
        let mut columns = vec![Vec::new(); ids.len()];
        let mut totals = vec![0.0; ids.len()];
        for (row, entries) in (0..).zip(&mut rows) {
            for (column, count) in entries {
                let position = ids.partition_point(|id| id < column);
                *column = position as u32;
                columns[position].push((row, *count));
                totals[position] += f64::from(*count);
            }
        }
        Self {
            ids,
            rows,
            columns,
            totals,
        }
    }

    /// A label for each row. Row numbers past the end are ignored.
    pub(super) fn labels(&self, changed_rows: &[u32], not_run_rows: &[u32]) -> Vec<Label> {
        let mut labels = vec![Label::Unchanged; self.rows.len()];
        for (rows, label) in [
            (not_run_rows, Label::NotRun),
            (changed_rows, Label::Changed),
        ] {
            for &row in rows {
                if let Some(slot) = labels.get_mut(row as usize) {
                    *slot = label;
                }
            }
        }
        labels
    }

    /// The `(row, count)` pairs of a column, by row.
    pub(super) fn column(&self, id: u32) -> &[(u32, f32)] {
        let position = self.ids.binary_search(&id);
        position.map_or(&[], |position| &self.columns[position])
    }

    pub(super) fn get(&self, row: usize, id: u32) -> f32 {
        let column = self.column(id);
        let found = column.binary_search_by_key(&row, |&(row, _)| row as usize);
        found.map_or(0.0, |position| column[position].1)
    }

    /// The `k` columns whose totals are split most unlike the labels, with their scores, best first.
    pub(super) fn k_best(&self, labels: &[Label], k: usize) -> Vec<(u32, f32)> {
        let (mut totals, mut observed) = (self.totals.clone(), vec![0.0; self.totals.len()]);
        for (row, label) in self.rows.iter().zip(labels) {
            let (sums, sign) = match label {
                Label::Changed => (&mut observed, 1.0),
                Label::NotRun => (&mut totals, -1.0),
                Label::Unchanged => continue,
            };
            for &(column, count) in row {
                sums[column as usize] += sign * f64::from(count);
            }
        }
        let changed = Label::Changed.count(labels) as f64;
        let share = changed / (changed + Label::Unchanged.count(labels) as f64);
        // Not zero: subtracting the rows that were left out may leave a rounding error.
        let is_seen = |total: f64| total > 1e-6;
        itertools::izip!(&self.ids, totals, observed)
            .filter(|&(_, total, _)| is_seen(total))
            .map(|(&id, total, observed)| {
                let expected = total * share;
                let score = (observed - expected).powi(2) / (expected * (1.0 - share));
                (id, score as f32)
            })
            .k_smallest_by(k.min(self.ids.len()), |a, b| {
                b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))
            })
            .collect()
    }
}

fn tidy(mut row: Vec<(u32, f32)>) -> Vec<(u32, f32)> {
    row.retain(|&(_, count)| count > 0.0 && count.is_finite());
    row.sort_unstable_by_key(|&(column, _)| column);
    row.dedup_by(|next, kept| {
        let is_repeat = next.0 == kept.0;
        if is_repeat {
            kept.1 = (kept.1 + next.1).min(f32::MAX);
        }
        is_repeat
    });
    row
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best(not_run_rows: &[u32], k: usize) -> Vec<(u32, f32)> {
        let dense: [[u8; 4]; 8] = [
            [3, 0, 1, 0],
            [0, 2, 1, 0],
            [5, 0, 0, 0],
            [0, 0, 1, 9],
            [1, 4, 1, 0],
            [0, 0, 0, 0],
            [2, 0, 2, 0],
            [0, 1, 0, 7],
        ];
        let ids = [5, 70, 9_000, u32::MAX];
        let sparse = |row: [u8; 4]| ids.into_iter().zip(row.map(f32::from)).collect();
        let counts = Counts::new(dense.into_iter().map(sparse));
        counts.k_best(&counts.labels(&[0, 2, 6], not_run_rows), k)
    }

    // The expected scores are those of `sklearn.feature_selection.chi2`, version 1.9.
    #[test]
    fn chi_squared_agrees_with_scikit_learn() {
        let expected = [(5, 13.387_878), (u32::MAX, 9.6), (70, 4.2), (9_000, 0.4)];
        assert_eq!(best(&[], usize::MAX), expected);
        assert_eq!(best(&[], 2), expected[..2]);
    }

    #[test]
    fn rows_in_which_the_test_did_not_run_are_as_if_absent() {
        assert_eq!(
            best(&[3, 7], 9),
            [(5, 7.363_636_5), (70, 6.0), (9_000, 0.2)]
        );
    }

    #[test]
    fn repeats_add_up_and_what_is_no_count_is_dropped() {
        let row = vec![(9, 1.0), (2, f32::NAN), (9, 2.0), (3, -1.0), (4, 0.0)];
        let counts = Counts::new([row].into_iter());
        assert_eq!((counts.get(0, 9), counts.ids), (3.0, vec![9]));
    }
}
