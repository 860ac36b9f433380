//! Visits past steps as they looked when they were new.

use miette::Result;
use rayon::prelude::*;

use super::Lesson;
use crate::{
    evidence::{Evidence, Question, Spelling},
    history::{Catalogue, Piece, Step, TestNo, Timeline},
    progress::Progress,
};

pub(super) struct Replay<'a> {
    /// Its timeline holds the changes and the answers.
    pub lesson: Lesson<'a>,
    /// The timeline that evidence is drawn from.
    pub known: &'a Timeline<'a>,
    pub evidence: Evidence<'a>,
}

/// A past change, with the tests that there were at its base.
pub(super) struct Scene<'a> {
    pub at: usize,
    pub step: &'a Step<'a>,
    pub tests: Vec<(TestNo, &'a [Piece])>,
    pub catalogue: &'a Catalogue,
    pub evidence: &'a Evidence<'a>,
}

impl Replay<'_> {
    /// What `visit` makes of each of the steps, which are in order.
    pub fn each<T: Send>(
        &self,
        steps: &[usize],
        progress: &dyn Progress,
        visit: impl Fn(Scene) -> T + Sync,
    ) -> Result<Vec<T>> {
        // Each part reads a whole tree to start, so there are few; but they differ in cost.
        let part = steps.len().div_ceil(2 * rayon::current_num_threads());
        let parts = (steps.par_chunks(part.max(1))).map(|part| self.part(part, progress, &visit));
        let parts: Vec<_> = parts.collect::<Result<_>>()?;
        Ok(parts.into_iter().flatten().collect())
    }

    fn part<T>(
        &self,
        steps: &[usize],
        progress: &dyn Progress,
        visit: impl Fn(Scene) -> T,
    ) -> Result<Vec<T>> {
        let Lesson {
            timeline, reader, ..
        } = self.lesson;
        let mut moving = self.lesson.catalogue.clone();
        // For a base that the clone lacks. Another commit's text would show the future.
        let no_catalogue = Catalogue::default();
        let visit_step = |&at: &usize| {
            let step = &timeline.steps[at];
            let catalogue = match step.base.filter(|base| reader.repo.contains(base)) {
                Some(base) => {
                    moving.move_to(base, reader)?;
                    &moving
                }
                None => &no_catalogue,
            };
            progress.step();
            Ok(visit(Scene {
                at,
                step,
                tests: self.known.tests(step.known_before, catalogue),
                catalogue,
                evidence: &self.evidence,
            }))
        };
        steps.iter().map(visit_step).collect()
    }
}

impl Scene<'_> {
    /// The names of the figures of evidence, and their values for some of the tests, row by row.
    pub fn figures(&self, rows: &[usize]) -> (Vec<String>, Vec<f32>) {
        let question = Question {
            now: self.step.known_before,
            digest: &self.step.digest,
            catalogue: self.catalogue,
            tests: &self.tests,
            spelling: &Spelling::default(),
        };
        self.evidence.gather(&question, |sheet| {
            let values = rows.iter().flat_map(|&row| sheet.row(row));
            (sheet.names().map(str::to_owned).collect(), values.collect())
        })
    }
}
