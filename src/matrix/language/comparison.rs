//! Comparisons. Each becomes the table of the values for which it holds, so that nothing after
//! this knows of types, patterns or arithmetic.

use std::cmp::Ordering;

use itertools::Itertools;
use miette::{IntoDiagnostic, Report, Result};
use regex::Regex;

use super::{constraints::unknown_parameter, cursor::Cursor, number};
use crate::matrix::{model::Model, rules::Formula, space::Value};

const MAX_TABLE: usize = 4_000_000;
const MAX_ALL_TABLES: usize = 40_000_000;
const MAX_PARAMETERS: usize = 64;
/// Finding a note's line takes a pass over the text.
const MAX_NOTES: usize = 100;

type Relation = fn(Ordering) -> bool;

const RELATIONS: [(&str, Relation); 6] = [
    ("<>", Ordering::is_ne),
    ("<=", Ordering::is_le),
    (">=", Ordering::is_ge),
    ("<", Ordering::is_lt),
    (">", Ordering::is_gt),
    ("=", Ordering::is_eq),
];

#[derive(Clone, PartialEq, PartialOrd)]
enum Scalar {
    Number(f64),
    Text(String),
}

impl Scalar {
    fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(_) => None,
        }
    }
}

#[derive(PartialEq)]
enum Atom {
    Constant(Scalar),
    /// A position in [`Reader::scope`].
    Parameter(usize),
}

/// A sum of products. Text takes no arithmetic, so it is one atom.
#[derive(PartialEq)]
struct Operand(Vec<Vec<Atom>>);

impl Operand {
    fn evaluate(&self, arguments: &[&Scalar]) -> Option<Scalar> {
        let scalar = |atom: &Atom| match atom {
            Atom::Constant(scalar) => scalar.clone(),
            Atom::Parameter(at) => arguments[*at].clone(),
        };
        if let Ok(atom) = self.0.iter().flatten().exactly_one() {
            return Some(scalar(atom));
        }
        let product = |atoms: &Vec<Atom>| {
            atoms
                .iter()
                .map(|a| scalar(a).number())
                .product::<Option<f64>>()
        };
        let sum: f64 = self.0.iter().map(product).sum::<Option<f64>>()?;
        // So that 0.1 + 0.2 equals 0.3.
        number(&format!("{sum:.14e}")).map(Scalar::Number)
    }
}

pub fn read(model: &Model, cursor: &mut Cursor) -> Result<Formula> {
    let start = cursor.rest;
    Reader {
        model,
        cursor,
        start,
        scope: Vec::new(),
    }
    .comparison()
}

struct Reader<'a, 'c> {
    model: &'a Model,
    cursor: &'a mut Cursor<'c>,
    start: &'c str,
    /// The columns named so far, each with the values that it has when it exists.
    scope: Vec<(usize, Vec<(Value, Scalar)>)>,
}

impl Reader<'_, '_> {
    fn comparison(mut self) -> Result<Formula> {
        let left = self.operand()?;
        if self.scope.is_empty() {
            return Err(self.error("a comparison starts with a parameter", "write it as [name]"));
        }
        let negated = self.cursor.eat("NOT");
        if self.cursor.eat("IN") {
            self.cursor.expect("{")?;
            let mut members = vec![self.constant()?];
            while self.cursor.eat(",") {
                members.push(self.constant()?);
            }
            self.cursor.expect("}")?;
            for member in &members {
                self.require_alike(self.sample(&left)?, member)?;
                self.note_if_unknown(member);
            }
            return self.table(|row| {
                left.evaluate(row)
                    .is_some_and(|v| members.contains(&v) != negated)
            });
        }
        if self.cursor.eat("LIKE") {
            let (Scalar::Text(_), Scalar::Text(pattern)) = (self.sample(&left)?, self.constant()?)
            else {
                return Err(
                    self.error("LIKE takes only text", "compare numbers with =, <, > or IN")
                );
            };
            let pattern = regex::escape(&pattern)
                .replace(r"\*", ".*")
                .replace(r"\?", ".");
            let pattern = Regex::new(&format!("^{pattern}$")).into_diagnostic()?;
            return self.table(
                |row| matches!(row[0], Scalar::Text(text) if pattern.is_match(text) != negated),
            );
        }
        if negated {
            return Err(self.cursor.expected("IN or LIKE"));
        }
        let Some((symbol, relation)) = RELATIONS.iter().find(|(symbol, _)| self.cursor.eat(symbol))
        else {
            return Err(self.cursor.expected("=, <>, <, <=, >, >=, IN or LIKE"));
        };
        let right = self.operand()?;
        if left == right {
            return Err(self.error("this compares a parameter with itself", "change one side"));
        }
        let sample = self.sample(&right)?;
        self.require_alike(self.sample(&left)?, &sample)?;
        if matches!(*symbol, "=" | "<>") {
            self.note_if_unknown(&sample);
        }
        self.table(|row| {
            left.evaluate(row)
                .partial_cmp(&right.evaluate(row))
                .is_some_and(relation)
        })
    }

