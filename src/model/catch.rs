//! What share of the changed tests a cut would have caught, on changes that the model had not seen.

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::example::Example;
use crate::config::Confidence;

/// With fewer changes than this, no cut is trusted.
pub const FEWEST_CHANGES: usize = 30;

/// Only the latest changes count, since projects and models drift.
const MOST_CHANGES: usize = 400;

/// The margin for the number of changes, in standard errors.
const MARGIN: f64 = 1.0;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Catch {
    all: Sample,
    /// The changes in which no selection had a say. The others hide a miss that was mended before
    /// a full run, so they may lower a threshold, and never raise it above what these allow.
    unsifted: Sample,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Sample {
    /// The changed tests, lowest score first.
    points: Vec<Point>,
    changes: usize,
}

#[derive(Clone, Serialize, Deserialize)]
struct Point {
    score: f32,
    place: f32,
    /// Its part of its change: every change counts the same.
    weight: f32,
}

/// The shares of a change's tests that score higher than some test, and as high or higher.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub best: f32,
    pub worst: f32,
}

impl Place {
    /// The places of an example's changed tests.
    pub fn of_changed<'a>(
        example: &'a Example,
        scores: &'a [f32],
    ) -> impl Iterator<Item = Self> + 'a {
        let all = example.ranked();
        let (changed, unchanged) = scores.split_at(example.changed());
        let share = move |holds: &dyn Fn(f32) -> bool| {
            let count =
                |scores: &[f32]| scores.iter().filter(|&&score| holds(score)).count() as f32;
            (count(changed) * example.row_weight(0)
                + count(unchanged) * example.row_weight(changed.len()))
                / all
        };
        changed.iter().map(move |&own| Self {
            best: share(&|score| score > own),
            worst: share(&|score| score >= own) - all.recip(),
        })
    }

    pub fn middle(self) -> f32 {
        self.best.midpoint(self.worst)
    }

    /// The chance of being among the top `share`, with ties in random order.
    pub fn chance_within(self, share: f32) -> f32 {
        ((share - self.best) / (self.worst - self.best).max(1e-6)).clamp(0.0, 1.0)
    }
}

impl Sample {
    fn new<'a>(scored: impl DoubleEndedIterator<Item = &'a (&'a Example, Vec<f32>)>) -> Self {
        let mut sample = Self::default();
        let telling = scored.rev().filter(|(example, _)| example.is_telling());
        for (example, scores) in telling.take(MOST_CHANGES) {
            sample.changes += 1;
            let places = izip!(Place::of_changed(example, scores), scores, &example.parts);
            sample
                .points
                .extend(places.map(|(place, &score, &weight)| Point {
                    score,
                    place: place.middle(),
                    weight,
                }));
        }
        sample.points.sort_by(|a, b| a.score.total_cmp(&b.score));
        sample
    }

    /// `margin` is in standard errors.
    fn threshold(&self, caught: f64, margin: f64) -> Option<f32> {
        let expected_misses = self.changes as f64 * (1.0 - caught);
        if self.changes < FEWEST_CHANGES {
            return None;
        }
        let mut allowed = expected_misses - margin * (expected_misses * caught).sqrt();
        let first_kept = self.points.iter().find(|point| {
            allowed -= f64::from(point.weight);
            allowed < 0.0
        });
        first_kept.map(|point| point.score)
    }

    fn within(&self, share: f64) -> Option<f64> {
        let caught = self
            .points
            .iter()
            .filter(|point| f64::from(point.place) < share);
        let caught: f32 = caught.map(|point| point.weight).sum();
        (self.changes >= FEWEST_CHANGES).then(|| (f64::from(caught) / self.changes as f64).min(1.0))
    }
}

