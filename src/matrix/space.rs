//! Configurations as numbers, which is all that the algorithms see of a model.

use std::ops::Range;

/// One value of one parameter. Values are numbered across parameters, so each names its column.
pub type Value = usize;

/// A configuration: a value for every column, in the order of the columns.
pub type Row = Vec<Value>;

/// Values of some of the columns, at most one of each.
pub type Combination = Vec<Value>;

/// Which values belong to which column.
#[derive(Clone, Default)]
pub struct Space {
    values: Vec<Range<Value>>,
    columns: Vec<usize>,
}

impl Space {
    pub fn add_column(&mut self, size: usize) {
        let first = self.columns.len();
        self.columns.resize(first + size, self.values.len());
        self.values.push(first..first + size);
    }

    pub fn width(&self) -> usize {
        self.values.len()
    }

    pub fn value_count(&self) -> usize {
        self.columns.len()
    }

    pub fn values(&self, column: usize) -> Range<Value> {
        self.values[column].clone()
    }

    pub fn column(&self, value: Value) -> usize {
        self.columns[value]
    }

    /// Whether the row has all of these values.
    pub fn holds(&self, row: &[Value], values: &[Value]) -> bool {
        values.iter().all(|&value| row[self.column(value)] == value)
    }

    pub fn assign(&self, row: &mut [Value], values: &[Value]) {
        for &value in values {
            row[self.column(value)] = value;
        }
    }

    /// The values laid out by column, with `None` where there is none.
    pub fn spread(&self, values: &[Value]) -> Vec<Option<Value>> {
        let mut cells = vec![None; self.width()];
        for &value in values {
            cells[self.column(value)] = Some(value);
        }
        cells
    }
}