    fn operand(&mut self) -> Result<Operand> {
        let mut products = Vec::new();
        let mut product = Vec::new();
        loop {
            product.push(self.atom()?);
            if self.cursor.eat("*") {
                continue;
            }
            products.push(std::mem::take(&mut product));
            if self.cursor.eat("-") {
                product.push(Atom::Constant(Scalar::Number(-1.0)));
            } else if !self.cursor.eat("+") {
                return Ok(Operand(products));
            }
        }
    }

    fn atom(&mut self) -> Result<Atom> {
        let start = self.cursor.rest;
        let Some(name) = self.cursor.enclosed('[', ']')? else {
            return self.constant().map(Atom::Constant);
        };
        let unknown = || {
            unknown_parameter(
                self.model,
                self.cursor.source,
                self.cursor.since(start),
                &name,
            )
        };
        let column = self.model.column(name.trim()).ok_or_else(unknown)?;
        let known = self.scope.iter().position(|(other, _)| *other == column);
        Ok(Atom::Parameter(known.unwrap_or_else(|| {
            self.scope.push((column, self.scalars(column)));
            self.scope.len() - 1
        })))
    }

    fn constant(&mut self) -> Result<Scalar> {
        if let Some(text) = self.cursor.enclosed('"', '"')? {
            return Ok(Scalar::Text(self.model.syntax.fold(&text)));
        }
        let number = self.cursor.number().map(Scalar::Number);
        number.ok_or_else(|| self.cursor.expected(r#"a [parameter], a number or "text""#))
    }

    /// A parameter is numeric if the first name of each of its values is a number.
    fn scalars(&self, column: usize) -> Vec<(Value, Scalar)> {
        let values = self.model.space.values(column);
        let named = values.filter_map(|v| Some((v, self.model.choices[v].names.first()?)));
        let numbers = named
            .clone()
            .map(|(v, name)| Some((v, Scalar::Number(number(name)?))));
        let texts = named.map(|(v, name)| (v, Scalar::Text(self.model.syntax.fold(name))));
        numbers
            .collect::<Option<_>>()
            .unwrap_or_else(|| texts.collect())
    }

    /// One value of an operand, which shows its type.
    fn sample(&self, operand: &Operand) -> Result<Scalar> {
        let firsts = self
            .scope
            .iter()
            .map(|(_, values)| &values[0].1)
            .collect_vec();
        let sample = operand.evaluate(&firsts);
        sample.ok_or_else(|| self.error("arithmetic takes only numbers", NUMERIC))
    }

    fn require_alike(&self, left: Scalar, right: &Scalar) -> Result<()> {
        match left.number().is_some() == right.number().is_some() {
            true => Ok(()),
            false => Err(self.error("this compares a number with text", NUMERIC)),
        }
    }

    /// PICT accepts a mistyped value, though it may turn its constraint off.
    fn note_if_unknown(&mut self, constant: &Scalar) {
        if let ([(column, values)], Scalar::Text(text)) = (&self.scope[..], constant)
            && self.cursor.notes.len() < MAX_NOTES
            && values.iter().all(|(_, own)| own != constant)
        {
            let (source, name) = (self.cursor.source, &self.model.parameters[*column].name);
            let line = source.line(source.span(self.start).start);
            let note = format!("{}:{line}: {name} has no value `{text}`", source.name);
            self.cursor.notes.push(note);
        }
    }

    fn table(&mut self, test: impl Fn(&[&Scalar]) -> bool) -> Result<Formula> {
        let sizes = self.scope.iter().map(|(_, values)| values.len());
        let size = sizes.fold(1, usize::saturating_mul);
        if self.scope.len() > MAX_PARAMETERS || size > MAX_TABLE {
            let message = format!(
                "a comparison spans at most {MAX_PARAMETERS} parameters and {MAX_TABLE} combinations"
            );
            return Err(self.error(&message, "split it into several"));
        }
        self.cursor.compared += size;
        if self.cursor.compared > MAX_ALL_TABLES {
            let message =
                format!("all comparisons together span at most {MAX_ALL_TABLES} combinations");
            return Err(self.error(&message, "merge values that act alike"));
        }
        Ok(self.expand(&[], &test))
    }

    /// Branches on each parameter of the scope after those that `arguments` has values for.
    fn expand(&self, arguments: &[&Scalar], test: &impl Fn(&[&Scalar]) -> bool) -> Formula {
        let (column, values) = &self.scope[arguments.len()];
        let extended = values
            .iter()
            .map(|(v, scalar)| (*v, [arguments, &[scalar]].concat()));
        if arguments.len() + 1 == self.scope.len() {
            let passing = extended.filter(|(_, arguments)| test(arguments));
            return Formula::Among(*column, passing.map(|(value, _)| value).collect());
        }
        let branches = extended.map(|(value, arguments)| {
            let is_value = Formula::Among(*column, vec![value]);
            Formula::All(vec![is_value, self.expand(&arguments, test)])
        });
        Formula::Any(branches.collect())
    }

    fn error(&self, message: &str, help: &str) -> Report {
        self.cursor
            .source
            .error(self.cursor.since(self.start), message, help)
    }
}

const NUMERIC: &str =
    "a parameter is a number if all its values are; put text in double quotes, and numbers bare";
