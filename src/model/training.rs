//! Fits the models at several points of history, so that each is judged by what came after it.

use itertools::Itertools;
use miette::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    Backtest, Blend, Examples, Lesson, Panel, Prior, Scores, Syllabus,
    blend::HeldOut,
    example::{Example, count_changes},
    trees::{Table, Trees},
};
use crate::{
    history::{Moment, Timeline},
    progress::Progress,
};

/// The tenths of history after which the models are fitted.
const FITS: [usize; 7] = [2, 4, 6, 7, 8, 9, 10];

/// The backtest starts at this fit. Those before it serve to calibrate it.
const FIRST_TESTED: usize = 2;

/// With fewer changes, trees would only learn them by heart.
const FEWEST_TO_POOL: usize = 15;

/// Rows times rounds. A short history gets more and smaller steps, which evens out their chance.
const EFFORT: usize = 3_500_000;
const FEWEST_ROUNDS: usize = 120;
const MOST_ROUNDS: usize = 300;
const DISTANCE: f64 = 12.0;

/// A blend that knows nothing later than its moment.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    pub moment: Moment,
    pub blend: Blend,
}

pub struct Training {
    /// Oldest first. The last is fitted on everything.
    pub checkpoints: Vec<Checkpoint>,
    pub backtest: Backtest,
}

/// Gives `None` if no test has changed yet. Per-test models get their `k` best counters.
pub fn train(
    lesson: Lesson,
    prior: &Prior,
    k: usize,
    progress: &dyn Progress,
) -> Result<Option<Training>> {
    let steps = lesson.steps_with_results();
    if steps
        .iter()
        .all(|&step| lesson.timeline.steps[step].changed.is_empty())
    {
        return Ok(None);
    }
    let blamed = lesson.blamed(prior, progress)?;
    let examples = lesson.examples(&blamed, false, progress)?;
    let ends = FITS.map(|tenths| {
        steps
            .get(steps.len() * tenths / 10)
            .map_or(lesson.end, |&step| step)
    });
    let before = |end: usize| {
        examples
            .all
            .partition_point(|example| example.known_at < end)
    };

    progress.stage("Fitting models", FITS.len());
    let syllabus = Syllabus::new(lesson);
    let fits: Vec<_> = (ends.par_iter().with_max_len(1))
        .map(|&end| {
            let pooled = fit_pooled(&examples.figures, &examples.all[..before(end)])?;
            Ok((pooled, syllabus.fit(end, k))).inspect(|_| progress.step())
        })
        .collect::<Result<_>>()?;

    let unfitted = (None, Panel::default());
    let held_out: Vec<_> = (examples.all.par_iter())
        .map(|example| {
            let earlier =
                ends.partition_point(|&end| end <= blamed.steps[example.step].known_before);
            let fit = fits[..earlier].last().unwrap_or(&unfitted);
            hold_out(example, &examples, &blamed, prior, fit)
        })
        .collect();

    let blends: Vec<_> = (fits.into_par_iter().zip(ends))
        .map(|((pooled, panel), end)| Blend::new(pooled, panel, &held_out[..before(end)]))
        .collect();
    let spans = ends
        .iter()
        .tuple_windows()
        .map(|(&start, &end)| &held_out[before(start)..before(end)]);
    let tested = blends.iter().zip(spans).skip(FIRST_TESTED);
    let backtest = Backtest::new(tested.collect(), &examples, lesson);

    let checkpoints =
        (blends.into_iter().zip(ends).skip(FIRST_TESTED)).filter_map(|(blend, end)| {
            let moment = lesson.timeline.steps[..end].last()?.moment.clone();
            Some(Checkpoint { moment, blend })
        });
    Ok(Some(Training {
        checkpoints: checkpoints.collect(),
        backtest,
    }))
}

fn fit_pooled(figures: &[String], examples: &[Example]) -> Result<Option<Trees>> {
    if count_changes(examples) < FEWEST_TO_POOL {
        return Ok(None);
    }
    let mut table = Table::default();
    examples
        .iter()
        .for_each(|example| example.add_to(&mut table, 1.0));
    let rounds = (EFFORT / table.labels.len()).clamp(FEWEST_ROUNDS, MOST_ROUNDS);
    Trees::fit(figures, table, rounds, DISTANCE).map(Some)
}

fn hold_out<'a>(
    example: &'a Example,
    examples: &Examples,
    timeline: &Timeline,
    prior: &Prior,
    (pooled, panel): &(Option<Trees>, Panel),
) -> HeldOut<'a> {
    let tests = example.tests.iter().map(|&test| timeline.register.id(test));
    let per_test = panel.means(tests, &timeline.steps[example.step].digest);
    let score = |trees: &Trees| trees.score_rows(&examples.figures, &example.values);
    HeldOut {
        example,
        scores: Scores::new(prior, pooled.as_ref(), score, per_test),
    }
}