impl Catch {
    /// From examples with their scores, oldest first. Those before `from` were scored by the prior
    /// alone and say less of the model, but may be all that no selection had a say in.
    pub(super) fn new<'a>(
        scored: impl Iterator<Item = (&'a Example, Vec<f32>)>,
        from: usize,
    ) -> Self {
        let scored = Vec::from_iter(scored);
        let is_sifted = |(example, _): &(&Example, _)| example.is_telling() && example.is_sifted;
        Self {
            all: Sample::new(scored[from..].iter()),
            unsifted: match scored[from..].iter().any(is_sifted) {
                true => Sample::new(scored.iter().filter(|scored| !is_sifted(scored))),
                false => Sample::default(),
            },
        }
    }

    /// The number of changes that this rests on.
    pub fn changes(&self) -> usize {
        self.all.changes
    }

    /// The lowest score to select. `None` where the changes are too few to promise that much.
    pub fn threshold(&self, confidence: Confidence) -> Option<f32> {
        let caught = confidence.share();
        if self.changes() as f64 * (1.0 - caught) < 1.0 {
            return None;
        }
        let threshold = self.all.threshold(caught, MARGIN)?;
        let highest = self.unsifted.threshold(caught, 0.0);
        Some(threshold.min(highest.unwrap_or(threshold)))
    }

    /// Why [`Self::threshold`] gives none.
    pub fn why_no_threshold(&self, confidence: Confidence) -> String {
        let (caught, changes) = (confidence.share(), self.changes());
        if caught == 1.0 {
            return "only that gives a confidence of 1".into();
        }
        let needed = FEWEST_CHANGES.max((1.0 - caught).recip().round() as usize);
        format!(
            "a confidence of {caught} takes a model trained on {needed} changes with a changed test, each checked by a full run, and it has {changes}; until then, `--budget 10%` selects fewer"
        )
    }

    /// The share caught by the top `share` of each ranking.
    pub fn within(&self, share: f64) -> Option<f64> {
        let caught = self.all.within(share)?;
        Some(caught.min(self.unsifted.within(share).unwrap_or(caught)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one_test_a_change(changes: usize) -> Catch {
        let point = |at: usize| Point {
            score: at as f32,
            place: 1.0 - at as f32 / changes as f32,
            weight: 1.0,
        };
        let all = Sample {
            points: (0..changes).map(point).collect(),
            changes,
        };
        Catch {
            unsifted: all.clone(),
            all,
        }
    }

    #[test]
    fn few_changes_promise_nothing() {
        assert_eq!(one_test_a_change(29).threshold(Confidence::default()), None);
        assert_eq!(
            one_test_a_change(99).threshold(0.99.try_into().unwrap()),
            None
        );
        assert_eq!(
            one_test_a_change(400).threshold(1.0.try_into().unwrap()),
            None
        );
    }

    #[test]
    fn selected_runs_lower_a_threshold_and_never_raise_it() {
        let after_runs_that_saw_scores_moved_by = |step: f32| {
            let mut catch = one_test_a_change(100);
            catch
                .all
                .points
                .iter_mut()
                .for_each(|point| point.score += step);
            catch.threshold(Confidence::default())
        };
        assert_eq!(after_runs_that_saw_scores_moved_by(-50.0), Some(-48.0));
        assert_eq!(after_runs_that_saw_scores_moved_by(50.0), Some(5.0));
    }

    #[test]
    fn more_confidence_never_raises_the_threshold() {
        let mut catch = one_test_a_change(400);
        catch
            .all
            .points
            .iter_mut()
            .for_each(|point| point.score += 50.0);
        catch.unsifted = one_test_a_change(40).all;
        let threshold = |share: f64| catch.threshold(share.try_into().unwrap()).unwrap();
        assert!([0.99, 0.95, 0.9].map(threshold).is_sorted());
    }

    #[test]
    fn the_margin_shrinks_as_changes_add_up() {
        let missed = |changes| {
            one_test_a_change(changes)
                .threshold(Confidence::default())
                .unwrap()
                / changes as f32
        };
        assert_eq!(missed(30), 0.0);
        assert!(missed(30) < missed(100) && missed(100) < missed(400) && missed(400) < 0.05);
    }
}
