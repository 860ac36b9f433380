//! The evidence on one change: a row for each test, and a named column for each figure.

use itertools::Itertools;

/// A reason is given only for a test that its figure puts in this top part of the suite.
const TELLING_PLACE: f32 = 0.15;
const MAX_REASONS: usize = 3;

pub struct Sheet<'a> {
    rows: usize,
    columns: Vec<(String, Vec<f32>)>,
    reasons: Vec<Reason<'a>>,
}

struct Reason<'a> {
    /// The column with the tests' places by the figure that the sentence is about.
    places: usize,
    sentence: Box<dyn Fn(usize) -> Option<String> + Sync + 'a>,
}

impl<'a> Sheet<'a> {
    pub(super) fn new(rows: usize) -> Self {
        Self {
            rows,
            columns: Vec::new(),
            reasons: Vec::new(),
        }
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.columns.iter().map(|(name, _)| name.as_str())
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn find(&self, name: &str) -> Option<&[f32]> {
        let column = self.columns.iter().find(|(own, _)| own == name);
        column.map(|(_, values)| &values[..])
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = f32> {
        self.columns.iter().map(move |(_, values)| values[row])
    }

    /// # Panics
    ///
    /// If no kind of evidence has added the column.
    pub(super) fn column(&self, name: &str) -> &[f32] {
        &self.columns[self.position(name)].1
    }

    /// Why the evidence points at a test, the most telling reason first.
    pub fn reasons(&self, row: usize) -> Vec<String> {
        (self.reasons.iter())
            .map(|reason| (self.columns[reason.places].1[row], reason))
            .filter(|&(place, _)| place <= TELLING_PLACE.max(3.0 / self.rows as f32))
            .sorted_by(|a, b| a.0.total_cmp(&b.0))
            .filter_map(|(_, reason)| (reason.sentence)(row))
            .unique()
            .take(MAX_REASONS)
            .collect()
    }

    pub(super) fn add(&mut self, name: impl Into<String>, values: Vec<f32>) {
        debug_assert_eq!(values.len(), self.rows);
        self.columns.push((name.into(), values));
    }

    /// Adds a figure of the change as a whole.
    pub(super) fn add_constant(&mut self, name: &str, value: f32) {
        self.add(name, vec![value; self.rows]);
    }

    /// Adds a figure, and also each test's place by it and its share of the highest. Those two
    /// mean the same in any project and for a change of any size.
    pub(super) fn add_ranked(&mut self, name: impl Into<String>, values: Vec<f32>) {
        let name = name.into();
        let highest = values.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        self.add(format!("{name}.place"), places(&values, highest));
        self.add(
            format!("{name}.top"),
            values.iter().map(|value| value / highest).collect(),
        );
        self.add(name, values);
    }

    /// Tells, for a test that a ranked figure points at, what that figure saw.
    pub(super) fn explain(
        &mut self,
        name: &str,
        sentence: impl Fn(usize) -> Option<String> + Sync + 'a,
    ) {
        self.reasons.push(Reason {
            places: self.position(&format!("{name}.place")),
            sentence: Box::new(sentence),
        });
    }

    fn position(&self, name: &str) -> usize {
        let position = self.names().position(|own| own == name);
        position.unwrap_or_else(|| panic!("no evidence is named {name}"))
    }
}

/// For each value, the share of all values that are as high or higher.
///
/// Positive floats are ordered as their bits are, so dropping the low bits sorts them into buckets
/// 2% wide. Counting those takes linear time, where sorting was most of the cost of a large suite.
fn places(values: &[f32], highest: f32) -> Vec<f32> {
    const BUCKETS: usize = 768;
    let bucket = |value: f32| match value > 0.0 {
        true => {
            (((highest.to_bits() - value.min(highest).to_bits()) >> 18) as usize).min(BUCKETS - 2)
        }
        false => BUCKETS - 1,
    };
    let mut as_high = [0u32; BUCKETS];
    // Most values are zero, and counting those one after another would stall on one counter.
    for &value in values.iter().filter(|&&value| value > 0.0) {
        as_high[bucket(value)] += 1;
    }
    for at in 1..BUCKETS - 1 {
        as_high[at] += as_high[at - 1];
    }
    as_high[BUCKETS - 1] = values.len() as u32;
    let each = (values.len() as f32).recip();
    values
        .iter()
        .map(|&value| as_high[bucket(value)] as f32 * each)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_and_values_without_evidence_take_the_worse_place() {
        let values = [0.0, 8.0, 2.0, 2.0, -1.0, 1e-20, 4.0, 0.0];
        assert_eq!(
            places(&values, 8.0),
            [1.0, 0.125, 0.5, 0.5, 1.0, 0.625, 0.25, 1.0]
        );
    }
}
