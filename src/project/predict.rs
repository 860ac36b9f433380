//! From a change to a ranking and a selection.

use itertools::Itertools;
use miette::{Result, bail};
use rayon::prelude::*;

use super::{History, Project};
use crate::{
    change::{Revision, Target},
    evidence::{Evidence, Question, Sheet, Spelling},
    history::{Catalogue, Digest, Env, Piece, TestEdits, TestNo, Timeline},
    id::TestId,
    model::{Blend, Prior},
    progress::Progress,
    select::{Goal, Prediction, Ranked, Rules},
};

/// Evidence is put into words for this many of the likeliest tests.
const TESTS_WITH_REASONS: usize = 300;

#[derive(Clone, Debug)]
pub struct Request {
    pub revision: Revision,
    pub base: Option<String>,
    /// Where there is none, the suite's confidence.
    pub goal: Option<Goal>,
    pub model: Model,
    /// Only runs with these values count.
    pub env: Env,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Model {
    /// The prior, the pooled model and the per-test votes together
    #[default]
    Blend,
    /// One model for all of the project's tests
    Pooled,
    /// Seven models for each test; selects a test if any votes for it
    PerTest,
    /// The coverage map; selects every test that executed changed code
    Impact,
}

impl From<Revision> for Request {
    fn from(revision: Revision) -> Self {
        Self {
            revision,
            base: None,
            goal: None,
            model: Model::default(),
            env: Env::new(),
        }
    }
}

/// A prediction, with what `explain` needs of its making.
pub(super) struct Forecast {
    pub prediction: Prediction,
    pub blend: Blend,
    pub digest: Digest,
    pub catalogue: Catalogue,
}

impl Project {
    pub fn predict(&self, request: &Request, progress: &dyn Progress) -> Result<Prediction> {
        self.predict_target(&self.target(request)?, request, progress)
    }

    /// As [`Self::predict`], for a caller that has already read the request's change.
    pub fn predict_target(
        &self,
        target: &Target,
        request: &Request,
        progress: &dyn Progress,
    ) -> Result<Prediction> {
        Ok(self.forecast(target, request, None, progress)?.prediction)
    }

    pub fn target(&self, request: &Request) -> Result<Target> {
        self.repo.target(
            request.revision.clone(),
            request.base.as_deref(),
            &self.config,
        )
    }

    /// The `focus` test gets its reasons wherever it is ranked.
    pub(super) fn forecast(
        &self,
        target: &Target,
        request: &Request,
        focus: Option<&str>,
        progress: &dyn Progress,
    ) -> Result<Forecast> {
        let (history, (prior, latest)) = rayon::join(
            || self.history(progress),
            || (self.prior(), self.latest_checkpoint()),
        );
        let History {
            mut index, finder, ..
        } = history?;
        let reader = self.reader(&finder);
        match &target.base {
            Some(base) => drop(index.reach(base, reader, progress)?),
            None => index.catalogue = Catalogue::default(),
        }
        let ((change, edits), after) = rayon::join(
            || {
                (
                    reader.summarise(&target.diff),
                    TestEdits::of(&target.diff, reader),
                )
            },
            || index.catalogue.after(&target.diff, reader),
        );
        index.register.anticipate(&target.diff, &after);

        let timeline = Timeline::new(&index, &request.env);
        let now = timeline.before(target.base.as_ref(), target.commit.as_ref());
        let tests_after = timeline.tests(now, &after);
        if tests_after.is_empty() {
            bail!(
                help = "record a report with `testcast record`, or set `pattern` under [tests] in testcast.toml",
                "no tests were found"
            );
        }
        // Evidence reads the tests as they were, since an edit to them may give the answer away.
        let as_before =
            |&(test, _): &(TestNo, _)| (test, index.catalogue.pieces(index.register.id(test)));
        let tests = tests_after.iter().map(as_before).collect_vec();

        let digest = Digest::of(&change);
        let question = Question {
            now,
            digest: &digest,
            catalogue: &index.catalogue,
            tests: &tests,
            spelling: &Spelling::of(&change),
        };
        let blend = self.blend_at(latest, &timeline, now).unwrap_or_default();
        let ranker = Ranker {
            model: request.model,
            blend: &blend,
            prior: &prior?,
            rules: &Rules::new(target, &edits, &timeline, now, reader),
            timeline: &timeline,
            question: &question,
            tests_after: &tests_after,
            focus,
        };
        let mut prediction = Prediction {
            base: target.base.clone(),
            commit: target.commit.clone(),
            files: change.files.len(),
            tests: Evidence::new(&timeline, reader.snapshots)
                .gather(&question, |sheet| ranker.rank(sheet)),
            ..Prediction::default()
        };
        match ranker.rules.everything() {
            Some(why) => prediction.select_everything(why),
            None => self.cut(&mut prediction, request, &blend, &digest)?,
        }
        prediction.fill_if_empty();
        Ok(Forecast {
            prediction,
            blend,
            digest,
            catalogue: after,
        })
    }

    fn cut(
        &self,
        prediction: &mut Prediction,
        request: &Request,
        blend: &Blend,
        digest: &Digest,
    ) -> Result<()> {
        let goal = request
            .goal
            .unwrap_or(Goal::Confidence(self.suite.confidence.unwrap_or_default()));
        match (request.model, goal) {
            (Model::Blend, _) => prediction.cut(goal, &blend.catch)?,
            (Model::Pooled, _) => prediction.cut(goal, &blend.pooled_catch)?,
            (Model::PerTest | Model::Impact, Goal::Budget(_)) => {
                prediction.cut(goal, &Default::default())?
            }
            (Model::PerTest, _) if blend.panel.tests() == 0 => {
                prediction.select_everything(
                    "no test has models yet; `testcast train` fits them once it has changed twice"
                        .into(),
                );
            }
            (Model::PerTest | Model::Impact, _) => {
                for test in &mut prediction.tests {
                    test.selected |= blend
                        .panel
                        .votes(test.id.as_str(), digest)
                        .is_some_and(|votes| votes.any());
                }
                prediction.basis = format!(
                    "per-test models promise no catch rate, and {} tests have them",
                    blend.panel.tests()
                );
            }
        }
        Ok(())
    }
}

/// Orders one question's tests, and marks those that must run.
struct Ranker<'a> {
    model: Model,
    blend: &'a Blend,
    prior: &'a Prior,
    rules: &'a Rules<'a>,
    timeline: &'a Timeline<'a>,
    question: &'a Question<'a>,
    tests_after: &'a [(TestNo, &'a [Piece])],
    focus: Option<&'a str>,
}

impl Ranker<'_> {
    fn rank(&self, sheet: &Sheet) -> Vec<Ranked> {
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
        let scores = match self.model {
            Model::Blend | Model::Impact => all.blended(blend.weights),
            Model::Pooled => all.pooled,
            Model::PerTest => all.per_test,
        };
        let mut order = (0..ids.len()).collect_vec();
        order.par_sort_unstable_by(|&a, &b| {
            scores[b]
                .total_cmp(&scores[a])
                .then_with(|| ids[a].cmp(ids[b]))
        });

        let failing = self.timeline.steps[..question.now]
            .last()
            .map(|step| &step.failing);
        let ranked = order.into_par_iter().enumerate().map(|(place, row)| {
            let (id, (test, pieces)) = (ids[row], self.tests_after[row]);
            let rule = self.rules.reason(test, pieces);
            let selected = rule.is_some();
            let mut reasons = Vec::from_iter(rule);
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
                failing_at_base: failing.is_some_and(|failing| failing.contains(test)),
            }
        });
        ranked.collect()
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
