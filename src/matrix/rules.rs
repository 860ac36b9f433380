//! Constraints, and how to test a whole row against them. Partial rows need the solver.

use std::ops::Not;

use itertools::Itertools;

use super::space::{Space, Value};

#[derive(Clone)]
pub enum Formula {
    /// The column has one of these values, which are sorted.
    Among(usize, Vec<Value>),
    Not(Box<Formula>),
    All(Vec<Formula>),
    Any(Vec<Formula>),
    ExactlyOne(Vec<Formula>),
}

impl Formula {
    pub fn implies(self, consequence: Self) -> Self {
        Self::Any(vec![!self, consequence])
    }

    pub fn if_else(self, then: Self, otherwise: Self) -> Self {
        Self::All(vec![
            self.clone().implies(then),
            Self::Any(vec![self, otherwise]),
        ])
    }

    pub fn holds(&self, row: &[Value]) -> bool {
        match self {
            Self::Among(column, values) => values.binary_search(&row[*column]).is_ok(),
            Self::Not(inner) => !inner.holds(row),
            Self::All(parts) => parts.iter().all(|part| part.holds(row)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(row)),
            Self::ExactlyOne(parts) => parts.iter().filter(|part| part.holds(row)).count() == 1,
        }
    }

    /// The same formula with each `Among` replaced.
    pub fn substitute(&self, leaf: &impl Fn(usize, &[Value]) -> Self) -> Self {
        let each = |parts: &[Self]| parts.iter().map(|part| part.substitute(leaf)).collect();
        match self {
            Self::Among(column, values) => leaf(*column, values),
            Self::Not(inner) => !inner.substitute(leaf),
            Self::All(parts) => Self::All(each(parts)),
            Self::Any(parts) => Self::Any(each(parts)),
            Self::ExactlyOne(parts) => Self::ExactlyOne(each(parts)),
        }
    }

    /// The column of every `Among`.
    fn leaves(&self) -> Vec<usize> {
        match self {
            Self::Among(column, _) => vec![*column],
            Self::Not(inner) => inner.leaves(),
            Self::All(parts) | Self::Any(parts) | Self::ExactlyOne(parts) => {
                parts.iter().flat_map(Self::leaves).collect()
            }
        }
    }
}

impl Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            other => Self::Not(Box::new(other)),
        }
    }
}

pub struct Rule {
    pub formula: Formula,
    pub columns: Vec<usize>,
    /// The work of testing a row, for the search's budget.
    pub cost: usize,
}

/// A space, and the formulas that hold in each of its valid rows.
pub struct Rules {
    pub space: Space,
    pub all: Vec<Rule>,
    by_column: Vec<Vec<usize>>,
}

impl Rules {
    pub fn new(space: &Space, formulas: impl IntoIterator<Item = Formula>) -> Self {
        let mut rules = Self {
            space: space.clone(),
            all: Vec::new(),
            by_column: vec![Vec::new(); space.width()],
        };
        for formula in formulas {
            let leaves = formula.leaves();
            let columns = leaves.iter().copied().sorted().dedup().collect_vec();
            for &column in &columns {
                rules.by_column[column].push(rules.all.len());
            }
            rules.all.push(Rule {
                formula,
                columns,
                cost: leaves.len(),
            });
        }
        rules
    }

    /// The rules that a change of this column can break.
    pub fn on(&self, column: usize) -> impl Iterator<Item = &Rule> {
        self.by_column[column].iter().map(|&rule| &self.all[rule])
    }

    /// Whether a row that was valid before it took these values still is.
    pub fn still_allow(&self, row: &[Value], values: &[Value]) -> bool {
        let mut touched = values.iter().flat_map(|&v| self.on(self.space.column(v)));
        touched.all(|rule| rule.formula.holds(row))
    }
}
