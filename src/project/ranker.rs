//! From evidence to an ordered list of tests, and from that to a selection.

use itertools::Itertools;
use miette::Result;
use rayon::prelude::*;

use super::Model;
use crate::{
    evidence::{Question, Sheet},
    history::{Piece, TestNo, Timeline},
    id::TestId,
    model::{Blend, Catch, Prior},
    select::{Coverage, Goal, Prediction, Ranked, Rules},
    wording::counted,
};

/// Evidence is put into words for this many of the likeliest tests.
const TESTS_WITH_REASONS: usize = 300;

/// Orders one question's tests, and marks those that must run.
pub(super) struct Ranker<'a> {
    pub model: Model,
    pub blend: &'a Blend,
    pub prior: &'a Prior,
    pub rules: &'a Rules<'a>,
    pub timeline: &'a Timeline<'a>,
    pub question: &'a Question<'a>,
    pub tests_after: &'a [(TestNo, &'a [Piece])],
    pub coverage: Option<&'a Coverage>,
    /// A test that gets its reasons wherever it is ranked.
    pub focus: Option<&'a str>,
}

impl Ranker<'_> {
    pub fn rank(&self, sheet: &Sheet) -> Vec<Ranked> {
        let Self {
            blend, question, ..
        } = self;
        let register = self.timeline.register;
        let ids = question
            .tests
            .iter()
            .map(|&(test, _)| register.id(test))
            .collect_vec();
        let all = blend.scores(self.prior, sheet, question.digest, ids.iter().copied());
        let mut scores = match self.model {
            Model::Blend | Model::Impact => all.blended(blend.weights),
            Model::Pooled => all.pooled,
            Model::PerTest => all.per_test,
        };
        if let Some(coverage) = self.coverage {
            coverage.weigh(&ids, &mut scores);
        }
        let mut order = (0..ids.len()).collect_vec();
        order.par_sort_unstable_by(|&a, &b| {
            scores[b]
                .total_cmp(&scores[a])
                .then_with(|| ids[a].cmp(ids[b]))
        });

        let ranked = order.into_par_iter().enumerate().map(|(place, row)| {
            let (id, (test, pieces)) = (ids[row], self.tests_after[row]);
            let rule = self.rules.reason(test, pieces);
            let selected = rule.is_some();
            let mut reasons = Vec::from_iter(rule);
            reasons.extend(
                self.coverage
                    .and_then(|coverage| coverage.reason(id))
                    .map(String::from),
            );
            if place < TESTS_WITH_REASONS || self.focus == Some(id.as_str()) {
                reasons.extend(self.reasons(sheet, row, id));
            }
            Ranked {
                id: id.clone(),
                probability: match self.model {
                    Model::PerTest => scores[row].into(),
                    _ => blend.probability(scores[row], ids.len()),
                },
                selected,
                reasons,
                seconds: register.seconds(test),
                score: scores[row],
                failing_at_base: self.timeline.is_failing(test, question.now),
            }
        });
        ranked.collect()
    }

    /// Adds to the tests that must run, as the model and the goal say.
    pub fn select(&self, prediction: &mut Prediction, goal: Goal) -> Result<()> {
        if let Some(why) = self.rules.everything() {
            prediction.select_everything(why);
            return Ok(());
        }
        match (self.model, goal, self.coverage) {
            (Model::Impact, Goal::Confidence(_), Some(coverage)) => coverage.select(prediction),
            (Model::Blend | Model::Impact, ..) => prediction.cut(goal, &self.blend.catch)?,
            (Model::Pooled, ..) => prediction.cut(goal, &self.blend.pooled_catch)?,
            (Model::PerTest, Goal::Budget(_), _) => prediction.cut(goal, &Catch::default())?,
            (Model::PerTest, Goal::Confidence(_), _) => self.select_by_votes(prediction),
        }
        prediction.fill_if_empty();
        let left_out = self.coverage.map(|coverage| coverage.left_out(prediction));
        prediction.impacted_left_out =
            left_out.filter(|_| self.model == Model::Blend || matches!(goal, Goal::Budget(_)));
        Ok(())
    }

    fn select_by_votes(&self, prediction: &mut Prediction) {
        let panel = &self.blend.panel;
        if panel.tests() == 0 {
            let why =
                "no test has models yet; `testcast train` fits them once it has changed twice";
            return prediction.select_everything(why.into());
        }
        for test in &mut prediction.tests {
            let votes = panel.votes(test.id.as_str(), self.question.digest);
            test.selected |= votes.is_some_and(|votes| votes.any());
        }
        prediction.basis = format!(
            "per-test models promise no catch rate, and cover {}",
            counted(panel.tests(), "test")
        );
    }

    fn reasons(&self, sheet: &Sheet, row: usize, id: &TestId) -> Vec<String> {
        if self.model != Model::PerTest {
            return sheet.reasons(row);
        }
        vec![
            match self.blend.panel.votes(id.as_str(), self.question.digest) {
                Some(votes) => format!(
                    "{} of its seven models vote for it",
                    votes.ayes().iter().filter(|&&aye| aye).count()
                ),
                None => "too little history for models of its own".into(),
            },
        ]
    }
}
