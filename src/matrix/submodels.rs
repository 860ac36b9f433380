//! PICT's sub-models: each group gets a small array of its own, whose rows are then the values of
//! one compound parameter. Few distinct settings of the group occur, at the price of more rows.

use itertools::Itertools;
use miette::Result;

use super::{
    array::{Effort, Problem},
    model::Model,
    random::Random,
    rules::{Formula, Rules},
    solver::Solver,
    space::{Combination, Row, Space, Value},
    tuples::Tuples,
};

/// Rows that combine the sub-models' settings with each other and with the other parameters.
/// The first ones hold the seeds.
pub fn combine(
    model: &Model,
    solver: &mut Solver,
    strength: usize,
    seeds: &[Combination],
    effort: Effort,
    random: &mut Random,
) -> Result<Vec<Row>> {
    // Completed once, so that all sub-models agree on the cells that a seed leaves open.
    let seeds = seeds.iter().map(|seed| solver.complete(seed));
    let seeds: Vec<_> = seeds.flatten_ok().try_collect()?;
    let mut cover =
        |solver: &mut Solver, columns: &[usize], strength, seeds: &[Row]| -> Result<_> {
            let tuples = &Tuples::of(&solver.rules.space, columns, strength)?;
            let wanted = &vec![true; tuples.count()];
            Problem {
                tuples,
                wanted,
                seeds,
            }
            .solve(solver, effort, random)
        };

    let mut compounds = Compounds::default();
    for submodel in &model.submodels {
        let rows = cover(
            solver,
            &submodel.columns,
            submodel.strength_under(strength),
            &seeds,
        )?;
        let settings = rows
            .iter()
            .map(|row| submodel.columns.iter().map(|&c| row[c]).collect());
        compounds.add(&submodel.columns, settings.unique().collect());
    }
    let mut combined = (0..model.submodels.len()).collect_vec();
    for (column, parameter) in model.parameters.iter().enumerate() {
        if compounds.owners(column).next().is_none() {
            combined.extend((!parameter.is_result()).then_some(compounds.space.width()));
            compounds.add(
                &[column],
                model.space.values(column).map(|v| vec![v]).collect(),
            );
        }
    }

    let rules = compounds.translate(solver.rules);
    let seeds = seeds
        .iter()
        .map(|seed| compounds.pack(&model.space, seed))
        .collect_vec();
    let rows = cover(&mut Solver::new(&rules), &combined, strength, &seeds)?;
    Ok(rows.iter().map(|row| compounds.unpack(row)).collect())
}

/// A space in which each column stands for one or more of the model's.
#[derive(Default)]
struct Compounds {
    space: Space,
    /// The model's columns behind each column.
    members: Vec<Vec<usize>>,
    /// The model's values behind each value.
    settings: Vec<Combination>,
}

impl Compounds {
    fn add(&mut self, members: &[usize], settings: Vec<Combination>) {
        self.space.add_column(settings.len());
        self.members.push(members.to_vec());
        self.settings.extend(settings);
    }

    /// The compounds that have this column of the model.
    fn owners(&self, column: usize) -> impl Iterator<Item = usize> {
        self.members
            .iter()
            .positions(move |members| members.contains(&column))
    }

    /// The formula "the compound's setting has one of these values of the model".
    fn among(&self, compound: usize, values: &[Value]) -> Formula {
        let has_one = |&setting: &Value| self.settings[setting].iter().any(|v| values.contains(v));
        Formula::Among(
            compound,
            self.space.values(compound).filter(has_one).collect(),
        )
    }

    /// The model's rules, and that sub-models which overlap agree.
    fn translate(&self, rules: &Rules) -> Rules {
        let leaf = |column, values: &[Value]| {
            Formula::Any(
                self.owners(column)
                    .map(|owner| self.among(owner, values))
                    .collect(),
            )
        };
        let mut formulas = rules
            .all
            .iter()
            .map(|rule| rule.formula.substitute(&leaf))
            .collect_vec();
        for column in 0..rules.space.width() {
            for (first, second) in self.owners(column).tuple_windows() {
                let agree = |v| self.among(first, &[v]).implies(self.among(second, &[v]));
                formulas.extend(rules.space.values(column).map(agree));
            }
        }
        Rules::new(&self.space, formulas)
    }

    fn pack(&self, model: &Space, row: &[Value]) -> Row {
        (0..self.settings.len())
            .filter(|&setting| model.holds(row, &self.settings[setting]))
            .collect()
    }

    fn unpack(&self, row: &[Value]) -> Row {
        let values = row.iter().flat_map(|&setting| &self.settings[setting]);
        values.copied().sorted().dedup().collect()
    }
}
