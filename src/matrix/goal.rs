//! Which combinations an array must hold. Generating and checking share this one definition.

use std::ops::Range;

use itertools::Itertools;
use miette::{Result, ensure};

use super::{model::Model, space::Value, tuples::Tuples};

/// How many parameters' values are combined.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Strength {
    /// Pairs, if the model has that many parameters.
    #[default]
    Pairs,
    Exactly(usize),
    /// All of them.
    Max,
}

pub struct Goal {
    pub strength: usize,
    pub tuples: Tuples,
    /// For each tuple, whether it is still to be covered.
    pub wanted: Vec<bool>,
}

impl Goal {
    pub fn new(model: &Model, strength: Strength) -> Result<Self> {
        let inputs = model.inputs();
        let in_submodel =
            |column: &usize| model.submodels.iter().any(|s| s.columns.contains(column));
        let units = model.submodels.len() + inputs.iter().filter(|c| !in_submodel(c)).count();
        let strength = match strength {
            Strength::Pairs => units.min(2),
            Strength::Exactly(strength) => strength,
            Strength::Max => units,
        };
        ensure!(
            (1..=units.min(inputs.len())).contains(&strength),
            help = format!(
                "choose 1 to {}; a sub-model counts as one parameter",
                units.min(inputs.len())
            ),
            "{} has too few parameters for strength {strength}",
            model.source.name
        );
        let mut goal = Self {
            strength,
            tuples: Tuples::default(),
            wanted: Vec::new(),
        };

        // As in PICT, `name @ N` combines a parameter N-wise with those of N or more.
        let own = |column: usize| model.parameters[column].strength.unwrap_or(strength);
        for level in inputs.iter().map(|&column| own(column)).sorted().dedup() {
            let columns = inputs
                .iter()
                .copied()
                .filter(|&c| own(c) >= level)
                .collect_vec();
            let layer = goal.add(model, &columns, level.min(columns.len()))?;
            if !model.submodels.is_empty() {
                for index in layer {
                    goal.wanted[index] = !within_submodel(model, &goal.tuples.decode(index));
                }
            }
        }
        for group in model.submodels.iter().chain(&model.groups) {
            goal.add(model, &group.columns, group.strength_under(strength))?;
        }
        Ok(goal)
    }

    fn add(&mut self, model: &Model, columns: &[usize], strength: usize) -> Result<Range<usize>> {
        let start = self.tuples.count();
        self.tuples.add_layer(&model.space, columns, strength)?;
        self.wanted.resize(self.tuples.count(), true);
        Ok(start..self.tuples.count())
    }
}

/// Whether two of the values share a sub-model, whose own strength then decides for them.
fn within_submodel(model: &Model, tuple: &[Value]) -> bool {
    model.submodels.iter().any(|submodel| {
        let columns = tuple.iter().map(|&value| model.space.column(value));
        columns.filter(|c| submodel.columns.contains(c)).count() > 1
    })
}
