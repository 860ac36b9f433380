//! Boosted trees. Only this file knows the library that fits them.

use hessboost::{
    config::{ExtraTrees, GrowPolicy},
    prelude::*,
};
use miette::{IntoDiagnostic, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::evidence::Sheet;

/// Rows that are scored at a time, so that a large suite's evidence is never copied whole.
const BATCH: usize = 512;

/// Rows of named figures, each with its answer and weight.
#[derive(Default)]
pub struct Table {
    pub values: Vec<f32>,
    pub labels: Vec<f32>,
    pub weights: Vec<f32>,
}

/// A model that finds its figures by name, so it outlives new kinds of evidence.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct Trees {
    figures: Vec<String>,
    model: BoostedModel,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    figures: Vec<String>,
    model: Vec<u8>,
}

impl Trees {
    /// Small trees with random splits on few figures: changes are few, and the figures are many
    /// and much alike. `distance` is the learning rate summed over the rounds.
    pub fn fit(figures: &[String], table: Table, rounds: usize, distance: f64) -> Result<Self> {
        let fit = || {
            let settings = TrainingParams::builder()
                .objective(Objective::BinaryLogistic(RegLoss::default()))
                .tree_method(TreeMethod::Hist)
                .grow_policy(GrowPolicy::LossGuide)
                .max_leaves(15)
                .max_depth(6)
                .max_bin(64)
                .eta(distance / rounds as f64)
                .lambda(5.0)
                .min_child_weight(0.5)
                .colsample_bytree(0.25)
                .extra_trees(ExtraTrees::default())
                .build()?;
            let data = DMatrix::from_dense_vec(table.values, table.labels.len(), figures.len())?;
            train(
                &settings,
                &data
                    .with_labels(&table.labels)?
                    .with_weights(&table.weights)?,
                rounds,
            )
        };
        Ok(Self {
            figures: figures.to_vec(),
            model: fit().into_diagnostic()?,
        })
    }

    /// The score of each of the sheet's tests.
    pub fn score_sheet(&self, sheet: &Sheet) -> Vec<f32> {
        let columns: Vec<_> = self.figures.iter().map(|name| sheet.find(name)).collect();
        let batches = (0..sheet.rows()).into_par_iter().chunks(BATCH);
        let scores = batches
            .flat_map_iter(|rows| self.score(rows, |row, figure| Some(columns[figure]?[row])));
        scores.collect()
    }

    /// The score of each row of `values`, whose columns are `figures`.
    pub fn score_rows(&self, figures: &[String], values: &[f32]) -> Vec<f32> {
        if figures == self.figures {
            return self.margins(values);
        }
        let columns: Vec<_> = (self.figures.iter())
            .map(|name| figures.iter().position(|own| own == name))
            .collect();
        let rows = (0..values.len() / figures.len()).collect();
        self.score(rows, |row, figure| {
            Some(values[row * figures.len() + columns[figure]?])
        })
    }

    /// A figure that no evidence gives any longer counts as missing.
    fn score(&self, rows: Vec<usize>, value: impl Fn(usize, usize) -> Option<f32>) -> Vec<f32> {
        let mut values = Vec::with_capacity(rows.len() * self.figures.len());
        for row in rows {
            values.extend(
                (0..self.figures.len()).map(|figure| value(row, figure).unwrap_or(f32::NAN)),
            );
        }
        self.margins(&values)
    }

    fn margins(&self, values: &[f32]) -> Vec<f32> {
        let margins = self.model.predict_margin_rows(values, Iterations::Best);
        margins
            .expect("the rows are as wide as the model")
            .into_vec()
    }
}

impl From<Trees> for Stored {
    fn from(Trees { figures, model }: Trees) -> Self {
        let model = model
            .encode(ModelFormat::Binary)
            .expect("the native format holds any model");
        Self { figures, model }
    }
}

impl TryFrom<Stored> for Trees {
    type Error = String;

    fn try_from(Stored { figures, model }: Stored) -> std::result::Result<Self, String> {
        let model =
            BoostedModel::decode(model, ModelFormat::Binary).map_err(|error| error.to_string())?;
        match model.n_features() == figures.len() {
            true => Ok(Self { figures, model }),
            false => Err("the trees and their figures differ in number".into()),
        }
    }
}
