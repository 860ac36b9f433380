//! A model: parameters, their values, and what constrains and groups them.

use std::{collections::BTreeMap, ops::Range};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{
    rules::{Formula, Rules},
    source::Source,
    space::{Space, Value},
};

/// The characters and the case rule with which a model is written.
#[derive(Clone, Copy)]
pub struct Syntax {
    pub value_separator: char,
    pub alias_separator: char,
    pub negative_prefix: char,
    pub case_sensitive: bool,
}

impl Default for Syntax {
    fn default() -> Self {
        Self {
            value_separator: ',',
            alias_separator: '|',
            negative_prefix: '~',
            case_sensitive: false,
        }
    }
}

impl Syntax {
    /// The form in which names compare.
    pub(super) fn fold(&self, text: &str) -> String {
        match self.case_sensitive {
            true => text.to_owned(),
            false => text.to_uppercase(),
        }
    }
}

/// A model that has been read, and that at least one row satisfies.
pub struct Model {
    pub(super) source: Source,
    pub(super) syntax: Syntax,
    pub(super) space: Space,
    /// One for each column.
    pub(super) parameters: Vec<Parameter>,
    /// By folded name.
    pub(super) columns: FxHashMap<String, usize>,
    /// One for each value.
    pub(super) choices: Vec<Choice>,
    pub(super) submodels: Vec<Group>,
    /// Groups that `COVER` gives a strength of their own.
    pub(super) groups: Vec<Group>,
    pub(super) constraints: Vec<Constraint>,
    /// What is odd about the model, though not wrong.
    pub notes: Vec<String>,
}

pub(super) struct Parameter {
    pub name: String,
    /// From `name @ N`.
    pub strength: Option<usize>,
}

impl Parameter {
    /// `$name` is an expected result: constraints fill it in, and it is not combined.
    pub fn is_result(&self) -> bool {
        self.name.starts_with('$')
    }
}

#[derive(Clone)]
pub(super) struct Choice {
    /// The name and then the aliases. The value that stands for "does not exist" has none.
    pub names: Vec<String>,
    pub negative: bool,
    pub weight: u32,
}

impl Choice {
    pub fn is_absent(&self) -> bool {
        self.names.is_empty()
    }
}

pub(super) struct Group {
    pub columns: Vec<usize>,
    pub strength: Option<usize>,
}

impl Group {
    /// Its own strength, or as much of the model's as it has columns for.
    pub fn strength_under(&self, overall: usize) -> usize {
        self.strength.unwrap_or(overall.min(self.columns.len()))
    }
}

pub(super) struct Constraint {
    pub formula: Formula,
    pub span: Range<usize>,
}

impl Model {
    pub fn parameter_names(&self) -> impl Iterator<Item = &str> {
        self.parameters.iter().map(|parameter| &*parameter.name)
    }

    /// The first few, for a message.
    pub(super) fn some_names(&self) -> String {
        let more = (self.parameters.len() > 20).then_some("...");
        self.parameter_names().take(20).chain(more).join(", ")
    }

    /// `parameter=value`, for each value.
    pub fn describe(&self, values: &[Value]) -> String {
        let describe = |&value: &Value| {
            let parameter = &self.parameters[self.space.column(value)].name;
            let name = self.spell(value, 0);
            format!("{parameter}={}", name.as_deref().unwrap_or("(absent)"))
        };
        values.iter().sorted().map(describe).join(", ")
    }

    /// Each parameter's name with its value's, but for parameters that don't exist.
    pub fn named(&self, values: &[Value]) -> BTreeMap<&str, String> {
        let name = |value| self.parameters[self.space.column(value)].name.as_str();
        values
            .iter()
            .filter_map(|&v| Some((name(v), self.spell(v, 0)?)))
            .collect()
    }

    /// A value as it is printed for the `turn`th time. `None` if it is the absent one.
    pub(super) fn spell(&self, value: Value, turn: usize) -> Option<String> {
        let Choice {
            names, negative, ..
        } = &self.choices[value];
        let name = &names[turn.checked_rem(names.len())?];
        let prefix = negative.then_some(self.syntax.negative_prefix);
        Some(prefix.into_iter().chain(name.chars()).collect())
    }

    pub(super) fn column(&self, name: &str) -> Option<usize> {
        self.columns.get(&self.syntax.fold(name)).copied()
    }

    /// The value of a column that has this name or alias. An exact spelling wins.
    pub(super) fn value(&self, column: usize, text: &str) -> Option<Value> {
        let unmarked = text.strip_prefix(self.syntax.negative_prefix);
        let name = unmarked.map_or(text, str::trim_start);
        let fit = |value: Value| {
            let choice = &self.choices[value];
            let alike =
                |other: &String| other == name || self.syntax.fold(other) == self.syntax.fold(name);
            let alias = choice.names.iter().position(alike)?;
            let wrong_sign = choice.negative != unmarked.is_some();
            Some((choice.names[alias] != name, wrong_sign, alias, value))
        };
        let best = self.space.values(column).filter_map(fit).min();
        best.map(|(.., value)| value)
    }

    /// The value that a blank cell stands for, in a row that is complete.
    pub(super) fn blank(&self, column: usize) -> Option<Value> {
        let absent = self
            .space
            .values(column)
            .find(|&v| self.choices[v].is_absent());
        absent.or_else(|| self.value(column, ""))
    }

    /// The columns that are not results.
    pub(super) fn inputs(&self) -> Vec<usize> {
        self.parameters
            .iter()
            .positions(|p| !p.is_result())
            .collect()
    }

    /// The formula "the column has a value like this".
    pub(super) fn among(&self, column: usize, test: impl Fn(&Choice) -> bool) -> Formula {
        let values = self.space.values(column);
        Formula::Among(column, values.filter(|&v| test(&self.choices[v])).collect())
    }

    /// The rules of each kind of row: those with no negative value and, if the model has such
    /// values, those with one. A test stops at its first bad input, so a row of the second kind
    /// says nothing of its other values together, and the kinds are covered one after the other.
    pub(super) fn kinds(&self) -> Vec<Rules> {
        let with = |extra: Vec<Formula>| {
            let own = self.constraints.iter().map(|c| c.formula.clone());
            Rules::new(&self.space, own.chain(extra))
        };
        let can_be_negative = |&c: &usize| {
            self.choices[self.space.values(c)]
                .iter()
                .any(|v| v.negative)
        };
        let columns = self.inputs().into_iter().filter(can_be_negative);
        let negatives = columns.map(|c| self.among(c, |v| v.negative)).collect_vec();
        let mut kinds = vec![with(negatives.iter().map(|is| !is.clone()).collect())];
        if !negatives.is_empty() {
            kinds.push(with(vec![Formula::ExactlyOne(negatives)]));
        }
        kinds
    }
}
