//! The grammar of constraints. `NOT` binds tightest, then `AND`, then `OR`.

use miette::{Report, Result};

use super::{comparison, cursor::Cursor};
use crate::matrix::{
    model::{Constraint, Model},
    rules::Formula,
    source::Source,
};

const MAX_NESTING: usize = 200;

/// Reads constraints up to the end of the text.
pub fn all(
    model: &mut Model,
    source: &Source,
    text: &str,
    compared: usize,
) -> Result<Vec<Constraint>> {
    let mut parser = Parser::new(model, source, text, compared);
    let mut constraints = Vec::new();
    while !parser.cursor.rest.is_empty() {
        let start = parser.cursor.rest;
        let formula = parser.constraint()?;
        let span = source.span(parser.cursor.since(start));
        constraints.push(Constraint { formula, span });
    }
    let notes = parser.cursor.notes;
    model.notes.extend(notes);
    Ok(constraints)
}

/// Reads what follows `WHEN`, and adds to `compared` as [`Cursor::compared`] does.
pub fn condition(
    model: &mut Model,
    source: &Source,
    text: &str,
    compared: &mut usize,
) -> Result<Formula> {
    let mut parser = Parser::new(model, source, text, *compared);
    let formula = parser.disjunction()?;
    parser.cursor.eat(";");
    if !parser.cursor.rest.is_empty() {
        return Err(parser.cursor.expected("the end of the line"));
    }
    *compared = parser.cursor.compared;
    let notes = parser.cursor.notes;
    model.notes.extend(notes);
    Ok(formula)
}

pub fn unknown_parameter(model: &Model, source: &Source, part: &str, name: &str) -> Report {
    let help = format!("the parameters are {}", model.some_names());
    source.error(part, format!("there is no parameter `{name}`"), help)
}

struct Parser<'a> {
    model: &'a Model,
    cursor: Cursor<'a>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn new(model: &'a Model, source: &'a Source, text: &'a str, compared: usize) -> Self {
        Self {
            model,
            cursor: Cursor::new(source, text, compared),
            depth: 0,
        }
    }

    fn constraint(&mut self) -> Result<Formula> {
        let conditional = self.cursor.eat("IF");
        let mut formula = self.disjunction()?;
        if conditional {
            self.cursor.expect("THEN")?;
            let then = self.disjunction()?;
            formula = match self.cursor.eat("ELSE") {
                true => formula.if_else(then, self.disjunction()?),
                false => formula.implies(then),
            };
        }
        self.cursor.expect(";")?;
        Ok(formula)
    }

    fn disjunction(&mut self) -> Result<Formula> {
        self.joined("OR", Formula::Any, |parser| {
            parser.joined("AND", Formula::All, Self::negation)
        })
    }

    fn joined(
        &mut self,
        keyword: &str,
        join: fn(Vec<Formula>) -> Formula,
        part: fn(&mut Self) -> Result<Formula>,
    ) -> Result<Formula> {
        let mut parts = vec![part(self)?];
        while self.cursor.eat(keyword) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 {
            parts.remove(0)
        } else {
            join(parts)
        })
    }

    fn negation(&mut self) -> Result<Formula> {
        let mut negated = false;
        while self.cursor.eat("NOT") {
            negated = !negated;
        }
        let formula = self.term()?;
        Ok(if negated { !formula } else { formula })
    }

    fn term(&mut self) -> Result<Formula> {
        if self.cursor.eat("IsNegative") {
            self.is_negative()
        } else if self.cursor.eat("IsPositive") {
            Ok(!self.is_negative()?)
        } else if self.cursor.eat("(") {
            if self.depth == MAX_NESTING {
                return Err(self
                    .cursor
                    .expected(&format!("at most {MAX_NESTING} levels of parentheses")));
            }
            self.depth += 1;
            let formula = self.disjunction()?;
            self.depth -= 1;
            self.cursor.expect(")")?;
            Ok(formula)
        } else {
            comparison::read(self.model, &mut self.cursor)
        }
    }

    /// Reads `(parameter)`, or `()` for any parameter.
    fn is_negative(&mut self) -> Result<Formula> {
        let (model, start) = (self.model, self.cursor.rest);
        let name = self.cursor.enclosed('(', ')')?;
        let columns = match name.as_deref().map(str::trim) {
            None => return Err(self.cursor.expected("`(`")),
            Some("") => model.inputs(),
            Some(name) => {
                let unknown =
                    || unknown_parameter(model, self.cursor.source, self.cursor.since(start), name);
                vec![model.column(name).ok_or_else(unknown)?]
            }
        };
        let is_negative = |column| model.among(column, |choice| choice.negative);
        Ok(Formula::Any(columns.into_iter().map(is_negative).collect()))
    }
}
