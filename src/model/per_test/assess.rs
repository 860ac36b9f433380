//! How well a test's models do on later changes than they were fitted on.

use serde::Serialize;

use super::{Counts, Label, MODEL_NAMES, TestModels};

/// With fewer later changes than this, precision and recall would be luck.
const FEWEST_LATER_CHANGES: usize = 5;

/// One model's record on the latest third of the rows in which the test ran.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Assessment {
    pub model: &'static str,
    /// The share of its votes that were right; `None` if it never voted.
    pub precision: Option<f32>,
    /// The share of the test's changes that it voted for.
    pub recall: f32,
    /// How often the test changed in those rows.
    pub changes: usize,
}

/// Fits on the older two thirds of the rows and judges on the rest, less those in which the test
/// did not run.
///
/// Gives `None` where either part has too few changes of the test to say anything.
pub fn assess(
    counts: &Counts,
    changed_rows: &[u32],
    not_run_rows: &[u32],
    k: usize,
) -> Option<[Assessment; 7]> {
    let mut labels = counts.labels(changed_rows, not_run_rows);
    let ran = Vec::from_iter((0..labels.len()).filter(|&row| labels[row] != Label::NotRun));
    let later = Vec::from_iter(ran[ran.len() * 2 / 3..].iter().map(|&row| {
        let label = std::mem::replace(&mut labels[row], Label::NotRun);
        (row, label == Label::Changed)
    }));
    let changes = later.iter().filter(|&&(_, is_changed)| is_changed).count();
    if changes < FEWEST_LATER_CHANGES {
        return None;
    }
    let models = TestModels::fit_labels(counts, &labels, k)?;
    let (mut votes, mut hits) = ([0.0; 7], [0.0; 7]);
    for (row, is_changed) in later {
        let ayes = models.votes(|column| counts.get(row, column)).ayes();
        for (model, aye) in ayes.into_iter().enumerate() {
            votes[model] += f32::from(aye);
            hits[model] += f32::from(aye && is_changed);
        }
    }
    Some(std::array::from_fn(|model| Assessment {
        model: MODEL_NAMES[model],
        precision: (votes[model] > 0.0).then(|| hits[model] / votes[model]),
        recall: hits[model] / changes as f32,
        changes,
    }))
}
