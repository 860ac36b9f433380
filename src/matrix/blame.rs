//! Names the smallest combinations of values that occur only in failing rows.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use miette::{Result, ensure, miette};

use super::{
    model::Model,
    source::Source,
    space::{Combination, Value},
    table::Table,
    tuples::Tuples,
};

/// A configuration that was tested.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Trial {
    pub values: Combination,
    pub failed: bool,
}

/// An explanation of some of the failing rows.
pub struct Cause {
    /// How many failing rows have it.
    pub rows: usize,
    /// Combinations that explain these rows equally well. More rows would tell them apart.
    pub candidates: Vec<Combination>,
}

#[derive(Default)]
pub struct Blame {
    pub causes: Vec<Cause>,
    /// Failing rows of which every small combination also occurs in a row that passed.
    pub unexplained: Vec<Combination>,
}

impl Model {
    /// Reads rows with a column of outcomes. Rows that were skipped or not run are left out.
    pub fn read_trials(&self, source: &Source) -> Result<Vec<Trial>> {
        let table = Table::read(self, source)?;
        table.require_inputs()?;
        let help = "add a column `outcome`, with pass or fail in each row";
        let outcomes = table.extra(&["outcome", "result", "conclusion", "status"]);
        let outcomes =
            outcomes.ok_or_else(|| miette!(help = help, "{} has no outcomes", source.name))?;
        let mut trials = Vec::new();
        for record in &table.records {
            let failed = match &*record.cell(outcomes).trim_matches('"').to_lowercase() {
                "pass" | "passed" | "success" | "ok" => false,
                "fail" | "failed" | "failure" | "error" => true,
                "" | "skip" | "skipped" | "cancelled" | "canceled" => continue,
                other => {
                    let problem = format!("`{other}` is not an outcome");
                    return Err(table.error(record, problem, "write pass, fail or skip"));
                }
            };
            trials.push(Trial {
                values: table.configuration(record)?,
                failed,
            });
        }
        ensure!(
            !trials.is_empty(),
            help = help,
            "no row of {} has passed or failed",
            source.name
        );
        Ok(trials)
    }

    /// The configuration that a run's environment states, if it states one of this model.
    pub fn configuration(&self, env: &BTreeMap<String, String>) -> Option<Combination> {
        let stated: BTreeMap<_, _> = env
            .iter()
            .filter_map(|(name, text)| Some((self.column(name)?, text)))
            .collect();
        let value = |column| match stated.get(&column).filter(|text| !text.is_empty()) {
            Some(text) => self.value(column, text),
            None => self.blank(column),
        };
        self.inputs().into_iter().map(value).collect()
    }

    /// Explains what it can by single values, the rest by pairs, and so on up to `max_size`.
    /// Within a size, what explains most rows goes first. If no row passed, no value is to blame.
    pub fn blame(&self, trials: &[Trial], max_size: usize) -> Result<Blame> {
        let (failing, passing): (Vec<_>, Vec<_>) = trials.iter().partition(|trial| trial.failed);
        if passing.is_empty() {
            return Ok(Blame::default());
        }
        let mut unexplained = failing.iter().map(|trial| &trial.values).collect_vec();
        let mut causes = Vec::new();
        let inputs = self.inputs();
        for size in 1..=max_size.min(inputs.len()) {
            if unexplained.is_empty() {
                break;
            }
            let tuples = Tuples::of(&self.space, &inputs, size)?;
            let mut cleared = vec![false; tuples.count()];
            for trial in &passing {
                self.each_tuple(&tuples, &trial.values, |index| cleared[index] = true);
            }
            while let Some(candidates) = self.likeliest(&tuples, &cleared, &unexplained) {
                let has_it = |row: &Combination| candidates[0].iter().all(|v| row.contains(v));
                unexplained.retain(|row| !has_it(row));
                let rows = failing.iter().filter(|trial| has_it(&trial.values)).count();
                causes.push(Cause { rows, candidates });
            }
        }
        Ok(Blame {
            causes,
            unexplained: unexplained.into_iter().cloned().collect(),
        })
    }

    /// The tuple that is in most of the rows and not cleared, with all that are in the same rows.
    fn likeliest(
        &self,
        tuples: &Tuples,
        cleared: &[bool],
        rows: &[&Combination],
    ) -> Option<Vec<Combination>> {
        let mut holders = BTreeMap::<usize, Vec<usize>>::new();
        for (number, row) in rows.iter().enumerate() {
            self.each_tuple(tuples, row, |index| {
                if !cleared[index] {
                    holders.entry(index).or_default().push(number);
                }
            });
        }
        // That a parameter does not exist follows from other values, and those are the ones to name.
        let exists = |tuple: &Combination| tuple.iter().all(|&v| !self.choices[v].is_absent());
        let suspects = holders
            .into_iter()
            .map(|(index, rows)| (tuples.decode(index), rows));
        let suspects = suspects.filter(|(tuple, _)| exists(tuple)).collect_vec();
        let (_, most) = suspects
            .iter()
            .min_by_key(|(_, rows)| Reverse(rows.len()))?;
        let equals = suspects.iter().filter(|(_, rows)| rows == most);
        Some(equals.map(|(tuple, _)| tuple.clone()).collect())
    }

    fn each_tuple(&self, tuples: &Tuples, values: &[Value], mut visit: impl FnMut(usize)) {
        let cells = self.space.spread(values);
        tuples.each_of(|column| cells[column], |line, value| visit(line.at(value)));
    }
}
