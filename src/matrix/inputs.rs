//! The files that steer generation: seed rows and usage.

use std::collections::BTreeMap;

use itertools::Itertools;
use miette::{Result, ensure};

use super::{
    model::Model,
    solver::{Solver, complete_in_any},
    source::Source,
    space::Combination,
    table::Table,
};

const COUNT_COLUMNS: [&str; 5] = ["count", "users", "installs", "uses", "share"];

impl Model {
    /// Reads seed rows. As in PICT, what does not fit the model is left out, with a note.
    pub fn read_seeds(&self, source: &Source, notes: &mut Vec<String>) -> Result<Vec<Combination>> {
        let table = Table::read(self, source)?;
        notes.extend(table.unknown_columns());
        let kinds = self.kinds();
        let mut solvers = kinds.iter().map(Solver::new).collect_vec();
        let mut seeds = Vec::new();
        for record in &table.records {
            let (values, problems) = table.partial(record);
            notes.extend(problems.iter().map(|problem| table.about(record, problem)));
            if complete_in_any(&mut solvers, &values)?.is_none() {
                notes.push(table.about(record, "the row is left out, as it breaks a constraint"));
            } else if !values.is_empty() {
                seeds.push(values);
            }
        }
        Ok(seeds)
    }

    /// Reads configurations with their counts. With only parameters as columns, a line counts once.
    pub fn read_usage(
        &self,
        source: &Source,
        notes: &mut Vec<String>,
    ) -> Result<Vec<(Combination, f64)>> {
        let table = Table::read(self, source)?;
        let counts = table.extra(&COUNT_COLUMNS);
        ensure!(
            counts.is_some() || table.extras().next().is_none(),
            help = "name it `count`",
            "can't tell which column of {} has the counts",
            source.name
        );
        let mut usage = BTreeMap::new();
        let mut unknown = Vec::new();
        for record in &table.records {
            let count = counts.map_or(Ok(1.0), |at| table.number(record, at))?;
            if !(0.0..1e18).contains(&count) {
                return Err(table.error(
                    record,
                    "the count is out of range",
                    "counts are 0 or more",
                ));
            }
            let (values, problems) = table.partial(record);
            unknown.extend(problems);
            if count > 0.0 && !values.is_empty() {
                *usage.entry(values).or_insert(0.0) += count;
            }
        }
        if !unknown.is_empty() {
            let examples = unknown.iter().unique().take(5).join("; ");
            notes.push(format!(
                "{}: some use is outside the model: {examples}",
                source.name
            ));
        }
        ensure!(
            !usage.is_empty(),
            help = "give a line for each configuration, with its values and its count",
            "{} shows no use of any value of the model",
            source.name
        );
        Ok(usage.into_iter().collect())
    }
}
