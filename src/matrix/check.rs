//! An array that is kept in a file: whether it is right, and how it follows a changed model.

use itertools::Itertools;
use miette::Result;
use rustc_hash::FxHashSet;

use super::{
    generate::Options,
    goal::{Goal, Strength},
    model::Model,
    sheet::Sheet,
    solver::{Solver, complete_in_any},
    source::Source,
    space::{Combination, Row, Value},
    table::{Record, Table},
};

/// How many missing combinations a verdict names.
const EXAMPLES: usize = 20;

#[derive(Debug, Default)]
pub struct Verdict {
    pub rows: usize,
    pub strength: usize,
    /// What is wrong with each row that is not valid. Such rows cover nothing.
    pub invalid: Vec<String>,
    pub covered: usize,
    /// Reachable, and in no row.
    pub missing: usize,
    pub examples: Vec<Combination>,
}

pub struct Update {
    /// The rows that were kept, in their order, and then the new ones.
    pub sheet: Sheet,
    /// The delimiter of the old file.
    pub delimiter: u8,
    pub kept: usize,
    pub dropped: usize,
    /// Which rows and columns were dropped, and why.
    pub notes: Vec<String>,
}

impl Model {
    pub fn check(&self, rows: &Source, strength: Strength) -> Result<Verdict> {
        let table = Table::read(self, rows)?;
        table.require_inputs()?;
        let Goal {
            strength,
            tuples,
            mut wanted,
        } = Goal::new(self, strength)?;
        let mut verdict = Verdict {
            rows: table.records.len(),
            strength,
            ..Verdict::default()
        };
        verdict.invalid.extend(table.unknown_columns());

        let kinds = self.kinds();
        let mut solvers = kinds.iter().map(Solver::new).collect_vec();
        let mut valid = vec![Vec::new(); kinds.len()];
        for record in &table.records {
            let values = self.with_results(&table, record);
            match self.classify(&mut solvers, values)? {
                Ok((kind, row)) => valid[kind].push(row),
                Err(problem) => verdict.invalid.push(table.about(record, problem)),
            }
        }
        for (solver, rows) in solvers.iter_mut().zip(valid) {
            for row in rows {
                tuples.each_in(&row, |line, value| {
                    verdict.covered += usize::from(std::mem::take(&mut wanted[line.at(value)]));
                });
            }
            // What this kind of row can't reach stays wanted of the next kind.
            for (index, wanted) in wanted.iter_mut().enumerate().filter(|(_, wanted)| **wanted) {
                let tuple = tuples.decode(index);
                if solver.reaches(&tuple)? {
                    *wanted = false;
                    verdict.missing += 1;
                    verdict
                        .examples
                        .extend((verdict.missing <= EXAMPLES).then_some(tuple));
                }
            }
        }
        Ok(verdict)
    }

    /// Keeps each row that is still valid, gives it values for new parameters, and adds rows for
    /// what is then missing.
    pub fn update(&self, rows: &Source, options: &Options) -> Result<Update> {
        let table = Table::read(self, rows)?;
        let kinds = self.kinds();
        let mut solvers = kinds.iter().map(Solver::new).collect_vec();
        let mut seen = FxHashSet::default();
        let (mut kept, mut seeds) = (Vec::new(), Vec::new());
        let mut notes = table.unknown_columns().collect_vec();
        for record in &table.records {
            let values = table.whole(record);
            match self.classify(&mut solvers, values.clone())?.and(values) {
                Ok(values) if !seen.insert(values.clone()) => {
                    notes.push(table.about(record, "it repeats an earlier row"));
                }
                Ok(values) => {
                    seeds.push(values);
                    kept.push(record);
                }
                Err(problem) => notes.push(table.about(record, problem)),
            }
        }
        let array = self.cover(
            &Options {
                seeds,
                ..options.clone()
            },
            false,
        )?;
        let mut sheet = self.sheet(&array.rows)?;

        // Aliases take turns, so a dropped row would otherwise rename those after it.
        for ((record, row), cells) in kept.iter().zip(&array.rows).zip(&mut sheet.rows) {
            for (column, text) in table
                .cells(record)
                .filter(|&(c, _)| !self.parameters[c].is_result())
            {
                let turns = 0..self.choices[row[column]].names.len();
                let mut aliases = turns.filter_map(|turn| self.spell(row[column], turn));
                if let Some(alias) = aliases.find(|alias| alias == text) {
                    cells[column] = Some(alias);
                }
            }
        }
        Ok(Update {
            sheet,
            delimiter: table.delimiter,
            kept: kept.len(),
            dropped: table.records.len() - kept.len(),
            notes,
        })
    }

    /// A record's values, with the results that it states.
    fn with_results(&self, table: &Table, record: &Record) -> Result<Combination, String> {
        let mut values = table.whole(record)?;
        for (column, text) in table.cells(record) {
            if self.parameters[column].is_result() && !matches!(text, "" | "?") {
                values.push(table.value(column, text)?);
            }
        }
        Ok(values)
    }

    /// The kind of row that has these values, and such a row; or what is wrong with them.
    fn classify(
        &self,
        solvers: &mut [Solver],
        values: Result<Combination, String>,
    ) -> Result<Result<(usize, Row), String>> {
        Ok(match values {
            Ok(values) => complete_in_any(solvers, &values)?.ok_or_else(|| self.fault(&values)),
            Err(problem) => Err(problem),
        })
    }

    fn fault(&self, values: &[Value]) -> String {
        if values.iter().filter(|&&v| self.choices[v].negative).count() > 1 {
            return "it has more than one negative value".to_owned();
        }
        let row: Option<Row> = self.space.spread(values).into_iter().collect();
        let broken = row.and_then(|row| self.constraints.iter().find(|c| !c.formula.holds(&row)));
        broken.map_or("it breaks the constraints".to_owned(), |constraint| {
            let line = self.source.line(constraint.span.start);
            format!("it breaks the constraint at {}:{line}", self.source.name)
        })
    }
}
